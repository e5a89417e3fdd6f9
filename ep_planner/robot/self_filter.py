"""Taking the robot and its load out of a point cloud."""

import math

import numpy as np

from ep_planner._jit import Floats, Ints, inner, inner_inline, kernel
from ep_planner.collision.convex import LEAF, Hulls, hull_distance
from ep_planner.collision.distance import STACK_SIZE, encloses
from ep_planner.collision.hull_trees import PROBE
from ep_planner.collision.shapes import MAX_LENGTH, Pose
from ep_planner.geometry.vectors import IDENTITY, Vector, apply, dot, norm, row, set_row, sub, transform_at, unapply
from ep_planner.robot.bodies import Bodies
from ep_planner.robot.kinematics import Tree, place_frames


def without_robot(tree: Tree, bodies: Bodies, q: Floats, points: Floats, T_root_sensor: Pose, margin: float) -> Floats:
    """The finite points further than `margin` from every body at q, in the root frame. Overwrites `points`."""
    poses, balls = np.empty_like(tree.placements), np.empty((len(bodies.frames), 4))
    place_frames(tree, q, poses)
    sensor = np.ascontiguousarray(T_root_sensor.matrix[None, :3].transpose(0, 2, 1))
    return points[: _sift(bodies, poses, sensor, margin, points, PROBE, balls, np.empty((STACK_SIZE, 2), np.int64))]


@inner_inline
def _hull_within(hulls: Hulls, node: int, point: Vector, margin: float, probe: Hulls) -> bool:
    at = IDENTITY[0], IDENTITY[1], IDENTITY[2], point
    return hull_distance(probe, 0, at, at, hulls, node, margin, margin)[0] < margin


@inner
def _covers(hulls: Hulls, root: int, point: Vector, margin: float, probe: Hulls, stack: Ints) -> bool:
    """Whether a point lies inside a body or within `margin` of it."""
    if not _hull_within(hulls, root, point, margin, probe):
        return False
    stack[0, 0], size = root, 1
    while size > 0:
        size -= 1
        node = stack[size, 0]
        apart, first = norm(sub(point, row(hulls.balls, node))), hulls.children[node]
        if apart - hulls.balls[node, 3] > margin:
            continue
        corner = sub(point, row(hulls.vertices, hulls.spans[node, 0]))  # a point of the body itself
        if norm(corner) < margin or (first == LEAF and _hull_within(hulls, node, point, margin, probe)):
            return True
        if first != LEAF:
            left, right = sub(point, row(hulls.balls, first)), sub(point, row(hulls.balls, first + 1))
            near = 0 if dot(left, left) <= dot(right, right) else 1
            stack[size, 0], stack[size + 1, 0] = first + 1 - near, first + near
            size += 2
    return encloses(hulls, root, point, probe, stack)


@inner_inline
def _holds(balls: Floats, i: int, point: Vector) -> bool:
    offset = sub(point, row(balls, i))
    return dot(offset, offset) <= balls[i, 3] * balls[i, 3]


@kernel
def _sift(
    bodies: Bodies,
    poses: Floats,
    sensor: Floats,
    margin: float,
    points: Floats,
    probe: Hulls,
    balls: Floats,
    stack: Ints,
) -> int:
    """Move the points that stay to the front, and count them. `balls` (B, 4) and `stack` are scratch."""
    extent = 0.0
    for body in range(len(balls)):
        root = bodies.roots[body]
        set_row(balls, body, apply(transform_at(poses, bodies.frames[body]), row(bodies.hulls.balls, root)))
        balls[body, 3] = bodies.hulls.balls[root, 3] + margin
        extent = max(extent, norm(row(balls, body)) + balls[body, 3])
    kept = 0
    for i in range(len(points)):
        point = apply(transform_at(sensor, 0), row(points, i))
        distance = math.sqrt(dot(point, point))
        stays = distance <= MAX_LENGTH
        for body in range(len(balls) if distance <= extent else 0):
            if _holds(balls, body, point):
                local = unapply(transform_at(poses, bodies.frames[body]), point)
                if _covers(bodies.hulls, bodies.roots[body], local, margin, probe, stack):
                    stays = False
                    break
        if stays:
            set_row(points, kept, point)
            kept += 1
    return kept
