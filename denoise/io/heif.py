"""What HEIC and AVIF share: depths between 8 and 16 bits, and colour spaces given by code."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_UNSPECIFIED = 2
_SRGB_PRIMARIES, _SRGB_TRANSFER = 1, 13


def to_full_scale(pixels: NDArray[Any], bits: int) -> NDArray[Any]:
    """Stretch 10 or 12 bits to 16, as PNG asks, by repeating the highest ones."""
    return pixels if bits in (8, 16) else np.asarray((pixels << (16 - bits)) | (pixels >> (2 * bits - 16)))


def code_points(primaries: int, transfer: int) -> bytes:
    """The colour space of the decoded full-range RGB, or nothing for sRGB, which is what viewers assume."""
    primaries = _SRGB_PRIMARIES if primaries == _UNSPECIFIED else primaries
    transfer = _SRGB_TRANSFER if transfer == _UNSPECIFIED else transfer
    return b"" if (primaries, transfer) == (_SRGB_PRIMARIES, _SRGB_TRANSFER) else bytes([primaries, transfer, 0, 1])
