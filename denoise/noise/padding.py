"""What is not picture: bars, masks, rotated corners, caption strips, no-data values and blank planes.

Noise never leaves an area exactly flat, unless photons are so few that most pixels catch none.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from denoise.noise.ranks import neighbours_set
from denoise.noise.sample import is_constant, value_range
from denoise.pyramid import Mask

_SQUARE, _LINE = 7, 40  # pixels a side of the least flat square that is padding, and of the least flat line
_BLANK, _SPARSE_BLANK = 16, 64  # the side from which a flat square of any value is left as it is
_RULE = 64  # a thin flat line this long is no picture, whatever its value
_LETTERS = 15  # what lies in a gap this narrow in padding is a caption
HALO = _SPARSE_BLANK

_LEAST_SHARE = 0.2  # of all flat pixels, for a value to be the padding's
_APART = 0.03  # of the picture's range
_MOST_LONE = 0.003  # pixels that differ from all eight neighbours, among those of a value; more are noise


@dataclass(frozen=True)
class Padding:
    """Flat areas are padding if they have one of `values`, or lie at or beyond the picture's `low` or `high`."""

    values: tuple[float, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    sparse: bool = False  # most pixels caught no photon, so flat areas are picture

    @classmethod
    def of(cls, sample: NDArray[Any]) -> Self:
        """The padding of a picture, from its sample windows."""
        plane = _middle(sample)
        flat = _flat(_steps(sample), _SQUARE, _SQUARE) if _may_be_flat(plane) else None
        values, counts = np.unique(plane[flat], return_counts=True) if flat is not None else (np.zeros(0), np.zeros(0))
        common = [float(value) for value in values[counts >= _LEAST_SHARE * counts.sum()]]
        rest = plane[::3, ::3]
        for value in common:
            rest = rest[rest != value]
        low, high, _ = value_range(rest if rest.size else plane)
        if _is_sparse(plane, min([low, *common])):
            return cls(sparse=True)
        if is_constant(rest[:, None] if rest.ndim == 1 else rest):  # two values in all: a dither, a mask or a drawing
            return cls()
        chief = [float(value) for value in values[counts >= 0.9 * counts.sum()]]
        noisy = [value for value in common if _lone(plane, value).any()]
        kept = tuple(value for value in common if value not in noisy and (value in chief or not low < value < high))
        return cls(
            kept,
            -np.inf if min(noisy, default=np.inf) <= low else low,
            np.inf if max(noisy, default=-np.inf) >= high else high,
        )

    def find(self, pixels: NDArray[Any]) -> tuple[Mask | None, Mask | None]:
        """The pixels that must not be seen by their neighbours, and those that must come back unchanged."""
        plane = _middle(pixels)
        if is_constant(plane) and all(map(is_constant, np.atleast_3d(pixels).transpose(2, 0, 1))):
            return None, np.ones(plane.shape, bool)
        blank = _SPARSE_BLANK if self.sparse else _BLANK
        rules = [] if self.sparse else [(1, _RULE), (_RULE, 1)]
        shapes = [] if self.sparse else [(_SQUARE, _SQUARE), (1, _LINE), (_LINE, 1)]
        # One channel is quicker to look at, and nearly always enough to say no.
        shapes = [*shapes, (blank, blank), *rules] if _may_be_flat(plane) else []
        steps = _steps(plane if shapes else plane[:2, :2])
        shapes = [shape for shape in shapes if _corners(steps, *shape).any()]
        steps = _steps(pixels) if shapes and pixels.ndim == 3 else steps
        flats = {shape: _flat(steps, *shape) for shape in shapes}
        unchanged, ruled = flats.pop((blank, blank), None), union(*(flats.pop(shape, None) for shape in rules))
        if ruled is not None and (squares := flats.get((_SQUARE, _SQUARE))) is not None:
            ruled &= ~squares
        missing = union(*flats.values())
        if missing is not None:
            missing &= (plane <= self.low) | (plane >= self.high) | np.isin(plane, self.values)
        # A value well outside the picture's range means no data, whatever shape it is in.
        reach = _APART * (self.high - self.low)
        missing = union(missing, *(plane == v for v in self.values if not self.low - reach < v < self.high + reach))
        if missing is not None:
            missing = ~_covered(_fitting(~missing, _LETTERS, _LETTERS, True), _LETTERS, _LETTERS, True)
        return union(missing, ruled), union(missing, ruled, unchanged)


def union(*masks: Mask | None) -> Mask | None:
    """The pixels that any of the masks has, or None if there are none."""
    total = None
    for mask in masks:
        if mask is not None and mask.any():
            total = mask if total is None else total | mask
    return total


def _middle(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(pixels if pixels.ndim == 2 else pixels[..., 1])


def _lone(plane: NDArray[Any], value: float) -> NDArray[Any]:
    """How far the lone pixels amid a value lie from it, if there are too many for anything but noise."""
    at_value = plane == value
    lone = plane[~at_value & (neighbours_set(at_value) == 8)]
    distances: NDArray[Any] = np.abs(lone - np.float64(value))
    return distances if len(lone) > _MOST_LONE * np.count_nonzero(at_value) else distances[:0]


def _is_sparse(plane: NDArray[Any], floor: float) -> bool:
    """Photons are faint beside the brightest pixels, or are counted in ones. Salt and dithers are neither."""
    if np.count_nonzero(plane == floor) < plane.size / 3 or not len(lone := _lone(plane, floor)):
        return False
    typical, high = np.median(lone), value_range(plane)[1]
    return bool(
        typical <= (high - floor) / 2 or (typical == 1 and (plane.dtype.kind != "f" or plane.max() > floor + 1))
    )


def _may_be_flat(plane: NDArray[Any]) -> bool:
    """A quick no, on steps that are packed eight to a byte."""
    down, across = (np.packbits(each, axis=1) for each in _steps(plane))
    rows = _fitting(across, _SQUARE, 1)
    rows &= _fitting(down, _SQUARE - 1, 1)[:, : rows.shape[1]]
    # Of a square's six steps along a row, three lie in one byte. A line's fill whole bytes.
    runs = rows & rows >> 1 & rows >> 2, _fitting(down, _LINE - 1, 1), _fitting(across == 255, 1, (_LINE - 8) // 8)
    return any(run.any() for run in runs)


def _steps(pixels: NDArray[Any]) -> tuple[Mask, Mask]:
    """Whether each pixel equals the one below it, and the one to its right."""
    down, across = pixels[1:] == pixels[:-1], pixels[:, 1:] == pixels[:, :-1]
    if pixels.ndim == 2:
        return down, across
    return down[..., 0] & down[..., 1] & down[..., 2], across[..., 0] & across[..., 1] & across[..., 2]


def _corners(steps: tuple[Mask, Mask], height: int, width: int) -> Mask:
    """The top left corners of flat boxes of a size."""
    if min(height, width) == 1:
        return _fitting(steps[height == 1], max(1, height - 1), max(1, width - 1))
    rows = _fitting(steps[1], height, width - 1)
    return rows & _fitting(steps[0], height - 1, 1)[:, : rows.shape[1]] if rows.any() else rows


def _flat(steps: tuple[Mask, Mask], height: int, width: int) -> Mask | None:
    corners = _corners(steps, height, width)
    return _covered(corners, height, width) if corners.any() else None


def _fitting(mask: NDArray[Any], height: int, width: int, beyond: bool = False) -> NDArray[Any]:
    """The top left corners of the boxes that lie in a mask, or that lie in it or `beyond` the plane."""
    if beyond:
        mask = np.pad(mask, [(height - 1,) * 2, (width - 1,) * 2], "edge")
    for size in (height, width):
        length = 1
        while length < size:
            step = min(length, size - length)
            mask, length = mask[:-step] & mask[step:], length + step
        mask = mask.T
    return mask


def _covered(corners: Mask, height: int, width: int, beyond: bool = False) -> Mask:
    """The pixels of the boxes with these corners."""
    padded = corners if beyond else np.pad(corners, [(height - 1,) * 2, (width - 1,) * 2])
    return ~_fitting(~padded, height, width)
