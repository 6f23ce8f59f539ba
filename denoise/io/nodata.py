"""A value that stands for no data, as in GeoTIFF and FITS."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.series import Index, Mask, Series


def marked(pixels: NDArray[Any], value: float) -> Mask:
    """The samples that hold `value`, which may be NaN."""
    with np.errstate(over="ignore"):
        return np.asarray(np.isnan(pixels) if np.isnan(value) else pixels == value)


def in_type(value: float, dtype: np.dtype[Any]) -> float:
    """The same value if `dtype` can hold it, or else the nearest."""
    if dtype.kind == "f":
        limit = float(np.finfo(dtype).max)
        return float(dtype.type(np.clip(value, -limit, limit))) if np.isfinite(value) else value
    limits = np.iinfo(dtype)
    return limits.min if np.isnan(value) else int(min(max(value, limits.min), limits.max))


def nearest_data(value: float, dtype: np.dtype[Any]) -> Any:
    """What data that lands on the no-data `value` becomes: the least step away from it."""
    if dtype.kind == "f":
        return np.nextafter(dtype.type(value), dtype.type(0 if value else 1))
    return value - 1 if value > 0 else value + 1


def kept_apart(result: Series, source: Series, old: float, new: float) -> Series:
    """`result` with `new` exactly where `source` has `old`."""

    def read(index: Index) -> NDArray[Any]:
        plane = np.array(result.read(index), result.dtype)
        plane[plane == new] = nearest_data(new, result.dtype)
        plane[marked(source.read(index), old)] = new
        return plane

    return replace(result, read=read)
