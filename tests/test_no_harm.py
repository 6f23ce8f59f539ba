"""Ordinary inputs that a denoiser can make worse, each with its right result."""

import logging

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFont
from scenery import bytes_of, gain, load, noisy, pairs, picture, psnr, quick, run
from scipy import ndimage
from skimage import data

CLEAN = picture("camera")
Y, X = np.mgrid[:192, :192]


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def spots(width, peak, shape=(192, 192)):
    """Gaussian spots of this full width at half height, and where they are."""
    points = np.zeros(shape)
    points[15::27, 15::27] = 1
    reach = np.arange(-12, 13)
    taps = np.exp(-(reach**2) * 4 * np.log(2) / width**2)
    return peak * ndimage.convolve(points, np.outer(taps, taps)), points > 0


def wave(period, degrees):
    return np.sin(2 * np.pi / period * (X * np.cos(np.radians(degrees)) + Y * np.sin(np.radians(degrees))))


PATTERNS = {
    "fine fringes": 128 + 70 * wave(3.7, 55),
    "wide fringes": 128 + 40 * wave(15, 90),
    "lattice": 128 + 35 * (wave(5, 20) + wave(5, 110)),
    "halftone": ndimage.gaussian_filter(255.0 * (picture() / 128 > wave(7, 45) * wave(7, 135) + 1), 0.6),
    "code": np.kron(np.random.default_rng(0).random((64, 64)) > 0.5, np.ones((3, 3))) * 180.0 + 40,
    "sensor mosaic": picture() * np.tile([[1, 0.6], [0.45, 1]], (96, 96)),
    "gravel": data.gravel()[:192, :192] * 1.0,
    "grass": data.grass()[:192, :192] * 1.0,
}


@pytest.mark.parametrize("name", PATTERNS)
def test_detail_that_fills_the_frame_is_not_taken_for_noise(builtin, name):
    image = noisy(PATTERNS[name], 4)
    assert gain(PATTERNS[name], image, builtin.apply(image)) > -0.5


@pytest.mark.parametrize("quality", [75, 92])
@pytest.mark.parametrize("width", [150, 192])
def test_faint_texture_in_a_jpeg_is_no_noise(builtin, tmp_path, width, quality):
    texture = data.gravel()[:384:2, :384:2] * 1.0
    texture = 5 * (texture - texture.mean()) / texture.std() * (width > X)
    clean = (150 + Y / 8 + texture)[..., None] * [1.2, 0.9, 0.8]
    Image.fromarray(noisy(clean, 1.5)).save(tmp_path / "a.jpg", quality=quality)
    image = load(tmp_path / "a.jpg")
    assert gain(clean, image, builtin.apply(image)) > -0.3


def test_a_calibration_is_not_overruled_by_fringes(grey_model):
    clean = 128 + 50 * wave(7, 65)
    assert not grey_model.plan(noisy(clean))[0].adapted
    assert gain(clean, noisy(clean), grey_model.apply(noisy(clean))) > 8


def test_a_crop_measures_like_its_picture(builtin):
    image = noisy(data.camera() * 0.8 + 25, 8)
    for part in (image, image[:128, :128], image[-160:, :160], image[100:300, 150:300]):
        assert builtin.plan(part)[0].level == pytest.approx(8, rel=0.2)


def test_the_level_follows_brightness_over_six_decades(builtin, rng):
    clean = 10 ** (1 + 6 * ndimage.gaussian_filter(data.camera() / 255, 1.5))
    image = rng.poisson(clean).astype(np.float32)
    result = builtin.apply(image)
    assert gain(clean, image, result, clean < 100) > 3
    assert gain(clean, image, result) > -0.2


def test_small_bright_objects_get_their_own_shot_noise(builtin, rng):
    specks = ndimage.gaussian_filter(rng.normal(size=(6, 128, 128)), (1, 2, 2))
    light = 2 + 60 * ndimage.gaussian_filter((specks / specks.std() - 1.5).clip(0), (0, 1.3, 1.3))
    stack = np.rint(100 + 6 * (rng.poisson(light) + rng.normal(0, 2, light.shape))).astype(np.uint16)
    photons = np.array([2, 20, 50])
    found = builtin.plan(stack, axes="ZYX")[0].filter.noise.levels_at(100 + 6.0 * photons)[0, 0]
    np.testing.assert_allclose(found, 6 * np.sqrt(photons + 4), rtol=0.12)


