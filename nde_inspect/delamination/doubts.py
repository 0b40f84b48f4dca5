"""What a strip may show that one delamination with one front does not explain."""

from dataclasses import replace

import cv2
import numpy as np

from nde_inspect.delamination.steps import SIDE_MM, Profile, Step
from nde_inspect.delamination.strip import Floats, FrontError, Strip, local_mean, median, middle

DARK = 0.08  # of the laminate's light: less comes only through what is opaque
DARK_SHARE = 0.03  # of the gauge: wires and solder cover less
MANY_MISSING = 0.05  # of the gauge
PLANNED_SHARE = 0.5  # a scan with more of the gauge unread has followed the front
LONGEST_GAP_MM = 3.0  # a longer stretch with nothing read could hide a front
INSERT_WITHIN_MM = 1.0
RIVAL_SHARE = 0.4  # of the front's height: a second step this high may be the true one
LASTING_MM = 14.0
STRAIGHT_MM = 0.7  # a film's cut edge strays less from a line; a front bows more
FAINTEST_FRONT = 0.12  # a scan too noisy to show this step cannot vouch for a healthy coupon
CLEAR_INSERT = 0.55  # no insert differs so much from the delamination beyond it
LEAST_RIM = 0.03

PAST_GAUGE = "The front has reached the far PZT, so the area is a lower bound. The gauge is used up."


