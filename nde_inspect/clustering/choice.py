"""Choosing one answer from a Pareto set, without labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Evaluator, Update
from nde_inspect.clustering._population import Population
from nde_inspect.clustering.data import Floats

# Within this share of the largest index I, the fewest clusters win: I is nearly flat past the true K.
NEAR_BEST = 0.75
PLAUSIBLE = np.log(2)  # a partition that takes one bit a point more than the likeliest has merged too much
# Round clusters fit long ones better by slicing them, by about this many nats a point. Slices touch (XB is
# 0.1 for round clusters 4.5 σ apart), so fewer clusters with a much lower XB are then preferred.
SLICING, TOUCHING, CLEANER = 0.3, 0.1, 3
GREY_DIMENSION = 1.2  # colours that vary in fewer dimensions than this are grey levels, tinted
# An image's levels are not told apart below this share of their mean distance from their mean: about
# two levels of an 8-bit picture. Without it, every distinct level would be a perfect cluster.
RESOLUTION = 1 / 24


def score(cloud: Cloud, solutions: Sequence[Floats], objectives: Sequence[str]) -> Floats:
    """The costs (solutions, objectives) of given centres; infinite for one with an empty cluster."""
    size = len(solutions)
    population = Population(size, 2, max(map(len, solutions)), cloud.bounds, len(objectives), 0)
    population.adopt(solutions)
    Evaluator(cloud, objectives).evaluate(population, Update.KEEP)
    return np.where(population.lengths[size:, None] > 0, population.costs[size:], np.float32(np.inf))


def choose(cloud: Cloud, solutions: Sequence[Floats], choice: str) -> int:
    """The index of the answer among `solutions`, which are in order of K."""
    if len(solutions) == 1:
        return 0
    cost_i, xb, deviation, entropy, lengths = score(cloud, solutions, ["i", "xb", "dev", "entropy", "k"]).T
    if choice == "i":
        return int(np.argmin(cost_i))
    dimension = effective_dimension(cloud)
    nats = description_length(cloud, dimension, deviation, entropy, lengths)
    likeliest = int(np.argmin(nats))
    if choice == "likelihood":
        return likeliest
    if cloud.picture is None or dimension > GREY_DIMENSION:
        whole = (lengths < lengths[likeliest]) & (nats <= nats[likeliest] + SLICING)
        whole &= (xb[likeliest] > TOUCHING) & (CLEANER * xb < xb[likeliest])
        return int(np.argmin(np.where(whole, nats, np.inf))) if whole.any() else likeliest
    # Grey levels shade into one another, so their likelihood is nearly flat; it only bounds index I.
    cost_i = np.where((lengths <= lengths[likeliest]) & (nats <= nats[likeliest] + PLAUSIBLE), cost_i, np.inf)
    fewest = lengths[np.argmax(cost_i * NEAR_BEST**2 <= cost_i.min())]  # the cost is 1 / I²
    return int(np.argmin(np.where(lengths == fewest, cost_i, np.inf)))


def effective_dimension(cloud: Cloud) -> float:
    """The participation ratio of the covariance: features that move together count as one."""
    weights = cloud.weights.astype(np.float64)
    centred = (cloud.values - weights @ cloud.values) * np.sqrt(weights)[:, None]
    products = centred.T @ centred if len(centred) > centred.shape[1] else centred @ centred.T
    return float(np.trace(products) ** 2 / np.sum(products**2))


def description_length(
    cloud: Cloud, dimension: float, deviation: Floats, entropy: Floats, lengths: Floats
) -> NDArray[np.float64]:
    """Nats for each point to name its cluster, its offset from the centre, and its share of the centres.

    That is the negative log-likelihood of round clusters of one width, with BIC's penalty.
    """
    floor = max((RESOLUTION if cloud.picture is not None else 1e-4) * cloud.spread, cloud.grain)
    # As K nears the number of rows, a close fit proves nothing; hence the rows that are left over.
    penalty = (dimension + 1) / 2 * np.log(cloud.rows) * lengths / np.maximum(cloud.rows - lengths - 1, 1e-9)
    nats: NDArray[np.float64] = entropy + dimension / 2 * np.log(deviation + floor**2) + penalty
    return nats
