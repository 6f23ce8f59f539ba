"""Zarr arrays and OME-Zarr images, read and written chunk by chunk on Dask."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io.picture import Contents, Target, check_size, choose_axes, reading
from denoise.io.resampling import average_bins, bin_edges
from denoise.series import Index, Series, array_series, from_layout, to_layout


@dataclass(frozen=True)
class _Image:
    levels: list[Any]  # Zarr arrays, the full resolution first
    axes: str
    has_display_ranges: bool = False


@dataclass(frozen=True)
class _Chunks:
    """A Zarr array as tasks see it, on whichever worker they run."""

    array: Any
    root: Path

    shape = property(lambda self: self.array.shape)
    ndim = property(lambda self: self.array.ndim)
    dtype = property(lambda self: self.array.dtype.newbyteorder("="))

    def __getitem__(self, key: Any) -> NDArray[Any]:
        with reading(self.root):
            return np.asarray(self.array[key], self.dtype)

    def __setitem__(self, key: Any, pixels: NDArray[Any]) -> None:
        # Tasks outlive a failure or Ctrl-C, and must not bring back the store that was removed.
        self.root.stat()
        self.array[key] = pixels


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """The full resolution of each image in a store."""
    images = _open_images(path, axes)
    series = [_series(image, path) for image in images]
    yield Contents([], partial(_rewrite, path, images, series), series)


def _series(image: _Image, root: Path) -> Series:
    series = array_series(_Chunks(image.levels[0], root), image.axes)

    def read(index: Index) -> NDArray[Any]:
        with reading(root):
            check_size(series.height, series.width)  # only whole planes have a limit
        return series.read(index)

    return replace(series, read=read, lazy=to_layout(_lazy(image.levels[0], root), image.axes))


def _rewrite(
    source: Path, images: list[_Image], sources: list[Series], target: Target, results: list[Series]
) -> list[str]:
    """Copy a store with new images and rebuilt lower resolutions, on the current scheduler.

    Everything else in it, such as labels, is copied as it is.
    """
    root = target.path.absolute()  # workers have their own working folders
    _copy_except(source, root, {source / level.path for image in images for level in image.levels})
    notes = []
    for image, series, result in zip(images, sources, results, strict=True):
        full = image.levels[0]
        lazy = _plane_by_plane(result) if result.lazy is None or result.lazy is series.lazy else result.lazy
        stored = _store(from_layout(lazy, _lazy(full, source), image.axes), full, root)
        for level in image.levels[1:]:
            stored = _store(_shrunk(_lazy(stored, root), level), level, root)
        if image.has_display_ranges and result.dtype.kind != "f" and result.dtype != series.dtype:
            notes.append("the channels' display ranges (omero) are still in the old depth's units")
    _finish(root)
    return notes


def _plane_by_plane(result: Series) -> Any:
    """A Dask array for a result that can only be read as planes."""
    import dask.array as da

    plane = (result.height, result.width, 3) if result.colour else (result.height, result.width)
    chunks = (*((1,) * size for size in result.shape), *((size,) for size in plane))

    def read(block_id: Index) -> NDArray[Any]:
        index = block_id[: len(result.shape)]
        return result.read(index)[(None,) * len(index)]

    meta = np.empty((0,) * len(chunks), result.dtype)
    return da.map_blocks(read, chunks=chunks, meta=meta, name=f"planes-{uuid4().hex}")


def require_extra(path: Path) -> None:
    """Raise unless the optional libraries that a store needs are installed."""
    if not (find_spec("zarr") and find_spec("dask")):
        raise DenoiseError(f'{path}: Zarr needs the Dask extra: pip install ".[dask]" in a copy of denoise')


def _open_images(path: Path, axes: str | None) -> list[_Image]:
    require_extra(path)
    import zarr

    with reading(path):
        path.stat()
        node = zarr.open(path.absolute(), mode="r")
        if isinstance(node, zarr.Array):
            images = [_plain_image(node, axes)]
        elif not (images := list(_ome_images(node, axes))):
            arrays = [array for _, array in node.arrays() if array.ndim >= 2]
            if len(arrays) != 1:
                raise DenoiseError(f"is not OME-Zarr, and holds {len(arrays)} arrays that could be the image")
            images = [_plain_image(arrays[0], axes)]
        for image in images:
            array_series(_Chunks(image.levels[0], path), image.axes)  # refuses what is not numbers
    return images


def _plain_image(array: Any, axes: str | None) -> _Image:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", [])
    own = "".join(_letter(name) for name in names)
    return _Image([array], choose_axes(array.shape, own if "Y" in own and "X" in own else None, axes))


def _ome_images(group: Any, axes: str | None) -> Iterator[_Image]:
    """Plates and converted files keep their images in nested groups."""
    attributes = group.attrs.get("ome", group.attrs)  # version 0.5 nests them
    for multiscale in attributes.get("multiscales", []):
        levels = [group[dataset["path"]] for dataset in multiscale["datasets"]]
        own = "".join(_letter(axis) for axis in multiscale.get("axes", "tczyx"))
        yield _Image(levels, choose_axes(levels[0].shape, own, axes), "omero" in attributes)
    if "multiscales" not in attributes:
        for name, child in sorted(group.groups()):
            if name != "labels":
                yield from _ome_images(child, axes)


def _letter(axis: dict[str, str] | str | None) -> str:
    if isinstance(axis, dict):
        axis = axis["type"] if axis.get("type") in ("channel", "time") else axis["name"]
    name = (axis or "").lower()
    return name[0].upper() if name in ("x", "y", "z", "c", "t", "s", "channel", "time") else "Q"


def _copy_except(source: Path, destination: Path, left_out: set[Path]) -> None:
    """Unlike `copytree`, this does not make the copy of a read-only store read-only."""
    if source in left_out:
        return
    if source.is_dir():
        destination.mkdir()
        for entry in source.iterdir():
            _copy_except(entry, destination / entry.name, left_out)
    else:
        shutil.copyfile(source, destination)


def _lazy(array: Any, root: Path) -> Any:
    import dask.array as da

    chunks = _Chunks(array, root)
    return da.from_array(chunks, array.chunks, name=False, meta=np.empty((0,) * array.ndim, chunks.dtype))


def _store(result: Any, like: Any, root: Path) -> Any:
    """Each task writes whole files that no other touches, so it needs no lock and can be repeated."""
    import dask.array as da

    target = _create_like(like, root, result.dtype)
    destination: Any = _Chunks(target, root)
    da.store(result.rechunk(like.shards or like.chunks), destination, lock=False)
    return target


def _create_like(like: Any, root: Path, dtype: np.dtype[Any]) -> Any:
    import zarr

    same_type = dtype.name == like.dtype.name
    version = like.metadata.zarr_format
    options: dict[str, Any]
    if version == 2:
        separator = like.metadata.dimension_separator
        options = {"order": like.order, "chunk_key_encoding": {"name": "v2", "separator": separator}}
    else:
        options = {
            "serializer": like.serializer if same_type else "auto",
            "chunk_key_encoding": like.metadata.chunk_key_encoding,
            "dimension_names": like.metadata.dimension_names,
        }
    return zarr.create_array(
        root / like.path,
        shape=like.shape,
        dtype=like.dtype if same_type else dtype,
        chunks=like.chunks,
        shards=like.shards,
        filters=like.filters if same_type else None,  # filters are set up for one type
        compressors=like.compressors,
        fill_value=like.fill_value if same_type else 0,
        attributes=like.attrs.asdict(),
        zarr_format=version,
        # Where a store declares no fill value, other readers leave a missing chunk undefined.
        config={"write_empty_chunks": like.fill_value is None},
        **options,
    )


def _shrunk(array: Any, like: Any) -> Any:
    """Average `array` down to the shape of `like`, one task for each of its files."""
    from dask.array.core import normalize_chunks

    chunks = normalize_chunks(like.shards or like.chunks, like.shape)
    edges = [
        [bounds[end - size : end + 1] for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
        for bounds, sizes in zip(map(bin_edges, array.shape, like.shape), chunks, strict=True)
    ]
    aligned = array.rechunk(tuple(tuple(int(part[-1] - part[0]) for part in axis) for axis in edges))

    def shrink_block(block: NDArray[Any], block_id: tuple[int, ...]) -> NDArray[Any]:
        return average_bins(block, [axis[n] - axis[n][0] for axis, n in zip(edges, block_id, strict=True)])

    return aligned.map_blocks(shrink_block, chunks=chunks, meta=np.empty((0,) * array.ndim, array.dtype))


def _finish(root: Path) -> None:
    import zarr

    for leftover in root.rglob("*.partial"):  # from a worker that died while writing
        leftover.unlink()
    node = zarr.open(root, mode="r")
    if isinstance(node, zarr.Group) and node.metadata.consolidated_metadata:
        zarr.consolidate_metadata(root)  # the copy describes the old arrays
