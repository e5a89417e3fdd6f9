"""A scene's solids as flat arrays, and the signed distance to a primitive."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, Ints, allocating, by_reference, inline, kernel
from ep_planner.collision.box_trees import Compound, box_forest, box_tree
from ep_planner.collision.convex import Hulls
from ep_planner.collision.hull_trees import empty_hulls, primitive_hulls, primitive_size
from ep_planner.collision.mesh_holes import OPENING_POINTS
from ep_planner.collision.shapes import Plane, Solid
from ep_planner.geometry import so3
from ep_planner.geometry.vectors import (
    Vector,
    add_scaled,
    dot,
    norm,
    row,
    scale,
    set_row,
    sub,
    transform_at,
    unapply,
    unrotate,
)

Core = tuple[float, float, float, float]
"""A primitive without its rounding: a box's half widths or, where the fourth is positive, a cylinder's radius."""

POINT_CORE: Core = (0.0, 0.0, 0.0, 0.0)
PRIMITIVE = -1
CHORD_ITERATIONS = 6
CHORD_PRECISION = 5e-5  # m


@by_reference
class Obstacles(NamedTuple):
    """Obstacle i is node i of the hulls, in the robot's root frame: a primitive, or the box around a tree of boxes."""

    sizes: Floats  # (O, 5) as `primitive_size` gives them
    poses: Floats  # (O, 4, 3) T_root_obstacle
    hulls: Hulls
    trees: Hulls  # each in its obstacle's frame
    roots: Ints  # (O,) among the trees, or PRIMITIVE
    meshes: Bools  # (O,) whether a tree's leaves are triangles, which may enclose something
    openings: Floats  # (O, n, 3) of each mesh, in its tree's frame; empty if there are no trees


def pack_obstacles(solids: Sequence[Solid]) -> Obstacles:
    """For solids posed in the root frame."""
    rows, compounds = [], {}
    for i, solid in enumerate(solids):
        shape, pose = solid.shape, solid.pose
        if isinstance(shape, Compound):
            compounds[i], tree = shape, box_tree(shape)
            rows.append((*(pose.matrix[:3, :3] @ tree.centre + pose.position), *pose.quat_xyzw, *tree.size))
        elif isinstance(shape, Plane):
            normal = pose.matrix[:3, 2]
            rows.append((*(normal * (normal @ pose.position)), *pose.quat_xyzw, *primitive_size(shape)))
        else:
            rows.append(pose.position + pose.quat_xyzw + primitive_size(shape))
    obstacles = _unpack(np.array(rows, float).reshape(len(rows), 12))
    if not compounds:
        return obstacles
    distinct = tuple(dict.fromkeys(compounds.values()))
    trees, roots = box_forest(distinct)
    root_of = dict(zip(distinct, roots, strict=True))
    openings = np.empty((len(solids), OPENING_POINTS, 3))
    for i, shape in compounds.items():
        obstacles.roots[i] = root_of[shape]
        if (points := box_tree(shape).openings) is not None:
            obstacles.meshes[i], openings[i] = True, points
    return obstacles._replace(trees=trees, openings=openings)


@allocating
def _unpack(rows: Floats) -> Obstacles:
    sizes, poses = np.empty((len(rows), 5)), np.empty((len(rows), 4, 3))
    for i in range(len(rows)):
        rotation = so3.to_transform(so3.quaternion_at(rows[i], 3))
        for part in range(4):
            set_row(poses[i], part, rotation[part] if part < 3 else row(rows, i))
        for k in range(5):
            sizes[i, k] = rows[i, 7 + k]
    roots, meshes = np.full(len(rows), PRIMITIVE), np.zeros(len(rows), np.bool_)
    return Obstacles(sizes, poses, primitive_hulls(sizes, poses), empty_hulls(0, 0), roots, meshes, np.empty((0, 0, 3)))


@inline
def core_of(sizes: Floats, i: int) -> Core:
    return sizes[i, 0], sizes[i, 1], sizes[i, 2], sizes[i, 3]


@inline
def halve(begin: Vector, end: Vector) -> tuple[Vector, Vector]:
    """A chord's middle, and the way from there to its end."""
    half = scale(0.5, sub(end, begin))
    return add_scaled(begin, 1.0, half), half


@inline
def _beyond(coordinate: float, half_width: float) -> float:
    excess = abs(coordinate) - half_width
    return excess if excess > 0.0 else 0.0


