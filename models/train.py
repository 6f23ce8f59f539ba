"""Train a pilot on what examples.py made: python models/train.py WORK small|large|stack --steps N"""

import argparse
from pathlib import Path

import numpy as np
import torch
import volumes
from examples import BLOCKS, KINDS
from network import SIZES, Pilot
from torch import Tensor
from training import train

from denoise.noise import known
from denoise.pilot import inputs, merging
from denoise.pilot.network import DOUBT, REST, SHARE, SIGNED, Network

ROUNDED_FROM = 0.85  # of the training, after which values and weights are bytes, as they will be in use
RATES = {"small": 0.004, "large": 0.0025, "stack": 0.004}
OUTPUT_LEVELS = 1 / (inputs.STEPS * float(SIGNED[0]))  # noise levels for an output of 1
# In squared levels. Without it, the flattest crops would decide the loss, though they add little to a picture's error.
FLOORS = {"small": 0.035, "large": 0.035, "stack": 0.012}
# The first of each four channels that stand for the pixels of a block.
QUARTETS = (inputs.FINE.start, inputs.COARSE.start, *range(inputs.MARKS.start, merging.DIFFERENCES.stop, 4))


def tensors(examples: list[np.void], boxes: list[tuple[slice, slice]]) -> list[Tensor]:
    """Inputs, noise and weights, with their channels last, and conditions."""
    planes = [
        np.stack([e[name][box] for e, box in zip(examples, boxes, strict=True)])
        for name in ("inputs", "noise", "weight")
    ]
    given, noise, weight = map(torch.from_numpy, planes)
    given = given.bfloat16().sub_(inputs.ZERO).mul_(float(SIGNED[0]))
    return [given, noise.float(), weight.float(), torch.from_numpy(np.stack([e["conditions"] for e in examples]))]


def turned(batch: list[Tensor], way: int) -> list[Tensor]:
    """The batch as it would be encoded from pictures flipped down, flipped across or transposed, by the way's bits."""
    given, noise, weight, conditions = batch
    pixels, gradient, signs = np.arange(4).reshape(2, 2), [8, 9], np.ones(given.shape[3], np.float32)
    axes = [axis for axis in (0, 1) if way >> axis & 1]
    pixels, signs[np.array(gradient)[axes]] = np.flip(pixels, axes), -1
    planes = [values.flip([axis + 1 for axis in axes]) for values in (given, noise, weight)]
    if way & 4:
        pixels, gradient, planes = pixels.T, gradient[::-1], [values.transpose(1, 2) for values in planes]
        conditions = conditions * torch.from_numpy(inputs.TRANSPOSED)
    order = np.arange(len(signs))
    order[inputs.GRADIENT] = gradient
    for first in (first for first in QUARTETS if first < len(order)):
        order[first : first + 4] = first + pixels.ravel()
    mixing = torch.from_numpy(np.diag(signs)[:, order]).bfloat16()
    return [
        planes[0].contiguous() @ mixing,
        planes[1].contiguous() @ torch.eye(4)[:, pixels.ravel()],
        planes[2],
        conditions,
    ]


def errors(pilot: Pilot, batch: list[Tensor], rounded: bool) -> tuple[Tensor, Tensor]:
    """Each crop's mean squared error in levels, and the loss of the error that the pilot expects of itself."""
    given, noise, weight, conditions = batch
    outputs = pilot(given.permute(0, 3, 1, 2), conditions, rounded).permute(0, 2, 3, 1).float()
    weights = outputs[..., SHARE:, None] * (merging.WEIGHT_STEP / float(SIGNED[0]))
    found = pilot.rest_step * outputs[..., REST] + weights[..., 0, :] * given[..., inputs.FINE]
    if outputs.shape[3] > merging.WEIGHTS.start:
        found = found - (weights[..., 1:, :] * given[..., merging.DIFFERENCES].unflatten(3, (-1, 4))).sum(dim=3)
    squares = (OUTPUT_LEVELS * found - noise).square().mean(dim=3)
    weight, expected = weight[..., 0].square(), outputs[..., DOUBT] - 2
    doubt = (expected + (squares.detach().clamp(max=8) + 0.005) * torch.exp(-expected.clamp(min=-7))).mean()
    return (squares * weight).sum(dim=(1, 2)) / (weight.sum(dim=(1, 2)) + 1e-3), doubt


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
    parser.add_argument("size", choices=SIZES, help="the others start from small")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--start", type=Path, help="weights to train further, such as the shipped ones")
    parser.add_argument("--rate", type=float, help="the highest learning rate")
    arguments = parser.parse_args()
    stem, kinds_of = ("stacks", volumes.KINDS) if arguments.size == "stack" else ("examples", KINDS)
    banks = [np.load(path, "r") for path in sorted(arguments.work.glob(f"{stem}-[0-9].npy"))]
    held_out = np.load(arguments.work / f"{stem}-validation.npy")

    sizes = np.array([len(bank) for bank in banks])
    torch.manual_seed(0)
    pilot = Pilot(SIZES[arguments.size])
    if arguments.start:
        pilot.start_from(np.load(arguments.start))
    elif arguments.size != "small":
        small = Pilot(SIZES["small"])
        small.load_state_dict(torch.load(arguments.work / "small.pt")["network"])
        pilot.grow_from(small)

    def loss(rng: np.random.Generator, progress: float) -> Tensor:
        # Small crops teach more for their cost, but most of their pixels lie near a border.
        count, side = (20, 32) if progress < 0.55 else (14, 48)
        chosen = rng.choice(len(banks), count, p=sizes / sizes.sum())
        examples = [banks[k][rng.integers(sizes[k])] for k in chosen]
        boxes = [
            np.s_[top : top + side, left : left + side]
            for top, left in rng.integers(BLOCKS - side + 1, size=(count, 2))
        ]
        squares, doubt = errors(pilot, turned(tensors(examples, boxes), rng.integers(8)), progress >= ROUNDED_FROM)
        return torch.log(squares + FLOORS[arguments.size]).mean() + 0.02 * doubt

    def validate(progress: float) -> str:
        batches = (
            tensors(list(part), [np.s_[:, :]] * len(part)) for part in np.array_split(held_out, 1 + len(held_out) // 16)
        )
        squares = torch.cat([errors(pilot, batch, progress >= ROUNDED_FROM)[0] for batch in batches]).numpy()
        gains, kinds = -10 * np.log10(squares + FLOORS[arguments.size]), held_out["kind"]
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
