"""Trees of convex hulls, and distances between two hulls by GJK.

Every bound is safe whatever the iteration does: a lower bound comes from a separating plane that the support
functions confirm, and an upper bound from a point that lies in both hulls' difference.
"""

import math
from typing import NamedTuple

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel, simd
from ep_planner._jit.simd import LANES, Lanes
from ep_planner.geometry.vectors import (
    ZERO,
    Transform,
    Vector,
    add,
    add_scaled,
    apply,
    choose,
    cross,
    dot,
    norm,
    row,
    scale,
    sub,
    unrotate,
)

GJK_ITERATIONS = 48
GJK_PRECISION = 1e-9  # m
LEAF = -1

Simplex = tuple[int, Vector, Vector, Vector]  # how many of the three points count, and the points


@by_reference
class Hulls(NamedTuple):
    """Convex nodes, each the hull of its vertices, swept by a disc and then by a ball.

    A node without vertices is instead a box along the axes, centred as its sphere is. A leaf is exactly a primitive,
    a triangle, a voxel or a cloud's cell. Any other node contains all that is below it.
    """

    vertices: Floats  # (V, 3)
    spans: Ints  # (N, 2) first and past-the-last vertex of each node
    children: Ints  # (N,) the first of two adjacent children, or LEAF
    discs: Floats  # (N, 3) the disc's axis times its radius; zero but for a cylinder; or a box's half widths
    rounding: Floats  # (N,) the ball's radius
    balls: Floats  # (N, 4) centre and radius of a sphere around the node


@inline
def _highest(heights: Lanes, blocks: Lanes) -> int:
    """The vertex of the greatest of each lane's best `heights`, given where their blocks begin."""
    lane = simd.lowest_bit(simd.bits(heights == simd.greatest(heights))) % LANES  # none is equal if they are NaN
    return int(simd.lane(blocks, lane)) + lane


@inline
def _farthest_vertex(vertices: Floats, first: int, stop: int, direction: Vector) -> int:
    if stop - first < LANES:
        best, farthest = first, -math.inf
        for i in range(first, stop):
            height = dot(row(vertices, i), direction)
            if height > farthest:
                best, farthest = i, height
        return best
    last = stop - LANES  # the last block may overlap the one before it
    heights, blocks = dot(simd.load_rows(vertices, last), direction), simd.double(last)
    for block in range(first, last, LANES):
        others = dot(simd.load_rows(vertices, block), direction)
        heights, blocks = simd.maximum(others, heights), simd.where(others > heights, block, blocks)
    return _highest(heights, blocks)


@inline
def _farthest_of_two_poses(hulls: Hulls, node: int, T0: Transform, T1: Transform, direction: Vector) -> Vector:
    """Of the vertices of a node that has at least LANES, at either pose. One pass serves both."""
    along_0, along_1, lead = unrotate(T0, direction), unrotate(T1, direction), dot(sub(T1[3], T0[3]), direction)
    first, last = hulls.spans[node, 0], hulls.spans[node, 1] - LANES
    heights, blocks = simd.double(-math.inf), simd.double(first)
    for start in range(first, last + LANES, LANES):
        block = min(start, last)
        vertices = simd.load_rows(hulls.vertices, block)
        others = simd.maximum(dot(vertices, along_0), dot(vertices, along_1) + lead)
        heights, blocks = simd.maximum(others, heights), simd.where(others > heights, block, blocks)
    vertex = row(hulls.vertices, _highest(heights, blocks))
    return _farther(apply(T0, vertex), apply(T1, vertex), direction)


@inline
def _farther(first: Vector, second: Vector, direction: Vector) -> Vector:
    return choose(dot(second, direction) > dot(first, direction), second, first)


@inline
def support(hulls: Hulls, node: int, direction: Vector) -> Vector:
    """The node's farthest point along `direction`, before rounding."""
    first, stop = hulls.spans[node, 0], hulls.spans[node, 1]
    if first == stop:
        (x, y, z), (dx, dy, dz) = row(hulls.discs, node), direction
        return add(row(hulls.balls, node), (math.copysign(x, dx), math.copysign(y, dy), math.copysign(z, dz)))
    point, disc = row(hulls.vertices, _farthest_vertex(hulls.vertices, first, stop, direction)), row(hulls.discs, node)
    if dot(disc, disc) > 0.0:
        outward = cross(disc, cross(direction, disc))
        if dot(outward, outward) > 0.0:
            point = add_scaled(point, math.sqrt(dot(disc, disc) / dot(outward, outward)), outward)
    return point


@inline
def _nearest_on_edge(w: Vector, a: Vector) -> tuple[Vector, Simplex]:
    edge = sub(a, w)
    along = -dot(w, edge)
    if not along > 0.0:
        return w, (1, w, w, w)
    return add_scaled(w, min(1.0, along / dot(edge, edge)), edge), (2, w, a, a)


