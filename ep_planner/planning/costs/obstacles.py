"""The cost of coming near obstacles, the robot's own links and forbidden configurations.

V = ½ Σ e², where e is how deep a sphere lies within its margin of an obstacle or of another link. Signed distance
keeps it pushing from inside a solid. Its derivative is the momentum map: a wrench on the link, which Ad* carries to
each joint between the two members of the pair.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, Ints, by_reference, inline, kernel, simd
from ep_planner._jit.simd import LANES
from ep_planner.collision.primitive_distance import TINY
from ep_planner.collision.shapes import Pose
from ep_planner.geometry.product import Space
from ep_planner.geometry.vectors import Vector, add, compose, cross, relative, rotate
from ep_planner.planning.costs.sphere_broad_phase import list_near_pairs, pair_table
from ep_planner.planning.costs.sphere_collision import find_contacts, relax_ends
from ep_planner.planning.costs.sphere_model import (
    AT_GOAL,
    AT_START,
    FORCE,
    FROM_GOAL,
    FROM_START,
    GAIN,
    SQUARES,
    TORQUE,
    WANTED,
    SphereBatch,
    SphereModel,
    bound_block,
    clear_contacts,
    even_margins,
    obstacle_pose,
    place_bodies,
    sphere_batch,
    widest_margin,
)
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.model.moving_obstacles import MovingObstacles
from ep_planner.planning.model.obstacle_courses import GROWTH, HORIZON, displacement, grown_margin
from ep_planner.reduction.avoidance import AvoidancePotential, add_avoidance
from ep_planner.robot.batched_kinematics import BATCH_SIZE, batch_transform, set_batch_transform, wrench_to_joints

# Against a moving obstacle the optimiser aims wider than it must, and softly: the next prediction will differ a
# little, but a margin that cannot be had must not cost the limits.
MOVING_EXTRA_MARGIN = 0.02  # m
MOVING_CAUTION = 1.4  # times the growth of its margin
MOVING_WEIGHT = 0.05


@by_reference
class ObstacleCourses(NamedTuple):
    """M moving obstacles."""

    courses: Floats  # (M, 11) as `obstacle_courses` lays them out
    starts: Ints  # (M + 1,) where each one's pairs begin among the model's; those before the first stand still
    clock: Floats  # (2,) s: when the curve starts, and how long it lasts
    weight: Floats  # (1,) of their cost, against that of what stands still


@by_reference
class ObstacleCost(NamedTuple):
    model: SphereModel
    batch: SphereBatch
    fade: float  # a sample is fade × phase² from the start, and likewise from the goal: see `sphere_model.GAIN`
    active: Bools  # (P,) the pairs that count
    joint_force: Floats  # (nv,) scratch
    space: Space
    avoidance: AvoidancePotential  # the forbidden configurations
    moving: ObstacleCourses


_NO_COURSES, _UNUSED = np.zeros((0, HORIZON + 1)), np.ones(2)


def obstacle_cost(
    model: SphereModel, space: Space, avoidance: AvoidancePotential, fade: float, moving: ObstacleCourses | None = None
) -> ObstacleCost:
    moving = moving or ObstacleCourses(_NO_COURSES, np.array([len(model.pairs)]), _UNUSED, _UNUSED)
    active = np.empty(len(model.pairs), bool)
    active.fill(True)
    return ObstacleCost(model, sphere_batch(model), float(fade), active, np.zeros(space.nv), space, avoidance, moving)


def sphere_model(collision: CollisionChecker, ends: Floats) -> SphereModel:
    """The spheres for a motion between two configurations, with margins no wider there than those allow."""
    geometry, obstacles, pairs = collision.model.geometry, collision.world.obstacles, collision.world.pairs
    margins = even_margins(float(collision.options.margin), collision.padding)
    if len(collision.guards):
        margins[collision.guards, :GAIN] += collision.standoff
    frames = geometry.bodies.frames
    robot = collision.tree, frames, geometry.sphere_columns, geometry.sphere_roots, geometry.sphere_boxes
    table = pair_table(len(frames), obstacles.sizes, obstacles.poses, pairs)
    solids = obstacles.sizes, obstacles.poses, obstacles.trees, obstacles.roots
    model = SphereModel(*robot, *solids, pairs, table, margins, 0)
    relax_ends(model, ends, sphere_batch(model))
    return SphereModel(*model[:-1], sweep=1)


def with_moving_obstacles(
    model: SphereModel, moving: MovingObstacles, margin: float, start: float, duration: float
) -> tuple[SphereModel, ObstacleCourses]:
    """The model with their pairs after its own, for a curve of these times. Their margins grow from AT_START."""
    margins = np.full((len(moving.padding), 4), math.inf)
    margins[:, AT_START], margins[:, GAIN] = margin + MOVING_EXTRA_MARGIN + moving.padding, 1.0
    margins[:, WANTED] = margins[:, AT_START]
    courses, starts = moving.courses.copy(), len(model.pairs) + moving.starts
    courses[:, GROWTH] *= MOVING_CAUTION
    return _with_pairs(model, moving, margins), ObstacleCourses(
        courses, starts, np.array([start, duration]), np.full(1, MOVING_WEIGHT)
    )


def with_frozen_obstacles(
    model: SphereModel, moving: MovingObstacles, margin: float, time: float, ends: Floats
) -> SphereModel:
    """The model with the moving obstacles standing where they are at `time`, for a motion between two `ends`."""
    poses = model.poses.copy()
    for origin, motion, solids in moving.obstacles:
        T_then_now = motion.moved(Pose(origin), time).matrix @ Pose(tuple(-x for x in origin)).matrix
        own = slice(solids.start - len(model.frames), solids.stop - len(model.frames))
        poses[own] = poses[own] @ T_then_now[:3, :3].T
        poses[own, 3] += T_then_now[:3, 3]
    margins = np.ones((len(moving.padding), 4))
    margins[:, : AT_GOAL + 1] = (margin + moving.padding + moving.grown_margins(time))[:, None]
    model = model._replace(poses=poses)
    alone = for_pairs(model, moving.world.pairs, margins)._replace(sweep=0)
    relax_ends(alone, ends, sphere_batch(alone))
    return _with_pairs(model, moving, margins)


def _with_pairs(model: SphereModel, moving: MovingObstacles, margins: Floats) -> SphereModel:
    pairs = np.concatenate([model.pairs, moving.world.pairs])
    return for_pairs(model, pairs, np.concatenate([model.margins, margins]))


def for_pairs(model: SphereModel, pairs: Ints, margins: Floats) -> SphereModel:
    """The model with other pairs, or with its obstacles posed anew."""
    table = pair_table(len(model.frames), model.sizes, model.poses, pairs)
    return model._replace(pairs=pairs, table=table, margins=margins)


@inline
def _summed(contacts: Floats, slot: int, row: int) -> Vector:
    x, y = simd.total(simd.load(contacts, slot, row, 0)), simd.total(simd.load(contacts, slot, row + 1, 0))
    return np.float64(x), np.float64(y), np.float64(simd.total(simd.load(contacts, slot, row + 2, 0)))


@inline
def _take_contacts(cost: ObstacleCost, pair: int, first: int, slot: int) -> float:
    """Turn a pair's contacts in one slot of the block at `first` into `cost.joint_force`. Returns their Σ e²."""
    model, batch = cost.model, cost.batch
    a, b = model.pairs[pair, 0], model.pairs[pair, 1]
    if b < len(model.frames):
        other, T_root_b = model.frames[b], batch_transform(batch.poses[model.frames[b]], first + slot)
    else:
        other, T_root_b = 0, obstacle_pose(model, b)
    force = rotate(T_root_b, _summed(batch.contacts, slot, FORCE))
    torque = add(rotate(T_root_b, _summed(batch.contacts, slot, TORQUE)), cross(T_root_b[3], force))
    wrench_to_joints(model.tree, batch.poses, first + slot, model.frames[a], other, force, torque, cost.joint_force)
    squares = simd.total(simd.load(batch.contacts, slot, SQUARES, 0))
    clear_contacts(batch, slot)
    return squares


