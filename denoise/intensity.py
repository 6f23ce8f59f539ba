"""What pixel values mean: their full scale, and how they are written in another type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SCALES = (255.0, 1023.0, 4095.0, 16383.0, 65535.0, 2.0**24 - 1, 2.0**32 - 1)
_OVERSHOOT = 1.8  # unclipped noise takes floats past their full scale


def full_scales(dtype: np.dtype[Any], high: float) -> list[float]:
    """The usual values for white that an image reaching up to `high` could have, the likeliest first."""
    if dtype.kind == "f":
        return [scale for scale in (1.0, *_SCALES) if high <= _OVERSHOOT * scale] or [high]
    top = float(np.iinfo(dtype).max)
    return [scale for scale in _SCALES if high <= scale < top] + [top]


def full_scale(pixels: NDArray[Any]) -> float:
    """The likeliest value for white."""
    return full_scales(pixels.dtype, float(pixels.max(initial=0, where=np.isfinite(pixels))))[0]


def depth_gain(source: np.dtype[Any], target: np.dtype[Any], white: float) -> float:
    """The factor that keeps a picture's brightness in another type. Floats keep the input's units."""
    if source == target or target.kind == "f":
        return 1.0
    return np.iinfo(target).max / (np.iinfo(source).max if source in (np.uint8, np.uint16) else white)


def store(values: NDArray[Any], target: NDArray[Any]) -> None:
    """Write floats, which this may change, into an array of any type: rounded, and clipped to fit."""
    if target.dtype.kind == "f":
        limit = np.finfo(target.dtype).max
        np.clip(values, -limit, limit, out=values, where=np.isfinite(values))
    else:
        limits = np.iinfo(target.dtype)
        if np.isnan(values.sum()):
            np.nan_to_num(values, copy=False)
        # The largest 64-bit integers round up, out of range, as floats.
        top = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
        np.clip(np.rint(values, out=values), limits.min, top, out=values)
    target[...] = values


def working_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest float that holds every value of these types."""
    return np.result_type(np.float32, *dtypes)
