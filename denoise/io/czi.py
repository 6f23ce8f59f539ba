"""Zeiss's CZI, read with Zeiss's own libCZI."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from pylibCZIrw import czi

from denoise.errors import DenoiseError
from denoise.io.checks import reading
from denoise.io.contract import Contents
from denoise.io.metadata import Metadata
from denoise.io.microscopes import Frames
from denoise.io.ome import MICROMETRES, positive

_TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}
# As OME's letters, the slowest first. Block, phase, view and illumination share its Q.
_AXES = {"T": "T", "R": "A", "Z": "Z", "B": "QB", "H": "QH", "V": "QV", "I": "QI", "C": "C"}

_Positions = dict[str, set[int]]


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """A series for each scene, with its tiles joined, and for each type of pixel that its channels have."""
    with ExitStack() as closing:
        with reading(path):
            path.stat()
            file = closing.enter_context(czi.open_czi(str(path)))
            frames, root = Frames(path, "CZI", axes), ElementTree.fromstring(file.raw_metadata)
            metadata, images = _metadata(root), _positions(file)
            bits = int(positive(root.findtext("Metadata/Information/Image/ComponentBitCount")))
            scenes = root.findall("Metadata/Information/Image/Dimensions/S/Scenes/Scene")
            names = {scene.get("Index"): scene.get("Name") for scene in scenes}
            for (scene, pixel_type), positions in images.items():
                name = names.get(str(scene)) or (f"{path.stem} #{len(frames.pictures) + 1}" if len(images) > 1 else "")
                _add(frames, file, scene, pixel_type, positions, replace(metadata, name=name or path.stem), bits)
            if not frames.pictures:
                raise DenoiseError("holds no image")
        yield Contents(frames.pictures)


def _positions(file: Any) -> dict[tuple[int | None, str], _Positions]:
    """Where on each axis there are planes. Parts that were cut from a recording do not start at 0."""
    found: dict[tuple[int | None, str], _Positions] = defaultdict(lambda: defaultdict(set))

    def note(_: int, block: Any) -> bool:
        place = block.coordinate.to_dict()
        positions = found[place.pop("S", None), block.pixelType.name]
        for axis, position in place.items():
            positions[axis].add(position)
        return True

    file.enumerate_subblocks(note)
    return dict(sorted(found.items(), key=lambda item: (item[0][0] or 0, min(item[1].get("C", {0})))))


def _add(
    frames: Frames, file: Any, scene: int | None, pixel_type: str, found: _Positions, metadata: Metadata, bits: int
) -> None:
    if pixel_type not in _TYPES:
        raise DenoiseError(f"pixels of the type {pixel_type} are not read; export an OME-TIFF from ZEN")
    positions = {axis: sorted(found[axis]) for axis in _AXES if axis in found}
    area = (
        file.total_bounding_rectangle_no_pyramid if scene is None else file.scenes_bounding_rectangle_no_pyramid[scene]
    )

    def read(index: dict[str, int]) -> NDArray[Any]:
        plane = {axis: along[index[_AXES[axis]]] for axis, along in positions.items()}
        pixels: NDArray[Any] = file.read(roi=area, plane=plane, scene=scene, pixel_type=pixel_type)
        return pixels[..., ::-1]  # blue comes first

    sizes = {_AXES[axis]: len(along) for axis, along in positions.items()}
    frame = {"Y": area.h, "X": area.w, "S": 3 if pixel_type.startswith("Bgr") else 1}
    channels = [name for number, name in enumerate(metadata.channels) if number in positions.get("C", [0])]
    frames.add(
        sizes | frame, len(frame), np.dtype(_TYPES[pixel_type]), read, replace(metadata, channels=channels), bits
    )


def _metadata(root: ElementTree.Element) -> Metadata:
    distances = root.findall("Metadata/Scaling/Items/Distance")
    steps = {item.get("Id", ""): MICROMETRES["m"] * positive(item.findtext("Value")) for item in distances}
    steps["T"] = positive(root.findtext("Metadata/Information/Image/Dimensions/T/Positions/Interval/Increment"))
    channels = root.findall("Metadata/Information/Image/Dimensions/Channels/Channel")
    return Metadata(steps={axis: steps.get(axis, 0) for axis in "XYZT"}, channels=[c.get("Name", "") for c in channels])
