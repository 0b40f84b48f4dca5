"""Connectedness-based extraction: one class, without the specks elsewhere that share its level."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nde_inspect.clustering._pieces import number_pieces
from nde_inspect.clustering.options import ClusteringError, check_whole

LEAST_SHARE = 0.1  # of the class's largest piece


def extract(labels: ArrayLike, pixel: Sequence[int], least_share: float = LEAST_SHARE) -> NDArray[np.bool_]:
    """The mask of the class at `pixel` (row, column): that pixel's piece, and its other large ones."""
    labels = np.asarray(labels)
    if labels.ndim != 2 or np.shape(pixel) != (2,):
        raise ClusteringError("extraction needs a (height, width) image of labels and a (row, column) pixel.")
    if not 0 <= least_share <= 1:
        raise ClusteringError(f"least_share must be from 0 to 1, not {least_share!r}.")
    row = check_whole("the seed pixel's row", pixel[0], 0, labels.shape[0] - 1)
    column = check_whole("the seed pixel's column", pixel[1], 0, labels.shape[1] - 1)
    if labels[row, column] < 0:
        raise ClusteringError(f"the pixel at row {row}, column {column} was not read. Choose another.")
    member = labels == labels[row, column]
    pieces = number_pieces(member)
    areas = np.bincount(pieces[member], minlength=pieces.max() + 1)
    kept = areas >= max(least_share * areas.max(), 1)
    kept[pieces[row, column]] = True
    mask: NDArray[np.bool_] = kept[pieces]
    return mask
