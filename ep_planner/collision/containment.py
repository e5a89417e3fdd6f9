"""Whether a point lies in the material of a mesh, by casting rays. One test serves links, loads and obstacles.

A point that the mesh surrounds is in its material unless the triangles' windings show it to be in a cavity. So
windings that are flipped, mixed or double-sided, and shells that overlap, all leave a mesh solid.
"""

import math

from ep_planner._jit import Floats, Ints, inline, kernel
from ep_planner.collision.box_search import node_gap
from ep_planner.collision.convex import LEAF, Hulls, hull_distance, support
from ep_planner.geometry.vectors import (
    IDENTITY,
    Transform,
    Vector,
    add_scaled,
    cross,
    dot,
    norm,
    row,
    scale,
    sub,
    unapply,
)

RAYS = 48  # enough to judge a mesh whose windings are consistent
MOST_RAYS = 512  # in search of a way out of any other
ESCAPES = 2  # rays that must miss the mesh for a point to be outside: one may have found a crack
TOUCHING = 1e-6  # m
_EDGE = 1e-9  # of a triangle, by which it is widened so that no ray slips between two
_STEPS = 0.7548776662466927, 0.5698402909980532  # of the R2 sequence, of which every run covers a square evenly


@inline
def _direction(ray: int) -> Vector:
    """Unit vectors that cover the sphere evenly, and follow no axis."""
    z, azimuth = 2.0 * ((ray + 1) * _STEPS[0] % 1.0) - 1.0, 2.0 * math.pi * (ray + 1) * _STEPS[1]
    radius = math.sqrt(1.0 - z * z)
    return radius * math.cos(azimuth), radius * math.sin(azimuth), z


@inline
def _crossing(mesh: Hulls, leaf: int, origin: Vector, direction: Vector) -> tuple[int, float]:
    """Möller-Trumbore: 1 if a ray crosses a triangle from behind, -1 from the front, else 0; and how far along."""
    first = mesh.spans[leaf, 0]
    if mesh.spans[leaf, 1] - first != 3:
        return 0, 0.0
    corner = row(mesh.vertices, first)
    edge_u, edge_v = sub(row(mesh.vertices, first + 1), corner), sub(row(mesh.vertices, first + 2), corner)
    normal, offset = cross(edge_u, edge_v), sub(corner, origin)
    rise, moment = dot(normal, direction), cross(offset, direction)
    if not abs(rise) > 1e-12 * norm(edge_u) * norm(edge_v):  # it has no area, or the ray runs along it
        return 0, 0.0
    u, v, distance = dot(edge_v, moment) / rise, -dot(edge_u, moment) / rise, dot(normal, offset) / rise
    if u >= -_EDGE and v >= -_EDGE and u + v <= 1.0 + _EDGE and distance >= 0.0:
        return (1 if rise > 0.0 else -1), distance
    return 0, 0.0


@kernel
def _cast(mesh: Hulls, root: int, origin: Vector, direction: Vector, stack: Ints) -> tuple[int, int, int]:
    """How many triangles a ray crosses; the sum of their signs, which is the winding number; that of the last ones."""
    half = scale(mesh.balls[root, 3] + TOUCHING, direction)  # from within the root's ball, it ends outside
    middle = add_scaled(origin, 1.0, half)
    stack[0, 0], size = root, 1
    crossings, winding, last, farthest = 0, 0, 0, -math.inf
    while size > 0:
        size -= 1
        node = stack[size, 0]
        if node_gap(mesh, node, middle, half) > TOUCHING:
            continue
        if mesh.children[node] != LEAF:
            stack[size, 0], stack[size + 1, 0] = mesh.children[node], mesh.children[node] + 1
            size += 2
            continue
        sign, distance = _crossing(mesh, node, origin, direction)
        crossings, winding = crossings + abs(sign), winding + sign
        if sign != 0 and distance > farthest + TOUCHING:
            last, farthest = sign, distance
        elif sign != 0 and distance >= farthest - TOUCHING:
            last += sign
    return crossings, winding, last


@kernel
def _surrounded_by_material(mesh: Hulls, root: int, point: Vector, escapes: int, stack: Ints) -> bool:
    """`contains_point`, after so many other rays have escaped."""
    outward = inward = 0  # rays by how the last triangle that they cross faces
    cancelled = through_wall = 0  # rays whose crossings cancel; those of them whose last is not double-sided
    is_nested = False  # whether a ray leaves material twice and never enters it, as none from a cavity can
    for ray in range(MOST_RAYS):
        if ray == RAYS:
            if (outward == 0 or inward == 0) and through_wall > RAYS // 2 and not is_nested:
                return False  # a cavity, in a solid whose outside faces one way throughout
            if cancelled < RAYS // 6:
                return True  # most rays leave the material, so a few more that escape would only show it to leak
        crossings, winding, last = _cast(mesh, root, point, _direction(ray), stack)
        if crossings == 0:
            escapes += 1
            if escapes >= ESCAPES:
                return False
            continue
        outward, inward = outward + (last > 0), inward + (last < 0)
        is_nested = is_nested or abs(last) < abs(winding) == crossings
        if winding == 0:
            cancelled, through_wall = cancelled + 1, through_wall + (last != 0)
    return True


@kernel
def contains_point(mesh: Hulls, root: int, openings: Floats, point: Vector, probe: Hulls, stack: Ints) -> bool:
    """Whether a point, in the mesh's frame, lies in its material. False for a primitive.

    Args:
        openings: (n, 3) as `fill_small_holes` gives them. Rays are aimed at these first, so a deep cup is open too.
        probe: one node, the origin.
    """
    if mesh.children[root] == LEAF or norm(sub(point, row(mesh.balls, root))) > mesh.balls[root, 3]:
        return False
    at = IDENTITY[0], IDENTITY[1], IDENTITY[2], point
    if hull_distance(probe, 0, at, at, mesh, root, TOUCHING, TOUCHING)[0] >= TOUCHING:
        return False
    escapes = 0
    for i in range(len(openings)):
        aim = sub(row(openings, i), point)
        if norm(aim) > 0.0 and _cast(mesh, root, point, scale(1.0 / norm(aim), aim), stack)[0] == 0:  # NaN is skipped
            escapes += 1
            if escapes >= ESCAPES:
                return False
    return _surrounded_by_material(mesh, root, point, escapes, stack)


@kernel
def contains_piece(
    mesh: Hulls,
    root: int,
    openings: Floats,
    T_tree_mesh: Transform,
    trees: Hulls,
    tree_root: int,
    probe: Hulls,
    stack: Ints,
) -> bool:
    """Whether any leaf of a tree of boxes lies inside a mesh whose surface touches none of them."""
    stack[0, 0], size = tree_root, 0 if mesh.children[root] == LEAF else 1
    while size > 0:
        size -= 1
        node = stack[size, 0]
        if hull_distance(mesh, root, T_tree_mesh, T_tree_mesh, trees, node, TOUCHING, TOUCHING)[0] >= TOUCHING:
            continue
        if trees.children[node] == LEAF:
            point = unapply(T_tree_mesh, support(trees, node, (1.0, 1.0, 1.0)))
            if contains_point(mesh, root, openings, point, probe, stack[size:]):
                return True
        else:
            stack[size, 0], stack[size + 1, 0] = trees.children[node], trees.children[node] + 1
            size += 2
    return False
