"""The order in which a plan's points are visited: straight runs, each begun at its nearer end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Plan = NDArray[np.bool_]

BRIDGE_POINTS = 8  # passing over a gap this short is quicker than stopping and starting again


@dataclass(frozen=True, eq=False)
class Run:
    """Points on one row or one column, in the order of travel."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | Plan) -> "Run":
        return Run(self.rows[which], self.columns[which])


def route(plan: Plan, start: tuple[float, float] = (0, 0)) -> list[Run]:
    """Covers each point once, from near `start` (row, column). A whole window comes out as a serpentine.

    The first run always goes upwards, so that a line read twice has the same backlash and lag both times.
    """
    by_row = plan if plan.all() else plan & (_run_lengths(plan) >= _run_lengths(plan.T).T)
    runs = [Run(np.full_like(along, line), along) for line, along in _stretches(by_row)]
    runs += [Run(along, np.full_like(along, line)) for line, along in _stretches((plan & ~by_row).T)]
    ends = np.array([[(run.rows[end], run.columns[end]) for end in (0, -1)] for run in runs], float)
    here = np.array(start, float)
    ordered: list[Run] = []
    for _ in runs:
        index, end = divmod(int(((ends - here) ** 2).sum(axis=2).argmin()), 2)
        end *= bool(ordered)
        ordered.append(runs[index][::-1] if end else runs[index])
        here = ends[index, 1 - end].copy()
        ends[index] = np.inf
    return ordered


def _stretches(plan: Plan) -> list[tuple[int, NDArray[np.intp]]]:
    """(row, columns) for each stretch of a row without a long gap."""
    stretches = []
    for row in np.flatnonzero(plan.any(axis=1)):
        columns = np.flatnonzero(plan[row])
        gaps = np.flatnonzero(np.diff(columns) > BRIDGE_POINTS) + 1
        stretches += [(int(row), part) for part in np.split(columns, gaps)]
    return stretches


def _run_lengths(plan: Plan) -> NDArray[np.int32]:
    lengths = np.zeros(plan.shape, np.int32)
    for row, columns in _stretches(plan):
        lengths[row, columns] = len(columns)
    return lengths
