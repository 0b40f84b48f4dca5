"""Scoring a generation's children."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabsf, isfinite, sqrtf
from libc.string cimport memcpy

from nde_inspect.clustering._blocks cimport assign, drain, square_distances
from nde_inspect.clustering._cloud cimport Cloud, Points, pack
from nde_inspect.clustering._native cimport BLOCK, LANES, MOST, address, cloned_void, reserve, round_up
from nde_inspect.clustering._objectives cimport (
    CONN, CS, DEV, ENTROPY, H, INDEX_I, OBJECTIVE_COUNT, SILHOUETTE, XB, Lanes, homogeneity, score_centres,
    score_pairs, size_entropy,
)
from nde_inspect.clustering._passes cimport (
    Gaps, Scratch, Tally, add_line_jm, recentre, sort_lines, tally_lines, tally_points,
)
from nde_inspect.clustering._pieces cimport most_pieces
from nde_inspect.clustering._population cimport Population, genes

from nde_inspect.clustering._labels import label_nearest
from nde_inspect.clustering._pieces import tabulate_pieces
from nde_inspect.clustering.options import OBJECTIVES

cdef enum:
    BATCH = 4  # children that a thread takes at a time, if scoring them takes a pass over the points


cdef inline int connectedness(
    Problem* problem, Py_ssize_t dims, float* centres, Scratch* scratch, Tally* tally, Py_ssize_t lane
) noexcept nogil:
    cdef Py_ssize_t k, block, low, high, count = tally.lengths[lane]
    cdef Py_ssize_t size = round_up(problem.height * problem.width, BLOCK)
    cdef int most = 0
    if dims == 1:
        for k in range(count):
            low, high = tally.edges[k * LANES + lane], tally.edges[(k + 1) * LANES + lane]
            if low < high:
                most = max(most, problem.pieces[low * BLOCK + high - 1])
        return most
    for block in range(size // BLOCK):
        assign(problem.picture + block * dims * BLOCK, centres, count, dims, scratch.pixels + block * BLOCK)
    return most_pieces(scratch.pixels, problem.height, problem.width, count, scratch.pixels + size)


cdef inline bint has_empty_cluster(Problem* problem, Tally* tally, Py_ssize_t lane) noexcept nogil:
    cdef bint empty = False
    cdef Py_ssize_t k
    for k in range(tally.lengths[lane]):
        empty |= not tally.mass[k][lane] > problem.least_mass
    return empty


cdef inline void lay_out(
    Population population, Py_ssize_t dims, int* rows, Py_ssize_t count, float* columns, Tally* tally
) noexcept nogil:
    """Give each of the rows, of which the first is the longest, a lane. On a line, sort their centres."""
    cdef Py_ssize_t lane, i
    cdef float* centres
    tally.longest = population._lengths[rows[0]]
    for i in range((tally.longest + 1) * dims * LANES):
        columns[i] = INFINITY
    for lane in range(LANES):
        tally.lengths[lane] = population._lengths[rows[lane]] if lane < count else 0
    for lane in range(count):
        centres = genes(population, rows[lane])
        for i in range(tally.lengths[lane] * dims):
            columns[i * LANES + lane] = centres[i]
    if dims == 1:
        sort_lines(columns, tally.longest)
        for lane in range(count):
            centres = genes(population, rows[lane])
            for i in range(tally.lengths[lane]):
                centres[i] = columns[i * LANES + lane]


cdef inline void score_batch(
    Problem* problem, Py_ssize_t dims, Population population, int* rows, Py_ssize_t count, Scratch* scratch,
    Tally* tally, Lanes* costs,
) noexcept nogil:
    cdef Points* points = problem.points
    cdef float* centres
    cdef Py_ssize_t lane
    lay_out(population, dims, rows, count, scratch.columns, tally)
    if dims == 1:
        tally_lines(points, scratch.columns, tally)
    for lane in range(count):
        centres = genes(population, rows[lane])
        if problem.by_point:
            tally_points(points, dims, centres, scratch, tally, lane)
            if has_empty_cluster(problem, tally, lane):  # it will be dropped, so spare the costly objectives
                continue
        else:
            add_line_jm(points, centres, tally.lengths[lane], scratch.lanes + lane * LANES)
        costs[<int>H][lane] = 1 / homogeneity(tally, lane, dims)
        if problem.entropy:
            costs[<int>ENTROPY][lane] = size_entropy(tally, lane)
        if problem.distances:
            score_pairs(points, problem.distances, scratch, tally, lane, costs)
        if problem.height:
            costs[<int>CONN][lane] = connectedness(problem, dims, centres, scratch, tally, lane)
    if not problem.by_point:
        drain(scratch.lanes, LANES, tally.jm)
    score_centres(points, dims, scratch.columns, tally, scratch.gaps, costs)


cdef inline void work_through(
    Problem* problem, Py_ssize_t dims, Population population, int* rows, Py_ssize_t count, Update update,
    Scratch* scratch,
) noexcept nogil:
    """Update and score up to LANES children. Drop one with an empty cluster or a cost that is not finite."""
    cdef Tally* tally = scratch.tally
    cdef Lanes[<int>OBJECTIVE_COUNT] costs
    cdef int* lengths = population._lengths
    cdef Py_ssize_t lane, row, column, _
    cdef float cost
    cdef bint sound
    for lane in range(count):
        row = rows[lane]
        if update == FUZZY:
            recentre(problem.points, dims, genes(population, row), lengths[row], True, scratch)
        elif update == CRISP:
            for _ in range(2):  # after one step, the centres need not be the means of their new clusters
                recentre(problem.points, dims, genes(population, row), lengths[row], False, scratch)
    score_batch(problem, dims, population, rows, count, scratch, tally, costs)
    for lane in range(count):
        row = rows[lane]
        # XB is infinite if two centres coincide.
        sound = (not has_empty_cluster(problem, tally, lane)) & (isfinite(costs[<int>XB][lane]) != 0)
        for column in range(problem.objectives):
            population._costs[row * problem.objectives + column] = cost = costs[problem.chosen[column]][lane]
            sound &= isfinite(cost) != 0
        population._deviations[row] = costs[<int>DEV][lane]
        lengths[row] *= sound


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
            scratch.tally = <Tally*>reserve(self.memory, sizeof(Tally) // 4)
            scratch.gaps = <Gaps*>reserve(self.memory, sizeof(Gaps) // 4)
            scratch.pulls = <float*>reserve(self.memory, MOST * BLOCK)
            scratch.lanes = <float*>reserve(self.memory, rows * LANES)
            scratch.sums = <float*>reserve(self.memory, rows)
            scratch.columns = <float*>reserve(self.memory, (MOST + 1) * points.dims * LANES)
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
        cdef Py_ssize_t size = BATCH if self.problem.by_point and self.threads > 1 else LANES
        cdef int* rows = population.queue
        if self.threads == 1:
            for batch in range(round_up(count, LANES) // LANES):
                score_rows(
                    &self.problem, population, rows + batch * size, min(size, count - batch * size), update,
                    self.scratch,
                )
        else:
            for batch in prange(0, count, size, num_threads=self.threads, schedule="dynamic"):
                score_rows(
                    &self.problem, population, rows + batch, min(size, count - batch), update,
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
