"""Suites of pairs to calibrate and to test on: read from a folder, or made here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from peers import Picture, to_bytes
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import color, data

from denoise.io.pairing import pair_files
from denoise.noise import simulate
from denoise.shipped import SAMPLES

Pairs = list[tuple[Picture, Picture]]
Values = NDArray[np.float64]


@dataclass(frozen=True)
class Suite:
    name: str
    calibrate: Pairs
    test: Pairs

    def cropped(self, side: int) -> "Suite":
        parts = ([(a[:side, :side], b[:side, :side]) for a, b in own[:2]] for own in (self.calibrate, self.test))
        return Suite(self.name, *parts)


def read_pairs(folder: Path) -> Pairs:
    files = pair_files(folder / "clean", folder / "noisy")
    return [(np.asarray(Image.open(clean)), np.asarray(Image.open(noisy))) for clean, noisy in files]


def read_suite(folder: Path) -> Suite:
    return Suite(folder.name, read_pairs(folder / "calibrate"), read_pairs(folder / "test"))


def sample_suite() -> Suite:
    files = [(SAMPLES / "try" / side / f"{name}.png") for name in ("camera", "chelsea") for side in ("clean", "noisy")]
    pictures = [np.asarray(Image.open(file)) for file in files]
    return Suite("samples", read_pairs(SAMPLES), list(zip(pictures[::2], pictures[1::2], strict=True)))


def _correlated(clean: Values, rng: np.random.Generator) -> Values:
    noise = gaussian_filter(rng.standard_normal(clean.shape), 0.8, axes=(0, 1))
    return clean + 0.06 * noise / noise.std()


def _striped(clean: Values, rng: np.random.Generator) -> Values:
    rows = rng.normal(0, 0.04, (len(clean), *[1] * (clean.ndim - 1)))
    return simulate.gaussian(clean + rows, rng, 0.04)


def _impulses(clean: Values, rng: np.random.Generator) -> Values:
    return np.where(rng.random(clean.shape) < 0.15, rng.random(clean.shape), simulate.gaussian(clean, rng, 0.04))


NOISES: dict[str, Callable[[Values, np.random.Generator], Values]] = {
    "weak": lambda clean, rng: simulate.gaussian(clean, rng, 7 / 255),
    "strong": lambda clean, rng: simulate.gaussian(clean, rng, 60 / 255),
    "poisson": lambda clean, rng: simulate.poisson(clean, rng, 20, 0),
    "correlated": _correlated,
    "striped": _striped,
    "impulses": _impulses,
}


def made_suite(name: str) -> Suite:
    """One of `NOISES`, optionally followed by "-colour", on scikit-image's pictures."""
    noise, _, colour = name.partition("-")
    rng = np.random.default_rng(7)

    def pairs(*pictures: Picture) -> Pairs:
        cleans = [to_bytes(picture if colour else 255 * color.rgb2gray(picture)) for picture in pictures]
        return [(clean, to_bytes(255 * NOISES[noise](clean / 255, rng))) for clean in cleans]

    test = data.chelsea()[20:276, 100:356], data.stereo_motorcycle()[0][100:356, 250:506]
    return Suite(name, pairs(data.astronaut(), data.coffee(), data.rocket()), pairs(*test))
