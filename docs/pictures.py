"""Remake the manual's pictures with the product itself: python docs/pictures.py [example] [microscope] [preview]

The preview's needs Chromium on PATH.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import denoise
from denoise.report.charts import sigma_chart
from denoise.shipped import SAMPLES

DOCS = Path(__file__).parent
OFFLINE = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


def example() -> None:
    """A picture before and after, and the σ curve of the model that denoised it."""
    model = denoise.calibrate(SAMPLES / "clean", SAMPLES / "noisy")
    noisy = np.asarray(Image.open(SAMPLES / "try/noisy/camera.png"))
    crop = np.s_[50:330, 120:400]
    Image.fromarray(np.hstack([noisy[crop], model.apply(noisy)[crop]])).save(DOCS / "example.png")
    sigma_chart(model.report, "distance").savefig(DOCS / "sigma.png", dpi=93)


def microscope() -> None:
    """One frame of the tutorial's series, before and after."""
    cell = np.asarray(Image.open(SAMPLES / "try/clean/cell.png")) / 255
    photons = 12 * cell * np.exp(-np.arange(24) / 60)[:, None, None]
    movie = (100 + 20 * np.random.default_rng(0).poisson(photons)).astype(np.uint16)
    result = denoise.calibrate(noisy=[movie], axes="TYX").apply(movie.astype(np.float32), axes="TYX", adapt=False)
    both = (np.hstack([movie[12], result[12]]) - 100) / (20 * photons.max())
    Image.fromarray(np.rint(255 * np.clip(both, 0, 1)).astype(np.uint8)).save(DOCS / "microscope.png")


def preview() -> None:
    """A preview's page, at a laptop's width."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(SAMPLES / "try/noisy/cat_colour.png", folder / "cat.png")
        subprocess.run([sys.executable, "-m", "denoise", "preview", "cat.png", "-m", "builtin"], cwd=folder, check=True)
        flags = ["--headless", "--disable-gpu", *OFFLINE.split(), f"--user-data-dir={folder / 'profile'}"]
        flags += ["--window-size=1100,1200", "--virtual-time-budget=5000", "--screenshot=page.png"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        page = (folder / "cat.preview.html").as_uri()
        subprocess.run(["chromium", *flags, page], cwd=folder, check=True, capture_output=True)
        top = Image.open(folder / "page.png").convert("RGB").crop((0, 0, 1100, 996))
        # Noise does not compress, so a palette keeps the file small.
        top.quantize(256, kmeans=1).save(DOCS / "preview.png", optimize=True)


if __name__ == "__main__":
    for make in (example, microscope, preview):
        if make.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            make()
