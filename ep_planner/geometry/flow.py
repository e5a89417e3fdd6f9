"""The Euler-Poincaré flow of a left-invariant metric, by Munthe-Kaas's Runge-Kutta methods.

    M ξ' = ad*_ξ M ξ + σ dV,    g' = g ξ

A step writes g = g₀ Exp(u) and applies an ordinary tableau to (u, ξ), with u' = J_r⁻¹(u) ξ. That Jacobian is exact,
so the method has the order of its tableau. The flow lives here because a metric's geodesics are the case with no V.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, inline, inner_inline, kernel
from ep_planner.errors import InputError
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


class Field(NamedTuple):
    """A potential and its data (see `reduction.action`)."""

    potential: Any
    data: Any
    needs_hessian: bool = True  # False if it leaves the Hessian out when given no room for it


NO_FIELD = Field(None, None, False)


class Probe(NamedTuple):
    """A potential's other arguments."""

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


def check_spheres(dynamics: Dynamics) -> None:
    """Refuse an inertia that depends on which lift stands for a point of a sphere."""
    inertia = dynamics.inertia
    for factor, _, iv in dynamics.space.curved:
        round_ = inertia[iv, iv] * np.eye(2, len(inertia), iv)
        if factor == Factor.S2 and np.abs(inertia[iv : iv + 2] - round_).max() > 1e-10 * inertia.max():
            raise InputError("a sphere's inertia must be the same in both directions, and coupled to nothing else")


def make_probe(space: Space, field: Field, count: int) -> Probe:
    q, gradient = np.zeros((count, space.nq)), np.zeros((count, space.nv))
    hessian = np.zeros((count if field.needs_hessian else 0, space.nv, space.nv))
    return Probe(np.zeros(count), q, np.zeros(count), gradient, hessian)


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
    field: Field = NO_FIELD,
) -> tuple[Floats, Floats]:
    """From n starts (times, q, ξ), the configurations (n, steps + 1, nq) and velocities (n, steps + 1, nv).

    All advance together, so that the potential is called on batches.
    """
    space, method = dynamics.space, tableau(order)
    times = np.array(start[0], float)
    q, velocity = np.empty((len(times), steps + 1, space.nq)), np.empty((len(times), steps + 1, space.nv))
    q[:, 0], velocity[:, 0] = start[1:]
    width, probe = dynamics.lifted.nv + space.nv, make_probe(space, field, len(times))
    work = np.zeros((len(times), len(method.nodes), width)), np.zeros((len(times), width))
    _flow(dynamics, method, field.potential, field.data, probe, times, float(step), q, velocity, *work)
    return q, velocity


@inline
def sample_potential(potential: Any, data: Any, probe: Probe) -> None:
    """Fill the probe's values and gradients, at its phases and configurations."""
    for n in range(len(probe.value)):
        probe.value[n] = 0.0
        for v in range(probe.gradient.shape[1]):
            probe.gradient[n, v] = 0.0
    if potential is not None:
        potential(data, probe.phases, probe.q, probe.value, probe.gradient, probe.hessian)


@inner_inline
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


@inner_inline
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


@inner_inline
def _combine(weights: Floats, stages: Floats, count: int, step: float, velocity: Floats, out: Floats) -> None:
    """out = (0, velocity) + step × the weighted sum of the first `count` stages."""
    chart = len(out) - len(velocity)
    for i in range(len(out)):
        total = 0.0
        for j in range(count):
            total += weights[j] * stages[j, i]
        out[i] = step * total + (velocity[i - chart] if i >= chart else 0.0)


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
    """For each start, `stages` holds the rates (u', ξ') of one step, and `states` the (u, ξ) of the stage at hand."""
    space, lifted, count = dynamics.space, dynamics.lifted, len(method.nodes)
    for i in range(q.shape[1] - 1):
        for s in range(count):
            for n in range(len(q)):
                _combine(method.weights[s], stages[n], s, step, velocity[n, i], states[n])
                integrate(lifted, q[n, i], states[n], probe.q[n])
                probe.phases[n] = (times[n] + (i + method.nodes[s]) * step) / dynamics.duration
            sample_potential(potential, data, probe)
            for n in range(len(q)):
                xi = states[n, lifted.nv :]
                _chart_rate(space, lifted, states[n], xi, stages[n, s])
                accelerate(dynamics, xi, probe.gradient[n], stages[n, s, lifted.nv :])
        for n in range(len(q)):
            _combine(method.weights[count], stages[n], count, step, velocity[n, i], states[n])
            integrate(lifted, q[n, i], states[n], q[n, i + 1])
            for v in range(space.nv):
                velocity[n, i + 1, v] = states[n, lifted.nv + v]
