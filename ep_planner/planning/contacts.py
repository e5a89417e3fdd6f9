"""Where the robot's spheres come within a margin of obstacles and of each other, for LANES configurations at once.

Each pair is worked in the frame of its second member, from the relative pose: the advected parameter
α = g_link⁻¹ · obstacle, or rather its inverse. Sets of lanes are bit masks.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, brief, inner, inner_inline
from ep_planner.collision.box_search import ANY_PIECE, NOWHERE, narrow, nearest_piece
from ep_planner.collision.convex import Hulls
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.obstacles import (
    POINT_CORE,
    PRIMITIVE,
    Core,
    box_gap_squared,
    closest_approach,
    core_of,
    cylinder_gap_squared,
    halve,
)
from ep_planner.collision.sphere_trees import SphereTree
from ep_planner.geometry.vectors import (
    ZERO,
    Vector,
    add,
    apply,
    cross,
    dot,
    relative,
    row,
    set_row,
    sub,
    transform_at,
    unapply,
    unrotate,
)
from ep_planner.robot.kinematics import Tree
from ep_planner.robot.lanes import (
    LANES,
    lane_transform,
    lane_vector,
    place_lanes,
    set_lane_transform,
    set_lane_vector,
)

# Columns of Spheres.margins. In each lane a pair's margin is the least of: WANTED; AT_START + GAIN × how far the lane
# is from the start; and likewise for the goal. So a tight end does not fight the potential.
WANTED, AT_START, AT_GOAL, GAIN = range(4)
# A moving obstacle has no AT_GOAL, and a wide margin. Against it, a sphere within this share of that counts as a leaf.
GRAIN = 0.3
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
def may_touch(model: Spheres, pair: int, count: int, lanes: Lanes) -> bool:
    """Whether a pair's outermost spheres come within its widest margin: over all lanes together, then in any."""
    a, b, widest = model.pairs[pair, 0], model.pairs[pair, 1], max(model.margins[pair, WANTED], 0.0)
    centres, balls, sweep, hits = lanes.centres[a], model.spheres.balls, model.sweep, 0
    if b < len(model.frames):
        offset = sub(row(lanes.swept, a), row(lanes.swept, b))
        if dot(offset, offset) > (lanes.swept[a, 3] + lanes.swept[b, 3] + widest) ** 2:
            return False
        others, reach = lanes.centres[b], balls[model.roots[a], 3] + balls[model.roots[b], 3] + widest
        for lane in range(count - sweep):
            begin = sub(lane_vector(centres, 0, lane), lane_vector(others, 0, lane))
            middle, half = halve(
                begin, sub(lane_vector(centres, 0, lane + sweep), lane_vector(others, 0, lane + sweep))
            )
            hits += box_gap_squared(POINT_CORE, middle, half) < reach * reach
        return hits > 0
    b -= len(model.frames)
    pose, core, padding = transform_at(model.poses, b), core_of(model.sizes, b), model.sizes[b, 4] + widest
    box, reach = (core[0] + core[3], core[1] + core[3], core[2], 0.0), balls[model.roots[a], 3] + padding
    if box_gap_squared(box, unapply(pose, row(lanes.swept, a)), ZERO) > (lanes.swept[a, 3] + padding) ** 2:
        return False
    for lane in range(count - sweep):
        middle, half = halve(lane_vector(centres, 0, lane), lane_vector(centres, 0, lane + sweep))
        hits += box_gap_squared(box, unapply(pose, middle), unrotate(pose, half)) < reach * reach
    return hits > 0


@inner_inline
def _advect(model: Spheres, pair: int, count: int, lanes: Lanes) -> None:
    """Fill each lane's relative pose and margin."""
    a, b, out = model.pairs[pair, 0], model.pairs[pair, 1], lanes.relative
    poses_a = lanes.poses[model.frames[a]]
    if b < len(model.frames):
        poses_b = lanes.poses[model.frames[b]]
        for lane in range(count):
            set_lane_transform(out, lane, relative(lane_transform(poses_b, lane), lane_transform(poses_a, lane)))
    else:
        pose_b = transform_at(model.poses, b - len(model.frames))
        for lane in range(count):
            set_lane_transform(out, lane, relative(pose_b, lane_transform(poses_a, lane)))
    rule, scalars = model.margins[pair], lanes.scalars
    for lane in range(count - model.sweep):
        leaving = rule[AT_START] + rule[GAIN] * scalars[FROM_START, lane]
        scalars[MARGIN, lane] = min(
            rule[WANTED], leaving, rule[AT_GOAL] + rule[GAIN] * scalars[FROM_GOAL, lane + model.sweep]
        )


@inner_inline
def _within(squared: float, reach: float) -> int:
    return 1 if squared <= (reach * reach if reach > 0.0 else 0.0) else 0


@inner_inline
def _chord(T_b_a: Floats, lane: int, sweep: int, centre_a: Vector, centre_b: Vector) -> tuple[Vector, Vector]:
    begin, end = apply(lane_transform(T_b_a, lane), centre_a), apply(lane_transform(T_b_a, lane + sweep), centre_a)
    return sub(begin, centre_b), sub(end, centre_b)


