"""The covariant force law, M (v' + Γ(v, v)) = F - dV - R_v, by the classical Runge-Kutta method of order four."""

import math
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, inner, kernel
from ep_planner.dynamics.articulated import Factors, factorise, make_factors, solve
from ep_planner.dynamics.inputs import (
    DISSIPATED,
    DIVERGED,
    DONE,
    DRIVEN,
    NOISY,
    SINGULAR,
    Inputs,
    ask,
    begin_step,
)
from ep_planner.dynamics.mechanism import Mechanism, Terms, joint_terms, make_terms
from ep_planner.geometry import so3
from ep_planner.robot.kinematics import BALL, NONE, Tree
from ep_planner.robot.newton_euler import joint_forces
from ep_planner.robot.spatial import joint_twist

_NODES, _WEIGHTS = (0.0, 0.5, 0.5, 1.0), (1 / 6, 1 / 3, 1 / 3, 1 / 6)


class Stages(NamedTuple):
    terms: Terms
    factors: Factors
    q_rate: Floats  # (nq,)
    v_rate: Floats
    zero: Floats


def make_stages(mechanism: Mechanism) -> Stages:
    nq, nv = mechanism.space.nq, mechanism.space.nv
    return Stages(make_terms(mechanism), make_factors(mechanism.tree, nv), np.zeros(nq), *np.zeros((2, nv)))


@inner
def _normalise(tree: Tree, q: Floats) -> None:
    for frame in range(len(tree.parents)):
        if tree.motions[frame] >= BALL:
            so3.set_quaternion(q, tree.q_index[frame], so3.normalise(so3.quaternion_at(q, tree.q_index[frame])))


@inner
def _position_rates(tree: Tree, q: Floats, v: Floats, out: Floats) -> None:
    """The rates of the numbers in q. A quaternion's is linear in it, whatever its length."""
    for frame in range(len(tree.parents)):
        motion, i = tree.motions[frame], tree.q_index[frame]
        if motion >= BALL:
            x, y, z = joint_twist(motion, 1.0, v, tree.v_index[frame])[1]
            so3.set_quaternion(out, i, so3.multiply(so3.quaternion_at(q, i), (0.5 * x, 0.5 * y, 0.5 * z, 0.0)))
        elif motion != NONE:
            out[i] = v[tree.v_index[frame]]


@inner
def _rates(mechanism: Mechanism, inputs: Inputs, callback: Any, time: float, stages: Stages) -> int:
    """The rates of the state in `inputs`."""
    tree, terms, a = mechanism.tree, stages.terms, stages.v_rate
    _position_rates(tree, inputs.q, inputs.v, stages.q_rate)
    _normalise(tree, inputs.q)
    status = ask(inputs, callback, time)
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


@inner
def _add_scaled(start: Floats, time: float, rate: Floats, out: Floats) -> bool:
    """Returns whether the result is finite."""
    size = 0.0
    for i in range(len(out)):
        out[i] = start[i] + time * rate[i]
        size += out[i] * out[i]
    return size < math.inf


@kernel
def runge_kutta_flow(
    mechanism: Mechanism, inputs: Inputs, callback: Any, h: float, q: Floats, v: Floats, work: Floats, stages: Stages
) -> int:
    """Fill each row of q, v and `work` after the first. On failure, `inputs.step` says where."""
    for n in range(len(q) - 1):
        begin_step(inputs, n, q, v)
        for stage in range(4):
            ahead, share = _NODES[stage] * h, _WEIGHTS[stage] * h
            _add_scaled(q[n], ahead, stages.q_rate, inputs.q)
            _add_scaled(v[n], ahead, stages.v_rate, inputs.v)
            status = _rates(mechanism, inputs, callback, n * h + ahead, stages)
            if status != DONE:
                return status
            _add_scaled(q[n + 1], share, stages.q_rate, q[n + 1])
            if not _add_scaled(v[n + 1], share, stages.v_rate, v[n + 1]):
                return DIVERGED
            for i in range(v.shape[1]):
                work[n + 1, DRIVEN] += share * inputs.v[i] * inputs.drive[i]
                work[n + 1, DISSIPATED] -= share * inputs.v[i] * stages.terms.friction[i]
                work[n + 1, NOISY] += share * inputs.v[i] * inputs.noise[n, i]
        _normalise(mechanism.tree, q[n + 1])
    return DONE
