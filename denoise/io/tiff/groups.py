"""Which pages of a TIFF file make up which image. Every page ends up in exactly one group."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from denoise.errors import DenoiseError
from denoise.io.checks import CUT_OFF
from denoise.io.omeset import Member
from denoise.io.tiff.pages import Page, Survey
from denoise.series import Index

_MOST_PLANES = 1_000_000  # that are looked for beyond the file's own pages, where metadata promises more


@dataclass(eq=False)
class Group:
    """Pages that are encoded alike, in the order of `shape`, which includes a page's own axes."""

    pages: list[Page]
    key: Any  # tifffile's reading of the first
    shape: tuple[int, ...]
    axes: str
    is_run: bool = False  # the pixels follow each other from the first page's on, and some have no directory
    image: Element | None = None  # in OME-XML
    levels: list["Group"] = field(default_factory=list)  # the lower resolutions of a pyramid

    @property
    def count(self) -> int:
        """How many pages of pixels it has."""
        return math.prod(self.shape) // math.prod(self.key.shape)


def read_page(tiff: Any, page: Page) -> Any:
    """tifffile's reading of a page, by its own tags."""
    with tiff.filehandle.lock:
        tiff.filehandle.seek(page.offset)
        return tifffile.TiffPage(tiff, index=0)


def find_groups(tiff: Any, survey: Survey, member: Member | None) -> tuple[list[Group], list[Group]]:
    """The images with their pyramids, and the thumbnails and masks, which are no images of their own."""
    groups: list[Group] = []
    taken: set[Page] = set()
    described = _from_xml(tiff, survey, member) if member and member.others else _from_series(tiff, survey)
    for group in chain(described, _later_runs(tiff, survey, taken)):
        if taken.isdisjoint(group.pages):
            groups.append(group)
            taken.update(group.pages)
    groups += _by_kind(tiff, [page for page in survey.pages if page not in taken])
    for group in groups:
        group.levels = list(_child_levels(tiff, group))
    taken = {page for group in groups for level in (group, *group.levels) for page in level.pages}
    groups += _by_kind(tiff, [page for page in survey.by_offset.values() if page not in taken])
    return _sort_out(groups)


def _sort_out(groups: list[Group]) -> tuple[list[Group], list[Group]]:
    masks = [group for group in groups if group.pages[0].is_mask or group.key.photometric == tifffile.PHOTOMETRIC.MASK]
    pictures = [group for group in groups if group not in masks]
    images = [group for group in pictures if not group.pages[0].is_reduced] or pictures
    others = []
    for group in (group for group in pictures if group not in images):
        larger = [image for image in images if _is_level(group, image)]
        before = [image for image in larger if image.pages[0].offset < group.pages[0].offset]
        if larger:
            (before or larger)[-1].levels.append(group)
        else:
            others.append(group)
    return images, others + masks


def _from_series(tiff: Any, survey: Survey) -> Iterator[Group]:
    """What tifffile makes of the file's metadata, as far as the pages bear it out."""
    top, by_start = set(survey.pages), {page.start: page for page in survey.pages}
    for level in (level for series in tiff.series for level in series.levels):
        if level.keyframe.parent is not tiff or survey.by_offset.get(level.keyframe.offset) not in top:
            continue
        first, shape, axes = survey.by_offset[level.keyframe.offset], tuple(level.shape), level.axes.upper()
        whole = Group([first], read_page(tiff, first), shape, axes)
        if level.is_truncated or (level.kind in ("imagej", "stk") and whole.count > len(survey.pages)):
            yield from _run(survey, whole, level.kind)
        elif level.kind == "scanimage" and whole.count != len(survey.pages):  # stopped early
            channels = shape[axes.index("C")] if "C" in axes else 1
            yield from _placed(tiff, "TC", {divmod(n, channels): page for n, page in enumerate(survey.pages)})
        else:
            numbers = range(min(whole.count, len(survey.pages) + _MOST_PLANES))
            yield from _borne_out(tiff, whole, [_own_page(tiff, survey, by_start, level, n) for n in numbers])


def _own_page(tiff: Any, survey: Survey, by_start: dict[int, Page], series: Any, number: int) -> Page | None:
    try:
        frame = series[number]
    except (IndexError, ValueError, RuntimeError):  # it is not there, or not like the first
        return None
    if frame is None or frame.parent is not tiff:
        return None
    return survey.by_offset.get(frame.offset) or by_start.get(frame.dataoffsets[0])


