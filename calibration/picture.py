"""A scan at a size that is quick to work on, and the way back to the scan's own pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibration.errors import CalibrationError

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Box = tuple[float, float, float, float]  # left, top, right, bottom, in the scan's pixels

LEAST_SIDE = 8  # fewer lines cannot show two edges and something between them
STRIP_PIXELS = 1 << 19  # a large scan is converted this much at a time, never whole


@dataclass(frozen=True, eq=False)
class Picture:
    values: Floats  # NaN where not read
    ignored: Mask  # what the operator struck out
    to_scan: Floats  # 3 × 3, from (column, row, 1) here to the scan's
    zero: float = 0.0  # the value that stands for a reading of zero

    def transposed(self) -> Picture:
        values = np.ascontiguousarray(self.values.T)
        return replace(self, values=values, ignored=self.ignored.T, to_scan=self.to_scan[:, [1, 0, 2]])

    def inverted(self) -> Picture:
        """The negative of a picture whose levels run from 0 to 1."""
        return replace(self, values=1 - self.values, zero=1 - self.zero)

    @property
    def upright(self) -> bool:
        """Whether this picture's rows are the scan's columns."""
        return bool(self.to_scan[0, 0] == 0)

    @property
    def block(self) -> float:
        """How many of the scan's pixels lie along one of this picture's."""
        return float(self.to_scan[0, :2].max())

    @cached_property
    def _layers(self) -> Floats:
        unread = np.isnan(self.values)
        usable = ~(unread | self.ignored)
        layers = [np.where(usable, self.values, 0), usable, unread & ~self.ignored]
        return np.asarray(cv2.merge([layer.astype(np.float32) for layer in layers]), np.float32)

    def sample(self, columns: Floats, rows: Floats, block: tuple[int, int] = (1, 1)) -> tuple[Floats, Mask]:
        """The values at a 2-D array of places, and which of them are inside the frame but unread.

        Places that are unread, ignored or outside give NaN. Each `block` (columns, rows) is averaged.
        """
        layers = cv2.remap(
            self._layers, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR
        )
        size = (columns.shape[1] // block[0], columns.shape[0] // block[1])
        total, weight, unread = cv2.split(cv2.resize(layers, size, interpolation=cv2.INTER_AREA))
        return weighted(total, weight, 0.45), (weight < 0.45) & (unread > 0.25)


def weighted(total: NDArray[Any], weight: NDArray[Any], least: float = 1e-3) -> Floats:
    """A weighted mean from its sums; NaN where the weight is under `least`."""
    return np.asarray(total / np.where(weight >= least, weight, np.nan))


def transform(matrix: Floats, points: ArrayLike) -> Floats:
    """n × 2 points through a 3 × 3 affine matrix."""
    return np.asarray(np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2])


def take(
    pixels: NDArray[Any], max_pixels: int, crop: Box | None = None, ignore: Sequence[Box] = ()
) -> Picture:
    """The cropped scan in its own units, averaged in square blocks down to at most about `max_pixels`."""
    top = left = 0
    if crop is not None:
        rows, columns = _slices(crop)
        pixels, top, left = pixels[rows, columns], rows.start, columns.start
    if min(pixels.shape) < LEAST_SIDE:
        what = "The scan" if crop is None else "What manual.crop leaves of the scan"
        raise CalibrationError(
            f"{what} is only {pixels.shape[1]} × {pixels.shape[0]} points. It must show the whole gauge."
        )
    block = min(math.ceil(math.sqrt(pixels.size / max_pixels)), min(pixels.shape) // LEAST_SIDE)
    height, width = (side // block * block for side in pixels.shape)
    strip = block * max(1, STRIP_PIXELS // (block * width))
    whole = pixels[:height, :width]
    values = np.vstack([_average(whole[row : row + strip], block) for row in range(0, height, strip)])
    middle = (block - 1) / 2
    to_scan = np.array([[block, 0, left + middle], [0, block, top + middle], [0, 0, 1]], float)
    ignored = np.zeros(values.shape, bool)
    for box in ignore:
        x0, y0, x1, y1 = transform(np.linalg.inv(to_scan), np.reshape(box, (2, 2))).ravel()
        ignored[_slices((x0, y0, x1, y1))] = True
    return Picture(values, ignored, to_scan)


def _slices(box: Box) -> tuple[slice, slice]:
    left, top, right, bottom = (round(side) for side in box)
    return slice(max(top, 0), max(bottom + 1, 0)), slice(max(left, 0), max(right + 1, 0))


def _average(strip: NDArray[Any], block: int) -> Floats:
    with np.errstate(invalid="ignore"):
        values = np.ascontiguousarray(strip, np.float32 if strip.itemsize <= 2 else np.float64)
    if block == 1:
        return values

    def shrink(layer: Floats) -> Floats:
        size = (layer.shape[1] // block, layer.shape[0] // block)
        return np.asarray(cv2.resize(layer, size, interpolation=cv2.INTER_AREA), layer.dtype)

    means = shrink(values)
    if not np.isnan(means).any():
        return means
    read = ~np.isnan(values)
    return weighted(shrink(np.where(read, values, 0)), shrink(read.astype(values.dtype)), 0.45)
