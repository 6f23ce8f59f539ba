"""The geometry between two frames, and resampling one onto the other's pixels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import compiled
from denoise.intensity import working_type
from denoise.pairs.filters import Box, Mask, Plane, correlate, inpainted, missing_pixels

Points = NDArray[np.complexfloating[Any, Any]]  # column + 1j * row

# In order: shift; zoom and rotation; radial distortion; shear; three terms for perspective and an optical centre
# off the frame's; the next radial term of Brown's lens model.
TERMS = 8

_SHIFT_LOBES = 16  # of the Lanczos kernel: it passes all but the top 8% of frequencies at a half-pixel shift
_WARP_LOBES = 6  # fewer, since a warp is not separable and costs their square
_PHASES = 128  # positions are rounded to this fraction of a pixel
# Nearer to either frame's border than this, an interpolated value rests on mirrored pixels, or on the padding of a
# frame that was turned before.
_RIM = 2
_GAP_WEIGHT = 0.2  # below the quarter that each of four pixels has at a half-pixel shift


@dataclass(frozen=True)
class Warp:
    """Where a frame shows what its anchor shows: `frame[warp(p)]` matches `anchor[p]`.

    The displacement is a complex polynomial in z, which is 0 at the frame's centre and has length 1 at its
    corners. So each of the `terms` is a displacement in pixels at the corners.
    """

    shape: tuple[int, ...]
    terms: Points = field(default_factory=lambda: np.zeros(TERMS, complex))

    @property
    def radius(self) -> float:
        """Half the frame's diagonal."""
        return float(np.hypot(self.shape[0], self.shape[1])) / 2

    @property
    def is_shift(self) -> bool:
        return not self.terms[1:].any()

    @property
    def is_whole(self) -> bool:
        """Whether it maps pixels onto pixels, so that nothing needs resampling."""
        return self.is_shift and bool(self.terms[0] == np.round(self.terms[0]))

    @classmethod
    def similarity(cls, shape: tuple[int, ...], shift: complex, turn: complex = 1) -> Self:
        """A shift, after multiplying positions from the centre by `turn`, which is zoom · exp(i · angle)."""
        warp = cls(shape)
        warp.terms[:2] = shift, (turn - 1) * warp.radius
        return warp

    def basis(self, points: Points, count: int = TERMS) -> list[Points]:
        """The first `count` terms' displacements at `points`, for a coefficient of 1."""
        z = (points - complex(self.shape[1] - 1, self.shape[0] - 1) / 2) / self.radius
        if count <= 2:
            return [np.ones_like(z), z][:count]
        mirrored = z.conj()
        square = z * mirrored
        radial = z * square
        return [np.ones_like(z), z, radial, mirrored, z * z, square, mirrored * mirrored, radial * square][:count]

    def __call__(self, points: Points) -> Points:
        moved = points + complex(self.terms[0])
        if not self.is_shift:
            count = int(np.flatnonzero(self.terms)[-1]) + 1
            for term, shape in zip(self.terms[1:], self.basis(points, count)[1:], strict=False):
                moved += complex(term) * shape
        return moved

    def relative_to(self, other: "Warp") -> "Warp":
        """The warp from `other`'s frame to this one's, given that the two have one anchor."""
        if other.is_shift and self.is_shift:
            return Warp(self.shape, self.terms - other.terms)
        if not other.terms.any():
            return self
        points = grid(self.shape)
        start = other(points)
        return Warp(self.shape, np.linalg.lstsq(np.transpose(self.basis(start)), self(points) - start)[0])

    def as_record(self) -> dict[str, Any]:
        """The shift of the centre (down, across), degrees clockwise, the zoom, and what is left in pixels."""
        points = grid(self.shape)
        similar = np.transpose(self.basis(points, 2))
        displacement = self(points) - points
        terms = np.linalg.lstsq(similar, displacement)[0]
        turn = 1 + terms[1] / self.radius
        # Adding zero turns -0.0 into 0.0.
        return {
            "shift": [round(float(by), 2) + 0.0 for by in (self.terms[0].imag, self.terms[0].real)],
            "rotation": round(float(np.angle(turn, deg=True)), 3) + 0.0,
            "zoom": round(float(abs(turn)), 5),
            "distortion": round(float(np.abs(displacement - similar @ terms).max()), 2),
        }


def grid(shape: tuple[int, ...]) -> Points:
    """Points spread over a frame, enough of them to determine a warp."""
    points: Points = np.linspace(0, shape[1] - 1, 9) + 1j * np.linspace(0, shape[0] - 1, 9)[:, None]
    return points.ravel()


def pixels_of(box: Box) -> Points:
    """The position of every pixel of a box."""
    rows, columns = (np.arange(side.start, side.stop, dtype=np.float32) for side in box)
    return columns + np.complex64(1j) * rows[:, None]


