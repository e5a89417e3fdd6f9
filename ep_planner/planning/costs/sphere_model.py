"""The robot's spheres in BATCH_SIZE configurations at once, one in each slot of a batch, and their contacts."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner.collision.convex import Hulls
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.sphere_trees import SphereTree
from ep_planner.geometry.vectors import Vector, apply, cross, dot, row, set_row, sub
from ep_planner.planning.model.workspace import WORKSPACE
from ep_planner.robot.batched_kinematics import BATCH_SIZE, batch_transform, batch_vector, place_batch, set_batch_vector
from ep_planner.robot.kinematics import Tree

# Columns of SphereModel.margins. In each slot a pair's margin is the least of: WANTED; AT_START + GAIN × how far
# it is from the start; and likewise for the goal. So a tight end does not fight the potential.
WANTED, AT_START, AT_GOAL, GAIN = range(4)
# Rows of SphereBatch.scalars.
MARGIN, FROM_START, FROM_GOAL, _VALUES = range(4)
# Columns of SphereBatch.contacts: with e each sphere's depth in the margin, Σ e n, Σ e p × n, Σ e² and the greatest e.
FORCE, TORQUE, SQUARES, DEEPEST = 0, 3, 6, 7


@by_reference
class SphereModel(NamedTuple):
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
    sweep: int  # 1 to take each sphere along the chord to the next slot, so that it cannot skip a thin obstacle; or 0


@by_reference
class SphereBatch(NamedTuple):
    """Scratch for one batch of configurations."""

    poses: Floats  # (F, 12 × BATCH_SIZE) T_root_frame
    centres: Floats  # (B, 3 × BATCH_SIZE) of each body's root sphere
    swept: Floats  # (B, 4) a sphere around a body in all slots
    relative: Floats  # (12 × BATCH_SIZE,) T_b_a of the pair at hand
    scalars: Floats  # (4, BATCH_SIZE)
    contacts: Floats  # (BATCH_SIZE, 8) in frame b; whoever reads a slot zeroes it
    stack: Ints


def sphere_batch(model: SphereModel) -> SphereBatch:
    """This thread's, with no contacts and no distance from either end."""
    batch = WORKSPACE.take(_make_sphere_batch, len(model.tree.parents), len(model.frames))
    batch.scalars[:] = batch.contacts[:] = 0.0
    return batch


def _make_sphere_batch(frames: int, bodies: int) -> SphereBatch:
    poses, spheres = np.empty((frames, 12 * BATCH_SIZE)), (np.empty((bodies, 3 * BATCH_SIZE)), np.empty((bodies, 4)))
    scalars, contacts = np.empty((4, BATCH_SIZE)), np.empty((BATCH_SIZE, 8))
    return SphereBatch(
        poses, *spheres, np.empty(12 * BATCH_SIZE), scalars, contacts, np.empty((STACK_SIZE, 2), np.int64)
    )


@kernel
def place_bodies(model: SphereModel, q: Floats, batch: SphereBatch) -> None:
    """Put the robot at up to BATCH_SIZE configurations."""
    place_batch(model.tree, q, batch.scalars[_VALUES], batch.poses)
    bound_bodies(model, len(q), batch)


@kernel
def bound_bodies(model: SphereModel, count: int, batch: SphereBatch) -> None:
    """Put the bodies' outermost spheres where `batch.poses` has their frames."""
    for body in range(len(model.frames)):
        pose, centres, root = batch.poses[model.frames[body]], batch.centres[body], model.roots[body]
        centre = row(model.spheres.balls, root)
        for slot in range(count):
            set_batch_vector(centres, 0, slot, apply(batch_transform(pose, slot), centre))
        middle, spread = batch_vector(centres, 0, count // 2), 0.0
        for slot in range(count):
            offset = sub(batch_vector(centres, 0, slot), middle)
            spread = max(spread, dot(offset, offset))
        set_row(batch.swept, body, middle)
        batch.swept[body, 3] = math.sqrt(spread) + model.spheres.balls[root, 3]


@inline
def chord(T_b_a: Floats, slot: int, sweep: int, centre_a: Vector, centre_b: Vector) -> tuple[Vector, Vector]:
    begin, end = apply(batch_transform(T_b_a, slot), centre_a), apply(batch_transform(T_b_a, slot + sweep), centre_a)
    return sub(begin, centre_b), sub(end, centre_b)


@inline
def _add_to_contact(contact: Floats, share: float, depth: float, point: Vector, normal: Vector) -> None:
    moment = cross(point, normal)
    for axis in range(3):
        contact[FORCE + axis] += share * depth * normal[axis]
        contact[TORQUE + axis] += share * depth * moment[axis]
    contact[SQUARES] += share * depth * depth
    contact[DEEPEST] = max(contact[DEEPEST], depth)


@inline
def add_chord_contact(
    batch: SphereBatch, slot: int, begin: Vector, end: Vector, depth: float, normal: Vector, u: float
) -> int:
    """Add a contact at the share u of a chord. Its two ends share it, by how near to them it lies."""
    touched = 0
    if depth > 0.0 and u < 1.0:
        _add_to_contact(batch.contacts[slot], 1.0 - u, depth, begin, normal)
        touched |= 1 << slot
    if depth > 0.0 and u > 0.0:
        _add_to_contact(batch.contacts[slot + 1], u, depth, end, normal)
        touched |= 2 << slot
    return touched


@inline
def clear_contact(batch: SphereBatch, slot: int) -> None:
    for column in range(batch.contacts.shape[1]):
        batch.contacts[slot, column] = 0.0
