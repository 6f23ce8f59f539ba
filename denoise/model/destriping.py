"""Find the row and column offsets of each plane of a channel, where its noise runs in lines."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from denoise.intensity import to_brightness
from denoise.model.evidence import Evidence
from denoise.model.sampling import channel_indices, parts
from denoise.noise import stripes
from denoise.noise.model import NoiseModel
from denoise.pyramid import SCALES, Floats, to_opponent
from denoise.series import Index

_LINED = 0.015  # the sum of `NoiseModel.direction` from which a look for stripes is worth its time
_LINES = 256  # that an offset is judged from; it is then known to a tenth of the level


def find(evidence: Evidence, noise: NoiseModel) -> tuple[dict[Index, Floats], NoiseModel]:
    """For each striped plane, brightnesses to subtract, (C, H, 1) or (C, 1, W); and the noise that is then left."""
    measured = evidence.measured[0]
    if measured is None or abs(sum(measured.noise.direction)) < _LINED or evidence.side < stripes.SMALLEST:
        return {}, noise
    columns, indices = sum(measured.noise.direction) > 0, channel_indices(evidence.series, evidence.channel)

    def lines(plane: Any) -> Any:
        plane = plane if evidence.index is None else plane[..., evidence.index]
        plane = plane if columns else plane.swapaxes(0, 1)
        return plane[:: 1 + (len(plane) - 1) // _LINES]

    def offsets(pixels: Any) -> Floats | None:
        found = stripes.column_offsets(
            list(np.nan_to_num(to_brightness(pixels, noise.low, noise.high))), noise.typical_level
        )
        return None if found is None else np.expand_dims(found, 1 if columns else 2)

    # A look at one plane spares reading all of a stack whose noise is only smeared along its lines.
    first = evidence.sample.indices[0]
    order = [first, *(index for index in indices if index != first)]
    if (own := offsets(next(parts(evidence.series, [first], lines)))) is None:
        return {}, noise
    each = zip(order, chain([own], map(offsets, parts(evidence.series, order[1:], lines))), strict=True)
    return {index: found for index, found in each if found is not None}, _without(noise, own, evidence)


def _without(noise: NoiseModel, offsets: Floats, evidence: Evidence) -> NoiseModel:
    """Stripes lose half their variance at each halving. What is left is at least white noise of half the level."""
    halvings = 2.0 ** np.arange(SCALES)[:, None]
    whole = np.mean(noise.levels_at(evidence.values) ** 2, axis=2) / noise.span**2
    left = whole - to_opponent(offsets).var(axis=(1, 2)) / halvings
    left = np.maximum(left, np.maximum(left[0], whole[0] / 4) / halvings**2)
    return replace(noise.times(np.sqrt(left / whole)[..., None]), direction=(0, 0))
