"""The energy release rate G of a DCB coupon by modified beam theory, and the Paris law."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nde_inspect.growth.rates import CLEARLY, Rates, secant_rates
from nde_inspect.growth.series import Floats, Series, group_means, grouped
from nde_inspect.results import NdeError

MIN_POINTS = 3  # a line, and something left to judge it by
NEARBY = 0.02  # of the cycle: frames log only some cycles, and peaks change little over so few


class FractureError(NdeError):
    """The data cannot give G, or a Paris law."""


@dataclass(frozen=True, eq=False)
class Energy:
    length: Series  # from the load line, in mm
    load_n: Floats
    opening_mm: Floats
    g_j_m2: Floats  # at peak load
    intercept_mm: float  # of the cube root of compliance on the length axis

    @property
    def correction_mm(self) -> float:
        """|Δ|. The arms' roots rotate, which can only make a crack seem longer."""
        return max(-self.intercept_mm, 0.0)


@dataclass(frozen=True, eq=False)
class Increments:
    rates: Rates  # in mm per cycle
    g_j_m2: Floats
    fitted: NDArray[np.bool_]  # in the chosen range, and resolved


@dataclass(frozen=True)
class Paris:
    """da/dN = coefficient × Gmax^exponent, with da/dN in mm per cycle and Gmax in J/m²."""

    log10_coefficient: float
    exponent: float
    exponent_uncertainty: float  # half-width of its 95 % interval

    def rate(self, g_j_m2: Floats) -> Floats:
        return 10 ** (self.log10_coefficient + self.exponent * np.log10(g_j_m2))


def values_near(cycles: Floats, logged_cycles: Floats, logged: Floats) -> Floats:
    """For each cycle, the value logged nearest to it, or NaN if none is near. `logged_cycles` rise."""
    known = np.isfinite(logged)
    logged_cycles, logged = logged_cycles[known], logged[known]
    if not len(logged):
        return np.full(len(cycles), np.nan)
    nearest = np.searchsorted((logged_cycles[1:] + logged_cycles[:-1]) / 2, cycles)
    near = np.abs(logged_cycles[nearest] - cycles) <= np.maximum(NEARBY * cycles, 1)
    return np.where(near, logged[nearest], np.nan)


def beam_theory(length: Series, load_n: Floats, opening_mm: Floats, width_mm: float) -> Energy:
    """G = 3Pδ / 2b(a + |Δ|) wherever load and opening are known. `length` is a, from the load line."""
    known = (load_n > 0) & (opening_mm > 0)
    length, load_n, opening_mm = length[known], load_n[known], opening_mm[known]
    if len(length) < MIN_POINTS:
        raise FractureError(
            f"G needs {MIN_POINTS} good scans with a peak load and opening; it has {len(length)}."
        )
    if np.ptp(length.size) <= CLEARLY * 2 * np.median(length.uncertainty):
        raise FractureError("G needs more growth: the lengths do not yet differ by more than their noise.")
    slope, offset = np.polyfit(length.size, np.cbrt(opening_mm / load_n), 1)
    intercept_mm = float(-offset / slope) if slope > 0 else -np.inf
    if -intercept_mm > length.size.max():  # a real correction is a few times the arm's thickness
        raise FractureError(
            "No G: the compliance does not rise with the length as a beam's does. "
            "Check the columns, zeros and distance in growth.loads."
        )
    g_j_m2 = 1000 * 3 * load_n * opening_mm / (2 * width_mm * (length.size + max(-intercept_mm, 0)))
    return Energy(length, load_n, opening_mm, g_j_m2, intercept_mm)


def increments(energy: Energy, cycles: tuple[float, float] | None = None) -> Increments:
    """Secant rates, each with the G at which it applies. The resolved ones within `cycles` are to be fitted.

    Where G changes much between two scans, the crack spends most of the cycles at the slow end, and the
    mean G would flatten the law. So G is averaged as the cycles add up: as G^−m, with m from the fit.
    """
    length = grouped(energy.length)[0]
    rates = secant_rates(length)
    first, last = cycles or (0, np.inf)
    fitted = rates.resolved & (rates.first_cycle >= first) & (rates.last_cycle <= last)

    # Within an increment, G is a power of the arm's length, as it is under load or displacement control.
    log_g, arm = np.log(group_means(energy.g_j_m2)), length.size + energy.correction_mm
    share = (np.arange(32)[:, None] + 0.5) / 32
    stretch = np.maximum(arm[1:] / arm[:-1] - 1, 1e-6)
    rise = np.diff(log_g) * np.log1p(share * stretch) / np.log1p(stretch)
    steps = Increments(rates, np.exp(log_g[:-1] + rise.mean(axis=0)), fitted)
    with suppress(FractureError):
        for _ in range(10):
            m = np.clip(paris_fit(steps).exponent, 0.1, 30)
            steps = Increments(rates, np.exp(log_g[:-1]) * np.exp(-m * rise).mean(axis=0) ** (-1 / m), fitted)
    return steps


def paris_fit(steps: Increments) -> Paris:
    """Least squares of log da/dN on log Gmax."""
    x, y = np.log10(steps.g_j_m2[steps.fitted]), np.log10(steps.rates.rate[steps.fitted])
    if len(x) < MIN_POINTS:
        raise FractureError(
            f"A Paris fit needs {MIN_POINTS} increments in its range above the noise; it has {len(x)}."
        )
    if np.ptp(x) < 0.01:
        raise FractureError("No Paris fit: G is the same, within 2 %, in all the increments.")
    (exponent, offset), covariance = np.polyfit(x, y, 1, cov=True)
    return Paris(float(offset), float(exponent), _student_95(len(x) - 2) * float(np.sqrt(covariance[0, 0])))


def _student_95(freedom: int) -> float:
    """Student's two-sided 95 % factor, within 2 %, as a series in 1/freedom."""
    return float(np.polyval([3.0, 2.556, 2.823, 2.372, 1.96], 1 / freedom))
