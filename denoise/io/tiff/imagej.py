"""ImageJ's description and extra metadata, kept true of new pixels."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from numpy.polynomial import Polynomial

from denoise.errors import DenoiseError
from denoise.io import ifd
from denoise.io.ome import MICROMETRES, SECONDS, positive
from denoise.io.tiff.codes import codes
from denoise.series import Series

_POLYNOMIALS = ("0", "1", "2", "3")  # ImageJ's numbers for a straight line, up to the fourth degree
_NO_FUNCTION = "20"
_CALIBRATION = r"cf|c\d|zeroclip"
_EXTRAS = codes("IJMetadata IJMetadataByteCounts")


def is_description(text: str) -> bool:
    """Whether a description is ImageJ's."""
    return text.startswith(("ImageJ=", "SCIFIO="))


def fields(description: str) -> dict[str, str]:
    """The description's keys and values."""
    return dict(re.findall(r"(?m)^(\w+)=(.*?)\r?$", description))


def steps(description: str, resolution: tuple[float, float]) -> dict[str, float]:
    """The size of a voxel in micrometres, and the seconds between frames, as far as they are stated."""
    stated = fields(description)
    length = MICROMETRES.get(stated.get("unit", "").replace("\\u00B5", "µ").removesuffix("s"), 0)
    found = {axis: length / density for axis, density in zip("XY", resolution, strict=True) if density}
    found["Z"] = length * positive(stated.get("spacing"))
    found["T"] = SECONDS.get(stated.get("tunit", "s"), 0) * positive(stated.get("finterval"))
    return {axis: step for axis, step in found.items() if step}


def without_counts(description: str) -> str:
    """A description that no longer promises a stack."""
    return _without(description, "images|channels|slices|frames|hyperstack|mode")


def calibration(description: str) -> Polynomial | None:
    """The function from stored values to what ImageJ measures. It applies none to floats."""
    stated = fields(description)
    if stated.get("cf", _NO_FUNCTION) == _NO_FUNCTION:
        return None
    if stated["cf"] not in _POLYNOMIALS or "zeroclip" in stated:
        raise DenoiseError("ImageJ's value calibration of this kind cannot be kept in floats; leave out --dtype")
    return Polynomial([float(stated.get(f"c{power}", 0)) for power in range(int(stated["cf"]) + 2)])


def calibrated(result: Series, function: Polynomial) -> Series:
    """Floats in the units that ImageJ measured."""
    return replace(result, read=lambda index: np.asarray(function(result.read(index).astype(float)), result.dtype))


def in_new_units(description: str, tiff: Any, function: Polynomial | None) -> tuple[str, dict[int, ifd.Tag | None]]:
    """The description and tags with their display ranges passed through `function`, or without it removed."""
    extras = dict(tiff.pages.first.tags.valueof("IJMetadata", {}))
    ranges = extras.pop("Ranges", None)
    if function is None:
        description = _without(description, f"min|max|vunit|{_CALIBRATION}")
    else:
        stated = fields(description)
        description = _without(description, f"min|max|{_CALIBRATION}")
        if "min" in stated and "max" in stated:
            low, high = np.sort(function(np.array([stated["min"], stated["max"]], float)))
            description = f"{description.rstrip()}\nmin={low}\nmax={high}\n"
        if ranges is not None:
            extras["Ranges"] = np.sort(function(np.reshape(ranges, (-1, 2)))).ravel().tolist()
    if ranges is None:
        return description, {}
    tags: dict[int, ifd.Tag | None] = dict.fromkeys(_EXTRAS)
    for code, datatype, count, packed, _ in tifffile.imagej_metadata_tag(extras, tiff.byteorder):
        tags[code] = ifd.Tag(int(datatype), np.frombuffer(packed, f"{tiff.byteorder}u{len(packed) // count}"))
    return description, tags


def _without(description: str, keys: str) -> str:
    return re.sub(rf"(?m)^({keys})=.*\n?", "", description)
