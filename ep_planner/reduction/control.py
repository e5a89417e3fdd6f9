"""Optimal control of a kinematic system q' = f(q, u), at the cost ∫ (½ |u|² + V) dt."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError
from ep_planner.geometry import checks
from ep_planner.geometry.groups import Manifold, checked_points
from ep_planner.reduction.motion import Motion
from ep_planner.reduction.potentials import Potential
from ep_planner.reduction.system import System

CHECKED_POINTS = 20


def optimal_control(
    space: Manifold,
    knots: ArrayLike,
    times: ArrayLike,
    potentials: Potential | Sequence[Potential] = (),
    *,
    inverse: Callable[[Floats, Floats], ArrayLike] | None = None,
    steps: int | None = None,
    refine: bool = False,
) -> tuple[Motion, Floats]:
    """The cheapest motion through the knots at their times, and its controls (n, number of controls).

    `inverse(q, velocity)` is f⁻¹: the controls that give a body velocity, which are that velocity itself by default.
    It must be linear in the velocity, and |u| must not depend on q. Then |u|² is a left-invariant metric, and the
    motion is that of `System.through` in it.
    """
    if not isinstance(space, Manifold):
        raise InputError(f"the space must be a group, a sphere or a product, not {space!r}")
    f_inverse = inverse or (lambda q, velocity: velocity)

    def controls(q: Floats, velocities: Floats) -> Floats:
        rows = [np.ravel(f_inverse(point.copy(), xi.copy())) for point, xi in zip(q, velocities, strict=True)]
        return checks.finite(rows, "the controls")

    def metric_at(q: Floats) -> Floats:
        columns = controls(np.tile(q, (space.nv, 1)), np.eye(space.nv))
        return columns @ columns.T

    metric = metric_at(np.atleast_2d(checked_points(space, knots, "the knots"))[0])
    motion = System(space, potentials, inertia=metric).through(knots, times, steps=steps, refine=refine)
    u = controls(motion.q, motion.velocity)
    on_the_way = [metric_at(q) for q in motion.q[:: max(1, len(motion.q) // CHECKED_POINTS)]]
    effort, expected = np.sum(u * u, axis=1), np.sum(motion.velocity @ metric * motion.velocity, axis=1)
    if np.abs(on_the_way - metric).max() > 1e-9 * metric.max() or not np.allclose(effort, expected, 1e-8, 1e-12):
        reason = "|u|² must be the same quadratic form of the body velocity everywhere, or the motion is not optimal"
        raise InputError(reason, ErrorCode.UNSUPPORTED)
    return motion, u
