"""The arm's obstacle potential, for the shared minimiser.

V = ½ Σ e², where e is how deep a sphere lies within its margin of an obstacle or of another link. Signed distance
keeps it pushing from inside a solid. Its derivative is the momentum map: a wrench on the link, which Ad* carries to
each joint between the two members of the pair.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from ep_planner._jit import Bools, Floats, callback, inner, inner_inline
from ep_planner.geometry.product import Space
from ep_planner.geometry.vectors import Vector, add, cross, dot, rotate, sub, transform_at
from ep_planner.planning.contacts import (
    FORCE,
    FROM_GOAL,
    FROM_START,
    SQUARES,
    TORQUE,
    Lanes,
    Spheres,
    make_lanes,
    may_touch,
    place_bodies,
    press,
    release,
)
from ep_planner.reduction.action import potential_signature
from ep_planner.reduction.bumps import Bumps, add_bumps
from ep_planner.robot.kinematics import BALL, NONE, SLIDE, TURN, Tree
from ep_planner.robot.lanes import LANES, lane_transform


class ArmField(NamedTuple):
    """The potential's data."""

    model: Spheres
    lanes: Lanes
    fade: float  # a sample is fade × phase² from the start, and likewise from the goal: see `contacts.GAIN`
    felt: Bools  # (P,) the pairs that count
    effort: Floats  # (nv,) scratch
    space: Space
    bumps: Bumps  # the forbidden configurations


def make_field(model: Spheres, space: Space, bumps: Bumps, fade: float) -> ArmField:
    felt = np.ones(len(model.pairs), bool)
    return ArmField(model, make_lanes(model), float(fade), felt, np.zeros(space.nv), space, bumps)


_potentials: list[Any] = []


def arm_potential(field: ArmField) -> Any:
    """The compiled potential that takes this kind of data."""
    if not _potentials:
        _potentials.append(callback(potential_signature(numba.typeof(field)), _potential))
    return _potentials[0]


@inner_inline
def _carry(
    tree: Tree, poses: Floats, lane: int, frame: int, other: int, force: Vector, torque: Vector, out: Floats
) -> None:
    """Write the efforts at the joints, for a wrench in root coordinates on `frame` and its reaction on `other`."""
    for v in range(len(out)):
        out[v] = 0.0
    while frame != other:
        following = tree.toward[frame, other]
        joint, frame, sign = max(frame, following), following, 1.0 if following < frame else -1.0
        motion, v = tree.motions[joint], tree.v_index[joint]
        if motion == NONE:
            continue
        T_root_joint = lane_transform(poses[joint], lane)
        moment = sub(torque, cross(T_root_joint[3], force))
        if motion == TURN or motion == SLIDE:  # noqa: SIM109 (numba would search a tuple)
            out[v] += sign * tree.gearing[joint] * dot(T_root_joint[2], moment if motion == TURN else force)
        else:
            for axis in range(3 if motion == BALL else 2):
                out[v + axis] += sign * dot(T_root_joint[axis], moment)


@inner
def _add_contact(field: ArmField, pair: int, lane: int, gradient: Floats, hessian: Floats) -> float:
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
    _carry(model.tree, lanes.poses, lane, model.frames[a], other, force, torque, effort)
    squares = contact[SQUARES]
    for v in range(len(effort)):
        gradient[v] -= effort[v]
        share = effort[v] / squares
        for u in range(len(effort)):
            hessian[v, u] += share * effort[u]
    release(lanes, lane)
    return 0.5 * squares


def _potential(field: ArmField, phases: Floats, q: Floats, value: Floats, gradient: Floats, hessian: Floats) -> None:
    model, lanes = field.model, field.lanes
    add_bumps(field.space, field.bumps, q, value, gradient, hessian)
    for first in range(0, len(q) - model.sweep, LANES - model.sweep):
        count = min(LANES, len(q) - first)
        place_bodies(model, q[first : first + count], lanes)
        for lane in range(count):
            lanes.scalars[FROM_START, lane] = field.fade * phases[first + lane] ** 2
            lanes.scalars[FROM_GOAL, lane] = field.fade * (1.0 - phases[first + lane]) ** 2
        for pair in range(len(model.pairs)):
            if field.felt[pair] and may_touch(model, pair, count, lanes):
                touched = press(model, pair, count, False, lanes)
                for lane in range(count if touched else 0):
                    if touched >> lane & 1:
                        s = first + lane
                        value[s] += _add_contact(field, pair, lane, gradient[s], hessian[s])
