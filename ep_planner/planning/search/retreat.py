"""The way out of the padding: the nearest configuration that is clear of it, as the goal of a `RetreatRequest`."""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.model.collision_checker import FINE_PRECISION, CollisionChecker, Refusal
from ep_planner.planning.model.margins import CONTACT
from ep_planner.planning.request import JointGoal, RetreatRequest
from ep_planner.robot.bodies import measure

MOST_STEPS = 10
LONGEST_STEP = 0.05  # rad or m, over which distances are taken as linear
DIFFERENCE_STEP = 1e-3  # rad or m


def way_out(collision: CollisionChecker, request: RetreatRequest) -> RetreatRequest:
    """The request with its goal. Raises if the arm touches something, or no configuration close by is clear."""
    group, options = collision.group, collision.options
    q = start = collision.q_robot[group.q_index]
    distances, padded = _distances(collision, q), collision.padding > 0
    clear = np.where(padded, collision.padding + options.least_margin, 0.0)
    aim = np.where(padded, clear + options.least_margin, np.minimum(distances, options.margin))
    for _ in range(MOST_STEPS):
        if (distances >= clear).all() or distances.min() < CONTACT:
            break
        if (step := _least_step(collision, q, distances, aim)) is None:
            break
        q = q + step * LONGEST_STEP / max(np.abs(step).max(), LONGEST_STEP)
        distances = _distances(collision, q)
    if isinstance(collision.distances(q, "goal", ErrorCode.GOAL_IN_COLLISION), Refusal):
        found = collision.distances(start, "start", ErrorCode.START_IN_COLLISION)
        cause = f"{found.error()}, and " if isinstance(found, Refusal) else ""
        raise PlanningError(f"{cause}no small move leads clear: jog the arm out", ErrorCode.START_IN_COLLISION)
    return replace(request, goals=JointGoal(group.named(q)), stood_at=dict(collision.positions))


def _distances(collision: CollisionChecker, q: Floats) -> Floats:
    enough = float(collision.padding.max(initial=0.0)) + 4 * collision.options.margin
    return np.minimum(measure(collision.world, q, enough, FINE_PRECISION), enough)


def _least_step(collision: CollisionChecker, q: Floats, distances: Floats, aim: Floats) -> Floats | None:
    """The shortest x with G x ≥ h, for the linearised distances and the joints' ranges; None if there is none.

    This is Lawson and Hanson's least-distance programming, by non-negative least squares.
    """
    identity, (lower, upper) = np.eye(len(q)), collision.group.hard
    changes = [_distances(collision, q + d) - _distances(collision, q - d) for d in DIFFERENCE_STEP * identity]
    G = np.vstack([np.transpose(changes) / (2 * DIFFERENCE_STEP), identity, -identity])
    h = np.concatenate([aim - distances, lower - q, q - upper])
    system, target = np.column_stack([G, h])[np.isfinite(h)].T, np.eye(len(q) + 1)[-1]
    weights, residual = nnls(system, target)
    error = system @ weights - target
    return np.asarray(-error[:-1] / error[-1]) if residual > 1e-6 else None
