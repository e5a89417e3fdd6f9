"""The paper's own problem for an arm: least ∫ (½ |ξ|² + V) dt, with no limits on rates and no higher derivatives.

V is the planner's potential. From a planned path, the shared minimiser solves the discrete problem, and multiple
shooting with the integrators then solves the continuous Euler-Poincaré equations. The curve starts and ends at speed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry import checks
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.flow import BoundPotential, Dynamics, check_spheres, make_dynamics
from ep_planner.planning.certificate.certify import Fault, certify
from ep_planner.planning.costs.potential import Costs, arm_potential
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.optimiser.settings import SAMPLED
from ep_planner.planning.point_to_point import PointToPoint
from ep_planner.planning.problem import StartState
from ep_planner.planning.solving import solve_along
from ep_planner.planning.timing.spline import path_lengths
from ep_planner.reduction import shooting
from ep_planner.reduction.motion import Motion
from ep_planner.reduction.two_point import minimise
from ep_planner.reduction.variational import discrete_velocities, sample_path
from ep_planner.trajectory.knots import Knots
from ep_planner.trajectory.trajectory import Trajectory

# Of V, per m² and per squared speed. At the first, a contact sinks a few millimetres into its margin.
STIFFNESSES = (500.0, 2e3, 8e3, 3.2e4)
SPACING = 0.0125  # rad between points, at the first: it resolves such a contact, and lets no wire slip between two
FEWEST_STEPS, MOST_STEPS = 32, 4000
LONGEST_STEP = 0.03  # rad in one iteration, so that the curve cannot hop over a thin obstacle
TOLERANCE = 1e-11  # of the action
# V has only one continuous derivative, so a higher order would gain nothing.
ACCURACY = shooting.Accuracy(order=4, substeps=1, gap=1e-7, iterations=20)


class Equations(NamedTuple):
    """The inertia is divided by the `weight` of V, so that the planner's potential enters as it is."""

    dynamics: Dynamics
    field: BoundPotential
    weight: float
    steps: int  # enough to resolve a contact


class Refinement:
    """The curves of least action on the way that a planned trajectory takes."""

    def __init__(self, stage: CollisionModel, start: StartState, planned: Trajectory, budget: Deadline) -> None:
        self._planned, self._budget, self._space = planned, budget, start.group.space
        self._path = planned.sample(np.linspace(0.0, planned.duration, 4 * len(planned.times)))[0]
        self._steps, self._along = path_lengths(self._space, self._path)
        distances = stage.start_distances(start.q)
        self._leg = PointToPoint(stage, start, distances, planned.positions[-1].copy(), budget)

    def trajectory(self) -> Trajectory:
        """The solution of the equations, timed and certified like any seed.

        Where shooting does not converge the discrete solution serves, and where that fails too, the plan as it was.
        """
        equations = self.equations(np.eye(self._space.nv), 1.0)
        if not self._leg.travel.any() or (path := self._minimum(equations, equations.steps)) is None:
            return self._planned
        try:
            path = self._curve(equations, path, refine=True).q
        except PlanningError as error:
            if error.code != ErrorCode.NOT_CONVERGED:
                raise
        return solve_along(self._leg, np.clip(path, *self._leg.span), SAMPLED[0]) or self._planned

    def motion(
        self, duration: float = 1.0, steps: int | None = None, inertia: ArrayLike | None = None, refine: bool = False
    ) -> Motion:
        """The curve itself, with V made stiffer until the quintics through its points are proven clear."""
        leg, matrix = self._leg, checks.inertia_matrix(inertia, self._space.nv)
        if leg.moving:
            raise InputError("the curve of least action has its own start velocity: give none", ErrorCode.UNSUPPORTED)
        unlimited = np.full_like(leg.start.limits, np.inf)
        for stiffness in STIFFNESSES:
            equations = self.equations(matrix, duration, stiffness)
            path = self._minimum(equations, equations.steps if steps is None else checks.count(steps, "steps", 2))
            if path is None:
                raise PlanningError("the minimiser did not converge on the arm's action", ErrorCode.NOT_CONVERGED)
            curve = self._curve(equations, path, refine)
            knots = Knots(curve.times, curve.q, curve.velocity, np.gradient(curve.velocity, curve.times, axis=0))
            outcome = certify(leg.stage, knots, unlimited, leg.span, leg.distances, self._budget)
            if not isinstance(outcome, Fault):
                return curve
            fault = outcome
            if fault.code != ErrorCode.NO_PATH:  # the action knows nothing of the joints' ranges
                break
        raise PlanningError(f"on the curve of least action, {fault.message}", fault.code)

    def equations(self, inertia: Floats, duration: float, stiffness: float = STIFFNESSES[0]) -> Equations:
        length = np.sqrt(np.sum(self._steps @ inertia * self._steps, axis=1)).sum()
        weight = float(stiffness * (max(length, 1e-3) / checks.positive(duration, "the duration")) ** 2)
        dynamics = make_dynamics(self._space, inertia / weight, 1.0, float(duration))
        check_spheres(dynamics)
        field = self._leg.field(self._along[-1])
        data = Costs(field._replace(model=field.model._replace(sweep=0)))  # V is needed at single configurations
        steps = np.clip(self._along[-1] / SPACING * (stiffness / STIFFNESSES[0]) ** 0.5, FEWEST_STEPS, MOST_STEPS)
        return Equations(dynamics, BoundPotential(arm_potential(data), data), weight, int(steps))

    def _minimum(self, equations: Equations, steps: int) -> Floats | None:
        found = minimise(*equations[:2], self._guess(steps), LONGEST_STEP, TOLERANCE, self._budget.check)
        return None if found is None else found[0]

    def _curve(self, equations: Equations, q: Floats, refine: bool) -> Motion:
        dynamics, field = equations[:2]
        if refine:
            q, velocity = shooting.refine(dynamics, field, q, ACCURACY, check=self._budget.check)
        else:
            velocity = discrete_velocities(dynamics, field, q)
        return Motion(np.linspace(0.0, dynamics.duration, len(q)), q, velocity, self._action(equations, q))

    def _guess(self, steps: int) -> Floats:
        """Evenly spaced points along the planned path."""
        places = np.interp(np.linspace(0.0, self._along[-1], steps + 1), self._along, np.arange(len(self._along)))
        before = np.minimum(places.astype(int), len(self._steps) - 1)
        offsets = (places - before)[:, None] * self._steps[before]
        points = apply(self._space, Operation.INTEGRATE, self._path[before], offsets)
        points[[0, -1]] = self._leg.ends
        return points

    def _action(self, equations: Equations, q: Floats) -> float:
        dynamics, field, weight, _ = equations
        step, d = dynamics.duration / (len(q) - 1), apply(self._space, Operation.DIFFERENCE, q[:-1], q[1:])
        value = sample_path(self._space, field, q)[0]
        return float(0.5 * weight * (np.sum(d @ dynamics.inertia * d) / step + np.sum(value[1:] + value[:-1]) * step))
