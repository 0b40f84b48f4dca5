"""Choosing one answer from a Pareto set, without labels."""

from collections.abc import Sequence

import numpy as np

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Evaluator, Update
from nde_inspect.clustering._population import Population
from nde_inspect.clustering.data import Floats


def score(cloud: Cloud, solutions: Sequence[Floats], objectives: Sequence[str]) -> Floats:
    """The costs (solutions, objectives) of given centres; infinite for one with an empty cluster."""
    size = len(solutions)
    population = Population(size, 2, max(map(len, solutions)), cloud.bounds, len(objectives), 0)
    population.adopt(solutions)
    Evaluator(cloud, objectives).evaluate(population, Update.KEEP)
    return np.where(population.lengths[size:, None] > 0, population.costs[size:], np.float32(np.inf))


def choose(cloud: Cloud, solutions: Sequence[Floats], choice: str) -> int:
    if len(solutions) == 1:
        return 0
    return int(np.argmin(score(cloud, solutions, ["i"])))
