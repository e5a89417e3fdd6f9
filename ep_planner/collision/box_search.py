"""Nearest-leaf queries on a tree of bounding boxes, for a chord: a line segment in the tree's frame.

A piece is a leaf: a triangle, a voxel or a cell of a cloud. `nearest_piece` and `narrow` are approximate, and serve
only the minimiser and the sampler. The certificate uses neither.
"""

import math

from ep_planner._jit import Ints, inline, kernel
from ep_planner.collision.convex import LEAF, Hulls
from ep_planner.collision.obstacles import box_gap_squared, closest_approach, halve
from ep_planner.geometry.vectors import ZERO, Vector, add_scaled, cross, dot, norm, row, scale, sub

NOWHERE = -1
SEARCH_PRECISION = 5e-4  # m by which a piece must be nearer than the nearest so far to be worth finding
DEEP_PRECISION = 0.1  # the same, as a share of how deep that one lies within reach
COARSE_SHARE = 0.3  # of a sphere's reach: a box that small counts as full
MOST_POINTS = 12  # looked at in one leaf of a cloud
ANY_PIECE = 1e-9  # m, as `coarse`: no box is that small
_MICRON = 1e-6  # gaps wait on a stack of integers

Approach = tuple[
    Vector, float
]  # the way from a piece to the nearest point of a chord, and the share at which that lies
Triangle = tuple[Vector, Vector, Vector]


@inline
def _clamp(share: float) -> float:
    return min(max(share, 0.0), 1.0)


@inline
def _from_point(point: Vector, begin: Vector, chord: Vector) -> Approach:
    offset = sub(begin, point)
    u = _clamp(-dot(offset, chord) / (dot(chord, chord) + 1e-300))
    return add_scaled(offset, u, chord), u


@kernel
def _from_edge(a: Vector, b: Vector, begin: Vector, chord: Vector) -> Approach:
    edge = sub(b, a)
    across = cross(chord, edge)
    u = _clamp(dot(cross(sub(a, begin), edge), across) / (dot(across, across) + 1e-300))
    along = _from_point(add_scaled(begin, u, chord), a, edge)[1]
    return _from_point(add_scaled(a, along, edge), begin, chord)


@inline
def _nearer(first: Approach, second: Approach) -> Approach:
    return first if dot(first[0], first[0]) <= dot(second[0], second[0]) else second


@kernel
def _over_face(triangle: Triangle, begin: Vector, chord: Vector) -> tuple[Vector, float, float]:
    """A triangle's unit normal, and the height and share of the chord's point nearest its plane.

    The height is 0 where the chord crosses the plane, and infinite if that point lies beside the triangle.
    """
    a, b, c = triangle
    normal = cross(sub(b, a), sub(c, a))
    if not dot(normal, normal) > 0.0:
        return ZERO, math.inf, 0.0
    normal = scale(1.0 / norm(normal), normal)
    height, rise = dot(sub(begin, a), normal), dot(chord, normal)
    u = _clamp(-height / rise) if rise != 0.0 else 0.0
    p = add_scaled(begin, u, chord)
    a, b, c = sub(a, p), sub(b, p), sub(c, p)
    if min(dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)) < 0.0:
        return normal, math.inf, u
    return normal, 0.0 if 0.0 < u < 1.0 else height + u * rise, u


@inline
def _triangle(trees: Hulls, leaf: int) -> Triangle:
    first = trees.spans[leaf, 0]
    return row(trees.vertices, first), row(trees.vertices, first + 1), row(trees.vertices, first + 2)


@inline
def from_triangle(trees: Hulls, leaf: int, begin: Vector, chord: Vector) -> Approach:
    """For a leaf of three vertices."""
    triangle = _triangle(trees, leaf)
    normal, height, u = _over_face(triangle, begin, chord)
    if abs(height) < math.inf:
        return scale(height, normal), u
    a, b, c = triangle
    nearest = _nearer(_from_edge(a, b, begin, chord), _from_edge(b, c, begin, chord))
    return _nearer(nearest, _from_edge(c, a, begin, chord))


