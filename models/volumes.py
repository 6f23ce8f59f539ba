"""Clean stacks to train on: films of moving photographs, living specimens, and volumes."""

import cv2
import numpy as np
import scenes
from fields import SIDE, Random, between, blur, field, normal, step
from pictures import Picture, Pictures
from scipy import ndimage

PLANES, SIZE = 36, 128
KINDS = ("film", "time lapse", "fluorescence", "tissue", "puncta", "bodies")
SHARES = (0.15, 0.14, 0.12, 0.17, 0.1, 0.32)
GRAINED = 0.5  # of films and time lapses
_GRID = np.indices((SIZE, SIZE), np.float32) - SIZE / 2


def volume(rng: Random, sources: Pictures, kind: int) -> Picture:
    """(PLANES, SIZE, SIZE), with its brighter parts near 1."""
    planes = (_film, _time_lapse, _fluorescence, _tissue, _puncta, _bodies)[kind](rng, sources)
    if rng.random() < 0.25:  # bleaching, or a lamp that flickers
        light = np.exp(
            -np.arange(PLANES) * between(rng, 0.003, 0.06) + between(rng, 1e-3, 0.05) * rng.normal(size=PLANES)
        )
        floor = planes.min() * rng.integers(2)
        planes = floor + (planes - floor) * light[:, None, None]
    return planes[:: rng.choice((1, -1))].clip(0).astype(np.float32)


