"""Scoring a generation's children."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport fabsf, isfinite, sqrtf
from libc.string cimport memcpy, memset

from nde_inspect.clustering._blocks cimport assign, square_distances
from nde_inspect.clustering._cloud cimport Cloud, Points, pack
from nde_inspect.clustering._native cimport BLOCK, LANES, MOST, address, cloned_void, reserve, round_up
from nde_inspect.clustering._objectives cimport (
    CONN, CS, DEV, ENTROPY, INDEX_I, OBJECTIVE_COUNT, SILHOUETTE, XB, Gaps, measure_gaps, score_centres,
    score_pairs, size_entropy,
)
from nde_inspect.clustering._passes cimport (
    Scratch, Tally, recentre, sort_line, tally_line, tally_points,
)
from nde_inspect.clustering._pieces cimport most_pieces
from nde_inspect.clustering._population cimport Population, genes

from nde_inspect.clustering._labels import label_nearest
from nde_inspect.clustering._pieces import tabulate_pieces
from nde_inspect.clustering.options import OBJECTIVES

cdef enum:
    BATCH = 4  # children that a thread takes at a time


cdef inline int connectedness(
    Problem* problem, Py_ssize_t dims, float* centres, Py_ssize_t count, Scratch* scratch, Tally* tally
) noexcept nogil:
    cdef Py_ssize_t k, block, size = round_up(problem.height * problem.width, BLOCK)
    cdef int most = 0
    if dims == 1:
        for k in range(count):  # rounding can empty a run of levels that `tally_points` found occupied
            if tally.edges[k] < tally.edges[k + 1]:
                most = max(most, problem.pieces[tally.edges[k] * BLOCK + tally.edges[k + 1] - 1])
        return most
    for block in range(size // BLOCK):
        assign(problem.picture + block * dims * BLOCK, centres, count, dims, scratch.pixels + block * BLOCK)
    return most_pieces(scratch.pixels, problem.height, problem.width, count, scratch.pixels + size)


cdef inline bint score(
    Problem* problem, Py_ssize_t dims, float* centres, Py_ssize_t count, Scratch* scratch, Tally* tally,
    float* costs,
) noexcept nogil:
    """Fill in the chosen costs. False if a cluster is empty or one of them is not finite."""
    cdef Points* points = problem.points
    cdef Gaps gaps
    cdef Py_ssize_t k, dim
    cdef bint sound = True
    for k in range(count):  # early, because vector loads stall on values just stored one by one
        for dim in range(dims):
            scratch.columns[dim * MOST + k] = centres[k * dims + dim]
    if dims == 1:
        tally_line(points, centres, count, tally)
    if problem.by_point:
        tally_points(points, dims, centres, count, scratch, tally)
    for k in range(count):
        sound &= tally.mass[k] > problem.least_mass
    if not sound:
        return False
    measure_gaps(centres, count, dims, tally, scratch.columns, &gaps)
    score_centres(points, dims, centres, count, tally, &gaps, costs)
    if problem.entropy:
        costs[<int>ENTROPY] = size_entropy(tally, count)
    if problem.distances:
        score_pairs(points, problem.distances, count, scratch, tally, &gaps, costs)
    if problem.height:
        costs[<int>CONN] = connectedness(problem, dims, centres, count, scratch, tally)
    sound = isfinite(costs[<int>XB]) != 0  # or two centres coincide
    for k in range(problem.objectives):
        sound &= isfinite(costs[problem.chosen[k]]) != 0
    return sound


cdef inline void work_through(
    Problem* problem, Py_ssize_t dims, Population population, int* rows, Py_ssize_t count, Update update,
    Scratch* scratch,
) noexcept nogil:
    """Each stage takes all the rows before the next, so that the CPU can overlap one row with another."""
    cdef Tally tally
    cdef float[<int>OBJECTIVE_COUNT] costs
    cdef int* lengths = population._lengths
    cdef Py_ssize_t i, row, column, _
    for i in range(count):
        if update == FUZZY:
            recentre(problem.points, dims, genes(population, rows[i]), lengths[rows[i]], True, scratch)
        elif update == CRISP:
            for _ in range(2):  # after one step, the centres need not be the means of their new clusters
                recentre(problem.points, dims, genes(population, rows[i]), lengths[rows[i]], False, scratch)
    if dims == 1:
        for i in range(count):
            sort_line(genes(population, rows[i]), lengths[rows[i]])
    memset(&tally, 0, sizeof(tally))
    for i in range(count):
        row = rows[i]
        if score(problem, dims, genes(population, row), lengths[row], scratch, &tally, costs):
            population._deviations[row] = costs[<int>DEV]
            for column in range(problem.objectives):
                population._costs[row * problem.objectives + column] = costs[problem.chosen[column]]
        else:
            lengths[row] = 0


cdef cloned_void score_rows(
    Problem* problem, Population population, int* rows, Py_ssize_t count, Update update, Scratch* scratch
) noexcept nogil:
    if problem.points.dims == 1:  # the literal gives grey levels a build with no loops over dimensions
        work_through(problem, 1, population, rows, count, update, scratch)
    else:
        work_through(problem, problem.points.dims, population, rows, count, update, scratch)


cdef cloned_void iterate(
    Points* points, float* centres, Py_ssize_t count, float tolerance, int* steps, Scratch* scratch
) noexcept nogil:
    """Fuzzy c-means, for at most steps[0] updates; leaves there how many it took."""
    cdef Py_ssize_t i, size = count * points.dims
    cdef int step
    cdef bint moved
    for step in range(steps[0]):
        memcpy(scratch.columns, centres, size * sizeof(float))
        recentre(points, points.dims, centres, count, True, scratch)
        moved = False
        for i in range(size):
            moved |= fabsf(centres[i] - scratch.columns[i]) > tolerance
        if not moved:
            steps[0] = step + 1
            return


@cython.final
cdef class Evaluator:
    """Scores children on a cloud by the named objectives. `singletons`: allow clusters of one row."""

    def __init__(self, Cloud cloud not None, objectives, int threads=1, bint singletons=True):
        cdef Problem* problem = &self.problem
        cdef Points* points = &cloud.points
        self.cloud, self.threads, self.memory = cloud, threads, []
        chosen = [(*OBJECTIVES, "entropy").index(name) for name in dict.fromkeys(objectives)]
        problem.points, problem.objectives = points, len(chosen)
        for column, objective in enumerate(chosen):
            problem.chosen[column] = objective
        pairwise = CS in chosen or SILHOUETTE in chosen
        problem.by_point = points.dims > 1 or pairwise or INDEX_I in chosen
        problem.entropy = ENTROPY in chosen
        problem.least_mass = 0 if singletons else 1.5 * points.single
        if pairwise:
            self._tabulate_distances()
        if CONN in chosen:
            self._prepare_picture()

        cdef Py_ssize_t thread, rows = MOST * (points.dims + 3)
        cdef Scratch* scratch
        self.scratch = <Scratch*>reserve(self.memory, threads * sizeof(Scratch) // 4)
        for thread in range(threads):
            scratch = self.scratch + thread
            scratch.pulls = <float*>reserve(self.memory, MOST * BLOCK)
            scratch.lanes = <float*>reserve(self.memory, rows * LANES)
            scratch.sums = <float*>reserve(self.memory, rows)
            scratch.columns = <float*>reserve(self.memory, points.dims * MOST)
            scratch.labels = <int*>reserve(self.memory, points.blocks * BLOCK)
            scratch.members = <int*>reserve(self.memory, points.count)
            scratch.pixels = <int*>reserve(self.memory, 2 * round_up(problem.height * problem.width, BLOCK))

    def _tabulate_distances(self):
        cdef Points* points = self.problem.points
        cdef float* values = <float*>address(self.cloud.values, b"f")
        cdef float* row = <float*>reserve(self.memory, points.blocks * points.count * BLOCK)
        cdef Py_ssize_t block, i, j, dims = points.dims
        self.problem.distances = row
        for block in range(points.blocks):
            for i in range(points.count):
                square_distances(points.values + block * dims * BLOCK, values + i * dims, dims, row)
                for j in range(BLOCK):
                    row[j] = sqrtf(row[j])
                row += BLOCK

    def _prepare_picture(self):
        picture = self.cloud.picture
        self.problem.height, self.problem.width, dims = picture.shape
        if dims > 1:
            self.problem.picture = pack(self.memory, picture.reshape(-1, dims))
            return
        table = tabulate_pieces(label_nearest(picture, self.cloud.values))
        self.memory.append(table)
        self.problem.pieces = <int*>address(table, b"i")

    cpdef int evaluate(self, Population population, Update update) noexcept nogil:
        """Update and score every child, and drop the unsound. Children do not affect one another."""
        cdef Py_ssize_t batch, count = population.queue_children()
        cdef int* rows = population.queue
        if self.threads == 1:
            score_rows(&self.problem, population, rows, count, update, self.scratch)
        else:
            for batch in prange(0, count, BATCH, num_threads=self.threads, schedule="dynamic"):
                score_rows(
                    &self.problem, population, rows + batch, min(BATCH, count - batch), update,
                    self.scratch + threadid(),
                )
        population.evaluations += population.size
        return 0

    def converge(self, Population population not None, int most_steps, float tolerance):
        """Run fuzzy c-means from every child until no coordinate moves by more than `tolerance`."""
        cdef Py_ssize_t row
        cdef int steps
        with nogil:
            for row in range(population.size, 2 * population.size):
                steps = most_steps
                iterate(
                    self.problem.points, genes(population, row), population._lengths[row], tolerance, &steps,
                    self.scratch,
                )
                population.evaluations += steps
