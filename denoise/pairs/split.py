"""Which parts of which scenes are used, and which of those are held out."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from denoise.pairs.filters import Box, Mask, whole_blocks

# A cell, and whether it is held out; or None if it is only checked.
Cell = tuple[Box, bool | None]

_PIXELS = 2_400_000  # of each channel; more adds time and memory, and no measurable quality
_MOST_SCENES = 96  # of each channel, so that each still gives a whole cell
_HELD_OUT_EVERY = 8  # enough to rank settings, and little to miss in training
_HELD_OUT_PLACE = 2  # early in each eight, so that three cells are enough to hold one out
_FEWEST_CELLS = 11  # that the frames must have room for: the second held-out cell is the eleventh
_FEW_FRAMES = 24  # up to here, large cells still cover each frame well
# Sides: one that loses little to its border, the least that is planned, and the least that holds a few patches.
_LARGE_CELL, _SMALL_CELL, _SMALLEST_CELL = 256, 16, 8
_CHECKED_PIXELS = 65_000  # of each scene at least, so that a fault shows even if little of it is kept
_SMALLEST_PART = 32  # of a cell that is cut up; a smaller one is mostly border
_PART_STEPS = 32  # a cell is cut up on a grid of this many steps a side


def split(shapes: Sequence[tuple[int, int]], scenes: Sequence[int], frames: int) -> list[dict[int, list[Cell]]]:
    """For each source, the cells of those of its scenes that are used. Every source has one scene checked.

    `shapes` and `scenes` give each source's frame size and its count of scenes in a channel. `frames` is how
    many noisy frames a scene has. A region has the same role in every plane and frame of its source.
    """
    places = [(source, scene) for source, count in enumerate(scenes) for scene in range(count)]
    used = [places[k] for k in np.unique(np.linspace(0, len(places) - 1, _MOST_SCENES).astype(int))]
    sources = sorted({source for source, _ in used})
    side, count = _cell_size(sum(shapes[source][0] * shapes[source][1] for source in sources), len(used), frames)
    checked = max(count, -(-_CHECKED_PIXELS // side**2))

    plans: list[dict[int, list[Cell]]] = []
    for source, shape in enumerate(shapes):
        grid = _grid(shape, side, seed=source)
        if source not in sources:
            plans.append({0: [(box, None) for box in grid[:checked]]})
            continue
        if len(sources) >= _HELD_OUT_EVERY:  # enough to hold out whole images
            roles = [sources.index(source) % _HELD_OUT_EVERY == _HELD_OUT_PLACE] * len(grid)
        else:
            roles = [(source * len(grid) + k) % _HELD_OUT_EVERY == _HELD_OUT_PLACE for k in range(len(grid))]
        plans.append({})
        for turn, scene in enumerate(scene for own, scene in used if own == source):
            taken = [(turn * count + k) % len(grid) for k in range(min(checked, len(grid)))]
            plans[-1][scene] = [(grid[place], roles[place] if k < count else None) for k, place in enumerate(taken)]
    return plans


def _cell_size(area: int, scenes: int, frames: int) -> tuple[int, int]:
    """The side of a cell, and how many to take from each scene."""
    side = _LARGE_CELL if scenes * frames <= _FEW_FRAMES else _LARGE_CELL // 2
    while side > _SMALL_CELL and area < _FEWEST_CELLS * side**2:
        side //= 2
    count = max(1, round(_PIXELS / side**2 / scenes / frames))
    if scenes * count < 2 * _HELD_OUT_EVERY:  # a long burst: more and smaller cells, so that two are held out
        return side // 2, count * 4
    return side, count


def _grid(shape: tuple[int, int], side: int, seed: int) -> list[Box]:
    """Cells that tile a frame, shuffled."""
    if min(shape) < _SMALLEST_CELL:
        return []
    rows, columns = (
        [slice(*ends) for ends in pairwise(np.linspace(0, n, max(1, round(n / side)) + 1, dtype=int).tolist())]
        for n in shape
    )
    cells = list(product(rows, columns))
    return [cells[k] for k in np.random.default_rng(seed).permutation(len(cells))]


def trusted_parts(trusted: Mask) -> list[Box]:
    """Rectangles of a cell that hold only trusted pixels and do not overlap, the largest first."""
    rows, columns = (np.flatnonzero(trusted.any(axis=axis)).tolist() for axis in (1, 0))
    if min(len(rows), len(columns)) < _SMALLEST_CELL:
        return []
    top, left = rows[0], columns[0]
    inner = trusted[top : rows[-1] + 1, left : columns[-1] + 1]
    if inner.all():
        return [(slice(top, rows[-1] + 1), slice(left, columns[-1] + 1))]
    step = max(1, min(trusted.shape) // _PART_STEPS)
    least = -(-max(_SMALLEST_CELL, min(_SMALLEST_PART, min(trusted.shape) // 4)) // step)
    free, parts = whole_blocks(inner, step), []
    while part := _largest_rectangle(free, least):
        free[part] = False
        down, across = (slice(at + step * s.start, at + step * s.stop) for at, s in zip((top, left), part, strict=True))
        parts.append((down, across))
    return parts


def _largest_rectangle(free: Mask, least: int) -> Box | None:
    """The largest rectangle of free places with both sides at least `least`."""
    best, most = None, 0
    runs, columns = free, np.arange(free.shape[1])
    for height in range(1, len(free) + 1):
        # `runs` marks the places that are free for `height` rows down.
        widths = columns - np.maximum.accumulate(np.where(runs, -1, columns), axis=1)
        top, right = divmod(int(widths.argmax()), free.shape[1])
        width = int(widths[top, right])
        if width < least:
            break
        if height >= least and height * width > most:
            best, most = (slice(top, top + height), slice(right + 1 - width, right + 1)), height * width
        runs = runs[:-1] & free[height:]
    return best
