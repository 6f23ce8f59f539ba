"""Time of the calls for seeing and steering, on small and large inputs, beside what each is built on.

python benchmarks/calls.py [--quick] [commands] [python]

It needs what speed.py does, and xarray.
"""

import argparse
import os
import tempfile
from functools import partial

import numpy as np
import tifffile
import xarray
from PIL import Image
from skimage import data
from skimage.restoration import estimate_sigma
from speed import DENOISE, picture, process, row, seconds

import denoise

SIZES = {"0.3 MP": (480, 640), "24 MP": (4000, 6000)}
QUICK_SIZES = {"small": (64, 96)}
PLANES = 16


def commands(label: str, size: tuple[int, int], quick: bool) -> None:
    """Each beside `apply` on the same file."""

    def timed(*arguments: object) -> tuple[float, float]:
        return process(DENOISE, *arguments, repeats=1 if quick else 3)

    Image.fromarray(picture(size, True)).save("photo.jpg", quality=95)
    applying = timed("apply", "photo.jpg", "--overwrite")[0]
    row(f"preview, {label}", *timed("preview", "photo.jpg", "--overwrite"), apply=applying)
    row(f"measure, {label}", *timed("measure", "photo.jpg"), apply=applying)
    row(f"apply --residual, {label}", *timed("apply", "photo.jpg", "--overwrite", "--residual"), apply=applying)

    Image.fromarray(picture(size, True, seed=1)).save("other.jpg", quality=95)
    evaluating = ("evaluate", "other.jpg", "photo.jpg", "-m", "builtin")
    row(f"evaluate, two models, {label}", *timed(*evaluating, "-m", "builtin"), one_model=timed(*evaluating)[0])

    plane = size[0] // 4, size[1] // 4  # so that the stack has as many pixels as the photo
    stack = np.array([picture(plane, False, seed) for seed in range(PLANES)])
    tifffile.imwrite("stack.tif", stack, imagej=True, metadata={"axes": "TYX"})
    applying = timed("apply", "stack.tif", "--overwrite")[0]
    row(f"preview, {PLANES} planes, {label} in all", *timed("preview", "stack.tif", "--overwrite"), apply=applying)


def python(label: str, size: tuple[int, int], quick: bool) -> None:
    """Each beside the plain call that it wraps, or beside another library's."""
    timed = partial(seconds, repeats=1 if quick else 3)
    noisy, other, model = picture(size, True), picture(size, True, seed=1), denoise.load("builtin")
    applying = timed(lambda: model.apply(noisy))
    labelled, first = xarray.DataArray(noisy, dims=("y", "x", "rgb")), np.ascontiguousarray(noisy.transpose(2, 0, 1))
    wrapped = {
        "denoise.apply": lambda: denoise.apply(noisy),
        "apply, xarray": lambda: denoise.apply(labelled),
        "apply, channel_axis=0": lambda: denoise.apply(first, channel_axis=0),
        "apply, progress": lambda: denoise.apply(noisy, progress=lambda share: None),
        "evaluate": lambda: denoise.evaluate(other, noisy),
    }
    for name, work in wrapped.items():
        row(f"{name}, {label}", timed(work), apply=applying)
    peer = timed(lambda: estimate_sigma(noisy, channel_axis=-1))
    row(f"estimate_noise, {label}", timed(lambda: denoise.estimate_noise(noisy)), estimate_sigma=peer)
    peer = timed(lambda: np.random.default_rng(0).poisson(noisy * (30 / 255)))
    row(f"simulate, {label}", timed(lambda: denoise.simulate(noisy, "poisson")), NumPy=peer)

    clean = np.pad(data.camera(), [(0, side) for side in size], "symmetric")[: size[0], : size[1]]
    images, settings = (
        [denoise.simulate(clean, "gaussian")],
        {"sigma": 1, "c": 0.001, "samples": 2000 if quick else None},
    )
    estimator = denoise.Denoiser(**settings)
    peer = seconds(lambda: denoise.calibrate([clean], images, **settings), repeats=1)
    row(f"Denoiser.fit, grey, {label}", seconds(lambda: estimator.fit(images, [clean]), repeats=1), calibrate=peer)
    peer = timed(lambda: estimator.model_.apply(images[0]))
    row(f"Denoiser.predict, grey, {label}", timed(lambda: estimator.predict(images)), apply=peer)
    row(f"Denoiser.score, grey, {label}", timed(lambda: estimator.score(images, [clean])), apply=peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help="commands or python; default: both")
    parser.add_argument("--quick", action="store_true", help="small pictures, only to see that it runs")
    arguments = parser.parse_args()
    sections = {"commands": commands, "python": python}
    print("| job | seconds | speed | peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in arguments.sections or sections:
            for label, size in (QUICK_SIZES if arguments.quick else SIZES).items():
                sections[name](label, size, arguments.quick)


if __name__ == "__main__":
    main()