def _moving(rng: Random, layers: list[Picture], speed: float, bending: float, followed: bool) -> list[Picture]:
    """The same motion of several pictures. If it is `followed`, whole pixels of its mean are taken out."""
    time = np.arange(PLANES) - PLANES / 2
    path = speed * (rng.normal(size=2) * time[:, None] + rng.random() * np.cumsum(rng.normal(size=(PLANES, 2)), axis=0))
    path = path - np.rint(path) if followed else path
    zoom, turn = bending * rng.normal(size=2) / 60 * (rng.random(2) < 0.5)
    flows = [np.stack([field(rng, width)[:SIZE, :SIZE] for _ in range(2)]) for width in (30, between(rng, 4, 20))]
    flow = (
        bending * rng.random() ** 2 * (flows[0] + rng.random() * flows[1])
        + zoom * _GRID
        + turn * _GRID[::-1] * [[[1]], [[-1]]]
    )
    films = np.empty((len(layers), PLANES, SIZE, SIZE), np.float32)
    for t in range(PLANES):
        rows, columns = (_GRID + SIDE / 2 + path[t][:, None, None] + time[t] * flow).astype(np.float32)
        for film, layer in zip(films, layers, strict=True):
            film[t] = cv2.remap(layer, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return list(films)


def _pace(rng: Random, still: float, fastest: float) -> float:
    return 0 if rng.random() < still else between(rng, 0.02, fastest)


def _grained(rng: Random, picture: Picture) -> Picture:
    """With texture as fine as noise, such as cloth or sand has. Only the neighbouring planes tell the two apart."""
    if rng.random() > GRAINED:
        return picture
    widths = (0, 0) if rng.random() < 0.25 else (between(rng, 0.2, 1.3), between(rng, 0.2, 1.3))
    grain = blur(normal(rng, picture.shape), *widths)
    cover = step(field(rng, 25) + rng.uniform(-0.5, 2.5), 8) * (picture + 0.1 if rng.random() < 0.5 else 0.5)
    return (picture + between(rng, 0.02, 0.3) * cover * grain / grain.std()).astype(np.float32)


def _film(rng: Random, sources: Pictures) -> Picture:
    def picture() -> Picture:
        return scenes.grey(rng, scenes.everyday(rng, sources))

    (planes,) = _moving(rng, [_grained(rng, picture())], _pace(rng, 0.45, 2), _pace(rng, 0.4, 1.5), rng.random() < 0.7)
    for _ in range(rng.choice(3, p=(0.35, 0.45, 0.2))):
        shape = step(field(rng, rng.uniform(6, 35)) - rng.uniform(0.3, 1.5), 40)
        thing, cover = _moving(rng, [picture(), shape], between(rng, 0.2, 6), _pace(rng, 0.3, 1.5), False)
        planes += cover.clip(0, 1) * (thing - planes)
    if rng.random() < 0.12:  # a cut, or a fade
        share = step(np.arange(PLANES) - rng.uniform(0, PLANES), between(rng, 0.1, 30))[:, None, None]
        planes += share * (picture()[:SIZE, :SIZE] - planes)
    return planes.clip(0, 1)


def _time_lapse(rng: Random, sources: Pictures) -> Picture:
    specimen = scenes.scientific(rng, sources) * (1 if rng.random() < 0.85 else 0.05) + rng.uniform(
        0, 0.3
    ) * rng.integers(2)
    (planes,) = _moving(rng, [_grained(rng, specimen)], _pace(rng, 0.6, 1), _pace(rng, 0.45, 1.5), True)
    if rng.random() < 0.3:  # it changes from within
        planes *= np.exp(between(rng, 0.05, 0.5) * _field(rng, between(rng, 1, 10), between(rng, 1.5, 10)))
    if rng.random() < 0.35:
        planes += between(rng, 0.2, 2) * _firing(rng)
    if rng.random() < 0.45:
        planes += between(rng, 0.2, 2) * _particles(rng)
    return planes


def _firing(rng: Random) -> Picture:
    """Cells that light up and fade."""
    count, size, decay = int(between(rng, 4, 60)), between(rng, 1.5, 7), np.exp(-1 / between(rng, 0.5, 20))
    distances = np.hypot(*(_GRID[:, None] - rng.uniform(-SIZE / 2, SIZE / 2, (2, count, 1, 1)).astype(np.float32)))
    distances /= size * rng.uniform(0.7, 1.3, (count, 1, 1)).astype(np.float32)
    cells = np.exp(-np.minimum(np.abs(distances - rng.uniform(0, 1) * rng.integers(2)) ** rng.uniform(2, 4), 30))
    traces = (rng.random((2 * PLANES, count)) < between(rng, 0.01, 0.15)) * rng.lognormal(
        -0.7, 0.5, (2 * PLANES, count)
    )
    for t in range(1, len(traces)):
        traces[t] += decay * traces[t - 1]
    return np.tensordot((traces[PLANES:] + rng.uniform(0, 0.3)).astype(np.float32), cells, 1)


def _particles(rng: Random) -> Picture:
    """Spots that stay, wander or blink, some for a single frame."""
    count, life = int(between(rng, 10, 400)), between(rng, 0.3, 100)
    steps = _pace(rng, 0.4, 3) * (rng.normal(size=(PLANES, count, 2)) + rng.normal(size=(count, 2)) * rng.integers(2))
    places = (rng.uniform(0, SIZE, (count, 2)) + np.cumsum(steps, axis=0)) % SIZE
    lit = np.abs(np.arange(PLANES)[:, None] - rng.integers(PLANES, size=count)) <= rng.exponential(life, count)
    points = np.column_stack([np.repeat(np.arange(PLANES), count), places.reshape(-1, 2)])
    width = between(rng, 0.7, 2.2)
    return _blurred(_splat(points, (lit * rng.lognormal(-0.5, 0.5, count)).ravel()), 0, width) * 2 * np.pi * width**2


def _splat(points: np.ndarray, weights: np.ndarray) -> Picture:
    """Share each point's weight among the voxels around it."""
    planes, corner = np.zeros(PLANES * SIZE * SIZE), np.floor(points).astype(int)
    for offset in np.ndindex(2, 2, 2):
        share = np.prod(1 - np.abs(corner + offset - points), axis=1)
        np.add.at(planes, np.ravel_multi_index((corner + offset).T, (PLANES, SIZE, SIZE), "wrap"), weights * share)
    return planes.reshape(PLANES, SIZE, SIZE).astype(np.float32)


def _blurred(planes: Picture, depth: float, width: float) -> Picture:
    planes = blur(planes.reshape(PLANES, -1), 0, depth).reshape(planes.shape) if depth else planes
    return np.stack([blur(plane, width) for plane in planes])


def _field(rng: Random, depth: float, width: float) -> Picture:
    """Smooth random values of unit spread."""
    steps = max(1, depth / 1.3), max(1, width / 1.3)
    shape = int(PLANES / steps[0]) + 3, int(SIZE / steps[1]) + 3
    small = rng.standard_normal((shape[0], shape[1], shape[1]), np.float32)
    small = ndimage.gaussian_filter(small, (depth / steps[0], width / steps[1], width / steps[1]), mode="wrap")
    deep = cv2.resize(small.reshape(len(small), -1), None, fx=1, fy=steps[0], interpolation=cv2.INTER_CUBIC)[:PLANES]
    planes = [
        cv2.resize(p.reshape(shape[1], -1), None, fx=steps[1], fy=steps[1], interpolation=cv2.INTER_CUBIC) for p in deep
    ]
    return np.stack(planes)[:, :SIZE, :SIZE] / small.std()


def _fluorescence(rng: Random, sources: Pictures) -> Picture:
    """Puncta, fibres, bodies and their walls, seen through a lens that is blurrier in depth."""
    spacing, planes = between(rng, 0.8, 5), np.zeros((PLANES, SIZE, SIZE), np.float32)
    size, width = between(rng, 2.5, 18), between(rng, 0.6, 2)
    outline = _field(rng, size / spacing, size) - rng.uniform(0, 1.5)
    for kind in rng.choice(4, rng.integers(1, 4), replace=False):
        count = int(between(rng, 20, 2000))
        points = rng.uniform(0, 1, (count, 1, 3)) * (PLANES, SIZE, SIZE)
        if kind == 1:
            headings = rng.normal(size=(count // 8, 1, 3)) + np.cumsum(
                0.15 * rng.normal(size=(count // 8, rng.integers(6, 90), 3)), 1
            )
            points = points[: count // 8] + np.cumsum(headings / np.linalg.norm(headings, axis=2, keepdims=True), 1) / (
                spacing,
                1,
                1,
            )
        if kind < 2:
            layer = _splat(
                points.reshape(-1, 3), np.repeat(rng.lognormal(0, rng.uniform(0.2, 0.8), len(points)), points.shape[1])
            )
            layer *= step(_field(rng, 20 / spacing, 20), 3) if rng.random() < 0.4 else 1
        else:
            layer = step(outline, size) if kind == 2 else np.exp(-np.minimum((outline * size / 1.5) ** 2, 30))
            layer *= np.exp(rng.uniform(0.05, 0.6) * _field(rng, 2.5 / spacing, between(rng, 1, 4)))
        layer = _blurred(layer, width * rng.uniform(1.2, 3.5) / spacing, width)
        planes += between(rng, 0.2, 1) * layer / (np.quantile(layer[::3, ::3], 0.9995) + 1e-6)
    planes += between(rng, 0.05, 2) * _blurred(planes, 8 / spacing, 4)
    return planes / (planes.max() + 1e-6) + between(rng, 0.003, 0.8)


def _puncta(rng: Random, sources: Pictures) -> Picture:
    """Spots of a few planes' depth on an even glow. Many are little brighter than the glow's own noise."""
    count, width = int(between(rng, 20, 400)), between(rng, 0.8, 2.2)
    depth = width * between(rng, 0.3, 3)
    points = rng.uniform(0, 1, (count, 3)) * (PLANES, SIZE, SIZE)
    peaks = rng.lognormal(np.log(between(rng, 0.15, 1)), rng.uniform(0.2, 0.9), count)
    planes = _blurred(_splat(points, peaks * (2 * np.pi) ** 1.5 * width**2 * max(depth, 0.6)), depth, width)
    return planes + between(rng, 0.05, 0.8) * np.exp(rng.uniform(0, 0.2) * _field(rng, 15, 25))


def _tissue(rng: Random, sources: Pictures) -> Picture:
    """Folded layers of a few materials, as in tomography; or a photograph that is bent and fades into another."""
    if rng.random() < 0.3:
        pair = [scenes.grey(rng, scenes.everyday(rng, sources)) for _ in range(2)]
        first, second = (_moving(rng, [picture], 0.3, between(rng, 0.5, 2.5), False)[0] for picture in pair)
        return first + step(_field(rng, between(rng, 3, 12), 14), between(rng, 1, 20)) * (second - first)
    spacing, size = 1 if rng.random() < 0.6 else between(rng, 0.7, 4), between(rng, 2, 9)
    shares = [rng.uniform(0.3, 1) * k**1.2 for k in (0.4, 1, 3)]
    if rng.random() < 0.65:  # smooth folds, as organs have
        size, shares = between(rng, 2.5, 8), [0.05 * rng.random(), 1, 1.5 * rng.random()]
    depth = sum(share * _field(rng, size * k / spacing, size * k) for share, k in zip(shares, (0.4, 1, 3), strict=True))
    edges = np.repeat(np.sort(rng.normal(size=rng.integers(2, 7))), 2) * depth.std() * 0.8
    edges[1::2] += between(rng, 0.02, 0.6)
    tones = rng.random(len(edges) // 2 + 1) if rng.random() < 0.5 else np.sort(rng.random(len(edges) // 2 + 1))
    planes = np.interp(depth, np.sort(edges), np.repeat(tones, 2)[1:-1]).astype(np.float32)
    planes *= 1 + between(rng, 0.005, 0.15) * _field(rng, 1.2 / spacing, between(rng, 0.7, 2.5))
    width = rng.uniform(0.3, 1.1)
    return _blurred(planes, width / spacing, width)


def _bodies(rng: Random, sources: Pictures) -> Picture:
    """Faint solids that lie in one another, with rinds, clefts and vessels. No part is quite even."""
    spacing = 1 if rng.random() < 0.75 else between(rng, 0.8, 2.5)

    def solid(size: float) -> Picture:
        """About the distance from a folded surface, in pixels."""
        folds = _field(rng, size / spacing, size) + rng.uniform(0, 0.25) * _field(rng, size / 2.5 / spacing, size / 2.5)
        return 1.4 * size * folds

    # Turned another way, each serves again as a field of its own.
    slow, turns = _field(rng, 6 / spacing, 6), iter(rng.permutation(16))

    def varying() -> Picture:
        way = next(turns)
        return np.rot90(slow[:: 1 - 2 * (way & 1), :: 1 - (way & 2)], way >> 2, (1, 2))

    planes = np.full((PLANES, SIZE, SIZE), rng.random(), np.float32)
    for layer in range(rng.integers(2, 5)):
        size = between(rng, 3, 12)
        depth = solid(size) - size * rng.uniform(0, 1.5) * bool(layer)
        planes += step(depth, between(rng, 0.6, 2.5)) * (rng.random() + 0.05 * rng.random() * varying() - planes)
        for kind in rng.choice(3, 2, p=(0.45, 0.35, 0.2)):
            width = between(rng, 0.9, 2 if kind else 5) * np.exp(rng.uniform(0, 0.5) * (uneven := varying()))
            away = np.hypot(depth, solid(size)) / 1.5 if kind == 2 else depth - rng.uniform(-4, 4)
            cover = np.exp(-np.minimum((away / width) ** 2, 30)) * (step(uneven + rng.normal(), 3) if kind else 1)
            planes += cover * (rng.random() - planes)
    planes += sum(between(rng, 0.003, 0.04) * _field(rng, size / spacing, size) for size in (0.8, 2.2))
    width = rng.uniform(0.4, 1)
    return 0.5 + between(rng, 0.25, 1) * (_blurred(planes, width / spacing, width) - 0.5)
