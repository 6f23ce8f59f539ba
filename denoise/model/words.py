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


def level(noise: NoiseModel, values: np.ndarray) -> str:
    """Such as "level 4.1 (2.9 in the shadows, 6.3 in the highlights), uncorrelated"."""
    dark, bright = noise.span * noise.level_at(
        (np.sort(values)[[len(values) // 20, -1 - len(values) // 20]] - noise.low) / noise.span
    )
    text = f"level {blind.rms_level(noise, values):.3g}"
    if max(dark, bright) > _WORTH_SAYING * min(dark, bright):
        text += f" ({dark:.3g} in the shadows, {bright:.3g} in the highlights)"
    if noise.colour:
        luma, *chroma = (blind.rms_level(noise, values, c) for c in range(3))
        text += f", of which {luma:.3g} in brightness and {hypot(*chroma):.3g} in colour"
    return text + (", uncorrelated" if noise.grain[0, 0] < _CORRELATED else ", shared by neighbouring pixels")


def measured(found: Measurement) -> str:
    """What was measured, and whether that is in doubt."""
    text = f"measured noise {level(found.likeliest, found.values)}"
    likeliest, careful = (blind.rms_level(noise, found.values) for noise in (found.likeliest, found.noise))
    if likeliest > _WORTH_SAYING * careful:
        text += f"; that may be detail, so only noise of level {careful:.3g} is removed"
    return text


def impulses(found: Impulses) -> str | None:
    if found.share:
        return f"{found.share:.1%} of the pixels are impulses"
    return "hot pixels are looked for" if found.hot or found.lone else None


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
