"""The delamination of a DCB coupon: it starts at the insert, spans the width and ends in one front."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from nde_inspect.delamination import doubts
from nde_inspect.delamination.region import Classify, find_region
from nde_inspect.delamination.steps import SIDE_MM, Profile, Step
from nde_inspect.delamination.strip import Floats, FrontError, Strip
from nde_inspect.delamination.tracing import BLUR_MM, trace

AT_INSERT_MM = 3.0  # a step this near the insert's end cannot be told from it
END_MM = 4.0  # steps further than this outside the gauge and the insert's end may be grips or hinges
LEAST_SHARE = 0.3  # of the insert's step: a weaker one further on is not taken for the front
CLEAR_FRONT = 0.2  # but one this high is, however dark the insert
PLACING_SIGMA_STEPS = 0.08  # sampling, and a detector that is not quite linear, move any edge this much
PLACING_SIGMA_MM = 0.06
HEALTHY_MM = 0.25  # a front this near the insert's end is that end, blurred
COVERAGE = 1.96
HIDDEN_SHARE = 0.75  # of the width: a front that shows in less than the rest is a guess
WIDEST_INTERVAL_MM = 0.8


class UnreadFront(FrontError):
    """The front is not wholly inside what was read. `front_mm` is the best guess, for each row."""

    def __init__(self, front_mm: Floats) -> None:
        super().__init__("The front is not wholly inside the points that were read. Scan the whole gauge.")
        self.front_mm = front_mm


@dataclass(frozen=True, eq=False)
class Front:
    along_mm: Floats  # in each row, from the gauge's cracked end
    length_mm: float  # mean, inside the gauge and beyond the insert
    uncertainty_mm: float  # half-width of that mean's 95 % interval
    clusters: int | None
    past_gauge: bool
    doubts: tuple[str, ...]


def starts_at_far_end(profile: Profile) -> bool:
    """Whether the strip must be reversed to start at its cracked end, which is the end that looks damaged."""
    strip = profile.strip
    if not strip.darker:
        # Teflon may stay dark where delamination is bright, so the insert's own edge is the better sign.
        near, far = doubts.shows_dark_insert(profile), doubts.shows_dark_insert(profile.reversed())
        if near != far:
            return far
    reach_mm = strip.gap_mm / 2 - min(strip.insert_end_mm, 0) + END_MM
    inside = [step for step in profile.steps if abs(step.at_mm - strip.gap_mm / 2) < reach_mm]
    return sum(step.height for step in inside or profile.steps) < 0


def find_front(
    profile: Profile, classify: Classify, window_mm: float, end_sigmas_mm: tuple[float, float]
) -> Front:
    """Measure a strip that starts at its cracked end. Raises FrontError."""
    strip = profile.strip
    step = _front_step(profile)
    levels = _levels(profile, step)
    region = find_region(profile, levels, classify, window_mm)
    if step is None:
        front_mm, sigma_mm = np.full(len(strip.light), strip.insert_end_mm), 0.0
    else:
        front_mm, sigma_mm, seen = trace(profile, region.ends_mm, levels)
        if abs(float(np.median(front_mm)) - step.at_mm) > SIDE_MM[1]:
            front_mm, seen = np.full(len(front_mm), step.at_mm), np.zeros_like(seen)
        if _touches_unread(strip, front_mm):
            raise UnreadFront(front_mm if seen.mean() > 0.5 else np.full(len(front_mm), step.at_mm))
        if seen.mean() < 1 - HIDDEN_SHARE:
            raise FrontError(
                f"The step at {step.at_mm:.0f} mm is hidden, or is no front across the coupon. "
                "Look at the overlay, and set manual.ignore or manual.front_px."
            )
    past_gauge = bool(front_mm.max() >= strip.gap_mm)
    sigma_mm = math.hypot(sigma_mm, PLACING_SIGMA_STEPS * strip.step_mm[0], PLACING_SIGMA_MM)
    length_mm, uncertainty_mm = _length(strip, front_mm, sigma_mm, end_sigmas_mm)
    found = doubts.about_front(profile, step, front_mm)
    if uncertainty_mm > WIDEST_INTERVAL_MM:
        found.append(
            f"The front is placed only to ±{uncertainty_mm:.1f} mm. Scan with more light or a finer step."
        )
    # Wires only ever add to a front, so it is the usual row that tells whether there is more than the insert.
    if (
        strip.insert_end_mm >= 0
        and np.percentile(front_mm, 40) < strip.insert_end_mm + HEALTHY_MM
        and length_mm < 2 * HEALTHY_MM
    ):
        uncertainty_mm = max(uncertainty_mm, length_mm + uncertainty_mm / 2)
        front_mm, length_mm = np.full(len(front_mm), strip.insert_end_mm), 0.0
    return Front(front_mm, length_mm, uncertainty_mm, region.clusters, past_gauge, tuple(found))


def given_front(strip: Strip, front_mm: Floats, sigma_mm: float, end_sigmas_mm: tuple[float, float]) -> Front:
    """A front that the operator has placed."""
    past_gauge = bool(front_mm.max() >= strip.gap_mm)
    length_mm, uncertainty_mm = _length(strip, front_mm, sigma_mm, end_sigmas_mm)
    return Front(front_mm, length_mm, uncertainty_mm, None, past_gauge, (doubts.PAST_GAUGE,) * past_gauge)


def _front_step(profile: Profile) -> Step | None:
    """The highest step up to healthy beyond the insert; else the insert's own."""
    strip = profile.strip
    start_mm, end_mm = min(strip.insert_end_mm, 0) - END_MM, strip.gap_mm + END_MM
    rising = [step for step in profile.steps if step.height > 0 and start_mm < step.at_mm < end_mm]
    insert = [step for step in rising if step.at_mm < strip.insert_end_mm + AT_INSERT_MM]
    least = _least_front(max((step.height for step in insert), default=0))
    beyond = [step for step in rising if step not in insert and step.height > least]
    return max(beyond or insert, key=lambda step: step.height, default=None)


