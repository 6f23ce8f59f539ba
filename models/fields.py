"""Random numbers and blurs that the drawn scenes and the imaginary devices share."""

import cv2
import numpy as np
from pictures import Picture

SIDE = 256
Random = np.random.Generator

cv2.setNumThreads(0)


def between(rng: Random, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(picture: Picture, width: float, down: float | None = None) -> Picture:
    """A Gaussian blur, of another width `down` the columns if that is given."""
    widths = {"sigmaX": max(width, 0.05), "sigmaY": max(width if down is None else down, 0.05)}
    return cv2.GaussianBlur(picture.astype(np.float32, copy=False), (0, 0), **widths)


def normal(rng: Random, shape: tuple[int, ...] = (SIDE, SIDE)) -> Picture:
    return rng.standard_normal(shape, np.float32)


def field(rng: Random, width: float) -> Picture:
    """Smooth random values, (SIDE, SIDE), of about unit spread."""
    step = max(1, width / 2)
    count = int(np.ceil(SIDE / step)) + 12
    small = blur(normal(rng, (count, count)), width / step)[6:-6, 6:-6] * np.float32(3.5 * max(width / step, 0.29))
    return cv2.resize(small, None, fx=step, fy=step, interpolation=cv2.INTER_CUBIC)[:SIDE, :SIDE]


def step(values: Picture, sharpness: float) -> Picture:
    """From 0 to 1 as the values pass 0."""
    return 0.5 + 0.5 * np.tanh(values * np.float32(sharpness))