def resample(frame: NDArray[Any], warp: Warp, box: Box) -> Plane:
    """What an (H, W, C) frame shows at a box of its anchor, as (C, h, w). It is NaN where the frame shows nothing."""
    if warp.is_shift:
        shift = warp.terms[0].imag, warp.terms[0].real
        rows, columns = (np.arange(side.start, side.stop) + by for side, by in zip(box, shift, strict=True))
        kernels = [_lanczos(by % 1, _SHIFT_LOBES) if by % 1 else np.ones(1) for by in shift]
        planes = _surroundings(frame, (rows, columns), [len(kernel) for kernel in kernels])
        if not warp.is_whole:
            planes = _keeping_gaps(planes, lambda plane: correlate(plane, *kernels))
        for axis, (positions, by) in enumerate(zip((rows, columns), shift, strict=True)):
            rim, size = _RIM if by % 1 else 0, frame.shape[axis]
            np.moveaxis(planes, axis + 1, 0)[_outside(positions, size, rim) | _outside(positions - by, size, rim)] = (
                np.nan
            )
        return planes
    places = pixels_of(box)
    points = warp(places)
    rows, columns = points.imag.clip(0, frame.shape[0] - 1), points.real.clip(0, frame.shape[1] - 1)
    planes = _surroundings(frame, (rows, columns), [2 * _WARP_LOBES, 2 * _WARP_LOBES])
    table = _lanczos(np.linspace(0, 1, _PHASES + 1)[:, None], _WARP_LOBES).astype(planes.dtype)
    rows, columns = rows - np.floor(rows.min()), columns - np.floor(columns.min())
    planes = _keeping_gaps(planes, lambda plane: _interpolate(plane, rows, columns, table))
    for each in (places, points):
        planes[:, _outside(each.imag, frame.shape[0], _RIM) | _outside(each.real, frame.shape[1], _RIM)] = np.nan
    return planes


def _surroundings(frame: NDArray[Any], positions: tuple[Plane, Plane], taps: list[int]) -> Plane:
    """A (C, h, w) copy of all that kernels of so many `taps` read at these rows and columns, mirrored outside."""
    box, margins = [], [(0, 0)]
    for along, count, size in zip(positions, taps, frame.shape, strict=False):
        start = int(np.floor(along.min())) - (count - 1) // 2
        stop = int(np.floor(along.max())) + count // 2 + 1
        first, last = np.clip([start, stop - 1], 0, size - 1)
        before = min(max(first - start, 0), stop - start - 1)
        box.append(slice(first, last + 1))
        margins.append((before, stop - start - before - (last + 1 - first)))
    planes = np.pad(frame[tuple(box)].transpose(2, 0, 1), margins, mode="symmetric")
    return planes.astype(working_type(frame.dtype), order="C")


def _keeping_gaps(planes: Plane, interpolate: Callable[[Plane], Plane]) -> Plane:
    """Interpolate each plane. A missing pixel stays a small gap, and does not spread over the kernel's width."""
    missing = missing_pixels(planes)
    if not missing.any():
        return np.stack([interpolate(plane) for plane in planes])
    result = np.stack([interpolate(plane) for plane in inpainted(planes, missing)])
    result[:, interpolate(missing.astype(planes.dtype)) > _GAP_WEIGHT] = np.nan
    return result


def _outside(positions: Plane, size: int, rim: int) -> Mask:
    return (positions < rim) | (positions > size - 1 - rim)


def _lanczos(fraction: float | Plane, lobes: int) -> Plane:
    """Weights of the `2 * lobes` pixels around a position that lies `fraction` past a pixel."""
    distance = np.arange(1 - lobes, lobes + 1) - fraction
    weights: Plane = np.sinc(distance) * np.sinc(distance / lobes)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


@compiled
def _interpolate(plane: Plane, rows: Plane, columns: Plane, table: Plane) -> Plane:
    result, sums = np.empty(rows.shape, plane.dtype), np.empty(2 * _WARP_LOBES, plane.dtype)
    for y in range(rows.shape[0]):
        for x in range(rows.shape[1]):
            top, left = int(rows[y, x]), int(columns[y, x])
            down = table[int((rows[y, x] - top) * _PHASES + 0.5)]
            across = table[int((columns[y, x] - left) * _PHASES + 0.5)]
            for j in range(2 * _WARP_LOBES):
                sums[j] = 0
            for i in range(2 * _WARP_LOBES):
                line, weight = plane[top + i, left:], down[i]
                for j in range(2 * _WARP_LOBES):
                    sums[j] += weight * line[j]
            total = sums[0] * across[0]
            for j in range(1, 2 * _WARP_LOBES):
                total += sums[j] * across[j]
            result[y, x] = total
    return result
