"""Where the robot's spheres come within a margin of obstacles and of each other, for a block of LANES chords.

After `sphere_broad_phase` come each body's outermost sphere and its oriented box, with a chord in each lane.
Each pair is worked in the frame of its second member, from the relative pose: the advected parameter
α = g_link⁻¹ · obstacle, or rather its inverse. Sets of chords and of slots are bit masks.
"""

import math

from ep_planner._jit import Floats, brief, inline, kernel, simd
from ep_planner._jit.simd import Lanes
from ep_planner.collision.box_search import NOWHERE, UNUSED, narrow, nearest_pieces
from ep_planner.collision.obstacles import PRIMITIVE, core_of
from ep_planner.collision.oriented_boxes import not_separated
from ep_planner.collision.primitive_distance import TINY, from_origin, gap_squared, halve
from ep_planner.collision.sphere_trees import RADIUS
from ep_planner.geometry.vectors import compose, dot, relative, sub, transform_at, unapply
from ep_planner.planning.costs.sphere_broad_phase import list_near_pairs
from ep_planner.planning.costs.sphere_contacts import (
    COARSE_SHARE,
    body_contacts,
    is_within,
    mesh_contacts,
    primitive_contacts,
)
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
    bound_block,
    clear_contacts,
    load_transform,
    load_vector,
    obstacle_pose,
    place_bodies,
    store_transform,
    widest_margin,
)

# A moving obstacle has no AT_GOAL, and a wide margin. Against it, a sphere within this share of that counts as a leaf.
GRAIN = 0.3
LONG_BODY = 0.08  # m, as the radius of a body's outermost sphere, from which its oriented box is worth a try


@inline
def _margins(model: SphereModel, pair: int, first: int, count: int, batch: SphereBatch) -> Lanes:
    """Of each chord; UNUSED past the last."""
    margin = model.margins[pair]
    leaving = margin[AT_START] + margin[GAIN] * simd.load(batch.scalars, FROM_START, first)
    arriving = margin[AT_GOAL] + margin[GAIN] * simd.load(batch.scalars, FROM_GOAL, first + model.sweep)
    least = simd.minimum(simd.minimum(leaving, arriving), margin[WANTED])
    return simd.where(simd.lane_numbers() < count - model.sweep - first, least, UNUSED)


@inline
def _near_chords(model: SphereModel, pair: int, margins: Lanes, batch: SphereBatch) -> tuple[int, int]:
    """Those along which a pair's outermost spheres come within its margin; and where to search a tree of boxes."""
    a, b, numbers = model.pairs[pair, 0], model.pairs[pair, 1], model.spheres.numbers
    begin, end = load_vector(batch.centres, a, 0, 0), load_vector(batch.centres, a, 3, 0)
    reach, obstacle = margins + numbers[RADIUS, model.roots[a]], b - len(model.frames)
    if obstacle < 0:
        begin, end = sub(begin, load_vector(batch.centres, b, 0, 0)), sub(end, load_vector(batch.centres, b, 3, 0))
        offset, _ = from_origin(begin, sub(end, begin))
        return simd.bits(is_within(dot(offset, offset), reach + numbers[RADIUS, model.roots[b]])), NOWHERE
    begin, end = unapply(obstacle_pose(model, b), begin), unapply(obstacle_pose(model, b), end)
    if model.tree_roots[obstacle] == PRIMITIVE:
        middle, half = halve(begin, end)
        squared = gap_squared(core_of(model.sizes, obstacle), middle, half)
        return simd.bits(is_within(squared, reach + model.sizes[obstacle, 4])), NOWHERE
    box = narrow(model.trees, model.tree_roots[obstacle], begin, end, reach)
    if box == NOWHERE:
        return 0, NOWHERE
    distance = nearest_pieces(model.trees, box, begin, end, reach, COARSE_SHARE * reach, batch.stack)[0]
    return simd.bits(distance < reach), box


