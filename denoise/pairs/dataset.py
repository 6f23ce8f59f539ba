"""Read all the sources, a few at a time, into a data set of bounded size."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil, prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.noise.defects import Defects, DefectSearch
from denoise.noise.sample import is_constant, sample_windows
from denoise.pairs.crops import Crop, crop_scene
from denoise.pairs.sources import Scene, Source
from denoise.pairs.split import Cell, split
from denoise.parallel import thread_map

__all__ = ["Crop", "Dataset", "gather"]

Result = TypeVar("Result")

_MOST_SAMPLES = 32  # of each channel; they only tell how the blind estimate varies
_DEFECT_SCENES = 8  # as many as a defect search looks at
_SHOWN_ERRORS = 10  # what fits on a screen
_LARGE_SCENE = 8_000_000  # pixels in all its frames; larger ones are read one at a time, to bound the memory
UNCORRECTED: dict[str, Any] = {
    "shift": [0.0, 0.0],
    "rotation": 0.0,
    "zoom": 1.0,
    "distortion": 0.0,
    "gain": 1.0,
    "offset": 0.0,
    "curve": False,
    "moved": 0.0,
}


@dataclass
class Dataset:
    """What a calibration learns from.

    `crops` and `samples`, the noisy planes' sample windows, have one list for each channel of a stack, or one
    for a grey or RGB picture. A channel that is blank, or was left out of every source, has no crops; only the
    latter has samples.
    """

    dtype: np.dtype[Any]
    crops: list[list[Crop]]
    samples: list[list[NDArray[Any]]]
    reference_noise: float = 0.0  # the reference's share of the noise's variance: in a burst, 1 / (frames - 1)
    entries: list[dict[str, Any]] = field(default_factory=list)  # for the record, one for each source
    defects: Defects | None = None
    burst: bool = False
    added_noise: float = 0.0  # to the noisy side, as a share of the device's variance
    score: str = "references"  # what stands for the clean image; with noisy images alone, "neighbours" or "recorrupted"


@dataclass(frozen=True)
class Header:
    """What is known of a source before it is read. A scene would keep its files' contents in memory."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    channels: int
    frames: int  # of a scene
    scenes: int  # of a channel


def gather(sources: Sequence[Source], progress: Callable[[], object]) -> Dataset:
    """Register, check and crop every source. Raises one error that lists all that cannot be used."""
    headers, plans = planned_cells(sources)
    one_size = len({header.shape for header in headers}) == 1
    large = any(prod(header.shape) * header.frames > _LARGE_SCENE for header in headers)

    def read(number: int) -> Dataset:
        _release(large)
        part = _read(sources[number], number, plans[number])
        progress()
        return part

    parts = _all_or_faults(read, len(sources), 1 if large else 2)
    channels = range(headers[0].channels)
    crops = [[crop for part in parts for crop in part.crops[channel]] for channel in channels]
    samples = [[sample for part in parts for sample in part.samples[channel]] for channel in channels]
    if not any(samples):
        raise DenoiseError(f"{sources[0].title}: the noisy images are blank, so there is no noise to learn")
    if not any(crops):
        raise DenoiseError(f"{sources[0].title}: too small to calibrate on; at least 32×32 pixels must be picture")
    return Dataset(
        dtype=headers[0].dtype,
        crops=crops,
        samples=[each[:: ceil(len(each) / _MOST_SAMPLES) or 1] for each in samples],
        reference_noise=float(np.mean([1 / (each.frames - 1) for each in headers])) if sources[0].burst else 0.0,
        entries=[part.entries[0] for part in parts],
        defects=_find_defects(sources, large) if one_size and sum(map(len, plans)) > 1 else None,
        burst=sources[0].burst,
    )


def planned_cells(sources: Sequence[Source]) -> tuple[list[Header], list[dict[int, list[Cell]]]]:
    """Each source's header, and the cells to take from it."""
    headers = _all_or_faults(lambda k: _header(sources[k]), len(sources), 1)
    _check_alike(sources, headers)
    frames = max(header.frames for header in headers) if sources[0].burst else 1
    return headers, split([header.shape for header in headers], [header.scenes for header in headers], frames)


def role(crops: Sequence[Crop]) -> str:
    """What a source's crops were used for."""
    roles = tuple({crop.held_out for crop in crops})
    return {(): "checked only", (False,): "trained on", (True,): "held out"}.get(roles, "split by region")


