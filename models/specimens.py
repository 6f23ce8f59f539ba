"""Drawn specimens: what fluorescence microscopes and telescopes see, on a dark ground."""

import cv2
import numpy as np
from fields import SIDE, Random, between, blur, field, step
from pictures import Picture


def specimen(rng: Random) -> Picture:
    """One to three kinds of structure through one lens, with haze from out of focus. It is grey."""
    makers = (_nuclei, _fibres, _bundles, _tubules, _membranes, _puncta, _cytoplasm)
    cell = step(field(rng, rng.uniform(15, 45)) + rng.uniform(-0.6, 1.2), between(rng, 1.5, 20))
    picture = np.zeros((SIDE, SIDE), np.float32)
    for rank, index in enumerate(rng.choice(len(makers), rng.integers(1, 4), replace=False)):
        layer = makers[index](rng) * (cell if rng.random() < 0.6 else 1)
        picture += layer / (layer.max() + 1e-6) * (between(rng, 0.05, 1) if rank else 1)
    sharp, soft = (blur(picture, between(rng, 0.6, 2.6) * factor) for factor in (1, 2))
    picture = sharp + (soft - sharp) * step(field(rng, 30) - rng.uniform(0, 2), 1)
    picture += blur(picture, rng.uniform(3, 9)) * between(rng, 0.05, 2)
    picture /= np.quantile(picture[::2, ::2], 0.999) + 1e-6
    return picture + between(rng, 0.002, 0.4) * np.exp(rng.uniform(0, 0.4) * field(rng, 40))


def stars(rng: Random) -> Picture:
    """Points of all magnitudes, down to the narrowest that optics make."""
    sky = blur(_points(rng, between(rng, 2e-4, 1e-2), 1.5), between(rng, 0.45, 1.8))
    return sky / (sky.max() + 1e-6) + between(rng, 0.002, 0.1) * np.exp(rng.uniform(0, 0.5) * field(rng, 25))


def beads(rng: Random) -> Picture:
    """Spots that are all far brighter than their ground."""
    spots = blur(_points(rng, between(rng, 3e-4, 3e-3), 0.3), between(rng, 0.5, 2.5))
    return spots / spots.max() + np.float32(between(rng, 0.002, 0.05))


def _points(rng: Random, density: float, spread: float) -> Picture:
    count, points = 1 + rng.poisson(density * SIDE**2), np.zeros((SIDE, SIDE), np.float32)
    points[*rng.integers(SIDE, size=(2, count))] = rng.lognormal(0, spread, count)
    shift = np.float32([[1, 0, rng.random()], [0, 1, rng.random()]])
    return cv2.warpAffine(points, shift, (SIDE, SIDE)) if rng.random() < 0.7 else points


def _puncta(rng: Random) -> Picture:
    return blur(_points(rng, between(rng, 3e-4, 3e-2), rng.uniform(0.2, 0.9)), between(rng, 0.3, 2))


def _texture(rng: Random) -> Picture:
    return np.exp(sum(rng.uniform(0, 0.3) * field(rng, width * rng.uniform(0.7, 1.4)) for width in (1, 2.5, 7)))


def _cytoplasm(rng: Random) -> Picture:
    return _texture(rng) * step(field(rng, rng.uniform(5, 25)) + rng.uniform(-1, 1), between(rng, 1, 10))


def _nuclei(rng: Random) -> Picture:
    canvas, size = np.zeros((SIDE, SIDE), np.uint8), between(rng, 4, 35)
    for _ in range(1 + int(between(rng, 0.02, 0.25) * (SIDE / size) ** 2)):
        axes = 2 * size * rng.uniform(0.6, 1.2, 2)
        cv2.ellipse(canvas, (rng.uniform(0, SIDE, 2), axes, rng.uniform(0, 180)), rng.uniform(70, 255), -1, cv2.LINE_AA)
    spots = blur(_points(rng, between(rng, 1e-3, 2e-2), 0.5), between(rng, 0.8, 2.5))
    return canvas * (_texture(rng) + rng.uniform(0, 2) * spots / spots.max())


def _curves(rng: Random, count: int, length: float, wander: float, disorder: float, thickness: int) -> Picture:
    """Random walks that set out along a smooth field of directions."""
    starts = rng.uniform(0, SIDE - 1, (count, 2))
    flow = rng.uniform(0, np.pi) + 0.5 * field(rng, 50)[*starts.astype(int).T] + disorder * rng.normal(size=count)
    angles = flow[:, None] + np.cumsum(wander * rng.normal(size=(count, 12)), axis=1)
    strides = np.stack([np.cos(angles), np.sin(angles)], axis=2) * rng.exponential(length / 12, (count, 1, 1))
    paths = np.cumsum(strides, axis=1)
    paths = np.rint(16 * (starts[:, None] + paths - paths[:, 6:7])).astype(np.int32)
    total = np.zeros((SIDE, SIDE), np.float32)
    for group in np.array_split(paths, min(count, 8)):
        canvas = np.zeros((SIDE, SIDE), np.uint8)
        cv2.polylines(canvas, list(group), False, 255, int(rng.integers(1, thickness + 1)), cv2.LINE_AA, 4)
        total += canvas * np.float32(rng.lognormal(0, 0.6))
    return total * np.exp(rng.uniform(0, 0.4) * field(rng, rng.uniform(2, 10)))


def _fibres(rng: Random) -> Picture:
    count, wander, disorder = int(between(rng, 10, 900)), between(rng, 0.01, 0.2), between(rng, 0.03, 2)
    return _curves(rng, count, between(rng, 30, 200), wander, disorder, 2)


def _bundles(rng: Random) -> Picture:
    """Fibres so dense and so alike in direction that they are a fine texture, as actin and collagen are."""
    total, count = np.zeros((SIDE, SIDE), np.float32), int(between(rng, 300, 2500))
    for _ in range(rng.integers(1, 3)):
        fibres = _curves(rng, count, between(rng, 25, 120), between(rng, 0.01, 0.08), between(rng, 0.03, 0.4), 2)
        total += fibres * step(field(rng, 40) + rng.uniform(-0.3, 1.5), 2)
    return total + rng.uniform(0, 1.5) * blur(total, 12)


def _tubules(rng: Random) -> Picture:
    return _curves(rng, int(between(rng, 80, 1500)), between(rng, 4, 25), 0.4, 2, 3)


def _membranes(rng: Random) -> Picture:
    """The walls between cells that grew from random seeds, or the contours of a random field."""
    if rng.random() < 0.3:
        return np.exp(-((field(rng, rng.uniform(3, 12)) * rng.uniform(4, 15)) ** 2)) * _texture(rng)
    seeds = (_points(rng, between(rng, 3e-4, 5e-3), 0) == 0).astype(np.uint8)
    cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)[1].astype(np.float32)
    rows, columns = np.indices(cells.shape, np.float32) + [rng.uniform(0.5, 4) * field(rng, 7) for _ in range(2)]
    cells = cv2.remap(cells, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    walls = cv2.dilate(cells, np.ones((2, 2))) != cv2.erode(cells, np.ones((2, 2)))
    return walls * _texture(rng) * np.exp(0.5 * field(rng, 12))
