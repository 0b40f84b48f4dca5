"""Delamination anywhere in the frame, found against a healthy scan.

`light` below is the logarithm of the scan over the healthy scan, turned so that damage is negative.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from nde_inspect.clustering import segment
from nde_inspect.delamination.healthy import (
    Comparison,
    Image,
    Mask,
    PatchError,
    compare_frames,
    filled,
    noise_of,
    percentile,
    resized,
    smoothed,
)

__all__ = ["PatchError", "Patches", "find_patches"]

WINDOW_MM = 1.5  # wider than a few matrix cracks side by side, and narrower than any patch worth logging
OPAQUE_MM = 4.0  # damage is carried on under an opaque mark; anything wider is a holder
QUIET = 0.02  # noise is averaged down to this share of the light before the vote
SPREAD = 0.07  # of the light: how far sound laminate strays from its level

# Levels, as the logarithm of a share of the sound laminate's light
FAINT = math.log(0.89)  # cracks too fine to resolve can take this much
DAMAGED = math.log(0.82)  # a delaminated interface takes more
DEEP = math.log(0.66)  # anything darker is clustered as this, so that a second interface draws no clusters
DIMMEST_LAMP = math.log(0.74)  # half way to a typical delamination, so a dimmer frame may be all damage
SCALE_STEP = math.log(16)  # files of 8, 12 and 16 bits, or of 0 to 1, differ by powers of this

RIM_MM = (0.5, 2.0)  # the levels on either side of an outline are read between these distances from it
SHARPNESS = 0.5  # of a patch's contrast must lie across its outline; a shadow's is spread wider
OUTLINE_DOUBT = 0.12  # of the step: where the true outline may lie on the slope between the two levels
NOTABLE_SHARE = 0.03  # of the frame: more than this in doubt makes the scan suspect
LARGEST_ZOOM = 0.025  # strain does not stretch a coupon further; beyond it, the camera has moved


@dataclass(frozen=True, eq=False)
class Patches:
    area_cm2: float
    uncertainty_cm2: float  # half-width of the 95 % interval
    clusters: int
    outlines: tuple[NDArray[np.float64], ...]  # n × 2 (column, row); damage is what an odd number enclose
    doubt: str  # why the area may be wrong, if it may


class Lighting(NamedTuple):
    light: Image  # 0 on sound laminate, cracks gone
    lamp: float  # the sound laminate's level, before it was set to 0
    noise: float


def find_patches(
    pixels: NDArray[Any],
    healthy: NDArray[Any],
    mm_per_px: tuple[float, float],
    *,
    darker: bool = True,
    method: str = "vmoga",
    seed: int = 0,
) -> Patches:
    """`mm_per_px` is the step between columns and between rows. NaN is a point not read. Raises PatchError."""
    frames = compare_frames(pixels, healthy, mm_per_px)
    step_mm = frames.step_mm
    lighting = _lighting(frames, darker)
    light = lighting.light

    found = segment(np.clip(light, DEEP, -QUIET), method, seed, spatial=False)
    dark = (found.centres[:, 0] < FAINT)[found.labels]
    dark = _vote(dark, WINDOW_MM / step_mm)
    depth = _depth(light, dark, darker, step_mm)
    damaged, unclear = _real_steps(light, _vote(depth > 0.5, WINDOW_MM / step_mm), step_mm)

    # The area hangs on where the outline is put on its slope, on the window, and on what was not seen.
    near = _grown(damaged, 2 * RIM_MM[0] / step_mm)
    contrast = -percentile(light[damaged], 50, default=DEEP)
    slack = min(math.hypot(OUTLINE_DOUBT, lighting.noise / contrast), 0.45)
    slope_cells = _count(near & (np.abs(depth - 0.5) < slack)) / 2
    narrow_cells = _count(damaged & ~_vote(damaged, 2 * WINDOW_MM / step_mm)) / 2
    rim_cells = _count(damaged & _grown(~damaged, 3)) / 3
    unseen = _vote(frames.unread, WINDOW_MM / step_mm) | (frames.unpaired & _grown(~damaged, 3) & near)
    least_cells = math.pi / 4 * (WINDOW_MM / step_mm) ** 2
    cells = math.hypot(slope_cells, narrow_cells, rim_cells, least_cells) + _count(unclear | unseen)
    return Patches(
        area_cm2=_count(damaged) * step_mm**2 / 100,
        uncertainty_cm2=cells * step_mm**2 / 100,
        clusters=len(found.centres),
        outlines=_outlines(damaged, pixels.shape),
        doubt=" ".join(_doubts(frames, lighting, darker, damaged, unclear, unseen)),
    )


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _disc(diameter: float) -> NDArray[np.uint8]:
    reach = max(round(diameter / 2 - 0.5), 1)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    return np.asarray(x * x + y * y <= (reach + 0.3) ** 2, np.uint8)


def _grown(mask: Mask, diameter: float) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), _disc(diameter)) > 0)


def _vote(mask: Mask, diameter: float) -> Mask:
    """A cell keeps its label if some round window that holds it is unanimous."""
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _disc(diameter)) > 0)


def _without_cracks(light: Image, step_mm: float, either_way: bool) -> Image:
    """The vote, taken at every level at once: dark lines narrower than the window go, outlines stay.

    A majority would not do, as dense cracks cover more than half of a window.
    """
    window = _disc(WINDOW_MM / step_mm)
    ring = np.ones((3, 3), np.uint8)
    ring[1, 1] = 0
    unspecked = np.minimum(light, cv2.dilate(light, ring))  # one hot pixel must not veto its window
    choices = [cv2.morphologyEx(unspecked, cv2.MORPH_CLOSE, window)]
    if either_way:  # cracks differ in depth, so the laminate between them is the smoother of the two sides
        choices.append(cv2.morphologyEx(np.maximum(light, cv2.erode(light, ring)), cv2.MORPH_OPEN, window))
        choices.sort(key=lambda side: percentile(np.abs(side - smoothed(side, WINDOW_MM / step_mm)), 50))
    return np.asarray(choices[0], np.float32)


def _lighting(frames: Comparison, darker: bool) -> Lighting:
    step_mm = frames.step_mm
    ratio = filled(frames.ratio)
    ratio = np.maximum(ratio, np.float32(0.02 * percentile(ratio, 90)))
    noise = noise_of(np.log(ratio))
    # A Gaussian of width σ divides the noise by 2σ√π.
    ratio = smoothed(ratio, min(max(noise / QUIET / 3.5, 0.3), max(WINDOW_MM / 4 / step_mm, 0.6)))
    light = np.log(ratio) if darker else -np.log(ratio)

    holder = _vote(np.isnan(frames.ratio) & ~frames.unread, OPAQUE_MM / step_mm)
    too_high, too_low = (frames.healthy_clipped, frames.clipped)[:: 1 if darker else -1]
    trusted = ~(holder | frames.unread | frames.unpaired | too_high | too_low)
    if _count(trusted) < NOTABLE_SHARE * trusted.size:
        trusted = np.ones_like(trusted)
    even = _without_cracks(
        np.where(trusted, light, filled(np.where(trusted, light, np.nan))), step_mm, not darker
    )
    tilt = _tilt(np.where(trusted, even, np.nan), step_mm)
    lamp = _brightest_level((even - tilt)[trusted])
    light = light - tilt - np.float32(lamp)
    # Where the scan is saturated it has lost no light, and where both scans are it has gained none.
    light[holder | (frames.clipped if darker else frames.clipped & frames.healthy_clipped)] = 0
    light = np.where(too_high, np.minimum(light, 0), light)
    return Lighting(_without_cracks(light, step_mm, not darker), lamp, min(noise, QUIET))


def _tilt(light: Image, step_mm: float) -> Image:
    """The plane by which the lamp has changed. Outlines are few, so they do not move the median slope."""
    lag = max(round(WINDOW_MM / step_mm), 1)
    down = percentile(light[lag:] - light[:-lag], 50, default=0.0) / lag
    along = percentile(light[:, lag:] - light[:, :-lag], 50, default=0.0) / lag
    rows, columns = (np.arange(side, dtype=np.float32) - side / 2 for side in light.shape)
    return np.asarray(down * rows[:, None] + along * columns, np.float32)


def _brightest_level(values: Image) -> float:
    """The highest level that many cells share: the sound laminate, however little of it is left."""
    values = values[:: values.size // 20_000 | 1]
    level = percentile(values, 100 * (1 - NOTABLE_SHARE / 2))
    for _ in range(4):
        level = percentile(values[np.abs(values - level) < SPREAD], 50, default=level)
    return level


def _distances(mask: Mask, step_mm: float) -> tuple[Image, Image]:
    """From the outline in mm: inside the mask, and outside it."""
    inside, outside = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (mask, ~mask))
    return np.minimum(inside, 1e6) * np.float32(step_mm), np.minimum(outside, 1e6) * np.float32(step_mm)


def _depth(light: Image, dark: Mask, darker: bool, step_mm: float) -> Image:
    """From 0 at the sound level nearby to 1 at the damaged level nearby. Blur mixes light, not logarithms."""
    if not dark.any():
        return np.zeros_like(light)
    inside, outside = _distances(dark, step_mm)
    linear = np.exp(light) if darker else -np.exp(-light)

    def nearby(where: Mask, otherwise: Mask) -> Image:
        usual = percentile(linear[where if where.any() else otherwise], 50, default=1.0 if darker else -1.0)
        total, weight = (smoothed(part, RIM_MM[1] / step_mm) for part in (linear * where, where))
        return np.asarray((total + 1e-3 * usual) / (weight + 1e-3), np.float32)

    damage = nearby((inside > RIM_MM[0] + step_mm) & (inside < RIM_MM[1] + 2 * step_mm), dark)
    sound = nearby((outside > RIM_MM[0]) & (outside < RIM_MM[1] + 2 * step_mm), ~dark)
    depth = (sound - linear) / np.maximum(sound - damage, -FAINT / 2)
    # The clusters have found the region; this only moves its outline.
    settled = (np.maximum(inside, outside) > RIM_MM[1] / 2 + step_mm) & ((light < DAMAGED) | ~dark)
    return np.asarray(np.where(settled, dark, depth), np.float32)


def _real_steps(light: Image, dark: Mask, step_mm: float) -> tuple[Mask, Mask]:
    """The pieces that are dark enough and end in a step, and the others, which may be shade or cracks."""
    if not dark.any():
        return dark, dark
    count, pieces = cv2.connectedComponents(dark.view(np.uint8))
    inside, outside = _distances(dark, step_mm)
    owner = filled(np.where(dark, pieces, np.nan).astype(np.float32)).astype(np.intp)

    def mean(where: Mask, otherwise: NDArray[Any] | float) -> NDArray[Any]:
        sizes = np.bincount(owner[where], minlength=count)
        return np.where(
            sizes > 0, np.bincount(owner[where], light[where], count) / np.maximum(sizes, 1), otherwise
        )

    near, far = RIM_MM[0], RIM_MM[1] + step_mm
    level = mean(inside > near, mean(dark, 0.0))
    step = mean((inside > near) & (inside < far), level) - mean((outside > near) & (outside < far), 0.0)
    real = (level < DAMAGED) & (step < SHARPNESS * np.maximum(level, DEEP))
    return dark & real[pieces], dark & ~real[pieces]


def _outlines(damaged: Mask, shape: tuple[int, ...]) -> tuple[NDArray[np.float64], ...]:
    """Through the outermost damaged pixels of the scan, or of a copy at most four times finer than the cells."""
    height, width = (min(side, 4 * cells) for side, cells in zip(shape, damaged.shape, strict=True))
    if not damaged.any():
        return ()
    fine = cv2.resize(damaged.view(np.uint8) * np.uint8(255), (width, height)) > 127
    contours, _ = cv2.findContours(fine.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    zoom = ((shape[1] - 1) / (width - 1), (shape[0] - 1) / (height - 1))
    tolerance = 0.4 * width / damaged.shape[1]
    return tuple(cv2.approxPolyDP(line, tolerance, True).reshape(-1, 2) * np.array(zoom) for line in contours)


def _doubts(
    frames: Comparison, lighting: Lighting, darker: bool, damaged: Mask, unclear: Mask, unseen: Mask
) -> list[str]:
    doubts = []
    way, other_way = ("darker", "brighter") if darker else ("brighter", "darker")
    file_steps = round(lighting.lamp / SCALE_STEP) if abs(lighting.lamp) > 0.75 * SCALE_STEP else 0
    lamp = lighting.lamp - file_steps * SCALE_STEP
    if frames.zoom is None and (frames.texture > SPREAD / 2 or file_steps):
        doubts.append(
            "The scan's texture does not match the healthy scan's. Check that the light was on, that it is "
            "the same coupon, and that it has moved by less than 6 mm."
        )
    if frames.zoom is not None and abs(frames.zoom - 1) > LARGEST_ZOOM:
        doubts.append(
            f"The coupon appears {frames.zoom:.2f} times as large as in the healthy scan, so the scale has "
            "changed. Check the camera's distance."
        )
    if lamp < DIMMEST_LAMP and not (file_steps and damaged.any()):
        doubts.append(
            f"Even the soundest part is {math.exp(-lamp):.1f} times {way} than the healthy scan. Either the "
            "light has changed or the whole frame is delaminated. Check the lamp and the overlay."
        )
    if abs(lamp + percentile(lighting.light[damaged], 50)) < SPREAD:
        doubts.append(
            f"The part taken as damage is as bright as in the healthy scan, and the rest is {other_way}. "
            "Check specimen.appears, and the lamp."
        )
    if (share := max(frames.clipped.mean(), frames.healthy_clipped.mean())) > 0.7:
        doubts.append(f"{share:.0%} of the scan or of the healthy scan is saturated. Lower the exposure.")
    if unclear.mean() > NOTABLE_SHARE:
        doubts.append(
            f"{unclear.mean():.0%} of the frame is {way}, but too faintly or gradually to be counted as "
            "delamination. Check the overlay and the lighting."
        )
    if unseen.mean() > NOTABLE_SHARE:
        doubts.append(f"{unseen.mean():.0%} of the frame was not read, or is ignored, and may hide damage.")
    return doubts
