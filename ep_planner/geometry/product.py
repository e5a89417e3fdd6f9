"""Kernels on a product of joint spaces, in Pinocchio's layouts and conventions.

A configuration q has nq numbers and a tangent v has nv. Tangents are in the body frame: `integrate` is q·Exp(v).
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner.geometry import se3, so3
from ep_planner.geometry.se3 import RigidMotion, Twist
from ep_planner.geometry.vectors import ZERO, Vector, add_scaled, dot, scale


class Factor(IntEnum):
    """One factor of a product space."""

    LINE = 0
    """A real number, or an unwrapped angle."""
    SO3 = 1
    """Quaternion x, y, z, w; angular velocity."""
    SE2 = 2
    """x, y, cos, sin; vx, vy, ω."""
    SE3 = 3
    """Position, then quaternion; linear, then angular velocity."""
    S2 = 4
    """A quaternion R that stands for the point R e₃; angular velocity about the body's x and y."""
    SO2 = 5
    """cos, sin; ω."""


SIZES = {
    Factor.LINE: (1, 1),
    Factor.SO2: (2, 1),
    Factor.SO3: (4, 3),
    Factor.SE2: (4, 3),
    Factor.SE3: (7, 6),
    Factor.S2: (4, 2),
}
"""nq and nv of each factor."""

SO3_TAG, SE2_TAG, SE3_TAG, S2_TAG, SO2_TAG = map(int, (Factor.SO3, Factor.SE2, Factor.SE3, Factor.S2, Factor.SO2))


@by_reference
class Space(NamedTuple):
    """A product of factors, as kernels read it."""

    nq: int
    nv: int
    line_q: Ints
    """Where the LINE coordinates are in a configuration."""
    line_v: Ints
    """Where they are in a tangent."""
    curved: Ints
    """(n, 3): each other factor, its start in a configuration, and its start in a tangent."""


def make_space(factors: Sequence[Factor]) -> Space:
    """The product of the factors, in their order."""
    starts = np.cumsum([(0, 0), *(SIZES[factor] for factor in factors)], axis=0)
    table = np.column_stack([factors, starts[:-1]]).astype(np.int64)
    is_line = table[:, 0] == Factor.LINE
    return Space(int(starts[-1, 0]), int(starts[-1, 1]), table[is_line, 1], table[is_line, 2], table[~is_line])


def factors_of(space: Space) -> list[Factor]:
    """The inverse of `make_space`."""
    placed = [(start, Factor.LINE) for start in space.line_q] + [(row[1], Factor(row[0])) for row in space.curved]
    return [factor for _, factor in sorted(placed)]


@kernel
def _planar_turn(q: Floats, i: int) -> so3.Quaternion:
    """The rotation about z whose cosine and sine are q[i:i + 2]."""
    half = 0.5 * math.atan2(q[i + 1], q[i])
    return 0.0, 0.0, math.sin(half), math.cos(half)


@inline
def pose_at(factor: int, q: Floats, i: int) -> RigidMotion:
    """The curved factor that starts at q[i], as an element of SE(3)."""
    if factor == SE3_TAG:
        return so3.vector_at(q, i), so3.quaternion_at(q, i + 3)
    if factor == SE2_TAG:
        return (q[i], q[i + 1], 0.0), _planar_turn(q, i + 2)
    return ZERO, _planar_turn(q, i) if factor == SO2_TAG else so3.quaternion_at(q, i)


@kernel
def set_pose(factor: int, q: Floats, i: int, pose: RigidMotion) -> None:
    """The inverse of `pose_at`."""
    position, quat = pose
    cos_sin = quat[3] * quat[3] - quat[2] * quat[2], 2.0 * quat[2] * quat[3]
    if factor == SE3_TAG:
        so3.set_vector(q, i, position)
        so3.set_quaternion(q, i + 3, quat)
    elif factor == SE2_TAG:
        q[i], q[i + 1] = position[0], position[1]
        q[i + 2], q[i + 3] = cos_sin
    elif factor == SO2_TAG:
        q[i], q[i + 1] = cos_sin
    else:
        so3.set_quaternion(q, i, quat)


@inline
def twist_at(factor: int, v: Floats, i: int) -> Twist:
    """The tangent, or covector, of the curved factor that starts at v[i], as one of SE(3)."""
    if factor == SE3_TAG:
        return so3.vector_at(v, i), so3.vector_at(v, i + 3)
    if factor == SE2_TAG:
        return (v[i], v[i + 1], 0.0), (0.0, 0.0, v[i + 2])
    if factor == SO2_TAG:
        return ZERO, (0.0, 0.0, v[i])
    return ZERO, (v[i], v[i + 1], v[i + 2] if factor == SO3_TAG else 0.0)


@inline
def add_twist(factor: int, v: Floats, i: int, weight: float, twist: Twist) -> None:
    """Add weight × the components of `twist` that the factor has to the tangent that starts at v[i]."""
    linear, angular = twist
    if factor == SE3_TAG:
        so3.set_vector(v, i, add_scaled(so3.vector_at(v, i), weight, linear))
        so3.set_vector(v, i + 3, add_scaled(so3.vector_at(v, i + 3), weight, angular))
    elif factor == S2_TAG:
        v[i] += weight * angular[0]
        v[i + 1] += weight * angular[1]
    elif factor == SO2_TAG:
        v[i] += weight * angular[2]
    else:
        part = angular if factor == SO3_TAG else (linear[0], linear[1], angular[2])
        so3.set_vector(v, i, add_scaled(so3.vector_at(v, i), weight, part))


