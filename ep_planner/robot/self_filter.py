"""The self-filter: removing the robot and its attached objects from a point cloud."""

import numpy as np

from ep_planner._jit import Floats, Ints, inline, kernel, simd
from ep_planner.collision.box_search import from_triangle
from ep_planner.collision.convex import LEAF, Hulls, hull_distance
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.hull_trees import PROBE
from ep_planner.collision.shapes import MAX_LENGTH, Pose
from ep_planner.geometry.vectors import (
    IDENTITY,
    ZERO,
    Vector,
    apply,
    dot,
    row,
    set_row,
    sub,
    transform_at,
    unapply,
)
from ep_planner.robot.bodies import Bodies, body_contains
from ep_planner.robot.kinematics import Tree, place_frames

QUICK_SEARCH_NODES = 20  # nodes of a body's tree: about one descent


def without_robot(tree: Tree, bodies: Bodies, q: Floats, points: Floats, T_root_sensor: Pose, margin: float) -> Floats:
    """The finite points further than `margin` from every body at q, in the root frame. Overwrites `points`."""
    poses, balls = np.empty_like(tree.placements), np.zeros((4, simd.padded(len(bodies.frames))))
    place_frames(tree, q, poses)
    sensor = np.ascontiguousarray(T_root_sensor.matrix[None, :3].transpose(0, 2, 1))
    return points[
        : _filter_points(bodies, poses, sensor, margin, points, PROBE, balls, np.empty((STACK_SIZE, 2), np.int64))
    ]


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
def _holding_balls(balls: Floats, first: int, point: Vector) -> int:
    """Which of LANES balls hold a point, as a bit mask."""
    offsets = sub((simd.load(balls, 0, first), simd.load(balls, 1, first), simd.load(balls, 2, first)), point)
    radii = simd.load(balls, 3, first)
    return simd.bits(dot(offsets, offsets) < radii * radii)


@inline
def _on_robot(
    bodies: Bodies, poses: Floats, balls: Floats, point: Vector, margin: float, probe: Hulls, stack: Ints
) -> bool:
    """Most points near a robot lie on one of its bodies, so all get a quick search before any gets a full one."""
    for thorough in range(2):
        is_near_any = False
        for first in range(0, balls.shape[1], simd.LANES):
            near = _holding_balls(balls, first, point)
            while near:
                body, near, is_near_any = first + simd.lowest_bit(near), near & (near - 1), True
                local = unapply(transform_at(poses, bodies.frames[body]), point)
                if thorough:
                    if _covers(bodies, body, local, margin, probe, stack):
                        return True
                elif _near_surface(bodies.hulls, bodies.roots[body], local, margin, QUICK_SEARCH_NODES, stack):
                    return True
        if not is_near_any:
            break
    return False


@kernel
def _filter_points(
    bodies: Bodies,
    poses: Floats,
    sensor: Floats,
    margin: float,
    points: Floats,
    probe: Hulls,
    balls: Floats,
    stack: Ints,
) -> int:
    """Move the points that stay to the front, and count them. `balls` (4, B padded) and `stack` are scratch."""
    for body in range(len(bodies.frames)):
        root = bodies.roots[body]
        centre = apply(transform_at(poses, bodies.frames[body]), row(bodies.hulls.balls, root))
        balls[0, body], balls[1, body], balls[2, body] = centre
        balls[3, body] = bodies.hulls.balls[root, 3] + margin
    kept = 0
    for i in range(len(points)):
        point = apply(transform_at(sensor, 0), row(points, i))
        if _on_robot(bodies, poses, balls, point, margin, probe, stack):
            continue
        if _within(point, MAX_LENGTH):  # which NaN is not
            set_row(points, kept, point)
            kept += 1
    return kept
