"""The pilots' examples, held in memory, and turned in any of eight ways."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from training import PRECISION

from denoise.pilot import inputs, merging

Batch = dict[str, Tensor]  # by the fields of `examples.example_type`, with the channels last
WAYS = 8  # flipped down, flipped across and transposed, by their bits
# The first of each four channels that stand for the pixels of a block.
_QUARTETS = (inputs.FINE.start, inputs.COARSE.start, *range(inputs.MARKS.start, merging.DIFFERENCES.stop, 4))


def load(paths: Sequence[Path]) -> Batch:
    """All the examples in these files."""
    shards = [np.load(path, "r") for path in paths]
    return {name: torch.from_numpy(np.concatenate([each[name] for each in shards])) for name in shards[0].dtype.names}


def parts(bank: Batch, count: int) -> list[Batch]:
    """In order, so many examples at a time."""
    starts = range(0, len(bank["kind"]), count)
    return [{name: values[start : start + count] for name, values in bank.items()} for start in starts]


class Turns:
    """Gives examples as they would be encoded from turned pictures."""

    def __init__(self, side: int, channels: int) -> None:
        tables = zip(*(_tables(way, side, channels) for way in range(WAYS)), strict=True)
        self.places, self.pixels, self.order, self.signs, self.conditions = (
            torch.from_numpy(np.stack(table)) for table in tables
        )

    def __call__(self, batch: Batch, ways: Tensor) -> Batch:
        """Each example turned its own way. Its inputs are then in steps from their zero, no longer in bytes."""
        given = self._moved(batch["inputs"], ways, self.order).to(PRECISION) - inputs.ZERO
        return {name: self.blocks(batch[name], ways) for name in ("noise", "taught") if name in batch} | {
            "inputs": given * self.signs[ways][:, None, None].to(PRECISION),
            "weight": self._moved(batch["weight"], ways, 0 * self.pixels[:, :1]),
            "conditions": batch["conditions"] * self.conditions[ways],
        }

    def blocks(self, planes: Tensor, ways: Tensor) -> Tensor:
        """Planes of 2×2 blocks, (count, side, side, 4), turned."""
        return self._moved(planes, ways, self.pixels)

    def _moved(self, planes: Tensor, ways: Tensor, order: Tensor) -> Tensor:
        sources = self.places[ways][:, :, None] * planes.shape[3] + order[ways][:, None]
        return planes.flatten(1).gather(1, sources.flatten(1)).view(planes.shape)


def _tables(way: int, side: int, channels: int) -> tuple[np.ndarray, ...]:
    """Where each block, each of its pixels and each input comes from; the inputs' signs, and the conditions'."""
    axes = [axis for axis in (0, 1) if way >> axis & 1]
    places, pixels = (np.flip(np.arange(n * n).reshape(n, n), axes) for n in (side, 2))
    order, signs, gradient = np.arange(channels), np.ones(channels, np.float32), np.r_[inputs.GRADIENT]
    signs[gradient[axes]] = -1
    if way & 4:
        places, pixels, order[gradient] = places.T, pixels.T, gradient[::-1]
    for first in (first for first in _QUARTETS if first < channels):
        order[first : first + 4] = first + pixels.ravel()
    return places.ravel(), pixels.ravel(), order, signs[order], inputs.TRANSPOSED ** (way >> 2)
