"""The task: a moving target as least-squares terms on the joint velocities, and its distance from a singularity."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, by_reference, inline, kernel
from ep_planner._jit.arrays import clear
from ep_planner.geometry import so3
from ep_planner.geometry.vectors import (
    ZERO,
    Transform,
    Vector,
    add_scaled,
    compose,
    cross,
    dot,
    relative,
    rotate,
    row,
    scale,
    transform_at,
)
from ep_planner.planning.constraints.pose import (
    EULER,
    ROTATION_VECTOR,
    PoseConstraints,
    error_directions,
    excess_error,
    pose_error,
)
from ep_planner.robot.batched_kinematics import BATCH_SIZE, batch_transform, place_batch, wrench_to_joints
from ep_planner.robot.kinematics import Tree

REGULAR = 1e-9  # added to the squares of the singular values, so that a task that is always singular has a determinant
NUDGE = 1e-4  # rad or m, for the gradient of the manipulability


@by_reference
class Target(NamedTuple):
    """Where the arm should be at time zero, and how that moves on."""

    constraints: PoseConstraints
    velocities: Floats  # (C, 3) of each one's target along the root's axes: linear, or angular for an orientation
    q: Floats
    v: Floats
    joint_weights: Floats  # (nv,) zero for a joint that is left free


@by_reference
class TaskTerms(NamedTuple):
    """For the error e, its Jacobian J, the weights W and the target's velocity u. The rest is scratch."""

    gradient: Floats  # (nv,) Jᵀ W e
    feed_forward: Floats  # (nv,) Jᵀ W u
    row: Floats
    q: Floats  # (1, nq)
    poses: Floats  # (F, 12 × BATCH_SIZE)
    jacobians: Floats  # (2, 3 C, nv)
    gram: Floats  # (nv, nv)


def make_task_terms(frames: int, nv: int, constraints: int) -> TaskTerms:
    batch = np.zeros((1, nv)), np.zeros((frames, 12 * BATCH_SIZE))
    return TaskTerms(
        np.zeros(nv), np.zeros(nv), np.zeros(nv), *batch, np.zeros((2, 3 * constraints, nv)), np.zeros((nv, nv))
    )


@inline
def _target_pose(target: Target, constraint: int, time: float) -> Transform:
    T, velocity = transform_at(target.constraints.targets, constraint), row(target.velocities, constraint)
    if target.constraints.kinds[constraint] < EULER:
        return T[0], T[1], T[2], add_scaled(T[3], time, velocity)
    return compose(so3.to_transform(so3.exp(scale(time, velocity))), T)


@inline
def _tool_pose(constraints: PoseConstraints, constraint: int, poses: Floats) -> Transform:
    T_root_frame = batch_transform(poses[constraints.frames[constraint]], 0)
    return compose(T_root_frame, transform_at(constraints.tools, constraint))


@kernel
def _jacobian_row(
    tree: Tree, constraints: PoseConstraints, constraint: int, poses: Floats, way: Vector, out: Floats
) -> None:
    """Of the tool's linear or angular velocity along a direction of the root's."""
    point = _tool_pose(constraints, constraint, poses)[3]
    force, torque = (ZERO, way) if constraints.kinds[constraint] >= EULER else (way, cross(point, way))
    wrench_to_joints(tree, poses, 0, constraints.frames[constraint], 0, force, torque, out)


@kernel
def _add_row(weight: float, error: float, velocity: float, terms: TaskTerms, hessian: Floats) -> float:
    for i in range(len(terms.row)):
        terms.gradient[i] += weight * error * terms.row[i]
        terms.feed_forward[i] += weight * velocity * terms.row[i]
        for j in range(len(terms.row)):
            hessian[i, j] += weight * terms.row[i] * terms.row[j]
    return weight * error * error


@kernel
def write_pose_terms(
    tree: Tree, target: Target, time: float, poses: Floats, terms: TaskTerms, hessian: Floats
) -> float:
    """Write the terms of the target's poses, with Jᵀ W J as the Hessian. Returns the size of the weighted error."""
    constraints, squares = target.constraints, 0.0
    clear(terms.gradient)
    clear(terms.feed_forward)
    clear(hessian)
    for k in range(len(constraints.kinds)):
        kind, aims, T_root_target = constraints.kinds[k], row(constraints.aims, k), _target_pose(target, k, time)
        if kind == EULER and aims == ZERO:
            kind = ROTATION_VECTOR  # the same aim, with no gimbal lock on the way
        error = pose_error(kind, relative(T_root_target, _tool_pose(constraints, k, poses)))
        excess, directions = excess_error(kind, error, aims), error_directions(kind, error)
        for axis in range(3):
            if excess[axis] != 0.0 or aims[axis] == 0.0:
                way = rotate(T_root_target, directions[axis])
                _jacobian_row(tree, constraints, k, poses, way, terms.row)
                squares += _add_row(
                    constraints.weights[k], excess[axis], dot(way, row(target.velocities, k)), terms, hessian
                )
    return math.sqrt(squares)