@inline
def _add_residual(joint_force: Floats, squares: float, weight: float, gradient: Floats, hessian: Floats) -> None:
    """Add the Gauss-Newton terms of the single residual √(Σ e²)."""
    per_square = weight / (squares + TINY)
    for v in range(len(joint_force)):
        gradient[v] -= weight * joint_force[v]
        for u in range(len(joint_force)):
            hessian[v, u] += per_square * joint_force[v] * joint_force[u]


@kernel
def _add_contacts(
    cost: ObstacleCost,
    begin: int,
    end: int,
    reach: float,
    count: int,
    weight: float,
    value: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """For a range of pairs with margins up to `reach`, in the `count` slots of the batch as it is placed."""
    model, batch = cost.model, cost.batch
    for first in range(0, count - model.sweep, LANES):
        bound_block(model, first, count, batch)
        for pair in model.table.near[: list_near_pairs(model.table, reach)]:
            counts = begin <= pair < end and cost.active[pair]
            touched = find_contacts(model, pair, first, count, False, batch) if counts else 0
            while touched:
                slot, touched = simd.lowest_bit(touched), touched & (touched - 1)
                squares = _take_contacts(cost, pair, first, slot)
                value[first + slot] += 0.5 * weight * squares
                _add_residual(cost.joint_force, squares, weight, gradient[first + slot], hessian[first + slot])


@kernel
def _view_from_obstacle(cost: ObstacleCost, obstacle: int, phases: Floats) -> None:
    """See the placed batch from a moving obstacle, which then stands still, and grow its margins with each time."""
    moving, batch, margins = cost.moving, cost.batch, cost.model.margins
    course, start, duration = moving.courses[obstacle], moving.clock[0], moving.clock[1]
    for slot in range(len(phases)):
        T_seen_obstacle = compose(
            batch_transform(batch.poses[0], slot), displacement(course, start + duration * phases[slot])
        )
        for pose in batch.poses:
            set_batch_transform(pose, slot, relative(T_seen_obstacle, batch_transform(pose, slot)))
        batch.scalars[FROM_START, slot] = grown_margin(
            course, start + duration * phases[min(slot + 1, len(phases) - 1)]
        )
    for pair in range(moving.starts[obstacle], moving.starts[obstacle + 1]):
        margins[pair, WANTED] = margins[pair, AT_START] + batch.scalars[FROM_START, len(phases) - 1]


@kernel
def add_obstacle_terms(
    cost: ObstacleCost, phases: Floats, q: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    model, batch, starts = cost.model, cost.batch, cost.moving.starts
    reach = widest_margin(model, 0, starts[0])
    add_avoidance(cost.space, cost.avoidance, q, value, gradient, hessian)
    for first in range(0, len(q) - model.sweep, BATCH_SIZE - model.sweep):
        count = min(BATCH_SIZE, len(q) - first)
        place_bodies(model, q[first : first + count], batch)
        for slot in range(count):
            batch.scalars[FROM_START, slot] = cost.fade * phases[first + slot] ** 2
            batch.scalars[FROM_GOAL, slot] = cost.fade * (1.0 - phases[first + slot]) ** 2
        _add_contacts(cost, 0, starts[0], reach, count, 1.0, value[first:], gradient[first:], hessian[first:])
        for obstacle in range(len(starts) - 1):
            _view_from_obstacle(cost, obstacle, phases[first : first + count])
            begin, end, weight = starts[obstacle], starts[obstacle + 1], cost.moving.weight[0]
            grown = widest_margin(model, begin, end)
            _add_contacts(cost, begin, end, grown, count, weight, value[first:], gradient[first:], hessian[first:])
