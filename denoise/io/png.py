"""PNG: imagecodecs for the pixels of every depth, and pypng for the chunks around them."""

import logging
import struct
import zlib
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import png
from numpy.typing import NDArray
from PIL import Image

from denoise.io.picture import Metadata, Picture, check_size
from denoise.io.pillow import EXIF_PREFIX, pillow_metadata

# libpng remarks on harmless things, such as interlacing, which would otherwise reach standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

Chunk = tuple[bytes, bytes]

_PIXEL_CHUNKS = {b"IDAT", b"IEND", b"PLTE", b"tRNS", b"hIST", b"iDOT", b"acTL", b"fcTL", b"fdAT"}
_TIED_TO_COLOUR_TYPE = {b"bKGD": "background colour", b"sBIT": "significant bits"}
_PORTABLE = {b"IHDR", b"eXIf", b"iCCP", b"pHYs"}
_XMP_KEYWORD = b"XML:com.adobe.xmp\0"
_SAMPLES_OF_COLOUR_TYPE = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_DEPTH_AND_COLOUR_TYPE = slice(8, 10)
_INCH = 0.0254


def png_picture(path: Path, image: Image.Image) -> Picture:
    """Describe the picture as it decodes: palettes as RGB, tRNS as alpha, and at least 8 bits deep."""
    check_size(image.height, image.width)
    with path.open("rb") as file:
        # This checks every checksum, and that the file reaches its end.
        chunks = [(kind, data) for kind, data in png.Reader(file=file).chunks() if kind != b"IDAT"]
    by_kind = dict(chunks)
    depth, colour_type = by_kind[b"IHDR"][_DEPTH_AND_COLOUR_TYPE]
    samples = _SAMPLES_OF_COLOUR_TYPE[colour_type]
    if b"tRNS" in by_kind and samples in (1, 3):
        samples += 1
    shape = (image.height, image.width) if samples == 1 else (image.height, image.width, samples)
    metadata = pillow_metadata(image)
    metadata.exif = by_kind.get(b"eXIf", b"").removeprefix(EXIF_PREFIX)  # it may follow the pixels
    metadata.native = [chunk for chunk in chunks if chunk[0] not in _PIXEL_CHUNKS]
    metadata.native_names = [
        f"PNG {kind.decode()}"
        for kind, data in metadata.native
        if kind not in _PORTABLE and not (metadata.xmp and data.startswith(_XMP_KEYWORD))
    ]

    def decode(_: int) -> NDArray[Any]:
        return imagecodecs.png_decode(path.read_bytes())

    dtype = np.dtype(np.uint16 if depth == 16 else np.uint8)
    return Picture(path, "PNG", shape, "YXS"[: len(shape)], dtype, decode, metadata=metadata)


def write_png(path: Path, pixels: NDArray[Any], picture: Picture) -> list[str]:
    """Write the pixels, and return the names of the metadata that is lost."""
    # On photographs this is many times faster than the default settings, and no larger.
    encoded = imagecodecs.png_encode(pixels, level=1, strategy=imagecodecs.PNG.STRATEGY.RLE)
    header, *body = png.Reader(bytes=encoded).chunks()
    lost = []
    if picture.format == "PNG":
        old_header, *chunks = picture.metadata.native
        if old_header[1][_DEPTH_AND_COLOUR_TYPE] != header[1][_DEPTH_AND_COLOUR_TYPE]:
            lost = [_TIED_TO_COLOUR_TYPE[kind] for kind, _ in chunks if kind in _TIED_TO_COLOUR_TYPE]
            chunks = [chunk for chunk in chunks if chunk[0] not in _TIED_TO_COLOUR_TYPE]
    else:
        chunks = _metadata_chunks(picture.metadata)
    with path.open("wb") as file:
        png.write_chunks(file, [header, *chunks, *body])
    return lost


def _metadata_chunks(metadata: Metadata) -> list[Chunk]:
    chunks = []
    if metadata.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.exif:
        chunks.append((b"eXIf", metadata.exif))
    if metadata.xmp:
        chunks.append((b"iTXt", _XMP_KEYWORD + bytes(4) + metadata.xmp))
    if metadata.dpi:
        per_metre = (min(round(dpi / _INCH), 2**31 - 1) for dpi in metadata.dpi)
        chunks.append((b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    return chunks
