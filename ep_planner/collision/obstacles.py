"""A scene's solids as flat arrays."""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, Ints, brief, by_reference, inline, simd
from ep_planner.collision.box_trees import Compound, box_forest, box_tree
from ep_planner.collision.convex import Hulls
from ep_planner.collision.hull_trees import empty_hulls, primitive_hulls, primitive_size
from ep_planner.collision.mesh_holes import OPENING_POINTS
from ep_planner.collision.primitive_distance import Core, gap_squared
from ep_planner.collision.shapes import Plane, Solid
from ep_planner.geometry import so3
from ep_planner.geometry.vectors import ZERO, Vector, add, rotate, row, set_row, transform_at, unapply, unrotate

PRIMITIVE = -1
_ROW_LENGTH = 15
_ROW = struct.Struct(f"{_ROW_LENGTH}d")
_NO_TREES, _NO_OPENINGS = empty_hulls(0, 0), np.empty((0, 0, 3))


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


def distance_from_origin(solid: Solid) -> float:
    """A lower bound on the distance from the origin of its frame."""
    shape, position = solid.shape, solid.pose.position
    if isinstance(shape, Plane):
        return 0.0
    if isinstance(shape, Compound):
        tree = box_tree(shape)
        (x, y, z, disc, rounding), position = tree.size, tuple(solid.pose.matrix[:3, :3] @ tree.centre + position)
    else:
        x, y, z, disc, rounding = primitive_size(shape)
    return math.hypot(*position) - math.hypot(x + disc, y, z) - rounding


def solid_rows(solids: Iterable[Solid]) -> bytes:
    """A row of numbers for each: its position, quaternion and size, and then its centre in its own frame."""
    return b"".join(map(_solid_row, solids))


def _solid_row(solid: Solid) -> bytes:
    shape, pose = solid.shape, solid.pose
    if isinstance(shape, Compound):
        tree = box_tree(shape)
        return _ROW.pack(*pose.position, *pose.quat_xyzw, *tree.size, *tree.centre)
    position = pose.position
    if isinstance(shape, Plane):
        position = tuple(pose.matrix[:3, 2] * (pose.matrix[:3, 2] @ position))
    return _ROW.pack(*position, *pose.quat_xyzw, *primitive_size(shape), *ZERO)


def pack_obstacles(
    solids: Sequence[Solid], check: Callable[[], None] = lambda: None, known_rows: bytes | None = None
) -> Obstacles:
    """For solids posed in the root frame, whose `solid_rows` may be known. `check` is called often, and may raise."""
    check()
    rows = np.frombuffer(known_rows or solid_rows(solids)).reshape(-1, _ROW_LENGTH)
    compounds = {i: solid.shape for i, solid in enumerate(solids) if isinstance(solid.shape, Compound)}
    sizes, poses, roots = np.empty((len(rows), 5)), np.empty((len(rows), 4, 3)), np.empty(len(rows), np.int64)
    _unpack(rows, sizes, poses, roots)
    obstacles = Obstacles(
        sizes, poses, primitive_hulls(sizes, poses), _NO_TREES, roots, np.zeros(len(rows), bool), _NO_OPENINGS
    )
    return _with_trees(obstacles, compounds, check) if compounds else obstacles


def _with_trees(obstacles: Obstacles, compounds: dict[int, Compound], check: Callable[[], None]) -> Obstacles:
    check()
    places = {shape: place for place, shape in enumerate(dict.fromkeys(compounds.values()))}
    forest = box_forest(tuple(places), check)
    solids, own = np.fromiter(compounds, np.int64), np.array([places[shape] for shape in compounds.values()])
    openings = np.empty((len(obstacles.roots), OPENING_POINTS, 3))
    obstacles.roots[solids], obstacles.meshes[solids] = forest.roots[own], forest.meshes[own]
    openings[solids] = forest.openings[own]
    return obstacles._replace(trees=forest.hulls, openings=openings)


@brief
def _unpack(rows: Floats, sizes: Floats, poses: Floats, roots: Ints) -> None:
    """From `solid_rows`."""
    for i in range(len(rows)):
        rotation = so3.to_transform(so3.quaternion_at(rows[i], 3))
        centre = add(row(rows, i), rotate(rotation, (rows[i, 12], rows[i, 13], rows[i, 14])))
        for part in range(4):
            set_row(poses[i], part, rotation[part] if part < 3 else centre)
        for k in range(5):
            sizes[i, k] = rows[i, 7 + k]
        roots[i] = PRIMITIVE


@inline
def core_of(sizes: Floats, i: int) -> Core:
    return sizes[i, 0], sizes[i, 1], sizes[i, 2], sizes[i, 3]


@inline
def chord_gap(obstacles: Obstacles, i: int, middle: Vector, half: Vector) -> simd.Lanes:
    """A lower bound on the distance from obstacle i to a chord in the root frame."""
    pose, core = transform_at(obstacles.poses, i), core_of(obstacles.sizes, i)
    return simd.sqrt(gap_squared(core, unapply(pose, middle), unrotate(pose, half))) - obstacles.sizes[i, 4]
