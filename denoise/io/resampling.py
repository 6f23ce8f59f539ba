"""The lower resolutions of a pyramid, from the full one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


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
    return (mean if pixels.dtype.kind == "f" else np.rint(mean)).astype(pixels.dtype)


def shrink(pixels: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Average `pixels` down to `shape`."""
    return average_bins(pixels, [bin_edges(old, new) for old, new in zip(pixels.shape, shape, strict=True)])
