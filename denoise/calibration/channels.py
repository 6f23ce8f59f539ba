"""From crops in pixel values to what one filter is trained and judged on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.calibration.cascades import Example
from denoise.compiled import Floats
from denoise.errors import DenoiseError
from denoise.model import builtin, matching
from denoise.noise import paired
from denoise.noise.blind import SMALLEST
from denoise.noise.profile import Noise, to_brightness, value_range
from denoise.noise.sample import is_constant
from denoise.pairs.dataset import Crop, Dataset

_LEAST_PIXELS = 400


@dataclass(frozen=True)
class ChannelData:
    """The examples of one filter."""

    training: list[Example]
    held_out: list[Example]
    noise: Noise
    correlation: NDArray[np.float64]
    mosaics: list[NDArray[Any]]

    def familiar(self) -> Floats:
        """`Channel.familiar`."""
        ratios = [np.zeros(2, np.float32)]
        for sample in self.mosaics:
            if min(sample.shape[:2]) >= SMALLEST and not is_constant(sample):
                ratios.append(matching.mismatch(builtin.measure(sample), self.noise, matching.scene_values(sample)))
        return np.stack([np.min(ratios, axis=0), np.max(ratios, axis=0)])


def split_channels(gathered: Dataset, book_scale: float | None) -> list[ChannelData | None]:
    """One entry for each filter to train, or None for a channel that is always empty.

    With `book_scale`, colour is treated as grey planes, and brightness 1 is that pixel value.
    """
    groups = [
        group
        for crops, mosaics in zip(gathered.crops, gathered.samples, strict=True)
        for group in _groups(crops, mosaics, as_grey=book_scale is not None)
    ]
    channels = [_channel(*group, gathered.reference_noise, book_scale) for group in groups]
    if not any(channels):
        raise DenoiseError("the noisy images are blank, so there is no noise to learn")
    return channels


def _groups(
    crops: Sequence[Crop], mosaics: Sequence[NDArray[Any]], as_grey: bool
) -> Iterator[tuple[list[Crop], list[NDArray[Any]]]]:
    def part(channels: Callable[[int], Sequence[int]]) -> tuple[list[Crop], list[NDArray[Any]]]:
        single = [
            replace(crop, clean=crop.clean[..., c, None], noisy=crop.noisy[..., c, None])
            for crop in crops
            for c in channels(crop.noisy.shape[2])
        ]
        return single, [np.atleast_3d(m)[..., c] for m in mosaics for c in channels(3 if m.ndim == 3 else 1)]

    colour = [crop for crop in crops if crop.noisy.shape[2] == 3]
    if not colour or as_grey:
        yield part(range)
    elif len(colour) < len(crops):
        raise DenoiseError("some pairs are grey and some are in colour; calibrate on one kind at a time")
    elif any(all(is_constant(crop.noisy[..., c]) for crop in crops) for c in range(3)):
        # A merge of separate channels, each with its own noise.
        yield from (part(lambda _, c=c: [c]) for c in range(3))  # type: ignore[misc]
    else:
        yield list(crops), list(mosaics)


def _channel(
    crops: list[Crop], mosaics: list[NDArray[Any]], reference_noise: float, book_scale: float | None
) -> ChannelData | None:
    usable = [crop for crop in crops if not is_constant(crop.noisy)]
    if not usable:
        return None
    if len(usable) < 2 or sum(crop.noisy[..., 0].size for crop in usable) < _LEAST_PIXELS:
        raise DenoiseError("the images are too small to calibrate on: they need at least 32×32 pixels")
    if len({crop.held_out for crop in usable}) == 1:
        usable = [replace(crop, held_out=k == 0) for k, crop in enumerate(usable)]

    values = np.concatenate([crop.noisy[::2, ::2].ravel() for crop in usable])
    low, high = (0.0, book_scale) if book_scale else value_range(values)
    clean, noisy = ([to_brightness(getattr(c, side), low, high) for c in usable] for side in ("clean", "noisy"))
    training = [k for k, crop in enumerate(usable) if not crop.held_out]
    learned = [clean[k] for k in training], [noisy[k] for k in training]
    noise = paired.measure_pairs(*learned, low, high, reference_noise)
    examples = [Example(a, b, noise) for a, b in zip(clean, noisy, strict=True)]
    held_out = [example for example, crop in zip(examples, usable, strict=True) if crop.held_out]
    return ChannelData([examples[k] for k in training], held_out, noise, paired.correlation(*learned), mosaics)
