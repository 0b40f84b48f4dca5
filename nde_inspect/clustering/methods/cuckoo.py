"""Cuckoo search: Lévy flights from each nest, with the worst nests abandoned, on the deviation Dev."""

from math import gamma, pi, sin

import numpy as np

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Update
from nde_inspect.clustering._variation import scatter
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import Search

OBJECTIVES = ("dev",)
FINDS_K = False

BETA = 1.5
STEP = 0.01  # of each feature's range
ABANDONED = 0.2
# Mantegna's scale, which gives u / |v|^(1/β) a Lévy distribution's tail.
SIGMA = (gamma(1 + BETA) * sin(pi * BETA / 2) / (gamma((1 + BETA) / 2) * BETA * 2 ** ((BETA - 1) / 2))) ** (
    1 / BETA
)


def run(cloud: Cloud, options: Options) -> Search:
    search = Search(cloud, options)
    population, size = search.population, options.population
    random = np.random.default_rng(options.seed)
    nests, eggs = population.centres[:size], population.centres[size:]
    low, high = population.bounds
    scatter(population, cloud)
    search.evaluator.evaluate(population, Update.KEEP)
    search.survival.duel()
    for _ in search.generations():
        u, v = random.standard_normal((2, *nests.shape), np.float32)
        flights = SIGMA * u / (np.abs(v) + 1e-12) ** (1 / BETA)
        # Each egg is laid in another nest, at random, and ousts what is there if it is better.
        eggs[:] = (nests[random.permutation(size)] + STEP * (high - low) * flights).clip(low, high)
        worst = np.argsort(-population.standing[:size], kind="stable")[: round(ABANDONED * size)]
        eggs[worst] = low + (high - low) * random.random(eggs[worst].shape, np.float32)
        population.lengths[worst] = 0
        population.lengths[size:] = population.most
        search.evaluator.evaluate(population, Update.KEEP)
        search.survival.duel()
    search.survival.keep_least(1)
    return search
