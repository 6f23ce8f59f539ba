"""Time and peak memory of every feature, beside OpenCV in the same run. It needs: pip install ".[peers,dask]"

python benchmarks/speed.py [--photo NOISY.jpg] [SECTION...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import tifffile
import zarr
from peers import Picture, block_matching, non_local_means, to_bytes
from PIL import Image
from skimage import data

import denoise
from denoise.shipped import SAMPLES

DENOISE = Path(sys.executable).with_name("denoise")
OPENCV = """import sys, cv2
for name in sys.argv[1:]:
    picture = cv2.imread(name, cv2.IMREAD_UNCHANGED)
    denoiser = cv2.fastNlMeansDenoising if picture.ndim == 2 else cv2.fastNlMeansDenoisingColored
    cv2.imwrite("opencv" + name[name.rindex("."):], denoiser(picture))"""
# A child inherits its parent's peak memory, so a small process in between starts the real one.
MEASURE = """import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1000)
sys.exit(bool(status))"""
SIZES = {"0.3 MP": (480, 640), "9 MP": (2456, 3680)}


def picture(size: tuple[int, int], colour: bool, seed: int = 0) -> Picture:
    tile = data.chelsea() if colour else data.camera()
    clean = np.pad(tile, [(0, size[0]), (0, size[1]), (0, 0)][: tile.ndim], "symmetric")[: size[0], : size[1]]
    return to_bytes(clean + 15 * np.random.default_rng(seed).standard_normal(clean.shape, np.float32))


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*command: object, repeats: int = 1) -> tuple[float, float]:
    """Seconds and peak megabytes of the fastest run."""
    arguments = [sys.executable, "-c", MEASURE, *map(str, command)]
    runs = [subprocess.run(arguments, capture_output=True, text=True) for _ in range(repeats)]
    if runs[0].returncode:
        sys.exit(runs[0].stderr)
    return min((float(run.stdout.split()[0]), float(run.stdout.split()[1])) for run in runs)


def row(name: str, taken: float, megabytes: float | None = None, **others: float) -> None:
    ratios = ", ".join(f"{other / taken:.2f}× {peer.replace('_', ' ')}" for peer, other in others.items())
    print(f"| {name} | {taken:.3g} | {ratios} | {f'{megabytes:.0f}' if megabytes else ''} |", flush=True)


def opencv(*files: object, repeats: int = 1) -> float:
    return process(sys.executable, "-c", OPENCV, *files, repeats=repeats)[0]


@cache
def model_file(colour: bool, effort: str = "normal") -> str:
    cleans = [c if colour else c[..., 1] for c in (data.astronaut(), data.coffee())]
    noisy = [to_bytes(c + 15 * np.random.default_rng(k).standard_normal(c.shape)) for k, c in enumerate(cleans)]
    denoise.calibrate(cleans, noisy, effort=effort).save(name := f"{effort}-{colour}.npz")
    return name


def arrays() -> None:
    builtin = denoise.load("builtin")
    for colour, kind in enumerate(("grey", "colour")):
        model = denoise.load(model_file(bool(colour)))
        for label, size in SIZES.items():
            image, repeats = picture(size, bool(colour)), 5 if size[0] < 1000 else 1
            works = [partial(non_local_means, image, 15), partial(builtin.apply, image)]
            works += [partial(model.apply, image, jobs=jobs) for jobs in (None, 1)]
            # They take turns, so that a busy spell of the machine falls on all alike.
            rounds = [[seconds(work, repeats) for work in works] for _ in range(2 + repeats)]
            peer, blind, ours, alone = np.min(rounds, axis=0)
            row(f"`model.apply`, {kind}, {label}", ours, OpenCV=peer, one_core=alone)
            row(f"built-in, {kind}, {label}", blind, OpenCV=peer)


def best() -> None:
    builtin = partial(denoise.load("builtin").apply, effort="best")
    for colour, kind in enumerate(("grey", "colour")):
        image, model = picture(SIZES["0.3 MP"], bool(colour)), denoise.load(model_file(bool(colour), "best"))
        peer = seconds(partial(block_matching, image, 15), 1)
        row(f"`--effort best`, {kind}, 0.3 MP", seconds(partial(model.apply, image)), BM3D=peer)
        row(f"built-in, `--effort best`, {kind}, 0.3 MP", seconds(partial(builtin, image)), BM3D=peer)


def commands(photo: Path | None) -> None:
    apply = (DENOISE, "apply", "--overwrite")
    row("`denoise --help`", *process(DENOISE, "--help", repeats=5))
    Image.fromarray(picture((512, 512), False)).save("small.png")
    row(
        "apply, 512×512 PNG",
        *process(*apply, "small.png", "-m", model_file(False), repeats=5),
        OpenCV=opencv("small.png", repeats=3),
    )
    row("apply, 512×512 PNG, built-in", *process(*apply, "small.png", repeats=5), OpenCV=opencv("small.png", repeats=3))
    if photo is None:
        Image.fromarray(picture(SIZES["9 MP"], True)).save(photo := Path("photo.jpg"), quality=95)
    row(
        "apply, camera JPEG, built-in",
        *process(*apply, photo, "-o", "out.jpg", repeats=2),
        OpenCV=opencv(photo, repeats=2),
    )
    Path("many").mkdir()
    for k in range(500):
        Image.fromarray(picture((256, 256), False, k)).save(f"many/{k}.png", compress_level=1)
    many = (*apply, "many", "-o", "many-out", "-m", model_file(False))
    peers = {"OpenCV": opencv(*Path("many").iterdir()), "one_core": process(*many, "--jobs", 1)[0]}
    row("apply, 500 PNGs of 256×256", *process(*many), **peers)


def formats() -> None:
    image = picture(SIZES["9 MP"], True)
    for suffix in ("png", "jpg", "webp", "bmp", "tif"):
        Image.fromarray(image).save(f"large.{suffix}", quality=95, compress_level=1)
    peer = opencv("large.bmp")
    tifffile.imwrite("deflate16.tif", image * np.uint16(257), compression="zlib")
    np.save("large.npy", image)
    zarr.create_array("large.zarr", data=image, chunks=(1024, 1024, 3))
    for name in (*sorted(Path().glob("large.*")), "deflate16.tif"):
        row(f"apply, 9 MP colour, {name}", *process(DENOISE, "apply", name, "-m", model_file(True)), OpenCV_on_BMP=peer)


def calibration() -> None:
    pairs, test = (SAMPLES / "clean", SAMPLES / "noisy"), picture(SIZES["0.3 MP"], False)
    peer = seconds(partial(non_local_means, test, 15))
    for options in (
        "--method svr",
        "--method mlp",
        "--method rbf",
        "--method auto",
        "--effort best",
        "--no-pilot",
        "--book",
    ):
        row(
            f"calibrate {options}, samples",
            *process(DENOISE, "calibrate", *pairs, *options.split(), "-o", "m.npz", "--overwrite"),
        )
        row("its `model.apply`, 0.3 MP", seconds(partial(denoise.load("m.npz").apply, test, adapt=False)), OpenCV=peer)
    row("`denoise.calibrate`, samples", seconds(partial(denoise.calibrate, *pairs), 1))
    row("report to HTML", *process(DENOISE, "report", "m.npz", "-o", "again.html"))
    row("evaluate, samples", *process(DENOISE, "evaluate", *pairs))
    row("simulate, samples", *process(DENOISE, "simulate", pairs[0], "-o", "simulated", "--noise", "book"))
    tifffile.imwrite("burst.tif", np.stack([picture((512, 512), False, k) for k in range(4)]), photometric="minisblack")
    row("calibrate --burst, 4 frames", *process(DENOISE, "calibrate", "--burst", "burst.tif", "-o", "burst.npz"))


def scale() -> None:
    for label, count, size, colour in (
        ("700 pairs of 512×512", 700, (512, 512), False),
        ("3 pairs of 24 MP colour", 3, (4000, 6000), True),
    ):
        clean = picture(size, colour) // 2 + 60
        noise = np.random.default_rng(0).integers(0, 40, clean.shape, np.uint8)
        for k in range(count):
            for side, pixels in (("clean", clean + 20), ("noisy", clean + np.roll(noise, k, 0))):
                Path(f"{count}/{side}").mkdir(parents=True, exist_ok=True)
                tifffile.imwrite(f"{count}/{side}/{k}.tif", np.roll(pixels, 37 * k, 1))
        row(
            f"calibrate, {label}",
            *process(DENOISE, "calibrate", f"{count}/clean", f"{count}/noisy", "-o", f"{count}.npz"),
        )
    applied = process(DENOISE, "apply", "3/noisy", "-o", "3/out")[0]
    row("evaluate, 3 pairs of 24 MP colour", *process(DENOISE, "evaluate", "3/clean", "3/noisy"), apply=applied)
    for megapixels, repeats in ((50, 5), (200, 10)):
        np.save("huge.npy", np.tile(picture((1414, 1414), False), (repeats, repeats)))
        row(f"apply, {megapixels} MP grey .npy", *process(DENOISE, "apply", "huge.npy", "--overwrite"))
    scene = picture((2048, 2048), False) * np.uint16(16)
    noise = np.random.default_rng(1).integers(0, 900, scene.shape, np.uint16)
    tifffile.imwrite(
        "stack.tif",
        (scene + np.roll(noise, 7 * k, 0) for k in range(120)),
        shape=(120, 2048, 2048),
        dtype="u2",
        imagej=True,
        metadata={"axes": "TYX"},
    )
    row("apply, 1 GB TIFF stack", *process(DENOISE, "apply", "stack.tif"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "sections", nargs="*", help="arrays, best, commands, formats, calibration or scale; default: all"
    )
    parser.add_argument(
        "--photo", type=lambda name: Path(name).resolve(), help="a camera's JPEG, in place of a made one"
    )
    parser.add_argument("--quick", action="store_true", help="small pictures, only to see that it runs")
    arguments = parser.parse_args()
    if arguments.quick:
        SIZES.update(dict.fromkeys(SIZES, (64, 96)))
    sections = {
        "arrays": arrays,
        "best": best,
        "commands": partial(commands, arguments.photo),
        "formats": formats,
        "calibration": calibration,
        "scale": scale,
    }
    print("| job | seconds | speed | peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in arguments.sections or sections:
            sections[name]()


if __name__ == "__main__":
    main()
