"""The formats that hold one picture: PNG, JPEG, WebP and BMP."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from denoise.errors import DenoiseError
from denoise.io.names import output_format
from denoise.io.picture import Contents, Picture, Target, choose_axes, reading
from denoise.io.pillow import open_header, pillow_picture, write_bmp, write_webp


class Capacity(NamedTuple):
    dtypes: tuple[str, ...]
    longest_side: int
    alpha: bool


_CAPACITIES = {
    "PNG": Capacity(("uint8", "uint16"), 1_000_000, alpha=True),
    "JPEG": Capacity(("uint8",), 65_500, alpha=False),
    "WebP": Capacity(("uint8",), 16_383, alpha=True),
    "BMP": Capacity(("uint8",), 2**31 - 1, alpha=True),
}


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """Pillow tells these formats apart, since downloads often have each other's extensions."""
    with reading(path), open_header(path) as image:
        picture = _describe(path, image)
        chosen = choose_axes(picture.shape, picture.axes, axes)
        picture = replace(picture, axes=chosen)
    yield Contents([picture])


def _describe(path: Path, image: Image.Image) -> Picture:
    if image.format in ("JPEG", "MPO"):
        from denoise.io.jpeg import jpeg_picture

        return jpeg_picture(path, image)
    if (frames := getattr(image, "n_frames", 1)) > 1:
        raise DenoiseError(f"is an animation of {frames} frames; export them as files or as a TIFF stack")
    if image.format == "PNG":
        from denoise.io.png import png_picture

        return png_picture(path, image)
    return pillow_picture(path, image, "WebP" if image.format == "WEBP" else "BMP")


def check_fits(picture: Picture, destination: Path, dtype: np.dtype[Any]) -> None:
    """Raise if the destination's format would lose depth, planes or transparency."""
    target = output_format(destination)
    capacity, series = _CAPACITIES[target], picture.series()
    samples = _samples(picture)
    if dtype.name not in capacity.dtypes:
        problem = f"{dtype.name} pixels (only {' or '.join(capacity.dtypes)}, which --dtype can ask for)"
    elif picture.cmyk:
        problem = "" if target == "JPEG" and samples == 4 and not picture.alpha_channels else "CMYK pixels"
    elif np.prod(series.shape) > 1 and not _is_photo(picture):
        problem = f"the {np.prod(series.shape)} planes ({series.layout})"
    else:
        problem = "the transparency" if samples in (2, 4) and not capacity.alpha else ""
    if max(series.height, series.width) > capacity.longest_side:
        problem = f"the {series.width}×{series.height} pixels"
    if problem:
        raise DenoiseError(f"{destination}: {target} cannot hold {problem} of {picture.path}; write a .tif")


def write_file(target: Target, pictures: list[Picture]) -> list[str]:
    """Write a picture if it fits, and return the names of the metadata that is lost."""
    [picture] = pictures
    path, dtype = target.path, picture.dtype
    check_fits(picture, target.destination, dtype)
    [pixels] = picture.blocks()
    if not _is_photo(picture):
        axes = picture.axes[picture.outer :]
        pixels = np.moveaxis(pixels, (axes.index("Y"), axes.index("X")), (0, 1))
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if picture.white_is_zero:
        pixels = np.dstack([~pixels[..., 0], pixels[..., 1:]])
    pixels = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels, dtype)
    match output_format(path):
        case "PNG":
            from denoise.io.png import write_png

            return write_png(path, pixels, picture)
        case "JPEG":
            from denoise.io.jpeg import write_jpeg

            return write_jpeg(path, pixels, picture)
        case "WebP":
            return write_webp(path, pixels, picture.metadata)
        case _:
            return write_bmp(path, pixels, picture.metadata)


def _is_photo(picture: Picture) -> bool:
    """Pixels that came from one of these formats go back as they lay, whatever --axes called them."""
    return picture.format in _CAPACITIES


def _samples(picture: Picture) -> int:
    series = picture.series()
    return int(np.prod(picture.shape)) // (series.height * series.width)
