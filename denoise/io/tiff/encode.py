"""Laying a TIFF file out afresh: newly encoded pixels, under the source's directories."""

import io
from collections.abc import Iterable
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from denoise.io import ifd
from denoise.io.checks import reading
from denoise.io.picture import Picture
from denoise.io.tiff import codes, pages
from denoise.io.tiff.corrections import Corrections
from denoise.io.tiff.pages import Page
from denoise.io.tiff.stack import Stack

_LOSSLESS = ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "ZSTD", "LZMA")
_HEADER_BYTES = 16  # BigTIFF's, in case the file turns out to need it
_SPARE_BYTES = 16_384  # in the room for a first directory, for the tags that corrections add
_PLACES = {*codes.SEGMENTS, *codes.SEGMENTS.values()}


class NewPage(NamedTuple):
    """Page `number` of a stack or of one of its levels, as part of the result `picture`."""

    stack: Stack
    picture: Picture
    number: int
    pixels: NDArray[Any]


class Encoder:
    """Writes pixels as they come, in one run as ImageJ needs, and then the directories."""

    def __init__(self, file: IO[bytes], reader: ifd.Reader, corrections: Corrections) -> None:
        self._file, self._reader, self._corrections = file, reader, corrections
        self._source = source = corrections.source
        self._layout = source.survey.layout
        self._encoded: dict[Page, tuple[Stack, Picture, ifd.Tags]] = {}
        self._common: dict[Stack, ifd.Tags] = {}  # the storage tags that a stack's pages share
        self._added: list[tuple[Stack, Picture, ifd.Tags]] = []  # pages that had no directory, and now need one
        self._written: dict[Page, tuple[int, int]] = {}  # where a directory is, and where its link is
        self._copied = {page for group in source.copied for page in group.pages}
        self.notes: list[str] = []
        self.directories = 0
        pictures = corrections.pictures.values()
        self._tag_bytes = sum(end - start for start, end in source.survey.extents)
        too_large = self._tag_bytes + sum(picture.nbytes for picture in pictures) > pages.CLASSIC_BYTES
        # ImageJ reads no BigTIFF. Its own large stacks are uncompressed, with one directory before them.
        self._large_imagej = too_large and source.is_one_imagej_stack and not self._layout.big
        # Readers of ScanImage's older files take each page to lie one fixed step after the last.
        self._interleaved = source.tiff.is_scanimage and not self._layout.big and not too_large

    def write(self, new_pages: Iterable[NewPage]) -> None:
        """Write the whole file."""
        survey = self._source.survey
        self._file.write(bytes(_HEADER_BYTES))
        if self._large_imagej:
            extents = self._reader.directory(survey.pages[0].offset, only=()).extents
            self._file.write(bytes(sum(end - start for start, end in extents) + _SPARE_BYTES))
        first_pixel = self._file.tell()
        for new in new_pages:
            self._write_pixels(new)
        if self._large_imagej:
            self._file.seek(_HEADER_BYTES)
            links = [self._write_directory(survey.pages[0])]
            if self._file.tell() > first_pixel:
                raise OSError("its tags outgrew the room before the pixels")
        else:
            if not self._interleaved and self._file.tell() + self._tag_bytes > pages.CLASSIC_BYTES:
                self._layout = self._layout._replace(big=True)
            links = [self._written.get(page) or self._write_directory(page) for page in survey.pages]
            links += [self._write_tags(self._corrections.around({}, tags, s, p)) for s, p, tags in self._added]
        for (_, link), (offset, _) in pairwise(links):
            self._file.seek(link)
            self._file.write(self._layout.link.pack(offset))
        self._file.seek(0)
        self._file.write(self._layout.header(links[0][0]))

    def _write_pixels(self, new: NewPage) -> None:
        stack, group = new.stack, new.stack.group
        buffer = io.BytesIO()
        options = self._storage(stack, new.pixels.dtype)
        with reading(self._source.path):  # the options are the source's, and may make no sense
            pixels = stack.stored(new.number, new.pixels)
            tifffile.imwrite(buffer, pixels, byteorder=self._layout.order, bigtiff=True, **options)
        encoded = ifd.Reader(buffer)
        tags = self._copy_segments(encoded, encoded.directory(encoded.first, codes.STORAGE).tags)
        self._common.setdefault(stack, {code: tag for code, tag in tags.items() if code not in _PLACES})
        entry = stack, new.picture, {code: tag for code, tag in tags.items() if code in _PLACES}
        if new.number < len(group.pages):
            self._encoded[group.pages[new.number]] = entry
            if self._interleaved:
                self._write_directory(group.pages[new.number])
        elif not (self._source.is_imagej or stack.key.is_shaped):  # their descriptions count the pages
            self._added.append((stack, new.picture, self._common[stack] | entry[2]))

    def _storage(self, stack: Stack, dtype: np.dtype[Any]) -> dict[str, Any]:
        """How to encode a page as the source did, short of a second lossy compression."""
        key, compression = stack.key, COMPRESSION(stack.key.compression)
        if self._large_imagej and compression != COMPRESSION.NONE:
            self.notes.append("written uncompressed, as ImageJ needs of a stack over 4 GB")
            compression = COMPRESSION.NONE
        elif compression.name not in _LOSSLESS:
            self.notes.append(f"{compression.name} compression is replaced by lossless Deflate")
            compression = COMPRESSION.ADOBE_DEFLATE
        # ImageJ misreads the predictor for floats, and tifffile has none for 64-bit integers.
        predictable = stack.dtype.kind == "f" if dtype.kind == "f" else dtype.itemsize < 8
        # The corrections restore a palette, along with its table.
        indexed = stack.photometric == PHOTOMETRIC.PALETTE or stack.keeps_palette(dtype)
        undeclared = stack.photometric == PHOTOMETRIC.RGB and key.samplesperpixel == 4
        return {
            "photometric": PHOTOMETRIC.MINISBLACK if indexed else stack.photometric,
            "planarconfig": key.planarconfig if key.samplesperpixel > 1 else None,
            "extrasamples": key.extrasamples or ((EXTRASAMPLE.UNASSALPHA,) if undeclared else None),
            "volumetric": key.imagedepth > 1,
            "tile": key.tile if key.is_tiled and not any(side % 16 for side in key.tile[-2:]) else None,
            "compression": compression,
            "compressionargs": {"level": 1} if "DEFLATE" in compression.name else None,
            "predictor": key.predictor != 1 and compression != COMPRESSION.NONE and predictable,
            "metadata": None,
            "maxworkers": 1,
        }

    def _copy_segments(self, reader: ifd.Reader, tags: ifd.Tags) -> ifd.Tags:
        """Append a page's strips or tiles, and return its tags with their new places."""
        offsets, counts = next(pair for pair in codes.SEGMENTS.items() if pair[0] in tags)
        places = []
        for offset, count in zip(tags[offsets].values.tolist(), tags[counts].values.tolist(), strict=True):
            places.append(self._file.tell() if count else 0)
            self._file.write(reader.bytes_at(offset, count))
        return tags | {offsets: ifd.number_tag(ifd.LONG8, places)}

    def _write_directory(self, page: Page) -> tuple[int, int]:
        with reading(self._source.path):
            directory = self._reader.directory(page.offset)
        corrections = self._corrections
        tags = corrections.moved(directory)
        if page in self._encoded:
            stack, picture, places = self._encoded[page]
            tags = corrections.around(tags, self._common[stack] | places, stack, picture)
        elif page in self._copied:
            tags = self._copy_segments(self._reader, tags)
        else:
            raise OSError("a page was left without pixels")
        if page is self._source.survey.pages[0]:
            changed = tags | corrections.first_page(tags) | corrections.standard_axes(directory.tags)
            tags = {code: tag for code, tag in changed.items() if tag is not None}
        if page.children and not self._large_imagej:
            children = [(self._written.get(child) or self._write_directory(child))[0] for child in page.children]
            tags[codes.SUBIFDS] = ifd.number_tag(ifd.IFD8 if self._layout.big else ifd.IFD, children)
        self._written[page] = self._write_tags(tags)
        return self._written[page]

    def _write_tags(self, tags: ifd.Tags) -> tuple[int, int]:
        self._file.write(bytes(self._file.tell() % 2))
        offset = self._file.tell()
        self._file.write(ifd.pack(tags, self._layout, offset))
        self.directories += 1
        return offset, offset + ifd.link_position(len(tags), self._layout)
