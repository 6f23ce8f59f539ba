"""What a sample shows of one channel. Each part is worked out when a decision first needs it."""

from functools import cached_property

import numpy as np

from denoise.model import measuring
from denoise.model.gains import Gains
from denoise.model.plan import component_index
from denoise.model.sampling import Sample, too_few
from denoise.noise import blind
from denoise.noise.blind import Measurement
from denoise.noise.curve import Doubles
from denoise.noise.model import NoiseModel
from denoise.noise.padding import Padding
from denoise.noise.sample import WINDOW, value_range
from denoise.series import Series

_ROUNDING = 0.3  # of the step between pixel values; rounding alone leaves this much noise


class Evidence:
    """Of a channel, or of one `component` of its RGB. A calibration's `known` noise vouches for its impulses."""

    def __init__(
        self, series: Series, channel: int, component: str | None, sample: Sample, known: NoiseModel | None
    ) -> None:
        self.series, self.channel, self.component, self._known = series, channel, component, known
        self.index, self.side = component_index(component), min(series.height, series.width)
        self.sample = self._own(sample)
        self.pixels = self.sample.pixels

    def _own(self, sample: Sample) -> Sample:
        return sample if self.index is None else sample.component(self.index)

    @cached_property
    def padding(self) -> Padding:
        return Padding.of(self.pixels)

    @cached_property
    def _picture(self) -> Sample:
        """A sample with enough windows of picture, if there is any."""
        if too_few(self.sample.picture(self.padding)[1]):
            return self._own(Sample.of(self.series, self.channel, dense=True))
        return self.sample

    @cached_property
    def measured(self) -> tuple[Measurement | None, Gains]:
        """The noise, or None in a drawing or a tiny picture, and how it varies."""
        if self.side < blind.SMALLEST:
            return None, Gains()
        return measuring.measure(self.series, self._picture, self.index, self.padding, self._known)

    @property
    def has_noise(self) -> bool:
        """Whether more was measured than rounding leaves."""
        found, gains = self.measured
        if found is None:
            return False
        impulses = found.noise.impulses
        if self.padding.sparse or impulses.share or impulses.hot or not gains.even:
            return True
        return blind.rms_level(found.likeliest, found.values) >= _ROUNDING * found.step

    @cached_property
    def values(self) -> Doubles:
        """Pixel values that are typical of the scene: the means of its windows."""
        parts = self._picture.picture(self.padding)[0]
        means = [np.nanmean(part.reshape(len(part) // WINDOW, -1), axis=1, dtype=float) for part in parts]
        return np.concatenate(means or [np.zeros(1)])

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest pixel value, less a few outliers."""
        return value_range(self.pixels[::3, ::3])[:2]
