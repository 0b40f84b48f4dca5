"""What a strip may show that one delamination with one front does not explain."""

from dataclasses import replace

import cv2
import numpy as np

from nde_inspect.delamination.steps import SIDE_MM, Profile, Step
from nde_inspect.delamination.strip import Floats, FrontError, Strip, local_mean, median, middle, windows

DARK = 0.08  # of the laminate's light: less comes only through what is opaque
DARK_SHARE = 0.03  # of the gauge: wires and solder cover less
MANY_MISSING = 0.05  # of the gauge
PLANNED_SHARE = 0.5  # a scan with more of the gauge unread has followed the front
LONGEST_GAP_MM = 3.0  # a longer stretch with nothing read could hide a front
INSERT_WITHIN_MM = 1.0
RIVAL_SHARE = 0.25  # of the front's height: a second step this high may be the true one
STEEPEST = 2.5  # mm along for each mm across: a crack front is never so steep
LEAST_RIVAL = 0.1
LASTING_MM = 14.0  # a mark, or a row of islands, is shorter than half of this
STRAIGHT_MM = 0.5  # a film's cut edge strays less from a line; a front bows more
FAINTEST_FRONT = 0.12  # a scan too noisy to show this step cannot vouch for a healthy coupon
CLEAR_INSERT = 0.55  # no insert differs so much from the delamination beyond it
LEAST_RIM = 0.03  # what the weave leaves of itself along a row
DEEP_RIM = 0.25  # no rim is so much darker than delamination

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


def shows_dark_insert(profile: Profile) -> bool:
    """Whether the level falls where the insert should end, as from dark Teflon to bright damage."""
    step = profile.step_near(profile.strip.insert_end_mm, INSERT_WITHIN_MM)
    if step is None or step.height > -FAINTEST_FRONT:
        return False
    fronts = (other for other in profile.steps if step.at_mm < other.at_mm < profile.strip.gap_mm)
    return any(other.height > FAINTEST_FRONT for other in fronts) or _is_straight(profile, step)


def _is_straight(profile: Profile, step: Step) -> bool:
    """Whether nearly every row takes the step right at the insert's end."""
    strip, end_mm = profile.strip, profile.strip.insert_end_mm
    sides = (strip.columns(end_mm + start, end_mm + start + 1) for start in (-1.4, 0.4))
    behind, ahead = (median(profile.levels[strip.interior, side]) for side in sides)
    shares = (ahead - behind) / step.height
    return bool(
        np.count_nonzero(shares > 0.5) > 0.85 * max(np.count_nonzero(~np.isnan(shares)), len(shares) / 3)
    )


def about_front(profile: Profile, step: Step | None, front_mm: Floats) -> list[str]:
    """The reasons to doubt a front, traced at `step`, or assumed at the insert if there is none."""
    checks = (_missing, _past_gauge, _rival, _wrong_insert, _broken)
    return [doubt for check in checks if (doubt := check(profile, step, front_mm))]


def _unread_share(strip: Strip) -> float:
    return float(strip.unread[:, strip.columns(0, strip.gap_mm)].mean())


