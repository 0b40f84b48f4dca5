"""The outlines of a segmentation, which are ACDE's last step."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nde_inspect.clustering.options import MOST_CLUSTERS, ClusteringError


def outlines(labels: ArrayLike) -> NDArray[np.bool_]:
    """Canny's edges of a (height, width) image of labels."""
    labels = np.asarray(labels)
    if labels.ndim != 2 or labels.size == 0 or labels.max() >= MOST_CLUSTERS:
        raise ClusteringError("outlines need a (height, width) image of labels, as `segment` gives.")
    # Labels have no noise, so the least step between them is an edge.
    return np.asarray(cv2.Canny((labels + 1).astype(np.uint8), 1, 1)) > 0
