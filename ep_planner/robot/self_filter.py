"""The self-filter: removing the robot and its attached objects from a point cloud."""

import math

import numpy as np

from ep_planner._jit import Floats, Ints, inline, kernel, simd
from ep_planner._jit.simd import LANES
from ep_planner.collision.box_search import from_triangle
from ep_planner.collision.convex import LEAF, Hulls, hull_distance
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.hull_trees import PROBE
from ep_planner.collision.primitive_distance import box_gap_squared
from ep_planner.collision.shapes import MAX_LENGTH, Pose
from ep_planner.geometry.vectors import (
    IDENTITY,
    ZERO,
    Vector,
    apply,
    compose,
    dot,
    row,
    set_row,
    sub,
    transform_at,
    unapply,
    unrotate,
)
from ep_planner.robot.bodies import Bodies, body_contains
from ep_planner.robot.kinematics import Tree, place_frames, set_transform

QUICK_SEARCH_NODES = 20  # nodes of a body's tree: about one descent
SPARE = 1e-6  # m around a body's box, against round-off
_NO_POINT = (math.nan, math.nan, math.nan)


def without_robot(tree: Tree, bodies: Bodies, q: Floats, points: Floats, T_root_sensor: Pose, margin: float) -> Floats:
    """The finite points further than `margin` from every body at q, in the root frame. Overwrites `points`."""
    poses, boxes = np.empty_like(tree.placements), np.empty_like(bodies.boxes.poses)
    place_frames(tree, q, poses)
    sensor = np.ascontiguousarray(T_root_sensor.matrix[None, :3].transpose(0, 2, 1))
    radii = np.linalg.norm(bodies.boxes.sizes[:, :3], axis=1) + bodies.boxes.sizes[:, 4] + margin + SPARE
    scratch = boxes, np.empty(len(boxes), np.int64), np.empty((LANES, 3)), np.empty((STACK_SIZE, 2), np.int64)
    return points[: _filter_points(bodies, poses, sensor, margin, points, PROBE, radii, *scratch)]


@kernel
def _hull_within(hulls: Hulls, node: int, point: Vector, margin: float, probe: Hulls) -> bool:
    at = IDENTITY[0], IDENTITY[1], IDENTITY[2], point
    return hull_distance(probe, 0, at, at, hulls, node, margin, margin)[0] < margin


@inline
def _near_surface(hulls: Hulls, root: int, point: Vector, margin: float, visits: int, stack: Ints) -> bool:
    """Whether a search of `visits` nodes, the nearest first, finds a point of a body within `margin`."""
    stack[0, 0], size = root, 1
    while size > 0 and visits > 0:
        size, visits = size - 1, visits - 1
        node = stack[size, 0]
        if not _within(sub(point, row(hulls.balls, node)), hulls.balls[node, 3] + margin):
            continue
        if _within(sub(point, row(hulls.vertices, hulls.spans[node, 0])), margin):
            return True
        first = hulls.children[node]
        if first != LEAF:
            left, right = sub(point, row(hulls.balls, first)), sub(point, row(hulls.balls, first + 1))
            near = 0 if dot(left, left) <= dot(right, right) else 1
            stack[size, 0], stack[size + 1, 0] = first + 1 - near, first + near
            size += 2
        elif hulls.spans[node, 1] - hulls.spans[node, 0] == 3 and _within(
            from_triangle(hulls, node, point, ZERO)[0], margin
        ):
            return True
    return False


@inline
def _within(offset: Vector, reach: float) -> bool:
    return dot(offset, offset) <= reach * reach


@kernel
def _covers(bodies: Bodies, body: int, point: Vector, margin: float, probe: Hulls, stack: Ints) -> bool:
    """Whether a point lies inside a body or within `margin` of it."""
    hulls, root = bodies.hulls, bodies.roots[body]
    if not _hull_within(hulls, root, point, margin, probe):
        return False
    if hulls.children[root] == LEAF or _near_surface(hulls, root, point, margin, len(hulls.spans), stack):
        return True
    return body_contains(bodies, body, point, probe, stack)


@inline
def _near_bodies(bodies: Bodies, boxes: Floats, radii: Floats, points: Vector, margin: float, near: Ints) -> int:
    """For lanes of points, write a bit mask of those within `margin` of each body's box. Returns their union."""
    union = 0
    for body in range(len(boxes)):
        offsets = sub(points, row(boxes[body], 3))
        near[body] = simd.bits(dot(offsets, offsets) < radii[body] ** 2)
        if near[body]:
            reach = margin + SPARE + bodies.boxes.sizes[body, 4]
            squares = box_gap_squared(row(bodies.boxes.sizes, body), unrotate(transform_at(boxes, body), offsets), ZERO)
            near[body] = simd.bits(squares < reach * reach)
            union |= near[body]
    return union


@kernel
def _on_robot(
    bodies: Bodies, poses: Floats, near: Ints, lane: int, point: Vector, margin: float, probe: Hulls, stack: Ints
) -> bool:
    """Most points near a robot lie on one of its bodies, so all get a quick search before any gets a full one."""
    for thorough in range(2):
        for body in range(len(near)):
            if near[body] >> lane & 1:
                local = unapply(transform_at(poses, bodies.frames[body]), point)
                if thorough:
                    if _covers(bodies, body, local, margin, probe, stack):
                        return True
                elif _near_surface(bodies.hulls, bodies.roots[body], local, margin, QUICK_SEARCH_NODES, stack):
                    return True
    return False


@kernel
def _filter_points(
    bodies: Bodies,
    poses: Floats,
    sensor: Floats,
    margin: float,
    points: Floats,
    probe: Hulls,
    radii: Floats,
    boxes: Floats,
    near: Ints,
    last: Floats,
    stack: Ints,
) -> int:
    """Move the points that stay to the front, and count them. The last four are scratch.

    `radii` are those of spheres around the bodies' boxes and their margin.
    """
    for body in range(len(boxes)):
        T_root_frame = transform_at(poses, bodies.frames[body])
        set_transform(boxes, body, compose(T_root_frame, transform_at(bodies.boxes.poses, body)))
    kept, whole = 0, len(points) - len(points) % LANES
    for lane in range(LANES):
        set_row(last, lane, row(points, whole + lane) if whole + lane < len(points) else _NO_POINT)
    for first in range(0, len(points), LANES):
        p_sensor = simd.load_rows(points, first) if first < whole else simd.load_rows(last, 0)
        x, y, z = p_root = apply(transform_at(sensor, 0), p_sensor)
        doubtful = _near_bodies(bodies, boxes, radii, p_root, margin, near)
        finite = simd.bits(dot(p_root, p_root) <= MAX_LENGTH**2)  # which NaN is not
        for lane in range(LANES):
            point = simd.lane(x, lane), simd.lane(y, lane), simd.lane(z, lane)
            if finite >> lane & 1 and not (
                doubtful >> lane & 1 and _on_robot(bodies, poses, near, lane, point, margin, probe, stack)
            ):
                set_row(points, kept, point)
                kept += 1
    return kept
