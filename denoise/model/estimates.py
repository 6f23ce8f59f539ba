"""Say what an image's noise is, without removing it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from math import exp, hypot
from typing import Any

import numpy as np

from denoise.errors import DenoiseError
from denoise.model import words
from denoise.model.evidence import Evidence
from denoise.model.gains import Gains
from denoise.model.plan import COMPONENTS, GREY
from denoise.model.sampling import Sample
from denoise.noise import blind
from denoise.noise.blind import Measurement
from denoise.noise.sample import is_constant, is_grey
from denoise.series import Series


@dataclass(frozen=True)
class NoiseEstimate:
    """The noise of an image or of one channel. Levels are standard deviations, in the image's units.

    Attributes
    ----------
    level : float
        The likeliest level, as the root mean square over the image. It is 0 where there is no noise.
    least, most : float
        The level is probably between these.
    sure : bool
        False where fine detail and noise are hard to tell apart.
    shadows, highlights : float
        The level in the darkest and in the brightest twentieth of the image.
    luma, chroma : float or None
        The parts of the level that are in brightness and in colour, for RGB.
    correlated : bool or None
        Whether neighbouring pixels share their noise, which then looks blotchy. None if many impulses hide that.
    impulses : float
        The share of pixels that say nothing of the scene, such as salt and pepper. The levels leave them out.
    variation : str or None
        In words, how the level differs between planes or across the frame, if it does.
    channel : int or None
        The position on the C axis; None for several channels together.
    component : str or None
        "R", "G" or "B" where those are measured apart, and "grey" where they are equal.
    channels : tuple of NoiseEstimate
        Of the whole image: the estimate for each channel.
    """

    level: float = 0.0
    least: float = 0.0
    most: float = 0.0
    sure: bool = True
    shadows: float = 0.0
    highlights: float = 0.0
    luma: float | None = None
    chroma: float | None = None
    correlated: bool | None = False
    impulses: float = 0.0
    variation: str | None = None
    channel: int | None = None
    component: str | None = None
    channels: tuple["NoiseEstimate", ...] = field(default=(), repr=False)

    def __float__(self) -> float:
        return self.level

    def as_record(self) -> dict[str, Any]:
        """The attributes, less `channels`, as JSON values."""
        return {name: value for name, value in asdict(self).items() if name != "channels"}


def estimate(series: Series) -> list[NoiseEstimate]:
    """One estimate for each channel, or three where an RGB picture is a merge of separate channels."""
    if min(series.height, series.width) < blind.SMALLEST:
        raise DenoiseError(f"under {blind.SMALLEST} pixels a side it is too small to measure")
    samples = (Sample.of(series, channel) for channel in range(series.channels))
    return [
        _estimate(series, sample, channel, component)
        for channel, sample in enumerate(samples)
        for component in _components(series, sample)
    ]


def combined(parts: Sequence[NoiseEstimate]) -> NoiseEstimate:
    """The estimate of the whole image. Channels with no noise, such as empty ones, do not lower its level."""
    noisy = [part for part in parts if part.level] or parts[:1]
    if len(parts) == 1:
        return NoiseEstimate(**parts[0].as_record(), channels=tuple(parts))
    levels: dict[str, Any] = {
        name: root_mean_square([getattr(part, name) for part in noisy])
        for name in ("level", "least", "most", "shadows", "highlights")
    }
    return NoiseEstimate(
        **levels,
        sure=all(part.sure for part in noisy),
        correlated=max((part.correlated for part in noisy if part.correlated is not None), default=None),
        impulses=float(np.mean([part.impulses for part in noisy])),
        channels=tuple(parts),
    )


def root_mean_square(levels: Sequence[float]) -> float:
    """The level of several equal parts together."""
    return float(hypot(*levels) / len(levels) ** 0.5)


def _components(series: Series, sample: Sample) -> Sequence[str | None]:
    if not (series.colour and sample.indices):
        return [None]
    if is_grey(sample.pixels):
        return [GREY]
    return COMPONENTS if any(is_constant(sample.pixels[..., c]) for c in range(3)) else [None]


def _estimate(series: Series, sample: Sample, channel: int, component: str | None) -> NoiseEstimate:
    evidence = Evidence(series, channel, component, sample, None) if sample.indices else None
    if evidence is None or is_constant(evidence.pixels) or not evidence.has_noise:
        return NoiseEstimate(channel=channel, component=component)
    found, gains = evidence.measured
    assert found
    return _described(found, gains, channel, component)


def _described(found: Measurement, gains: Gains, channel: int, component: str | None) -> NoiseEstimate:
    logs = list(gains.planes.values()) or ([0] if gains.across is None else gains.across)
    noise = found.likeliest.times(float(np.sqrt(np.mean(np.exp(2 * np.asarray(logs, float))))))
    level, (lower, higher) = blind.rms_level(noise, found.values), found.doubts
    luma, chroma = words.luma_and_chroma(noise, found.values) if noise.colour else (None, None)
    shadows, highlights = words.shadows_and_highlights(noise, found.values)
    return NoiseEstimate(
        level=level,
        least=level / exp(lower),
        most=level * exp(higher),
        sure=max(lower, higher) <= blind.SURE,
        shadows=shadows,
        highlights=highlights,
        luma=luma,
        chroma=chroma,
        correlated=words.is_correlated(noise),
        impulses=words.impulse_share(noise.impulses),
        variation=words.gains(gains),
        channel=channel,
        component=component,
    )
