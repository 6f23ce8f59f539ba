"""Clean pictures to train the built-in model on: scikit-image's free photographs, and drawn ones."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from skimage import data
from skimage.restoration import denoise_nl_means

Picture = NDArray[np.float32]  # (SIDE, SIDE, 3), from 0 to 1
SIDE = 256

# All are free to use; README.md has the credits.
_COLOUR = ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "immunohistochemistry", "retina")
_GREY = ("brick", "grass", "gravel", "camera", "cell", "clock", "coins", "text")


def scene(rng: np.random.Generator, colour: bool, microscope: bool) -> Picture:
    """A random picture, more likely a specimen if it is for a `microscope`. Unless `colour`, it has one channel."""
    makers = (_photograph, _leaves, _specimen, _page)
    picture = makers[rng.choice(4, p=(0.3, 0.05, 0.63, 0.02) if microscope else (0.68, 0.19, 0.06, 0.07))](rng)
    if not microscope and rng.random() < 0.3:
        picture = picture * _fabric(rng)
    if not colour:
        picture = picture @ rng.dirichlet((2, 4, 1))[:, None]
    if rng.random() < 0.5:  # darker or paler, sometimes to the point of clipping
        picture = picture.clip(0, 1) ** rng.uniform(0.7, 1.8) * rng.uniform(0.4, 1.25)
    return np.ascontiguousarray(picture.clip(0, 1), np.float32)


def _fabric(rng: np.random.Generator) -> Picture:
    """A fine texture, which looks like noise but covers only part of the picture, and unevenly."""
    where = (_field(rng, 25) + rng.uniform(-0.3, 1.3)).clip(0, 1.5)
    texture: Picture = 1 + rng.uniform(0.02, 0.14) * where * _field(rng, rng.uniform(0.6, 2))
    return texture


@cache
def _original(name: str, polished: bool) -> list[Image.Image]:
    """A photograph's three channels. Polishing takes out its own grain, which would pass for detail."""
    pixels = np.asarray(Image.fromarray(getattr(data, name)()).convert("RGB"), np.float32)
    if polished:
        pixels = gaussian_filter(denoise_nl_means(pixels, 5, 5, h=3.5, channel_axis=2), (0.5, 0.5, 0))
    return [Image.fromarray(channel) for channel in pixels.transpose(2, 0, 1)]


def _floats(channels: Sequence[Image.Image], box: tuple[float, float, float, float] | None = None) -> Picture:
    bands = (band.convert("F").resize((SIDE, SIDE), Image.Resampling.LANCZOS, box) for band in channels)
    return np.stack([np.asarray(band) for band in bands], axis=2) / np.float32(255)


def _photograph(rng: np.random.Generator) -> Picture:
    """Shrinking a photograph removes its own noise; enlarging gives the softness of a full-size one."""
    names = _COLOUR[:4] * 3 + _COLOUR[4:] + _GREY + ("camera",)
    name = names[rng.integers(len(names))]
    side = SIDE * np.exp(rng.uniform(-1.3, 1))
    channels = _original(name, side < SIDE)
    side = min(*channels[0].size, side)
    left, top = (rng.uniform(0, size - side) for size in channels[0].size)
    picture = np.rot90(_floats(channels, (left, top, left + side, top + side)), rng.integers(4))
    if name in _GREY:
        picture = picture * rng.uniform(0.6, 1.1, 3)
    return picture[..., rng.permutation(3)] if rng.random() < 0.4 else picture


def _field(rng: np.random.Generator, width: float) -> Picture:
    """Smooth random values of unit spread."""
    field: Picture = gaussian_filter(rng.standard_normal((SIDE, SIDE)), width, mode="wrap")[..., None]
    return field / field.std()


def _leaves(rng: np.random.Generator) -> Picture:
    """Overlapping shapes of all sizes, which have the edges and the statistics of photographs."""
    image = Image.new("RGB", (2 * SIDE, 2 * SIDE), "grey")
    draw, tint, contrast = ImageDraw.Draw(image), rng.uniform(60, 180, 3), rng.uniform(15, 70)
    for radius in np.sort(rng.uniform(0.002, 1, rng.integers(10, 400)) ** -0.7 * 5)[::-1]:
        x, y = rng.uniform(0, 2 * SIDE, 2)
        fill = tuple((tint + contrast * (rng.normal() + 0.4 * rng.normal(size=3))).clip(0, 255).astype(int))
        if rng.random() < 0.4:
            draw.circle((x, y), radius, fill)
        else:
            dx, dy = rng.normal(size=2) * radius * 4
            draw.line((x - dx, y - dy, x + dx, y + dy), fill, int(1 + radius * rng.random() ** 2))
    shaded = _floats(image.split()) * (1 + 0.12 * _field(rng, 20) + rng.uniform(0, 0.02) * _field(rng, 1.5))
    blurred: Picture = gaussian_filter(shaded, (*[rng.uniform(0, 1.2)] * 2, 0))
    return blurred


def _specimen(rng: np.random.Generator) -> Picture:
    """Fluorescence, or a night sky: cells, filaments and points on a dark ground."""
    cells = 1 / (1 + np.exp(-(_field(rng, rng.uniform(6, 25)) - rng.uniform(-0.5, 1.5)) * rng.uniform(3, 20)))
    body = cells * np.exp(rng.uniform(0.05, 0.5) * _field(rng, rng.uniform(1, 4)))
    filaments = np.exp(-((_field(rng, rng.uniform(3, 12)) * rng.uniform(5, 20)) ** 2)) * cells
    points = (rng.random((SIDE, SIDE, 1)) < 10 ** rng.uniform(-3.5, -2)) * rng.lognormal(2, 0.8, (SIDE, SIDE, 1))
    haze = np.exp(0.5 * _field(rng, rng.uniform(8, 30))) * 0.3
    layers = np.concatenate([body, filaments, points, haze], axis=2) * rng.random(4) ** 2 * 0.6
    picture = layers @ rng.uniform(0.3, 1, (4, 3)) + rng.uniform(0, 0.1)
    blurred: Picture = gaussian_filter(picture, (*[rng.uniform(0.7, 2.2)] * 2, 0))
    return blurred


def _page(rng: np.random.Generator) -> Picture:
    """Text and rules, smooth or made of whole pixels."""
    paper, ink = (255, 0) if rng.random() < 0.5 else (int(rng.uniform(180, 250)), int(rng.uniform(0, 70)))
    if rng.random() < 0.2:
        paper, ink = ink, paper
    image = Image.new("RGB", (SIDE, SIDE), (paper,) * 3)
    draw, size = ImageDraw.Draw(image), int(rng.integers(9, 28))
    draw.fontmode = "1" if rng.random() < 0.3 else "L"
    letters = list("abcdefghijklmnopqrstuvwxyzAEHT0123.,       ")
    for top in range(int(rng.integers(30)), SIDE, int(size * rng.uniform(1.1, 2.2))):
        draw.text(
            (rng.integers(20), top),
            "".join(rng.choice(letters, 70)),
            (ink,) * 3,
            ImageFont.load_default(size),
        )
    for _ in range(rng.integers(8)):
        draw.line(rng.integers(0, SIDE, 4).tolist(), (ink,) * 3, int(rng.integers(1, 3)))
    return _floats(image.split())
