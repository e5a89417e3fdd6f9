"""The search for the earliest meeting with one moving goal. Each curve is certified by the pipeline."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode
from ep_planner.planning.certificate.certify import Check
from ep_planner.planning.ik.goal_waypoints import GoalWaypoints
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.pipeline import Pipeline
from ep_planner.planning.problem.problem import ArmState, Problem, Waypoint
from ep_planner.planning.problem.section import CertifiedCurve, Section, TimedCurve, joined_curves, widened
from ep_planner.planning.tracking.escort import Approach, MovingGoal, Schedule
from ep_planner.planning.tracking.lead_in import after_waiting, lead_in, whole_spans
from ep_planner.robot.kinematics import frame_matrices
from ep_planner.trajectory.knots import Knots, bound
from ep_planner.trajectory.profiles import quickest_stop
from ep_planner.trajectory.splicing import concatenated

LATEST = 120.0  # s after which no meeting is looked for
SHORTEST_LEAD_IN = 0.1  # s
SEARCH_STEP = 0.08  # s between the times that are tried, at least
SEARCH_TRAVEL = 0.03  # m that the goal may move between them
REFINEMENTS = 3  # halvings of a step, once a meeting is found
BRANCHES = 3  # configurations that are tried at each time
APPROACH_SHARE = 0.85  # of the limits on rates, that an approach may use
SHORTEST_APPROACH, LONGEST_APPROACH = 0.1, 10.0  # s
HASTENING = 0.93  # times the quickest approach so far, that is tried first
GENTLE_STOPS = (1.0, 0.4, 0.1)  # shares of the acceleration limits, tried in turn while the torques are too great


class Meeting(NamedTuple):
    found: CertifiedCurve  # from the state at which the search began
    schedule: Schedule  # on the clock of the whole trajectory


class _Candidate(NamedTuple):
    schedule: Schedule
    lead_in: Knots
    escort: Knots


class MeetingSearch:
    """
    Attributes:
        blocked: the schedule and the configuration of the first escort that was certified, though its lead-in was not.
        is_ever_valid: whether the goal had a valid configuration at some time.
        refusal: of the first configuration that was within reach, and not valid.
    """

    def __init__(self, pipeline: Pipeline, problem: Problem, goal: MovingGoal, approach: float) -> None:
        self._pipeline, self._problem, self.goal, self.approach = pipeline, problem, goal, approach
        self.blocked: tuple[Schedule, Floats] | None = None
        self._approach_time = 0.0  # s, the least that the limits have allowed
        self.is_ever_valid = False
        self.refusal: Refusal | None = None

    def earliest(self, start: ArmState, patience: float, latest: float = LATEST) -> Meeting | None:
        """It gives up at the time `latest`, or once so many lead-ins have been refused."""
        refused, before = 0, start.time + SHORTEST_LEAD_IN
        for begin in self._times(before, latest):
            self._pipeline.deadline.check()
            waypoints = self.waypoints(start.q, begin)
            if waypoints.ik and self.goal.recedes(begin) and waypoints.ik.is_beyond_reach():
                break
            for waypoint in itertools.islice(iter(waypoints.next_in_batch, None), BRANCHES):
                self.is_ever_valid = True
                if not (candidate := self._first_candidate(start, waypoint.q, begin)):
                    continue
                for one in (*self._earlier(start, candidate, before)[:1], candidate):
                    if meeting := self._certified(start, one):
                        return meeting
                refused += self.blocked is not None
            if waypoints.refusal and waypoints.refusal.code is not ErrorCode.GOAL_UNREACHABLE:
                self.refusal = self.refusal or waypoints.refusal
            if refused >= patience:
                break
            before = begin
        return None

    def on_schedule(self, start: ArmState, near: Floats, begin: float, schedule: Schedule) -> Meeting | None:
        """With the escort joined at the time `begin`, on the branch of `near`."""
        candidate = self._candidate(start, near, begin, schedule)
        return candidate and self._certified(start, candidate)

    def waypoints(self, q: Floats, begin: float) -> GoalWaypoints:
        """The configurations at which an approach could begin at this time."""
        return GoalWaypoints(self._problem, self.goal.region(begin, self.approach), q, self._pipeline.deadline)

    def _times(self, time: float, latest: float) -> Iterator[float]:
        by_travel = SEARCH_TRAVEL / self.goal.speed if self.goal.speed else math.inf
        while time < latest:
            yield time
            time += max(min(by_travel, 0.2 * time), SEARCH_STEP)

    def _first_candidate(self, start: ArmState, q: Floats, begin: float) -> _Candidate | None:
        """With the quickest approach that the limits allow."""
        if not self.approach:
            return self._candidate(start, q, begin, Schedule(begin, Approach()))
        if self._is_too_far(start, q, begin):
            return None
        entry, duration = self._entry(start.q, begin), max(HASTENING * self._approach_time, SHORTEST_APPROACH)
        while duration < LONGEST_APPROACH:
            schedule = Schedule(begin + duration, Approach(self.approach, duration, entry))
            if (escort := self.goal.escort(q, begin, schedule)) is None:
                return None
            shares = self._shares_of_limits(escort)
            if shares.max() <= APPROACH_SHARE:
                self._approach_time = min(duration, self._approach_time or math.inf)
                return self._candidate(start, q, begin, schedule)
            duration *= min(max(((shares / APPROACH_SHARE) ** (1 / np.arange(1, 4))).max(), 1.05), 2.0)
        return None

    def _is_too_far(self, start: ArmState, q: Floats, begin: float) -> bool:
        """By a quick bound: each joint speeds up at its limit, and does not slow down."""
        (velocity, acceleration, _), seconds = self._problem.needs.rate_limits, begin - start.time
        furthest = seconds * np.minimum(velocity, np.abs(start.rates[0]) + acceleration * seconds / 2)
        return bool((np.abs(q - start.q) > furthest).any())

    def _shares_of_limits(self, escort: Knots) -> Floats:
        """(3,) the greatest of any joint's, for velocity, acceleration and jerk."""
        return np.asarray(
            (bound(self._problem.group.space, escort).rates / self._problem.needs.rate_limits).max(axis=1)
        )

    def _entry(self, q: Floats, begin: float) -> float:
        """An approach begins at speed, unless the tool would first have to back away for a run-up."""
        collision, region = self._problem.collision, self.goal.region(begin, self.approach)
        constraints = region.constraints
        T_root_frame = frame_matrices(collision.tree, q)[constraints.frames[0]]
        tool, target = T_root_frame[:3] @ (*constraints.tools[0, 3], 1.0), constraints.targets[0]
        return 2 * min(max(float((target[3] - tool) @ target[2]) / self.approach, 0.0), 1.0)

    def _candidate(self, start: ArmState, near: Floats, begin: float, schedule: Schedule) -> _Candidate | None:
        duration = whole_spans(begin - start.time)
        if self._is_too_far(start, near, begin + SEARCH_STEP):
            return None
        escort = self.goal.escort(near, start.time + duration, schedule)
        if escort is None or self._shares_of_limits(escort).max() > 1:
            return None
        needs = self._problem.needs
        span = np.clip(widened(self._problem.group.soft, start.q[None]), *needs.position_limits)
        first, last = np.vstack([start.q, start.rates]), np.array([escort.q[0], escort.v[0], escort.a[0]])
        knots = after_waiting(first, last, duration, needs.rate_limits, span) or lead_in(
            first, last, duration, needs.rate_limits, span
        )
        return knots and _Candidate(schedule, knots, escort)

    def _earlier(self, start: ArmState, candidate: _Candidate, too_early: float) -> list[_Candidate]:
        """Those that bisection finds on the same branch, the earliest first."""
        found: list[_Candidate] = []
        for _ in range(REFINEMENTS if candidate.schedule.begin > too_early else 0):
            middle = (too_early + candidate.schedule.begin) / 2
            schedule = candidate.schedule.delayed(middle - candidate.schedule.begin)
            if earlier := self._candidate(start, candidate.escort.q[0], middle, schedule):
                found.insert(0, candidate := earlier)
            else:
                too_early = middle
        return found

    def _certified(self, start: ArmState, candidate: _Candidate) -> Meeting | None:
        """The escort comes first, since another lead-in cannot mend it."""
        escort, problem = candidate.escort, self._problem
        if isinstance(there := problem.waypoint(escort.q[0], "meeting"), Refusal):
            return None
        time = round(start.time + candidate.lead_in.times[-1], 9)
        joined = ArmState(there.q, np.array([escort.v[0], escort.a[0]]), there.distances, time)
        if not (escorting := self._with_stop(joined, escort)):
            return None
        curve = TimedCurve(candidate.lead_in, candidate.lead_in.times[-1:])
        if leading := self._pipeline.accept(Section(problem, start, [there], "meeting"), curve, "lead-in"):
            return Meeting(joined_curves([leading, escorting]), candidate.schedule)
        self.blocked = self.blocked or (candidate.schedule, there.q)
        return None

    def _with_stop(self, start: ArmState, escort: Knots) -> CertifiedCurve | None:
        problem, rates = self._problem, np.array([escort.v[-1], escort.a[-1]])
        for share in GENTLE_STOPS:
            limits = problem.needs.rate_limits * [[1.0], [share], [1.0]]
            stop = quickest_stop(rates, limits, np.zeros(rates.shape[1], bool))
            knots = concatenated([escort, stop._replace(q=escort.q[-1] + stop.q)])
            section = Section(problem, start, [Waypoint(knots.q[-1], start.distances, is_requested=False)], "meeting")
            found = self._pipeline.accept(section, TimedCurve(knots, knots.times[-1:]), "escort and stop")
            if found or self._pipeline.record.last_fault(section).check is not Check.TORQUES:
                return found
        return None
