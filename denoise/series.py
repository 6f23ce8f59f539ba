"""An image of any layout, seen as a series of grey or RGB planes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError, UsageError

Index = tuple[int, ...]
Mask = NDArray[np.bool_]


def _nothing(index: Index) -> None:
    return None


@dataclass(frozen=True, eq=False)
class Series:
    """Planes of one size and type. `axes` and `shape` describe only the axes that lead to a plane.

    `read(index)` gives one plane without alpha: (H, W, 3) if `colour`, else (H, W). It may be a view
    of the source, so it must not be written to. A source's planes can be read in any order, from any
    thread. A result is `dataclasses.replace(series, read=..., dtype=...)`.

    `lazy` is the whole series as a Dask array with the axes of `layout`, where it is stored in chunks.
    `excluded(index)` marks the (H, W) pixels that the source says are not picture, if there are any.
    `white` is the full scale, where the source states it.
    """

    axes: str
    shape: tuple[int, ...]
    height: int
    width: int
    colour: bool
    dtype: np.dtype[Any]
    read: Callable[[Index], NDArray[Any]]
    lazy: Any = None
    excluded: Callable[[Index], Mask | None] = _nothing
    white: float | None = None

    @property
    def layout(self) -> str:
        """All the axes, such as "TZCYX" or "YXS"."""
        return self.axes + ("YXS" if self.colour else "YX")

    @property
    def channels(self) -> int:
        """The length of the C axis, or 1 without one."""
        return self.shape[self.axes.index("C")] if "C" in self.axes else 1

    def channel(self, index: Index) -> int:
        """The position of a plane on the C axis, or 0 without one."""
        return index[self.axes.index("C")] if "C" in self.axes else 0

    def indices(self) -> Iterator[Index]:
        """The index of every plane, with the last axis changing fastest."""
        return product(*map(range, self.shape))


def resolve_axes(shape: tuple[int, ...], axes: str | None) -> str:
    """Name every axis of `shape`: check `axes`, or without it recognise a single picture.

    Y and X span a plane, C counts independent channels, and any other letter is a stack of planes.
    S holds a pixel's samples: grey (1), grey and alpha (2), RGB (3), or RGB and alpha (4).
    """
    if 0 in shape:
        raise DenoiseError(f"an image of shape {shape} has no pixels")
    if axes is None:
        if len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4)):
            return "YXS"[: len(shape)]
        raise DenoiseError(
            f"shape {shape} is neither grey (H, W) nor colour (H, W, 3); name its axes with `axes`, such as ZYX or TCYX"
        )
    axes = axes.upper()
    if not (axes.isalpha() and "Y" in axes and "X" in axes) or any(axes.count(a) > 1 for a in "YXSC"):
        raise UsageError(f"`axes` must be letters with one Y, one X and at most one C and one S, not {axes!r}")
    if len(axes) != len(shape):
        raise DenoiseError(f"axes {axes} name {len(axes)} dimensions, but the shape is {shape}")
    if "S" in axes and shape[axes.index("S")] > 4:
        raise DenoiseError(
            f"axes {axes} put {shape[axes.index('S')]} values on S, which holds RGB or RGBA; use C for channels"
        )
    return axes


def array_series(array: Any, axes: str | None) -> Series:
    """See an array as planes. It is only ever indexed, so it may be lazy, as a Dask array is."""
    axes = resolve_axes(tuple(array.shape), axes)
    if array.dtype.kind not in "uif":
        raise DenoiseError(f"pixels must be integers or floats, not {array.dtype}")
    sizes = dict(zip(axes, array.shape, strict=True))
    leading = [position for position, axis in enumerate(axes) if axis not in "YXS"]
    dtype = array.dtype.newbyteorder("=")
    return Series(
        axes="".join(axes[position] for position in leading),
        shape=tuple(array.shape[position] for position in leading),
        height=sizes["Y"],
        width=sizes["X"],
        colour=sizes.get("S", 1) >= 3,
        dtype=dtype,
        read=lambda index: plane_view(array, axes, index).astype(dtype, copy=False),
        excluded=partial(_transparent, array, axes) if has_alpha(array.shape, axes) else _nothing,
    )


def _transparent(array: Any, axes: str, index: Index) -> Mask | None:
    hidden: Mask = _select(array, axes, index, -1) == 0
    # A last sample that is zero everywhere is padding, as in RGBX.
    return hidden if hidden.any() and not hidden.all() else None


def to_array(result: Series, like: NDArray[Any], axes: str | None) -> NDArray[Any]:
    """Read every plane of `result` into an array that is laid out as `like`, and has its alpha."""
    axes = resolve_axes(like.shape, axes)
    if axes == "YX" or (axes == "YXS" and like.shape[2] == 3):
        return result.read(()).astype(result.dtype, copy=False)
    array = np.empty(like.shape, result.dtype)
    for index in result.indices():
        plane_view(array, axes, index)[...] = result.read(index)
    if has_alpha(like.shape, axes):
        alpha = (slice(None),) * axes.index("S") + (-1,)
        array[alpha] = rescale_alpha(like[alpha], array.dtype)
    return array


def to_layout(array: Any, axes: str) -> Any:
    """A Dask array without its alpha, and with its axes in the order of its series' `layout`."""
    arranged = array.transpose(plane_order(axes))
    if "S" not in axes:
        return arranged
    return arranged[..., :3] if arranged.shape[-1] >= 3 else arranged[..., 0]


