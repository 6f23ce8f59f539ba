"""Clean scenes to train on: crops of free pictures, and drawn ones with what those lack."""

import cv2
import numpy as np
import specimens
from fields import SIDE, Random, between, blur, field, normal, step
from pictures import Picture, Pictures
from PIL import Image, ImageDraw, ImageFont


def everyday(rng: Random, pictures: Pictures, grainless: bool = False) -> Picture:
    """What a camera or a scanner might see, in colour. For weak noise, ask for a `grainless` one."""
    kind = rng.choice(5, p=(0.77, 0.07, 0.10, 0.03, 0.03))
    if kind == 0:
        picture = photograph(rng, pictures, grainless)
    elif kind == 1:
        picture = _leaves(rng)
    elif kind == 2:
        picture = patterned(rng, photograph(rng, pictures, grainless))
    else:
        picture = page(rng) if kind == 3 else _crop(rng, pictures.screens[rng.integers(len(pictures.screens))])
    if rng.random() < 0.35:  # darker or paler, sometimes to the point of clipping
        picture = picture.clip(0, 1) ** rng.uniform(0.6, 1.6) * rng.uniform(0.5, 1.2) + rng.uniform(0, 0.1)
    return np.ascontiguousarray(picture.clip(0, 1), np.float32)


def scientific(rng: Random, pictures: Pictures) -> Picture:
    """What a microscope or a telescope might see, in grey, with its brighter parts near 1."""
    kind = rng.choice(5, p=(0.42, 0.07, 0.07, 0.15, 0.29))
    if kind == 4:
        return _cells(rng, pictures)
    if kind < 2:
        return (specimens.stars if kind else specimens.specimen)(rng).astype(np.float32)
    if kind == 2:
        tiles = [pictures.micrographs[k][:128, :128] for k in rng.integers(len(pictures.micrographs), size=4)]
        tiles = [
            cv2.resize(grey(rng, tile.astype(np.float32)), (128, 128), interpolation=cv2.INTER_CUBIC) for tile in tiles
        ]
        picture = blur(np.block([tiles[:2], tiles[2:]]), rng.uniform(0.5, 1))
    else:
        picture = grey(rng, everyday(rng, pictures, grainless=True))
        picture = blur(
            (1 - picture if rng.random() < 0.3 else picture).clip(0) ** rng.uniform(1, 3), rng.uniform(0.3, 1.6)
        )
    return picture.clip(0) / (picture.max() + 1e-6) + np.float32(0.002)


def _cells(rng: Random, pictures: Pictures) -> Picture:
    """Stained cells, as lenses of up to four times the power would show them, without most of the camera's offset."""
    field_of_view, side = pictures.cells[rng.integers(len(pictures.cells))], int(SIDE / between(rng, 1, 4))
    crop = max((_crop(rng, field_of_view, side) for _ in range(rng.integers(1, 4))), key=np.median)
    crop = crop - rng.uniform(0.3, 1) * crop.min()
    crop += rng.uniform(0, 1.5) * rng.integers(2) * (crop - blur(crop, 1.5)).clip(-0.4 * crop, 0.6 * crop)
    picture = blur(cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC), rng.uniform(0, 0.4) * SIDE / side)
    # An empty crop is not stretched, or the camera's own noise would be taught as detail.
    return (picture / max(float(np.quantile(picture[::2, ::2], 0.999)), 0.1)).clip(0) + np.float32(0.002)


def grey(rng: Random, picture: Picture) -> Picture:
    return picture @ rng.dirichlet((3, 6, 1)).astype(np.float32)


