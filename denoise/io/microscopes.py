"""What the readers of microscope makers' files share."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.io.checks import choose_axes
from denoise.io.metadata import Metadata
from denoise.io.picture import Picture, first_plane_axis

POSITION = "P"
"""The axis of stage positions or tiles. They show different things, so each becomes a series."""

ReadFrame = Callable[[dict[str, int]], NDArray[Any]]


class Frames:
    """The images of one file, whose library reads a frame at a time and from one thread."""

    def __init__(self, path: Path, format: str, axes: str | None) -> None:
        self._path, self._format, self._given_axes = path, format, axes
        self._lock = threading.Lock()
        self.pictures: list[Picture] = []

    def add(
        self, sizes: dict[str, int], frame: int, dtype: np.dtype[Any], read: ReadFrame, metadata: Metadata, bits: int
    ) -> None:
        """Add an image whose last `frame` axes are read at once, from a position on each of the others.

        `bits` is how many the detector fills, or 0 if that is not known.
        """
        names = list(sizes)
        leading = {name: sizes[name] for name in names[:-frame] if name != POSITION}
        kept = [name for name in names if name != POSITION and (sizes[name] > 1 or name in "YX")]
        shape = tuple(sizes[name] for name in kept)
        axes = choose_axes(shape, "".join(name[0] for name in kept), self._given_axes)
        outer = min(first_plane_axis(axes), sum(name in leading for name in kept))
        per_block = int(np.prod([sizes[name] for name in kept[outer:] if name in leading]))

        def decode(position: int, number: int) -> NDArray[Any]:
            frames = []
            for flat in range(number * per_block, (number + 1) * per_block):
                index = dict(zip(leading, map(int, np.unravel_index(flat, tuple(leading.values()))), strict=True))
                with self._lock:
                    frames.append(np.array(read(index | {POSITION: position}), dtype))
            return frames[0] if per_block == 1 else np.stack(frames)

        steps = {axis: step for axis, step in metadata.steps.items() if step > 0 and axis in axes}
        lost = [f"the rest of the {self._format} metadata"]
        white = 2.0**bits - 1 if dtype.kind == "u" and 8 < bits < 8 * dtype.itemsize else None
        positions = sizes.get(POSITION, 1)
        for position in range(positions):
            name = f"{metadata.name} #{position + 1}" if positions > 1 else metadata.name
            own = replace(metadata, name=name, steps=steps, native_names=lost)
            decoder = partial(decode, position)
            picture = Picture(self._path, self._format, shape, axes, dtype, decoder, outer, white=white, metadata=own)
            self.pictures.append(picture)
