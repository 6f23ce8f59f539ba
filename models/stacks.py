"""Make the training examples of the pilot for stacks: python models/stacks.py WORK --pictures FOLDER"""

from typing import Any

import devices
import examples
import numpy as np
import volumes
from fields import Random, between, blur, normal
from pictures import Picture, Pictures
from volumes import PLANES, SIZE

from denoise.noise import known
from denoise.pilot import inputs

FROM_EACH = 4  # planes of a stack


def capture(rng: Random, clean: Picture, photographic: bool) -> tuple[Picture, Picture]:
    """The stack, one plane below the other, as some device would record it."""
    clean, level = clean.reshape(-1, SIZE), between(rng, 4, 60) / 255
    kind = rng.choice(3, p=(0.65, 0.2, 0.15) if photographic else (0.15, 0.7, 0.15))
    if kind == 0:
        clean, noisy = (
            devices.white(clean.clip(0, 1), rng, level)
            if photographic
            else (clean, clean + level * normal(rng, clean.shape))
        )
    elif kind == 1:
        clean, noisy = devices.photon_counter(
            clean, rng, between(rng, 3, 200) if rng.random() < 0.85 else between(rng, 0.1, 3000)
        )
    else:
        noise, shot = blur(normal(rng, clean.shape), between(rng, 0.4, 1.2), rng.uniform(0, 1)), rng.random()
        noisy = clean + level * noise / noise.std() * np.sqrt(1 - shot + shot * clean / (clean.mean() + 0.02))
    clean, noise = clean.reshape(PLANES, SIZE, SIZE), (noisy - clean).reshape(PLANES, SIZE, SIZE)
    if kind != 1 and rng.random() < 0.25:  # noise that lasts: a fixed pattern, or planes that were interpolated
        noise = noise + between(rng, 0.2, 1.5) * (noise[0] if rng.random() < 0.5 else np.roll(noise, 1, axis=0))
    return clean.astype(np.float32), (clean + noise).astype(np.float32)


def stack_examples(rng: Random, sources: Pictures) -> list[tuple[Any, ...]]:
    kind = rng.choice(len(volumes.KINDS), p=volumes.SHARES)
    clean, noisy = capture(rng, volumes.volume(rng, sources, kind), volumes.KINDS[kind] in ("film", "tissue"))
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
            [plane + k for k in group if max(first, 0) <= plane + k < min(last, PLANES)] for group in inputs.GROUPS
        ]
        differences = np.stack([others[g].mean(axis=0) - noisy[plane] if g else 0 * noisy[0] for g in groups])
        given, level = inputs.encode(noisy[plane], told)
        given = inputs.with_neighbours(given, level, differences, tuple(map(len, groups)))
        error, rest = noisy[plane] - clean[plane], (told.conditions, kind)
        made += examples.as_examples(given, inputs.NEIGHBOURS.start, inputs.PRESENT.stop, error, level, rest)
    return made


if __name__ == "__main__":
    examples.main("stacks", stack_examples, examples.example_type(inputs.PRESENT.stop), 20_000)
