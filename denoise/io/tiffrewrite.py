"""TIFF to TIFF: the same pages and tags around new pixels."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC
from tifftools import Tag

from denoise.io import tifftags
from denoise.io.picture import Target, reading
from denoise.io.resampling import shrink
from denoise.io.tiffread import Stack
from denoise.io.tifftags import Ifd
from denoise.series import Series

Page = tuple[Stack, int, NDArray[Any]]

_LOSSLESS = ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "ZSTD", "LZMA")
_DESCRIPTION = Tag.ImageDescription.value


def rewrite_tiff(
    source: Path, target: Target, tiff: Any, stacks: list[Stack], results: dict[Stack, Series]
) -> list[str]:
    """Write the results, holding one page at a time. Returns notes on what could not be kept."""
    dtype = next((result.dtype for stack, result in results.items() if result.dtype != stack.dtype), None)
    pages = _filtered_pages(stacks, results)
    offsets = {level: level.raw_offsets() for stack in stacks for level in (stack, *stack.reduced)}
    notes = [note for stack in stacks for note in stack.picture.notes]
    raw = {stack: found for stack, found in offsets.items() if found and not _retyped(stack, dtype)}
    if len(raw) == len(offsets):
        _patch_copy(source, target.path, pages, raw, tiff.byteorder)
    else:
        notes += _encode_again(source, target.path, tiff, stacks, pages, dtype)
    if tiff.is_ome:
        _rename_in_ome(target.path, tiff.pages.first.description, target.destination.name)
    return notes


def _retyped(stack: Stack, dtype: np.dtype[Any] | None) -> bool:
    return dtype is not None and dtype != stack.dtype


def _filtered_pages(stacks: list[Stack], results: dict[Stack, Series]) -> Iterator[Page]:
    for stack in stacks:
        blocks = (stack.picture.with_planes(results[stack]) if stack in results else stack.picture).blocks()
        pages = (page for block in blocks for page in block.reshape(-1, *stack.page_shape))
        for number, pixels in enumerate(pages):
            yield stack, number, pixels
            for level in stack.reduced:
                yield level, number, shrink(pixels, level.page_shape)


def _patch_copy(
    source: Path, path: Path, pages: Iterator[Page], offsets: dict[Stack, list[int]], byteorder: Any
) -> None:
    """Overwrite the pixels in a copy, which keeps even what no library understands."""
    shutil.copyfile(source, path)
    # Plain writes, because the pages of a memory map would count as this process's memory.
    with path.open("r+b") as file:
        for stack, number, pixels in pages:
            file.seek(offsets[stack][number])
            file.write(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(byteorder)).data)


def _encode_again(
    source: Path,
    path: Path,
    tiff: Any,
    stacks: list[Stack],
    pages: Iterator[Page],
    dtype: np.dtype[Any] | None,
) -> list[str]:
    """Encode the pages into a scratch file, then write the source's tags around those pixels."""
    with source.open("rb") as old, TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        with reading(source):
            ifds = tifftags.read_ifds(old)
        notes = ["not kept: some damaged tags"] if tifftags.drop_damaged(ifds) else []
        by_offset = {ifd["offset"]: ifd for ifd in _with_subifds(ifds)}
        scratch, written = Path(folder, "pixels.tif"), []
        with tifffile.TiffWriter(scratch, bigtiff=True, byteorder=tiff.byteorder) as writer:
            for stack, number, pixels in pages:
                writer.write(pixels, metadata=None, maxworkers=1, **_storage(stack))
                written.append((stack, number))
        with scratch.open("rb") as new:
            for (stack, number), encoded in zip(written, tifftags.read_ifds(new), strict=True):
                if number and stack.series.is_truncated:  # the source has no IFD for this page
                    ifds.append(encoded)
                else:
                    _adopt_pixels(by_offset[stack.series[number].offset], encoded, stack, dtype)
            notes += _update_descriptions(ifds[0]["tags"], tiff, stacks, dtype)
            tifftags.write_ifds(path, ifds, big_endian=tiff.byteorder == ">", bigtiff=tiff.is_bigtiff)
    return notes + [note for stack in stacks for note in _storage_notes(stack, dtype)]


