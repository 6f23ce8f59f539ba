"""Pairs and bursts, from files or arrays, as scenes: several frames that show the same thing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError, UsageError
from denoise.io import is_zarr, open_image
from denoise.io.pairing import list_images, pair_files
from denoise.noise.sample import is_grey
from denoise.series import Index, Mask, Series, array_series

Image = Path | NDArray[Any]

_MOST_FRAMES = 12  # the mean of 11 others has under a tenth of a frame's noise
_MOST_BURST_BYTES = 400_000_000  # of frames held at once, which keeps a calibration under 1 GB


@dataclass(frozen=True)
class Scene:
    """Planes that show the same thing, not yet read: a pair's noisy and clean plane, or a burst's frames."""

    series: Series  # of the first frame
    index: Index
    burst: bool
    names: tuple[str, ...]  # how errors refer to each frame
    frames: tuple[Callable[[], NDArray[Any]], ...]
    excluded: tuple[Callable[[], Mask | None], ...]

    @classmethod
    def of(cls, planes: Sequence[tuple[str, Series, Index]], burst: bool) -> Self:
        """From each frame's image's name, its series and its place in that."""
        return cls(
            *planes[0][1:],
            burst=burst,
            names=tuple(name + _position(series, index) for name, series, index in planes),
            frames=tuple(partial(series.read, index) for _, series, index in planes),
            excluded=tuple(partial(series.excluded, index) for _, series, index in planes),
        )

    @property
    def channel(self) -> int:
        return self.series.channel(self.index)

    @property
    def title(self) -> str:
        """How errors refer to it."""
        return _title(self.names, self.burst)

    def read(self) -> list[NDArray[Any]]:
        """The frames as (H, W, C), all grey or all RGB. Grey that was saved as RGB is grey."""
        frames = [np.atleast_3d(read()) for read in self.frames]
        if all(frame.shape[2] == 1 or is_grey(frame) for frame in frames):
            return [frame[..., :1] for frame in frames]
        if any(frame.shape[2] == 1 for frame in frames):
            raise DenoiseError(f"{self.title}: one is grey and the other is in colour. Export both in the same way")
        return frames


@dataclass(frozen=True)
class Source:
    """A pair (noisy, clean), a burst, or one noisy image. Names never include a folder above them."""

    images: tuple[Image, ...]
    names: tuple[str, ...]
    burst: bool
    axes: str | None

    @property
    def title(self) -> str:
        """How errors refer to it."""
        return _title(self._paths, self.burst)

    @property
    def _paths(self) -> list[str]:
        return [str(i) if isinstance(i, Path) else name for i, name in zip(self.images, self.names, strict=True)]

    def without_folders(self, message: str) -> str:
        """An error's message as a record may hold it: with names in place of paths."""
        for path, name in zip(self._paths, self.names, strict=True):
            message = message.replace(path, name)
        return message

    @contextmanager
    def scenes(self) -> Iterator[list[Scene]]:
        """Open the images. Only their headers are read until a frame is called for."""
        with ExitStack() as files:
            opened = [
                files.enter_context(open_image(image, self.axes)).series
                if isinstance(image, Path)
                else [array_series(image, self.axes)]
                for image in self.images
            ]
            if self.burst:
                yield self._burst(opened)
            elif len(opened) == 2:
                yield self._pair(*opened)
            else:
                yield [
                    Scene.of([(self.title, each, index)], burst=False) for each in opened[0] for index in each.indices()
                ]

    def _pair(self, noisy: list[Series], clean: list[Series]) -> list[Scene]:
        if list(map(_size, noisy)) != list(map(_size, clean)):
            sizes = (", ".join(map(_size, side)) for side in (clean, noisy))
            raise DenoiseError(f"{self.title} have different sizes: {' against '.join(sizes)}. Crop both alike")
        noisy_path, clean_path = self._paths
        return [
            Scene.of([(noisy_path, a, index), (clean_path, b, other)], burst=False)
            for a, b in zip(noisy, clean, strict=True)
            for index, other in zip(a.indices(), b.indices(), strict=True)
        ]

    def _burst(self, opened: list[list[Series]]) -> list[Scene]:
        """Each file is a frame, or a single file holds the frames along T, or else along its only stack axis."""
        first = opened[0][0]
        for name, image in zip(self.names, opened, strict=True):
            if {(_size(s), s.dtype) for s in image} != {(_size(first), first.dtype)}:
                found, wanted = (f"{_size(s)} {s.dtype}" for s in (image[-1], first))
                raise DenoiseError(f"a burst's frames differ: {name} is {found}, and {self.names[0]} is {wanted}")
        everything = [(path, series) for path, image in zip(self._paths, opened, strict=True) for series in image]
        stacked = [k for k, axis in enumerate(first.axes) if axis != "C" and first.shape[k] > 1]
        time = [k for k in stacked if first.axes[k] == "T"] or (stacked[:1] if len(everything) == 1 else [])
        groups: dict[Index, list[tuple[str, Series, Index]]] = {}
        for path, series in everything:
            for index in series.indices():
                place = tuple(0 if k in time else position for k, position in enumerate(index))
                groups.setdefault(place, []).append((path, series, index))
        if len(next(iter(groups.values()))) < 2:
            raise DenoiseError(f"{self.title}: a burst needs two or more frames of a still scene, but this has one")
        frame_bytes = first.height * first.width * (3 if first.colour else 1) * first.dtype.itemsize
        most = int(np.clip(_MOST_BURST_BYTES // frame_bytes, 2, _MOST_FRAMES))
        return [Scene.of(planes[:most], burst=True) for planes in groups.values()]


def _title(names: Sequence[str], burst: bool) -> str:
    if not burst and len(names) == 2:
        return f"{names[1]} and {names[0]}"
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


def _position(series: Series, index: Index) -> str:
    """Such as " (T 3, C 1)", counted from 1 as image viewers do; nothing for a single picture."""
    parts = [f"{axis} {at + 1}" for axis, at, size in zip(series.axes, index, series.shape, strict=True) if size > 1]
    return f" ({', '.join(parts)})" if parts else ""


def _size(series: Series) -> str:
    return "×".join(map(str, (*(n for n in series.shape if n > 1), series.height, series.width)))


def pair_sources(clean: Any, noisy: Any, axes: str | None) -> list[Source]:
    """From two folders, two files, two arrays, or two sequences of files or arrays."""
    if _is_path(clean) and _is_path(noisy):
        roots = Path(noisy), Path(clean)
        pairs = [pair[::-1] for pair in pair_files(Path(clean), Path(noisy))]
        return [Source(pair, tuple(map(_name, pair, roots)), False, axes) for pair in pairs]
    sides = _images(noisy, axes), _images(clean, axes)
    if len(sides[0]) != len(sides[1]) or not sides[0]:
        raise DenoiseError(f"there are {len(sides[1])} clean and {len(sides[0])} noisy images; they must pair up")
    return [
        Source(pair, (_label(pair[0], f"noisy[{k}]"), _label(pair[1], f"clean[{k}]")), False, axes)
        for k, pair in enumerate(zip(*sides, strict=True))
    ]


def burst_sources(bursts: Any, axes: str | None) -> list[Source]:
    """From a list of bursts. Each is a folder, a stack's file, or a sequence of files or arrays."""
    if _is_path(bursts) or isinstance(bursts, np.ndarray):
        bursts = [bursts]
    sources = []
    for number, burst in enumerate(bursts):
        if _is_path(burst):
            root = Path(burst)
            paths = list_images(root) if root.is_dir() else [root]
            if not paths:
                raise DenoiseError(f"{root}: holds no images")
            images: Sequence[Image] = paths[:_MOST_FRAMES]
            names = [_name(path, root) for path in paths[:_MOST_FRAMES]]
        else:
            images = _images(burst, axes)[:_MOST_FRAMES]
            names = [_label(image, f"burst[{number}][{k}]") for k, image in enumerate(images)]
        if not images:
            raise UsageError("a burst needs two or more frames")
        sources.append(Source(tuple(images), tuple(names), True, axes))
    return sources


def noisy_sources(noisy: Any, axes: str | None) -> list[Source]:
    """From folders, files or arrays that have no clean partners."""
    sources = []
    for number, image in enumerate(_images(noisy, axes)):
        if not (isinstance(image, Path) and image.is_dir() and not is_zarr(image)):
            sources.append(Source((image,), (_label(image, f"noisy[{number}]"),), False, axes))
        elif not (paths := list_images(image)):
            raise DenoiseError(f"{image}: holds no images")
        else:
            sources += [Source((path,), (_name(path, image),), False, axes) for path in paths]
    return sources


def _is_path(value: Any) -> bool:
    return isinstance(value, str | PathLike)


def _images(side: Any, axes: str | None) -> list[Image]:
    if hasattr(side, "__array__"):
        side = np.asarray(side)
        single = side.ndim == len(axes) if axes else side.ndim == 2 or (side.ndim == 3 and side.shape[2] <= 4)
        return [side] if single else list(side)
    return [Path(item) if _is_path(item) else np.asarray(item) for item in ([side] if _is_path(side) else side)]


def _name(path: Path, root: Path) -> str:
    return path.name if path == root else (root.resolve().name / path.relative_to(root)).as_posix()


def _label(image: Image, otherwise: str) -> str:
    return image.name if isinstance(image, Path) else otherwise
