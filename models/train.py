"""Train a pilot on what examples.py or stacks.py made: python models/train.py WORK large|small|stack --steps N"""

import argparse
from pathlib import Path

import bank
import numpy as np
import torch
import volumes
from bank import WAYS, Batch, Turns
from examples import BLOCKS, KINDS
from network import SIGNED, SIZES, Pilot
from torch import Tensor
from training import train

from denoise.noise import known
from denoise.pilot import inputs, merging
from denoise.pilot.network import DOUBT, REST, SHARE, Network

RATES = {"small": 0.004, "large": 0.003, "stack": 0.004}
# In squared levels. Without it, the flattest crops would decide the loss, though they add little to a picture's error.
FLOORS = {"small": 0.035, "large": 0.035, "stack": 0.012}
TAUGHT = 0.7  # of the small pilot's target is the large one's estimate, which is less noisy than the truth
TEACHERS_WAYS = (0, 7)  # each of these is its own inverse


def estimate(pilot: Pilot, batch: Batch) -> tuple[Tensor, Tensor]:
    """The noise that the pilot finds in a turned batch, in levels, and the log of the error that it expects."""
    given = batch["inputs"]
    outputs = pilot((given * SIGNED[0]).permute(0, 3, 1, 2), batch["conditions"]).permute(0, 2, 3, 1).float()
    weights = outputs[..., SHARE:, None] * (merging.WEIGHT_STEP / SIGNED[0])
    found = pilot.rest_step / SIGNED[0] * outputs[..., REST] + weights[..., 0, :] * given[..., inputs.FINE]
    if outputs.shape[3] > merging.WEIGHTS.start:
        found = found - (weights[..., 1:, :] * given[..., merging.DIFFERENCES].unflatten(3, (-1, 4))).sum(dim=3)
    return found / inputs.STEPS, outputs[..., DOUBT] - 2


def crop_means(squares: Tensor, batch: Batch) -> Tensor:
    """Each crop's mean of (count, side, side, 4) squared errors, as they count in the picture."""
    weight = batch["weight"].float().square()
    return (squares * weight).mean(dim=(1, 2, 3)) / (weight.mean(dim=(1, 2, 3)) + 1e-6)


def batch_loss(pilot: Pilot, turns: Turns, batch: Batch, ways: Tensor, floor: float) -> Tensor:
    """Its gradient is that of the log of each crop's error, but towards the taught target where there is one."""
    batch = turns(batch, ways)
    found, expected = estimate(pilot, batch)
    squares = (found.detach() - batch["noise"]).square()
    errors = crop_means((found - batch.get("taught", batch["noise"])).square(), batch)
    doubt = expected + (squares.mean(dim=3).clamp(max=8) + 0.005) * torch.exp(-expected.clamp(min=-7))
    return (errors / (crop_means(squares, batch) + floor)).mean() + 0.02 * doubt.mean()


@torch.no_grad()
def teach(examples: Batch, turns: Turns, weights: Path) -> None:
    """Add the targets that the large pilot teaches."""
    teacher = Pilot(SIZES["large"])
    teacher.start_from(np.load(weights))
    teacher.to(memory_format=torch.channels_last)
    taught = (1 - TAUGHT) * examples["noise"]
    for part, target in zip(bank.parts(examples, 10), taught.split(10), strict=True):
        for ways in (torch.full((len(target),), way) for way in TEACHERS_WAYS):
            target += TAUGHT / len(TEACHERS_WAYS) * turns.blocks(estimate(teacher, turns(part, ways))[0], ways)
    examples["taught"] = taught


def centred(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Without the mean output on pure noise. It differs among a block's four pixels, and would be a checkerboard."""
    flat = np.full((1, 2048, 2048), 0.5, np.float32)
    plane = flat + np.random.default_rng(0).normal(0, 0.05, flat.shape).astype(np.float32)
    told = inputs.Told.of(known.measure([flat], [plane]), 0)
    given, _, fine = inputs.encode(plane[0], told)
    means, bias = Network(arrays).noise(given, fine, told.conditions)[0].mean(axis=(1, 2)), arrays["exit.bias"].copy()
    bias[REST] -= means / arrays["rest_step"] * SIGNED[0]
    return arrays | {"exit.bias": bias}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("size", choices=SIZES, help="small learns from large, which must be in WORK")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--batch", type=int, default=10, help="examples in a step")
    parser.add_argument("--start", type=Path, help="weights to train further, such as the shipped ones")
    parser.add_argument("--rate", type=float, help="the highest learning rate")
    arguments = parser.parse_args()
    stem, kinds_of = ("stacks", volumes.KINDS) if arguments.size == "stack" else ("examples", KINDS)
    examples = bank.load(sorted(arguments.work.glob(f"{stem}-[0-9]*.npy")))
    held_out = bank.load([arguments.work / f"{stem}-validation.npy"])
    turns, floor = Turns(BLOCKS, SIZES[arguments.size].inputs), FLOORS[arguments.size]
    if arguments.size == "small":
        teach(examples, turns, arguments.work / "large.npz")

    torch.manual_seed(0)
    pilot = Pilot(SIZES[arguments.size])
    if arguments.start:
        pilot.start_from(np.load(arguments.start))

    def loss(rng: np.random.Generator) -> Tensor:
        chosen, ways = (torch.from_numpy(rng.integers(n, size=arguments.batch)) for n in (len(examples["kind"]), WAYS))
        return batch_loss(pilot, turns, {name: values[chosen] for name, values in examples.items()}, ways, floor)

    def validate() -> str:
        batches = (turns(part, 0 * part["kind"].long()) for part in bank.parts(held_out, arguments.batch))
        squares = torch.cat([crop_means((estimate(pilot, b)[0] - b["noise"]).square(), b) for b in batches])
        gains, kinds = -10 * np.log10(squares.numpy() + floor), held_out["kind"].numpy()
        return ", ".join(
            [f"all {gains.mean():.3f}", *(f"{kinds_of[k]} {gains[kinds == k].mean():.2f}" for k in np.unique(kinds))]
        )

    checkpoint = arguments.work / f"{arguments.size}.pt"
    rate = arguments.rate or RATES[arguments.size]
    train(pilot, ("entry", "exit", "conditions"), loss, validate, arguments.steps, rate, checkpoint)
    arrays = pilot.arrays()  # the large one averages several looks, and the stack's outputs depend on its neighbours
    np.savez_compressed(checkpoint.with_suffix(".npz"), **(centred(arrays) if arguments.size == "small" else arrays))


if __name__ == "__main__":
    main()
