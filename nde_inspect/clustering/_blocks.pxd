"""Arithmetic on one block of points, stored as `dims` rows of BLOCK values.

Every loop has a fixed length and no branch, so the compiler turns it into a few vector instructions.
"""

from libc.math cimport INFINITY

from nde_inspect.clustering._native cimport BLOCK, LANES, TILE, Floats, Ints, lesser, square


cdef inline void fill(Floats values, float value) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(BLOCK):
        values[j] = value


cdef inline void square_distances(Floats block, Floats centre, Py_ssize_t dims, Floats out) noexcept nogil:
    cdef Py_ssize_t dim, j
    for j in range(BLOCK):
        out[j] = square(block[j] - centre[0])
    for dim in range(1, dims):
        for j in range(BLOCK):
            out[j] += square(block[dim * BLOCK + j] - centre[dim])


cdef inline float off_centre(float squared) noexcept nogil:
    """D², kept invertible for a point that lies on a centre. The data span about 1."""
    return squared + <float>1e-15


cdef inline void tabulate_squares(
    Floats block, Floats centres, Py_ssize_t count, Py_ssize_t dims, Floats table
) noexcept nogil:
    """D² to every centre, (count, BLOCK). A wide block is taken a tile at a time, which stays in cache."""
    cdef float[BLOCK] sums
    cdef float step
    cdef Py_ssize_t tile, k, dim, j
    for tile in range((dims + TILE - 1) // TILE):
        for k in range(count):
            for j in range(BLOCK):
                sums[j] = table[k * BLOCK + j] if tile else 0
            for dim in range(tile * TILE, min(tile * TILE + TILE, dims)):
                for j in range(BLOCK):
                    step = block[dim * BLOCK + j] - centres[k * dims + dim]
                    sums[j] += step * step
            for j in range(BLOCK):
                table[k * BLOCK + j] = sums[j]


cdef inline void recall_squares(
    float* block, float* centres, Py_ssize_t k, Py_ssize_t dims, float* table, Floats out
) noexcept nogil:
    """D² to centre k: from the table if the block is wide, and else anew, which is quicker."""
    cdef Py_ssize_t j
    if dims > TILE:
        for j in range(BLOCK):
            out[j] = table[k * BLOCK + j]
    else:
        square_distances(block, centres + k * dims, dims, out)


cdef inline void gather_pulls(
    Floats block, Floats centres, Py_ssize_t count, Py_ssize_t dims, Floats each, Floats total
) noexcept nogil:
    """Each point's Σ D⁻² over the centres, and in `each` the terms, (count, BLOCK)."""
    cdef float[BLOCK] squares, others
    cdef float a, b, inverse
    cdef Py_ssize_t pair, j
    fill(total, 0)
    if dims > TILE:
        tabulate_squares(block, centres, count, dims, each)
    for pair in range(count // 2):  # division is the slow step, and one serves two centres
        if dims > 1:  # on a line they are kept in registers
            recall_squares(block, centres, 2 * pair, dims, each, squares)
            recall_squares(block, centres, 2 * pair + 1, dims, each, others)
        for j in range(BLOCK):
            a = squares[j] if dims > 1 else square(block[j] - centres[2 * pair])
            b = others[j] if dims > 1 else square(block[j] - centres[2 * pair + 1])
            inverse = <float>1 / (a * b + <float>1e-30)  # finite for a point on one of them
            each[2 * pair * BLOCK + j], each[(2 * pair + 1) * BLOCK + j] = b * inverse, a * inverse
            total[j] += b * inverse + a * inverse
    if count % 2:
        recall_squares(block, centres, count - 1, dims, each, squares)
        for j in range(BLOCK):
            each[(count - 1) * BLOCK + j] = inverse = <float>1 / off_centre(squares[j])
            total[j] += inverse


cdef inline void keep_nearer(Floats squares, int cluster, Floats least, Ints labels) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(BLOCK):
        labels[j] = cluster if squares[j] < least[j] else labels[j]
        least[j] = lesser(squares[j], least[j])


cdef inline void assign(
    float* block, float* centres, Py_ssize_t count, Py_ssize_t dims, Ints labels
) noexcept nogil:
    """Label each point with its nearest centre, or -1 if it is NaN."""
    cdef float[BLOCK] squares, least
    cdef Py_ssize_t k, j
    for j in range(BLOCK):
        least[j] = INFINITY
        labels[j] = -1
    for k in range(count):
        square_distances(block, centres + k * dims, dims, squares)
        keep_nearer(squares, <int>k, least, labels)


cdef inline void add_products(Floats a, Floats b, Floats lanes) noexcept nogil:
    cdef Py_ssize_t lane, step
    cdef float total
    for lane in range(LANES):
        total = lanes[lane]
        for step in range(BLOCK // LANES):
            total += a[step * LANES + lane] * b[step * LANES + lane]
        lanes[lane] = total


cdef inline void add_values(Floats values, Floats lanes) noexcept nogil:
    cdef Py_ssize_t lane, step
    cdef float total
    for lane in range(LANES):
        total = lanes[lane]
        for step in range(BLOCK // LANES):
            total += values[step * LANES + lane]
        lanes[lane] = total


cdef inline void add_pairs(Floats values, Py_ssize_t count, Floats out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = values[2 * i] + values[2 * i + 1]


cdef inline void drain(Floats lanes, Py_ssize_t rows, Floats sums) noexcept nogil:
    """Sum each row of LANES values and zero it. Works on 16 rows at a time, which both arrays allow for."""
    cdef float[128] halves
    cdef float[64] quarters
    cdef float[32] eighths
    cdef Py_ssize_t group, j
    for group in range((rows + 15) // 16):
        add_pairs(lanes + group * 256, 128, halves)
        add_pairs(halves, 64, quarters)
        add_pairs(quarters, 32, eighths)
        add_pairs(eighths, 16, sums + group * 16)
        for j in range(256):
            lanes[group * 256 + j] = 0
