"""The passes over the points: move the centres, and tally what the objectives are made of."""

from libc.math cimport INFINITY, sqrtf

from nde_inspect.clustering._blocks cimport (
    add_products, add_values, assign, drain, gather_pulls, keep_nearer, off_centre, recall_squares,
    tabulate_squares,
)
from nde_inspect.clustering._cloud cimport Points, cell_of
from nde_inspect.clustering._native cimport BLOCK, LANES, MOST, TILE, Floats, greater, lesser, square


cdef struct Tally:  # weighted sums over the points for a batch of children, one in each lane
    int[LANES] lengths  # 0 in a lane with no child
    float[LANES] jm
    float[LANES] reach  # D to the own centre
    float[LANES] width  # D to the furthest point of the own cluster, over that cluster's mass
    float[MOST][LANES] mass
    float[MOST][LANES] deviation  # D² to the own centre
    float[MOST][LANES] likeness  # ½ + ½ cos to the own centre
    int[(MOST + 1) * LANES] edges  # on a line: cluster k holds the levels from row k's up to row k + 1's
    Py_ssize_t longest  # last, so that the rows above start on cache lines


cdef struct Gaps:  # between centres
    float[LANES] furthest  # max D²
    float[LANES] total  # Σ D² over pairs
    float[MOST][LANES] pull  # for each centre, over the others: Σ D⁻², which is 1 / Σ μ² D²
    float[MOST][LANES] nearest  # max D⁻²
    float[MOST][LANES] overlap  # max (S + S') / D²


cdef struct Scratch:  # one for each thread
    Tally* tally
    Gaps* gaps
    float* pulls  # (MOST, BLOCK)
    float* lanes  # rows of LANES partial sums, all zero between passes
    float* sums  # one for each of those rows
    float* columns  # (MOST + 1, dims, LANES): a batch's centres, infinite past each child's length
    int* labels  # one for each point
    int* members  # one for each point
    int* pixels  # two for each pixel of the picture


