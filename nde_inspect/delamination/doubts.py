"""What a strip may show that one delamination with one front does not explain."""

import numpy as np

from nde_inspect.delamination.coverage import is_planned, missing
from nde_inspect.delamination.rims import gauge_has_rims
from nde_inspect.delamination.steps import FAINTEST_FRONT, LEAST_HEIGHT, SIDE_MM, Profile, Step
from nde_inspect.delamination.strip import Floats, median, windows

INSERT_WITHIN_MM = 1.0  # how well a lab knows where its insert ends
RIVAL_SHARE = 0.25  # of the front's height: a second step this high may be the true one
LASTING_MM = 14.0  # a mark, or a row of islands, is shorter than half of this
SOUND_SHARE = 0.85  # of the way up to healthy. Bridging leaves no whole cross-section so clear
CLEAR_INSERT = 0.55  # no insert differs so much from the delamination beyond it
SIDEWAYS = 0.25  # uneven light and thickness change the level across a coupon by less
STRAIGHT_MM = 0.5  # a film's cut edge strays less from a line; a front bows more
STEEPEST = 2.5  # mm along for each mm across: a crack front is never so steep
SLOPE_MM = 1.5  # the span over which that is judged

LOOK = "Look at the overlay, and set manual.ignore or manual.front_px."


def about_front(profile: Profile, step: Step | None, front_mm: Floats) -> list[str]:
    """The reasons to doubt a front, traced at `step`, or assumed at the insert if there is none."""
    height = step.height if step else 0.0
    grown = bool(front_mm.mean() > profile.strip.insert_end_mm + INSERT_WITHIN_MM)
    found = (
        missing(profile, front_seen=grown),
        _too_faint(height) if grown else _not_shown_healthy(profile, height),
        _rival(profile, front_mm, max(RIVAL_SHARE * height, FAINTEST_FRONT) if grown else LEAST_HEIGHT),
        _sound_behind(profile, front_mm, height),
        _wrong_insert(profile, step, front_mm),
        _broken(profile, front_mm),
    )
    return list(filter(None, found))


def _too_faint(height: float) -> str:
    if height >= FAINTEST_FRONT:
        return ""
    return f"The front is too faint to trust: the light changes by {height:.0%}. {LOOK}"


def _not_shown_healthy(profile: Profile, height: float) -> str:
    """Zero needs evidence too. `height` is that of the step at the insert's end."""
    strip = profile.strip
    if profile.least_height > max(1.2 * FAINTEST_FRONT, height / 2):
        return "The scan is too noisy to rule out a faint front. Scan the whole gauge, with more light."
    if np.isnan(profile.level(-np.inf, strip.insert_end_mm - SIDE_MM[0])):
        # With the insert outside the frame, nothing says which way the coupon lies.
        if _spread(median(profile.levels[strip.interior])) > SIDEWAYS:
            return "No front shows, but the light changes across the coupon. Set manual.cracked_end."
        return ""
    if strip.darker:
        healthy = height > CLEAR_INSERT or (height > 0 and gauge_has_rims(profile))
    else:
        healthy = height > FAINTEST_FRONT or (height == 0 and shows_dark_insert(profile))
    if healthy:
        return ""
    return (
        "No front shows, and the gauge may be healthy or wholly delaminated. "
        "Look at the coupon, and set manual.front_px."
    )


def _spread(values: Floats) -> float:
    return float(np.fmax.reduce(values) - np.fmin.reduce(values))


