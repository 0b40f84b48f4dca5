"""The chromosome of ACDE and AutoJAYA: a fixed number of centres, each with a gene that switches it on."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Update
from nde_inspect.clustering._variation import scatter
from nde_inspect.clustering.data import Floats
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import Search

# Chromosomes are (population, 1 + dims, centres): the switch, then the coordinates, all from 0 to 1.
Move = Callable[[Floats, Floats, float, np.random.Generator], NDArray[np.floating]]


def evolve(cloud: Cloud, options: Options, move: Move) -> Search:
    """Replace each chromosome by `move(chromosomes, standing, progress, random)` where that is better."""
    random = np.random.default_rng(options.seed)
    # A cluster of one point has no width, which CS would reward. ACDE demands two, where the data allow it.
    for singletons in (False, True):
        search = Search(cloud, options, singletons)
        chromosomes = _scatter(search, random)
        if _try(search, chromosomes).any():
            break
    population = search.population
    for progress in search.generations():
        trials = move(chromosomes, population.standing[: population.size], progress, random).clip(0, 1)
        better = _try(search, trials)
        chromosomes[better] = trials[better]
    search.survival.keep_least(1)
    return search


def _scatter(search: Search, random: np.random.Generator) -> Floats:
    """Centres from the data. The number switched on takes turns: chance alone would always give half."""
    population = search.population
    fewest, most, size = population.fewest, population.most, population.size
    population.fewest = most
    scatter(population, search.cloud)
    population.fewest = fewest
    low, high = population.bounds
    places = (population.centres[size:] - low) / np.where(high > low, high - low, 1)
    on = np.arange(most) < fewest + np.arange(size)[:, None] % (most - fewest + 1)
    switches = (on + random.random(on.shape)) / 2
    return np.concatenate([switches[:, None], places.transpose(0, 2, 1)], axis=1, dtype=np.float32)


def _try(search: Search, chromosomes: NDArray[np.floating]) -> NDArray[np.bool_]:
    population = search.population
    population.express(np.ascontiguousarray(chromosomes, np.float32))
    # The indices are defined on the clusters' means; bare centres could win by fleeing from the data.
    search.evaluator.evaluate(population, Update.CRISP)
    return search.survival.duel()
