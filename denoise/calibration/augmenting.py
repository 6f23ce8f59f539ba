"""More training examples from the ones there are."""

from dataclasses import replace
from itertools import cycle, islice, product

import numpy as np
from scipy import ndimage

from denoise.calibration.channels import ChannelData
from denoise.calibration.examples import Example
from denoise.noise.model import NoiseModel
from denoise.pyramid import Floats

_DIRECTIONAL = 0.04  # a difference in correlation between two directions
_LEVEL_JITTER = 0.12  # in log level; about how well a level is known


def augmented(data: ChannelData, values: int, guided: bool = False) -> list[Example]:
    """The training examples in the orientations that the noise allows, up to about so many values.

    Each is told a slightly wrong noise level, so that the filter does not depend on an exact one.
    `guided` stages only polish, and need more scenes instead: every second example has its noise
    moved onto an altered one.
    """
    rows, columns, falling, rising = data.correlation
    transposes = (False, True) if np.abs(rows - columns).max() < _DIRECTIONAL else (False,)
    mirrors = (1, -1) if np.abs(falling - rising).max() < _DIRECTIONAL else (1,)
    ways = list(product((1, -1), transposes, mirrors))
    copies = int(np.clip(round(values / sum(example.clean.size for example in data.training)), 1, len(ways)))
    turns, rng, examples = cycle(ways), np.random.default_rng(0), []
    for example in data.training:
        for copy, way in enumerate(islice(turns, copies)):
            clean, noisy = _turn(example.clean, *way), _turn(example.noisy, *way)
            # Impulses replace a pixel rather than add to it, so they cannot be moved.
            if guided and copy % 2 and not data.noise.impulses.share:
                clean, noisy = _on_another_scene(clean, noisy, example.noise, rng)
            jitter = 1.0 if guided else float(np.exp(_LEVEL_JITTER * rng.uniform(-1, 1)))
            examples.append(replace(example, clean=clean, noisy=noisy, noise=example.noise.times(jitter)))
    return examples


def _turn(planes: Floats, half_turn: int, transpose: bool, mirror: int) -> Floats:
    planes = planes.transpose(0, 2, 1) if transpose else planes
    return np.ascontiguousarray(planes[:, ::half_turn, :: half_turn * mirror])


def _on_another_scene(
    clean: Floats, noisy: Floats, noise: NoiseModel, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The scene with other contrast, and maybe enlarged, under its own noise turned half round."""
    unit_noise = ((noisy - clean) / noise.level_at(clean.mean(axis=0)))[:, ::-1, ::-1]
    zoom = max(1, rng.uniform(0.3, 1.7))
    scene = np.stack([ndimage.zoom(plane, zoom)[: clean.shape[1], : clean.shape[2]] for plane in clean])
    scene = (scene.mean() + (scene - scene.mean()) * np.float32(rng.uniform(0.5, 1.2))).clip(0, 1)
    return scene, (scene + unit_noise * noise.level_at(scene.mean(axis=0))).astype(np.float32)
