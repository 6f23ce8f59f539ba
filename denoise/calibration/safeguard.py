"""Make sure that a calibration is no worse than having none."""

from dataclasses import dataclass, replace

from denoise.calibration.channels import ChannelData
from denoise.calibration.examples import Example, denoised
from denoise.metrics import squared_error
from denoise.model import builtin
from denoise.modelfile.contents import Readings
from denoise.parallel import thread_map
from denoise.stages import Cascade, Filter

_WORSE = 1.02  # times the built-in model's squared error, about 0.1 dB; less could be chance


@dataclass(frozen=True)
class Guarded:
    """A filter, how far to trust readings with it, and squared errors on the held-out pixels."""

    filter: Filter
    readings: Readings
    error: float
    builtin_error: float
    origin: str = "fitted"  # of its stages: "fitted", "shipped", or "builtin" if it also goes by blind readings


def error_of(fitted: Filter, examples: list[Example]) -> float:
    """The squared error on some examples."""
    return sum(thread_map(lambda example: squared_error(example.clean, denoised(fitted, example)), examples))


def _builtin_error(data: ChannelData, effort: str) -> float:
    """That of the built-in model, which knows only what it measures, on the held-out examples."""
    fitted = builtin.cascade(data.noise, effort)
    measured = [replace(example, noise=example.blind) for example in data.held_out if example.blind]
    return error_of(fitted, measured) + sum(squared_error(e.clean, e.noisy) for e in data.held_out if not e.blind)


def guarded(data: ChannelData, fitted: Filter, error: float, effort: str) -> Guarded:
    """The fitted filter, unless the shipped SVR on its pilot does better, or the built-in model does."""
    rival = _builtin_error(data, effort)
    own = Guarded(fitted, data.readings, error, rival)
    if not (isinstance(fitted, Cascade) and fitted.pilot):
        return own
    shipped = replace(fitted, stages=builtin.stages(data.noise.colour))
    other = Guarded(shipped, data.readings, error_of(shipped, data.held_out), rival, "shipped")
    better = other if other.error < error or (data.self_supervised and not fitted.stages) else own
    if better.error <= _WORSE * rival:
        return better
    readings = Readings.plain(data.readings.familiar, data.noise, trust=1.0)
    return Guarded(builtin.cascade(data.noise, effort), readings, rival, rival, "builtin")