def _with_subifds(ifds: list[Ifd]) -> Iterator[Ifd]:
    for ifd in ifds:
        yield ifd
        for chain in ifd["tags"].get(Tag.SubIFD.value, {}).get("ifds", []):
            yield from _with_subifds(chain)


def _keeps_compression(stack: Stack) -> bool:
    return COMPRESSION(stack.page.compression).name in _LOSSLESS


def _storage(stack: Stack) -> dict[str, Any]:
    """How to encode a page as the source did, short of a second lossy compression."""
    page = stack.page
    compression = page.compression if _keeps_compression(stack) else COMPRESSION.ADOBE_DEFLATE
    return {
        # `_adopt_pixels` restores a colour table along with its tag.
        "photometric": PHOTOMETRIC.MINISBLACK if stack.photometric == PHOTOMETRIC.PALETTE else stack.photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "volumetric": page.imagedepth > 1,
        "tile": page.tile if page.is_tiled and not any(side % 16 for side in page.tile[-2:]) else None,
        "compression": compression,
        "compressionargs": {"level": 1} if "DEFLATE" in COMPRESSION(compression).name else None,
        "predictor": page.predictor != 1 and compression != COMPRESSION.NONE,
    }


def _adopt_pixels(ifd: Ifd, encoded: Ifd, stack: Stack, dtype: np.dtype[Any] | None) -> None:
    """Make one of the source's IFDs point at newly encoded pixels."""
    stale, fresh = tifftags.STORAGE, tifftags.STORAGE
    if _retyped(stack, dtype) or stack.odd_depth or stack.expands_palette:
        stale |= tifftags.TIED_TO_DEPTH
    elif stack.photometric == PHOTOMETRIC.PALETTE:
        stale = fresh = tifftags.STORAGE - {Tag.Photometric.value}
    if stack.photometric != stack.page.photometric:
        stale |= tifftags.YCBCR
    if stack.expands_palette and stack.page.is_shaped:  # tifffile's record of the shape
        stale |= {_DESCRIPTION}
    ifd["tags"] = {code: tag for code, tag in ifd["tags"].items() if code not in stale}
    ifd["tags"] |= {code: tag for code, tag in encoded["tags"].items() if code in fresh}
    ifd |= {"path_or_fobj": encoded["path_or_fobj"], "size": encoded["size"]}


def _update_descriptions(
    tags: dict[int, Any], tiff: Any, stacks: list[Stack], dtype: np.dtype[Any] | None
) -> list[str]:
    description = tiff.pages.first.description
    if tiff.is_ome or tiff.is_imagej:
        # Micro-Manager writes two descriptions, of which tifftools would keep the second.
        tags[_DESCRIPTION] = tifftags.text_tag(description)
    if not any(_retyped(stack, dtype) or stack.odd_depth for stack in stacks):
        return []
    if tiff.is_ome:
        dtypes = [stack.dtype if dtype is None else dtype for stack in stacks]
        tags[_DESCRIPTION] = tifftags.text_tag(tifftags.retype_in_ome(description, dtypes))
    elif tiff.is_imagej and (dtype is None or dtype.kind != "f"):  # floats keep the units
        return tifftags.drop_imagej_ranges(tags, tiff)
    return []


def _storage_notes(stack: Stack, dtype: np.dtype[Any] | None) -> Iterator[str]:
    if not _keeps_compression(stack):
        yield f"{COMPRESSION(stack.page.compression).name} compression is replaced by lossless Deflate"
    if stack.photometric == PHOTOMETRIC.PALETTE and (_retyped(stack, dtype) or stack.odd_depth):
        yield "not kept at the new depth: the colour table"


def _rename_in_ome(path: Path, old_xml: str, name: str) -> None:
    if tifftags.rename_in_ome(old_xml, name) != old_xml:
        tifffile.tiffcomment(path, tifftags.rename_in_ome(str(tifffile.tiffcomment(path)), name).encode())
