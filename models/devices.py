"""Imaginary devices, whose noise the built-in model is trained on."""

from io import BytesIO

import numpy as np
from PIL import Image
from scenes import Picture, scene
from scipy.ndimage import convolve, gaussian_filter

from denoise.noise import simulate


def capture(rng: np.random.Generator, colour: bool, impulses: bool) -> tuple[Picture, Picture]:
    """A clean picture, and what some device makes of it. With `impulses`, many of its pixels are lost."""
    if impulses:
        clean = scene(rng, colour, microscope=rng.random() < 0.15)
        return clean, _rounded(_impulsive(clean, rng))
    kinds = (_perfect, _white, _photon_counter, _correlated, _camera)
    kind = kinds[rng.choice(5, p=(0.1, 0.17, 0.08, 0.12, 0.53) if colour else (0.1, 0.22, 0.26, 0.33, 0.09))]
    scientific = kind in (_photon_counter, _correlated) and not colour
    clean = scene(rng, colour, microscope=rng.random() < (0.85 if scientific else 0.1))
    noisy = kind(clean, rng)
    if kind is _camera or (kind is _perfect and rng.random() < 0.4):
        return clean, _compressed(noisy, rng) if rng.random() < 0.7 else _rounded(noisy)
    return clean, _rounded(noisy) if rng.random() < 0.75 else noisy.astype(np.float32)


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _blur(picture: Picture, width: float) -> Picture:
    blurred: Picture = gaussian_filter(picture, (width, width, 0))
    return blurred


def _rounded(picture: Picture) -> Picture:
    return (np.rint(picture.clip(0, 1) * 255) / 255).astype(np.float32)


def _perfect(clean: Picture, rng: np.random.Generator) -> Picture:
    return clean


def _white(clean: Picture, rng: np.random.Generator) -> Picture:
    level = _between(rng, 1.5, 70) / 255
    noisy = simulate.gaussian(clean, rng, level)
    if rng.random() < 0.15:  # faint stripes, from the read-out
        shape = (len(clean), 1, 1) if rng.random() < 0.5 else (1, len(clean), 1)
        noisy = noisy + rng.normal(size=shape) * level * rng.uniform(0.1, 0.5)
    return noisy


def _photon_counter(clean: Picture, rng: np.random.Generator) -> Picture:
    photons = _between(rng, 4, 800)
    if rng.random() < 0.4:  # a photomultiplier, whose pulses differ in size
        pulses = rng.gamma(rng.poisson(clean * photons) * 3.0, 1 / 3) / photons
        return simulate.gaussian(pulses, rng, rng.uniform(0, 0.2) / photons) + rng.uniform(0, 0.02)
    return simulate.poisson(clean, rng, photons, rng.choice([0, _between(rng, 0.2, 3)]) / photons)


def _correlated(clean: Picture, rng: np.random.Generator) -> Picture:
    width = rng.uniform(0.4, 1.0) if rng.random() < 0.75 else rng.uniform(1, 1.6)
    stretch = rng.uniform(0.4, 1) if rng.random() < 0.2 else 1
    noise = gaussian_filter(rng.standard_normal(clean.shape), (*rng.permutation([width, width * stretch]), 0))
    noise /= noise.std()
    if rng.random() < 0.5:
        coarse = _blur(rng.standard_normal(clean.shape), rng.uniform(1.5, 4))
        noise += rng.uniform(0, 0.35) * coarse / coarse.std() + rng.uniform(0, 0.4) * rng.normal(size=clean.shape)
    shot = rng.random() ** 2
    noisy: Picture = clean + noise * _between(rng, 2, 30) / 255 * np.sqrt(1 - shot + 2 * shot * clean)
    return noisy


def _camera(clean: Picture, rng: np.random.Generator) -> Picture:
    """Shot noise behind a Bayer filter, then demosaicing, colour, tone, noise reduction and sharpening."""
    light = np.broadcast_to(clean, (*clean.shape[:2], 3)) ** 2.2
    balance = np.array([rng.uniform(1.3, 2.4), 1, rng.uniform(1.3, 2.4)])
    photons = _between(rng, 30, 2500)
    spread = np.sqrt(light * balance / photons + (balance * rng.uniform(0.5, 4) / photons) ** 2)
    noise = _demosaiced(spread * rng.standard_normal(light.shape), rng)
    noise += rng.uniform(0, 0.8) * (noise - noise.mean(axis=2, keepdims=True))
    toe = _between(rng, 0.002, 0.02)
    noise *= (light + toe) ** (1 / 2.2 - 1) / 2.2 * (1 - rng.uniform(0, 0.8) * clean**2)

    luma = noise @ np.array([[0.3], [0.59], [0.11]])
    chroma = noise - luma
    if rng.random() < 0.75:
        chroma += rng.uniform(0.6, 1) * (_blur(chroma, _between(rng, 0.7, 4)) - chroma)
    if rng.random() < 0.7:
        luma += rng.uniform(0.6, 1) * (_blur(luma, rng.uniform(0.5, 1.6)) - luma)
    luma += rng.uniform(0, 0.8) * (luma - _blur(luma, 1.2))
    noisy: Picture = clean + luma + (chroma if clean.shape[2] == 3 else 0)
    return noisy


def _demosaiced(noise: Picture, rng: np.random.Generator) -> Picture:
    sites = np.zeros(noise.shape)
    sites[::2, ::2, 0] = sites[::2, 1::2, 1] = sites[1::2, ::2, 1] = sites[1::2, 1::2, 2] = 1
    tent = np.outer([1, 2, 1], [1, 2, 1])[..., None]
    bilinear = convolve(noise * sites, tent) / convolve(sites, tent)
    # Good demosaicing lends each site's detail to the other two channels.
    detail = ((noise - bilinear + bilinear - _blur(bilinear, 1.2)) * sites).sum(axis=2, keepdims=True)
    share = rng.uniform(0.2, 1)
    demosaiced: Picture = (1 - share) * bilinear + share * (_blur(bilinear, 1.2) + detail)
    return demosaiced


def _compressed(picture: Picture, rng: np.random.Generator) -> Picture:
    """Through JPEG. A picture that was cropped afterwards has its blocks off the grid."""
    shift = int(rng.integers(8)) * int(rng.random() < 0.4)
    pixels = np.pad(np.rint(picture.clip(0, 1) * 255).astype(np.uint8), ((shift, 0), (shift, 0), (0, 0)), "edge")
    file = BytesIO()
    if rng.random() < 0.35:
        settings = {}  # libjpeg's defaults, which most programs save with
    else:
        settings = {"quality": int(100 - 25 * rng.random() ** 2), "subsampling": int(rng.integers(3))}
    Image.fromarray(pixels.squeeze()).save(file, "JPEG", **settings)
    return (np.atleast_3d(np.asarray(Image.open(file)))[shift:, shift:] / 255).astype(np.float32)


def _impulsive(clean: Picture, rng: np.random.Generator) -> Picture:
    share = rng.uniform(0.04, 0.4)
    if rng.random() < 0.3:
        noisy = simulate.gaussian(clean, rng, _between(rng, 1, 25) / 255)
        return np.where(rng.random(clean.shape) < share * 0.7, rng.random(clean.shape), noisy)
    pepper = 0.5 if rng.random() < 0.7 else rng.random()
    level = rng.uniform(0, 50) / 255 * (rng.random() < 0.9)
    return simulate.book(clean, rng, level, share * pepper, share * (1 - pepper))
