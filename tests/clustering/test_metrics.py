import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, mutual_info_score

from nde_inspect.clustering import ClusteringError
from nde_inspect.clustering.metrics import ClassScore, adjusted_rand_index, score_classes, score_mask
from nde_inspect.clustering.redundancy import rank_objective_sets, total_correlation


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(-1, 4)), min_size=1))
def test_ari_is_scikit_learns(pairs):
    truth, labels = zip(*pairs, strict=True)
    assert adjusted_rand_index(truth, labels) == pytest.approx(adjusted_rand_score(truth, labels))


def test_a_class_is_scored_against_the_cluster_that_holds_most_of_it():
    scores = score_classes(list("aaaabbbb"), [7, 7, 7, 2, 2, 2, 2, 2])
    assert scores == {"a": ClassScore(7 / 8, 1 / 4), "b": ClassScore(7 / 8, 1 / 4)}
    assert score_mask([1, 1, 0, 0], [0, 1, 1, 1]) == ClassScore(1 / 4, 1 / 2)


def test_the_truth_must_fit():
    with pytest.raises(ClusteringError, match="shape"):
        adjusted_rand_index([0, 1], [0, 1, 1])
    with pytest.raises(ClusteringError, match="empty"):
        score_mask([0, 0], [0, 1])


def test_total_correlation_of_two_is_their_mutual_information():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    quarters = [np.argsort(np.argsort(column)) // 100 for column in (x, x + noise)]
    assert total_correlation(np.c_[x, x + noise]) == pytest.approx(mutual_info_score(*quarters) / np.log(2))
    assert total_correlation(np.c_[x, -x, x**3]) == pytest.approx(2 * 2)


@pytest.mark.parametrize("image", [False, True])
def test_objectives_that_say_the_same_rank_last(image):
    values = np.random.default_rng(0).normal(size=(40, 40) if image else (200, 2))
    ranked = rank_objective_sets(values, [["jm", "dev"], ["jm", "xb"]], image=image, samples=400)
    assert [names for names, _ in ranked] == [("jm", "xb"), ("jm", "dev")]
