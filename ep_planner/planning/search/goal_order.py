"""Which of a request's goals are worth planning to, found with as little inverse kinematics as will do."""

import heapq
from typing import NamedTuple

from ep_planner._jit import Floats
from ep_planner.errors import PlanningError
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.goal_waypoints import GoalWaypoints, Prospect
from ep_planner.planning.problem.problem import Problem, Waypoint
from ep_planner.planning.record import SearchRecord

FEW_GOALS = 8  # up to which every goal is looked at in full
READY_POSES = 6  # that one wave looks for, among more than those
SPARE_BATCHES = 8  # of inverse kinematics that a wave may spend once it has some goal ready


class ReadyGoal(NamedTuple):
    goal_index: int
    waypoint: Waypoint  # its first valid configuration
    others: GoalWaypoints


class GoalQueue:
    """Hands out the goals that have a valid configuration, in waves, the most promising first."""

    def __init__(
        self, problem: Problem, q_from: Floats, near: Floats | None, deadline: Deadline, record: SearchRecord
    ) -> None:
        self._deadline, self._record = deadline, record
        self._goals: list[GoalWaypoints] = []
        self._waiting: list[tuple[int, float, int]] = []  # a heap: batches spent or feared, seconds, and the index
        regions = problem.segments[-1].goals
        for index, region in enumerate(regions):
            deadline.check()
            self._goals.append(goal := GoalWaypoints(problem, region, q_from, deadline, near))
            prospect, seconds = goal.prospect() if len(regions) > FEW_GOALS else (Prospect.VALID, 0.0)
            if prospect is not Prospect.HOPELESS:
                heapq.heappush(self._waiting, (2 * prospect if goal.ik else -1, seconds, index))

    def next_wave(self, must_find: bool) -> list[ReadyGoal]:
        """All the joint goals at first, and some poses. With `must_find`, it is empty only if no goal is left."""
        ready: list[ReadyGoal] = []
        poses = spent = 0
        is_few = len(self._goals) <= FEW_GOALS
        while self._waiting:
            batches, seconds, index = self._waiting[0]
            has_enough = spent >= SPARE_BATCHES or (poses >= READY_POSES and not is_few)
            if has_enough and (ready or not must_find) and batches >= 0 and not (is_few and batches == 0):
                break
            self._deadline.check()
            heapq.heappop(self._waiting)
            goal = self._goals[index]
            if waypoint := goal.next_in_batch():
                ready.append(ReadyGoal(index, waypoint, goal))
                poses += bool(goal.ik)
            elif not goal.exhausted:
                heapq.heappush(self._waiting, (batches + 1, seconds, index))
            spent += bool(goal.ik)
            self._record.refused_goal = self._record.refused_goal or goal.refusal
        if ready or spent:
            self._record.report.end_step("choose goals", outcome=f"{len(ready)} more of {len(self._goals)} are valid")
        return ready

    def refusal(self) -> PlanningError:
        """Once no goal is left: why the first will not do."""
        first = self._goals[0]
        next(iter(first), None)  # a prospect alone does not say why
        assert first.refusal
        return first.refusal.error()
