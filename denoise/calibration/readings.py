"""How the calibration images' noise measures without their references, beside what it really is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.model import matching
from denoise.model.sampling import picture_windows
from denoise.noise import blind, paired, photons
from denoise.noise.blind import Measurement
from denoise.noise.curve import Doubles
from denoise.noise.model import NoiseModel
from denoise.noise.padding import Padding
from denoise.noise.sample import WINDOW, sample_windows
from denoise.pairs.dataset import Crop
from denoise.parallel import thread_map
from denoise.pyramid import Floats

# In log level. Scenes that differ by less share one level, since a reading's own error is about as large.
_LEAST_SPREAD = 0.06
_TRUST_AMID_IMPULSES = 0.5  # their level includes the error of filling them in, which depends on the scene
_LARGEST_OFFSET = 0.3  # a reading further off than this was misled by its scene, and says nothing of the device


@dataclass(frozen=True)
class Readings:
    """The fields of `ChannelModel` that have these names."""

    familiar: Floats
    offset: Floats
    trust: float


def read_scenes(
    crops: Sequence[Crop],
    clean: Sequence[Floats],
    noisy: Sequence[Floats],
    noise: NoiseModel,
    reference_noise: float,
    follow: bool,
) -> tuple[Readings, list[tuple[NoiseModel, NoiseModel | None]]]:
    """The readings; and for each crop, the noise that `apply` would use in its scene, and the blind one.

    Unless it may `follow` the readings, every scene gets the calibration's own noise.
    """

    def read(scene: int) -> tuple[Measurement, Doubles, Doubles] | None:
        own = [k for k, crop in enumerate(crops) if crop.scene == scene]
        if (measured := measure_crops([crops[k].noisy for k in own], noise)) is None:
            return None
        true = paired.levels([clean[k] for k in own], [noisy[k] for k in own], noise, reference_noise)
        found, real, pooled = (_log_levels(each, measured) for each in (measured.noise, true, noise))
        return measured, found - real, real - pooled

    scenes = sorted({crop.scene for crop in crops})
    found = {scene: each for scene, each in zip(scenes, thread_map(read, scenes), strict=True) if each}
    ratios = np.array([np.zeros(2), *(matching.mismatch(measured, noise) for measured, _, _ in found.values())])
    offset, trust = np.zeros(noise.levels.shape[:2]), 0.0
    if found and follow:
        errors, departures = (np.array([each[k] for each in found.values()]) for k in (1, 2))
        offset = np.median(errors, axis=0).clip(-_LARGEST_OFFSET, _LARGEST_OFFSET)
        real, seen = departures[:, 0, 0], (departures + errors - offset)[:, 0, 0]
        if np.sqrt(np.mean(real**2)) > _LEAST_SPREAD:
            trust = float(np.clip(real @ seen / (seen @ seen + 1e-9), 0, 1))
        trust = max(trust, _TRUST_AMID_IMPULSES if noise.impulses.dense else 0)
    readings = Readings(
        np.array([ratios.min(axis=0), ratios.max(axis=0)], np.float32), offset.astype(np.float32), trust
    )

    def told(measured: Measurement) -> tuple[NoiseModel, NoiseModel | None]:
        own = matching.blended(noise, measured, offset, matching.trusted(trust, measured)) if trust else noise
        own, seen = (
            each.with_range(noise.low, noise.high, each.knots) for each in (own, blind.amid_detail(measured).noise)
        )
        return replace(own, impulses=noise.impulses) if trust else noise, seen

    by_scene = {scene: told(measured) for scene, (measured, _, _) in found.items()}
    return readings, [by_scene.get(crop.scene, (noise, None)) for crop in crops]


def measure_crops(crops: Sequence[NDArray[Any]], known: NoiseModel | None) -> Measurement | None:
    """The blind measurement of some (H, W, C) crops of one scene."""
    usable = [crop if crop.shape[2] == 3 else crop[..., 0] for crop in crops if min(crop.shape[:2]) >= blind.SMALLEST]
    if not usable:
        return None
    windows = np.concatenate([picture_windows(sample_windows(crop), None, Padding(sparse=True))[0] for crop in usable])
    listed = windows.reshape(-1, WINDOW, *windows.shape[1:])
    windows = listed[np.unique(np.linspace(0, len(listed) - 1, 128).astype(int))].reshape(-1, *windows.shape[1:])
    found = blind.measure([windows], Padding.of(windows).sparse, known)
    return found and photons.refined(found, [windows])


def _log_levels(noise: NoiseModel, where: Measurement) -> Doubles:
    logs: Doubles = np.log(np.mean(noise.levels_at(where.values) ** 2, axis=2)) / 2
    return logs
