"""NSGA-III (Deb and Jain 2014) at a fixed K, as set up in Huang 2018, §6.2."""

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._variation import blend
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import Search

OBJECTIVES = ("jm", "xb", "fsep", "db", "h")
FINDS_K = False


def run(cloud: Cloud, options: Options) -> Search:
    search = Search(cloud, options)
    for _ in search.broods(blend, tournament=False):
        search.survival.sort(relaxed=False)
        search.survival.niche(options.population)
        search.survival.reject()
    return search
