"""The book's filter, as printed: one regressor from a grey pixel's raw 5×5 patch to its clean value."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise.noise.model import NoiseModel
from denoise.pilot.estimate import Noisy
from denoise.pyramid import BLOCK, Box, Floats
from denoise.regressors import Regressor
from denoise.tiles import over_tiles

FEATURES = 25
_TILE = (64, 1024)


@dataclass(frozen=True, eq=False)
class BookFilter:
    """It takes its units from `noise`, and nothing else: impulses and clipping are the regressor's to learn."""

    noise: NoiseModel
    regressor: Regressor

    halo = BLOCK
    mean_reach = 0

    def strengthened(self, factors: Floats) -> Self:
        """The same filter, which takes no notice of the noise's level."""
        return self

    def estimate(self, noisy: Noisy, box: Box, jobs: int) -> Floats:
        """As `Cascade.estimate`."""
        neighbourhoods, result = raw_patches(noisy.planes[0]), np.empty_like(noisy.planes)

        def work(tile: Box) -> None:
            for row, target in zip(neighbourhoods[tile], result[0][tile], strict=True):
                matrix = np.ascontiguousarray(row.reshape(-1, FEATURES).T)[None]
                target[:] = self.regressor.predict(matrix, matrix[:, :0])[0]

        over_tiles(work, box, _TILE, jobs)
        return result


def raw_patches(plane: Floats) -> Floats:
    """A view, (H, W, 5, 5), of each pixel's neighbourhood as it is."""
    return sliding_window_view(np.pad(plane, 2, mode="symmetric"), (5, 5))
