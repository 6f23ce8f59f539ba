"""Add simulated noise to one file."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import full_scale, store, working_type
from denoise.io import rewrite_image
from denoise.noise import simulate
from denoise.series import Index, PlaneFilter, Series


def add_noise(
    source: Path,
    destination: Path,
    kind: str,
    parameters: dict[str, float],
    white: float | None,
    seed: tuple[int, str],
    axes: str | None,
) -> list[str]:
    """Write a noisy copy, and return notes. The seed includes a name, so that no two files share their noise."""
    seeds, notes = np.random.SeedSequence([seed[0], *os.fsencode(seed[1])]), []

    def series_filter(series: Series) -> PlaneFilter:
        indices = list(series.indices())
        scale = white or max(full_scale(series.read(index)) for index in indices[:: 1 + len(indices) // 8])
        entropy = seeds.spawn(1)[0].generate_state(4).tolist()
        if not white and series.dtype != np.uint8:
            notes.append(f"white is taken to be {scale:g}")

        def plane_filter(index: Index, plane: NDArray[Any]) -> NDArray[Any]:
            clean = plane.astype(working_type(plane.dtype)) / scale
            noisy = getattr(simulate, kind)(clean, np.random.default_rng([*entropy, *index]), **parameters)
            result = np.empty_like(plane)
            store(noisy * scale, result)
            return result

        return plane_filter

    lost = rewrite_image(source, destination, series_filter, axes=axes)
    return notes + lost
