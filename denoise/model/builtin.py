"""The built-in model: the shipped pilots, with a shipped ε-SVR for grey and one for colour."""

from functools import cache

from denoise import shipped
from denoise.modelfile import container, format2
from denoise.noise.model import NoiseModel
from denoise.pilot.estimate import Pilot
from denoise.pilot.network import Network
from denoise.pyramid import BLOCK
from denoise.stages import Cascade
from denoise.stages.stage import Stage

# The weights of each pilot, and how many looks it takes at each plane.
_PILOTS = {
    ("normal", False): ("small", 1),
    ("best", False): ("large", 4),
    ("normal", True): ("stack", 1),
    ("best", True): ("stack", 8),
}


@cache
def pilot(effort: str, for_stacks: bool = False) -> Pilot:
    """The pilot of an effort, for single planes or for those that have neighbours."""
    name, turns = _PILOTS[effort, for_stacks]
    return Pilot(Network(shipped.arrays(name)), turns)


@cache
def stages(colour: bool) -> tuple[Stage, ...]:
    """The shipped SVR."""
    root = container.read(shipped.MODELS / f"svr-{'colour' if colour else 'grey'}.npz")[1]
    return tuple(map(format2.stage, root.nodes("stages")))


def cascade(noise: NoiseModel, effort: str, for_stacks: bool = False) -> Cascade:
    """The built-in filter for this noise. The SVR was fitted to the errors of single planes, so stacks go without."""
    return Cascade(noise, pilot(effort, for_stacks), () if for_stacks else stages(noise.colour))


def halo(colour: bool, effort: str) -> int:
    """The widest halo of a built-in filter. The shipped stages reach less than a `BLOCK`."""
    return max(pilot(effort, for_stacks).halo(colour) for for_stacks in (False, True)) + BLOCK
