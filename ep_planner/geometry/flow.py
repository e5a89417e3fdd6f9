"""The Euler-Poincaré flow of a left-invariant metric, by the methods of `runge_kutta`.

    M ξ' = ad*_ξ M ξ + σ dV,    g' = g ξ

The flow lives here because a metric's geodesics are the case with no V.
"""

from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, inline, kernel
from ep_planner.errors import InputError
from ep_planner.geometry import se3
from ep_planner.geometry.product import Factor, Space, add_twist, twist_at
from ep_planner.geometry.runge_kutta import Tableau, chart_rate, lifted_space, stage_state, tableau


class Dynamics(NamedTuple):
    """The terms of the equations other than the potential."""

    space: Space
    lifted: Space  # as `lifted_space` gives it
    inertia: Floats  # (nv, nv) M
    mobility: Floats  # (nv, nv) M⁻¹
    sign: float  # σ: +1 for the action K + V of planning, -1 for the K - V of mechanics
    duration: float  # s; a potential's phase is the time over this


class BoundPotential(NamedTuple):
    """A potential callback together with its data (see `reduction.action`)."""

    potential: Any
    data: Any
    needs_hessian: bool = True  # False if it leaves the Hessian out when given no room for it


NO_POTENTIAL = BoundPotential(None, None, False)


class PotentialBuffers(NamedTuple):
    """The inputs and outputs of a potential callback, for a batch of configurations."""

    phases: Floats
    q: Floats
    value: Floats
    gradient: Floats
    hessian: Floats


def make_dynamics(space: Space, inertia: Floats, sign: float = 1.0, duration: float = 1.0) -> Dynamics:
    inertia, mobility = (np.array(matrix, float, order="C") for matrix in (inertia, np.linalg.inv(inertia)))
    return Dynamics(space, lifted_space(space), inertia, mobility, sign, duration)


def check_spheres(dynamics: Dynamics) -> None:
    """Refuse an inertia that depends on which lift stands for a point of a sphere."""
    inertia = dynamics.inertia
    for factor, _, iv in dynamics.space.curved:
        round_ = inertia[iv, iv] * np.eye(2, len(inertia), iv)
        if factor == Factor.S2 and np.abs(inertia[iv : iv + 2] - round_).max() > 1e-10 * inertia.max():
            raise InputError("a sphere's inertia must be the same in both directions, and coupled to nothing else")


def make_buffers(space: Space, field: BoundPotential, count: int) -> PotentialBuffers:
    q, gradient = np.zeros((count, space.nq)), np.zeros((count, space.nv))
    hessian = np.zeros((count if field.needs_hessian else 0, space.nv, space.nv))
    return PotentialBuffers(np.zeros(count), q, np.zeros(count), gradient, hessian)


def flow(
    dynamics: Dynamics,
    order: int,
    start: tuple[Floats, Floats, Floats],
    step: float,
    steps: int,
    field: BoundPotential = NO_POTENTIAL,
) -> tuple[Floats, Floats]:
    """From n starts (times, q, ξ), the configurations (n, steps + 1, nq) and velocities (n, steps + 1, nv).

    All advance together, so that the potential is called on batches.
    """
    space, method = dynamics.space, tableau(order)
    times = np.array(start[0], float)
    q, velocity = np.empty((len(times), steps + 1, space.nq)), np.empty((len(times), steps + 1, space.nv))
    q[:, 0], velocity[:, 0] = start[1:]
    width, buffers = dynamics.lifted.nv + space.nv, make_buffers(space, field, len(times))
    work = np.zeros((len(times), len(method.nodes), width)), np.zeros((len(times), width))
    _flow(dynamics, method, field.potential, field.data, buffers, times, float(step), q, velocity, *work)
    return q, velocity


@inline
def sample_potential(potential: Any, data: Any, buffers: PotentialBuffers) -> None:
    """Fill the buffers' values and gradients, at its phases and configurations."""
    for n in range(len(buffers.value)):
        buffers.value[n] = 0.0
        for v in range(buffers.gradient.shape[1]):
            buffers.gradient[n, v] = 0.0
    if potential is not None:
        potential(data, buffers.phases, buffers.q, buffers.value, buffers.gradient, buffers.hessian)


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


@kernel
def _flow(
    dynamics: Dynamics,
    method: Tableau,
    potential: Any,
    data: Any,
    buffers: PotentialBuffers,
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
                stage_state(lifted, method, s, step, q[n, i], velocity[n, i], stages[n], states[n], buffers.q[n])
                buffers.phases[n] = (times[n] + (i + method.nodes[s]) * step) / dynamics.duration
            sample_potential(potential, data, buffers)
            for n in range(len(q)):
                xi = states[n, lifted.nv :]
                chart_rate(space, lifted, states[n], xi, stages[n, s])
                accelerate(dynamics, xi, buffers.gradient[n], stages[n, s, lifted.nv :])
        for n in range(len(q)):
            stage_state(lifted, method, count, step, q[n, i], velocity[n, i], stages[n], states[n], q[n, i + 1])
            for v in range(space.nv):
                velocity[n, i + 1, v] = states[n, lifted.nv + v]
