"""Connectedness-based extraction: one class, without the specks elsewhere that share its level."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from nde_inspect.clustering._pieces import number_pieces
from nde_inspect.clustering.options import ClusteringError, check_whole
from nde_inspect.clustering.result import Clustering

Mask = NDArray[np.bool_]

LEAST_SHARE = 0.1  # of the class's largest piece
SHADE = 0.1  # a shade has under this share of another cluster's pixels, and differs by this share of the span


def extract(found: Clustering, pixel: Sequence[int], least_share: float = LEAST_SHARE) -> Mask:
    """The mask of the class at `pixel` (row, column): that pixel's piece, and its other large ones."""
    labels = getattr(found, "labels", None)
    if labels is None or labels.ndim != 2 or np.shape(pixel) != (2,):
        raise ClusteringError("extraction needs the result of `segment` and a (row, column) pixel.")
    if not 0 <= least_share <= 1:
        raise ClusteringError(f"least_share must be from 0 to 1, not {least_share!r}.")
    row = check_whole("the seed pixel's row", pixel[0], 0, labels.shape[0] - 1)
    column = check_whole("the seed pixel's column", pixel[1], 0, labels.shape[1] - 1)
    if labels[row, column] < 0:
        raise ClusteringError(f"the pixel at row {row}, column {column} was not read. Choose another.")
    member = _class_of(found, labels[row, column])
    pieces = number_pieces(member)
    areas = np.bincount(pieces[member], minlength=pieces.max() + 1)
    kept = areas >= max(least_share * areas.max(), 1)
    kept[pieces[row, column]] = True
    mask: Mask = kept[pieces]
    return mask


def _class_of(found: Clustering, label: int) -> Mask:
    """A cluster's pixels, and those of the nearest cluster too if it is only a shade of that one.

    An outlying part of a material, such as a deep nucleus of grey matter, can differ just enough to become a
    cluster. A patch that lies within its like is a flaw in it, and stays apart.
    """
    own: Mask = found.labels == label
    gaps = np.linalg.norm(found.centres - found.centres[label], axis=1)
    gaps[label] = np.inf
    like: Mask = found.labels == gaps.argmin()
    if gaps.min() > SHADE * np.linalg.norm(np.ptp(found.centres, axis=0)) or own.sum() > SHADE * like.sum():
        return own
    around = (cv2.dilate(own.view(np.uint8), np.ones((5, 5), np.uint8)) > 0) & ~own
    return own if like[around].mean() > 0.5 else own | like
