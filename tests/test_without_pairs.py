"""The built-in model, and a calibrated one on the wrong noise."""

import logging
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scenery import bytes_of, noisy, pairs, peppered, picture, psnr, quick
from scipy import ndimage
from skimage import data

# The built-in model was not trained on these.
COLOUR = data.stereo_motorcycle()[0][100:356, 250:506].astype(float)
GREY = COLOUR.mean(axis=2)


def classical_best(clean, image):
    """The best of a blur and a median filter, each tuned against the answer."""
    blurs = [ndimage.gaussian_filter(image * 1.0, s, axes=(0, 1)) for s in (0.4, 0.6, 0.8, 1.1, 1.5, 2)]
    return max(psnr(clean, x) for x in blurs + [ndimage.median_filter(image, k, axes=(0, 1)) for k in (3, 5)])


NOISES = {
    "weak": lambda c: noisy(c, 6),
    "strong": lambda c: noisy(c, 50),
    "correlated": lambda c: noisy(c, 15, blur=0.8),
    "shot": lambda c: bytes_of(np.random.default_rng(0).poisson(c / 8) * 8),
    "book": peppered,
    "few impulses": lambda c: peppered(c, level=5, share=0.01),
}


@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("noise", NOISES)
def test_builtin_beats_tuned_classical_filters(builtin, clean, noise):
    image = NOISES[noise](clean)
    assert psnr(clean, builtin.apply(image)) > classical_best(clean, image) + 1


def test_it_says_what_it_measured(builtin, caplog):
    caplog.set_level(logging.INFO, "denoise")
    builtin.apply(noisy(GREY, 12))
    assert float(re.search(r"level ([\d.]+)", caplog.text)[1]) == pytest.approx(12, rel=0.2)


def test_clean_photographs_are_left_nearly_alone(builtin):
    photographs = [bytes_of(COLOUR), bytes_of(GREY), data.moon(), bytes_of(COLOUR * 2 - 60)]
    assert min(psnr(p + 0.01, builtin.apply(p)) for p in photographs) > 38


def test_text_and_line_art_are_not_impulses(builtin):
    page = Image.new("1", (300, 300), 1)
    draw = ImageDraw.Draw(page)
    for row in range(0, 300, 14):
        draw.text((3, row), "Fine print: i.e., dots; commas, and 1-pixel lines. " * 2, 0)
    draw.line((0, 0, 299, 250), 0)
    drawing = np.asarray(page).astype(np.uint8) * 255
    for pixels in (drawing, 255 - drawing):
        assert np.abs(builtin.apply(pixels).astype(int) - pixels).max() < 20
    scan = 40 + 0.7 * drawing
    assert psnr(scan, builtin.apply(noisy(scan, 8))) > psnr(scan, noisy(scan, 8)) + 2


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("peak", [150, 3000])
def test_stars_keep_their_flux_and_hot_pixels_go(builtin, width, peak):
    points = np.zeros((256, 256))
    points[20::40, 20::40] = 1
    stars = ndimage.gaussian_filter(points, width / 2.355)
    stars *= peak / stars.max()
    image = 500 + stars + np.random.default_rng(0).normal(0, 10, stars.shape)
    image[40::40, 40::40] += 1000
    result = builtin.apply(np.rint(image).astype(np.uint16)) - 500.0
    near = ndimage.binary_dilation(points, np.ones((7, 7)))
    assert result[near].sum() == pytest.approx(stars[near].sum(), rel=0.1)
    assert result[40::40, 40::40].max() < 25


def test_pure_noise_comes_out_flat_and_ramps_smooth(builtin):
    ramp = np.linspace(20_000, 24_000, 384) * np.ones((256, 1))
    for clean in (ramp, np.full_like(ramp, 20_000)):
        error = builtin.apply(np.random.default_rng(0).normal(clean, 300).astype(np.uint16)) - clean
        assert error.std() < 45
        assert error[:2].std() < 80  # the border too
        assert np.ptp([error[y::2, x::2].mean() for y in (0, 1) for x in (0, 1)]) < 2  # no checkerboard


def test_matching_noise_gets_the_calibrated_filter_exactly(grey_model, impulse_model, caplog):
    np.testing.assert_array_equal(grey_model.apply(noisy(GREY)), grey_model.apply(noisy(GREY), adapt=False))
    followed, fixed = (impulse_model.apply(peppered(GREY), adapt=adapt) for adapt in (True, False))
    assert psnr(GREY, followed) > psnr(GREY, fixed) - 0.05  # amid dense impulses, the level follows the scene
    assert not caplog.records


def test_weak_noise_is_improved_by_a_model_for_strong_noise(grey_model, caplog):
    image = noisy(GREY, 5)
    assert psnr(GREY, grey_model.apply(image)) > psnr(GREY, image) > psnr(GREY, grey_model.apply(image, adapt=False))
    assert len(caplog.records) == 1
    assert "weaker than the calibration's" in caplog.text


@pytest.mark.parametrize("level", [12, 50])
def test_the_wrong_model_is_near_a_matched_one(grey_model, level):
    image = noisy(GREY, level)
    assert psnr(GREY, grey_model.apply(image)) > psnr(GREY, quick(*pairs(level=level)).apply(image, adapt=False)) - 1


def test_the_books_model_does_not_make_mush_of_a_photograph(impulse_model, builtin):
    photograph = noisy(picture(colour=True), 4)
    assert psnr(picture(colour=True), impulse_model.apply(photograph)) > psnr(picture(colour=True), photograph)
    np.testing.assert_array_equal(impulse_model.apply(photograph), builtin.apply(photograph))
