"""Leica's LIF, read with liffile."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import liffile
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io.checks import CUT_OFF, reading
from denoise.io.contract import Contents
from denoise.io.metadata import Metadata
from denoise.io.microscopes import POSITION, Frames
from denoise.io.ome import MICROMETRES, positive

# liffile's names for axes, as OME's letters. Those of the emitted and exciting wavelengths are Greek.
_AXES = {"T": "T", "Z": "Z", "C": "C", "A": "A", "M": POSITION, "λ": "E"}


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """A series for each image in the project, and for each tile of a scan."""
    with ExitStack() as closing:
        with reading(path):
            file = closing.enter_context(liffile.LifFile(path))
            frames, left_out = Frames(path, "LIF", axes), []
            for image in file.images:
                if image.is_flim or image.ndim - ("S" in image.dims) < 2:
                    left_out.append(image.name)
                else:
                    _add(frames, image, path.stat().st_size)
            if not frames.pictures:
                raise DenoiseError("holds no image")
            if left_out:
                frames.pictures[0].notes.append(f"not kept, as they are photon lists or lines: {', '.join(left_out)}")
        yield Contents(frames.pictures)


def _add(frames: Frames, image: Any, file_size: int) -> None:
    # A frame is the two innermost axes, which in a scan through the depth are Z and X.
    frame = ["Y", "X"]
    if image.dims[-1] == "S":
        frame.append("S" if image.sizes["S"] == 3 else "C")
    leading = {_AXES.get(name, f"Q{name}"): name for name in image.dims[: -len(frame)]}
    names = leading | dict(zip(frame, image.dims[-len(frame) :], strict=True))

    def read(index: dict[str, int]) -> NDArray[Any]:
        pixels: NDArray[Any] = image.frame(**{name: index[axis] for axis, name in leading.items()})
        return pixels

    channels = image.xml_element.findall("./Data/Image/ImageDescription/Channels/ChannelDescription")
    metadata = Metadata(name=image.path, channels=[_channel_name(channel) for channel in channels])
    for axis, name in names.items():
        places = image.coords.get(name, ())
        is_length = axis in ("X", "Y", "Z") and name in ("X", "Y", "Z")  # the rows of a line scan are times
        if len(places) > 1 and (is_length or axis == "T"):
            metadata.steps[axis] = abs(float(places[1] - places[0])) * (MICROMETRES["m"] if is_length else 1)
    bits = max((int(positive(channel.get("Resolution"))) for channel in channels), default=0)
    frames.add({axis: image.sizes[name] for axis, name in names.items()}, len(frame), image.dtype, read, metadata, bits)
    if image.nbytes > image.memory_block.size or image.memory_block.offset + image.memory_block.size > file_size:
        raise DenoiseError(CUT_OFF)


def _channel_name(channel: Any) -> str:
    """Its dye, where the file names one, or else its colour."""
    properties = {item.findtext("Key"): item.findtext("Value") for item in channel.findall("ChannelProperty")}
    return str(properties.get("DyeName") or channel.get("LUTName", ""))
