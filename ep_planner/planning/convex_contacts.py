"""A body's spheres against a primitive or another body's spheres, in all lanes at once."""

import math

from ep_planner._jit import inner_inline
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
from ep_planner.planning.contacts import AT_GOAL, MARGIN, WANTED, Lanes, Spheres, chord, push_chord
from ep_planner.robot.lanes import LANES

# A moving obstacle has no AT_GOAL, and a wide margin. Against it, a sphere within this share of that counts as a leaf.
GRAIN = 0.3


@inner_inline
def _within(squared: float, reach: float) -> int:
    return 1 if squared <= (reach * reach if reach > 0.0 else 0.0) else 0


@inner_inline
def _near_lanes(
    lanes: Lanes, count: int, sweep: int, centre_a: Vector, centre_b: Vector, core: Core, radii: float
) -> int:
    T_b_a, margins, mask = lanes.relative, lanes.scalars[MARGIN], 0
    if core[3] > 0.0:
        for lane in range(count - sweep):
            begin, end = chord(T_b_a, lane, sweep, centre_a, centre_b)
            middle, half = halve(begin, end)
            mask |= _within(cylinder_gap_squared(core, middle, half), radii + margins[lane]) << lane
    else:
        for lane in range(count - sweep):
            begin, end = chord(T_b_a, lane, sweep, centre_a, centre_b)
            middle, half = halve(begin, end)
            mask |= _within(box_gap_squared(core, middle, half), radii + margins[lane]) << lane
    return mask


@inner_inline
def _record(lanes: Lanes, mask: int, sweep: int, centre_a: Vector, centre_b: Vector, core: Core, radii: float) -> int:
    """Add two leaves' contacts."""
    touched = 0
    for lane in range(LANES):
        if mask >> lane & 1:
            begin, end = chord(lanes.relative, lane, sweep, centre_a, centre_b)
            reach = radii + lanes.scalars[MARGIN, lane]
            distance, normal, u = closest_approach(core, begin, end, reach)
            touched |= push_chord(lanes, lane, add(begin, centre_b), add(end, centre_b), reach - distance, normal, u)
    return touched


@inner_inline
def press_convex(model: Spheres, pair: int, count: int, first_only: bool, lanes: Lanes) -> int:
    """`pressing.press`, once the pair's relative poses and margins are in the lanes."""
    balls, children, stack = model.spheres.balls, model.spheres.children, lanes.stack
    obstacle = model.pairs[pair, 1] - len(model.frames)
    core = core_of(model.sizes, obstacle) if obstacle >= 0 else POINT_CORE
    stack[0, 0], stack[0, 1] = (
        model.roots[model.pairs[pair, 0]],
        -1 if obstacle >= 0 else model.roots[model.pairs[pair, 1]],
    )
    size, touched, rule = 1, 0, model.margins[pair]
    grain = GRAIN * rule[WANTED] if rule[AT_GOAL] == math.inf else 0.0
    while size > 0:
        size -= 1
        a, b = stack[size, 0], stack[size, 1]
        centre_b, radius_b = (row(balls, b), balls[b, 3]) if b >= 0 else (ZERO, model.sizes[obstacle, 4])
        radii = balls[a, 3] + radius_b
        mask = _near_lanes(lanes, count, model.sweep, row(balls, a), centre_b, core, radii)
        if mask == 0:
            continue
        leaf_a = children[a, 0] == children[a, 1] or balls[a, 3] < grain
        leaf_b = b < 0 or children[b, 0] == children[b, 1]
        if leaf_a and leaf_b:
            touched |= _record(lanes, mask, model.sweep, row(balls, a), centre_b, core, radii)
            if first_only and touched:
                break
            continue
        split_a = leaf_b or (not leaf_a and balls[a, 3] > radius_b)
        parent = a if split_a else b
        for child in range(children[parent, 0], children[parent, 1]):
            stack[size, 0], stack[size, 1] = (child, b) if split_a else (a, child)
            size += 1
    return touched
