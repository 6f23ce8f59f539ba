"""Zarr arrays and OME-Zarr images, read and written chunk by chunk on Dask."""

import json
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io import ome
from denoise.io.checks import check_size, choose_axes, reading
from denoise.io.contract import Contents, Target
from denoise.io.resampling import average_bins, bin_edges
from denoise.series import Index, Series, array_series, from_layout, to_layout

# These store fewer or narrower values than their array's type has, and wrap what does not fit.
_LOSSY_FILTERS = ("AsType", "BitRound", "FixedScaleOffset", "Quantize")


@dataclass(frozen=True)
class _Image:
    full: Any  # a Zarr array
    axes: str
    pyramids: tuple[list[Any], ...] = ()  # each a list of ever smaller arrays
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
    images, labels = _open_images(path, axes)
    with reading(path):
        series = [_series(image, path) for image in images]
    notes = [f"the label image {name or path.name} is copied as it is" for name in labels]

    def rewrite(target: Target, results: list[Series]) -> list[str]:
        lazy = [
            _plane_by_plane(r) if r.lazy is None or r.lazy is s.lazy else r.lazy
            for s, r in zip(series, results, strict=True)
        ]
        return notes + _rewrite(path, target, images, lazy)

    yield Contents([], rewrite, series=series)


def _series(image: _Image, root: Path) -> Series:
    series = array_series(_Chunks(image.full, root), image.axes)

    def read(index: Index) -> NDArray[Any]:
        with reading(root):
            check_size(series.height, series.width)  # only whole planes have a limit
        return series.read(index)

    return replace(series, read=read, lazy=to_layout(_lazy(image.full, root), image.axes))


def _rewrite(source: Path, target: Target, images: list[_Image], results: list[Any]) -> list[str]:
    """Copy a store with new images and rebuilt lower resolutions, on the current scheduler.

    Everything else in it, such as labels, is copied as it is.
    """
    root = target.path.absolute()  # workers have their own working folders
    replaced = [array for image in images for array in (image.full, *chain(*image.pyramids))]
    _copy_except(source, root, {source / array.path for array in replaced})
    notes = [f"not kept: the lossy filter {name}" for array in replaced for name in _lossy_filters(array)]
    for image, result in zip(images, results, strict=True):
        stored = {image.full.path: _store(from_layout(result, _lazy(image.full, source), image.axes), image.full, root)}
        for pyramid in image.pyramids:
            for larger, level in pairwise([image.full, *pyramid]):
                if level.path not in stored:
                    stored[level.path] = _store(_shrunk(_lazy(stored[larger.path], root), level), level, root)
        if result.dtype.name != image.full.dtype.name:
            _retype_xml(root / "OME" / "METADATA.ome.xml", result.dtype)
            if image.has_display_ranges and result.dtype.kind != "f":
                notes.append("the channels' display ranges (omero) are still in the old depth's units")
    _finish(root, target.provenance)
    return notes


def _retype_xml(path: Path, dtype: np.dtype[Any]) -> None:
    if path.exists():
        xml = path.read_bytes().decode(errors="surrogateescape")
        path.write_bytes(ome.retyped(xml, dtype).encode(errors="surrogateescape"))


def _lossy_filters(array: Any) -> list[str]:
    return [name for name in (type(codec).__name__ for codec in array.filters) if name in _LOSSY_FILTERS]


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


def _open_images(path: Path, axes: str | None) -> tuple[list[_Image], list[str]]:
    """The images, and the names of the label images that lie outside a group called labels."""
    import zarr

    with reading(path):
        path.stat()
        node = zarr.open(path.absolute(), mode="r")
        if isinstance(node, zarr.Array):
            return [_plain_image(node, axes)], []
        if groups := list(_image_groups(node)):
            labels = [group.path for group in groups if "image-label" in _attributes(group)]
            return [image for group in groups if group.path not in labels for image in _ome_images(group, axes)], labels
        arrays = [array for _, array in node.arrays() if array.ndim >= 2]
        if len(arrays) != 1:
            raise DenoiseError(f"is not OME-Zarr, and holds {len(arrays)} arrays that could be the image")
        return [_plain_image(arrays[0], axes)], []


def _plain_image(array: Any, axes: str | None) -> _Image:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", [])
    own = "".join(_letter(name) for name in names)
    return _Image(array, choose_axes(array.shape, own if "Y" in own and "X" in own else None, axes))


def _attributes(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)  # version 0.5 nests them


def _image_groups(group: Any) -> Iterator[Any]:
    """Plates and converted files keep their images in nested groups."""
    if "multiscales" in _attributes(group):
        yield group
        return
    for name, child in sorted(group.groups()):
        if name not in ("labels", "OME"):
            yield from _image_groups(child)


def _ome_images(group: Any, axes: str | None) -> list[_Image]:
    """One for each full resolution, which several pyramids may share."""
    images: dict[str, _Image] = {}
    for multiscale in _attributes(group)["multiscales"]:
        full, *smaller = (group[dataset["path"]] for dataset in multiscale["datasets"])
        own = "".join(_letter(axis) for axis in multiscale.get("axes", "tczyx"))
        pyramids = (*images[full.path].pyramids, smaller) if full.path in images else (smaller,)
        images[full.path] = _Image(full, choose_axes(full.shape, own, axes), pyramids, "omero" in _attributes(group))
    levels = {level.path for image in images.values() for level in chain(*image.pyramids)}
    if not levels.isdisjoint(images):
        raise DenoiseError("one of its images is also a lower resolution of another")
    return list(images.values())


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
        filters=like.filters if same_type and not _lossy_filters(like) else None,  # filters are set up for one type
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


def _finish(root: Path, provenance: str | None) -> None:
    import zarr

    consolidated = []
    for path in sorted(root.rglob("*"), key=lambda path: -len(path.parts)):
        if path.suffix == ".partial":  # from a worker that died while writing
            path.unlink()
        elif path.name == ".zmetadata" or (path.name == "zarr.json" and _has_summary(path)):
            consolidated.append(path.parent)
    if provenance:
        zarr.open(root, mode="r+").attrs["denoise"] = provenance
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # not yet in version 3, but the source had it
        for group in consolidated:  # the copies describe the old arrays
            zarr.consolidate_metadata(group)


def _has_summary(path: Path) -> bool:
    with reading(path):
        return bool(json.loads(path.read_bytes()).get("consolidated_metadata"))
