"""Where the robot's spheres come within a margin of obstacles and of each other, for LANES configurations at once.

Each pair is worked in the frame of its second member, from the relative pose: the advected parameter
α = g_link⁻¹ · obstacle, or rather its inverse. Sets of lanes are bit masks.
"""

from ep_planner._jit import Floats, brief, inner, inner_inline
from ep_planner.collision.obstacles import POINT_CORE, PRIMITIVE, box_gap_squared, core_of, halve
from ep_planner.geometry.vectors import ZERO, dot, relative, row, sub, transform_at, unapply, unrotate
from ep_planner.planning.contacts import (
    AT_GOAL,
    AT_START,
    DEEPEST,
    FROM_GOAL,
    FROM_START,
    GAIN,
    MARGIN,
    WANTED,
    Lanes,
    Spheres,
    place_bodies,
    release,
)
from ep_planner.planning.convex_contacts import press_convex
from ep_planner.planning.tree_contacts import press_tree
from ep_planner.robot.lanes import lane_transform, lane_vector, set_lane_transform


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


@inner
def press(model: Spheres, pair: int, count: int, first_only: bool, lanes: Lanes) -> int:
    """The lanes in which a pair is within its margin, with their contacts added to `lanes.contacts`.

    With `first_only`, the search ends at the first contact.
    """
    _advect(model, pair, count, lanes)
    obstacle = model.pairs[pair, 1] - len(model.frames)
    if obstacle < 0 or model.tree_roots[obstacle] == PRIMITIVE:
        return press_convex(model, pair, count, first_only, lanes)
    root, tree_root, touched = model.roots[model.pairs[pair, 0]], model.tree_roots[obstacle], 0
    for lane in range(count - model.sweep):
        touched |= press_tree(model.spheres, root, model.trees, tree_root, lane, model.sweep, first_only, lanes)
        if first_only and touched:
            break
    return touched


@brief
def relax_ends(model: Spheres, ends: Floats, lanes: Lanes) -> None:
    """Lower AT_START and AT_GOAL, which arrive as WANTED, to what the two configurations in `ends` allow."""
    place_bodies(model, ends, lanes)
    for pair in range(len(model.pairs)):
        if may_touch(model, pair, 2, lanes) and press(model, pair, 2, False, lanes):
            for lane in range(2):
                model.margins[pair, AT_START + lane] -= lanes.contacts[lane, DEEPEST]
                release(lanes, lane)
