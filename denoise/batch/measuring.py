"""Measure the noise of files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from denoise.intensity import full_scale
from denoise.io import is_zarr, open_image
from denoise.io.pairing import list_images
from denoise.model.estimates import NoiseEstimate, estimate
from denoise.model.plan import Plan
from denoise.model.sampling import Sample
from denoise.series import Series


@dataclass(frozen=True)
class Measured:
    """The noise of one channel of one of a file's series. `label` tells it from the file's others."""

    noise: NoiseEstimate
    series: int
    white: float
    label: str

    def as_record(self) -> dict[str, Any]:
        """As JSON values."""
        return self.noise.as_record() | {"series": self.series, "full_scale": self.white}


def files_in(inputs: Sequence[Path]) -> list[Path]:
    """The files that are named, and the images in the folders that are."""
    return [file for path in inputs for file in (list_images(path) if path.is_dir() and not is_zarr(path) else [path])]


def measure_file(path: Path, axes: str | None) -> list[Measured]:
    """Every channel of every series."""
    measured = []
    with open_image(path, axes) as image:
        for number, series in enumerate(image.series):
            which = f"series {number + 1}: " if len(image.series) > 1 else ""
            estimates, white = estimate(series), _white(series)
            for noise in estimates:
                label = which + Plan(noise.channel or 0, noise.component).label(series.channels)
                measured.append(Measured(noise, number, white, label))
    return measured


def _white(series: Series) -> float:
    """From samples, since a plane of a Zarr array may not fit in memory."""
    samples = (Sample.of(series, channel) for channel in range(series.channels))
    return series.white or max((full_scale(sample.pixels) for sample in samples if sample.indices), default=1.0)
