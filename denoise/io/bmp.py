"""BMP, which keeps only the pixel size."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile

from denoise.io import palette
from denoise.io.contract import Target
from denoise.io.metadata import INCH, positive_pair
from denoise.io.photos import open_file, photo_pixels
from denoise.io.picture import Picture, with_palette
from denoise.io.pillow import encode, pillow_picture

__all__ = ["describe", "open_file", "write_file"]

_HEADER = 14  # where the bitmap's header starts, after the file's
_PIXELS_AT, _BITS_AT, _RESOLUTION_AT, _COLOUR_SPACE_AT, _PROFILE_AT = 10, 28, 38, 70, 126
_WITH_PROFILE = 124  # the size of version 5's header
_EMBEDDED = b"DEBM"


def describe(path: Path) -> Picture:
    """The picture, with the profile that Pillow does not read."""
    with BmpImageFile(path) as image:
        picture = pillow_picture(path, image, "BMP")
        picture.metadata.dpi = positive_pair(*image.info.get("dpi", (0, 0)))
        table = image.getpalette() if image.mode == "P" else None
    data = path.read_bytes()
    [start], [header] = struct.unpack_from("<I", data, _PIXELS_AT), struct.unpack_from("<I", data, _HEADER)
    if header == _WITH_PROFILE and data.startswith(_EMBEDDED, _COLOUR_SPACE_AT):
        offset, size = struct.unpack_from("<II", data, _PROFILE_AT)
        picture.metadata.icc = data[_HEADER + offset :][:size]
        if len(picture.metadata.icc) < size:
            raise ValueError("its profile is missing")
    if image.mode == "RGB" and data[_BITS_AT] == 32:
        fourth = data[start + 3 : start + 4 * image.width * image.height : 4]
        if fourth.strip(b"\0") and fourth.strip(b"\xff"):
            picture.notes.append("not kept: each pixel's fourth byte, which the header does not declare as alpha")
    return with_palette(picture, np.array(table, np.uint8).reshape(-1, 3)) if table else picture


def write_file(target: Target, pictures: list[Picture]) -> list[str]:
    """Write the picture, and return the names of the metadata that is lost."""
    [picture] = pictures
    pixels, table = photo_pixels(target, picture), picture.grey_palette
    image = Image.fromarray(pixels if table is None else palette.indices(pixels, table))
    if table is not None:
        image.putpalette(table.tobytes())
    if image.has_transparency_data:
        # Pillow's header does not declare alpha, so readers would ignore it.
        from imagecodecs import bmp_encode

        encoded = bytearray(bmp_encode(np.asarray(image.convert("RGBA"))))
    else:
        encoded = encode(image, "BMP")
    per_metre = (min(round(dpi / INCH), 2**31 - 1) for dpi in picture.metadata.dpi or (0, 0))
    struct.pack_into("<ii", encoded, _RESOLUTION_AT, *per_metre)
    target.path.write_bytes(encoded)
    return picture.metadata.lost("dpi")
