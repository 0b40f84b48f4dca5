cimport cython
from libc.stdint cimport uint64_t

from nde_inspect.clustering._native cimport BLOCK, greater, lesser


cdef enum:
    CELLS = 4096


cdef struct Points:
    Py_ssize_t count, blocks, dims
    float* values  # (blocks, dims, BLOCK); the last block is padded with points of no weight
    float* weights  # they sum to 1
    float* roots  # of the weights
    float* norms  # distance from the data's own zero, for cosines
    float* zero  # (dims,)
    float* mean  # (dims,)
    float spread  # mean distance from the mean
    float single  # the weight of one row or pixel
    double[3][BLOCK + 1] moments  # on a line: running sums of w, w·x and w·x²
    float[BLOCK + 1] levels  # on a line: the values, then NaN, which ends a scan for any bound
    float cells_per_unit
    unsigned char[CELLS + 1] cells  # on a line: how many levels lie in the equal cells before this one


cdef inline int cell_of(Points* points, float value) noexcept nogil:
    return <int>lesser(greater((value - points.levels[0]) * points.cells_per_unit, 0), CELLS)


@cython.final
cdef class Cloud:
    cdef Points points
    cdef list memory
    cdef float* least
    cdef double* running
    cdef readonly object values, weights, bounds, picture
    cdef readonly double rows, spread, grain

    cdef void reach(self, float* centre) noexcept nogil
    cdef Py_ssize_t scatter(self, float* centres, Py_ssize_t count, uint64_t* random) noexcept nogil


cdef float* pack(list owner, object values) except NULL
