"""What calibration achieves, and how it chooses."""

import numpy as np
import pytest
from scenery import bytes_of, noisy, pairs, peppered, picture, psnr, quick
from scipy.ndimage import median_filter
from skimage.restoration import denoise_nl_means

import denoise
from denoise.report import words

CLEAN = picture("camera")


def tuned_non_local_means(clean, image):
    axis = -1 if image.ndim == 3 else None
    return max(psnr(clean, denoise_nl_means(image * 1.0, 5, 6, h, channel_axis=axis)) for h in (8, 12, 17, 24, 34))


def test_grey_and_colour_beat_tuned_non_local_means(grey_model, colour_model):
    for model, clean in ((grey_model, picture()), (colour_model, picture(colour=True))):
        image = noisy(clean)
        assert psnr(clean, model.apply(image, adapt=False)) > tuned_non_local_means(clean, image) + 0.3


def test_the_books_noise_beats_a_median_filter(impulse_model):
    image = peppered(CLEAN)
    assert psnr(CLEAN, impulse_model.apply(image, adapt=False)) > psnr(CLEAN, median_filter(image, 5)) + 2
    learned = impulse_model.report["noise"][0]
    assert learned["pepper"] == pytest.approx(0.15, abs=0.04)
    assert learned["salt"] == pytest.approx(0.15, abs=0.04)


def test_impulses_of_any_value_are_learned():
    def wild(clean, seed=0):
        rng = np.random.default_rng(seed + 50)
        return np.where(
            rng.random(clean.shape) < 0.15, rng.integers(0, 256, clean.shape), noisy(clean, 8, seed)
        ).astype("u1")

    model = quick(*pairs(wild))
    assert model.report["noise"][0]["wild"] == pytest.approx(0.15, abs=0.05)
    assert psnr(CLEAN, model.apply(wild(CLEAN), adapt=False)) > psnr(CLEAN, median_filter(wild(CLEAN), 3)) + 1


def test_clipped_black_and_white_are_not_impulses():
    cleans = [(picture(name) * 2 - 100).clip(0, 255) for name in ("astronaut", "coffee")]
    learned = quick(list(map(bytes_of, cleans)), [noisy(c, 10) for c in cleans]).report["noise"][0]
    assert learned["pepper"] == learned["salt"] == learned["wild"] == 0


def test_with_no_pilot_the_gaussian_kernel_does_the_denoising(no_pilot_model):
    linear, image = quick(*pairs(), pilot=False, kernel="linear", sigma=None, c=0.003), noisy(CLEAN)
    assert psnr(CLEAN, no_pilot_model.apply(image, adapt=False)) > psnr(CLEAN, linear.apply(image, adapt=False)) + 0.5
    assert no_pilot_model.calibration.channels[0].filter.pilot is None
    assert "--no-pilot" in no_pilot_model.report["command"]


def test_best_effort_is_cleaner(grey_model, best_model):
    image = noisy(CLEAN)
    assert psnr(CLEAN, best_model.apply(image, adapt=False)) > psnr(CLEAN, grey_model.apply(image, adapt=False)) + 0.05


@pytest.mark.parametrize(("pilot", "floor"), [(True, 8.5), (False, 7.5)])
def test_the_default_search_has_a_floor(pilot, floor):
    model, image = denoise.calibrate(*pairs(), pilot=pilot), noisy(CLEAN)
    assert psnr(CLEAN, model.apply(image, adapt=False)) > psnr(CLEAN, image) + floor


def ghosted(clean, seed=0):
    """Noise that comes again two pixels along the row, which no pilot has seen."""
    noise = np.random.default_rng(seed).normal(0, 14, clean.shape)
    return bytes_of(clean + noise - np.roll(noise, 2, axis=1))


