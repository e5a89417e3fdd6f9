"""The robot's spheres in LANES configurations at once, and the record of their contacts, which `pressing` finds."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, inner, inner_inline
from ep_planner.collision.convex import Hulls
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.sphere_trees import SphereTree
from ep_planner.geometry.vectors import Vector, apply, cross, dot, row, set_row, sub
from ep_planner.robot.kinematics import Tree
from ep_planner.robot.lanes import LANES, lane_transform, lane_vector, place_lanes, set_lane_vector

# Columns of Spheres.margins. In each lane a pair's margin is the least of: WANTED; AT_START + GAIN × how far the lane
# is from the start; and likewise for the goal. So a tight end does not fight the potential.
WANTED, AT_START, AT_GOAL, GAIN = range(4)
# Rows of Lanes.scalars.
MARGIN, FROM_START, FROM_GOAL, _VALUES = range(4)
# Columns of Lanes.contacts: with e each sphere's depth in the margin, Σ e n, Σ e p × n, Σ e² and the greatest e.
FORCE, TORQUE, SQUARES, DEEPEST = 0, 3, 6, 7


class Spheres(NamedTuple):
    """The approximate counterpart of `bodies.World`."""

    tree: Tree
    frames: Ints  # (B,) of each body
    spheres: SphereTree
    roots: Ints  # (B,)
    sizes: Floats  # of the obstacles
    poses: Floats
    trees: Hulls
    tree_roots: Ints
    pairs: Ints
    margins: Floats  # (P, 4) m
    sweep: int  # 1 to take each sphere along the chord to the next lane, so that it cannot skip a thin obstacle; or 0


class Lanes(NamedTuple):
    """Scratch for one batch of configurations."""

    poses: Floats  # (F, 12 × LANES) T_root_frame
    centres: Floats  # (B, 3 × LANES) of each body's root sphere
    swept: Floats  # (B, 4) a sphere around a body in all lanes
    relative: Floats  # (12 × LANES,) T_b_a of the pair at hand
    scalars: Floats  # (4, LANES)
    contacts: Floats  # (LANES, 8) in frame b; whoever reads a lane zeroes it
    stack: Ints


def make_lanes(model: Spheres) -> Lanes:
    poses, bodies = np.empty((len(model.tree.parents), 12 * LANES)), len(model.frames)
    spheres = np.empty((bodies, 3 * LANES)), np.empty((bodies, 4))
    scalars, contacts = np.zeros((4, LANES)), np.zeros((LANES, 8))
    return Lanes(poses, *spheres, np.empty(12 * LANES), scalars, contacts, np.empty((STACK_SIZE, 2), np.int64))


@inner
def place_bodies(model: Spheres, q: Floats, lanes: Lanes) -> None:
    """Put the robot at up to LANES configurations."""
    place_lanes(model.tree, q, lanes.scalars[_VALUES], lanes.poses)
    bound_bodies(model, len(q), lanes)


@inner
def bound_bodies(model: Spheres, count: int, lanes: Lanes) -> None:
    """Put the bodies' outermost spheres where `lanes.poses` has their frames."""
    for body in range(len(model.frames)):
        pose, centres, root = lanes.poses[model.frames[body]], lanes.centres[body], model.roots[body]
        centre = row(model.spheres.balls, root)
        for lane in range(count):
            set_lane_vector(centres, 0, lane, apply(lane_transform(pose, lane), centre))
        middle, spread = lane_vector(centres, 0, count // 2), 0.0
        for lane in range(count):
            offset = sub(lane_vector(centres, 0, lane), middle)
            spread = max(spread, dot(offset, offset))
        set_row(lanes.swept, body, middle)
        lanes.swept[body, 3] = math.sqrt(spread) + model.spheres.balls[root, 3]


@inner_inline
def chord(T_b_a: Floats, lane: int, sweep: int, centre_a: Vector, centre_b: Vector) -> tuple[Vector, Vector]:
    begin, end = apply(lane_transform(T_b_a, lane), centre_a), apply(lane_transform(T_b_a, lane + sweep), centre_a)
    return sub(begin, centre_b), sub(end, centre_b)


@inner_inline
def _add_push(contact: Floats, share: float, depth: float, point: Vector, normal: Vector) -> None:
    moment = cross(point, normal)
    for axis in range(3):
        contact[FORCE + axis] += share * depth * normal[axis]
        contact[TORQUE + axis] += share * depth * moment[axis]
    contact[SQUARES] += share * depth * depth
    contact[DEEPEST] = max(contact[DEEPEST], depth)


@inner_inline
def push_chord(lanes: Lanes, lane: int, begin: Vector, end: Vector, depth: float, normal: Vector, u: float) -> int:
    """Add a contact at the share u of a chord. Its two ends share it, by how near to them it lies."""
    touched = 0
    if depth > 0.0 and u < 1.0:
        _add_push(lanes.contacts[lane], 1.0 - u, depth, begin, normal)
        touched |= 1 << lane
    if depth > 0.0 and u > 0.0:
        _add_push(lanes.contacts[lane + 1], u, depth, end, normal)
        touched |= 2 << lane
    return touched


@inner_inline
def release(lanes: Lanes, lane: int) -> None:
    for column in range(lanes.contacts.shape[1]):
        lanes.contacts[lane, column] = 0.0
