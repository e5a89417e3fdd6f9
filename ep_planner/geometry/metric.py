"""Left-invariant metrics on a group: connection, curvature and geodesics, all on the algebra."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry import checks
from ep_planner.geometry.flow import flow, make_dynamics
from ep_planner.geometry.groups import Group, checked_tangents

ROUNDING = 1e-10  # below this, relative to its terms, an identity of the algebra holds
TURN_PER_STEP = 0.15  # rad, at which the eighth-order flow errs by about 1e-12
MOST_STEPS = 100_000
GUESSES = 12
FIBRE_SAMPLES = 256
NEWTON_STEPS = 40


class Metric:
    """<ξ, η> = ξᵀ M η for body velocities. `inertia` is M, its diagonal, or one number; the identity by default.

    Arguments may be batches, as for `Group`.
    """

    def __init__(self, group: Group, inertia: ArrayLike | None = None) -> None:
        if not isinstance(group, Group):
            raise InputError(f"a Metric needs a Group, not {group!r}; for a quotient, see HomogeneousSpace")
        self.group = group
        self.inertia = checks.inertia_matrix(inertia, group.nv)
        self.inertia.flags.writeable = False

    @cached_property
    def is_bi_invariant(self) -> bool:
        """Whether every ad is skew. Geodesics are then one-parameter subgroups."""
        return is_right_invariant(self, np.eye(self.group.nv))

    def inner(self, xi: ArrayLike, eta: ArrayLike) -> Floats:
        a, b = self._checked(xi, eta)
        return np.sum(a @ self.inertia * b, axis=-1)

    def norm(self, xi: ArrayLike) -> Floats:
        return np.sqrt(self.inner(xi, xi))

    def ad_dagger(self, xi: ArrayLike, eta: ArrayLike) -> Floats:
        """ad†_ξ η = M⁻¹ ad*_ξ M η, the adjoint of ad_ξ in this metric."""
        a, b = self._checked(xi, eta)
        return np.einsum("...ji,...j->...i", self.group.ad(a), b @ self.inertia) @ np.linalg.inv(self.inertia)

    def connection(self, xi: ArrayLike, eta: ArrayLike) -> Floats:
        """∇_ξ η = ½ ([ξ, η] - ad†_ξ η - ad†_η ξ), for left-invariant fields."""
        return 0.5 * (self._bracket(xi, eta) - self.ad_dagger(xi, eta) - self.ad_dagger(eta, xi))

    def curvature(self, xi: ArrayLike, eta: ArrayLike, zeta: ArrayLike) -> Floats:
        """R(ξ, η) ζ = ∇_ξ ∇_η ζ - ∇_η ∇_ξ ζ - ∇_[ξ,η] ζ."""
        nabla = self.connection
        return nabla(xi, nabla(eta, zeta)) - nabla(eta, nabla(xi, zeta)) - nabla(self._bracket(xi, eta), zeta)

    def exp(self, q: ArrayLike, xi: ArrayLike) -> Floats:
        """Where the geodesic from q with body velocity ξ is after unit time."""
        (velocity,) = self._checked(xi)
        if self.is_bi_invariant:
            return self.group.integrate(q, velocity)
        return self.group.multiply(q, self._geodesic_ends(velocity))

    def log(self, q0: ArrayLike, q1: ArrayLike) -> Floats:
        """The body velocity at q0 of the shortest geodesic to q1.

        Unless the metric is bi-invariant, this is the shortest that Newton's method finds from several guesses.
        """
        if self.is_bi_invariant:
            return self.group.difference(q0, q1)
        return self._log_to_fibre(q0, q1, np.zeros((self.group.nv,) * 2))

    def distance(self, q0: ArrayLike, q1: ArrayLike) -> Floats:
        """The length of `log`."""
        return self.norm(self.log(q0, q1))

    def _checked(self, *vectors: ArrayLike) -> list[Floats]:
        arrays = [checked_tangents(self.group, vector, "a tangent") for vector in vectors]
        checks.batch_shape(*arrays)
        return arrays

    def _bracket(self, xi: ArrayLike, eta: ArrayLike) -> Floats:
        a, b = self._checked(xi, eta)
        return np.einsum("...ij,...j->...i", self.group.ad(a), b)

    def _geodesic_ends(self, velocity: Floats) -> Floats:
        """exp(identity, velocity)."""
        group, rows = self.group, velocity.reshape(-1, self.group.nv)
        speed = self.norm(rows).max(initial=0.0)
        acceleration = self.norm(self.connection(rows, rows)).max(initial=0.0)
        if acceleration <= 1e-14 * speed**2:  # the velocity is constant, as on a symmetric space
            return group.exp(velocity)
        steps = math.ceil(speed * self._fastest_turn / TURN_PER_STEP)
        if steps > MOST_STEPS:
            raise InputError(f"a geodesic of length {speed:.3g} turns too often to be followed")
        dynamics = make_dynamics(group.layout, self.inertia)
        q, _ = flow(dynamics, 8, (np.zeros(len(rows)), group.identity, rows), 1.0 / steps, steps)
        return q[:, -1].reshape(*velocity.shape[:-1], group.nq)

    @cached_property
    def _fastest_turn(self) -> float:
        """About the most, in rad/s, by which a geodesic of unit speed turns the body or its own velocity."""
        frame = np.linalg.inv(np.linalg.cholesky(self.inertia))  # its rows are orthonormal
        return float(np.linalg.norm(self.norm(self._bracket(frame[:, None], frame)), 2))

    def _log_to_fibre(self, q0: ArrayLike, q1: ArrayLike, vertical: Floats) -> Floats:
        """The shortest horizontal geodesic to the fibre of q1. `vertical` (nv, nv) projects rows onto the fibre."""
        targets = self.group.multiply(self.group.inverse(q0), q1)
        velocities = [self._shoot(target, vertical) for target in targets.reshape(-1, self.group.nq)]
        return np.reshape(velocities, (*targets.shape[:-1], self.group.nv))

    def _nearby_in_fibre(self, q: Floats, vertical: Floats) -> Floats:
        """Of samples from all over the fibre of q, the one with the shortest Lie logarithm."""
        slides = np.random.default_rng(0).normal(size=(FIBRE_SAMPLES, self.group.nv)) @ vertical
        samples = self.group.integrate(q, np.linspace(0.0, math.pi, FIBRE_SAMPLES)[:, None] * slides)
        return samples[np.argmin(self.norm(self.group.log(samples)))]

    def _shoot(self, target: Floats, vertical: Floats) -> Floats:
        """Solve exp(H x) Exp(V x) = target by Newton's method, from several guesses at once."""
        group, nudge = self.group, 1e-7
        target = self._nearby_in_fibre(target, vertical)
        direct = group.log(target)
        length = self.norm(direct)  # of a curve that reaches the target, so the shortest is no longer
        scatter = np.random.default_rng(0).normal(size=(GUESSES, group.nv))
        scatter *= np.linspace(0.0, length, GUESSES)[:, None] / self.norm(scatter)[:, None]
        guesses, found = direct + scatter, []
        for _ in range(NEWTON_STEPS):
            x = guesses[:, None] + nudge * np.eye(group.nv + 1, group.nv, -1)
            misses = group.difference(target, group.integrate(self._geodesic_ends(x - x @ vertical), x @ vertical))
            jacobians = (misses[:, 1:] - misses[:, :1]) / nudge
            steps = (misses[:, :1] @ np.linalg.pinv(jacobians))[:, 0]
            arrived = np.abs(misses[:, 0]).max(axis=1) <= 1e-11 * (1.0 + np.abs(direct).max())
            found += list((guesses - guesses @ vertical)[arrived])
            guesses = guesses - steps / np.maximum(1.0, self.norm(steps) / (0.3 * length + 1e-9))[:, None]
            guesses = guesses[~arrived & (self.norm(guesses - guesses @ vertical) < 2.0 * length)]
            if len(guesses) == 0:
                break
        shortest = min(found, key=lambda velocity: float(self.norm(velocity)), default=None)
        if shortest is None or self.norm(shortest) > length * (1.0 + 1e-9) + 1e-12:
            raise PlanningError("the search for the shortest geodesic did not converge", ErrorCode.NOT_CONVERGED)
        return shortest


def is_right_invariant(metric: Metric, directions: Floats) -> bool:
    """Whether right translation along each of these unit directions is an isometry."""
    lowered = metric.inertia @ metric.group.ad(directions)
    return bool(np.abs(lowered + lowered.swapaxes(-1, -2)).max(initial=0.0) <= ROUNDING * metric.inertia.max())
