"""The covariant force law, M (v' + Γ(v, v)) = F - dV - R_v, by the Runge-Kutta method of order four."""

import math
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, kernel
from ep_planner.dynamics.articulated import MassFactorisation, factorise, make_factors, solve
from ep_planner.dynamics.inputs import (
    DISSIPATED,
    DIVERGED,
    DONE,
    DRIVEN,
    NOISY,
    SINGULAR,
    Inputs,
    begin_step,
    copy,
    update_inputs,
)
from ep_planner.dynamics.mechanism import LagrangianTerms, Mechanism, joint_terms, make_terms
from ep_planner.geometry.product import Space
from ep_planner.geometry.runge_kutta import Tableau, chart_rate, lifted_space, stage_state, tableau
from ep_planner.robot.newton_euler import joint_forces


class Stages(NamedTuple):
    """The Runge-Kutta method, and its scratch."""

    method: Tableau
    lifted: Space
    rates: Floats  # (stages, lifted.nv + nv) u' and v' of each stage
    state: Floats  # (lifted.nv + nv,) u and v of the stage at hand
    terms: LagrangianTerms
    factors: MassFactorisation
    zero: Floats


def make_stages(mechanism: Mechanism) -> Stages:
    method, lifted, nv = tableau(4), lifted_space(mechanism.space), mechanism.space.nv
    rates, state = np.zeros((len(method.nodes), lifted.nv + nv)), np.zeros(lifted.nv + nv)
    return Stages(method, lifted, rates, state, make_terms(mechanism), make_factors(mechanism.tree, nv), np.zeros(nv))


@kernel
def _acceleration(mechanism: Mechanism, inputs: Inputs, callback: Any, time: float, stages: Stages, a: Floats) -> int:
    """Write v' at the state in `inputs` to `a`."""
    tree, terms = mechanism.tree, stages.terms
    status = update_inputs(inputs, callback, time)
    if status != DONE:
        return status
    if not factorise(tree, mechanism.inertias, inputs.q, stages.factors):
        return DIVERGED if time else SINGULAR
    joint_forces(tree, mechanism.inertias, inputs.v, stages.zero, mechanism.gravity, stages.factors.work, a)
    joint_terms(mechanism, inputs.q, inputs.v, terms)
    for i in range(len(a)):
        a[i] = inputs.drive[i] + inputs.noise[inputs.step[0], i] + terms.elastic[i] - terms.friction[i] - a[i]
    solve(tree, stages.factors, a)
    return DONE


@kernel
def _is_finite(v: Floats) -> bool:
    size = 0.0
    for i in range(len(v)):
        size += v[i] * v[i]
    return size < math.inf


@kernel
def runge_kutta_flow(
    mechanism: Mechanism, inputs: Inputs, callback: Any, h: float, q: Floats, v: Floats, work: Floats, stages: Stages
) -> int:
    """Fill each row of q, v and `work` after the first. On failure, `inputs.step` says where."""
    method, lifted, state, count = stages.method, stages.lifted, stages.state, len(stages.method.nodes)
    for n in range(len(q) - 1):
        begin_step(inputs, n, q, v)
        for s in range(count):
            stage_state(lifted, method, s, h, q[n], v[n], stages.rates, state, inputs.q)
            copy(state[lifted.nv :], inputs.v)
            chart_rate(mechanism.space, lifted, state, inputs.v, stages.rates[s])
            a, share = stages.rates[s, lifted.nv :], method.weights[count, s] * h
            status = _acceleration(mechanism, inputs, callback, n * h + method.nodes[s] * h, stages, a)
            if status != DONE:
                return status
            if not _is_finite(a):
                return DIVERGED
            for i in range(v.shape[1]):
                work[n + 1, DRIVEN] += share * inputs.v[i] * inputs.drive[i]
                work[n + 1, DISSIPATED] -= share * inputs.v[i] * stages.terms.friction[i]
                work[n + 1, NOISY] += share * inputs.v[i] * inputs.noise[n, i]
        stage_state(lifted, method, count, h, q[n], v[n], stages.rates, state, q[n + 1])
        copy(state[lifted.nv :], v[n + 1])
    return DONE
