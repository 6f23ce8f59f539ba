"""How far one frame has drifted from another, and whether the two belong together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import nnls
from skimage.registration import phase_cross_correlation

from denoise.compiled import Floats
from denoise.errors import DenoiseError
from denoise.pairs.photometry import Values

Shift = NDArray[np.float64]  # down and across: frame[p + shift] shows what anchor[p] does

_SMALLEST = 32
_NEGLIGIBLE = 0.12  # pixels; resampling costs more than a smaller error does
_SPLINE_MARGIN = 6


def luma(pixels: NDArray[Any]) -> Floats:
    """Grey or RGB pixels as one finite plane around zero."""
    plane = np.atleast_3d(pixels).astype(np.float64).mean(axis=2)
    finite = np.isfinite(plane)
    centred: Floats = np.where(finite, plane - (plane[finite].mean() if finite.any() else 0), 0).astype("f4")
    return centred


def find_shift(anchor: NDArray[Any], frame: NDArray[Any]) -> Shift:
    """By cross-correlation of the most detailed window. A peak that noise could explain counts as no shift."""
    if min(anchor.shape[:2]) < _SMALLEST:
        return np.zeros(2)
    window = _detailed_window(frame)
    first, second = _detail(anchor[window]), _detail(frame[window])
    if not (first.any() and second.any()):
        return np.zeros(2)
    # Whitening the spectrum, as plain phase correlation does, would hand the peak to the noise.
    shift: Shift = phase_cross_correlation(second, first, upsample_factor=20, normalization=None)[0].astype(float)
    whole = np.rint(shift).astype(int)
    peak = np.vdot(first, np.roll(second, -whole, (0, 1)))
    chance = 5 / np.sqrt(first.size)  # the spread of the correlation of unrelated detail
    if peak < 5 * chance or (np.abs(whole) > np.array(first.shape) / 3).any():
        return np.zeros(2)
    uncertainty = 3 * chance * np.sqrt(max(0, 1 - peak**2)) / peak
    return np.where(np.abs(shift - whole) < max(_NEGLIGIBLE, uncertainty), whole, shift) + 0.0


def _detailed_window(frame: NDArray[Any]) -> tuple[slice, slice]:
    height, width = frame.shape[:2]
    side = 512 if height * width > 1_000_000 else 256
    rows, columns = (
        [slice(start, start + side) for start in sorted({max(0, size - side) * k // 4 for k in (1, 2, 3)})]
        for size in (height, width)
    )
    windows = [(down, across) for down in rows for across in columns]
    return max(windows, key=lambda window: _coarse_detail(luma(frame[window][::2, ::2])).std())


def _detail(pixels: NDArray[Any]) -> Floats:
    """A band of middle frequencies, faded at the border, as a unit vector."""
    plane = luma(pixels)
    band = ndimage.gaussian_filter(plane, 0.8) - ndimage.uniform_filter(plane, 13)
    band *= np.sqrt(np.outer(np.hanning(band.shape[0]), np.hanning(band.shape[1])))
    unit: Floats = band / (np.linalg.norm(band) or 1)
    return unit


def _blocks(plane: Floats) -> Floats:
    height, width = plane.shape[0] // 8, plane.shape[1] // 8
    return plane[: 8 * height, : 8 * width].reshape(height, 8, width, 8).swapaxes(1, 2)


def _coarse_detail(plane: Floats) -> Floats:
    """Differences between the means of neighbouring blocks."""
    means = _blocks(plane).mean(axis=(2, 3))
    return np.concatenate([np.diff(means, axis=0).ravel(), np.diff(means, axis=1).ravel()])


def _roughness(plane: Floats) -> float:
    """The noise level, roughly: from the flatter blocks, at a distance that outlasts most correlation."""
    blocks = _blocks(plane)
    return float(np.sqrt(np.quantile(np.square(blocks[..., 3:] - blocks[..., :-3]).mean(axis=(2, 3)), 0.3) / 2))


def check_belonging(noisy: NDArray[Any], reference: NDArray[Any], unit: float, title: str, burst: bool) -> None:
    """Raise if two aligned frames cannot be what they were given as. `unit` converts the reference's values."""
    if min(noisy.shape[:2]) < _SMALLEST:
        return
    step = 1 + max(noisy.shape[:2]) // 768  # skipping pixels keeps both the scene and the noise's level
    planes = luma(noisy[::step, ::step]), luma(reference[::step, ::step]) * np.float32(unit)
    if min(planes[0].shape) < 16:
        return
    detail, rough = [_coarse_detail(plane) for plane in planes], [_roughness(plane) for plane in planes]
    gain = 1.0
    # Noise alone gives a block's mean a spread of about rough / 8, and more if it is correlated.
    if detail[1].std() > 0.7 * max(rough) and detail[0].any():
        if np.corrcoef(detail[0], detail[1])[0, 1] < 0.3:
            raise DenoiseError(f"{title} do not show the same scene, or have moved too far to be aligned")
        gain = float(detail[0].std() / detail[1].std())
    if not burst and min(gain, 1) * rough[1] > 1.3 * rough[0]:
        raise DenoiseError(f"{title} seem to be swapped: the clean image is the noisier. Give CLEAN first")


def displaced(frame: NDArray[Any], box: tuple[slice, ...], shift: Shift) -> NDArray[np.float64]:
    """The frame's pixels at `box` plus `shift`, by a spline if that is not a whole number of pixels."""
    whole = np.rint(shift).astype(int)
    margin = _SPLINE_MARGIN if np.abs(shift - whole).max() > 0.01 else 0
    starts = [side.start + by for side, by in zip(box, whole, strict=True)]
    before = [min(margin, start) for start in starts]
    sizes = [side.stop - side.start for side in box]
    rows, columns = (slice(s - b, s + n + margin) for s, b, n in zip(starts, before, sizes, strict=True))
    pixels = np.atleast_3d(frame[rows, columns]).astype(np.float64)
    if margin:
        channels = [ndimage.shift(c, whole - shift, order=5, mode="mirror") for c in pixels.transpose(2, 0, 1)]
        pixels = np.stack(channels, axis=2)
    return pixels[before[0] : before[0] + sizes[0], before[1] : before[1] + sizes[1]]


def resharpened(references: Sequence[Values], noisy: Sequence[Values]) -> list[Values]:
    """Give resampled (H, W, C) references back the finest detail, as far as their noisy images show it.

    Otherwise a model would learn that detail as noise. Six numbers are too few to let any noise in.
    """

    def differences(pixels: Values) -> Values:
        kernels = [np.poly([1] * order) * (-1) ** (order // 2) / 2**order for order in (2, 4, 8)]
        return np.stack([ndimage.convolve1d(pixels, kernel, axis) for axis in (0, 1) for kernel in kernels], axis=-1)

    gram, moments = np.zeros((6, 6)), np.zeros(6)
    for reference, observed in zip(references, noisy, strict=True):
        terms = differences(reference).reshape(-1, 6)
        gram, moments = gram + terms.T @ terms, moments + terms.T @ (observed - reference).ravel()
    # A reference's own noise, or impulses, would ask for a blur. That is never given.
    root = np.linalg.cholesky(gram + (1e-6 * np.trace(gram) + 1e-300) * np.eye(6))
    weights = nnls(root.T, np.linalg.solve(root, moments))[0]
    return [reference + differences(reference) @ weights for reference in references]
