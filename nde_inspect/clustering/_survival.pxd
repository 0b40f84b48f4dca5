cimport cython

from nde_inspect.clustering._population cimport Population


cdef struct Field:  # the sound parents and children, in order of their summed normalised costs
    Py_ssize_t count, stride, objectives, directions
    int* rows  # in the population
    float* costs  # (objectives, stride), normalised
    float* unsorted  # (objectives, count): the same, before they are put in order
    int* excess  # [b, a], for a before b: the most by which a is worse than b in an objective, as bits
    int* margins  # the least excess over b: the ε at which it comes to be dominated
    int* fronts
    int* niches  # each candidate's nearest direction
    float* along  # and how far along it the candidate lies
    float* keys
    int* order


@cython.final
cdef class Survival:
    cdef Population population
    cdef Field field
    cdef list memory
    cdef int* kept
    cdef int* spared
    cdef int* pool
    cdef int* crowds
    cdef int* closest
    cdef float* offsets

    cdef void line_up(self) noexcept nogil
    cdef Py_ssize_t admit_fronts(self, Py_ssize_t room) noexcept nogil
    cdef void promote(self, Py_ssize_t room) noexcept nogil
    cpdef int sort(self, bint relaxed) noexcept nogil
    cpdef int spare_tightest(self) noexcept nogil
    cpdef int niche(self, Py_ssize_t room) noexcept nogil
    cpdef int reject(self) noexcept nogil
