"""Image files to planes and back. Each format's libraries are imported when that format is met."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from denoise.atomic import check_writable, replacing
from denoise.errors import DenoiseError
from denoise.io.names import input_format, is_zarr, output_format
from denoise.io.picture import MAX_PIXELS, Picture
from denoise.series import Series, SeriesFilter

__all__ = ["MAX_PIXELS", "is_zarr", "open_image", "rewrite_image"]


@contextmanager
def open_image(path: Path, axes: str | None = None) -> Iterator[list[Series]]:
    """The series in a file, from its header. Pixels are decoded when they are read, inside the block."""
    if is_zarr(path):
        from denoise.io.zarrstore import zarr_series

        yield zarr_series(path, axes)
    else:
        with _open_pictures(path, axes) as pictures:
            yield [picture.series() for picture in pictures]


def rewrite_image(
    source: Path,
    destination: Path,
    series_filter: SeriesFilter,
    *,
    dtype: np.dtype[Any] | None = None,
    axes: str | None = None,
) -> list[str]:
    """Write `source` with its planes filtered, in the format that `destination`'s extension names.

    The filter gives planes of `dtype`, or without it of their series' own. Returns notes on what could
    not be kept.
    """
    formats = input_format(source), output_format(destination)
    dtype = None if dtype is None else np.dtype(dtype)
    if "Zarr" in formats:
        raise DenoiseError(f"{source}: cannot become {destination}: Zarr is only written from and to Zarr")
    check_writable(destination, overwrite=True, inputs=[source])
    if formats == ("TIFF", "TIFF"):
        from denoise.io.tiffrewrite import rewrite_tiff

        notes = rewrite_tiff(source, destination, series_filter, dtype, axes)
    else:
        with _open_pictures(source, axes) as pictures:
            if len(pictures) > 1:
                raise DenoiseError(f"{destination}: only a TIFF can hold the {len(pictures)} series of {source}")
            notes = _write(pictures[0], destination, series_filter, pictures[0].dtype if dtype is None else dtype)
    return list(dict.fromkeys(notes))


@contextmanager
def _open_pictures(path: Path, axes: str | None) -> Iterator[list[Picture]]:
    match input_format(path):
        case "TIFF":
            from denoise.io.tiff import open_tiff
            from denoise.io.tifftags import portable_metadata

            with open_tiff(path, axes) as (tiff, stacks):
                # Scanners and editors add thumbnails, which are no pictures of their own.
                stacks = [stack for stack in stacks if not stack.page.is_reduced] or stacks
                stacks[0].picture.metadata = portable_metadata(path, tiff)
                yield [stack.picture for stack in stacks]
        case "NumPy":
            from denoise.io.npy import open_npy

            yield [open_npy(path, axes)]
        case _:
            from denoise.io.photos import open_photo

            yield [open_photo(path, axes)]


def _write(picture: Picture, destination: Path, series_filter: SeriesFilter, dtype: np.dtype[Any]) -> list[str]:
    target = output_format(destination)
    match target:
        case "TIFF":
            from denoise.io.tiffwrite import write_tiff as write
        case "NumPy":
            from denoise.io.npy import write_npy as write
        case _:
            from denoise.io.photos import check_fits
            from denoise.io.photos import write_photo as write

            check_fits(picture, destination, dtype)
    with replacing(destination) as temporary:
        lost = write(temporary, picture, picture.filtered(series_filter, dtype), dtype)
    if picture.format != target:
        lost += picture.metadata.native_names
    return picture.notes + ([f"not kept in {target}: {', '.join(dict.fromkeys(lost))}"] if lost else [])