@inline
def _place_pair(model: SphereModel, pair: int, first: int, batch: SphereBatch) -> None:
    """Fill `batch.relative`."""
    a, b = model.pairs[pair, 0], model.pairs[pair, 1]
    for end in range(2):
        slot = first + end * model.sweep
        T_root_a = load_transform(batch.frames, model.frames[a], slot)
        if b < len(model.frames):
            T_b_a = relative(load_transform(batch.frames, model.frames[b], slot), T_root_a)
        else:
            T_b_a = relative(obstacle_pose(model, b), T_root_a)
        store_transform(T_b_a, batch.relative, end)


@inline
def _boxes_meet(model: SphereModel, pair: int, margins: Lanes, chords: int, batch: SphereBatch) -> int:
    """Those of the `chords` along which the oriented boxes of a placed pair may come within its margin."""
    a, b, poses, sizes = model.pairs[pair, 0], model.pairs[pair, 1], model.body_boxes.poses, model.body_boxes.sizes
    T0 = compose(load_transform(batch.relative, 0, 0), transform_at(poses, a))
    T1 = compose(load_transform(batch.relative, 1, 0), transform_at(poses, a))
    if b < len(sizes):
        T0, T1 = relative(transform_at(poses, b), T0), relative(transform_at(poses, b), T1)
        core, rounding = core_of(sizes, b), sizes[b, 4]
    else:
        core, rounding = core_of(model.sizes, b - len(sizes)), model.sizes[b - len(sizes), 4]
    reach = simd.maximum(margins + sizes[a, 4] + rounding, TINY)
    return not_separated(core_of(sizes, a), T0, T1, core, reach, chords)


@kernel
def find_contacts(model: SphereModel, pair: int, first: int, count: int, first_only: bool, batch: SphereBatch) -> int:
    """The slots, counted from `first`, in which a pair is within its margin. Its contacts go to `batch.contacts`.

    With `first_only`, it only finds the first slot of the first chord that has any.
    """
    margins = _margins(model, pair, first, count, batch)
    chords, box = _near_chords(model, pair, margins, batch)
    if not chords:
        return 0
    simd.store(margins, batch.scalars, MARGIN, 0)
    _place_pair(model, pair, first, batch)
    spheres, root, b, touched = model.spheres, model.roots[model.pairs[pair, 0]], model.pairs[pair, 1], 0
    obstacle = b - len(model.frames)
    if obstacle < 0 or spheres.numbers[RADIUS, root] > LONG_BODY:
        chords = _boxes_meet(model, pair, margins, chords, batch)
    grain = GRAIN * model.margins[pair, WANTED] if model.margins[pair, AT_GOAL] == math.inf else 0.0
    while chords and not (first_only and touched):
        chord, chords = simd.lowest_bit(chords), chords & (chords - 1)
        margin = batch.scalars[MARGIN, chord]
        if obstacle < 0:
            touched |= body_contacts(spheres, root, model.roots[b], margin, chord, first_only, batch)
        elif box == NOWHERE:
            core, rounding = core_of(model.sizes, obstacle), model.sizes[obstacle, 4]
            touched |= primitive_contacts(spheres, root, core, margin + rounding, grain, chord, first_only, batch)
        else:
            touched |= mesh_contacts(spheres, root, model.trees, box, margin, chord, first_only, batch)
    return touched


@brief
def relax_ends(model: SphereModel, ends: Floats, batch: SphereBatch) -> None:
    """Lower AT_START and AT_GOAL, which arrive as WANTED, to what the two configurations in `ends` allow."""
    place_bodies(model, ends, batch)
    bound_block(model, 0, 2, batch)
    simd.store(0.0, batch.scalars, FROM_START, 0)
    simd.store(0.0, batch.scalars, FROM_GOAL, 0)
    reach = widest_margin(model, 0, len(model.pairs))
    for pair in model.table.near[: list_near_pairs(model.table, reach)]:
        if find_contacts(model, pair, 0, 2, False, batch):
            for slot in range(2):
                model.margins[pair, AT_START + slot] -= simd.greatest(simd.load(batch.contacts, slot, DEEPEST, 0))
                clear_contacts(batch, slot)
