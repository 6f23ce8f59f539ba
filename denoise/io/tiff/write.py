"""Writing a TIFF or an OME-TIFF from pictures alone."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io import exif, ifd, palette
from denoise.io.contract import Target
from denoise.io.names import is_ome
from denoise.io.ome import MICROMETRES
from denoise.io.picture import Picture
from denoise.io.tiff import codes, pages
from denoise.io.xmp import creator_xmp
from denoise.series import Series, has_alpha, plane_order

_CENTIMETRE = 3  # as a resolution's unit
_OME_AXES = "TZCYXSAPRHE"
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_series(target: Target, *series: Series) -> None:
    """Write series that come from no file, as float32."""
    write_file(target, [_float_picture(target, each) for each in series])


def _float_picture(target: Target, series: Series) -> Picture:
    shape = (*series.shape, series.height, series.width, 3)[: len(series.layout)]
    indices, dtype = list(series.indices()), np.dtype(np.float32)

    def decode(number: int) -> NDArray[Any]:
        return series.read(indices[number]).astype(dtype, copy=False)

    return Picture(target.destination, "TIFF", shape, series.layout, dtype, decode, len(series.shape))


def write_file(target: Target, pictures: list[Picture]) -> list[str]:
    """Write uncompressed pages, and return the names of the metadata that is lost.

    Several series, voxel sizes and channel names have their place in OME-XML, whatever the file's name.
    """
    metadata = pictures[0].metadata
    tags, order, lost = exif.to_page(metadata.exif) if metadata.exif else ({}, "<", [])
    size = sum(picture.nbytes for picture in pictures)
    in_ome = is_ome(target.destination) or len(pictures) > 1 or metadata.steps or metadata.channels
    with tifffile.TiffWriter(target.path, bigtiff=size > pages.CLASSIC_BYTES, byteorder=order, ome=False) as writer:
        count = _write_ome(writer, pictures) if in_ome else _write_plain(writer, pictures[0])
    pages.check_whole(target.path, count)
    with target.path.open("r+b") as file:
        reader = ifd.Reader(file)
        if exif.DESCRIPTION in tags.keys() & reader.directory(reader.first).tags:
            del tags[exif.DESCRIPTION]
            lost.append("EXIF's description")
        tags |= _portable_tags(pictures[0])
        if changes := tags | provenance_tags(tags, target.provenance):
            ifd.amend_first(file, changes)
    return lost + metadata.lost("exif", "icc", "xmp", "dpi", "aspect", "steps", "channels")


def provenance_tags(tags: ifd.Tags, provenance: str | None) -> ifd.Tags:
    """The line as the page's software. If that names the program that made the picture, as XMP or after that name."""
    if not provenance:
        return {}
    if exif.SOFTWARE not in tags or tags[exif.SOFTWARE].text == "tifffile.py":
        return {exif.SOFTWARE: ifd.text_tag(provenance)}
    if codes.XMP not in tags:
        return {codes.XMP: ifd.bytes_tag(ifd.BYTE, creator_xmp(provenance))}
    return {exif.SOFTWARE: ifd.text_tag(f"{tags[exif.SOFTWARE].text}; {provenance}")}


def resolution_tags(steps: dict[str, float]) -> ifd.Tags:
    """A pixel size as pixels per centimetre, if it is known and TIFF's fractions can hold it."""
    largest = 2**32 - 1
    densities = [MICROMETRES["cm"] / steps[axis] for axis in "XY" if axis in steps]
    if len(densities) < 2 or not all(1 <= density < largest for density in densities):
        return {}
    x, y = (Fraction(density).limit_denominator(int(largest / density)).as_integer_ratio() for density in densities)
    return {
        exif.X_RESOLUTION: ifd.number_tag(ifd.RATIONAL, x),
        exif.Y_RESOLUTION: ifd.number_tag(ifd.RATIONAL, y),
        exif.RESOLUTION_UNIT: ifd.number_tag(ifd.SHORT, _CENTIMETRE),
    }


def ome_description(pictures: list[Picture], text: str = "") -> str:
    """OME-XML for pictures whose planes follow each other as pages. `text` describes the first."""
    xml = tifffile.OmeXml()
    for picture in pictures:
        axes, shape = _arranged(picture)
        stored = (math.prod(picture.planes().shape), 1, 1, picture.size("Y"), picture.size("X"), picture.size("S"))
        fields = _ome_fields(picture)
        if text and picture is pictures[0]:
            fields["Description"] = _NOT_IN_XML.sub("", text)
        try:
            xml.addimage(picture.dtype, shape, stored, axes=axes, **fields)
        except tifffile.OmeXmlError as error:
            problem = f"{picture.dtype} pixels with the axes {picture.axes}"
            raise DenoiseError(f"{picture.path}: OME-TIFF cannot hold {problem} ({error})") from error
    return xml.tostring(declaration=True).encode("ascii", "xmlcharrefreplace").decode()


