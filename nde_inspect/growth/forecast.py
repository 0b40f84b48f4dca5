"""When the size will reach a limit.

One family of curves covers slowing and accelerating growth: the rate is a power m of the size, counted from an
unknown origin. That is the Paris law under load control (m > 0) and under displacement control (m < 0), and it
includes steady growth, powers of the cycle count, and growth that comes to rest. Scans scatter about the curve,
and the crack itself wanders from it. Every curve and both kinds of noise are weighted by how well they explain
the scans; the forecast and its interval are quantiles of draws from those weights.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nde_inspect.growth.rates import present_rate
from nde_inspect.growth.series import Z95, Floats, Series

MIN_POINTS = 4  # a curve has four parameters
QUANTILES = (0.05, 0.5, 0.95)
HORIZON = 100  # times the cycles observed: a test is never run that long, so beyond it is "never"
MAX_POINTS = 40  # more are averaged in groups; a four-parameter curve gains nothing from them
DRAWS = 4000

# What is assumed before any scan is seen. Sizes are fractions of the growth observed.
BEND_SPREAD = 4.0  # of ln(last rate / first rate)
SHAPE_SPREAD = 0.7  # of 1/m; Paris laws have |m| above 1
UNSTATED_SCATTER = 0.003  # for readings that come with no uncertainty
WANDER = 0.01  # of the size from its curve, over the whole growth observed
DRIFT = 0.05  # of the rate to come from its law: even a perfect fit does not fix the future
MISFIT = 0.02  # a curve that misses by this much beyond the noise spans a change of regime

Outlook = Literal["expected", "maybe_never", "unlikely", "reached", "unknown"]


@dataclass(frozen=True, eq=False)
class Forecast:
    """`cycle` lies between `low` and `high` with 90 % probability. None is never, or not known."""

    outlook: Outlook
    message: str
    cycle: float | None = None
    low: float | None = None
    high: float | None = None
    since_cycle: float | None = None  # the first cycle that was fitted
    band: Floats | None = None  # rows: cycles ahead, and the size's 5 %, 50 % and 95 % quantiles there


@dataclass(frozen=True, eq=False)
class _Curves:
    """Draws of the future. Time is 0 at the last point and −1 at the first; growth over that time is 1."""

    level: Floats  # the size now, less the last point's
    rate: Floats
    bend: Floats
    shape: Floats
    wander: Floats  # per square root of growth
    misfit: bool


def forecast(series: Series, limit: float) -> Forecast:
    """The cycle at which `series` reaches `limit`. The same series always gives the same answer."""
    if (series.size >= limit).any():
        cycle = float(series.cycles[np.argmax(series.size >= limit)])
        return Forecast("reached", f"The limit was reached by cycle {cycle:,.0f}.", cycle)
    if len(series) < MIN_POINTS:
        return Forecast(
            "unknown", f"A forecast needs good scans at {MIN_POINTS} cycles; there are {len(series)}."
        )
    now = present_rate(series)
    if now is None or not now.resolved:
        return Forecast(
            "unknown", "The scans show no growth beyond their noise, so the limit may never be reached."
        )

    while True:
        points, counts = _grouped(series)
        curves = _draw_curves(points, counts)
        recent = series[len(series) // 3 :]
        if not curves.misfit or len(recent) <= MIN_POINTS:
            break
        if np.ptp(recent.size) == 0:  # at rest, and nothing to scale a fit by
            break
        series = recent

    start, span, growth = points.cycles[-1], np.ptp(points.cycles), np.ptp(points.size)
    left = np.maximum((limit - points.size[-1]) / growth - curves.level, 0)
    left = np.maximum(left + curves.wander * np.sqrt(left), 0)
    with np.errstate(all="ignore"):
        times = np.where(
            curves.rate > 0, _time_to_grow(left / curves.rate, curves.bend, curves.shape), np.inf
        )
    ahead = np.quantile(times, QUANTILES, method="nearest")
    last = series.cycles[-1]
    low, cycle, high = (float(max(start + t * span, last)) if t < HORIZON else None for t in ahead)

    time = np.linspace(0, min(max(ahead[2], 1e-3), 3.0), 48)
    some = slice(DRAWS // 8)
    grown = curves.rate[some, None] * _growth(time, curves.bend[some, None], curves.shape[some, None])
    grown = np.clip(np.nan_to_num(grown), 0, 1e6)
    sizes = curves.level[some, None] + grown - curves.wander[some, None] * np.sqrt(grown)
    band = np.vstack([start + time * span, points.size[-1] + growth * np.quantile(sizes, QUANTILES, axis=0)])
    return Forecast(*_in_words(low, cycle, high), cycle, low, high, float(series.cycles[0]), band)


def rounded(cycle: float) -> str:
    """A forecast cycle to three figures, which is all it can claim."""
    return f"{float(f'{cycle:.3g}'):,.0f}"


def _in_words(low: float | None, cycle: float | None, high: float | None) -> tuple[Outlook, str]:
    if low is None:
        return "unlikely", "At this trend the limit may never be reached."
    if cycle is None:
        return "unlikely", f"The limit may never be reached, and hardly before cycle {rounded(low)}."
    if high is None:
        return "maybe_never", f"90 % interval: from cycle {rounded(low)} on. The limit may never be reached."
    return "expected", f"90 % interval: {rounded(low)} to {rounded(high)} cycles."


def _grouped(series: Series) -> tuple[Series, NDArray[np.intp]]:
    """Means of runs of points, and their counts. Runs are shortest at the ends, where a curve bends most."""
    count = len(series)
    starts = np.arange(count)
    if count > MAX_POINTS:
        starts = np.unique((count * np.sin(np.pi / 2 * np.arange(MAX_POINTS) / MAX_POINTS) ** 2).astype(int))
    counts = np.diff(starts, append=count)
    columns = (series.cycles, series.size, series.uncertainty)
    return Series(*(np.add.reduceat(column, starts) / counts for column in columns)), counts


def _steepness(bend: Floats, shape: Floats) -> tuple[Floats, Floats]:
    """s and h of the rate (1 + s·time)^(1/h), whose logarithm rises by `bend` over the time observed."""
    h = shape - 1
    return -np.expm1(np.clip(-bend * h, -30, 30)), h


def _growth(time: Floats, bend: Floats, shape: Floats) -> Floats:
    """The integral from 0 to `time` of a rate that is 1 at time 0. `shape` is 1/m, and never exactly 0 or 1."""
    s, h = _steepness(bend, shape)
    power = shape / h
    with np.errstate(all="ignore"):
        return np.asarray(np.expm1(power * np.log1p(np.maximum(s * time, -1))) / (s * power))


def _time_to_grow(growth: Floats, bend: Floats, shape: Floats) -> Floats:
    """The inverse of `_growth`; infinite for a curve that comes to rest first."""
    s, h = _steepness(bend, shape)
    power = shape / h
    reach = growth * s * power
    time = np.expm1(np.log1p(np.maximum(reach, -1)) / power) / s
    return np.where((reach <= -1) & (bend < 0), np.inf, time)


def _draw_curves(points: Series, counts: NDArray[np.intp]) -> _Curves:
    growth = np.ptp(points.size)
    time = (points.cycles - points.cycles[-1]) / np.ptp(points.cycles)
    size = (points.size - points.size[-1]) / growth
    stated = points.uncertainty / Z95 / growth
    stated = (
        np.maximum(stated, stated.max() / 10) if stated.max() > 1e-6 else np.full(len(size), UNSTATED_SCATTER)
    )
    stated = stated / np.sqrt(counts)

    # The wander is a random walk back from the present. In these coordinates both noises are diagonal.
    behind = size.max() - np.maximum.accumulate(size)
    walk, axes = np.linalg.eigh(np.minimum.outer(behind, behind) / np.outer(stated, stated))
    rotate = axes / stated[:, None]
    # A stated uncertainty includes errors that all scans share, so the scatter is expected to be less.
    scatter_z, wander_z = (z.ravel() for z in np.meshgrid(np.linspace(-3, 3, 11), np.linspace(-2.5, 2.5, 7)))
    scatter, wander = 0.7 * np.exp(scatter_z), WANDER * np.exp(wander_z)
    weights = 1 / (scatter**2 + np.maximum(walk, 0)[:, None] * wander**2)  # points × noises
    one, y = rotate.sum(axis=0), size @ rotate
    one_one, one_y = one**2 @ weights, (one * y) @ weights
    y_y = y**2 @ weights - one_y**2 / one_one
    noise_score = (np.log(weights).sum(axis=0) - np.log(one_one) - scatter_z**2 - wander_z**2) / 2

    # Level and rate enter linearly and are integrated out. For each shape, the grid closes in on the bend.
    shape = np.sinh(np.linspace(-2.2, 2.2, 56))[:, None] * 0.6
    shape_score = -2.5 * np.log1p((shape / SHAPE_SPREAD) ** 2 / 4) + np.log(np.gradient(shape, axis=0))
    low, high = np.full_like(shape, -16.0), np.full_like(shape, 12.1)
    for _ in range(3):
        bend = low + (high - low) * np.linspace(0, 1, 16)
        step = (high - low) / 15
        curve = _growth(time, bend[..., None], shape[..., None])
        gain = -curve[..., :1]
        f = (curve / gain) @ rotate
        f_one = f @ (one[:, None] * weights)
        f_f = np.maximum(f**2 @ weights - f_one**2 / one_one, 1e-300)
        f_y = f @ (y[:, None] * weights) - f_one * one_y / one_one
        score = noise_score - (y_y - f_y**2 / f_f + np.log(f_f)) / 2
        score += (shape_score + np.log(step) - (bend / BEND_SPREAD) ** 2 / 2)[..., None]
        best = score.max(axis=2)
        likely = best > best.max(axis=1, keepdims=True) - 6
        low = np.where(likely, bend, np.inf).min(axis=1, keepdims=True) - step
        high = np.where(likely, bend, -np.inf).max(axis=1, keepdims=True) + step

    rng = np.random.default_rng(0)
    chance = np.exp(score - score.max()).ravel()
    drawn = np.unravel_index(rng.choice(chance.size, DRAWS, p=chance / chance.sum()), score.shape)
    row, column, noise = drawn
    normal = rng.standard_normal((4, DRAWS))
    scale = f_y[drawn] / f_f[drawn] + normal[0] / np.sqrt(f_f[drawn])
    level = (one_y[noise] - scale * f_one[drawn]) / one_one[noise] + normal[1] / np.sqrt(one_one[noise])

    miss = size - (scale[:100, None] * (curve / gain)[row[:100], column[:100]])
    miss_squared = np.median(miss.var(axis=1))
    return _Curves(
        level=level,
        rate=scale / gain[row, column, 0] * np.exp(DRIFT * normal[2]),
        bend=bend[row, column],
        shape=shape[row, 0],
        wander=wander[noise] * normal[3],
        misfit=bool(miss_squared > 4 * np.mean(stated**2) + MISFIT**2),
    )
