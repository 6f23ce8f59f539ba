"""The training loop that the shipped networks share. It can be stopped at any time, and goes on where it was."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

# Older processors only imitate 16-bit arithmetic, which is many times slower.
PRECISION = torch.bfloat16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else torch.float32
SAVE_EVERY = 500  # steps
REPORT_EVERY = 2000
WARM_UP = 300
STEADY = 0.2  # of the steps; the rates then fall in a straight line


class Muon(torch.optim.Optimizer):
    """Momentum that is made nearly orthogonal by Newton-Schulz steps (Jordan et al. 2024), for convolutions too."""

    def __init__(self, parameters: list[nn.Parameter], lr: float, decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        group = self.param_groups[0]
        for parameter in group["params"]:
            weights, gradient = _wide(parameter), _wide(parameter.grad)
            momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(gradient))
            update = _orthogonal(gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95))
            rate = group["lr"] * (len(parameter) / len(weights)) ** 0.5
            weights.mul_(1 - group["lr"] * group["decay"]).sub_(update, alpha=rate)


def _wide(weights: Tensor) -> Tensor:
    """A view with a row for each output, or its transpose if that is wider. Convolutions have their channels last."""
    matrix = weights.movedim(1, -1).view(len(weights), -1)
    return matrix.T if len(matrix) > matrix.shape[1] else matrix


def _orthogonal(matrix: Tensor) -> Tensor:
    matrix = (matrix / (matrix.norm() + 1e-12)).to(PRECISION)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def train(
    network: nn.Module,
    ends: tuple[str, ...],
    loss: Callable[[np.random.Generator], Tensor],
    validate: Callable[[], str],
    steps: int,
    rate: float,
    checkpoint: Path,
) -> None:
    """Lower the `loss`: by Muon in the hidden layers, and by Adam in the `ends` and the biases."""
    torch.set_flush_denormal(True)
    named = dict(network.to(memory_format=torch.channels_last).named_parameters())
    hidden = [name for name in named if name.endswith("weight") and not name.startswith(ends)]
    muon = Muon([named[name] for name in hidden], rate, decay=0.03)
    others = [values for name, values in named.items() if name not in hidden]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    parts, done = {"network": network, "muon": muon, "adam": adam}, 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        done = saved["done"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    start = time.monotonic()
    for step in range(done + 1, steps + 1):
        share = min(step / WARM_UP, 1, (1 - (step - 1) / steps) / (1 - STEADY))
        muon.param_groups[0]["lr"], adam.param_groups[0]["lr"] = rate * share, rate * share / 4
        network.zero_grad()
        loss(np.random.default_rng(step)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2, foreach=True)
        muon.step()
        adam.step()
        if step % SAVE_EVERY == 0 or step == steps:
            state = {"done": step} | {name: part.state_dict() for name, part in parts.items()}
            torch.save(state, checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)
        if step % REPORT_EVERY == 0 or step in (steps, SAVE_EVERY):
            with torch.no_grad():
                print(f"step {step}, {time.monotonic() - start:.0f} s: {validate()}", flush=True)
