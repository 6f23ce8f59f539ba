"""Record models of the installed format, with their outputs: python tests/models/make.py FOLDER [NAME...]

Run it once for each new format version. The folders of released versions never change.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

from scenery import TRAINING, bytes_of, noisy, pairs, peppered, picture, quick

SMALL = {"samples": 3000, "c": None, "sigma": None}
DEFECTS = np.random.default_rng(7).random((192, 192)) < 0.002


def defective(clean, seed=0):
    return np.where(DEFECTS, 255, noisy(0.6 * clean, 6, seed)).astype(np.uint8)


def hot(clean, seed=0):
    struck = np.random.default_rng(seed + 20).random(clean.shape) < 0.001
    return np.rint(np.random.default_rng(seed).normal(500 + 4 * clean, 12) + 2500 * struck).astype(np.uint16)


def random_valued(clean, seed=0, share=0.15):
    rng = np.random.default_rng(seed + 50)
    return np.where(rng.random(clean.shape) < share, rng.integers(0, 256, clean.shape), noisy(clean, 8, seed)).astype(
        "u1"
    )


def counted(clean, seed=0):
    return (100 + 30 * np.random.default_rng(seed).poisson(clean / 3)).astype(np.uint16)


def channels(clean, seed=0):
    return np.stack([noisy(clean, 5, seed), np.zeros(clean.shape, np.uint8), noisy(clean, 30, seed + 9)])


def series(clean, seed=0):
    """With noise that comes again in the next plane, so that there is something to learn."""
    noise = np.random.default_rng(seed).normal(0, 12, (5, *clean.shape))
    return bytes_of(clean + noise - np.roll(noise, (1, 1), (0, 2)))


def calibrated(noise, reference, **options):
    cleans = [picture(name) for name in TRAINING]
    return quick(
        [reference(c) for c in cleans], [noise(c, k + 1) for k, c in enumerate(cleans)], samples=3000, **options
    )


def with_holes(pixels):
    pixels = pixels.astype(np.float32)
    pixels[20:45, 30:70] = np.nan
    return pixels


GREY, COLOUR = picture(side=96), picture(colour=True, side=96)
# Each is a calibration and an input. Three axes that do not end in RGB are CYX.
CASES = {
    "svr": (lambda: quick(*pairs(peppered), samples=3000), peppered(GREY)),
    "mlp": (lambda: quick(*pairs(blur=0.7), method="mlp", hidden=(8, 4), c=None, sigma=None), noisy(GREY, blur=0.7)),
    "rbf": (lambda: quick(*pairs(), method="rbf", **SMALL | {"sigma": 1, "centres": 4}), noisy(GREY)),
    "best": (lambda: quick(*pairs(), method="mlp", effort="best", hidden=(8, 4), **SMALL), noisy(GREY)),
    "colour": (lambda: quick(*pairs(colour=True), samples=3000), noisy(COLOUR)),
    "book-svr": (lambda: quick(*pairs(), book=True, samples=200, c=None), noisy(GREY)),
    "book-mlp": (lambda: quick(*pairs(), book=True, method="mlp", hidden=8, **SMALL), noisy(GREY)),
    "book-rbf": (lambda: quick(*pairs(), book=True, method="rbf", **SMALL | {"sigma": 2, "centres": 20}), noisy(GREY)),
    "defects": (lambda: calibrated(defective, lambda c: bytes_of(0.6 * c)), defective(picture())),
    "hot": (lambda: calibrated(hot, lambda c: np.rint(500 + 4 * c).astype(np.uint16)), hot(GREY)),
    "random": (lambda: calibrated(random_valued, bytes_of), random_valued(GREY)),
    "few-random": (
        lambda: calibrated(lambda c, k: random_valued(c, k, 0.025), bytes_of),
        random_valued(GREY, 0, 0.025),
    ),
    "uint16": (lambda: calibrated(counted, lambda c: np.rint(100 + 10 * c).astype(np.uint16)), counted(GREY)),
    "holes": (lambda: calibrated(lambda c, k: noisy(c, seed=k).astype("f4"), np.float32), with_holes(noisy(GREY))),
    "channels": (lambda: calibrated(channels, lambda c: bytes_of(np.stack([c, 0 * c, c])), axes="CYX"), channels(GREY)),
    "colour-best": (lambda: quick(*pairs(colour=True), effort="best", samples=3000), noisy(COLOUR)),
    "colour-impulses": (lambda: quick(*pairs(peppered, colour=True), samples=3000), peppered(COLOUR)),
    "no-pilot": (lambda: quick(*pairs(), pilot=False, samples=3000), noisy(GREY)),
    "stack": (lambda: calibrated(series, lambda c: bytes_of(np.stack([c] * 5)), axes="TYX"), series(GREY)),
    "large": (lambda: quick(*pairs(), samples=3000), noisy(np.tile(GREY, (1, 18))[:80, :1701])),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in sys.argv[2:] or CASES:
        make, image = CASES[name]
        model = make()
        model.save(folder / f"{name}.npz")
        output = model.apply(image, adapt=False, axes={"channels": "CYX", "stack": "TYX"}.get(name))
        np.savez_compressed(folder / f"{name}-pixels.npz", input=image, output=output)
