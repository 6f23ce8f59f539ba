"""One array in a file: what every format's reader gives and every writer takes."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io import mosaic, nodata, palette
from denoise.io.checks import MAX_PIXELS, check_size, reading
from denoise.io.metadata import Metadata
from denoise.series import Index, Mask, Series, array_series, has_alpha, rescale_alpha, to_array

# A plane's neighbours in a stack are read again for the next plane, so a few blocks stay decoded.
_KEPT_BLOCKS = 5
_KEPT_BYTES = 200_000_000


def first_plane_axis(axes: str) -> int:
    """How many axes come before any that is part of a plane."""
    return min(axes.index(axis) for axis in "YXS" if axis in axes)


class BlockCache:
    """The blocks that were last decoded from a file. Its lock lets one thread at a time decode."""

    def __init__(self) -> None:
        self._blocks: dict[Hashable, NDArray[Any]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, decode: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """The block, which is decoded unless it is still here."""
        with self._lock:
            block = self._blocks.pop(key) if key in self._blocks else decode()
            while self._blocks and len(self._blocks) >= min(_KEPT_BLOCKS, _KEPT_BYTES // block.nbytes):
                del self._blocks[next(iter(self._blocks))]
            self._blocks[key] = block
            return block

    def clear(self) -> None:
        """Free the memory."""
        with self._lock:
            self._blocks.clear()


@dataclass(eq=False)
class Picture:
    """An array that is decoded a block at a time.

    The first `outer` axes count the blocks, and `decode(n)` gives the nth. Most formats have one block.
    """

    path: Path
    format: str
    shape: tuple[int, ...]
    axes: str
    dtype: np.dtype[Any]
    decode: Callable[[int], NDArray[Any]]
    outer: int = 0
    carried: int = 0  # samples at the end of S, or else of C, that pass through; alpha on S needs no mention
    cmyk: bool = False
    white_is_zero: bool = False
    lossy: bool = False
    bayer: bool = False
    grey_palette: NDArray[np.uint8] | None = None  # the (N, 3) table that its pixels were looked up in
    no_data: float | None = None
    not_picture: Callable[[int], Mask] | None = None  # pixels of the nth block that are to stay, if it is one plane
    white: float | None = None
    metadata: Metadata = field(default_factory=Metadata)
    notes: list[str] = field(default_factory=list)  # for the user, whatever the output's format

    def __post_init__(self) -> None:
        check_size(self.size("Y"), self.size("X"))
        if math.prod(self.shape[self.outer :]) > 4 * MAX_PIXELS:
            raise DenoiseError(f"shape {self.shape} is over the limit of what is decoded at once")
        # A stand-in without memory, so that the layout is worked out as for any array.
        visible = self._visible(np.broadcast_to(self.dtype.type(0), self.shape))
        self._layout = array_series(visible, self.axes)
        self._has_alpha = has_alpha(visible.shape, self.axes)
        self.cache = BlockCache()

    @property
    def nbytes(self) -> int:
        """The size of all its pixels."""
        return math.prod(self.shape) * self.dtype.itemsize

    def size(self, axis: str) -> int:
        """The length of an axis, or 1 without it."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def planes(self) -> Series:
        """The planes as they are stored. None is decoded before it is read."""
        return replace(self._layout, read=self._read, excluded=self._excluded, white=self.white)

    def series(self) -> Series:
        """The planes as they are to be denoised."""
        if self.bayer:
            return mosaic.split(self.planes())
        return self.planes() if self.grey_palette is None else palette.as_grey(self.planes())

    def blocks(self) -> Iterator[NDArray[Any]]:
        """Every block in turn."""
        for number in range(math.prod(self.shape[: self.outer])):
            yield self.decode(number).reshape(self.shape[self.outer :])

    def with_planes(self, result: Series) -> "Picture":
        """The same picture around a result for its `series`, which is read as blocks are decoded."""
        no_data = None
        if self.bayer:
            result = mosaic.join(result, self.planes())
        elif self.grey_palette is not None:
            result = palette.annotated(result, self.planes())
        if self.no_data is not None:
            no_data = nodata.in_type(self.no_data, result.dtype)
            result = nodata.kept_apart(result, self.planes(), self.no_data, no_data)
        picture = replace(self, dtype=result.dtype, decode=lambda n: self._assemble(result, n), no_data=no_data)
        return picture if result.dtype == self.dtype else replace(picture, grey_palette=None, white=None)

    def _assemble(self, result: Series, number: int) -> NDArray[Any]:
        axes, blocks = self.axes[self.outer :], self.shape[: self.outer]
        outer = tuple(map(int, np.unravel_index(number, blocks)))
        block = self._block(number)
        within = array_series(self._visible(block), axes)
        planes = replace(within, dtype=result.dtype, read=lambda inner: result.read(outer + inner))
        pixels = to_array(planes, self._visible(block), axes)
        if number == math.prod(blocks) - 1:
            self.cache.clear()  # the encoder needs the room
        if not self.carried:
            return pixels
        rest = block.take(range(-self.carried, 0), self._samples_axis())
        return np.concatenate([pixels, rescale_alpha(rest, result.dtype)], self._samples_axis())

    def _read(self, index: Index) -> NDArray[Any]:
        return self._block_series(index).read(index[self.outer :])

    def _excluded(self, index: Index) -> Mask | None:
        masks = [self._block_series(index).excluded(index[self.outer :])] if self._has_alpha else []
        if self.no_data is not None:
            masks.append(np.asarray(np.atleast_3d(nodata.marked(self._read(index), self.no_data)).any(axis=2)))
        if self.not_picture:
            with reading(self.path):
                masks.append(self.not_picture(self._number(index)))
        found = [mask for mask in masks if mask is not None and mask.any()]
        return np.logical_or.reduce(found) if found else None

    def _number(self, index: Index) -> int:
        return int(np.ravel_multi_index(index[: self.outer], self.shape[: self.outer])) if self.outer else 0

    def _block_series(self, index: Index) -> Series:
        return array_series(self._visible(self._block(self._number(index))), self.axes[self.outer :])

    def _block(self, number: int) -> NDArray[Any]:
        with reading(self.path):
            # As a key, the picture itself would keep its pixels alive in a cycle.
            return self.cache.get((id(self), number), lambda: self.decode(number).reshape(self.shape[self.outer :]))

    def _samples_axis(self) -> int:
        """Counted from the end, so that it is the same in a block."""
        return self.axes.index("S" if "S" in self.axes else "C") - len(self.axes)

    def _visible(self, array: NDArray[Any]) -> NDArray[Any]:
        if not self.carried:
            return array
        axis = self._samples_axis()
        return np.moveaxis(np.moveaxis(array, axis, 0)[: -self.carried], 0, axis)


def with_palette(picture: Picture, table: NDArray[np.uint8]) -> Picture:
    """An RGB picture that came from `table`, as a grey one if that is what the table is for."""
    if picture.size("S") == 3 and palette.is_grey(table, picture.planes()):
        picture.grey_palette = table
    return picture


def find_mosaic(picture: Picture) -> None:
    """Mark a Bayer mosaic that its file does not declare. Capture programs save them as plain grey."""
    planes = picture.planes()
    if picture.bayer or planes.colour or planes.channels > 1:
        return
    if mosaic.has_pattern(planes.read(next(planes.indices()))):
        picture.bayer = True
        picture.notes.append(f"taken for a Bayer mosaic; --axes {picture.axes} takes it for grey")
