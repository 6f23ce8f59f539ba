"""The lower resolutions of a pyramid, from the full one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.io.nodata import marked


def bin_edges(old: int, new: int) -> NDArray[np.intp]:
    """Where each of `new` pixels starts and ends among `old` ones.

    Pyramids shrink by a whole factor and round the size either way, so the last bin may differ.
    """
    factor = round(old / new)
    whole = new in (old // factor, -(-old // factor))
    return np.append(np.arange(new) * factor if whole else np.arange(new) * old // new, old)


def average_bins(pixels: NDArray[Any], edges: list[NDArray[np.intp]]) -> NDArray[Any]:
    """The mean between the given edges along every axis, in the type of `pixels`."""
    mean = pixels
    for axis, bounds in enumerate(edges):
        if len(bounds) - 1 != pixels.shape[axis]:
            counts = np.diff(bounds).reshape(-1, *[1] * (pixels.ndim - 1 - axis))
            mean = np.add.reduceat(mean, bounds[:-1], axis, dtype=np.float64) / counts
    return _rounded(mean, pixels.dtype)


def shrink(pixels: NDArray[Any], shape: tuple[int, ...], no_data: float | None = None) -> NDArray[Any]:
    """Average `pixels` down to `shape`. Samples that hold `no_data` do not count."""
    edges = [bin_edges(old, new) for old, new in zip(pixels.shape, shape, strict=True)]
    if no_data is None:
        return average_bins(pixels, edges)
    known = ~marked(pixels, no_data)
    share, total = (average_bins(part.astype(float), edges) for part in (known, np.where(known, pixels, 0)))
    mean = np.divide(total, share, out=np.full(shape, no_data, float), where=share > 0)
    return _rounded(mean, pixels.dtype)


def _rounded(mean: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return (mean if dtype.kind == "f" else np.rint(mean)).astype(dtype)
