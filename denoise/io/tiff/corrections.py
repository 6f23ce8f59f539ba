"""The source's tags, corrected for new pixels. What cannot be made true is dropped, with a note."""

import re
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC

from denoise.io import exif, ifd, ome
from denoise.io.checks import reading
from denoise.io.contract import Target
from denoise.io.picture import Picture
from denoise.io.tiff import codes, imagej, vendors
from denoise.io.tiff.source import Source
from denoise.io.tiff.stack import Stack
from denoise.io.tiff.write import ome_description, provenance_tags, resolution_tags

Changes = dict[int, ifd.Tag | None]

_GDAL_ITEM = r"(?is)[ \t]*<Item\s+name=\"(?:{})\"[^<>]*>[^<>]*</Item>\n?"
_IMAGEJ_TABLE = 3 * 256  # ImageJ colours every depth by a table of this length


class Corrections:
    """For one output. `pictures` are the stacks' results, and `dtype` is their type if it is new."""

    def __init__(self, source: Source, target: Target, pictures: dict[Stack, Picture], dtype: np.dtype[Any] | None):
        self.source, self.target, self.pictures, self.dtype = source, target, pictures, dtype
        self.lost: list[str] = []
        self._pointers = vendors.Pointers(source.survey)

    def xml(self, text: str) -> str:
        """OME-XML for the new files and their new type."""
        rename = self.source.member.renaming(self.target.destination) if self.source.member else None
        text = ome.renamed(text, rename) if rename else text
        return ome.retyped(text, np.dtype(np.uint8), "bit") if self.dtype is None else ome.retyped(text, self.dtype)

    def first_page(self, tags: ifd.Tags) -> Changes:
        """What changes on the first page, however the file is written."""
        source, changes = self.source, Changes()
        description = self.xml(source.description) if source.member else source.description
        if source.promises_more:
            description = imagej.without_counts(description)
            self.lost.append("ImageJ's description of a larger stack")
        if source.is_imagej and self.dtype is not None:
            with reading(source.path):
                description, changes = self._in_new_units(description, self.dtype)
        if description != source.description:
            changes[exif.DESCRIPTION] = ifd.text_tag(description)
        if codes.GDAL_METADATA in tags:
            changes |= self._without_statistics(tags[codes.GDAL_METADATA].text)
        return changes | provenance_tags(tags, self.target.provenance)

    def _in_new_units(self, description: str, dtype: np.dtype[Any]) -> tuple[str, Changes]:
        function = imagej.calibration(description) if dtype.kind == "f" else None
        if dtype.kind == "f" and function is None:  # floats keep the units
            return description, {}
        corrected, changes = imagej.in_new_units(description, self.source.tiff, function)
        if function is None and (changes or corrected != description):
            self.lost.append("ImageJ's display range and value calibration, at the new depth")
        return corrected, changes

    def _without_statistics(self, xml: str) -> Changes:
        stale = {"GDAL's statistics": r"STATISTICS_\w+"}
        if self.dtype is not None and self.dtype.kind != "f":
            stale["GDAL's scale and offset, at the new depth"] = "SCALE|OFFSET"
        kept = xml
        for name, pattern in stale.items():
            kept, count = re.subn(_GDAL_ITEM.format(pattern), "", kept)
            if count:
                self.lost.append(name)
        return {codes.GDAL_METADATA: ifd.text_tag(kept)} if kept != xml else {}

    def moved(self, directory: ifd.Directory) -> ifd.Tags:
        """A page's tags, without those that are only true where they are and of the pixels that it had."""
        tags, lost = exif.movable({code: tag for code, tag in directory.tags.items() if code != codes.SUBIFDS})
        self.lost += lost
        if directory.damaged:
            self.lost.append("some damaged tags")
        if sum(record[0] == exif.DESCRIPTION for record in directory.records) > 1:
            self.lost.append("a second description")
        for code, tag in list(tags.items()):
            if name := codes.OF_THE_OLD_PIXELS.get(code) or self._pointers.owner(code, tag):
                self.lost.append(name)
                del tags[code]
        return tags

    def around(self, tags: ifd.Tags, storage: ifd.Tags, stack: Stack, picture: Picture) -> ifd.Tags:
        """The tags of one of `stack`'s pages, around pixels of `picture` that are stored afresh."""
        stale = set(codes.STORAGE)
        if picture.dtype != stack.dtype or stack.odd_depth or stack.expands_palette:
            stale |= codes.TIED_TO_DEPTH
        if stack.photometric != stack.key.photometric:
            stale |= codes.YCBCR
        if stack.keeps_palette(picture.dtype):
            stale.discard(codes.COLOUR_TABLE)
        elif stack.expands_palette and stack.key.is_shaped:  # tifffile's record of the shape
            stale.add(exif.DESCRIPTION)
        elif codes.COLOUR_TABLE in stale.intersection(tags) and not stack.expands_palette:
            if self.source.is_imagej and len(tags[codes.COLOUR_TABLE].values) == _IMAGEJ_TABLE:
                stale.discard(codes.COLOUR_TABLE)
            else:
                self.lost.append("the colour table, at the new depth")
        tags = {code: tag for code, tag in tags.items() if code not in stale} | storage
        if stack.key.photometric == PHOTOMETRIC.PALETTE and codes.COLOUR_TABLE in tags and picture.dtype == stack.dtype:
            tags[codes.PHOTOMETRIC] = ifd.number_tag(ifd.SHORT, PHOTOMETRIC.PALETTE)
        if picture.no_data is not None and self.dtype is not None:
            tags[codes.NO_DATA] = ifd.text_tag(repr(picture.no_data))
        if stack in self.pictures and not (self.source.member or self.source.is_imagej):
            tags |= resolution_tags(picture.metadata.steps)  # known from an instrument's tags, which are dropped
        return tags

    def standard_axes(self, tags: ifd.Tags) -> Changes:
        """OME-XML for the axes that only an instrument's metadata gave."""
        source, pictures = self.source, list(self.pictures.values())
        named = any(set(picture.axes) - set("IQYXS") for picture in pictures)
        if not named or source.member or source.is_imagej or not vendors.gives_axes(source.tiff, tags):
            return {}
        in_order = [page for stack in source.stacks for page in stack.group.pages] == source.survey.pages
        if not in_order or any(picture.outer != len(picture.planes().shape) for picture in pictures):
            self.lost.append("the axes")
            return {}
        return {exif.DESCRIPTION: ifd.text_tag(ome_description(pictures, source.description))}
