"""A grey picture that is stored with a palette, perhaps under a coloured scale bar or label."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.series import Index, Mask, Series, rescale_alpha

_FEWEST_GREYS = 64  # with fewer, going back to the palette would add steps as large as the noise was
_MOST_ANNOTATED = 0.25  # of the pixels; more colour than that is part of the picture


def is_grey(table: NDArray[np.uint8], planes: Series) -> bool:
    """Whether the table has a fine scale of greys, and the picture uses little else."""
    if len(table) > 256 or len(np.unique(table[~_coloured(table), 0])) < _FEWEST_GREYS:
        return False
    return bool(_coloured(planes.read(next(planes.indices()))).mean() <= _MOST_ANNOTATED)


def annotation_entries(table: NDArray[np.uint8]) -> Mask:
    """The entries that are for annotations: colours, and a white or black that is set into a plain ramp."""
    on_ramp = (table == np.arange(len(table))[:, None]).all(axis=1)
    return ~on_ramp if on_ramp.mean() > 0.5 else _coloured(table)


def as_grey(planes: Series) -> Series:
    """RGB planes as grey ones, with the coloured pixels excluded too."""

    def excluded(index: Index) -> Mask | None:
        mask = _annotation(planes, index)
        return mask if mask.any() else None

    return replace(planes, colour=False, read=lambda index: planes.read(index)[..., 1].copy(), excluded=excluded)


def annotated(result: Series, planes: Series) -> Series:
    """A result for `as_grey(planes)` as RGB, with the excluded pixels as they were."""

    def read(index: Index) -> NDArray[Any]:
        plane = np.repeat(result.read(index)[..., None], 3, axis=2)
        mask = _annotation(planes, index)
        plane[mask] = rescale_alpha(planes.read(index)[mask], result.dtype)
        return plane

    return replace(planes, read=read, dtype=result.dtype)


def _annotation(planes: Series, index: Index) -> Mask:
    coloured, excluded = _coloured(planes.read(index)), planes.excluded(index)
    return coloured if excluded is None else coloured | excluded


def indices(pixels: NDArray[np.uint8], table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Look RGB pixels up again: greys get the nearest grey entry, and colours their own."""
    greys = np.flatnonzero(~_coloured(table))
    levels = np.arange(256)[:, None]
    # Of equal greys, the entry whose number is nearest wins, since programs measure the numbers.
    distance = 256 * np.abs(table[greys, 0] - levels) + np.abs(greys - levels)
    found: NDArray[np.uint8] = greys[distance.argmin(axis=1)].astype(np.uint8)[pixels[..., 1]]
    mask = _coloured(pixels)
    colours, which = np.unique(pixels[mask], axis=0, return_inverse=True)
    found[mask] = np.abs(colours[:, None].astype(int) - table).sum(axis=2).argmin(axis=1)[which.ravel()]
    return found


def _coloured(pixels: NDArray[Any]) -> Mask:
    return np.asarray((pixels[..., 0] != pixels[..., 1]) | (pixels[..., 2] != pixels[..., 1]))
