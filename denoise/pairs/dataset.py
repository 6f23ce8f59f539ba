"""Read all the sources, a few at a time, into a data set of bounded size."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.noise.defects import Defects, DefectSearch
from denoise.noise.sample import is_constant, sample_windows
from denoise.pairs.crops import Crop, crop_scene
from denoise.pairs.sources import Scene, Source
from denoise.pairs.split import Cell, split
from denoise.parallel import spread

__all__ = ["Crop", "Dataset", "gather"]

Result = TypeVar("Result")

_MOST_SAMPLES = 32  # of each channel; they only tell how the blind estimate varies
_DEFECT_SCENES = 8  # as many as a defect search looks at
_SHOWN_ERRORS = 10  # what fits on a screen
_LARGE_SCENE = 8_000_000  # pixels in all its frames; larger ones are read one at a time, to bound the memory
_UNCORRECTED: dict[str, Any] = {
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


def gather(sources: Sequence[Source], progress: Callable[[], object]) -> Dataset:
    """Register, check and crop every source. Raises one error that lists all that cannot be used."""
    firsts, counts = zip(*_all_or_faults(lambda k: _first_scene(sources[k]), len(sources), 1), strict=True)
    _check_alike(sources, firsts)
    shapes = [(scene.series.height, scene.series.width) for scene in firsts]
    frames = [len(scene.frames) if scene.burst else 1 for scene in firsts]
    plans = split(shapes, counts, max(frames))
    large = any(scene.series.height * scene.series.width * len(scene.frames) > _LARGE_SCENE for scene in firsts)

    def read(number: int) -> Dataset:
        _release(large)
        part = _read(sources[number], number, plans[number])
        progress()
        return part

    parts = _all_or_faults(read, len(sources), 1 if large else 2)
    channels = range(firsts[0].series.channels)
    crops = [[crop for part in parts for crop in part.crops[channel]] for channel in channels]
    samples = [[sample for part in parts for sample in part.samples[channel]] for channel in channels]
    if not any(samples):
        raise DenoiseError(f"{sources[0].title}: the noisy images are blank, so there is no noise to learn")
    if not any(crops):
        raise DenoiseError(f"{sources[0].title}: too small to calibrate on; at least 32×32 pixels must be picture")
    return Dataset(
        dtype=firsts[0].series.dtype,
        crops=crops,
        samples=[each[:: ceil(len(each) / _MOST_SAMPLES) or 1] for each in samples],
        reference_noise=float(np.mean([1 / (count - 1) if count > 1 else 0 for count in frames])),
        entries=[part.entries[0] for part in parts],
        defects=_find_defects(sources, large) if len(set(shapes)) == 1 and sum(counts) > 1 else None,
    )


def _all_or_faults(work: Callable[[int], Result], count: int, jobs: int) -> list[Result]:
    def attempt(number: int) -> Result | DenoiseError:
        try:
            return work(number)
        except DenoiseError as error:
            return error.with_traceback(None)  # a traceback would keep the frames in memory

    outcomes = spread(attempt, range(count), jobs)
    faults = [outcome for outcome in outcomes if isinstance(outcome, DenoiseError)]
    if len(faults) > 1:
        lines = [f"{len(faults)} of {count} cannot be used:", *map(str, faults[:_SHOWN_ERRORS])]
        if len(faults) > _SHOWN_ERRORS:
            lines.append(f"and {len(faults) - _SHOWN_ERRORS} more")
        raise DenoiseError("\n  ".join(lines))
    if faults:
        raise faults[0]
    return [outcome for outcome in outcomes if not isinstance(outcome, DenoiseError)]


def _first_scene(source: Source) -> tuple[Scene, int]:
    """From the headers alone: the first scene, which can no longer be read, and how many each channel has."""
    with source.scenes() as scenes:
        first = scenes[0].series
        if any((scene.series.channels, scene.series.dtype) != (first.channels, first.dtype) for scene in scenes):
            raise DenoiseError(f"{source.title}: the series differ in their channels or depth")
        return scenes[0], len(scenes) // first.channels


def _check_alike(sources: Sequence[Source], firsts: Sequence[Scene]) -> None:
    def kind(scene: Scene) -> str:
        channels = scene.series.channels
        return f"{scene.series.dtype} with " + ("1 channel" if channels == 1 else f"{channels} channels")

    for source, scene in zip(sources, firsts, strict=True):
        if kind(scene) != kind(firsts[0]):
            raise DenoiseError(
                f"the noisy images must be of one kind, but {source.names[0]} is {kind(scene)} "
                f"and {sources[0].names[0]} is {kind(firsts[0])}"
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
    roles = {crop.held_out for crops in part.crops for crop in crops}
    found = corrections or [_UNCORRECTED]
    entry = {
        "noisy": list(source.names if source.burst else source.names[:1]),
        "clean": None if source.burst else source.names[1],
        "role": {(): "checked only", (False,): "trained on", (True,): "held out"}.get(tuple(roles), "split by region"),
    }
    largest = {
        key: max((each[key] for each in found), key=lambda value: float(np.linalg.norm(np.subtract(value, none))))
        for key, none in _UNCORRECTED.items()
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
