"""A measurement of noise, in plain words."""

from denoise.model.estimates import NoiseEstimate
from denoise.model.words import number, tones

_GRAINS = {True: "blotchy: neighbouring pixels share it", False: "fine-grained: each pixel has its own", None: None}


def describe(noise: NoiseEstimate, white: float) -> list[str]:
    """The level, and then a line for each thing that is known of the noise."""
    if not (noise.level or noise.impulses):
        return ["no noise was found"]
    bounds = f"probably between {number(noise.least)} and {number(noise.most)}"
    lines = [
        f"noise level {number(noise.level)} (a standard deviation in pixel values; "
        f"{100 * noise.level / white:.2g}% of white, taken as {white:g})",
        bounds if noise.sure else f"unsure, since detail and noise look alike here: {bounds}",
        tones(noise.shadows, noise.highlights),
        None if noise.luma is None else f"{number(noise.luma)} in brightness and {number(noise.chroma or 0)} in colour",
        _GRAINS[noise.correlated],
        noise.variation,
    ]
    if noise.impulses:
        lines.append(f"besides, {noise.impulses:.1%} of the pixels are impulses, such as black or white specks")
    return [line for line in lines if line]
