"""References are brought onto the noisy pixels, and left alone where they already lie on them."""

import numpy as np
import pytest
from exposures import CAMERA, COLOUR, GRAVEL, NOISES, burst, covered, error, moved, pair, photons, region
from scenery import bytes_of, noisy, peppered
from scipy import ndimage

IMAGE = noisy(CAMERA, 15)
ROWS, COLUMNS = np.mgrid[:160, :160]
SOUND = {
    "picture": CAMERA[:160, :160],
    "texture": GRAVEL[:160, :160],
    "flat field": np.full((160, 160), 100.0),
    "vignette": 200 - ((ROWS - 80) ** 2 + (COLUMNS - 80) ** 2) / 150,
    "faint": 100 + CAMERA[::2, ::2] / 50,
    "fringes": 128 + 60 * np.sin(0.9 * COLUMNS + 0.4 * ROWS),
    "chart": ndimage.gaussian_filter(30 + 180.0 * ((ROWS // 20 + COLUMNS // 20) % 2), 0.6),
    "small": CAMERA[40:80, 40:88],
}


def geometry(dataset):
    return [dataset.entries[0][key] for key in ("shift", "rotation", "zoom", "distortion")]


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("name", SOUND)
def test_sound_frames_are_neither_refused_nor_resampled(name, noise):
    scene = SOUND[name]
    frames = [NOISES[noise](scene, seed) for seed in range(3)]
    clean = (scene * 0.02 / scene.mean()).astype(np.float32) if noise == "dim" else scene
    for dataset, count in ((pair(clean, frames[0]), 1), (burst(frames), 3)):
        assert geometry(dataset) == [[0, 0], 0, 1, 0]
        assert covered(dataset.crops[0], scene.shape).mean() > 0.9 * count


@pytest.mark.parametrize(
    "movement",
    [
        {"degrees": 0.3},
        {"degrees": -3, "shift": 9 - 5j, "mode": "constant"},
        {"degrees": 12, "zoom": 0.92},
        {"zoom": 1.02},
        {"barrel": 0.03},
        {"barrel": -0.05, "degrees": 1},
    ],
    ids=str,
)
def test_rotation_zoom_and_distortion_are_undone(movement):
    reference = moved(CAMERA, **movement)
    crops = pair(reference, IMAGE).crops[0]
    assert error(crops, CAMERA) < min(3.5, np.std(reference - CAMERA) / 3)
    assert covered(crops, CAMERA.shape).mean() > 0.8
    assert all(np.array_equal(crop.noisy, region(crop, IMAGE)) for crop in crops)


def test_the_record_states_the_movement():
    shift, rotation, zoom, distortion = geometry(pair(moved(CAMERA, 2, 1.03, shift=4 - 1.5j), IMAGE))
    assert shift == pytest.approx([-1.5, 4], abs=0.05)
    assert (rotation, zoom, distortion) == (pytest.approx(2, abs=0.02), pytest.approx(1.03, abs=0.001), 0)


def test_a_whole_shift_loses_only_the_border():
    crops = pair(moved(CAMERA, shift=40 - 25j), IMAGE).crops[0]
    assert error(crops, CAMERA) == 0
    assert covered(crops, CAMERA.shape).sum() == (320 - 40) * (320 - 25)


@pytest.mark.parametrize("image", [peppered(CAMERA), photons(CAMERA, 1)], ids=["impulses", "one photon"])
def test_a_rotation_is_found_in_heavy_noise(image):
    assert pair(moved(CAMERA, 1.5), image).entries[0]["rotation"] == pytest.approx(1.5, abs=0.1)


def test_a_large_frame_is_registered_at_full_size():
    rng = np.random.default_rng(0)
    scene = 128 + sum(ndimage.gaussian_filter(rng.normal(0, 50 * s, (900, 1400)), s) for s in (1.5, 6))
    dataset = pair(moved(scene, 0.05, shift=0.3 + 7j), noisy(scene, 10, seed=1))
    assert dataset.entries[0]["rotation"] == pytest.approx(0.05, abs=0.003)
    assert error(dataset.crops[0], scene) < 0.6


def test_a_colour_channel_is_registered_on_its_own():
    reference = COLOUR.copy()
    reference[..., 0] = moved(COLOUR[..., 0], shift=2 - 1j)
    assert error(pair(reference, noisy(COLOUR, 10)).crops[0], COLOUR) < 1


def test_a_burst_that_turns_is_aligned():
    scenes = [moved(CAMERA, degrees, shift=shift) for degrees, shift in ((0, 0), (1, 2j), (-1.5, 3))]
    crops = burst([noisy(scene, 10, seed) for seed, scene in enumerate(scenes)]).crops[0]
    residuals = np.concatenate([(crop.noisy - crop.clean).ravel() for crop in crops])
    assert residuals.std() == pytest.approx(10 * 1.5**0.5, rel=0.05)
    assert residuals.size > 0.85 * 3 * CAMERA.size


@pytest.mark.parametrize("shift", [0j, 3 - 2j, 0.5 + 1j])
def test_a_sensors_own_pattern_does_not_pin_a_burst(shift):
    rng = np.random.default_rng(1)
    pattern = rng.normal(0, 12, 320) + rng.normal(0, 5, (320, 1)) + 200 * (rng.random((320, 320)) < 0.005)
    scene = 60 + ndimage.gaussian_filter(CAMERA, 1.5) / 4
    dataset = burst([noisy(moved(scene, shift=by) + pattern, 4, seed) for seed, by in enumerate((0, shift))])
    assert dataset.entries[0]["shift"] == pytest.approx([shift.imag, shift.real], abs=0.15)


def test_a_slight_blur_is_restored():
    reference = ndimage.gaussian_filter(CAMERA, 0.5)
    assert error(pair(reference, IMAGE).crops[0], CAMERA) < np.std(reference - CAMERA) / 3


def test_correlated_noise_is_not_taken_for_a_bursts_exposure():
    frames = [noisy(100 + CAMERA / 5, 15, seed, blur=1.5) for seed in range(2)]
    assert burst(frames).entries[0]["gain"] == pytest.approx(1, abs=0.03)


def test_a_small_signal_on_a_large_offset_keeps_its_precision():
    image = 1e9 + CAMERA + np.random.default_rng(0).normal(0, 5, CAMERA.shape)
    reference = (1e9 + bytes_of(moved(CAMERA, shift=2))).astype(np.int64)
    assert error(pair(reference, image).crops[0], 1e9 + CAMERA) < 0.1
