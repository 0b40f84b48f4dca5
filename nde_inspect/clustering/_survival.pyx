"""Choosing the next parents: sort into fronts, thin the last front that fits, and reject the worst."""

cimport cython
from libc.limits cimport INT_MAX, INT_MIN
from libc.math cimport INFINITY
from libc.string cimport memset

from nde_inspect.clustering._native cimport (
    LANES, MOST, Floats, Ints, address, cloned_void, from_bits, greater, lesser, order_by, reserve, round_up,
    to_bits,
)
from nde_inspect.clustering._population cimport Population
from nde_inspect.clustering._random cimport below, uniform

from math import comb

import numpy as np

cdef enum:
    SPAN = 2 * LANES  # candidates compared at a time
    NEVER = 0x7F800000  # the bits of infinity


cdef cloned_void sort_keys(Field* field, Py_ssize_t count) noexcept nogil:
    order_by(field.keys, count, field.order)


cdef cloned_void normalise(Field* field) noexcept nogil:
    """Min-max normalise the costs that wait in `unsorted` as (objectives, count), and sum them in `keys`."""
    cdef Floats column
    cdef Floats sums = field.keys
    cdef int low, high
    cdef float least, scale
    cdef Py_ssize_t objective, i, count = field.count
    memset(sums, 0, count * sizeof(float))
    for objective in range(field.objectives):
        column, low, high = field.unsorted + objective * count, INT_MAX, INT_MIN
        for i in range(count):
            low, high = min(low, ordinal(to_bits(column[i]))), max(high, ordinal(to_bits(column[i])))
        least = from_bits(ordinal(low))
        scale = lesser(1 / (from_bits(ordinal(high)) - least), 1e30)
        for i in range(count):
            column[i] = (column[i] - least) * scale
            sums[i] += column[i]


cdef inline int ordinal(int bits) noexcept nogil:
    """A float's bits to an integer in the same order, and back. The least of integers vectorises."""
    return bits ^ (bits >> 31 & INT_MAX)