def _arranged(picture: Picture) -> tuple[str, tuple[int, ...]]:
    """The axes and shape with the plane's own last, in OME's letters."""
    order = [n for n in plane_order(picture.axes) if picture.shape[n] > 1 or picture.axes[n] in "YX"]
    axes, shape = "", []
    for axis, positions in groupby(order, lambda n: picture.axes[n] if picture.axes[n] in _OME_AXES else "Q"):
        axes += axis  # neighbouring axes that OME has no letter for become one
        shape.append(math.prod(picture.shape[n] for n in positions))
    return axes, tuple(shape)


def _ome_fields(picture: Picture) -> dict[str, Any]:
    metadata = picture.metadata
    fields: dict[str, Any] = {
        "TimeIncrement" if axis == "T" else f"PhysicalSize{axis}": step for axis, step in metadata.steps.items()
    }
    if metadata.name:
        fields["Name"] = _NOT_IN_XML.sub("", metadata.name)
    if len(metadata.channels) == picture.size("C"):
        fields["Channel"] = {"Name": [_NOT_IN_XML.sub("", name) for name in metadata.channels]}
    if picture.white and picture.dtype.kind == "u":
        fields["SignificantBits"] = int(picture.white).bit_length()
    return fields


def _write_ome(writer: Any, pictures: list[Picture]) -> int:
    description, count = ome_description(pictures), 0
    for picture in pictures:
        if picture.cmyk or picture.white_is_zero or picture.carried:
            raise DenoiseError(f"{picture.path}: OME-TIFF cannot hold its kind of colour; write a plain .tif")
        samples = picture.size("S")
        for number, page in enumerate(_planes_with_alpha(picture)):
            writer.write(
                page,
                photometric="rgb" if samples >= 3 else "minisblack",
                planarconfig="contig" if samples > 1 else None,
                extrasamples=["unassalpha"] if samples in (2, 4) else None,
                description=None if count else description,
                contiguous=number > 0,
                metadata=None,
                **_resolution(picture),
            )
            count += 1
    return count


def _planes_with_alpha(picture: Picture) -> Iterator[NDArray[Any]]:
    order, plane = plane_order(picture.axes[picture.outer :]), [picture.size(axis) for axis in "YXS"]
    for block in picture.blocks():
        yield from block.transpose(order).reshape(-1, *(plane if plane[2] > 1 else plane[:2]))


def _write_plain(writer: Any, picture: Picture) -> int:
    """Write the array as it is laid out, with its axes in tifffile's description where they are not TIFF's own."""
    table = picture.grey_palette
    if table is not None:
        picture = _as_indices(picture, table)
    shape, axes = picture.shape, picture.axes
    planar = axes.endswith("SYX") and shape[-3] > 1
    interleaved = axes.endswith(("YXS", "YXC")) and shape[-1] > 1
    has_samples = planar or interleaved
    rgb = has_samples and "S" in axes[-3:] and picture.planes().colour
    one_page = len(shape) == (3 if has_samples else 2)
    page_shape = shape[-3:] if has_samples or (len(shape) > 2 and shape[-1] == 1) else shape[-2:]
    planes = (page for block in picture.blocks() for page in block.reshape(-1, *page_shape))
    # tifffile lays out planes that are one pixel thin in its own way, so it gets those all at once.
    thin = 1 in (picture.size("Y"), picture.size("X"))
    writer.write(
        np.reshape(list(picture.blocks()), shape) if thin else planes,
        shape=shape,
        dtype=picture.dtype,
        photometric="separated" if picture.cmyk else "rgb" if rgb else "minisblack" if table is None else "palette",
        colormap=None if table is None else np.pad(table, ((0, 256 - len(table)), (0, 0))).T * np.uint16(257),
        planarconfig="separate" if planar else "contig" if interleaved else None,
        extrasamples=["unassalpha"] if "S" in axes[-3:] and has_samples and has_alpha(shape, axes) else None,
        metadata=None if one_page and axes in ("YX", "YXS", "SYX", "YXC") else {"axes": axes},
        **_resolution(picture),
    )
    return math.prod(shape) // math.prod(page_shape)


def _as_indices(picture: Picture, table: NDArray[np.uint8]) -> Picture:
    def decode(number: int) -> NDArray[Any]:
        return palette.indices(picture.decode(number), table)

    return replace(picture, shape=picture.shape[:-1], axes=picture.axes[:-1], decode=decode, grey_palette=None)


def _resolution(picture: Picture) -> dict[str, Any]:
    metadata = picture.metadata
    return {"resolution": metadata.dpi or metadata.aspect, "resolutionunit": "inch" if metadata.dpi else "none"}


def _portable_tags(picture: Picture) -> ifd.Tags:
    tags = resolution_tags(picture.metadata.steps)
    if picture.metadata.icc:
        tags[codes.PROFILE] = ifd.bytes_tag(ifd.UNDEFINED, picture.metadata.icc)
    if picture.metadata.xmp:
        tags[codes.XMP] = ifd.bytes_tag(ifd.BYTE, picture.metadata.xmp)
    if picture.no_data is not None:
        tags[codes.NO_DATA] = ifd.text_tag(repr(picture.no_data))
    return tags
