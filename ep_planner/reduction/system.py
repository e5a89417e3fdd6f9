"""A left-invariant kinetic energy with potentials that break its symmetry, and the problems that it poses."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Bools, Floats
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry import checks
from ep_planner.geometry.flow import BoundPotential, Dynamics, accelerate, check_spheres, flow, make_dynamics
from ep_planner.geometry.groups import Manifold, checked_points, checked_tangents, covering_group
from ep_planner.geometry.homogeneous import HomogeneousSpace
from ep_planner.reduction import shooting
from ep_planner.reduction.avoidance import distances
from ep_planner.reduction.motion import Motion
from ep_planner.reduction.potential_list import PotentialList
from ep_planner.reduction.potentials import Potential
from ep_planner.reduction.two_point import CLEARANCE_RESOLUTION, guesses, least_distances, minimise
from ep_planner.reduction.variational import discrete_velocities, sample_path, variational_flow

Method = Literal["rk4", "rk8", "variational"]

FEWEST_STEPS, MOST_STEPS = 200, 20_000  # that `connect` chooses
STEPS_PER_REACH = 10
MOST_LIFTS = 300


class System:
    """K = ½ ξᵀ M ξ on `space`, and the sum V of `potentials`. With α = g⁻¹ α₀, its motions obey

        M ξ' = ad*_ξ M ξ + σ dV(α),    α' = -ξ α,    g' = g ξ

    By default σ = +1: motions make ∫ (K + V) dt stationary, so the least action avoids high V, as planning wants.
    With `mechanics`, σ = -1: the action is ∫ (K - V) dt, and V is a potential energy.

    `inertia` is M, its diagonal or one number; the identity by default. A `HomogeneousSpace` brings its own.
    """

    def __init__(
        self,
        space: Manifold | HomogeneousSpace,
        potentials: Potential | Sequence[Potential] = (),
        *,
        inertia: ArrayLike | None = None,
        mechanics: bool = False,
    ) -> None:
        self._quotient = space if isinstance(space, HomogeneousSpace) else None
        if isinstance(space, HomogeneousSpace):
            if inertia is not None:
                raise InputError("a HomogeneousSpace has its inertia in its metric: give no other")
            inertia, vertical = space.metric.inertia, space.vertical_basis
            space = space.group
        elif isinstance(space, Manifold):
            vertical = np.zeros((0, space.nv))
        else:
            raise InputError(f"the space must be a group, a product or a HomogeneousSpace, not {space!r}")
        self._manifold = space
        matrix = checks.inertia_matrix(inertia, space.nv)
        self._dynamics = make_dynamics(space.layout, matrix, -1.0 if mechanics else 1.0)
        self._potentials = PotentialList(
            space, potentials if isinstance(potentials, Sequence) else [potentials], vertical
        )
        self._check_fibres()

    def potential(self, q: ArrayLike) -> Floats:
        """V at one configuration, or a batch."""
        return self._potentials.evaluate(checked_points(self._manifold, q))[0]

    def energy(self, q: ArrayLike, velocity: ArrayLike) -> Floats:
        """K - σ V, which every motion conserves."""
        xi = checked_tangents(self._manifold, velocity, "the velocity")
        checks.batch_shape(checked_points(self._manifold, q), xi)
        return self._kinetic(xi) - self._dynamics.sign * self.potential(q)

    def advected(self, q: ArrayLike) -> list[Floats]:
        """For each potential, its parameter α = g⁻¹ α₀ at one configuration, or a batch."""
        return self._potentials.advect(checked_points(self._manifold, q))

    def rates(self, velocity: ArrayLike, advected: Sequence[ArrayLike] = ()) -> tuple[Floats, list[Floats]]:
        """The reduced equations, in which g does not appear: ξ', and each α'. In the group that is α⁻¹α'."""
        xi, seen = self._velocity(velocity), self._potentials.seen_as(advected)
        acceleration = np.empty_like(xi)
        accelerate(self._dynamics, xi, seen.evaluate(self._manifold.identity)[1], acceleration)
        return acceleration, seen.advection_rates(xi)

    def clearance(self, motion: Motion) -> Floats:
        """The least distance to each `Obstacle`'s centre, between the points too, to a thousandth of its reach."""
        return least_distances(
            self._manifold.layout, self._potentials.avoidance(1.0), checked_points(self._manifold, motion.q)
        )

    def integrate(
        self, q: ArrayLike, velocity: ArrayLike, duration: float, steps: int, method: Method = "rk4"
    ) -> Motion:
        """The motion from q with this body velocity, in `steps` even steps of a Lie-group or variational method."""
        start, xi = self._point(q, "q"), self._velocity(velocity)
        dynamics, steps = self._lasting(duration), checks.count(steps, "steps")
        field, step = self._potentials.field(1.0), dynamics.duration / steps
        if method == "variational":
            path, velocities = variational_flow(dynamics, field, start, xi, step, steps)
        elif method in ("rk4", "rk8"):
            path, velocities = (
                x[0] for x in flow(dynamics, int(method[2]), (np.zeros(1), start, xi), step, steps, field)
            )
        else:
            raise InputError(f"the method must be 'rk4', 'rk8' or 'variational', not {method!r}")
        if not (np.isfinite(path[-1]).all() and np.isfinite(velocities[-1]).all()):
            reason = "the motion diverged: take more steps, or see that the potential is finite along it"
            raise PlanningError(reason, ErrorCode.NOT_CONVERGED)
        return Motion(np.linspace(0.0, dynamics.duration, steps + 1), path, velocities)

    def connect(
        self,
        start: ArrayLike,
        goal: ArrayLike,
        duration: float = 1.0,
        *,
        steps: int | None = None,
        refine: bool = False,
    ) -> Motion:
        """The motion of least action, of those found from several guesses, that keeps every obstacle's clearance.

        It minimises the discrete action of `steps` steps: 200 by default, and more for small obstacles. With `refine`,
        multiple shooting then solves the continuous equations, and returns four times as many points.
        """
        first, last = self._end(start, "start"), self._end(goal, "goal")
        if self._quotient is not None:
            last = self._quotient.nearest(first, last)
        dynamics, potentials = self._lasting(duration), self._potentials
        length = np.linalg.norm(self._manifold.difference(first, last)) + math.pi * potentials.reaches.sum()
        wanted = STEPS_PER_REACH * length / potentials.reaches.min(initial=math.inf)
        steps = int(np.clip(wanted, FEWEST_STEPS, MOST_STEPS)) if steps is None else checks.count(steps, "steps", 2)
        field = potentials.field(float(length * np.linalg.norm(dynamics.inertia, 2) ** 0.5 / dynamics.duration))
        path, action = self._least_clear_path(dynamics, field, first, last, steps)
        if refine:
            return self._refined(dynamics, field, path)
        times = np.linspace(0.0, dynamics.duration, len(path))
        return Motion(times, path, discrete_velocities(dynamics, field, path), action)

    def through(self, knots: ArrayLike, times: ArrayLike, *, steps: int | None = None, refine: bool = False) -> Motion:
        """The motion of least action that is at each knot (n, nq) at its time. `steps` is for each leg.

        The action has only first derivatives, so the legs are independent and the velocity jumps at the knots.
        """
        points, when = checked_points(self._manifold, knots, "the knots"), checks.finite(times, "the times")
        if points.ndim != 2 or len(points) < 2 or when.shape != (len(points),) or (np.diff(when) <= 0.0).any():
            raise InputError("give two or more knots, and an increasing time for each")
        legs, here = [], points[0]
        for knot, duration in zip(points[1:], np.diff(when), strict=True):
            legs.append(self.connect(here, knot, duration, steps=steps, refine=refine))
            here = legs[-1].q[-1]
        return Motion(
            np.concatenate([*(t + leg.times[:-1] for t, leg in zip(when[:-1], legs, strict=True)), when[-1:]]),
            np.vstack([*(leg.q[:-1] for leg in legs), here]),
            np.vstack([*(leg.velocity[:-1] for leg in legs), legs[-1].velocity[-1]]),
            sum(leg.action or 0.0 for leg in legs),
        )

    def _lasting(self, duration: float) -> Dynamics:
        return self._dynamics._replace(duration=checks.positive(duration, "the duration"))

    def _kinetic(self, velocity: Floats) -> Floats:
        return 0.5 * np.sum(velocity @ self._dynamics.inertia * velocity, axis=-1)

    def _point(self, q: ArrayLike, name: str) -> Floats:
        return checks.single(checked_points(self._manifold, q, name), name)

    def _velocity(self, velocity: ArrayLike) -> Floats:
        xi = checks.single(checked_tangents(self._manifold, velocity, "the velocity"), "the velocity")
        if self._quotient is not None and np.abs(self._quotient.vertical(xi)).max() > 1e-6 * np.abs(xi).max():
            raise InputError("the velocity is not horizontal")
        return xi

    def _end(self, q: ArrayLike, name: str) -> Floats:
        """The start or goal, checked. It is refused inside an obstacle's clearance."""
        point, potentials = self._point(q, f"the {name}"), self._potentials
        potentials.evaluate(point)
        apart = distances(self._manifold.layout, potentials.avoidance(1.0), point[None])[0]
        for n in np.flatnonzero(~self._keeps_clear(apart)):
            reason = f"the {name} is inside obstacle {n}: {apart[n]:.4g} from its centre, and must be over"
            raise InputError(f"{reason} {potentials.clearances[n]:.4g}", ErrorCode[f"{name.upper()}_IN_COLLISION"])
        return point

    def _keeps_clear(self, apart: Floats) -> Bools:
        clearances, reaches = self._potentials.clearances, self._potentials.reaches
        return (apart - CLEARANCE_RESOLUTION * reaches >= clearances) | (clearances == 0.0)

    def _is_clear(self, field: BoundPotential, path: Floats) -> bool:
        return bool(self._keeps_clear(least_distances(self._manifold.layout, field.data.avoidance, path)).all())

    def _check_fibres(self) -> None:
        """On a quotient, neither energy may depend on which lift stands for a point."""
        check_spheres(self._dynamics)
        cover = covering_group(self._manifold)
        slides = shooting.rolls(self._dynamics) if self._quotient is None else self._quotient.vertical_basis
        if len(slides) > 0 and len(self._potentials.potentials) > len(self._potentials.obstacles):
            q = cover.integrate(cover.random(0, 32)[:, None], np.vstack([np.zeros(cover.nv), slides]))
            value = sample_path(self._manifold.layout, self._potentials.field(0.0), q.reshape(-1, cover.nq))[0]
            value = np.nan_to_num(value).reshape(32, -1)
            if np.abs(value - value[:, :1]).max() > 1e-8 * np.abs(value).max():
                raise InputError("the potential changes along the fibres, so it is no function on the quotient")

    def _least_clear_path(
        self, dynamics: Dynamics, field: BoundPotential, start: Floats, goal: Floats, steps: int
    ) -> tuple[Floats, float]:
        tries = guesses(dynamics.space, field.data.avoidance, start, goal, steps)
        found = [minimum for guess in tries if (minimum := self._minimise(dynamics, field, guess)) is not None]
        if not found:
            raise PlanningError("the minimiser did not converge from any guess", ErrorCode.NOT_CONVERGED)
        for path, action in sorted(found, key=lambda minimum: minimum[1]):
            if self._is_clear(field, path):
                return path, action
        raise PlanningError(
            "every path found comes within an obstacle's clearance: none is clear, or a height is too low"
        )

    def _minimise(self, dynamics: Dynamics, field: BoundPotential, guess: Floats) -> tuple[Floats, float] | None:
        """On a quotient the goal is free in its fibre: lifting the path moves it there, and lowers the action."""
        longest_step = float(self._potentials.reaches.min(initial=1.0)) / 2.0
        for _ in range(MOST_LIFTS):
            minimum = minimise(dynamics, field, guess, longest_step)
            if minimum is None or self._quotient is None:
                return minimum
            guess = self._quotient.lift(minimum[0])
            if np.abs(self._manifold.difference(guess[-1], minimum[0][-1])).max() < 1e-6:
                return guess, minimum[1]
        return None

    def _refined(self, dynamics: Dynamics, field: BoundPotential, path: Floats) -> Motion:
        quotient = self._quotient
        fibres = None if quotient is None else (quotient.horizontal_basis, quotient.vertical_basis)
        q, velocity = shooting.refine(dynamics, field, path, shooting.Accuracy(), fibres)
        if not self._is_clear(field, q):
            raise PlanningError("the refined path comes within an obstacle's clearance: take more steps")
        times = np.linspace(0.0, dynamics.duration, len(q))
        lagrangian = self._kinetic(velocity) + dynamics.sign * sample_path(dynamics.space, field, q)[0]
        simpson = (lagrangian[:-1:2] + 4.0 * lagrangian[1::2] + lagrangian[2::2]).sum() * times[1] / 3.0
        return Motion(times, q, velocity, float(simpson))
