"""The planner's settings."""

import math
from dataclasses import dataclass

import numpy as np

from ep_planner.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Options:
    """
    Attributes:
        margin: metres of clearance that the optimiser aims for, and the most that a trajectory reports.
        least_margin: metres that the certificate must prove, but for a pair that the start or goal brings closer.
        padding: further metres to prove against obstacles. Only a resting contact may begin or end within it.
        time_limit: seconds allowed for a request that sets none.
        refine: whether to solve the Euler-Poincaré equations along each plan with the integrators, and time that curve.
        torque_limits: whether to keep the effort limits, where the robot has those and usable inertias.
        feed_forward: whether a plan has `efforts`. A controller without that command interface rejects them.
        refuse_caveats: whether a trajectory with any of `Trajectory.caveats` is refused, as NOT_PROVEN.
    """

    margin: float = 0.010
    least_margin: float = 0.002
    padding: float = 0.0
    time_limit: float = 1.0
    refine: bool = False
    torque_limits: bool = True
    feed_forward: bool = False
    refuse_caveats: bool = False

    def __post_init__(self) -> None:
        for name in ("refine", "torque_limits", "feed_forward", "refuse_caveats"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} is {getattr(self, name)!r}: it must be True or False")
        if not 0 < self.least_margin <= self.margin < math.inf:
            raise InputError(
                f"least_margin is {self.least_margin} and margin {self.margin}: they need 0 < least_margin ≤ margin"
            )
        if not 0 <= self.padding < math.inf:
            raise InputError(f"padding is {self.padding}: it must be finite and not negative")
        if not self.time_limit > 0:
            raise InputError(f"time_limit is {self.time_limit}: it must be above zero")
