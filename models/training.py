"""The training loop that the shipped networks share. It can be stopped at any time, and goes on where it was."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

SAVE_EVERY = 500  # steps
WARM_UP = 150
STEADY = 0.25  # of the steps; the rates then fall in a straight line


class Muon(torch.optim.Optimizer):
    """Momentum that is made nearly orthogonal by Newton-Schulz steps (Jordan et al. 2024), for convolutions too."""

    def __init__(self, parameters: list[nn.Parameter], lr: float, decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        group = self.param_groups[0]
        alike: dict[torch.Size, list[nn.Parameter]] = {}
        for parameter in group["params"]:
            alike.setdefault(parameter.shape, []).append(parameter)
        for parameters in alike.values():
            gradients = torch.stack([_matrix(parameter.grad) for parameter in parameters])
            momentum = self.state[parameters[0]].setdefault("momentum", torch.zeros_like(gradients))
            updates = _orthogonal(gradients.lerp_(momentum.lerp_(gradients, 0.05), 0.95))
            rate = group["lr"] * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
            for parameter, update in zip(parameters, updates, strict=True):
                _matrix(parameter).mul_(1 - group["lr"] * group["decay"]).sub_(update, alpha=rate)


def _matrix(weights: Tensor) -> Tensor:
    """A view with a row for each output. Convolutions' weights have their channels last."""
    return weights.movedim(1, -1).view(len(weights), -1)


def _orthogonal(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).bfloat16()
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices


def train(
    network: nn.Module,
    ends: tuple[str, ...],
    loss: Callable[[np.random.Generator, float], Tensor],
    validate: Callable[[float], str],
    steps: int,
    rate: float,
    checkpoint: Path,
) -> None:
    """Lower `loss(rng, progress)`: by Muon in the hidden layers, and by Adam in the `ends` and the biases."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network.to(memory_format=torch.channels_last)
    named = dict(network.named_parameters())
    hidden = [name for name in named if name.endswith("weight") and not name.startswith(ends)]
    muon = Muon([named[name] for name in hidden], rate, decay=0.03)
    others = [values for name, values in named.items() if name not in hidden]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.01, foreach=True)
    parts, done = {"network": network, "muon": muon, "adam": adam}, 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        done = saved["done"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    start = time.process_time()
    for step in range(done, steps):
        progress = step / steps
        share = min((step + 1) / WARM_UP, 1, (1 - progress) / (1 - STEADY))
        muon.param_groups[0]["lr"], adam.param_groups[0]["lr"] = rate * share, rate * share / 4
        network.zero_grad()
        loss(np.random.default_rng(step), progress).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2, foreach=True)
        muon.step()
        adam.step()
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            torch.save(
                {"done": step + 1} | {n: part.state_dict() for n, part in parts.items()}, checkpoint.with_suffix(".new")
            )
            checkpoint.with_suffix(".new").replace(checkpoint)
        if (step + 1) % (4 * SAVE_EVERY) == 0 or step + 1 in (steps, SAVE_EVERY):
            with torch.no_grad():
                print(f"step {step + 1}, {time.process_time() - start:.0f} s: {validate(progress)}", flush=True)
