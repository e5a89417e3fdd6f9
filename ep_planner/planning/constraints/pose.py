"""Pose constraints: their errors and their slack.

Each bounds three numbers: the position of a tool frame in a target frame, or three angles of its orientation there.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, brief, by_reference, inline, kernel
from ep_planner.geometry import so3
from ep_planner.geometry.vectors import (
    IDENTITY,
    Transform,
    Vector,
    add_scaled,
    compose,
    norm,
    relative,
    row,
    scale,
    transform_at,
)
from ep_planner.robot.kinematics import Tree, place_frames

LOG_STRETCH = 1.75  # a rotation vector moves at most this many times as fast as the rotation, up to π + LONGEST_TURN
LONGEST_TURN = 0.3  # rad


class ConstraintKind(IntEnum):
    BOX = 0  # bounds: half widths
    BALL = 1  # the radius, three times
    CYLINDER = 2  # the radius twice, and half the height
    EULER = 3  # on intrinsic XYZ angles
    ROTATION_VECTOR = 4


BOX, BALL, CYLINDER, EULER, ROTATION_VECTOR = map(int, ConstraintKind)


@by_reference
class PoseConstraints(NamedTuple):
    kinds: Ints  # (C,)
    frames: Ints
    tools: Floats  # (C, 4, 3) T_frame_tool
    targets: Floats  # (C, 4, 3) T_observer_target
    bounds: Floats  # (C, 3) m or rad; infinite where free
    aims: Floats  # (C, 3) the narrower bounds beyond which the potential pushes
    weights: Floats  # (C,) of each one's potential
    observers: Ints  # (C,) the frame in which each target stands still: the root, but for a relative pose


_INDICES, _TRANSFORMS, _TRIPLES = np.zeros(0, np.int64), np.zeros((0, 4, 3)), np.zeros((0, 3))
NO_POSE_CONSTRAINTS = PoseConstraints(
    _INDICES, _INDICES, _TRANSFORMS, _TRANSFORMS, _TRIPLES, _TRIPLES, np.zeros(0), _INDICES
)


@kernel
def _rotation_vector(T: Transform) -> Vector:
    """By way of the quaternion, scaled by its largest part."""
    x, y, z = T[0], T[1], T[2]
    if z[2] < 0.0 and x[0] > y[1]:
        quat = 1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2], y[2] - z[1]
    elif z[2] < 0.0:
        quat = x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1], z[0] - x[2]
    elif x[0] < -y[1]:
        quat = z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2], x[1] - y[0]
    else:
        quat = y[2] - z[1], z[0] - x[2], x[1] - y[0], 1.0 + x[0] + y[1] + z[2]
    return so3.log(so3.normalise(quat))


@kernel
def pose_error(kind: int, T_target_tool: Transform) -> Vector:
    x, y, z, position = T_target_tool
    if kind == EULER:
        return math.atan2(-z[1], z[2]), math.atan2(z[0], math.hypot(z[1], z[2])), math.atan2(-y[0], x[0])
    return _rotation_vector(T_target_tool) if kind == ROTATION_VECTOR else position


@kernel
def error_directions(kind: int, error: Vector) -> tuple[Vector, Vector, Vector]:
    """Each part of the error's rate, as a covector on the tool's linear or angular velocity in the target's axes."""
    x, y, z, _ = IDENTITY
    if kind == ROTATION_VECTOR:
        return so3.jac_right_inv(error, x), so3.jac_right_inv(error, y), so3.jac_right_inv(error, z)
    if kind == EULER:
        cos, sin = math.cos(error[0]), math.sin(error[0])
        yaw = scale(1.0 / max(math.cos(error[1]), 0.05), (0.0, -sin, cos))
        return add_scaled(x, -math.sin(error[1]), yaw), (0.0, cos, sin), yaw
    return x, y, z


@inline
def _past(value: float, bound: float) -> float:
    return math.copysign(max(abs(value) - bound, 0.0), value)


@kernel
def excess_error(kind: int, error: Vector, bounds: Vector) -> Vector:
    """From the nearest point within the bounds to the error."""
    if kind == BALL:
        return scale(_past(norm(error), bounds[0]) / max(norm(error), 1e-300), error)
    if kind == CYLINDER:
        radius = math.hypot(error[0], error[1])
        share = _past(radius, bounds[0]) / max(radius, 1e-300)
        return share * error[0], share * error[1], _past(error[2], bounds[2])
    return _past(error[0], bounds[0]), _past(error[1], bounds[1]), _past(error[2], bounds[2])


@kernel
def slack(constraints: PoseConstraints, constraint: int, T_root_frame: Transform, T_root_observer: Transform) -> float:
    """How far the tool can surely move (m) or turn (rad) and keep a constraint. Negative when it is broken."""
    T_observer_tool = compose(relative(T_root_observer, T_root_frame), transform_at(constraints.tools, constraint))
    T_target_tool = relative(transform_at(constraints.targets, constraint), T_observer_tool)
    return error_slack(constraints.kinds[constraint], row(constraints.bounds, constraint), T_target_tool)


@inline
def placed_slack(constraints: PoseConstraints, constraint: int, poses: Floats) -> float:
    """The same, with the frames at `poses` (F, 4, 3)."""
    T_root_frame = transform_at(poses, constraints.frames[constraint])
    return slack(constraints, constraint, T_root_frame, transform_at(poses, constraints.observers[constraint]))


@kernel
def error_slack(kind: int, bounds: Vector, T_target_tool: Transform) -> float:
    """The same, for a tool's pose in its target's frame."""
    error = pose_error(kind, T_target_tool)
    x, y, z = bounds[0] - abs(error[0]), bounds[1] - abs(error[1]), bounds[2] - abs(error[2])
    if kind == BALL:
        return bounds[0] - norm(error)
    if kind == CYLINDER:
        return min(bounds[0] - math.hypot(error[0], error[1]), z)
    if kind == BOX or min(x, y, z) < 0.0:
        return min(x, y, z)
    if kind == ROTATION_VECTOR:
        return min(min(x, y, z) / LOG_STRETCH, LONGEST_TURN)
    if min(x, z) == math.inf:
        return y
    halfway = 0.5 * (0.5 * math.pi - abs(error[1]))  # to gimbal lock; the outer angles move as 1 / cos(pitch)
    return min(y, halfway, min(x, z) * math.sin(halfway))


def slacks(tree: Tree, constraints: PoseConstraints, q: Floats) -> Floats:
    out = np.empty(len(constraints.kinds))
    _slacks(tree, constraints, q, np.empty(tree.placements.shape), out)
    return out


@brief
def _slacks(tree: Tree, constraints: PoseConstraints, q: Floats, poses: Floats, out: Floats) -> None:
    place_frames(tree, q, poses)
    for constraint in range(len(out)):
        out[constraint] = placed_slack(constraints, constraint, poses)
