"""WebP, lossless or lossy as its source is."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from denoise.io.contract import Target
from denoise.io.photos import DEFAULT_QUALITY, open_file, photo_pixels, refuse_animation
from denoise.io.picture import Picture
from denoise.io.pillow import encode, pillow_picture
from denoise.io.xmp import creator_xmp

__all__ = ["describe", "open_file", "write_file"]

_KNOWN = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP "}
_LOSSLESS_EFFORT = {"method": 1, "quality": 25}  # the defaults take several times as long, for a few percent


def describe(path: Path) -> Picture:
    """The picture, and whether it was compressed with loss."""
    with WebPImageFile(path) as image:
        refuse_animation(image.n_frames)
        picture = pillow_picture(path, image, "WebP")
    kinds = dict.fromkeys(_chunk_kinds(path.read_bytes()))
    picture.lossy = b"VP8 " in kinds
    if unknown := [ascii(kind.decode("latin-1")) for kind in kinds if kind not in _KNOWN]:
        picture.notes.append(f"not kept: the WebP chunks {', '.join(unknown)}")
    return picture


def _chunk_kinds(data: bytes) -> Iterator[bytes]:
    position = 12
    while position + 8 <= len(data):
        yield data[position : position + 4]
        size = int.from_bytes(data[position + 4 : position + 8], "little")
        position += 8 + size + size % 2


def write_file(target: Target, pictures: list[Picture]) -> list[str]:
    """Keep the colours under transparent pixels, and return the names of the metadata that is lost."""
    [picture] = pictures
    image, metadata = Image.fromarray(photo_pixels(target, picture)), picture.metadata
    # WebP stores grey as RGB, which a grey profile does not describe.
    icc = metadata.icc if image.mode in ("RGB", "RGBA") else b""
    options: dict[str, Any] = {"lossless": True, **_LOSSLESS_EFFORT}
    if picture.lossy or target.quality:
        options = {"quality": target.quality or DEFAULT_QUALITY}
    xmp = metadata.xmp
    if target.provenance and not xmp:
        xmp = creator_xmp(target.provenance)
    encoded = encode(image, "WEBP", exact=True, exif=metadata.exif, icc_profile=icc, xmp=xmp, **options)
    if target.provenance and metadata.xmp:  # the user's XMP stays as it is, and RIFF has a field of its own
        encoded += _chunk(b"LIST", b"INFO" + _chunk(b"ISFT", target.provenance.encode() + b"\0"))
        encoded[4:8] = (len(encoded) - 8).to_bytes(4, "little")
    target.path.write_bytes(encoded)
    return metadata.lost("exif", "xmp", "icc" if icc else "")


def _chunk(kind: bytes, data: bytes) -> bytes:
    return kind + len(data).to_bytes(4, "little") + data + bytes(len(data) % 2)
