"""NSGA-II (Deb et al. 2002) at a fixed K, as set up in Huang 2018, §6.2."""

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._variation import blend
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import Search

OBJECTIVES = ("jm", "xb")
FINDS_K = False


def run(cloud: Cloud, options: Options) -> Search:
    search = Search(cloud, options)
    for _ in search.broods(blend, tournament=True):
        search.survival.keep_uncrowded()
    return search
