"""A single-objective genetic search on the sum of VMOGA's normalised objectives (Huang 2018, §6.2)."""

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._variation import blend
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import Search

OBJECTIVES = ("jm", "xb", "fsep", "db", "h", "conn")
FINDS_K = False


def run(cloud: Cloud, options: Options) -> Search:
    search = Search(cloud, options)
    for _ in search.broods(blend, tournament=True):
        search.survival.keep_least(options.population)
    search.survival.keep_least(1)
    return search
