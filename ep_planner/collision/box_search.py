"""Nearest-leaf queries on a tree of bounding boxes, for chords: line segments in the tree's frame.

A piece is a leaf: a triangle, a voxel or a cell of a cloud. `nearest_pieces` and `narrow` take lanes of chords down the
tree together. They are approximate, and serve only the minimiser and the sampler. The certificate uses neither.
"""

import math

from ep_planner._jit import Ints, inline, kernel, simd
from ep_planner._jit.simd import Lanes, Mask, maximum, minimum, where
from ep_planner.collision.convex import LEAF, Hulls
from ep_planner.collision.primitive_distance import (
    TINY,
    Approach,
    as_approach,
    box_gap_squared,
    choose_approach,
    clamp,
    closest_approach,
    from_origin,
    halve,
)
from ep_planner.geometry.vectors import Vector, add_scaled, choose, cross, dot, norm, row, scale, sub

NOWHERE = -1
SEARCH_PRECISION = 5e-4  # m by which a piece must be nearer than the nearest so far to be worth finding
DEEP_PRECISION = 0.1  # the same, as a share of how deep that one lies within reach
MOST_POINTS = 12  # looked at in one leaf of a cloud
UNUSED = -1e6  # m, as the reach of a lane

Offset = tuple[Vector, Lanes]  # the way from a piece to the nearest point of a chord, and the share at which that lies


@inline
def _from_edge(a: Vector, b: Vector, begin: Vector, chord: Vector) -> Offset:
    edge = sub(b, a)
    across = cross(chord, edge)
    share = clamp(dot(cross(sub(a, begin), edge), across) / (dot(across, across) + TINY), 0.0, 1.0)
    along = clamp(dot(sub(add_scaled(begin, share, chord), a), edge) / (dot(edge, edge) + TINY), 0.0, 1.0)
    return from_origin(sub(begin, add_scaled(a, along, edge)), chord)


@inline
def _nearer(first: Offset, second: Offset) -> Offset:
    is_first = dot(first[0], first[0]) <= dot(second[0], second[0])
    return choose(is_first, first[0], second[0]), where(is_first, first[1], second[1])


@inline
def _from_face(a: Vector, b: Vector, c: Vector, begin: Vector, chord: Vector) -> Offset:
    """From a triangle's plane to the chord's nearest point; very long if that point lies beside the triangle."""
    normal = cross(sub(b, a), sub(c, a))
    normal = scale(1.0 / norm(normal), normal)  # NaN if the triangle has no area, and then nothing is over it
    height, rise = dot(sub(begin, a), normal), dot(chord, normal)
    share = clamp(-height * rise / (rise * rise + TINY), 0.0, 1.0)  # zero for a point, which has no second slot
    p = add_scaled(begin, share, chord)
    a, b, c = sub(a, p), sub(b, p), sub(c, p)
    inset = minimum(minimum(dot(cross(a, b), normal), dot(cross(b, c), normal)), dot(cross(c, a), normal))
    height = where((share > 0.0) & (share < 1.0), 0.0, height + share * rise)
    return choose(inset >= 0.0, scale(height, normal), (UNUSED, UNUSED, UNUSED)), share


@kernel
def from_triangle(trees: Hulls, leaf: int, begin: Vector, chord: Vector) -> Offset:
    """For a leaf of three vertices."""
    first = trees.spans[leaf, 0]
    a, b, c = row(trees.vertices, first), row(trees.vertices, first + 1), row(trees.vertices, first + 2)
    nearest = _from_face(a, b, c, begin, chord)
    for _ in range(3):
        nearest, a, b, c = _nearer(nearest, _from_edge(a, b, begin, chord)), b, c, a
    return nearest


@inline
def _from_leaf(trees: Hulls, leaf: int, begin: Vector, end: Vector, enough: Lanes, wanted: Mask) -> Approach:
    """As `closest_approach`, before rounding. A cloud's cell is taken as some of its points."""
    first, stop, chord = trees.spans[leaf, 0], trees.spans[leaf, 1], sub(end, begin)
    if first == stop:
        (x, y, z), centre = row(trees.discs, leaf), row(trees.balls, leaf)
        return closest_approach((x, y, z, 0.0), sub(begin, centre), sub(end, centre), enough, wanted)
    if stop - first == 3:
        offset, share = from_triangle(trees, leaf, begin, chord)
        return as_approach(offset, share)
    nearest = from_origin(sub(begin, row(trees.vertices, first)), chord)
    for i in range(first + 1, min(stop, first + MOST_POINTS)):
        nearest = _nearer(nearest, from_origin(sub(begin, row(trees.vertices, i)), chord))
    return as_approach(nearest[0], nearest[1])


