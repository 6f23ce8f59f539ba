"""Pictures, noise and the command, for the tests."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import color, data

import denoise

COMMAND = str(Path(sys.executable).with_name("denoise"))
ROOT = Path(__file__).parent.parent
TRAINING = ("astronaut", "coffee", "rocket")
_CORNERS = {"astronaut": (30, 120), "coffee": (60, 180), "rocket": (170, 200), "chelsea": (40, 120)}


@cache
def picture(name="chelsea", colour=False, side=192):
    """Floats from 0 to 255."""
    top, left = _CORNERS.get(name, (70, 150))
    pixels = getattr(data, name)()[top : top + side, left : left + side]
    pixels = pixels.astype(float) if colour or pixels.ndim == 2 else color.rgb2gray(pixels) * 255
    pixels.flags.writeable = False
    return pixels


def bytes_of(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def noisy(clean, level=25, seed=0, blur=0):
    noise = np.random.default_rng(seed).standard_normal(clean.shape)
    noise = gaussian_filter(noise, (blur, blur, 0)[: clean.ndim])
    return bytes_of(clean + level * noise / noise.std())


def peppered(clean, seed=0, level=38, share=0.15):
    pixels, chance = noisy(clean, level, seed), np.random.default_rng(seed + 99).random(clean.shape)
    return np.where(chance < share, 0, np.where(chance > 1 - share, 255, pixels)).astype(np.uint8)


def pairs(noise=noisy, colour=False, **options):
    cleans = [picture(name, colour) for name in TRAINING]
    return [bytes_of(c) for c in cleans], [noise(c, seed=k + 1, **options) for k, c in enumerate(cleans)]


def quick(clean=None, noisy=None, **options):
    """A calibration without a search, on few samples."""
    return denoise.calibrate(clean, noisy, **({"sigma": 1, "c": 0.0001, "samples": 20_000} | options))


def psnr(clean, other, peak=255):
    return 10 * np.log10(peak**2 / np.mean((np.asarray(other, float) - clean) ** 2))


def gain(clean, noisy, result, where=...):
    """How many dB nearer the truth the result is."""
    return psnr(clean[where], result[where]) - psnr(clean[where], noisy[where])


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def load(path):
    return np.asarray(Image.open(path))


def save_pairs(folder, clean, noisy):
    for side, images in (("clean", clean), ("noisy", noisy)):
        for k, pixels in enumerate(images):
            save(folder / side / f"{k}.png", pixels)
    return folder / "clean", folder / "noisy"


def run(*arguments, cwd=None, status=0, env=None, **options):
    """Run the real command, and check its exit status and that it shows no traceback."""
    environment = {name: value for name, value in os.environ.items() if name != "DENOISE_MODEL"} | (env or {})
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], cwd=cwd, env=environment, capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    assert "Warning" not in done.stderr
    return done
