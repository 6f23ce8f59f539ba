"""The blocks of a stage that corrects the pilot. All are in noise levels, and bounded, so its mistakes are too."""

import numpy as np

from denoise.pyramid import Floats, blur, mirrored, shrink, widened
from denoise.stages.blocks import Block, Fill, View, copying

# An offset stands for two pixels, itself and its opposite. The gates do not change when a patch is
# turned half round, so the best filter for them weighs both alike, and their sum is one feature.
_PATCH_5 = [(y, x) for y in range(3) for x in range(-2, 3) if (y, x) >= (0, 0)]
_PATCH_3 = [offset for offset in _PATCH_5 if max(map(abs, offset)) <= 1]
_LARGEST_DETAIL = 1.5  # levels; more is an edge, whose exact height tells nothing of the pilot's error
_LARGEST_CHANGE = 3  # likewise, between planes
# Added to energies, in squared levels, so that what is too faint to see does not count.
_GRADIENT_FLOOR, _RESIDUAL_FLOOR = 0.5, 0.1


def _residual(view: View, c: int) -> Floats:
    ratios: Floats = view.residual[c] / view.level(c)
    return ratios


def _small(view: View, c: int) -> tuple[Floats, Floats, Floats]:
    """At half size: the estimate, the smoothed residual in levels, and the level."""
    assert view.canvas.piloted
    return shrink(view.estimate[c]), blur(shrink(view.shared(_residual, c))), view.canvas.piloted.levels[c]


def _pairs(plane: Floats, offsets: list[tuple[int, int]]) -> Fill:
    (height, width), padded = plane.shape, mirrored(plane, 2)
    pairs = [[padded[2 + dy :, 2 + dx :][:height, :width] for dy, dx in ((y, x), (-y, -x))] for y, x in offsets]

    def fill(top: int, stack: Floats, first: int) -> None:
        rows = slice(top, top + len(stack))
        for feature, (near, far) in enumerate(pairs, first):
            np.add(near[rows], far[rows], stack[:, feature])

    return fill


def _of_blocks(planes: list[Floats]) -> Fill:
    """The fill whose features are these half-size planes. Strips start on even rows."""
    wide = widened(np.stack(planes, axis=1))

    def fill(top: int, stack: Floats, first: int) -> None:
        for row in (0, 1):
            target = stack[row::2, first : first + len(planes)]
            target[...] = wide[top // 2 : top // 2 + len(target), :, : stack.shape[2]]

    return fill


def _detail(plane: Floats, smooth: Floats, level: Floats) -> Floats:
    detail = plane - smooth
    detail /= level
    return detail.clip(-_LARGEST_DETAIL, _LARGEST_DETAIL, out=detail)


def residual_patch(view: View, c: int) -> Fill:
    """The 5×5 patch of the noisy pixels less the estimate."""
    return _pairs(view.shared(_residual, c), _PATCH_5)


def estimate_patch(view: View, c: int) -> Fill:
    """The 5×5 patch of the estimate, as the 3×3 patch of its detail."""
    return _pairs(_detail(view.estimate[c], blur(view.estimate[c]), view.level(c)), _PATCH_3)


def surround(view: View, c: int) -> Fill:
    """What lies beyond the patch: the estimate's coarser detail in two bands, and the residual's mean."""
    estimate, residual, level = view.shared(_small, c)
    smooth = blur(estimate)
    return _of_blocks([_detail(estimate, smooth, level), _detail(smooth, blur(blur(smooth)), level), residual])


def other_residuals(view: View, c: int) -> Fill:
    """A camera's noise is correlated across channels, so the others' residuals tell of this one's."""
    others = [other for other in range(3) if other != c]
    fine = copying([view.shared(_residual, other) for other in others])
    coarse = _of_blocks([view.shared(_small, other)[1] for other in others])

    def fill(top: int, stack: Floats, first: int) -> None:
        fine(top, stack, first)
        coarse(top, stack, first + len(others))

    return fill


def neighbour_patches(view: View, c: int) -> Fill:
    """The 5×5 patch of the two nearest planes' mean, less the estimate."""
    assert view.canvas.neighbours is not None
    nearest = (view.canvas.neighbours[0, c] + view.canvas.neighbours[1, c]) / 2 + view.residual[c]
    return _pairs((nearest / view.level(c)).clip(-_LARGEST_CHANGE, _LARGEST_CHANGE), _PATCH_5)


def gates(view: View, c: int) -> Fill:
    """The pilot's own doubt, two numbers for the edges' orientation, the residual's energy, brightness and grain."""
    assert view.canvas.piloted
    luma, _, level = view.shared(_small, 0)
    edged = mirrored(luma, 1)
    down, across = (edged[2:, 1:-1] - edged[:-2, 1:-1]) / level, (edged[1:-1, 2:] - edged[1:-1, :-2]) / level
    mixed = 2 * down * across
    down, across = down * down, across * across
    scale = 1 / (down + across + _GRADIENT_FLOOR)
    squares = [shrink(np.square(view.shared(_residual, own))) for own in view.channels]
    energy = np.log(blur(sum(squares[1:], squares[0])) / len(squares) + _RESIDUAL_FLOOR)
    grain = np.full_like(luma, view.canvas.noise.grain[:2, c].mean())
    doubt = view.canvas.piloted.doubts[c]
    wide = widened(
        np.stack([doubt, (across - down) * scale, mixed * scale, energy, np.sqrt(luma.clip(0, 1)), grain], axis=1)
    )
    return lambda top, stack, first: np.copyto(stack, wide[top // 2 : top // 2 + len(stack), :, : stack.shape[2]])


BLOCKS = {
    "residual patch": Block(len(_PATCH_5), 2, residual_patch, ("pilot",)),
    "estimate patch": Block(len(_PATCH_3), 2, estimate_patch, ("pilot",)),
    "surround": Block(3, 8, surround, ("pilot",)),
    "other residuals": Block(4, 4, other_residuals, ("pilot", "colour")),
    "neighbour patches": Block(len(_PATCH_5), 2, neighbour_patches, ("pilot", "neighbours")),
    "pilot gates": Block(6, 4, gates, ("pilot",), importance=(1, 0.5, 0.5, 0.7, 0.7, 1), rows=2),
}
