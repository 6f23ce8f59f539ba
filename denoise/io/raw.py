"""Camera raw, through LibRaw. It is denoised while it is linear, and developed when it is written."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import rawpy
from numpy.typing import NDArray
from PIL import ImageCms

from denoise.errors import DenoiseError
from denoise.io import exif, ifd
from denoise.io.checks import check_size, reading
from denoise.io.contract import Contents
from denoise.io.metadata import Metadata
from denoise.io.picture import Picture

_TOP = 65_535
_EIGHT_BIT_FORMATS = ("JPEG", "WebP", "BMP")
_COLOUR_SPACE, _SRGB = 40961, 1
_PROFILE_DATE = slice(24, 36)


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """A Bayer sensor's own values. Other sensors' are interpolated first, to linear RGB. `axes` do not apply."""
    with ExitStack() as closing:
        with reading(path):
            raw = closing.enter_context(rawpy.imread(closing.enter_context(path.open("rb"))))
            check_size(raw.sizes.raw_height, raw.sizes.raw_width)
            bayer = raw.raw_pattern is not None and raw.raw_pattern.shape == (2, 2)
            pixels = raw.raw_image_visible.copy() if bayer else _linear(raw)
            picture = _picture(path, pixels, _metadata(path, raw))
            picture.bayer, picture.white = bayer, float(raw.white_level if bayer else _TOP)
        yield Contents([picture], develop=partial(_develop, raw))


def _picture(path: Path, pixels: NDArray[Any], metadata: Metadata) -> Picture:
    axes = "YXS"[: pixels.ndim]
    return Picture(path, "camera raw", pixels.shape, axes, pixels.dtype, lambda _: pixels, metadata=metadata)


def _linear(raw: Any) -> NDArray[Any]:
    """Upright linear sRGB with the camera's white balance, at a brightness that depends on no picture."""
    pixels: NDArray[Any] = raw.postprocess(
        use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(1, 1), output_bps=16
    )
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _develop(raw: Any, picture: Picture, format: str) -> Picture:
    if picture.dtype == np.uint8:
        raise DenoiseError(
            f"{picture.path}: 8 bits are too few for linear raw data; leave out --dtype, or write a .jpg"
        )
    [block] = picture.blocks()
    linear = block if block.dtype == np.uint16 else np.rint(block).clip(0, _TOP).astype(np.uint16)
    if picture.bayer:
        with reading(picture.path):
            raw.raw_image_visible[...] = linear
            linear = _linear(raw)
    light = np.arange(_TOP + 1) / _TOP
    curve = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)  # IEC 61966-2-1
    top, dtype = (255, np.uint8) if format in _EIGHT_BIT_FORMATS else (_TOP, picture.dtype)
    return _picture(picture.path, np.rint(top * curve).astype(dtype)[linear], picture.metadata)


def _metadata(path: Path, raw: Any) -> Metadata:
    metadata = Metadata()
    if raw.num_colors > 1:
        profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
        profile[_PROFILE_DATE] = np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes()  # so that two runs give one file
        metadata.icc = bytes(profile)
    # Most raw files are TIFF inside. The others have their EXIF in a preview.
    with suppress(ValueError), path.open("rb") as file:
        metadata.exif, metadata.native_names = _exif(file)
    if not metadata.exif:
        with suppress(ValueError, rawpy.LibRawError):
            preview = bytes(raw.extract_thumb().data)
            metadata.exif, metadata.native_names = _exif(io.BytesIO(preview.partition(exif.EXIF_PREFIX)[2]))
    if not metadata.exif:
        metadata.native_names.append("EXIF")
    return metadata


def _exif(file: IO[bytes]) -> tuple[bytes, list[str]]:
    """The camera's tags, as they are true of the developed picture."""
    reader = ifd.Reader(file)
    tags = reader.directory(reader.first, exif.PORTABLE).tags
    if exif.ORIENTATION in tags:
        tags[exif.ORIENTATION] = ifd.number_tag(ifd.SHORT, 1)
    if ifd.EXIF in tags and (nested := tags[ifd.EXIF].nested) is not None:
        nested[_COLOUR_SPACE] = ifd.number_tag(ifd.SHORT, _SRGB)
        nested.pop(ifd.INTEROPERABILITY, None)
    return exif.from_page(tags, reader.layout.order)
