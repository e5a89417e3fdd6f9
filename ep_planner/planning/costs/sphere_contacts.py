"""The narrow phase: one body's tree of spheres along one chord, against a primitive, another body or a tree of boxes.

Each lane holds one child of a node. All is in the frame of the pair's second member. The searches add to
`batch.contacts` and return the slots that they added to, as a bit mask. With `first_only`, they add nothing, and return
the chord's first slot at the first contact.
"""

from ep_planner._jit import Floats, Ints, inline, kernel, simd
from ep_planner._jit.simd import Lanes, Mask
from ep_planner.collision.box_search import NOWHERE, UNUSED, narrow, nearest_pieces
from ep_planner.collision.convex import Hulls
from ep_planner.collision.primitive_distance import (
    TINY,
    Approach,
    Core,
    as_approach,
    closest_approach,
    from_origin,
    gap_squared,
    halve,
)
from ep_planner.collision.sphere_trees import IS_LEAF, RADIUS, SphereColumns, X, Y, Z
from ep_planner.geometry.vectors import Vector, apply, choose, cross, dot, scale, sub
from ep_planner.planning.costs.sphere_model import DEEPEST, FORCE, SQUARES, TORQUE, SphereBatch, sphere_at

COARSE_SHARE = 0.3  # of an inner sphere's reach: a box that small counts as full

Spheres = tuple[Vector, Lanes, Mask]  # centres, radii, and which are leaves


@inline
def _children(spheres: SphereColumns, node: int) -> Spheres:
    """A lane that holds no child has a radius of UNUSED."""
    numbers, first = spheres.numbers, spheres.children[node, 0]
    centres = simd.load(numbers, X, first), simd.load(numbers, Y, first), simd.load(numbers, Z, first)
    is_child = simd.lane_numbers() < spheres.children[node, 1] - first
    radii = simd.where(is_child, simd.load(numbers, RADIUS, first), UNUSED)
    return centres, radii, simd.load(numbers, IS_LEAF, first) > 0.0


@inline
def _itself(spheres: SphereColumns, node: int) -> Spheres:
    centre, radius = sphere_at(spheres, node)
    return centre, radius, simd.splat(spheres.numbers, IS_LEAF, node) > 0.0


@inline
def _column(relative: Floats, end: int, row: int, chord: int) -> Vector:
    x, y = simd.splat(relative, end, row, chord), simd.splat(relative, end, row + 1, chord)
    return x, y, simd.splat(relative, end, row + 2, chord)


@inline
def _placed(batch: SphereBatch, chord: int, end: int, centres_a: Vector) -> Vector:
    """Centres in frame b, where a chord begins (0) or ends (1)."""
    x, y = _column(batch.relative, end, 0, chord), _column(batch.relative, end, 3, chord)
    return apply((x, y, _column(batch.relative, end, 6, chord), _column(batch.relative, end, 9, chord)), centres_a)


@inline
def is_within(squared_distance: Lanes, reach: Lanes) -> Mask:
    """A negative reach is a depth, which only a distance of zero may have."""
    return (squared_distance <= reach * simd.maximum(reach, 0.0)) & (reach > 0.5 * UNUSED)


@inline
def _push(stack: Ints, size: int, lanes: int, first_child: int, column: int, other: int) -> int:
    """Stack the children in the bit mask `lanes`, each with `other` in the other column. Returns the new size."""
    while lanes:
        stack[size, column], stack[size, 1 - column] = first_child + simd.lowest_bit(lanes), other
        size, lanes = size + 1, lanes & (lanes - 1)
    return size


@inline
def _add_vector(vector: Vector, contacts: Floats, slot: int, row: int) -> None:
    simd.add_to(vector[0], contacts, slot, row, 0)
    simd.add_to(vector[1], contacts, slot, row + 1, 0)
    simd.add_to(vector[2], contacts, slot, row + 2, 0)


@inline
def _add_to_slot(contacts: Floats, slot: int, share: Lanes, depth: Lanes, point: Vector, normal: Vector) -> int:
    counts = (depth > 0.0) & (share > 0.0)
    if not simd.bits(counts):
        return 0
    weighted = simd.where(counts, share * depth, 0.0)
    force = choose(counts, scale(weighted, normal), (0.0, 0.0, 0.0))
    _add_vector(force, contacts, slot, FORCE)
    _add_vector(cross(point, force), contacts, slot, TORQUE)
    simd.add_to(weighted * depth, contacts, slot, SQUARES, 0)
    deepest = simd.maximum(simd.where(counts, depth, 0.0), simd.load(contacts, slot, DEEPEST, 0))
    simd.store(deepest, contacts, slot, DEEPEST, 0)
    return 1 << slot


