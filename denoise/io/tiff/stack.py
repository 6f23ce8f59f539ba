"""A group of TIFF pages as ordinary pixels, and those pixels as the pages store them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from denoise.errors import DenoiseError
from denoise.io import palette
from denoise.io.checks import choose_axes
from denoise.io.picture import Picture, first_plane_axis, with_palette
from denoise.io.tiff.codes import NO_DATA
from denoise.io.tiff.groups import Group, read_page

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_READABLE = ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE", "SEPARATED", "YCBCR", "CFA")


class Stack:
    """Decodes palettes to RGB, depths under 8 bits to full scale, and premultiplied colours to plain ones."""

    def __init__(self, path: Path, tiff: Any, group: Group, axes: str | None, scientific: bool) -> None:
        self.tiff, self.group = tiff, group
        self.key = key = group.key
        _check_colour_space(key)
        # In microscopy, a colour table only colours what are intensities.
        self.expands_palette = key.photometric == PHOTOMETRIC.PALETTE and not scientific
        self.dtype = np.dtype(np.uint8 if self.expands_palette or key.dtype == bool else key.dtype)
        packed = self.dtype.kind == "u" and key.bitspersample in range(1, 8 * self.dtype.itemsize)
        self.odd_depth = packed and not self.expands_palette
        self.premultiplied = key.extrasamples == (EXTRASAMPLE.ASSOCALPHA,)
        decodes_to_rgb = key.photometric == PHOTOMETRIC.YCBCR and key.compression in _JPEG
        self.photometric = PHOTOMETRIC.RGB if self.expands_palette or decodes_to_rgb else key.photometric
        self.page_shape = (*key.shape, 3) if self.expands_palette else tuple(key.shape)
        self.picture = self._describe(path, axes)
        self.levels = [Stack(path, tiff, level, None, scientific) for level in group.levels]

    def _describe(self, path: Path, given_axes: str | None) -> Picture:
        shape, own = self.group.shape, self.group.axes
        if self.expands_palette:
            shape, own = (*shape, 3), own.replace("S", "Q") + "S"
        own, carried = self._name_samples(shape, own)
        visible = tuple(size - carried if axis == "S" else size for axis, size in zip(own, shape, strict=True))
        axes = choose_axes(visible, own, given_axes)
        # A block is as few whole pages as hold whole planes: nearly always one.
        page_size = math.prod(self.page_shape)
        outer = max(n for n in range(first_plane_axis(axes) + 1) if math.prod(shape[n:]) % page_size == 0)
        pages = math.prod(shape[outer:]) // page_size

        def decode(number: int) -> NDArray[Any]:
            if pages == 1:
                return self._decode_page(number)
            return np.stack([self._decode_page(number * pages + n) for n in range(pages)])

        picture = Picture(path, "TIFF", shape, axes, self.dtype, decode, outer, carried if axes == own else 0)
        self._annotate(picture)
        if self.expands_palette and axes[outer:] == own[outer:] == "YXS" and pages == 1:
            with_palette(picture, self._table())
        if picture.grey_palette is not None:
            picture.not_picture = lambda number: palette.annotation_entries(self._table())[self._read_page(number)]
        return picture

    def _annotate(self, picture: Picture) -> None:
        picture.cmyk = self.photometric == PHOTOMETRIC.SEPARATED
        picture.white_is_zero = self.photometric == PHOTOMETRIC.MINISWHITE
        picture.bayer = self.photometric == PHOTOMETRIC.CFA and min(picture.size("Y"), picture.size("X")) > 1
        if NO_DATA in self.key.tags and not self.expands_palette:
            picture.no_data = _no_data(self.key.tags[NO_DATA].value, self.dtype)
        if picture.carried and "S" in picture.axes:
            picture.notes.append("the channels after red, green and blue are copied as they are")
        if self.odd_depth:
            change = "scaled to the range of" if self.dtype == np.uint8 else "kept as they are, in"
            picture.notes.append(f"{self.key.bitspersample}-bit values are {change} {self.dtype}")
            picture.white = None if self.dtype == np.uint8 else 2.0**self.key.bitspersample - 1

    def _name_samples(self, shape: tuple[int, ...], axes: str) -> tuple[str, int]:
        """TIFF calls all samples S. Those that are not grey or RGB are channels. Also counts what passes through."""
        if "S" not in axes:
            return axes, 0
        extras, samples = self.key.extrasamples, shape[axes.index("S")]
        if self.photometric == PHOTOMETRIC.RGB:
            # OpenCV does not declare its alpha. A scanner declares its infrared channel as something else.
            return axes, 0 if samples == 4 and EXTRASAMPLE.UNSPECIFIED not in extras else samples - 3
        alphas = next((len(extras) - n for n, kind in enumerate(extras) if kind != EXTRASAMPLE.UNSPECIFIED), 0)
        if alphas <= 1 and samples - alphas == 1:
            return axes, 0
        return axes.replace("C", "Q").replace("S", "C"), alphas

    def _read_page(self, number: int) -> NDArray[Any]:
        tiff, key = self.tiff, self.key
        if not self.group.is_run:
            return np.asarray(read_page(tiff, self.group.pages[number]).asarray(maxworkers=1))
        with tiff.filehandle.lock:
            tiff.filehandle.seek(self.group.pages[0].start + number * key.nbytes)
            return np.asarray(tiff.filehandle.read_array(tiff.byteorder + key.dtype.char, key.size)).reshape(key.shape)

    def _decode_page(self, number: int) -> NDArray[Any]:
        pixels = self._read_page(number)
        if self.expands_palette:
            pixels = self._table().take(pixels, axis=0)
        elif self.odd_depth and self.dtype == np.uint8:  # deeper ones are measurements, and keep their units
            pixels = np.rint(pixels * (255 / (2**self.key.bitspersample - 1))).astype(self.dtype)
        return self._by_alpha(pixels, -1) if self.premultiplied else pixels

    def stored(self, number: int, pixels: NDArray[Any]) -> NDArray[Any]:
        """One page's pixels as they go into the file."""
        if self.keeps_palette(pixels.dtype):
            old, table = self._read_page(number).astype(np.uint8), self._table()
            return np.where(palette.annotation_entries(table)[old], old, palette.indices(pixels, table))
        return self._by_alpha(pixels, 1) if self.premultiplied else pixels

    def keeps_palette(self, dtype: np.dtype[Any]) -> bool:
        """Whether pixels of this type are looked up in the palette again."""
        return self.picture.grey_palette is not None and dtype == np.uint8

    def raw_offsets(self) -> list[int] | None:
        """Where each page's pixels start, if they all lie in the file just as `stored` gives them."""
        pages, size = self.group.pages, self.key.nbytes
        if (self.expands_palette and not self.keeps_palette(self.dtype)) or self.odd_depth or not self.key.is_final:
            return None
        if self.group.is_run:
            return [pages[0].start + number * size for number in range(self.group.count)]
        whole = all(page.in_one_piece and page.end - page.start >= size for page in pages)
        return [page.start for page in pages] if whole else None

    def _table(self) -> NDArray[np.uint8]:
        table = self.key.colormap.T
        # The table should be 16-bit, but some writers fill it with 8-bit values.
        return np.asarray(table >> 8 if table.max() > 255 else table, np.uint8)

    def _by_alpha(self, pixels: NDArray[Any], power: int) -> NDArray[Any]:
        """Multiply colours by their opacity, or divide them by it. Transparent pixels stay as they are."""
        result = pixels.copy()
        *colours, alpha = np.moveaxis(result, self.key.axes.index("S"), 0)
        units = self.dtype if pixels.dtype.kind == "f" else pixels.dtype  # floats keep the source's
        factor = np.where(alpha > 0, alpha / (1 if units.kind == "f" else np.iinfo(units).max), 1) ** power
        for colour in colours:
            exact = colour * factor
            colour[...] = exact if pixels.dtype.kind == "f" else np.minimum(np.rint(exact), np.iinfo(units).max)
        return result


def _check_colour_space(key: Any) -> None:
    if key.is_dng or key.photometric == PHOTOMETRIC.LINEAR_RAW:
        raise DenoiseError("is camera raw inside; give it its own extension, such as .dng")
    if (name := getattr(key.photometric, "name", key.photometric)) not in _READABLE:
        raise DenoiseError(f"TIFF colour space {name} is not read; export it as RGB or grey")
    if name == "CFA" and (tuple(key.tags.valueof("CFARepeatPatternDim", (2, 2))) != (2, 2) or "S" in key.axes):
        raise DenoiseError("its colour filters are no 2×2 Bayer mosaic; export it as RGB")
    if key.dtype is None:
        raise DenoiseError(f"pixels of {key.bitspersample} bits in this format are not read")


def _no_data(text: str, dtype: np.dtype[Any]) -> float | None:
    """The value, if the pixels can hold it."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    if dtype.kind == "f":
        return value
    return int(value) if value.is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max else None