def _least_front(insert_height: float) -> float:
    return min(LEAST_SHARE * insert_height, CLEAR_FRONT)


def _levels(profile: Profile, step: Step | None) -> tuple[float, float]:
    """Those of the delamination and of healthy laminate, beside the front."""
    strip = profile.strip
    if step is None:
        healthy = profile.level(0, strip.gap_mm)
        return healthy - 4 * profile.least_height, healthy
    healthy = profile.level(step.at_mm + SIDE_MM[0], step.at_mm + 2 * SIDE_MM[1])
    # A young delamination is a sliver whose level may be anywhere between the insert's and the healthy one.
    past_insert_mm = strip.insert_end_mm + max(0.75, strip.step_mm[0])
    start_mm = max(step.at_mm - 2 * SIDE_MM[1], past_insert_mm)
    damaged = profile.level(start_mm, max(step.at_mm - SIDE_MM[0], start_mm + strip.cell_mm[0]))
    if not healthy - damaged > max(_least_front(step.height), 0.7 * profile.least_height):
        damaged = healthy - step.height
    return damaged, healthy


def _touches_unread(strip: Strip, front_mm: Floats) -> bool:
    near = np.abs(strip.along_mm - front_mm[:, None]) < BLUR_MM + strip.cell_mm[0]
    return bool((strip.unread & near).any())


def _length(
    strip: Strip, front_mm: Floats, sigma_mm: float, end_sigmas_mm: tuple[float, float]
) -> tuple[float, float]:
    """The mean length and its interval. Each end of the gauge counts by how near the front is to it."""
    start_mm = max(strip.insert_end_mm, 0.0)
    # Noise takes a front at the insert to both sides of it, so only the mean is held to the insert.
    lengths = np.clip(front_mm, 0 if strip.insert_end_mm < 0 else None, strip.gap_mm) - start_mm
    share = float(np.clip(front_mm.mean() / strip.gap_mm, 0, 1))
    total = math.hypot(sigma_mm, (1 - share) * end_sigmas_mm[0], share * end_sigmas_mm[1])
    return max(float(lengths.mean()), 0.0), COVERAGE * total
