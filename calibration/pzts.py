"""The two PZTs: opaque discs or squares of one size, on the coupon."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from calibration.edges import Line
from calibration.errors import CalibrationError
from calibration.gauge import Gauge
from calibration.picture import Floats, Picture

LEAST_SIZE_MM = 2.4  # smaller dark spots are ink or solder
LARGEST_SHARE = 0.75  # of the coupon's width
LEAST_FILL = 0.55  # of its bounding box: a disc fills 0.79, and solder enlarges the box
MOST_BLOBS = 12  # the broadest are paired; ink spots may be many
WIRE_MM = 1.5  # anything thinner is a wire or a pen line
RIM_SHARE = 0.08  # of the width, at each edge, is left out of the search
SAMPLES_ACROSS = 64
THRESHOLDS = (0.06, 0.12, 0.22, 0.35, 0.5)  # of the laminate's level: one lies between opaque and the insert
OPAQUE = 0.14  # of the laminate's level: the most that the middle of a PZT lets through
CORE_SHARE = 0.3  # of a PZT is that dark despite the blur; an ink dot is darkest at one point only
MAX_MISMATCH = 1.5  # between two PZTs' sizes, and between one's length and breadth, with solder and blur
MAX_DISTORTION = 1.15  # blur and glue change a fitted outline's proportions by less
RAYS = 64
RAY_STEP_MM = 0.1
BLURRED_WEIGHT = 0.07  # of a ray that leaves the PZT into other laminate than most do
ROUND_WEIGHT = 0.2  # of the guess that a PZT is as long as it is broad, beside one ray's
TWIN_WEIGHT = 2.5  # and of the guess that it is shaped like the other
OTHER_LAMINATE = 0.25  # levels that differ by this share belong to insert and laminate, not to glue
MAX_SIGMA_MM = 0.5  # an inner edge that is less sure than this is not pinned down

WHAT_TO_DO = "Widen the scan, or set manual.pzt_edges_px or calibration.mm_per_px."


class Blob(NamedTuple):
    """A dark spot. Its sides are in the picture's columns."""

    left: float
    right: float
    across_mm: float
    breadth_mm: float
    cut: bool  # by the frame or by unread points, so its length is unknown
    threshold: float
    core: float  # its opaque area over its area at `threshold`


class Pzt(NamedTuple):
    """In the coordinates of the gauge that it was fitted in."""

    inner_mm: Floats  # the middle of its inner edge
    sigma_mm: float
    outline_mm: Floats
    level: float  # of its opaque middle
    aspect: float  # its length over its breadth


class _Outline(NamedTuple):
    centre: Floats
    outward: int  # the way along the gauge that leads out of it
    points: Floats  # from the centre
    weights: Floats
    level: float


def find_blobs(picture: Picture, edges: tuple[Line, Line], gap_mm: float, width_mm: float) -> list[Blob]:
    """The likeliest pair of PZTs, left one first; or the best single one; or none."""
    pairs, singles = [], []
    for blobs in _dark_spots(picture, edges, gap_mm, width_mm):
        # Alone, a blob has no twin to vouch for it, so it must be more plainly opaque.
        singles += [blob for blob in blobs if 2 * CORE_SHARE < blob.core < 1]
        broadest = sorted(blobs, key=lambda blob: -blob.breadth_mm)[:MOST_BLOBS]
        pairs += [(_pair_score(*pair, gap_mm), pair) for pair in itertools.combinations(sorted(broadest), 2)]
    if pairs and max(pairs)[0] > 0:
        return list(max(pairs)[1])
    return sorted(singles, key=lambda blob: blob.breadth_mm)[-1:]


