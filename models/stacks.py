"""Make the training examples of the pilot for stacks: python models/stacks.py WORK --pictures FOLDER"""

from typing import Any

import devices
import examples
import numpy as np
import volumes
from fields import Random, between, blur, normal
from pictures import Picture, Pictures
from scipy.ndimage import maximum_filter
from volumes import PLANES, SIZE

from denoise.noise import known
from denoise.pilot import inputs, merging
from denoise.pyramid import shrink

FROM_EACH = 6  # planes of a stack
BARELY_SEEN = 0.6  # of the stacks of puncta
SPOT_WEIGHT = 8  # of the squared error at a dim spot: people measure spots, so losing one is worse than leaving grain


def capture(rng: Random, clean: Picture, subject: str) -> tuple[Picture, Picture]:
    """The stack, one plane below the other, as some device would record it."""
    clean, level = clean.reshape(-1, SIZE), between(rng, 4, 60) / 255
    photographic = subject in ("film", "tissue", "bodies")
    photons = between(rng, 3, 200) if rng.random() < 0.85 else between(rng, 0.1, 3000)
    if subject == "puncta" and rng.random() < BARELY_SEEN:
        glow, bright = np.quantile(clean[::3], (0.5, 0.9997))
        level = float(bright - glow) / between(rng, 1.2, 8)
        photons = glow / level**2
    kind = rng.choice(3, p=(0.65, 0.2, 0.15) if photographic else (0.15, 0.7, 0.15))
    if kind == 0:
        clean, noisy = (
            devices.white(clean.clip(0, 1), rng, level)
            if photographic
            else (clean, clean + level * normal(rng, clean.shape))
        )
    elif kind == 1:
        clean, noisy = devices.photon_counter(clean, rng, photons)
    else:
        noise, shot = blur(normal(rng, clean.shape), between(rng, 0.4, 1.2), rng.uniform(0, 1)), rng.random()
        noisy = clean + level * noise / noise.std() * np.sqrt(1 - shot + shot * clean / (clean.mean() + 0.02))
    clean, noise = clean.reshape(PLANES, SIZE, SIZE), (noisy - clean).reshape(PLANES, SIZE, SIZE)
    # Planes that were interpolated share noise. There is no fixed pattern: it would teach that still texture is noise.
    if kind != 1 and rng.random() < 0.12:
        noise = noise + between(rng, 0.2, 1.5) * np.roll(noise, 1, axis=0)
    return clean.astype(np.float32), (clean + noise).astype(np.float32)


def stack_examples(rng: Random, sources: Pictures) -> list[tuple[Any, ...]]:
    kind = rng.choice(len(volumes.KINDS), p=volumes.SHARES)
    clean, noisy = capture(rng, volumes.volume(rng, sources, kind), volumes.KINDS[kind])
    noise = known.measure(list(clean[1::8, None]), list(noisy[1::8, None]))
    told, made = inputs.Told.of(noise.times(np.exp(0.05 * rng.normal())), 0), []
    faults = (
        (rng.random(noisy.shape, np.float32) < 1e-3) * np.float32(30 * noise.typical_level)
        if rng.random() < 0.05
        else 0
    )
    others = noisy + faults  # the neighbours' impulses are not filled in
    for plane in rng.choice(PLANES, FROM_EACH, replace=False):
        first, last = (0, PLANES) if rng.random() < 0.8 else (plane - rng.integers(6), plane + 2 + rng.integers(6))
        groups = [
            [plane + k for k in group if max(first, 0) <= plane + k < min(last, PLANES)] for group in merging.GROUPS
        ]
        differences = np.stack([others[g].mean(axis=0) - noisy[plane] if g else 0 * noisy[0] for g in groups])
        given, level, _ = inputs.encode(noisy[plane], told)
        given = merging.with_neighbours(given, level, differences, tuple(map(len, groups)))
        error, rest = noisy[plane] - clean[plane], (told.conditions, kind)
        channels = merging.DIFFERENCES.start, merging.DEPARTURES.stop
        stress = _at_spots(clean[plane], level) if volumes.KINDS[kind] == "puncta" else 1
        made += examples.as_examples(given, *channels, error, level, rest, stress)
    return made


def _at_spots(clean: Picture, level: Picture) -> Picture:
    raised = shrink(clean - blur(clean, 8)) / level
    dim = (2.5 - maximum_filter(raised, 5)).clip(0, 1)
    return np.sqrt(1 + (SPOT_WEIGHT - 1) * (5 * raised - 0.25).clip(0, 1) * dim)


if __name__ == "__main__":
    examples.main("stacks", stack_examples, examples.example_type(merging.DEPARTURES.stop), 20_000)
