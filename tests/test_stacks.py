"""Planes that help each other, what people measure in them, and calibration with no clean image."""

import json

import numpy as np
import pytest
import tifffile
from scenery import bytes_of, noisy, picture, psnr, quick, run, save
from scipy import ndimage
from skimage import data

import denoise

SCENE = picture("camera", side=128)


def recorded(clean, level=25, seed=0):
    return bytes_of(np.random.default_rng(seed).normal(clean, level))


def counted(light, seed=0):
    return (200 + 3 * np.random.default_rng(seed).poisson(light)).astype(np.uint16)


def helped(model, clean, axes="TYX", **options):
    """How many dB the neighbours gain."""
    stack = recorded(clean)
    together, apart = (model.apply(stack, axes=axes, neighbours=n, **options) for n in (True, False))
    return psnr(clean, together) - psnr(clean, apart)


def test_a_still_movie_gains_much_with_any_model(builtin, grey_model, colour_model):
    assert helped(builtin, np.stack([SCENE] * 12)) > 3
    assert helped(grey_model, np.stack([SCENE] * 12), adapt=False) > 3
    for model in (builtin, colour_model):
        assert helped(model, np.stack([picture(colour=True, side=128)] * 8), "TYXS") > 2


def test_no_neighbours_is_plane_by_plane(grey_model):
    stack = recorded(np.stack([SCENE] * 3))
    result = grey_model.apply(stack, axes="TYX", neighbours=False, adapt=False)
    np.testing.assert_array_equal(result[1], grey_model.apply(stack[1], adapt=False))


@pytest.mark.parametrize("speed", [0.4, 5])
def test_drift_and_panning_are_followed(builtin, speed):
    clean = np.stack(
        [
            ndimage.shift(data.camera()[60:330, 100:400] * 1.0, (-speed * t / 2, -speed * t))[:160, :160]
            for t in range(14)
        ]
    )
    assert helped(builtin, clean) > 2
    assert "drift" in builtin.plan(recorded(clean), axes="TYX")[0].note


@pytest.mark.parametrize("colour", [False, True])
def test_a_neighbour_with_no_value_there_does_no_harm(builtin, colour):
    clean = np.stack([picture(colour=colour, side=96)] * 8)
    stack, axes = recorded(clean).astype(np.float32), "TYXS"[: clean.ndim]
    stack[::3, :, :30] = np.nan  # as registration leaves it
    together, apart = (builtin.apply(stack, axes=axes, neighbours=n)[4, :, :30] for n in (True, False))
    assert psnr(clean[4, :, :30], together) > psnr(clean[4, :, :30], apart) - 0.3


@pytest.mark.parametrize("width", [0, 0.7])
def test_still_texture_as_fine_as_noise_is_kept(builtin, width):
    texture = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(96, 96)), width)
    texture *= 15 / texture.std()
    result = builtin.apply(recorded(np.stack([120 + texture] * 16)), axes="TYX", dtype="float32")
    assert np.vdot(result[8] - 120, texture) / np.vdot(texture, texture) > 0.7


def test_a_thing_that_moves_is_no_cut_and_no_drift(builtin):
    clean = np.stack([110 + 0.3 * (data.gravel()[:128, :128] - 128.0)] * 12)
    for t, plane in enumerate(clean):
        plane[8 + 9 * t : 28 + 9 * t, 20 + t : 45 + t] = 245
    links = builtin.plan(recorded(clean), axes="TYX")[0].links
    assert list(links.places.values()) == [(0, t, (0, 0)) for t in range(12)]


def test_neighbours_show_that_texture_is_no_noise(builtin):
    clean = np.stack([np.random.default_rng(3).normal(120, 14, (128, 128))] * 8)
    assert builtin.plan(recorded(clean, 20), axes="TYX")[0].level == pytest.approx(20, rel=0.08)
    assert builtin.plan(recorded(clean, 20)[0])[0].level > 23


@pytest.mark.parametrize("axes", ["TYX", "QYX"])
def test_the_pages_of_a_scan_lose_nothing(builtin, axes):
    pages = np.stack([picture(name, side=128) for name in ("camera", "astronaut", "coffee", "chelsea", "coins")])
    assert helped(builtin, pages, axes) > -0.05


def test_an_unnamed_axis_helps_if_its_planes_are_related(builtin):
    assert helped(builtin, np.stack([SCENE] * 6), "QYX") > 2


def test_cuts_blanks_and_duplicates_do_no_harm(builtin):
    clean = np.stack([SCENE] * 6 + [picture("astronaut", side=128)] * 6)
    stack = recorded(clean)
    stack[3], stack[8] = 0, stack[7]
    together, apart = (builtin.apply(stack, axes="TYX", neighbours=n) for n in (True, False))
    assert not together[3].any()
    assert min(psnr(clean[t], together[t]) - psnr(clean[t], apart[t]) for t in range(12) if t != 3) > 1


def test_channels_are_never_mixed_and_the_likest_axis_is_used(builtin):
    others = [picture(name, side=64) for name in ("camera", "astronaut", "coffee")]
    clean = np.array([[[plane, plane.T] for plane in others]] * 5)
    assert helped(builtin, clean, "TZCYX") > 2
    assert helped(builtin, clean.swapaxes(0, 1), "TZCYX") > 2
    stack = recorded(clean[:, 0])
    np.testing.assert_array_equal(builtin.apply(stack, axes="TCYX")[:, 0], builtin.apply(stack[:, 0], axes="TYX"))


