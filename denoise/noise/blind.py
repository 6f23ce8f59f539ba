"""Measure the noise of a picture that has no reference.

Flat blocks show the noise, but no block is known to be flat, and correlated noise looks like texture.
So the blocks' spectra are summed up for each band of brightness, and a small network that has seen
many pictures with known noise, the *meter*, reads the levels from that summary.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import Floats
from denoise.noise import impulses
from denoise.noise.profile import KNOTS, LEAST_LEVEL, Impulses, Noise, to_brightness, value_range
from denoise.noise.sample import WINDOW
from denoise.planes import SCALES, bridge, cosine_basis, pyramid, to_opponent
from denoise.regressors import Network

SMALLEST = 16  # pixels a side, below which nothing can be measured
_BANDS_OF_BRIGHTNESS = 8
_LEAST_BLOCKS = 6
_QUANTILES = np.array([0.1, 0.3, 0.6])
_TINY = np.float32(1e-9)

_TRANSFORM = np.kron(cosine_basis(8), cosine_basis(8)).T
_HIGHEST = np.maximum(*np.indices((8, 8))).ravel()
# The finest octave of frequencies, the next two, and the first two together.
_OCTAVES = np.stack([_HIGHEST >= 4, (_HIGHEST == 2) | (_HIGHEST == 3), _HIGHEST == 1, _HIGHEST >= 2], axis=1)
_OCTAVE_MEANS = (_OCTAVES / _OCTAVES.sum(axis=0)).astype(np.float32)
_STEP = np.diff(np.eye(8, dtype=np.float32), axis=0)
_STEPS = np.vstack([np.kron(np.eye(8), _STEP), np.kron(_STEP, np.eye(8))]).T.astype(np.float32)
_DIRECTION_MEANS = (np.repeat(np.eye(2), 56, axis=0) / 56).astype(np.float32)


@dataclass(frozen=True)
class Summary:
    """What the meter reads, for each opponent channel and each band of brightness that has blocks."""

    brightness: Floats  # (bands,)
    blocks: Floats  # (bands,)
    rough: Floats  # (channels, bands): the log level if flat blocks were common and the noise white
    features: Floats  # (channels, bands, n), mostly logarithms relative to `rough`


def measure(sample: NDArray[Any], meter: Network) -> Noise:
    """The noise of a grey or RGB `mosaic`."""
    planes, noise = prepare(sample)
    if not noise.impulses.share and _is_drawing(planes[len(planes) // 2]):
        return noise
    if noise.impulses.wild or not noise.impulses.share:
        noise = _with_levels(planes, noise, meter)
    if not noise.impulses.share:
        return replace(noise, impulses=Impulses(hot=_peaks_are_faults(planes[len(planes) // 2], noise)))
    # The levels are those of the filled picture, but it takes a level to find impulses of any value.
    for _ in range(3 if noise.impulses.wild else 1):
        filled = planes.copy()
        impulses.remove(filled, noise)
        noise = _with_levels(filled, noise, meter)
    return noise


def prepare(sample: NDArray[Any]) -> tuple[Floats, Noise]:
    """Brightness planes of whole windows, and their `Noise` with everything but the levels."""
    low, high = value_range(sample[::2, ::2])
    planes = to_brightness(sample, low, high)
    if sample.dtype.kind == "f":
        for plane in planes:
            bridge(plane, np.isnan(plane))
    if planes.shape[1] % WINDOW or planes.shape[2] % WINDOW:
        planes = np.pad(planes, [(0, 0), *((0, -size % WINDOW) for size in planes.shape[1:])], "reflect")
    levels = np.full((SCALES, len(planes), len(KNOTS)), LEAST_LEVEL, np.float32)
    return planes, Noise(low, high, levels, impulses.survey(planes[len(planes) // 2]))


def _with_levels(planes: Floats, noise: Noise, meter: Network) -> Noise:
    summary = summarise(planes)
    readings = meter.outputs(np.ascontiguousarray(summary.features.transpose(0, 2, 1)))
    logs = readings + summary.rough[:, None]  # (channels, scales, bands)

    # Bands with few blocks lean on their neighbours.
    position, weight = np.sqrt(summary.brightness), np.minimum(summary.blocks, 60)
    blend = weight * np.exp(-0.5 * ((position[:, None] - position) / 0.09) ** 2)
    logs = logs @ (blend / blend.sum(axis=1, keepdims=True)).T
    spread = np.stack([np.interp(np.sqrt(KNOTS), position, row) for row in np.eye(len(position))])
    curves = logs @ spread

    # Small bright things fill no block, and under shot noise theirs is the strongest noise of all.
    light = np.log(summary.brightness + 0.02)
    centred = light - np.average(light, weights=weight)
    slope = np.clip(logs[0, 0] @ (weight * centred) / (weight @ centred**2 + 1), 0, 0.5)
    curves += slope * np.maximum(np.log(KNOTS + 0.02) - light[-1], 0)
    levels = np.exp(curves.transpose(1, 0, 2)).clip(LEAST_LEVEL, 1)
    return replace(noise, levels=np.ascontiguousarray(levels, np.float32))


def summarise(planes: Floats) -> Summary:
    """Quantiles of the statistics of 8×8 blocks, by band of brightness and over the whole sample."""
    brightness, statistics = _block_statistics(to_opponent(planes))
    band = np.minimum(np.sqrt(brightness) * _BANDS_OF_BRIGHTNESS, _BANDS_OF_BRIGHTNESS - 1).astype(np.intp)
    counts = np.bincount(band)
    members = [band == index for index in np.flatnonzero(counts >= min(_LEAST_BLOCKS, int(counts.max())))]
    own = np.stack([_quantiles(statistics[..., member]) for member in members], axis=1)
    overall = np.broadcast_to(_quantiles(statistics)[:, None], own.shape)
    rough = own[:, :, 0, 1]

    table = np.stack([own, overall, np.broadcast_to(own[:1], own.shape)], axis=2)
    table[:, :, :, :-2] -= rough[..., None, None, None]  # the last two statistics are ratios already
    blocks = np.array([np.count_nonzero(member) for member in members], np.float32)
    means = np.array([brightness[member].mean() for member in members], np.float32)
    darker = np.minimum.accumulate(rough, axis=1) - rough
    brighter = np.minimum.accumulate(rough[:, ::-1], axis=1)[:, ::-1] - rough
    kind = np.arange(len(planes))[:, None] + (len(planes) > 1)
    context = (rough, darker, brighter, np.sqrt(means), np.log(blocks / len(band)), kind > 0, kind > 1)
    features = np.concatenate([table.reshape(*rough.shape, -1), np.stack(np.broadcast_arrays(*context), 2)], 2)
    return Summary(means, blocks, rough, features.clip(-8, 8).astype(np.float32))


def _block_statistics(planes: Floats) -> tuple[Floats, Floats]:
    """Each block's brightness, and (channels, statistics, blocks).

    The statistics are log levels by octave, of the block and of the larger blocks around it, then how
    evenly the steps between pixels are spread, and how much they favour one direction.
    """
    fine, *coarse = (_blocks(level) for level in pyramid(planes, 3))
    octaves = [np.log(np.square(b @ _TRANSFORM) @ _OCTAVE_MEANS + _TINY) / 2 for b in (fine, *coarse)]
    around = [octaves[k][..., 1:3].repeat(2**k, axis=1).repeat(2**k, axis=2) for k in (1, 2)]
    steps = np.abs(fine @ _STEPS)
    mean, squares = steps @ _DIRECTION_MEANS, np.square(steps) @ _DIRECTION_MEANS + _TINY
    evenness = 2 * mean.sum(axis=3, keepdims=True) / np.sqrt(squares.sum(axis=3, keepdims=True))
    direction = np.abs(np.log(squares[..., :1] / squares[..., 1:]))
    statistics = np.concatenate([octaves[0][..., ::-1], *around, evenness, direction], axis=3)
    flat = np.ascontiguousarray(statistics.reshape(len(planes), -1, statistics.shape[3]).transpose(0, 2, 1))
    return fine[0].mean(axis=2).ravel().clip(0, 1), flat


def _blocks(planes: Floats) -> Floats:
    count, height, width = planes.shape
    tiled = planes.reshape(count, height // 8, 8, width // 8, 8).swapaxes(2, 3)
    return tiled.reshape(count, height // 8, width // 8, 64)


def _quantiles(values: Floats) -> Floats:
    return np.sort(values, axis=2)[..., (_QUANTILES * values.shape[2]).astype(np.intp)]


def _is_drawing(plane: Floats) -> bool:
    """Whether pixels mostly equal their neighbours exactly, off the background too. Sparse photons do not."""
    inner = plane[:-1, :-1]
    across = inner == plane[:-1, 1:]
    if across.mean() < 0.6:
        return False
    ink = inner != np.median(inner[::4])
    return bool(np.count_nonzero(ink & (across | (inner == plane[1:, :-1]))) > 0.5 * np.count_nonzero(ink))


def _peaks_are_faults(plane: Floats, noise: Noise) -> bool:
    """Hot pixels stand far above the noise. Lone photons and fine detail are more often just above it."""
    if np.median(noise.pixel_levels) < 0.002:
        return False  # in a drawing without noise, a lone dot was meant
    height = impulses.lone_peaks(plane, noise)[1]
    slight = np.count_nonzero((height > 1) & (height < 5))
    return bool(slight <= max(int(np.count_nonzero(height >= 5)), 1e-4 * plane.size))
