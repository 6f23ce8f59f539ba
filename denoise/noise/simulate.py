"""Synthetic noise on pictures scaled to [0, 1]. Nothing here clips, except where the book does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def gaussian(clean: NDArray[Any], rng: np.random.Generator, level: float) -> NDArray[Any]:
    """y = x + N(0, level²)."""
    noisy: NDArray[Any] = clean + level * rng.standard_normal(clean.shape, np.float32)
    return noisy


def poisson(clean: NDArray[Any], rng: np.random.Generator, photons: float, level: float) -> NDArray[Any]:
    """y = Poisson(photons · x) / photons + N(0, level²): shot noise, and read noise."""
    counts = rng.poisson(np.nan_to_num(clean, posinf=0).clip(0) * photons)
    return gaussian(np.where(np.isfinite(clean), counts / photons, clean), rng, level)


def book(clean: NDArray[Any], rng: np.random.Generator, level: float, pepper: float, salt: float) -> NDArray[Any]:
    """y = x + N(0, level²), clipped; then for uniform u, 0 if u < pepper and 1 if u > 1 - salt."""
    noisy = gaussian(clean, rng, level).clip(0, 1)
    chance = rng.random(clean.shape, np.float32)
    noisy[chance < pepper] = 0
    noisy[chance > 1 - salt] = 1
    return noisy
