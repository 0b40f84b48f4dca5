"""Making children. `choose_mates` starts each as a copy of its first parent; the other steps change it."""

from libc.math cimport INFINITY, M_SQRT2, erff, fabsf, powf
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from nde_inspect.clustering._cloud cimport Cloud
from nde_inspect.clustering._native cimport MOST, greater, lesser
from nde_inspect.clustering._population cimport Population, genes
from nde_inspect.clustering._random cimport below, bits, uniform

cdef uint64_t MUTATION_CHANCE = round(0.2 * 2 ** 16)  # for each gene, out of all 16-bit numbers
cdef enum:
    LONGEST_STEP = 16  # four times the widest σ
cdef float BLEND_INDEX = 10  # η of simulated binary crossover


cdef inline void copy_centres(float* source, float* target, Py_ssize_t values) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(values):
        target[i] = source[i]


cdef inline Py_ssize_t second_parent(Population population, Py_ssize_t row) noexcept nogil:
    return population._mates[2 * (row - population.size) + 1]


cpdef int scatter(Population population, Cloud cloud) noexcept nogil:
    """Make every child anew, from points of the data. Lengths take turns, so that each is tried."""
    cdef Py_ssize_t child, length, lengths = population.most - population.fewest + 1
    for child in range(population.size):
        length = population.fewest + child % lengths
        population._lengths[population.size + child] = <int>cloud.scatter(
            genes(population, population.size + child), length, &population.random
        )
    return 0


cpdef int choose_mates(Population population, bint tournament) noexcept nogil:
    """Draw two parents for each child: at random, or each the better of two."""
    cdef Py_ssize_t i, mate, rival
    for i in range(2 * population.size):
        mate = below(&population.random, population.parents)
        if tournament:
            rival = below(&population.random, population.parents)
            if population._standing[rival] < population._standing[mate]:
                mate = rival
        population._mates[i] = <int>mate
    for i in range(population.size):
        population.copy(population._mates[2 * i], population.size + i)
    return 0


cpdef int resize(Population population, float sigma) noexcept nogil:
    """VMOGA's crossover: gain centres from the second parent, or lose some; how many is half-normal."""
    cdef uint64_t* random = &population.random
    cdef Py_ssize_t row, mate, length, offered, pick, i, _, change = 0, dims = population.dims
    cdef int[MOST] unused, in_order
    cdef float* child
    cdef float[LONGEST_STEP] within  # the chance that a normal draw rounds to no more than this many
    cdef float draw, share = <float>2 / population.size  # draws run from -1 to 1
    for i in range(LONGEST_STEP):
        within[i] = erff((i + <float>0.5) / (sigma * <float>M_SQRT2))
    for i in range(MOST):
        in_order[i] = <int>i
    for row in range(population.size, 2 * population.size):
        child, length = genes(population, row), population._lengths[row]
        # The children share out the draws in order, which makes the loops below predictable. Their parents
        # are drawn at random, so each parent's chances are the same.
        draw = (row - population.size + uniform(random)) * share - <float>1
        while change and fabsf(draw) < within[change - 1]:
            change -= 1
        while change < LONGEST_STEP and fabsf(draw) >= within[change]:
            change += 1
        if draw >= 0:
            mate = second_parent(population, row)
            offered = population._lengths[mate]
            memcpy(unused, in_order, sizeof(unused))
            for i in range(min(change, offered, population.most - length)):
                pick = i + below(random, offered - i)
                copy_centres(genes(population, mate) + unused[pick] * dims, child + length * dims, dims)
                unused[pick] = unused[i]
                length += 1
        else:
            for _ in range(min(change, length - population.fewest)):
                pick = below(random, length) * dims
                length -= 1
                copy_centres(child + length * dims, child + pick, dims)
        population._lengths[row] = <int>length
    return 0


cpdef int mutate(Population population, float progress, float concentration) noexcept nogil:
    """Non-uniform mutation: a gene moves up to half-way to a bound, and less as `progress` nears 1."""
    cdef uint64_t random = population.random, draws = 0
    cdef Py_ssize_t count = population.queue_children(), dims = population.dims
    cdef Py_ssize_t child, row, dim, k, i, picks
    cdef float exponent = powf(1 - progress, concentration), bound
    cdef float* gene
    cdef Py_ssize_t[4 * MOST] picked
    for dim in range(dims):
        child = 0
        while child < count:
            picks = 0
            while child < count and picks <= 3 * MOST:  # listed first, because a branch on chance is slow
                row = population.queue[child]
                for k in range(population._lengths[row]):
                    draws = draws >> 16 if k % 4 else bits(&random)
                    picked[picks] = row * population.capacity + k
                    picks += draws & 0xFFFF < MUTATION_CHANCE
                child += 1
            for i in range(picks):
                gene = population._centres + picked[i] * dims + dim
                bound = population._bounds[below(&random, 2) * dims + dim]
                gene[0] += <float>0.5 * (bound - gene[0]) * (<float>1 - powf(uniform(&random), exponent))
    population.random = random
    return 0


def blend(Population population not None):
    """Simulated binary crossover, between parents of one length."""
    cdef Py_ssize_t row, i, dims = population.dims
    cdef float* child
    cdef float* mate
    cdef float* bounds
    cdef float draw, spread, gene
    for row in range(population.size, 2 * population.size):
        child, mate = genes(population, row), genes(population, second_parent(population, row))
        for i in range(population._lengths[row] * dims):
            draw = uniform(&population.random)
            spread = powf(2 * draw if draw <= 0.5 else 1 / (2 - 2 * draw), 1 / (BLEND_INDEX + 1))
            gene = ((1 + spread) * child[i] + (1 - spread) * mate[i]) / 2
            bounds = population._bounds + i % dims
            child[i] = lesser(greater(gene, bounds[0]), bounds[dims])


def splice(Population population not None, children):
    """Join the head of each of these children to a tail of its second parent. No centre is cut in two."""
    cdef Py_ssize_t row, mate, head, tail, shortest, longest, offered, dims = population.dims
    for child in children:
        row = population.size + child
        mate = second_parent(population, row)
        offered = population._lengths[mate]
        head = 1 + below(&population.random, population._lengths[row])
        shortest, longest = max(0, population.fewest - head), min(offered, population.most - head)
        tail = shortest + below(&population.random, longest - shortest + 1)
        copy_centres(
            genes(population, mate) + (offered - tail) * dims, genes(population, row) + head * dims,
            tail * dims,
        )
        population._lengths[row] = <int>(head + tail)


def swap_nearest(Population population not None, children):
    """Pair each centre with the second parent's nearest unpaired one, and take those from a cut onwards."""
    cdef Py_ssize_t row, mate, pairs, cut, k, other, nearest, dim, dims = population.dims
    cdef bint[MOST] paired
    cdef float* centre
    cdef float* offered
    cdef float square, least, step
    for child in children:
        row = population.size + child
        mate = second_parent(population, row)
        offered = genes(population, mate)
        pairs = min(population._lengths[row], population._lengths[mate])
        cut = 1 + below(&population.random, pairs - 1)
        for other in range(MOST):
            paired[other] = False
        for k in range(pairs):
            centre, least, nearest = genes(population, row) + k * dims, INFINITY, 0
            for other in range(population._lengths[mate]):
                square = 0
                for dim in range(dims):
                    step = centre[dim] - offered[other * dims + dim]
                    square += step * step
                if square < least and not paired[other]:
                    least, nearest = square, other
            paired[nearest] = True
            if k >= cut:
                copy_centres(offered + nearest * dims, centre, dims)
