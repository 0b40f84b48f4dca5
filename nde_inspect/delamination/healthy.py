"""A scan laid over the healthy one: the share of its light that each point still passes."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]
Mask = NDArray[np.bool_]

FINEST_MM = 0.1  # still shows the sound laminate between the densest cracks
MOST_POINTS = 1_000_000  # a larger field is compared at a coarser step
LEAST_SIDE_MM = 5.0
CLIPPED_SHARE = 0.002  # more readings than this at the very top level: the detector was saturated
OPAQUE = 0.15  # of the usual light: a mark, a sensor or the holder, through which no damage can show
LEAST_SIGNAL = 3.0  # times the noise; a frame of noise alone stays below

TEXTURE_MM = 0.2  # the step at which the weave is matched
TILE_MM = 7.0  # holds enough weave to be unique, yet hardly changes when turned by a few degrees
REACH_MM = 6.0  # how far a coupon put back by hand may have moved
TILES = (4, 8)  # across and along the frame
AGREEMENT = 1.2  # steps within which a tile must agree with the common movement
LEAST_AGREEING = 0.25  # of the tiles; unrelated frames reach about 0.12


class PatchError(ValueError):
    """The scan cannot be compared with the healthy one. The message is for the operator."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """On a grid of square cells that covers the scan's frame."""

    step_mm: float
    ratio: Image  # the scan over the healthy scan; NaN where the scan is unread or the coupon opaque
    unread: Mask
    unpaired: Mask  # the healthy scan does not show this place, and its mean light stands in
    clipped: Mask  # the scan is saturated, so the ratio is too low
    healthy_clipped: Mask  # the healthy scan is, so the ratio is too high
    zoom: float | None  # the scan's magnification over the healthy one's; None if they could not be matched
    texture: float  # relative scatter of the healthy scan over areas as large as a small patch


def compare_frames(pixels: NDArray[Any], healthy: NDArray[Any], mm_per_px: tuple[float, float]) -> Comparison:
    """`mm_per_px` is the step between columns and between rows."""
    if pixels.shape != healthy.shape:
        sizes = [" × ".join(map(str, frame.shape[::-1])) for frame in (pixels, healthy)]
        raise PatchError(
            f"The scan has {sizes[0]} pixels and the healthy scan {sizes[1]}. Scan the same field at the "
            "same step, or set specimen.healthy_scan to a scan of this size."
        )
    field_mm = (pixels.shape[1] * mm_per_px[0], pixels.shape[0] * mm_per_px[1])
    if min(field_mm) < LEAST_SIDE_MM or min(pixels.shape) < 8:
        raise PatchError(
            f"The frame, {field_mm[0]:.3g} × {field_mm[1]:.3g} mm in {pixels.shape[1]} × {pixels.shape[0]} "
            "pixels, is too small to show a patch. Check calibration.mm_per_px, or scan a larger field."
        )
    step_mm = max(FINEST_MM, min(mm_per_px), math.sqrt(field_mm[0] * field_mm[1] / MOST_POINTS))
    size = (max(round(field_mm[0] / step_mm), 8), max(round(field_mm[1] / step_mm), 8))
    scan, clipped = _on_grid(pixels, size, "the scan")
    before, was_clipped = _on_grid(healthy, size, "the healthy scan")
    if np.nanmin(scan) == np.nanmax(scan):
        raise PatchError("The scan is blank: every point reads the same. Check the light and the exposure.")

    usual = smoothed(filled(before), TILE_MM / 2 / step_mm)
    texture = float(np.std(np.log(smoothed(_lit(before), 1 / step_mm) / _lit(usual))))
    move = _movement(scan, before, step_mm)
    if move is not None:
        inside = _moved(np.ones_like(before), move, cv2.BORDER_CONSTANT) > 0.5
        before = np.where(inside, _moved(before, move), np.float32(np.nan))
        was_clipped, usual = _moved(was_clipped, move) * inside, _moved(usual, move)
    unpaired = np.isnan(before)
    before = np.where(unpaired, usual, before)
    opaque = before <= OPAQUE * percentile(before[was_clipped < 0.5], 75, default=0.0)
    return Comparison(
        step_mm=math.sqrt(field_mm[0] * field_mm[1] / scan.size),
        ratio=scan / np.where(opaque, np.float32(np.nan), before),
        unread=np.isnan(scan),
        unpaired=unpaired,
        clipped=clipped > 0.5,
        healthy_clipped=was_clipped > 0.5,
        zoom=None if move is None else math.sqrt(abs(np.linalg.det(move[:, :2]))),
        texture=texture,
    )


