"""Scores on pairs, and the units of a reference."""

from dataclasses import replace

import numpy as np
import pytest
from exposures import CAMERA, COLOUR, error, pair, photons
from scenery import bytes_of, noisy, peppered
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from denoise.evaluation import mean_scores, score_pair
from denoise.pairs import sources
from denoise.pairs.units import reference_unit

COUNTS = 100 + CAMERA * 1300 / 255
IMAGE = np.rint(COUNTS + np.random.default_rng(0).normal(0, 25, COUNTS.shape)).astype(np.uint16)


def halved(series):
    return replace(series, read=lambda index: series.read(index) // 2)


def score(clean, image, denoisers=(), peak=None, axes=None):
    return score_pair(sources.pair_sources([clean], [image], axes)[0], denoisers, peak)


@pytest.mark.parametrize("scene", [CAMERA, COLOUR, CAMERA[:7, :9], np.tile(CAMERA[:130], (1, 14))], ids=np.shape)
def test_scores_equal_scikit_images(scene):
    clean, image = bytes_of(scene), noisy(scene)
    scores = score(clean, image, [lambda series: series, halved])
    assert scores["after"][0] == scores["before"]
    for found, other in ((scores["before"], image), (scores["after"][1], image // 2)):
        similarity = structural_similarity(clean, other, channel_axis=2 if scene.ndim == 3 else None)
        assert found["ssim"] == pytest.approx(similarity, abs=1e-10)
        assert found["psnr"] == pytest.approx(peak_signal_noise_ratio(clean, other), abs=1e-10)
        assert found["distance"] == pytest.approx(np.linalg.norm((clean - other.astype(float)).ravel()) / 255)


@pytest.mark.parametrize(
    ("reference", "unit"),
    [
        (COUNTS.astype(np.float32), 1),
        ((COUNTS / 4095).astype(np.float32), 4095),
        ((COUNTS / 65535).astype(np.float32), 65535),
        (bytes_of(COUNTS * 255 / 4095), 4095 / 255),
        (COUNTS.astype(np.int32), 1),
    ],
    ids=["float counts", "float of 12 bits", "float of 16 bits", "bytes", "wider integers"],
)
def test_evaluation_and_calibration_agree_on_a_references_units(reference, unit):
    expected = peak_signal_noise_ratio(reference.astype(float) * unit, IMAGE.astype(float), data_range=4095)
    assert score(reference, IMAGE)["before"]["psnr"] == pytest.approx(expected)
    dataset = pair(reference, IMAGE)
    assert dataset.entries[0]["gain"] == pytest.approx(1, abs=0.01)
    assert error(dataset.crops[0], COUNTS) < 0.3 * max(2, unit if reference.dtype == np.uint8 else 1)


@pytest.mark.parametrize(
    ("image", "reference", "unit"),
    [
        (photons(CAMERA, 0.01), CAMERA * 0.01 / CAMERA.mean(), 1),
        (peppered(CAMERA / 20, level=3), CAMERA / 20, 1),
        (noisy(CAMERA), CAMERA / 255, 255),
        (noisy(CAMERA) / 255, bytes_of(CAMERA), 1 / 255),
        (noisy(CAMERA).astype(float), CAMERA / 255, 255),
        (noisy(CAMERA), bytes_of(CAMERA).astype(np.uint16) * 257, 1 / 257),
    ],
    ids=["dim", "dark under impulses", "unit floats", "noisy floats", "two floats", "16 bits"],
)
def test_units_come_from_the_tones(image, reference, unit):
    assert reference_unit(image, reference) == pytest.approx(unit)


def test_a_stack_is_read_once_in_order_for_all_denoisers(monkeypatch):
    reads, whole = [], sources.array_series

    def counted(array, axes):
        series = whole(array, axes)
        return replace(series, read=lambda index: reads.append((array is images, *index)) or series.read(index))

    monkeypatch.setattr(sources, "array_series", counted)
    clean = bytes_of(CAMERA).reshape(5, 64, 320)
    images = noisy(clean)
    scores = score(clean, images, [halved, halved], axes="ZYX")
    assert reads == [(side, plane) for plane in range(5) for side in (True, False)]
    assert scores["before"]["psnr"] == pytest.approx(peak_signal_noise_ratio(clean, images))


def test_a_blank_first_plane_decides_neither_peak_nor_units():
    clean, images = (np.stack([0 * each, each]) for each in ((COUNTS / 4095).astype(np.float32), IMAGE))
    scores = score(clean, images, axes="ZYX")
    assert scores["peak"] == 4095
    assert scores["before"]["psnr"] == pytest.approx(20 * np.log10(4095 / 25 * 2**0.5), abs=0.1)


def test_missing_values_are_not_scored():
    image = noisy(CAMERA).astype(np.float32)
    image[:100] = np.nan
    expected = peak_signal_noise_ratio(CAMERA[100:], image[100:].astype(float), data_range=255)
    assert score(CAMERA, image)["before"]["psnr"] == pytest.approx(expected)


def test_means_skip_an_image_too_small_for_ssim():
    large, tiny = (score(bytes_of(scene), noisy(scene), [halved]) for scene in (CAMERA, CAMERA[:5]))
    means = mean_scores([large, tiny])
    assert tiny["before"]["ssim"] is None
    assert means["after"][0]["ssim"] == large["after"][0]["ssim"]
    assert means["before"]["psnr"] == pytest.approx((large["before"]["psnr"] + tiny["before"]["psnr"]) / 2)
