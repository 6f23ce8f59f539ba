"""The real command, on real files."""

import json
import resource
import signal
import subprocess
import time
from functools import partial

import numpy as np
import pytest
import tifffile
from PIL import Image
from scenery import COMMAND, bytes_of, load, noisy, pairs, picture, psnr, run, save, save_pairs
from skimage.metrics import structural_similarity

CLEAN = bytes_of(picture("camera", side=300))
IMAGE = noisy(CLEAN)


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_calibrate_then_apply_with_no_arguments(tmp_path):
    save_pairs(tmp_path, *pairs())
    save(tmp_path / "image.png", IMAGE)
    done = run("calibrate", "--sigma", "0.7,1.4", "--c", 0.01, "--samples", 10_000, cwd=tmp_path)
    assert "./clean and ./noisy" in done.stderr
    assert "edge of the grid" in done.stdout
    assert names(tmp_path / "models") == ["calibrated.html", "calibrated.npz"]
    assert "already exists" in run("calibrate", cwd=tmp_path, status=1).stderr

    done = run("apply", "image.png", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("image.denoised.png\n", "model: models/calibrated.npz\n")
    assert psnr(CLEAN, load(tmp_path / "image.denoised.png")) > psnr(CLEAN, IMAGE) + 6

    text = run("report", "--json", cwd=tmp_path).stdout
    assert str(tmp_path) not in text
    report = json.loads(text)
    assert (report["method"], [trial["sigma"] for trial in report["trials"]]) == ("svr", [0.7, 1.4])
    assert report["chosen"].keys() >= {"method", "kernel", "sigma", "distance", "psnr", "seconds"}
    assert report["command"] == "denoise calibrate clean noisy --sigma 0.7,1.4 --c 0.01 --samples 10000 --seed 0"


def test_which_model_is_used(tmp_path, model_file):
    save(tmp_path / "a.png", IMAGE)
    arguments = ("apply", "a.png", "--overwrite")
    assert "model: builtin" in run(*arguments, cwd=tmp_path).stderr
    assert f"model: {model_file}" in run(*arguments, cwd=tmp_path, env={"DENOISE_MODEL": str(model_file)}).stderr
    assert "gone.npz" in run(*arguments, cwd=tmp_path, env={"DENOISE_MODEL": "gone.npz"}, status=1).stderr
    assert "model: builtin" in run(*arguments, "-m", "builtin", cwd=tmp_path, env={"DENOISE_MODEL": "x"}).stderr


def test_a_batch_goes_on_past_a_bad_file_and_resumes(tmp_path):
    for name in ("a.png", "b.png", "c.jpg", "deep/d.png"):
        save(tmp_path / "in" / name, IMAGE)
    (tmp_path / "in/cut\x1b[2J.png").write_bytes((tmp_path / "in/a.png").read_bytes()[:999])
    (tmp_path / "in/movie.GIF").write_bytes(b"GIF89a")
    message = run("apply", "in", "-o", "out", cwd=tmp_path, status=1).stderr
    assert "4 files written, 1 skipped, 1 failed" in message
    assert "failed: in/cut\\x1b[2J.png" in message
    assert names(tmp_path / "out") == ["a.png", "b.png", "c.jpg", "deep/d.png"]
    (tmp_path / "out/b.png").unlink()
    assert run("apply", "in", "-o", "out", "--skip-existing", cwd=tmp_path, status=1).stdout == "out/b.png\n"


def test_depth_axes_and_metadata_are_kept(tmp_path):
    stack = np.stack([[noisy(CLEAN, 10, t) * np.uint16(16), 0 * CLEAN] for t in range(3)])
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, resolution=(5, 5), metadata={"axes": "TCYX", "unit": "um"})
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noisy(picture(colour=True))).save(tmp_path / "p.jpg", exif=exif, quality=95)
    assert "axes TCYX, 3×2×300×300" in run("apply", "s.tif", "p.jpg", cwd=tmp_path).stderr
    with tifffile.TiffFile(tmp_path / "s.denoised.tif") as tiff:
        result = tiff.asarray()
        assert (tiff.series[0].axes, tiff.imagej_metadata["unit"], result.dtype) == ("TCYX", "um", np.uint16)
    assert psnr(CLEAN, result[1, 0] / 16) > psnr(CLEAN, stack[1, 0] / 16) + 3
    assert not result[:, 1].any()
    assert Image.open(tmp_path / "p.denoised.jpg").getexif()[0x0112] == 6


