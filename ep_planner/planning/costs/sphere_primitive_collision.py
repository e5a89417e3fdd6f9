"""A body's spheres against a primitive or another body's spheres, in all slots at once."""

import math

from ep_planner._jit import inline
from ep_planner.collision.obstacles import (
    POINT_CORE,
    Core,
    box_gap_squared,
    closest_approach,
    core_of,
    cylinder_gap_squared,
    halve,
)
from ep_planner.geometry.vectors import ZERO, Vector, add, row
from ep_planner.planning.costs.sphere_model import (
    AT_GOAL,
    MARGIN,
    WANTED,
    SphereBatch,
    SphereModel,
    add_chord_contact,
    chord,
)
from ep_planner.robot.batched_kinematics import BATCH_SIZE

# A moving obstacle has no AT_GOAL, and a wide margin. Against it, a sphere within this share of that counts as a leaf.
GRAIN = 0.3


@inline
def _within(squared: float, reach: float) -> int:
    return 1 if squared <= (reach * reach if reach > 0.0 else 0.0) else 0


@inline
def _near_slots(
    batch: SphereBatch, count: int, sweep: int, centre_a: Vector, centre_b: Vector, core: Core, radii: float
) -> int:
    T_b_a, margins, mask = batch.relative, batch.scalars[MARGIN], 0
    if core[3] > 0.0:
        for slot in range(count - sweep):
            begin, end = chord(T_b_a, slot, sweep, centre_a, centre_b)
            middle, half = halve(begin, end)
            mask |= _within(cylinder_gap_squared(core, middle, half), radii + margins[slot]) << slot
    else:
        for slot in range(count - sweep):
            begin, end = chord(T_b_a, slot, sweep, centre_a, centre_b)
            middle, half = halve(begin, end)
            mask |= _within(box_gap_squared(core, middle, half), radii + margins[slot]) << slot
    return mask


@inline
def _record(
    batch: SphereBatch, mask: int, sweep: int, centre_a: Vector, centre_b: Vector, core: Core, radii: float
) -> int:
    """Add two leaves' contacts."""
    touched = 0
    for slot in range(BATCH_SIZE):
        if mask >> slot & 1:
            begin, end = chord(batch.relative, slot, sweep, centre_a, centre_b)
            reach = radii + batch.scalars[MARGIN, slot]
            distance, normal, u = closest_approach(core, begin, end, reach)
            touched |= add_chord_contact(
                batch, slot, add(begin, centre_b), add(end, centre_b), reach - distance, normal, u
            )
    return touched


@inline
def find_primitive_contacts(model: SphereModel, pair: int, count: int, first_only: bool, batch: SphereBatch) -> int:
    """`find_contacts`, once the pair's relative poses and margins are in the slots."""
    balls, children, stack = model.spheres.balls, model.spheres.children, batch.stack
    obstacle = model.pairs[pair, 1] - len(model.frames)
    core = core_of(model.sizes, obstacle) if obstacle >= 0 else POINT_CORE
    stack[0, 0], stack[0, 1] = (
        model.roots[model.pairs[pair, 0]],
        -1 if obstacle >= 0 else model.roots[model.pairs[pair, 1]],
    )
    size, touched, margin = 1, 0, model.margins[pair]
    grain = GRAIN * margin[WANTED] if margin[AT_GOAL] == math.inf else 0.0
    while size > 0:
        size -= 1
        a, b = stack[size, 0], stack[size, 1]
        centre_b, radius_b = (row(balls, b), balls[b, 3]) if b >= 0 else (ZERO, model.sizes[obstacle, 4])
        radii = balls[a, 3] + radius_b
        mask = _near_slots(batch, count, model.sweep, row(balls, a), centre_b, core, radii)
        if mask == 0:
            continue
        leaf_a = children[a, 0] == children[a, 1] or balls[a, 3] < grain
        leaf_b = b < 0 or children[b, 0] == children[b, 1]
        if leaf_a and leaf_b:
            touched |= _record(batch, mask, model.sweep, row(balls, a), centre_b, core, radii)
            if first_only and touched:
                break
            continue
        split_a = leaf_b or (not leaf_a and balls[a, 3] > radius_b)
        parent = a if split_a else b
        for child in range(children[parent, 0], children[parent, 1]):
            stack[size, 0], stack[size, 1] = (child, b) if split_a else (a, child)
            size += 1
    return touched
