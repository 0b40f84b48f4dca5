cimport cython

from nde_inspect.clustering._cloud cimport Cloud, Points
from nde_inspect.clustering._objectives cimport OBJECTIVE_COUNT
from nde_inspect.clustering._passes cimport Scratch
from nde_inspect.clustering._population cimport Population


cpdef enum Update:  # what is done to a child's centres before it is scored
    KEEP
    FUZZY
    CRISP


cdef struct Problem:
    Points* points
    Py_ssize_t objectives
    int[<int>OBJECTIVE_COUNT] chosen
    bint by_point  # False on a line, unless an objective needs more than its running sums give
    bint entropy
    float least_mass  # a cluster that weighs no more than this counts as empty
    float* distances  # between all points, if CS or the silhouette is chosen
    int* pieces  # for Conn on a line: the table by lowest and highest level
    float* picture  # for Conn otherwise: the pixels, in blocks
    Py_ssize_t height, width


@cython.final
cdef class Evaluator:
    cdef Problem problem
    cdef Cloud cloud
    cdef Scratch* scratch
    cdef int threads
    cdef list memory

    cpdef int evaluate(self, Population population, Update update) noexcept nogil
