"""Where the robot's spheres come within a margin of obstacles and of each other, for BATCH_SIZE configurations at once.

Each pair is worked in the frame of its second member, from the relative pose: the advected parameter
α = g_link⁻¹ · obstacle, or rather its inverse. Sets of slots are bit masks.
"""

from ep_planner._jit import Floats, brief, inline, kernel
from ep_planner.collision.obstacles import POINT_CORE, PRIMITIVE, box_gap_squared, core_of, halve
from ep_planner.geometry.vectors import ZERO, dot, relative, row, sub, transform_at, unapply, unrotate
from ep_planner.planning.costs.sphere_mesh_collision import find_mesh_contacts
from ep_planner.planning.costs.sphere_model import (
    AT_GOAL,
    AT_START,
    DEEPEST,
    FROM_GOAL,
    FROM_START,
    GAIN,
    MARGIN,
    WANTED,
    SphereBatch,
    SphereModel,
    clear_contact,
    place_bodies,
)
from ep_planner.planning.costs.sphere_primitive_collision import find_primitive_contacts
from ep_planner.robot.batched_kinematics import batch_transform, batch_vector, set_batch_transform


@inline
def may_touch(model: SphereModel, pair: int, count: int, batch: SphereBatch) -> bool:
    """Whether a pair's outermost spheres come within its widest margin: over all slots together, then in any."""
    a, b, widest = model.pairs[pair, 0], model.pairs[pair, 1], max(model.margins[pair, WANTED], 0.0)
    centres, balls, sweep, hits = batch.centres[a], model.spheres.balls, model.sweep, 0
    if b < len(model.frames):
        offset = sub(row(batch.swept, a), row(batch.swept, b))
        if dot(offset, offset) > (batch.swept[a, 3] + batch.swept[b, 3] + widest) ** 2:
            return False
        others, reach = batch.centres[b], balls[model.roots[a], 3] + balls[model.roots[b], 3] + widest
        for slot in range(count - sweep):
            begin = sub(batch_vector(centres, 0, slot), batch_vector(others, 0, slot))
            middle, half = halve(
                begin, sub(batch_vector(centres, 0, slot + sweep), batch_vector(others, 0, slot + sweep))
            )
            hits += box_gap_squared(POINT_CORE, middle, half) < reach * reach
        return hits > 0
    b -= len(model.frames)
    pose, core, padding = transform_at(model.poses, b), core_of(model.sizes, b), model.sizes[b, 4] + widest
    box, reach = (core[0] + core[3], core[1] + core[3], core[2], 0.0), balls[model.roots[a], 3] + padding
    if box_gap_squared(box, unapply(pose, row(batch.swept, a)), ZERO) > (batch.swept[a, 3] + padding) ** 2:
        return False
    for slot in range(count - sweep):
        middle, half = halve(batch_vector(centres, 0, slot), batch_vector(centres, 0, slot + sweep))
        hits += box_gap_squared(box, unapply(pose, middle), unrotate(pose, half)) < reach * reach
    return hits > 0


@inline
def _place_pair(model: SphereModel, pair: int, count: int, batch: SphereBatch) -> None:
    """Fill each slot's relative pose and margin."""
    a, b, out = model.pairs[pair, 0], model.pairs[pair, 1], batch.relative
    poses_a = batch.poses[model.frames[a]]
    if b < len(model.frames):
        poses_b = batch.poses[model.frames[b]]
        for slot in range(count):
            set_batch_transform(out, slot, relative(batch_transform(poses_b, slot), batch_transform(poses_a, slot)))
    else:
        pose_b = transform_at(model.poses, b - len(model.frames))
        for slot in range(count):
            set_batch_transform(out, slot, relative(pose_b, batch_transform(poses_a, slot)))
    margin, scalars = model.margins[pair], batch.scalars
    for slot in range(count - model.sweep):
        leaving = margin[AT_START] + margin[GAIN] * scalars[FROM_START, slot]
        scalars[MARGIN, slot] = min(
            margin[WANTED], leaving, margin[AT_GOAL] + margin[GAIN] * scalars[FROM_GOAL, slot + model.sweep]
        )


@kernel
def find_contacts(model: SphereModel, pair: int, count: int, first_only: bool, batch: SphereBatch) -> int:
    """The slots in which a pair is within its margin, with their contacts added to `batch.contacts`.

    With `first_only`, the search ends at the first contact.
    """
    _place_pair(model, pair, count, batch)
    obstacle = model.pairs[pair, 1] - len(model.frames)
    if obstacle < 0 or model.tree_roots[obstacle] == PRIMITIVE:
        return find_primitive_contacts(model, pair, count, first_only, batch)
    root, tree_root, touched = model.roots[model.pairs[pair, 0]], model.tree_roots[obstacle], 0
    for slot in range(count - model.sweep):
        touched |= find_mesh_contacts(model.spheres, root, model.trees, tree_root, slot, model.sweep, first_only, batch)
        if first_only and touched:
            break
    return touched


@brief
def relax_ends(model: SphereModel, ends: Floats, batch: SphereBatch) -> None:
    """Lower AT_START and AT_GOAL, which arrive as WANTED, to what the two configurations in `ends` allow."""
    place_bodies(model, ends, batch)
    for pair in range(len(model.pairs)):
        if may_touch(model, pair, 2, batch) and find_contacts(model, pair, 2, False, batch):
            for slot in range(2):
                model.margins[pair, AT_START + slot] -= batch.contacts[slot, DEEPEST]
                clear_contact(batch, slot)
