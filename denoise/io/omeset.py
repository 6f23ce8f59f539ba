"""Multi-file OME-TIFF sets. Each file is denoised by itself, and its output names the others' outputs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from denoise.io import ome
from denoise.io.exif import DESCRIPTION
from denoise.io.ifd import Reader
from denoise.io.names import split_name
from denoise.series import Index

_Part = tuple[Element, Element]  # an Image, and one of its TiffData


@dataclass(frozen=True)
class Member:
    """An OME-TIFF file and its place in its set, which may be a set of one."""

    path: Path
    name: str  # what the XML calls it, though it may have been renamed since
    parts: dict[str, list[_Part]]  # by the name of the file that holds their planes
    metadata_file: str | None  # the file with the XML, if that is another

    @property
    def others(self) -> list[str]:
        """The names of the set's other files."""
        names = dict.fromkeys([*self.parts, self.metadata_file or self.name])
        return [name for name in names if name != self.name]

    @property
    def companion(self) -> str | None:
        """The file that holds only XML, if there is one and this file, as the set's first, is to write it."""
        is_first = self.name == next(iter(self.parts), None)
        name = self.metadata_file
        return name if name and is_first and _is_companion(name) else None

    def renaming(self, destination: Path) -> Callable[[str], str] | None:
        """What each file's output is called, or None if `destination` follows no rule that others could."""
        (stem, extension), (new_stem, new_extension) = split_name(self.path), split_name(destination)
        if self.others and not (new_extension == extension and f"{new_stem}.".startswith(f"{stem}.")):
            return None
        return lambda name: destination.name if name == self.name else _with_tag(name, new_stem.removeprefix(stem))

    def planes(self, page_count: int) -> Iterator[tuple[Element, str, dict[Index, int]]]:
        """Each image with planes in this file, its axes, and the page that is at each index."""
        images: dict[Element, list[Element]] = defaultdict(list)
        for image, data in self.parts.get(self.name, []):
            images[image].append(data)
        for image, parts in images.items():
            axes, shape = _dimensions(image)
            pages = {}
            for data in parts:
                first = int(np.ravel_multi_index([int(data.get(f"First{axis}", 0)) for axis in axes], shape))
                page = int(data.get("IFD", 0))
                count = int(data.get("PlaneCount", 1 if "IFD" in data.attrib else page_count)) or page_count
                for n in range(min(count, page_count - page, math.prod(shape) - first)):
                    pages[tuple(map(int, np.unravel_index(first + n, shape)))] = page + n
            yield image, axes, pages


def member(path: Path, root: Element) -> Member:
    """From the file's own XML, or from the file that it refers to."""
    pointer = root.find("{*}BinaryOnly")
    metadata_file = None if pointer is None else pointer.get("MetadataFile")
    if metadata_file is None:
        parts, names = _index(root, path.name)
    elif _is_beside(path, metadata_file):
        holder = path.with_name(metadata_file)
        parts, names = _read_index(holder, holder.stat().st_mtime_ns)
    else:
        parts, names = {}, {}
    name = path.name if path.name in parts else names.get(root.get("UUID", ""), path.name)
    if metadata_file is None and len(parts) == 1 and "UUID" not in root.attrib:
        [name] = parts
    return Member(path, name, parts, metadata_file)


def files_of_set(path: Path) -> list[Path]:
    """`path`, and the other TIFF files of its set that lie beside it."""
    found = _member_at(path)
    others = [name for name in found.others if not _is_companion(name)] if found and found.name == path.name else []
    return [path, *(path.with_name(name) for name in others if _is_beside(path, name))]


def _member_at(path: Path) -> Member | None:
    # A file that cannot be read is reported when its turn comes.
    with suppress(OSError, ValueError):
        root = ome.parse(_description(path))
        return None if root is None else member(path, root)
    return None


def _is_beside(path: Path, name: str) -> bool:
    return Path(name).name == name and path.parent.joinpath(name).is_file()


def _is_companion(name: str) -> bool:
    return name.lower().endswith((".ome", ".xml"))


def _with_tag(name: str, tag: str) -> str:
    stem, extension = split_name(Path(name))
    if stem.endswith(".companion"):  # readers go by the whole ending
        extension = ".companion" + extension
    return name.removesuffix(extension) + tag + extension


def _description(path: Path) -> str:
    if _is_companion(path.name):
        return path.read_text("utf-8-sig", "surrogateescape")
    with path.open("rb") as file:
        reader = Reader(file)
        tag = reader.directory(reader.first, (DESCRIPTION,)).tags.get(DESCRIPTION)
    return tag.text if tag else ""


@lru_cache(maxsize=1)
def _read_index(path: Path, modified: int) -> tuple[dict[str, list[_Part]], dict[str, str]]:
    """Remembered, because thousands of files may refer to this one."""
    root = ome.parse(_description(path))
    return ({}, {}) if root is None else _index(root, path.name)


def _index(root: Element, holder: str) -> tuple[dict[str, list[_Part]], dict[str, str]]:
    """The planes by their file's name, and those names by their UUID."""
    parts, names = defaultdict(list), {}
    for image in root.findall("{*}Image"):
        for data in image.findall("{*}Pixels/{*}TiffData"):
            uuid = data.find("{*}UUID")
            name = holder if uuid is None else uuid.get("FileName", holder)
            parts[name].append((image, data))
            if uuid is not None and uuid.text:
                names[uuid.text.strip()] = name
    return dict(parts), names


def _dimensions(image: Element) -> tuple[str, tuple[int, ...]]:
    """The axes that lead to a page, slowest first, and their lengths."""
    pixels = image.findall("{*}Pixels")[0]
    axes = pixels.get("DimensionOrder", "XYZCT")[:1:-1]
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "TZC"}
    samples = max((int(channel.get("SamplesPerPixel", 1)) for channel in pixels.findall("{*}Channel")), default=1)
    sizes["C"] = max(1, sizes["C"] // samples)
    return axes, tuple(sizes[axis] for axis in axes)
