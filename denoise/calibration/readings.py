"""How the calibration images' noise measures without their references, beside what it really is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.model import matching
from denoise.model.sampling import picture_windows
from denoise.modelfile.contents import LARGEST_DEPARTURE, Readings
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

    def read(scene: int) -> tuple[Measurement, NoiseModel] | None:
        own = [k for k, crop in enumerate(crops) if crop.scene == scene]
        if (measured := measure_crops([crops[k].noisy for k in own], noise)) is None:
            return None
        return measured, paired.levels([clean[k] for k in own], [noisy[k] for k in own], noise, reference_noise)

    scenes = sorted({crop.scene for crop in crops})
    found = {scene: each for scene, each in zip(scenes, thread_map(read, scenes), strict=True) if each}
    ratios = np.array([np.zeros(2), *(matching.mismatch(measured, noise) for measured, _ in found.values())])
    readings = Readings.plain(np.array([ratios.min(axis=0), ratios.max(axis=0)], np.float32), noise, trust=0.0)
    if found and follow:
        trained = {crop.scene for crop in crops if not crop.held_out}
        readings = _followed(readings.familiar, list(found.values()), [scene in trained for scene in found], noise)

    def in_range(other: NoiseModel) -> NoiseModel:
        return other.with_range(noise.low, noise.high, other.knots)

    def told(measured: Measurement) -> tuple[NoiseModel, NoiseModel | None]:
        own = matching.like_its_scenes(noise, measured, readings)
        if weight := matching.trusted(readings.trust, measured):
            own = matching.blended(own, measured, readings.offset, weight)
        if own is not noise:
            own = replace(in_range(own), impulses=noise.impulses)
        return own, in_range(blind.amid_detail(measured).noise)

    by_scene = {scene: told(measured) for scene, (measured, _) in found.items()}
    return readings, [by_scene.get(crop.scene, (noise, None)) for crop in crops]


def _followed(
    familiar: Floats, scenes: list[tuple[Measurement, NoiseModel]], trained: list[bool], noise: NoiseModel
) -> Readings:
    """From each scene's reading and its true noise. Only the `trained` ones are remembered singly."""
    logs = np.array([[matching.log_levels(n, read) for n in (read.noise, true, noise)] for read, true in scenes])
    seen, real = logs[:, 0] - logs[:, 2], logs[:, 1] - logs[:, 2]
    offset, trust = np.median(seen - real, axis=0).clip(-_LARGEST_OFFSET, _LARGEST_OFFSET), 0.0
    spreads, levels = np.sqrt(np.mean(real[..., 0] ** 2, axis=0)), (seen - offset)[:, 0, 0]
    if spreads[0] > _LEAST_SPREAD:
        trust = float(np.clip(real[:, 0, 0] @ levels / (levels @ levels + 1e-9), 0, 1))
    trust = max(trust, _TRUST_AMID_IMPULSES if noise.impulses.dense else 0)

    # White noise has only a level, for which following the readings is enough.
    kept = np.logical_and(trained, not noise.white and spreads.max() > _LEAST_SPREAD)
    departures = np.array([_departure(noise, *scene) for scene in scenes], np.float32)
    return Readings(familiar, offset.astype(np.float32), trust, seen[kept, :, 0].astype(np.float32), departures[kept])


def _departure(noise: NoiseModel, measured: Measurement, true: NoiseModel) -> Doubles:
    tones = matching.own_tones(noise, measured)
    logs: Doubles = np.log(true.levels_at(tones) / noise.levels_at(tones))
    return logs.clip(-LARGEST_DEPARTURE, LARGEST_DEPARTURE)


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
