"""The passes over the points: move the centres, and tally what the objectives are made of."""

from libc.math cimport INFINITY, sqrtf

from nde_inspect.clustering._blocks cimport (
    add_products, add_values, assign, drain, gather_pulls, keep_nearer, off_centre, square_distances,
)
from nde_inspect.clustering._cloud cimport Points, cell_of
from nde_inspect.clustering._native cimport BLOCK, LANES, MOST, greater, lesser


cdef struct Scratch:  # one for each thread
    float* pulls  # (MOST, BLOCK)
    float* lanes  # rows of LANES partial sums, all zero between passes
    float* sums  # one for each of those rows
    float* columns  # (dims, MOST): the centres, transposed
    int* labels  # one for each point
    int* members  # one for each point
    int* pixels  # two for each pixel of the picture


cdef struct Tally:  # weighted sums over the points
    float jm
    float reach  # D to the own centre
    float[MOST] mass
    float[MOST] deviation  # D² to the own centre
    float[MOST] likeness  # ½ + ½ cos to the own centre
    int[MOST + 1] edges  # on a line: cluster k holds the levels from edges[k] up to edges[k + 1]


cdef inline void recentre(
    Points* points, Py_ssize_t dims, float* centres, Py_ssize_t count, bint fuzzy, Scratch* scratch
) noexcept nogil:
    """One update of fuzzy c-means, or of k-means. A centre that attracts nothing stays."""
    cdef float[BLOCK] scale, shares
    cdef int[BLOCK] labels
    cdef float* values
    cdef float* row
    cdef float mean
    cdef Py_ssize_t block, k, j, dim
    for block in range(points.blocks):
        values = points.values + block * dims * BLOCK
        if fuzzy:
            gather_pulls(values, centres, count, dims, scratch.pulls, scale)
            for j in range(BLOCK):
                scale[j] = points.roots[block * BLOCK + j] / scale[j]
        else:
            assign(values, centres, count, dims, labels)
        for k in range(count):
            if fuzzy:
                row = scratch.pulls + k * BLOCK
                for j in range(BLOCK):
                    shares[j] = (row[j] * scale[j]) * (row[j] * scale[j])
            else:
                for j in range(BLOCK):
                    shares[j] = points.weights[block * BLOCK + j] * (labels[j] == <int>k)
            row = scratch.lanes + k * (dims + 1) * LANES
            add_values(shares, row + dims * LANES)
            for dim in range(dims):
                add_products(shares, values + dim * BLOCK, row + dim * LANES)
    drain(scratch.lanes, count * (dims + 1), scratch.sums)
    for k in range(count):
        row = scratch.sums + k * (dims + 1)
        for dim in range(dims):
            mean = row[dim] / row[dims]
            centres[k * dims + dim] = mean if row[dims] > 0 else centres[k * dims + dim]


cdef inline void sort_line(float* centres, Py_ssize_t count) noexcept nogil:
    """By insertion: a child is its sorted parent with a few centres moved or added."""
    cdef Py_ssize_t k, place
    cdef float centre
    for k in range(1, count):
        centre, place = centres[k], k
        while place and centres[place - 1] > centre:
            centres[place] = centres[place - 1]
            place -= 1
        centres[place] = centre


cdef inline float sum_fuzzy(float* weights, float* pulls) noexcept nogil:
    """A block's share of Jm. With fuzziness 2, a point's Σ u² D² is 1 / Σ D⁻²."""
    cdef float[BLOCK] terms
    cdef float[LANES] lanes
    cdef float total = 0
    cdef Py_ssize_t j
    for j in range(BLOCK):
        terms[j] = weights[j] / pulls[j]
    for j in range(LANES):
        lanes[j] = 0
    add_values(terms, lanes)
    for j in range(LANES // 4):
        total += (lanes[j] + lanes[j + 4]) + (lanes[j + 8] + lanes[j + 12])
    return total


cdef inline void tally_line(Points* points, float* centres, Py_ssize_t count, Tally* tally) noexcept nogil:
    """On a line a cluster is a run of levels, so its sums are differences of running sums."""
    cdef Py_ssize_t k, low, high
    cdef int edge
    cdef float middle
    cdef double mass, first, second, centre
    cdef float[BLOCK] pulls
    tally.edges[0], tally.edges[count] = 0, <int>points.count
    for k in range(1, count):
        middle = (centres[k - 1] + centres[k]) * <float>0.5
        edge = points.cells[cell_of(points, middle)]
        while edge < points.count and points.values[edge] <= middle:
            edge += 1
        tally.edges[k] = edge
    for k in range(count):
        low, high, centre = tally.edges[k], tally.edges[k + 1], centres[k]
        mass = points.moments[0][high] - points.moments[0][low]
        first = points.moments[1][high] - points.moments[1][low]
        second = points.moments[2][high] - points.moments[2][low]
        tally.mass[k] = tally.likeness[k] = <float>mass
        tally.deviation[k] = greater(<float>(second - centre * (2 * first - centre * mass)), 0)
    gather_pulls(points.values, centres, count, 1, NULL, pulls)
    tally.jm = sum_fuzzy(points.weights, pulls)


cdef inline void tally_points(
    Points* points, Py_ssize_t dims, float* centres, Py_ssize_t count, Scratch* scratch, Tally* tally
) noexcept nogil:
    """Give each point to its nearest centre, in `scratch.labels`, and sum by cluster."""
    cdef float[BLOCK] squares, least, pulls, likeness, shares
    cdef float[MOST] norms
    cdef int[BLOCK] labels
    cdef float* weights
    cdef float own, other, cosine
    cdef Py_ssize_t block, k, j, dim
    for k in range(count):
        own = 0
        for dim in range(dims):
            other = centres[k * dims + dim] - points.zero[dim]
            own += other * other
        norms[k] = sqrtf(own)
    tally.jm = 0
    for block in range(points.blocks):
        weights = points.weights + block * BLOCK
        for j in range(BLOCK):
            least[j], labels[j], pulls[j] = INFINITY, 0, 0
        for k in range(count):
            square_distances(points.values + block * dims * BLOCK, centres + k * dims, dims, squares)
            keep_nearer(squares, <int>k, least, labels)
            for j in range(BLOCK):
                pulls[j] += <float>1 / off_centre(squares[j])
        tally.jm += sum_fuzzy(weights, pulls)
        for j in range(BLOCK):
            # The law of cosines spares a pass over the dimensions.
            own, other = points.norms[block * BLOCK + j], norms[labels[j]]
            cosine = 1 - (least[j] - (own - other) * (own - other)) / (2 * own * other)
            cosine = lesser(greater(cosine, -1), 1) if own * other > 0 and dims > 1 else 1
            likeness[j] = (1 + cosine) * <float>0.5
            squares[j] = sqrtf(least[j])
        for j in range(BLOCK):
            scratch.labels[block * BLOCK + j] = labels[j]
        add_products(weights, squares, scratch.lanes + 3 * count * LANES)
        for k in range(count):
            for j in range(BLOCK):
                shares[j] = weights[j] * (labels[j] == <int>k)
            add_values(shares, scratch.lanes + 3 * k * LANES)
            add_products(shares, least, scratch.lanes + (3 * k + 1) * LANES)
            add_products(shares, likeness, scratch.lanes + (3 * k + 2) * LANES)
    drain(scratch.lanes, 3 * count + 1, scratch.sums)
    tally.reach = scratch.sums[3 * count]
    for k in range(count):
        tally.mass[k] = scratch.sums[3 * k]
        tally.deviation[k] = scratch.sums[3 * k + 1]
        tally.likeness[k] = scratch.sums[3 * k + 2]
