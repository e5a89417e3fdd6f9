"""What the supervisor is asked for, and what it answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ep_planner.errors import ErrorCode
from ep_planner.planning.request import JointGoal, Request
from ep_planner.planning.trajectory import Trajectory
from ep_planner.robot.description import JointType
from ep_planner.robot.model import Robot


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


class Progress(NamedTuple):
    """How a goal is doing: `share` of its trajectory is done, and `clearance` is proven for the rest."""

    phase: Phase
    share: float = 0.0
    time_remaining: float = math.nan
    clearance: float = math.nan


def reached_goal(robot: Robot, request: Request, trajectory: Trajectory) -> int:
    """Which of the request's alternatives the trajectory ends nearest to; -1 unless they are all joint goals."""
    alternatives = request.goals if isinstance(request.goals, Sequence) else [request.goals]
    goals = [goal for goal in alternatives if isinstance(goal, JointGoal)]
    if len(goals) < len(alternatives):
        return -1
    end = {**request.start, **dict(zip(trajectory.joint_names, trajectory.positions[-1], strict=True))}
    wraps = [robot.q_slice(n).start for n in robot.joint_names if robot.joints[n].type is JointType.CONTINUOUS]
    gaps = np.array([robot.configuration({**request.start, **goal.positions}) for goal in goals])
    gaps -= robot.configuration(end)
    gaps[:, wraps] = (gaps[:, wraps] + math.pi) % math.tau - math.pi
    return int(np.argmin(np.abs(gaps).max(axis=1)))
