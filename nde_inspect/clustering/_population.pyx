"""The chromosomes of one search. Every step works in place on these arrays."""

cimport cython
from libc.math cimport INFINITY, fabsf
from libc.string cimport memcpy

from nde_inspect.clustering._native cimport MOST, address, lesser, reserve

import numpy as np

# A search has settled once this many generations have improved its records by less than this share.
cdef int PATIENCE = 20
cdef float GAIN = 0.01


@cython.final
cdef class Population:
    """Rows [0, parents) are the parents and rows [size, 2 × size) their children.

    centres    (2 × size, capacity, dims); a row uses its first `lengths[row]`, and 0 marks a dropped child
    costs      (2 × size, objectives), all to be minimised
    deviations (2 × size,) Dev, whether or not it is an objective
    standing   (2 × size,) as the last survival step left it; the lower wins a tournament
    mates      (size, 2) the rows of each child's parents
    bounds     (2, dims) the lowest and highest value of a gene
    """

    def __init__(self, size, fewest, most, bounds, objectives, seed):
        if not 2 <= fewest <= most <= MOST:
            raise ValueError(f"a chromosome holds 2 to {MOST} centres")
        self.size, self.fewest, self.most, self.capacity = size, fewest, most, most
        self.objectives, self.random = objectives, seed
        self.bounds = np.array(bounds, np.float32, order="C")
        self.dims = self.bounds.shape[1]
        self.centres = np.zeros((2 * size, most, self.dims), np.float32)
        self.lengths = np.zeros(2 * size, np.int32)
        self.costs = np.zeros((2 * size, objectives), np.float32)
        self.deviations = np.zeros(2 * size, np.float32)
        self.standing = np.zeros(2 * size, np.float32)
        self.mates = np.zeros((size, 2), np.int32)
        self._bounds = <float*>address(self.bounds, b"f")
        self._centres = <float*>address(self.centres, b"f")
        self._lengths = <int*>address(self.lengths, b"i")
        self._costs = <float*>address(self.costs, b"f")
        self._deviations = <float*>address(self.deviations, b"f")
        self._standing = <float*>address(self.standing, b"f")
        self._mates = <int*>address(self.mates, b"i")
        self.memory = []
        self.queue = <int*>reserve(self.memory, size)
        for length in range(MOST + 1):
            self.records[length] = INFINITY

    def adopt(self, solutions):
        """Make these (K, dims) arrays the first children."""
        for row, centres in enumerate(solutions, self.size):
            self.centres[row, :len(centres)] = centres
            self.lengths[row] = len(centres)

    def express(self, chromosomes):
        """Make the children from (size, 1 + dims, most) float32 genes in 0..1: a switch, then a place.

        A centre is on if its switch is above a half. Where too few are, the last of the others make it up.
        """
        if chromosomes.shape != (self.size, 1 + self.dims, self.most):
            raise ValueError(f"the chromosomes have the wrong shape, {chromosomes.shape}")
        cdef float* switches = <float*>address(chromosomes, b"f")
        cdef float* child
        cdef float low, high
        cdef Py_ssize_t row, k, dim, length
        for row in range(self.size, 2 * self.size):
            child, length = genes(self, row), 0
            for k in range(self.most):
                for dim in range(self.dims):
                    low, high = self._bounds[dim], self._bounds[self.dims + dim]
                    child[length * self.dims + dim] = low + (high - low) * switches[(1 + dim) * self.most + k]
                length += (switches[k] > 0.5) | (length + self.most - k <= self.fewest)
            self._lengths[row] = <int>length
            switches += (1 + self.dims) * self.most

    cdef void copy(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        cdef Py_ssize_t width = self.objectives
        memcpy(genes(self, target), genes(self, source), self.capacity * self.dims * sizeof(float))
        memcpy(self._costs + target * width, self._costs + source * width, width * sizeof(float))
        self._lengths[target] = self._lengths[source]
        self._deviations[target] = self._deviations[source]
        self._standing[target] = self._standing[source]

    cdef Py_ssize_t queue_children(self) noexcept nogil:
        """List the children's rows in `queue`, longest first, and return how many there are.

        Loops over centres then keep their length from one child to the next, which the CPU predicts.
        """
        cdef int[MOST + 1] starts
        cdef Py_ssize_t row, length
        cdef int count = 0
        for length in range(MOST + 1):
            starts[length] = 0
        for row in range(self.size, 2 * self.size):
            starts[self._lengths[row]] += 1
        for length in range(MOST, -1, -1):
            starts[length], count = count, count + starts[length]
        count = starts[0]
        for row in range(self.size, 2 * self.size):
            self.queue[starts[self._lengths[row]]] = <int>row
            starts[self._lengths[row]] += 1
        return count

    cpdef bint settled(self) noexcept nogil:
        """Whether the first objective has stopped improving, on average over K. Ask once a generation."""
        cdef Py_ssize_t row
        cdef float cost, record
        for row in range(self.parents):
            cost, record = self._costs[row * self.objectives], self.records[self._lengths[row]]
            if cost < record and self._lengths[row]:
                self.records[self._lengths[row]] = cost
                self.gained += lesser((record - cost) / fabsf(cost), 1)
        self.stalled += 1
        if self.gained > GAIN * (self.most - self.fewest + 1):
            self.gained, self.stalled = 0, 0
        return self.stalled >= PATIENCE
