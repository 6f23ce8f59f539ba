"""What pixel values mean. This is the only place where white is inferred."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.pyramid import BLOCK, Floats
from denoise.series import Series

_SCALES = (255.0, 1023.0, 4095.0, 16383.0, 65535.0, 2.0**24 - 1, 2.0**32 - 1)
_OVERSHOOT = 1.8  # unclipped noise takes floats past their full scale
FARTHEST = 1e4  # squares of any larger brightness, over squared levels, could overflow float32
_SAMPLED_PLANES = 8
# Steps of the R2 sequence (Roberts 2018) down, across and through planes, which spread thresholds evenly.
_DITHER_STEPS = (0.5698402910, 0.7548776662, 0.6180339887)


def full_scales(dtype: np.dtype[Any], high: float) -> list[float]:
    """The usual values for white that an image reaching up to `high` could have, the likeliest first."""
    if dtype.kind == "f":
        return [scale for scale in (1.0, *_SCALES) if high <= _OVERSHOOT * scale] or [high]
    top = float(np.iinfo(dtype).max)
    return [scale for scale in _SCALES if high <= scale < top] + [top]


def full_scale(pixels: NDArray[Any]) -> float:
    """The likeliest value for white."""
    return full_scales(pixels.dtype, _largest(pixels))[0]


def series_white(series: Series) -> float:
    """The value of white that a series states, or else the likeliest for some of its planes."""
    indices = list(series.indices())
    return series.white or max(full_scale(series.read(i)) for i in indices[:: 1 + len(indices) // _SAMPLED_PLANES])


def needs_white(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Whether writing one type as another takes a value for white."""
    return source != target and target.kind != "f" and source not in (np.uint8, np.uint16)


def white_to_keep(series: Series) -> float:
    """A value for white under which no plane of any channel saturates, save for its noise. It reads them all."""
    peak = scene = 0.0
    for plane in map(series.read, series.indices()):
        rows, columns = (max(1, size // 4) for size in plane.shape[:2])
        blocks = plane[: 4 * rows, : 4 * columns].reshape(
            rows, min(4, plane.shape[0]), columns, min(4, plane.shape[1]), -1
        )
        with np.errstate(invalid="ignore"):
            peak, scene = max(peak, _largest(plane)), max(scene, _largest(blocks.mean(axis=(1, 3), dtype=float)))
    if series.dtype.kind != "f":
        return full_scales(series.dtype, peak)[0]
    # Small whites lie close together, since floats a little above 1 must not end up nearly black.
    whites = (1.0, 2.0, 4.0, 16.0, *_SCALES)
    return next(
        (white for white in whites if peak <= white or (peak <= _OVERSHOOT * white and scene <= 1.1 * white)), peak
    )


def _largest(pixels: NDArray[Any]) -> float:
    return float(
        pixels.max(initial=0, where=np.isfinite(pixels)) if pixels.dtype.kind == "f" else pixels.max(initial=0)
    )


def depth_gain(source: np.dtype[Any], target: np.dtype[Any], white: float | None) -> float:
    """The factor that keeps a picture's brightness in another type. Floats keep the input's units."""
    if source == target or target.kind == "f":
        return 1.0
    return np.iinfo(target).max / (white if white and needs_white(source, target) else np.iinfo(source).max)


def to_brightness(pixels: NDArray[Any], low: float, high: float) -> Floats:
    """(H, W) or (H, W, C) pixel values to (C, H, W) brightnesses. What is not finite becomes NaN."""
    channels = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
    planes = np.empty(channels.shape, np.float32)
    if pixels.dtype.itemsize <= 2 and pixels.dtype.kind != "f":
        planes[...] = channels
        planes -= np.float32(low)
        planes *= np.float32(1 / (high - low))
        return planes
    # A small signal on a large offset needs float64 until the offset is gone.
    with np.errstate(over="ignore"):
        wide = np.subtract(channels, low, dtype=np.float64)
        wide /= high - low
    np.clip(wide, -FARTHEST, FARTHEST, out=planes)
    planes[np.isinf(channels)] = np.nan
    return planes


def dithered(change: NDArray[Any], top: int, left: int, plane: int) -> NDArray[Any]:
    """A change in whole numbers, whose sum over each `BLOCK` is right to within 1. Its corner lies on one."""
    height, width = change.shape
    padded = np.pad(change.astype(float), [(0, -height % BLOCK), (0, -width % BLOCK)])
    blocks = padded.reshape(-1, BLOCK, padded.shape[1] // BLOCK, BLOCK).swapaxes(1, 2)
    rows, columns = np.ogrid[top // BLOCK : top // BLOCK + len(blocks), left // BLOCK : left // BLOCK + blocks.shape[1]]
    start = (rows * _DITHER_STEPS[0] + columns * _DITHER_STEPS[1] + plane * _DITHER_STEPS[2]) % 1
    sums = np.floor(np.cumsum(blocks.reshape(*start.shape, -1), axis=2) + start[..., None])
    whole: NDArray[Any] = np.diff(sums, axis=2, prepend=0).reshape(blocks.shape).swapaxes(1, 2).reshape(padded.shape)
    return whole[:height, :width]


def store(values: NDArray[Any], target: NDArray[Any]) -> None:
    """Write floats, which this may change, into an array of any type: rounded, and clipped to fit."""
    if target.dtype.kind == "f":
        limit = np.finfo(target.dtype).max
        np.clip(values, -limit, limit, out=values, where=np.isfinite(values))
    else:
        limits = np.iinfo(target.dtype)
        if np.isnan(values.max(initial=0)):
            np.nan_to_num(values, copy=False)
        # The largest 64-bit integers round up, out of range, as floats.
        top = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
        np.clip(np.rint(values, out=values), limits.min, top, out=values)
    target[...] = values


def working_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest float that holds every value of these types."""
    return np.result_type(np.float32, *dtypes)
