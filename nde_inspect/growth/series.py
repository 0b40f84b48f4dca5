"""Area against cycle: the good scans of a run as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

Z95 = 1.96  # a 95 % half-width, in standard deviations


class Observed(Protocol):
    """A scan's latest result, as the record gives it."""

    @property
    def cycle(self) -> int | None: ...
    @property
    def status(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def area_cm2(self) -> float | None: ...
    @property
    def uncertainty_cm2(self) -> float | None: ...
    @property
    def past_gauge(self) -> bool: ...
    @property
    def excluded(self) -> object: ...


@dataclass(frozen=True, eq=False)
class Series:
    """A size (an area or a length) at strictly rising cycles, with the half-width of its 95 % interval."""

    cycles: Floats
    size: Floats
    uncertainty: Floats

    def __len__(self) -> int:
        return len(self.cycles)

    def __getitem__(self, part: slice | NDArray[np.bool_]) -> "Series":
        return Series(self.cycles[part], self.size[part], self.uncertainty[part])


def make_series(cycles: ArrayLike, size: ArrayLike, uncertainty: ArrayLike = 0.0) -> Series:
    """Sort by cycle and average the repeats of a cycle.

    Repeats share their systematic error, so averaging them does not narrow the interval.
    """
    distinct, group, counts = np.unique(np.asarray(cycles, float), return_inverse=True, return_counts=True)

    def mean(values: ArrayLike) -> Floats:
        return np.bincount(group, np.broadcast_to(np.asarray(values, float), group.shape)) / counts

    return Series(distinct, mean(size), mean(uncertainty))


def is_good(scan: Observed) -> bool:
    """Whether rates and the forecast may use it. Past the gauge, an area is only a lower bound."""
    return scan.status == "ok" and scan.cycle is not None and not scan.excluded and not scan.past_gauge


def area_series(scans: Iterable[Observed]) -> Series:
    """The good scans' areas in cm²."""
    rows = [(scan.cycle, scan.area_cm2, scan.uncertainty_cm2 or 0.0) for scan in scans if is_good(scan)]
    return make_series(*np.array(rows, float).reshape(-1, 3).T)
