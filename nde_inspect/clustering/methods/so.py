"""A single-objective genetic search on the sum of VMOGA's normalised objectives (Huang 2018, §6.2)."""

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Update
from nde_inspect.clustering._variation import blend, choose_mates, mutate
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import CONCENTRATION, Search

OBJECTIVES = ("jm", "xb", "fsep", "db", "h", "conn")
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
        survival.keep_least(population.size)
    survival.keep_least(1)
    return search
