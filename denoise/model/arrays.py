"""Arrays as programs hand them over: NumPy's, Dask's or xarray's, with their axes named in one of three ways."""

from dataclasses import replace
from typing import Any

import numpy as np

from denoise.errors import DenoiseError, UsageError
from denoise.series import Series, array_series, resolve_axes, to_layout

_DIMENSIONS = {
    "Y": "y row rows height lat latitude",
    "X": "x col cols column columns width lon longitude",
    "Z": "z depth plane slice",
    "T": "t time frame frames",
    "C": "c ch channel channels band bands wavelength",
    "S": "s rgb rgba samples color colour",
}
_LETTERS = {name: letter for letter, names in _DIMENSIONS.items() for name in names.split()}
_RGB_LABELS = (["r", "g", "b"], ["red", "green", "blue"])
UNNAMED = "Q"  # a stack whose planes help each other only if they are clearly related


def is_lazy(array: Any) -> bool:
    """Whether it is a Dask array."""
    return hasattr(array, "dask") and hasattr(array, "map_blocks")


def _is_labelled(array: Any) -> bool:
    return hasattr(array, "dims") and hasattr(array, "coords")


def pixels_of(array: Any) -> Any:
    """The NumPy or Dask array that an argument holds."""
    pixels = array.data if _is_labelled(array) else array
    return pixels if is_lazy(pixels) else np.asarray(pixels)


def labelled_like(array: Any, result: Any) -> Any:
    """The result with the coordinates and attributes of `array`, if that is a DataArray."""
    if not _is_labelled(array):
        return result
    labelled = array.copy(data=result)
    if result.dtype != array.dtype:
        labelled.encoding = {}  # or saving it would round it to the old type
    return labelled


def axes_of(array: Any, axes: str | None, channel_axis: int | None = None) -> str | None:
    """The letters that `axes`, `channel_axis` or a DataArray's dimensions give. None leaves it to the shape."""
    if axes is not None and channel_axis is not None:
        raise UsageError("give `axes` or `channel_axis`, not both")
    if axes is not None:
        return axes
    named = _named_axes(array) if _is_labelled(array) else None
    return named if channel_axis is None else _with_channel(np.shape(array), channel_axis, named)


def axes_of_images(images: Any, axes: str | None, channel_axis: int | None = None) -> str | None:
    """Likewise for one image or a list of them, which are laid out as the first."""
    first = images[0] if isinstance(images, list | tuple) and images else images
    if channel_axis is not None and not hasattr(first, "shape"):
        raise UsageError("`channel_axis` is for arrays; name the axes of files with `axes`")
    return axes_of(first, axes, channel_axis)


def series_of(pixels: Any, axes: str | None) -> Series:
    """A NumPy or Dask array as planes."""
    if not is_lazy(pixels):
        return array_series(pixels, axes)
    if np.isnan(pixels.shape).any():
        raise DenoiseError("the Dask array's chunk sizes are unknown; call its compute_chunk_sizes() first")
    return replace(array_series(pixels, axes), lazy=to_layout(pixels, resolve_axes(pixels.shape, axes)))


def _named_axes(array: Any) -> str | None:
    letters = [_LETTERS.get(str(name).lower(), UNNAMED) for name in array.dims]
    for position, name in enumerate(array.dims):
        if array.shape[position] == 3 and [str(label).lower() for label in array[name].values] in _RGB_LABELS:
            letters[position] = "S"
    unnamed = [position for position, letter in enumerate(letters) if letter == UNNAMED]
    if len(unnamed) == 2 and not {"Y", "X"} & set(letters):
        letters[unnamed[0]], letters[unnamed[1]] = "Y", "X"
    return "".join(letters) if letters.count("Y") == letters.count("X") == 1 else None


def _with_channel(shape: tuple[int, ...], channel_axis: int, named: str | None) -> str:
    """Three channels are RGB. A fourth is as likely a stain as alpha, so other counts are separate channels."""
    if len(shape) < 3 or not isinstance(channel_axis, int | np.integer) or not -len(shape) <= channel_axis < len(shape):
        raise UsageError(f"`channel_axis` must be an axis besides the rows and columns of {shape}, not {channel_axis}")
    position = channel_axis % len(shape)
    others = named[:position] + named[position + 1 :] if named else "YX".rjust(len(shape) - 1, UNNAMED)
    return others[:position] + ("S" if shape[position] == 3 else "C") + others[position:]
