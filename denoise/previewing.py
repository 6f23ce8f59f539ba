"""Denoise a few telling crops of an image, exactly as the whole of it would be, at several strengths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import full_scale, working_type
from denoise.model.denoising import Tally, fill
from denoise.model.links import stack_axes
from denoise.model.model import Model
from denoise.model.options import Options
from denoise.model.plan import Plan
from denoise.model.planning import make_plans
from denoise.parallel import thread_map
from denoise.pyramid import BLOCK, Box
from denoise.series import Index, Series
from denoise.tiles import whole

Strengths = tuple[float, float]  # for luma and for chroma

_SIDES = (256, 192, 128)  # of a crop; the first fits a phone at 100%
_CHOICE = 6  # crops that must fit in the picture, so that there is a choice among them
_MOST_PLANES = 12  # of a stack, which keeps the page to a few megabytes
_MOST_CHANNELS = 8  # more than a microscope has stains; a spectral cube has hundreds
_OVERVIEW, _STACK_OVERVIEW = 1000, 500  # pixels along the longer side, at most
_HELD_BYTES = 400_000_000  # of planes, which neighbours need again
# Up to 1, a result follows from that at 1. Each strength above it is denoised anew, and in colour each pair of them.
_STRONGER = {"grey": (1.5, 2.0, 3.0), "colour": (2.0,), "stack": ()}


@dataclass(frozen=True)
class Crop:
    """Pixel values as (H, W, C) floats. The `denoised` ones are not yet rounded to the image's type."""

    noisy: NDArray[Any]
    denoised: dict[Strengths, NDArray[Any]]


@dataclass(frozen=True)
class Plane:
    """One plane of the image: all of it in small, (H, W, C), and a crop for each of the preview's boxes."""

    index: Index
    overview: NDArray[Any]
    white: float
    crops: list[Crop]


@dataclass(frozen=True)
class Preview:
    """What the page shows. `boxes` are named by what they were chosen for."""

    series: Series
    plans: list[Plan]
    boxes: dict[str, Box]
    planes: list[Plane]
    has_chroma: bool  # whether colour has a strength of its own
    stronger: tuple[float, ...]


