"""From a caller's array to the bounded set of weighted points that a search runs on."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering.options import ClusteringError, check_whole
from nde_inspect.clustering.outliers import Horizon

Floats = NDArray[np.float32]

LEVELS = 128  # one block of the compiled steps
MOST_READ = 2**20  # rows or pixels that are read to choose the weighted points
# Conn is counted on a copy of at most this many pixels: once for grey levels, else for every child.
GREY_PICTURE, OTHER_PICTURE = 2**14, 2**11


@dataclass(frozen=True)
class Data:
    """The caller's values are `values × scale + offset`."""

    values: Floats  # (n, d), or (height, width, d) with NaN where unread
    offset: NDArray[np.float64]
    scale: NDArray[np.float64]
    unit: float  # what a distance of 1 between `values` is reported as
    grain: float = 0.0  # the noise that is left in `values`, where it is known
    horizon: Horizon | None = None  # through which a table's wild rows were pulled in first

    @property
    def is_image(self) -> bool:
        return self.values.ndim == 3

    def restore(self, centres: Floats) -> NDArray[np.float64]:
        restored = centres * self.scale + self.offset
        return self.horizon.let_out(restored) if self.horizon else restored


def as_numbers(array: ArrayLike, what: str) -> NDArray[Any]:
    try:
        numbers = np.asarray(array)
        if numbers.dtype == object:
            numbers = numbers.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ClusteringError(f"the {what} must be a rectangular array of numbers: {error}") from error
    if numbers.dtype.kind not in "biuf":
        raise ClusteringError(f"the {what} must hold real numbers, not {numbers.dtype}.")
    if numbers.size == 0:
        raise ClusteringError(f"the {what} is empty: its shape is {numbers.shape}.")
    if isinstance(array, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(array), np.nan, numbers)
    return numbers


def pick_features(array: NDArray[Any], features: Sequence[int] | None) -> NDArray[Any]:
    if features is None:
        return array
    if np.ndim(features) != 1 or len(features) == 0:
        raise ClusteringError(f"features must list one or more column numbers, not {features!r}.")
    return array[..., [check_whole("a feature", index, 0, array.shape[-1] - 1) for index in features]]


def standardise(array: NDArray[Any]) -> Data:
    """Centre (..., d) values and bring them within ±1, where float32 holds them whatever their units.

    All features share one scale, which keeps distances true.
    """
    rows = array.reshape(-1, array.shape[-1])
    probe = rows[:: len(rows) // 64 + 1].astype(np.float64)
    if not np.isfinite(probe).all():
        read = np.isfinite(rows).all(axis=1)
        if not read.any():
            raise ClusteringError("every value is NaN or infinite: there is nothing to cluster.")
        probe = rows[np.flatnonzero(read)[:: read.sum() // 64 + 1]].astype(np.float64)
    offset = np.sort(probe, axis=0)[len(probe) // 2]
    # Narrow numbers are subtracted without loss in float32, and then need no second copy.
    wide = array.dtype.itemsize > (4 if array.dtype.kind == "f" else 2)
    with np.errstate(over="ignore"):
        values = np.subtract(array, offset, dtype=np.float64 if wide else np.float32, order="C")
    scale = float(max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None))) or 1.0
    if not np.isfinite(scale):
        raise ClusteringError("some values are infinite. Remove them, or in an image mark them as NaN.")
    values /= scale
    return Data(values.astype(np.float32, copy=False), offset, np.full(len(offset), scale), scale)


def condense(data: Data, most_points: int, seed: int) -> Cloud:
    """At most LEVELS weighted levels of one feature, or `most_points` weighted points of several."""
    dims = data.values.shape[-1]
    rows = data.values.reshape(-1, dims)
    picture = None
    if data.is_image:
        picture = shrink(data.values, GREY_PICTURE if dims == 1 else OTHER_PICTURE)
    if len(rows) > MOST_READ:
        rows, weights = _thin(rows, seed)
    else:
        weights = np.ones(len(rows))
    if picture is not None and np.isnan(rows).any():
        read = ~np.isnan(rows).any(axis=1)
        rows, weights = rows[read], weights[read]
    if dims == 1:
        rows, counts = _bin_levels(rows[:, 0])
        weights = counts * weights[0]
    elif len(rows) > most_points:
        rows, weights = _draw_coreset(rows, weights, most_points, seed)
    return Cloud(rows, weights, np.clip(-data.offset / data.scale, -1e15, 1e15), picture, data.grain)


def shrink(image: Floats, most_pixels: int) -> Floats:
    """Every so-manyth row and column. Averaging would make levels that the image does not have."""
    height, width = image.shape[:2]
    down = min(ceil(sqrt(height * width / most_pixels)), height)
    across = ceil(width / max(most_pixels // ceil(height / down), 1))
    down = max(down, ceil(height / most_pixels))
    return np.ascontiguousarray(image[::down, ::across])


def _thin(rows: Floats, seed: int) -> tuple[Floats, NDArray[np.float64]]:
    """One row at random from each run of equal length, and the extremes, which a draw could miss."""
    step = ceil(len(rows) / MOST_READ)
    runs = len(rows) // step
    picks = np.arange(runs) * step + np.random.default_rng(seed).integers(step, size=runs)
    extremes = [np.argmax(rows == end.reduce(rows, axis=None)) // rows.shape[1] for end in (np.fmin, np.fmax)]
    return rows.take(np.append(picks, extremes), axis=0), np.full(runs + 2, len(rows) / (runs + 2))


def _bin_levels(values: Floats) -> tuple[Floats, NDArray[np.float64]]:
    """Each bin's mean and count. They are spaced half by rank and half by value, less any wide gap."""
    ordered = np.sort(values)
    starts = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1])))
    if len(starts) > LEVELS:
        levels = ordered[starts]
        bulk = levels[-len(levels) // 20] - levels[len(levels) // 20]
        along = np.minimum(np.diff(levels, prepend=levels[0]), bulk).cumsum(dtype=np.float64)
        place = along / along[-1] + np.linspace(0, 1, len(levels))
        starts = starts[np.unique(np.searchsorted(place, np.arange(LEVELS) * 2 / LEVELS))]
    counts = np.diff(starts, append=len(ordered)).astype(np.float64)
    means = np.add.reduceat(ordered, starts, dtype=np.float64) / counts
    return means.astype(np.float32)[:, None], counts


def _draw_coreset(
    rows: Floats, weights: NDArray[np.float64], size: int, seed: int
) -> tuple[Floats, NDArray[np.float64]]:
    """A lightweight coreset: far points are drawn more often and weigh less, so small clusters survive."""
    random = np.random.default_rng(seed)
    centred = rows - np.einsum("ij->j", rows, dtype=np.float64).astype(np.float32) / len(rows)
    squares = np.einsum("ij,ij->i", centred, centred).astype(np.float64)
    chances = squares + (squares.mean() or 1.0)
    running = np.cumsum(chances)
    draws = (np.arange(size) + random.random(size)) * (running[-1] / size)
    picks, times = np.unique(np.searchsorted(running[:-1], draws), return_counts=True)
    shares = times / chances[picks]
    return rows[picks], shares * (weights.sum() / shares.sum())
