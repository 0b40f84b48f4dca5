"""The operators, by what their children hold and how they are distributed."""

import numpy as np
import pytest
from scipy.stats import kstest, norm

from nde_inspect.clustering._population import Population
from nde_inspect.clustering._variation import blend, choose_mates, mutate, resize, splice, swap_nearest

SIZE = 4000


def mated(lengths, most=30, tournament=False):
    """Parents with genes that are all different, and children that are still copies."""
    random = np.random.default_rng(0)
    population = Population(SIZE, 2, most, np.array([[0, 0], [1, 1]]), 1, 5)
    population.centres[:SIZE] = random.uniform(0.4, 0.6, (SIZE, most, 2))
    population.lengths[:SIZE] = random.choice(lengths, SIZE)
    population.standing[:SIZE] = np.arange(SIZE)
    population.parents = SIZE
    choose_mates(population, tournament)
    return population


def families(population):
    for child, (first, second) in enumerate(population.mates[:300], SIZE):
        if first != second:
            rows = (child, first, second)
            yield [list(map(tuple, population.centres[row, : population.lengths[row]])) for row in rows]


@pytest.mark.parametrize(("tournament", "mean"), [(False, 1 / 2), (True, 1 / 3)])
def test_mates_are_drawn_evenly_or_as_the_better_of_two(tournament, mean):
    assert mated([5], tournament=tournament).mates.mean() / SIZE == pytest.approx(mean, abs=0.02)


@pytest.mark.parametrize("sigma", [1, 4])
def test_a_childs_length_is_normal_about_its_parents(sigma):
    population = mated([20], most=40)
    resize(population, sigma)
    for change in range(-6, 7):
        share = np.mean(population.lengths[SIZE:] - 20 <= change)
        assert share == pytest.approx(norm.cdf((change + 0.5) / sigma), abs=0.025)


def test_a_child_gains_from_its_second_parent_or_loses_its_own():
    population = mated(range(2, 9), most=8)
    resize(population, 4)
    for child, first, second in families(population):
        assert 2 <= len(child) == len(set(child)) <= 8
        assert set(child) <= set(first) or set(first) < set(child) <= set(first + second)


def test_mutation_has_the_papers_chance_and_step():
    population = mated([5])
    before = population.centres[SIZE:, :5].copy()
    mutate(population, 0.3, 2)
    steps = population.centres[SIZE:, :5] - before
    assert [np.mean(steps > 0), np.mean(steps < 0)] == pytest.approx([0.1, 0.1], abs=0.01)
    shares = (np.abs(steps) / np.where(steps > 0, 1 - before, before))[steps != 0]
    assert kstest((1 - 2 * shares) ** (1 / 0.7**2), "uniform").pvalue > 0.001


def test_blending_spreads_as_simulated_binary_crossover():
    population = mated([3])
    blend(population)
    first, second = population.centres[population.mates.T, :3]
    apart = np.abs(first - second) > 0.01
    spread = (2 * population.centres[SIZE:, :3] - first - second)[apart] / (first - second)[apart]
    assert kstest(np.where(spread <= 1, spread**11 / 2, 1 - spread**-11 / 2), "uniform").pvalue > 0.001


def test_a_splice_is_a_head_and_a_tail():
    population = mated(range(2, 9), most=8)
    splice(population, range(SIZE))
    assert set(population.lengths[SIZE:]) == set(range(2, 9))
    for child, first, second in families(population):
        head = len(set(child) & set(first))
        assert head and child == first[:head] + second[len(second) - len(child) + head :]


def test_a_swap_takes_the_nearest_unpaired_centres():
    population = mated(range(2, 9))
    swap_nearest(population, range(SIZE))
    for child, first, second in families(population):
        paired = []
        for centre in first[: len(second)]:
            paired.append(min(set(second) - set(paired), key=lambda c: np.hypot(*np.subtract(c, centre))))
        assert child in [first[:cut] + paired[cut:] + first[len(paired) :] for cut in range(1, len(paired))]


def test_switches_choose_the_centres_and_two_are_always_on():
    population = Population(2, 2, 4, np.array([[10], [20]]), 1, 0)
    places = [0.1, 0.2, 0.3, 0.4]
    population.express(np.array([[[0.9, 0.2, 0.6, 0.7], places], [[0.9, 0, 0, 0], places]], np.float32))
    assert population.lengths[2:].tolist() == [3, 2]
    np.testing.assert_allclose(population.centres[2, :3, 0], [11, 13, 14])
    np.testing.assert_allclose(population.centres[3, :2, 0], [11, 14])
