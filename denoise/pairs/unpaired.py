"""Make pairs from noisy images alone, whose two sides have independent noise.

Where a movie keeps still, a frame's reference is the mean of the two beside it (Noise2Noise, Lehtinen et al. 2018).
Elsewhere, noise like the measured one is added to one side and taken from the other (Pang et al. 2021).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from denoise.errors import DenoiseError
from denoise.intensity import to_brightness
from denoise.model.denoising import shifted
from denoise.model.options import Options
from denoise.model.plan import Plan
from denoise.model.planning import make_plans
from denoise.noise import blind, impulses
from denoise.noise.model import NoiseModel
from denoise.noise.sample import sample_windows
from denoise.pairs.crops import Crop
from denoise.pairs.dataset import UNCORRECTED, Dataset, planned_cells, role
from denoise.pairs.sources import Scene, Source
from denoise.pairs.split import Cell
from denoise.pyramid import Box, Floats, blur, from_opponent, to_opponent

# The variance that is added, as a share of the noise's. With less, the reference gets too noisy to learn from.
ADDED = 0.5
_STILL = (0.75, 1.2)  # the variance of a frame less its neighbours' mean, over what noise alone would give
# White noise that is blurred this much keeps this share of its level when halved.
_BLURS, _GRAINS = (0, 0.4, 0.5, 0.6, 0.8, 1.0, 1.5, 3), (0.5, 0.54, 0.63, 0.72, 0.83, 0.89, 0.95, 0.99)

Candidate = tuple[Crop, Crop | None, float]  # recorrupted; against its neighbours; and how much those differ


def gather(sources: Sequence[Source], progress: Callable[[], object], seed: int) -> Dataset:
    """The data set of some noisy images. One kind of reference serves them all."""
    headers, cells = planned_cells(sources)
    channels = range(headers[0].channels)
    found: list[list[Candidate]] = [[] for _ in channels]
    samples: list[list[NDArray[Any]]] = [[] for _ in channels]
    rng = np.random.default_rng(seed)
    for number, (source, own_cells) in enumerate(zip(sources, cells, strict=True)):
        with source.scenes() as scenes:
            plans = {series: make_plans(None, series, Options()) for series in {scene.series for scene in scenes}}
            for channel in channels:
                own = [scene for scene in scenes if scene.channel == channel]
                for scene, boxes in ((own[k], boxes) for k, boxes in own_cells.items()):
                    plan = next(plan for plan in plans[scene.series] if plan.channel == channel)
                    found[channel] += _candidates(scene, plan, boxes, number, rng)
                samples[channel].append(sample_windows(own[0].frames[0]()))
        progress()
    candidates = [candidate for own in found for candidate in own]
    if not candidates:
        raise DenoiseError(
            f"{sources[0].title}: no noise was found to learn from, in a picture of at least 32×32 pixels"
        )
    differences = [difference for _, still, difference in candidates if still]
    moving = len(differences) < len(candidates) / 2 or not _STILL[0] < np.mean(differences) < _STILL[1]
    crops = [[crop for made, still, _ in own if (crop := made if moving else still)] for own in found]
    entries = [
        {"noisy": list(source.names), "clean": None, "role": role([c for own in crops for c in own if c.scene == k])}
        | UNCORRECTED
        for k, source in enumerate(sources)
    ]
    dataset = Dataset(headers[0].dtype, crops, samples, 1 / 2, entries, score="neighbours")
    return replace(dataset, reference_noise=1 / ADDED, added_noise=ADDED, score="recorrupted") if moving else dataset


def _candidates(
    scene: Scene, plan: Plan, cells: list[Cell], number: int, rng: np.random.Generator
) -> Iterator[Candidate]:
    if plan.filter is None or plan.component not in (None, "grey"):
        return
    noise = plan.filter.noise.times(np.exp(plan.gains.planes.get(scene.index, 0)))

    def read(index: tuple[int, ...]) -> NDArray[Any]:
        return scene.series.read(index)[..., 1] if plan.component else scene.series.read(index)

    def brightness(pixels: NDArray[Any]) -> Floats:
        planes = to_brightness(pixels, noise.low, noise.high)
        impulses.remove(planes, noise)
        return planes

    def crop(clean: Floats, noisy: Floats, box: Box, held_out: bool) -> Crop:
        sides = ((noise.low + noise.span * side.astype(float)).transpose(1, 2, 0) for side in (clean, noisy))
        return Crop(next(sides), next(sides), held_out, number, (box[0].start, box[1].start), scene.index)

    plane, excluded = read(scene.index), scene.excluded[0]()
    nearest = [each for group in plan.links.groups(scene.index)[:2] for each in group] if plan.links else []
    beside = [(read(index), shift) for index, shift in nearest] if len(nearest) == 2 else []
    for box, held_out in cells:
        hidden = plan.padding.find(plane[box])[1] is not None or (excluded is not None and excluded[box].any())
        if (
            held_out is None
            or hidden
            or min(plane[box].shape[:2]) < blind.SMALLEST
            or not np.isfinite(plane[box]).all()
        ):
            continue
        planes = brightness(plane[box])
        levels = np.array([noise.level_at(blur(blur(planes.mean(axis=0))), 0, c) for c in range(len(planes))])
        added = from_opponent((levels * _unit_noise(planes.shape, noise, rng)).astype(np.float32))
        recorrupted = crop(planes - added / ADDED**0.5, planes + added * ADDED**0.5, box, held_out)
        others = np.sum([brightness(shifted(other, shift, box)) for other, shift in beside], axis=0) / 2
        if beside and np.isfinite(others).all():
            difference = np.mean(to_opponent(planes - others) ** 2) / np.mean(levels**2) / 1.5
            yield recorrupted, crop(others, planes, box, held_out), float(difference)
        else:
            yield recorrupted, None, 0.0


def _unit_noise(shape: tuple[int, ...], noise: NoiseModel, rng: np.random.Generator) -> NDArray[np.float64]:
    widths = np.interp(noise.grain[0], _GRAINS, _BLURS)
    fields = np.array([gaussian_filter(rng.standard_normal(shape[1:]), width) for width in widths])
    unit: NDArray[np.float64] = fields / fields.std(axis=(1, 2), keepdims=True)
    return unit
