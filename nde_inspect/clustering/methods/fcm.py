"""Fuzzy c-means, from a few starts. Given a range of K, it leaves the best start at each."""

from dataclasses import replace

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Update
from nde_inspect.clustering._variation import scatter
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import Search

OBJECTIVES = ("jm",)
FINDS_K = False

STARTS = 4
TOLERANCE = 1e-5  # of the data's reach from their middle; float32 resolves little less


def run(cloud: Cloud, options: Options) -> Search:
    lengths = 1 if options.clusters else options.max_clusters - 1
    search = Search(cloud, replace(options, population=STARTS * lengths))
    scatter(search.population, cloud)
    search.evaluator.converge(search.population, options.generations, TOLERANCE if options.early_stop else -1)
    search.admit(Update.KEEP)
    if search.population.parents == 0:  # in many dimensions c-means can merge centres, from every start
        search.start(Update.FUZZY)
    return search
