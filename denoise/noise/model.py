"""The noise model of one channel, which every regressor's input is scaled by."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from denoise.noise import curve
from denoise.noise.curve import Doubles
from denoise.pyramid import SCALES, Floats

_WHITE_GRAIN = 0.56  # 0.5, and the scatter of a reading
LEAST_LEVEL = 1e-9  # in brightness; far below float32's precision at white, so that deep shadows still have a level
# Filling in a share of the pixels this large once is not enough, so the stages are told where the impulses were.
_DENSE_SHARE = 0.04


@dataclass(frozen=True)
class Impulses:
    """Pixels that say nothing of the scene. Shares are of all pixels; values are brightnesses."""

    pepper: float = 0.0  # the share that is set to `pepper_value`
    salt: float = 0.0
    pepper_value: float = 0.0
    salt_value: float = 1.0
    random: float = 0.0  # the share that takes any value
    hot: float = 0.0  # a peak without a halo is a fault from this many noise levels on; 0 if none is
    lone: bool = False  # whether any peak far above its neighbours is one, as in models of format 1

    @property
    def share(self) -> float:
        """The share of pixels that are impulses of any kind."""
        return self.pepper + self.salt + self.random

    @property
    def dense(self) -> bool:
        """Whether there are so many that the stages must see where they were."""
        return self.share > _DENSE_SHARE


@dataclass(frozen=True)
class NoiseModel:
    """Noise as a function of *brightness*, which is 0 at the pixel value `low` and 1 at `high`.

    `levels[scale, channel, k]` is its standard deviation in one opponent channel, at one scale of the pyramid and
    the brightness `knots[k]`. `direction` is the log of how much rougher the luma noise is along rows than down
    columns, at full size and at a quarter. `bias` has two rows: mean brightnesses of noisy pixels, and how far
    clipping has raised each.
    """

    low: float
    high: float
    knots: Doubles
    levels: Floats
    direction: tuple[float, float] = (0.0, 0.0)
    impulses: Impulses = Impulses()
    bias: Floats | None = None

    @classmethod
    def of(cls, low: float, high: float, log_levels: Doubles, log_grain: Doubles) -> Self:
        """From fitted curves, (channels, knots), and each coarser scale's log ratio to them, (scales - 1, channels)."""
        ratios = np.concatenate([np.zeros_like(log_grain[:1]), log_grain])
        levels = np.exp(log_levels + ratios[..., None]).clip(LEAST_LEVEL).astype(np.float32)
        return cls(low, high, curve.KNOTS, levels)

    @property
    def colour(self) -> bool:
        """Whether it is the noise of RGB planes."""
        return len(self.levels[0]) == 3

    @property
    def span(self) -> float:
        """One unit of brightness, in pixel values."""
        return self.high - self.low

    @cached_property
    def typical_level(self) -> float:
        """The level of a single R, G, B or grey value in the middle tones."""
        return float(np.sort(self.level_at(curve.ROOT_KNOTS))[len(curve.ROOT_KNOTS) // 2])

    @cached_property
    def least_level(self) -> float:
        """Likewise, in the quietest tones."""
        return float(np.linalg.norm(self.levels[0], axis=0).min())

    @cached_property
    def grain(self) -> Floats:
        """(scales - 1, channels): the share of the level that survives each halving, 0.5 if white and 1 if blotchy."""
        shares: Floats = np.sort(self.levels[1:] / self.levels[:-1], axis=2)[..., len(self.knots) // 2]
        return shares

    @property
    def white(self) -> bool:
        """Whether neighbouring pixels share next to none of their noise."""
        return bool(self.grain[0].max() <= _WHITE_GRAIN)

    def level_at(self, brightness: NDArray[np.floating], scale: int = 0, channel: int | None = None) -> Doubles:
        """The level of one opponent channel, or without one that of a pixel value."""
        known, logs = self._logs
        positions = np.log(np.maximum(brightness, curve.KNOTS[0]))
        values: Doubles = np.exp(np.interp(positions, known, logs[scale, -1 if channel is None else channel]))
        return values

    @cached_property
    def _logs(self) -> tuple[Doubles, Doubles]:
        """Of the knots, and of the levels, with that of a pixel value as a last channel."""
        levels = np.concatenate([self.levels, np.linalg.norm(self.levels, axis=1, keepdims=True)], axis=1)
        return np.log(np.maximum(self.knots, curve.KNOTS[0])), np.log(levels, dtype=float)

    def levels_at(self, values: Doubles) -> Doubles:
        """All the levels, (scales, channels, n), at these pixel values and in their units."""
        brightness, channels = (values - self.low) / self.span, range(len(self.levels[0]))
        levels: Doubles = self.span * np.array(
            [[self.level_at(brightness, s, c) for c in channels] for s in range(SCALES)]
        )
        return levels

    def in_units(self, factor: float) -> Self:
        """The same noise for pixel values that are `factor` times as large."""
        return replace(self, low=self.low * factor, high=self.high * factor)

    def with_range(self, low: float, high: float, knots: Doubles) -> Self:
        """The same noise, with other pixel values as brightness 0 and 1, at other knots."""
        span, impulses, bias = high - low, self.impulses, self.bias
        ratio, shift = self.span / span, (self.low - low) / span
        return replace(
            self,
            low=low,
            high=high,
            knots=knots,
            levels=(self.levels_at(low + span * knots) / span).astype(np.float32),
            impulses=replace(
                impulses,
                pepper_value=impulses.pepper_value * ratio + shift,
                salt_value=impulses.salt_value * ratio + shift,
            ),
            bias=None if bias is None else (bias * ratio + [[shift], [0]]).astype(np.float32),
        )

    def times(self, factors: float | NDArray[np.floating]) -> Self:
        """Noise that is stronger: by one factor, or by an array of them, (channels, knots)."""
        return replace(self, levels=(self.levels * factors).clip(LEAST_LEVEL).astype(np.float32))
