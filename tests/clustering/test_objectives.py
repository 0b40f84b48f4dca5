"""The compiled evaluation against plain NumPy."""

import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import silhouette_score

from nde_inspect.clustering import OBJECTIVES
from nde_inspect.clustering._evaluation import Evaluator, Update
from nde_inspect.clustering._population import Population
from nde_inspect.clustering.choice import score
from nde_inspect.clustering.data import condense, standardise
from nde_inspect.clustering.solve import to_scores


def squares(a, b):
    return ((a[:, None] - b) ** 2).sum(axis=2)


def memberships(points, centres):
    pull = 1 / squares(points, centres)
    return pull / pull.sum(axis=1, keepdims=True)


def plain_scores(image, centres):
    points = image.reshape(-1, image.shape[2])
    (n, dims), k = points.shape, len(centres)
    square = squares(points, centres)
    labels = square.argmin(axis=1)
    own = square.min(axis=1)
    members = [labels == c for c in range(k)]
    gaps = squares(centres, centres)
    apart = np.where(np.eye(k), np.inf, gaps)
    mu = (1 / apart) / (1 / apart).sum(axis=1, keepdims=True)
    scatter = np.array([own[m].mean() for m in members])
    norms = np.linalg.norm(points, axis=1) * np.linalg.norm(centres[labels], axis=1)
    cosines = np.divide((points * centres[labels]).sum(axis=1), norms, out=np.ones(n), where=norms > 0)
    g = np.array([(0.5 + cosines[m] / 2).mean() for m in members]).clip(1e-12, 1 - 1e-12)
    entropy = -g * np.log2(g) - (1 - g) * np.log2(1 - g)
    distances = np.sqrt(squares(points, points))
    masks = [m.reshape(image.shape[:2]).astype(np.uint8) for m in members]
    jm = (memberships(points, centres) ** 2 * square).sum()
    return {
        "jm": jm,
        "xb": jm / n / apart.min(),
        "dev": own.sum(),
        "fsep": (mu**2 * gaps).sum(),
        "sep": gaps.sum() / k / (k - 1),
        "abgss": np.bincount(labels) @ squares(centres, points.mean(axis=0)[None])[:, 0] / k,
        "h": ((1 - entropy * g) ** (1 / dims)).sum(),
        "db": ((scatter[:, None] + scatter) / apart).max(axis=1).mean(),
        "conn": max(cv2.connectedComponents(mask, connectivity=4)[0] - 1 for mask in masks),
        "cs": sum(distances[m][:, m].max(axis=1).mean() for m in members) / np.sqrt(apart.min(axis=1)).sum(),
        "silhouette": silhouette_score(distances, labels, metric="precomputed"),
        "i": np.linalg.norm(points - points.mean(axis=0), axis=1).sum()
        / np.sqrt(own).sum()
        * gaps.max() ** 0.5
        / k,
        "k": k,
    }


def case(seed, dims, k):
    """An image of few enough levels to be searched exactly, and centres that each hold a pixel."""
    random = np.random.default_rng(seed)
    image = random.integers(0 if dims == 1 else -30, 120, (13, 21, dims)).astype(float)
    image[0, 0] = 0
    centres = random.permutation(np.unique(image.reshape(-1, dims), axis=0))[:k]
    centres = centres + random.uniform(0.05, 0.25, centres.shape)
    data = standardise(image)
    scaled = ((centres - data.offset) / data.scale).astype(np.float32)
    return image, centres, data, condense(data, 512, 0), scaled


cases = given(seed=st.integers(0, 10**6), dims=st.sampled_from([1, 2, 3, 7, 37]), k=st.integers(2, 64))


@cases
def test_every_objective_matches_its_definition(seed, dims, k):
    image, centres, data, cloud, scaled = case(seed, dims, k)
    expected = plain_scores(image, centres)
    # Without the pairwise objectives and index I, grey levels take the running sums.
    for names in (OBJECTIVES, OBJECTIVES[:9]):
        found = to_scores(score(cloud, [scaled], names), names, data, cloud)[0]
        for name, value in zip(names, found, strict=True):
            assert value == pytest.approx(expected[name], rel=2e-3, abs=1e-5), name


@cases
def test_a_score_does_not_depend_on_the_others_in_its_batch(seed, dims, k):
    *_, cloud, scaled = case(seed, dims, k)
    solutions = [scaled[:length] for length in np.random.default_rng(seed).integers(2, k + 1, 19)]
    for names in (OBJECTIVES, OBJECTIVES[:9]):
        together = score(cloud, solutions, names)
        for index in (0, 9, 18):
            np.testing.assert_array_equal(together[index], score(cloud, [solutions[index]], names)[0])


@pytest.mark.parametrize("update", [Update.FUZZY, Update.CRISP])
@cases
def test_an_update_moves_centres_to_their_weighted_means(update, seed, dims, k):
    image, centres, data, cloud, scaled = case(seed, dims, k)
    points = image.reshape(-1, dims)
    if update == Update.FUZZY:
        shares = memberships(points, centres) ** 2
        expected = shares.T @ points / shares.sum(axis=0)[:, None]
    else:
        expected = centres.copy()
        for _ in range(2):
            square = np.sort(squares(points, expected), axis=1)
            assume((square[:, 1] - square[:, 0]).min() > 1e-2)  # means of whole numbers can tie
            labels = squares(points, expected).argmin(axis=1)
            for label in set(labels):
                expected[label] = points[labels == label].mean(axis=0)
    population = Population(1, 2, k, cloud.bounds, 1, 0)
    population.adopt([scaled])
    Evaluator(cloud, ["jm"]).evaluate(population, update)
    expected = np.sort(expected, axis=0) if dims == 1 else expected
    np.testing.assert_allclose(data.restore(population.centres[1]), expected, atol=2e-3)


@pytest.mark.parametrize("dims", [1, 3])
def test_a_child_with_an_empty_cluster_is_dropped(dims):
    *_, cloud, scaled = case(0, dims, 4)
    far, twin = np.vstack([scaled, np.full((1, dims), 50)]), np.vstack([scaled, scaled[:1]])
    assert np.isfinite(score(cloud, [scaled, far, twin], ["jm"]))[:, 0].tolist() == [True, False, False]