def _all_or_faults(work: Callable[[int], Result], count: int, jobs: int) -> list[Result]:
    def attempt(number: int) -> Result | DenoiseError:
        try:
            return work(number)
        except DenoiseError as error:
            return error.with_traceback(None)  # a traceback would keep the frames in memory

    outcomes = thread_map(attempt, range(count), jobs)
    faults = [outcome for outcome in outcomes if isinstance(outcome, DenoiseError)]
    if len(faults) > 1:
        lines = [f"{len(faults)} of {count} cannot be used:", *map(str, faults[:_SHOWN_ERRORS])]
        if len(faults) > _SHOWN_ERRORS:
            lines.append(f"and {len(faults) - _SHOWN_ERRORS} more")
        raise DenoiseError("\n  ".join(lines))
    if faults:
        raise faults[0]
    return [outcome for outcome in outcomes if not isinstance(outcome, DenoiseError)]


def _header(source: Source) -> Header:
    with source.scenes() as scenes:
        first = scenes[0].series
        if any((scene.series.channels, scene.series.dtype) != (first.channels, first.dtype) for scene in scenes):
            raise DenoiseError(f"{source.title}: the series differ in their channels or depth")
        frames, count = len(scenes[0].frames), len(scenes) // first.channels
        return Header((first.height, first.width), first.dtype, first.channels, frames, count)


def _check_alike(sources: Sequence[Source], headers: Sequence[Header]) -> None:
    def kind(header: Header) -> str:
        return f"{header.dtype} with " + ("1 channel" if header.channels == 1 else f"{header.channels} channels")

    for source, header in zip(sources, headers, strict=True):
        if kind(header) != kind(headers[0]):
            raise DenoiseError(
                f"the noisy images must be of one kind, but {source.names[0]} is {kind(header)} "
                f"and {sources[0].names[0]} is {kind(headers[0])}"
            )


def _read(source: Source, number: int, plan: dict[int, list[Cell]]) -> Dataset:
    """One source's data set. A faulty plane is left out, and so is a channel that has mostly such planes."""
    corrections: list[dict[str, Any]] = []
    faults: list[str] = []
    with source.scenes() as scenes:
        part = Dataset(scenes[0].series.dtype, [], [])
        for channel in range(scenes[0].series.channels):
            own = [scene for scene in scenes if scene.channel == channel]
            crops, samples, found, failed = _read_channel([(own[k], cells) for k, cells in plan.items()], number)
            sound = len(found) > len(failed)
            part.crops.append(crops if sound else [])
            part.samples.append(samples)
            corrections += found if sound else []
            faults += failed
    if faults and not corrections:
        raise DenoiseError(faults[0])
    part.entries.append(_entry(source, part, corrections, faults))
    return part


def _read_channel(
    planned: Sequence[tuple[Scene, list[Cell]]], number: int
) -> tuple[list[Crop], list[NDArray[Any]], list[dict[str, Any]], list[str]]:
    """Crops, sample windows, each sound scene's corrections, and each faulty scene's fault."""
    crops, samples, corrections, faults = [], [], [], []
    for scene, cells in planned:
        frames = scene.read()
        if all(is_constant(frame) for frame in frames):
            continue
        if not is_constant(frames[0]):
            samples.append(sample_windows(frames[0] if frames[0].shape[2] == 3 else frames[0][..., 0]))
        if not cells:
            continue
        try:
            found, corrected = crop_scene(scene, frames, cells, number)
        except DenoiseError as error:
            faults.append(str(error))
        else:
            crops += found
            corrections.append(corrected)
    return crops, samples, corrections, faults


def _entry(source: Source, part: Dataset, corrections: Sequence[dict[str, Any]], faults: list[str]) -> dict[str, Any]:
    """A source in the record, with the largest correction of each kind among its scenes."""
    found = corrections or [UNCORRECTED]
    entry = {
        "noisy": list(source.names if source.burst else source.names[:1]),
        "clean": None if source.burst else source.names[1],
        "role": role([crop for crops in part.crops for crop in crops]),
    }
    largest = {
        key: max((each[key] for each in found), key=lambda value: float(np.linalg.norm(np.subtract(value, none))))
        for key, none in UNCORRECTED.items()
        if key not in ("offset", "curve")
    }
    tones = max(found, key=lambda each: (abs(each["gain"] - 1), abs(each["offset"])))
    left_out = [source.without_folders(fault) for fault in faults]
    return entry | largest | {"offset": tones["offset"], "curve": tones["curve"], "left_out": left_out}


def _find_defects(sources: Sequence[Source], large: bool) -> Defects | None:
    search = DefectSearch()
    for source in sources[:: ceil(len(sources) / _DEFECT_SCENES)]:
        _release(large)
        _search_source(search, source, len(sources))
    return search.result()


def _search_source(search: DefectSearch, source: Source, sources: int) -> None:
    with source.scenes() as scenes:
        own = [scene for scene in scenes if scene.channel == 0]
        for scene in own[:: ceil(len(own) * sources / _DEFECT_SCENES)]:
            search.add(scene.frames[0]())


def _release(large: bool) -> None:
    """Free the last file's pixels before the next is read. Closed files hold them in reference cycles."""
    if large:
        gc.collect()