@inline
def _from_leaf(trees: Hulls, leaf: int, begin: Vector, end: Vector, enough: float) -> tuple[float, Vector, float]:
    """As `closest_approach`, before rounding. A cloud's cell is taken as some of its points."""
    first, stop, chord = trees.spans[leaf, 0], trees.spans[leaf, 1], sub(end, begin)
    if first == stop:
        (x, y, z), centre = row(trees.discs, leaf), row(trees.balls, leaf)
        return closest_approach((x, y, z, 0.0), sub(begin, centre), sub(end, centre), enough)
    if stop - first == 3:
        nearest = from_triangle(trees, leaf, begin, chord)
    else:
        nearest = _from_point(row(trees.vertices, first), begin, chord)
        for i in range(first + 1, min(stop, first + MOST_POINTS)):
            nearest = _nearer(nearest, _from_point(row(trees.vertices, i), begin, chord))
    distance = norm(nearest[0])
    return distance, scale(1.0 / (distance + 1e-300), nearest[0]), nearest[1]


@inline
def node_gap(trees: Hulls, node: int, middle: Vector, half: Vector) -> float:
    """A lower bound on the distance from a node to the chord middle ± half."""
    offset = sub(middle, row(trees.balls, node))
    along = min(max(-dot(offset, half) / (dot(half, half) + 1e-300), -1.0), 1.0)
    gap = norm(add_scaled(offset, along, half)) - trees.balls[node, 3]
    if trees.spans[node, 0] != trees.spans[node, 1]:
        return gap
    x, y, z = row(trees.discs, node)
    return max(gap, math.sqrt(box_gap_squared((x, y, z, 0.0), offset, half)) - trees.rounding[node])


@kernel
def nearest_piece(
    trees: Hulls, root: int, begin: Vector, end: Vector, reach: float, coarse: float, stack: Ints
) -> tuple[float, Vector, float]:
    """As `closest_approach`, for the nearest piece within `reach`; infinite if there is none.

    If `coarse` is positive any piece within reach will do, and so will a box of a radius below that, with no gradient.
    """
    (middle, half), nearest, full_reach = halve(begin, end), (math.inf, ZERO, 0.0), reach
    stack[0, 0], stack[0, 1], size = root, int(node_gap(trees, root, middle, half) / _MICRON), 1
    while size > 0:
        size -= 1
        node, gap = stack[size, 0], stack[size, 1] * _MICRON
        if gap >= reach:
            continue
        if trees.balls[node, 3] < coarse:
            return gap, ZERO, 0.0
        first = trees.children[node]
        if first == LEAF:
            distance, normal, u = _from_leaf(trees, node, begin, end, reach + trees.rounding[node])
            distance -= trees.rounding[node]
            if distance < reach:
                nearest = distance, normal, u
                reach = distance - max(SEARCH_PRECISION, DEEP_PRECISION * (full_reach - distance))
                if coarse > 0.0:
                    break
            continue
        gaps = node_gap(trees, first, middle, half), node_gap(trees, first + 1, middle, half)
        near = 0 if gaps[0] <= gaps[1] else 1
        stack[size, 0], stack[size, 1] = first + 1 - near, int(max(gaps[0], gaps[1]) / _MICRON)
        stack[size + 1, 0], stack[size + 1, 1] = first + near, int(min(gaps[0], gaps[1]) / _MICRON)
        size += 2
    return nearest


@kernel
def narrow(trees: Hulls, node: int, begin: Vector, end: Vector, reach: float, stack: Ints) -> int:
    """A node at or below this one that holds all the pieces within reach of the chord, or NOWHERE if none is."""
    middle, half = halve(begin, end)
    while trees.children[node] != LEAF:
        first = trees.children[node]
        left, right = node_gap(trees, first, middle, half) < reach, node_gap(trees, first + 1, middle, half) < reach
        if left and right:
            break
        if not (left or right):
            return NOWHERE
        node = first if left else first + 1
    found = nearest_piece(trees, node, begin, end, reach, COARSE_SHARE * reach, stack)[0]
    return node if found < reach else NOWHERE