@pytest.mark.parametrize(
    "settings",
    [{"c": 0.003}, {"method": "rbf", "c": None}, {"method": "mlp", "c": None, "sigma": None, "hidden": 24}],
    ids=str,
)
def test_each_method_learns_what_the_pilot_does_not_know(builtin, settings):
    model, image = quick(*pairs(ghosted), **settings), ghosted(CLEAN)
    scores = {name: score["psnr"] for name, score in model.report["validation"].items() if isinstance(score, dict)}
    assert model.report["stages"] == "fitted"
    assert scores["model"] > max(scores["pilot"], scores["builtin"]) + 0.2
    assert psnr(CLEAN, model.apply(image, adapt=False)) > psnr(CLEAN, builtin.apply(image)) + 0.2


def test_a_bad_fit_never_makes_the_pilot_worse():
    report = quick(*pairs(), c=1000, samples=200).report
    assert report["chosen"]["psnr"] < report["validation"]["pilot"]["psnr"] - 0.1
    assert report["validation"]["model"]["psnr"] >= report["validation"]["pilot"]["psnr"]
    assert report["stages"] != "fitted"


def test_the_report_says_when_there_are_fewer_samples_than_asked_for():
    clean = picture("astronaut", side=128)
    report = quick(bytes_of(clean), noisy(clean), samples=100_000).report
    assert "Of the 100,000 samples asked for, 14," in words.sample_remarks(report)[0]


def test_numpy_numbers_are_options_too(tmp_path):
    quick(*pairs(), seed=np.int64(1), samples=np.int32(2000), sigma=[np.float32(1)]).save(tmp_path / "m.npz")
    assert denoise.load(tmp_path / "m.npz").report["seed"] == 1


def test_sigma_is_searched_and_then_refined():
    report = quick(*pairs(), sigma=None, samples=8000).report
    assert len({trial["sigma"] for trial in report["trials"]}) == 7
    assert report["chosen"] == min(report["trials"], key=lambda trial: trial["distance"])


def test_auto_keeps_the_best_of_three_whole_models(tmp_path):
    model = quick(*pairs(), method="auto", hidden=(16, 8), centres=8, samples=6000)
    whole = [trial for trial in model.report["trials"] if trial["complete"]]
    assert [trial["method"] for trial in whole] == ["svr", "mlp", "rbf"]
    assert model.report["chosen"] == min(whole, key=lambda trial: trial["distance"])
    assert min(trial["psnr"] for trial in whole) > model.report["validation"]["noisy"]["psnr"] + 6


def test_the_book_as_printed():
    model = denoise.calibrate(*pairs(peppered), book=True, samples=700)
    assert [trial["sigma"] for trial in model.report["trials"]] == [10.0**k for k in range(-5, 6)]
    assert model.report["chosen"]["sigma"] in (1, 10)
    assert psnr(CLEAN, model.apply(peppered(CLEAN))) > 16
    weak = noisy(CLEAN, 3)
    np.testing.assert_array_equal(model.apply(weak), model.apply(weak, adapt=False))


def test_the_book_compares_kernels_and_methods():
    kernels = ["gaussian", "polynomial", "sigmoid", "linear"]
    report = quick(*pairs(), method="auto", book=True, kernel=kernels, hidden=8, centres=20, samples=500).report
    tried = {(trial["method"], trial["kernel"]) for trial in report["trials"]}
    assert tried == {("mlp", None), ("rbf", "gaussian"), *(("svr", kernel) for kernel in kernels)}
    assert report["chosen"] == min(report["trials"], key=lambda trial: trial["distance"])


def test_the_seed_decides_the_model():
    image = ghosted(CLEAN).astype(np.float32)
    first, again, other = (quick(*pairs(ghosted), seed=seed).apply(image, adapt=False) for seed in (0, 0, 1))
    np.testing.assert_allclose(again, first, atol=0.01)  # BLAS does not promise the last bit of a float32
    assert np.abs(other - first).max() > 0.3


