cimport cython
from libc.stdint cimport uint64_t

from nde_inspect.clustering._native cimport MOST


@cython.final
cdef class Population:
    cdef readonly Py_ssize_t size, dims, objectives, capacity
    cdef public long long evaluations
    cdef public Py_ssize_t parents, fewest, most
    cdef readonly object centres, lengths, costs, deviations, standing, mates, bounds
    cdef float* _centres
    cdef int* _lengths
    cdef float* _costs
    cdef float* _deviations
    cdef float* _standing
    cdef int* _mates
    cdef float* _bounds
    cdef int* queue
    cdef list memory
    cdef uint64_t random
    cdef float[MOST + 1] records
    cdef float gained
    cdef int stalled

    cdef void copy(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    cdef Py_ssize_t queue_children(self) noexcept nogil
    cpdef bint settled(self) noexcept nogil


cdef inline float* genes(Population population, Py_ssize_t row) noexcept nogil:
    return population._centres + row * population.capacity * population.dims