def photograph(rng: Random, pictures: Pictures, grainless: bool) -> Picture:
    """The more detailed of two crops, since so much of a photograph is sky or out of focus."""
    crops = []
    for _ in range(1 if rng.random() < 0.3 else 2):
        sizes = pictures.photographs[rng.integers(len(pictures.photographs))]
        crops.append(_crop(rng, sizes[rng.integers(min(2 * grainless, len(sizes) - 1), len(sizes))]))
    picture = max(crops, key=lambda crop: np.sqrt(np.abs(crop[4::4, ::4, 1] - crop[:-4:4, ::4, 1])).mean())
    if rng.random() < 0.15:
        turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(0, 90), rng.uniform(1, 1.5))
        picture = cv2.warpAffine(picture, turn, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    elif rng.random() < 0.25:
        picture = blur(picture, rng.uniform(0.4, 0.9))
    return picture[..., rng.permutation(3)] if rng.random() < 0.3 else picture


def _crop(rng: Random, picture: np.ndarray, side: int = SIDE) -> Picture:
    top, left = (rng.integers(size - side + 1) for size in picture.shape[:2])
    return np.rot90(picture[top : top + side, left : left + side], rng.integers(4)).astype(np.float32, order="C")


def collage(rng: Random, pictures: Pictures, grainless: bool) -> Picture:
    """Parts from all over one photograph, as the noise estimator samples it; or only its most detailed parts."""
    sizes = pictures.photographs[rng.integers(len(pictures.photographs))]
    picture = sizes[rng.integers(min(2 * grainless, len(sizes) - 1), len(sizes))]
    parts = [_crop(rng, picture, SIDE // 4) for _ in range(16 if rng.random() < 0.65 else 64)]
    parts.sort(key=lambda part: -np.median(np.abs(part[1::4, ::2, 1] - part[::4, ::2, 1])))
    return np.vstack([np.hstack(parts[k:16:4]) for k in range(4)])


def artificial(rng: Random, pictures: Pictures) -> Picture:
    """Fine detail that fills the frame and is no noise: fringes, a halftone, a dither, a code or a sensor's mosaic."""
    kind, tones = rng.integers(8), grey(rng, photograph(rng, pictures, True))
    if kind < 3:
        picture = rng.uniform(0.3, 0.7) + between(rng, 0.02, 0.3) * waves(rng)
    elif kind == 3:
        picture = blur(2 * tones - 1 > waves(rng), rng.uniform(0.3, 1))
    elif kind == 4:
        dither = Image.fromarray((255 * tones.clip(0, 1)).astype(np.uint8)).convert("1")
        picture = blur(np.asarray(dither), rng.uniform(-0.3, 0.7))
    elif kind == 5:
        modules = cv2.resize(
            np.float32(rng.random([int(SIDE / rng.uniform(2.5, 9))] * 2) > 0.5), (SIDE, SIDE), interpolation=0
        )
        picture = blur(modules, rng.uniform(0, 1))
    else:
        picture = tones * np.tile([[rng.uniform(0.3, 0.9), 1], [1, rng.uniform(0.3, 0.9)]], (SIDE // 2, SIDE // 2))
    black = rng.uniform(0, 0.2) if rng.random() < 0.7 else 0
    return (black + (1 - 2 * black) * picture[..., None] * rng.uniform(0.8, 1, 3)).clip(0, 1).astype(np.float32)


def waves(rng: Random) -> Picture:
    """Fringes, a weave or a lattice, from -1 to 1: straight, or bent as on cloth."""
    rows, columns = np.indices((SIDE, SIDE), np.float32)
    if rng.random() < 0.75:
        rows, columns = (axis + between(rng, 1, 14) * field(rng, rng.uniform(20, 60)) for axis in (rows, columns))
    period, count = between(rng, 2.6, 16), rng.choice((1, 1, 1, 2, 2, 3))
    first = rng.uniform(0, np.pi) if rng.random() < 0.8 else rng.integers(4) * np.pi / 4
    phases = [
        np.float32(np.cos(a)) * rows + np.float32(np.sin(a)) * columns for a in first + np.arange(count) * np.pi / count
    ]
    total = sum(np.sin(np.float32(2 * np.pi / period) * phase + rng.uniform(0, 7)) for phase in phases) / count
    return blur(np.tanh(3 * (total - rng.uniform(0, 0.7))), 0.5) if period > 5 and rng.random() < 0.5 else total


def patterned(rng: Random, picture: Picture) -> Picture:
    """Regular patterns over parts of a picture, or all of it."""
    for _ in range(rng.integers(1, 4)):
        where = step(field(rng, rng.uniform(20, 60)) + rng.uniform(-0.5, 1.5), between(rng, 2, 60))[..., None]
        ground = blur(picture, rng.uniform(0.3, 5)) * rng.uniform(0.3, 1) + rng.uniform(0, 0.3)
        picture = picture + where * (ground * (1 + between(rng, 0.06, 0.7) * waves(rng)[..., None]) - picture)
    return picture


def textured(rng: Random, pictures: Pictures, picture: Picture) -> Picture:
    """Skin, plaster, sand or cloth over much of a picture. Unlike noise, it changes with the light and the focus."""
    kind, width = rng.integers(3), between(rng, 0.4, 1.6)
    if kind == 0:  # another photograph's detail, evened out
        tones = grey(rng, collage(rng, pictures, True))
        texture = tones - blur(tones, 2 * width + 0.5)
        texture /= np.sqrt(blur(texture**2, between(rng, 2, 12)) + 1e-5)
    elif kind == 1:  # pores or pebbles, lit from one side
        bumps = blur(
            normal(rng) * (rng.random((SIDE, SIDE)) < between(rng, 0.02, 1)), width, width * between(rng, 0.5, 2)
        )
        slopes = np.gradient(np.abs(bumps) if rng.random() < 0.5 else bumps)
        texture = rng.normal() * slopes[0] + rng.normal() * slopes[1] + rng.normal(0, 0.4) * bumps
    else:  # grains of several sizes
        texture = sum(
            rng.random() * k * blur(normal(rng), width * k, width * k * between(rng, 0.6, 1.6)) for k in (0.6, 1.5, 4)
        )
        texture = np.expm1(rng.normal(0, 0.35) * texture / texture.std())
    texture = (texture - texture.mean()) / (texture.std() + 1e-6)
    texture += step(field(rng, 50) - rng.uniform(0, 2), 1.5) * (blur(texture, between(rng, 0.6, 2.5)) - texture)
    texture *= np.exp(rng.uniform(0.1, 0.5) * field(rng, between(rng, 8, 50)))
    if rng.random() < 0.7:  # on some of the things in the picture
        tones = blur(grey(rng, picture), 3)
        where = (
            (tones - tones.mean()) / (tones.std() + 1e-3) * rng.choice((-1, 1))
            if rng.random() < 0.5
            else field(rng, 50)
        )
        texture *= step(where + rng.uniform(-0.3, 1.5), 8)
    return (picture + between(rng, 0.012, 0.15) * texture[..., None] * (picture + 0.05)).astype(np.float32)


def _leaves(rng: Random) -> Picture:
    """Overlapping shapes of all sizes, which have the edges and the statistics of photographs."""
    canvas = np.full((2 * SIDE, 2 * SIDE, 3), 128, np.uint8)
    tint, contrast = rng.uniform(60, 180, 3), rng.uniform(15, 70)
    for radius in np.sort(rng.uniform(0.002, 1, rng.integers(10, 300)) ** -0.7 * 5)[::-1]:
        centre, turn = rng.uniform(0, 2 * SIDE, 2), rng.uniform(0, 180)
        fill = (tint + contrast * (rng.normal() + 0.4 * rng.normal(size=3))).clip(0, 255).tolist()
        if rng.random() < 0.4:
            cv2.ellipse(canvas, (centre, radius * rng.uniform(1, 3, 2), turn), fill, -1, cv2.LINE_AA)
        else:
            corners = cv2.boxPoints((centre, (radius * rng.uniform(2, 12), 1 + radius * rng.random() ** 2), turn))
            cv2.fillConvexPoly(canvas, np.rint(16 * corners).astype(np.int32), fill, cv2.LINE_AA, 4)
    picture = cv2.resize(canvas.astype(np.float32) / 255, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return blur(picture * (1 + 0.12 * field(rng, 20)[..., None]), rng.uniform(0, 1))


def page(rng: Random) -> Picture:
    """Text and rules, smooth or made of whole pixels."""
    paper, ink = (255, 0) if rng.random() < 0.4 else (int(rng.uniform(180, 250)), int(rng.uniform(0, 70)))
    if rng.random() < 0.3:
        paper, ink = ink, paper
    image = Image.new("L", (SIDE, SIDE), paper)
    draw, size = ImageDraw.Draw(image), int(between(rng, 9, 40))
    draw.fontmode = "1" if rng.random() < 0.25 else "L"
    letters, font = list("abcdefghijklmnopqrstuvwxyzAEHT0123.,:      "), ImageFont.load_default(size)
    for top in range(int(rng.integers(30)), SIDE, int(size * rng.uniform(1.1, 2.2))):
        draw.text((rng.integers(20), top), "".join(rng.choice(letters, 600 // size)), ink, font)
    for _ in range(rng.integers(8)):
        draw.line(rng.integers(0, SIDE, 4).tolist(), ink, int(rng.integers(1, 3)))
    return blur(np.dstack([np.asarray(image, np.float32) / 255] * 3), rng.uniform(-0.5, 1))