def test_shot_noise_keeps_its_brightness(builtin):
    rng = np.random.default_rng(0)
    rates = [picture(name) / 255 * 6 for name in ("astronaut", "coffee", "rocket")]
    model = quick([r.astype(np.float32) for r in rates], [rng.poisson(r).astype(np.float32) for r in rates])
    bands = np.repeat([0.5, 1, 2, 5], 200)[:, None] * np.ones(400)
    counts = rng.poisson(bands).astype(np.float32)
    for result in (model.apply(counts, adapt=False), builtin.apply(counts)):
        assert np.std(result - bands) < np.std(counts - bands) / 3
        for top in range(30, 800, 200):
            assert result[top : top + 140].mean() == pytest.approx(bands[top, 0], rel=0.02)


def test_one_small_pair_is_enough():
    clean = picture("astronaut", side=128)
    model = quick(bytes_of(clean), noisy(clean))
    assert model.report["pairs"][0]["role"] == "split by region"
    assert psnr(CLEAN, model.apply(noisy(CLEAN), adapt=False)) > psnr(CLEAN, noisy(CLEAN)) + 4


def test_many_pairs_hold_out_whole_images():
    cleans = [np.rot90(picture(name, side=64), k) for name in ("astronaut", "coffee", "rocket") for k in range(4)]
    report = quick(list(map(bytes_of, cleans)), [noisy(c, seed=k) for k, c in enumerate(cleans)]).report
    assert sorted(pair["role"] for pair in report["pairs"]) == ["held out"] * 2 + ["trained on"] * 10


def test_each_channel_of_a_stack_learns_its_own_noise():
    def stack(clean, seed):
        return np.stack([noisy(clean, 4, seed), np.zeros(clean.shape, np.uint8), noisy(clean, 30, seed + 9)])

    cleans = [picture(name) for name in ("astronaut", "coffee")]
    references = [bytes_of(np.stack([c, 0 * c, c])) for c in cleans]
    model = quick(references, [stack(c, k) for k, c in enumerate(cleans)], axes="CYX")
    weak, empty, strong = model.report["noise"]
    assert (np.median(weak["levels"]), empty) == (pytest.approx(4, rel=0.15), None)
    assert np.median(strong["levels"]) > 22
    result = model.apply(stack(CLEAN, 5), axes="CYX", adapt=False)
    assert psnr(CLEAN, result[0]) > 37
    assert not result[1].any()
    assert psnr(CLEAN, result[2]) > 26
    with pytest.raises(denoise.DenoiseError, match="each of 3 channels"):
        model.apply(noisy(CLEAN))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mlp", "sigma": 1}, "`sigma` applies to svr and rbf"),
        ({"hidden": 8}, "`hidden` applies to mlp"),
        ({"method": "rbf", "epsilon": 0.1}, "`epsilon` applies to svr"),
        ({"kernel": "sigmoid"}, "need `book`"),
        ({"kernel": "linear", "sigma": 1}, "Gaussian kernel"),
        ({"book": True, "effort": "best"}, "`effort` does not apply"),
        ({"sigma": [1, float("nan")]}, "`sigma` must be"),
        ({"centres": 2.5}, "whole number"),
        ({"method": "forest"}, "one of svr"),
    ],
)
def test_options_that_do_not_fit_are_usage_errors(options, message):
    with pytest.raises(denoise.UsageError, match=message):
        denoise.calibrate(*pairs(), **options)


def test_each_grain_that_a_calibration_saw_is_recognised_in_a_new_scene(tmp_path):
    cleans, widths = pairs()[0], (0.6, 1.2)
    images = [noisy(clean, 12, seed=k + 1, blur=widths[k % 2]) for k, clean in enumerate(cleans)]
    quick(cleans, images).save(tmp_path / "model.npz")
    model, gains = denoise.load(tmp_path / "model.npz"), []
    for width in widths:
        image = noisy(CLEAN, 12, blur=width)
        assert not model.plan(image)[0].adapted
        gains.append(psnr(CLEAN, model.apply(image)) - psnr(CLEAN, model.apply(image, adapt=False)))
    assert min(gains) > 0.15
