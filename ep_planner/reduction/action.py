"""The discrete reduced action, its value at a curve, and its quadratic model there.

Over a phase from 0 to 1, for a spline through control points on a product of groups:

    A = Σ_k ½ w_k ∫ |ξ^(k)|² + w_V ∫ V   (+ log T + the limits' barriers + the ∫ L of `states`, when timed)

The paper's problem over a time T is degree 1, w_0 = 1/T and w_V = T. The first and last `degree` control points
are fixed, which pins the ends and, for a cubic, their velocity and acceleration.

A potential is a `_jit.callback` of `potential_signature(type of its data)`:

    potential(data, phases (S,), q (S, nq), value (S,), gradient (S, nv), hessian (S, nv, nv)) -> None

It adds to the three outputs, which arrive zeroed. Derivatives are by δ in q Exp(δ). The Hessian is symmetric and may
be approximate or indefinite. Where both the value and the gradient are zero, it is passed over.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ep_planner._jit import Floats, by_reference, inline, kernel, simd
from ep_planner._jit.arrays import clear, copy
from ep_planner._jit.simd import LANES, padded
from ep_planner.geometry.product import Space, integrate
from ep_planner.reduction.banded import add_block, add_column, add_entry, make_band
from ep_planner.reduction.kinetic import kinetic_action, pull_back, set_stiffness, take_rates
from ep_planner.reduction.rates import Timing, add_limit_terms, add_range_terms, limit_action, range_action
from ep_planner.reduction.rigid_motion import (
    RigidBodies,
    add_norm_limit_terms,
    add_twist_terms,
    norm_limit_action,
    twist_action,
)
from ep_planner.reduction.spline import Grid, take_steps
from ep_planner.reduction.states import States, add_state_terms


def potential_signature(data_type: Any = types.float64[::1]) -> Any:
    vector, matrix = types.float64[::1], types.float64[:, ::1]
    return types.void(data_type, vector, matrix, vector, matrix, types.float64[:, :, ::1])


@by_reference
class Action(NamedTuple):
    space: Space
    grid: Grid
    metric: Floats  # (nv, nv), left-invariant
    kinetic_weights: Floats  # (degree,) w_k
    potential_weight: float
    timing: Timing
    free_end: bool = False  # whether the last fixed points move as one, held only by the potential
    rigid: RigidBodies | None = None  # with None, their terms are not even compiled


def untimed() -> Timing:
    return Timing(np.zeros((0, 0)), np.zeros(0), np.zeros(0), np.zeros((0, 2, 0)))


@by_reference
class Curve(NamedTuple):
    """Control points, and what the action derives from them. A width is nv, padded to whole lanes."""

    points: Floats  # (points, nq)
    steps: Floats  # (points - 1, width)
    rates: Floats  # (degree, points - 1, width), as are the next three
    momenta: Floats
    ratios: Floats
    slacks: Floats


@by_reference
class Field(NamedTuple):
    """The potential at the samples."""

    q: Floats
    value: Floats
    gradient: Floats
    hessian: Floats


@by_reference
class QuadraticModel(NamedTuple):
    """The action to second order, in the control points and log T."""

    stiffness: Floats  # (points, degree + 1) the kinetic part, which never changes: see `take_stiffness`
    hessian: Floats  # a band matrix with a block for each point
    diagonals: Floats  # (points, degree + 1, width) the limits' part of its blocks
    gradient: Floats  # (points, width), as are the next three
    force: Floats  # the potential's part of the gradient
    coupling: Floats  # the mixed derivative with log T
    covectors: Floats  # scratch
    multipliers: Floats  # shaped as the rates, as are the momenta
    momenta: Floats
    tangent: Floats  # (width,) scratch


def make_curve(points: int, nq: int, nv: int, degree: int) -> Curve:
    derived = simd.aligned_zeros((4, degree, points - 1, padded(nv)))
    return Curve(np.zeros((points, nq)), simd.aligned_zeros(derived.shape[2:]), *derived)


def make_field(count: int, nq: int, nv: int) -> Field:
    return Field(np.zeros((count, nq)), np.zeros(count), np.zeros((count, nv)), np.zeros((count, nv, nv)))


def make_model(points: int, nv: int, degree: int) -> QuadraticModel:
    zeros, width = simd.aligned_zeros, padded(nv)
    stiffness, diagonals = zeros((points, degree + 1)), zeros((points, degree + 1, width))
    gradient, force, coupling, covectors = zeros((4, points, width))
    multipliers, momenta = zeros((2, degree, points - 1, width))
    hessian = zeros(make_band(points, nv, degree + 1).shape)
    vectors = gradient, force, coupling, covectors
    return QuadraticModel(stiffness, hessian, diagonals, *vectors, multipliers, momenta, zeros((width,)))


@inline
def is_timed(action: Action) -> bool:
    return len(action.timing.limits) > 0


@inline
def _rigid_action(rigid: RigidBodies | None, curve: Curve, duration: float, barrier: float) -> float:
    if rigid is None:
        return 0.0
    limits = norm_limit_action(rigid, curve.rates, duration, barrier, curve.slacks)
    return limits + twist_action(rigid, curve.points, curve.steps)


@inline
def _add_rigid_terms(
    rigid: RigidBodies | None, grid: Grid, curve: Curve, duration: float, barrier: float, model: QuadraticModel
) -> tuple[float, float]:
    if rigid is None:
        return 0.0, 0.0
    add_twist_terms(rigid, curve.points, curve.steps, model.gradient, model.hessian)
    return add_norm_limit_terms(
        rigid,
        grid,
        duration,
        barrier,
        curve.rates,
        curve.slacks,
        model.multipliers,
        model.momenta,
        model.hessian,
        model.coupling,
    )


@kernel
def _fit_lead(space: Space, lead: Floats, end: int, way: int, duration: float, tangent: Floats, points: Floats) -> None:
    """Place the control points next to the one at an `end`, counting inwards by `way`."""
    for i in range(1, len(lead)):
        for v in range(space.nv):
            tangent[v] = duration * (lead[i, 0, v] + duration * lead[i, 1, v])
        integrate(space, points[end], tangent, points[end + way * i])


@kernel
def motion_action(action: Action, curve: Curve, duration: float, barrier: float, tangent: Floats) -> float:
    """The action but for V and L. Fills `curve` from its points, after fitting the lead to `duration`."""
    space, timing = action.space, action.timing
    _fit_lead(space, timing.lead, 0, 1, duration, tangent, curve.points)
    _fit_lead(space, timing.tail, len(curve.points) - 1, -1, duration, tangent, curve.points)
    take_steps(space, curve.points, curve.steps)
    take_rates(action.grid, curve.steps, curve.rates)
    total = kinetic_action(action.grid, action.metric, action.kinetic_weights, curve.rates, curve.momenta)
    if is_timed(action):
        total += math.log(duration) + range_action(space, timing, curve.points)
        total += limit_action(timing, curve.rates, duration, barrier, curve.ratios, curve.slacks)
        total += _rigid_action(action.rigid, curve, duration, barrier)
    return total


@kernel
def _add_potential_terms(action: Action, field: Field, softness: float, model: QuadraticModel) -> None:
    samples = action.grid.samples
    for s in range(len(samples.phases)):
        felt = field.value[s] != 0.0
        for v in range(0, action.space.nv, LANES):
            felt |= simd.bits(simd.load_clipped(field.gradient, s, v) != 0.0) != 0
        if not felt:
            continue
        first = samples.first[s]
        for a in range(action.grid.degree + 1):
            weight = softness * action.potential_weight * samples.weights[s] * samples.basis[s, a]
            for v in range(0, action.space.nv, LANES):
                simd.add_to(weight * simd.load_clipped(field.gradient, s, v), model.force, first + a, v)
            for b in range(a + 1):
                add_block(model.hessian, first + a, first + b, weight * samples.basis[s, b], field.hessian[s])


@inline
def _add_diagonals(nv: int, diagonals: Floats, band: Floats) -> None:
    for j in range(len(diagonals)):
        for d in range(diagonals.shape[1]):
            for v in range(nv):
                add_entry(band, j + d, v, j, v, diagonals[j, d, v])


@kernel
def _follow_lead(
    lead: Floats, end: int, way: int, duration: float, model: QuadraticModel, slope: float, curvature: float
) -> tuple[float, float]:
    """Fold into the terms in log T the control points that move with it, to keep a moving end's rates."""
    nv = lead.shape[2]
    for k in range(1, len(lead)):
        for v in range(nv):
            i, shift = end + way * k, duration * (lead[k, 0, v] + 2.0 * duration * lead[k, 1, v])
            if shift != 0.0:
                slope += shift * model.gradient[i, v]
                curvature += shift * model.coupling[i, v]
                add_column(model.hessian, nv, i, v, shift, model.coupling)
                curvature += shift * model.coupling[i, v]
    return slope, curvature


