"""MOVGA (Huang 2018, §2.6): NSGA-II on chromosomes that change length by exchanging segments."""

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Update
from nde_inspect.clustering._variation import choose_mates, mutate, splice
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import CONCENTRATION, Search

OBJECTIVES = ("jm", "xb")
FINDS_K = True


def run(cloud: Cloud, options: Options) -> Search:
    search = Search(cloud, options)
    population, survival = search.population, search.survival
    search.start(Update.FUZZY)
    for progress in search.generations():
        choose_mates(population, tournament=True)
        splice(population, range(population.size))
        mutate(population, progress, CONCENTRATION)
        search.evaluator.evaluate(population, Update.FUZZY)
        survival.sort(relaxed=False)
        survival.crowd()
        survival.reject()
    return search
