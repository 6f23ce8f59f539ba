"""What the pilot is told of a plane and its noise, for training and applying alike.

It works on 2×2 blocks, in bytes. Its inputs are differences in units of the local noise level, so it knows neither
the picture's units nor its offset.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from denoise.noise.model import NoiseModel
from denoise.pyramid import Floats, blur, mirrored

Bytes = NDArray[np.uint8]

STEPS = 16  # to a noise level, so a byte holds eight levels either way
ZERO = 128  # the byte that stands for 0
FINE, COARSE, GRADIENT, SLOPE, INSIDE = slice(0, 4), slice(4, 8), slice(8, 10), 10, 11
MARKS, GUIDE = slice(12, 16), slice(16, 20)  # only where there are dense impulses, or luma to guide chroma
CHANNELS, CONDITIONS = 20, 7
TRANSPOSED = np.array([1, 1, 1, -1, -1, 1, 1], np.float32)  # what that does to the conditions
HALO = 4  # pixels

_COARSE_RANGE = 8  # times that of the fine differences, so that strong edges are still seen
_GUIDE_KNEE = 10 * STEPS  # the guide's differences are compressed, and reach half their range here
# Brightness is looked up by the leading bits of its float: 64 entries an octave.
_DROPPED_BITS, _DARKEST, _BRIGHTEST = 17, np.float32(2**-28), np.float32(2**14)
_FIRST, _LAST = (int(limit.view(np.int32)) >> _DROPPED_BITS for limit in (_DARKEST, _BRIGHTEST))
_TABLE = ((2 * np.arange(_FIRST, _LAST + 1, dtype=np.int32) + 1) << (_DROPPED_BITS - 1)).view(np.float32).astype(float)
_TABLE_STEPS = np.gradient(_TABLE)
# Between lone photons the local mean is 0, and so would the level be. Limiting how fast it falls with brightness
# keeps it at a twelfth of a photon.
_STEEPEST = 3


@dataclass(frozen=True)
class Told:
    """One opponent channel's noise, at the scale where the pilot meets it."""

    levels: Floats  # a table by brightness
    slopes: Bytes  # of the level against brightness, which betrays few photons or clipping
    conditions: Floats  # (CONDITIONS,): the noise's grain and direction, and which inputs there are

    @classmethod
    def of(cls, noise: NoiseModel, channel: int) -> Self:
        """Luma is denoised at full size, and chroma at half."""
        chroma = channel > 0
        levels = noise.level_at(_TABLE, int(chroma), channel)
        levels = np.maximum(
            levels, np.maximum.accumulate((levels - _STEEPEST * _TABLE)[::-1])[::-1] + _STEEPEST * _TABLE
        )
        slopes = np.zeros(len(levels)) if chroma else np.gradient(levels) / _TABLE_STEPS
        grain = np.log2(2 * noise.grain[:, channel]).clip(-1, 1)
        if chroma:
            grain = np.append(grain[1:], grain[-1] / 2)  # the next halving was not measured; noise whitens as it goes
        direction = (0, 0) if chroma else np.clip(noise.direction, -1.5, 1.5)
        conditions = np.array([*(2 * grain), *direction, noise.impulses.dense and not chroma, chroma], np.float32)
        return cls(levels.astype(np.float32), to_bytes(32 * np.arcsinh(8 * slopes)), conditions)

    def entries(self, brightness: Floats) -> NDArray[np.int32]:
        """The index into the tables of each brightness."""
        index = brightness.clip(_DARKEST, _BRIGHTEST).view(np.int32)
        index >>= _DROPPED_BITS
        index -= _FIRST
        return index


def encode(
    plane: Floats, told: Told, gain: Floats | None = None, marks: Floats | None = None, luma: Floats | None = None
) -> tuple[Bytes, Floats, Floats]:
    """The pilot's input, (channels, H/2, W/2); the noise level of each block; and the `FINE` steps before rounding.

    `gain` multiplies each block's level. `marks` are +1 and -1 where dense impulses were filled in. A chroma plane
    comes with the denoised `luma`, which gives its brightness and shows where its edges are.
    """
    differences, mean = _centred(plane)
    guide, brightness = (None, mean) if luma is None else _centred(luma)
    entries = told.entries(brightness)
    level = told.levels.take(entries)
    if gain is not None:
        level *= gain
    steps = STEPS / level

    inputs = np.empty((MARKS.start if marks is None and guide is None else MARKS.stop, *mean.shape), np.uint8)
    differences *= steps
    to_bytes(differences * (1 / _COARSE_RANGE), inputs[COARSE])
    to_bytes(differences, inputs[FINE])
    differences -= ZERO + 0.5
    edged = mirrored(mean, 1)
    to_bytes((edged[2:, 1:-1] - edged[:-2, 1:-1]) * steps, inputs[GRADIENT][0])
    to_bytes((edged[1:-1, 2:] - edged[1:-1, :-2]) * steps, inputs[GRADIENT][1])
    told.slopes.take(entries, out=inputs[SLOPE], mode="clip")
    inputs[INSIDE] = ZERO + STEPS  # convolutions pad with zeros, so this shows where the border is
    if guide is not None:
        guide *= steps
        to_bytes(127 * guide / (np.abs(guide) + _GUIDE_KNEE), inputs[MARKS])
    elif marks is not None:
        to_bytes(2 * STEPS * to_blocks(marks), inputs[MARKS])
    return inputs, level, differences


def to_blocks(plane: Floats) -> Floats:
    """(H, W) as (4, H/2, W/2): the top left pixel of each block, the top right one, and then the two below."""
    height, width = plane.shape[0] // 2, plane.shape[1] // 2
    return plane.reshape(height, 2, width, 2).transpose(1, 3, 0, 2).copy().reshape(4, height, width)


def from_blocks(blocks: Floats) -> Floats:
    """The inverse of `to_blocks`."""
    plane = np.empty((2 * blocks.shape[1], 2 * blocks.shape[2]), np.float32)
    for index, pixels in enumerate(blocks):
        plane[index // 2 :: 2, index % 2 :: 2] = pixels
    return plane


def _centred(plane: Floats) -> tuple[Floats, Floats]:
    """The blocks' pixels less their local mean, and that mean."""
    blocks = to_blocks(plane)
    mean = blur((blocks[0] + blocks[1] + blocks[2] + blocks[3]) * np.float32(0.25))
    blocks -= mean
    return blocks, mean


def to_bytes(values: NDArray[np.floating], target: Bytes | None = None) -> Bytes:
    """Round and clip values, which this changes."""
    target = np.empty(values.shape, np.uint8) if target is None else target
    values += ZERO + 0.5
    target[...] = values.clip(1, 255, out=values)
    return target
