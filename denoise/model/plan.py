"""The plan for one channel: everything that is done to its planes, and why."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from denoise.model.gains import Gains
from denoise.model.links import Links
from denoise.noise.defects import Defects
from denoise.noise.padding import Padding
from denoise.stages import Cascade, Filter

COMPONENTS = ("R", "G", "B")
GREY = "grey"  # RGB whose three values are equal; they are changed alike


def component_index(component: str | None) -> int | None:
    """Which of R, G and B a plan's filter sees, if it sees only one."""
    return None if component is None else 1 if component == GREY else COMPONENTS.index(component)


@dataclass(frozen=True, eq=False)
class Plan:
    """Every decision about one channel of an image, with its reason.

    Attributes
    ----------
    channel : int
        The position on the C axis.
    component : str or None
        "R", "G" or "B" where those are filtered apart, and "grey" where they are equal.
    model : str
        What filters it: "calibration", "rescaled calibration", "builtin" or "none".
    adapted : bool
        Whether the noise was clearly not the calibration's, which was then rescaled or fallen back from.
    level : float or None
        The root mean square level of the noise that is removed, in the image's units.
    reasons : dict
        What was decided and why, in words, by topic: "model", "units", "noise", "impulses" and so on.
    """

    channel: int
    component: str | None = None
    model: str = "none"
    adapted: bool = False
    level: float | None = None
    reasons: dict[str, str] = field(default_factory=dict)

    filter: Filter | None = field(default=None, repr=False)
    for_stacks: Cascade | None = field(default=None, repr=False)  # for the planes that `links` gives neighbours
    links: Links | None = field(default=None, repr=False)
    padding: Padding = field(default=Padding(), repr=False)
    defects: Defects | None = field(default=None, repr=False)
    gains: Gains = field(default=Gains(), repr=False)
    strengths: tuple[float, float] = field(default=(1, 1), repr=False)  # for luma and for chroma
    dtype: np.dtype[Any] = field(default=np.dtype(np.float32), repr=False)
    depth_gain: float = field(default=1.0, repr=False)  # from the input's units to the output's
    counted: bool = field(default=False, repr=False)  # most pixels caught no photon, and are at brightness 0
    dithered: bool = field(default=False, repr=False)

    def label(self, channels: int) -> str:
        """What starts its lines, in an image with this many channels."""
        parts = [f"channel {self.channel + 1}"] if channels > 1 else []
        parts += [self.component] if self.component in COMPONENTS else []
        return ", ".join(parts) + ": " if parts else ""

    @property
    def note(self) -> str:
        """The reasons in one line."""
        return "; ".join(self.reasons.values())

    def described(self) -> "Plan":
        """Only the public attributes, which are small enough to keep for each of many files."""
        return Plan(**self.as_record())

    def as_record(self) -> dict[str, Any]:
        """The public attributes as JSON values."""
        return {name: getattr(self, name) for name in ("channel", "component", "model", "adapted", "level", "reasons")}
