"""Reading TIFF, ImageJ and OME-TIFF files, a page at a time."""

import logging
import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from denoise.errors import DenoiseError
from denoise.io.names import RAW_ADVICE
from denoise.io.picture import Picture, choose_axes, first_plane_axis, reading

# tifffile only logs damage and carries on. The checks below raise instead, naming the file.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_READABLE = ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE", "SEPARATED", "YCBCR")
_CUT_OFF = "is cut off or damaged: some of its planes or tags are missing"
_MULTIFILE = "is part of a multi-file OME-TIFF set; join the set into one file with Bio-Formats' bfconvert"


class Stack:
    """A tifffile series, decoded to ordinary pixels: palettes as RGB, and odd depths at full scale."""

    def __init__(self, path: Path, series: Any, axes: str | None) -> None:
        self.series = series
        self.page = page = series.keyframe
        self.reduced: list[Stack] = []  # the lower resolutions of a pyramid
        # In microscopy, a colour table only colours what are intensities.
        self.expands_palette = page.photometric == PHOTOMETRIC.PALETTE and not (
            series.parent.is_imagej or series.parent.is_ome
        )
        self.dtype = np.dtype(np.uint8 if self.expands_palette or page.dtype == bool else page.dtype)
        bits = page.bitspersample
        self.odd_depth = (
            self.dtype.kind == "u" and not self.expands_palette and bits in range(1, 8 * self.dtype.itemsize)
        )
        decodes_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG
        self.photometric = PHOTOMETRIC.RGB if self.expands_palette or decodes_to_rgb else page.photometric
        self.page_shape = (*page.shape, 3) if self.expands_palette else tuple(page.shape)
        self.page_count = math.prod(series.shape) // math.prod(page.shape)
        self.picture = self._describe(path, axes)

    def _describe(self, path: Path, given_axes: str | None) -> Picture:
        shape, own = tuple(self.series.shape), self.series.axes.upper()
        if self.expands_palette:
            shape, own = (*shape, 3), own.replace("S", "Q") + "S"
        own, alpha_channels = self._name_samples(shape, own)
        axes = choose_axes(shape, own, given_axes)
        # A block is as few whole pages as hold whole planes: nearly always one.
        page_size = math.prod(self.page_shape)
        outer = max(n for n in range(first_plane_axis(axes) + 1) if math.prod(shape[n:]) % page_size == 0)
        pages = math.prod(shape[outer:]) // page_size

        def decode(number: int) -> NDArray[Any]:
            if pages == 1:
                return self._decode_page(number)
            return np.stack([self._decode_page(number * pages + n) for n in range(pages)])

        picture = Picture(path, "TIFF", shape, axes, self.dtype, decode, outer, alpha_channels if axes == own else 0)
        picture.cmyk = self.photometric == PHOTOMETRIC.SEPARATED
        picture.white_is_zero = self.photometric == PHOTOMETRIC.MINISWHITE
        if self.odd_depth:
            change = "scaled to the range of" if self.dtype == np.uint8 else "kept as they are, in"
            picture.notes.append(f"{self.page.bitspersample}-bit values are {change} {self.dtype}")
        return picture

    def _name_samples(self, shape: tuple[int, ...], axes: str) -> tuple[str, int]:
        """TIFF calls all samples S. Those that are not grey or RGB, with at most alpha, are channels."""
        if "S" not in axes:
            return axes, 0
        extras = self.page.extrasamples
        alphas = next((len(extras) - n for n, kind in enumerate(extras) if kind != EXTRASAMPLE.UNSPECIFIED), 0)
        colours = shape[axes.index("S")] - alphas
        if alphas <= 1 and colours == (3 if self.photometric == PHOTOMETRIC.RGB else 1):
            return axes, 0
        return axes.replace("C", "Q").replace("S", "C"), alphas

    def _decode_page(self, number: int) -> NDArray[Any]:
        tiff, page = self.series.parent, self.page
        if self.series.dataoffset is None:
            pixels = self.series[number].asarray(maxworkers=1)
        else:  # large ImageJ stacks have no pages after the first, only their pixels
            with tiff.filehandle.lock:
                tiff.filehandle.seek(self.series.dataoffset + number * page.nbytes)
                pixels = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size)
        if self.expands_palette:
            table = page.colormap.T
            # The table should be 16-bit, but some writers fill it with 8-bit values.
            pixels = (table >> 8 if table.max() > 255 else table).astype(np.uint8).take(pixels, axis=0)
        elif self.odd_depth and self.dtype == np.uint8:  # deeper ones are measurements, and keep their units
            scale = np.iinfo(self.dtype).max / (2**page.bitspersample - 1)
            pixels = np.rint(pixels * scale).astype(self.dtype)
        return np.asarray(pixels)

    def raw_offsets(self) -> list[int] | None:
        """Where each page's pixels start, if they all lie in the file just as they decode."""
        if self.expands_palette or self.odd_depth or not self.page.is_final:
            return None
        if self.series.dataoffset is not None:
            return [self.series.dataoffset + n * self.page.nbytes for n in range(self.page_count)]
        if all(np.array_equal(np.diff(page.dataoffsets), page.databytecounts[:-1]) for page in self.series):
            return [page.dataoffsets[0] for page in self.series]
        return None


