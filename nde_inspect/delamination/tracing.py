"""Places a region's front to a fraction of a cell, and carries it through the rims and what hides it."""

from typing import NamedTuple

import cv2
import numpy as np

from nde_inspect.delamination.steps import Profile
from nde_inspect.delamination.strip import (
    Floats,
    Mask,
    Strip,
    local_mean,
    median,
    middle,
    nearest_read,
    scatter,
)

BLUR_MM = 1.25  # half the length over which the beam and the step spread an edge
LEVEL_MM = (7.0, 5.0)  # how far behind and ahead a row's own levels are read
SAMPLE_MM = 0.25
PASSES = 4  # each moves the front by up to BLUR_MM
LEAST_CONTRAST = 0.55  # of the usual. A row with less lies in the rim, which looks like damage
LINE_MM = 6.0
MARK_SHARE = 0.1  # of the contrast: what is this much darker than both levels is ink or wire
WAVE_MM = 1.6  # the front wanders over about the width of a fibre tow
LEAST_WAVES_MM = 0.15
SHAPE_MM = (100.0, 3.0, 2.0)  # how far a front's place, skew and bow may be from those of the region


class Trace(NamedTuple):
    front_mm: Floats  # in each row
    sigma_mm: float  # standard uncertainty of its mean
    seen: Mask  # the rows in which it shows


class _Rows(NamedTuple):
    """What each row says by itself. The variance is infinite where it says nothing."""

    front_mm: Floats
    variance: Floats
    shared_mm: float  # an error that all rows may have in common


def trace(profile: Profile, ends_mm: Floats, levels: tuple[float, float]) -> Trace:
    """`ends_mm` is the region's end in each row; `levels` are the damaged and the healthy one."""
    strip = profile.strip
    light = _light_without_insert(profile, *levels)
    # The vote blunts the region's corners, so the rims start from the nearest row inside them.
    inside = np.clip(np.arange(len(ends_mm)), strip.interior.start, strip.interior.stop - 1)
    found = Trace(ends_mm[inside], np.inf, np.zeros(len(ends_mm), bool))
    for _ in range(PASSES):
        rows = _read_rows(strip, light, found.front_mm)
        if np.count_nonzero(np.isfinite(rows.variance)) < 3:
            break
        found = _smooth(strip, rows)
    return found


def _light_without_insert(profile: Profile, damaged: float, healthy: float) -> Floats:
    """The light, 1 where healthy. The insert is made like the delamination, so a short front is the one step."""
    strip = profile.strip
    sign = 1 if strip.darker else -1
    insert = profile.level(strip.insert_end_mm - LEVEL_MM[0], strip.insert_end_mm - BLUR_MM)
    share = 0.5 - 0.5 * np.tanh((strip.along_mm - strip.insert_end_mm) / max(strip.step_mm[0], 0.4))
    shade = 1 + np.nan_to_num(np.expm1(sign * (insert - damaged))) * share
    return np.asarray(np.exp(sign * (profile.levels - healthy)) / shade, np.float32)