@inline
def box_gap_squared(core: Core, middle: Vector, half: Vector) -> float:
    """A lower bound on the squared distance from a box to the chord middle ± half, in the box's own frame."""
    x, y = _beyond(middle[0], core[0] + abs(half[0])), _beyond(middle[1], core[1] + abs(half[1]))
    z = _beyond(middle[2], core[2] + abs(half[2]))
    return x * x + y * y + z * z


@inline
def cylinder_gap_squared(core: Core, middle: Vector, half: Vector) -> float:
    """The same for a cylinder."""
    along = -(middle[0] * half[0] + middle[1] * half[1]) / (half[0] * half[0] + half[1] * half[1] + 1e-300)
    along = -1.0 if along < -1.0 else (1.0 if along > 1.0 else along)
    x, y = middle[0] + along * half[0], middle[1] + along * half[1]
    radial, axial = _beyond(math.sqrt(x * x + y * y), core[3]), _beyond(middle[2], core[2] + abs(half[2]))
    return radial * radial + axial * axial


@inline
def chord_gap(obstacles: Obstacles, i: int, middle: Vector, half: Vector) -> float:
    """A lower bound on the distance from obstacle i to a chord in the root frame."""
    pose, core = transform_at(obstacles.poses, i), core_of(obstacles.sizes, i)
    middle, half = unapply(pose, middle), unrotate(pose, half)
    squared = cylinder_gap_squared(core, middle, half) if core[3] > 0.0 else box_gap_squared(core, middle, half)
    return math.sqrt(squared) - obstacles.sizes[i, 4]


@inline
def _signed_box_distance(excess: Vector) -> tuple[float, Vector]:
    """For a point that passes each face by `excess`, in the positive octant."""
    outside = max(excess[0], 0.0), max(excess[1], 0.0), max(excess[2], 0.0)
    distance = norm(outside)
    if distance > 0.0:
        return distance, scale(1.0 / distance, outside)
    if excess[0] >= excess[1] and excess[0] >= excess[2]:
        return excess[0], (1.0, 0.0, 0.0)
    return (excess[1], (0.0, 1.0, 0.0)) if excess[1] >= excess[2] else (excess[2], (0.0, 0.0, 1.0))


@inline
def signed_distance(core: Core, p: Vector) -> tuple[float, Vector]:
    """The distance from a point in the primitive's own frame, negative inside, and its gradient."""
    if core[3] > 0.0:
        radius = math.sqrt(p[0] * p[0] + p[1] * p[1])
        distance, way = _signed_box_distance((radius - core[3], -math.inf, abs(p[2]) - core[2]))
        cos, sin = (p[0] / radius, p[1] / radius) if radius > 0.0 else (1.0, 0.0)
        return distance, (way[0] * cos, way[0] * sin, math.copysign(way[2], p[2]))
    distance, way = _signed_box_distance((abs(p[0]) - core[0], abs(p[1]) - core[1], abs(p[2]) - core[2]))
    return distance, (math.copysign(way[0], p[0]), math.copysign(way[1], p[1]), math.copysign(way[2], p[2]))


@kernel
def closest_approach(core: Core, begin: Vector, end: Vector, enough: float) -> tuple[float, Vector, float]:
    """The least signed distance along a chord, its gradient, and the share of the chord at which it lies.

    Distance to a convex solid is convex along a line, so the tangents at the ends of a bracket cross below its
    least value. The search ends early once that is at least `enough`.
    """
    chord = sub(end, begin)
    (low, normal_low), u_low = signed_distance(core, begin), 0.0
    if dot(normal_low, chord) >= 0.0:
        return low, normal_low, u_low
    (high, normal_high), u_high = signed_distance(core, end), 1.0
    if dot(normal_high, chord) <= 0.0:
        return high, normal_high, u_high
    for _ in range(CHORD_ITERATIONS):
        falling, rising = dot(normal_low, chord), dot(normal_high, chord)
        u = min(max((low - high + rising * u_high - falling * u_low) / (rising - falling), u_low), u_high)
        bound, blend = low + falling * (u - u_low), rising / (rising - falling)
        level = add_scaled(scale(blend, normal_low), 1.0 - blend, normal_high)  # the gradient across the chord
        if bound >= enough:
            break
        distance, normal = signed_distance(core, add_scaled(begin, u, chord))
        if distance - bound < CHORD_PRECISION:
            break
        if dot(normal, chord) < 0.0:
            low, normal_low, u_low = distance, normal, u
        else:
            high, normal_high, u_high = distance, normal, u
    return bound, level, u
