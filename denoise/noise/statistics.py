"""What the noise estimator reads of each window, for training and applying alike.

Energies become logarithms, relative to the window's own *rough* level: what its noise would be if its plainer
blocks were flat and the noise white. So the statistics know neither units nor offset.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from denoise.noise.sample import WINDOW
from denoise.pyramid import Floats, cosine_basis

_PER_CHANNEL, _OF_LUMA, _OF_PICTURE = 89, 5, 9
COUNT = 3 * _PER_CHANNEL + _OF_LUMA + _OF_PICTURE


def _means(edges: list[int]) -> Floats:
    """A matrix whose rows average between the edges."""
    member = np.digitize(np.arange(edges[-1]), edges) == np.arange(1, len(edges))[:, None]
    means: Floats = (member / member.sum(axis=1, keepdims=True)).astype(np.float32)
    return means


# A taper keeps fringes and lattices in their own frequencies, so that the noise shows between them.
_TAPER = np.sin(np.pi * (np.arange(WINDOW) + 0.5) / WINDOW) * 2**0.5
_SPECTRUM = (cosine_basis(WINDOW) * _TAPER).astype(np.float32)
_EDGES = [0, 2, 4, 8, 14, 22, WINDOW]
_BANDS = _means(_EDGES)
# Each band's share of the frequencies, times how far the mean of a squared Gaussian lies above its geometric mean.
_AREAS = (3.56 * np.outer(np.diff(_EDGES), np.diff(_EDGES)).ravel() / WINDOW**2).astype(np.float32)
_BLOCK_SPECTRUM = np.kron(np.eye(WINDOW // 8, dtype=np.float32), cosine_basis(8))
_BLOCK_BANDS = np.kron(np.eye(WINDOW // 8, dtype=np.float32), _means([0, 1, 4, 8]))
_LOW_MIDDLE_HIGH = np.array([[0, 3, 0, 3, 9, 0, 0, 0, 0], [0, 0, 4, 0, 0, 12, 4, 12, 0], [0] * 8 + [1]], np.float32)
_LOW_MIDDLE_HIGH /= _LOW_MIDDLE_HIGH.sum(axis=1, keepdims=True)
_RANKS = [0, 3, 8, 12, 15]  # of a window's 16 blocks
# Each band's share of a block's frequencies. The second rank lies about 0.7 times as high as typical grain does.
_BLOCK_AREAS = np.array([15, 32, 16], np.float32) / np.float32(63 * 0.7**2)
_QUARTERS = _means(list(range(0, WINDOW + 1, 4)))
_DARK_AND_BRIGHT = [7, 58]  # ranks among its 64 means of 4×4 pixels
_ROUNDING = 0.15  # of the step between pixel values: the least level that a window is taken to show


@dataclass(frozen=True)
class Statistics:
    """Of the windows of one picture."""

    features: Floats  # (windows, COUNT)
    reference: float  # the log level that the estimator's readings are relative to
    brightness: Floats  # (windows, 2): of the darker and the brighter part of each, where the level is read
    ceilings: Floats  # (C, windows): the log level if all but the peaks of each one's spectrum were noise
    plainest: Floats  # (windows,): the log level of luma if its plainer blocks held nothing but noise


def describe(windows: Floats, step: float, filled: bool) -> Statistics:
    """`windows` are (C, N, WINDOW, WINDOW) opponent brightnesses, from pixel values that lie `step` apart.

    `filled` says that dense impulses were filled in.
    """
    means = windows.mean(axis=(2, 3))
    centred = windows - means[..., None, None]
    least = np.square(_ROUNDING * step + 3e-7 * np.abs(means[0]) + 1e-9, dtype=np.float32)[:, None, None]
    spectra = _spectra(centred, least)
    blocks, trends = _blocks(centred, least)
    rough = blocks[0, :, len(_RANKS) + 1]
    reference = float(np.sort(rough)[len(rough) // 5])

    features = np.zeros((len(rough), COUNT), np.float32)
    own = np.concatenate([spectra[0] - rough[:, None], spectra[1], blocks - rough[:, None], trends], axis=2)
    features[:, : len(own) * _PER_CHANNEL] = np.concatenate(own, axis=1)
    features[:, -_OF_PICTURE - _OF_LUMA : -_OF_PICTURE] = _shapes(centred[0], least[:, 0, 0])
    quarters = np.sort(_both_ways(_QUARTERS, windows[0]).reshape(len(rough), -1), axis=1)[:, _DARK_AND_BRIGHT]
    distances = np.stack([means[0], 1 - means[0], *quarters.T, np.diff(quarters)[:, 0], np.full(len(rough), step)], 1)
    features[:, -_OF_PICTURE:-3] = np.log(distances.clip(0) * np.exp(-reference) + 0.3) / 2
    features[:, -3], features[:, -2:] = rough - reference, (len(windows) > 1, filled)
    plainest = np.log(np.exp(2 * blocks[0, :, 1 :: len(_RANKS)]) @ _BLOCK_AREAS) / 2
    ceilings = np.log(np.exp(2 * (spectra[0] - spectra[1])) @ _AREAS) / 2
    return Statistics(features.clip(-6, 6), reference, quarters, ceilings.astype(np.float32), plainest)


def _both_ways(matrix: Floats, windows: Floats) -> Floats:
    return matrix @ (windows @ np.ascontiguousarray(matrix.T))


def _spectra(centred: Floats, least: Floats) -> tuple[Floats, Floats]:
    """The log level in each band of frequencies, and how far the typical frequency there lies below that."""
    energy = np.square(_both_ways(_SPECTRUM, centred))
    energy += least
    mean, typical = np.log(_both_ways(_BANDS, energy)), _both_ways(_BANDS, np.log(energy))
    shape = (*centred.shape[:2], -1)
    return cast(tuple[Floats, Floats], ((mean / 2).reshape(shape), ((mean - typical) / 2).reshape(shape)))


def _blocks(centred: Floats, least: Floats) -> tuple[Floats, Floats]:
    """Quantiles of the 8×8 blocks' log levels in three bands, and how those follow brightness and coarse detail."""
    coefficients = _both_ways(_BLOCK_SPECTRUM, centred)
    brightness = coefficients[..., ::8, ::8].reshape(*centred.shape[:2], 16)
    energy = _both_ways(_BLOCK_BANDS, np.square(coefficients)) + least
    by_band = energy.reshape(*centred.shape[:2], 4, 3, 4, 3).transpose(0, 1, 3, 5, 2, 4)
    logs: NDArray[Any] = np.log(_LOW_MIDDLE_HIGH @ by_band.reshape(*centred.shape[:2], 9, 16)) / 2
    causes = np.stack([brightness / np.sqrt(brightness.var(axis=2, keepdims=True) + least[:, 0]), logs[:, :, 0]], 2)
    middle = logs[:, :, 1:2] - logs[:, :, 1:2].mean(axis=3, keepdims=True)
    return np.sort(logs)[..., _RANKS].reshape(*centred.shape[:2], -1), 3 * (causes * middle).mean(axis=3)


def _shapes(luma: Floats, least: Floats) -> NDArray[Any]:
    """How far the finest detail is from Gaussian, and the shares of pixels that are equal, darkest and brightest."""
    pixels, count = luma.reshape(len(luma), -1), WINDOW * (WINDOW - 2)
    detail = 2 * pixels[:, WINDOW:-WINDOW] - pixels[:, : -2 * WINDOW] - pixels[:, 2 * WINDOW :]
    detail /= np.sqrt(np.einsum("ni,ni->n", detail, detail) / count + least)[:, None]
    skew, evenness = np.einsum("ni,ni->n", detail * detail, detail) / count, np.abs(detail).mean(axis=1)
    alike = [pixels[:, 1:] == pixels[:, :-1], *(pixels == end(pixels, 1, keepdims=True) for end in (np.min, np.max))]
    shares = [2 * np.sqrt(np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1) / WINDOW**2) for mask in alike]
    return np.stack([np.arcsinh(2 * skew), 8 * (0.8 - evenness), *shares], axis=1)