def without_dark(strip: Strip) -> Strip:
    """The strip with what is opaque hidden. Raises FrontError if that is much of the gauge."""
    smooth = local_mean(strip.light, (strip.cells(1.5), strip.cells(1.5, 1)))
    inner = smooth[strip.interior]
    ends = (middle(inner[:, strip.columns(at_mm - 5, at_mm + 5)]) for at_mm in (0, strip.gap_mm))
    gauge = inner[:, strip.columns(0, strip.gap_mm)]
    if not middle(gauge[:, ::3]) > 0:
        raise FrontError(
            "There is no light in the gauge, or it was not read. Check the laser, and scan again."
        )
    least = np.nanmin([DARK * np.nanpercentile(gauge[:, ::3], 90), *(end / 3 for end in ends)])
    share = np.count_nonzero(gauge < least) / np.count_nonzero(~np.isnan(gauge))
    if share > DARK_SHARE:
        raise FrontError(
            f"No light came through {share:.0%} of the gauge: the beam was lost or blocked. "
            "Check the laser and scan again, or set manual.ignore."
        )
    dark = cv2.dilate((smooth < least).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return replace(strip, light=np.where(dark, np.nan, strip.light))


def shows_insert(profile: Profile) -> bool:
    """Whether a straight step lies where the insert should end."""
    strip, end_mm = profile.strip, profile.strip.insert_end_mm
    step = profile.step_near(end_mm, INSERT_WITHIN_MM)
    if step is None:
        return False
    sides = (strip.columns(end_mm + start, end_mm + start + 1) for start in (-1.4, 0.4))
    behind, ahead = (median(profile.levels[strip.interior, side]) for side in sides)
    shares = (ahead - behind) / step.height
    return bool(np.count_nonzero(shares > 0.5) > 0.8 * np.count_nonzero(~np.isnan(shares)))


def about_front(profile: Profile, step: Step | None, front_mm: Floats) -> list[str]:
    """The reasons to doubt a front, traced at `step`, or assumed at the insert if there is none."""
    checks = (_missing, _past_gauge, _rival, _wrong_insert)
    return [doubt for check in checks if (doubt := check(profile, step, front_mm))]


def _missing(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    strip = profile.strip
    gauge = strip.columns(max(strip.insert_end_mm, 0), strip.gap_mm)
    share = float(strip.unread[:, gauge].mean())
    if MANY_MISSING < share < PLANNED_SHARE:
        return f"{share:.0%} of the gauge was not read. Check the detector's link, and scan again."
    blind = np.isnan(profile.along[gauge])
    if step is not None and front_mm.mean() > strip.insert_end_mm + SIDE_MM[1]:
        blind &= strip.unread[strip.interior, gauge].any(axis=0)  # what the operator hides is no rival then
    run = strip.cells(LONGEST_GAP_MM)
    if (np.convolve(blind, np.ones(run), "valid") == run).any():
        return (
            "A stretch of the gauge was not read or is hidden, and may hold the front. Scan the whole gauge."
        )
    return ""


def _past_gauge(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    """A gauge that is delaminated from end to end shows only the insert's step, as a healthy one does."""
    strip = profile.strip
    if front_mm.max() >= strip.gap_mm:
        return PAST_GAUGE
    if front_mm.mean() > strip.insert_end_mm + INSERT_WITHIN_MM:
        return ""
    height = step.height if step else 0.0
    rim = _rim(profile, max(strip.insert_end_mm, 0) + SIDE_MM[1], strip.gap_mm)
    for later in profile.steps:
        beyond = later.at_mm > strip.gap_mm and later.height > height / 2
        if beyond and not _rim(profile, later.at_mm + SIDE_MM[1], np.inf) < rim:
            return PAST_GAUGE
    if profile.least_height > max(FAINTEST_FRONT, height / 2):
        return "The scan is too noisy to rule out a faint front. Scan the whole gauge, with more light."
    has_margin = not np.isnan(profile.level(-np.inf, min(strip.insert_end_mm, 0) - SIDE_MM[0]))
    no_rim = height < CLEAR_INSERT and strip.darker and not rim > LEAST_RIM
    if has_margin and (no_rim or (step is None and not shows_insert(profile))):
        return (
            "No front shows, and the gauge may be healthy or wholly delaminated. "
            "Look at the coupon, and set manual.front_px."
        )
    return ""


def _rim(profile: Profile, start_mm: float, end_mm: float) -> float:
    """How much darker than the interior a stretch's rims are. Delaminated laminate is as dark as they."""
    strip = profile.strip
    levels = profile.levels[:, strip.columns(start_mm, end_mm)] * (1 if strip.darker else -1)
    across = median(levels - median(levels[strip.interior], axis=0))
    rims = (across[: strip.interior.start + 1], across[strip.interior.stop - 1 :])
    return -float(np.mean([np.fmin.reduce(rim) for rim in rims]))


def _rival(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    strip = profile.strip
    at_insert = front_mm.mean() < strip.insert_end_mm + INSERT_WITHIN_MM
    least = max(RIVAL_SHARE * (step.height if step else 0) / (2 if at_insert else 1), FAINTEST_FRONT / 1.5)
    front = float(np.median(front_mm))
    for other in profile.steps:
        in_gauge = strip.insert_end_mm + SIDE_MM[0] < other.at_mm < strip.gap_mm
        on_front = other.height > 0 and front_mm.min() - SIDE_MM[0] < other.at_mm < front_mm.max() + SIDE_MM[0]
        # A mark or a row of islands steps there and back; a change of the light or of the laminate lasts.
        start, end = (strip.insert_end_mm, front) if other.at_mm < front else (front, np.inf)
        before = profile.level(max(other.at_mm - LASTING_MM, start), other.at_mm)
        after = profile.level(other.at_mm, min(other.at_mm + LASTING_MM, end))
        lasts = other.at_mm - start > SIDE_MM[1] and (after - before) * np.sign(other.height) > least
        if in_gauge and other != step and not on_front and abs(other.height) > least and lasts:
            return (
                f"The light steps at {other.at_mm:.0f} mm along the gauge, where no front should be. Check that "
                "the laser was steady, and specimen.insert_end_mm and appears; or set manual.ignore or front_px."
            )
    return ""


def _wrong_insert(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    strip = profile.strip
    if (short_mm := strip.insert_end_mm - float(front_mm.mean())) > INSERT_WITHIN_MM:
        return f"The insert seems to end {short_mm:.1f} mm early. Check specimen.insert_end_mm."
    off_mm = np.abs(front_mm - (strip.gap_mm - strip.insert_end_mm))
    is_curved_front = off_mm.min() < SIDE_MM[0] and off_mm.max() > STRAIGHT_MM
    at_far_end = shows_insert(profile.reversed()) and not is_curved_front
    if at_far_end and not profile.step_near(strip.insert_end_mm, SIDE_MM[0]):
        return (
            "The insert's straight edge seems to lie at the healthy end. "
            "Check specimen.appears, or set manual.cracked_end."
        )
    return ""