def percentile(values: NDArray[Any], rank: float, default: float = math.nan) -> float:
    """Of an even sample of the finite values."""
    sample = values.ravel()[:: values.size // 20_000 | 1]
    sample = sample[np.isfinite(sample)]
    return float(np.percentile(sample, rank)) if sample.size else default


def smoothed(image: NDArray[Any], sigma: float) -> Image:
    """A Gaussian blur whose cost does not grow with its width."""
    height, width = image.shape
    shrink = int(sigma / 2)
    if shrink < 2:
        return np.asarray(cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma), np.float32)
    small = resized(image, (max(width // shrink, 1), max(height // shrink, 1)))
    return resized(cv2.GaussianBlur(small, (0, 0), sigma / shrink), (width, height))


def resized(image: NDArray[Any], size: tuple[int, int]) -> Image:
    how = cv2.INTER_AREA if size[0] <= image.shape[1] and size[1] <= image.shape[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(np.asarray(image, np.float32), size, interpolation=how), np.float32)


def filled(image: Image) -> Image:
    """With each NaN replaced by the nearest number."""
    gaps = np.isnan(image)
    if not gaps.any() or gaps.all():
        return np.nan_to_num(image)
    _, nearest = cv2.distanceTransformWithLabels(gaps.view(np.uint8), cv2.DIST_L2, 3, labelType=1)
    return np.asarray(image[~gaps][nearest - 1], np.float32)


def noise_of(image: Image) -> float:
    """The scatter of single points, from a second difference that straight cracks and edges hardly move."""
    twist = np.diff(np.diff(image, 2, axis=0), 2, axis=1)
    return percentile(np.abs(twist), 50, default=0.0) / 0.6745 / 6


def _on_grid(frame: NDArray[Any], size: tuple[int, int], name: str) -> tuple[Image, Image]:
    """The mean reading in each cell (NaN if there is none), and the share of it that is saturated."""
    # Four readings a side are enough for a cell's mean, so a photograph is never copied whole.
    down, along = max(frame.shape[0] // (4 * size[1]), 1), max(frame.shape[1] // (4 * size[0]), 1)
    with np.errstate(over="ignore"):
        values = frame[down // 2 :: down, along // 2 :: along].astype(np.float32)
    read = np.isfinite(values)
    if np.count_nonzero(read) < read.size / 2:
        raise PatchError(f"Only {read.mean():.0%} of {name} was read. Scan the whole field again.")
    if read.all():
        cells = resized(values, size)
    else:
        values[~read] = 0
        weight = resized(read, size)
        cells = resized(values, size) / np.where(weight > 0.3, weight, np.float32(np.nan))
    if not percentile(cells, 75) > LEAST_SIGNAL * noise_of(cells):
        raise PatchError(f"{name.capitalize()} is dark, or nothing but noise. Check that the light was on.")
    top = values == values.max()
    saturated = np.count_nonzero(top) > CLIPPED_SHARE * top.size + 4
    return cells, resized(top, size) if saturated else np.zeros_like(cells)


def _lit(image: Image) -> Image:
    """Without gaps, and positive."""
    return np.maximum(filled(image), np.float32(OPAQUE * percentile(image, 75)))


def _moved(image: Image, move: NDArray[Any], border: int = cv2.BORDER_REPLICATE) -> Image:
    return np.asarray(cv2.warpAffine(image, move, image.shape[::-1], borderMode=border), np.float32)


def _movement(scan: Image, healthy: Image, step_mm: float) -> NDArray[Any] | None:
    """The 2 × 3 map from the healthy scan's cells to the scan's, trying the coupon turned over as well."""
    height, width = scan.shape
    shrink = max(round(TEXTURE_MM / step_mm), 1)
    now, before = (_weave(frame, shrink, step_mm) for frame in (scan, healthy))
    for flip_x, flip_y in ((1, 1), (-1, -1), (-1, 1), (1, -1)):
        pairs = _matches(now, np.ascontiguousarray(before[::flip_y, ::flip_x]), step_mm * shrink)
        if len(pairs) < 4:
            return None
        origin, target = ((pairs[:, i] + 0.5) * shrink - 0.5 for i in (0, 1))
        move, agree = cv2.estimateAffinePartial2D(origin, target, ransacReprojThreshold=AGREEMENT * shrink)
        if move is not None and agree.sum() >= max(LEAST_AGREEING * len(pairs), 6):
            last_x, last_y = width // shrink * shrink - 1, height // shrink * shrink - 1
            flip = [[flip_x, 0, last_x * (flip_x < 0)], [0, flip_y, last_y * (flip_y < 0)], [0, 0, 1]]
            return np.asarray(move @ np.array(flip))
    return None


def _weave(frame: Image, shrink: int, step_mm: float) -> Image:
    """Fine texture alone, with new cracks and outlines held to the strength of the rest."""
    height, width = (side // shrink for side in frame.shape)
    level = np.log(resized(_lit(frame)[: height * shrink, : width * shrink], (width, height)))
    detail = level - smoothed(level, max(1.5, 0.6 / step_mm / shrink))
    limit = 1.5 * percentile(np.abs(detail), 60)
    return np.asarray(np.clip(detail, -limit, limit), np.float32)


def _matches(scan: Image, healthy: Image, step_mm: float) -> NDArray[np.float64]:
    """For tiles of the healthy scan, (x, y) there and where each fits the scan best: n × 2 × 2."""
    side = min(max(round(TILE_MM / step_mm), 20), min(scan.shape) // 2)
    reach = max(round(REACH_MM / step_mm), 8)
    padded = np.pad(scan, reach)
    counts = TILES if scan.shape[0] < scan.shape[1] else TILES[::-1]
    tops, lefts = (
        np.unique(np.linspace(0, n - side, k).astype(int)) for n, k in zip(scan.shape, counts, strict=True)
    )
    pairs = []
    for top in tops:
        for left in lefts:
            tile = healthy[top : top + side, left : left + side]
            around = padded[top : top + side + 2 * reach, left : left + side + 2 * reach]
            fit = cv2.matchTemplate(around, tile, cv2.TM_CCORR)
            _, best, _, (x, y) = cv2.minMaxLoc(fit[1:-1, 1:-1])
            if best > 0:
                shift = (x + _peak(fit[y + 1, x : x + 3]), y + _peak(fit[y : y + 3, x + 1]))
                centre = np.array([left, top]) + (side - 1) / 2
                pairs.append([centre, centre + shift - reach])
    return np.array(pairs)


def _peak(three: NDArray[Any]) -> float:
    """Where the parabola through three values peaks, from 0.5 to 1.5."""
    bend = float(2 * three[1] - three[0] - three[2])
    return 1 + (min(max(float(three[2] - three[0]) / (2 * bend), -0.5), 0.5) if bend > 0 else 0)