def _dark_spots(
    picture: Picture, edges: tuple[Line, Line], gap_mm: float, width_mm: float
) -> Iterator[list[Blob]]:
    """The compact spots of a PZT's size between the edges, at each threshold in turn."""
    columns = np.arange(picture.values.shape[1], dtype=float)
    shares = np.linspace(RIM_SHARE, 1 - RIM_SHARE, SAMPLES_ACROSS)[:, None]
    rows = (1 - shares) * edges[0].at(columns) + shares * edges[1].at(columns)
    values = picture.sample(np.broadcast_to(columns, rows.shape), rows)[0]
    unread = np.isnan(values)
    if unread.all():
        return
    laminate = float(np.percentile(values[~unread][::7], 75))
    row_mm = width_mm * float(shares[1, 0] - shares[0, 0])
    column_mm = 2 * gap_mm / len(columns)  # not known yet, but hardly more than this
    wire = np.ones((round(WIRE_MM / row_mm) | 1, round(WIRE_MM / column_mm) | 1), np.uint8)
    smooth = cv2.medianBlur(np.where(unread, laminate, values).astype(np.float32), 3)
    smooth = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, wire)
    darkest = float(smooth.min())
    opaque = smooth < darkest + OPAQUE * (laminate - darkest)
    unread = np.pad(unread, ((0, 0), (2, 2)), constant_values=True)

    for share in THRESHOLDS:
        threshold = darkest + share * (laminate - darkest)
        dark = smooth < threshold
        blobs = []
        for x, y, length, breadth, area in cv2.connectedComponentsWithStats(dark.view(np.uint8))[2][
            1:
        ].tolist():
            breadth_mm, box = breadth * row_mm, np.s_[y : y + breadth, x : x + length]
            if (
                not LEAST_SIZE_MM <= breadth_mm <= LARGEST_SHARE * width_mm
                or area < LEAST_FILL * length * breadth
            ):
                continue
            if (core := np.count_nonzero(opaque[box]) / area) >= CORE_SHARE:
                middle = y + float(np.nonzero(dark[box])[0].mean())
                cut = bool(unread[round(middle), [x, x + length + 3]].any())
                across_mm = RIM_SHARE * width_mm + middle * row_mm
                blobs.append(Blob(x - 0.5, x + length - 0.5, across_mm, breadth_mm, cut, threshold, core))
        yield blobs


def _pair_score(left: Blob, right: Blob, gap_mm: float) -> float:
    """Large, alike, and as long as they are broad at the scale that their distance implies. Else 0."""
    if right.left <= left.right:
        return 0.0
    step_mm = gap_mm / (right.left - left.right)
    ratios = [(left.breadth_mm / right.breadth_mm) ** (0.5 if left.cut or right.cut else 1)]
    for blob in (left, right):
        ratio = (blob.right - blob.left) * step_mm / blob.breadth_mm
        ratios.append(max(ratio, 1) if blob.cut else ratio)
    mismatches = np.abs(np.log(ratios))
    if mismatches.max() > math.log(MAX_MISMATCH):
        return 0.0
    return min(left.breadth_mm, right.breadth_mm) * math.exp(-2 * float(mismatches.sum()))


def fit_pzts(gauge: Gauge, blobs: list[Blob]) -> list[Pzt]:
    """The outlines of the PZTs at the two ends of a rough gauge. Wires and solder are outliers to the fit.

    Where the insert's end or a young front runs close by, an outline is blurred into it. That part then
    follows from the rest, and from the proportions of the other PZT.
    """
    outlines = [_trace_outline(gauge, blob, outward) for blob, outward in zip(blobs, (-1, 1), strict=True)]
    fitted, aspect = {}, (1.0, ROUND_WEIGHT)
    for index in sorted((0, 1), key=lambda index: -outlines[index].weights.sum()):
        fitted[index] = _fit_pzt(gauge, outlines[index], aspect)
        aspect = (fitted[index].aspect, ROUND_WEIGHT if blobs[index].cut else TWIN_WEIGHT)
    return [fitted[0], fitted[1]]


def _fit_pzt(gauge: Gauge, outline: _Outline, aspect: tuple[float, float]) -> Pzt:
    facing = -outline.outward * outline.points[:, 0] > np.abs(outline.points[:, 1])
    hidden = CalibrationError(f"A PZT's inner edge is hidden or was not read. {WHAT_TO_DO}")
    if np.count_nonzero(facing) < RAYS // 10:
        raise hidden
    fits = [_fit_shape(outline, power, aspect) for power in (2, 30)]
    shape, covariance, _, power = min(fits, key=lambda fit: fit[2])
    to_inner = np.array([1, 0, -outline.outward, 0])
    # Sampling and glue shift a blurred edge by a share of a step.
    sigma_mm = math.hypot(math.sqrt(to_inner @ covariance @ to_inner), 0.08 * gauge.step_mm[0], 0.04)
    if sigma_mm > MAX_SIGMA_MM or shape[3] < LEAST_SIZE_MM / 2:
        raise hidden
    rays = _directions()
    points = rays / np.linalg.norm(rays, power, axis=1, keepdims=True) * shape[2:] + shape[:2]
    inner = np.array([to_inner @ shape, shape[1]])
    return Pzt(outline.centre + inner, sigma_mm, outline.centre + points, outline.level, shape[2] / shape[3])