@contextmanager
def open_tiff(path: Path, axes: str | None) -> Iterator[tuple[Any, list[Stack]]]:
    """The open file and its stacks, once it is known to be whole."""
    with ExitStack() as closing:
        with reading(path):
            tiff = closing.enter_context(tifffile.TiffFile(path))
            tiff.filehandle.set_lock(True)
            _check_file(tiff)
            stacks = [
                stack
                for series in tiff.series
                if series.keyframe.photometric != PHOTOMETRIC.MASK
                for stack in _stacks(path, series, axes)
            ]
            if not stacks:
                raise DenoiseError("holds no image")
        yield tiff, stacks


def _stacks(path: Path, series: Any, axes: str | None) -> list[Stack]:
    for level in series.levels:
        _check_series(level)
    full, *smaller = (Stack(path, level, axes) for level in series.levels)
    # tifffile takes any half-size page for a pyramid level, though it may be another picture.
    full.reduced = [
        stack
        for stack in smaller
        if (stack.page.is_reduced or stack.page.is_subifd)
        and (stack.page_count, stack.page.axes, stack.dtype) == (full.page_count, full.page.axes, full.dtype)
    ]
    return [full, *(stack for stack in smaller if stack not in full.reduced)]


def _check_file(tiff: Any) -> None:
    if not len(tiff.pages):
        raise DenoiseError(_CUT_OFF)
    first, file, layout = tiff.pages.first, tiff.filehandle, tiff.tiff
    if first.is_dng:
        raise DenoiseError(RAW_ADVICE)
    if tiff.is_ome and "BinaryOnly" in first.description:
        raise DenoiseError(_MULTIFILE)
    # tifffile stops at a link to a page that is not there, and skips tags whose values are not there.
    file.seek(tiff.pages.next_page_offset)
    if file.read(layout.offsetsize) != bytes(layout.offsetsize):
        raise DenoiseError(_CUT_OFF)
    for page in (first, tiff.pages[-1]):
        file.seek(page.offset)
        [count] = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
        for n in range(count):
            offset = page.offset + layout.tagnosize + n * layout.tagsize
            tag = tifffile.TiffTag.fromfile(tiff, offset=offset, validate=False)
            if tag.dtype in tifffile.TIFF.DATA_FORMATS and tag.valueoffset + tag.valuebytecount > file.size:
                raise DenoiseError(_CUT_OFF)
    # A stack that is shorter than its description comes back as the planes that are there.
    if tiff.is_imagej and sum(series.size for series in tiff.series) < _imagej_pixels(tiff):
        raise DenoiseError(_CUT_OFF)


def _imagej_pixels(tiff: Any) -> int:
    first = tiff.pages.first
    return int(tiff.imagej_metadata.get("images", 1) * first.imagelength * first.imagewidth)


def _check_series(series: Any) -> None:
    page, size = series.keyframe, series.parent.filehandle.size
    if series.is_multifile:
        raise DenoiseError(_MULTIFILE)
    if page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        raise DenoiseError(RAW_ADVICE)
    if (name := getattr(page.photometric, "name", page.photometric)) not in _READABLE:
        raise DenoiseError(f"TIFF colour space {name} is not read; export it as RGB or grey")
    if series.dataoffset is not None:
        if series.dataoffset + series.nbytes > size:
            raise DenoiseError(_CUT_OFF)
        return
    for frame in series:
        if frame is None:
            raise DenoiseError(f"{_CUT_OFF}, or are in other files of an OME-TIFF set")
        ends = [sum(segment) for segment in zip(frame.dataoffsets, frame.databytecounts, strict=True)]
        if not 0 < max(ends, default=0) <= size:
            raise DenoiseError(_CUT_OFF)
