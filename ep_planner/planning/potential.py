"""The arm's obstacle potential, for the shared minimiser.

V = ½ Σ e², where e is how deep a sphere lies within its margin of an obstacle or of another link. Signed distance
keeps it pushing from inside a solid. Its derivative is the momentum map: a wrench on the link, which Ad* carries to
each joint between the two members of the pair.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from ep_planner._jit import Bools, Floats, Ints, callback, inner
from ep_planner.geometry.product import Space, difference
from ep_planner.geometry.vectors import add, compose, cross, relative, rotate, transform_at
from ep_planner.planning.contacts import (
    AT_START,
    FORCE,
    FROM_GOAL,
    FROM_START,
    SQUARES,
    TORQUE,
    WANTED,
    Lanes,
    Spheres,
    bound_bodies,
    make_lanes,
    place_bodies,
    release,
)
from ep_planner.planning.encounters import displacement, grown_margin
from ep_planner.planning.pressing import may_touch, press
from ep_planner.planning.rules import NO_RULES, Rules, add_rule_terms
from ep_planner.planning.strain import NO_STRAIN, Strain, add_strain
from ep_planner.planning.traffic import Crossings, no_crossings
from ep_planner.reduction.action import potential_signature
from ep_planner.reduction.bumps import Bumps, add_bumps
from ep_planner.robot.lanes import LANES, carry_wrench, lane_transform, place_lanes, set_lane_transform

VIA_WEIGHT = 30.0  # m² per rad² of a miss


class Demands(NamedTuple):
    """What a request asks of a curve's samples, besides clearance."""

    path: Rules  # of all
    goal: Rules  # of the last
    via_samples: Ints
    via_q: Floats  # (n, nq) where each of those must be


NO_DEMANDS = Demands(NO_RULES, NO_RULES, np.zeros(0, np.int64), np.zeros((0, 0)))


class ArmField(NamedTuple):
    """What V depends on."""

    model: Spheres
    lanes: Lanes
    fade: float  # a sample is fade × phase² from the start, and likewise from the goal: see `contacts.GAIN`
    felt: Bools  # (P,) the pairs that count
    effort: Floats  # (nv,) scratch
    space: Space
    bumps: Bumps  # the forbidden configurations
    demands: Demands
    crossings: Crossings


class Costs(NamedTuple):
    """The potential's data."""

    field: ArmField
    strain: Strain = NO_STRAIN


def make_field(
    model: Spheres,
    space: Space,
    bumps: Bumps,
    fade: float,
    demands: Demands = NO_DEMANDS,
    crossings: Crossings | None = None,
) -> ArmField:
    felt, lanes, crossings = np.ones(len(model.pairs), bool), make_lanes(model), crossings or no_crossings(model)
    return ArmField(model, lanes, float(fade), felt, np.zeros(space.nv), space, bumps, demands, crossings)


_potentials: list[Any] = []


def arm_potential(costs: Costs) -> Any:
    """The compiled potential that takes this kind of data."""
    if not _potentials:
        _potentials.append(callback(potential_signature(numba.typeof(costs)), _potential))
    return _potentials[0]


@inner
def _add_contact(field: ArmField, pair: int, lane: int, weight: float, gradient: Floats, hessian: Floats) -> float:
    """Add one pair's contacts in one lane, as the single residual √(Σ e²). Returns its potential."""
    model, lanes, effort = field.model, field.lanes, field.effort
    a, b, contact = model.pairs[pair, 0], model.pairs[pair, 1], lanes.contacts[lane]
    if b < len(model.frames):
        other, T_root_b = model.frames[b], lane_transform(lanes.poses[model.frames[b]], lane)
    else:
        other, T_root_b = 0, transform_at(model.poses, b - len(model.frames))
    force = rotate(T_root_b, (contact[FORCE], contact[FORCE + 1], contact[FORCE + 2]))
    torque = add(
        rotate(T_root_b, (contact[TORQUE], contact[TORQUE + 1], contact[TORQUE + 2])), cross(T_root_b[3], force)
    )
    carry_wrench(model.tree, lanes.poses, lane, model.frames[a], other, force, torque, effort)
    squares = contact[SQUARES]
    for v in range(len(effort)):
        gradient[v] -= weight * effort[v]
        share = weight * effort[v] / squares
        for u in range(len(effort)):
            hessian[v, u] += share * effort[u]
    release(lanes, lane)
    return 0.5 * weight * squares


