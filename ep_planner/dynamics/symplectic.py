"""The variational midpoint rule on the product of the joints' groups.

    L(q₀, q₁) = h L(q₀ Exp(d / 2), d / h),    d = Log(q₀⁻¹ q₁),    p₀ = -∂L/∂q₀ - F₀,    p₁ = ∂L/∂q₁ + F₁

It is symplectic and of second order. Each pass towards d solves with M + h R_vv / 2 + h² k / 4, so it takes time
linear in the number of joints, and neither stiff springs nor heavy damping limit the step.
"""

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
from ep_planner.dynamics.mechanism import MOMENTUM, LagrangianTerms, Mechanism, joint_terms, make_terms, rigid_terms
from ep_planner.geometry import so3
from ep_planner.geometry.product import integrate
from ep_planner.geometry.vectors import add, add_scaled, cross, norm, scale, sub
from ep_planner.robot.kinematics import BALL, Tree
from ep_planner.robot.newton_euler import WRENCH
from ep_planner.robot.spatial import freedoms, joint_twist, vector_in

MOST_PASSES = 100
SETTLED = 1e-12  # the velocity's last correction, relative to it; the momentum is corrected to the next order
STALLED = 1e-7  # a correction that may be rounding, if it no longer shrinks
SLOWEST = 1e-3  # rad/s or m/s, below which those two are absolute
_PASSES_PER_FACTOR = 4


class Stepper(NamedTuple):
    """Scratch for `midpoint_step`. Its arrays are (nv,)."""

    terms: LagrangianTerms
    factors: MassFactorisation
    settled: float
    rate: Floats  # d / h
    force: Floats  # all but `terms.rigid`
    leaving: Floats
    arriving: Floats
    change: Floats


def make_stepper(mechanism: Mechanism, settled: float = SETTLED) -> Stepper:
    nv = mechanism.space.nv
    return Stepper(make_terms(mechanism), make_factors(mechanism.tree, nv), settled, *np.zeros((5, nv)))


@kernel
def _end_momenta(tree: Tree, h: float, stepper: Stepper) -> None:
    """The momenta with which a step leaves and arrives, from the terms at its middle."""
    terms = stepper.terms
    for i in range(len(stepper.rate)):
        kick = 0.5 * h * (terms.rigid[i] + stepper.force[i])
        stepper.leaving[i], stepper.arriving[i] = terms.momentum[i] - kick, terms.momentum[i] + kick
    for frame in range(len(tree.parents)):
        motion, i = tree.motions[frame], tree.v_index[frame]
        if motion >= BALL:  # each end sees the middle from a frame that is turned against it
            d, spin = scale(h, joint_twist(motion, 1.0, stepper.rate, i)[1]), vector_in(terms.work, frame, MOMENTUM + 1)
            torque = add(vector_in(terms.work, frame, WRENCH + 1), joint_twist(motion, 1.0, stepper.force, i)[1])
            angle, once = norm(d), cross(d, spin)
            skew = scale(0.5 * h * math.tan(0.25 * angle) / angle if angle > 0.0 else 0.0, cross(d, torque))
            both = sub(scale(so3.inverse_coefficient(angle * angle), cross(d, once)), skew)
            leaving, arriving = add_scaled(both, 0.5, once), add_scaled(both, -0.5, once)
            for k in range(freedoms(motion)):
                stepper.leaving[i + k] += leaving[k]
                stepper.arriving[i + k] += arriving[k]


@kernel
def _move(mechanism: Mechanism, q: Floats, time: float, stepper: Stepper, out: Floats) -> None:
    for i in range(len(stepper.rate)):
        stepper.change[i] = time * stepper.rate[i]
    integrate(mechanism.space, q, stepper.change, out)


@kernel
def midpoint_step(
    mechanism: Mechanism, inputs: Inputs, callback: Any, h: float, q: Floats, p: Floats, stepper: Stepper
) -> int:
    """Advance q and p by step `inputs.step`. `inputs.v` is a guess of M⁻¹ p at the middle, and is left as found."""
    terms, factors, rate, change = stepper.terms, stepper.factors, stepper.rate, stepper.change
    noise, previous = inputs.noise[inputs.step[0]], math.inf
    for attempt in range(MOST_PASSES):
        for i in range(len(p)):
            rate[i] = inputs.v[i] - inputs.velocity_offset[i]
        _move(mechanism, q, 0.5 * h, stepper, inputs.q)
        rigid_terms(mechanism, inputs.q, inputs.v, terms)
        joint_terms(mechanism, inputs.q, rate, terms)
        copy(terms.momentum, inputs.p)
        status = update_inputs(inputs, callback, (inputs.step[0] + 0.5) * h)
        if status != DONE:
            return status
        for i in range(len(p)):
            stepper.force[i] = terms.elastic[i] - terms.friction[i] + inputs.drive[i] + inputs.coupling[i] + noise[i]
            factors.extra[i] = 0.5 * h * (terms.damping[i] + 0.5 * h * mechanism.joints[0, i])
        _end_momenta(mechanism.tree, h, stepper)
        if not attempt % _PASSES_PER_FACTOR and not factorise(mechanism.tree, mechanism.inertias, inputs.q, factors):
            return DIVERGED if attempt else SINGULAR
        for i in range(len(p)):
            change[i] = p[i] - stepper.leaving[i]
        solve(mechanism.tree, factors, change)
        error, size = 0.0, SLOWEST
        for i in range(len(p)):
            inputs.v[i] += change[i]
            error, size = error + abs(inputs.v[i] - inputs.velocity_offset[i] - rate[i]), size + abs(rate[i])
        if error <= stepper.settled * size < math.inf or previous <= error <= STALLED * size < math.inf:
            for i in range(len(p)):
                p[i] += stepper.arriving[i] - stepper.leaving[i]
            _move(mechanism, q, h, stepper, q)
            return DONE
        previous = error
    return DIVERGED


@kernel
def midpoint_flow(
    mechanism: Mechanism, inputs: Inputs, callback: Any, h: float, q: Floats, p: Floats, work: Floats, stepper: Stepper
) -> int:
    """Fill each row of q, p and `work` after the first. On failure, `inputs.step` says where."""
    for n in range(len(q) - 1):
        begin_step(inputs, n, q, p)
        status = midpoint_step(mechanism, inputs, callback, h, q[n + 1], p[n + 1], stepper)
        if status != DONE:
            return status
        for i in range(p.shape[1]):
            work[n + 1, DRIVEN] += h * stepper.rate[i] * inputs.drive[i]
            work[n + 1, DISSIPATED] -= h * stepper.rate[i] * stepper.terms.friction[i]
            work[n + 1, NOISY] += h * stepper.rate[i] * inputs.noise[n, i]
    return DONE
