"""The weighted points that a search sees, laid out for the compiled steps."""

cimport cython
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport uint64_t

from nde_inspect.clustering._blocks cimport add_products, square_distances
from nde_inspect.clustering._native cimport BLOCK, LANES, address, cloned_void, lesser, reserve, round_up
from nde_inspect.clustering._random cimport uniform

import numpy as np


cdef float* pack(list owner, object values) except NULL:
    """Rearrange (n, dims) float32 into blocks, padding the last with the first point."""
    cdef Py_ssize_t count = values.shape[0], dims = values.shape[1], j, dim
    cdef float* rows = <float*>address(values, b"f")
    cdef float* blocks = <float*>reserve(owner, round_up(count, BLOCK) * dims)
    for j in range(round_up(count, BLOCK)):
        for dim in range(dims):
            blocks[(j // BLOCK * dims + dim) * BLOCK + j % BLOCK] = rows[(j if j < count else 0) * dims + dim]
    return blocks


cdef cloned_void approach(Points* points, float* centre, float* least) noexcept nogil:
    cdef float[BLOCK] squares
    cdef Py_ssize_t block, j
    for block in range(points.blocks):
        square_distances(points.values + block * points.dims * BLOCK, centre, points.dims, squares)
        for j in range(BLOCK):
            least[block * BLOCK + j] = lesser(squares[j], least[block * BLOCK + j])


cdef Py_ssize_t draw_point(Points* points, float* squares, double* running, float draw) noexcept nogil:
    """A point by weight × its square, for a draw in [0, 1); -1 if all are 0."""
    cdef float[LANES] lanes
    cdef Py_ssize_t block, j, pick = -1
    cdef double left, chance
    for block in range(points.blocks):
        for j in range(LANES):
            lanes[j] = 0
        add_products(points.weights + block * BLOCK, squares + block * BLOCK, lanes)
        running[block + 1] = running[block]
        for j in range(LANES):
            running[block + 1] += lanes[j]
    left, block = draw * running[points.blocks], 0
    while block + 1 < points.blocks and running[block + 1] <= left:
        block += 1
    left -= running[block]
    for j in range(block * BLOCK, (block + 1) * BLOCK):
        chance = points.weights[j] * squares[j]
        pick = j if chance > 0 else pick
        left -= chance
        if left < 0:
            break
    return pick


cdef void index_line(Points* points) noexcept nogil:
    cdef Py_ssize_t j, cell
    cdef double weight, level
    points.cells_per_unit = lesser((CELLS - 1) / (points.values[points.count - 1] - points.values[0]), 1e30)
    for j in range(points.count):
        weight, level = points.weights[j], points.values[j]
        points.levels[j], points.levels[j + 1] = level, NAN
        points.moments[0][j + 1] = points.moments[0][j] + weight
        points.moments[1][j + 1] = points.moments[1][j] + weight * level
        points.moments[2][j + 1] = points.moments[2][j] + weight * level * level
    j = 0
    for cell in range(CELLS):
        while j < points.count and cell_of(points, points.values[j]) < cell:
            j += 1
        points.cells[cell] = j
    points.cells[CELLS] = points.count


@cython.final
cdef class Cloud:
    """values (n, dims) float32, spanning about 1; on a line, at most BLOCK of them, ascending.

    weights  (n,) how many rows or pixels each point stands for
    zero     (dims,) where the data's own zero lies among the values
    picture  (height, width, dims) float32, a small copy of the image for Conn; None for a table
    grain    differences smaller than this are noise
    """

    def __init__(self, values, weights, zero, picture=None, grain=0):
        cdef Points* points = &self.points
        cdef Py_ssize_t j, dim, dims = values.shape[1]
        if dims == 1 and len(values) > BLOCK:
            raise ValueError(f"a line holds at most {BLOCK} levels")
        self.rows = total = weights.sum()
        self.bounds = np.array([values.min(axis=0), values.max(axis=0)])
        self.values, self.weights, self.picture = values, (weights / total).astype(np.float32), picture
        self.memory, self.grain = [], grain
        points.count, points.dims, points.single = len(values), dims, 1 / total
        points.blocks = round_up(points.count, BLOCK) // BLOCK
        points.values = pack(self.memory, values)
        points.weights = <float*>reserve(self.memory, points.blocks * BLOCK)
        points.roots = <float*>reserve(self.memory, points.blocks * BLOCK)
        points.norms = <float*>reserve(self.memory, points.blocks * BLOCK)
        points.zero = <float*>reserve(self.memory, dims)
        points.mean = <float*>reserve(self.memory, dims)
        self.running = <double*>reserve(self.memory, 2 * (points.blocks + 1))
        self.least = <float*>reserve(self.memory, points.blocks * BLOCK)

        cdef float* rows = <float*>address(values, b"f")
        cdef float* shares = <float*>address(self.weights, b"f")
        cdef double mean, spread = 0
        for dim in range(dims):
            mean = 0
            for j in range(points.count):
                mean += shares[j] * rows[j * dims + dim]
            points.mean[dim], points.zero[dim] = mean, zero[dim]
        self.reach(points.zero)
        for j in range(points.count):
            points.weights[j], points.roots[j] = shares[j], sqrt(shares[j])
            points.norms[j] = sqrt(self.least[j])
        self.reach(points.mean)
        for j in range(points.count):
            spread += shares[j] * sqrt(self.least[j])
        points.spread = self.spread = spread
        if dims == 1:
            index_line(points)

    cdef void reach(self, float* centre) noexcept nogil:
        """Set `least` to each point's squared distance from `centre`."""
        cdef Py_ssize_t j
        for j in range(self.points.blocks * BLOCK):
            self.least[j] = INFINITY
        approach(&self.points, centre, self.least)

    cdef Py_ssize_t scatter(self, float* centres, Py_ssize_t count, uint64_t* random) noexcept nogil:
        """Draw distinct points as centres, each the likelier the further from those before (k-means++).

        Returns how many there were to draw.
        """
        cdef Points* points = &self.points
        cdef Py_ssize_t k, dim, pick
        for k in range(points.blocks * BLOCK):  # the first goes by weight alone
            self.least[k] = 1
        for k in range(count):
            pick = draw_point(points, self.least, self.running, uniform(random))
            if pick < 0:
                return k
            for dim in range(points.dims):
                centres[dim] = points.values[(pick // BLOCK * points.dims + dim) * BLOCK + pick % BLOCK]
            if k:
                approach(points, centres, self.least)
            else:
                self.reach(centres)
            centres += points.dims
        return count

    def count_distinct(self, most):
        """How many different points there are, counting no further than `most`."""
        cdef uint64_t random = 0
        room = []
        return self.scatter(<float*>reserve(room, most * self.points.dims), most, &random)
