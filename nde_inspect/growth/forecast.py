"""When the size will reach a limit."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nde_inspect.growth.curves import Curves, draw_curves
from nde_inspect.growth.rates import has_grown
from nde_inspect.growth.series import Floats, Series, grouped

MIN_POINTS = 4  # a curve has four parameters
QUANTILES = (0.05, 0.5, 0.95)
HORIZON = 100  # times the cycles observed: no test runs that long, so beyond it is "never"

Outlook = Literal["expected", "maybe_never", "unlikely", "reached", "unknown"]


@dataclass(frozen=True, eq=False)
class Forecast:
    """The limit is reached between `low` and `high` with 90 % probability. None is never, or not known."""

    outlook: Outlook
    message: str
    cycle: float | None = None
    low: float | None = None
    high: float | None = None
    band: Floats | None = None  # rows: cycles to come, and the size's 5 %, 50 % and 95 % quantiles there


def forecast(series: Series, limit: float) -> Forecast:
    """The cycle at which `series` reaches `limit`. The same series always gives the same answer."""
    if (series.size >= limit).any():
        first = float(series.cycles[np.argmax(series.size >= limit)])
        return Forecast("reached", f"The limit was reached by cycle {first:,.0f}.", first)
    if len(series) < MIN_POINTS:
        return Forecast(
            "unknown", f"A forecast needs good scans at {MIN_POINTS} cycles; it has {len(series)}."
        )
    horizon = HORIZON * np.ptp(series.cycles)
    fit = _fit_latest_regime(series)
    if fit is None:
        return Forecast(
            "unknown", "No recent growth stands out of the noise. The limit may never be reached."
        )

    since, points, curves = fit
    span = np.ptp(points.cycles)
    time = np.sinh(np.linspace(0, np.arcsinh(horizon / span * 5), 160)) / 5  # finest in the near future
    cycles = points.cycles[-1] + time * span
    sizes = points.size[-1] + np.ptp(points.size) * curves.ahead(time)
    # Sizes only rise, so the cycle's quantiles are where the size's quantiles cross the limit.
    band = np.maximum.accumulate(np.quantile(sizes, QUANTILES, axis=0), axis=1)
    high, cycle, low = (
        float(max(np.interp(limit, size, cycles), series.cycles[-1])) if size[-1] >= limit else None
        for size in band
    )
    outlook, message = _in_words(low, cycle, high, now=series.cycles[-1])
    if since > series.cycles[0]:
        message += f" Only the growth since cycle {since:,.0f} is fitted."
    return Forecast(outlook, message, cycle, low, high, np.vstack([cycles, band]))


def rounded(cycle: float, now: float) -> str:
    """A forecast cycle to three figures, or to more where the cycles still to come would have under two."""
    step = max(min(cycle / 100, (cycle - now) / 10), 1)
    return f"{round(cycle, -math.floor(math.log10(step))):,.0f}"


def _fit_latest_regime(series: Series) -> tuple[float, Series, Curves] | None:
    """Fit all the points, or the latest ones where no curve fits all. None if those show no growth."""
    while has_grown(series):
        points, counts = grouped(series)
        curves = draw_curves(points, counts)
        later = series[len(series) // 3 :]
        if not curves.misfit or len(later) < MIN_POINTS:
            return float(series.cycles[0]), points, curves
        series = later
    return None


def _in_words(low: float | None, cycle: float | None, high: float | None, now: float) -> tuple[Outlook, str]:
    if low is None:
        return "unlikely", "At this trend the limit may never be reached."
    earliest = rounded(low, now)
    if cycle is None:
        return "unlikely", f"The limit may never be reached, and hardly before cycle {earliest}."
    if high is None:
        return "maybe_never", f"90 % interval: from cycle {earliest} on. The limit may never be reached."
    return "expected", f"90 % interval: {earliest} to {rounded(high, now)} cycles."
