"""The blocks of a stage that corrects the pilot. All are in noise levels, and bounded, so its mistakes are too."""

import numpy as np

from denoise.pyramid import Floats
from denoise.stages.blocks import Block, View
from denoise.stages.traced import Planes, Taps, Tracing

_LARGEST_DETAIL = 1.5  # levels; more is an edge, whose exact height tells nothing of the pilot's error
_LARGEST_CHANGE = 3  # likewise, between planes
# Added to energies, in squared levels, so that what is too faint to see does not count.
_GRADIENT_FLOOR, _RESIDUAL_FLOOR = 0.5, 0.1
_DOWN = np.array([[0, -1, 0], [0, 0, 0], [0, 1, 0]])


def _pairs(side: int) -> np.ndarray:
    """Kernels that add a pixel of the patch to its opposite.

    The gates do not change when a patch is turned half round, so the best filter for them weighs both alike.
    """
    pixels = np.eye(side * side)
    return (pixels + pixels[::-1])[side * side // 2 :].reshape(-1, 1, side, side)


def _as_they_are(first: Planes, *others: Planes, half_size: bool = False) -> Taps:
    return Taps(first.joined(*others), np.eye(1 + len(others))[..., None, None], half_size)


def _read(view: View, name: str, c: int) -> Floats:
    assert view.piloted
    planes: Floats = getattr(view if name in ("noisy", "estimate") else view.piloted, name)[c]
    return planes


def _nearest_planes(view: View, c: int) -> Floats:
    assert view.canvas.neighbours is not None
    mean: Floats = (view.canvas.neighbours[0, c] + view.canvas.neighbours[1, c]) / 2
    return mean


def _grain(view: View, c: int) -> Floats:
    return np.full_like(_read(view, "levels", c), view.canvas.noise.grain[:2, c].mean())


def block_level(seen: Tracing, c: int) -> Planes:
    """The noise level of each 2×2 block."""
    return seen.given(_read, "levels", c, half_size=True)


def _level(seen: Tracing, c: int) -> Planes:
    return block_level(seen, c).enlarged()


def _residual(seen: Tracing, c: int) -> Planes:
    ratios: Planes = (seen.given(_read, "noisy", c) - seen.given(_read, "estimate", c)) / seen.shared(_level, c)
    return ratios


def _smooth_residual(seen: Tracing, c: int) -> Planes:
    smooth: Planes = seen.shared(_residual, c).shrink().blur()
    return smooth


def _small(seen: Tracing, c: int) -> Planes:
    return seen.given(_read, "estimate", c).shrink()


def _detail(plane: Planes, smooth: Planes, level: Planes) -> Planes:
    return ((plane - smooth) / level).then("Clip", -_LARGEST_DETAIL, _LARGEST_DETAIL)


def residual_patch(seen: Tracing, c: int) -> list[Taps]:
    """The 5×5 patch of the noisy pixels less the estimate."""
    return [Taps(seen.shared(_residual, c), _pairs(5))]


def estimate_patch(seen: Tracing, c: int) -> list[Taps]:
    """The 5×5 patch of the estimate, as the 3×3 patch of its detail."""
    estimate = seen.given(_read, "estimate", c)
    return [Taps(_detail(estimate, estimate.blur(), seen.shared(_level, c)), _pairs(3))]


def surround(seen: Tracing, c: int) -> list[Taps]:
    """What lies beyond the patch: the estimate's coarser detail in two bands, and the residual's mean."""
    estimate, level = seen.shared(_small, c), block_level(seen, c)
    smooth = estimate.blur()
    bands = _detail(estimate, smooth, level), _detail(smooth, smooth.blur().blur(), level)
    return [_as_they_are(*bands, seen.shared(_smooth_residual, c), half_size=True)]


def other_residuals(seen: Tracing, c: int) -> list[Taps]:
    """A camera's noise is correlated across channels, so the others' residuals tell of this one's."""
    fine, coarse = (
        [seen.shared(each, other) for other in range(3) if other != c] for each in (_residual, _smooth_residual)
    )
    return [_as_they_are(*fine), _as_they_are(*coarse, half_size=True)]


def neighbour_patches(seen: Tracing, c: int) -> list[Taps]:
    """The 5×5 patch of the two nearest planes' mean, less the estimate."""
    nearest = seen.given(_nearest_planes, c) / seen.shared(_level, c) + seen.shared(_residual, c)
    return [Taps(nearest.then("Clip", -_LARGEST_CHANGE, _LARGEST_CHANGE), _pairs(5))]


def gates(seen: Tracing, c: int) -> Planes:
    """The pilot's own doubt, two numbers for the edges' orientation, the residual's energy, brightness and grain."""
    luma = seen.shared(_small, 0)
    down, across = (luma.convolved(kernel) / block_level(seen, 0) for kernel in (_DOWN, _DOWN.T))
    mixed, down, across = down * across * 2, down * down, across * across
    total = down + across + _GRADIENT_FLOOR
    squares = [(each * each).shrink() for each in (seen.shared(_residual, own) for own in seen.channels)]
    energy = sum(squares[1:], squares[0]).blur() / len(squares) + _RESIDUAL_FLOOR
    doubt, grain = seen.given(_read, "doubts", c, half_size=True), seen.given(_grain, c, half_size=True)
    return doubt.joined(
        (across - down) / total, mixed / total, energy.then("Log"), luma.then("Clip", 0, 1).then("Sqrt"), grain
    )


BLOCKS = {
    "residual patch": Block(len(_pairs(5)), 2, residual_patch, ("pilot",)),
    "estimate patch": Block(len(_pairs(3)), 2, estimate_patch, ("pilot",)),
    "surround": Block(3, 8, surround, ("pilot",)),
    "other residuals": Block(4, 4, other_residuals, ("pilot", "colour")),
    "neighbour patches": Block(len(_pairs(5)), 2, neighbour_patches, ("pilot", "neighbours")),
    "pilot gates": Block(6, 4, gates, ("pilot",), importance=(1, 0.5, 0.5, 0.7, 0.7, 1)),
}
