"""Imaginary devices. Each gives a clean picture and a noisy one; the clean one is the mean of such noisy ones."""

import cv2
import numpy as np
from fields import SIDE, Random, between, blur, normal
from pictures import Picture
from scipy.special import ndtr

from denoise.noise import simulate

Pair = tuple[Picture, Picture]
BAND_LIMITED, COUNTED = 0.3, 0.6  # of correlated noise
COMPRESSED = 0.7  # of cameras' pictures


def rounded(picture: Picture) -> Picture:
    return np.rint(picture.clip(0, 1) * 255) / np.float32(255)


def _clipped(clean: Picture, noisy: Picture, level: Picture | float) -> Pair:
    """To 8 bits. Near black and white that moves the mean, by what is known of a clipped Gaussian."""

    def above_zero(mean: Picture) -> Picture:
        return mean * ndtr(mean / level) + level * 0.3989 * np.exp(-0.5 * (mean / level) ** 2)

    return (above_zero(clean) - above_zero(clean - 1)).astype(np.float32), rounded(noisy)


def white(clean: Picture, rng: Random, level: float) -> Pair:
    noisy = clean + level * normal(rng, clean.shape)
    return _clipped(clean, noisy, level) if rng.random() < 0.7 else (clean, noisy)


def photon_counter(clean: Picture, rng: Random, photons: float) -> Pair:
    """Shot noise: bare counts, a photomultiplier whose pulses differ and trail along the row, or a camera."""
    counts, kind = rng.poisson(clean * photons).astype(np.float32), rng.random()
    if kind < 0.45:
        shape = between(rng, 1.5, 12)
        counts = rng.gamma(counts * shape, 1 / shape).astype(np.float32) + between(rng, 0.01, 0.3) * normal(
            rng, clean.shape
        )
        trail = between(rng, 0.01, 0.5)
        counts, clean = ((side + trail * np.roll(side, 1, axis=1)) / (1 + trail) for side in (counts, clean))
    elif kind < 0.8:
        counts += between(rng, 0.3, 4) * normal(rng, clean.shape)
    noisy = counts / np.float32(photons)
    if photons > 3 and rng.random() < 0.3:  # it saturates
        top, level = np.float32(rng.uniform(0.7, 1.2)), np.sqrt(clean / photons + 1e-9)
        lost = (clean - top) * ndtr((clean - top) / level) + level * 0.3989 * np.exp(
            -0.5 * ((clean - top) / level) ** 2
        )
        return (clean - lost).astype(np.float32), np.minimum(noisy, top)
    return clean, noisy


def correlated(clean: Picture, rng: Random, level: float) -> Pair:
    """Noise that was blurred, interpolated, sharpened or read out in stripes, and may grow with brightness."""
    counted = rng.random() < COUNTED
    shot = 1 - rng.random() ** 2 / 2 if counted else rng.random()
    spread = level * np.sqrt(1 - shot + shot * clean / (clean.mean() + 0.02))
    # Before it was smoothed, the noise of few photons was skewed. What is left of that looks like faint spots.
    photons = ((clean.clip(0) + 0.02) / spread) ** 2 / between(rng, 1.5, 8) + 0.05

    def white_noise(light: Picture) -> Picture:
        return (
            ((rng.poisson(light) - light) / np.sqrt(light)).astype(np.float32) if counted else normal(rng, light.shape)
        )

    noise, kind = white_noise(photons), rng.random()
    if rng.random() < BAND_LIMITED:
        noise, kind = _band_limited(noise, rng), 0
    elif kind < 0.45:
        width = between(rng, 0.4, 1.3)
        noise = blur(noise, *rng.permutation([width, width * (rng.random() if rng.random() < 0.35 else 1)]))
    elif kind < 0.65:
        count = int(SIDE / rng.uniform(1.2, 2.5))
        way = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4]))
        noise = cv2.resize(white_noise(cv2.resize(photons, (count, count))), (SIDE, SIDE), interpolation=way)
    elif kind < 0.85:
        planes = _demosaiced(white_noise(np.atleast_3d(photons) * np.ones(3, np.float32)), rng)
        noise = planes if clean.ndim == 3 else planes @ rng.dirichlet((0.5, 0.5, 0.5)).astype(np.float32)
    if rng.random() < 0.25:
        noise += rng.uniform(0, 1.2) * (noise - blur(noise, rng.uniform(0.8, 2)))
    noise /= noise.std()
    if rng.random() < 0.4:
        coarse = blur(normal(rng, clean.shape), rng.uniform(1.2, 4))
        noise += rng.uniform(0, 0.35) * coarse / coarse.std() + rng.uniform(0, 0.4) * normal(rng, clean.shape)
    if kind >= 0.85 or rng.random() < 0.05:
        lines = between(rng, 0.1, 0.7) * normal(rng, (SIDE, 1, 1)[: clean.ndim])
        noise += lines if rng.random() < 0.5 else lines.swapaxes(0, 1)
    noisy = clean + noise * spread / noise.std()
    return _clipped(clean, noisy, spread) if rng.random() < 0.6 and clean.max() <= 1 else (clean, noisy)


