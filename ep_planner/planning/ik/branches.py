"""Choosing a configuration for every waypoint of a route: a beam search over the branches of the inverse kinematics."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError
from ep_planner.planning.constraints.goals import GoalRegion
from ep_planner.planning.constraints.joints import goal_positions, short_way
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.goal_waypoints import GoalWaypoints
from ep_planner.planning.ik.solutions import SAME_BRANCH, IkSolutions
from ep_planner.planning.ik.tool_line import ToolLine, follow_line
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.problem.problem import Problem, Waypoint

FAR_STEP = 0.3  # rad in some joint. After a longer one, another branch of a pose may be the quicker.
STRAIGHT_ON = 0.999  # the cosine of a turn in joint space, below which a singularity may have been met


class Branch(NamedTuple):
    """A valid configuration for each waypoint so far, as a linked list from the last."""

    waypoint: Waypoint
    seconds: float  # a rough time of travel from the start
    parent: "Branch | None" = None
    line: ToolLine | None = None  # by which it is reached

    def chain(self) -> list["Branch"]:
        """From the first waypoint to this one."""
        branches, branch = [], self
        while branch.parent is not None:
            branches.append(branch)
            branch = branch.parent
        return branches[::-1]


class BranchSearch:
    """It keeps the `width` quickest branches at each waypoint, so its time is in proportion to their number.

    Attributes:
        refusal: why the last waypoint that lost a branch did so.
    """

    def __init__(self, problem: Problem, width: int, deadline: Deadline) -> None:
        self._problem, self._width, self._deadline = problem, width, deadline
        self.refusal: Refusal | None = None

    def through_via_points(self) -> list[Branch]:
        """The quickest first; none if some via point cannot be reached."""
        problem, regions = self._problem, [goals[0] for (goals,) in self._problem.segments]
        beam = [Branch(Waypoint(problem.start.q, problem.start.distances), 0.0)]
        known = len(regions) if len(problem.segments[-1].goals) == 1 else len(regions) - 1
        anchors = [
            None if r.poses else goal_positions(problem.collision, r.joints, problem.start.q) for r in regions[:known]
        ]
        for i in range(len(anchors) - 2, -1, -1):  # each pose looks ahead to the next joint goal
            anchors[i] = anchors[i + 1] if anchors[i] is None else anchors[i]
        for region, anchor, following in zip(regions[:-1], anchors, problem.segments[1:], strict=False):
            before_line = any(goal.straight for goal in following.goals)
            if not (beam := self.extended(beam, region, anchor, thorough=before_line)):
                break
        return beam

    def extended(
        self, beam: Sequence[Branch], region: GoalRegion, anchor: Floats | None = None, thorough: bool = False
    ) -> list[Branch]:
        """The branches to one more waypoint. `anchor` is where the route is known to go later."""
        self._deadline.check()
        self.refusal = None
        if region.straight:
            branches = [branch for parent in beam if (branch := self._along_line(parent, region))]
        elif region.poses:
            branches = [self._quickest_to(beam, found) for found in self._solutions(beam, region, anchor, thorough)]
        else:
            branches = self._to_joints(beam, region)
        branches.sort(key=lambda b: b.seconds + (0.0 if anchor is None else self._seconds(b.waypoint.q, anchor)))
        return branches[: self._width]

    def _along_line(self, parent: Branch, region: GoalRegion) -> Branch | None:
        if parent.parent is None and self._problem.start.rates.any():
            raise InputError("a straight line must start at rest: put a via point before it", ErrorCode.UNSUPPORTED)
        self._deadline.check()
        line = follow_line(self._problem, parent.waypoint.q, region)
        found = line if isinstance(line, Refusal) else self._problem.waypoint(line.path[-1].copy(), region.name)
        if isinstance(found, Refusal) or isinstance(line, Refusal):
            self.refusal = self.refusal or (found if isinstance(found, Refusal) else None)
            return None
        parent = parent._replace(waypoint=parent.waypoint._replace(region=None))  # the line was tracked from there
        return Branch(found, parent.seconds + self._seconds(parent.waypoint.q, found.q), parent, line)

    def _to_joints(self, beam: Sequence[Branch], region: GoalRegion) -> list[Branch]:
        candidates = GoalWaypoints(self._problem, region, beam[0].waypoint.q, self._deadline)
        waypoint, self.refusal = candidates.next_in_batch(), candidates.refusal
        if waypoint is None:
            return []
        wrapped = (
            waypoint._replace(q=short_way(self._problem.group, waypoint.q, parent.waypoint.q)) for parent in beam
        )
        kept = (waypoint,) * len(beam) if self._problem.path_constraints.joint_ranges is not None else wrapped
        return [self._quickest_to([parent], found) for parent, found in zip(beam, kept, strict=True)]

    def _solutions(
        self, beam: Sequence[Branch], region: GoalRegion, anchor: Floats | None, thorough: bool
    ) -> list[Waypoint]:
        """Where each branch leads and, after a long step or where they lead nowhere, those of random seeds too."""
        origin, found = beam[0].waypoint.q, list[Waypoint]()
        candidates = GoalWaypoints(self._problem, region, origin, self._deadline)
        ik = candidates.ik
        assert ik
        for q in () if ik.empty_range else (q for parent in beam for q in self._continued(ik, parent, anchor)):
            if not any(np.abs(q - other.q).max() < SAME_BRANCH for other in found):
                found += filter(None, [candidates.check(q, free=True) or candidates.check(ik.pushed(q)[0], free=True)])
        is_near = any(np.abs(waypoint.q - origin).max() < FAR_STEP for waypoint in found)
        if not is_near or (thorough and self._width > len(found)):
            found += self._of_random_seeds(candidates, needed=not found)
        self.refusal = candidates.refusal
        return found

    def _continued(self, ik: IkSolutions, branch: Branch, anchor: Floats | None) -> list[Floats]:
        """The solution that a branch leads to, and any that splits off from it at a singularity.

        What a pose leaves free moves towards the anchor. Otherwise a redundant arm would drift far from it.
        """
        group, q = self._problem.group, branch.waypoint.q
        if (solution := ik.settle(q)) is None:
            return []
        step = group.steps_between(q, solution)
        length = math.sqrt(step @ step)
        if ik.free_region and anchor is not None and length:
            left = group.steps_between(solution, short_way(group, anchor, solution))
            nearer = ik.settle(group.moved(solution, left * length / (length + math.sqrt(left @ left))))
            return [solution if nearer is None else nearer]
        last = group.steps_between(branch.parent.waypoint.q, q) if branch.parent else 0 * step
        if ik.free_region or step @ last > STRAIGHT_ON * length * math.sqrt(last @ last):
            return [solution]
        return [solution, *ik.others_near(solution, 2 * min(length, FAR_STEP))]

    def _of_random_seeds(self, candidates: GoalWaypoints, needed: bool) -> list[Waypoint]:
        """Those of a batch for each four of the width or, if one is `needed`, of as many as that takes."""
        found: list[Waypoint] = []
        batches = self._width // 4
        while not candidates.exhausted and (batches > 0 or (needed and not found)):
            if waypoint := candidates.next_in_batch():
                found.append(waypoint)
            else:
                batches -= 1
        return found

    def _quickest_to(self, beam: Sequence[Branch], waypoint: Waypoint) -> Branch:
        times = [parent.seconds + self._seconds(parent.waypoint.q, waypoint.q) for parent in beam]
        return Branch(waypoint, min(times), beam[times.index(min(times))])

    def _seconds(self, q: Floats, other: Floats) -> float:
        """At full speed, with a little for every joint that moves."""
        times = np.abs(self._problem.group.steps_between(q, other)) / self._problem.needs.rate_limits[0]
        return float(times.max() + 0.3 * math.sqrt(times @ times))