@inline
def _add_contacts(
    batch: SphereBatch, chord: int, begin: Vector, end: Vector, depth: Lanes, approach: Approach, first_only: bool
) -> int:
    """The two ends of a chord share a contact, by how near to them it lies."""
    if first_only:
        return 1 << chord if simd.bits(depth > 0.0) else 0
    _, normal, share = approach
    touched = _add_to_slot(batch.contacts, chord, 1.0 - share, depth, begin, normal)
    return touched | _add_to_slot(batch.contacts, chord + 1, share, depth, end, normal)


@kernel
def primitive_contacts(
    spheres: SphereColumns,
    root: int,
    core: Core,
    margin: float,
    grain: float,
    chord: int,
    first_only: bool,
    batch: SphereBatch,
) -> int:
    """`margin` includes the primitive's rounding. A sphere of a radius below `grain` counts as a leaf."""
    stack = batch.stack
    stack[0, 0], size, touched = root, 1, 0
    while size > 0 and not (first_only and touched):
        size -= 1
        node = stack[size, 0]
        centres, radii, is_leaf = _children(spheres, node)
        begin, end, reach = _placed(batch, chord, 0, centres), _placed(batch, chord, 1, centres), radii + margin
        (middle, half), is_leaf = halve(begin, end), is_leaf | (radii < grain)
        is_near = is_within(gap_squared(core, middle, half), reach)
        size = _push(stack, size, simd.bits(is_near & ~is_leaf), spheres.children[node, 0], 0, 0)
        wanted = is_near & is_leaf
        if simd.bits(wanted):
            approach = closest_approach(core, begin, end, reach, wanted)
            depth = simd.where(wanted, reach - approach[0], 0.0)
            touched |= _add_contacts(batch, chord, begin, end, depth, approach, first_only)
    return touched


@kernel
def body_contacts(
    spheres: SphereColumns, root_a: int, root_b: int, margin: float, chord: int, first_only: bool, batch: SphereBatch
) -> int:
    stack, numbers = batch.stack, spheres.numbers
    stack[0, 0], stack[0, 1], size, touched = root_a, root_b, 1, 0
    while size > 0 and not (first_only and touched):
        size -= 1
        a, b = stack[size, 0], stack[size, 1]
        splits_a = numbers[IS_LEAF, b] > 0.0 or (numbers[IS_LEAF, a] == 0.0 and numbers[RADIUS, a] > numbers[RADIUS, b])
        centres_a, radii_a, is_leaf_a = _children(spheres, a) if splits_a else _itself(spheres, a)
        centres_b, radii_b, is_leaf_b = _itself(spheres, b) if splits_a else _children(spheres, b)
        begin, end = _placed(batch, chord, 0, centres_a), _placed(batch, chord, 1, centres_a)
        offset, share = from_origin(sub(begin, centres_b), sub(end, begin))
        reach = radii_a + radii_b + margin
        is_near, is_leaf = is_within(dot(offset, offset), reach), is_leaf_a & is_leaf_b
        parent, column, other = (a, 0, b) if splits_a else (b, 1, a)
        size = _push(stack, size, simd.bits(is_near & ~is_leaf), spheres.children[parent, 0], column, other)
        wanted = is_near & is_leaf
        if simd.bits(wanted):
            approach = as_approach(offset, share)
            depth = simd.where(wanted, reach - approach[0], 0.0)
            touched |= _add_contacts(batch, chord, begin, end, depth, approach, first_only)
    return touched


@kernel
def mesh_contacts(
    spheres: SphereColumns,
    root: int,
    trees: Hulls,
    tree_root: int,
    margin: float,
    chord: int,
    first_only: bool,
    batch: SphereBatch,
) -> int:
    """Against a mesh, a cloud or voxels. Each sphere feels only the piece that is nearest to it."""
    stack = batch.stack
    stack[0, 0], stack[0, 1], size, touched = root, tree_root, 1, 0
    while size > 0 and not (first_only and touched):
        size -= 1
        node, box = stack[size, 0], stack[size, 1]
        centres, radii, is_leaf = _children(spheres, node)
        begin, end, reach = _placed(batch, chord, 0, centres), _placed(batch, chord, 1, centres), radii + margin
        box = narrow(trees, box, begin, end, reach)
        if box == NOWHERE:
            continue
        coarse = simd.where(is_leaf, TINY if first_only else 0.0, COARSE_SHARE * reach)
        approach = nearest_pieces(trees, box, begin, end, reach, coarse, stack[size:])
        is_near = approach[0] < reach
        size = _push(stack, size, simd.bits(is_near & ~is_leaf), spheres.children[node, 0], 0, box)
        depth = simd.where(is_near & is_leaf, reach - approach[0], 0.0)
        touched |= _add_contacts(batch, chord, begin, end, depth, approach, first_only)
    return touched
