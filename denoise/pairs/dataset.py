"""Read all the sources, a few at a time, into a bounded number of crops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.noise.defects import Defects, DefectSearch
from denoise.noise.sample import is_grey, sample_windows
from denoise.pairs.sources import Scene, Source
from denoise.pairs.split import HELD_OUT_EVERY, Crop, Cutting, cut
from denoise.parallel import spread
from denoise.series import Series

_PIXELS = 2_400_000  # of each channel
_MOST_SCENES = 96  # of each channel
_MANY_SOURCES = 8  # from here on, whole images are held out
_MOST_MOSAICS = 32
_SHOWN_ERRORS = 10
_LARGE_SCENE = 8_000_000  # pixels in all its frames; larger ones are read one at a time


@dataclass
class Gathered:
    """Crops and noisy mosaics for each channel of a stack, or for the one grey or RGB picture."""

    dtype: np.dtype[Any]
    crops: list[list[Crop]]
    mosaics: list[list[NDArray[Any]]]
    reference_noise: float  # the reference's share of the noise's variance: 0, or in a burst 1 / (frames - 1)
    entries: list[dict[str, Any]] = field(default_factory=list)  # for the record, one for each source
    defects: Defects | None = None


@dataclass(frozen=True)
class _Header:
    series: Series
    scenes: int  # of each channel
    frames: int  # noisy ones, of each scene


def gather(sources: Sequence[Source], progress: Callable[[], object]) -> Gathered:
    """Check every source, and raise one error that lists all their faults."""
    headers = _checked(_header, sources, 1)
    first = _check_alike(sources, headers)
    plans = _plan(headers)

    def read(number: int) -> tuple[list[tuple[int, list[Crop], NDArray[Any]]], dict[str, Any]]:
        result = _read(sources[number], plans[number])
        progress()
        return result

    noise = np.mean([1 / (header.frames - 1) if header.frames > 1 else 0 for header in headers])
    channels = range(first.channels)
    gathered = Gathered(first.dtype, [[] for _ in channels], [[] for _ in channels], float(noise))
    largest = max(h.series.height * h.series.width * (h.frames + 1) for h in headers)
    for scenes, entry in _checked(read, range(len(sources)), 1 if largest > _LARGE_SCENE else 2):
        gathered.entries.append(entry)
        for channel, crops, sample in scenes:
            gathered.crops[channel] += crops
            gathered.mosaics[channel].append(sample)
    gathered.mosaics = [parts[:: ceil(len(parts) / _MOST_MOSAICS) or 1] for parts in gathered.mosaics]
    if len({(header.series.height, header.series.width) for header in headers}) == 1:
        gathered.defects = _find_defects(sources)
    return gathered


def _checked(work: Callable[[Any], Any], items: Sequence[Any], jobs: int) -> list[Any]:
    def attempt(item: Any) -> Any:
        try:
            return work(item)
        except DenoiseError as error:
            return error

    results = spread(attempt, items, jobs)
    faults = [result for result in results if isinstance(result, DenoiseError)]
    if len(faults) > 1:
        more = [f"and {len(faults) - _SHOWN_ERRORS} more"] * (len(faults) > _SHOWN_ERRORS)
        lines = [f"{len(faults)} of {len(items)} cannot be used:", *map(str, faults[:_SHOWN_ERRORS]), *more]
        raise DenoiseError("\n  ".join(lines))
    if faults:
        raise faults[0]
    return results


def _header(source: Source) -> _Header:
    with source.scenes() as scenes:
        series = scenes[0].series
        if any((s.series.channels, s.series.dtype) != (series.channels, series.dtype) for s in scenes):
            raise DenoiseError(f"{source.title}: its series differ in their channels or depth")
        return _Header(series, len(scenes) // series.channels, len(scenes[0].frames) if source.burst else 1)


def _check_alike(sources: Sequence[Source], headers: Sequence[_Header]) -> Series:
    kinds = [f"{h.series.dtype} with {h.series.channels} channel{'s' * (h.series.channels > 1)}" for h in headers]
    for source, kind in zip(sources, kinds, strict=True):
        if kind != kinds[0]:
            raise DenoiseError(
                f"the noisy images must be of one kind, but {source.names[0]} is {kind} "
                f"and {sources[0].names[0]} is {kinds[0]}"
            )
    return headers[0].series


def _plan(headers: Sequence[_Header]) -> list[dict[int, Cutting]]:
    """For each source, how to cut those of its scenes that are used. Every source has its first one checked."""
    places = [(number, scene) for number, header in enumerate(headers) for scene in range(header.scenes)]
    used = [places[k] for k in np.unique(np.linspace(0, len(places) - 1, _MOST_SCENES).astype(int))]
    areas = [headers[number].series.height * headers[number].series.width for number, _ in used]
    frames = max(header.frames for header in headers)
    side = 256 if len(used) * frames <= 24 else 128
    distinct = sum(dict(zip((number for number, _ in used), areas, strict=True)).values())
    while side > 16 and distinct < 11 * side**2:
        side //= 2
    count = max(1, round(_PIXELS / side**2 / len(used) / frames))
    if len(used) * count < 2 * HELD_OUT_EVERY:
        side, count = side // 2, count * 4

    numbers = sorted({number for number, _ in used})
    plans: list[dict[int, Cutting]] = [{} for _ in headers]
    for number, scene in used:
        held_out = numbers.index(number) % HELD_OUT_EVERY == 2 if len(numbers) >= _MANY_SOURCES else None
        plans[number][scene] = Cutting(side, count, number, count * len(plans[number]), held_out)
    return [plan or {0: Cutting(side, 0, 0, 0, None)} for plan in plans]


def _read(
    source: Source, plan: dict[int, Cutting]
) -> tuple[list[tuple[int, list[Crop], NDArray[Any]]], dict[str, Any]]:
    found, cuts = [], []
    with source.scenes() as scenes:
        for channel in range(scenes[0].series.channels):
            own = [scene for scene in scenes if scene.channel == channel]
            for number, cutting in plan.items():
                frames = _frames(own[number], source.title)
                cuts.append(cut(frames, cutting, source.title, source.burst))
                if cuts[-1].crops:
                    found.append((channel, cuts[-1].crops, sample_windows(frames[0])))
    roles = {crop.held_out for each in cuts for crop in each.crops}
    fitted = max((each.exposure for each in cuts), key=lambda exposure: abs(exposure.gain - 1))
    return found, {
        "noisy": list(source.names if source.burst else source.names[:1]),
        "clean": None if source.burst else source.names[1],
        "role": {(): "checked only", (False,): "trained on", (True,): "held out"}.get(tuple(roles), "split by region"),
        "shift": [round(float(by), 2) for by in max((each.shift for each in cuts), key=np.linalg.norm)],
        "gain": fitted.gain,
        "offset": fitted.offset,
        "curve": fitted.bend is not None,
    }


def _frames(scene: Scene, title: str) -> list[NDArray[Any]]:
    """A scene's planes, all grey or all RGB. Grey that was saved as RGB is grey."""
    frames = [read() for read in scene.frames]
    if all(frame.ndim == 2 or is_grey(frame) for frame in frames):
        return [np.atleast_3d(frame)[..., 0] for frame in frames]
    if any(frame.ndim == 2 for frame in frames):
        raise DenoiseError(f"{title}: one is grey and the other is in colour")
    return frames


def _find_defects(sources: Sequence[Source]) -> Defects | None:
    search = DefectSearch()
    for source in sources[:: ceil(len(sources) / 8)]:
        with source.scenes() as scenes:
            own = [scene for scene in scenes if scene.channel == 0]
            for scene in own[:: ceil(len(own) * len(sources) / 8)] if len(own) * len(sources) > 1 else ():
                search.add(scene.frames[0]())
    return search.result()
