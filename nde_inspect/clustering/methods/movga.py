"""MOVGA (Huang 2018, §2.6): NSGA-II on chromosomes that change length by exchanging segments."""

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._variation import splice
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import Search

OBJECTIVES = ("jm", "xb")
FINDS_K = True


def run(cloud: Cloud, options: Options) -> Search:
    search = Search(cloud, options)
    for _ in search.broods(lambda population: splice(population, range(population.size)), tournament=True):
        search.survival.keep_uncrowded()
    return search
