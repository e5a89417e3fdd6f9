"""Rigid motions as (position, quaternion) in tuples. A twist is (linear, angular) in the body frame.

Every curved factor of a product space is a subgroup or a quotient of SE(3), so these kernels serve them all.
"""

import math

from ep_planner._jit import inline, kernel
from ep_planner.geometry import so3
from ep_planner.geometry.so3 import Quaternion
from ep_planner.geometry.vectors import Vector, add, add_scaled, cross, dot, scale, sub

RigidMotion = tuple[Vector, Quaternion]
Twist = tuple[Vector, Vector]


@inline
def exp(twist: Twist) -> RigidMotion:
    linear, angular = twist
    return so3.jac_left(angular, linear), so3.exp(angular)


@inline
def log(pose: RigidMotion) -> Twist:
    angular = so3.log(pose[1])
    return so3.jac_right_inv(scale(-1.0, angular), pose[0]), angular


@inline
def multiply(a: RigidMotion, b: RigidMotion) -> RigidMotion:
    """a b, with its quaternion renormalised."""
    return add(a[0], so3.turn(a[1], b[0])), so3.normalise(so3.multiply(a[1], b[1]))


@inline
def between(a: RigidMotion, b: RigidMotion) -> RigidMotion:
    """a⁻¹ b."""
    back = so3.conjugate(a[1])
    return so3.turn(back, sub(b[0], a[0])), so3.multiply(back, b[1])


@inline
def _inverse_coefficient_slope(s: float, c: float) -> float:
    """2 dc/ds, for c = `so3.inverse_coefficient(s)`."""
    if s < so3.SERIES_BELOW:
        return 1 / 360 + s * (1 / 7560 + s * (1 / 201600 + s * (1 / 5987520 + s * 691 / 130767436800)))
    sine = math.sin(0.5 * math.sqrt(s))
    return (0.25 / (sine * sine) - 1.0 / s - c) / s


@kernel
def jac_right_inv_dual(twist: Twist, wrench: Twist) -> Twist:
    """J_r⁻¹(twist)ᵀ wrench. The coupling block is the derivative of SO(3)'s Jacobian along the linear part."""
    v, w = twist
    force, moment = wrench
    s = dot(w, w)
    c = so3.inverse_coefficient(s)
    w_force, v_force = cross(w, force), cross(v, force)
    coupling = add_scaled(scale(-0.5, v_force), c, add(cross(w, v_force), cross(v, w_force)))
    coupling = add_scaled(coupling, _inverse_coefficient_slope(s, c) * dot(w, v), cross(w, w_force))
    return so3.quadratic(w, -0.5, c, force), add(coupling, so3.quadratic(w, -0.5, c, moment))


@inline
def jac_right_inv(twist: Twist, rate: Twist) -> Twist:
    """J_r⁻¹(twist) rate. Transposing J_r⁻¹ negates the twist and swaps the linear part with the angular."""
    angular, linear = jac_right_inv_dual((scale(-1.0, twist[0]), scale(-1.0, twist[1])), (rate[1], rate[0]))
    return linear, angular


@inline
def adjoint(pose: RigidMotion, twist: Twist) -> Twist:
    """Ad_pose twist: a twist in the body frame, seen from the frame that holds the pose."""
    angular = so3.turn(pose[1], twist[1])
    return add(so3.turn(pose[1], twist[0]), cross(pose[0], angular)), angular


@inline
def ad_dual(twist: Twist, wrench: Twist) -> Twist:
    """ad*_twist wrench."""
    force, moment = wrench
    return cross(force, twist[1]), add(cross(moment, twist[1]), cross(force, twist[0]))
