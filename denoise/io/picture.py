"""What every format's reader gives and every writer takes."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError, UsageError
from denoise.series import Index, Mask, Series, array_series, has_alpha, rescale_alpha, resolve_axes, to_array

MAX_PIXELS = 500_000_000
"""The most pixels in one plane. What is decoded at once may hold four times as many samples."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put the file's name on whatever goes wrong. Decoders raise errors of every class on bad data."""
    try:
        yield
    except (UsageError, MemoryError):
        raise
    except DenoiseError as error:
        raise DenoiseError(f"{path}: {error}") from error
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise DenoiseError(f"{path}: cannot be read: {error.strerror or error}") from error
    except Exception as error:
        raise DenoiseError(f"{path}: damaged, cut off, or not what its name says ({error})") from error


def check_size(height: int, width: int) -> None:
    """Refuse a plane over the limit, before anything is allocated for it."""
    if height * width > MAX_PIXELS:
        raise DenoiseError(f"{width}×{height} pixels is over the limit of {MAX_PIXELS // 10**6} MP a plane")


def choose_axes(shape: tuple[int, ...], own: str | None, given: str | None) -> str:
    """The user's axes if there are any, else the file's own."""
    # Files leave out axes of length 1, so a ZYX stack is a TZCYX stack too.
    if not given or (own and "".join(axis for axis in given.upper() if axis in own) == own):
        if own and not ("Y" in own and "X" in own):
            raise DenoiseError(f"its axes {own} have no Y and X; name them with --axes")
        return resolve_axes(shape, own)
    return resolve_axes(shape, given)


def first_plane_axis(axes: str) -> int:
    """How many axes come before any that is part of a plane."""
    return min(axes.index(axis) for axis in "YXS" if axis in axes)


@dataclass
class Metadata:
    """What travels with the pixels."""

    exif: bytes = b""  # from its TIFF header on
    icc: bytes = b""
    xmp: bytes = b""
    dpi: tuple[float, float] | None = None
    # Chunks or segments that only a file of the same format can hold, and what to call them.
    native: list[tuple[bytes, bytes]] = field(default_factory=list)
    native_names: list[str] = field(default_factory=list)

    def present(self) -> list[str]:
        """The names of the portable parts that are there."""
        parts = {"EXIF": self.exif, "ICC profile": self.icc, "XMP": self.xmp, "pixel size": self.dpi}
        return [name for name, value in parts.items() if value]


@dataclass
class Picture:
    """One array in a file, decoded a block at a time.

    The first `outer` axes count the blocks, and `decode(n)` gives the nth. Most formats have one block.
    """

    path: Path
    format: str
    shape: tuple[int, ...]
    axes: str
    dtype: np.dtype[Any]
    decode: Callable[[int], NDArray[Any]]
    outer: int = 0
    alpha_channels: int = 0  # at the end of the C axis; alpha on an S axis needs no mention
    cmyk: bool = False
    white_is_zero: bool = False
    white: float | None = None
    metadata: Metadata = field(default_factory=Metadata)
    notes: list[str] = field(default_factory=list)  # what no output can keep

    def __post_init__(self) -> None:
        check_size(self.shape[self.axes.index("Y")], self.shape[self.axes.index("X")])
        if math.prod(self.shape[self.outer :]) > 4 * MAX_PIXELS:
            raise DenoiseError(f"shape {self.shape} is over the limit of what is decoded at once")
        # A stand-in without memory, so that the layout is worked out as for any array.
        self._layout = array_series(self._visible(np.broadcast_to(self.dtype.type(0), self.shape)), self.axes)
        self._decoded: dict[int, NDArray[Any]] = {}
        self._lock = threading.Lock()

    def series(self) -> Series:
        """The planes, of which none is decoded before it is read."""
        return replace(self._layout, read=self._read, excluded=self._excluded, white=self.white)

    def blocks(self) -> Iterator[NDArray[Any]]:
        """Every block in turn."""
        for number in range(math.prod(self.shape[: self.outer])):
            yield self.decode(number).reshape(self.shape[self.outer :])

    def with_planes(self, result: Series) -> "Picture":
        """The same picture around the planes of `result`, which are read when their block is decoded."""
        axes, last = self.axes[self.outer :], math.prod(self.shape[: self.outer]) - 1

        def decode(number: int) -> NDArray[Any]:
            outer = tuple(map(int, np.unravel_index(number, self.shape[: self.outer])))
            block = self._block(number)
            within = array_series(self._visible(block), axes)
            planes = replace(within, dtype=result.dtype, read=lambda inner: result.read(outer + inner))
            pixels = to_array(planes, self._visible(block), axes)
            if number == last:
                self._decoded = {}  # the encoder needs the room
            if not self.alpha_channels:
                return pixels
            alpha = block.take(range(-self.alpha_channels, 0), axes.index("C"))
            return np.concatenate([pixels, rescale_alpha(alpha, result.dtype)], axes.index("C"))

        return replace(self, dtype=result.dtype, decode=decode)

    def _read(self, index: Index) -> NDArray[Any]:
        return self._block_series(index).read(index[self.outer :])

    def _excluded(self, index: Index) -> Mask | None:
        if not has_alpha(self.shape, self.axes):
            return None
        return self._block_series(index).excluded(index[self.outer :])

    def _block_series(self, index: Index) -> Series:
        number = np.ravel_multi_index(index[: self.outer], self.shape[: self.outer]) if self.outer else 0
        return array_series(self._visible(self._block(int(number))), self.axes[self.outer :])

    def _block(self, number: int) -> NDArray[Any]:
        with self._lock, reading(self.path):
            if number not in self._decoded:
                self._decoded = {number: self.decode(number).reshape(self.shape[self.outer :])}
            return self._decoded[number]

    def _visible(self, array: NDArray[Any]) -> NDArray[Any]:
        if not self.alpha_channels:
            return array
        after = len(self.axes) - 1 - self.axes.index("C")
        key: tuple[Any, ...] = (..., slice(-self.alpha_channels), *[slice(None)] * after)
        return np.asarray(array[key])


@dataclass(frozen=True)
class Target:
    """An output. It is written to `path`, and renamed to `destination` once it is whole."""

    path: Path
    destination: Path
    quality: int | None = None
    provenance: str | None = None


@dataclass(frozen=True)
class Contents:
    """What a format's module finds in a file.

    `rewrite` writes results in the file's own format, around everything else that it holds, and returns
    notes. Without it, or for another format, the `pictures` go to that format's `write_file`.
    """

    pictures: list[Picture]
    rewrite: Callable[[Target, list[Series]], list[str]] | None = None
    series: list[Series] = field(default_factory=list)  # of a format that has no pictures to give
