"""OME-XML: what it says of an image, and edits that leave the rest of its text as it is."""

import html
import re
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from denoise.io.metadata import Metadata

MICROMETRES = {"m": 1e6, "cm": 1e4, "mm": 1e3, "µm": 1.0, "um": 1.0, "micron": 1.0, "nm": 1e-3, "Å": 1e-4, "pm": 1e-6}
SECONDS = {"h": 3600.0, "min": 60.0, "s": 1.0, "sec": 1.0, "ms": 1e-3, "µs": 1e-6}
_TYPES = {"float32": "float", "float64": "double"}
_STEPS = {"X": "PhysicalSizeX", "Y": "PhysicalSizeY", "Z": "PhysicalSizeZ", "T": "TimeIncrement"}
_FILE_NAME = re.compile(r"""(<(?:\w+:)?(?:UUID|BinaryOnly)\b[^<>]*?\b(?:FileName|MetadataFile)=)("[^"]*"|'[^']*')""")


def parse(description: str) -> Element | None:
    """The root of a description that is OME-XML."""
    if not description.rstrip().endswith("OME>"):
        return None
    try:
        # Some programs write their own code page, whatever they declare.
        return ElementTree.fromstring(re.sub("[\udc80-\udcff]", "\ufffd", description.strip()))
    except ElementTree.ParseError:
        return None


def image_metadata(image: Element) -> Metadata:
    """An Image element's name, steps and channel names."""
    metadata = Metadata(name=image.get("Name", ""))
    for pixels in image.findall("{*}Pixels"):
        for axis, attribute in _STEPS.items():
            units, usual = (SECONDS, "s") if axis == "T" else (MICROMETRES, "µm")
            if (step := positive(pixels.get(attribute)) * units.get(pixels.get(f"{attribute}Unit", usual), 0)) > 0:
                metadata.steps[axis] = step
        names = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
        metadata.channels = names if any(names) else []
    return metadata


def significant_bits(image: Element) -> int:
    """How many bits the detector fills, or 0 if that is not stated."""
    pixels = image.find("{*}Pixels")
    return 0 if pixels is None else int(positive(pixels.get("SignificantBits")))


def positive(text: Any) -> float:
    """A length or a count from metadata, or 0 for anything that is not one."""
    try:
        return float(text) if 0 < float(text) < float("inf") else 0.0
    except (TypeError, ValueError):
        return 0.0


def renamed(xml: str, new_name: Callable[[str], str]) -> str:
    """Point the XML at new files. With the old names, readers would show the old files' pixels."""

    def rename(match: re.Match[str]) -> str:
        old = html.unescape(match[2][1:-1])
        if new_name(old) == old:
            return match[0]
        escaped = html.escape(new_name(old)).encode("ascii", "xmlcharrefreplace").decode()
        return f'{match[1]}"{escaped}"'

    return _FILE_NAME.sub(rename, xml)


def retyped(xml: str, dtype: np.dtype[Any], old: str = r"[\w-]+") -> str:
    """Declare a new pixel type for the images whose type matches `old`."""

    def retype(match: re.Match[str]) -> str:
        new = f'Type="{_TYPES.get(dtype.name, dtype.name)}"'
        element, count = re.subn(rf"""\b(Pixel)?Type=(["']){old}\2""", rf"\1{new}", match[0])
        bits = f'SignificantBits="{8 * dtype.itemsize}"'
        return re.sub(r"""\bSignificantBits=(["'])\d+\1""", bits, element) if count else element

    return re.sub(r"<(?:\w+:)?Pixels\b[^<>]*>", retype, xml)