def doubt(near: Pzt, far: Pzt) -> str:
    """Why two whole outlines may not be those of PZTs in a rightly scaled gauge, or nothing."""
    stretch = np.log([near.aspect, far.aspect])
    lengths = np.log([np.ptp(pzt.outline_mm[:, 0]) for pzt in (near, far)])
    if max(stretch.min(), -stretch.max(), np.ptp(lengths) / 2) < math.log(MAX_DISTORTION):
        return ""
    return (
        "The PZTs do not come out as like discs or squares. Check specimen.pzt_gap_mm and width_mm, "
        "and the edges on the overlay; or set manual.pzt_edges_px."
    )


def _directions() -> Floats:
    angles = np.arange(RAYS) * math.tau / RAYS
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _trace_outline(gauge: Gauge, blob: Blob, outward: int) -> _Outline:
    """Where rays from the blob's middle are half way up to the level just outside it."""
    radius, threshold = blob.breadth_mm / 2, blob.threshold
    centre = np.array([(outward > 0) * gauge.gap_mm + outward * radius, blob.across_mm])
    rays, radii = _directions(), np.arange(0, 1.5 * radius + 4, RAY_STEP_MM)
    profiles = gauge.sample(centre[0] + rays[:, :1] * radii, centre[1] + rays[:, 1:] * radii)[0]
    core = profiles[:, radii < 0.6 * radius]
    opaque = float(np.median(core[core < threshold])) if (core < threshold).any() else threshold
    profiles = profiles - opaque
    each = np.arange(RAYS)

    def crossing(levels: Floats) -> Floats:
        first = ((profiles > levels[:, None]) & (radii > 0.5 * radius)).argmax(axis=1)
        below, above = profiles[each, first - 1], profiles[each, first]
        rise = np.where((first > 0) & (below <= levels), above - below, np.nan)
        return np.asarray(first - (above - levels) / rise)

    def level_at(places: Floats) -> Floats:
        index = np.clip(np.nan_to_num(places).round().astype(int), 0, len(radii) - 1)
        return np.where(np.isnan(places), np.nan, profiles[each, index])

    places = crossing(np.full(RAYS, threshold - opaque))
    reach = 1.5 / RAY_STEP_MM
    for _ in range(3):
        # Two standard deviations of the blur out, the level is the glue's or laminate's that meets the PZT.
        outside = level_at(places + reach)
        places = crossing(outside / 2)
        blurs = places - crossing(0.16 * outside)
        reach = 2.2 * float(np.median(blurs[blurs > 0])) if (blurs > 0).any() else reach
    # Where the laminate changes within the blur, the level at the PZT itself is one of the two, or between.
    around = level_at(places + 2 * reach)
    usual = np.median(around[around > 0]) if (around > 0).any() else np.nan
    blurred = np.abs(around - usual) > OTHER_LAMINATE * usual
    places = np.where(blurred, (places + crossing(np.full(RAYS, usual / 2))) / 2, places)
    found = ~np.isnan(places)
    points = rays[found] * places[found, None] * RAY_STEP_MM
    return _Outline(centre, outward, points, np.where(blurred, BLURRED_WEIGHT, 1.0)[found], opaque)


def _fit_shape(
    outline: _Outline, power: int, aspect: tuple[float, float]
) -> tuple[Floats, Floats, float, int]:
    """A superellipse (round at power 2, square at a high one): centre and half-axes, covariance, misfit.

    `aspect` is the expected ratio of the half-axes, and its weight beside that of one point.
    """
    points = outline.points
    radius = float(np.median(np.linalg.norm(points, power, axis=1)))
    shape = np.array([0, 0, radius, radius])
    prior = np.array([0, 0, 1, -aspect[0]]) * aspect[1]
    for least_spread in np.geomspace(0.5, 0.02, 8):  # outliers are cut off by degrees, as the fit settles
        scaled = (points - shape[:2]) / shape[2:]
        norm = np.linalg.norm(scaled, power, axis=1, keepdims=True) + 1e-9
        normals = np.sign(scaled) * np.abs(scaled / norm) ** (power - 1)
        jacobian = np.hstack([normals, normals * scaled])
        residuals = (norm[:, 0] - 1) * math.sqrt(shape[2] * shape[3])
        spread = max(1.48 * float(np.median(np.abs(residuals))), least_spread)
        weighted = jacobian.T * outline.weights / (1 + (residuals / (2 * spread)) ** 2) ** 2
        inverse = np.linalg.inv(weighted @ jacobian + np.outer(prior, prior) + 1e-6 * np.eye(4))
        shape += inverse @ (weighted @ residuals - prior * (prior @ shape))
        shape[2:] = np.maximum(shape[2:], radius / 4)
    # Neighbouring rays share pixels, so about every other one is independent.
    return shape, 2 * spread**2 * inverse, float(np.minimum(np.abs(residuals), 0.5).mean()), power
