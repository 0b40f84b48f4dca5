"""Ranking sets of objectives by how much they repeat one another (Huang 2018, chapter 5)."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from nde_inspect.clustering._evaluation import Update
from nde_inspect.clustering.images import prepare_image
from nde_inspect.clustering.options import ClusteringError, Options, check_objectives, check_whole
from nde_inspect.clustering.search import Search
from nde_inspect.clustering.solve import cloud_for
from nde_inspect.clustering.tables import check_table, prepare_table

BINS = 4  # few, because the joint histogram has BINS to the power of the number of objectives


def total_correlation(values: ArrayLike, bins: int = BINS) -> float:
    """Σ H(Xᵢ) − H(X₁…Xₙ) in bits, of (samples, n) values. Each column is cut into bins of equal count."""
    samples = check_table(values).astype(np.float64)
    bins = check_whole("bins", bins, 2, 256)
    cuts = np.quantile(samples, np.arange(1, bins) / bins, axis=0)
    binned = (samples > cuts[:, None]).sum(axis=0)
    return sum(_entropy(column) for column in binned.T) - _entropy(binned)


def rank_objective_sets(
    data: ArrayLike,
    sets: Iterable[Sequence[str]],
    *,
    image: bool = False,
    samples: int = 2000,
    max_clusters: int = 30,
    seed: int = 0,
) -> list[tuple[tuple[str, ...], float]]:
    """Each set with its total correlation over random solutions, the least redundant first.

    `data` is an (n, d) table, or an image if `image`. Larger sets score higher, so compare sets of one size.
    """
    candidates = [check_objectives(names) for names in sets]
    objectives = check_objectives([name for names in candidates for name in names])
    options = Options.parse({"seed": seed, "max_clusters": max_clusters})
    cloud = cloud_for(prepare_image(data) if image else prepare_table(data), objectives, options.seed)
    distinct = cloud.count_distinct(options.max_clusters)
    if distinct < 2:
        raise ClusteringError("the data are constant, so there are no solutions to score.")
    size = check_whole("samples", samples, 100, 2000)
    search = Search(cloud, Options(seed=seed, population=size, max_clusters=distinct, objectives=objectives))
    search.start(Update.FUZZY)
    _, costs = search.parents()
    scored = [
        (names, total_correlation(costs[:, [objectives.index(name) for name in names]]))
        for names in candidates
    ]
    return sorted(scored, key=lambda pair: pair[1])


def _entropy(symbols: ArrayLike) -> float:
    counts = np.unique(symbols, axis=0, return_counts=True)[1]
    return float(-np.sum(counts / counts.sum() * np.log2(counts / counts.sum())))
