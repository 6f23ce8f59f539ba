"""Stacks beside BM4D and a 3-D Gaussian, and what denoising does to measurements. It needs: pip install ".[peers]"

python benchmarks/stacks.py            stacks made here
python benchmarks/stacks.py FOLDER     each FOLDER/NAME/{clean,noisy}.tif
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import bm4d
import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import ndimage
from skimage import data

import denoise

Stack = NDArray[np.floating]
BACKGROUND = 10  # photons
BUILTIN = denoise.load("builtin")


def spots(
    rng: np.random.Generator, planes: int, side: int, peak: float, depth: float
) -> tuple[Stack, NDArray[np.bool_]]:
    """Spots 3 pixels wide on a grid, each at a random depth, and their centres."""
    centres = np.zeros((planes, side, side), bool)
    for y, x in product(range(10, side - 9, 20), repeat=2):
        centres[rng.integers(planes // 4, planes - planes // 4), y, x] = True
    light = ndimage.gaussian_filter(centres * 1.0, (depth, 1.3, 1.3))
    return light * peak / light.max(), centres


def made(side: int) -> Iterator[tuple[str, Stack, Stack, str]]:
    rng, scene = np.random.default_rng(0), data.camera() * 1.0
    pan = np.stack([ndimage.shift(scene, (-0.3 * t, -0.7 * t))[100 : 100 + side, 180 : 180 + side] for t in range(16)])
    yield "pan", pan, rng.normal(pan, 20), "TYX"
    cells = BACKGROUND * (1 + 3 * (ndimage.gaussian_filter(rng.normal(size=(16, side, side)), (2.5, 5, 5)) > 0.01))
    cells = ndimage.gaussian_filter(cells + spots(rng, 16, side, 60, 1)[0], 1)
    yield "cells", cells, rng.poisson(cells) * 1.0, "ZYX"


def read(folder: Path) -> Iterator[tuple[str, Stack, Stack, str]]:
    for path in sorted(folder.glob("*/noisy.tif")):
        with tifffile.TiffFile(path) as file:
            yield (
                path.parent.name,
                tifffile.imread(path.with_name("clean.tif")) * 1.0,
                file.asarray(),
                file.series[0].axes,
            )


def psnr(clean: Stack, result: Stack) -> float:
    return float(10 * np.log10(np.ptp(clean) ** 2 / np.mean((result - clean) ** 2)))


def block_matching(clean: Stack, noisy: Stack) -> Stack:
    """BM4D, told the true noise, through an Anscombe transform if its variance follows brightness."""
    slope, floor = np.polyfit(clean.ravel(), ((noisy - clean) ** 2).ravel(), 1)
    if slope * np.ptp(clean) < 0.2 * np.mean((noisy - clean) ** 2):
        return bm4d.bm4d(noisy * 1.0, np.std(noisy - clean))
    roots = bm4d.bm4d(2 * np.sqrt(((noisy * slope + floor) / slope**2 + 3 / 8).clip(0)), 1.0)
    return (((roots / 2) ** 2 - 1 / 8) * slope**2 - floor) / slope


def gaussian(clean: Stack, noisy: Stack) -> Callable[[], Stack]:
    """The 3-D Gaussian whose widths are best for this very stack."""
    blurs = [
        partial(ndimage.gaussian_filter, noisy * 1.0, (z, y, y))
        for z, y in product((0.3, 0.6, 1, 2, 4), (0.5, 0.8, 1.2, 1.8))
    ]
    return max(blurs, key=lambda blur: psnr(clean, blur()))


def compare(name: str, clean: Stack, noisy: Stack, axes: str, with_bm4d: bool) -> None:
    planes = np.rint((noisy - noisy.min()) * (255 / np.ptp(noisy))).astype(np.uint8)
    ours = partial(BUILTIN.apply, noisy, axes=axes, dtype="float32")
    methods = {
        "OpenCV": lambda: [cv2.fastNlMeansDenoising(plane, h=15) for plane in planes],
        "3-D Gaussian": gaussian(clean, noisy),
    }
    methods |= {"BM4D": partial(block_matching, clean, noisy)} if with_bm4d else {}
    methods |= {
        "plane by plane": partial(ours, neighbours=False),
        "denoise": ours,
        "best": partial(ours, effort="best"),
    }
    peer = 0.0
    for method, run in methods.items():
        times = []
        for _ in range(1 if method == "BM4D" else 2):
            start, result = time.perf_counter(), run()
            times.append(time.perf_counter() - start)
        if peer:
            print(f"| {name} | {method} | {psnr(clean, result):.2f} | {peer / min(times):.3g} |", flush=True)
        peer = peer or min(times)


def measurements(side: int) -> None:
    rng = np.random.default_rng(1)

    def signal(light: Stack, axes: str, box: tuple[int, ...]) -> Iterator[Stack]:
        counts = rng.poisson(BACKGROUND + light).astype(np.uint16)
        results = (BUILTIN.apply(counts, axes=axes, dtype="float32", neighbours=n) - BACKGROUND for n in (True, False))
        return (ndimage.uniform_filter(stack, box) for stack in (light, *results))

    def row(name: str, true: float, *found: float) -> None:
        print(f"| {name} | {' | '.join(f'{value / true:.2f}' for value in found)} |")

    print("\n| measured, over the truth | with neighbours | plane by plane |\n|---|---|---|")
    for peak in (5, 10, 30, 100):
        light, centres = spots(rng, 24, side, peak, 1.8)
        row(f"flux of a spot of {peak} photons", *(s[centres].mean() for s in signal(light, "ZYX", (9, 7, 7))))
        row("its peak", *(s[centres].mean() for s in signal(light, "ZYX", (1, 1, 1))))
    for peak in (10, 30):
        light, centres = spots(rng, 24, side, peak, 0)
        stacks = list(signal(light, "TYX", (1, 5, 5)))
        row(f"a flash of {peak} photons, in its frame", *(s[centres].mean() for s in stacks))
        row("in the frame before", stacks[0][centres].mean(), *(np.roll(s, 1, 0)[centres].mean() for s in stacks[1:]))
    light, centres = spots(rng, 4, side, 20, 0)
    frames = np.arange(48)
    traces = [
        s[:, centres.any(axis=0)].mean(axis=1)
        for s in signal(light.sum(axis=0) * np.exp(-frames / 25)[:, None, None], "TYX", (1, 7, 7))
    ]
    row("a bleaching time constant", *(-1 / np.polyfit(frames, np.log(trace.clip(1e-3)), 1)[0] for trace in traces))
    empty = list(signal(np.zeros((24, side, side)), "ZYX", (1, 1, 1)))[1:]
    print(f"| the brightest false speck, in photons | {' | '.join(f'{s[:, 4:-4, 4:-4].max():.1f}' for s in empty)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--no-bm4d", action="store_true", help="it takes about 100 s of one core for a million voxels")
    parser.add_argument("--quick", action="store_true", help="small stacks, only to see that it runs")
    arguments = parser.parse_args()
    print("| stack | method | PSNR | × OpenCV |\n|---|---|---|---|")
    for stack in read(arguments.folder) if arguments.folder else made(32 if arguments.quick else 128):
        compare(*stack, with_bm4d=not arguments.no_bm4d)
    measurements(40 if arguments.quick else 300)


if __name__ == "__main__":
    main()
