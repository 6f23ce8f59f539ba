"""What the formats that hold one picture share: PNG, JPEG, WebP and BMP."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io.checks import choose_axes, reading
from denoise.io.contract import Contents, Target
from denoise.io.names import output_format
from denoise.io.picture import Picture

DEFAULT_QUALITY = 95
"""For lossy formats: high enough that encoding adds less than denoising leaves."""


class _Capacity(NamedTuple):
    dtypes: tuple[str, ...]
    longest_side: int
    alpha: bool


_CAPACITIES = {
    "PNG": _Capacity(("uint8", "uint16"), 1_000_000, alpha=True),
    "JPEG": _Capacity(("uint8",), 65_500, alpha=False),
    "WebP": _Capacity(("uint8",), 16_383, alpha=True),
    "BMP": _Capacity(("uint8",), 2**31 - 1, alpha=True),
}
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8": "jpeg", b"RIFF": "webp", b"BM": "bmp"}


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """Open any of the four by its first bytes, since downloads often have each other's extensions."""
    with reading(path):
        with path.open("rb") as file:
            start = file.read(4)
        module = next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)
        if module is None:
            raise ValueError("no PNG, JPEG, WebP or BMP")
        picture = import_module(f"denoise.io.{module}").describe(path)
        if (chosen := choose_axes(picture.shape, picture.axes, axes)) != picture.axes:
            picture = replace(picture, axes=chosen, grey_palette=None)
    yield Contents([picture])


def refuse_animation(frames: int) -> None:
    """Only the first frame would be written."""
    if frames > 1:
        raise DenoiseError(f"is an animation of {frames} frames; export them as files or as a TIFF stack")


def photo_pixels(target: Target, picture: Picture) -> NDArray[Any]:
    """The picture as (H, W) or (H, W, N). Raises first if the target's format would lose any of it."""
    _check_fits(picture, target.destination)
    [pixels] = picture.blocks()
    if not _is_photo(picture):
        axes = picture.axes[picture.outer :]
        pixels = np.moveaxis(pixels, (axes.index("Y"), axes.index("X")), (0, 1))
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if picture.white_is_zero:
        pixels = np.dstack([~pixels[..., 0], pixels[..., 1:]])
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels, picture.dtype)


def _check_fits(picture: Picture, destination: Path) -> None:
    format = output_format(destination).name
    capacity, series = _CAPACITIES[format], picture.planes()
    samples = math.prod(picture.shape) // (series.height * series.width)
    if max(series.height, series.width) > capacity.longest_side:
        problem = f"the {series.width}×{series.height} pixels"
    elif picture.dtype.name not in capacity.dtypes:
        problem = f"{picture.dtype.name} pixels (only {' or '.join(capacity.dtypes)}, which --dtype can ask for)"
    elif picture.cmyk:
        problem = "" if format == "JPEG" and samples == 4 and not picture.carried else "CMYK pixels"
    elif math.prod(series.shape) > 1 and not _is_photo(picture):
        problem = f"the {math.prod(series.shape)} planes ({series.layout})"
    elif picture.carried:
        problem = "the extra channels"
    else:
        problem = "the transparency" if samples in (2, 4) and not capacity.alpha else ""
    if problem:
        raise DenoiseError(f"{destination}: {format} cannot hold {problem} of {picture.path}; write a .tif")


def _is_photo(picture: Picture) -> bool:
    """Pixels that came from one of these formats go back as they lay, whatever --axes called them."""
    return picture.format in _CAPACITIES
