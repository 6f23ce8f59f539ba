"""AVIF: Pillow for the metadata, and imagecodecs for the pixels, of which Pillow gives only 8 bits."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
from PIL.AvifImagePlugin import AvifImageFile

from denoise.io import xmp
from denoise.io.checks import check_size, choose_axes, reading
from denoise.io.contract import Contents
from denoise.io.heif import code_points, to_full_scale
from denoise.io.photos import refuse_animation
from denoise.io.picture import Picture
from denoise.io.pillow import pillow_metadata

# Neither library tells these properties, so they are looked up in the boxes before the pixels.
_TWELVE_BITS = re.compile(rb"av1C\x81.[\x60-\x7f\xe0-\xff]", re.DOTALL)
_COLOUR_SPACE = re.compile(rb"colrnclx(.{4})", re.DOTALL)
_CROP = re.compile(rb"\0\0\0\x28clap(.{32})", re.DOTALL)


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """The primary picture, cropped as it says but unrotated. Pillow puts its rotation into the EXIF."""
    with reading(path):
        with AvifImageFile(path) as image:
            check_size(image.height, image.width)
            refuse_animation(image.n_frames)
        data = path.read_bytes()
        boxes = data.partition(b"mdat")[0]
        pixels = imagecodecs.avif_decode(data)
        if pixels.dtype.itemsize > 1:
            pixels = to_full_scale(pixels, 12 if _TWELVE_BITS.search(boxes) else 10)
        if crop := _CROP.search(boxes):
            pixels = pixels[_cropped(pixels.shape, crop[1])]
        chosen = choose_axes(pixels.shape, "YXS"[: pixels.ndim], axes)
        metadata = pillow_metadata(image.info)
        picture = Picture(path, "AVIF", pixels.shape, chosen, pixels.dtype, lambda _: pixels, metadata=metadata)
        if not metadata.icc and (stated := _COLOUR_SPACE.search(boxes)):
            metadata.cicp = code_points(*struct.unpack(">HH", stated[1]))
        if b"tmap" in boxes:
            picture.notes.append("not kept: the HDR gain map")
        xmp.drop_attachments(picture)
    yield Contents([picture])


def _cropped(shape: tuple[int, ...], box: bytes) -> tuple[slice, ...]:
    """The clean aperture: four fractions for its width, its height, and how far its centre is from the picture's."""
    numbers = struct.unpack(">IIIIiIiI", box)
    width, height, right, down = (top / bottom for top, bottom in zip(numbers[::2], numbers[1::2], strict=True))
    sides = ((shape[0], height, down), (shape[1], width, right))
    starts = [max(0, round((size - kept) / 2 + offset)) for size, kept, offset in sides]
    return slice(starts[0], starts[0] + round(height)), slice(starts[1], starts[1] + round(width))
