"""R^n, SO(2), SO(3), SE(2), SE(3), the sphere, and their products.

Every method takes single values or batches: the last axis holds a configuration's nq numbers or a tangent's nv, and
the axes before it broadcast. Tangents are in the body frame, linear part first. Angles are in radians.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError
from ep_planner.geometry import checks, matrices
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.product import SIZES, Factor, make_space

# The numbers of each curved factor that have unit length, and the one that is 1 at the identity.
_UNIT = {
    Factor.SO2: (0, 2, 0),
    Factor.SO3: (0, 4, 3),
    Factor.S2: (0, 4, 3),
    Factor.SE2: (2, 4, 2),
    Factor.SE3: (3, 7, 6),
}
# Where each factor's tangent lies in a twist of SE(3).
_TWIST_AXES = {Factor.SO2: [5], Factor.SO3: [3, 4, 5], Factor.SE2: [0, 1, 5], Factor.SE3: [0, 1, 2, 3, 4, 5]}


class Manifold:
    """A product of groups and spheres. Build one by multiplying: `SO2 * SO2 * S2`, or `SO2**2 * S2`."""

    def __init__(self, factors: Sequence[Factor]) -> None:
        self.factors = tuple(factors)
        self.layout = make_space(factors)  # as the kernels read it
        self.nq, self.nv = self.layout.nq, self.layout.nv

    def __repr__(self) -> str:
        return " * ".join("Rn(1)" if factor == Factor.LINE else factor.name for factor in self.factors)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Manifold) and self.factors == other.factors

    def __hash__(self) -> int:
        return hash(self.factors)

    def __mul__(self, other: "Manifold") -> "Manifold":
        return product_of(self.factors + other.factors) if isinstance(other, Manifold) else NotImplemented

    def __pow__(self, n: int) -> "Manifold":
        return product_of(self.factors * checks.count(n, "the power"))

    @property
    def identity(self) -> Floats:
        """The neutral element; on a sphere, the pole e₃."""
        q = np.zeros(self.nq)
        for factor, start, _ in self.layout.curved:
            q[start + _UNIT[factor][2]] = 1.0
        return q

    def random(self, rng: np.random.Generator | int | None = None, size: int | None = None) -> Floats:
        """Uniform rotations, and standard normal translations. `rng` is a generator or a seed."""
        q = np.random.default_rng(rng).normal(size=self.nq if size is None else (size, self.nq))
        self._normalise(q)
        return q

    def integrate(self, q: ArrayLike, v: ArrayLike) -> Floats:
        """q Exp(v): where the constant body velocity v leads in unit time."""
        return apply(self.layout, Operation.INTEGRATE, checked_points(self, q), checked_tangents(self, v))

    def difference(self, q0: ArrayLike, q1: ArrayLike) -> Floats:
        """Log(q0⁻¹ q1): the v of least angle for which `integrate(q0, v)` is q1."""
        return apply(self.layout, Operation.DIFFERENCE, checked_points(self, q0, "q0"), checked_points(self, q1, "q1"))

    def interpolate(self, q0: ArrayLike, q1: ArrayLike, t: ArrayLike) -> Floats:
        """q0 Exp(t Log(q0⁻¹ q1)). `t` broadcasts against the batch axes."""
        step, fraction = self.difference(q0, q1), checks.finite(t, "t")[..., None]
        checks.batch_shape(step, fraction)
        return self.integrate(q0, fraction * step)

    def _normalise(self, q: Floats) -> float:
        """Scale the rotations in q to unit length, and return by how much the worst missed it."""
        error = 0.0
        for factor, start, _ in self.layout.curved:
            first, last, _ = _UNIT[factor]
            part = q[..., start + first : start + last]
            length = np.linalg.norm(part, axis=-1, keepdims=True)
            error = max(error, np.abs(length - 1.0).max(initial=0.0))
            part /= np.maximum(length, 1e-300)
        return error


class Group(Manifold):
    """A Lie group: `Rn(n)`, `SO2`, `SO3`, `SE2`, `SE3`, or a product of them. Linear maps are (..., nv, nv)."""

    @overload
    def __mul__(self, other: "Group") -> "Group": ...
    @overload
    def __mul__(self, other: Manifold) -> Manifold: ...
    def __mul__(self, other: Manifold) -> Manifold:
        return super().__mul__(other)

    def __pow__(self, n: int) -> "Group":
        return Group(super().__pow__(n).factors)

    def exp(self, v: ArrayLike) -> Floats:
        """The Lie exponential."""
        return self.integrate(self.identity, v)

    def log(self, q: ArrayLike) -> Floats:
        """The Lie logarithm, with angles of at most π."""
        return apply(self.layout, Operation.DIFFERENCE, self.identity, checked_points(self, q))

    def inverse(self, q: ArrayLike) -> Floats:
        return apply(self.layout, Operation.BETWEEN, checked_points(self, q), self.identity)

    def multiply(self, q0: ArrayLike, q1: ArrayLike) -> Floats:
        """q0 q1."""
        return apply(self.layout, Operation.BETWEEN, self.inverse(q0), checked_points(self, q1, "q1"))

    def Ad(self, q: ArrayLike) -> Floats:
        """The matrix with q Exp(v) q⁻¹ = Exp(Ad v): from body to spatial velocity."""
        return self.Ad_dual(q).swapaxes(-1, -2)

    def Ad_dual(self, q: ArrayLike) -> Floats:
        """Ad*, the transpose of `Ad`: from spatial to body momentum."""
        return apply(self.layout, Operation.ADJOINT, checked_points(self, q)[..., None, :], np.eye(self.nv))

    def ad(self, v: ArrayLike) -> Floats:
        """The matrix with ad(v) w = [v, w]."""
        return np.tensordot(checked_tangents(self, v), self._structure, 1)

    def ad_dual(self, v: ArrayLike) -> Floats:
        """ad*, the transpose of `ad`."""
        return self.ad(v).swapaxes(-1, -2)

    def jac_right(self, v: ArrayLike) -> Floats:
        """J with Exp(v + δ) = Exp(v) Exp(J δ) to first order."""
        return self.jac_left(-checked_tangents(self, v))

    def jac_left(self, v: ArrayLike) -> Floats:
        """J with Exp(v + δ) = Exp(J δ) Exp(v) to first order: (exp(ad) - 1) / ad, by scaling and doubling."""
        ad, one = self.ad(v), np.eye(self.nv)
        halvings = int(np.log2(1.0 + np.abs(ad).max(initial=0.0))) + 5
        ad, jac = ad / 2.0**halvings, one
        for order in range(12, 1, -1):
            jac = one + ad @ jac / order
        for _ in range(halvings):
            ad, jac = 2.0 * ad, jac + 0.5 * jac @ ad @ jac
        return jac

    def jac_right_inv(self, v: ArrayLike) -> Floats:
        """The inverse of `jac_right`, for angles below 2π."""
        columns = apply(self.layout, Operation.JAC_RIGHT_INV, checked_tangents(self, v)[..., None, :], np.eye(self.nv))
        return columns.swapaxes(-1, -2)

    def jac_left_inv(self, v: ArrayLike) -> Floats:
        """The inverse of `jac_left`, for angles below 2π."""
        return self.jac_right_inv(-checked_tangents(self, v))

    def to_matrix(self, q: ArrayLike) -> Floats:
        """The rotation matrix on SO2 and SO3, and the homogeneous one on SE2 and SE3."""
        return matrices.to_matrix(self._matrix_factor(), checked_points(self, q))

    def from_matrix(self, matrix: ArrayLike) -> Floats:
        """The inverse of `to_matrix`."""
        return matrices.from_matrix(self._matrix_factor(), checks.finite(matrix, "the matrix"))

    def _matrix_factor(self) -> Factor:
        if len(self.factors) != 1 or self.factors[0] == Factor.LINE:
            raise InputError(f"only SO2, SO3, SE2 and SE3 have matrices, not {self}", ErrorCode.UNSUPPORTED)
        return self.factors[0]

    @cached_property
    def _structure(self) -> Floats:
        """(nv, nv, nv): `ad` of each basis vector."""
        hats = -np.cross(np.eye(3)[:, None], np.eye(3))
        of_se3 = np.zeros((6, 6, 6))
        of_se3[:3, :3, 3:] = of_se3[3:, :3, :3] = of_se3[3:, 3:, 3:] = hats
        structure = np.zeros((self.nv,) * 3)
        for factor, _, start in self.layout.curved:
            part, axes = slice(start, start + SIZES[factor][1]), _TWIST_AXES[factor]
            structure[part, part, part] = of_se3[np.ix_(axes, axes, axes)]
        return structure


class UnitSphere(Manifold):
    """S² = SO(3)/SO(2). A configuration is any quaternion R that takes e₃ to the point; a tangent is (Ω₁, Ω₂)."""

    def __init__(self) -> None:
        super().__init__([Factor.S2])

    def to_direction(self, q: ArrayLike) -> Floats:
        """The unit vector R e₃."""
        return matrices.to_matrix(Factor.SO3, checked_points(self, q))[..., 2]

    def from_direction(self, direction: ArrayLike) -> Floats:
        """The least rotation that takes e₃ along `direction`, which may have any length but zero."""
        vectors = checks.vectors(direction, 3, "the direction")
        if not vectors.any(axis=-1).all():
            raise InputError("the direction is zero")
        x, y, z = np.moveaxis(vectors, -1, 0)
        tilt, heading = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
        return self.integrate(self.identity, np.stack([-tilt * np.sin(heading), tilt * np.cos(heading)], axis=-1))


def checked_points(manifold: Manifold, q: ArrayLike, name: str = "q") -> Floats:
    """A user's configurations as a new array (..., nq), with their rotations normalised."""
    points = checks.vectors(q, manifold.nq, name)
    error = manifold._normalise(points)
    if error > checks.UNIT_TOLERANCE:
        raise InputError(f"{name} is not on {manifold}: the length of its rotation differs from 1 by {error:.3g}")
    return points


def checked_tangents(manifold: Manifold, v: ArrayLike, name: str = "v") -> Floats:
    """A user's tangents as a new array (..., nv)."""
    return checks.vectors(v, manifold.nv, name)


def covering_group(manifold: Manifold) -> Group:
    """The group of the same configurations: SO3 for each sphere."""
    return Group([Factor.SO3 if factor == Factor.S2 else factor for factor in manifold.factors])


def as_twist(group: Group, v: Floats) -> Floats:
    """A tangent of SO2, SO3, SE2 or SE3, as one of SE3."""
    return v @ np.eye(6)[_TWIST_AXES[group._matrix_factor()]]


def product_of(factors: Sequence[Factor]) -> Manifold:
    return Manifold(factors) if Factor.S2 in factors else Group(factors)


def Rn(n: int) -> Group:
    """R^n under addition."""
    return Group([Factor.LINE] * checks.count(n, "n"))


SO2 = Group([Factor.SO2])
SO3 = Group([Factor.SO3])
SE2 = Group([Factor.SE2])
SE3 = Group([Factor.SE3])
S2 = UnitSphere()
