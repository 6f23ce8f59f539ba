"""Make the noise estimator's training examples: python models/surveys.py WORK --pictures FOLDER

Each is the statistics of one picture's windows, and its true noise there.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import devices
import numpy as np
import pictures
import scenes
import specimens
from examples import as_planes, measured
from fields import SIDE, Random, between, blur, field, normal, step

from denoise.noise import statistics
from denoise.noise.model import Impulses
from denoise.noise.sample import WINDOW, as_windows, value_range
from denoise.pyramid import to_opponent

WINDOWS = (SIDE // WINDOW) ** 2
KINDS = ("clean", "white", "shot", "correlated", "camera", "impulses", "extreme")
SHARES = {"grey": (0.12, 0.22, 0.21, 0.2, 0.05, 0.05, 0.15), "colour": (0.17, 0.26, 0.06, 0.08, 0.39, 0.04, 0)}
SCIENTIFIC = {"clean": 0.15, "white": 0.12, "shot": 0.75, "correlated": 0.6, "camera": 0, "impulses": 0.1}
COMPRESSED = {"white": 0.15, "camera": devices.COMPRESSED}
SPREAD = np.float32(1.2)  # the most that compression is taken to add to a level
TEXTURED = 0.25  # of everyday scenes
# Noise this far below the picture's plainest detail cannot be seen, and how far below does not matter.
INVISIBLE = 0.12
SURVEY = np.dtype(
    [
        ("features", "f2", (WINDOWS, statistics.COUNT)),
        ("levels", "f4", (WINDOWS, 3, 2)),
        ("grain", "f4", (3, 3)),
        ("direction", "f4", 2),
        ("channels", "u1"),
        ("kind", "u1"),
    ]
)


def scene(rng: Random, sources: pictures.Pictures, kind: str, colour: bool, grainless: bool) -> pictures.Picture:
    if rng.random() < SCIENTIFIC[kind] * (0.3 if colour else 1):
        layers = [scenes.scientific(rng, sources) * between(rng, 0.3, 1) for _ in range(3 if colour else 1)]
        return np.dstack(layers).squeeze().clip(0, 1)
    maker = rng.random()
    if maker < 0.12 and kind != "camera":
        picture = scenes.artificial(rng, sources)
    else:
        picture = (scenes.collage if maker < 0.6 else scenes.everyday)(rng, sources, grainless)
    if rng.random() < TEXTURED:
        picture = scenes.textured(rng, sources, picture)
    if rng.random() < 0.03:
        picture = picture * 0 + picture.mean()
    return (picture if colour or kind == "camera" else scenes.grey(rng, picture)).clip(0, 1)


def extreme(rng: Random, sources: pictures.Pictures) -> tuple[np.ndarray, np.ndarray]:
    """Detail that is far stronger than the noise: patterns, print, crowds of stars, or many decades of light."""
    kind = rng.choice(3, p=(0.45, 0.35, 0.2))
    if kind == 0:
        picture = scenes.artificial(rng, sources) if rng.random() < 0.7 else scenes.page(rng)
        return devices.white(scenes.grey(rng, picture), rng, between(rng, 0.7, 20) / 255)
    if kind == 1:
        clean = (specimens.stars, specimens.beads, specimens.beads, specimens.specimen)[rng.integers(4)](rng)
        if rng.random() < 0.5:
            return clean, clean + between(rng, 1e-4, 2e-2) * normal(rng)
        return devices.photon_counter(clean, rng, between(rng, 1e3, 1e6))
    decades, tones = rng.uniform(2, 6), blur(scenes.grey(rng, scenes.everyday(rng, sources, True)), rng.uniform(0.8, 2))
    clean, photons = 10 ** (decades * (tones - tones.max())), 10 ** (decades * np.ptp(tones) + rng.uniform(0, 2.5))
    return clean, rng.poisson(clean * photons) / photons


def capture(
    rng: Random, sources: pictures.Pictures, kind: str, colour: bool
) -> tuple[np.ndarray, np.ndarray, Impulses]:
    level, found = between(rng, 1, 70) / 255, Impulses()
    if kind == "extreme":
        return *map(as_planes, extreme(rng, sources)), found
    clean = scene(rng, sources, kind, colour, grainless=kind != "white" or level < 10 / 255)
    if kind == "clean":
        clean = noisy = devices.compressed(clean, rng) if rng.random() < 0.3 else devices.rounded(clean)
    elif kind == "white":
        clean, noisy = devices.white(clean, rng, level)
    elif kind == "shot":
        photons = between(rng, 4, 500) if rng.random() < 0.65 else between(rng, 0.03, 50_000)
        clean, noisy = devices.photon_counter(clean, rng, photons)
        noisy = np.rint(noisy * 255) / 255 if rng.random() < 0.3 else noisy
    elif kind == "correlated":
        clean, noisy = devices.correlated(clean, rng, between(rng, 2.5, 50) / 255)
    elif kind == "camera":
        clean, noisy = devices.camera(blur(clean, rng.uniform(0.3, 1.8)).clip(0, 1), rng, between(rng, 70, 9000))
        clean, noisy = (clean, noisy) if colour else (clean.mean(axis=2), devices.rounded(noisy.mean(axis=2)))
    else:
        noisy, shares = devices.impulsive(clean, rng)
        found = Impulses(**shares)
    return as_planes(clean), as_planes(noisy).copy(), found


def survey(rng: Random, sources: pictures.Pictures) -> tuple[np.ndarray | int, ...]:
    colour = rng.random() < 0.4
    kind = rng.choice(len(KINDS), p=SHARES["colour" if colour else "grey"])
    clean, noisy, found = capture(rng, sources, KINDS[kind], colour)
    noise, gain = measured(clean, noisy, found)[0], np.ones((1, SIDE, SIDE), np.float32)
    if rng.random() < COMPRESSED.get(KINDS[kind], 0):
        noisy = as_planes(devices.compressed(noisy.transpose(1, 2, 0).squeeze(), rng))
        # Compression can take noise away. What it takes from the detail is no noise, since no filter gives it back.
        after = measured(clean.clip(0, 1), noisy, found)[0]
        noise = replace(after, levels=np.minimum(after.levels, SPREAD * noise.levels))
    low, high, least_step = value_range(noisy[:, ::3, ::3])
    if KINDS[kind] in ("white", "correlated") and rng.random() < 0.12:  # stitched, or corrected for vignetting
        gain = between(rng, 0.03, 0.6) ** step(field(rng, 70)[None] + rng.uniform(-0.5, 0.5), between(rng, 1, 100))
        noisy = clean + gain * (noisy - clean)
    if not found.share and rng.random() < 0.05:  # hot pixels, which are no part of the level
        struck = rng.random(noisy.shape) < between(rng, 1e-4, 4e-3)
        noisy = noisy + struck * rng.lognormal(np.log(between(rng, 8, 300) * noise.typical_level), 0.5, noisy.shape)
        noisy = noisy.astype(np.float32)
        low, high, _ = value_range(noisy[:, ::3, ::3])
    windows = as_windows(to_opponent((noisy - np.float32(low)) / np.float32(high - low)))
    described = statistics.describe(windows, least_step / (high - low), found.dense)

    values, gains = low + (high - low) * described.brightness, np.sqrt(np.square(as_windows(gain)[0]).mean(axis=(1, 2)))
    levels, grain = np.zeros((WINDOWS, 3, 2)), np.zeros((3, 3))
    for c in range(len(clean)):
        relative = noise.level_at(values, 0, c) * gains[:, None] / (high - low) / np.exp(described.reference)
        levels[:, c], grain[c] = np.log(np.hypot(relative, INVISIBLE)), np.log2(2 * noise.grain[:, c]).clip(-1, 1)
    grain *= KINDS[kind] != "clean"
    return described.features, levels, grain, noise.direction, len(clean), kind


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--pictures", type=Path, help="the folder that README.md describes")
    parser.add_argument("--count", type=int, default=54_000)
    arguments = parser.parse_args()
    for name, count, validation in (
        ("surveys-validation", 4 + arguments.count // 30, True),
        ("surveys", arguments.count, False),
    ):
        sources, rng = pictures.load(arguments.pictures, validation), np.random.default_rng([3, validation])
        np.save(arguments.work / name, np.fromiter((survey(rng, sources) for _ in range(count)), SURVEY))


if __name__ == "__main__":
    main()
