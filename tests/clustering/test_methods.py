"""`cluster`, as its callers use it, with every method."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from nde_inspect import cluster
from nde_inspect.clustering import METHODS, ClusteringError
from nde_inspect.clustering.metrics import adjusted_rand_index

QUICK = {"population": 30, "generations": 12}


def blobs(rows, clusters, dims, seed=0):
    """On a grid, 14 σ apart."""
    grid = np.array(np.unravel_index(np.arange(clusters), (3 if dims > 1 else clusters,) * dims)).T
    return make_blobs(rows, centers=grid * 14.0, random_state=seed)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("rows", "clusters", "dims"), [(90, 3, 1), (20, 4, 2), (60, 2, 2), (250, 7, 4)])
def test_every_method_recovers_blobs_without_being_told_k(method, rows, clusters, dims):
    points, truth = blobs(rows, clusters, dims)
    found = cluster(points, method)
    assert adjusted_rand_index(truth, found.labels) == 1
    for label, centre in enumerate(found.centres):
        assert np.linalg.norm(centre - points[found.labels == label].mean(axis=0)) < 3


@pytest.mark.parametrize("method", METHODS)
def test_every_method_recovers_two_unequal_groups_on_a_line(method):
    points, truth = make_blobs([30, 300], centers=[[0], [14]], random_state=0)
    assert adjusted_rand_index(truth, cluster(points, method).labels) == 1


def test_long_clusters_are_not_sliced():
    truth = np.arange(900) % 9
    points = np.random.default_rng(0).normal(np.c_[truth // 3, truth % 3] * 60, [3, 1])
    assert len(cluster(points, choice="likelihood").centres) > 9
    assert adjusted_rand_index(truth, cluster(points).labels) == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_fixes_the_result_whatever_the_threads(method):
    points = np.random.default_rng(0).random((300, 3))
    one, three, other = (
        cluster(points, method, seed, threads=threads, clusters=6, **QUICK)
        for seed, threads in [(1, 1), (1, 3), (2, 1)]
    )
    assert one.centres.shape == (6, 3) and len(np.unique(one.labels)) == 6
    assert [s.scores for s in one.front] == [s.scores for s in three.front]
    assert np.array_equal(one.centres, three.centres) and not np.array_equal(one.centres, other.centres)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "fcm"])
def test_without_early_stop_every_child_is_counted(method):
    points, _ = blobs(60, 3, 2)
    assert cluster(points, method, clusters=3, population=10, early_stop=False).evaluations == 10 * 200
    assert cluster(points, method, clusters=3, population=10).evaluations < 10 * 200


def test_the_front_is_non_dominated_and_spans_every_k():
    found = cluster(blobs(300, 5, 2)[0], max_clusters=12)
    assert list(found.front[0].scores) == ["jm", "xb", "fsep", "db", "h", "k"]
    costs = np.array([list(member.scores.values()) for member in found.front]) * [1, 1, -1, 1, -1, 1]
    assert not ((costs[:, None] <= costs).all(axis=2) & (costs[:, None] < costs).any(axis=2)).any()
    assert {len(member.centres) for member in found.front} == set(range(2, 13))
    assert found.front[found.chosen].centres is found.centres


def test_index_i_can_make_the_choice():
    found = cluster(blobs(300, 5, 2)[0], choice="i", objectives="Jm, XB, I", **QUICK)
    assert found.chosen == np.argmax([member.scores["i"] for member in found.front])


def test_fcm_ends_at_a_fixed_point_of_all_the_rows():
    points = np.random.default_rng(0).normal(blobs(9000, 3, 2)[0], 3)
    centres = cluster(points, "fcm", clusters=3).centres
    pull = 1 / ((points[:, None] - centres) ** 2).sum(axis=2)
    shares = (pull / pull.sum(axis=1, keepdims=True)) ** 2
    np.testing.assert_allclose(shares.T @ points / shares.sum(axis=0)[:, None], centres, atol=2e-3)


def test_fcm_gives_the_clusters_asked_for_where_its_centres_would_merge():
    points = np.random.default_rng(0).normal(size=(200, 60))
    assert len(np.unique(cluster(points, "fcm", clusters=12, early_stop=False).labels)) == 12


def test_a_small_far_cluster_survives_in_a_large_table():
    points, truth = make_blobs([60_000, 40_000, 15], centers=[[0, 0], [20, 0], [900, 900]], random_state=0)
    assert adjusted_rand_index(truth, cluster(points, clusters=3, **QUICK).labels) == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_lone_outlier_does_not_stop_the_search(method):
    labels = cluster(np.vstack([blobs(60, 2, 2)[0], [1e4, 1e4]]), method, **QUICK).labels
    assert labels[-1] not in labels[:-1]


@pytest.mark.parametrize("dims", [1, 2])
@pytest.mark.parametrize("far", [1e4, 1e7, -1e30])
def test_a_wild_row_leaves_the_others_apart(far, dims):
    points, truth = blobs(300, 3, dims)
    found = cluster(np.vstack([points, [far] * dims]))
    assert adjusted_rand_index([*truth, 3], found.labels) == 1
    np.testing.assert_allclose(found.centres[found.labels[-1]], far, rtol=1e-3)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e300, 0), (1, 1e12)])
def test_units_do_not_matter(scale, offset):
    points, truth = blobs(90, 3, 2)
    assert adjusted_rand_index(truth, cluster(points * scale + offset, **QUICK).labels) == 1


def test_features_choose_the_columns():
    points, truth = blobs(90, 3, 1)
    table = np.c_[np.full(90, np.nan), points, np.arange(90) * 1e3]
    assert adjusted_rand_index(truth, cluster(table, features=[1], **QUICK).labels) == 1


@pytest.mark.parametrize("method", METHODS)
def test_few_distinct_points_are_their_own_clusters(method):
    constant = cluster(np.full((7, 2), 3.5), method)
    assert constant.centres.tolist() == [[3.5, 3.5]] and not constant.labels.any()
    assert cluster([[0, 0], [1, 1]], method).labels.tolist() == [0, 1]
    assert cluster(np.repeat(np.eye(3), 9, axis=0), method).labels[::9].tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([[1, 2], [3, np.nan]], {}, "row 1, column 1"),
        ([1, np.inf], {}, "infinite"),
        ([], {}, "empty"),
        ([[1, 2], [3]], {}, "rectangular"),
        (["a", "b"], {}, "real numbers"),
        (np.zeros((2, 2, 2)), {}, "use segment"),
        (np.zeros((2, 5000)), {}, "the limit is 4096"),
        ([0, 0, 1, 1], {"clusters": 3}, "only 2 distinct points"),
        ([0, 1], {"method": "nsga"}, "Did you mean 'nsga"),
        ([0, 1], {"generation": 5}, "Did you mean 'generations'"),
        ([0, 1], {"objectives": ["jm", "conn"]}, "a table has none"),
        ([0, 1], {"objectives": []}, "one or more"),
        ([0, 1], {"objectives": ["xbb"]}, "Did you mean 'xb'"),
        ([0, 1], {"population": 1}, "population must be a whole number from 4"),
        ([0, 1], {"clusters": 2.5}, "whole number"),
        ([0, 1], {"seed": -1}, "seed must be"),
        ([0, 1], {"early_stop": "no"}, "True or False"),
        ([0, 1], {"clusters": 5, "max_clusters": 4}, "more than max_clusters"),
        ([0, 1], {"features": [1]}, "from 0 to 0"),
    ],
)
def test_bad_input_names_its_cause(points, options, message):
    with pytest.raises(ClusteringError, match=message):
        cluster(points, **options)


def test_the_names_import_without_numpy():
    code = "import sys; from nde_inspect.clustering import METHODS; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("method", ["vmoga", "adnsga2"])
@pytest.mark.parametrize("name", ["square1", "square4"])
def test_the_squares_have_four_clusters(data, method, name):
    points = np.loadtxt(data / "clustering" / f"{name}.csv", delimiter=",", skiprows=1)[:, :-1]
    assert len(cluster(points / np.ptp(points, axis=0), method).centres) == 4
