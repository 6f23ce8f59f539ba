"""The model as programs use it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from denoise import modelfile
from denoise.errors import DenoiseError, UsageError
from denoise.model import arrays, builtin, links, region
from denoise.model.denoising import Tally, denoised
from denoise.model.options import Options
from denoise.model.plan import Plan
from denoise.model.planning import make_plans
from denoise.model.progress import Progress, reporting
from denoise.modelfile.contents import Calibration
from denoise.parallel import cores
from denoise.series import Series, from_layout, has_alpha, plane_order, resolve_axes, to_array

BUILTIN = "builtin"


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Denoises images. It comes from `denoise.calibrate` or `denoise.load`."""

    calibration: Calibration | None  # None for the built-in model

    def __repr__(self) -> str:
        if self.calibration is None:
            return "<denoise.Model builtin>"
        return f"<denoise.Model {self.calibration.record.get('method')}, calibrated on {self.calibration.dtype}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from denoise.report.page import notebook_view

        return notebook_view(self)

    @property
    def report(self) -> dict[str, Any]:
        """The record of the calibration, as `denoise report --json` prints it."""
        return self._calibrated("has no report").record

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file.

        Parameters
        ----------
        path : str or path
            Any file that is there is replaced.

        Examples
        --------
        >>> model.save("camera.npz")  # doctest: +SKIP
        """
        modelfile.write(Path(path), self._calibrated("ships with denoise and is not saved"))

    def _calibrated(self, otherwise: str) -> Calibration:
        if self.calibration is None:
            raise DenoiseError(f"the built-in model is not a calibration, so it {otherwise}")
        return self.calibration

    def apply(
        self,
        array: Any,
        *,
        axes: str | None = None,
        channel_axis: int | None = None,
        strength: float = 1.0,
        luma: float | None = None,
        chroma: float | None = None,
        level: float | None = None,
        adapt: bool = True,
        neighbours: bool = True,
        effort: str = "normal",
        dtype: DTypeLike | None = None,
        full_scale: float | None = None,
        jobs: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Denoise an image. What was measured or adapted goes to the logger "denoise".

        Parameters
        ----------
        array : array_like, Dask array or xarray.DataArray
            (H, W) is grey, (H, W, 3) is RGB and (H, W, 4) is RGBA. It is not changed.
        axes : str, optional
            Names other layouts, such as "TCYX". C counts channels that are never mixed, and S holds RGB.
            A DataArray's follow from the names of its dimensions.
        channel_axis : int, optional
            In place of `axes`: the axis of the channels. Three are RGB, and any other number are never mixed.
            The last two of the other axes are the rows and columns.
        strength : float, default 1
            0 returns the input, and up to 1 blends it with the result. Above 1, up to 4, it smooths more.
        luma, chroma : float, optional
            The strength for brightness or for colour alone.
        level : float, optional
            The noise's standard deviation in the image's units, in place of the measured one.
        adapt : bool, default True
            If false, a calibrated model is used as it is even on other noise.
        neighbours : bool, default True
            If false, each plane of a stack is denoised by itself.
        effort : {"normal", "best"}
            "best" gives the built-in model its large pilot. A calibration has its own.
        dtype : {uint8, uint16, float32}, optional
            The result's type, if not the input's.
        full_scale : float, optional
            The value of white, where it should not be inferred.
        jobs : int, optional
            Threads; by default one for each core.
        progress : bool or callable, default False
            True shows a bar. A function is called with the share that is done, and may raise to stop the work.
            A Dask array's progress is Dask's to show.

        Returns
        -------
        ndarray, Dask array or xarray.DataArray
            With the input's shape and units. A Dask array gives a lazy one with the same chunks, and a DataArray
            keeps its coordinates and attributes.

        Examples
        --------
        >>> import numpy as np, denoise
        >>> noisy = np.random.default_rng(0).normal(100, 10, (128, 128))
        >>> bool(denoise.load("builtin").apply(noisy).std() < 2)
        True
        """
        options = Options(strength, luma, chroma, level, adapt, neighbours, effort, dtype, full_scale)
        if jobs is not None and jobs < 1:
            raise UsageError(f"`jobs` must be at least 1, not {jobs}")
        pixels, axes = arrays.pixels_of(array), arrays.axes_of(array, axes, channel_axis)
        if arrays.is_lazy(pixels):
            return arrays.labelled_like(array, self._apply_lazily(pixels, axes, options))
        series = arrays.series_of(pixels, axes)
        with reporting(progress, prod((*series.shape, series.height, series.width))) as advance:
            plans, tally = self._logged_plans(series, options), Tally(advance)
            result = to_array(denoised(series, plans, jobs or cores(), tally), pixels, axes)
        if replaced := sum(tally.replaced):
            logging.getLogger("denoise").info("replaced %d pixels", replaced)
        return arrays.labelled_like(array, result)

    def plan(
        self, array: Any, *, axes: str | None = None, channel_axis: int | None = None, **options: Any
    ) -> list[Plan]:
        """What `apply` would do, and why.

        Parameters
        ----------
        array, axes, channel_axis, **options
            As for `apply`, less `jobs` and `progress`.

        Returns
        -------
        list of Plan
            One for each channel, or three where R, G and B are filtered apart.

        Examples
        --------
        >>> import numpy as np, denoise
        >>> (plan,) = denoise.load("builtin").plan(np.random.default_rng(0).normal(100, 10, (128, 128)))
        >>> plan.model, round(plan.level)
        ('builtin', 10)
        """
        series = arrays.series_of(arrays.pixels_of(array), arrays.axes_of(array, axes, channel_axis))
        return make_plans(self.calibration, series, Options(**options))

    def denoise_series(
        self, series: Series, options: Options, jobs: int, tally: Tally | None = None
    ) -> tuple[Series, list[Plan]]:
        """Plan a series now, and give the series whose planes are denoised as they are read or computed."""
        plans = make_plans(self.calibration, series, options)
        result = denoised(series, plans, jobs, tally)
        return result if series.lazy is None else replace(result, lazy=_planned_lazily(series, plans)), plans

    def _logged_plans(self, series: Series, options: Options) -> list[Plan]:
        plans = make_plans(self.calibration, series, options)
        for plan in (plan for plan in plans if plan.note):
            importance = logging.WARNING if plan.adapted else logging.INFO
            logging.getLogger("denoise").log(importance, "%s%s", plan.label(series.channels), plan.note)
        return plans

    def _apply_lazily(self, array: Any, axes: str | None, options: Options) -> Any:
        """The plans are made when the result is first computed, unless its chunks' overlap depends on them."""
        from denoise.model import lazy

        series, axes = arrays.series_of(array, axes), resolve_axes(array.shape, axes)
        hidden = None
        if has_alpha(array.shape, axes):
            alpha = array.transpose(plane_order(axes))[..., -1]
            hidden = (alpha == 0) & (alpha != 0).any(axis=(-2, -1), keepdims=True)
        stacked = links.stack_axes(series) if options.neighbours else []
        if len(stacked) > 1:
            result = _planned_lazily(series, self._logged_plans(series, options), hidden)
        else:
            channels = self.calibration.channels if self.calibration else ()
            own = [each for c in channels if c for each in (c.filter, c.for_stacks) if each]
            halo = max([builtin.halo(series.colour, options.effort), *(each.halo for each in own)]) + region.HALO
            planning = lazy.Planning(lambda: self._logged_plans(series, options))
            dtype = series.dtype if options.dtype is None else np.dtype(options.dtype)
            result = lazy.denoised(series, planning, halo, stacked[0] if stacked else None, dtype, hidden)
        return from_layout(result, array, axes).rechunk(array.chunks)


def _planned_lazily(series: Series, plans: Sequence[Plan], hidden: Any = None) -> Any:
    from denoise.model import lazy

    filters = [each for plan in plans for each in (plan.filter, plan.for_stacks) if each]
    axis = next((plan.links.axis for plan in plans if plan.links), None)
    return lazy.denoised(
        series, list(plans), max((each.halo for each in filters), default=0) + region.HALO, axis, plans[0].dtype, hidden
    )


def load(path: str | PathLike[str]) -> Model:
    """Open a model.

    Parameters
    ----------
    path : str or path
        A model file of any release, or "builtin" for the model that needs no calibration.

    Returns
    -------
    Model

    Examples
    --------
    >>> import denoise
    >>> denoise.load("builtin")
    <denoise.Model builtin>
    """
    return Model(None if path == BUILTIN else modelfile.read(Path(path)))
