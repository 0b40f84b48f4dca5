"""The forecast's error and its interval's coverage, given the first 60 % of each curve's points."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.common import DATA, verdict
from nde_inspect.growth.forecast import forecast
from nde_inspect.growth.series import Floats, Series, make_series

SEEN = 0.6
CURVES = 100
TYPICAL_MM = 0.2  # the uncertainty that a scan states: 0.05 cm² on a coupon 25 mm wide
Case = tuple[Series, float, float]  # all the points, the limit, and the cycle at which it is truly reached
Law = Callable[[Floats, np.random.Generator], Floats]  # any rising function of time from 0 to 1

SLOWING: dict[str, Law] = {
    "Paris law, displacement control": lambda t, rng: (
        (1 + t * 10 ** rng.uniform(1, 3)) ** (1 / rng.uniform(9, 33))
    ),
    "power of the cycle count": lambda t, rng: t ** rng.uniform(0.3, 0.8),
    "coming to rest": lambda t, rng: -np.exp(-t * rng.uniform(0.7, 2)),
    "fast start, then steady": lambda t, rng: t - rng.uniform(0.3, 1) * np.exp(-t * rng.uniform(8, 20)),
}
ACCELERATING: dict[str, Law] = {
    "Paris law, load control": lambda t, rng: (1 - t * rng.uniform(0.7, 0.97)) ** (-1 / rng.uniform(3, 15)),
}


def aluminium(uncertainty_mm: float = 0) -> Iterator[Case]:
    table = np.loadtxt(DATA / "crack_growth" / "virkler_digitised.csv", delimiter=",", skiprows=1)
    for specimen in np.unique(table[:, 0]):
        _, kilocycles, length_mm = table[table[:, 0] == specimen].T
        cycles = kilocycles * 1000
        yield make_series(cycles, length_mm, uncertainty_mm), length_mm[-1], cycles[-1]


def synthetic(law: Law, points: int, noise_cm2: float, seed: int = 1) -> Iterator[Case]:
    """Growth from 0 to 10 cm² in 200,000 cycles, scanned at even steps."""
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, points)
    for _ in range(CURVES):
        curve = law(time, rng)
        area = 10 * (curve - curve[0]) / np.ptp(curve) + rng.normal(0, noise_cm2, points)
        yield make_series(time * 200_000, area, 1.96 * noise_cm2), 10.0, 200_000.0


def score(cases: Iterator[Case], whole: Callable[[float], int] = round) -> Floats:
    """For each case, the relative error and whether the interval covers the truth. No answer is a miss."""
    rows = []
    for series, limit, truth in cases:
        result = forecast(series[: whole(SEEN * len(series))], limit)
        covered = (result.low or np.inf) <= truth <= (result.high or np.inf)
        rows.append((abs((result.cycle or np.inf) / truth - 1), covered))
    return np.array(rows)


def show(name: str, rows: Floats) -> bool:
    error, coverage = np.median(rows[:, 0]), rows[:, 1].mean()
    print(f"{name:<58} {len(rows):>6} {error:>13.1%} {coverage:>9.0%}")
    return bool(error <= 0.05 and 0.80 <= coverage <= 0.98)


def score_laws(laws: dict[str, Law]) -> Floats:
    scores = []
    for name, law in laws.items():
        for points, noise_cm2 in ((10, 0.03), (40, 0.05)):
            scores.append(score(synthetic(law, points, noise_cm2)))
            show(f"{name}, {points} scans, σ {noise_cm2} cm²", scores[-1])
    return np.vstack(scores)


def main() -> bool:
    print(f"{'curves':<58} {'count':>6} {'median error':>13} {'coverage':>9}")
    holds = {}
    if (DATA / "crack_growth").is_dir():
        rows = [
            show(f"aluminium, 60 % rounded {name}, stated as ± {mm} mm", score(aluminium(mm), whole))
            for mm in (0, TYPICAL_MM)
            for name, whole in (("to nearest", round), ("down", math.floor))
        ]
        holds["aluminium"] = all(rows)
    else:
        print("aluminium: skipped, no reference data")
    holds["slowing"] = show("all slowing", score_laws(SLOWING))
    score_laws(ACCELERATING)  # no target: so little has grown by then that the noise decides the error
    results = [verdict(f"{name}: median error ≤ 5 %, coverage 80–98 %", ok) for name, ok in holds.items()]
    return all(results)


if __name__ == "__main__":
    raise SystemExit(not main())