@inner_inline
def _near_lanes(
    lanes: Lanes, count: int, sweep: int, centre_a: Vector, centre_b: Vector, core: Core, radii: float
) -> int:
    T_b_a, margins, mask = lanes.relative, lanes.scalars[MARGIN], 0
    if core[3] > 0.0:
        for lane in range(count - sweep):
            begin, end = _chord(T_b_a, lane, sweep, centre_a, centre_b)
            middle, half = halve(begin, end)
            mask |= _within(cylinder_gap_squared(core, middle, half), radii + margins[lane]) << lane
    else:
        for lane in range(count - sweep):
            begin, end = _chord(T_b_a, lane, sweep, centre_a, centre_b)
            middle, half = halve(begin, end)
            mask |= _within(box_gap_squared(core, middle, half), radii + margins[lane]) << lane
    return mask


@inner_inline
def _add_push(contact: Floats, share: float, depth: float, point: Vector, normal: Vector) -> None:
    moment = cross(point, normal)
    for axis in range(3):
        contact[FORCE + axis] += share * depth * normal[axis]
        contact[TORQUE + axis] += share * depth * moment[axis]
    contact[SQUARES] += share * depth * depth
    contact[DEEPEST] = max(contact[DEEPEST], depth)


@inner_inline
def _push_chord(lanes: Lanes, lane: int, begin: Vector, end: Vector, depth: float, normal: Vector, u: float) -> int:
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
def _record(lanes: Lanes, mask: int, sweep: int, centre_a: Vector, centre_b: Vector, core: Core, radii: float) -> int:
    """Add two leaves' contacts."""
    touched = 0
    for lane in range(LANES):
        if mask >> lane & 1:
            begin, end = _chord(lanes.relative, lane, sweep, centre_a, centre_b)
            reach = radii + lanes.scalars[MARGIN, lane]
            distance, normal, u = closest_approach(core, begin, end, reach)
            touched |= _push_chord(lanes, lane, add(begin, centre_b), add(end, centre_b), reach - distance, normal, u)
    return touched


@inner
def _press_tree(
    spheres: SphereTree, root: int, trees: Hulls, tree_root: int, lane: int, sweep: int, first_only: bool, lanes: Lanes
) -> int:
    """`press` for one lane, against a tree of boxes. Each sphere feels only the piece that is nearest to it."""
    balls, children, stack = spheres.balls, spheres.children, lanes.stack
    stack[0, 0], stack[0, 1], size, touched = root, tree_root, 1, 0
    while size > 0 and not (first_only and touched):
        size -= 1
        a, b = stack[size, 0], stack[size, 1]
        begin, end = _chord(lanes.relative, lane, sweep, row(balls, a), ZERO)
        reach = balls[a, 3] + lanes.scalars[MARGIN, lane]
        if children[a, 0] == children[a, 1]:
            distance, normal, u = nearest_piece(trees, b, begin, end, reach, ANY_PIECE * first_only, stack[size:])
            touched |= _push_chord(lanes, lane, begin, end, reach - distance, normal, u)
            continue
        near = narrow(trees, b, begin, end, reach, stack[size:])
        if near != NOWHERE:
            for child in range(children[a, 0], children[a, 1]):
                stack[size, 0], stack[size, 1] = child, near
                size += 1
    return touched


@inner
def press(model: Spheres, pair: int, count: int, first_only: bool, lanes: Lanes) -> int:
    """The lanes in which a pair is within its margin, with their contacts added to `lanes.contacts`.

    With `first_only`, the search ends at the first contact.
    """
    _advect(model, pair, count, lanes)
    obstacle = model.pairs[pair, 1] - len(model.frames)
    if obstacle < 0 or model.tree_roots[obstacle] == PRIMITIVE:
        return _press_convex(model, pair, count, first_only, lanes)
    root, tree_root, touched = model.roots[model.pairs[pair, 0]], model.tree_roots[obstacle], 0
    for lane in range(count - model.sweep):
        touched |= _press_tree(model.spheres, root, model.trees, tree_root, lane, model.sweep, first_only, lanes)
        if first_only and touched:
            break
    return touched


@inner_inline
def _press_convex(model: Spheres, pair: int, count: int, first_only: bool, lanes: Lanes) -> int:
    """`press` against a primitive or another body's spheres, in all lanes at once."""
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


@inner_inline
def release(lanes: Lanes, lane: int) -> None:
    for column in range(lanes.contacts.shape[1]):
        lanes.contacts[lane, column] = 0.0


@brief
def relax_ends(model: Spheres, ends: Floats, lanes: Lanes) -> None:
    """Lower AT_START and AT_GOAL, which arrive as WANTED, to what the two configurations in `ends` allow."""
    place_bodies(model, ends, lanes)
    for pair in range(len(model.pairs)):
        if may_touch(model, pair, 2, lanes) and press(model, pair, 2, False, lanes):
            for lane in range(2):
                model.margins[pair, AT_START + lane] -= lanes.contacts[lane, DEEPEST]
                release(lanes, lane)
