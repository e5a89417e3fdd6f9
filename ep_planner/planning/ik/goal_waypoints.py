"""The valid configurations of a goal or via point, found as they are needed."""

import math
import weakref
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode
from ep_planner.planning.constraints.goals import GoalRegion
from ep_planner.planning.constraints.joints import goal_configuration, goal_positions
from ep_planner.planning.constraints.pose import EULER
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.solutions import IkSolutions
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.problem.duration import least_duration
from ep_planner.planning.problem.problem import Problem, Waypoint
from ep_planner.robot.joint_group import JointGroup

MOST_TURNED_JOINTS = 3  # continuous joints tried the other way round


class Prospect(IntEnum):
    """How likely a goal is to have a valid configuration, after a glance."""

    VALID = 0
    UNSOLVED = 1
    COLLIDING = 2
    HOPELESS = 3


class GoalWaypoints:
    """
    Attributes:
        refusal: why the first configuration looked at will not do, or why there is none.
        exhausted: whether no more are to be had.
    """

    def __init__(
        self, problem: Problem, region: GoalRegion, q_from: Floats, deadline: Deadline, near: Floats | None = None
    ) -> None:
        """The first of a pose is the one that `near` leads to, if there is one."""
        self._problem, self.region, self._from, self._deadline = problem, region, q_from, deadline
        self.refusal: Refusal | None = None
        self.exhausted = False
        self.ik = IkSolutions(problem, region, q_from) if region.poses else None
        owner = weakref.proxy(self)  # a cycle would keep the whole problem in memory until the collector runs
        self._found = GoalWaypoints._of_pose(owner, self.ik, near) if self.ik else GoalWaypoints._of_joints(owner)

    def next_in_batch(self) -> Waypoint | None:
        """The next one, if it takes no more than the rest of one batch of seeds."""
        return None if self.exhausted else next(self._found, None)

    def __iter__(self) -> Iterator[Waypoint]:
        while not self.exhausted:
            if waypoint := self.next_in_batch():
                yield waypoint

    def prospect(self) -> tuple[Prospect, float]:
        """With about how long the motion to it takes. It costs a small part of finding a valid configuration."""
        problem, ik = self._problem, self.ik
        if ik and (self._is_impossible(ik) or self._is_tool_blocked):
            return Prospect.HOPELESS, 0.0
        q = ik.glance() if ik else goal_positions(problem.collision, self.region.joints, self._from)
        if q is None:
            return Prospect.UNSOLVED, 0.0
        if not problem.collision.is_in_contact(q):
            prospect = Prospect.VALID
        else:
            prospect = Prospect.COLLIDING if ik or not problem.group.holds(q) else Prospect.HOPELESS
        return prospect, least_duration(problem.group.steps_between(self._from, q), problem.needs.rate_limits)

    def check(self, q: Floats, free: bool = False) -> Waypoint | None:
        """A configuration that meets the goal, as a waypoint if it is valid."""
        found = self._problem.waypoint(q, self.region.name, self.ik.free_region if self.ik and free else None)
        if isinstance(found, Waypoint):
            return found
        self.refusal = self.refusal or found
        self.exhausted |= found.code is ErrorCode.GOAL_IN_COLLISION and self._is_tool_blocked
        return None

    def _of_joints(self) -> Iterator[Waypoint | None]:
        problem, q = (
            self._problem,
            goal_configuration(self._problem.collision, self.region.joints, self._from, self.region.name),
        )
        if isinstance(q, Refusal):
            self.refusal = q
        elif waypoint := self.check(q):
            yield waypoint
            if problem.path_constraints.joint_ranges is None:
                yield from filter(None, map(self.check, _other_ways_round(problem.group, self._from, q)))
        self.exhausted = True

    def _of_pose(self, ik: IkSolutions, near: Floats | None) -> Iterator[Waypoint | None]:
        """None marks the end of each batch."""
        if ik.empty_range and self._is_impossible(ik):
            return
        if near is not None and (q := ik.settle(near)) is not None and (waypoint := self.check(q)):
            yield waypoint
        for number, batch in enumerate(ik.batches(self._deadline)):
            for q in batch:
                if (waypoint := self.check(q, free=True)) or self.exhausted:
                    yield waypoint
            if number == 0 and self._is_impossible(ik):
                return
            yield None
        self.refusal, self.exhausted = self.refusal or Refusal(ErrorCode.GOAL_UNREACHABLE, ik.unreachable), True

    def _is_impossible(self, ik: IkSolutions) -> bool:
        if ik.empty_range or ik.is_beyond_reach():
            self.refusal, self.exhausted = ik.empty_range or Refusal(ErrorCode.GOAL_UNREACHABLE, ik.unreachable), True
        return self.exhausted

    @cached_property
    def _is_tool_blocked(self) -> bool:
        """Whether the goal fixes the whole pose of something that then touches an obstacle, in every solution."""
        kinds, frames, tools, targets, _, aims, _, observers = self.region.constraints
        fixed = ((aims == 0).all(axis=1) & (observers == 0)).tolist()
        for k in range(len(kinds) - 1):  # one pose's position, and then its orientation
            if fixed[k] and fixed[k + 1] and kinds[k] < EULER <= kinds[k + 1] and frames[k] == frames[k + 1]:
                T_root_frame = np.eye(4)
                T_root_frame[:3, :3] = targets[k + 1, :3].T @ tools[k + 1, :3]
                T_root_frame[:3, 3] = targets[k, 3] - T_root_frame[:3, :3] @ tools[k, 3]
                if self._problem.collision.tool_collides(frames[k], T_root_frame):
                    return True
        return False


def _other_ways_round(group: JointGroup, start: Floats, goal: Floats) -> list[Floats]:
    """The goal, with each of the continuous joints that travel furthest going the long way."""
    travel = goal - start
    joints = sorted(np.flatnonzero(group.wraps & (travel != 0)), key=lambda i: -abs(travel[i]))
    turns = np.eye(len(travel)) * np.copysign(math.tau, travel)
    return [goal - turns[i] for i in joints[:MOST_TURNED_JOINTS]]
