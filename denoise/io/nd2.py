"""Nikon's ND2, read with the nd2 library."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import nd2
import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.io.checks import CUT_OFF, reading
from denoise.io.contract import Contents
from denoise.io.metadata import Metadata
from denoise.io.microscopes import Frames
from denoise.io.ome import SECONDS

_IN_A_FRAME = "CYXS"


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """A series for each stage position."""
    with ExitStack() as closing:
        with reading(path):
            file = closing.enter_context(nd2.ND2File(path))
            frames = Frames(path, "ND2", axes)
            loops = {name: size for name, size in file.sizes.items() if name not in _IN_A_FRAME}
            frame = {name: file.sizes.get(name, 1) for name in _IN_A_FRAME}
            recorded = _recorded(loops, file.attributes.sequenceCount)

            def read(index: dict[str, int]) -> NDArray[Any]:
                number = np.ravel_multi_index([index[name] for name in loops], tuple(loops.values())) if loops else 0
                pixels = file.read_frame(number)
                return pixels[..., ::-1] if frame["S"] == 3 else pixels  # blue comes first

            bits = file.attributes.bitsPerComponentSignificant
            frames.add(recorded | frame, len(frame), file.dtype, read, _metadata(path, file), bits)
            if blank := max(0, math.prod(recorded.values()) - file.attributes.sequenceCount):
                frames.pictures[0].notes.append(
                    f"the recording was stopped early, so its last {blank} frames are blank"
                )
        yield Contents(frames.pictures)


def _recorded(loops: dict[str, int], frames: int) -> dict[str, int]:
    """The loops, with the outermost no longer than it ran."""
    if frames < 1:
        raise DenoiseError(CUT_OFF)
    if not loops:
        return loops
    (outermost, planned), *inner = loops.items()
    return loops | {outermost: min(planned, math.ceil(frames / math.prod(size for _, size in inner)))}


def _metadata(path: Path, file: Any) -> Metadata:
    metadata = Metadata(name=path.stem)
    if channels := file.metadata.channels:
        volume = channels[0].volume
        stated = zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True)
        metadata.steps = {axis: step for axis, step, calibrated in stated if calibrated}
        metadata.channels = [channel.channel.name for channel in channels]
    for loop in file.experiment:
        periods = loop.parameters.periods if loop.type == "NETimeLoop" else [loop.parameters]
        if loop.type.endswith("TimeLoop") and len(periods) == 1:
            metadata.steps["T"] = SECONDS["ms"] * (periods[0].periodDiff.avg or periods[0].periodMs)
    return metadata