@kernel
def build_model(
    action: Action,
    curve: Curve,
    field: Field,
    states: States,
    duration: float,
    barrier: float,
    softness: float,
    damping: float,
    model: QuadraticModel,
) -> tuple[float, float]:
    """Fill `model`, with the stiffness taken 1 + `damping` times. Returns the slope and curvature in log T.

    `curve`, `field` and `states` must have been filled for these points.
    """
    set_stiffness(action.metric, model.stiffness, 1.0 + damping, model.hessian)
    clear(model.force)
    clear(model.coupling)
    clear(model.diagonals)
    _add_potential_terms(action, field, softness, model)
    copy(model.force, model.gradient)
    copy(curve.momenta, model.momenta)
    slope, curvature = add_limit_terms(
        action.grid,
        action.timing,
        duration,
        barrier,
        curve.ratios,
        curve.slacks,
        model.multipliers,
        model.momenta,
        model.diagonals,
        model.coupling,
    )
    of_bodies = _add_rigid_terms(action.rigid, action.grid, curve, duration, barrier, model)
    slope, curvature = slope + of_bodies[0], curvature + of_bodies[1]
    pull_back(action.space, action.grid, curve.steps, model.momenta, model.covectors, model.gradient)
    if not is_timed(action):
        return 0.0, 1.0
    _add_diagonals(action.space.nv, model.diagonals, model.hessian)
    add_range_terms(action.space, action.timing, curve.points, model.gradient, model.hessian)
    more = add_state_terms(states, duration, model.gradient, model.hessian, model.coupling)
    slope, curvature = slope + more[0] + 1.0, curvature + more[1] + 1.0
    slope, curvature = _follow_lead(action.timing.lead, 0, 1, duration, model, slope, curvature)
    return _follow_lead(action.timing.tail, len(curve.points) - 1, -1, duration, model, slope, curvature)