@inline
def node_gap(trees: Hulls, node: int, middle: Vector, half: Vector) -> Lanes:
    """A lower bound on the distance from a node to the chord middle ± half."""
    offset = sub(middle, row(trees.balls, node))
    along = clamp(-dot(offset, half) * (1.0 / (dot(half, half) + TINY)), -1.0, 1.0)
    gap = norm(add_scaled(offset, along, half)) - trees.balls[node, 3]
    if trees.spans[node, 0] != trees.spans[node, 1]:
        return gap
    return maximum(gap, simd.sqrt(box_gap_squared(row(trees.discs, node), offset, half)) - trees.rounding[node])


@inline
def _is_below(squares: Lanes, reach: Lanes) -> Mask:
    return squares < reach * maximum(reach, 0.0)


@inline
def _may_reach(trees: Hulls, node: int, middle: Vector, half: Vector, reach: Lanes) -> Mask:
    """Whether `node_gap` is below `reach`, with no square root."""
    offset = sub(middle, row(trees.balls, node))
    along = clamp(-dot(offset, half) * (1.0 / (dot(half, half) + TINY)), -1.0, 1.0)
    across = add_scaled(offset, along, half)
    is_near = _is_below(dot(across, across), reach + trees.balls[node, 3])
    if trees.spans[node, 0] != trees.spans[node, 1]:
        return is_near
    return is_near & _is_below(box_gap_squared(row(trees.discs, node), offset, half), reach + trees.rounding[node])


@inline
def nearer_child(trees: Hulls, first: int, point: Vector) -> int:
    """Which of two children, 0 for `first` or 1 for the next, has its centre nearer to a point."""
    left, right = sub(point, row(trees.balls, first)), sub(point, row(trees.balls, first + 1))
    return 0 if dot(left, left) <= dot(right, right) else 1


@kernel
def nearest_pieces(
    trees: Hulls, root: int, begin: Vector, end: Vector, reach: Lanes, coarse: Lanes, stack: Ints
) -> Approach:
    """As `closest_approach`, for the nearest piece within each lane's `reach`; infinite if there is none.

    Where `coarse` is positive any piece within reach will do, and so will a box of a radius below that. The distance
    then says only whether there is one.
    """
    (middle, half), full_reach, zero = halve(begin, end), reach, reach - reach
    nearest = zero + math.inf, (zero, zero, zero), zero
    stack[0, 0], size = root, 1
    while size > 0:
        size -= 1
        node = stack[size, 0]
        is_near = _may_reach(trees, node, middle, half, reach)
        will_do = is_near & (coarse > trees.balls[node, 3])
        nearest, reach = (where(will_do, UNUSED, nearest[0]), nearest[1], nearest[2]), where(will_do, UNUSED, reach)
        is_near &= ~will_do
        near, first = simd.bits(is_near), trees.children[node]
        if not near:
            continue
        if first != LEAF:
            lane = simd.lowest_bit(near)
            point = simd.lane(middle[0], lane), simd.lane(middle[1], lane), simd.lane(middle[2], lane)
            side = nearer_child(trees, first, point)
            stack[size, 0], stack[size + 1, 0] = first + 1 - side, first + side
            size += 2
            continue
        distance, normal, share = _from_leaf(trees, node, begin, end, reach + trees.rounding[node], is_near)
        distance -= trees.rounding[node]
        is_nearer = is_near & (distance < reach)
        nearest = choose_approach(is_nearer, (distance, normal, share), nearest)
        shorter = distance - maximum(SEARCH_PRECISION, DEEP_PRECISION * (full_reach - distance))
        reach = where(is_nearer, where(coarse > 0.0, UNUSED, shorter), reach)
    return nearest


@kernel
def narrow(trees: Hulls, node: int, begin: Vector, end: Vector, reach: Lanes) -> int:
    """A node at or below this one that holds all the pieces within reach of the chords, or NOWHERE if none is."""
    middle, half = halve(begin, end)
    while trees.children[node] != LEAF:
        first = trees.children[node]
        left = simd.bits(_may_reach(trees, first, middle, half, reach))
        right = simd.bits(_may_reach(trees, first + 1, middle, half, reach))
        if left and right:
            break
        if not (left or right):
            return NOWHERE
        node = first if left else first + 1
    return node
