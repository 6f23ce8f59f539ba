"""Give examples that were cut from stacks their neighbouring planes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from denoise.calibration.channels import ChannelData
from denoise.calibration.examples import Example
from denoise.model import links
from denoise.model.denoising import shifted
from denoise.model.region import compare
from denoise.pairs.dataset import Crop
from denoise.pairs.sources import Source
from denoise.pilot import merging
from denoise.series import Series

_MOST_VALUES = 800_000  # each takes eight more, for its groups of neighbours


def with_neighbours(data: ChannelData, sources: Sequence[Source]) -> ChannelData | None:
    """The data of the examples that have neighbours, if there are enough to train and judge on.

    A burst has none: its other frames are the target, so they must not be an input too.
    """
    examples = data.training + data.held_out
    stride = 1 + sum(example.noisy.size for example in examples) // _MOST_VALUES
    wanted = [
        k for part in (range(len(data.training)), range(len(data.training), len(examples))) for k in part[::stride]
    ]
    found: dict[int, Example] = {}
    for number, source in enumerate(sources):
        own = [k for k in wanted if data.crops[k].scene == number and data.crops[k].index]
        if own and not source.burst and not data.noise.impulses.dense:
            with source.scenes() as scenes:
                if len({scene.series for scene in scenes}) == 1:
                    made = _of_series(scenes[0].series, [(data.crops[k], examples[k]) for k in own])
                    found |= {k: example for k, example in zip(own, made, strict=True) if example}
    training, held_out = ([e for k, e in found.items() if data.crops[k].held_out == role] for role in (False, True))
    return replace(data, training=training, held_out=held_out) if training and held_out else None


def _of_series(series: Series, cut: list[tuple[Crop, Example]]) -> list[Example | None]:
    if not (cut and links.stack_axes(series)) or series.colour != cut[0][1].noise.colour:
        return [None for _ in cut]
    linked = links.find(series, series.channel(cut[0][0].index), None, cut[0][1].noise)
    read = lru_cache(2 * linked.reach + 2 if linked else 1)(series.read)

    def extended(crop: Crop, example: Example) -> Example | None:
        if not linked or not any(groups := linked.groups(crop.index)):
            return None
        box = tuple(slice(start, start + size) for start, size in zip(crop.origin, crop.noisy.shape, strict=False))
        others = [[shifted(read(index), shift, box) for index, shift in group] for group in groups]
        differences = np.empty((len(merging.GROUPS), *example.noisy.shape), np.float32)
        compare(read(crop.index)[box], others, example.noise.span, None, differences)
        return replace(example, neighbours=differences, counts=tuple(map(len, groups)))

    order = sorted(range(len(cut)), key=lambda k: cut[k][0].index)
    made = {k: extended(*cut[k]) for k in order}
    return [made[k] for k in range(len(cut))]
