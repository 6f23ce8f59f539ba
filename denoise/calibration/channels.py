"""From crops in pixel values to what one filter is trained and judged on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from denoise.calibration import patterns
from denoise.calibration.examples import Example
from denoise.calibration.options import Options
from denoise.calibration.readings import read_scenes
from denoise.errors import DenoiseError
from denoise.intensity import to_brightness
from denoise.modelfile.contents import Readings
from denoise.noise import known, paired
from denoise.noise.curve import ROOT_KNOTS, Doubles
from denoise.noise.model import NoiseModel
from denoise.noise.sample import is_constant, value_range
from denoise.pairs.dataset import Crop, Dataset

_LEAST_PIXELS = 400
_LEAST_LEVEL = 0.1  # of the overall one, with no pilot; a level of zero would make any ripple look like an edge


@dataclass(frozen=True)
class ChannelData:
    """The examples of one filter."""

    training: list[Example]
    held_out: list[Example]
    noise: NoiseModel
    correlation: Doubles
    readings: Readings
    crops: list[Crop]  # that the training examples, and then the held-out ones, were made from
    self_supervised: bool
    added_noise: float  # to the examples, as a share of the device's variance

    @property
    def device_noise(self) -> NoiseModel:
        return self.noise.times((1 + self.added_noise) ** -0.5)

    @property
    def held_out_pixels(self) -> int:
        return sum(example.clean[0].size for example in self.held_out)

    @property
    def has_neighbours(self) -> bool:
        return self.training[0].neighbours is not None


def split_channels(dataset: Dataset, options: Options, white: float) -> list[ChannelData | None]:
    """One entry for each filter to train, or None for a channel that is always empty.

    For the book, colour is treated as grey planes, and brightness 1 is `white`.
    """
    groups = [group for crops in dataset.crops for group in _groups(crops, as_grey=options.book)]
    channels = [_channel(crops, dataset, options, white) for crops in groups]
    if not any(channels):
        raise DenoiseError("the noisy images are blank, so there is no noise to learn")
    return channels


def _groups(crops: Sequence[Crop], as_grey: bool) -> Iterator[list[Crop]]:
    def part(crop: Crop, c: int) -> Crop:
        return replace(crop, clean=crop.clean[..., c, None], noisy=crop.noisy[..., c, None])

    colour = [crop for crop in crops if crop.noisy.shape[2] == 3]
    if not colour or as_grey:
        yield [part(crop, c) for crop in crops for c in range(crop.noisy.shape[2])]
    elif len(colour) < len(crops):
        raise DenoiseError("some pairs are grey and some are in colour; calibrate on one kind at a time")
    elif any(all(is_constant(crop.noisy[..., c]) for crop in crops) for c in range(3)):
        # A merge of separate channels, each with its own noise.
        yield from ([part(crop, c) for crop in crops] for c in range(3))
    else:
        yield list(crops)


def _channel(crops: list[Crop], dataset: Dataset, options: Options, white: float) -> ChannelData | None:
    crops = [crop for crop in crops if not is_constant(crop.noisy)]
    if not crops:
        return None
    if len(crops) < 2 or sum(crop.noisy[..., 0].size for crop in crops) < _LEAST_PIXELS:
        raise DenoiseError("the images are too small to calibrate on: they need at least 32×32 pixels")
    if len({crop.held_out for crop in crops}) == 1:
        crops = [replace(crop, held_out=k == 0) for k, crop in enumerate(crops)]
    crops.sort(key=lambda crop: crop.held_out)
    count = sum(not crop.held_out for crop in crops)

    low, high = (
        (0.0, white) if options.book else value_range(np.concatenate([c.noisy[::3, ::3].ravel() for c in crops]))[:2]
    )
    clean, noisy = ([to_brightness(getattr(crop, side), low, high) for crop in crops] for side in ("clean", "noisy"))
    noise = paired.measure(clean[:count], noisy[:count], low, high, dataset.reference_noise)
    if dataset.burst and not options.book and patterns.remove(clean, noise):
        noise = paired.measure(clean[:count], noisy[:count], low, high, dataset.reference_noise)
    if not options.pilot:
        if not noise.impulses.share:
            noise = known.with_own_curves(noise, clean[:count], noisy[:count], dataset.reference_noise)
        noise = _on_root_knots(noise, clean[:count])
    readings, told = read_scenes(
        crops, clean, noisy, noise, dataset.reference_noise, options.pilot and not options.book
    )
    examples = [Example(a, b, *own) for a, b, own in zip(clean, noisy, told, strict=True)]
    correlation = paired.correlation(clean[:count], noisy[:count])
    return ChannelData(
        examples[:count],
        examples[count:],
        noise,
        correlation,
        readings,
        crops,
        dataset.score != "references",
        dataset.added_noise,
    )


def _on_root_knots(noise: NoiseModel, clean: Sequence[np.ndarray]) -> NoiseModel:
    tones = noise.low + noise.span * np.concatenate([planes.mean(axis=0)[::8, ::8].ravel() for planes in clean])
    overall = np.sqrt(np.mean(noise.levels_at(tones) ** 2, axis=2, keepdims=True)) / noise.span
    noise = noise.with_range(noise.low, noise.high, ROOT_KNOTS)
    return replace(noise, levels=np.maximum(noise.levels, _LEAST_LEVEL * overall).astype(np.float32))
