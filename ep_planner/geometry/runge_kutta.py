"""Munthe-Kaas's Runge-Kutta methods, for a second-order equation on a product of Lie groups and spheres.

A step writes g = g₀ Exp(u) and applies an ordinary tableau to (u, ξ), with u' = J_r⁻¹(u) ξ. That Jacobian is exact,
so the method has the order of its tableau. An integrator calls `stage_state` and `chart_rate` for each stage, and
supplies ξ' itself. The state after the last stage is the end of the step.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, inline
from ep_planner.geometry import se3, so3
from ep_planner.geometry.product import SO3_TAG, Factor, Space, add_twist, factors_of, integrate, make_space, twist_at


class Tableau(NamedTuple):
    weights: Floats  # (stages + 1, stages): Butcher's A, then b
    nodes: Floats  # (stages,)


@cache
def tableau(order: int) -> Tableau:
    """The classical method of order 4, or Dormand and Prince's of order 8."""
    if order == 4:
        weights = np.vstack([np.diag([0.5, 0.5, 1.0], -1), [1 / 6, 1 / 3, 1 / 3, 1 / 6]])
    else:
        from scipy.integrate import DOP853  # slow to import, and the planner does not need it

        weights = np.vstack([DOP853.A, DOP853.B])
    return Tableau(np.array(weights, order="C"), weights[:-1].sum(axis=1))


def lifted_space(space: Space) -> Space:
    """The space of u: SO(3) for each sphere, since a product of horizontal steps is not horizontal."""
    return make_space([Factor.SO3 if factor == Factor.S2 else factor for factor in factors_of(space)])


@inline
def stage_state(
    lifted: Space,
    method: Tableau,
    stage: int,
    step: float,
    q0: Floats,
    velocity0: Floats,
    rates: Floats,
    state: Floats,
    q: Floats,
) -> None:
    """Write a stage's (u, ξ) to `state`, and its configuration q₀ Exp(u) to `q`.

    Args:
        q0, velocity0: the start of the step.
        rates: (stages, lifted.nv + nv) the rates (u', ξ') of the earlier stages.
    """
    for i in range(len(state)):
        total = 0.0
        for j in range(stage):
            total += method.weights[stage, j] * rates[j, i]
        state[i] = step * total + (velocity0[i - lifted.nv] if i >= lifted.nv else 0.0)
    integrate(lifted, q0, state, q)


@inline
def chart_rate(space: Space, lifted: Space, u: Floats, velocity: Floats, out: Floats) -> None:
    """out = u' = J_r⁻¹(u) ξ, in the lifted space."""
    for i in range(lifted.nv):
        out[i] = 0.0
    for k in range(len(space.line_v)):
        out[lifted.line_v[k]] = velocity[space.line_v[k]]
    for k in range(len(space.curved)):
        factor, iv = lifted.curved[k, 0], lifted.curved[k, 2]
        twist = twist_at(space.curved[k, 0], velocity, space.curved[k, 2])
        if factor == SO3_TAG:
            so3.set_vector(out, iv, so3.jac_right_inv(so3.vector_at(u, iv), twist[1]))
        else:
            add_twist(factor, out, iv, 1.0, se3.jac_right_inv(twist_at(factor, u, iv), twist))
