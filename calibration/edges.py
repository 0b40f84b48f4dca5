"""The coupon's two long edges, in a picture where it lies roughly along the rows."""

from typing import NamedTuple

import cv2
import numpy as np

from calibration.errors import CalibrationError
from calibration.picture import Floats, Picture, weighted

STRIPS = 24  # the picture is averaged in this many strips along the coupon, which drowns weave and wires
MAX_SLOPE = 0.35  # rows per column: five degrees of tilt, with steps as unequal as 1 to 4
LEAST_STRENGTH = 0.2  # of the strongest line: an edge against black is weak beside the rim's inner side
NOISE_FACTOR = 6.0  # over the usual line, so that a scanner's row stripes are no edge
BLANK_SHARE = 0.94  # only wires cross the space between a coupon and its holder
MAX_TAPER = 0.12  # of the width: edges that part by more do not belong to one coupon

WHAT_TO_DO = "Scan at least 3 mm beyond both edges, or set manual.coupon_edges_px."


class Line(NamedTuple):
    row: float  # at column 0
    slope: float

    def at(self, column: Floats | float) -> Floats:
        return np.asarray(self.row + self.slope * column)


def find_edges(picture: Picture) -> tuple[Line, Line]:
    """The upper and the lower edge: the outermost straight lines that run the coupon's length."""
    rows, columns = picture.values.shape
    span = max(1, rows // 100)
    centres, gradient = _strip_gradients(picture, span)
    slope, strength, sign = _strongest_direction(gradient, centres - columns / 2, span)

    padded = np.pad(strength, 1)
    peaks = (strength >= padded[:-2]) & (strength > padded[2:])
    usual = np.median(strength[strength > 0]) if strength.any() else 0
    least = np.clip(NOISE_FACTOR * usual, LEAST_STRENGTH * strength.max(), 0.6 * strength.max())
    found = [int(row) for row in np.flatnonzero(peaks & (strength > least))]

    def line(row: float) -> Line:
        return Line(row - slope * columns / 2, slope)

    for outer, inner in ((0, 1), (-1, -2)):
        while len(found) > 2 and _is_blank(_along(picture, line((found[outer] + found[inner]) / 2))):
            del found[outer]  # the edge of a holder
    if not found or strength.max() < 3 * usual:
        raise CalibrationError(f"Found no coupon in the scan: it has no long straight edges. {WHAT_TO_DO}")
    one_edge = CalibrationError(f"Found one of the coupon's long edges, need both. {WHAT_TO_DO}")
    if found[-1] - found[0] < max(6, rows / 10):
        raise one_edge
    upper, lower = (_refined(line(row), sign[row] * gradient, centres, span) for row in (found[0], found[-1]))
    if upper is None or lower is None:
        raise one_edge
    width = float(lower.at(columns / 2) - upper.at(columns / 2))
    taper = abs(upper.slope - lower.slope) * columns / max(width, 1)
    surrounds = (
        (_along(picture, Line(edge.row + side * rows_out, edge.slope)) for edge, side in ((upper, -1), (lower, 1)))
        for rows_out in (max(2 * span, 0.05 * width), 0.12 * width)
    )
    if taper > MAX_TAPER or not any(_alike(*sides) for sides in surrounds):
        raise one_edge
    return upper, lower


def _strip_gradients(picture: Picture, span: int) -> tuple[Floats, Floats]:
    """Each strip's mean column, and its gradient down the rows (rows × strips)."""
    # The logarithm keeps a dim coupon's edge against black comparable with one against the open beam.
    values = np.log(np.clip(np.where(picture.ignored, np.nan, picture.values), 0, 1) + 0.1)
    gradient = np.full(values.shape, np.nan, np.float32)
    gradient[span:-span] = values[2 * span :] - values[: -2 * span]
    read = ~np.isnan(gradient)

    def by_strip(layer: Floats) -> Floats:
        size = (min(STRIPS, layer.shape[1]), len(layer))
        return np.asarray(cv2.resize(layer.astype(np.float32), size, interpolation=cv2.INTER_AREA), float)

    counts = (
        read.sum(axis=0, keepdims=True) ** 2 + 1e-3
    )  # in a sparse scan, the columns that cross the coupon
    centres = (by_strip(counts * np.arange(values.shape[1])) / by_strip(counts))[0]
    return centres, weighted(by_strip(np.where(read, gradient, 0)), by_strip(read.astype(np.float32)))


def _strongest_direction(gradient: Floats, offsets: Floats, span: int) -> tuple[float, Floats, Floats]:
    """The slope that best lines the strips up; then each row's strength and sign as a line of that slope."""
    rows, strips = gradient.shape
    length = float(np.ptp(offsets))
    count = int(min(MAX_SLOPE * length, rows) / span)
    slopes = np.arange(-count, count + 1) * span / length
    shifts = np.rint(slopes[:, None] * offsets).astype(np.intp)
    pad = int(np.abs(shifts).max())
    padded = np.pad(gradient.T, ((0, 0), (pad, pad)), constant_values=np.nan)

    def lined_up(layer: Floats, chosen: slice | int) -> Floats:
        windows = np.lib.stride_tricks.sliding_window_view(layer, rows, axis=1)
        return np.asarray(windows[np.arange(strips), shifts[chosen] + pad])

    sums = lined_up(np.nan_to_num(np.abs(padded)).astype(np.float32), slice(None)).sum(axis=1)
    best = int(np.square(np.square(sums)).sum(axis=1).argmax())
    lines = lined_up(padded, best)
    seen = np.count_nonzero(~np.isnan(lines), axis=0)
    # A line must show in four strips of ten: the coupon need not fill the frame, and a PZT is no edge.
    strength = np.sort(np.abs(lines), axis=0)[(0.6 * np.maximum(seen - 1, 0)).astype(int), np.arange(rows)]
    return float(slopes[best]), np.where(seen >= 2, strength, 0), np.sign(np.nansum(lines, axis=0))


def _refined(line: Line, gradient: Floats, centres: Floats, span: int) -> Line | None:
    """The line through each strip's peak near `line`, to a fraction of a row; None if too little shows."""
    reach = 2 * span + 1
    near = np.rint(line.at(centres)).astype(int)[:, None] + np.arange(-reach, reach + 1)
    strips = np.arange(len(centres))
    profiles = gradient[np.clip(near, 0, len(gradient) - 1), strips[:, None]]
    peak = 1 + np.nan_to_num(profiles[:, 1:-1], nan=-np.inf).argmax(axis=1)
    before, top, after = (profiles[strips, peak + side] for side in (-1, 0, 1))
    good = (top > before) & (top >= after)
    good &= top > 0.3 * np.max(top, where=good, initial=0)
    if np.count_nonzero(good) < 2 or np.ptp(centres[good]) < np.ptp(centres) / 4:
        return None
    before, top, after, x = before[good], top[good], after[good], centres[good]
    y = near[strips, peak][good] + (before - after) / (2 * (before + after - 2 * top))
    first, second = np.nonzero(x[:, None] - x > np.ptp(x) / 3)
    slope = float(np.median((y[first] - y[second]) / (x[first] - x[second])))
    return Line(float(np.median(y - slope * x)), slope)


def _along(picture: Picture, line: Line) -> Floats:
    """The values that were read on a line."""
    columns = np.arange(picture.values.shape[1], dtype=float)[None]
    values = picture.sample(columns, line.at(columns))[0]
    return values[~np.isnan(values)]


def _is_blank(values: Floats) -> bool:
    return bool(values.size and max(np.mean(values > 0.97), np.mean(values < 0.03)) > BLANK_SHARE)


def _alike(above: Floats, below: Floats) -> bool:
    """Whether both sides can be the surround. If not, one line is only the inner side of the dark rim."""
    if not above.size or not below.size:
        return False
    low, high = sorted(float(np.median(side)) for side in (above, below))
    return high - low < 0.12 + 0.3 * low or (low < 0.05 and high > 0.97)
