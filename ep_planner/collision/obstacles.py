"""A scene's primitives as flat arrays, and the signed distance to one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, allocating, inline
from ep_planner.collision.convex import Hulls
from ep_planner.collision.hull_trees import primitive_hulls, primitive_size
from ep_planner.collision.shapes import Solid
from ep_planner.geometry import so3
from ep_planner.geometry.vectors import Vector, dot, norm, row, scale, set_row

Core = tuple[float, float, float, float]
"""A primitive without its rounding: a box's half widths or, where the fourth is positive, a cylinder's radius."""

POINT_CORE: Core = (0.0, 0.0, 0.0, 0.0)


class Obstacles(NamedTuple):
    """All in the robot's root frame. Obstacle i is node i of the hulls."""

    sizes: Floats  # (O, 5) as `primitive_size` gives them
    poses: Floats  # (O, 4, 3) T_root_obstacle
    hulls: Hulls


def pack_obstacles(solids: Sequence[Solid]) -> Obstacles:
    rows = [solid.pose.position + solid.pose.quat_xyzw + primitive_size(solid.shape) for solid in solids]
    return _unpack(np.array(rows, float).reshape(len(rows), 12))


@allocating
def _unpack(rows: Floats) -> Obstacles:
    sizes, poses = np.empty((len(rows), 5)), np.empty((len(rows), 4, 3))
    for i in range(len(rows)):
        rotation = so3.to_transform(so3.quaternion_at(rows[i], 3))
        for part in range(4):
            set_row(poses[i], part, rotation[part] if part < 3 else row(rows, i))
        for k in range(5):
            sizes[i, k] = rows[i, 7 + k]
    return Obstacles(sizes, poses, primitive_hulls(sizes, poses))


@inline
def core_of(sizes: Floats, i: int) -> Core:
    return sizes[i, 0], sizes[i, 1], sizes[i, 2], sizes[i, 3]


@inline
def _beyond(coordinate: float, half_width: float) -> float:
    excess = abs(coordinate) - half_width
    return excess if excess > 0.0 else 0.0


@inline
def box_distance_squared(core: Core, p: Vector) -> float:
    outside = _beyond(p[0], core[0]), _beyond(p[1], core[1]), _beyond(p[2], core[2])
    return dot(outside, outside)


@inline
def cylinder_distance_squared(core: Core, p: Vector) -> float:
    radial, axial = _beyond(math.sqrt(p[0] * p[0] + p[1] * p[1]), core[3]), _beyond(p[2], core[2])
    return radial * radial + axial * axial


@inline
def distance_squared(core: Core, p: Vector) -> float:
    """From a point in the primitive's own frame; zero inside."""
    return cylinder_distance_squared(core, p) if core[3] > 0.0 else box_distance_squared(core, p)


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