def spot_field(shape, peak, widths, seed=0):
    places, rng = np.zeros(shape), np.random.default_rng(seed)
    for y, x in np.ndindex(7, 7):
        places[rng.integers(5, shape[0] - 5), 10 + 18 * y, 10 + 18 * x] = 1
    spots = ndimage.gaussian_filter(places, widths)
    return peak * spots / spots.max(), places > 0


def in_photons(model, light, axes):
    return (model.apply(counted(light), axes=axes, dtype="float32") - 200) / 3


def test_dim_spots_keep_their_flux(builtin):
    spots, places = spot_field((20, 128, 128), 12, (1.6, 1.3, 1.3))
    true, kept = (
        ndimage.uniform_filter(s, (9, 7, 7))[places].mean()
        for s in (spots, in_photons(builtin, 10 + spots, "ZYX") - 10)
    )
    assert kept / true == pytest.approx(1, abs=0.15)


def test_a_flash_stays_in_its_frame(builtin):
    flashes, places = spot_field((20, 128, 128), 40, (0, 1.4, 1.4))
    true, kept = (
        ndimage.uniform_filter(s, (1, 5, 5)) for s in (flashes, in_photons(builtin, 10 + flashes, "TYX") - 10)
    )
    assert kept[places].mean() > 0.85 * true[places].mean()
    assert np.roll(kept, 1, axis=0)[places].mean() < 0.05 * true[places].mean()


def test_bleaching_keeps_its_time_constant(builtin):
    spots, places = spot_field((11, 128, 128), 25, (0, 1.5, 1.5))
    light = spots.sum(axis=0) * np.exp(-np.arange(36) / 20)[:, None, None]
    trace = ndimage.uniform_filter(in_photons(builtin, 10 + light, "TYX") - 10, (1, 7, 7))[:, places.any(axis=0)].mean(
        axis=1
    )
    assert -1 / np.polyfit(np.arange(36), np.log(trace), 1)[0] == pytest.approx(20, rel=0.08)


def test_pairs_of_stacks_teach_a_stage_that_sees_the_neighbours(builtin):
    def lagging(clean, seed):
        noise = np.random.default_rng(seed).normal(0, 12, clean.shape)
        return bytes_of(clean + noise - np.roll(noise, (1, 1), (0, 2)))

    clean = np.stack([picture("astronaut")] * 8)
    model = quick([bytes_of(clean)], [lagging(clean, 1)], axes="TYX", c=0.003)
    assert "neighbour patches" in model.calibration.channels[0].for_stacks.stages[0].step.blocks
    other = np.stack([SCENE] * 8)
    stack = lagging(other, 2)
    assert psnr(other, model.apply(stack, axes="TYX", adapt=False)) > psnr(other, builtin.apply(stack, axes="TYX"))


def test_a_burst_never_shows_a_stage_its_own_target():
    model = quick(bursts=[list(recorded(np.stack([picture()] * 4)))])
    assert not model.calibration.channels[0].for_stacks.stages


def test_calibrating_on_a_movie_alone(tmp_path, builtin):
    clean = np.stack([10 + ndimage.shift(picture(), (0, t / 20), mode="nearest") / 8 for t in range(10)])
    tifffile.imwrite(tmp_path / "movie.tif", counted(clean), imagej=True, metadata={"axes": "TYX"})
    report = json.loads(run("calibrate", "--self", "movie.tif", "-o", "m.npz", "--json", cwd=tmp_path).stdout)
    assert report["score"] == "neighbours"
    assert len({trial["sigma"] for trial in report["trials"]}) > 3
    assert "Noise2Noise" in (tmp_path / "m.html").read_text(encoding="utf-8")
    assert "--self movie.tif" in report["command"]
    model, light = denoise.load(tmp_path / "m.npz"), np.stack([10 + SCENE / 8] * 6)
    for own, axes in ((light, "TYX"), (light[0], "YX")):
        assert psnr(own, in_photons(model, own, axes)) > psnr(own, in_photons(builtin, own, axes)) - 0.1


def test_calibrating_on_a_folder_of_single_images(tmp_path, builtin):
    for k, name in enumerate(("astronaut", "coffee", "rocket")):
        save(tmp_path / f"{name}.png", noisy(picture(name), 14, k, blur=0.6))
    model = denoise.calibrate(noisy=tmp_path, sigma=1)
    assert model.report["score"] == "recorrupted"
    assert np.median(model.report["noise"][0]["levels"][0][6:14]) == pytest.approx(14, rel=0.15)
    image = noisy(SCENE, 14, 9, blur=0.6)
    assert psnr(SCENE, model.apply(image)) > psnr(SCENE, builtin.apply(image)) - 0.1


def test_images_without_noise_teach_nothing():
    with pytest.raises(denoise.DenoiseError, match="no noise was found"):
        denoise.calibrate(noisy=[np.kron(np.eye(4, dtype=np.uint8), np.ones((32, 32), np.uint8))])
