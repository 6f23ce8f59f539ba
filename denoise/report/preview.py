"""The preview as one HTML file that needs nothing else. Its script mixes the crops for the chosen strengths."""

import shlex
import zlib
from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.io import exif, ifd
from denoise.model.words import number
from denoise.parallel import thread_map
from denoise.previewing import Crop, Plane, Preview
from denoise.pyramid import Box
from denoise.report import parts
from denoise.series import Series

Turn = tuple[bool, bool, bool]  # whether to swap rows and columns, and then to reverse the rows and the columns

_WIDEST = 256  # four crops this wide fit a laptop, and one a phone
_STOPS = 20  # of a strength's slider, from 0 to 1
_FINENESS = 32  # changes are kept to this many steps for each shade of grey on the screen
_MARGIN = 4  # times the range that is shown; values further out, such as marks for no data, would coarsen the steps
_CODES = 2**16 - 2  # that a packed value can take, less one for rounding its start down
_TURNS = {  # by EXIF's orientation
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def write_preview(
    path: Path, preview: Preview, name: str, command: Sequence[str], notes: Sequence[str], exif_block: bytes = b""
) -> None:
    """`command` has the words that denoise the image at strength 1. The picture is shown upright by its EXIF."""
    series, turn = preview.series, _turn(exif_block)
    by_channel = [list(own) for _, own in groupby(preview.planes, lambda plane: series.channel(plane.index))]
    if len(by_channel) < series.channels:
        notes = [*notes, f"these are the first {len(by_channel)} of its {series.channels} channels"]
    channels = [_display(planes, series) for planes in by_channel]

    def packed(plane: Plane) -> tuple[str, list[dict[str, Any]]]:
        shown = channels[series.channel(plane.index)]
        overview = parts.address(_upright(plane.overview, turn), shown["black"], shown["white"], "jpeg")
        return overview, thread_map(lambda crop: _packed_crop(crop, shown, turn), plane.crops)

    overviews, planes = zip(*map(packed, preview.planes), strict=True)
    crops = [_placed(box, series, turn) | {"name": title} for title, box in preview.boxes.items()]
    data = {
        "command": shlex.join(command),
        "stops": [k / _STOPS for k in range(_STOPS + 1)] + list(preview.stronger),
        "limits": None if series.dtype.kind == "f" else (np.iinfo(series.dtype).min, np.iinfo(series.dtype).max),
        "side": _WIDEST,
        "channels": channels,
        "places": [_place(plane, series) for plane in by_channel[0]],
        "planes": planes,
    }
    html = parts.render(
        "preview.html",
        name=name,
        data=data,
        overviews=overviews,
        crops=crops,
        notes=[*notes, *(plan.label(series.channels) + plan.note for plan in preview.plans if plan.note)],
        strengths={"luma": "Luma", "chroma": "Chroma"} if preview.has_chroma else {"luma": "Strength"},
        enlarged=2 * preview.planes[0].crops[0].noisy.shape[1] <= _WIDEST,
    )
    parts.write(path, html)


def _display(planes: Sequence[Plane], series: Series) -> dict[str, Any]:
    """How one channel's values are shown. An 8-bit photo is shown as it is, however dark."""
    white, stretch = max(plane.white for plane in planes), None
    if not (series.colour and series.dtype == np.uint8):
        stretch = parts.stretch(np.concatenate([plane.overview[::2, ::2] for plane in planes]), white)
    with np.errstate(invalid="ignore"):
        removed = np.concatenate([(c.noisy - c.denoised[1, 1])[::2, ::2].ravel() for p in planes for c in p.crops])
    black, white = stretch or (0, white)
    return {
        "black": black,
        "white": white,
        "reach": float(f"{3 * np.nan_to_num(removed).std(dtype=float):.2g}") or white - black,
        "remark": f"The picture is stretched for display, from {number(black)} to {number(white)}." if stretch else "",
    }


def _packed_crop(crop: Crop, shown: dict[str, Any], turn: Turn) -> dict[str, Any]:
    black, white = shown["black"], shown["white"]
    finest, margin = (white - black) / 255 / _FINENESS, _MARGIN * (white - black)

    def visible(pixels: NDArray[Any]) -> NDArray[Any]:
        return _upright(np.nan_to_num(pixels, nan=black).clip(black - margin, white + margin), turn)

    noisy, changes = visible(crop.noisy), {}
    whole_numbers = bool((noisy == np.rint(noisy)).all())
    for strengths, pixels in crop.denoised.items():
        denoised = visible(pixels)
        # The page rounds an exact half up, where `apply` may round it down.
        change = denoised - noisy - np.where(denoised - np.rint(denoised) == 0.5, finest / 4, 0)
        changes["{:g},{:g}".format(*strengths)] = _packed(change, finest, centred=True)
    return {"noisy": _packed(noisy, 1 if whole_numbers else finest), "changes": changes}


def _packed(values: NDArray[Any], finest: float, centred: bool = False) -> dict[str, Any]:
    """Values as 16-bit codes, the high bytes before the low ones so that they compress.

    The step is a power of two. So whole numbers stay whole, and a value that is `centred` in its step stays on its
    side of every half: the page rounds it as `apply` does.
    """
    step = 2.0 ** max(np.floor(np.log2(finest)), np.ceil(np.log2(max(float(np.ptp(values)), finest) / _CODES)))
    steps = np.floor(values.astype(float) / step)
    codes = (steps - steps.min()).astype(">u2").ravel()
    zipped = zlib.compress(codes.view(np.uint8).reshape(-1, 2).T.tobytes(), 1)
    return {"start": (steps.min() + (0.5 if centred else 0)) * step, "step": step, "bytes": b64encode(zipped).decode()}


def _place(plane: Plane, series: Series) -> str:
    """Such as "T 3 of 40", counted from 1 as image viewers do."""
    places = zip(series.axes, plane.index, series.shape, strict=True)
    return ", ".join(f"{axis} {at + 1} of {size}" for axis, at, size in places if axis != "C" and size > 1)


def _turn(block: bytes) -> Turn:
    try:
        reader = ifd.Reader(BytesIO(block))
        return _TURNS[reader.directory(reader.first, (exif.ORIENTATION,)).tags[exif.ORIENTATION].values.item()]
    except (KeyError, ValueError):
        return False, False, False


def _upright(pixels: NDArray[Any], turn: Turn) -> NDArray[Any]:
    pixels = pixels.swapaxes(0, 1) if turn[0] else pixels
    return pixels[:: -1 if turn[1] else 1, :: -1 if turn[2] else 1]


def _placed(box: Box, series: Series, turn: Turn) -> dict[str, Any]:
    """A box in the upright picture: its size in pixels, and its place in percent."""
    sides = list(zip(box, (series.height, series.width), strict=True))
    names = ("top", "down", "height"), ("left", "across", "width")
    placed: dict[str, Any] = {}
    for (side, size), reverse, own in zip(sides[::-1] if turn[0] else sides, turn[1:], names, strict=True):
        start, length = size - side.stop if reverse else side.start, side.stop - side.start
        placed |= dict(zip(own, (round(100 * start / size, 4), round(100 * length / size, 4), length), strict=True))
    return placed
