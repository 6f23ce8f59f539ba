"""The clean and noisy crops that filters are trained and judged on."""

from dataclasses import dataclass, replace

from denoise.noise import impulses
from denoise.noise.model import NoiseModel
from denoise.pilot.estimate import Noisy
from denoise.pyramid import Floats, from_opponent, to_opponent
from denoise.stages import Filter, finishing
from denoise.tiles import whole


@dataclass(frozen=True)
class Example:
    """Clean and noisy (C, H, W) brightnesses, with the noise that a filter is told they have."""

    clean: Floats
    noisy: Floats
    noise: NoiseModel
    blind: NoiseModel | None = None  # what the built-in model measures in its scene
    neighbours: Floats | None = None  # with `counts`, as in `Noisy`
    counts: tuple[int, ...] = ()

    def prepared(self) -> Noisy:
        """As a filter takes it."""
        planes = self.noisy.copy()
        marks = impulses.remove(planes, self.noise)
        return Noisy(to_opponent(planes), marks, None, self.neighbours, self.counts)


def finished(noisy: Floats, estimate: Floats, noise: NoiseModel, mean_reach: int) -> Floats:
    """The grey or RGB result of an estimate of opponent planes."""
    return from_opponent(noisy + finishing.change(noisy, estimate, noise, mean_reach, whole(noisy.shape[1:])))


def denoised(fitted: Filter, example: Example) -> Floats:
    """An example's noisy planes through a filter, which is told the example's noise."""
    noisy, fitted = example.prepared(), replace(fitted, noise=example.noise)
    estimate = fitted.estimate(noisy, whole(noisy.planes.shape[1:]), 1)
    return finished(noisy.planes, estimate, example.noise, fitted.mean_reach)
