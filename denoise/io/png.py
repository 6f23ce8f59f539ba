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

from denoise.io import palette
from denoise.io.contract import Target
from denoise.io.metadata import INCH, Metadata, positive_pair
from denoise.io.photos import open_file, photo_pixels, refuse_animation
from denoise.io.picture import Picture, with_palette

__all__ = ["describe", "open_file", "write_file"]

# libpng remarks on harmless things, such as interlacing, which would otherwise reach standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

Chunk = tuple[bytes, bytes]

_PIXEL_CHUNKS = {b"IDAT", b"IEND", b"PLTE", b"tRNS", b"hIST", b"iDOT", b"acTL", b"fcTL", b"fdAT"}
# A capital last letter marks a chunk that may depend on the pixels. These are known to outlast denoising.
_STILL_TRUE = set(b"IHDR gAMA cHRM sRGB iCCP cICP mDCV cLLI bKGD sBIT sPLT pCAL sCAL sTER".split())
_NO_LONGER_TRUE = {b"caBX": "content credentials (C2PA)", b"dSIG": "signature", b"tIME": "time of last change"}
_TIED_TO_COLOUR_TYPE = {b"bKGD": "background colour", b"sBIT": "significant bits", b"pCAL": "value calibration"}
_PORTABLE = {b"IHDR", b"eXIf", b"iCCP", b"cICP", b"pHYs"}
_XMP_KEYWORD = b"XML:com.adobe.xmp\0"
_PALETTE = 3
_SAMPLES_OF_COLOUR_TYPE = {0: 1, 2: 3, _PALETTE: 3, 4: 2, 6: 4}
_DEPTH_AND_COLOUR_TYPE = slice(8, 10)
_MOST_INFLATED = 64 << 20  # bytes; editors' XMP and printers' profiles reach a few MB


def describe(path: Path) -> Picture:
    """The picture as it decodes: palettes as RGB, tRNS as alpha, and at least 8 bits deep."""
    with path.open("rb") as file:
        # This checks every checksum, and that the file reaches its end.
        chunks = [(kind, data) for kind, data in png.Reader(file=file).chunks() if kind != b"IDAT"]
    if chunks[0][0] != b"IHDR":
        raise ValueError("no header")
    by_kind = dict(reversed(chunks))
    refuse_animation(int.from_bytes(by_kind.get(b"acTL", b"")[:4]))
    width, height, depth, colour_type = struct.unpack_from(">IIBB", by_kind[b"IHDR"])
    samples = _SAMPLES_OF_COLOUR_TYPE[colour_type]
    if b"tRNS" in by_kind and samples in (1, 3):
        samples += 1
    shape = (height, width) if samples == 1 else (height, width, samples)

    def decode(_: int) -> NDArray[Any]:
        return imagecodecs.png_decode(path.read_bytes())

    dtype = np.dtype(np.uint16 if depth == 16 else np.uint8)
    picture = Picture(path, "PNG", shape, "YXS"[: len(shape)], dtype, decode)
    _sort_chunks(picture, [chunk for chunk in chunks if chunk[0] not in _PIXEL_CHUNKS], depth)
    if colour_type == _PALETTE:
        return with_palette(picture, np.frombuffer(by_kind[b"PLTE"], np.uint8).reshape(-1, 3))
    return picture


def _sort_chunks(picture: Picture, chunks: list[Chunk], depth: int) -> None:
    """Keep what will still be true of the denoised picture, and note the rest."""
    metadata, dropped = picture.metadata, []
    for kind, data in chunks:
        if kind == b"sBIT" and min(data, default=0) < depth:
            dropped.append("significant bits")  # denoising fills the others
        elif kind[3:].isupper() and kind not in _STILL_TRUE:
            dropped.append(_NO_LONGER_TRUE.get(kind, f"PNG {kind.decode()}"))
        else:
            metadata.native.append((kind, data))
    portable = {kind: data for kind, data in metadata.native if _is_portable(kind, data)}
    metadata.native_names = [f"PNG {kind.decode()}" for kind, data in metadata.native if not _is_portable(kind, data)]
    for kind, data in portable.items():
        try:
            _read_portable(metadata, kind, data)
        except (ValueError, zlib.error, struct.error):
            metadata.native_names.append(f"damaged PNG {kind.decode()}")
    if dropped:
        picture.notes.append(f"not kept, as the pixels have changed: {', '.join(dict.fromkeys(dropped))}")


