"""The robot's spheres along a curve, and the scratch in which their contacts are found.

A batch holds up to BATCH_SIZE configurations, one in each slot. Each sphere is taken along the chord from one slot to
the next, so that it cannot skip a thin obstacle. Kernels work on a block of LANES chords at a time.
"""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, brief, brief_allocating, by_reference, inline, kernel, simd
from ep_planner._jit.simd import LANES, Lanes
from ep_planner.collision.convex import Hulls
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.oriented_boxes import OrientedBoxes
from ep_planner.collision.sphere_trees import RADIUS, SphereColumns, X, Y, Z
from ep_planner.geometry.vectors import Transform, Vector, apply, transform_at
from ep_planner.planning.costs.sphere_broad_phase import HIGH, LOW, PairTable
from ep_planner.planning.model.workspace import WORKSPACE
from ep_planner.robot.batched_kinematics import BATCH_SIZE, place_batch
from ep_planner.robot.kinematics import Tree

# Columns of SphereModel.margins. In each slot a pair's margin is the least of: WANTED; AT_START + GAIN × how far
# it is from the start; and likewise for the goal. So a tight end does not fight the potential.
WANTED, AT_START, AT_GOAL, GAIN = range(4)
# Rows of SphereBatch.scalars.
MARGIN, FROM_START, FROM_GOAL = range(3)
# Rows of a slot's contacts: with e each sphere's depth in the margin, Σ e n, Σ e p × n, Σ e² and the greatest e.
FORCE, TORQUE, SQUARES, DEEPEST = 0, 3, 6, 7
_FAR = 1e9  # m


@by_reference
class SphereModel(NamedTuple):
    """The approximate counterpart of `bodies.World`."""

    tree: Tree
    frames: Ints  # (B,) of each body
    spheres: SphereColumns
    roots: Ints  # (B,)
    body_boxes: OrientedBoxes  # around each body's spheres
    sizes: Floats  # of the obstacles
    poses: Floats
    trees: Hulls
    tree_roots: Ints
    pairs: Ints
    table: PairTable  # of those pairs and poses: see `obstacles.for_pairs`
    margins: Floats  # (P, 4) m
    sweep: int  # 1, or 0 for chords that have no length


@by_reference
class SphereBatch(NamedTuple):
    """Scratch for one batch of configurations. What lanes read is in the precision of the spheres."""

    poses: Floats  # (F, 12 × BATCH_SIZE) T_root_frame, as `place_batch` gives them
    frames: Floats  # (F, 12, BATCH_SIZE + LANES) the same poses
    scalars: Floats  # (3, BATCH_SIZE + LANES)
    centres: Floats  # (B, 6, LANES) where each body's outermost sphere begins and ends each chord of the block
    relative: Floats  # (2, 12, LANES) T_b_a of the pair at hand, where each chord begins and where it ends
    contacts: Floats  # (LANES + 1, 8, LANES) in frame b, for each slot of the block; whoever reads a slot zeroes it
    stack: Ints


def sphere_batch(model: SphereModel) -> SphereBatch:
    """This thread's."""
    return WORKSPACE.take(_make_sphere_batch, len(model.tree.parents), len(model.frames), model.spheres.numbers.dtype)


def _make_sphere_batch(frames: int, bodies: int, dtype: type) -> SphereBatch:
    slots = BATCH_SIZE + LANES
    return SphereBatch(
        simd.aligned_zeros((frames, 12 * BATCH_SIZE)),
        simd.aligned_zeros((frames, 12, slots), dtype),
        simd.aligned_zeros((3, slots), dtype),
        simd.aligned_zeros((bodies, 6, LANES), dtype),
        simd.aligned_zeros((2, 12, LANES), dtype),
        simd.aligned_zeros((LANES + 1, 8, LANES), dtype),
        np.empty((STACK_SIZE, 2), np.int64),
    )