def test_a_lamp_does_not_spoil_the_rest(builtin, rng):
    noise, lit = rng.normal(0, 6, CLEAN.shape), CLEAN.copy()
    lit[10:40, 10:40] = 3e6
    far = np.s_[:, 110:]
    assert (
        gain(lit, lit + noise, builtin.apply(lit + noise), far)
        > gain(CLEAN, CLEAN + noise, builtin.apply(CLEAN + noise), far) - 0.5
    )


@pytest.mark.parametrize(("model", "level"), [("builtin", 15), ("grey_model", 25)])
def test_the_level_may_vary_across_a_frame(request, rng, model, level):
    clean = data.brick()[:384, :384] * 1.0
    image = bytes_of(clean + np.where(np.arange(384) < 150, 1.5, level)[:, None] * rng.normal(size=clean.shape))
    result = request.getfixturevalue(model).apply(image)
    assert gain(clean, image, result, np.s_[:120]) > -0.5
    assert gain(clean, image, result, np.s_[260:]) > 5


def test_the_level_may_vary_along_a_stack(builtin, rng):
    clean = np.stack([data.brick()[k * 30 : k * 30 + 192, k * 25 : k * 25 + 192] * 1.0 for k in range(10)])
    image = bytes_of(clean + np.geomspace(2, 25, 10)[:, None, None] * rng.normal(size=clean.shape))
    result = builtin.apply(image, axes="ZYX", neighbours=False)
    assert gain(clean, image, result, 0) > 0
    assert gain(clean, image, result, -1) > 6


@pytest.mark.parametrize("value", [0, 77, 255])
@pytest.mark.parametrize("width", [2, 50])
def test_bars_come_back_unchanged_and_do_not_bleed(builtin, grey_model, value, width):
    image = noisy(CLEAN)
    padded = np.pad(image, ((0, 0), (width, width)), constant_values=value)
    for model in (builtin, grey_model):
        result = model.apply(padded)
        assert (result[:, :width] == value).all()
        assert psnr(CLEAN, result[:, width:-width]) > psnr(CLEAN, model.apply(image)) - 0.3


@pytest.mark.parametrize("fill", [np.nan, -9999, 0, 3e38])
def test_masks_and_rotated_corners_are_left_out(builtin, rng, fill):
    image = rng.normal(CLEAN + 60, 12).astype(np.float32)
    inside = ndimage.rotate(np.ones(CLEAN.shape), 20, reshape=False, order=0) > 0
    masked = np.where(inside, image, np.float32(fill))
    result = builtin.apply(masked)
    np.testing.assert_array_equal(result[~inside], masked[~inside])
    assert gain(CLEAN + 60, image, result, inside) > gain(CLEAN + 60, image, builtin.apply(image), inside) - 0.5


def test_a_small_picture_in_a_large_blank_is_found(builtin):
    page = np.zeros((2000, 2000), np.uint8)
    page[700:892, 900:1092] = image = noisy(CLEAN * 0.7 + 40, 12)
    assert gain(CLEAN * 0.7 + 40, image, builtin.apply(page)[700:892, 900:1092]) > 5


def text(size, paper, ink):
    page = Image.new("L", size, paper)
    for top in range(6, size[1] - 12, 15):
        ImageDraw.Draw(page).text((5, top), "WD = 1.25 mm; x.y, i:j " * 3, ink, ImageFont.load_default(11))
    return np.asarray(page)


def test_a_caption_strip_and_transparent_areas_are_left_alone(builtin):
    image, strip = noisy(CLEAN), text((192, 40), 0, 255)
    result = builtin.apply(np.vstack([image, strip]))
    np.testing.assert_array_equal(result[192:], strip)
    assert gain(CLEAN, image, result[:192]) > 7
    rgba = np.dstack([noisy(picture(colour=True)), np.where(X < 70, 0, 255).astype(np.uint8)])
    np.testing.assert_array_equal(builtin.apply(rgba)[:, :70], rgba[:, :70])


def test_sampling_does_not_line_up_with_blank_planes(builtin):
    stack = np.array([[noisy(CLEAN[:96, :96], seed=5 * t + z) * (z == 3) for z in range(5)] for t in range(5)])
    result = builtin.apply(stack, axes="TZYX")
    assert not result[:, :3].any()
    assert gain(CLEAN[:96, :96], stack[2, 3], result[2, 3]) > 8


