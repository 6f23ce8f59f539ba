"""FITS: astropy for the headers and for reading, around pixels that are written a plane at a time."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io import nodata
from denoise.io.checks import CUT_OFF, choose_axes, reading
from denoise.io.contract import Contents, Target
from denoise.io.picture import Picture, find_mosaic, first_plane_axis
from denoise.series import Series

_RECORD = 2880  # bytes; headers and data are padded to a multiple
_COPIED_BYTES = 1 << 22  # at a time
_STORED = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
# The integers that FITS lacks are stored shifted by BZERO.
_SHIFTED = {(8, -128): "i1", (16, 2**15): "u2", (32, 2**31): "u4", (64, 2**63): "u8"}
# Where a file has extensions of the first names, they are its pictures. Those of the second never are.
_PICTURES = ("SCI", "IMAGE", "FLUX", "DATA")
_ABOUT_PICTURES = re.compile(
    r"(.*[_ .])?(ERR|ERROR|I?VAR|VARIANCE|UNCERT|SIGMA|STAT|RMS|NOISE|WHT|WEIGHTS?|EXPMAP|COVERAGE"
    r"|DQ|QUAL|QUALITY|MASK|BPM|FLAGS?|SEGMAP|CON|CTX|PSF|WAVE|WAVELENGTH|AREA)\d*([_ .].*)?"
)
_IN_UNITS = ("BUNIT", "SATURATE", "EGAIN", "PEDESTAL")


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """The images, without the extensions that hold their errors, weights and masks."""
    with ExitStack() as closing:
        with reading(path), _quietly():
            file = closing.enter_context(path.open("rb"))
            units = fits.open(file, memmap=False, lazy_load_hdus=False, do_not_scale_image_data=True)
            _check_whole(path, units)
            pictures = {number: _describe(path, units[number], axes) for number in _picture_numbers(units)}
            if not pictures:
                raise DenoiseError("holds no image")
            first = next(iter(pictures.values()))
            if others := [unit.name for n, unit in enumerate(units) if n not in pictures and unit.size]:
                first.metadata.native_names.append(f"the extensions {', '.join(others)}")
            if len(pictures) == 1 and not axes:
                find_mosaic(first)
        yield Contents(list(pictures.values()), partial(_rewrite, path, units, pictures))


@contextmanager
def _quietly() -> Iterator[None]:
    """Capture programs bend the standard, and astropy remarks on every card that it mends."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        yield


def _check_whole(path: Path, units: Any) -> None:
    last = units.fileinfo(len(units) - 1)
    end = last["datLoc"] + last["datSpan"]
    # Some programs leave out the last padding. A compressed image's own size is not that of its bytes.
    needed = end if isinstance(units[-1], fits.CompImageHDU) else last["datLoc"] + units[-1].size
    with path.open("rb") as file:
        file.seek(end)
        if needed > path.stat().st_size or file.read(8) == b"XTENSION":
            raise DenoiseError(CUT_OFF)


def _picture_numbers(units: Any) -> list[int]:
    images = [n for n, unit in enumerate(units) if unit.is_image and len(unit.shape) >= 2 and min(unit.shape[-2:]) > 1]
    named = [n for n in images if units[n].name in _PICTURES or n == 0]
    if any(units[n].name in _PICTURES for n in named):
        return named
    return [n for n in images if not _ABOUT_PICTURES.fullmatch(units[n].name)]


def _physical_type(header: Any) -> np.dtype[Any]:
    bits, scale, zero = header["BITPIX"], header.get("BSCALE", 1), header.get("BZERO", 0)
    if scale == 1 and zero == 0:
        return np.dtype(_STORED[bits]).newbyteorder("=")
    return np.dtype(_SHIFTED.get((bits, zero), "f8") if scale == 1 else "f8")


def _physical(stored: NDArray[Any], header: Any) -> NDArray[Any]:
    dtype = _physical_type(header)
    if dtype.kind != "f":
        return np.asarray(stored.astype(dtype) + dtype.type(header.get("BZERO", 0)))  # wraps, as the shift means to
    values: NDArray[Any] = stored.astype(dtype) * header.get("BSCALE", 1) + header.get("BZERO", 0)
    if stored.dtype.kind != "f" and "BLANK" in header:
        values[stored == header["BLANK"]] = np.nan
    return values


def _describe(path: Path, unit: Any, given_axes: str | None) -> Picture:
    header, shape = unit.header.copy(), tuple(unit.shape)
    own = "Q" * (len(shape) - 3) + "ZYX"[-len(shape) :]
    if len(shape) == 3 and shape[0] == 3:  # colours, in amateurs' files, but seldom declared
        own = "SYX" if "RGB" in (header.get("CTYPE3"), header.get("COLORSPC"), header.get("CSPACE")) else "CYX"
    axes = choose_axes(shape, own, given_axes)
    outer = first_plane_axis(axes)

    def decode(number: int) -> NDArray[Any]:
        index = tuple(map(int, np.unravel_index(number, shape[:outer])))
        return _physical(unit.section[(*index, slice(None))], header)

    picture = Picture(path, "FITS", shape, axes, _physical_type(header), decode, outer)
    picture.bayer = own[0] in "YZ" and "S" not in axes and sorted(str(header.get("BAYERPAT")).upper()) == sorted("RGGB")
    if picture.dtype.kind != "f" and isinstance(header.get("BLANK"), int):
        picture.no_data = header["BLANK"] + int(header.get("BZERO", 0))
    picture.metadata.native_names.append("FITS header")
    return picture


