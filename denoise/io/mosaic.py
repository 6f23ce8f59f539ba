"""A Bayer mosaic as four half-size channels, so that no filter mixes its colours."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.series import Index, Mask, Series

_PHASES = ((0, 0), (0, 1), (1, 0), (1, 1))
_WINDOW = 32  # pixels a side: a scene's colour is about even over it, and noise averages to a twentieth
_MOST_WINDOWS = 10  # down and across
# Colour filters differ by tens of percent, and a grey sensor's pixels by one or two.
_LEAST_CONTRAST = 0.03
_LEAST_OVER_NOISE = 0.25  # noise alone gives 0.07
_GREENS_AGREE = 0.3  # of the pattern's strength; alternating rows or columns give 1


def split(series: Series) -> Series:
    """The four positions in a 2×2 cell, by rows, on a new C axis. An odd side repeats its last row or column."""
    height, width = -(-series.height // 2), -(-series.width // 2)

    def phase(plane: NDArray[Any], channel: int) -> NDArray[Any]:
        top, left = _PHASES[channel]
        part = plane[top::2, left::2]
        return np.pad(part, ((0, height - part.shape[0]), (0, width - part.shape[1])), "edge")

    def excluded(index: Index) -> Mask | None:
        mask = series.excluded(index[:-1])
        return None if mask is None else phase(mask, index[-1])

    return replace(
        series,
        axes=series.axes.replace("C", "Q") + "C",
        shape=(*series.shape, len(_PHASES)),
        height=height,
        width=width,
        read=lambda index: phase(series.read(index[:-1]), index[-1]),
        excluded=excluded,
    )


def join(result: Series, source: Series) -> Series:
    """Interleave a result for `split(source)`."""

    def read(index: Index) -> NDArray[Any]:
        plane = np.empty((source.height, source.width), result.dtype)
        for channel, (top, left) in enumerate(_PHASES):
            part = plane[top::2, left::2]
            part[...] = result.read((*index, channel))[: part.shape[0], : part.shape[1]]
        return plane

    return replace(source, read=read, dtype=result.dtype)


def has_pattern(plane: NDArray[Any]) -> bool:
    """Whether most of a plane has a 2×2 pattern in which one diagonal, the greens, agrees."""
    if min(plane.shape) < _WINDOW:
        return False
    tops, lefts = (
        np.unique(np.linspace(0, size // _WINDOW - 1, _MOST_WINDOWS, dtype=int)) * _WINDOW for size in plane.shape
    )
    windows = np.array([plane[y : y + _WINDOW, x : x + _WINDOW] for y in tops for x in lefts], float)
    windows = windows[np.isfinite(windows).all(axis=(1, 2))]
    if not len(windows):
        return False
    # The amplitudes at the highest frequency. Tapering keeps the scene's slopes out of them.
    even = np.hanning(_WINDOW) / np.hanning(_WINDOW).sum()
    odd = even * (-1) ** np.arange(_WINDOW)
    across, down, diagonal = (y @ windows @ x for y, x in ((even, odd), (odd, even), (odd, odd)))
    strength = np.median(np.sqrt(across**2 + down**2 + diagonal**2))
    greens = min(np.median(np.abs(across - down)), np.median(np.abs(across + down)))
    noise = np.median((windows[:, :, 2:] - windows[:, :, :-2]).std(axis=(1, 2))) / np.sqrt(2)
    floor = max(_LEAST_CONTRAST * np.median(np.abs(windows).mean(axis=(1, 2))), _LEAST_OVER_NOISE * noise)
    return bool(strength > floor and greens < _GREENS_AGREE * strength)