cdef cloned_void compare(Field* field) noexcept nogil:
    """Fill `excess` and `margins`. Floats that are not negative order as their bits do, which is quicker."""
    cdef int[SPAN] excess, least
    cdef Floats costs
    cdef Ints out
    cdef float own
    cdef int margin
    cdef Py_ssize_t b, group, objective, j
    for b in range(field.count):
        for j in range(SPAN):
            least[j] = NEVER
        for group in range((b + SPAN - 1) // SPAN):
            for j in range(SPAN):
                excess[j] = 0 if <int>j < <int>(b - group * SPAN) else NEVER
            for objective in range(field.objectives):
                costs = field.costs + objective * field.stride + group * SPAN
                own = field.costs[objective * field.stride + b]
                for j in range(SPAN):
                    excess[j] = max(to_bits(costs[j] - own), excess[j])
            out = field.excess + b * field.stride + group * SPAN
            for j in range(SPAN):
                out[j] = excess[j]
                least[j] = min(excess[j], least[j])
        margin = NEVER
        for j in range(SPAN):
            margin = min(margin, least[j])
        field.margins[b] = margin


cdef cloned_void number_fronts(Field* field, int epsilon) noexcept nogil:
    """A candidate's front is the one after the last that dominates it."""
    cdef Ints excess
    cdef Ints fronts = field.fronts
    cdef Py_ssize_t a, b, i, dominated = 0
    cdef int front
    for b in range(field.count):  # listed first, because a branch on it is slow
        fronts[b], field.order[dominated] = 0, <int>b
        dominated += field.margins[b] <= epsilon
    for i in range(dominated):
        b, front = field.order[i], 0
        excess = field.excess + b * field.stride
        for a in range(round_up(b, SPAN)):
            front = max(front, fronts[a] * (excess[a] <= epsilon))
        fronts[b] = front + 1


cdef cloned_void associate(Field* field) noexcept nogil:
    """Find each candidate's nearest reference line: the one on which its projection is longest.

    A Das–Dennis direction with 4 divisions is a sum of 4 axes, shared as 4, 3+1, 2+2, 2+1+1 or 1+1+1+1. The
    best of each kind uses the candidate's largest costs, so 5 projections do for all the directions.
    """
    cdef int[SPAN] first, second, third, fourth  # the largest costs' bits, with their axes in the lowest 4
    cdef float* costs
    cdef int cost
    cdef Py_ssize_t group, objective, j
    for group in range((field.count + SPAN - 1) // SPAN):
        for j in range(SPAN):
            first[j] = second[j] = third[j] = fourth[j] = 0
        for objective in range(field.objectives):
            costs = field.costs + objective * field.stride + group * SPAN
            for j in range(SPAN):
                cost = to_bits(costs[j]) & ~15 | <int>objective
                fourth[j] = max(fourth[j], min(third[j], cost))
                third[j] = max(third[j], min(second[j], cost))
                second[j] = max(second[j], min(first[j], cost))
                first[j] = max(first[j], cost)
        project(first, second, third, fourth, field.niches + group * SPAN, field.along + group * SPAN)


cdef inline void project(
    Ints first, Ints second, Ints third, Ints fourth, Ints niches, Floats along
) noexcept nogil:
    cdef float a, b, c, d, four, three_one, two_two, two_one_one, ones, longest
    cdef Py_ssize_t j
    for j in range(SPAN):
        a, b, c, d = from_bits(first[j]), from_bits(second[j]), from_bits(third[j]), from_bits(fourth[j])
        four = a
        three_one = (3 * a + b) * <float>(10 ** -0.5)
        two_two = (a + b) * <float>(2 ** -0.5)
        two_one_one = (2 * a + b + c) * <float>(6 ** -0.5)
        ones = (a + b + c + d) * <float>0.5
        along[j] = longest = greater(greater(greater(four, three_one), greater(two_two, two_one_one)), ones)
        niches[j] = direction_number(
            first[j] & 15,
            (second[j] if longest > four else first[j]) & 15,
            (third[j] if longest > greater(greater(four, three_one), two_two) else
             second[j] if longest > greater(four, three_one) else first[j]) & 15,
            (fourth[j] if ones > greater(greater(four, three_one), greater(two_two, two_one_one)) else
             first[j]) & 15,
        )


cdef inline int direction_number(int a, int b, int c, int d) noexcept nogil:
    """The place of four axes, in any order, among all such sets in colexicographic order."""
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    b, c = min(b, c), max(b, c)
    return a + b * (b + 1) // 2 + c * (c + 1) * (c + 2) // 6 + d * (d + 1) * (d + 2) * (d + 3) // 24


@cython.final
cdef class Survival:
    """Call `sort`, then `niche`, then `reject`. The other steps stand alone."""

    def __init__(self, Population population not None):
        cdef Field* field = &self.field
        self.population = population
        self.memory = memory = []
        field.stride = stride = round_up(2 * population.size, SPAN)
        field.objectives, field.directions = population.objectives, comb(population.objectives + 3, 4)
        field.costs = <float*>reserve(memory, field.objectives * stride)
        field.unsorted = <float*>reserve(memory, field.objectives * stride)
        field.excess, field.margins = <int*>reserve(memory, stride * stride), <int*>reserve(memory, stride)
        field.rows, field.fronts = <int*>reserve(memory, stride), <int*>reserve(memory, stride)
        field.niches, field.along = <int*>reserve(memory, stride), <float*>reserve(memory, stride)
        field.keys, field.order = <float*>reserve(memory, stride), <int*>reserve(memory, stride)
        self.kept, self.pool = <int*>reserve(memory, stride), <int*>reserve(memory, stride)
        self.spared = <int*>reserve(memory, stride)
        self.crowds = <int*>reserve(memory, field.directions)
        self.closest = <int*>reserve(memory, field.directions)
        self.offsets = <float*>reserve(memory, field.directions)

    cdef void line_up(self) noexcept nogil:
        """Min-max normalise the costs, and order the candidates by their sum."""
        cdef Field* field = &self.field
        cdef float* costs = self.population._costs
        cdef Py_ssize_t row, i, place, objective, count = 0, width = field.objectives
        for row in range(2 * self.population.size):
            self.pool[count] = <int>row
            count += (self.population._lengths[row] > 0) & (
                (row < self.population.parents) | (row >= self.population.size)
            )
        field.count = count
        memset(self.spared, 0, count * sizeof(int))
        for objective in range(width):
            for i in range(count):
                field.unsorted[objective * count + i] = costs[self.pool[i] * width + objective]
        normalise(field)
        sort_keys(field, count)
        for i in range(count):
            place = field.order[i]
            field.rows[i] = self.pool[place]
            for objective in range(width):
                field.costs[objective * field.stride + i] = field.unsorted[objective * count + place]

    cpdef int sort(self, bint relaxed) noexcept nogil:
        """Number the fronts. a dominates b if its sum comes first and it is nowhere worse by more than ε.

        The order of the sums keeps the relation acyclic, and puts a twin behind its original. ε is 0, or if
        `relaxed` the least that leaves the first front smaller than the population.
        """
        cdef Field* field = &self.field
        cdef Py_ssize_t i, undominated = 0
        cdef int epsilon = 0
        self.line_up()
        compare(field)
        for i in range(field.count):
            field.keys[undominated] = from_bits(field.margins[i])
            undominated += field.margins[i] > 0
        if relaxed and undominated >= self.population.size:
            sort_keys(field, undominated)
            epsilon = to_bits(field.keys[field.order[undominated - self.population.size]])
        number_fronts(field, epsilon)
        return 0

    cpdef int spare_tightest(self) noexcept nogil:
        """Put the candidate with the least Dev at each K ahead of the first front, and beyond rejection.

        Rejection takes the longest and shortest first, and would soon leave only a few K to choose from.
        """
        cdef Field* field = &self.field
        cdef float[MOST + 1] least
        cdef int[MOST + 1] tightest
        cdef Py_ssize_t i, length
        cdef float deviation
        for length in range(MOST + 1):
            least[length], tightest[length] = INFINITY, -1
        for i in range(field.count):
            length = self.population._lengths[field.rows[i]]
            deviation = self.population._deviations[field.rows[i]]
            tightest[length] += (<int>i - tightest[length]) * (deviation < least[length])
            least[length] = lesser(deviation, least[length])
        for i in range(field.count):
            self.spared[i] = tightest[self.population._lengths[field.rows[i]]] == i
            field.fronts[i] = (field.fronts[i] + 1) * (1 - self.spared[i])
        return 0

    cdef Py_ssize_t admit_fronts(self, Py_ssize_t room) noexcept nogil:
        """Keep the fronts that fit whole, and put the next one in `pool`. Returns its size."""
        cdef Field* field = &self.field
        cdef int* sizes = field.order
        cdef Py_ssize_t i, last = 0, pooled = 0
        memset(sizes, 0, field.stride * sizeof(int))
        for i in range(field.count):
            sizes[field.fronts[i]] += 1
        while last < field.count and sizes[last] <= room:
            room -= sizes[last]
            last += 1
        for i in range(field.count):
            self.kept[i] = field.fronts[i] < last
            self.pool[pooled] = <int>i
            pooled += field.fronts[i] == last
        return pooled

    cpdef int niche(self, Py_ssize_t room) noexcept nogil:
        """Keep `room` candidates, filling up from the least crowded reference lines as NSGA-III does."""
        cdef Field* field = &self.field
        cdef Py_ssize_t i, j, objective, pooled = self.admit_fronts(room)
        cdef int candidate, niche
        cdef float offset, cost
        associate(field)
        memset(self.crowds, 0, field.directions * sizeof(int))
        for i in range(field.count):
            self.crowds[field.niches[i]] += self.kept[i]
            self.offsets[field.niches[i]] = INFINITY
            room -= self.kept[i]
        for i in range(pooled):
            j = i + below(&self.population.random, pooled - i)
            candidate = self.pool[j]
            self.pool[j], self.pool[i] = self.pool[i], candidate
            niche, offset = field.niches[candidate], -field.along[candidate] * field.along[candidate]
            for objective in range(field.objectives):
                cost = field.costs[objective * field.stride + candidate]
                offset += cost * cost
            if self.crowds[niche] == 0 and offset < self.offsets[niche]:
                self.offsets[niche], self.closest[niche] = offset, candidate
        # A candidate's turn is the crowd that it would join. An empty line takes its closest first.
        for i in range(pooled):
            candidate = self.pool[i]
            niche = field.niches[candidate]
            field.keys[i] = uniform(&self.population.random)
            if self.offsets[niche] == INFINITY or self.closest[niche] != candidate:
                field.keys[i] += self.crowds[niche] + (self.offsets[niche] < INFINITY)
                self.crowds[niche] += 1
        sort_keys(field, pooled)
        for i in range(min(room, pooled)):
            self.kept[self.pool[field.order[i]]] = True
        return 0

    def keep_uncrowded(self):
        """The parents are chosen by front, then by crowding distance, as in NSGA-II."""
        cdef Field* field = &self.field
        cdef float* distances = field.along
        cdef float* costs
        cdef float span
        cdef Py_ssize_t front, objective, i, size, seen = 0
        self.sort(False)
        memset(distances, 0, field.count * sizeof(float))
        for front in range(field.count):
            size = 0
            for i in range(field.count):
                self.pool[size] = <int>i
                size += field.fronts[i] == front
            for objective in range(field.objectives):
                costs = field.costs + objective * field.stride
                for i in range(size):
                    field.keys[i] = costs[self.pool[i]]
                sort_keys(field, size)
                span = field.keys[field.order[size - 1]] - field.keys[field.order[0]]
                distances[self.pool[field.order[0]]] = distances[self.pool[field.order[size - 1]]] = INFINITY
                for i in range(1, size - 1 if span > 0 else 0):
                    distances[self.pool[field.order[i]]] += (
                        field.keys[field.order[i + 1]] - field.keys[field.order[i - 1]]
                    ) / span
            seen += size
            if seen >= min(field.count, self.population.size):
                break
        for i in range(field.count):
            field.keys[i] = field.fronts[i] + 1 / (2 + distances[i])
            self.population._standing[field.rows[i]] = field.keys[i]
        sort_keys(field, field.count)
        for i in range(field.count):
            self.kept[field.order[i]] = i < self.population.size
        self.reject()

    cpdef int reject(self) noexcept nogil:
        """The kept become the parents, less any surplus: those with the largest sums."""
        cdef Py_ssize_t i, surplus = -self.population.size
        cdef int rejected
        for i in range(self.field.count):
            surplus += self.kept[i]
        for i in range(self.field.count - 1, -1, -1):
            rejected = self.kept[i] & (surplus > 0) & (not self.spared[i])
            self.kept[i] -= rejected
            surplus -= rejected
        self.promote(self.population.size)
        return 0

    def keep_least(self, Py_ssize_t room):
        """The `room` candidates with the least sums become the parents."""
        cdef Py_ssize_t i
        self.line_up()
        for i in range(self.field.count):
            self.kept[i] = True
            self.population._standing[self.field.rows[i]] = i
        self.promote(min(room, self.population.size))

    def duel(self):
        """Each child takes its own parent's row if its sum is the less. Returns which did, as a mask.

        Rows keep their places, so some may stay empty; those stand last.
        """
        cdef Population population = self.population
        cdef float* standing = population._standing
        cdef Py_ssize_t i, size = population.size
        won = np.zeros(size, np.int32)
        cdef int* wins = <int*>address(won, b"i")
        population.parents = size
        self.line_up()
        for i in range(2 * size):
            standing[i] = 2 * size
        for i in range(self.field.count):
            standing[self.field.rows[i]] = i
        for i in range(size):
            wins[i] = standing[size + i] < standing[i]
            if wins[i]:
                population.copy(size + i, i)
            population._lengths[size + i] = 0
        return won.astype(bool)

    def keep_front(self):
        """The Pareto set becomes the parents."""
        cdef Field* field = &self.field
        cdef Py_ssize_t a, b, objective
        self.sort(False)
        for b in range(field.count):
            self.kept[b] = field.fronts[b] == 0
            # Where rounding ties two sums, the dominator may have come second.
            for a in range(b if self.kept[b] else 0):
                for objective in range(field.objectives):
                    if field.costs[objective * field.stride + a] < field.costs[objective * field.stride + b]:
                        break
                else:
                    self.kept[a] = False
        self.reject()

    cdef void promote(self, Py_ssize_t room) noexcept nogil:
        """Gather the first `room` of the kept into the parents' rows, and clear the children's."""
        cdef Field* field = &self.field
        cdef int* taken = field.order
        cdef Py_ssize_t i, count = 0, hole = 0, size = self.population.size
        memset(taken, 0, 2 * size * sizeof(int))
        for i in range(field.count):
            taken[field.rows[i]] = self.kept[i] & (count < room)
            count += taken[field.rows[i]]
        for i in range(count, 2 * size):
            if taken[i]:
                while taken[hole]:
                    hole += 1
                self.population.copy(i, hole)
                hole += 1
        memset(self.population._lengths + count, 0, (2 * size - count) * sizeof(int))
        self.population.parents = count

    def describe(self):
        """{row: (front, reference line)} for the candidates, as `sort` and `niche` left them."""
        cdef Field* field = &self.field
        return {field.rows[i]: (field.fronts[i], field.niches[i]) for i in range(field.count)}
