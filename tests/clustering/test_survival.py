"""Sorting, directions and crowding against pymoo; the rest against their rules."""

from itertools import combinations_with_replacement

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pymoo.algorithms.moo.nsga3 import associate_to_niches
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from pymoo.util.ref_dirs import get_reference_directions

from nde_inspect.clustering._population import Population
from nde_inspect.clustering._survival import Survival

fields = given(seed=st.integers(0, 10**6), size=st.integers(4, 70), objectives=st.integers(2, 8))


def field(costs):
    """Half parents, half children. A candidate's first gene is its row, to know it by afterwards."""
    population = Population(len(costs) // 2, 2, 30, np.zeros((2, 1)), costs.shape[1], 0)
    population.costs[:], population.lengths[:], population.parents = costs, 2, population.size
    population.centres[:, 0, 0] = np.arange(len(costs))
    return population, Survival(population)


def draw(seed, size, objectives):
    costs = np.random.default_rng(seed).normal(size=(2 * size, objectives)).astype(np.float32)
    return costs, (costs - costs.min(axis=0)) / np.ptp(costs, axis=0)


def survivors(population):
    return set(population.centres[: population.parents, 0, 0].astype(int).tolist())


def described(survival):
    return np.array([pair for _, pair in sorted(survival.describe().items())]).T


@fields
def test_fronts_are_pymoos(seed, size, objectives):
    costs, _ = draw(seed, size, objectives)
    _, survival = field(costs)
    survival.sort(relaxed=False)
    _, ranks = NonDominatedSorting().do(costs.astype(float), return_rank=True)
    np.testing.assert_array_equal(described(survival)[0], ranks)


@fields
def test_epsilon_is_the_least_that_leaves_a_first_front_under_the_population(seed, size, objectives):
    costs, normalised = draw(seed, size, objectives + 4)
    _, survival = field(costs)
    survival.sort(relaxed=True)
    sums = normalised.sum(axis=1)
    excess = np.where(sums[:, None] < sums, (normalised[:, None] - normalised).max(axis=2), np.inf)
    epsilon = max(np.sort(excess.min(axis=0))[size], 0) + 1e-6
    expected = np.zeros(2 * size, int)
    for b in np.argsort(sums):
        expected[b] = (expected + 1)[excess[:, b] <= epsilon].max(initial=0)
    np.testing.assert_array_equal(described(survival)[0], expected)
    assert 0 < (expected == 0).sum() < size


@fields
def test_candidates_join_pymoos_nearest_direction(seed, size, objectives):
    costs, normalised = draw(seed, size, objectives)
    _, survival = field(costs)
    survival.sort(relaxed=False)
    survival.niche(size)
    axes = sorted(combinations_with_replacement(range(objectives), 4), key=lambda axes: axes[::-1])
    ours = np.array([np.bincount(four, minlength=objectives) for four in axes]) / 4
    theirs = get_reference_directions("das-dennis", objectives, n_partitions=4)
    np.testing.assert_allclose(np.unique(ours, axis=0), np.unique(theirs, axis=0))
    _, least, distances = associate_to_niches(
        normalised.astype(float), ours, np.zeros(objectives), np.ones(objectives)
    )
    np.testing.assert_allclose(distances[np.arange(2 * size), described(survival)[1]], least, atol=1e-4)


@fields
def test_niching_keeps_whole_fronts_then_fills_the_emptiest_lines(seed, size, objectives):
    population, survival = field(draw(seed, size, objectives)[0])
    survival.sort(relaxed=False)
    survival.niche(size)
    fronts, lines = described(survival)
    survival.reject()
    kept = np.isin(np.arange(2 * size), list(survivors(population)))
    last = fronts[~kept].min()
    assert kept.sum() == size and fronts[kept].max() <= last
    crowds = np.bincount(lines[kept], minlength=lines.max() + 1)
    taken, left = lines[kept & (fronts == last)], lines[~kept & (fronts == last)]
    assert crowds[taken].max(initial=0) <= crowds[left].min() + 1


@fields
def test_crowding_keeps_what_pymoo_would(seed, size, objectives):
    costs, _ = draw(seed, size, min(objectives, 3))
    population, survival = field(costs)
    survival.keep_uncrowded()
    kept = np.isin(np.arange(2 * size), list(survivors(population)))
    assert kept.sum() == size
    for front in NonDominatedSorting().do(costs.astype(float)):
        if not kept[front].all():
            distances = calc_crowding_distance(costs[front].astype(float))
            assert distances[kept[front]].min(initial=np.inf) >= distances[~kept[front]].max() - 1e-5
            break


@fields
def test_rejection_takes_the_largest_sums_but_spares_the_tightest(seed, size, objectives):
    costs, normalised = draw(seed, size, objectives)
    population, survival = field(costs)
    order = np.argsort(normalised.sum(axis=1))
    population.deviations[:] = np.arange(2 * size) != order[-1]
    survival.sort(relaxed=True)
    survival.spare_tightest()
    survival.niche(2 * size)
    survival.reject()
    assert survivors(population) == {*order[: size - 1], order[-1]}


@fields
def test_a_duel_goes_to_the_lesser_sum(seed, size, objectives):
    costs, normalised = draw(seed, size, objectives)
    population, survival = field(costs)
    parents, children = normalised.sum(axis=1).reshape(2, -1)
    np.testing.assert_array_equal(survival.duel(), children < parents)
    np.testing.assert_array_equal(
        population.centres[:size, 0, 0], np.arange(size) + size * (children < parents)
    )


def test_the_front_has_no_twin_and_nothing_dominated_by_a_hair():
    costs = np.array([[1e-9, 1], [0, 1], [1, 0], [1, 0], [0.5, 0.5], [0.6, 0.6]], np.float32)
    population, survival = field(costs)
    survival.keep_front()
    assert survivors(population) == {1, 2, 4}
