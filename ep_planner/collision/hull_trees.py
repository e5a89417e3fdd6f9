"""Building bounding-volume trees of convex hulls (`convex.Hulls`), for primitives and for meshes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ep_planner._jit import Floats, Ints, brief, kernel
from ep_planner.collision.convex import LEAF, Hulls, hull_distance
from ep_planner.collision.shapes import PLANE_EXTENT, Box, Capsule, Cylinder, Mesh, Plane, Shape, Sphere
from ep_planner.geometry.vectors import IDENTITY, apply, norm, rotate, row, set_row, sub, transform_at

MOST_VERTICES = 32  # of one node; its rounding covers the rest
NEGLIGIBLE_ROUNDING = 0.015  # of a node's radius: more vertices are not worth their time
ROOT_VERTICES, ROOT_ROUNDING = 128, 0.002  # the same for a root, which then settles most queries by itself
COPIED_ROWS = 20_000  # at a time
_UNMOVED = np.eye(4, 3)[None]

PROBE = Hulls(np.zeros((1, 3)), np.array([[0, 1]]), np.array([LEAF]), np.zeros((1, 3)), np.zeros(1), np.zeros((1, 4)))
"""A single point, at the origin."""


def primitive_size(shape: Shape) -> tuple[float, float, float, float, float]:
    """A primitive as a box swept by a disc normal to z and by a ball: three half widths, then the two radii."""
    if isinstance(shape, Box):
        return shape.x / 2, shape.y / 2, shape.z / 2, 0.0, 0.0
    if isinstance(shape, Cylinder):
        return 0.0, 0.0, shape.height / 2, shape.radius, 0.0
    if isinstance(shape, Sphere):
        return 0.0, 0.0, 0.0, 0.0, shape.radius
    if isinstance(shape, Capsule):
        return 0.0, 0.0, shape.height / 2, 0.0, shape.radius
    if isinstance(shape, Plane):
        return PLANE_EXTENT, PLANE_EXTENT, 0.0, 0.0, 0.0
    raise TypeError(f"{shape!r} is no primitive")


def empty_hulls(vertices: int, nodes: int) -> Hulls:
    """Its memory is only taken as it is written."""
    indices = np.zeros((nodes, 2), np.int64), np.empty(nodes, np.int64)
    indices[1].fill(LEAF)
    return Hulls(np.zeros((vertices, 3)), *indices, np.zeros((nodes, 3)), np.zeros(nodes), np.zeros((nodes, 4)))


def primitive_hulls(sizes: Floats, poses: Floats) -> Hulls:
    """One leaf for each primitive of (n, 5) `sizes` at (n, 4, 3) `poses`."""
    hulls = empty_hulls(8 * len(sizes), len(sizes))
    _fill_primitives(sizes, poses, hulls)
    return hulls


@brief
def _fill_primitives(sizes: Floats, poses: Floats, hulls: Hulls) -> None:
    for i in range(len(sizes)):
        pose, (x, y, z) = transform_at(poses, i), row(sizes, i)
        for corner in range(8):
            point = (x if corner & 4 else -x, y if corner & 2 else -y, z if corner & 1 else -z)
            set_row(hulls.vertices, 8 * i + corner, apply(pose, point))
        hulls.spans[i, 0], hulls.spans[i, 1] = 8 * i, 8 * i + (8 if x + y > 0.0 else 2)
        set_row(hulls.discs, i, rotate(pose, (0.0, 0.0, sizes[i, 3])))
        hulls.rounding[i] = sizes[i, 4]
        set_row(hulls.balls, i, pose[3])
        hulls.balls[i, 3] = norm((x + sizes[i, 3], y, z)) + sizes[i, 4]


def mesh_hulls(mesh: Mesh) -> Hulls:
    """A balanced tree over the triangles, with the root first. Each level is split at once, across its widest axes."""
    triangles = mesh.triangles if len(mesh.triangles) > 1 else np.repeat(mesh.triangles, 2, axis=0)
    centres = mesh.vertices[triangles].mean(axis=1)
    order, levels = np.arange(len(triangles)), [np.array([[0, len(triangles)]])]
    while len(ranges := levels[-1][levels[-1][:, 1] - levels[-1][:, 0] > 1]):
        counts = ranges[:, 1] - ranges[:, 0]
        starts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(ranges)), counts)
        places = np.arange(counts.sum()) + (ranges[:, 0] - starts)[owner]
        points = centres[order[places]]
        axes = (np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)).argmax(axis=1)
        order[places] = order[places][np.lexsort((points[np.arange(len(points)), axes[owner]], owner))]
        middles = ranges[:, 0] + counts // 2
        levels.append(np.column_stack([ranges[:, 0], middles, middles, ranges[:, 1]]).reshape(-1, 2))
    ranges = np.concatenate(levels)
    counts = ranges[:, 1] - ranges[:, 0]
    hulls = empty_hulls(ROOT_VERTICES + int(np.minimum(3 * counts, MOST_VERTICES).sum()), len(ranges))
    hulls.children[counts > 1] = 1 + 2 * np.arange((counts > 1).sum())
    scratch = np.full(len(mesh.vertices), -1), np.empty((len(mesh.vertices), 3)), np.empty(len(mesh.vertices))
    _wrap_nodes(mesh.vertices.copy(), triangles[order], ranges, hulls, PROBE, *scratch)
    return hulls._replace(vertices=hulls.vertices[: hulls.spans[-1, 1]])


@kernel
def _wrap_nodes(
    vertices: Floats,
    triangles: Ints,
    ranges: Ints,
    hulls: Hulls,
    probe: Hulls,
    last_user: Ints,
    points: Floats,
    outside: Floats,
) -> None:
    """Give each node a hull around the triangles in its range. The last three arrays are scratch."""
    for node in range(len(ranges)):
        count = 0
        for triangle in range(ranges[node, 0], ranges[node, 1]):
            for vertex in triangles[triangle]:
                if last_user[vertex] != node:
                    last_user[vertex] = node
                    set_row(points, count, row(vertices, vertex))
                    count += 1
        hulls.spans[node, 0] = hulls.spans[node, 1] = hulls.spans[node - 1, 1] if node else 0
        _surround(points[:count], hulls.balls[node])
        if count > 3:
            _wrap(points[:count], hulls, node, probe, outside)
            continue
        for corner in range(count):  # in their order, which tells the front of a triangle from its back
            set_row(hulls.vertices, hulls.spans[node, 1], row(points, corner))
            hulls.spans[node, 1] += 1


@kernel
def _surround(points: Floats, ball: Floats) -> None:
    for axis in range(3):
        low, high = math.inf, -math.inf
        for i in range(len(points)):
            low, high = min(low, points[i, axis]), max(high, points[i, axis])
        ball[axis] = 0.5 * (low + high)
    for i in range(len(points)):
        ball[3] = max(ball[3], norm(sub(row(points, i), (ball[0], ball[1], ball[2]))))


@kernel
def _wrap(points: Floats, hulls: Hulls, node: int, probe: Hulls, outside: Floats) -> None:
    """Keep adding the point that is farthest outside the node, then round the node to hold those left out.

    `outside` bounds each point's distance from above, and distances only shrink, so few need measuring again.
    """
    most, share = (MOST_VERTICES, NEGLIGIBLE_ROUNDING) if node else (ROOT_VERTICES, ROOT_ROUNDING)
    negligible = -1.0 if len(points) <= 4 else share * hulls.balls[node, 3]
    for i in range(len(points)):
        outside[i] = math.inf
    chosen, farthest = 0, 0.0
    for _ in range(min(len(points), most)):
        set_row(hulls.vertices, hulls.spans[node, 1], row(points, chosen))
        hulls.spans[node, 1] += 1
        outside[chosen], farthest = -1.0, -1.0
        for i in range(len(points)):
            if outside[i] > farthest:
                at = IDENTITY[0], IDENTITY[1], IDENTITY[2], row(points, i)
                outside[i] = hull_distance(probe, 0, at, at, hulls, node, math.inf, 0.5 * farthest)[1]
                if outside[i] > farthest:
                    chosen, farthest = i, outside[i]
        if farthest <= negligible:
            break
    hulls.rounding[node] = max(farthest, 0.0)


def joined(
    trees: Sequence[Hulls], poses: Sequence[Floats] | None = None, check: Callable[[], None] = lambda: None
) -> tuple[Hulls, Ints]:
    """Several trees in one set of arrays, and where each one's root went.

    Args:
        poses: (4, 4) by which to move each. A tree of boxes cannot be turned.
        check: is called often, and may raise.
    """
    roots = np.cumsum([0, *(len(tree.spans) for tree in trees)])
    forest, first_vertex = empty_hulls(sum(len(tree.vertices) for tree in trees), int(roots[-1])), 0
    for k, (tree, root) in enumerate(zip(trees, roots.tolist(), strict=False)):
        T_new_old = _UNMOVED if poses is None else poses[k][None, :3].transpose(0, 2, 1).copy()
        for first in range(0, max(len(tree.spans), len(tree.vertices)), COPIED_ROWS):
            check()
            _copy_rows(tree, first, T_new_old, forest, root, first_vertex)
        first_vertex += len(tree.vertices)
    return forest, roots[:-1].copy()


@kernel
def _copy_rows(tree: Hulls, first: int, pose: Floats, forest: Hulls, root: int, first_vertex: int) -> None:
    """COPIED_ROWS of a tree's vertices, and of its nodes, from `first` on. `pose` is (1, 4, 3)."""
    T_new_old = transform_at(pose, 0)
    for i in range(first, min(first + COPIED_ROWS, len(tree.vertices))):
        set_row(forest.vertices, first_vertex + i, apply(T_new_old, row(tree.vertices, i)))
    for i in range(first, min(first + COPIED_ROWS, len(tree.spans))):
        node = root + i
        forest.spans[node, 0], forest.spans[node, 1] = first_vertex + tree.spans[i, 0], first_vertex + tree.spans[i, 1]
        forest.children[node] = LEAF if tree.children[i] == LEAF else root + tree.children[i]
        set_row(forest.discs, node, rotate(T_new_old, row(tree.discs, i)))
        set_row(forest.balls, node, apply(T_new_old, row(tree.balls, i)))
        forest.balls[node, 3], forest.rounding[node] = tree.balls[i, 3], tree.rounding[i]
