"""Which stages a calibration fits, in their order."""

from denoise.noise.model import NoiseModel
from denoise.pyramid import SCALES
from denoise.stages.stage import CHROMA, LUMA, Step

_LUMA_PASSES = 3  # at full size, with no pilot; a fourth gains 0.02 dB
_GUIDED_PASSES = {False: 4, True: 2}  # of luma with no pilot, for grey and for colour


def _channels(noise: NoiseModel) -> list[tuple[int, ...]]:
    """Luma leads, since it shows chroma the edges."""
    return [LUMA, CHROMA] if noise.colour else [LUMA]


def _present(**blocks: bool) -> tuple[str, ...]:
    return tuple(name.replace("_", " ") for name, there in blocks.items() if there)


def piloted(noise: NoiseModel, neighbours: bool = False) -> list[Step]:
    """The steps that correct the pilot's estimate."""
    dense = noise.impulses.dense
    further = _present(other_residuals=noise.colour, trusted_means=dense, leanings=dense, neighbour_patches=neighbours)
    return [
        Step(0, own, "pilot gates", ("residual patch", "estimate patch", "surround", *further))
        for own in _channels(noise)
    ]


def _cascaded(
    noise: NoiseModel, scale: int, channels: tuple[int, ...], gates: str, guided: bool = False, sided: bool = False
) -> Step:
    dense = noise.impulses.dense
    further = _present(
        sides=sided, other_channels=noise.colour, trusted_means=dense and not scale, guides=guided, leanings=dense
    )
    return Step(scale, channels, gates, ("patch", *further))


def coarse(noise: NoiseModel) -> list[Step]:
    """With no pilot, the steps before the picture reaches full size."""
    return [
        _cascaded(noise, scale, own, "first gates") for scale in range(SCALES - 1, 0, -1) for own in _channels(noise)
    ]


def fine(noise: NoiseModel) -> list[Step]:
    """With no pilot, the steps at full size."""
    again = [_cascaded(noise, 0, LUMA, "later gates") for _ in range(_LUMA_PASSES - 1)]
    return [*(_cascaded(noise, 0, own, "first gates") for own in _channels(noise)), *again]


def guided(noise: NoiseModel, sided: bool, pilot: bool) -> list[Step]:
    """The further steps of `--effort best`."""
    first = [_cascaded(noise, 0, own, "later gates", True, sided) for own in _channels(noise)]
    return first[:1] if pilot else first + [first[0] for _ in range(_GUIDED_PASSES[noise.colour] - 1)]
