"""What the pipeline asks of an optimiser."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ep_planner._jit import Floats
from ep_planner.planning.certificate.certify import Check, Fault
from ep_planner.planning.costs.section_costs import SectionCosts
from ep_planner.planning.costs.torque import EnergyWeights
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.problem.section import Section, TimedCurve
from ep_planner.planning.seeds.seed import Seed

RANGE_INSET = 0.01  # of a joint's range, up to 0.01 rad: control points keep this far inside
HEADROOM = 0.98  # of the limits, where the timing cannot be stretched afterwards


class Aim(NamedTuple):
    """What to minimise.

    Attributes:
        duration: seconds to take, and then moving obstacles count; None for the least.
        energy: weights of the energy objective. With zeros, only the torque limits count; with None, not even those.
        slowing: times as slowly as the limits on rates ask, that the first guess goes.
        limits: (3, nv) in place of the section's.
    """

    duration: float | None = None
    energy: EnergyWeights | None = None
    slowing: float = 1.0
    limits: Floats | None = None


QUICKEST = Aim()


class Optimiser(ABC):
    """One minimisation, which can go on after a repair.

    Attributes:
        is_rigid: whether its timing cannot be scaled afterwards, as an end of it moves or its duration is given.
        limits: (3, nv) that it keeps to.
    """

    costs: SectionCosts

    def __init__(self, section: Section, seed: Seed, aim: Aim) -> None:
        self.section, self.seed, self.aim, self.settings = section, seed, aim, seed.settings
        self.is_rigid = section.has_moving_end or aim.duration is not None
        limits = section.needs.rate_limits if aim.limits is None else aim.limits
        self.limits = HEADROOM * limits if self.is_rigid else limits.copy()

    @property
    @abstractmethod
    def duration(self) -> float: ...

    @property
    @abstractmethod
    def iterations(self) -> int: ...

    @abstractmethod
    def potential(self) -> float:
        """The share of the action that obstacles and constraints have, at the present curve."""

    @abstractmethod
    def optimise(self, deadline: Deadline) -> bool:
        """Descend from the present curve. False if the result is not worth certifying."""

    @abstractmethod
    def timed(self) -> TimedCurve:
        """The present curve, as quick as its limits allow unless it `is_rigid`."""

    @abstractmethod
    def held_for(self, duration: float, from_seed: bool) -> "Optimiser":
        """The same problem in a given duration, from the present curve or, if that may help, `from_seed`."""

    def within_tool_cap(self, deadline: Deadline) -> "Optimiser":
        """Once optimised: one whose limits on rates keep the tool within its cap, and that is optimised too."""
        return self

    def repair(self, fault: Fault) -> bool:
        """Ask more of what the certificate refused. False if that cannot be done."""
        if fault.check in (Check.RATES, Check.TOOL_SPEED, Check.POSITIONS, Check.FINITE):
            self._lower_limits(HEADROOM / fault.excess)
            return True
        return self.costs.repair(fault)

    @abstractmethod
    def _lower_limits(self, factor: float) -> None: ...
