"""From one scene to crops: register, check, match the tones, leave out what moved, and cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.intensity import working_type
from denoise.noise.sample import is_constant, sample_windows
from denoise.pairs import checks, likeness, masks, registration
from denoise.pairs.filters import Box, Mask, Plane, inpainted, luma, missing_pixels
from denoise.pairs.photometry import ToneCurve, fit_tones, has_impulses, overexposed
from denoise.pairs.sharpness import sharpened
from denoise.pairs.sources import Scene
from denoise.pairs.split import Cell, trusted_parts
from denoise.pairs.units import reference_unit
from denoise.pairs.warp import Warp, resample

_MOST_MOVED = 0.75  # beyond this share, the quiet blocks that motion is judged by have moved too
_SOME_MOVED = 0.15  # this share may be a colour channel that is out of register
_SOFT = 0.2  # pixels; a narrower blur takes under a fifth off the finest detail
_JUDGED_PIXELS = 130_000  # of the middle channel are enough to check a reference on


@dataclass(frozen=True)
class Crop:
    """(H, W, 1 or 3) pixel values, in the noisy image's units. The noisy ones are as they were read."""

    clean: Plane
    noisy: Plane
    held_out: bool
    scene: int  # the number of its source
    origin: tuple[int, int]  # the row and column of its corner in the noisy frame


