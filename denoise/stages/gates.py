"""The five numbers that describe the structure around a pixel, which the Gaussian kernel compares."""

from collections.abc import Sequence

import numpy as np

from denoise.compiled import HALF, ONE, TWO, ZERO, compiled, log
from denoise.pyramid import Floats
from denoise.stages.smoothing import pad, smooth, window

GATES = 5
GRADIENT, RESIDUAL = 0, 3  # the two gates that are energies
HALO = 5  # half of the residual's window

_GRADIENT_WINDOW = window(1, 3, 4, 4, 4, 3, 1)
_RESIDUAL_WINDOW = window(*[1] * 11)
# Added to the energies, in squared noise levels, so that their logarithms ignore what is too faint to see.
_GRADIENT_FLOOR, _RESIDUAL_FLOOR = np.float32(0.1), np.float32(0.05)


def structure(
    guides: Sequence[tuple[Floats, Floats]], residuals: Sequence[tuple[Floats, Floats]]
) -> tuple[Floats, ...]:
    """Local sums for `gate_rows`: the guides' structure tensor, and the residuals' energy.

    Each plane comes with its noise level, which it is measured against.
    """
    products = np.zeros((4, *guides[0][0].shape), np.float32)
    for guide, level in guides:
        _add_gradients(pad(guide, 1), level, products)
    for residual, level in residuals:
        _add_squares(residual, level, products[3])
    return (
        *(smooth(plane, _GRADIENT_WINDOW) for plane in products[:3]),
        smooth(products[3], _RESIDUAL_WINDOW),
    )


@compiled
def _add_gradients(padded: Floats, level: Floats, products: Floats) -> None:
    height, width = level.shape
    for y in range(height):
        above, row, below, unit = padded[y], padded[y + 1], padded[y + 2], level[y]
        across_squared, down_squared, mixed = products[0, y], products[1, y], products[2, y]
        for x in range(width):
            scale = ONE / unit[x]
            across, down = (row[x + 2] - row[x]) * scale, (below[x + 1] - above[x + 1]) * scale
            across_squared[x] += across * across
            down_squared[x] += down * down
            mixed[x] += across * down


@compiled
def _add_squares(residual: Floats, level: Floats, total: Floats) -> None:
    for y in range(len(level)):
        row, unit, target = residual[y], level[y], total[y]
        for x in range(len(row)):
            ratio = row[x] / unit[x]
            target[x] += ratio * ratio


@compiled
def gate_rows(sums: tuple[Floats, ...], brightness: Floats, top: int, gates: Floats) -> None:
    """Fill `gates`, (rows, GATES, width), for the rows from `top` on.

    They are log gradient energy, two for the gradient's orientation and coherence, log residual
    energy, and the root of the brightness.
    """
    for index in range(len(gates)):
        y, target = top + index, gates[index]
        across, down, mixed, residual, luma = sums[0][y], sums[1][y], sums[2][y], sums[3][y], brightness[y]
        energy, cosine, sine, remainder, light = target[0], target[1], target[2], target[3], target[4]
        for x in range(len(luma)):
            energy[x] = log(across[x] + down[x] + _GRADIENT_FLOOR)
        for x in range(len(luma)):
            scale = ONE / (across[x] + down[x] + _GRADIENT_FLOOR)
            cosine[x], sine[x] = (across[x] - down[x]) * scale, TWO * mixed[x] * scale
        for x in range(len(luma)):
            remainder[x] = log(residual[x] + _RESIDUAL_FLOOR)
            light[x] = np.sqrt(min(max(luma[x], ZERO), ONE))


@compiled
def fade(estimate: Floats, noisy: Floats, stack: Floats, limits: Floats) -> None:
    """Where contrast far exceeds the largest gates that training saw, move the estimate to the noisy value.

    A regressor's mistakes grow with contrast and the noise does not, so there the input is the safer bet.
    """
    gradient_limit, residual_limit = limits[GRADIENT], limits[RESIDUAL]
    for y in range(len(estimate)):
        row, observed, gradient, residual = estimate[y], noisy[y], stack[y, GRADIENT], stack[y, RESIDUAL]
        for x in range(len(row)):
            beyond = max(gradient[x] - gradient_limit, residual[x] - residual_limit)
            row[x] += min(max(HALF * (beyond - HALF), ZERO), ONE) * (observed[x] - row[x])
