"""What the execution of a motion asks of a planner, besides its public calls: planning again, and checking again."""

import copy
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene, with_attached
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.certifying import prove_given
from ep_planner.planning.deadline import Flag
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.paths.cartesian import moved_by
from ep_planner.planning.plan import plan_request
from ep_planner.planning.planner import Planner
from ep_planner.planning.problem.duration import SHORTEST_DURATION
from ep_planner.planning.problem.problem import torque_model
from ep_planner.planning.problem.tracked_parts import tracked_goals
from ep_planner.planning.request import (
    START_TOLERANCE,
    AllOf,
    Goal,
    JointGoal,
    PoseGoal,
    Request,
    ResumedRequest,
    RetreatRequest,
    ToolPath,
    goals_of,
    is_hurried,
    moving_joints,
    parts_of,
)
from ep_planner.planning.search.retreat import way_out
from ep_planner.planning.tracking.plan import plan_meeting
from ep_planner.trajectory.trajectory import Trajectory


class Replannable(NamedTuple):
    trajectory: Trajectory
    request: Request  # `anchored`
    among_moving_obstacles: bool
    paths: tuple[tuple[float, float], ...]  # as `Planned` has them


def plan_replannable(
    planner: Planner, request: Request, scene: Scene, seed: Trajectory | None, cancel: Flag | None, rounds: int
) -> Replannable:
    """`Planner.plan`, in at most so many rounds of seeds."""
    planner.warm_up()
    if tracked_goals(request):
        meeting = plan_meeting(planner._prepared, planner.options, request, scene, seed, cancel, rounds)
        return Replannable(meeting.trajectory, meeting.request, bool(scene.obstacle_motions), ())
    if isinstance(request, RetreatRequest) and not request.stood_at:
        request = way_out(collision_checker(planner, moving_joints(planner.robot, request), request, scene), request)
    problem, trajectory, paths = plan_request(planner._prepared, planner.options, request, scene, seed, cancel, rounds)
    return Replannable(
        trajectory, anchored(problem.collision, request), problem.collision.moving_obstacles is not None, paths
    )


def resumed(request: Request, time_left: float) -> Request:
    """A request that was under way, which keeps the time that it has left where it can, unless it is in a hurry."""
    given = {item.name: getattr(request, item.name) for item in fields(request)}
    return (
        request if is_hurried(request) else replace(ResumedRequest(**given), duration=max(time_left, SHORTEST_DURATION))
    )


def recheck(
    planner: Planner, trajectory: Trajectory, request: Request, scene: Scene, ends_at_goal: bool = True
) -> float:
    """`Planner.certify` for any part of a motion under way, whose caveats were given when it was planned.

    Unless it `ends_at_goal`, a load may not end deeper in an obstacle than it begins.
    """
    return prove_given(planner._prepared, planner.options, trajectory, request, scene, ends_at_goal).clearance


def scaled_limits(planner: Planner, names: tuple[str, ...], request: Request) -> Floats:
    """(3, joints) on velocity, acceleration and jerk."""
    scales = np.array([[request.velocity_scale], [request.acceleration_scale], [1.0]])
    return np.asarray(scales * planner._prepared.group(names).group.rate_limits)


def collision_checker(planner: Planner, names: tuple[str, ...], request: Request, scene: Scene) -> CollisionChecker:
    """For a motion of these joints from a request's start."""
    return planner._prepared.collision_checker(
        names, request.start, with_attached(scene, request.attached), planner.options
    )


def torque_model_of(planner: Planner, names: tuple[str, ...], request: Request, scene: Scene) -> TorqueModel | None:
    """Likewise. Only the attached objects of `scene` matter."""
    return torque_model(planner._prepared, collision_checker(planner, names, request, scene), request)


def with_padding(planner: Planner, padding: float) -> Planner:
    """A planner that shares all that this one has prepared."""
    twin = copy.copy(planner)
    twin.options = replace(planner.options, padding=padding)
    return twin


def anchored(collision: CollisionChecker, request: Request) -> Request:
    """A request that means the same from any start.

    Every pose is in the root frame, and every joint that a joint goal leaves out is named at its start. That start may
    lie a little past a limit, which the goal's tolerances allow for.
    """
    started = {name: collision.positions[name] for name in collision.group.names}

    def in_root(goal: Goal) -> Goal:
        return AllOf(*(part if isinstance(part, JointGoal) else _in_root(collision, part) for part in parts_of(goal)))

    def complete(goal: Goal) -> Goal:
        parts = parts_of(goal)
        named = {name for part in parts if isinstance(part, JointGoal) for name in part.positions}
        left_out = {name: position for name, position in started.items() if name not in named}
        if left_out and all(isinstance(part, JointGoal) for part in parts):
            return AllOf(goal, JointGoal(left_out, dict.fromkeys(left_out, (START_TOLERANCE, START_TOLERANCE))))
        return in_root(goal)

    return replace(
        request,
        goals=[complete(goal) for goal in goals_of(request)],
        via=[complete(goal) for goal in request.via],
        path_constraints=request.path_constraints and in_root(request.path_constraints),
    )


def _in_root(collision: CollisionChecker, goal: PoseGoal | ToolPath) -> PoseGoal | ToolPath:
    if not goal.frame or (isinstance(goal, PoseGoal) and goal.relative):
        return goal
    return replace(moved_by(goal, collision.model.frame_pose(goal.frame, collision.positions)), frame="")