@inner
def _add_contacts(
    field: ArmField, begin: int, end: int, count: int, weight: float, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    """For a range of pairs, in the lanes as they are placed."""
    model, lanes = field.model, field.lanes
    for pair in range(begin, end):
        if field.felt[pair] and may_touch(model, pair, count, lanes):
            touched = press(model, pair, count, False, lanes)
            for lane in range(count if touched else 0):
                if touched >> lane & 1:
                    value[lane] += _add_contact(field, pair, lane, weight, gradient[lane], hessian[lane])


@inner
def _ride_with(field: ArmField, mover: int, phases: Floats) -> None:
    """See the placed lanes from a mover, which then stands still, and grow its margins with each lane's time."""
    crossings, lanes, margins = field.crossings, field.lanes, field.model.margins
    course, duration = crossings.courses[mover], crossings.duration[0]
    for lane in range(len(phases)):
        T_seen_mover = compose(lane_transform(lanes.poses[0], lane), displacement(course, duration * phases[lane]))
        for pose in lanes.poses:
            set_lane_transform(pose, lane, relative(T_seen_mover, lane_transform(pose, lane)))
        lanes.scalars[FROM_START, lane] = grown_margin(course, duration * phases[min(lane + 1, len(phases) - 1)])
    for pair in range(crossings.starts[mover], crossings.starts[mover + 1]):
        margins[pair, WANTED] = margins[pair, AT_START] + lanes.scalars[FROM_START, len(phases) - 1]
    bound_bodies(field.model, len(phases), lanes)


@inner
def add_obstacle_terms(
    field: ArmField, phases: Floats, q: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    model, lanes, starts = field.model, field.lanes, field.crossings.starts
    add_bumps(field.space, field.bumps, q, value, gradient, hessian)
    for first in range(0, len(q) - model.sweep, LANES - model.sweep):
        count = min(LANES, len(q) - first)
        place_bodies(model, q[first : first + count], lanes)
        for lane in range(count):
            lanes.scalars[FROM_START, lane] = field.fade * phases[first + lane] ** 2
            lanes.scalars[FROM_GOAL, lane] = field.fade * (1.0 - phases[first + lane]) ** 2
        _add_contacts(field, 0, starts[0], count, 1.0, value[first:], gradient[first:], hessian[first:])
        for mover in range(len(starts) - 1):
            _ride_with(field, mover, phases[first : first + count])
            begin, end, weight = starts[mover], starts[mover + 1], field.crossings.weight[0]
            _add_contacts(field, begin, end, count, weight, value[first:], gradient[first:], hessian[first:])


@inner
def _add_rules(
    field: ArmField, rules: Rules, begin: int, q: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    """For the samples from `begin` on."""
    tree, lanes = field.model.tree, field.lanes
    for first in range(begin, len(q) if len(rules.kinds) else 0, LANES):
        count = min(LANES, len(q) - first)
        place_lanes(tree, q[first : first + count], lanes.scalars[-1], lanes.poses)
        for s in range(first, first + count):
            value[s] += add_rule_terms(tree, rules, lanes.poses, s - first, field.effort, gradient[s], hessian[s])


def _potential(costs: Costs, phases: Floats, q: Floats, value: Floats, gradient: Floats, hessian: Floats) -> None:
    field = costs.field
    if q.shape[1] > field.space.nq:  # the rows are whole states
        add_strain(field.model.tree, field.space, costs.strain, q, value, gradient, hessian)
        return
    demands, miss = field.demands, field.effort
    add_obstacle_terms(field, phases, q, value, gradient, hessian)
    _add_rules(field, demands.path, 0, q, value, gradient, hessian)
    _add_rules(field, demands.goal, len(q) - 1, q, value, gradient, hessian)
    for via, s in enumerate(demands.via_samples):
        difference(field.space, demands.via_q[via], q[s], miss)
        for v in range(len(miss)):
            value[s] += 0.5 * VIA_WEIGHT * miss[v] ** 2
            gradient[s, v] += VIA_WEIGHT * miss[v]
            hessian[s, v, v] += VIA_WEIGHT
