"""MRC: mrcfile for the header, around sections that are read and written one at a time."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile import utils
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io.checks import CUT_OFF, choose_axes, reading
from denoise.io.contract import Contents, Target
from denoise.io.ome import MICROMETRES
from denoise.io.picture import Picture, first_plane_axis
from denoise.series import Series

_MODES = (0, 1, 2, 6, 12)  # the others are complex, RGB or packed
_IMOD_STAMP, _IMOD_AT = 1146047817, 152  # followed by flags, whose lowest bit says that bytes are signed
_LABELS, _LABEL_LENGTH = 10, 80


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """The one image, stack or volume."""
    with reading(path):
        # Microscopes leave out the marks that the standard asks for. The size is checked here instead.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            with mrcfile.open(path, permissive=True, header_only=True) as opened:
                header = opened.header.copy()
        picture = _describe(path, header, axes)
    yield Contents([picture], partial(_rewrite, picture, header))


def _describe(path: Path, header: Any, given_axes: str | None) -> Picture:
    if header.mode not in _MODES:
        raise DenoiseError(f"is no MRC file of real numbers: its mode is {header.mode}")
    shape, start = tuple(map(int, utils.data_shape_from_header(header))), header.nbytes + int(header.nsymbt)
    stored = np.dtype(np.uint8) if _has_unsigned_bytes(header) else utils.data_dtype_from_header(header)
    stack = "I" if header.ispg == 0 else "Z"
    axes = choose_axes(shape, f"Q{stack}YX"[-len(shape) :], given_axes)
    outer, dtype = first_plane_axis(axes), stored.newbyteorder("=")
    size = math.prod(shape[outer:])

    def decode(number: int) -> NDArray[Any]:
        return np.fromfile(path, stored, size, offset=start + number * size * dtype.itemsize).astype(dtype, copy=False)

    picture = Picture(path, "MRC", shape, axes, dtype, decode, outer)
    if header.nsymbt < 0 or start + math.prod(shape) * dtype.itemsize > path.stat().st_size:
        raise DenoiseError(CUT_OFF)
    for axis, along in zip("XYZ", (header.mapc, header.mapr, header.maps), strict=True):
        name = {1: "x", 2: "y", 3: "z"}.get(int(along), axis.lower())
        if axis in axes and header.cella[name] > 0 and header[f"m{name}"] > 0:
            picture.metadata.steps[axis] = MICROMETRES["Å"] * float(header.cella[name] / header[f"m{name}"])
    picture.metadata.native_names.append("MRC header")
    return picture


def _has_unsigned_bytes(header: Any) -> bool:
    """The standard's bytes are signed. IMOD's were not, and nor are any whose stated maximum is over 127."""
    stamp, flags = np.frombuffer(header.tobytes(), header.dtype["mode"], 2, _IMOD_AT)
    return bool(header.mode == 0 and (not flags & 1 if stamp == _IMOD_STAMP else header.dmax > 127))


def _rewrite(source: Picture, old: Any, target: Target, results: list[Series]) -> list[str]:
    """Keep the header and the extended header, with the statistics of the new pixels."""
    picture, header = source.with_planes(results[0]), old.copy()
    if picture.dtype != source.dtype:
        if picture.dtype == np.uint8:
            raise DenoiseError(f"{target.destination}: MRC cannot hold uint8 pixels; write a .tif")
        header.mode = utils.mode_from_dtype(picture.dtype)
    stored, statistics = picture.dtype.newbyteorder(header.dtype["mode"].byteorder), []
    with source.path.open("rb") as original, target.path.open("wb") as file:
        file.write(original.read(header.nbytes + int(header.nsymbt)))
        for block in picture.blocks():
            statistics.append((block.min(), block.max(), block.mean(dtype=float), block.var(dtype=float)))
            file.write(np.ascontiguousarray(block, stored).data)
        lows, highs, means, variances = np.array(statistics, float).T
        header.dmin, header.dmax, header.dmean = lows.min(), highs.max(), means.mean()
        header.rms = math.sqrt(variances.mean() + means.var())
        _add_labels(header, target.provenance or "")
        file.seek(0)
        file.write(header.tobytes())
    return []


def _add_labels(header: Any, text: str) -> None:
    """Into as many of the ten labels as are free."""
    free = range(max(0, int(header.nlabl)), _LABELS)
    for number, start in zip(free, range(0, len(text), _LABEL_LENGTH), strict=False):
        header.label[number], header.nlabl = text[start : start + _LABEL_LENGTH], number + 1
