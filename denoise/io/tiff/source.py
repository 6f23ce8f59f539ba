"""An open TIFF file: its images, and the metadata that can travel without it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tifffile

from denoise.errors import DenoiseError
from denoise.io import exif, ome, omeset
from denoise.io.checks import CUT_OFF, reading
from denoise.io.ifd import Reader, Tags
from denoise.io.metadata import Metadata
from denoise.io.picture import find_mosaic
from denoise.io.tiff import imagej, vendors
from denoise.io.tiff.codes import COLOUR_TABLE, NO_DATA, OF_THE_OLD_PIXELS, PROFILE, XMP, code
from denoise.io.tiff.groups import Group, find_groups
from denoise.io.tiff.pages import Survey
from denoise.io.tiff.stack import Stack

_PADDING = 16  # the most bytes that writers leave at the end of a file, to align it
_NAMED = {code("IPTCNAA"): "IPTC", code("GeoKeyDirectoryTag"): "GeoTIFF tags", NO_DATA: "no-data value"}


@dataclass(frozen=True)
class Source:
    """`stacks` are denoised. The pages of `copied` are thumbnails and masks."""

    path: Path
    tiff: Any
    survey: Survey
    description: str  # the first page's
    member: omeset.Member | None  # if it is an OME-TIFF
    stacks: list[Stack]
    copied: list[Group]

    @property
    def is_imagej(self) -> bool:
        """Whether ImageJ takes the description for its own."""
        return imagej.is_description(self.description)

    @property
    def is_one_imagej_stack(self) -> bool:
        """Whether ImageJ's description alone tells where every plane is, as it must in a large stack."""
        images = ome.positive(imagej.fields(self.description).get("images"))
        return self.is_imagej and len(self.stacks) == 1 and not self.copied and images == self.stacks[0].group.count > 1

    @property
    def promises_more(self) -> bool:
        """Whether ImageJ's description is of a larger stack than is here."""
        # Bio-Formats counts each plane of a page's samples as an image.
        here = sum(stack.group.count * stack.key.shaped[0] for stack in self.stacks)
        return self.is_imagej and ome.positive(imagej.fields(self.description).get("images")) > here


@contextmanager
def open_source(path: Path, axes: str | None) -> Iterator[Source]:
    """Open a file, once it is known to be whole."""
    with ExitStack() as closing:
        with reading(path):
            survey = Survey(path)
            with path.open("rb") as file:
                tags = Reader(file).directory(survey.pages[0].offset).tags
            description = tags[exif.DESCRIPTION].text if exif.DESCRIPTION in tags else ""
            root = ome.parse(description)
            member = None if root is None else omeset.member(path, root)
            tiff = closing.enter_context(tifffile.TiffFile(path))
            tiff.filehandle.set_lock(True)
            groups, copied = find_groups(tiff, survey, member)
            if not groups:
                raise DenoiseError("holds no image")
            if root is not None and len(images := root.findall("{*}Image")) == len(groups):
                for group, image in zip(groups, images, strict=True):
                    group.image = image if group.image is None else group.image
            scientific = root is not None or imagej.is_description(description)
            stacks = [Stack(path, tiff, group, axes, scientific) for group in groups]
            source = Source(path, tiff, survey, description, member, stacks, copied)
            # A large stack has no directories after its first, so only its pixels show where it was cut.
            if source.promises_more and survey.tail_bytes() > _PADDING:
                raise DenoiseError(CUT_OFF)
            _add_metadata(source, tags)
            if len(stacks) == 1 and not axes:
                find_mosaic(stacks[0].picture)
        yield source


def _add_metadata(source: Source, tags: Tags) -> None:
    # Olympus stores a picture for display and one for measuring, and describes only the second.
    by_width = {stack.key.imagewidth: steps for stack in source.stacks if (steps := vendors.steps(stack.key))}
    for stack in source.stacks:
        picture, image = stack.picture, stack.group.image
        if image is not None:
            picture.metadata = ome.image_metadata(image)
            if picture.dtype.kind == "u" and 0 < (bits := ome.significant_bits(image)) < 8 * picture.dtype.itemsize:
                picture.white = None if picture.dtype.itemsize == 1 else 2.0**bits - 1
        elif source.is_imagej:
            picture.metadata.steps = imagej.steps(source.description, stack.key.resolution)
        else:
            picture.metadata.steps = vendors.steps(stack.key) or by_width.get(stack.key.imagewidth, {})
    _add_portable(source.stacks[0].picture.metadata, source, tags)


def _add_portable(metadata: Metadata, source: Source, tags: Tags) -> None:
    """What other formats can hold of the first page's tags, and names for the rest."""
    metadata.exif, metadata.native_names = exif.from_page(tags, source.survey.layout.order)
    metadata.icc, metadata.xmp = (tags[number].values.tobytes() if number in tags else b"" for number in (PROFILE, XMP))
    metadata.dpi = exif.stated_dpi(tags)
    scientific = source.is_imagej or source.member is not None
    others = {
        "ImageJ metadata": source.is_imagej,
        "OME metadata": source.member,
        "description": source.description and not (scientific or source.tiff.is_shaped),
        "colour table": scientific and COLOUR_TABLE in tags,
        "the instrument's own metadata": vendors.has_metadata(source.tiff, tags),
        "lower resolutions": source.copied or any(stack.levels for stack in source.stacks),
    }
    others |= {name: number in tags for number, name in (_NAMED | OF_THE_OLD_PIXELS).items()}
    metadata.native_names += [name for name, there in others.items() if there]