def _band_limited(noise: Picture, rng: Random) -> Picture:
    """With a spectrum that ends abruptly and may have a hump, which a level and a grain do not tell the pilot."""
    down, across = np.abs(np.fft.fftfreq(SIDE))[:, None], np.fft.rfftfreq(SIDE)
    power = between(rng, 2, 8)
    radius = (down**power + across**power) ** (1 / power) / rng.uniform(0.14, 0.42)
    gains = (1 + radius ** between(rng, 3, 16)) ** -0.5 * np.exp(rng.uniform(-0.6, 0.7) * np.minimum(radius, 1) ** 2)
    gains += between(rng, 0.005, 0.2) + 2.5 * rng.random() ** 2 * np.exp(-radius / between(rng, 0.05, 0.5))
    spectrum = np.fft.rfft2(noise, axes=(0, 1)) * gains.reshape(*gains.shape, *[1] * (noise.ndim - 2))
    return np.fft.irfft2(spectrum, noise.shape[:2], axes=(0, 1)).astype(np.float32)


def camera(clean: Picture, rng: Random, photons: float) -> Pair:
    """Shot noise behind a Bayer filter, then demosaicing, colour, tone, noise reduction and sharpening."""
    light = clean**2.2
    balance = np.float32([rng.uniform(1.3, 2.4), 1, rng.uniform(1.3, 2.4)])
    spread = np.sqrt(light * balance / photons + (balance * rng.uniform(0.5, 4) / photons) ** 2)
    noise = _demosaiced(spread * normal(rng, light.shape), rng)
    noise += rng.uniform(0, 0.8) * (noise - noise.mean(axis=2, keepdims=True))
    noise *= (light + between(rng, 0.002, 0.02)) ** (1 / 2.2 - 1) / 2.2 * (1 - rng.uniform(0, 0.8) * clean**2)

    weights = np.float32([0.3, 0.59, 0.11])
    luma = noise @ weights
    chroma = noise - luma[..., None]
    if rng.random() < 0.8:
        chroma += rng.uniform(0.7, 1) * (blur(chroma, between(rng, 0.7, 5)) - chroma)
    if rng.random() < 0.75:
        amount = rng.uniform(0.6, 1)
        if rng.random() < 0.5:  # the camera spares edges, and the noise on them
            seen = blur(clean @ weights + luma, 1)
            amount = amount / (
                1 + blur(np.abs(seen - blur(seen, 1.5)), 1) ** 2 / (between(rng, 0.5, 2) * luma.std()) ** 2
            )
        luma += amount * (blur(luma, rng.uniform(0.5, 1.6)) - luma)
    luma += rng.uniform(0, 1) * (luma - blur(luma, rng.uniform(1, 2)))
    return clean, rounded(clean + luma[..., None] + chroma)


def _demosaiced(noise: Picture, rng: Random) -> Picture:
    sites = np.zeros(noise.shape, np.float32)
    sites[::2, ::2, 0] = sites[::2, 1::2, 1] = sites[1::2, ::2, 1] = sites[1::2, 1::2, 2] = 1
    tent = np.float32([1, 2, 1])
    bilinear = cv2.sepFilter2D(noise * sites, -1, tent, tent) / cv2.sepFilter2D(sites, -1, tent, tent)
    # Good demosaicing lends each site's detail to the other two channels.
    smooth = blur(bilinear, 1.2)
    detail = ((noise - smooth) * sites).sum(axis=2, keepdims=True)
    share = rng.random()
    return (1 - share) * bilinear + share * (smooth + detail)


def compressed(picture: Picture, rng: Random) -> Picture:
    """Through JPEG. A picture that was cropped afterwards has its blocks off the grid."""
    shift = int(rng.integers(8)) if rng.random() < 0.6 else 0
    pixels = cv2.copyMakeBorder(
        np.rint(picture.clip(0, 1) * 255).astype(np.uint8), shift, 0, shift, 0, cv2.BORDER_REFLECT
    )
    # Most programs save with 75, pictures on the web have less, and cameras more.
    quality = int(rng.choice([75, rng.uniform(50, 90), 100 - 20 * rng.random() ** 2], p=(0.22, 0.15, 0.63)))
    sampling = int(rng.choice([0x111111, 0x211111, 0x221111]))
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    order = slice(None, None, -1 if picture.ndim == 3 else 1)  # OpenCV's colours are blue first
    decoded = cv2.imdecode(cv2.imencode(".jpg", pixels[..., order], settings)[1], cv2.IMREAD_UNCHANGED)
    return decoded[..., order][shift:, shift:] / np.float32(255)


def impulsive(clean: Picture, rng: Random) -> tuple[Picture, dict[str, float]]:
    """A noisy picture that has lost many of its pixels, and the shares of each kind of impulse."""
    share = rng.uniform(0.045, 0.42)
    if rng.random() < 0.2:
        noisy = simulate.gaussian(clean, rng, between(rng, 2, 25) / 255)
        noisy = np.where(rng.random(clean.shape) < 0.04 + share / 2, rng.random(clean.shape, np.float32), noisy)
        return rounded(noisy), {"random": 0.04 + share / 2}
    pepper = share * (0.5 if rng.random() < 0.7 else rng.random())
    level = rng.uniform(1, 55) / 255
    return rounded(simulate.book(clean, rng, level, pepper, share - pepper)), {"pepper": pepper, "salt": share - pepper}
