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
from ep_planner.planning.constraints.pose import NO_POSE_CONSTRAINTS, PoseConstraints
from ep_planner.planning.costs.pose import add_pose_terms
from ep_planner.planning.costs.sphere_collision import find_contacts, may_touch
from ep_planner.planning.costs.sphere_model import (
    AT_START,
    FORCE,
    FROM_GOAL,
    FROM_START,
    SQUARES,
    TORQUE,
    WANTED,
    SphereBatch,
    SphereModel,
    bound_bodies,
    clear_contact,
    make_sphere_batch,
    place_bodies,
)
from ep_planner.planning.costs.torque import NO_TORQUE_COST, TorqueCost, add_torque_terms
from ep_planner.planning.model.moving_obstacles import ObstacleCourses, no_courses
from ep_planner.planning.model.obstacle_courses import displacement, grown_margin
from ep_planner.reduction.action import potential_signature
from ep_planner.reduction.avoidance import AvoidancePotential, add_avoidance
from ep_planner.robot.batched_kinematics import (
    BATCH_SIZE,
    batch_transform,
    place_batch,
    set_batch_transform,
    wrench_to_joints,
)

VIA_WEIGHT = 30.0  # m² per rad² of a miss


class SampleConstraints(NamedTuple):
    """What a request asks of a curve's samples, besides clearance."""

    path: PoseConstraints  # of all
    goal: PoseConstraints  # of the last
    via_samples: Ints
    via_q: Floats  # (n, nq) where each of those must be


UNCONSTRAINED = SampleConstraints(NO_POSE_CONSTRAINTS, NO_POSE_CONSTRAINTS, np.zeros(0, np.int64), np.zeros((0, 0)))


class ArmPotential(NamedTuple):
    """What V depends on."""

    model: SphereModel
    batch: SphereBatch
    fade: float  # a sample is fade × phase² from the start, and likewise from the goal: see `contacts.GAIN`
    active: Bools  # (P,) the pairs that count
    joint_force: Floats  # (nv,) scratch
    space: Space
    avoidance: AvoidancePotential  # the forbidden configurations
    required: SampleConstraints
    moving_obstacles: ObstacleCourses


class Costs(NamedTuple):
    """The potential's data."""

    field: ArmPotential
    torque_cost: TorqueCost = NO_TORQUE_COST


def make_field(
    model: SphereModel,
    space: Space,
    avoidance: AvoidancePotential,
    fade: float,
    required: SampleConstraints = UNCONSTRAINED,
    moving_obstacles: ObstacleCourses | None = None,
) -> ArmPotential:
    active, batch, moving_obstacles = (
        np.ones(len(model.pairs), bool),
        make_sphere_batch(model),
        moving_obstacles or no_courses(model),
    )
    return ArmPotential(
        model, batch, float(fade), active, np.zeros(space.nv), space, avoidance, required, moving_obstacles
    )


_potentials: list[Any] = []


def arm_potential(costs: Costs) -> Any:
    """The compiled potential that takes this kind of data."""
    if not _potentials:
        _potentials.append(callback(potential_signature(numba.typeof(costs)), _potential))
    return _potentials[0]


@inner
def _add_contact(field: ArmPotential, pair: int, slot: int, weight: float, gradient: Floats, hessian: Floats) -> float:
    """Add one pair's contacts in one lane, as the single residual √(Σ e²). Returns its potential."""
    model, batch, joint_force = field.model, field.batch, field.joint_force
    a, b, contact = model.pairs[pair, 0], model.pairs[pair, 1], batch.contacts[slot]
    if b < len(model.frames):
        other, T_root_b = model.frames[b], batch_transform(batch.poses[model.frames[b]], slot)
    else:
        other, T_root_b = 0, transform_at(model.poses, b - len(model.frames))
    force = rotate(T_root_b, (contact[FORCE], contact[FORCE + 1], contact[FORCE + 2]))
    torque = add(
        rotate(T_root_b, (contact[TORQUE], contact[TORQUE + 1], contact[TORQUE + 2])), cross(T_root_b[3], force)
    )
    wrench_to_joints(model.tree, batch.poses, slot, model.frames[a], other, force, torque, joint_force)
    squares = contact[SQUARES]
    for v in range(len(joint_force)):
        gradient[v] -= weight * joint_force[v]
        share = weight * joint_force[v] / squares
        for u in range(len(joint_force)):
            hessian[v, u] += share * joint_force[u]
    clear_contact(batch, slot)
    return 0.5 * weight * squares