def _rival(profile: Profile, front_mm: Floats, least: float) -> str:
    """On each side of the front the level should stay within `least`, but for what is too short to count."""
    strip = profile.strip
    sides = [(front_mm.max() + SIDE_MM[0], strip.gap_mm)]
    if is_planned(strip):
        least = max(least, FAINTEST_FRONT) + LEAST_HEIGHT  # one line is noisy, and runs through islands
    else:
        sides.append((strip.insert_end_mm + 2 * SIDE_MM[0], front_mm.min() - SIDE_MM[0]))
    lasting = strip.cells(LASTING_MM)
    for start_mm, end_mm in sides:
        inside = (step for step in profile.steps if start_mm < step.at_mm < end_mm)
        others = [step for step in inside if not -max(least, FAINTEST_FRONT) < step.height < least]
        along = profile.along[strip.columns(start_mm, end_mm)]
        if others and along.size and _spread(median(windows(along, lasting), least=lasting // 2)) > least:
            at_mm = max(others, key=lambda step: abs(step.height)).at_mm
            return (
                f"The light steps at {at_mm:.0f} mm along the gauge, where no front should be. Check "
                "that the laser was steady, and specimen.insert_end_mm; or set manual.ignore or front_px."
            )
    return ""


def _sound_behind(profile: Profile, front_mm: Floats, height: float) -> str:
    """A delamination is unbroken from the insert on, so what lies beyond sound laminate is none."""
    strip = profile.strip
    behind = strip.columns(strip.insert_end_mm + SIDE_MM[0], front_mm.min() - SIDE_MM[0])
    healthy = profile.level(front_mm.max() + SIDE_MM[0], front_mm.max() + 2 * SIDE_MM[1])
    sound = strip.along_mm[behind][profile.along[behind] > healthy - (1 - SOUND_SHARE) * height]
    if sound.size * strip.cell_mm[0] <= SIDE_MM[0] or is_planned(strip):
        return ""
    return f"The coupon looks sound across its width at {sound[0]:.0f} mm, behind the front. {LOOK}"


def _wrong_insert(profile: Profile, step: Step | None, front_mm: Floats) -> str:
    strip = profile.strip
    if (short_mm := strip.insert_end_mm - float(front_mm.mean())) > INSERT_WITHIN_MM:
        return f"The insert seems to end {short_mm:.1f} mm early. Check specimen.insert_end_mm."
    mirrored_mm = strip.gap_mm - strip.insert_end_mm
    other = profile.step_near(mirrored_mm, INSERT_WITHIN_MM)
    if other is None or profile.step_near(strip.insert_end_mm, SIDE_MM[0]):
        return ""
    if other == step:
        is_insert = np.sqrt(np.mean((front_mm - mirrored_mm) ** 2)) < STRAIGHT_MM
    else:
        is_insert = abs(other.height) > FAINTEST_FRONT or _is_straight(profile, other.height, mirrored_mm)
    if not is_insert:
        return ""
    return (
        "The insert's straight edge seems to lie at the healthy end. "
        "Check specimen.appears, or set manual.cracked_end."
    )


def _broken(profile: Profile, front_mm: Floats) -> str:
    apart = profile.strip.cells(SLOPE_MM, 1)
    steepest = np.abs(front_mm[apart:] - front_mm[:-apart]).max() / (apart * profile.strip.cell_mm[1])
    return f"The front is broken or ragged. {LOOK}" if steepest > STEEPEST else ""


def shows_dark_insert(profile: Profile) -> bool:
    """Whether the level falls where the insert should end, as from dark Teflon to bright damage."""
    strip = profile.strip
    step = profile.step_near(strip.insert_end_mm, INSERT_WITHIN_MM)
    if step is None or step.height > -FAINTEST_FRONT:
        return False
    later = (other.height for other in profile.steps if step.at_mm < other.at_mm < strip.gap_mm)
    return max(later, default=0) > FAINTEST_FRONT or _is_straight(profile, step.height, strip.insert_end_mm)


def _is_straight(profile: Profile, height: float, at_mm: float) -> bool:
    """Whether nearly every row takes most of a step of `height` right at one place."""
    strip = profile.strip
    sides = (
        strip.columns(at_mm + start, at_mm + start + 2 * STRAIGHT_MM)
        for start in (-3 * STRAIGHT_MM, STRAIGHT_MM)
    )
    behind, ahead = (median(profile.levels[strip.interior, side]) for side in sides)
    shares = (ahead - behind) / height
    seen = max(int(np.count_nonzero(~np.isnan(shares))), len(shares) / 3)
    return bool(np.count_nonzero(shares > 0.5) > 0.85 * seen)
