"""NSGA-II (Deb et al. 2002) at a fixed K, as set up in Huang 2018, §6.2."""

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Update
from nde_inspect.clustering._variation import blend, choose_mates, mutate
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import CONCENTRATION, Search

OBJECTIVES = ("jm", "xb")
FINDS_K = False


def run(cloud: Cloud, options: Options) -> Search:
    search = Search(cloud, options)
    population, survival = search.population, search.survival
    search.start(Update.FUZZY)
    for progress in search.generations():
        choose_mates(population, tournament=True)
        blend(population)
        mutate(population, progress, CONCENTRATION)
        search.evaluator.evaluate(population, Update.FUZZY)
        survival.sort(relaxed=False)
        survival.crowd()
        survival.reject()
    return search