def _is_portable(kind: bytes, data: bytes) -> bool:
    return kind in _PORTABLE or (kind == b"iTXt" and data.startswith(_XMP_KEYWORD))


def _read_portable(metadata: Metadata, kind: bytes, data: bytes) -> None:
    match kind:
        case b"eXIf":
            metadata.exif = data.removeprefix(b"Exif\0\0")
        case b"cICP":
            metadata.cicp = data
        case b"iCCP":
            metadata.icc = _inflate(data.partition(b"\0")[2][1:])
        case b"iTXt":
            rest = data.removeprefix(_XMP_KEYWORD)
            _language, _keyword, text = rest[2:].split(b"\0", 2)
            metadata.xmp = _inflate(text) if rest[0] else text
        case b"pHYs":
            x, y, in_metres = struct.unpack(">IIB", data)
            if in_metres:
                metadata.dpi = positive_pair(x * INCH, y * INCH)
            elif x != y and min(x, y) > 0:
                metadata.aspect = x, y


def _inflate(data: bytes) -> bytes:
    stream = zlib.decompressobj()
    inflated = stream.decompress(data, _MOST_INFLATED)
    if not stream.eof:
        raise ValueError("cut off or too large")
    return inflated


def write_file(target: Target, pictures: list[Picture]) -> list[str]:
    """Write the picture, and return the names of the metadata that is lost."""
    [picture] = pictures
    header, table, body = _encode(photo_pixels(target, picture), picture.grey_palette)
    lost = picture.metadata.lost("exif", "icc", "cicp", "xmp", "dpi", "aspect")
    if picture.format == "PNG":
        (_, old_header), *chunks = picture.metadata.native
        if old_header[_DEPTH_AND_COLOUR_TYPE] != header[_DEPTH_AND_COLOUR_TYPE]:
            lost += [_TIED_TO_COLOUR_TYPE[kind] for kind, _ in chunks if kind in _TIED_TO_COLOUR_TYPE]
            chunks = [chunk for chunk in chunks if chunk[0] not in _TIED_TO_COLOUR_TYPE]
    else:
        chunks = _metadata_chunks(picture.metadata)
    if target.provenance:
        chunks.append((b"tEXt", b"Processing\0" + target.provenance.encode()))
    # A palette follows the colour space, and comes before the background that refers to it.
    place = next((n for n, (kind, _) in enumerate(chunks) if kind == b"bKGD"), len(chunks))
    with target.path.open("wb") as file:
        png.write_chunks(file, [(b"IHDR", header), *chunks[:place], *table, *chunks[place:], *body])
    return lost


def _encode(pixels: NDArray[Any], table: NDArray[np.uint8] | None) -> tuple[bytes, list[Chunk], list[Chunk]]:
    """The header, the palette if there is one, and the chunks from the pixels to the end."""
    samples = pixels if table is None else palette.indices(pixels, table)
    # On photographs this is many times faster than the default settings, and no larger.
    encoded = imagecodecs.png_encode(samples, level=1, strategy=imagecodecs.PNG.STRATEGY.RLE)
    (_, header), *body = png.Reader(bytes=encoded).chunks()
    if table is None:
        return header, [], body
    return header[:9] + bytes([_PALETTE]) + header[10:], [(b"PLTE", table.tobytes())], body


def _metadata_chunks(metadata: Metadata) -> list[Chunk]:
    chunks = []
    if metadata.cicp:
        chunks.append((b"cICP", metadata.cicp))
    if metadata.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.exif:
        chunks.append((b"eXIf", metadata.exif))
    if metadata.xmp:
        chunks.append((b"iTXt", _XMP_KEYWORD + bytes(4) + metadata.xmp))
    if metadata.dpi:
        per_metre = (min(round(dpi / INCH), 2**31 - 1) for dpi in metadata.dpi)
        chunks.append((b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    elif metadata.aspect:
        chunks.append((b"pHYs", struct.pack(">IIB", *metadata.aspect, 0)))
    return chunks