@brief_allocating
def even_margins(margin: float, padding: Floats) -> Floats:
    """`SphereModel.margins` that are the same all along a curve."""
    margins = np.empty((len(padding), 4))
    for pair in range(len(padding)):
        margins[pair, WANTED] = margins[pair, AT_START] = margins[pair, AT_GOAL] = margin + padding[pair]
        margins[pair, GAIN] = 1.0
    return margins


@brief
def widest_margin(model: SphereModel, begin: int, end: int) -> float:
    """Of a range of pairs, and at least zero."""
    widest = 0.0
    for pair in range(max(begin, 0), end):
        widest = max(widest, model.margins[pair, WANTED])
    return widest


@inline
def load_vector(array: Floats, i: int, row: int, column: int) -> Vector:
    """Lanes of vectors, from three rows of array[i]."""
    x, y = simd.load(array, i, row, column), simd.load(array, i, row + 1, column)
    return x, y, simd.load(array, i, row + 2, column)


@inline
def store_vector(vector: Vector, array: Floats, i: int, row: int) -> None:
    simd.store(vector[0], array, i, row, 0)
    simd.store(vector[1], array, i, row + 1, 0)
    simd.store(vector[2], array, i, row + 2, 0)


@inline
def load_transform(array: Floats, i: int, column: int) -> Transform:
    x, y, z = load_vector(array, i, 0, column), load_vector(array, i, 3, column), load_vector(array, i, 6, column)
    return x, y, z, load_vector(array, i, 9, column)


@inline
def store_transform(T: Transform, array: Floats, i: int) -> None:
    store_vector(T[0], array, i, 0)
    store_vector(T[1], array, i, 3)
    store_vector(T[2], array, i, 6)
    store_vector(T[3], array, i, 9)


@inline
def sphere_at(spheres: SphereColumns, node: int) -> tuple[Vector, Lanes]:
    """One sphere's centre and radius, in every lane."""
    numbers = spheres.numbers
    centre = simd.splat(numbers, X, node), simd.splat(numbers, Y, node), simd.splat(numbers, Z, node)
    return centre, simd.splat(numbers, RADIUS, node)


@inline
def obstacle_pose(model: SphereModel, member: int) -> Transform:
    """T_root_obstacle of a pair's second member."""
    return transform_at(model.poses, member - len(model.frames))


@kernel
def place_bodies(model: SphereModel, q: Floats, batch: SphereBatch) -> None:
    """Put the robot at up to BATCH_SIZE configurations."""
    place_batch(model.tree, q, batch.poses)


@kernel
def bound_block(model: SphereModel, first: int, count: int, batch: SphereBatch) -> None:
    """Fill `batch.centres` and the bodies' boxes for the chords from slot `first` on, among `count` placed slots."""
    for frame in range(len(batch.poses) if first == 0 else 0):
        for row in range(12):
            for slot in range(0, count, LANES):
                simd.store(simd.load(batch.poses, frame, row * BATCH_SIZE + slot), batch.frames, frame, row, slot)
    is_chord = simd.lane_numbers() < count - model.sweep - first
    for body in range(len(model.frames)):
        (centre, _), frame = sphere_at(model.spheres, model.roots[body]), model.frames[body]
        begin = apply(load_transform(batch.frames, frame, first), centre)
        end = apply(load_transform(batch.frames, frame, first + model.sweep), centre)
        store_vector(begin, batch.centres, body, 0)
        store_vector(end, batch.centres, body, 3)
        radius, boxes = model.spheres.numbers[RADIUS, model.roots[body]], model.table.boxes
        for axis in range(3):
            low, high = simd.minimum(begin[axis], end[axis]), simd.maximum(begin[axis], end[axis])
            boxes[LOW + axis, body] = simd.least(simd.where(is_chord, low, _FAR)) - radius
            boxes[HIGH + axis, body] = simd.greatest(simd.where(is_chord, high, -_FAR)) + radius


@inline
def clear_contacts(batch: SphereBatch, slot: int) -> None:
    for row in range(DEEPEST + 1):
        simd.store(0.0, batch.contacts, slot, row, 0)