@kernel
def _nearest_on_triangle(w: Vector, a: Vector, b: Vector) -> tuple[Vector, Simplex]:
    normal = cross(sub(a, w), sub(b, w))
    weight_w, weight_a, weight_b = dot(cross(a, b), normal), dot(cross(b, w), normal), dot(cross(w, a), normal)
    if min(weight_w, weight_a, weight_b) > 0.0:
        point = add_scaled(add_scaled(scale(weight_w, w), weight_a, a), weight_b, b)
        return scale(1.0 / (weight_w + weight_a + weight_b), point), (3, w, a, b)
    return _nearer(_nearest_on_edge(w, a), _nearest_on_edge(w, b))


@inline
def _nearer(first: tuple[Vector, Simplex], second: tuple[Vector, Simplex]) -> tuple[Vector, Simplex]:
    return first if dot(first[0], first[0]) <= dot(second[0], second[0]) else second


@kernel
def _grow(simplex: Simplex, w: Vector) -> tuple[Vector, Simplex]:
    """The point nearest the origin once w joins the simplex, and the face that holds it. That face includes w."""
    count, a, b, c = simplex
    if count == 0:
        return w, (1, w, w, w)
    if count == 1:
        return _nearest_on_edge(w, a)
    if count == 2:
        return _nearest_on_triangle(w, a, b)
    volumes = -dot(a, cross(b, c)), dot(w, cross(a, b)), dot(w, cross(b, c)), dot(w, cross(c, a))
    if min(volumes) > 1e-18 or max(volumes) < -1e-18:
        return ZERO, simplex
    return _nearer(_nearer(_nearest_on_triangle(w, a, b), _nearest_on_triangle(w, b, c)), _nearest_on_triangle(w, c, a))


@inline
def _difference_support(
    a: Hulls, node_a: int, T0_b_a: Transform, T1_b_a: Transform, is_swept: bool, b: Hulls, node_b: int, apart: Vector
) -> Vector:
    """The point of a - b that lies least far along `apart`."""
    toward_b = scale(-1.0, apart)
    if is_swept and a.spans[node_a, 1] - a.spans[node_a, 0] >= LANES and row(a.discs, node_a) == ZERO:
        point_a = _farthest_of_two_poses(a, node_a, T0_b_a, T1_b_a, toward_b)
    else:
        point_a = apply(T0_b_a, support(a, node_a, unrotate(T0_b_a, toward_b)))
        if is_swept:
            point_a = _farther(point_a, apply(T1_b_a, support(a, node_a, unrotate(T1_b_a, toward_b))), toward_b)
    return sub(point_a, support(b, node_b, apart))


@kernel
def separation(
    a: Hulls,
    node_a: int,
    T0_b_a: Transform,
    T1_b_a: Transform,
    b: Hulls,
    node_b: int,
    enough: float,
    hopeless: float,
    guess: Vector,
) -> tuple[float, float, Vector]:
    """As `hull_distance`, with the direction from b to a that separates them best.

    A `guess` at that direction only saves time. ZERO is no guess.
    """
    rounding, is_swept = a.rounding[node_a] + b.rounding[node_b], T0_b_a != T1_b_a
    apart = guess if guess != ZERO else sub(apply(T0_b_a, row(a.balls, node_a)), row(b.balls, node_b))
    if not dot(apart, apart) > 0.0:
        apart = (1.0, 0.0, 0.0)
    simplex, best, lower, upper = (0, ZERO, ZERO, ZERO), apart, -math.inf, math.inf
    for _ in range(GJK_ITERATIONS):
        w = _difference_support(a, node_a, T0_b_a, T1_b_a, is_swept, b, node_b, apart)
        plane = dot(w, apart) / norm(apart)
        if plane > lower:
            lower, best = plane, apart
        if lower - rounding >= enough or upper - lower < GJK_PRECISION:
            break
        apart, simplex = _grow(simplex, w)
        if not norm(apart) < upper:
            break
        upper = norm(apart)
        if upper - rounding < hopeless or upper < GJK_PRECISION:
            break
    return max(lower, 0.0) - rounding, upper - rounding, best


@inline
def hull_distance(
    a: Hulls, node_a: int, T0_b_a: Transform, T1_b_a: Transform, b: Hulls, node_b: int, enough: float, hopeless: float
) -> tuple[float, float]:
    """Lower and upper bounds on the distance from node b to the hull of node a at two poses; at most 0 on contact.

    Stops early once the lower bound reaches `enough`, or the upper falls below `hopeless`.
    """
    lower, upper, _ = separation(a, node_a, T0_b_a, T1_b_a, b, node_b, enough, hopeless, ZERO)
    return lower, upper
