"""What the supervisor is asked for, and what it answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ep_planner.errors import ErrorCode
from ep_planner.planning.request import Request
from ep_planner.planning.trajectory import Trajectory


class Phase(IntEnum):
    """The numbers are those of the `Status` message."""

    STARTING = 0
    READY = 1
    PLANNING = 2
    EXECUTING = 3
    BRAKING = 4


@dataclass(frozen=True)
class Plan:
    """A trajectory, the complete request that it answers, the seconds that it took, and the goal that it ends at."""

    request: Request
    trajectory: Trajectory
    planning_time: float
    goal_index: int


@dataclass(frozen=True)
class Outcome:
    code: ErrorCode
    message: str
    plan: Plan | None = None


@dataclass(frozen=True, eq=False)
class Goal:
    """`request.start` is laid over the measured state, and is for `plan_only`. `on_end` is called exactly once."""

    request: Request
    on_end: Callable[[Outcome], None]
    plan_only: bool = False
    seed: Trajectory | None = None


class Progress(NamedTuple):
    """How a goal is doing: `share` of its trajectory is done, and `clearance` is proven for the rest."""

    phase: Phase
    share: float = 0.0
    time_remaining: float = math.nan
    clearance: float = math.nan
