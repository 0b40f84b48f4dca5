"""Cleaning an image by what holds for images: noise is fine, shading is slow, and a piece is of one stuff."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from nde_inspect.clustering._pieces import average_pieces, number_pieces
from nde_inspect.clustering.data import Data, Floats, shrink

Labels = NDArray[np.int32]

SQUARE = np.ones((3, 3), np.uint8)
FIT_PIXELS = 2**16  # enough to estimate the noise and the shading
BAND_PIXELS = 2**20
DENOISER_REACH = 4  # of its two passes together, in pixels
EDGE_SIGMAS = 2.0  # the denoiser averages across differences of about this many times the noise
GRAIN = 0.18  # about the share of the noise that it leaves
UNREAD = 4.0  # far outside the values' ±1, so that the denoiser gives it no weight
SHADING_DEGREE = 2  # a tilt and a vignette; a higher degree starts to follow the subject
SHADING_ROUNDS = 3
USUAL_SHADING = 0.1  # a prior, which keeps near zero what the image leaves open
EDGE_STEPS = 3.0  # an edge is this many times as steep as the median pixel
SHADING_SETTLED = 0.02  # a round that changes the light by less than this is the last
LEAST_EXPLAINED = 0.2  # of the variance inside pieces; a fit that explains less is following the subject
MOST_LOG_SHADING = 1.1  # no pixel is brightened or dimmed more than threefold
STRAY_SIGMAS = 5.0  # a patch this far from its piece's mean is something else, and keeps its values


def clean(data: Data, draft: Callable[[Data], Labels]) -> Data:
    """Denoise, divide out the shading, and give each connected piece of a draft clustering its mean.

    A piece's mean is far more precise than a pixel, so it tells apart materials whose levels overlap.
    Overwrites `data.values`.
    """
    values = data.values
    noises = [estimate_noise(values[..., channel]) for channel in range(values.shape[2])]
    for channel, noise in enumerate(noises):
        values[..., channel] = denoise(values[..., channel], noise)
    data = replace(data, grain=GRAIN * float(np.linalg.norm(noises)))
    _correct_shading(data, draft)
    _flatten(values, number_pieces(draft(data).astype(np.int8)))
    return data


def _bands(image: Floats) -> list[slice]:
    """Runs of rows, so that a large image needs no temporary copy of its own size."""
    rows = max(BAND_PIXELS // image.shape[1], 1)
    return [slice(top, top + rows) for top in range(0, len(image), rows)]


def _flatten(values: Floats, pieces: Labels) -> None:
    """Give each piece its mean, in place, but for patches that stray far from it."""
    means = average_pieces(pieces, values)

    def squares(band: slice) -> Floats:
        offsets = values[band] - means.take(pieces[band], axis=0)
        return np.asarray(np.einsum("yxc,yxc->yx", offsets, offsets))

    sums = [(np.nansum(part), np.isfinite(part).sum()) for part in map(squares, _bands(values))]
    variance = np.divide(*np.sum(sums, axis=0))
    strays = np.empty(pieces.shape, np.uint8)
    for band in _bands(values):
        strays[band] = squares(band) > STRAY_SIGMAS**2 * variance
    cv2.morphologyEx(strays, cv2.MORPH_OPEN, SQUARE, strays)
    for band in _bands(values):
        np.copyto(values[band], means.take(pieces[band], axis=0), where=strays[band, :, None] == 0)


def estimate_noise(grey: Floats) -> float:
    """The noise's σ, from a second difference along both axes, which slopes and straight edges escape."""
    if min(grey.shape) < 3:
        return 0.0
    rows = np.arange(0, len(grey) - 2, grey.size // FIT_PIXELS + 1)
    rough = np.abs(np.diff(grey[rows] - 2 * grey[rows + 1] + grey[rows + 2], 2))
    noisy = rough[rough > 1e-6]  # saturated and unread areas say nothing of the noise
    # A drawing is flat but for its outlines. The filter's gain is 6, and a normal's median size 0.6745 σ.
    return float(np.median(noisy)) / 6 / 0.6745 if noisy.size > 0.25 * np.isfinite(rough).sum() else 0.0


def denoise(grey: Floats, noise: float) -> Floats:
    """Two passes of a bilateral filter; the first about halves the noise. NaN stays NaN."""
    if noise == 0:
        return grey
    result = np.empty_like(grey)
    for band in _bands(grey):
        top = max(band.start - DENOISER_REACH, 0)
        part = grey[top : band.stop + DENOISER_REACH]
        unread = np.isnan(part)
        smooth = np.where(unread, np.float32(UNREAD), part)
        for sigma in (noise, noise / 2):
            smooth = np.asarray(cv2.bilateralFilter(smooth, DENOISER_REACH + 1, EDGE_SIGMAS * sigma, 1.5))
        smooth[unread] = np.nan
        result[band] = smooth[band.start - top : band.stop - top]
    return result


def _correct_shading(data: Data, draft: Callable[[Data], Labels]) -> None:
    zero = (-data.offset / data.scale).astype(np.float32)
    small = shrink(data.values, FIT_PIXELS)
    if np.isnan(small).any(axis=2).all():
        return
    light = np.zeros((SHADING_DEGREE + 1, SHADING_DEGREE + 1))
    for _ in range(SHADING_ROUNDS):
        corrected = small.copy()
        _relight(corrected, zero, light)
        change = fit_shading((corrected - zero).mean(axis=2), draft(replace(data, values=corrected)))
        light += change
        if np.abs(change).max() < SHADING_SETTLED:
            break
    _relight(data.values, zero, light)


def fit_shading(grey: Floats, labels: Labels) -> NDArray[np.float64]:
    """Legendre coefficients [down, across] of the log of the light, from the slopes inside pieces.

    Each piece has a level of its own, so a real step between two pieces is not mistaken for shading.
    """
    light = np.zeros((SHADING_DEGREE + 1, SHADING_DEGREE + 1))
    # Pixels at an edge are mixtures. Under strong shading the draft misses some edges, so look for steps too.
    steps = _local_range(np.nan_to_num(grey))
    inside = (_local_range(labels.astype(np.float32)) == 0) & (labels >= 0)
    inside &= steps <= EDGE_STEPS * np.median(steps[labels >= 0])
    if not inside.any():
        return light
    pieces = number_pieces(np.where(inside, labels, -1))[inside]
    down, across = np.nonzero(np.add.outer(*[np.arange(SHADING_DEGREE + 1)] * 2) <= SHADING_DEGREE)
    rows, columns = np.nonzero(inside)
    terms = _basis(len(grey))[:, down][rows] * _basis(grey.shape[1])[:, across][columns]
    terms[:, 0] = grey[inside]  # in place of the constant term, which the pieces' levels absorb
    means = average_pieces(pieces, terms)[pieces]
    levels, within = means[:, :1], (terms - means).astype(np.float64)
    observed, slopes = within[:, 0], within[:, 1:] * levels
    fitted = np.zeros(slopes.shape[1])
    prior = np.eye(len(fitted)) / USUAL_SHADING**2
    for _ in range(3):  # a rough piece says less about the light than an even one
        squares = ((observed - slopes @ fitted) ** 2).astype(np.float32)
        variances = average_pieces(pieces, squares[:, None])[pieces] + squares.mean() / 4 + 1e-12
        weighted = slopes / variances
        fitted = np.linalg.lstsq(weighted.T @ slopes + prior, weighted.T @ observed)[0]
    before, after = (np.sum(misfit**2 / variances[:, 0]) for misfit in (observed, observed - slopes @ fitted))
    if after < (1 - LEAST_EXPLAINED) * before:
        light[down[1:], across[1:]] = fitted
    return light


def _local_range(image: Floats) -> Floats:
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, SQUARE))


def _basis(length: int) -> Floats:
    return legvander(np.linspace(-1, 1, length), SHADING_DEGREE).astype(np.float32)


def _relight(values: Floats, zero: Floats, light: NDArray[np.float64]) -> None:
    """Divide by the light, in place, without adding `zero`, which may be large enough to cost precision."""
    down, across = _basis(len(values)) @ light.astype(np.float32), -_basis(values.shape[1]).T.copy()
    for band in _bands(values):
        gain = np.expm1(np.einsum("yj,jx->yx", down[band], across).clip(-MOST_LOG_SHADING, MOST_LOG_SHADING))
        for channel, origin in enumerate(zero):
            values[band, :, channel] += (values[band, :, channel] - origin) * gain
