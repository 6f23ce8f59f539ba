"""A weighted sum of kernels on whole patches: the book's SVR and RBF network."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from denoise.choices import KERNELS
from denoise.pyramid import Floats

_BLOCK = 256  # centres at a time, so that their kernel values stay in the processor's cache


@dataclass(frozen=True, eq=False)
class KernelExpansion:
    """f(x) = Σₖ aₖ K(x, cₖ) + b.

    `shape` is the kernel's one parameter: σ of the Gaussian, p of (⟨x, c⟩ + 1)^p, or β of
    tanh(β ⟨x, c⟩ - 1). The linear kernel has none.
    """

    kernel: str
    shape: float
    centres: Floats  # (K, features)
    coefficients: Floats  # (K,)
    intercept: float

    @property
    def size(self) -> int:
        return len(self.centres)

    def accepts(self, features: int, gates: int) -> bool:
        shapes = (self.centres.shape, self.coefficients.shape)
        return self.kernel in KERNELS and self.shape > 0 and shapes == ((self.size, features), (self.size,))

    def times(self, factor: float) -> Self:
        return replace(self, coefficients=self.coefficients * np.float32(factor), intercept=self.intercept * factor)

    def predict(self, patches: Floats, gates: Floats) -> Floats:
        total = np.full((len(patches), patches.shape[2]), self.intercept)
        for row, points in zip(total, patches, strict=True):
            for start in range(0, self.size, _BLOCK):
                block = slice(start, start + _BLOCK)
                row += self.coefficients[block] @ self._values(self.centres[block], points)
        return total.astype(np.float32)

    def _values(self, centres: Floats, points: Floats) -> Floats:
        if self.kernel == "gaussian":
            from denoise.regressors.loops import gaussian

            values = np.empty((len(centres), points.shape[1]), np.float32)
            gaussian(centres, points, float(self.shape), False, values)
            return values
        if self.kernel == "polynomial":
            # Its terms are large and cancel, which float32 is too coarse for.
            return (centres.astype(np.float64) @ points + 1) ** int(self.shape)  # type: ignore[return-value]
        products = centres @ points
        return np.tanh(np.float32(self.shape) * products - 1) if self.kernel == "sigmoid" else products
