"""Every objective, once. Each is given as a cost: those that are best high are inverted.

A child has too few centres to fill a vector, so a batch of children is scored at once, one in each lane.
"""

from libc.math cimport INFINITY, log2f, logf, powf, sqrtf

from nde_inspect.clustering._blocks cimport fill
from nde_inspect.clustering._cloud cimport Points
from nde_inspect.clustering._native cimport BLOCK, LANES, MOST, Floats, greater, lesser
from nde_inspect.clustering._passes cimport Gaps, Scratch, Tally


cdef enum Objective:  # in the order of options.OBJECTIVES, then the one that only the choice uses
    JM, XB, DEV, FSEP, SEP, ABGSS, H, DB, CONN, CS, SILHOUETTE, INDEX_I, K, ENTROPY, OBJECTIVE_COUNT


ctypedef float[LANES] Lanes


cdef inline void measure_gaps(Floats columns, Py_ssize_t dims, Tally* tally, Gaps* gaps) noexcept nogil:
    cdef float[MOST][LANES] scatter
    cdef float[LANES] squares, pull, nearest, overlap, furthest, total
    cdef float step, square, inverse, ratio
    cdef Py_ssize_t k, other, dim, j
    cdef bint present
    for j in range(LANES):
        furthest[j] = total[j] = 0
    for k in range(tally.longest):
        for j in range(LANES):
            scatter[k][j] = tally.deviation[k][j] / tally.mass[k][j]
            pull[j] = nearest[j] = overlap[j] = 0
        for other in range(k):
            for dim in range(dims):
                for j in range(LANES):
                    step = columns[(k * dims + dim) * LANES + j] - columns[(other * dims + dim) * LANES + j]
                    squares[j] = squares[j] + step * step if dim else step * step
            for j in range(LANES):
                present = <int>k < tally.lengths[j]
                square = squares[j] if present else <float>0
                inverse = <float>1 / (squares[j] if present else <float>INFINITY)
                ratio = (scatter[k][j] + scatter[other][j]) * inverse  # if NaN, `greater` passes it over
                furthest[j] = greater(square, furthest[j])
                total[j] += square
                pull[j] += inverse
                nearest[j] = greater(inverse, nearest[j])
                overlap[j] = greater(ratio, overlap[j])
                gaps.pull[other][j] += inverse
                gaps.nearest[other][j] = greater(inverse, gaps.nearest[other][j])
                gaps.overlap[other][j] = greater(ratio, gaps.overlap[other][j])
        for j in range(LANES):
            gaps.pull[k][j], gaps.nearest[k][j], gaps.overlap[k][j] = pull[j], nearest[j], overlap[j]
    for j in range(LANES):
        gaps.furthest[j], gaps.total[j] = furthest[j], total[j]


cdef inline float homogeneity(Tally* tally, Py_ssize_t lane, Py_ssize_t dims) noexcept nogil:
    """H. On a line every cosine is 1, and so is every cluster's share."""
    cdef float likeness, entropy, total = 0
    cdef Py_ssize_t k
    if dims == 1:
        return tally.lengths[lane]
    for k in range(tally.lengths[lane]):
        likeness, entropy = tally.likeness[k][lane] / tally.mass[k][lane], 0
        if 0 < likeness < 1:
            entropy = -likeness * log2f(likeness) - (1 - likeness) * log2f(1 - likeness)
        total += powf(1 - entropy * likeness, <float>1 / dims)
    return total


cdef inline float size_entropy(Tally* tally, Py_ssize_t lane) noexcept nogil:
    """What it takes to say which cluster a point is in, in nats."""
    cdef float entropy = 0
    cdef Py_ssize_t k
    for k in range(tally.lengths[lane]):
        entropy -= tally.mass[k][lane] * logf(tally.mass[k][lane])
    return entropy