@dataclass
class _Cells:
    """Cells of a noisy frame and of its reference, as (C, h, w), and which of their pixels can be used."""

    clean: list[Plane]
    noisy: list[Plane]
    trusted: list[Mask]

    def count(self) -> int:
        """Of the trusted pixels."""
        return sum(int(np.count_nonzero(mask)) for mask in self.trusted)

    def middle(self) -> tuple[list[Plane], list[Plane], list[Mask]]:
        """One channel of the first few: green, unless that is empty as in a merge of two stains."""
        varied = [c for c in range(len(self.noisy[0])) if any(np.ptp(cell[c]) for cell in self.noisy)] or [0]
        count = 1 + int(np.searchsorted(np.cumsum([mask.size for mask in self.trusted]), _JUDGED_PIXELS))
        clean, noisy = ([cell[varied[len(varied) // 2]] for cell in side[:count]] for side in (self.clean, self.noisy))
        return clean, noisy, self.trusted[:count]


def crop_scene(
    scene: Scene, frames: Sequence[NDArray[Any]], cells: Sequence[Cell], number: int
) -> tuple[list[Crop], dict[str, Any]]:
    """The crops of a scene's (H, W, C) `frames`, and what was corrected. `number` is that of its source.

    Only references are resampled. Each frame of a burst is in turn the noisy image, with the others as reference.
    """
    warps = _register(scene, frames)
    boxes = [box for box, _ in cells]
    sample = sample_windows(frames[0])[..., frames[0].shape[2] // 2]
    robust = not is_constant(sample) and has_impulses(np.nan_to_num(sample, posinf=0, neginf=0))
    crops, moved = [], []
    for own in range(len(frames) if scene.burst else 1):
        matched, curve, share = _match(scene, frames, own, warps, boxes, robust)
        if own == 0 and len(warps) > 1 and (share > _SOME_MOVED or _channels_apart(matched)):
            warps = [registration.register_channel(frames, channel, each) for channel, each in enumerate(warps)]
            matched, curve, share = _match(scene, frames, own, warps, boxes, robust)
        if share > _MOST_MOVED:
            raise DenoiseError(
                f"{scene.title}: most of the scene moved or changed between the exposures. "
                "Take them again of something that keeps still"
            )
        moved.append(share)
        crops += _cut(matched, cells, number)
    largest = max((warp for each in warps for warp in each), key=lambda w: registration.distance(w, Warp(w.shape)))
    tones = {"gain": curve.gain, "offset": curve.offset, "curve": curve.bend is not None}
    return crops, largest.as_record() | tones | {"moved": round(float(np.mean(moved)), 3)}


def _register(scene: Scene, frames: Sequence[NDArray[Any]]) -> list[list[Warp]]:
    """For each channel, each frame's warp from the first. Raises if the frames do not belong together."""
    likeness.check_distinct(frames, scene.names)
    lumas = [luma(frame, registration.overview_factor(frame.shape)) for frame in frames]
    warps = registration.register(frames, lumas)
    for k in range(1, len(frames)):
        names = scene.names[0], scene.names[k]
        likeness.check_scene((frames[0], frames[k]), (lumas[0], lumas[k]), warps[k], names, scene.burst)
    return [warps for _ in range(frames[0].shape[2])]


def _match(
    scene: Scene,
    frames: Sequence[NDArray[Any]],
    own: int,
    warps: Sequence[Sequence[Warp]],
    boxes: Sequence[Box],
    robust: bool,
) -> tuple[_Cells, ToneCurve, float]:
    """Cells of frame `own` with their references; the middle channel's tone curve; and the share that moved."""
    unit = 1.0 if scene.burst else reference_unit(frames[0], frames[1])
    weight = 1 / len(frames) if scene.burst else 0
    raw = _read_cells(scene, frames, own, warps, boxes, unit, robust)
    if not scene.burst:
        _drop_overexposed(scene, raw)
    cells, curves = _toned(raw, robust, weight)
    blurred = _check(scene, frames, own, unit, raw, cells)

    # A bend is left out here, since it follows an object that only one of the images shows.
    gains, offsets = np.array([(curve.gain, curve.offset) for curve in curves], raw.clean[0].dtype).T[..., None, None]
    moved = masks.moved([gains * cell + offsets for cell in raw.clean], raw.noisy, raw.trusted, boxes)
    before = raw.count()
    raw.trusted = [trusted & ~mask for mask, trusted in zip(moved, raw.trusted, strict=True)]
    share = (before - raw.count()) / max(1, before)
    if share:
        cells, curves = _toned(raw, robust, weight)
    if blurred or not (scene.burst or all(each[1].is_whole for each in warps)):
        cells.clean = sharpened(cells.clean, cells.noisy, cells.trusted)
    return cells, curves[len(curves) // 2], float(share)


def _drop_overexposed(scene: Scene, raw: _Cells) -> None:
    before = raw.count()
    for c in range(len(raw.noisy[0])):
        blown = overexposed([cell[c] for cell in raw.clean], [cell[c] for cell in raw.noisy], raw.trusted)
        raw.trusted = [trusted & ~masks.gaps(mask) for trusted, mask in zip(raw.trusted, blown, strict=True)]
    if raw.count() < before and not any(trusted_parts(trusted) for trusted in raw.trusted):
        raise DenoiseError(
            f"{scene.title} differ in exposure: the clean image is overexposed all over. Take it again with less light"
        )


def _check(scene: Scene, frames: Sequence[NDArray[Any]], own: int, unit: float, raw: _Cells, toned: _Cells) -> bool:
    """Raise if the reference cannot serve. Returns whether it is blurred, by so little that it can be restored."""
    clean, noisy, trusted = toned.middle()
    if scene.burst:
        checks.check_focus(noisy, clean, trusted, scene.names[own])
        return False
    steps = [0 if frame.dtype.kind == "f" else step for frame, step in zip(frames, (1, unit), strict=True)]
    checks.check_noise(*raw.middle(), steps, scene.names)
    return checks.check_reference(clean, noisy, trusted, scene.names) > _SOFT


def _read_cells(
    scene: Scene,
    frames: Sequence[NDArray[Any]],
    own: int,
    warps: Sequence[Sequence[Warp]],
    boxes: Sequence[Box],
    unit: float,
    robust: bool,
) -> _Cells:
    """Finite cells of frame `own`, and of the mean of the others on its pixels."""
    others = {k: [each[k].relative_to(each[own]) for each in warps] for k in range(len(frames)) if k != own}
    dtype, excluded = working_type(frames[own].dtype), [mask() for mask in scene.excluded]
    # The mean of frames with impulses is biased; their median is not.
    combine = np.median if robust else np.mean
    noisy = [_aligned(frames[own], excluded[own], [Warp(frames[own].shape)], box) for box in boxes]
    cells = _Cells([], [], [])
    for box, observed, padded in zip(boxes, noisy, masks.padding(noisy), strict=True):
        aligned = [_aligned(frames[k], excluded[k], by_channel, box) for k, by_channel in others.items()]
        clean = (unit * (aligned[0] if len(aligned) == 1 else combine(aligned, axis=0))).astype(dtype, copy=False)
        # What is not picture is filled in even where it is cut away, so that no filter spreads it.
        unrecorded = missing_pixels(observed) | padded
        missing = missing_pixels(clean) | unrecorded
        cells.clean.append(inpainted(clean, missing))
        cells.noisy.append(inpainted(observed, unrecorded))
        cells.trusted.append(~masks.gaps(missing))
    return cells


def _aligned(frame: NDArray[Any], excluded: Mask | None, warps: Sequence[Warp], box: Box) -> Plane:
    """A box of a frame under one warp for each channel, and NaN where it is not picture."""
    if all(np.array_equal(warp.terms, warps[0].terms) for warp in warps):
        planes = resample(frame, warps[0], box)
    else:
        planes = np.concatenate([resample(frame[..., c, None], warp, box) for c, warp in enumerate(warps)])
    if excluded is not None:
        planes[:, np.abs(resample(excluded[..., None], warps[0], box)[0]) > 0.01] = np.nan
    return planes


def _toned(raw: _Cells, robust: bool, weight: float) -> tuple[_Cells, list[ToneCurve]]:
    channels = range(len(raw.noisy[0]))
    curves = [
        fit_tones([p[c] for p in raw.clean], [p[c] for p in raw.noisy], raw.trusted, robust, weight) for c in channels
    ]
    clean = [np.stack([curves[c].apply(reference[c]) for c in channels]) for reference in raw.clean]
    return _Cells(clean, raw.noisy, raw.trusted), curves


def _channels_apart(cells: _Cells) -> bool:
    count = len(cells.middle()[2])
    return registration.channels_apart(cells.clean[:count], cells.noisy[:count])


def _cut(matched: _Cells, cells: Sequence[Cell], number: int) -> list[Crop]:
    crops = []
    for clean, noisy, trusted, (box, held_out) in zip(
        matched.clean, matched.noisy, matched.trusted, cells, strict=True
    ):
        if held_out is None:
            continue
        for rows, columns in trusted_parts(trusted):
            sides = [side[:, rows, columns].transpose(1, 2, 0) for side in (clean, noisy)]
            origin = box[0].start + rows.start, box[1].start + columns.start
            crops.append(Crop(sides[0], sides[1], held_out, number, origin))
    return crops
