"""A request whose goals `track` a moving obstacle, from beginning to end."""

import itertools
import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.constraints.plain_poses import motion_fields
from ep_planner.planning.deadline import Flag, is_interruption
from ep_planner.planning.options import Options
from ep_planner.planning.pipeline import Pipeline
from ep_planner.planning.plan import finished, quickest_motion, recorded_pipeline
from ep_planner.planning.problem.prepared_robot import PreparedRobot
from ep_planner.planning.problem.problem import ArmState, Problem, Waypoint, read_problem
from ep_planner.planning.problem.section import CertifiedCurve, Section, TimedCurve, joined_curves
from ep_planner.planning.problem.tracked_parts import tracked_goals
from ep_planner.planning.request import JointGoal, PoseGoal, Request, goals_of, is_hurried
from ep_planner.planning.search.plain_move import Solution
from ep_planner.planning.search.seed_order import MOST_ROUNDS
from ep_planner.planning.tracking.escort import MovingGoal, Schedule
from ep_planner.planning.tracking.meeting import LATEST, Meeting, MeetingSearch
from ep_planner.robot.validation import SINGLE_AXIS
from ep_planner.trajectory.knots import Knots, reached_range
from ep_planner.trajectory.trajectory import Trajectory

LONGEST_TRACK = 120.0  # s
PATIENCE = 3  # lead-ins that are refused before another way is tried
SPARE_APPROACH = 0.1  # m, for a goal that has none and cannot be met without
DETOUR_LEISURE = 1.4  # about how many times longer a way round takes than the blocked lead-in
DETOUR_ROUNDS = 12
TURN_OFFS = (0.5, 0.7, 0.85, 1.0)  # shares of a detour's last segment, after which a lead-in is tried
CORRECTION_TIMES = (0.15, 0.3)  # s in which a tool that is already near makes up for a new estimate
DELAYS = (0.0, 0.02, 0.06, 0.15, 0.3, 0.6)  # s by which a meeting may slip before it is searched for anew


@dataclass(frozen=True, eq=False)
class ScheduledRequest(Request):
    """One whose meeting has been planned. Given that plan's rest as its seed, it keeps the schedule if it can."""

    schedule: Schedule | None = None


class PlannedMeeting(NamedTuple):
    trajectory: Trajectory
    request: ScheduledRequest  # for the goal that is met


def plan_meeting(
    robot: PreparedRobot,
    options: Options,
    request: Request,
    scene: Scene,
    seed: Trajectory | ArrayLike | None = None,
    cancel: Flag | None = None,
    rounds: int = MOST_ROUNDS,
) -> PlannedMeeting:
    """As `plan_request`."""
    goals, schedule = _read_goals(request, scene), getattr(request, "schedule", None)
    if seed is not None and not schedule:
        raise InputError("a seed cannot be used with `track`", ErrorCode.UNSUPPORTED)
    with recorded_pipeline(options, request, cancel) as pipeline:
        plain = [
            replace(goal, **{n: getattr(PoseGoal, n) for n in motion_fields(goal) if n != "track"}) for goal in goals
        ]
        problem = read_problem(robot, options, replace(request, goals=plain, via=()), scene, deadline=pipeline.deadline)
        if others := [name for name in problem.group.names if robot.robot.joints[name].type not in SINGLE_AXIS]:
            raise InputError(f"`track` moves only joints of one axis, and not {others}", ErrorCode.UNSUPPORTED)
        pipeline.record.report.end_step("set up")
        search = _Search(pipeline, problem, robot, request, scene, rounds)
        targets = [
            (MovingGoal(problem, one, "goal"), goal.approach or 0.0) for one, goal in zip(plain, goals, strict=True)
        ]
        kept = search.kept(targets[0][0], seed, schedule) if schedule and isinstance(seed, Trajectory) else None
        index, (found, schedule), via_segments = (0, *kept) if kept else search.earliest(targets)
        pipeline.record.report.fallbacks += found.fallbacks
        if options.refine if request.refine is None else request.refine:
            pipeline.record.report.fallbacks.append("a meeting with a moving frame is not refined")
        trajectory = finished(pipeline, problem, Solution(found, index)).trajectory
        with_frame = max(schedule.meeting, 0.0), schedule.meeting + targets[index][0].seconds
        trajectory.segments = (*via_segments, with_frame)
    given = {item.name: getattr(request, item.name) for item in fields(Request)}
    return PlannedMeeting(trajectory, replace(ScheduledRequest(**given), goals=goals[index], schedule=schedule))


