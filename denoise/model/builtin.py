"""The built-in model: a meter that measures noise, and a cascade for each family of noise."""

from dataclasses import replace
from functools import cache
from typing import Any

from numpy.typing import NDArray

from denoise.model import archive
from denoise.model.cascade import Cascade
from denoise.noise import blind
from denoise.noise.profile import Noise
from denoise.regressors import Network
from denoise.shipped import MODELS


def family(noise: Noise) -> str:
    """The name of the shipped cascade that suits this noise."""
    grain = "white" if noise.graininess < 0.58 else "grainy" if noise.graininess < 0.76 else "blotchy"
    return f"{'colour' if noise.colour else 'grey'}-{'impulses' if noise.impulses.dense else grain}"


def measure(sample: NDArray[Any]) -> Noise:
    """The noise of a grey or RGB mosaic."""
    return blind.measure(sample, _shipped("meter", Network))


def cascade_for(noise: Noise) -> Cascade:
    """A shipped cascade, set up for this noise."""
    cascade: Cascade = _shipped(family(noise), Cascade)
    return replace(cascade, noise=noise)


def reach(colour: bool) -> int:
    """The furthest that a shipped cascade reaches. They all have the same steps, and impulses need less."""
    cascade: Cascade = _shipped("colour-white" if colour else "grey-white", Cascade)
    return cascade.reach


@cache
def _shipped(name: str, kind: type) -> Any:
    return archive.read(MODELS / f"{name}.npz", kind)
