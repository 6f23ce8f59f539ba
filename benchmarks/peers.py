"""Other denoisers, as functions of an 8-bit picture and a strength."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import bm3d
import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio
from skimage.restoration import denoise_tv_chambolle
from skimage.transform import resize
from skimage.util import view_as_windows

vars(np).setdefault("trapz", np.trapezoid)  # bm4d calls it by its old name for a noise spectrum

Picture = NDArray[np.uint8]
Denoiser = Callable[[Picture], Picture]
Peer = Callable[[Picture, float], Picture]


def to_bytes(values: NDArray[np.float64]) -> Picture:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def non_local_means(picture: Picture, h: float) -> Picture:
    if picture.ndim == 2:
        return cv2.fastNlMeansDenoising(picture, h=h)
    return cv2.fastNlMeansDenoisingColored(np.ascontiguousarray(picture[..., ::-1]), None, h, h)[..., ::-1]


def total_variation(picture: Picture, weight: float) -> Picture:
    return to_bytes(denoise_tv_chambolle(picture * 1.0, weight, channel_axis=2 if picture.ndim == 3 else None))


def block_matching(picture: NDArray[np.float64], level: float) -> Picture:
    return to_bytes(255 * (bm3d.bm3d if picture.ndim == 2 else bm3d.bm3d_rgb)(picture / 255, level / 255))


def after_filling_extremes(picture: Picture, level: float) -> Picture:
    known = ((picture > 0) & (picture < 255)) + 1e-4
    filled = np.divide(*(ndimage.gaussian_filter(part, 0.9, axes=(0, 1)) for part in (picture * known, known)))
    return block_matching(np.where(known > 1, picture, filled), level)


def after_replacing_outliers(picture: Picture, level: float) -> Picture:
    median = ndimage.median_filter(picture, 3, axes=(0, 1)).astype(float)
    return block_matching(np.where(np.abs(picture - median) > 2.5 * level, median, picture), level)


def after_square_root(picture: Picture, level: float) -> Picture:
    roots = (bm3d.bm3d if picture.ndim == 2 else bm3d.bm3d_rgb)(np.sqrt(picture / 255), level / 255)
    squares = 255 * roots.clip(0) ** 2
    return to_bytes(squares + ndimage.gaussian_filter(picture - squares, 16, axes=(0, 1)))


def with_spectrum(spectrum: NDArray[np.float64], picture: Picture, level: float) -> Picture:
    """BM3D for correlated noise, whose `spectrum` is that of noise of level 1."""
    power = np.fft.ifftshift(resize(np.fft.fftshift(spectrum), picture.shape[:2], order=1))
    power *= picture.shape[0] * picture.shape[1] * (level / 255) ** 2 / power.mean()
    return to_bytes(255 * (bm3d.bm3d if picture.ndim == 2 else bm3d.bm3d_rgb)(picture / 255, power))


def noise_spectrum(pairs: Sequence[tuple[Picture, Picture]], side: int = 32) -> NDArray[np.float64]:
    """The mean periodogram of the pairs' brightness noise."""
    errors = [np.atleast_3d(noisy - 1.0 * clean).mean(axis=2) for clean, noisy in pairs]
    windows = np.concatenate([view_as_windows(error, side, side).reshape(-1, side, side) for error in errors])
    windows -= windows.mean(axis=(1, 2), keepdims=True)
    spectrum = np.mean(np.abs(np.fft.fft2(windows)) ** 2, axis=0)
    spectrum[0, 0] = (spectrum[0, 1] + spectrum[1, 0]) / 2
    return spectrum


# Where a peer has several variants, the best is used.
PEERS: dict[str, Sequence[Peer]] = {
    "OpenCV non-local means": [non_local_means],
    "scikit-image total variation": [total_variation],
    "BM3D": [block_matching, after_filling_extremes, after_replacing_outliers, after_square_root],
}


def tuned(variants: Sequence[Peer], pairs: Sequence[tuple[Picture, Picture]], side: int = 128) -> Denoiser:
    """The variant and strength that score best on the middles of the very pictures that they will be scored on."""
    crops = [[_middle(picture, side) for picture in pair] for pair in pairs[:: 1 + len(pairs) // 7]]
    level = float(np.mean([np.std(noisy - 1.0 * clean) for clean, noisy in crops]))

    @cache
    def score(variant: Peer, step: int) -> float:
        return float(np.mean([peak_signal_noise_ratio(c, variant(n, level * 1.25**step)) for c, n in crops]))

    def climb(variant: Peer) -> tuple[Peer, int]:
        if len(variants) == 1:  # quick enough to try every strength, and its score may have several peaks
            return variant, max(range(-9, 10), key=lambda step: score(variant, step))
        step, direction = 0, 1 if score(variant, 1) > score(variant, 0) else -1
        while abs(step) < 9 and score(variant, step + direction) > score(variant, step):
            step += direction
        return variant, step

    # Prefilters for impulses are worth trying only where many pixels are far off.
    tails = np.mean([np.mean(np.abs(noisy - 1.0 * clean) > 100) for clean, noisy in crops])
    useful = [v for v in variants if tails > 0.01 or v not in (after_filling_extremes, after_replacing_outliers)]
    spectrum = noise_spectrum(pairs)
    if block_matching in variants and tails <= 0.01 and spectrum.std() > spectrum.mean() / 4:
        useful.append(partial(with_spectrum, spectrum))
    variant, step = max(map(climb, useful), key=lambda found: score(*found))
    return lambda picture: variant(picture, level * 1.25**step)


def _middle(picture: Picture, side: int) -> Picture:
    top, left = (max(0, size - side) // 2 for size in picture.shape[:2])
    return np.ascontiguousarray(picture[top : top + side, left : left + side])