def test_text_dithers_and_labels_stay(builtin, impulse_model):
    labels = ndimage.label(ndimage.gaussian_filter(CLEAN, 2) // 20 % 2)[0].astype(np.uint16)
    dither = np.asarray(Image.fromarray(bytes_of(picture())).convert("1").convert("L"))
    for drawing in (text((256, 256), 15, 235), dither, labels):
        for model in (builtin, impulse_model):
            np.testing.assert_array_equal(model.apply(drawing), drawing)


def test_a_decimal_point_in_a_noisy_scan_stays(builtin):
    clean = np.where(text((256, 256), 0, 255) > 90, 220.0, 30)
    assert np.abs(builtin.apply(noisy(clean, 4)) - clean).max() < 40


def small_print(size):
    page, letters = Image.new("L", (256, 256)), np.random.default_rng(size).choice(list("abdehilmnortu  "), (32, 80))
    for row, line in enumerate(letters):
        ImageDraw.Draw(page).text((0, (size + 1) * row), "".join(line), 255, ImageFont.load_default(size))
    return np.asarray(page, float)


@pytest.mark.parametrize("size", [9, 11, 14, 18])
@pytest.mark.parametrize("level", [22, 32, 42])
def test_small_print_on_clipped_paper_is_not_taken_for_impulses(builtin, size, level):
    for clean in (small_print(size), 255 - small_print(size)):
        image = noisy(clean, level)
        assert "impulses" not in builtin.plan(image)[0].reasons
        assert gain(clean, image, builtin.apply(image)) > 0


@pytest.mark.parametrize("level", [2, 5])
def test_the_lone_dots_of_a_noisy_dither_stay_while_far_brighter_faults_go(builtin, level):
    dots = np.asarray(Image.fromarray(bytes_of(X**2 / 400)).convert("1"))
    clean = 300 + 200.0 * dots
    image = np.random.default_rng(0).normal(clean, level)
    assert np.abs(builtin.apply(image) - clean).max() < 50
    image[20::40, 4] += 3000
    assert np.abs(builtin.apply(image) - clean).max() < 50


@pytest.mark.parametrize("width", [1.1, 1.6])
def test_narrow_stars_stay_while_hot_pixels_go_and_are_counted(builtin, rng, caplog, width):
    caplog.set_level(logging.INFO, "denoise")
    stars, centres = spots(width, 2500)
    hot = np.roll(centres, (13, 13), (0, 1))
    result = builtin.apply(np.rint(rng.normal(400 + stars, 8) + 1500 * hot).astype(np.uint16)) - 400.0
    flux = ndimage.uniform_filter(result, 7)[centres] / ndimage.uniform_filter(stars, 7)[centres]
    assert flux.min() > 0.95
    assert result[hot & (X > 5) & (Y > 5)].max() < 30
    assert f"replaced {np.count_nonzero(hot)} pixels" in caplog.text


@pytest.mark.parametrize("width", [1.7, 3.5])
def test_bright_beads_get_no_dark_rings(builtin, rng, width):
    clean = 800 + spots(width, 40_000)[0]
    image = rng.poisson(clean).astype(np.uint16)
    result = builtin.apply(image)
    assert gain(clean, image, result) > 0.5
    for inner in (1100, 3000):
        assert (result - clean)[(clean > 810) & (clean < inner)].mean() > -5
    assert result[clean < 810].min() > 800 - 2.5 * 800**0.5


@pytest.mark.parametrize("mean", [0.01, 0.1, 0.6])
def test_light_is_kept_down_to_single_photons(builtin, rng, mean):
    light = mean * np.tile(1 + 0.9 * wave(96, 0), (2, 2))
    counts = rng.poisson(light).astype(np.uint8)
    smooth, whole = builtin.apply(counts, dtype="float32"), builtin.apply(counts)
    assert smooth.min() > -0.05
    assert gain(light, counts, smooth) > 8
    for result in (smooth, whole):
        assert result.sum(dtype=float) == pytest.approx(counts.sum(dtype=float), rel=0.03)
    assert "float32" in builtin.plan(counts)[0].note


def test_more_strength_is_smoother_and_leaves_no_pattern(builtin):
    flat = noisy(np.full((192, 192), 100.0), 12)
    results = [builtin.apply(flat, strength=s, dtype="float32") for s in (1, 1.5, 2.5, 4)]
    assert max(result.std() for result in results[1:]) < 1.02 * results[0].std()
    assert np.ptp([results[-1][y::2, x::2].mean() for y in (0, 1) for x in (0, 1)]) < 0.1
    roughness = [
        np.abs(np.diff(builtin.apply(noisy(CLEAN), strength=s, dtype="float32"))).mean() for s in (1, 1.5, 2.5, 4)
    ]
    assert roughness == sorted(roughness, reverse=True)


def test_the_largest_noise_leaves_no_specks(builtin, rng):
    image = rng.normal(128, 10, (256, 256))
    image[16:-16:32, 16:-16:32] = 128 + 42 * rng.choice((-1, 1), (7, 7))
    assert np.abs(builtin.apply(image)[16:-16:32, 16:-16:32] - 128).mean() < 2.5


def test_light_pepper_beside_heavy_salt_is_found_from_pairs():
    def speckled(clean, seed=0):
        chance = np.random.default_rng(seed + 9).random(clean.shape)
        return np.where(chance < 0.01, 0, np.where(chance > 0.9, 255, noisy(clean, 15, seed))).astype(np.uint8)

    learned = quick(*pairs(speckled)).report["noise"][0]
    assert (learned["pepper"], learned["salt"]) == (pytest.approx(0.01, rel=0.3), pytest.approx(0.1, rel=0.2))


@pytest.mark.parametrize(("brightness", "camera_gain"), [(12, 1), (1, 4)])
def test_a_calibration_is_extended_or_rescaled(builtin, rng, brightness, camera_gain):
    cleans = [20 + picture(name) for name in ("astronaut", "coffee")]
    model = quick([c.astype("f4") for c in cleans], [rng.poisson(c).astype("f4") for c in cleans])
    clean = camera_gain * (20 + brightness * CLEAN)
    image = camera_gain * rng.poisson(clean / camera_gain).astype("f4")
    assert model.plan(image)[0].model == "rescaled calibration"
    assert psnr(clean, model.apply(image)) > psnr(clean, builtin.apply(image)) - 0.15


def test_stripes_are_removed(builtin, rng):
    clean = CLEAN * 0.6 + 50
    for stripes in (rng.normal(0, 4, (192, 1)), rng.normal(0, 4, (1, 192))):
        error = builtin.apply(noisy(clean + stripes, 8)) - clean
        left = error.mean(axis=int(stripes.shape[1] == 1))
        assert np.diff(left).std() < 0.35 * np.diff(stripes.ravel()).std()


def test_a_burst_does_not_teach_the_fixed_pattern(builtin, rng):
    columns, hot = rng.normal(0, 4, 192), 400 * (rng.random((192, 192)) < 1e-3)

    def sensor(light):
        return np.rint(200 + columns + hot + 2 * rng.poisson(light)).astype(np.uint16)

    model = quick(bursts=[[sensor(10 + picture() / 10) for _ in range(8)]])
    clean, image = 200 + 2 * (10 + CLEAN / 10), sensor(10 + CLEAN / 10)
    error = model.apply(image, adapt=False) - clean
    assert np.diff(error.mean(axis=0)).std() < 0.4 * np.diff(columns).std()
    assert error[hot > 0].mean() < 40


@pytest.mark.parametrize("top", [1.4, 3, 300, 5000])
def test_floats_written_as_integers_do_not_saturate_and_share_one_scale(builtin, rng, top):
    stack = (np.stack([CLEAN, CLEAN / 9]) * top / CLEAN.max() * rng.normal(1, 0.003, (2, 192, 192))).astype("f4")
    result = builtin.apply(stack, axes="CYX", dtype="uint16")
    assert 10_000 < result.max() < 65535
    assert result[0].mean() / result[1].mean() == pytest.approx(9, rel=0.01)


def test_the_files_of_a_run_share_one_scale(tmp_path, rng):
    for name, top in (("bright", 3000), ("dim", 200)):
        tifffile.imwrite(tmp_path / f"{name}.tif", rng.normal(top, 5, (64, 64)).astype("f4"))
    run("apply", "bright.tif", "dim.tif", "--dtype", "uint16", cwd=tmp_path)
    bright, dim = (tifffile.imread(tmp_path / f"{name}.denoised.tif").mean() for name in ("bright", "dim"))
    assert bright / dim == pytest.approx(15, rel=0.01)


@pytest.mark.parametrize("adapt", [True, False])
def test_values_outside_a_calibrations_range_are_not_shifted(grey_model, rng, adapt):
    assert grey_model.report["noise"][0]["clipped"]
    image = rng.normal(np.where(X < 96, -150, 420), 25).astype(np.float32)
    result = grey_model.apply(image, adapt=adapt, full_scale=255)
    assert abs((result - image)[:, :60].mean()) < 0.5
    assert abs((result - image)[:, -60:].mean()) < 0.5
