"""The Euler-Poincaré flow of a left-invariant metric, by Munthe-Kaas's Runge-Kutta methods.

    M ξ' = ad*_ξ M ξ + σ dV,    g' = g ξ

A step writes g = g₀ Exp(u) and applies an ordinary tableau to (u, ξ), with u' = J_r⁻¹(u) ξ. That Jacobian is exact,
so the method has the order of its tableau. The flow lives here because a metric's geodesics are the case with no V.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, inline, kernel
from ep_planner.geometry import se3, so3
from ep_planner.geometry.product import SO3_TAG, Factor, Space, add_twist, factors_of, integrate, make_space, twist_at


class Dynamics(NamedTuple):
    """The equations, but for the potential."""

    space: Space
    lifted: Space  # SO(3) for each sphere: a product of horizontal steps is not horizontal
    inertia: Floats  # (nv, nv) M
    mobility: Floats  # (nv, nv) M⁻¹
    sign: float  # σ: +1 for the action K + V of planning, -1 for the K - V of mechanics
    duration: float  # s; a potential's phase is the time over this


class Probe(NamedTuple):
    """The arguments of a potential (see `reduction.action`), for one sample."""

    phases: Floats
    q: Floats
    value: Floats
    gradient: Floats
    hessian: Floats


class Tableau(NamedTuple):
    weights: Floats  # (stages + 1, stages): Butcher's A, then b
    nodes: Floats  # (stages,)


def make_dynamics(space: Space, inertia: Floats, sign: float = 1.0, duration: float = 1.0) -> Dynamics:
    lifted = make_space([Factor.SO3 if factor == Factor.S2 else factor for factor in factors_of(space)])
    inertia, mobility = (np.array(matrix, float, order="C") for matrix in (inertia, np.linalg.inv(inertia)))
    return Dynamics(space, lifted, inertia, mobility, sign, duration)


def make_probe(space: Space, hessians: int = 1) -> Probe:
    """`hessians` may be 0 for a potential that leaves them out when given no room."""
    nv = space.nv
    return Probe(np.zeros(1), np.zeros((1, space.nq)), np.zeros(1), np.zeros((1, nv)), np.zeros((hessians, nv, nv)))


@cache
def tableau(order: int) -> Tableau:
    """The classical method of order 4, or Dormand and Prince's of order 8."""
    if order == 4:
        weights = np.vstack([np.diag([0.5, 0.5, 1.0], -1), [1 / 6, 1 / 3, 1 / 3, 1 / 6]])
    else:
        from scipy.integrate import DOP853  # slow to import, and the planner does not need it

        weights = np.vstack([DOP853.A, DOP853.B])
    return Tableau(np.array(weights, order="C"), weights[:-1].sum(axis=1))


def flow(
    dynamics: Dynamics,
    order: int,
    start: tuple[Floats, Floats, Floats],
    step: float,
    steps: int,
    field: tuple[Any, Any, Probe] | None = None,
) -> tuple[Floats, Floats]:
    """From n starts (times, q, ξ), the configurations (n, steps + 1, nq) and velocities (n, steps + 1, nv).

    `field` is a potential, its data and a probe for it; None gives geodesics.
    """
    space, method = dynamics.space, tableau(order)
    times = np.array(start[0], float)
    q, velocity = np.empty((len(times), steps + 1, space.nq)), np.empty((len(times), steps + 1, space.nv))
    q[:, 0], velocity[:, 0] = start[1:]
    potential, data, probe = field or (None, None, make_probe(space))
    stages = np.zeros((len(method.nodes), dynamics.lifted.nv + space.nv))
    _flow(dynamics, method, potential, data, probe, times, float(step), q, velocity, stages, np.zeros_like(stages[:2]))
    return q, velocity


@inline
def sample_potential(potential: Any, data: Any, probe: Probe, phase: float) -> None:
    """Fill the probe's value and gradient at its configuration."""
    probe.phases[0], probe.value[0] = phase, 0.0
    for i in range(probe.gradient.shape[1]):
        probe.gradient[0, i] = 0.0
    if potential is not None:
        potential(data, probe.phases, probe.q, probe.value, probe.gradient, probe.hessian)


@inline
def multiply_into(matrix: Floats, weight: float, vector: Floats, out: Floats) -> None:
    """out = weight × matrix × vector."""
    for i in range(len(matrix)):
        total = 0.0
        for j in range(len(matrix)):
            total += matrix[i, j] * vector[j]
        out[i] = weight * total


@inline
def accelerate(dynamics: Dynamics, velocity: Floats, force: Floats, out: Floats) -> None:
    """out = ξ'. `force` arrives as dV, and is overwritten. On a sphere, ad* is vertical and drops out."""
    curved = dynamics.space.curved
    multiply_into(dynamics.inertia, 1.0, velocity, out)
    for k in range(len(curved)):
        factor, iv = curved[k, 0], curved[k, 2]
        gyroscopic = se3.ad_dual(twist_at(factor, velocity, iv), twist_at(factor, out, iv))
        add_twist(factor, force, iv, dynamics.sign, gyroscopic)
    multiply_into(dynamics.mobility, dynamics.sign, force, out)


@inline
def _chart_rate(space: Space, lifted: Space, u: Floats, velocity: Floats, out: Floats) -> None:
    """out = J_r⁻¹(u) ξ, in the lifted space."""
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


@inline
def _combine(weights: Floats, stages: Floats, count: int, step: float, base: Floats, out: Floats) -> None:
    """out = base + step × the weighted sum of the first `count` stages."""
    for i in range(len(out)):
        total = 0.0
        for j in range(count):
            total += weights[j] * stages[j, i]
        out[i] = base[i] + step * total


@kernel
def _flow(
    dynamics: Dynamics,
    method: Tableau,
    potential: Any,
    data: Any,
    probe: Probe,
    times: Floats,
    step: float,
    q: Floats,
    velocity: Floats,
    stages: Floats,
    states: Floats,
) -> None:
    """Each row of `stages` is a rate (u', ξ'); `states` holds (u, ξ) at a step's start and at one of its stages."""
    space, lifted, count = dynamics.space, dynamics.lifted, len(stages)
    base, state = states[0], states[1]
    u, xi = state[: lifted.nv], state[lifted.nv :]
    for n in range(len(q)):
        for i in range(q.shape[1] - 1):
            for v in range(space.nv):
                base[lifted.nv + v] = velocity[n, i, v]
            for s in range(count):
                _combine(method.weights[s], stages, s, step, base, state)
                integrate(lifted, q[n, i], u, probe.q[0])
                sample_potential(potential, data, probe, (times[n] + (i + method.nodes[s]) * step) / dynamics.duration)
                _chart_rate(space, lifted, u, xi, stages[s])
                accelerate(dynamics, xi, probe.gradient[0], stages[s, lifted.nv :])
            _combine(method.weights[count], stages, count, step, base, state)
            integrate(lifted, q[n, i], u, q[n, i + 1])
            for v in range(space.nv):
                velocity[n, i + 1, v] = xi[v]
