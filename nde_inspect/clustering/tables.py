"""Clustering the rows of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nde_inspect.clustering.data import Data, as_numbers, pick_features, standardise
from nde_inspect.clustering.options import ClusteringError, Options
from nde_inspect.clustering.outliers import Horizon
from nde_inspect.clustering.result import Clustering
from nde_inspect.clustering.solve import solve

MOST_FEATURES = 4096


def cluster(
    points: ArrayLike,
    method: str = "vmoga",
    seed: int = 0,
    *,
    features: Sequence[int] | None = None,
    **options: Any,
) -> Clustering:
    """Cluster n points of d features, shape (n, d), by Euclidean distance over `features` (default: all).

    The columns are taken in their own units: scale them first if those differ. For `options`, see `Options`.
    """
    parsed = Options.parse({"method": method, "seed": seed, **options})
    return solve(prepare_table(points, features), parsed)


def prepare_table(points: ArrayLike, features: Sequence[int] | None = None) -> Data:
    table = check_table(points, features)
    horizon = Horizon.of(table)
    return replace(standardise(horizon.pull_in(table) if horizon else table), horizon=horizon)


def check_table(points: ArrayLike, features: Sequence[int] | None = None) -> NDArray[Any]:
    table = as_numbers(points, "table")
    if table.ndim not in (1, 2):
        raise ClusteringError(f"the table must have shape (n, d), not {table.shape}. For images use segment.")
    table = pick_features(table.reshape(len(table), -1), features)
    if table.shape[1] > MOST_FEATURES:
        raise ClusteringError(
            f"the table has {table.shape[1]} features, and the limit is {MOST_FEATURES}. "
            "Give one point a row, or choose some with `features`."
        )
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise ClusteringError(
            f"the table has NaN or infinite values, the first in row {row}, column {column} (counting "
            "from 0). Remove those rows or fill them in."
        )
    return table
