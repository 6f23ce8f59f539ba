"""What a regressor is fitted to, and with which setting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from denoise.pyramid import Floats


@dataclass(frozen=True)
class Setting:
    """One choice of method and hyperparameters. What does not apply to the method is None."""

    method: str
    kernel: str | None = None
    sigma: float | None = None
    epsilon: float | None = None
    c: float | None = None
    centres: int | None = None
    hidden: tuple[int, ...] | None = None
    decay: float | None = None
    degree: int | None = None  # of the polynomial kernel
    slope: float | None = None  # of the sigmoid kernel


@dataclass(frozen=True)
class Samples:
    """One row for each pixel, in random order. Targets are in noise levels, which `levels` compares."""

    patches: Floats
    gates: Floats
    targets: Floats
    levels: Floats
    importance: tuple[float, ...] = ()  # of each gate in the kernel's distance
    presentations: int = 0  # how many samples an MLP may be shown in all

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        columns = (self.patches[rows], self.gates[rows], self.targets[rows], self.levels[rows])
        return type(self)(*columns, self.importance, self.presentations)

    @classmethod
    def join(cls, parts: Sequence[Self], rng: np.random.Generator) -> Self:
        """All the parts' samples, shuffled."""
        columns = zip(*((p.patches, p.gates, p.targets, p.levels) for p in parts), strict=True)
        order = rng.permutation(sum(map(len, parts)))
        patches, gates, targets, levels = (np.concatenate(column)[order] for column in columns)
        return cls(patches, gates, targets, levels)

    @property
    def weights(self) -> Floats:
        """With these, of mean 1, a squared error counts as it does in the picture."""
        squares = self.levels * self.levels
        weights: Floats = squares / squares.mean()
        return weights

    @property
    def spread(self) -> float:
        """The targets' weighted root mean square, which ε and C are relative to."""
        return max(float(np.sqrt(np.mean(self.weights * self.targets**2))), 1e-6)
