"""Pairs and bursts as people really make them."""

import numpy as np
import pytest
import tifffile
from scenery import TRAINING, bytes_of, noisy, pairs, peppered, picture, psnr, quick, run, save, save_pairs
from scipy import ndimage

import denoise

CLEAN = picture("camera")
IMAGE = noisy(CLEAN, 10)


@pytest.fixture(scope="module")
def tidy():
    return psnr(CLEAN, quick(*pairs(level=10)).apply(IMAGE, adapt=False))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda c: bytes_of(ndimage.shift(c, (3, -2), order=0, mode="reflect")),
        lambda c: bytes_of(0.7 * c + 20),
        lambda c: bytes_of(255 * (c / 255) ** 0.7),
        lambda c: np.rint(c * 257).astype(np.uint16),
        lambda c: np.rint(c * 11 + 500).astype(np.uint16),
        lambda c: np.dstack([bytes_of(c)] * 3),
    ],
    ids=["shift", "exposure", "tone curve", "16 bits", "other units", "grey as RGB"],
)
def test_a_faulty_reference_costs_little(spoil, tidy):
    model = quick([spoil(picture(name)) for name in TRAINING], pairs(level=10)[1])
    assert psnr(CLEAN, model.apply(IMAGE, adapt=False)) > tidy - 0.3


def test_the_worst_subpixel_shift_costs_only_what_resampling_loses(tidy):
    """Half a pixel wipes out the finest detail of these small, sharp pictures."""
    shifted = [bytes_of(ndimage.shift(picture(name), (-1.5, 0.4), order=5, mode="reflect")) for name in TRAINING]
    model = quick(shifted, pairs(level=10)[1])
    assert model.report["pairs"][0]["shift"] == pytest.approx([-1.5, 0.4], abs=0.1)
    assert psnr(CLEAN, model.apply(IMAGE, adapt=False)) > tidy - 0.3


def test_shift_and_exposure_are_reported():
    clean, images = pairs(level=10)
    clean[0] = bytes_of(np.roll(clean[0], (4, -1), (0, 1)) / 2)
    first, second, _ = quick(clean, images).report["pairs"]
    assert first["shift"] == [4, -1]
    assert first["gain"] == pytest.approx(2, abs=0.05)
    assert (second["shift"], second["gain"], second["offset"]) == ([0, 0], 1, 0)


def test_biased_noise_is_not_taken_for_exposure(impulse_model, grey_model):
    for pair in impulse_model.report["pairs"] + grey_model.report["pairs"]:
        assert (pair["shift"], pair["gain"], pair["offset"]) == ([0, 0], 1, 0)


def test_exposure_is_found_under_the_books_noise():
    clean, images = pairs(peppered)
    for pair in quick([bytes_of(0.6 * c) for c in clean], images).report["pairs"]:
        assert pair["gain"] * 60 + pair["offset"] == pytest.approx(100, abs=3)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda clean, image: (clean[:-5], image), "different sizes: 187×192 against 192×192"),
        (lambda clean, image: (image, image), "identical"),
        (lambda clean, image: (image, clean), "swapped"),
        (lambda clean, image: (bytes_of(CLEAN), image), "do not show the same scene"),
        (lambda clean, image: (bytes_of(picture("coffee", colour=True)), image), "one is grey"),
    ],
)
def test_a_bad_pair_is_named_with_its_cause(tmp_path, spoil, cause):
    clean, images = pairs()
    clean[1], images[1] = spoil(clean[1], images[1])
    with pytest.raises(denoise.DenoiseError, match=rf"clean.1\.png and .*noisy.1\.png.*{cause}"):
        denoise.calibrate(*save_pairs(tmp_path, clean, images))


def test_all_bad_pairs_are_listed_and_nothing_is_written(tmp_path):
    clean, images = save_pairs(tmp_path, *pairs())
    message = run("calibrate", images, clean, cwd=tmp_path, status=1).stderr
    assert message.count("swapped") == 3
    assert not (tmp_path / "models").exists()


def test_tiny_and_blank_pairs_are_refused():
    with pytest.raises(denoise.DenoiseError, match="too small"):
        denoise.calibrate(bytes_of(CLEAN[:5, :5]), IMAGE[:5, :5])
    with pytest.raises(denoise.DenoiseError, match="blank"):
        denoise.calibrate(np.zeros((64, 64)), np.zeros((64, 64)))


def test_a_drifting_burst_is_nearly_as_good_as_pairs(tmp_path, tidy):
    for name in TRAINING:
        for k, shift in enumerate([(0, 0), (2, 1), (-1, 3)]):
            save(tmp_path / name / f"{k}.png", noisy(np.roll(picture(name), shift, (0, 1)), 10, k))
    model = quick(bursts=[tmp_path / name for name in TRAINING])
    result = model.apply(IMAGE, adapt=False)
    assert psnr(CLEAN, result) > tidy - 0.5
    assert result.mean() == pytest.approx(IMAGE.mean(), rel=0.002)
    assert np.median(model.report["noise"][0]["levels"]) == pytest.approx(10, rel=0.12)


def test_a_burst_in_a_stack(tmp_path):
    frames = np.stack([noisy(picture("astronaut"), 10, seed) for seed in (1, 2)])
    tifffile.imwrite(tmp_path / "still.tif", frames, imagej=True, metadata={"axes": "TYX"})
    done = run("calibrate", "--burst", "still.tif", "--sigma", 1, "--samples", 10_000, cwd=tmp_path)
    assert "no clean image" in done.stdout
    model = denoise.load(tmp_path / "models/calibrated.npz")
    assert psnr(CLEAN, model.apply(IMAGE)) > psnr(CLEAN, IMAGE) + 3
    with pytest.raises(denoise.DenoiseError, match="two or more frames"):
        denoise.calibrate(bursts=[save(tmp_path / "one.png", IMAGE)])


def damaged(image):
    image = image.copy()
    image[20, 30], image[100, 7], image[150, 150] = 255, 0, 255
    return image


def test_fixed_defects_are_mapped_and_repaired():
    cleans = [60 + picture(name) / 2 for name in TRAINING]
    model = quick([damaged(bytes_of(c)) for c in cleans], [damaged(noisy(c, 4, k)) for k, c in enumerate(cleans)])
    assert model.calibration.defects.positions.tolist() == [[20, 30], [100, 7], [150, 150]]
    scene = 60 + CLEAN / 2
    scene[149:152, 149:152] = 255  # here the stuck pixel happens to be right
    result = model.apply(damaged(noisy(scene, 4))).astype(float)
    assert np.abs(result - scene)[[20, 100, 150], [30, 7, 150]].max() < 15
    assert model.apply(damaged(noisy(scene, 4))[:-1], adapt=False)[100, 7] < 40  # another frame size


def test_one_still_scene_gives_no_map():
    assert quick(bursts=[[damaged(noisy(CLEAN, 4, seed)) for seed in range(3)]]).calibration.defects is None
