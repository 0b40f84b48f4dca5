"""VMOGA (Huang 2018): a many-objective genetic search over chromosomes of any length."""

from libc.math cimport sqrtf

from nde_inspect.clustering._evaluation cimport FUZZY, Evaluator
from nde_inspect.clustering._population cimport Population
from nde_inspect.clustering._survival cimport Survival
from nde_inspect.clustering._variation cimport choose_mates, mutate, resize

from nde_inspect.clustering.search import Search

OBJECTIVES = ("jm", "xb", "fsep", "db", "h", "conn", "k")
FINDS_K = True

cdef double REJECTION = 0.1  # θ: the surplus that niching keeps for rejection to remove


cdef void evolve(
    Population population, Evaluator evaluator, Survival survival, int generations, bint early_stop
) noexcept nogil:
    cdef int generation
    cdef float progress
    for generation in range(1, generations):
        progress = <float>generation / generations
        choose_mates(population, False)
        resize(population, 4 - 3 * sqrtf(progress))
        mutate(population, progress, 0.1 + 9.9 * sqrtf(progress))
        evaluator.evaluate(population, FUZZY)
        survival.sort(True)
        survival.spare_tightest()
        survival.niche(<Py_ssize_t>(population.size * (1 + REJECTION) + 0.5))
        survival.reject()
        if early_stop and population.settled():
            break


def run(cloud, options):
    search = Search(cloud, options)
    cdef Population population = search.population
    cdef Evaluator evaluator = search.evaluator
    cdef Survival survival = search.survival
    cdef int generations = options.generations
    cdef bint early_stop = options.early_stop
    search.start(FUZZY)
    with nogil:
        evolve(population, evaluator, survival, generations, early_stop)
    return search
