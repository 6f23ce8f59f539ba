"""HEIC, read with libheif."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pi_heif
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io import exif, xmp
from denoise.io.checks import choose_axes, reading
from denoise.io.contract import Contents
from denoise.io.heif import code_points, to_full_scale
from denoise.io.picture import Picture
from denoise.io.pillow import pillow_metadata

_SAMPLES = {"L": 1, "I": 1, "LA": 2, "RGB": 3, "RGBA": 4}
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))[2-8]""")


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """The primary picture. libheif turns it upright, so its metadata must not turn it again."""
    with reading(path):
        file = pi_heif.open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        image = file[file.primary_index]
        info, mode = image.info, image.mode.partition(";")[0]
        if mode not in _SAMPLES:
            raise DenoiseError("HEIC with premultiplied alpha is not read; export a PNG")
        shape = (image.size[1], image.size[0], _SAMPLES[mode])[: 2 if _SAMPLES[mode] == 1 else 3]

        def decode(_: int) -> NDArray[Any]:
            return to_full_scale(np.asarray(image), info["bit_depth"])

        dtype = np.dtype(np.uint8 if info["bit_depth"] <= 8 else np.uint16)
        chosen = choose_axes(shape, "YXS"[: len(shape)], axes)
        picture = Picture(path, "HEIC", shape, chosen, dtype, decode, metadata=pillow_metadata(info))
        metadata = picture.metadata
        metadata.exif, metadata.xmp = exif.upright(metadata.exif), _XMP_ORIENTATION.sub(rb"\g<1>1", metadata.xmp)
        if profile := info.get("nclx_profile"):
            metadata.cicp = code_points(profile["color_primaries"], profile["transfer_characteristics"])
        if len(file) > 1 or info.get("aux") or info.get("depth_images"):
            picture.notes.append("not kept: the extra images in the file (an HDR gain map, depth map or burst)")
        xmp.drop_attachments(picture)
    yield Contents([picture])
