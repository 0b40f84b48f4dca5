"""Clustering the rows of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nde_inspect.clustering.data import Data, as_numbers, pick_features, standardise
from nde_inspect.clustering.options import ClusteringError, Options
from nde_inspect.clustering.result import Clustering
from nde_inspect.clustering.solve import solve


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
    parsed = Options.parse({"method": method, "seed": seed, **options}, choice="likelihood")
    data = standardise(check_table(points, features))
    return solve(_equalise_ranges(data) if parsed.method == "adnsga2" else data, parsed)


def check_table(points: ArrayLike, features: Sequence[int] | None = None) -> NDArray[Any]:
    table = as_numbers(points, "table")
    if table.ndim not in (1, 2):
        raise ClusteringError(f"the table must have shape (n, d), not {table.shape}. For images use segment.")
    table = pick_features(table.reshape(len(table), -1), features)
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise ClusteringError(
            f"the table has NaN or infinite values, the first in row {row}, column {column} (counting "
            "from 0). Remove those rows or fill them in."
        )
    return table


def _equalise_ranges(data: Data) -> Data:
    """Min-max scaling, which is part of ADNSGA2."""
    ranges = np.ptp(data.values, axis=0)
    ranges[ranges == 0] = 1
    return Data(data.values / ranges, data.offset, data.scale * ranges, 1.0)
