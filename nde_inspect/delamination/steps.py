"""The lighting along a coupon, and the real steps in what is left.

A clustering splits a healthy coupon too, so only clusters on the dark side of a real step count as damage.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nde_inspect.delamination.strip import Floats, Strip, median, middle, scatter, windows

MARK_MM = 4.0  # a median this long passes over wires and pen lines
SIDE_MM = (1.5, 5.0)  # a step's levels are read this far from it: past the blur, before the light changes
LIGHTING_MM = 40.0  # the light changes over this length or more
LEAST_HEIGHT = 0.05  # uneven thickness changes the light by less than this within a few mm
LEAST_SIGMAS = 5.0
FLOOR = 0.03  # of the usual light; it keeps the logarithm of an opaque mark finite


class Step(NamedTuple):
    at_mm: float
    height: float  # in the level, going towards the far end: positive from damage to healthy


@dataclass(frozen=True, eq=False)
class Profile:
    """Levels are logarithms of the evenly lit coupon, signed so that damage is low."""

    strip: Strip
    levels: Floats
    along: Floats  # each column's median level
    steps: tuple[Step, ...]
    least_height: float  # the lowest step that would have been seen anywhere

    def reversed(self) -> Profile:
        steps = tuple(Step(self.strip.gap_mm - at_mm, -height) for at_mm, height in self.steps[::-1])
        strip = self.strip.reversed()
        return replace(self, strip=strip, levels=self.levels[:, ::-1], along=self.along[::-1], steps=steps)

    def level(self, start_mm: float, end_mm: float) -> float:
        return middle(self.along[self.strip.columns(start_mm, end_mm)])

    def step_near(self, place_mm: float, within_mm: float) -> Step | None:
        return next((step for step in self.steps if abs(step.at_mm - place_mm) <= within_mm), None)


def survey(strip: Strip) -> Profile:
    usual = middle(strip.light[::2, ::3])
    levels = np.log(np.maximum(strip.light, FLOOR * usual) / usual) * (1 if strip.darker else -1)
    levels -= (_slope_across(levels[strip.interior]) * np.arange(len(levels)))[:, None].astype(np.float32)
    rows = np.count_nonzero(~np.isnan(levels[strip.interior]), axis=0)
    along = median(levels[strip.interior], axis=0)
    along = median(windows(along, strip.cells(MARK_MM)), least=strip.cells(MARK_MM) // 2)

    # Steps take up too little of the length to move the median rise, which is therefore the lighting's.
    near, far = (max(1, round(side / strip.cell_mm[0])) for side in SIDE_MM)
    sides = windows(along, 2 * far + 1)
    rises = median(sides[:, far + near :]) - median(sides[:, : far - near + 1])
    trend = np.nan_to_num(median(windows(rises, strip.cells(LIGHTING_MM))))
    lighting = (np.cumsum(trend) / (near + far)).astype(np.float32)
    rises, along = rises - trend, along - lighting

    # Where few rows were read, a step must be higher to count.
    gain = np.sqrt(np.maximum(windows(rows.astype(float), 2 * far + 1).min(axis=1, initial=np.inf), 1))
    gain = np.nan_to_num(gain, nan=1.0)
    least = np.maximum(LEAST_SIGMAS * scatter(rises * gain) / gain, LEAST_HEIGHT)
    steps = _peaks(strip, along, np.where(np.abs(rises) > least, rises, 0), far)
    return Profile(strip, levels - lighting, along, steps, middle(least[strip.columns(0, strip.gap_mm)]))


def _slope_across(levels: Floats) -> float:
    apart = max(1, len(levels) // 4)
    return float(np.nan_to_num(middle((levels[apart:, ::2] - levels[:-apart, ::2]) / apart)))


def _peaks(strip: Strip, along: Floats, rises: Floats, reach: int) -> tuple[Step, ...]:
    """One step for each run of rises of one sign, placed where the level is half way up."""
    signs = np.sign(rises)
    steps = []
    for run in np.split(np.arange(len(rises)), np.flatnonzero(np.diff(signs)) + 1):
        while rises[run].any():
            peak = int(run[np.abs(rises[run]).argmax()])
            about = slice(max(peak - reach, 0), peak + reach + 1)
            rising = along[about] * signs[peak]
            past_half = np.nan_to_num(np.sign(rising - (np.nanmin(rising) + np.nanmax(rising)) / 2))
            last_low = about.start + int(np.cumsum(past_half).argmin())
            steps.append(Step(float(strip.along_mm[last_low]) + strip.cell_mm[0] / 2, float(rises[peak])))
            run = run[(np.abs(run - last_low) > reach + 1) & (run != peak)]
    return tuple(sorted(steps))
