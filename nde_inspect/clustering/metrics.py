"""Comparing a clustering with the truth. Nothing in a search uses these."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nde_inspect.clustering.options import ClusteringError

MOST_CELLS = 2**24  # classes × clusters; beyond it, these are measurements and not labels


@dataclass(frozen=True)
class ClassScore:
    accuracy: float  # (TP + TN) / all
    volume_error: float  # |predicted − true| / true


def adjusted_rand_index(truth: ArrayLike, labels: ArrayLike) -> float:
    """1 for the same partition, about 0 for an unrelated one. Labels may be numbers or text."""
    _, table = _contingency(truth, labels)
    both, in_class, in_cluster, pairs = (
        float((counts * (counts - 1.0)).sum()) / 2
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum(keepdims=True))
    )
    if both == in_class == in_cluster:
        return 1.0
    expected = in_class * in_cluster / pairs
    return (both - expected) / ((in_class + in_cluster) / 2 - expected)


def score_classes(truth: ArrayLike, labels: ArrayLike) -> dict[Any, ClassScore]:
    """Score each true class against the one cluster that holds most of it."""
    classes, table = _contingency(truth, labels)
    sizes = table.sum(axis=0)
    return {
        name: _score(int(row.max()), int(row.sum()), int(sizes[row.argmax()]), int(sizes.sum()))
        for name, row in zip(classes.tolist(), table, strict=True)
    }


def score_mask(truth: ArrayLike, mask: ArrayLike) -> ClassScore:
    true, predicted = (array.astype(bool) for array in _same_shape(truth, mask))
    if not true.any():
        raise ClusteringError("the true mask is empty, so there is no volume to compare with.")
    return _score(int((true & predicted).sum()), int(true.sum()), int(predicted.sum()), true.size)


def _score(shared: int, true: int, predicted: int, total: int) -> ClassScore:
    return ClassScore(1 - (true + predicted - 2 * shared) / total, abs(predicted - true) / true)


def _same_shape(truth: ArrayLike, labels: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    truth, labels = np.asarray(truth), np.asarray(labels)
    if truth.shape != labels.shape or truth.size == 0:
        raise ClusteringError(
            f"the truth has shape {truth.shape} and the labels {labels.shape}. Give one true class for each."
        )
    return truth, labels


def _contingency(truth: ArrayLike, labels: ArrayLike) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The classes, and the count of points in each (class, cluster)."""
    truth, labels = _same_shape(truth, labels)
    classes, clusters = np.unique(truth), np.unique(labels)
    if len(classes) * len(clusters) > MOST_CELLS:
        raise ClusteringError(
            f"{len(classes)} classes by {len(clusters)} clusters are too many to be labels."
        )
    cells = np.searchsorted(classes, truth) * len(clusters) + np.searchsorted(clusters, labels)
    return classes, np.bincount(cells.ravel(), minlength=len(classes) * len(clusters)).reshape(
        len(classes), -1
    )
