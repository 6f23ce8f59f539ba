"""Time and peak memory of reading and writing each format, beside its library's own calls in the same run.

python benchmarks/formats.py [--side PIXELS] [--repeats N] [FORMAT...]

It needs: pip install ".[formats]", and libheif's heif-enc for HEIC. Nothing is denoised, so the figures
are what a format adds to a run. The baseline reads the whole array and writes it with default settings.
It keeps no metadata, and neither checks nor syncs its output.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import liffile
import mrcfile
import nd2
import numpy as np
import pi_heif
import rawpy
import tifffile
from astropy.io import fits
from PIL import Image
from pylibCZIrw import czi
from skimage import data

from denoise.io import open_image
from denoise.io.batch import plan_outputs

# No library writes ND2, LIF or DNG, so the tests' own writers make those.
sys.path.append(str(Path(__file__).parents[1] / "tests" / "io"))
from filemakers import write_dng, write_lif, write_nd2, write_ome_set

PLANES = 8


class Case(NamedTuple):
    name: str
    make: Callable[[Path, np.ndarray, np.ndarray], object]  # from an 8-bit photo or a 16-bit stack
    baseline: str
    copy: Callable[[Path, Path], object]  # into a folder


def make_czi(path: Path, photo: np.ndarray, stack: np.ndarray) -> None:
    with czi.create_czi(str(path)) as file:
        for z, plane in enumerate(stack):
            file.write(plane[..., None], plane={"Z": z})


def copy_czi(path: Path, folder: Path) -> None:
    with czi.open_czi(str(path)) as file:
        to_ome(folder, np.array([file.read(plane={"Z": z})[..., 0] for z in range(PLANES)]))


def make_heic(path: Path, photo: np.ndarray, stack: np.ndarray) -> None:
    Image.fromarray(photo).save(path.with_suffix(".png"), compress_level=0)
    command = ["heif-enc", "-p", "preset=ultrafast", "-o", path, path.with_suffix(".png")]
    subprocess.run(command, check=True, capture_output=True)


def copy_raw(path: Path, folder: Path) -> None:
    with rawpy.imread(str(path)) as raw:
        tifffile.imwrite(folder / "a.tif", raw.postprocess(use_camera_wb=True, no_auto_bright=True, output_bps=16))


def to_ome(folder: Path, stack: np.ndarray) -> None:
    tifffile.imwrite(folder / "a.ome.tif", stack, metadata={"axes": "ZYX"})


def photo_case(name: str, **options: object) -> Case:
    return Case(
        name,
        lambda path, photo, stack: Image.fromarray(photo).save(path, **options),
        "Pillow",
        lambda path, folder: Image.open(path).save(folder / name, **options),
    )


def tiff_case(**options: object) -> Case:
    return Case(
        "a.tif",
        lambda path, photo, stack: tifffile.imwrite(path, stack, **options),
        "tifffile",
        lambda path, folder: tifffile.imwrite(folder / "a.tif", tifffile.imread(path), **options),
    )


CASES = {
    "PNG": photo_case("a.png"),
    "JPEG": photo_case("a.jpg", quality=95, subsampling=0),
    "WebP": photo_case("a.webp", quality=95),
    "TIFF": tiff_case(),
    "TIFF-Deflate": tiff_case(compression="zlib"),
    "OME-TIFF-set": Case(
        "s0.ome.tif",
        lambda path, photo, stack: write_ome_set(path.parent, stack),
        "tifffile",
        lambda path, folder: to_ome(folder, tifffile.imread(path)),
    ),
    "FITS": Case(
        "a.fits",
        lambda path, photo, stack: fits.writeto(path, stack),
        "astropy",
        lambda path, folder: fits.writeto(folder / "a.fits", fits.getdata(path), overwrite=True),
    ),
    "MRC": Case(
        "a.mrc",
        lambda path, photo, stack: mrcfile.write(path, stack),
        "mrcfile",
        lambda path, folder: mrcfile.write(folder / "a.mrc", mrcfile.read(path), overwrite=True),
    ),
    "ND2": Case(
        "a.nd2",
        lambda path, photo, stack: write_nd2(path, stack[..., None], ["GFP"]),
        "nd2, tifffile",
        lambda path, folder: to_ome(folder, nd2.imread(path)),
    ),
    "CZI": Case("a.czi", make_czi, "pylibCZIrw, tifffile", copy_czi),
    "LIF": Case(
        "a.lif",
        lambda path, photo, stack: write_lif(path, [("stack", stack, "Z")]),
        "liffile, tifffile",
        lambda path, folder: to_ome(folder, liffile.imread(path)),
    ),
    "raw": Case("a.dng", lambda path, photo, stack: write_dng(path, stack[0]), "rawpy, tifffile", copy_raw),
    "HEIC": Case(
        "a.heic",
        make_heic,
        "pi-heif, Pillow",
        lambda path, folder: pi_heif.open_heif(path).to_pillow().save(folder / "a.png"),
    ),
    "AVIF": Case(
        "a.avif",
        lambda path, photo, stack: path.write_bytes(imagecodecs.avif_encode(photo, level=80, speed=10)),
        "Pillow",
        lambda path, folder: Image.open(path).save(folder / "a.png"),
    ),
}


def pictures(side: int) -> tuple[np.ndarray, np.ndarray]:
    """A noisy photo, and a stack of 12-bit planes."""
    rng = np.random.default_rng(0)
    clean = np.pad(data.chelsea(), [(0, side), (0, side), (0, 0)], "symmetric")[:side, :side]
    photo = (clean + 10 * rng.standard_normal(clean.shape, np.float32)).clip(0, 255).astype(np.uint8)
    stack = 400 + 12.0 * clean[..., 1] + 50 * rng.standard_normal((PLANES, side, side), np.float32)
    return photo, stack.astype(np.uint16)


def rewrite(path: Path, folder: Path) -> None:
    for source, destination in plan_outputs([path], folder, overwrite=True, skip_existing=False).jobs:
        with open_image(source) as image:
            image.write(destination, image.series, provenance="denoise")


def measure(work: Callable[[], object], repeats: int) -> str:
    """The fastest run after one for the imports, and the most that Python and NumPy held."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{min(times):.3f} s | {peak / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(CASES))
    parser.add_argument("--side", type=int, default=2048, help=f"of the photo, and of a stack's {PLANES} planes")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.formats) - set(CASES):
        parser.error(f"no such format: {', '.join(sorted(unknown))}")
    photo, stack = pictures(arguments.side)
    print("| Format | denoise | Arrays held | Baseline | Its time | Arrays held |\n|---|---|---|---|---|---|")
    for format in arguments.formats or CASES:
        case = CASES[format]
        with tempfile.TemporaryDirectory() as folder:
            path, ours, theirs = (Path(folder, name) for name in (case.name, "ours", "theirs"))
            theirs.mkdir()
            case.make(path, photo, stack)
            own = measure(partial(rewrite, path, ours), arguments.repeats)
            other = measure(partial(case.copy, path, theirs), arguments.repeats)
        print(f"| {format} | {own} | {case.baseline} | {other} |", flush=True)


if __name__ == "__main__":
    main()
