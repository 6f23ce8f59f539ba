"""An account of every page in a TIFF file, and of whether its bytes are all there.

tifffile looks at a few pages and takes the rest to be alike, and it only logs what is missing.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io.checks import CUT_OFF
from denoise.io.ifd import Directory, Layout, Reader, Tags
from denoise.io.tiff.codes import (
    COLOUR_TABLE,
    ENCODING,
    OF_THE_OLD_PIXELS,
    PHOTOMETRIC,
    SEGMENTS,
    SUBFILE_TYPE,
    SUBIFDS,
    code,
)

CLASSIC_BYTES = 2**32 - 2**25
"""The most that a file without BigTIFF's offsets may hold, with room left for its tags."""

_SURVEYED = {*ENCODING, *SEGMENTS, *SEGMENTS.values(), COLOUR_TABLE, SUBFILE_TYPE, SUBIFDS}
_PALETTE, _YCBCR = 3, 6
_REDUCED, _MASK = 1, 4  # bits of the subfile type


@dataclass(eq=False)
class Page:
    """Where a page's directory and pixels are."""

    offset: int
    start: int
    end: int
    in_one_piece: bool
    subfile_type: int
    kind: int  # the same number for pages that are encoded alike
    children: list["Page"] = field(default_factory=list)

    @property
    def is_reduced(self) -> bool:
        """Whether it is a smaller copy of another page."""
        return bool(self.subfile_type & _REDUCED)

    @property
    def is_mask(self) -> bool:
        """Whether it marks where another page is transparent."""
        return bool(self.subfile_type & _MASK)


class Survey:
    """The pages of a file. Raises if it is cut off, or its directories run in a circle."""

    def __init__(self, path: Path) -> None:
        self.by_offset: dict[int, Page] = {}  # with the SubIFDs
        self.extents = [(0, 8)]  # of the header, the directories and their values
        self.has_stale_tags = False
        self._kinds: dict[object, int] = {}
        with path.open("rb") as file:
            try:
                reader = Reader(file)
                self.layout: Layout = reader.layout
                self.size = reader.size
                self.pages = self._chain(reader, reader.first, top=True)
            except ValueError as error:
                raise DenoiseError(f"{CUT_OFF} ({error})") from error
        if not self.pages:
            raise DenoiseError(CUT_OFF)

    def any_unclaimed(self, offsets: NDArray[Any]) -> bool:
        """Whether any is in the file, but in no directory, value or page's pixels."""
        starts, ends = np.array(sorted(self._claims())).T
        inside = offsets[offsets < self.size].astype(np.int64)
        return bool((np.maximum.accumulate(ends)[np.searchsorted(starts, inside, "right") - 1] <= inside).any())

    def unclaimed_bytes(self) -> int:
        """How much of the file no tag accounts for."""
        return self.size - sum(end - start for start, end in set(self._claims()))

    def tail_bytes(self) -> int:
        """How much follows everything that the tags account for."""
        return self.size - max(end for _, end in self._claims())

    def _claims(self) -> list[tuple[int, int]]:
        return self.extents + [(page.start, page.end) for page in self.by_offset.values()]

    def _chain(self, reader: Reader, offset: int, top: bool) -> list[Page]:
        pages: list[Page] = []
        while offset and offset not in self.by_offset:
            directory = reader.directory(offset, _SURVEYED)
            if directory.cut_off and not (pages and directory.next):  # in between, it is only a damaged tag
                raise ValueError("a tag's value is missing")
            pages.append(page := self._page(directory))
            self.by_offset[offset] = page
            if top and SUBIFDS in directory.tags:
                # Writers list them, link them, or both.
                for child in directory.tags[SUBIFDS].values.tolist():
                    page.children += self._chain(reader, child, top=False)
            offset = directory.next
        if top and offset:
            raise ValueError("its pages run in a circle")
        return pages

    def _page(self, directory: Directory) -> Page:
        tags = directory.tags
        starts, sizes = _segments(tags)
        starts, ends = starts[sizes != 0], (starts + sizes)[sizes != 0]  # a sparse file leaves some tiles out
        if not len(starts) or starts.min() <= 0 or (ends < starts).any() or ends.max() > self.size:
            raise ValueError("pixels are missing")
        self.extents += directory.extents
        self.has_stale_tags |= any(record[0] in OF_THE_OLD_PIXELS for record in directory.records)
        subfile_type = int(tags[SUBFILE_TYPE].values.sum()) & (_REDUCED | _MASK) if SUBFILE_TYPE in tags else 0
        encoding = [(number, *tags[number].values.tolist()) for number in sorted(ENCODING.intersection(tags))]
        table = tags[COLOUR_TABLE].values.tobytes() if (PHOTOMETRIC, _PALETTE) in encoding else b""
        kind = self._kinds.setdefault((subfile_type, table, *encoding), len(self._kinds))
        in_one_piece = bool(sizes.all() and (starts[1:] == ends[:-1]).all())
        return Page(directory.offset, int(starts.min()), int(ends.max()), in_one_piece, subfile_type, kind)


def _segments(tags: Tags) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where a page's strips or tiles start, and their sizes."""

    def first(name: str) -> int:
        return int(tags[code(name)].values[:1].sum()) if code(name) in tags else 1

    strips = tags.get(code("StripOffsets"))
    # Instruments that write a single plain strip may leave out its size, or get it wrong.
    if (
        strips
        and len(strips.values) == 1
        and first("Compression") == 1
        and first("PhotometricInterpretation") != _YCBCR
    ):
        row = math.ceil(first("ImageWidth") * first("SamplesPerPixel") * first("BitsPerSample") / 8)
        size = min(row * first("ImageLength") * first("ImageDepth"), 2**62)
        return strips.values.astype(np.int64), np.array([size])
    for offsets, counts in SEGMENTS.items():
        if offsets in tags and counts in tags and len(tags[offsets].values) == len(tags[counts].values):
            return tags[offsets].values.astype(np.int64), tags[counts].values.astype(np.int64)
    raise ValueError("a page does not say where its pixels are")


def check_whole(path: Path, page_count: int, least_bytes: int = 0) -> None:
    """Raise unless a file that has just been written has all its pages."""
    try:
        survey = Survey(path)
    except DenoiseError as error:
        raise OSError("it came out cut off; the disk may be full") from error
    if len(survey.by_offset) != page_count or survey.size < least_bytes:
        raise OSError("it came out without some of its pages; the disk may be full")
