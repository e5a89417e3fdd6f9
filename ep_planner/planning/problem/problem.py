"""One request in numbers: a start, a sequence of segments, and what the motion must keep."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene, with_attached
from ep_planner.errors import ErrorCode, InputError
from ep_planner.planning.certificate.caveats import range_caveats, reading_caveats
from ep_planner.planning.certificate.certify import Requirements
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.constraints.goals import GoalRegion, goal_region
from ep_planner.planning.deadline import NO_DEADLINE, Deadline
from ep_planner.planning.model.collision_checker import CollisionChecker, Refusal
from ep_planner.planning.options import Options
from ep_planner.planning.problem.base_metrics import base_metrics, refuse_sideways
from ep_planner.planning.problem.duration import LONGEST_DURATION
from ep_planner.planning.problem.path_constraints import PathConstraints, read_path_constraints
from ep_planner.planning.problem.prepared_robot import PreparedRobot
from ep_planner.planning.problem.start import range_with_start, scaled_limits, start_rates
from ep_planner.planning.problem.tracked_parts import spare_tools
from ep_planner.planning.request import (
    NO_SEGMENT_LIMITS,
    PickPlaceRequest,
    Request,
    RetreatRequest,
    goals_of,
    has_line,
    moving_joints,
    tool_goals,
)
from ep_planner.robot.joint_group import JointGroup
from ep_planner.trajectory.trajectory import Trajectory

OBJECTIVES = ("time", "energy")


class ArmState(NamedTuple):
    """Where a motion, or a section of it, begins."""

    q: Floats
    rates: Floats  # (2, nv) velocity and acceleration
    distances: Floats  # (P,) of the collision checker's pairs
    time: float = 0.0  # s from the start of the whole motion


class Waypoint(NamedTuple):
    """A valid configuration at the end of a segment."""

    q: Floats
    distances: Floats
    region: GoalRegion | None = None  # within which the optimiser may move it; None to keep it
    rates: Floats | None = None  # (2, nv) with which a section ends there; None for rest
    is_requested: bool = True  # false for a stop of the planner's own choosing


class Segment(NamedTuple):
    """The way to a via point, or to one of the goals. The one that it ends at says whether it is free."""

    goals: tuple[GoalRegion, ...]


@dataclass(frozen=True, eq=False)
class Problem:
    """
    Attributes:
        needs: its position limits are the hard ones, widened to hold the start and narrowed by the path constraints.
        segments: one for each via point, and the last for the goals. A plain move has one.
        caveats: those that hold whatever the motion is.
        metrics: on the twist of each of the group's bases.
    """

    needs: Requirements
    path_constraints: PathConstraints
    start: ArmState
    segments: tuple[Segment, ...]
    caveats: tuple[str, ...]
    metrics: tuple[Floats, ...] = ()

    @property
    def collision(self) -> CollisionChecker:
        return self.needs.collision

    @property
    def group(self) -> JointGroup:
        return self.needs.collision.group

    @property
    def is_plain_move(self) -> bool:
        return len(self.segments) == 1 and all(
            goal.is_free and goal.limits is NO_SEGMENT_LIMITS for goal in self.segments[0].goals
        )

    def waypoint(self, q: Floats, place: str, region: GoalRegion | None = None) -> Waypoint | Refusal:
        """A configuration as a waypoint, unless it breaks a path constraint, collides or cannot be held."""
        if error := self.path_constraints.error_at(self.collision, q, place):
            return Refusal.of(error)
        if isinstance(distances := self.collision.distances(q, place, ErrorCode.GOAL_IN_COLLISION), Refusal):
            return distances
        if self.needs.torque and (error := self.needs.torque.overload_at(q, place)):
            return Refusal.of(error)
        return Waypoint(q, distances, region)


def read_problem(
    robot: PreparedRobot,
    options: Options,
    request: Request,
    scene: Scene,
    rests: Sequence[Floats] = (),
    deadline: Deadline = NO_DEADLINE,
) -> Problem:
    """Raises if the request is malformed, or if no motion may begin at its start.

    `rests` are the configurations besides the start at which a load may rest on an obstacle.
    """
    _check_objective(request)
    names = moving_joints(robot.robot, request)
    scene = with_attached(scene, request.attached)
    collision = robot.collision_checker(
        names, request.start, scene, options, rests, within_reach=True, deadline=deadline
    )
    count = len(request.via) + 1
    *limits, last = (*(NO_SEGMENT_LIMITS,) * count, *request.segment_limits)[-count:]
    segments = [
        Segment((goal_region(collision, goal, f"via point {i + 1}", limits[i]),)) for i, goal in enumerate(request.via)
    ]
    segments.append(Segment(tuple(goal_region(collision, goal, "goal", last) for goal in goals_of(request))))
    q = collision.q_robot[collision.group.q_index]
    return _problem(robot, collision, request, q[None], tuple(segments), hold_start=True)


def problem_of_curve(
    robot: PreparedRobot, options: Options, request: Request, scene: Scene, trajectory: Trajectory
) -> Problem:
    """What a given trajectory must keep. It starts at its own first point, and has no segments."""
    group, knots = robot.group(trajectory.joint_names).group, trajectory.knots
    if (knots.q.shape[1], knots.v.shape[1]) != group.space[:2]:
        raise InputError(f"the joints {list(group.names)} have {group.space.nq} coordinates; the trajectory does not")
    start, scene = {**request.start, **group.named(knots.q[0])}, with_attached(scene, request.attached)
    collision = robot.collision_checker(group.names, start, scene, options, [knots.q[-1]], within_reach=True)
    return _problem(robot, collision, request, knots.q, (), hold_start=False)


def torque_model(robot: PreparedRobot, collision: CollisionChecker, request: Request) -> TorqueModel | None:
    feed_forward = collision.options.feed_forward
    needed_for = "feed_forward" if feed_forward else "the energy objective" * (request.objective == "energy")
    return robot.effort_limits.torque_model(collision, request, needed_for)


def _problem(
    robot: PreparedRobot,
    collision: CollisionChecker,
    request: Request,
    visited: Floats,
    segments: tuple[Segment, ...],
    hold_start: bool,
) -> Problem:
    group, q, torque = collision.group, visited[0], torque_model(robot, collision, request)
    if (is_pick_or_place := isinstance(request, PickPlaceRequest)) or request.touching:
        collision.let_touch(request.touching, is_pick_or_place)
    if isinstance(request, RetreatRequest):
        collision.lower_padding(group.robot.configuration(request.stood_at)[group.q_index])
    limits, span = scaled_limits(group, request), range_with_start(group, q)
    rates = start_rates(group, request, q, limits, span)
    path = read_path_constraints(collision, request, visited, [goal for (goals,) in segments for goal in goals])
    if error := path.error_at(collision, q, "start") or (
        hold_start and torque and torque.overload_at(q, "start", rates)
    ):
        raise error
    needs = Requirements(
        collision, limits, span if path.joint_ranges is None else np.clip(span, *path.joint_ranges), path.tool, torque
    )
    of_start = () if span is group.hard else range_caveats(group, q)
    caveats = *robot.effort_limits.caveats(collision), *path.caveats, *of_start, *robot.group(group.names).caveats
    caveats += *request.caveats, *reading_caveats(collision)
    if collision.moving_obstacles:
        caveats += spare_tools(collision, request)
    metrics = base_metrics(collision, request) if group.bases or request.metric else ()
    if group.is_differential and segments:
        refuse_sideways(group, request, q, rates[0])
    return Problem(needs, path, ArmState(q, rates, collision.start_distances(q)), segments, caveats, metrics)


def _check_objective(request: Request) -> None:
    if request.objective not in OBJECTIVES:
        raise InputError(f"the objective is {request.objective!r}: use one of {list(OBJECTIVES)}")
    duration = request.duration
    if duration is not None and not (isinstance(duration, numbers.Real) and 0 < float(duration) <= LONGEST_DURATION):
        raise InputError(f"the duration is {duration!r}: it must be above 0 and at most {LONGEST_DURATION:g} s")
    if duration is not None and any(goal.speed for goal in tool_goals(request)):
        raise InputError("the request has a duration, and a goal of it has a speed: keep one")
    if request.objective == "energy" and has_line(request):
        raise InputError("the energy objective takes no straight lines: plan those apart", ErrorCode.UNSUPPORTED)