def from_layout(lazy: Any, like: Any, axes: str) -> Any:
    """Undo `to_layout`: a Dask array that is laid out as `like`, and has its alpha."""
    order = plane_order(axes)
    if lazy.ndim < like.ndim:
        lazy = lazy[..., None]
    if has_alpha(like.shape, axes):
        alpha = like.transpose(order)[..., -1:].map_blocks(rescale_alpha, lazy.dtype, dtype=lazy.dtype)
        lazy = np.concatenate([lazy, alpha], axis=-1)
    return lazy.transpose(np.argsort(order).tolist())


def plane_order(axes: str) -> list[int]:
    """The transposition that puts Y, X and S last."""
    leading = [position for position, axis in enumerate(axes) if axis not in "YXS"]
    return leading + [axes.index(axis) for axis in "YXS" if axis in axes]


def plane_view(array: Any, axes: str, index: Index) -> NDArray[Any]:
    """One plane without alpha, in the order Y, X, S. Of a NumPy array it is a view."""
    colour = "S" in axes and array.shape[axes.index("S")] >= 3
    return _select(array, axes, index, slice(3) if colour else 0)


def _select(array: Any, axes: str, index: Index, samples: int | slice) -> NDArray[Any]:
    within: dict[str, int | slice] = {"Y": slice(None), "X": slice(None), "S": samples}
    positions = iter(index)
    plane = np.asarray(array[tuple(within[axis] if axis in within else next(positions) for axis in axes)])
    wanted = "YXS" if isinstance(samples, slice) else "YX"
    present = [axis for axis in axes if axis in wanted]
    return plane.transpose([present.index(axis) for axis in wanted])


def has_alpha(shape: tuple[int, ...], axes: str) -> bool:
    """Whether the last sample on the S axis is alpha."""
    return "S" in axes and shape[axes.index("S")] in (2, 4)


def rescale_alpha(alpha: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The same opacity in another type. A float result keeps the input's units, as the picture does."""
    if dtype.kind == "f" or alpha.dtype.newbyteorder("=") == dtype:
        return alpha.astype(dtype, copy=False)
    if alpha.dtype.kind == "f":
        # Floats have no fixed full scale: they run to 1, or keep the units of the integers they were.
        alpha = np.nan_to_num(alpha)
        opaque = 1 if alpha.max() <= 1 else 255 if alpha.max() <= 255 else 65535
    else:
        opaque = np.iinfo(alpha.dtype).max
    top = np.iinfo(dtype).max
    scaled: NDArray[Any] = np.rint(alpha * (top / opaque)).clip(0, top).astype(dtype)
    return scaled