def _missing(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    strip = profile.strip
    gauge = strip.columns(max(strip.insert_end_mm, 0), strip.gap_mm)
    share = _unread_share(strip)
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
    at_insert = front_mm.mean() < strip.insert_end_mm + INSERT_WITHIN_MM
    height = step.height if step else 0.0
    for later in profile.steps:
        if later.at_mm > strip.gap_mm and later.height > (FAINTEST_FRONT if at_insert else height):
            # The coupon's own end is such a step too, but no rims follow it.
            before = _rims(profile, strip.gap_mm - LASTING_MM, strip.gap_mm).max()
            after = _rims(profile, later.at_mm + SIDE_MM[0], np.inf).max()
            if after > max(before, LEAST_RIM) if strip.darker else at_insert:
                return PAST_GAUGE
    if not at_insert:
        faint = f"The front is too faint to trust: the light changes by {height:.0%}. Set manual.front_px."
        return faint if height < LEAST_RIVAL else ""
    if profile.least_height > max(FAINTEST_FRONT, height / 2):
        return "The scan is too noisy to rule out a faint front. Scan the whole gauge, with more light."
    if np.isnan(profile.level(-np.inf, strip.insert_end_mm - SIDE_MM[0])):
        return ""  # the insert is outside the frame, so there is nothing to compare with
    if strip.darker:
        healthy = height > CLEAR_INSERT or (step is not None and _has_rims(profile))
    else:
        healthy = height > FAINTEST_FRONT or (step is None and shows_dark_insert(profile))
    if healthy:
        return ""
    return (
        "No front shows, and the gauge may be healthy or wholly delaminated. "
        "Look at the coupon, and set manual.front_px."
    )


def _rims(profile: Profile, start_mm: float, end_mm: float) -> Floats:
    """How much darker than the interior a stretch is, row by row from the edges inwards."""
    strip = profile.strip
    levels = profile.levels[:, strip.columns(start_mm, end_mm)]
    across = np.nan_to_num(median(median(levels[strip.interior], axis=0) - levels))
    return np.asarray(across + across[::-1])[: strip.interior.start + 1] / 2


def _has_rims(profile: Profile) -> bool:
    """Rims are about as dark as damage, so they stand out on healthy laminate and hardly on the insert."""
    strip = profile.strip
    rims = _rims(profile, max(strip.insert_end_mm, 0) + SIDE_MM[1], strip.gap_mm)
    on_insert = _rims(profile, -np.inf, strip.insert_end_mm - SIDE_MM[0])
    past_blur = 1 + round(strip.step_mm[1] / strip.cell_mm[1])
    stand_out = (rims > LEAST_RIM) & (rims - on_insert > 2 * LEAST_RIM)
    return bool(stand_out.any() or (rims[past_blur:] > DEEP_RIM).any())


def _rival(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    """On each side of the front the level should stay as it is. A mark or an island is too short to count."""
    strip = profile.strip
    least = max(RIVAL_SHARE * (step.height if step else 0), LEAST_RIVAL)
    behind = strip.columns(strip.insert_end_mm + 2 * SIDE_MM[0], front_mm.min() - SIDE_MM[0])
    ahead = strip.columns(front_mm.max() + SIDE_MM[0], strip.gap_mm)
    lasting = strip.cells(LASTING_MM)
    # On the one line that a planned scan reads behind the front, bridging islands do look like steps.
    for side in (ahead,) if _unread_share(strip) > PLANNED_SHARE else (behind, ahead):
        if profile.along[side].size < lasting:
            continue
        levels = median(windows(profile.along[side], lasting), least=lasting // 2)
        others = [
            other
            for other in profile.steps
            if 0 <= other.at_mm - strip.along_mm[side.start] <= len(levels) * strip.cell_mm[0]
        ]
        if others and np.fmax.reduce(levels) - np.fmin.reduce(levels) > least:
            other = max(others, key=lambda other: abs(other.height))
            return (
                f"The light steps at {other.at_mm:.0f} mm along the gauge, where no front should be. Check "
                "that the laser was steady, and specimen.insert_end_mm; or set manual.ignore or front_px."
            )
    return ""


def _wrong_insert(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    strip = profile.strip
    if (short_mm := strip.insert_end_mm - float(front_mm.mean())) > INSERT_WITHIN_MM:
        return f"The insert seems to end {short_mm:.1f} mm early. Check specimen.insert_end_mm."
    mirrored_mm = strip.gap_mm - strip.insert_end_mm
    other = profile.step_near(mirrored_mm, INSERT_WITHIN_MM)
    if other == step:
        at_far_end = np.sqrt(np.mean((front_mm - mirrored_mm) ** 2)) < STRAIGHT_MM
    else:
        at_far_end = other is not None and abs(other.height) > LEAST_RIVAL
    if at_far_end and not profile.step_near(strip.insert_end_mm, SIDE_MM[0]):
        return (
            "The insert's straight edge seems to lie at the healthy end. "
            "Check specimen.appears, or set manual.cracked_end."
        )
    return ""


def _broken(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    strip = profile.strip
    apart = strip.cells(1.5, 1)
    if np.abs(front_mm[apart:] - front_mm[:-apart]).max() > STEEPEST * apart * strip.cell_mm[1]:
        return "The front is broken or ragged. Look at the overlay, and set manual.ignore or manual.front_px."
    return ""
