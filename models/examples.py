"""Make the pilot's training examples: python models/examples.py WORK --pictures FOLDER

They are made once, since simulating a device takes nearly as long as learning from it.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import devices
import numpy as np
import pictures
import scenes
import specimens
from fields import Random, between, blur, field

from denoise.noise import impulses, known
from denoise.noise.model import Impulses, NoiseModel
from denoise.pilot import inputs
from denoise.pyramid import Floats, local_means, shrink, to_opponent

BLOCKS = 64  # a side of an example, in 2×2 blocks
KINDS = ("white", "shot", "correlated", "camera", "impulses", "white colour", "chroma", "extreme", "plain")
SHARES = (0.265, 0.18, 0.215, 0.135, 0.105, 0.02, 0, 0.065, 0.015)
# The noise is never known exactly, and correlated noise differs most among one device's pictures. For each kind: how
# often the pilot is told wrongly, and by how much in the log of the level and of its grain at three scales.
MISTAKES = {"correlated": (0.8, (0.14, 0.045, 0.08, 0.08)), "camera": (0.7, (0.1, 0.03, 0.04, 0.05))}
USUAL_MISTAKES = 0.5, (0.07, 0.02, 0.03, 0.04)
STRONGEST = 2.6  # times the noise's level, as the highest strength tells it
SHARD = 1000  # examples in a file
Maker = Callable[[Random, pictures.Pictures], list[tuple[Any, ...]]]


def example_type(channels: int) -> np.dtype:
    return np.dtype(
        [
            ("inputs", "u1", (BLOCKS, BLOCKS, channels)),
            ("noise", "f2", (BLOCKS, BLOCKS, 4)),  # in levels
            ("weight", "f2", (BLOCKS, BLOCKS, 1)),  # the level, over its root mean square
            ("conditions", "f4", inputs.CONDITIONS),
            ("kind", "u1"),
        ]
    )


def capture(rng: Random, sources: pictures.Pictures, kind: str) -> tuple[Floats, Floats, Impulses]:
    """Clean and noisy (C, H, W) planes from a random device of one kind."""
    found = Impulses()
    science = rng.random() < {"white": 0.06, "shot": 0.8, "correlated": 0.65, "impulses": 0.06}.get(kind, 0)
    level = (between(rng, 2, 70) if rng.random() < 0.5 else rng.uniform(10, 45)) / 255
    clean = scenes.scientific(rng, sources) if science else scenes.everyday(rng, sources, level < 8 / 255)
    if kind not in ("camera", "white colour") and not science:
        clean = scenes.grey(rng, clean)
    if kind == "shot":
        photons = between(rng, 4, 300) if rng.random() < 0.8 else between(rng, 0.1, 20_000)
        clean, noisy = devices.photon_counter(clean, rng, photons)
    elif kind == "correlated":
        clean, noisy = devices.correlated(clean, rng, level * (rng.uniform(0.6, 2) if science else 0.6))
    elif kind == "camera":  # a picture at a camera's full size is softer than one that was shrunk
        clean, noisy = devices.camera(blur(clean, rng.uniform(0.3, 1.5)).clip(0, 1), rng, between(rng, 70, 3000))
        noisy = devices.compressed(noisy, rng) if rng.random() < devices.COMPRESSED else noisy
        clean = clean + local_means((noisy - clean).transpose(2, 0, 1)).transpose(1, 2, 0)  # as clipping moved them
    elif kind == "impulses":
        clean = clean.clip(0, 1)
        noisy, shares = devices.impulsive(clean, rng)
        found = Impulses(**shares)
    else:
        clean, noisy = devices.white(clean, rng, level)
    return as_planes(clean), as_planes(noisy), found


def extreme(rng: Random, sources: pictures.Pictures) -> tuple[Floats, Floats, Impulses]:
    """Detail far stronger than the noise, of which the pilot sees only a part, and must learn to leave alone."""
    if rng.random() < 0.4:
        clean = specimens.stars(rng) if rng.random() < 0.5 else specimens.beads(rng)
        photons = between(rng, 1e3, 1e5)
        clean, noisy = (
            devices.photon_counter(clean, rng, photons)
            if rng.random() < 0.7
            else devices.white(clean.clip(0, 1), rng, 0.2 / photons**0.5)
        )
    else:
        picture = scenes.artificial(rng, sources) if rng.random() < 0.8 else scenes.page(rng)
        clean, noisy = devices.white(scenes.grey(rng, picture).clip(0, 1), rng, between(rng, 1, 30) / 255)
    return as_planes(clean), as_planes(noisy), Impulses()


def plain(rng: Random) -> tuple[Floats, Floats, Impulses]:
    """An even ground, which must stay even at any strength."""
    clean = 0.5 + between(rng, 0.001, 0.03) * field(rng, 60)
    clean, noisy = (devices.white if rng.random() < 0.7 else devices.correlated)(clean, rng, 0.06)
    return as_planes(clean), as_planes(noisy), Impulses()


def as_planes(picture: pictures.Picture) -> Floats:
    return np.ascontiguousarray(np.atleast_3d(picture).transpose(2, 0, 1), np.float32)


def measured(clean: Floats, noisy: Floats, found: Impulses) -> tuple[NoiseModel, Floats | None]:
    """The noise as a calibration finds it, and the marks of dense impulses. Those are filled in, in place."""
    noise, marks = replace(known.measure([clean], [noisy]), impulses=found), None
    if found.share:
        for _ in range(2 if found.random else 0):  # finding them takes a level, which is that without them
            impulses.remove(filled := noisy.copy(), noise)
            noise = replace(known.measure([clean], [filled]), impulses=found)
        marks = impulses.remove(noisy, noise)
        noise = replace(known.measure([clean], [noisy]), impulses=found)
    return noise, marks


def examples(rng: Random, sources: pictures.Pictures) -> list[tuple[np.ndarray, ...]]:
    """The examples that one scene gives."""
    kind = rng.choice(len(SHARES), p=SHARES)
    special = {"extreme": partial(extreme, rng, sources), "plain": partial(plain, rng)}
    clean, noisy, found = special.get(KINDS[kind], partial(capture, rng, sources, KINDS[kind]))()
    noise, marks = measured(clean, noisy, found)
    if noise.level_at(clean.mean()) < 2e-4 or noisy.std() == 0:
        return []
    often, spreads = MISTAKES.get(KINDS[kind], USUAL_MISTAKES)
    if rng.random() < often:
        wrong = np.cumsum(rng.normal(size=(4, len(clean), 1)) * np.reshape(spreads, (4, 1, 1)), axis=0)
        tilt = rng.normal(0, spreads[0] / 2) * np.linspace(-1, 1, noise.levels.shape[2])  # against brightness
        noise = replace(noise, levels=(noise.levels * np.exp(wrong + tilt)).astype(np.float32))
    if KINDS[kind] == "plain":
        noise = noise.times(between(rng, 1, STRONGEST))
    clean, noisy = to_opponent(clean), to_opponent(noisy)
    made = _cut(clean[0], noisy[0], inputs.Told.of(noise, 0), kind, marks=None if marks is None else marks[0])
    # What the pilot leaves of luma's noise is imitated, since it is not trained yet.
    luma = shrink(clean[0] + rng.uniform(0.2, 0.6) * blur(noisy[0] - clean[0], 1))
    for c in range(1, len(clean)):
        made += _cut(shrink(clean[c]), shrink(noisy[c]), inputs.Told.of(noise, c), KINDS.index("chroma"), luma=luma)
    return made


def _cut(clean: Floats, noisy: Floats, told: inputs.Told, kind: int, **extra: Floats | None) -> list[tuple[Any, ...]]:
    given, level, _ = inputs.encode(noisy, told, **extra)
    further = inputs.GUIDE if "luma" in extra else inputs.MARKS
    stress = 1 / level if KINDS[kind] == "extreme" else 1  # or the sky beside a star would count for nothing
    return as_examples(given, further.start, inputs.CHANNELS, noisy - clean, level, (told.conditions, kind), stress)


def as_examples(
    given: inputs.Bytes,
    first: int,
    channels: int,
    noise: Floats,
    level: Floats,
    rest: tuple[Any, ...],
    stress: Floats | int = 1,
) -> list[tuple[Any, ...]]:
    """Cut a plane up. The inputs that not every plane has go to the channels from `first` on.

    `stress` multiplies each block's error in the loss.
    """
    whole, common = np.full((channels, *level.shape), inputs.ZERO, np.uint8), inputs.MARKS.start
    whole[:common], whole[first : first + len(given) - common] = given[:common], given[common:]
    noise, cut = (inputs.to_blocks(noise) / level).clip(-30, 30), []
    for top, left in np.ndindex(len(level) // BLOCKS, len(level) // BLOCKS):
        box = np.s_[..., top * BLOCKS : (top + 1) * BLOCKS, left * BLOCKS : (left + 1) * BLOCKS]
        weight = (level * stress)[box]
        weight /= np.sqrt(np.mean(weight**2))
        if np.mean((noise[box] * weight) ** 2) > 0.05:  # else it is blank
            cut.append((*(a.transpose(1, 2, 0) for a in (whole[box], noise[box], weight[None])), *rest))
    return cut


_pictures = cache(pictures.load)


def write(path: Path, count: int, seed: int, make: Maker, dtype: np.dtype, folder: Path | None) -> None:
    """A file of `count` examples, which appears only when it is whole. Seed 0 is for validation."""
    bank, rng, done = np.empty(count, dtype), np.random.default_rng(seed), 0
    while done < count:
        for example in make(rng, _pictures(folder, seed == 0))[: count - done]:
            bank[done], done = example, done + 1
    with path.with_suffix(".partial").open("wb") as file:
        np.save(file, bank)
    path.with_suffix(".partial").rename(path)


def main(stem: str, make: Maker, dtype: np.dtype, count: int) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("work", type=Path, help=f"a folder with room for {count * dtype.itemsize / 1e9:.0f} GB")
    parser.add_argument("--pictures", type=Path, help="the folder that README.md describes")
    parser.add_argument("--count", type=int, default=count, help=f"examples, each {2 * BLOCKS} pixels a side")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    counts = [min(SHARD, arguments.count - first) for first in range(0, arguments.count, SHARD)]
    names = ["validation", *range(1, 1 + len(counts))]
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(write, path, count, seed, make, dtype, arguments.pictures)
            for seed, (name, count) in enumerate(zip(names, [counts[0], *counts], strict=True))
            if not (path := arguments.work / f"{stem}-{name}.npy").exists()
        ]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main("examples", examples, example_type(inputs.CHANNELS), 60_000)