def _run(survey: Survey, whole: Group, kind: str) -> Iterator[Group]:
    start = whole.pages[0].start
    end = start + whole.count * whole.key.nbytes
    if whole.key.is_final and end <= survey.size and not any(a < end and start < b for a, b in survey.extents):
        whole.pages, whole.is_run = [page for page in survey.pages if start <= page.start < end], True
        yield whole
    elif kind != "imagej":  # whose description may be another file's
        raise DenoiseError(f"{CUT_OFF}, or are stored in a way that is not read")


def _later_runs(tiff: Any, survey: Survey, taken: set[Page]) -> Iterator[Group]:
    """tifffile can write several stacks with one directory each, but finds only the first again."""
    for page in survey.pages if tiff.is_shaped else []:
        if page not in taken and '"truncated": true' in (key := read_page(tiff, page)).description:
            stated = json.loads(key.description)
            axes = stated.get("axes") or key.axes.rjust(len(stated["shape"]), "Q")
            yield from _run(survey, Group([page], key, tuple(stated["shape"]), axes), "shaped")


def _borne_out(tiff: Any, whole: Group, pages: list[Page | None]) -> Iterator[Group]:
    alike = {n: page for n, page in enumerate(pages) if page and page.kind == whole.pages[0].kind}
    leading = len(whole.shape) - len(whole.key.shape)
    if len(set(alike.values())) == whole.count:
        whole.pages = list(alike.values())
        yield whole
    elif leading > 0 and whole.shape[leading:] == whole.key.shape:
        placed = {tuple(map(int, np.unravel_index(n, whole.shape[:leading]))): page for n, page in alike.items()}
        yield from _placed(tiff, whole.axes[:leading], placed)


def _from_xml(tiff: Any, survey: Survey, member: Member) -> Iterator[Group]:
    for image, axes, numbers in member.planes(len(survey.pages)):
        for group in _placed(tiff, axes, {index: survey.pages[n] for index, n in numbers.items()}):
            group.image = image
            yield group


def _placed(tiff: Any, axes: str, placed: dict[Index, Page]) -> Iterator[Group]:
    """A group of the pages that are there of a larger image. Some may be left over, but channels never mix."""
    kind = next((page.kind for page in placed.values()), None)
    unique = {page: index for index, page in sorted(placed.items()) if page.kind == kind}
    sizes = [len(set(positions)) for positions in zip(*unique.values(), strict=True)]
    if not unique:
        return
    if math.prod(sizes) == len(unique):
        yield _stacked(tiff, list(unique), sizes, axes)
        return
    channels = defaultdict(list)
    for page, index in unique.items():
        channels[index[axes.index("C")] if "C" in axes else 0].append(page)
    rows = list(zip(*(channels[channel] for channel in sorted(channels)), strict=False))
    yield _stacked(tiff, [page for row in rows for page in row], [len(rows), len(channels)], "IC")


def _by_kind(tiff: Any, pages: list[Page]) -> Iterator[Group]:
    kinds = defaultdict(list)
    for page in pages:
        kinds[page.kind].append(page)
    for alike in kinds.values():
        yield _stacked(tiff, alike, [len(alike)], "I")


def _stacked(tiff: Any, pages: list[Page], sizes: list[int], axes: str) -> Group:
    key = read_page(tiff, pages[0])
    leading = [(axis, size) for axis, size in zip(axes, sizes, strict=True) if size > 1]
    return Group(pages, key, (*(size for _, size in leading), *key.shape), "".join(a for a, _ in leading) + key.axes)


def _child_levels(tiff: Any, group: Group) -> Iterator[Group]:
    for children in zip(*(page.children for page in group.pages), strict=False):
        level = _stacked(tiff, list(children), [len(children)], "I")
        if len({page.kind for page in children}) == 1 and _is_level(level, group):
            yield level


def _is_level(small: Group, large: Group) -> bool:
    """Whether `small` is what averaging `large` would give: the same samples and proportions."""
    a, b = small.key, large.key
    if (small.count, a.axes, a.dtype, a.samplesperpixel) != (large.count, b.axes, b.dtype, b.samplesperpixel):
        return False
    palettes = {page.photometric == tifffile.PHOTOMETRIC.PALETTE for page in (a, b)}
    if len(palettes) > 1 or a.size >= b.size or small.pages[0].is_mask:
        return False
    # Either side may have been rounded by a pixel.
    mismatch = abs(a.imagewidth * b.imagelength - a.imagelength * b.imagewidth)
    fits = all(side <= other for side, other in zip(a.shape, b.shape, strict=True))
    return bool(fits and mismatch <= b.imagelength + b.imagewidth)
