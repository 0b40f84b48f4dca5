"""The outlines of the PZTs, traced along rays from their middles."""

from typing import NamedTuple

import numpy as np

from calibration.gauge import Gauge
from calibration.picture import Floats

RAYS = 64
RAY_STEP_MM = 0.1
FOOT = 0.2  # of the laminate's level: darker than glue, so that the rays are lined up on the PZT itself
SEARCH_MM = 2.5  # either side of that foot is searched for the PZT's edge
LEAST_RISE = 0.3  # of the steepest: the rim of dark glue may be a larger step than the PZT's
EASING = 0.9  # a rise whose slope falls to this share has passed its middle
OTHER_LAMINATE = 0.25  # levels that differ by this share belong to insert and laminate, not to glue
BLURRED_WEIGHT = 0.4  # of a ray that leaves the PZT into other laminate than most do

_ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


class Spot(NamedTuple):
    """Roughly where a PZT is, in a gauge's coordinates."""

    centre: Floats
    half: Floats  # its length and breadth
    threshold: float  # it is darker than this


class Outline(NamedTuple):
    spot: Spot
    points: Floats  # from the spot's centre
    weights: Floats
    level: float  # of its opaque middle
    reach_mm: float  # of the blur, beyond the edge


class _Rays:
    """The light above a PZT's own level, along each ray. Places count in steps of RAY_STEP_MM."""

    def __init__(self, gauge: Gauge, spot: Spot) -> None:
        radii = np.arange(0, 1.5 * spot.half.max() + 4, RAY_STEP_MM)
        light = gauge.sample(*(spot.centre[:, None, None] + DIRECTIONS.T[:, :, None] * radii))[0]
        core = light[:, radii < 0.6 * spot.half.min()]
        self.opaque = _median(core[core < spot.threshold], spot.threshold)
        self.light = light - self.opaque
        beyond = _median(light[:, np.abs(radii - spot.half.max() - 2) < 1], spot.threshold)
        feet = self.crossing(np.full(RAYS, FOOT * (beyond - self.opaque)))
        # Its neighbours place each ray: lined up on its own noise, it would seem to rise steeply just there.
        self.feet = _medians(np.column_stack([np.roll(feet, shift) for shift in (-2, -1, 1, 2)]))

    def crossing(self, levels: Floats) -> Floats:
        """The place that best parts the points under a level from those over it, whatever the noise."""
        excess = np.minimum(self.light - levels[:, None], 2 * levels[:, None])
        last = np.where(np.isnan(excess), 0, excess).cumsum(axis=1)[:, :-1].argmin(axis=1)
        below, above = self.light[np.arange(RAYS), [last, last + 1]]
        rise = np.where((last > 0) & (below <= levels) & (above > levels), above - below, np.nan)
        return np.asarray(last + (levels - below) / rise)

    def at(self, places: Floats) -> Floats:
        known = ~np.isnan(places)
        index = np.where(known, places, 0).round().clip(0, self.light.shape[1] - 1).astype(int)
        return np.where(known, self.light[np.arange(RAYS), index], np.nan)


def trace(gauge: Gauge, spots: list[Spot]) -> list[Outline]:
    """Where the rays of each spot are half way up to the glue or laminate that meets the PZT."""
    fans = [_Rays(gauge, spot) for spot in spots]
    offsets = np.arange(-SEARCH_MM, SEARCH_MM, RAY_STEP_MM) / RAY_STEP_MM
    # One beam blurs both, so the PZT in the better light speaks for the one on the dark insert.
    profile = np.nansum([_medians(rays.at(rays.feet + offsets[:, None])) for rays in fans], axis=0)
    steepest, reach = _first_rise(profile)
    reach = max(reach, max(gauge.step_mm) / RAY_STEP_MM)
    return [_outline(*each, offsets[steepest], reach) for each in zip(spots, fans, strict=True)]


def _first_rise(profile: Floats) -> tuple[int, float]:
    """Where a profile first rises most steeply, and how much further that rise goes on.

    A second rise is the rim of the glue. The blur is judged on the dark side, which glue does not change.
    """
    slope = np.convolve(np.gradient(profile), [1, 2, 3, 2, 1], "same")
    steepest = np.maximum.accumulate(np.where(profile > FOOT / 2 * profile.max(), slope, 0))
    eases = (slope < EASING * steepest) & (steepest >= LEAST_RISE * slope.max())
    eased = int(np.append(eases, True).argmax())
    peak = int(steepest[: eased + 1].argmax())
    # Half a bell curve's area is 1.25 times its height times its standard deviation.
    blur = np.trapezoid(slope[: peak + 1]) / (1.25 * slope[peak]) if slope[peak] > 0 else 0
    next_rise = eased + np.append(np.diff(slope[eased:]) > 0, True).argmax()
    return peak, min(2.2 * float(blur), float(next_rise - peak))


def _outline(spot: Spot, rays: _Rays, offset: float, reach: float) -> Outline:
    places = rays.feet + offset
    for _ in range(2):
        outside = rays.at(places + reach)
        places = rays.crossing(outside / 2)
    # Where the laminate changes within the blur, the level at the PZT itself is one of the two, or between.
    around = rays.at(places + 2 * reach)
    blurred = np.abs(around / _median(around[around > 0]) - 1) > OTHER_LAMINATE
    usual = _median(rays.at(places + reach)[~blurred])
    places = np.where(blurred, (places + rays.crossing(np.full(RAYS, usual / 2))) / 2, places)
    found = ~np.isnan(places)
    points = DIRECTIONS[found] * places[found, None] * RAY_STEP_MM
    weights = np.where(blurred, BLURRED_WEIGHT, 1.0)[found]
    return Outline(spot, points, weights, rays.opaque, reach * RAY_STEP_MM)


def _median(values: Floats, otherwise: float = np.nan) -> float:
    values = values[~np.isnan(values)]
    return float(np.median(values)) if values.size else otherwise


def _medians(rows: Floats) -> Floats:
    """Each row's median, leaving out NaN. np.nanmedian is slow, and warns of a row that is all NaN."""
    read, ordered = np.count_nonzero(~np.isnan(rows), axis=1), np.sort(rows, axis=1)
    return np.asarray(ordered[np.arange(len(rows)), [(read - 1) // 2, read // 2]].mean(axis=0))
