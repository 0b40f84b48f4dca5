"""Segmenting grey and colour images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nde_inspect.clustering.data import Data, as_numbers, pick_features, standardise
from nde_inspect.clustering.options import DISTANCES, ClusteringError, Options, check_name, check_switch
from nde_inspect.clustering.outliers import mend_hot_pixels
from nde_inspect.clustering.result import Clustering
from nde_inspect.clustering.solve import draft, solve

NEIGHBOURHOODS = (1, 3, 5)
MOST_CHANNELS = 64  # more, and the channels are surely not on the last axis


def segment(
    image: ArrayLike,
    method: str = "vmoga",
    seed: int = 0,
    *,
    spatial: bool = True,
    neighbourhood: int | None = None,
    distance: str | None = None,
    features: Sequence[int] | None = None,
    **options: Any,
) -> Clustering:
    """Cluster the pixels of a (height, width) or (height, width, channels) image. NaN pixels get -1.

    spatial        denoise and correct the shading first; False takes the values as they are
    neighbourhood  the side of the square that refines membership: 3 if `spatial`, else 1 (none); or 5
    distance       "grey", "position" (the values, row and column) or "features" (the channels in
                   `features`; by default all of them)
    For `options`, see `Options`.
    """
    parsed = Options.parse({"method": method, "seed": seed, **options})
    spatial = check_switch("spatial", spatial)
    if neighbourhood is None:
        neighbourhood = 3 if spatial else 1
    if neighbourhood not in NEIGHBOURHOODS or isinstance(neighbourhood, float):
        raise ClusteringError(f"neighbourhood must be 1, 3 or 5, not {neighbourhood!r}.")
    distance = "features" if distance is None else check_name("distance", distance, DISTANCES)
    data = prepare_image(image, features, grey=distance == "grey", spatial=spatial)
    if spatial:
        from nde_inspect.clustering.spatial import clean  # OpenCV, which nothing else here needs

        data = clean(data, lambda part: draft(part, parsed, neighbourhood))
    if distance == "position":
        data = _add_position(data)
    return solve(data, parsed, neighbourhood)


def prepare_image(
    image: ArrayLike, features: Sequence[int] | None = None, *, grey: bool = False, spatial: bool = False
) -> Data:
    pixels = as_numbers(image, "image")
    if pixels.ndim not in (2, 3) or (pixels.ndim == 3 and pixels.shape[2] > MOST_CHANNELS):
        raise ClusteringError(
            f"the image must have shape (height, width) or (height, width, channels), with at most "
            f"{MOST_CHANNELS} channels, not {pixels.shape}. For a table use cluster."
        )
    pixels = pick_features(np.atleast_3d(pixels), features)
    if grey and pixels.shape[2] > 1:
        pixels = pixels.mean(axis=2, keepdims=True, dtype=np.result_type(pixels.dtype, np.float32))
    return standardise(mend_hot_pixels(pixels, denoising=spatial))


def _add_position(data: Data) -> Data:
    """Append row and column, scaled so that the image's longer side weighs as much as its range of values."""
    height, width, channels = data.values.shape
    span = float(np.nanmax(data.values) - np.nanmin(data.values)) or 1.0
    pixels_per_unit = max(height, width) / span
    values = np.empty((height, width, channels + 2), np.float32)
    values[..., :channels] = data.values
    values[..., channels] = np.arange(height)[:, None] / pixels_per_unit
    values[..., channels + 1] = np.arange(width) / pixels_per_unit
    offset, scale = np.append(data.offset, (0, 0)), np.append(data.scale, [pixels_per_unit] * 2)
    return replace(data, values=values, offset=offset, scale=scale)