@pytest.mark.parametrize(
    "arguments",
    [
        ["apply"],
        ["apply", "a.png", "--overwrite", "--skip-existing"],
        ["apply", "a.png", "--strength", "nan"],
        ["calibrate", "clean"],
        ["calibrate", "--method", "mlp", "--sigma", "1"],
        ["calibrate", "--sigma", "wide"],
        ["simulate", "a.png", "-o", "b.png", "--noise", "gaussian", "--salt", "0.1"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2(tmp_path, arguments):
    run(*arguments, cwd=tmp_path, status=2)
    assert not names(tmp_path)


def test_a_full_disk_leaves_nothing(tmp_path):
    save(tmp_path / "a.png", IMAGE)
    run("apply", "a.png", "-o", "warm.png", cwd=tmp_path)  # so that no compiled code has to be cached below
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))  # noqa: E731
    assert (
        "b.png: cannot be written"
        in run("apply", "a.png", "-o", "b.png", cwd=tmp_path, status=1, preexec_fn=limit).stderr
    )
    assert names(tmp_path) == ["a.png", "warm.png"]


@pytest.mark.parametrize("files", [1, 6])
def test_ctrl_c_leaves_no_partial_file(tmp_path, files):
    for k in range(files):
        stack = np.broadcast_to(np.tile(IMAGE[:32, :32], (16, 16)), (150, 512, 512))
        tifffile.imwrite(tmp_path / f"{k}.tif", stack, compression="zstd")
    before = names(tmp_path)
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    process = subprocess.Popen([COMMAND, "apply", tmp_path], stderr=subprocess.PIPE, text=True, preexec_fn=listen)
    while process.poll() is None and names(tmp_path) == before:
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, names(tmp_path)) == (130, before)


def test_evaluate_agrees_with_scikit_image(tmp_path, grey_model, model_file):
    folders = save_pairs(tmp_path, [CLEAN], [IMAGE])
    scores = json.loads(run("evaluate", *folders, "-m", model_file, "--json").stdout)
    assert scores["peak"] == 255
    for side, image in (("before", IMAGE), ("after", grey_model.apply(IMAGE))):
        distance = np.linalg.norm(image / 255 - CLEAN / 255)
        expected = {"psnr": psnr(CLEAN, image), "ssim": structural_similarity(CLEAN, image), "distance": distance}
        assert scores["images"][0][side] == scores["mean"][side] == pytest.approx(expected, rel=1e-4)
    assert f"{scores['mean']['after']['psnr']:.2f}" in run("evaluate", *folders, "-m", model_file).stdout


def test_simulate_is_seeded_and_has_the_stated_noise(tmp_path):
    for name in "ab":
        save(tmp_path / f"flat/{name}.png", np.full((200, 200), 102, np.uint8))

    def simulated(*options):
        run("simulate", "flat", "-o", "out", "--overwrite", "--noise", *options, cwd=tmp_path)
        return load(tmp_path / "out/a.png")

    book = simulated("book")
    assert not np.array_equal(book, load(tmp_path / "out/b.png"))
    assert [np.mean(book == 0), np.mean(book == 255)] == pytest.approx([0.15, 0.15], abs=0.01)
    np.testing.assert_array_equal(simulated("book"), book)
    assert not np.array_equal(simulated("book", "--seed", 1), book)
    assert simulated("gaussian", "--level", 0.04).std() == pytest.approx(10.2, rel=0.02)
    shot = simulated("poisson", "--photons", 100, "--level", 0.03)
    assert shot.std() == pytest.approx(255 * np.hypot(40**0.5 / 100, 0.03), rel=0.02)