def make_preview(model: Model, series: Series, options: Options) -> Preview:
    """Plan the whole series, and denoise crops of some of its planes."""
    plans, indices = make_plans(model.calibration, series, options), _shown_planes(series)
    plane_bytes = series.height * series.width * (3 if series.colour else 1) * series.dtype.itemsize
    series = replace(series, read=lru_cache(max(3, _HELD_BYTES // plane_bytes))(series.read))
    filtered = {plan.channel for plan in plans if plan.filter and plan.channel < _MOST_CHANNELS} or {0}
    typical = [index for index in indices if series.channel(index) == min(filtered)]
    boxes = choose_boxes(series.read(typical[len(typical) // 2]))
    has_chroma = series.colour and any(plan.component is None for plan in plans)
    is_stack = bool(stack_axes(series))
    stronger = _STRONGER["stack" if is_stack else "colour" if has_chroma else "grey"]
    strengths = list(product((1.0, *stronger), (1.0, *stronger) if has_chroma else (1.0,)))

    planes = []
    for index in indices:
        pixels = np.atleast_3d(series.read(index))
        crops = thread_map(partial(_crop, series, plans, index, strengths), boxes.values())
        overview = _reduced(pixels, -(-max(pixels.shape) // (_STACK_OVERVIEW if is_stack else _OVERVIEW)))
        white = options.full_scale or series.white or full_scale(pixels[::4, ::4])
        planes.append(Plane(index, overview, white, crops))
    return Preview(series, plans, boxes, planes, has_chroma, stronger)


def _shown_planes(series: Series) -> list[Index]:
    """Channel by channel, at places that are spread evenly over the stack."""
    by_channel: list[list[Index]] = [[] for _ in range(series.channels)]
    for index in series.indices():
        by_channel[series.channel(index)].append(index)
    count = min(len(by_channel[0]), max(3, _MOST_PLANES // series.channels))
    places = np.linspace(0, len(by_channel[0]) - 1, count).round().astype(int)
    return [own[place] for own in by_channel[:_MOST_CHANNELS] for place in places]


def _crop(series: Series, plans: Sequence[Plan], index: Index, strengths: Sequence[Strengths], box: Box) -> Crop:
    noisy = series.read(index)[box].astype(working_type(series.dtype))
    denoised = {pair: np.empty_like(noisy) for pair in strengths}
    for pair, target in denoised.items():
        fill(target, [replace(plan, strengths=pair) for plan in plans], series, index, box, (0, 0), 1, Tally())
    return Crop(np.atleast_3d(noisy), {pair: np.atleast_3d(pixels) for pair, pixels in denoised.items()})


def _reduced(pixels: NDArray[Any], factor: int) -> NDArray[Any]:
    """(H, W, C) pixels made smaller. Up to nine of each block are averaged, which is enough to look at."""
    height, width = (max(1, size // factor) for size in pixels.shape[:2])
    down, across = (np.unique(np.linspace(0, min(factor, size) - 1, 3, dtype=int)) for size in pixels.shape[:2])
    total = np.zeros((height, width, pixels.shape[2]), working_type(pixels.dtype))
    with np.errstate(invalid="ignore", over="ignore"):
        for top, left in product(down, across):
            total += pixels[top::factor, left::factor][:height, :width]
    return total / (len(down) * len(across))


def choose_boxes(plane: NDArray[Any]) -> dict[str, Box]:
    """Boxes that do not overlap, on texture, shadows, highlights and a flat area. A small plane is shown whole."""
    height, width = plane.shape[:2]
    side = next((side for side in _SIDES if (height // side) * (width // side) >= _CHOICE), _SIDES[-1])
    if max(height, width) <= _SIDES[0]:
        return {"Whole picture": whole(plane.shape)}
    step = side // 2 // BLOCK * BLOCK if height * width > 4 * _CHOICE * side**2 else 2 * BLOCK
    corners = np.array(list(product(*(range(0, max(1, size - side + 1), step) for size in (height, width)))))
    brightness, detail, usable = _described(plane, corners, side)
    from_middle = np.abs(brightness - np.median(brightness))
    merits = {
        "Texture": detail,
        "Shadows": -brightness,
        "Highlights": brightness,
        "Flat area": -detail - np.ptp(detail) * (from_middle > np.median(from_middle)),  # in the middle tones
    }
    free, boxes = usable if usable.any() else ~usable, dict[str, Box]()
    for name, merit in merits.items():
        if free.any():
            top, left = corners[np.argmax(np.where(free, merit, -np.inf))].tolist()
            boxes[name] = slice(top, min(height, top + side)), slice(left, min(width, left + side))
            free = free & (np.abs(corners - (top, left)).max(axis=1) >= side)
    return boxes


def _described(plane: NDArray[Any], corners: NDArray[Any], side: int) -> tuple[NDArray[Any], ...]:
    """Of each box: its brightness, its detail, and whether it is mostly picture, not padding or burnt out."""
    factor = BLOCK // 2  # such blocks keep an eighth of the noise, so it is not taken for texture
    small = _reduced(np.atleast_3d(plane), factor).mean(axis=2, dtype=float)
    small = np.nan_to_num(small, posinf=0, neginf=0)
    small = np.pad(small, [(0, max(0, side // factor - size)) for size in small.shape], "symmetric")
    windows = np.lib.stride_tricks.sliding_window_view(small, (side // factor, side // factor))
    boxes = windows[corners[:, 0] // factor, corners[:, 1] // factor]
    steps = np.abs(np.diff(boxes, axis=1))[:, :, 1:] + np.abs(np.diff(boxes, axis=2))[:, 1:]
    return boxes.mean(axis=(1, 2)), steps.mean(axis=(1, 2)), (steps > 0).mean(axis=(1, 2)) > 0.75
