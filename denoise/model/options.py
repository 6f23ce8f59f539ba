"""What the user asked of `apply`."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from denoise.choices import DTYPES, EFFORTS
from denoise.errors import UsageError

STRONGEST = 4.0


@dataclass(frozen=True)
class Options:
    """The options of `Model.apply`, which describes them. They are checked together, before any work starts."""

    strength: float = 1.0
    luma: float | None = None
    chroma: float | None = None
    level: float | None = None
    adapt: bool = True
    neighbours: bool = True
    effort: str = "normal"
    dtype: Any = None
    full_scale: float | None = None
    written_white: float | None = None  # what a batch of files inferred for writing them as integers

    def __post_init__(self) -> None:
        for name in ("strength", "luma", "chroma"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= STRONGEST:
                raise UsageError(f"`{name}` must be between 0 and {STRONGEST:g}, not {value}")
        for name in ("level", "full_scale"):
            if (value := getattr(self, name)) is not None and not (isfinite(value) and value > 0):
                raise UsageError(f"`{name}` must be a positive number, not {value}")
        if self.dtype is not None and np.dtype(self.dtype) not in map(np.dtype, DTYPES):
            raise UsageError(f"`dtype` must be one of {', '.join(DTYPES)}, not {np.dtype(self.dtype)}")
        if self.effort not in EFFORTS:
            raise UsageError(f"`effort` must be one of {', '.join(EFFORTS)}, not {self.effort!r}")

    @property
    def strengths(self) -> tuple[float, float]:
        """For luma and for chroma."""
        return self.strength if self.luma is None else self.luma, self.strength if self.chroma is None else self.chroma