def _read_rows(strip: Strip, light: Floats, front_mm: Floats) -> _Rows:
    """Blur moves light about but keeps its sum, so the damaged share summed across the front gives its place."""
    offsets = np.arange(SAMPLE_MM / 2 - LEVEL_MM[0], LEVEL_MM[1], SAMPLE_MM)
    columns = ((front_mm[:, None] + offsets - strip.along_mm[0]) / strip.cell_mm[0]).astype(np.float32)
    rows = np.broadcast_to(np.arange(len(light), dtype=np.float32)[:, None], columns.shape).copy()
    usable = np.dstack([np.nan_to_num(light), ~np.isnan(light)]).astype(np.float32)
    total, weight = cv2.split(cv2.remap(usable, columns, rows, cv2.INTER_LINEAR))
    lines = np.asarray(total / np.where(weight > 0.5, weight, np.nan))

    at_front, is_ahead = np.abs(offsets) < BLUR_MM, offsets > 0
    sides = lines[:, ~at_front & ~is_ahead], lines[:, ~at_front & is_ahead]
    behind, ahead = (median(side, least=3) for side in sides)
    behind = np.where(np.isnan(behind), ahead * middle((behind / ahead)[strip.interior]), behind)
    contrast = middle((ahead - behind)[strip.interior])
    if not contrast * (1 if strip.darker else -1) > 0:
        return _Rows(front_mm, np.full(len(front_mm), np.inf), 0.0)
    off_level = np.abs(ahead - middle(ahead[strip.interior]))
    shows = (ahead - behind) / contrast > LEAST_CONTRAST
    shows &= off_level < (1 - LEAST_CONTRAST) * abs(contrast) + 3 * scatter(off_level[strip.interior])
    shows &= _inside_rims(shows, round(strip.step_mm[1] / strip.cell_mm[1]))
    share = (ahead[:, None] - lines) / np.where(shows, ahead - behind, np.nan)[:, None]  # 1 where damaged

    marks = _marks(strip, share - ~is_ahead, share - 1 if strip.darker else -share)
    share = np.where(marks, np.nan, share)
    share[shows, 0], share[shows, -1] = 1, 0
    share, doubt = _bridged(share)
    doubt = np.maximum(doubt, marks)  # ink on healthy laminate beside the front looks like damage
    excess = share - ~is_ahead
    shift_mm, hidden_mm = (each[:, at_front].sum(axis=1) * SAMPLE_MM for each in (excess, doubt))

    # The same sum where there is no front shows what noise and weave alone do to it.
    blanks = np.lib.stride_tricks.sliding_window_view(excess, int(at_front.sum()), axis=1).sum(axis=2)
    clear = np.convolve(at_front, at_front[at_front], "valid") == 0
    sigma_mm = 1.5 * scatter(blanks[:, clear]) * SAMPLE_MM + 0.02
    # Across a front the share only falls. Where it rises again, a wire or an island has added to the sum.
    near = cv2.GaussianBlur(share, (5, 1), 0)[:, np.abs(offsets) < 2.5 * BLUR_MM]
    rebounds = (near - np.minimum.accumulate(near, axis=1)).max(axis=1)
    stray_mm = 2 * BLUR_MM * np.maximum(rebounds - 2 * middle(rebounds) - 0.05, 0)
    variance = np.nan_to_num(sigma_mm**2 + hidden_mm**2 / 4 + stray_mm**2, nan=np.inf)
    if np.isinf(variance).all():
        return _Rows(front_mm, variance, 0.0)
    return _Rows(
        front_mm + shift_mm, variance, float(np.average(np.nan_to_num(hidden_mm), weights=1 / variance)) / 3
    )


def _marks(strip: Strip, excess: Floats, darkness: Floats) -> Mask:
    """What is darker than both levels: dots and wires, and faint pen lines that run beside the front."""
    marks = np.zeros(excess.shape, bool)
    for size in ((3, 3), (3, strip.cells(LINE_MM, 1))):
        marks |= local_mean(darkness, size) > MARK_SHARE + 3 * scatter(local_mean(excess, size))
    return np.asarray(cv2.dilate(marks.view(np.uint8), np.ones((1, 5), np.uint8)) > 0)


def _bridged(share: Floats) -> tuple[Floats, Floats]:
    """Each row's gaps bridged by straight lines, and how far the two ends of each differ."""
    before, after = nearest_read(~np.isnan(share))
    places = np.arange(share.shape[1])
    start, end = (np.take_along_axis(share, index, axis=1) for index in (before, after))
    return start + (end - start) * (places - before) / np.maximum(after - before, 1), np.abs(end - start)


def _inside_rims(shows: Mask, blur_rows: int) -> Mask:
    """All but the outermost rows that show, into which the blur mixes the rim or the surround."""
    places = np.arange(len(shows))
    inset = np.minimum(places - shows.argmax(), places[::-1] - shows[::-1].argmax())
    return np.asarray(inset >= max(blur_rows, 1))


def _smooth(strip: Strip, rows: _Rows) -> Trace:
    """Gaussian-process regression on a parabola with waves. It gives the hidden rows, and the mean's variance."""
    seen = np.isfinite(rows.variance)
    across = strip.across_mm
    start = middle(rows.front_mm[seen])
    places = rows.front_mm[seen] - start
    # Rows finer than the scan's share their noise.
    noise = rows.variance[seen] * max(1.0, strip.step_mm[1] / strip.cell_mm[1])
    powers = np.vander(2 * across / strip.width_mm - 1, 3, increasing=True) * SHAPE_MM
    weights = 1 / np.sqrt(noise)
    parabola = powers[seen] @ np.linalg.lstsq(powers[seen] * weights[:, None], places * weights)[0]
    waves = np.average((places - parabola) ** 2 - rows.variance[seen] / 2, weights=weights**2)
    prior = powers @ powers.T + max(waves, LEAST_WAVES_MM**2) * np.exp(
        -0.5 * ((across[:, None] - across) / WAVE_MM) ** 2
    )

    weighted = noise
    for _ in range(2):  # the second time, rows that a dot or an island has pulled aside count for less
        gains = np.linalg.solve(prior[seen][:, seen] + np.diag(weighted), prior[seen]).T
        front_mm = gains @ places
        weighted = noise + np.maximum((places - front_mm[seen]) ** 2 - 2 * noise, 0) * 4
    variance = prior.mean() - gains.mean(axis=0) @ prior[seen].mean(axis=1)
    return Trace(start + front_mm, float(np.sqrt(max(variance, 0) + rows.shared_mm**2)), seen)
