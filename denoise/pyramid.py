"""Planes at other sizes and in opponent colours, in plain NumPy. Beyond its border, a plane is its mirror image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Box = tuple[slice, ...]  # rows and columns

SCALES = 4  # full size, and then halved three times
BLOCK = 16  # `local_means` works on blocks of this many pixels, so regions must start at its multiples
MEAN_HALO = 2 * BLOCK

_RED_BLUE, _GREEN_MAGENTA = np.float32(6**-0.5), np.float32(18**-0.5)


def to_opponent(planes: Floats) -> Floats:
    """(3, H, W) RGB to luma, red against blue, and magenta against green. A single plane is its own luma.

    The three are orthogonal and of equal length, so a squared error means the same in each, and luma is the mean
    of R, G and B. A matrix product would be shorter, but its rounding depends on the planes' size.
    """
    if len(planes) == 1:
        return planes
    (red, green, blue), mixed = planes, np.empty(planes.shape, np.float32)
    np.add(red, blue, out=mixed[2])
    np.add(mixed[2], green, out=mixed[0])
    np.subtract(red, blue, out=mixed[1])
    mixed[2] -= green + green
    mixed *= np.array([1 / 3, _RED_BLUE, _GREEN_MAGENTA], np.float32)[:, None, None]
    return mixed


def from_opponent(planes: Floats) -> Floats:
    """The inverse of `to_opponent`."""
    if len(planes) == 1:
        return planes
    warmth, magenta, mixed = (
        3 * _RED_BLUE * planes[1],
        3 * _GREEN_MAGENTA * planes[2],
        np.empty(planes.shape, np.float32),
    )
    np.add(planes[0], magenta, out=mixed[2])
    np.add(mixed[2], warmth, out=mixed[0])
    np.subtract(planes[0], magenta + magenta, out=mixed[1])
    mixed[2] -= warmth
    return mixed


def cosine_basis(size: int) -> Floats:
    """The orthonormal DCT-II matrix, with one frequency in each row."""
    frequency, position = np.ogrid[:size, :size]
    basis = np.cos(np.pi * frequency * (position + 0.5) / size)
    unit: Floats = (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)
    return unit


def padded_to(planes: Floats, multiple: int) -> Floats:
    """(..., H, W) planes, mirrored at the bottom and the right until their sides are multiples of a number."""
    extra = [(0, -size % multiple) for size in planes.shape[-2:]]
    if not (extra[0][1] or extra[1][1]):
        return planes
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + extra, "symmetric")


def mirrored(plane: Floats, margin: int) -> Floats:
    """A plane with a margin on each side. `np.pad` does the same, in several times as long."""
    if min(plane.shape) < margin:
        return np.pad(plane, margin, "symmetric")
    padded = np.empty((plane.shape[0] + 2 * margin, plane.shape[1] + 2 * margin), np.float32)
    padded[margin:-margin, margin:-margin] = plane
    for lines in (padded, padded.T):
        lines[:margin], lines[-margin:] = (
            lines[2 * margin - 1 : margin - 1 : -1],
            lines[-margin - 1 : -2 * margin - 1 : -1],
        )
    return padded


def blocks(plane: NDArray[Any], side: int) -> NDArray[Any]:
    """The whole square blocks of a plane, as (rows, columns, pixels)."""
    height, width = plane.shape[0] // side, plane.shape[1] // side
    whole = plane[: height * side, : width * side].reshape(height, side, width, side)
    return whole.swapaxes(1, 2).reshape(height, width, side * side)


def shrink(planes: Floats) -> Floats:
    """Halve (..., H, W) planes by averaging 2×2 blocks. An odd last row or column counts twice."""
    planes = padded_to(planes, 2)
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    small = rows[..., ::2] + rows[..., 1::2]
    small *= 0.25
    return small


def enlarge(planes: Floats, height: int, width: int) -> Floats:
    """Double (..., H, W) planes by bilinear interpolation, back to the size that `shrink` was given."""
    wide = np.empty((*planes.shape[:-1], 2 * planes.shape[-1]), np.float32)
    _interpolate(planes.swapaxes(-1, -2), wide.swapaxes(-1, -2))
    return np.ascontiguousarray(_doubled(wide[..., :width])[..., :height, :])


def repeated(planes: Floats, height: int, width: int) -> Floats:
    """Double (..., H, W) planes by repeating their pixels."""
    large = np.empty((*planes.shape[:-1], 2, 2 * planes.shape[-1]), np.float32)
    large[...] = widened(planes)[..., None, :]
    return large.reshape(*planes.shape[:-2], -1, large.shape[-1])[..., :height, :width]


def widened(planes: Floats) -> Floats:
    """Each pixel twice along its row. Writing both as one 64-bit number is several times as fast as `np.repeat`."""
    return np.multiply(planes.view(np.uint32), np.uint64(2**32 + 1), order="C").view(np.float32)


def _interpolate(rows: Floats, doubled: Floats) -> None:
    step = rows[..., 1:, :] - rows[..., :-1, :]
    step *= 0.25
    np.add(rows[..., :-1, :], step, out=doubled[..., 1:-1:2, :])
    np.subtract(rows[..., 1:, :], step, out=doubled[..., 2::2, :])
    doubled[..., 0, :], doubled[..., -1, :] = rows[..., 0, :], rows[..., -1, :]


def blur(planes: Floats) -> Floats:
    """Convolve (..., H, W) planes with [1 2 1] / 4, down the columns and along the rows."""
    for _ in range(2):
        total = planes + planes
        total[..., 1:, :] += planes[..., :-1, :]
        total[..., :-1, :] += planes[..., 1:, :]
        total[..., 0, :] += planes[..., 0, :]
        total[..., -1, :] += planes[..., -1, :]
        planes = total.swapaxes(-1, -2)
    planes *= 1 / 16
    return planes


def pyramid(planes: Floats, scales: int = SCALES) -> list[Floats]:
    """(..., H, W) planes at full size, then halved again and again."""
    levels = [planes]
    while len(levels) < scales:
        levels.append(shrink(levels[-1]))
    return levels


def local_means(planes: Floats, reach: int = MEAN_HALO) -> Floats:
    """Smooth means that hold no grain. They `reach` so many pixels, in whole `BLOCK`s."""
    halvings, (height, width) = BLOCK.bit_length() - 1, planes.shape[-2:]
    # This is `shrink` and `enlarge` again and again, but the slow work along the rows is done on only a few of them.
    for _ in range(2):
        for _ in range(halvings):
            planes = _paired(planes)
        planes = planes.swapaxes(-1, -2)
    means = planes * np.float32(4**-halvings)
    for _ in range(reach // BLOCK - 1):
        means = blur(means)
    for size in (width, height):
        means = np.ascontiguousarray(means.swapaxes(-1, -2))
        for finer in reversed(range(halvings)):
            means = _doubled(means)[..., : -(-size >> finer), :]
    return means


def _paired(rows: Floats) -> Floats:
    """The sums of pairs of rows. An odd last one counts twice."""
    count = rows.shape[-2]
    sums = np.empty((*rows.shape[:-2], (count + 1) // 2, rows.shape[-1]), np.float32)
    np.add(rows[..., : count - 1 : 2, :], rows[..., 1::2, :], out=sums[..., : count // 2, :])
    if count % 2:
        sums[..., -1, :] = 2 * rows[..., -1, :]
    return sums


def _doubled(rows: Floats) -> Floats:
    doubled = np.empty((*rows.shape[:-2], 2 * rows.shape[-2], rows.shape[-1]), np.float32)
    _interpolate(rows, doubled)
    return doubled
