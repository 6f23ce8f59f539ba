"""Crops hold only pixels that can be trusted."""

import numpy as np
import pytest
from exposures import CAMERA, COLOUR, GRAVEL, burst, covered, error, moved, pair, region, with_object
from scenery import bytes_of, noisy, picture, psnr, quick
from scipy import ndimage

from denoise.pairs.dataset import gather
from denoise.pairs.sources import pair_sources
from denoise.report.words import corrections

IMAGE = noisy(CAMERA, 10)


@pytest.mark.parametrize("blur", [0, 1.5], ids=["white", "correlated"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (with_object(CAMERA, 100), with_object(CAMERA, 103)),
        (with_object(CAMERA, 20), with_object(CAMERA, 200)),
        (CAMERA, with_object(CAMERA, 60, np.full((110, 110), 240))),
        (with_object(CAMERA, 60, np.full((110, 110), 240)), CAMERA),
    ],
    ids=["crept", "jumped", "appeared", "vanished"],
)
def test_what_moved_is_left_out(before, after, blur):
    dataset = pair(before, noisy(after, 10, blur=blur))
    assert error(dataset.crops[0], after) < 2
    assert covered(dataset.crops[0], CAMERA.shape).mean() > 0.35
    assert dataset.entries[0]["shift"] == [0, 0]
    assert dataset.entries[0]["moved"] > 0.1


def test_a_cell_that_crawls_over_a_dark_field_is_left_out():
    def field(place):
        spots = np.zeros((256, 256))
        spots[[40, 60, 200, 210, 128], [50, 190, 40, 200, place]] = 40_000
        return 5 + ndimage.gaussian_filter(spots, 6)

    image = np.random.default_rng(0).poisson(field(140)).astype(np.uint16)
    counts = covered(pair(field(128).astype(np.float32), image).crops[0], image.shape)
    assert not counts[120:136, 120:148].any()
    assert counts[[40, 60, 200, 210], [50, 190, 40, 200]].all()


def test_motion_in_a_burst_does_not_spoil_the_model():
    frames = [noisy(with_object(CAMERA, 60 + 8 * step), 15, step) for step in range(4)]
    assert not covered(burst(frames).crops[0], CAMERA.shape)[104:196, 70:170].any()
    scene, still = picture(), [noisy(CAMERA, 15, step) for step in range(4)]
    models = [quick(bursts=[each]) for each in (frames, still)]
    scores = [psnr(scene, model.apply(noisy(scene, 15), adapt=False)) for model in models]
    assert any(line.startswith("Left out what moved in 1 of 1") for line in corrections(models[0]))
    assert scores[0] > scores[1] - 0.5


def test_motion_in_one_colour_is_left_out():
    scene = COLOUR.copy()
    scene[..., 2] = with_object(scene[..., 2], 80, GRAVEL[:60, :60])
    assert error(pair(COLOUR, noisy(scene, 10)).crops[0], scene) < 1


def test_a_channel_that_changed_is_left_out_and_recorded(tmp_path):
    for name, planes in (("clean", bytes_of([CAMERA, CAMERA[::-1].T])), ("noisy", [IMAGE, noisy(CAMERA, 10, 1)])):
        np.save(tmp_path / f"{name}.npy", planes)
    dataset = gather(pair_sources(tmp_path / "clean.npy", tmp_path / "noisy.npy", "CYX"), lambda: None)
    assert error(dataset.crops[0], CAMERA) == 0
    assert (dataset.crops[1], len(dataset.samples[1])) == ([], 1)
    (reason,) = dataset.entries[0]["left_out"]
    assert reason.startswith("clean.npy (C 2) and noisy.npy (C 2) do not show the same scene")


def test_blank_planes_and_channels_give_nothing():
    blank = np.zeros_like(IMAGE)
    dataset = pair(bytes_of([[CAMERA, blank], [blank, blank]]), np.array([[IMAGE, blank], [blank, blank]]), "ZCYX")
    assert covered(dataset.crops[0], CAMERA.shape).min() == 1
    assert (dataset.crops[1], dataset.samples[1], dataset.entries[0]["left_out"]) == ([], [], [])


BAR, THIN_BAR = (np.broadcast_to(np.arange(320)[:, None] < rows, (320, 320)) for rows in (45, 5))
CORNERS = moved(np.ones((320, 320)), 15, mode="constant") < 0.5


@pytest.mark.parametrize("value", [0, 255, np.nan, -3e38])
@pytest.mark.parametrize("where", [BAR, THIN_BAR, CORNERS], ids=["bar", "thin bar", "corners"])
def test_padding_is_left_out(where, value):
    clean, image = (np.where(where, value, each).astype(np.float32) for each in (CAMERA, IMAGE))
    counts = covered(pair(clean, image).crops[0], CAMERA.shape)
    assert counts[where].mean() < 0.01
    assert counts[~where].mean() > 0.75


def test_highlights_that_only_the_reference_clips_are_left_out():
    crops = pair(1.5 * CAMERA, IMAGE).crops[0]
    assert error(crops, CAMERA) < 1.5
    assert covered(crops, CAMERA.shape)[CAMERA < 160].mean() > 0.5


def test_a_plain_bright_area_is_not_taken_for_overexposure():
    chart = np.minimum(CAMERA, 150)
    assert covered(pair(1.5 * chart, noisy(chart, 10)).crops[0], CAMERA.shape).all()


def test_an_empty_colour_is_not_padding():
    clean, image = (each * np.uint8([1, 0, 1]) * ~BAR[:256, :256, None] for each in (COLOUR, noisy(COLOUR, 10)))
    counts = covered(pair(clean, image).crops[0], COLOUR.shape)
    assert (counts[:45].max(), counts[48:].min()) == (0, 1)


def test_transparent_pixels_are_left_out():
    image = np.dstack([noisy(COLOUR, 10), np.where(BAR[:256, :256], 0, 255).astype(np.uint8)])
    assert np.array_equal(covered(pair(COLOUR, image).crops[0], COLOUR.shape) == 0, BAR[:256, :256])


def test_lone_missing_values_are_filled_in():
    lone = np.random.default_rng(0).random(CAMERA.shape) < 0.005
    crops = pair(moved(CAMERA, shift=0.5), np.where(lone, np.nan, IMAGE).astype(np.float32)).crops[0]
    assert covered(crops, CAMERA.shape).mean() > 0.95
    assert all(np.isfinite(crop.noisy).all() for crop in crops)
    assert error(crops, CAMERA) < 3


def test_crops_know_where_they_came_from():
    images = [IMAGE, noisy(GRAVEL, 10)]
    crops = gather(pair_sources([bytes_of(CAMERA), bytes_of(GRAVEL)], images, None), lambda: None).crops[0]
    assert all(np.array_equal(crop.noisy, region(crop, images[crop.scene])) for crop in crops)
    assert {crop.scene for crop in crops} == {0, 1}
