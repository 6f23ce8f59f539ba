"""Remake the sample images from scikit-image's free pictures: python sample_images/make.py"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage import color, data

from denoise.noise import simulate

HERE = Path(__file__).parent


def grey(name: str) -> NDArray[np.float64]:
    picture = getattr(data, name)()
    return np.asarray(color.rgb2gray(picture) if picture.ndim == 3 else picture / 255)


def save(picture: NDArray[np.float64], name: str) -> None:
    (HERE / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rint(picture.clip(0, 1) * 255).astype(np.uint8)).save(HERE / name, optimize=True)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for folder, names in (("", ("astronaut", "coffee", "coins", "rocket")), ("try/", ("camera", "chelsea"))):
        for name in names:
            save(grey(name), f"{folder}clean/{name}.png")
            save(simulate.book(grey(name), rng, 0.15, 0.15, 0.15), f"{folder}noisy/{name}.png")
    for name, clean, photons in (("cell", grey("cell"), 25), ("cat_colour", data.chelsea() / 255, 80)):
        save(clean, f"try/clean/{name}.png")
        save(simulate.poisson(clean, rng, photons, 0.01), f"try/noisy/{name}.png")
