"""All the costs of one optimisation, and how each is raised when the certificate refuses the curve."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ep_planner._jit import Floats, callback, kernel
from ep_planner.planning.certificate.certify import Check, Fault
from ep_planner.planning.constraints.pose import NO_POSE_CONSTRAINTS, PoseConstraints
from ep_planner.planning.costs.obstacles import obstacle_cost, sphere_model, with_moving_obstacles
from ep_planner.planning.costs.pose import firm_constraints
from ep_planner.planning.costs.potential import ArmPotential
from ep_planner.planning.costs.sphere_model import AT_GOAL, AT_START, GAIN, WANTED
from ep_planner.planning.costs.torque import NO_TORQUE_COST, EnergyWeights, torque_cost
from ep_planner.planning.problem.section import Section
from ep_planner.reduction.action import potential_signature

FADE = 0.07  # m of margin regained per rad of path, at phase² = 1
GOAL_WEIGHT = 5.0  # of a goal's constraints against the obstacles, where the end is free
MOVING_REPAIR = 4.0  # times the weight of moving obstacles, after a refusal
TORQUE_REPAIR = 4.0  # times the stiffness of the torque limits, likewise
POSE_REPAIR = 5.0  # times the weight of a path constraint

_callbacks: dict[tuple[Callable[..., None], str], Any] = {}


class SectionCosts:
    """
    Attributes:
        potential: the data of `add_potential_terms`.
        torque: that of `add_torque_terms`; NO_TORQUE_COST unless there are `energy` weights, which may be zero.
    """

    def __init__(
        self,
        section: Section,
        length: float,
        duration: float | None = None,
        energy: EnergyWeights | None = None,
        goal: PoseConstraints = NO_POSE_CONSTRAINTS,
    ) -> None:
        """For a path of this length in rad. Moving obstacles count only with a `duration`."""
        collision, torque = section.collision, section.needs.torque
        self._is_remote = collision.model.body_pairs.is_remote
        model, courses = sphere_model(collision, section.ends), None
        if duration is not None and (moving := collision.moving_obstacles):
            model, courses = with_moving_obstacles(
                model, moving, collision.options.margin, section.start.time, duration
            )
        obstacles = obstacle_cost(
            model, section.group.space, collision.forbidden.avoidance(section.ends), FADE * length, courses
        )
        goal = goal._replace(weights=goal.weights * GOAL_WEIGHT) if len(goal.kinds) else goal
        self.potential = ArmPotential(obstacles, firm_constraints(section.needs.tool.constraints), goal)
        self.torque = torque_cost(torque, section.path, energy) if torque and energy else NO_TORQUE_COST

    @property
    def has_torque(self) -> bool:
        return self.torque is not NO_TORQUE_COST

    def leave_out_neighbours(self) -> None:
        """Links at most two joints apart are always near and seldom collide, so they may wait for a repair."""
        self.potential.obstacles.active[: len(self._is_remote)] = self._is_remote

    def repair(self, fault: Fault) -> bool:
        """Raise the cost of what the certificate refused. False if no cost here stands for it."""
        obstacles = self.potential.obstacles
        if fault.check is Check.MOVING_OBSTACLES and len(obstacles.moving.courses):
            obstacles.moving.weight[0] *= MOVING_REPAIR
        elif fault.check is Check.CLEARANCE and not obstacles.active[fault.culprit]:
            obstacles.active[:] = True
        elif fault.check is Check.CLEARANCE:
            margins = obstacles.model.margins[fault.culprit]
            margins[WANTED] += 0.005
            margins[AT_START : AT_GOAL + 1] += 0.001
            margins[GAIN] *= 3
        elif fault.check is Check.TOOL_POSE:
            self.potential.path.weights[fault.culprit] *= POSE_REPAIR
        elif fault.check is Check.TORQUES and self.has_torque:
            self.torque.stiffness[:] *= TORQUE_REPAIR
        elif fault.check is Check.FORBIDDEN:
            obstacles.avoidance.shapes[:] *= 3.0, 1.0, 1.05
        else:
            return False
        return True


def add_no_terms(data: Any, phases: Floats, rows: Floats, value: Floats, gradient: Floats, hessian: Floats) -> None:
    """In place of a cost that plays no part, so that it need not be compiled."""


def compiled(add_terms: Callable[..., None], data: Any, precision: str = "single") -> Any:
    """A cost as the callback that the minimiser takes. One serves every robot whose spheres have this precision."""
    if (key := (add_terms, precision)) not in _callbacks:
        _callbacks[key] = callback(potential_signature(numba.typeof(data)), add_terms)
    return _callbacks[key]


def evaluate_cost(
    add_terms: Callable[..., None], data: Any, size: int, phases: Floats, rows: Floats
) -> tuple[Floats, Floats, Floats]:
    """A cost's values, its gradients (n, size) and its Hessians, at rows of configurations or states."""
    terms = np.zeros(len(rows)), np.zeros((len(rows), size)), np.zeros((len(rows), size, size))
    _call(compiled(add_terms, data), data, phases, rows, *terms)
    return terms


@kernel
def _call(cost: Any, data: Any, phases: Floats, rows: Floats, value: Floats, gradient: Floats, hessian: Floats) -> None:
    cost(data, phases, rows, value, gradient, hessian)
