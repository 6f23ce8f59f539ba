"""Measure the noise of one channel of a series, with all the evidence that it holds."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.model import gains
from denoise.model.gains import Gains
from denoise.model.sampling import Sample, channel_indices, parts, picture_windows
from denoise.noise import blind, photons
from denoise.noise.blind import Measurement
from denoise.noise.model import NoiseModel
from denoise.noise.padding import Padding
from denoise.noise.sample import WINDOW, is_constant, sample_windows
from denoise.series import Index, Series

_LASTING, _CHANCE = 0.7, 0.95  # the level between planes, over that within them


def measure(
    series: Series, sample: Sample, component: int | None, padding: Padding, known: NoiseModel | None
) -> tuple[Measurement | None, Gains]:
    """The noise of a sample, which is of one `component` of the series if that is given, and how it varies."""
    windows, used = sample.picture(padding)
    read = partial(blind.measure, windows, padding.sparse, known)
    if not windows or (found := read()) is None:
        return None, Gains()
    if (baseline := gains.by_plane(found.departures, used)) is not None and (even := read(baseline)):
        return even, Gains(planes=_plane_gains(series, sample, component, padding, even))
    if (across := gains.across_frame(found.departures, used)) is not None:
        even = read(np.broadcast_to(across, used.shape)[used]) or found
        return even, Gains(sample.centres(series), gains.across_frame(even.departures, used))
    if not found.noise.impulses.share:
        found = _between_planes(series, sample, component, padding, found)
    return photons.refined(found, windows), Gains()


def _grids(series: Series, indices: list[Index], sample: Sample, component: int | None) -> Any:
    grids = parts(series, indices, partial(sample_windows, planes=sample.share))
    return grids if component is None else (grid[..., component] for grid in grids)


def _plane_gains(
    series: Series, sample: Sample, component: int | None, padding: Padding, whole: Measurement
) -> dict[Index, float]:
    """Each plane's own level, over what the whole's curve gives it."""
    indices, logs = channel_indices(series, series.channel(sample.indices[0])), {}
    for index, grid in zip(indices, _grids(series, indices, sample, component), strict=True):
        windows = picture_windows(grid, None, padding)[0]
        own = None if is_constant(grid) or not len(windows) else blind.measure([windows], padding.sparse, whole.noise)
        levels = (blind.rms_level(each.noise, own.values) for each in (own, whole)) if own else (1e-3, 1)
        logs[index] = float(np.subtract(*np.log(list(levels))))
    return logs


def _between_planes(
    series: Series, sample: Sample, component: int | None, padding: Padding, found: Measurement
) -> Measurement:
    """Texture that might be noise cancels between related planes, so their difference may give a surer reading."""
    axes = [k for k, axis in enumerate(series.axes) if axis != "C" and series.shape[k] > 1]
    if not axes:
        return found
    axis = next((k for k in axes if series.axes[k] == "T"), axes[-1])
    others = [(*i[:axis], i[axis] - 1 if i[axis] else 1, *i[axis + 1 :]) for i in sample.indices]
    differences = []
    for grid, excluded, other in zip(
        sample.grids, sample.excluded, _grids(series, others, sample, component), strict=True
    ):
        (first, used), (second, also) = (picture_windows(each, excluded, padding) for each in (grid, other))
        if used.any() and np.array_equal(used, also) and not np.array_equal(first, second):
            differences.append(_difference(first, second))
    second_reading = blind.measure(differences, padding.sparse) if differences else None
    if second_reading is None:
        return found
    before, after = (blind.rms_level(each.noise, found.values) for each in (found, second_reading))
    # Change adds to the difference, so it cannot vouch for much more than was read.
    most = blind.rms_level(found.likeliest, found.values) * np.exp(2 * found.doubts[1] + blind.SURE)
    surer = found.doubts[0] > max(blind.SURE, 2 * second_reading.doubts[0]) and before < after < most
    # What stays from plane to plane is taken for texture, unless so much does that the noise itself may last.
    finer = second_reading.doubts[0] < blind.SURE and _LASTING < after / before < _CHANCE
    if not (surer or finer):
        return found
    noise = replace(
        second_reading.noise.with_range(found.noise.low, found.noise.high, found.noise.knots), bias=found.noise.bias
    )
    noise = replace(noise, impulses=found.noise.impulses)
    return replace(found, noise=noise, likeliest=noise, doubts=second_reading.doubts)


def _difference(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Windows with one plane's worth of noise, on their own mean brightness."""
    a, b = (side.reshape(-1, WINDOW, *side.shape[1:]).astype(float) for side in (first, second))
    means = np.nanmean(a + b, axis=(1, 2), keepdims=True) / 2
    difference: NDArray[np.float64] = (means + (a - b) / 2**0.5).reshape(first.shape)
    return difference
