"""The order in which a plan's points are visited: straight runs, each begun at its nearer end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Plan = NDArray[np.bool_]

BRIDGE_POINTS = 14  # passing over a gap this short is quicker than stopping and starting again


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
    """Covers each point once, from near `start` (row, column). A whole window comes out as a serpentine."""
    mixed = plan & (_run_lengths(plan) >= _run_lengths(plan.T).T)
    choices = [plan] if plan.all() else [plan, np.zeros_like(plan), mixed]
    runs = min((_runs(by_row, plan & ~by_row) for by_row in choices), key=len)
    ends = np.array([[(run.rows[end], run.columns[end]) for end in (0, -1)] for run in runs], float)
    here = np.array(start, float)
    ordered: list[Run] = []
    for _ in runs:
        index, end = divmod(int(((ends - here) ** 2).sum(axis=2).argmin()), 2)
        ordered.append(runs[index][::-1] if end else runs[index])
        here = ends[index, 1 - end].copy()
        ends[index] = np.inf
    return ordered


def _runs(by_row: Plan, by_column: Plan) -> list[Run]:
    runs = [Run(np.full_like(along, row), along) for row, along in _stretches(by_row)]
    return runs + [Run(along, np.full_like(along, column)) for column, along in _stretches(by_column.T)]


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
