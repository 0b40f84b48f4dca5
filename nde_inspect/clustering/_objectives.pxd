"""Every objective, once. Each is given as a cost: those that are best high are inverted."""

from libc.math cimport INFINITY, log2f, logf, powf, sqrtf

from nde_inspect.clustering._blocks cimport fill
from nde_inspect.clustering._cloud cimport Points
from nde_inspect.clustering._native cimport BLOCK, LANES, MOST, greater, lesser, round_up
from nde_inspect.clustering._passes cimport Scratch, Tally


cdef enum Objective:  # in the order of options.OBJECTIVES, then the one that only the choice uses
    JM, XB, DEV, FSEP, SEP, ABGSS, H, DB, CONN, CS, SILHOUETTE, INDEX_I, K, ENTROPY, OBJECTIVE_COUNT


cdef struct Gaps:  # for each centre, over the other centres
    float[MOST] separation  # Σ μ² D², which is 1 / Σ D⁻²
    float[MOST] nearest  # max D⁻²
    float[MOST] furthest  # max D²
    float[MOST] total  # Σ D²
    float[MOST] overlap  # max (S + S') / D²


cdef inline void measure_gaps(
    float* centres, Py_ssize_t count, Py_ssize_t dims, Tally* tally, float* columns, Gaps* gaps
) noexcept nogil:
    """`columns` holds the centres transposed, to take LANES at a time. What lies past `count` is ignored."""
    cdef float[MOST] scatter
    cdef float[MOST * LANES] squares, inverses
    cdef float step, pull, nearest, furthest, total, overlap
    cdef Py_ssize_t group, start, i, j, dim
    cdef int cell
    cdef bint itself
    for j in range(round_up(count, LANES)):
        scatter[j] = tally.deviation[j] / tally.mass[j]
    for group in range(round_up(count, LANES) // LANES):
        start = group * LANES
        for i in range(count):
            for dim in range(dims):
                for j in range(LANES):
                    step = columns[dim * MOST + start + j] - centres[i * dims + dim]
                    squares[i * LANES + j] = squares[i * LANES + j] + step * step if dim else step * step
        for cell in range(<int>count * LANES):
            itself = (cell // LANES - <int>start) == cell % LANES
            inverses[cell] = <float>1 / (squares[cell] + (<float>INFINITY if itself else <float>0))
        for j in range(LANES):
            pull = nearest = furthest = total = overlap = 0
            for i in range(max(count, 1)):  # known to run, the loop can be vectorised across `j`
                pull += inverses[i * LANES + j]
                nearest = greater(inverses[i * LANES + j], nearest)
                furthest = greater(squares[i * LANES + j], furthest)
                total += squares[i * LANES + j]
                overlap = greater((scatter[i] + scatter[start + j]) * inverses[i * LANES + j], overlap)
            gaps.separation[start + j], gaps.nearest[start + j] = <float>1 / pull, nearest
            gaps.furthest[start + j], gaps.total[start + j] = furthest, total
            gaps.overlap[start + j] = overlap


cdef inline float homogeneity(float likeness, Py_ssize_t dims) noexcept nogil:
    """One cluster's share of H."""
    if not 0 < likeness < 1:
        return 1
    cdef float entropy = -likeness * log2f(likeness) - (1 - likeness) * log2f(1 - likeness)
    return powf(1 - entropy * likeness, <float>1 / dims)


cdef inline float size_entropy(Tally* tally, Py_ssize_t count) noexcept nogil:
    """What it takes to say which cluster a point is in, in nats."""
    cdef float entropy = 0
    cdef Py_ssize_t k
    for k in range(count):
        entropy -= tally.mass[k] * logf(tally.mass[k])
    return entropy


cdef inline void score_centres(
    Points* points, Py_ssize_t dims, float* centres, Py_ssize_t count, Tally* tally, Gaps* gaps, float* costs
) noexcept nogil:
    """The objectives that follow from the tally and the centres alone."""
    cdef float deviation = 0, fuzzy_separation = 0, separation = 0, between = 0, entropy = 0, overlap = 0
    cdef float nearest = 0, furthest = 0, step
    cdef Py_ssize_t k, dim
    for k in range(count):
        deviation += tally.deviation[k]
        fuzzy_separation += gaps.separation[k]
        separation += gaps.total[k]
        overlap += gaps.overlap[k]
        nearest = greater(gaps.nearest[k], nearest)
        furthest = greater(gaps.furthest[k], furthest)
        entropy += homogeneity(tally.likeness[k] / tally.mass[k], dims) if dims > 1 else <float>1
        for dim in range(dims):
            step = centres[k * dims + dim] - points.mean[dim]
            between += tally.mass[k] * step * step
    step = count * tally.reach / points.spread
    costs[<int>JM] = tally.jm
    costs[<int>XB] = tally.jm * nearest
    costs[<int>DEV] = deviation
    costs[<int>FSEP] = 1 / fuzzy_separation
    costs[<int>SEP] = count * (count - 1) / separation
    costs[<int>ABGSS] = count / between
    costs[<int>H] = 1 / entropy
    costs[<int>DB] = overlap / count
    costs[<int>INDEX_I] = step * step / furthest  # 1 / I²
    costs[<int>K] = count


cdef inline void score_pairs(
    Points* points, float* distances, Py_ssize_t count, Scratch* scratch, Tally* tally, Gaps* gaps,
    float* costs,
) noexcept nogil:
    """CS and the silhouette, which compare every point with every other. distances: (blocks, n, BLOCK)."""
    cdef float[BLOCK] summed, furthest, within, across, beyond
    cdef int[MOST + 1] ends
    cdef float* row
    cdef int* labels = scratch.labels
    cdef float weight, mass, others, widest, width = 0, silhouette = 0, apart = 0
    cdef Py_ssize_t block, k, i, j
    cdef bint own
    for k in range(count + 1):
        ends[k] = 0
    for i in range(points.count):
        ends[labels[i] + 1] += 1
    for k in range(count):
        ends[k + 1] += ends[k]
        apart += 1 / sqrtf(gaps.nearest[k])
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
            mass = tally.mass[k]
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
    costs[<int>CS] = width / apart
    costs[<int>SILHOUETTE] = -silhouette