@kernel
def _curved_difference(curved: Ints, q0: Floats, q1: Floats, out: Floats) -> None:
    for k in range(curved.shape[0]):
        factor, iq, iv = curved[k, 0], curved[k, 1], curved[k, 2]
        step = se3.between(pose_at(factor, q0, iq), pose_at(factor, q1, iq))
        add_twist(factor, out, iv, 1.0, (ZERO, so3.swing(step[1])) if factor == S2_TAG else se3.log(step))


@inline
def difference(space: Space, q0: Floats, q1: Floats, out: Floats) -> None:
    """out = Log(q0⁻¹ q1), the shortest tangent at q0 that `integrate` takes to q1. `out` aliases neither."""
    if space.curved.shape[0] > 0:
        for i in range(space.nv):
            out[i] = 0.0
        _curved_difference(space.curved, q0, q1, out)
    for k in range(space.line_q.shape[0]):
        out[space.line_v[k]] = q1[space.line_q[k]] - q0[space.line_q[k]]


@kernel
def _curved_integrate(curved: Ints, q: Floats, v: Floats, out: Floats) -> None:
    for k in range(curved.shape[0]):
        factor, iq, iv = curved[k, 0], curved[k, 1], curved[k, 2]
        if factor == SO3_TAG:
            turned = so3.multiply(so3.quaternion_at(q, iq), so3.exp(so3.vector_at(v, iv)))
            so3.set_quaternion(out, iq, so3.normalise(turned))
        else:
            set_pose(factor, out, iq, se3.multiply(pose_at(factor, q, iq), se3.exp(twist_at(factor, v, iv))))


@inline
def integrate(space: Space, q: Floats, v: Floats, out: Floats) -> None:
    """out = q·Exp(v), renormalised. `out` may be q."""
    if space.curved.shape[0] > 0:
        _curved_integrate(space.curved, q, v, out)
    for k in range(space.line_q.shape[0]):
        out[space.line_q[k]] = q[space.line_q[k]] + v[space.line_v[k]]


@inline
def _stretch_across(w: Vector, ratio: float, covector: Vector) -> Twist:
    """Keep the part of `covector` along w, and multiply the rest by `ratio`."""
    s = dot(w, w)
    along = (1.0 - ratio) * dot(w, covector) / s if s > 0.0 else 0.0
    return ZERO, add_scaled(scale(ratio, covector), along, w)


@kernel
def _curved_pull_back(curved: Ints, d: Floats, covector: Floats, out0: Floats, out1: Floats) -> None:
    for k in range(curved.shape[0]):
        factor, iv = curved[k, 0], curved[k, 2]
        linear, angular = twist_at(factor, d, iv)
        wrench = twist_at(factor, covector, iv)
        if factor == S2_TAG:  # the Jacobi fields of the unit sphere
            angle = math.sqrt(dot(angular, angular))
            spread = angle / math.sin(angle) if angle > 0.0 else 1.0
            at_start = _stretch_across(angular, spread * math.cos(angle), wrench[1])
            at_end = _stretch_across(angular, spread, wrench[1])
        else:
            at_start = se3.jac_right_inv_dual((scale(-1.0, linear), scale(-1.0, angular)), wrench)
            at_end = se3.jac_right_inv_dual((linear, angular), wrench)
        add_twist(factor, out0, iv, -1.0, at_start)
        add_twist(factor, out1, iv, 1.0, at_end)


@inline
def pull_back_difference(space: Space, d: Floats, covector: Floats, out0: Floats, out1: Floats) -> None:
    """Add (∂d/∂δ0)ᵀ covector to out0 and (∂d/∂δ1)ᵀ covector to out1.

    Here d = difference(q0, q1), and δ moves q to integrate(q, δ). On S2, q1 must have been through `relift`.
    """
    if space.curved.shape[0] > 0:
        _curved_pull_back(space.curved, d, covector, out0, out1)
    for k in range(space.line_v.shape[0]):
        i = space.line_v[k]
        out0[i] -= covector[i]
        out1[i] += covector[i]


@kernel
def _relift_sphere(q0: Floats, q1: Floats, i: int) -> None:
    start = so3.quaternion_at(q0, i)
    step = so3.swing(so3.multiply(so3.conjugate(start), so3.quaternion_at(q1, i)))
    so3.set_quaternion(q1, i, so3.normalise(so3.multiply(start, so3.exp(step))))


@inline
def relift(space: Space, q0: Floats, q1: Floats) -> None:
    """Turn each S2 factor of q1 about its own e₃, so that the step from q0 is horizontal. No point moves."""
    for k in range(space.curved.shape[0]):
        if space.curved[k, 0] == S2_TAG:
            _relift_sphere(q0, q1, space.curved[k, 1])
