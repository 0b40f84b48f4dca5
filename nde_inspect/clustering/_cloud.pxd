cimport cython
from libc.stdint cimport uint64_t

from nde_inspect.clustering._native cimport BLOCK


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


@cython.final
cdef class Cloud:
    cdef Points points
    cdef list memory
    cdef float* least
    cdef readonly object values, weights, bounds, picture
    cdef readonly double rows, spread, grain

    cdef void reach(self, float* centre) noexcept nogil
    cdef Py_ssize_t scatter(self, float* centres, Py_ssize_t count, uint64_t* random) noexcept nogil


cdef float* pack(list owner, object values) except NULL
