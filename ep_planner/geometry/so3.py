"""Rotations as unit quaternions (x, y, z, w) in tuples. A tangent is a rotation vector in the body frame, in rad."""

import math

from ep_planner._jit import Floats, inline
from ep_planner.geometry.vectors import ZERO, Transform, Vector, add_scaled, cross, dot

Quaternion = tuple[float, float, float, float]

# Below this squared angle the closed forms cancel, and their series are exact to rounding.
SERIES_BELOW = 0.04


@inline
def exp(w: Vector) -> Quaternion:
    """The rotation by |w| about w."""
    angle = math.sqrt(dot(w, w))
    ratio = math.sin(0.5 * angle) / angle if angle > 1e-8 else 0.5
    return ratio * w[0], ratio * w[1], ratio * w[2], math.cos(0.5 * angle)


@inline
def log(quat: Quaternion) -> Vector:
    """The rotation vector, of length at most π."""
    x, y, z, w = quat
    sine = math.sqrt(x * x + y * y + z * z)
    ratio = 2.0 * math.atan2(sine, abs(w)) / sine if sine > 1e-12 else 2.0
    if w < 0.0:
        ratio = -ratio
    return ratio * x, ratio * y, ratio * z


@inline
def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] + a[1] * b[3] + a[2] * b[0] - a[0] * b[2],
        a[3] * b[2] + a[2] * b[3] + a[0] * b[1] - a[1] * b[0],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


@inline
def conjugate(quat: Quaternion) -> Quaternion:
    """The inverse rotation."""
    return -quat[0], -quat[1], -quat[2], quat[3]


@inline
def normalise(quat: Quaternion) -> Quaternion:
    x, y, z, w = quat
    factor = 1.0 / math.sqrt(x * x + y * y + z * z + w * w)
    return factor * x, factor * y, factor * z, factor * w


@inline
def turn(quat: Quaternion, v: Vector) -> Vector:
    """R v."""
    axis = quat[0], quat[1], quat[2]
    once = cross(axis, v)
    return add_scaled(add_scaled(v, 2.0 * quat[3], once), 2.0, cross(axis, once))


@inline
def to_transform(quat: Quaternion) -> Transform:
    """The rotation, with no translation."""
    x, y, z, w = quat
    return (
        (1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + z * w), 2.0 * (x * z - y * w)),
        (2.0 * (x * y - z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + x * w)),
        (2.0 * (x * z + y * w), 2.0 * (y * z - x * w), 1.0 - 2.0 * (x * x + y * y)),
        ZERO,
    )


@inline
def quadratic(w: Vector, first: float, second: float, v: Vector) -> Vector:
    """v + first w × v + second w × (w × v): the form of every analytic function of ad_w."""
    once = cross(w, v)
    return add_scaled(add_scaled(v, first, once), second, cross(w, once))


@inline
def jac_left(w: Vector, v: Vector) -> Vector:
    """J_l(w) v, where Exp(w + δ) = Exp(J_l δ) Exp(w) to first order. J_r(w) = J_l(-w) = J_l(w)ᵀ."""
    s = dot(w, w)
    if s < SERIES_BELOW:
        first = 1 / 2 - s * (1 / 24 - s * (1 / 720 - s * (1 / 40320 - s / 3628800)))
        second = 1 / 6 - s * (1 / 120 - s * (1 / 5040 - s * (1 / 362880 - s / 39916800)))
    else:
        angle = math.sqrt(s)
        first = (1.0 - math.cos(angle)) / s
        second = (angle - math.sin(angle)) / (s * angle)
    return quadratic(w, first, second, v)


@inline
def inverse_coefficient(s: float) -> float:
    """c = (1 - (θ/2) cot(θ/2)) / θ² at s = θ², in J_r⁻¹(w) = I + ad_w / 2 + c ad_w²."""
    if s < SERIES_BELOW:
        return 1 / 12 + s * (1 / 720 + s * (1 / 30240 + s * (1 / 1209600 + s / 47900160)))
    half = 0.5 * math.sqrt(s)
    return (1.0 - half / math.tan(half)) / s


@inline
def jac_right_inv(w: Vector, v: Vector) -> Vector:
    """J_r⁻¹(w) v, where Log(Exp(w) Exp(δ)) = w + J_r⁻¹ δ to first order. Needs |w| < 2π."""
    return quadratic(w, 0.5, inverse_coefficient(dot(w, w)), v)


@inline
def swing(quat: Quaternion) -> Vector:
    """The shortest w = (w₁, w₂, 0) with Exp(w) e₃ = R e₃. At the antipode, the half turn about x."""
    b = turn(quat, (0.0, 0.0, 1.0))
    sine = math.sqrt(b[0] * b[0] + b[1] * b[1])
    angle = math.atan2(sine, b[2])
    if sine == 0.0:
        return angle, 0.0, 0.0
    return -angle * b[1] / sine, angle * b[0] / sine, 0.0


@inline
def quaternion_at(q: Floats, i: int) -> Quaternion:
    """q[i:i + 4]."""
    return q[i], q[i + 1], q[i + 2], q[i + 3]


@inline
def set_quaternion(q: Floats, i: int, quat: Quaternion) -> None:
    q[i], q[i + 1], q[i + 2], q[i + 3] = quat


@inline
def vector_at(v: Floats, i: int) -> Vector:
    """v[i:i + 3]."""
    return v[i], v[i + 1], v[i + 2]


@inline
def set_vector(v: Floats, i: int, a: Vector) -> None:
    v[i], v[i + 1], v[i + 2] = a
