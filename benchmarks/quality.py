"""PSNR, SSIM and time of denoise's methods beside tuned peers. It needs: pip install ".[peers]"

python benchmarks/quality.py                   a suite made from the sample images
python benchmarks/quality.py SUITES            each SUITES/NAME/{calibrate,test}/{clean,noisy}, 8-bit
python benchmarks/quality.py --noise striped   noise made here; add -colour to its name for colour
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import PEERS, Denoiser, tuned
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from suites import NOISES, Suite, made_suite, read_suite, sample_suite

import denoise

OURS: dict[str, dict[str, Any]] = {
    "svr": {},
    "no-pilot": {"pilot": False},
    "svr-linear": {"kernel": "linear"},
    "svr-best": {"effort": "best"},
    "mlp": {"method": "mlp"},
    "rbf": {"method": "rbf"},
    "auto-best": {"method": "auto", "effort": "best"},
}
METHODS = ["noisy", "builtin", "builtin-best", *OURS, "peers"]


def report(suite: Suite, name: str, denoiser: Denoiser, calibration: float | None = None) -> None:
    denoiser(suite.test[0][1])  # loads or compiles whatever it needs
    start = time.perf_counter()
    results = [(clean, denoiser(noisy)) for clean, noisy in suite.test]
    speed = sum(clean.shape[0] * clean.shape[1] for clean, _ in results) / 1e6 / (time.perf_counter() - start)
    psnr = np.mean([peak_signal_noise_ratio(*pair) for pair in results])
    ssim = np.mean([structural_similarity(a, b, channel_axis=2 if a.ndim == 3 else None) for a, b in results])
    times = ["" if name == "noisy" else f"{speed:.3g}", "" if calibration is None else f"{calibration:.0f}"]
    print(f"| {suite.name} | {name} | {psnr:.2f} | {ssim:.3f} | {times[0]} | {times[1]} |", flush=True)


def run(suite: Suite, method: str) -> None:
    if method == "noisy":
        report(suite, method, lambda picture: picture)
    elif method == "builtin":
        report(suite, method, denoise.load("builtin").apply)
    elif method == "builtin-best":
        report(suite, method, partial(denoise.load("builtin").apply, effort="best"))
    elif method == "peers":
        for name, variants in PEERS.items():
            report(suite, name, tuned(variants, suite.test))
    else:
        start = time.perf_counter()
        model = denoise.calibrate(*zip(*suite.calibrate, strict=True), **OURS[method])
        report(suite, method, model.apply, time.perf_counter() - start)
        if method == "svr":
            report(suite, "its pilot alone", without_stages(model).apply)


def without_stages(model: denoise.Model) -> denoise.Model:
    channels = tuple(replace(own, filter=replace(own.filter, stages=())) for own in model.calibration.channels)
    return denoise.Model(replace(model.calibration, channels=channels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--noise", nargs="+", default=[], choices=[n + c for n in NOISES for c in ("", "-colour")])
    parser.add_argument("--only", nargs="+", metavar="NAME", help="suites of the folder to run")
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--quick", action="store_true", help="small crops, only to see that it runs")
    arguments = parser.parse_args()
    folders = sorted(arguments.folder.glob("*/calibrate")) if arguments.folder else []
    suites = [read_suite(f.parent) for f in folders if f.parent.name in (arguments.only or [f.parent.name])]
    if arguments.folder and not suites:
        parser.error(f"{arguments.folder} holds no such suites")
    print("| suite | method | PSNR | SSIM | MP/s | calibration s |\n|---|---|---|---|---|---|")
    for suite in suites + [made_suite(name) for name in arguments.noise] or [sample_suite()]:
        for method in arguments.methods:
            run(suite.cropped(64) if arguments.quick else suite, method)


if __name__ == "__main__":
    main()
