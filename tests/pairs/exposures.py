"""Scenes, noises and movements for the tests of pairs, and ways to look at a data set."""

import numpy as np
from scenery import bytes_of, noisy, peppered, picture
from scipy import ndimage
from skimage import data

from denoise.pairs.dataset import gather
from denoise.pairs.sources import burst_sources, pair_sources

CAMERA = picture("camera", side=320)
GRAVEL = data.gravel()[:320, :320].astype(float)
COLOUR = picture("astronaut", colour=True, side=256)


def photons(scene, mean, seed=0):
    return np.random.default_rng(seed).poisson(scene * (mean / scene.mean())).astype(np.uint16)


NOISES = {
    "light": lambda scene, seed: noisy(scene, 3, seed),
    "heavy": lambda scene, seed: noisy(scene, 50, seed),
    "correlated": lambda scene, seed: noisy(scene, 15, seed, blur=3),
    "impulses": peppered,
    "banding": lambda scene, seed: noisy(
        scene + np.random.default_rng(seed + 9).normal(0, 6, (len(scene), 1)), 6, seed
    ),
    "dim": lambda scene, seed: photons(scene, 0.02, seed),
}


def moved(scene, degrees=0, zoom=1, barrel=0, shift=0j, mode="reflect"):
    """The scene as a device sees it after it has moved."""
    rows, columns = np.indices(scene.shape)
    centre = complex(scene.shape[1] - 1, scene.shape[0] - 1) / 2
    z = columns + 1j * rows - centre - shift
    seen = centre + z * (1 + barrel * np.abs(z / centre) ** 2) / (zoom * np.exp(1j * np.radians(degrees)))
    return ndimage.map_coordinates(scene, [seen.imag, seen.real], mode=mode)


def with_object(scene, left, patch=GRAVEL[:100, :100]):
    scene = scene.copy()
    scene[100 : 100 + len(patch), left : left + patch.shape[1]] = patch
    return scene


def pair(clean, image, axes=None):
    reference = bytes_of(clean) if clean.dtype == float else clean
    return gather(pair_sources([reference], [image], axes), lambda: None)


def burst(frames, axes=None):
    return gather(burst_sources([frames], axes), lambda: None)


def region(crop, image):
    """The part of a whole image that a crop covers."""
    (top, left), (height, width) = crop.origin, crop.noisy.shape[:2]
    return np.atleast_3d(image)[top : top + height, left : left + width]


def error(crops, truth):
    """The root mean square distance of the references from the truth."""
    return np.sqrt(np.mean(np.concatenate([(crop.clean - region(crop, truth)).ravel() ** 2 for crop in crops])))


def covered(crops, shape):
    """How many crops hold each pixel."""
    counts = np.zeros((*shape[:2], 1), int)
    for crop in crops:
        region(crop, counts)[...] += 1
    return counts[..., 0]
