"""The training scripts run and resume, and ONNX Runtime computes what PyTorch does."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from scenery import ROOT

from denoise import shipped
from denoise.noise import estimator, known, statistics
from denoise.pilot import inputs
from denoise.pilot.network import Network

sys.path.insert(0, str(ROOT / "models"))

import bank
import network
from estimator import Estimator


def script(name, *arguments):
    done = subprocess.run(
        [sys.executable, ROOT / "models" / f"{name}.py", *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    for name in ("examples", "stacks", "surveys"):
        script(name, work, "--count", 60)
    for size in ("large", "small", "stack"):
        script("train", work, size, "--steps", 12, "--batch", 4)
    return work


@pytest.mark.parametrize("size", ["small", "large", "stack"])
def test_the_pilot_in_bytes_equals_pytorch(work, size):
    pilot = network.Pilot(network.SIZES[size])
    pilot.load_state_dict(torch.load(work / f"{size}.pt")["network"])
    with torch.no_grad():  # as if it had been trained for longer, so that every part matters
        for name, values in pilot.named_parameters():
            values += torch.randn_like(values) * (0.01 if name.endswith("weight") else 0.2)
    in_bytes = Network(pilot.arrays())
    assert in_bytes.is_sound()
    for example in np.load(work / f"{'stacks' if size == 'stack' else 'examples'}-1.npy")[::4]:
        further = (
            np.r_[inputs.GUIDE if example["conditions"][-1] else inputs.MARKS] if size != "stack" else np.r_[20:72]
        )
        given = np.ascontiguousarray(example["inputs"].transpose(2, 0, 1)[np.r_[:12, further]])
        values = (torch.tensor(example["inputs"]).float().permute(2, 0, 1) - 128) / 32
        expected = 32 * pilot(values[None], torch.tensor(example["conditions"])[None])[0].detach().numpy()
        difference = np.abs(in_bytes.run(given, example["conditions"]) - 128.0 - expected)
        assert difference.mean() < 0.6 < expected.std() / 5  # in bytes; the two round halves differently


@pytest.mark.parametrize("size", ["small", "large", "stack"])
def test_training_can_start_from_the_shipped_weights(size):
    pilot, arrays = network.Pilot(network.SIZES[size]), shipped.arrays(size)
    pilot.start_from(arrays)
    for name, values in pilot.arrays().items():
        np.testing.assert_allclose(values[:5], arrays[name][:5], rtol=1e-5)


def test_a_turned_batch_is_that_of_turned_pictures():
    plane = np.random.default_rng(0).random((32, 32), np.float32)
    told = inputs.Told.of(known.measure([np.full((1, 32, 32), 0.5, np.float32)], [plane[None]]), 0)

    def encoded(planes):
        given = np.stack([inputs.encode(plane, told, marks=plane)[0] for plane in planes])
        noise = np.stack([inputs.to_blocks(plane) for plane in planes])
        fields = {"inputs": given, "noise": noise, "weight": noise.max(axis=1, keepdims=True)}
        return {name: torch.from_numpy(values.transpose(0, 2, 3, 1).copy()) for name, values in fields.items()}

    flipped = [np.flip(plane, [axis for axis in (0, 1) if way >> axis & 1]) for way in range(4)]
    expected = encoded(flipped + [each.T for each in flipped])
    turned = bank.Turns(16, 16)(encoded([plane] * 8) | {"conditions": torch.ones(8, 7)}, torch.arange(8))
    assert (turned["inputs"] + 128 - expected["inputs"]).abs().max() <= 1
    assert all(torch.equal(turned[name], expected[name]) for name in ("noise", "weight"))
    assert turned["conditions"].tolist() == [[1] * 7] * 4 + [list(inputs.TRANSPOSED)] * 4


def test_training_goes_on_where_it_stopped(work):
    script("estimator", work, "--steps", 500)
    finished = dict(np.load(work / "estimator.npz"))
    assert "step" not in script("estimator", work, "--steps", 500)
    assert all(np.array_equal(values, finished[name]) for name, values in np.load(work / "estimator.npz").items())
    assert script("estimator", work, "--steps", 510).startswith("step 510")


def test_the_estimator_equals_pytorch():
    torch.manual_seed(0)
    trained = Estimator()
    described = statistics.describe(np.random.default_rng(0).random((3, 20, 32, 32), np.float32), 0, False)
    expected = trained(torch.from_numpy(described.features)[None])[0].detach().numpy()
    readings = estimator.read(described, 3, trained.arrays())
    np.testing.assert_allclose(readings.direction, expected[:, -2:], atol=1e-5)
    np.testing.assert_allclose(np.log(readings.doubts[1]) + 2, expected[:, 9:11], atol=1e-5)


def test_the_shipped_svr_can_be_fitted(tmp_path):
    assert script("svr", tmp_path, "--count", 4).count("dB") == 3
    assert len(list(tmp_path.glob("svr-*.npz"))) == 2
