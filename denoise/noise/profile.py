"""The description of one channel's noise, which every regressor's input is scaled by."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import ONE, ZERO, Floats, compiled

# Curves have their knots at these brightnesses, closer together in the dark, where shot noise changes fast.
KNOTS = np.linspace(0, 1, 17) ** 2
LEAST_LEVEL = 1e-5
_FARTHEST = 1e4  # squares of anything larger, over squared levels, could overflow float32


@dataclass(frozen=True)
class Impulses:
    """Pixels that say nothing of the scene. Shares are of all pixels; values are brightnesses."""

    pepper: float = 0.0  # the share that is set to `pepper_value`
    salt: float = 0.0
    pepper_value: float = 0.0
    salt_value: float = 1.0
    wild: float = 0.0  # the share that takes any value
    hot: bool = False  # whether lone, very bright pixels are faults

    @property
    def share(self) -> float:
        """The share of pixels that are impulses of any kind."""
        return self.pepper + self.salt + self.wild

    @property
    def dense(self) -> bool:
        """Whether there are so many that filling them once is not enough, and regressors must see them."""
        return self.share > 0.04


@dataclass(frozen=True)
class Noise:
    """Noise as a function of *brightness*, which is 0 at the pixel value `low` and 1 at `high`.

    `levels[scale, channel, knot]` is its standard deviation in one opponent channel at one scale of
    the pyramid. `bias[knot]` is how far clipping has raised the mean of noisy pixels of that brightness.
    """

    low: float
    high: float
    levels: Floats
    impulses: Impulses = Impulses()
    bias: Floats = field(default_factory=lambda: np.zeros(len(KNOTS), np.float32))

    @property
    def colour(self) -> bool:
        """Whether it is the noise of RGB planes."""
        return len(self.levels[0]) == 3

    @property
    def span(self) -> float:
        """One unit of brightness, in pixel values."""
        return self.high - self.low

    @property
    def pixel_levels(self) -> Floats:
        """The level of a single R, G, B or grey value, at each knot."""
        levels: Floats = np.sqrt(np.square(self.levels[0]).sum(axis=0))
        return levels

    @property
    def graininess(self) -> float:
        """The share of the luma level that survives halving the image: 0.5 if white, near 1 if blotchy."""
        return float(np.median(self.levels[1, 0] / self.levels[0, 0]))

    def rescaled(self, factor: float) -> Self:
        """The same noise for pixel values that are `factor` times as large."""
        return replace(self, low=self.low * factor, high=self.high * factor)


def to_brightness(pixels: NDArray[Any], low: float, high: float) -> Floats:
    """(H, W) or (H, W, 3) pixel values to (C, H, W) brightnesses. What is not finite becomes NaN."""
    channels = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
    planes = np.empty(channels.shape, np.float32)
    if pixels.dtype.itemsize <= 2 and pixels.dtype.kind != "f":
        np.subtract(channels, np.float32(low), out=planes)
        planes *= np.float32(1 / (high - low))
        return planes
    # A small signal on a large offset needs float64 until the offset is gone.
    wide = np.subtract(channels, low, dtype=np.float64)
    wide /= high - low
    np.clip(wide, -_FARTHEST, _FARTHEST, out=planes)
    planes[np.isinf(channels)] = np.nan
    return planes


def value_range(sample: NDArray[Any]) -> tuple[float, float]:
    """The pixel values of brightness 0 and 1: the sample's extremes, less a few outliers."""
    values = np.sort(sample[np.isfinite(sample)].astype(np.result_type(sample.dtype, np.float32)))
    if not values.size:
        return 0.0, 1.0
    outliers = values.size // 2000
    for low, high in ((values[outliers], values[-1 - outliers]), (values[0], values[-1])):
        if high > low:
            return float(low), float(high)
    return float(values[0]), float(values[0]) + max(1.0, abs(float(values[0])))


def nearest_knot(brightness: Floats) -> NDArray[np.intp]:
    """The index of the knot that each brightness belongs to."""
    index: NDArray[np.intp] = np.rint(np.sqrt(brightness.clip(0, 1)) * (len(KNOTS) - 1)).astype(np.intp)
    return index


@compiled
def along(curve: Floats, brightness: Floats) -> Floats:
    """A curve's value at each pixel of a plane: linear between the knots, and constant beyond them.

    It is a sum of ramps, since a loop that looks values up in a table is not vectorised.
    """
    height, width = brightness.shape
    values = np.empty((height, width), np.float32)
    position = np.empty(width, np.float32)
    steps = np.float32(len(curve) - 1)
    for y in range(height):
        source, target, first = brightness[y], values[y], curve[0]
        for x in range(width):
            position[x] = np.sqrt(max(source[x], ZERO)) * steps
            target[x] = first
        for k in range(0, len(curve) - 1, 2):
            start, rise, next_rise = np.float32(k), curve[k + 1] - curve[k], curve[k + 2] - curve[k + 1]
            for x in range(width):
                past = position[x] - start
                target[x] += rise * min(max(past, ZERO), ONE) + next_rise * min(max(past - ONE, ZERO), ONE)
    return values
