"""Keeping a few wild values from setting the scale, beside which all the others would look alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SAMPLE = 2048  # values that are read to find the bulk
WILD, NOISY = 1, 0.25  # a lone pixel this many times the bulk's range outside it is a fault, or noise
FAR = 100  # times the bulk's radius; nearer rows leave float32 and the objectives room enough


def _trimmed(ordered: NDArray[Any]) -> NDArray[Any]:
    """Without the last hundredth, and at least without the last value."""
    return ordered[: -(len(ordered) // 100 + 1)]


def mend_hot_pixels(image: NDArray[Any], *, denoising: bool) -> NDArray[Any]:
    """(height, width, channels) without lone values that lie far outside the bulk.

    They become the nearer end of the bulk or, if `denoising`, their neighbours' median.
    The caller's array is not changed.
    """
    height, width, channels = image.shape
    mended = image
    for channel in range(channels):
        plane = image[..., channel]
        sample = np.sort(plane.flat[:: plane.size // SAMPLE + 1])
        bulk = _trimmed(_trimmed(sample[np.isfinite(sample)])[::-1])
        if len(bulk) < 20 or bulk[0] == bulk[-1]:
            continue
        low, high = float(bulk[-1]), float(bulk[0])
        margin = (NOISY if denoising else WILD) * (high - low)
        fences = np.array([low - margin, high + margin])
        if fences[0] <= np.fmin.reduce(plane, axis=None) and np.fmax.reduce(plane, axis=None) <= fences[1]:
            continue
        wild = ((plane < fences[0]) | (plane > fences[1])) & np.isfinite(plane)
        rows, columns = np.nonzero(wild)
        down, across = np.delete(np.mgrid[-1:2, -1:2].reshape(2, 9, 1), 4, axis=1)
        around = _mirrored(rows + down, height), _mirrored(columns + across, width)
        lone = wild[around].sum(axis=0) <= 2 * (min(height, width) == 1) + 1
        values = plane[rows, columns]
        if denoising:
            median = np.sort(plane[around], axis=0)[3]
            values = np.where(np.isfinite(median), median, values)
        mended = image.copy() if mended is image else mended
        mended[rows[lone], columns[lone], channel] = values[lone].clip(bulk[-1], bulk[0])
    return mended


def _mirrored(places: NDArray[np.intp], length: int) -> NDArray[np.intp]:
    return np.asarray(np.abs(length - 1 - np.abs(length - 1 - places)).clip(max=length - 1))


@dataclass(frozen=True)
class Horizon:
    """Distance from `middle` counts in full up to `radius`, and beyond it by its logarithm."""

    middle: NDArray[np.float64]
    radius: float

    @classmethod
    def of(cls, table: NDArray[Any]) -> "Horizon | None":
        """None unless a few rows lie wildly far from the rest."""
        picks = np.random.default_rng(0).choice(len(table), min(len(table), SAMPLE), replace=False)
        sample = table[picks].astype(np.float64)
        middle = np.sort(sample, axis=0)[len(sample) // 2]
        radius = FAR * float(_trimmed(np.sort(_reach(sample, middle))).max(initial=0))
        ends = np.array([table.min(axis=0), table.max(axis=0)])
        return cls(middle, radius) if 0 < radius < _reach(ends, middle).max() < np.inf else None

    def pull_in(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        ratios = np.maximum(_reach(rows, self.middle) / self.radius, 1)[:, None]
        return np.asarray(self.middle + (rows - self.middle) * ((1 + np.log(ratios)) / ratios))

    def let_out(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        ratios = np.maximum(_reach(rows, self.middle) / self.radius, 1)[:, None]
        return np.asarray(self.middle + (rows - self.middle) * (np.exp(ratios - 1) / ratios))


def _reach(rows: NDArray[Any], middle: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        return np.asarray(np.abs(rows - middle).max(axis=1))
