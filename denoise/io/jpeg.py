"""JPEG, including the multi-picture files of cameras and phones."""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from denoise.io import exif, xmp
from denoise.io.contract import Target
from denoise.io.metadata import Metadata, positive_pair
from denoise.io.photos import DEFAULT_QUALITY, open_file, photo_pixels
from denoise.io.picture import Picture
from denoise.io.pillow import encode, pillow_picture

__all__ = ["describe", "open_file", "write_file"]

_SEGMENT_BYTES = 65_533
_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
_APP0, _APP1, _COMMENT, _END = b"\xff\xe0", b"\xff\xe1", b"\xff\xfe", b"\xff\xd9"
# Segments that are written afresh, or that describe data which follows the picture.
_NOT_COPIED = (b"JFIF", b"JFXX", b"Adobe", b"ICC_PROFILE", exif.EXIF_PREFIX, _XMP_PREFIX, b"MPF\0", b"urn:iso:std:iso")
# In compressed data, 0xFF is only followed by zero or a restart code.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}  # the markers that the size follows
_DENSITY = slice(13, 18)  # in a file that starts with JFIF: the unit, then pixels across and down
_LARGEST_DENSITY = 65_535


def describe(path: Path) -> Picture:
    """The first frame, which is the picture: others are previews, depth or gain maps."""
    content = path.read_bytes()
    at = next((marker.end() + 3 for marker in _markers(content) if marker[0][1] in _FRAMES), len(content))
    height, width = struct.unpack_from(">HH", content, at)
    # Pillow's limit on size is the caller's setting, and too low, so it is shown the header of a single pixel.
    with JpegImageFile(BytesIO(content[:at] + struct.pack(">HH", 1, 1) + content[at + 4 :])) as image:
        decoder, size = (image.tile[0].codec_name, image.tile[0].args), (width, height)
        picture = pillow_picture(
            path, image, "JPEG", size, lambda: Image.frombytes(image.mode, size, path.read_bytes(), *decoder)
        )
        _read_resolution(picture.metadata, image.info)
        _sort_segments(picture, image.applist)
    if any(data.startswith(b"MPF\0") for _, data in image.applist):
        picture.notes.append("not kept: the extra images in the JPEG (an HDR gain map, depth map or preview)")
    elif _trailer(content).strip(b"\0\xff\r\n "):
        picture.notes.append("not kept: the data after the picture (a motion photo's video, or the maker's own)")
    xmp.drop_attachments(picture)
    return picture


def _read_resolution(metadata: Metadata, info: dict[Any, Any]) -> None:
    """Pillow's own figure is 72 dpi where a file gives none."""
    (x, y), unit = info.get("jfif_density", (1, 1)), info.get("jfif_unit")
    if unit in (1, 2):
        per_inch = 1 if unit == 1 else 2.54
        metadata.dpi = positive_pair(x * per_inch, y * per_inch)
    elif x != y and min(x, y) > 0:
        metadata.aspect = x, y
    else:
        metadata.dpi = exif.resolution(metadata.exif)


def _sort_segments(picture: Picture, segments: list[tuple[str, bytes]]) -> None:
    metadata = picture.metadata
    # A manifest is signed over the old pixels. It continues in segments that have only its number.
    signed = {data[:4] for name, data in segments if name == "APP11" and b"c2pa" in data[:64]}
    if signed:
        picture.notes.append("not kept, as the pixels have changed: content credentials (C2PA)")
    for name, data in segments:
        if name == "COM":
            metadata.native.append((_COMMENT, data))
            metadata.native_names.append("comment")
        elif not data.startswith(_NOT_COPIED) and not (name == "APP11" and data[:4] in signed):
            metadata.native.append((bytes([0xFF, 0xE0 + int(name.removeprefix("APP"))]), data))
            metadata.native_names.append("IPTC" if name == "APP13" else f"JPEG {name}")


def _markers(data: bytes) -> Iterator[re.Match[bytes]]:
    position = 2
    while marker := _MARKER.search(data, position):
        yield marker
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])


def _trailer(data: bytes) -> bytes:
    """What follows the first picture's end."""
    return next((data[marker.end() :] for marker in _markers(data) if marker[0] == _END), b"")


def write_file(target: Target, pictures: list[Picture]) -> list[str]:
    """Write without chroma subsampling, and return the names of the metadata that is lost."""
    [picture] = pictures
    pixels, metadata = photo_pixels(target, picture), picture.metadata
    size = (pixels.shape[1], pixels.shape[0])
    image = Image.frombuffer("CMYK", size, pixels, "raw", "CMYK", 0, 1) if picture.cmyk else Image.fromarray(pixels)
    segments, lost = _segments(picture, size, target.provenance)
    extra = b"".join(marker + (len(data) + 2).to_bytes(2) + data for marker, data in segments)
    quality = target.quality or DEFAULT_QUALITY
    encoded = encode(image, "JPEG", quality=quality, subsampling=0, extra=extra, icc_profile=metadata.icc)
    unit, density = (1, metadata.dpi) if metadata.dpi else (0, metadata.aspect or (1, 1))
    if encoded[2:4] == _APP0 and min(density) >= 1 and max(density) <= _LARGEST_DENSITY:
        encoded[_DENSITY] = struct.pack(">BHH", unit, *map(round, density))
    elif density != (1, 1) and density != exif.resolution(metadata.exif):
        lost.append("pixel size")
    target.path.write_bytes(encoded)
    return lost + metadata.lost("exif", "icc", "xmp", "dpi", "aspect")


def _segments(
    picture: Picture, size: tuple[int, int], provenance: str | None
) -> tuple[list[tuple[bytes, bytes]], list[str]]:
    metadata, segments, lost = picture.metadata, [], []
    tags = metadata.exif
    if picture.format in ("TIFF", "camera raw"):
        tags = exif.for_jpeg(tags, size)
    for name, prefix, data in (("EXIF", exif.EXIF_PREFIX, tags), ("XMP", _XMP_PREFIX, metadata.xmp)):
        if len(prefix + data) > _SEGMENT_BYTES:  # other formats allow more
            lost.append(name)
        elif data:
            segments.append((_APP1, prefix + data))
    native = metadata.native if picture.format == "JPEG" else []
    segments += [segment for segment in native if segment[0] != _COMMENT]
    if provenance:  # before the user's comment, since programs show the last
        segments.append((_COMMENT, provenance.encode()[:_SEGMENT_BYTES]))
    return segments + [segment for segment in native if segment[0] == _COMMENT], lost