cdef inline void recentre(
    Points* points, Py_ssize_t dims, float* centres, Py_ssize_t count, bint fuzzy, Scratch* scratch
) noexcept nogil:
    """One update of fuzzy c-means, or of k-means. A centre that attracts nothing stays."""
    cdef float[BLOCK] scale, shares
    cdef int[BLOCK] labels
    cdef float* values
    cdef float* row
    cdef float mean
    cdef Py_ssize_t block, tile, k, j, dim
    for block in range(points.blocks):
        values = points.values + block * dims * BLOCK
        if fuzzy:
            gather_pulls(values, centres, count, dims, scratch.pulls, scale)
            for j in range(BLOCK):
                scale[j] = points.roots[block * BLOCK + j] / scale[j]
        else:
            assign(values, centres, count, dims, labels)
        for tile in range((dims + TILE - 1) // TILE):
            for k in range(count):
                if fuzzy:
                    row = scratch.pulls + k * BLOCK
                    for j in range(BLOCK):
                        shares[j] = square(row[j] * scale[j])
                else:
                    for j in range(BLOCK):
                        shares[j] = points.weights[block * BLOCK + j] * (labels[j] == <int>k)
                row = scratch.lanes + k * (dims + 1) * LANES
                if tile == 0:
                    add_values(shares, row + dims * LANES)
                for dim in range(tile * TILE, min(tile * TILE + TILE, dims)):
                    add_products(shares, values + dim * BLOCK, row + dim * LANES)
    drain(scratch.lanes, count * (dims + 1), scratch.sums)
    for k in range(count):
        row = scratch.sums + k * (dims + 1)
        for dim in range(dims):
            mean = row[dim] / row[dims]
            centres[k * dims + dim] = mean if row[dims] > 0 else centres[k * dims + dim]


cdef inline void sort_lines(Floats columns, Py_ssize_t longest) noexcept nogil:
    """An insertion sort with no branch, in every lane at once."""
    cdef float[LANES] carried
    cdef float other
    cdef Py_ssize_t k, place, j
    for k in range(1, longest):
        for j in range(LANES):
            carried[j] = columns[k * LANES + j]
        for place in range(k):
            for j in range(LANES):
                other = columns[place * LANES + j]
                columns[place * LANES + j], carried[j] = lesser(other, carried[j]), greater(carried[j], other)
        for j in range(LANES):
            columns[k * LANES + j] = carried[j]


cdef inline void add_jm(float* weights, Floats pulls, float scale, float* lanes) noexcept nogil:
    """A block's share of Jm. With fuzziness 2, a point's Σ u² D² is 1 / Σ D⁻². Overwrites `pulls`."""
    cdef Py_ssize_t j
    for j in range(BLOCK):
        pulls[j] = scale / pulls[j]
    add_products(weights, pulls, lanes)


cdef inline void add_line_jm(Points* points, float* centres, Py_ssize_t count, float* lanes) noexcept nogil:
    """Division is the slow step, so each four terms of Σ D⁻² are added as fractions first.

    A level on a centre has an infinite pull, and rightly adds nothing.
    """
    cdef float[BLOCK] levels, pulls
    cdef float* four
    cdef float a, b, c, d, zoom = 4096  # which keeps a product of four squares within float's range
    cdef Py_ssize_t k, j
    for j in range(BLOCK):
        levels[j], pulls[j] = points.values[j] * zoom, 0
    for k in range(count // 4):
        four = centres + 4 * k
        for j in range(BLOCK):
            a, b = square(levels[j] - four[0] * zoom), square(levels[j] - four[1] * zoom)
            c, d = square(levels[j] - four[2] * zoom), square(levels[j] - four[3] * zoom)
            pulls[j] += ((a + b) * (c * d) + (c + d) * (a * b)) / ((a * b) * (c * d))
    for k in range(count - count % 4, count):
        for j in range(BLOCK):
            pulls[j] += <float>1 / square(levels[j] - centres[k] * zoom)
    add_jm(points.weights, pulls, 1 / (zoom * zoom), lanes)


cdef inline void tally_lines(Points* points, Floats columns, Tally* tally) noexcept nogil:
    """On a line a cluster is a run of levels, so its sums are differences of running sums."""
    cdef double[3][(MOST + 1) * LANES] running
    cdef float[MOST * LANES] middles
    cdef int* ends = tally.edges + LANES
    cdef double mass, first, second, centre
    cdef Py_ssize_t i, k, j, edge, power
    for i in range(tally.longest * LANES):
        middles[i] = (columns[i] + columns[i + LANES]) * <float>0.5
        ends[i] = cell_of(points, middles[i])
    for power in range(3):
        for j in range(LANES):
            running[power][j] = 0
    for i in range(tally.longest * LANES):
        edge = points.cells[ends[i]]
        edge += points.levels[edge] <= middles[i]  # a cell seldom holds two levels, so this spares a branch
        while points.levels[edge] <= middles[i]:
            edge += 1
        ends[i] = <int>edge
        for power in range(3):
            running[power][i + LANES] = points.moments[power][edge]
    for k in range(tally.longest):
        for j in range(LANES):
            i = k * LANES + j
            mass, centre = running[0][i + LANES] - running[0][i], columns[i]
            first, second = running[1][i + LANES] - running[1][i], running[2][i + LANES] - running[2][i]
            tally.mass[k][j] = <float>mass
            tally.deviation[k][j] = greater(<float>(second - centre * (2 * first - centre * mass)), 0)


cdef inline void tally_points(
    Points* points, Py_ssize_t dims, float* centres, Scratch* scratch, Tally* tally, Py_ssize_t lane
) noexcept nogil:
    """Give each point to its nearest centre, in `scratch.labels`, and sum by cluster."""
    cdef float[BLOCK] squares, least, pulls, likeness, shares
    cdef float[MOST] norms
    cdef int[BLOCK] labels
    cdef float* weights
    cdef float own, other, cosine
    cdef Py_ssize_t block, k, j, dim, count = tally.lengths[lane]
    for k in range(count):
        own = 0
        for dim in range(dims):
            other = centres[k * dims + dim] - points.zero[dim]
            own += other * other
        norms[k] = sqrtf(own)
    for block in range(points.blocks):
        weights = points.weights + block * BLOCK
        for j in range(BLOCK):
            least[j], labels[j], pulls[j] = INFINITY, 0, 0
        if dims > TILE:
            tabulate_squares(points.values + block * dims * BLOCK, centres, count, dims, scratch.pulls)
        for k in range(count):
            recall_squares(points.values + block * dims * BLOCK, centres, k, dims, scratch.pulls, squares)
            keep_nearer(squares, <int>k, least, labels)
            for j in range(BLOCK):
                pulls[j] += <float>1 / off_centre(squares[j])
        add_jm(weights, pulls, 1, scratch.lanes + (3 * count + 1) * LANES)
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
    drain(scratch.lanes, 3 * count + 2, scratch.sums)
    tally.reach[lane], tally.jm[lane] = scratch.sums[3 * count], scratch.sums[3 * count + 1]
    for k in range(count):
        tally.mass[k][lane] = scratch.sums[3 * k]
        tally.deviation[k][lane] = scratch.sums[3 * k + 1]
        tally.likeness[k][lane] = scratch.sums[3 * k + 2]
