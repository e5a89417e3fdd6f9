"""Messages to and from the library's types. A field that is not supported raises InputError unless left alone."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Pose as PoseMessage
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ep_planner.action import Move
from ep_planner.collision.shapes import Box, Capsule, Cylinder, Pose, Solid, Sphere
from ep_planner.errors import ErrorCode, InputError
from ep_planner.execution.surroundings import Obstacle
from ep_planner.formats.trajectory import trajectory_message
from ep_planner.msg import Obstacle as ObstacleMessage
from ep_planner.msg import Shape, Target
from ep_planner.planning.request import DEFAULT_JOINT_TOLERANCE, JointGoal, Request
from ep_planner.planning.trajectory import Trajectory
from ep_planner.ros.running import seconds

# For each type: its class, and which of the class's fields each of the message's dimensions is.
SHAPES: dict[int, tuple[type, tuple[str, ...]]] = {
    Shape.BOX: (Box, ("x", "y", "z")),
    Shape.SPHERE: (Sphere, ("radius",)),
    Shape.CYLINDER: (Cylinder, ("height", "radius")),
    Shape.CAPSULE: (Capsule, ("height", "radius")),
}


def read_pose(message: PoseMessage) -> Pose:
    p, r = message.position, message.orientation
    return Pose((p.x, p.y, p.z), (r.x, r.y, r.z, r.w))


def pose_message(pose: Pose) -> PoseMessage:
    message = PoseMessage()
    p, r = message.position, message.orientation
    p.x, p.y, p.z = pose.position
    r.x, r.y, r.z, r.w = pose.quat_xyzw
    return message


def joint_trajectory(trajectory: Trajectory) -> JointTrajectory:
    fields = trajectory_message(trajectory)
    points = [
        JointTrajectoryPoint(**(point | {"time_from_start": Duration(**point["time_from_start"])}))
        for point in fields["points"]
    ]
    return JointTrajectory(joint_names=fields["joint_names"], points=points)


def read_obstacle(message: ObstacleMessage, now: float) -> Obstacle:
    """The obstacle that an ADD describes."""
    _refuse_all_but(message, "header", "id", "operation", "shapes", "pose", "lifetime", "touch_links")
    lifetime = seconds(message.lifetime)
    if not message.shapes:
        raise InputError("it has no shapes")
    if lifetime < 0:
        raise InputError(f"its lifetime is {lifetime:g} s: it cannot be negative")
    pose = read_pose(message.pose)
    solids = tuple(_read_solid(shape, pose) for shape in message.shapes)
    return Obstacle(solids, message.header.frame_id, tuple(message.touch_links), now + (lifetime or math.inf))


def read_request(goal: Move.Goal, default_group: str) -> Request:
    _refuse_all_but(
        goal, "goals", "group", "velocity_scale", "acceleration_scale", "time_limit", "plan_only", "start_state"
    )
    _refuse_all_but(goal.start_state, "header", "name", "position", "velocity")
    if not goal.goals:
        raise InputError("goals is empty")
    for name in ("velocity_scale", "acceleration_scale"):
        if not 0 < getattr(goal, name) <= 1:
            raise InputError(f"{name} is {getattr(goal, name):g}: it must be in (0, 1]")
    if not 0 <= goal.time_limit < math.inf:
        raise InputError(f"time_limit is {goal.time_limit:g}: give seconds, or 0 for the node's own")
    state = goal.start_state
    return Request(
        start=_by_name(state.name, state.position, "start_state.position"),
        goals=[_read_target(target) for target in goal.goals],
        group=goal.group or default_group,
        start_velocity=_by_name(state.name, state.velocity, "start_state.velocity") if state.velocity else {},
        velocity_scale=goal.velocity_scale,
        acceleration_scale=goal.acceleration_scale,
        time_limit=goal.time_limit or None,
    )


def _read_target(target: Target) -> JointGoal:
    _refuse_all_but(target, "joint_names", "positions", "tolerances_below", "tolerances_above")
    names = target.joint_names
    if not names:
        raise InputError("a goal names no joints")
    default = [DEFAULT_JOINT_TOLERANCE] * len(names)
    below = _by_name(names, target.tolerances_below or default, "tolerances_below")
    above = _by_name(names, target.tolerances_above or default, "tolerances_above")
    if min(*below.values(), *above.values()) < 0:
        raise InputError("a goal has a negative tolerance")
    return JointGoal(_by_name(names, target.positions, "positions"), {n: (below[n], above[n]) for n in names})


def _read_solid(shape: Shape, obstacle_pose: Pose) -> Solid:
    if shape.type not in SHAPES:
        message = f"shape type {shape.type} is not supported: use BOX, SPHERE, CYLINDER or CAPSULE"
        raise InputError(message, ErrorCode.UNSUPPORTED)
    _refuse_all_but(shape, "type", "dimensions", "pose")
    kind, sizes = SHAPES[shape.type]
    dimensions = _by_name(sizes, shape.dimensions, f"the dimensions of a {kind.__name__.lower()}")
    return Solid(kind(**dimensions), obstacle_pose * read_pose(shape.pose))


def _by_name(names: Sequence[str], values: Sequence[float], what: str) -> dict[str, float]:
    if len(values) != len(names) or not np.isfinite(values).all():
        raise InputError(f"{what}: {list(values)} is not one finite number for each of {list(names)}")
    if len(set(names)) != len(names):
        raise InputError(f"{what}: {list(names)} repeats a name")
    return dict(zip(names, values, strict=True))


def _refuse_all_but(message: Any, *supported: str) -> None:
    """Refuse a message that sets any other field."""
    untouched = type(message)()
    for field in message.get_fields_and_field_types():
        if field not in supported and getattr(message, field) != getattr(untouched, field):
            raise InputError(f"the field {field} is not supported yet: leave it at its default", ErrorCode.UNSUPPORTED)