cdef inline void score_centres(
    Points* points, Py_ssize_t dims, Floats columns, Tally* tally, Gaps* gaps, Lanes* costs
) noexcept nogil:
    """The objectives that follow from the tally and the centres alone."""
    cdef float[LANES] deviation, separation, apart, between, overlap, nearest
    cdef float step, count
    cdef Py_ssize_t k, dim, j
    cdef bint present
    measure_gaps(columns, dims, tally, gaps)
    for j in range(LANES):
        deviation[j] = separation[j] = apart[j] = between[j] = overlap[j] = nearest[j] = 0
    for k in range(tally.longest):
        for j in range(LANES):
            present = <int>k < tally.lengths[j]
            deviation[j] += tally.deviation[k][j] if present else <float>0
            separation[j] += <float>1 / gaps.pull[k][j] if present else <float>0
            apart[j] += <float>1 / sqrtf(gaps.nearest[k][j]) if present else <float>0
            overlap[j] += gaps.overlap[k][j]
            nearest[j] = greater(gaps.nearest[k][j], nearest[j])
        for dim in range(dims):
            for j in range(LANES):
                step = columns[(k * dims + dim) * LANES + j] - points.mean[dim]
                between[j] += tally.mass[k][j] * step * step if <int>k < tally.lengths[j] else <float>0
    for j in range(LANES):
        count = tally.lengths[j]
        step = count * tally.reach[j] / points.spread
        costs[<int>JM][j] = tally.jm[j]
        costs[<int>XB][j] = tally.jm[j] * nearest[j]
        costs[<int>DEV][j] = deviation[j]
        costs[<int>FSEP][j] = 1 / separation[j]
        costs[<int>SEP][j] = count * (count - 1) / (2 * gaps.total[j])
        costs[<int>ABGSS][j] = count / between[j]
        costs[<int>DB][j] = overlap[j] / count
        costs[<int>CS][j] = tally.width[j] / apart[j]
        costs[<int>INDEX_I][j] = step * step / gaps.furthest[j]  # 1 / I²
        costs[<int>K][j] = count


cdef inline void score_pairs(
    Points* points, float* distances, Scratch* scratch, Tally* tally, Py_ssize_t lane, Lanes* costs
) noexcept nogil:
    """The silhouette and CS's width, which compare each point with all. distances: (blocks, n, BLOCK)."""
    cdef float[BLOCK] summed, furthest, within, across, beyond
    cdef int[MOST + 1] ends
    cdef float* row
    cdef int* labels = scratch.labels
    cdef float weight, mass, others, widest, width = 0, silhouette = 0
    cdef Py_ssize_t block, k, i, j, count = tally.lengths[lane]
    cdef bint own
    for k in range(count + 1):
        ends[k] = 0
    for i in range(points.count):
        ends[labels[i] + 1] += 1
    for k in range(count):
        ends[k + 1] += ends[k]
    for i in range(points.count):
        scratch.members[ends[labels[i]]] = <int>i
        ends[labels[i]] += 1
    for block in range(points.blocks):
        labels = scratch.labels + block * BLOCK
        fill(beyond, INFINITY)
        fill(within, 0)
        fill(across, 0)
        for k in range(count):
            fill(summed, 0)
            fill(furthest, 0)
            for i in range(ends[k - 1] if k else 0, ends[k]):
                row = distances + (block * points.count + scratch.members[i]) * BLOCK
                weight = points.weights[scratch.members[i]]
                for j in range(BLOCK):
                    summed[j] += weight * row[j]
                    furthest[j] = greater(row[j], furthest[j])
            mass = tally.mass[k][lane]
            others = mass - points.single
            others = 1 / others if others > points.single / 2 else -1  # -1: alone, with no silhouette
            for j in range(BLOCK):
                own = labels[j] == <int>k
                within[j] = (summed[j] * others if others > 0 else <float>-1) if own else within[j]
                across[j] = furthest[j] / mass if own else across[j]
                beyond[j] = beyond[j] if own else lesser(summed[j] / mass, beyond[j])
        for j in range(BLOCK):
            weight = points.weights[block * BLOCK + j]
            widest = greater(within[j], beyond[j])
            width += weight * across[j]
            if within[j] >= 0:
                silhouette += weight * (beyond[j] - within[j]) / widest
    tally.width[lane] = width
    costs[<int>SILHOUETTE][lane] = -silhouette