@inner
def _add_contacts(
    field: ArmPotential,
    begin: int,
    end: int,
    count: int,
    weight: float,
    value: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """For a range of pairs, in the lanes as they are placed."""
    model, batch = field.model, field.batch
    for pair in range(begin, end):
        if field.active[pair] and may_touch(model, pair, count, batch):
            touched = find_contacts(model, pair, count, False, batch)
            for slot in range(count if touched else 0):
                if touched >> slot & 1:
                    value[slot] += _add_contact(field, pair, slot, weight, gradient[slot], hessian[slot])


@inner
def _view_from_obstacle(field: ArmPotential, mover: int, phases: Floats) -> None:
    """See the placed lanes from a mover, which then stands still, and grow its margins with each lane's time."""
    moving_obstacles, batch, margins = field.moving_obstacles, field.batch, field.model.margins
    course, duration = moving_obstacles.courses[mover], moving_obstacles.duration[0]
    for slot in range(len(phases)):
        T_seen_mover = compose(batch_transform(batch.poses[0], slot), displacement(course, duration * phases[slot]))
        for pose in batch.poses:
            set_batch_transform(pose, slot, relative(T_seen_mover, batch_transform(pose, slot)))
        batch.scalars[FROM_START, slot] = grown_margin(course, duration * phases[min(slot + 1, len(phases) - 1)])
    for pair in range(moving_obstacles.starts[mover], moving_obstacles.starts[mover + 1]):
        margins[pair, WANTED] = margins[pair, AT_START] + batch.scalars[FROM_START, len(phases) - 1]
    bound_bodies(field.model, len(phases), batch)


@inner
def add_obstacle_terms(
    field: ArmPotential, phases: Floats, q: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    model, batch, starts = field.model, field.batch, field.moving_obstacles.starts
    add_avoidance(field.space, field.avoidance, q, value, gradient, hessian)
    for first in range(0, len(q) - model.sweep, BATCH_SIZE - model.sweep):
        count = min(BATCH_SIZE, len(q) - first)
        place_bodies(model, q[first : first + count], batch)
        for slot in range(count):
            batch.scalars[FROM_START, slot] = field.fade * phases[first + slot] ** 2
            batch.scalars[FROM_GOAL, slot] = field.fade * (1.0 - phases[first + slot]) ** 2
        _add_contacts(field, 0, starts[0], count, 1.0, value[first:], gradient[first:], hessian[first:])
        for mover in range(len(starts) - 1):
            _view_from_obstacle(field, mover, phases[first : first + count])
            begin, end, weight = starts[mover], starts[mover + 1], field.moving_obstacles.weight[0]
            _add_contacts(field, begin, end, count, weight, value[first:], gradient[first:], hessian[first:])


@inner
def _add_constraint_terms(
    field: ArmPotential,
    constraints: PoseConstraints,
    begin: int,
    q: Floats,
    value: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """For the samples from `begin` on."""
    tree, batch = field.model.tree, field.batch
    for first in range(begin, len(q) if len(constraints.kinds) else 0, BATCH_SIZE):
        count = min(BATCH_SIZE, len(q) - first)
        place_batch(tree, q[first : first + count], batch.scalars[-1], batch.poses)
        for s in range(first, first + count):
            value[s] += add_pose_terms(
                tree, constraints, batch.poses, s - first, field.joint_force, gradient[s], hessian[s]
            )


def _potential(costs: Costs, phases: Floats, q: Floats, value: Floats, gradient: Floats, hessian: Floats) -> None:
    field = costs.field
    if q.shape[1] > field.space.nq:  # the rows are whole states
        add_torque_terms(field.model.tree, field.space, costs.torque_cost, q, value, gradient, hessian)
        return
    required, miss = field.required, field.joint_force
    add_obstacle_terms(field, phases, q, value, gradient, hessian)
    _add_constraint_terms(field, required.path, 0, q, value, gradient, hessian)
    _add_constraint_terms(field, required.goal, len(q) - 1, q, value, gradient, hessian)
    for via, s in enumerate(required.via_samples):
        difference(field.space, required.via_q[via], q[s], miss)
        for v in range(len(miss)):
            value[s] += 0.5 * VIA_WEIGHT * miss[v] ** 2
            gradient[s, v] += VIA_WEIGHT * miss[v]
            hessian[s, v, v] += VIA_WEIGHT
