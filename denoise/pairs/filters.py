"""The few linear filters and block statistics that pairs are compared with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from denoise.compiled import compiled
from denoise.pyramid import blocks

Plane = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Box = tuple[slice, slice]

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16  # a Gaussian with a standard deviation of one pixel


@compiled
def _correlate(plane: Plane, down: Plane, across: Plane) -> Plane:
    height, width = plane.shape[0] - len(down) + 1, plane.shape[1] - len(across) + 1
    result, line = np.zeros((height, width), plane.dtype), np.empty(plane.shape[1], plane.dtype)
    for y in range(height):
        for x in range(len(line)):
            line[x] = 0
        for k in range(len(down)):
            row, weight = plane[y + k], down[k]
            for x in range(len(line)):
                line[x] += weight * row[x]
        target = result[y]
        for k in range(len(across)):
            row, weight = line[k:], across[k]
            for x in range(width):
                target[x] += weight * row[x]
    return result


def correlate(plane: Plane, down: Plane, across: Plane) -> Plane:
    """A separable filter, only where it lies wholly inside the plane. Several times as fast as SciPy's."""
    return _correlate(np.require(plane, requirements=["C", "W"]), down.astype(plane.dtype), across.astype(plane.dtype))


def filtered(plane: Plane, down: Plane, across: Plane | None = None) -> Plane:
    """A separable filter with kernels of odd length, mirrored at the border. `across` defaults to `down`."""
    across = down if across is None else across
    margins = [(len(kernel) // 2, len(kernel) // 2) for kernel in (down, across)]
    return correlate(np.pad(plane, margins, mode="symmetric"), down, across)


def block_means(pixels: NDArray[Any], side: int) -> Plane:
    """The mean of each whole square block of an (H, W) or (H, W, C) image, over its channels too."""
    height, width = pixels.shape[0] // side, pixels.shape[1] // side
    dtype, run = np.result_type(np.float32, pixels.dtype), side * np.atleast_3d(pixels).shape[2]
    rows = pixels[0 : height * side : side, : width * side].astype(dtype)
    for k in range(1, side):
        rows += pixels[k : height * side : side, : width * side]
    means: Plane = rows.reshape(height * width, run) @ np.full(run, 1 / (side * run), dtype)
    return means.reshape(height, width)


def whole_blocks(mask: Mask, side: int) -> Mask:
    """Which square blocks of a mask are set throughout."""
    return np.asarray(blocks(mask, side).all(axis=2))


def missing_pixels(planes: Plane) -> Mask:
    """Where any of (C, H, W) planes has no finite value."""
    return np.asarray(~np.isfinite(planes).all(axis=0))


def correlation(first: Plane, second: Plane) -> float:
    """Pearson's correlation, or 0 if either side is constant."""
    if first.size < 2:
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    norms = float(np.linalg.norm(first)) * float(np.linalg.norm(second))
    return float(np.vdot(first, second)) / norms if norms else 0.0


def inpainted(planes: Plane, missing: Mask) -> Plane:
    """(C, H, W) planes with each missing pixel replaced by the nearest one that is there, or by zero if none is."""
    if missing.all():
        return np.zeros_like(planes)
    if not missing.any():
        return planes
    rows, columns = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    return np.ascontiguousarray(planes[:, rows, columns])


def luma(pixels: NDArray[Any], factor: int) -> Plane:
    """A frame reduced by `factor` to one finite plane, around zero and of unit variance, without hot pixels."""
    with np.errstate(invalid="ignore", over="ignore"):
        plane = block_means(pixels, factor)
    if pixels.dtype.kind == "f":
        plane = plane.astype(np.float64)  # no-data values near float32's limit would overflow when squared
        known = np.isfinite(plane)
        plane[~known] = np.median(plane[known]) if known.any() else 0
    plane -= plane.mean()
    return _despiked((plane / (plane.std() or 1)).astype(np.float32, copy=False))


def _despiked(plane: Plane) -> Plane:
    """Limit how far a pixel lies from its neighbours' median. A plain median would erase sparse photons."""

    def middle(a: Plane, b: Plane, c: Plane) -> Plane:
        median: Plane = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        return median

    padded = np.pad(plane, 1, mode="reflect")
    rows = middle(padded[:-2], padded[1:-1], padded[2:])
    median = middle(rows[:, :-2], rows[:, 1:-1], rows[:, 2:])
    deviation = plane - median
    sizes = np.abs(deviation[:: 1 + len(plane) // 32])
    if not sizes.any():
        return plane
    limit = 4 * np.median(sizes[sizes > 0])  # about three standard deviations of Gaussian noise
    median += deviation.clip(-limit, limit)
    return median
