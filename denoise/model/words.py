"""A plan's reasons, in words."""

from math import hypot

import numpy as np

from denoise.model.gains import Gains
from denoise.model.links import Links
from denoise.noise import blind
from denoise.noise.blind import Measurement
from denoise.noise.model import Impulses, NoiseModel
from denoise.series import Series

_CORRELATED = 0.58  # white noise keeps half its level when the picture is halved
_WORTH_SAYING = 1.25  # the ratio of two levels


def shadows_and_highlights(noise: NoiseModel, values: np.ndarray) -> tuple[float, float]:
    """The level where the darkest and the brightest twentieth of these pixel values begin."""
    ends = np.sort(values)[[len(values) // 20, -1 - len(values) // 20]]
    dark, bright = noise.span * noise.level_at((ends - noise.low) / noise.span)
    return float(dark), float(bright)


def luma_and_chroma(noise: NoiseModel, values: np.ndarray) -> tuple[float, float]:
    """The parts of an RGB picture's level. Their squares add up to its square."""
    luma, *chroma = (blind.rms_level(noise, values, c) for c in range(3))
    return luma, hypot(*chroma)


def is_correlated(noise: NoiseModel) -> bool | None:
    """Whether neighbouring pixels share their noise. Filling in many impulses makes them, so then it is unknown."""
    return None if noise.impulses.dense else bool(noise.grain[0, 0] >= _CORRELATED)


def impulse_share(found: Impulses) -> float:
    """The share of pixels that are impulses. Each kind is measured by itself, so their sum can pass 1."""
    return min(1.0, float(found.share))


def number(value: float) -> str:
    """To three figures, but 1234 and not 1.23e+03."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def tones(dark: float, bright: float) -> str | None:
    """The levels in the shadows and in the highlights, if they differ."""
    if max(dark, bright) <= _WORTH_SAYING * min(dark, bright):
        return None
    return f"{number(dark)} in the shadows, {number(bright)} in the highlights"


def level(noise: NoiseModel, values: np.ndarray) -> str:
    """Such as "level 4.1 (2.9 in the shadows, 6.3 in the highlights), fine-grained"."""
    text = f"level {number(blind.rms_level(noise, values))}"
    if by_tone := tones(*shadows_and_highlights(noise, values)):
        text += f" ({by_tone})"
    if noise.colour:
        luma, chroma = luma_and_chroma(noise, values)
        text += f", {number(luma)} in brightness and {number(chroma)} in colour"
    return text + {True: ", blotchy", False: ", fine-grained", None: ""}[is_correlated(noise)]


def measured(found: Measurement) -> str:
    """What was measured, and whether that is in doubt."""
    text = f"measured noise {level(found.likeliest, found.values)}"
    likeliest, careful = (blind.rms_level(noise, found.values) for noise in (found.likeliest, found.noise))
    if likeliest > _WORTH_SAYING * careful:
        text += f"; that may be detail, so only noise of level {number(careful)} is removed"
    return text


def impulses(found: Impulses) -> str | None:
    if found.share:
        return f"{impulse_share(found):.1%} of the pixels are impulses (specks that say nothing of the scene)"
    return "any hot pixels are replaced" if found.hot or found.lone else None


def gains(found: Gains) -> str | None:
    if found.planes:
        return "the level differs between planes, so each has its own"
    return (
        None if found.across is None else f"the level varies {np.exp(np.ptp(found.across)):.2g}-fold across the frame"
    )


def links(found: Links | None, series: Series) -> str:
    if found is None:
        return "the planes are unrelated, so each is denoised by itself"
    drift = max(max(map(abs, shift)) for _, _, shift in found.places.values())
    text = f"{found.linked} planes help each other along {series.axes[found.axis]}"
    return text + (f", following a drift of up to {drift} px" if drift else "")