def _rewrite(path: Path, units: Any, pictures: dict[int, Picture], target: Target, results: list[Series]) -> list[str]:
    """Write the images under their own headers, and copy every other unit byte for byte."""
    new = {n: picture.with_planes(result) for (n, picture), result in zip(pictures.items(), results, strict=True)}
    notes = []
    with path.open("rb") as source, target.path.open("wb") as file:
        for number, unit in enumerate(units):
            if number in new:
                with reading(path), _quietly():
                    header, lost = _new_header(unit.header, new[number], target.provenance)
                _write_image(file, header, new[number])
                notes += lost
                if isinstance(unit, fits.CompImageHDU):
                    notes.append("tile-compressed images are written uncompressed")
                continue
            if unit.is_image and unit.size:
                notes.append(f"the extension {unit.name} is copied as it is")
            _copy_unit(source, file, units.fileinfo(number))
    _update_checksums(target.path, [n for n in new if "CHECKSUM" in units[n].header or "DATASUM" in units[n].header])
    return notes


def _copy_unit(source: IO[bytes], file: IO[bytes], place: dict[str, Any]) -> None:
    start, end = place["hdrLoc"], place["datLoc"] + place["datSpan"]
    source.seek(start)
    for position in range(start, end, _COPIED_BYTES):
        size = min(_COPIED_BYTES, end - position)
        file.write(source.read(size).ljust(size, b"\0"))


def _new_header(old: Any, picture: Picture, provenance: str | None) -> tuple[Any, list[str]]:
    header, dtype, notes = old.copy(), picture.dtype, []
    if dtype != _physical_type(old):
        header["BITPIX"] = (-8 if dtype.kind == "f" else 8) * dtype.itemsize
        stale = [key for key in _IN_UNITS if key in header and dtype.kind != "f"]
        for key in ("BSCALE", "BZERO", "BLANK", *stale):
            header.remove(key, ignore_missing=True, remove_all=True)
        zero = next((zero for (_, zero), name in _SHIFTED.items() if name == dtype), 0)
        if zero:
            header["BSCALE"], header["BZERO"] = 1, zero
        if picture.no_data is not None and dtype.kind != "f":
            header["BLANK"] = picture.no_data - zero
        if stale:
            notes.append(f"not kept at the new depth: {', '.join(stale)}")
    if provenance:
        header.add_history(provenance)
    return header, notes


def _write_image(file: IO[bytes], header: Any, picture: Picture) -> None:
    start, extremes = file.tell(), []
    with reading(picture.path), _quietly():
        cards = header.tostring().encode()
    file.write(cards)
    for block in picture.blocks():
        known = np.isfinite(block) if picture.no_data is None else ~nodata.marked(block, picture.no_data)
        if ("DATAMIN" in header or "DATAMAX" in header) and known.any():
            extremes += [block[known].min().item(), block[known].max().item()]
        file.write(_stored(block, known, header).data)
    file.write(bytes(-file.tell() % _RECORD))
    if extremes:
        for key in {"DATAMIN", "DATAMAX"}.intersection(header):
            header[key] = min(extremes) if key == "DATAMIN" else max(extremes)
        end = file.tell()
        file.seek(start)
        with _quietly():
            file.write(header.tostring().encode())  # as long as it was
        file.seek(end)


def _stored(block: NDArray[Any], known: NDArray[np.bool_], header: Any) -> NDArray[Any]:
    """Undo `_physical`."""
    stored, scale, zero = np.dtype(_STORED[header["BITPIX"]]), header.get("BSCALE", 1), header.get("BZERO", 0)
    if block.dtype.kind != "f":
        return np.ascontiguousarray(block - block.dtype.type(zero)).astype(stored)
    values = (block - zero) / scale
    if stored.kind == "f":
        return np.ascontiguousarray(np.where(known | np.isinf(block), values, np.nan), stored)
    limits, blank = np.iinfo(stored), header.get("BLANK")
    integers = np.rint(np.where(known, values, 0)).clip(limits.min, limits.max).astype(stored, order="C")
    if blank is not None:
        integers[integers == blank] = nodata.nearest_data(blank, stored)
        integers[~known] = blank
    return integers


def _update_checksums(path: Path, numbers: list[int]) -> None:
    if not numbers:
        return
    with _quietly(), fits.open(path, "update", do_not_scale_image_data=True, output_verify="ignore") as units:
        for number in numbers:
            units[number].add_checksum(when="of the denoised image")
        units.flush(output_verify="ignore")
