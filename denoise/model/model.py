"""The model as programs use it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from denoise.errors import DenoiseError, UsageError
from denoise.model import archive
from denoise.model.choosing import Request, choose, sampled_indices
from denoise.model.device import Device
from denoise.model.treatment import Treatment
from denoise.noise.sample import sample_windows
from denoise.parallel import cores
from denoise.series import Index, Series, array_series, to_array

BUILTIN = "builtin"
STRONGEST = 4.0


def _log(treatment: Treatment) -> None:
    if treatment.note:
        logging.getLogger("denoise").log(logging.WARNING if treatment.adapted else logging.INFO, treatment.note)


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Denoises images. It comes from `denoise.calibrate` or `denoise.load`."""

    device: Device | None = field(repr=False)  # None for the built-in model

    def __repr__(self) -> str:
        if self.device is None:
            return "<denoise.Model builtin>"
        return f"<denoise.Model {self.device.record.get('method')}, calibrated on {self.device.dtype}>"

    @property
    def report(self) -> dict[str, Any]:
        """The record of the calibration, as `denoise report --json` prints it."""
        return self._calibrated("has no report").record

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, replacing any that is there."""
        archive.write(Path(path), self._calibrated("ships with denoise and is not saved"))

    def _calibrated(self, otherwise: str) -> Device:
        if self.device is None:
            raise DenoiseError(f"the built-in model is not a calibration, so it {otherwise}")
        return self.device

    def apply(
        self,
        array: Any,
        *,
        axes: str | None = None,
        strength: float = 1.0,
        adapt: bool = True,
        dtype: DTypeLike | None = None,
        full_scale: float | None = None,
        jobs: int | None = None,
    ) -> Any:
        """A denoised copy of `array`, with its shape, dtype and units. A Dask array gives a lazy one.

        An (H, W) array is grey and an (H, W, 3) array is RGB; `axes`, such as "TCYX", names other
        layouts. `strength` 0 returns the input. With `adapt=False`, a calibrated model is used as it
        is even on other noise. `full_scale` is the value of white, where it should not be inferred.
        What was measured or adapted goes to the logger "denoise".
        """
        request = make_request(strength, adapt, dtype, full_scale)
        if jobs is not None and jobs < 1:
            raise UsageError(f"jobs must be at least 1, not {jobs}")
        if hasattr(array, "dask") and hasattr(array, "map_blocks"):
            from denoise.model.lazy import apply_lazily

            return apply_lazily(self.device, array, axes, request, _log)
        array = np.asarray(array)
        return to_array(self.prepare(array_series(array, axes), request, jobs), array, axes)

    def prepare(
        self,
        series: Series,
        request: Request,
        jobs: int | None = None,
        chosen: Callable[[Treatment], object] = _log,
        progress: Callable[[int], object] = lambda pixels: None,
    ) -> Series:
        """Measure each channel once, so that a stack cannot flicker, and return the denoised series."""
        treatments = []
        for channel in range(series.channels):
            indices = sampled_indices(series, channel)
            mosaics = [sample_windows(series.read(index), len(indices)) for index in indices]
            treatments.append(choose(self.device, series, channel, mosaics, request))
            chosen(treatments[-1])

        def read(index: Index) -> NDArray[Any]:
            return treatments[series.channel(index)].apply(series.read(index), jobs or cores(), progress)

        return replace(series, read=read, dtype=series.dtype if request.dtype is None else request.dtype)


def make_request(strength: float, adapt: bool, dtype: DTypeLike | None, full_scale: float | None) -> Request:
    """Check the options of `apply`."""
    if not 0 <= strength <= STRONGEST:
        raise UsageError(f"strength must be between 0 and {STRONGEST:g}, not {strength}")
    if full_scale is not None and not (isfinite(full_scale) and full_scale > 0):
        raise UsageError(f"the full-scale value must be a positive number, not {full_scale}")
    if dtype is not None and np.dtype(dtype) not in (np.uint8, np.uint16, np.float32):
        raise UsageError(f"dtype must be uint8, uint16 or float32, not {np.dtype(dtype)}")
    return Request(strength, adapt, None if dtype is None else np.dtype(dtype), full_scale)


def load(path: str | PathLike[str]) -> Model:
    """Open a model file, or with "builtin" the model that needs no calibration."""
    return Model(None if path == BUILTIN else archive.read(Path(path), Device))
