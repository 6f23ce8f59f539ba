"""The free photographs and micrographs that the shipped networks are trained on. README.md credits them."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage import data

Picture = NDArray[np.float32]  # (H, W, 3) or (H, W), from 0 to 1

LOSSLESS = ("gb82-image-set/png/*.png", "codec-corpus/clic2025/*/*.png", "libjxl-testdata/*_srgb8.png")
# The other Lomiri wallpapers are under a share-alike licence.
LOMIRI = ("*Aitzol*", "*freespace*", "seeding*", "umang*", "Wine*")
COMPRESSED = (
    "budgie-backgrounds/backgrounds/*.jpg",
    "pop-wallpapers/original/*.jpg",
    "elementary-wallpapers/backgrounds/[A-Z]*.jpg",
    *(f"lomiri-wallpapers/{name}.jpg" for name in LOMIRI),
)
SCREENS = ("gb82-image-set/sc-png/*.png",)
MICROGRAPHS = ("kaggle-dsbowl-2018-dataset-fixes/stage1_train/*/images/*.png",)
CELLS = ("cpjump1/**/*-ch[1-5]*.tiff",)  # the other channels are bright-field
VALIDATION_EVERY = 12


@dataclass(frozen=True)
class Pictures:
    """Each photograph at several sizes, the largest first. Shrinking takes out a picture's own noise."""

    photographs: list[list[NDArray[np.float16]]]
    screens: list[NDArray[np.float16]]
    micrographs: list[NDArray[np.float16]]
    cells: list[NDArray[np.float16]]  # grey, and nearly free of noise at their full size


def load(folder: Path | None, validation: bool = False) -> Pictures:
    """The pictures for training, or the others. With no folder, two from scikit-image stand in, for a trial run."""
    if folder is None:
        photograph, cell = (picture.astype(np.float16) / 255 for picture in (data.astronaut(), data.cell()))
        return Pictures([[photograph]], [photograph], [np.dstack([cell] * 3)], [cell])

    def paths(patterns: tuple[str, ...]) -> list[Path]:
        found = sorted(path for pattern in patterns for path in folder.glob(pattern))
        return [path for k, path in enumerate(found) if (k % VALIDATION_EVERY == 5) == validation]

    photographs = [_sizes(path, (1, 1.5, 2, 3, 4.5)) for path in paths(LOSSLESS)]
    photographs += [_sizes(path, (2.2, 3, 4.2, 6, 8)) for path in paths(COMPRESSED)]
    screens = [size for path in paths(SCREENS) for size in _sizes(path, (1, 2))]
    micrographs = [size for path in paths(MICROGRAPHS) for size in _sizes(path, (2,), least=100)]
    cells = [(cv2.imread(str(path), cv2.IMREAD_UNCHANGED) / 65535).astype(np.float16) for path in paths(CELLS)]
    return Pictures([sizes for sizes in photographs if sizes], screens, micrographs, cells)


def _sizes(path: Path, divisors: tuple[float, ...], least: int = 260) -> list[NDArray[np.float16]]:
    pixels = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB).astype(np.float32) / 255
    sizes = []
    for divisor in (d for d in divisors if min(pixels.shape[:2]) / d >= least):
        small = cv2.resize(pixels, None, fx=1 / divisor, fy=1 / divisor, interpolation=cv2.INTER_AREA)
        sizes.append(small.astype(np.float16))
    return sizes