def _read_goals(request: Request, scene: Scene) -> list[PoseGoal]:
    goals = [goal for goal in goals_of(request) if isinstance(goal, PoseGoal) and goal.track is not None]
    if len(goals) != len(goals_of(request)) or len(goals) != len(tracked_goals(request)):
        message = "`track` is for a PoseGoal that is a whole goal, and every alternative must have it"
        raise InputError(message, ErrorCode.UNSUPPORTED)
    if not is_hurried(request):
        raise InputError(
            "`track` meets its frame as early as it can: give no objective or duration", ErrorCode.UNSUPPORTED
        )
    for goal in goals:
        if not (isinstance(goal.track, numbers.Real) and 0 <= float(goal.track) <= LONGEST_TRACK):
            raise InputError(f"`track` is {goal.track!r}: it must be from 0 to {LONGEST_TRACK:g} s")
        if goal.frame not in scene.obstacles:
            raise InputError(f"`track` needs an obstacle as its frame, and {goal.frame!r} is none: add it to the scene")
        if unfit := [name for name in motion_fields(goal) if name not in ("track", "approach")]:
            raise InputError(f"`track` cannot be used with {unfit}", ErrorCode.UNSUPPORTED)
    return goals


_Segments = tuple[tuple[float, float], ...]  # of the via points
_Route = tuple[Meeting, _Segments]


