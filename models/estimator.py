"""Train the noise estimator on what surveys.py made: python models/estimator.py WORK --steps N"""

import argparse
from pathlib import Path

import numpy as np
import torch
from surveys import KINDS, WINDOWS
from torch import Tensor, nn
from training import train

from denoise.noise import statistics
from denoise.noise.estimator import DOUBTS, GRAIN, HEADS, LEVELS, OUTPUTS, ROUNDS, TAIL

WIDTH, WIDE = 64, 128
BATCH = 32
JITTER = 0.04  # added to the features, so that no picture is learned by heart


def two_layers(before: int, after: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(before, WIDE), nn.ReLU(), nn.Linear(WIDE, after))


class Round(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(WIDTH, size) for size in (WIDTH // 2, WIDTH // 2, WIDTH))
        self.mix = two_layers(2 * WIDTH, WIDTH)

    def forward(self, values: Tensor) -> Tensor:
        query, key, value = (
            part(values).unflatten(2, (HEADS, -1)).transpose(1, 2) for part in (self.query, self.key, self.value)
        )
        heard = ((query @ key.mT).softmax(dim=3) @ value).transpose(1, 2).flatten(2)
        return values + self.mix(torch.cat([values, heard], dim=2))


class Estimator(nn.Module):
    """From (pictures, windows, features) to (pictures, windows, outputs)."""

    def __init__(self) -> None:
        super().__init__()
        self.entry, self.exit = two_layers(statistics.COUNT, WIDTH), two_layers(WIDTH, OUTPUTS)
        self.rounds = nn.Sequential(*(Round() for _ in range(ROUNDS)))

    def forward(self, features: Tensor) -> Tensor:
        return self.exit(self.rounds(self.entry(features)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: values.numpy() for name, values in self.state_dict().items()}


def pinball(errors: Tensor, share: float) -> Tensor:
    """The loss that is least where this share of the truths lie below the guess."""
    return torch.maximum(share * errors, (share - 1) * errors)


def losses(
    estimator: Estimator, surveys: np.ndarray, windows: np.ndarray, jitter: np.ndarray | float = 0
) -> tuple[Tensor, Tensor]:
    """Each picture's loss, and the error of its luma level."""
    features = torch.from_numpy(surveys["features"][:, windows]).float() + torch.as_tensor(jitter)
    levels, grain, direction = (torch.from_numpy(surveys[name].copy()) for name in ("levels", "grain", "direction"))
    outputs, levels = estimator(features), levels[:, windows]
    own = outputs[..., :-2].unflatten(2, (3, -1))
    errors, doubts = levels - own[..., LEVELS], torch.exp(own[..., DOUBTS].clamp(max=4) - 2)
    bounds = pinball(errors.detach() + doubts[..., :1], TAIL) + pinball(errors.detach() - doubts[..., 1:], 1 - TAIL)
    each = (errors.abs() + bounds).mean(dim=3) + 0.7 * (own[..., GRAIN] - grain[:, None]).abs().mean(dim=3)
    weights = torch.tensor([1, 0.4, 0.4]) * (torch.arange(3) < torch.from_numpy(surveys["channels"].copy())[:, None])
    turned = (outputs[..., -2:] - direction[:, None].clamp(-1.5, 1.5)).abs().mean(dim=(1, 2))
    return (each.mean(dim=1) * weights).sum(dim=1) + 0.5 * turned, errors[:, :, 0].mean(dim=(1, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--start", type=Path, help="weights to train further, such as the shipped ones")
    parser.add_argument("--rate", type=float, default=0.004, help="the highest learning rate")
    arguments = parser.parse_args()
    surveys, held_out = (np.load(arguments.work / f"{name}.npy") for name in ("surveys", "surveys-validation"))
    torch.manual_seed(0)
    estimator = Estimator()
    if arguments.start:
        estimator.load_state_dict({name: torch.from_numpy(values) for name, values in np.load(arguments.start).items()})
    jitters = JITTER * np.random.default_rng(0).standard_normal((4096, statistics.COUNT), np.float32)

    def loss(rng: np.random.Generator) -> Tensor:
        windows = rng.permutation(WINDOWS)[: rng.choice([2, 8, 24, 40, 56], p=[0.03, 0.1, 0.3, 0.37, 0.2])]
        jitter = jitters[rng.integers(len(jitters), size=(BATCH, 1))]
        return losses(estimator, surveys[rng.integers(len(surveys), size=BATCH)], windows, jitter)[0].mean()

    def validate() -> str:
        loss, errors = (values.numpy() for values in losses(estimator, held_out, np.arange(WINDOWS)))
        seen = losses(estimator, surveys[: len(held_out)], np.arange(WINDOWS))[0].mean()
        kinds = [f"{KINDS[k]} {np.abs(errors[held_out['kind'] == k]).mean():.3f}" for k in np.unique(held_out["kind"])]
        return ", ".join(
            [f"loss {loss.mean():.3f} ({seen:.3f} in training)", f"far too high {np.mean(errors < -0.7):.3f}", *kinds]
        )

    train(estimator, ("exit.2",), loss, validate, arguments.steps, arguments.rate, arguments.work / "estimator.pt")
    np.savez_compressed(arguments.work / "estimator.npz", **estimator.arrays())


if __name__ == "__main__":
    main()
