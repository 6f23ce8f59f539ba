"""TIFF to TIFF: the same pages and tags around new pixels."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from denoise.atomic import replacing
from denoise.errors import DenoiseError
from denoise.io import exif, ifd
from denoise.io.checks import reading
from denoise.io.contract import Target
from denoise.io.picture import Picture
from denoise.io.resampling import shrink
from denoise.io.tiff import imagej, pages, vendors
from denoise.io.tiff.corrections import Corrections
from denoise.io.tiff.encode import Encoder, NewPage
from denoise.io.tiff.source import Source
from denoise.io.tiff.stack import Stack
from denoise.series import Series

_PADDING = 256  # bytes a page that writers leave unused; more than that may be someone's data


def rewrite(source: Source, target: Target, results: list[Series]) -> list[str]:
    """Write the results, holding one page at a time. Returns notes on what could not be kept."""
    dtype, notes = _new_type(source, results), []
    with reading(source.path):
        in_floats = source.is_imagej and dtype is not None and dtype.kind == "f"
        function = imagej.calibration(source.description) if in_floats else None
    if function is not None:
        results = [imagej.calibrated(result, function) for result in results]
        notes.append("the floats are in the units of ImageJ's value calibration")
    pictures = {stack: stack.picture.with_planes(result) for stack, result in zip(source.stacks, results, strict=True)}
    corrections = Corrections(source, target, pictures, dtype)
    offsets = None if dtype is not None or _must_move(source, target) else _raw_offsets(source)
    sidecars = _index(source, target, in_place=offsets is not None) | _companion(source, target, corrections)
    for path, data in sidecars.items():
        if path.exists() and not target.destination.exists() and path.read_bytes() != data:
            raise DenoiseError(f"{path}: belongs to another data set; give -o a folder of its own")
    if offsets is None:
        notes += _encode_again(source, target, corrections)
    else:
        _patch_copy(source, target, corrections, offsets)
    for path, data in sidecars.items():
        with replacing(path) as temporary:
            temporary.write_bytes(data)
    notes += _missing_from_set(source)
    return notes + ([f"not kept: {'; '.join(dict.fromkeys(corrections.lost))}"] if corrections.lost else [])


def _new_type(source: Source, results: list[Series]) -> np.dtype[Any] | None:
    if all(result.dtype == stack.dtype for stack, result in zip(source.stacks, results, strict=True)):
        return None
    if len({result.dtype for result in results}) > 1:
        raise ValueError("the results must keep their series' types, or all have one")
    return results[0].dtype


def _new_pages(pictures: dict[Stack, Picture]) -> Iterator[NewPage]:
    for stack, picture in pictures.items():
        pixels_of_pages = (page for block in picture.blocks() for page in block.reshape(-1, *stack.page_shape))
        for number, pixels in enumerate(pixels_of_pages):
            yield NewPage(stack, picture, number, pixels)
            for level in stack.levels:
                yield NewPage(level, picture, number, shrink(pixels, level.page_shape, picture.no_data))


def _must_move(source: Source, target: Target) -> bool:
    """Whether a copy would hold something that misleads its readers."""
    # Readers of a Micro-Manager set gather every file in the folder whose name begins alike.
    gathered = source.member and source.member.others and source.tiff.is_mmstack and _same_folder(source, target)
    return bool(gathered or source.survey.has_stale_tags)


def _raw_offsets(source: Source) -> dict[Stack, list[int]] | None:
    """Where every page's pixels can be overwritten, if they all can."""
    offsets = {level: level.raw_offsets() or [] for stack in source.stacks for level in (stack, *stack.levels)}
    starts = [start for found in offsets.values() for start in found]
    return offsets if all(offsets.values()) and len(set(starts)) == len(starts) else None


def _patch_copy(source: Source, target: Target, corrections: Corrections, offsets: dict[Stack, list[int]]) -> None:
    """Overwrite the pixels in a copy, which keeps even what no library understands."""
    shutil.copyfile(source.path, target.path)
    survey = source.survey
    can_move = not vendors.has_fixed_layout(source.tiff) and (survey.layout.big or survey.size < pages.CLASSIC_BYTES)
    # Plain writes, because the pages of a memory map would count as this process's memory.
    with target.path.open("r+b") as file:
        for new in _new_pages(corrections.pictures):
            pixels = new.stack.stored(new.number, new.pixels)
            file.seek(offsets[new.stack][new.number])
            file.write(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(source.tiff.byteorder)).data)
        changes = corrections.first_page(ifd.Reader(file).directory(survey.pages[0].offset).tags)
        if changes and can_move:
            ifd.amend_first(file, changes)
    if not can_move and (description := changes.get(exif.DESCRIPTION)):
        tifffile.tiffcomment(target.path, description.values.tobytes())
    pages.check_whole(target.path, len(survey.by_offset), survey.size)


def _encode_again(source: Source, target: Target, corrections: Corrections) -> list[str]:
    with source.path.open("rb") as old, target.path.open("wb") as new:
        encoder = Encoder(new, ifd.Reader(old), corrections)
        encoder.write(_new_pages(corrections.pictures))
    pages.check_whole(target.path, encoder.directories)
    groups = [stack.group for stack in source.stacks]
    outside = source.survey.unclaimed_bytes() - sum((g.count - len(g.pages)) * g.key.nbytes for g in groups)
    if owner := vendors.header_block(source.tiff):
        corrections.lost.append(f"{owner}'s own header")
    elif outside > _PADDING * (len(source.survey.by_offset) + 16):
        corrections.lost.append(f"{outside} bytes that no standard tag accounts for")
    return encoder.notes


def _index(source: Source, target: Target, in_place: bool) -> dict[Path, bytes]:
    """An NDTiff index names its files and where their pixels lie, so it only holds for a copy of the same name."""
    index = vendors.ndtiff_index(source.path, source.tiff)
    if index and not (in_place and target.destination.name == source.path.name):
        raise DenoiseError(
            f"{source.path}: is part of an NDTiff data set, whose index would still lead readers to the noisy "
            "pixels; give -o another folder and no --dtype, or write a .ome.tif"
        )
    return {target.destination.with_name(index.name): index.read_bytes()} if index else {}


def _companion(source: Source, target: Target, corrections: Corrections) -> dict[Path, bytes]:
    """The file that holds the XML of an OME-TIFF set."""
    member = source.member
    if not (member and member.companion and (rename := member.renaming(target.destination))):
        return {}
    xml = source.path.with_name(member.companion).read_bytes().decode(errors="surrogateescape")
    return {
        target.destination.with_name(rename(member.companion)): corrections.xml(xml).encode(errors="surrogateescape")
    }


def _missing_from_set(source: Source) -> list[str]:
    """Said by one file for the whole set, unless the XML is what is missing."""
    member = source.member
    if not member or (member.parts and member.metadata_file and not member.companion):
        return []
    missing = [name for name in member.others if not os.path.exists(source.path.parent / name)]  # noqa: PTH110 (any name)
    return [f"its OME-TIFF set lacks {len(missing)} of its files, such as {missing[0]}"] if missing else []


def _same_folder(source: Source, target: Target) -> bool:
    return source.path.parent.resolve() == target.destination.parent.resolve()
