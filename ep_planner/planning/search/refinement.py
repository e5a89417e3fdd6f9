"""The paper's own problem for an arm: least ∫ (½ |ξ|² + V) dt, with no limits on rates and no higher derivatives.

V is the planner's potential. From a planned path, the shared minimiser solves the discrete problem, and multiple
shooting with the integrators then solves the continuous Euler-Poincaré equations. The curve starts and ends at speed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.collision.sphere_trees import as_columns
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry import checks
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.flow import BoundPotential, Dynamics, check_spheres, make_dynamics
from ep_planner.planning.certificate.certify import Fault, Requirements, certify
from ep_planner.planning.costs.potential import add_potential_terms
from ep_planner.planning.costs.section_costs import SectionCosts, compiled
from ep_planner.planning.costs.sphere_model import sphere_batch
from ep_planner.planning.pipeline import Pipeline
from ep_planner.planning.problem.problem import Problem
from ep_planner.planning.problem.section import CertifiedCurve, section_along
from ep_planner.planning.seeds.seed import SAMPLED, Seed
from ep_planner.planning.timing.spline import path_lengths
from ep_planner.reduction import shooting
from ep_planner.reduction.motion import Motion
from ep_planner.reduction.two_point import minimise
from ep_planner.reduction.variational import discrete_velocities, sample_path
from ep_planner.trajectory.knots import Knots, resample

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

    def __init__(self, pipeline: Pipeline, problem: Problem, planned: CertifiedCurve) -> None:
        self._pipeline, self._planned, self._deadline, self._space = (
            pipeline,
            planned,
            pipeline.deadline,
            problem.group.space,
        )
        knots = planned.curve.knots
        self._path = resample(self._space, knots, np.linspace(0.0, planned.duration, 4 * len(knots.times))).q
        self._steps, self._along = path_lengths(self._space, self._path)
        self._section = section_along(problem, planned)

    def timed(self) -> CertifiedCurve:
        """The solution of the equations, timed and certified like any seed.

        Where shooting does not converge the discrete solution serves, and where that fails too, the plan as it was.
        """
        section, report = self._section, self._pipeline.record.report
        if not section.travel.any():
            return self._planned
        equations, found = self.equations(np.eye(self._space.nv), 1.0), None
        if (path := self._minimum(equations, equations.steps)) is not None:
            try:
                path = self._curve(equations, path, refine=True).q
            except PlanningError as error:
                if error.code != ErrorCode.NOT_CONVERGED:
                    raise
                report.fallbacks.append(f"the refined curve solves only the discrete equations, since {error}")
            report.end_step("refine", section.name)
            found = self._pipeline.solve(
                section, Seed("refined curve", SAMPLED, np.clip(path, *section.needs.position_limits))
            )
        if found is None:
            report.fallbacks.append("no refined curve was proven, so the plan is not refined")
        return found or self._planned

    def motion(
        self, duration: float = 1.0, steps: int | None = None, inertia: ArrayLike | None = None, refine: bool = False
    ) -> Motion:
        """The curve itself, with V made stiffer until the quintics through its points are proven clear."""
        section, matrix = self._section, checks.inertia_matrix(inertia, self._space.nv)
        if section.starts_moving:
            raise InputError("the curve of least action has its own start velocity: give none", ErrorCode.UNSUPPORTED)
        needs = Requirements(
            section.collision, np.full_like(section.needs.rate_limits, np.inf), section.needs.position_limits
        )
        for stiffness in STIFFNESSES:
            equations = self.equations(matrix, duration, stiffness)
            path = self._minimum(equations, equations.steps if steps is None else checks.count(steps, "steps", 2))
            if path is None:
                raise PlanningError("the minimiser did not converge on the arm's action", ErrorCode.NOT_CONVERGED)
            curve = self._curve(equations, path, refine)
            knots = Knots(curve.times, curve.q, curve.velocity, np.gradient(curve.velocity, curve.times, axis=0))
            outcome = certify(needs, knots, self._planned.distances, self._deadline)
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
        data = SectionCosts(self._section, self._along[-1]).potential
        spheres = as_columns(self._section.collision.model.geometry.spheres, np.float64)  # shooting needs all digits
        model = data.obstacles.model._replace(spheres=spheres, sweep=0)  # V is needed at single configurations
        data = data._replace(obstacles=data.obstacles._replace(model=model, batch=sphere_batch(model)))
        steps = np.clip(self._along[-1] / SPACING * (stiffness / STIFFNESSES[0]) ** 0.5, FEWEST_STEPS, MOST_STEPS)
        return Equations(
            dynamics, BoundPotential(compiled(add_potential_terms, data, "double"), data), weight, int(steps)
        )

    def _minimum(self, equations: Equations, steps: int) -> Floats | None:
        found = minimise(*equations[:2], self._guess(steps), LONGEST_STEP, TOLERANCE, self._deadline.check)
        return None if found is None else found[0]

    def _curve(self, equations: Equations, q: Floats, refine: bool) -> Motion:
        dynamics, field = equations[:2]
        if refine:
            q, velocity = shooting.refine(dynamics, field, q, ACCURACY, check=self._deadline.check)
        else:
            velocity = discrete_velocities(dynamics, field, q)
        return Motion(np.linspace(0.0, dynamics.duration, len(q)), q, velocity, self._action(equations, q))

    def _guess(self, steps: int) -> Floats:
        """Evenly spaced points along the planned path."""
        places = np.interp(np.linspace(0.0, self._along[-1], steps + 1), self._along, np.arange(len(self._along)))
        before = np.minimum(places.astype(int), len(self._steps) - 1)
        offsets = (places - before)[:, None] * self._steps[before]
        points = apply(self._space, Operation.INTEGRATE, self._path[before], offsets)
        points[[0, -1]] = self._section.ends
        return points

    def _action(self, equations: Equations, q: Floats) -> float:
        dynamics, field, weight, _ = equations
        step, d = dynamics.duration / (len(q) - 1), apply(self._space, Operation.DIFFERENCE, q[:-1], q[1:])
        value = sample_path(self._space, field, q)[0]
        return float(0.5 * weight * (np.sum(d @ dynamics.inertia * d) / step + np.sum(value[1:] + value[:-1]) * step))