class _Search:
    """The ways to a meeting: a lead-in from the start, or from some point of a motion that the planner has found."""

    def __init__(
        self, pipeline: Pipeline, problem: Problem, robot: PreparedRobot, request: Request, scene: Scene, rounds: int
    ) -> None:
        self._pipeline, self._problem, self._robot = pipeline, problem, robot
        self._request, self._scene, self._rounds = request, scene, min(rounds, DETOUR_ROUNDS)

    def earliest(self, targets: list[tuple[MovingGoal, float]]) -> tuple[int, Meeting, _Segments]:
        """Of goals, each with its approach. Raises if none can be met."""
        record, best = self._pipeline.record, None
        try:
            for index, (goal, approach) in enumerate(targets):
                latest: float = best[1].schedule.meeting if best else LATEST
                route = next(filter(None, self._routes(goal, approach, latest)), None)
                if route and route[0].schedule.meeting < latest:
                    best = (index, *route)
        except PlanningError as error:
            if not (best and error.code is ErrorCode.TIMED_OUT):
                raise
            record.report.fallbacks.append("time ran out in the search for an earlier meeting, which there may be")
        if best:
            return best
        if record.causes:
            raise record.failure("no meeting was proven", ErrorCode.PATH_BLOCKED)
        if refusal := record.refused_goal:
            raise record.failure("the moving goal cannot be met", refusal.code)
        message = "the goal is not within reach for long enough: the arm cannot get to it, stay with it and stop"
        raise PlanningError(message, ErrorCode.GOAL_UNREACHABLE)

    def kept(self, goal: MovingGoal, last: Trajectory, schedule: Schedule) -> _Route | None:
        """Much the same meeting as the rest of the last plan has. Once the approach is near, it raises if none."""
        search = MeetingSearch(self._pipeline, self._problem, goal, schedule.approach.length)
        if schedule.begin < CORRECTION_TIMES[0]:
            for seconds in CORRECTION_TIMES:
                if meeting := search.on_schedule(self._problem.start, last.sample(seconds)[0], seconds, schedule):
                    return meeting, ()
            raise self._pipeline.record.failure("the tool cannot keep up with the goal", ErrorCode.GOAL_UNREACHABLE)
        near, leads = last.sample(schedule.begin)[0], last.times[last.times < schedule.begin - CORRECTION_TIMES[0]]
        for point in dict.fromkeys((0, len(leads) // 2, max(len(leads) - 1, 0))):
            prefix, start = self._part_of(last.knots, point)
            for delay in DELAYS if start else ():
                assert start
                if meeting := search.on_schedule(start, near, schedule.begin + delay, schedule.delayed(delay)):
                    return _after(prefix, meeting), ()
                if search.blocked:
                    break
            search.blocked = None
        return None

    def _routes(self, goal: MovingGoal, approach: float, latest: float) -> Iterator[_Route | None]:
        """The most wanted first; None for each that fails."""
        start, has_via = self._problem.start, bool(self._request.via)
        search = MeetingSearch(self._pipeline, self._problem, goal, approach)
        direct = search.earliest(start, 1 if has_via else PATIENCE, latest)
        if not search.is_ever_valid:
            self._pipeline.record.refused_goal = self._pipeline.record.refused_goal or search.refusal
        if not has_via:
            yield direct and (direct, ())
        if not (guess := (direct.schedule, start.q) if direct else search.blocked):
            return
        backed_off = search if approach else MeetingSearch(self._pipeline, self._problem, goal, SPARE_APPROACH)
        if not (approach or has_via) and (meeting := backed_off.earliest(start, PATIENCE, latest)):
            yield _with_spare_approach(meeting), ()
        if detour := self._detour(backed_off, *guess):
            knots, via_segments, last_via = detour.knots, detour.segments[:-1], detour.segments[-1][0]
            points = knots.times.searchsorted(
                [last_via + share * (detour.duration - last_via) - 1e-9 for share in TURN_OFFS]
            )
            for point, one in itertools.product(dict.fromkeys(points.tolist()), dict.fromkeys((search, backed_off))):
                prefix, state = self._part_of(knots, point)
                if state and (meeting := one.earliest(state, PATIENCE, latest)):
                    yield _after(prefix, meeting if one is search else _with_spare_approach(meeting)), via_segments
        if not has_via and (meeting := search.earliest(start, math.inf, latest)):  # what blocks it may move on
            yield meeting, ()

    def _detour(self, search: MeetingSearch, blocked: Schedule, near: Floats) -> Trajectory | None:
        """A motion through the via points to rest, where the approach could begin a little later than was hoped."""
        problem, request = self._problem, self._request
        for leisure in (DETOUR_LEISURE * (1 + len(request.via)), DETOUR_LEISURE, 1.0):
            if hover := search.waypoints(near, leisure * blocked.begin + 0.2).next_in_batch():
                break
        else:
            return None
        to_hover = replace(request, goals=JointGoal(problem.group.named(hover.q)))
        try:
            options = problem.collision.options
            solved = quickest_motion(self._pipeline, self._robot, options, to_hover, self._scene, None, self._rounds)
            return finished(self._pipeline, *solved).trajectory
        except PlanningError as error:
            if is_interruption(error) or request.via:
                raise
        return None

    def _part_of(self, knots: Knots, point: int) -> tuple[CertifiedCurve | None, ArmState | None]:
        """A motion from the start up to one of its points, and the state there; None for that if it is refused."""
        problem = self._problem
        if point == 0:
            return None, problem.start
        part = Knots._make(column[: point + 1] for column in knots)
        there = problem.waypoint(part.q[-1], "detour")
        if not isinstance(there, Waypoint):
            return None, None
        there, visits = there._replace(is_requested=False), reached_range(problem.group.space, part)
        section = Section(problem, problem.start, [there], "meeting", visits=visits)
        found = self._pipeline.accept(section, TimedCurve(part, part.times[-1:]), "detour")
        return found, found and section.state_after(found)


def _after(prefix: CertifiedCurve | None, meeting: Meeting) -> Meeting:
    return meeting._replace(found=joined_curves([prefix, meeting.found])) if prefix else meeting


def _with_spare_approach(meeting: Meeting) -> Meeting:
    fallback = f"no direct meeting was proven, so the last {SPARE_APPROACH:g} m run along the goal's z"
    return meeting._replace(found=meeting.found.as_fallback(fallback))