@kernel
def add_joint_terms(target: Target, time: float, q: Floats, terms: TaskTerms, hessian: Floats) -> None:
    for i in range(len(q)):
        weight = target.joint_weights[i]
        terms.gradient[i] += weight * (q[i] - target.q[i] - time * target.v[i])
        terms.feed_forward[i] += weight * target.v[i]
        hessian[i, i] += weight


@kernel
def _write_jacobian(tree: Tree, constraints: PoseConstraints, terms: TaskTerms, out: Floats) -> int:
    """At `terms.q`, along each of the targets' axes that is not free. Returns the number of rows."""
    place_batch(tree, terms.q, terms.poses)
    count = 0
    for k in range(len(constraints.kinds)):
        for axis in range(3):
            if constraints.aims[k, axis] < math.inf:
                _jacobian_row(tree, constraints, k, terms.poses, row(constraints.targets[k], axis), out[count])
                count += 1
    return count


@kernel
def _determinant(matrix: Floats, size: int) -> float:
    """By Gaussian elimination, which overwrites the matrix."""
    product = 1.0
    for column in range(size):
        pivot = column
        for i in range(column + 1, size):
            pivot = i if abs(matrix[i, column]) > abs(matrix[pivot, column]) else pivot
        for j in range(column, size):
            matrix[column, j], matrix[pivot, j] = matrix[pivot, j], matrix[column, j]
        product *= matrix[column, column] if pivot == column else -matrix[column, column]
        for i in range(column + 1, size):
            factor = matrix[i, column] / matrix[column, column]
            for j in range(column + 1, size):
                matrix[i, j] -= factor * matrix[column, j]
    return product


@kernel
def _gram_determinant(first: Floats, second: Floats, rows: int, gram: Floats) -> float:
    """det(J₁ J₂ᵀ) or, with more rows than joints, det(J₁ᵀ J₂). It is negative if a singularity lies between the two."""
    joints = first.shape[1]
    size = min(rows, joints)
    for i in range(size):
        for j in range(size):
            gram[i, j] = REGULAR * (i == j)
            for k in range(max(rows, joints)):
                gram[i, j] += first[i, k] * second[j, k] if rows <= joints else first[k, i] * second[k, j]
    return _determinant(gram, size)


@inline
def _place(terms: TaskTerms, q: Floats) -> None:
    for i in range(len(q)):
        terms.q[0, i] = q[i]


@kernel
def _log_manipulability(tree: Tree, constraints: PoseConstraints, terms: TaskTerms) -> float:
    jacobian = terms.jacobians[0]
    rows = _write_jacobian(tree, constraints, terms, jacobian)
    return 0.5 * math.log(_gram_determinant(jacobian, jacobian, rows, terms.gram))


@kernel
def singularity_distance(tree: Tree, constraints: PoseConstraints, q: Floats, terms: TaskTerms, away: Floats) -> float:
    """How far the joints are from where the manipulability, extrapolated, is zero. Writes the unit direction `away`."""
    _place(terms, q)
    here, squares = _log_manipulability(tree, constraints, terms), 1e-12
    for i in range(len(q)):
        terms.q[0, i] += NUDGE
        away[i] = (_log_manipulability(tree, constraints, terms) - here) / NUDGE
        terms.q[0, i], squares = q[i], squares + away[i] ** 2
    for i in range(len(q)):
        away[i] /= math.sqrt(squares)
    return 1.0 / math.sqrt(squares)


@kernel
def crosses_singularity(tree: Tree, constraints: PoseConstraints, path: Floats, terms: TaskTerms) -> bool:
    """Whether one lies between two neighbouring rows of a path."""
    for k in range(len(path)):
        _place(terms, path[k])
        rows = _write_jacobian(tree, constraints, terms, terms.jacobians[k % 2])
        if k and _gram_determinant(terms.jacobians[0], terms.jacobians[1], rows, terms.gram) < 0.0:
            return True
    return False
