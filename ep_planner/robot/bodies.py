"""A robot's collision solids in their moving frames, and exact distances at one configuration."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, inner, inner_inline, kernel
from ep_planner.collision import hull_trees, sphere_trees
from ep_planner.collision.convex import Hulls, hull_distance
from ep_planner.collision.distance import STACK_SIZE, encloses, solid_distance
from ep_planner.collision.obstacles import Obstacles, chord_gap, halve
from ep_planner.collision.prepared import prepare
from ep_planner.collision.sphere_trees import SphereTree
from ep_planner.geometry.vectors import (
    IDENTITY,
    Transform,
    apply,
    norm,
    relative,
    row,
    sub,
    transform_at,
    unapply,
)
from ep_planner.robot.kinematics import Tree, place_frames
from ep_planner.robot.model import Robot


class Bodies(NamedTuple):
    """One body for each solid, in the coordinates of the frame that carries it."""

    frames: Ints
    hulls: Hulls
    roots: Ints  # of each body among the hulls
    radii: Floats  # no point of the body is further from its frame's origin
    landmarks: Floats  # (L, 3) a point of each connected part
    landmark_starts: Ints  # (B + 1,)


class World(NamedTuple):
    """All that may collide. In a pair, the first is a body; the second is a body or, from B on, an obstacle."""

    tree: Tree
    bodies: Bodies
    obstacles: Obstacles
    pairs: Ints  # (P, 2)


class Geometry:
    """The bodies of a robot, with the link that owns each and the spheres that stand in for it."""

    def __init__(self, robot: Robot) -> None:
        owned = [(name, solid) for name in robot.link_names for solid in robot.links[name].solids]
        parts = [prepare(solid.shape) for _, solid in owned]
        poses = [robot._mounts[name].T_frame_link @ solid.pose.matrix for name, solid in owned]
        hulls, roots = hull_trees.joined([hull_trees.moved(p.hulls, T) for p, T in zip(parts, poses, strict=True)])
        marks = [p.landmarks @ T[:3, :3].T + T[:3, 3] for p, T in zip(parts, poses, strict=True)]
        self.owners = [name for name, _ in owned]
        self.bodies = Bodies(
            np.array([robot._mounts[name].frame for name in self.owners], np.int64),
            hulls,
            roots,
            np.array([_radius(hulls, root) for root in roots], float),
            np.concatenate([np.zeros((0, 3)), *marks]),
            np.cumsum([0, *map(len, marks)]),
        )
        self.spheres: SphereTree
        self.spheres, self.sphere_roots = sphere_trees.joined([part.spheres for part in parts], poses)


def _radius(hulls: Hulls, node: int) -> float:
    corners = np.linalg.norm(hulls.vertices[slice(*hulls.spans[node])], axis=1).max()
    return float(corners + np.linalg.norm(hulls.discs[node]) + hulls.rounding[node])


@inner_inline
def other_frame(world: World, pair: int) -> int:
    """The frame in which the second of a pair stands still."""
    other = world.pairs[pair, 1]
    return world.bodies.frames[other] if other < len(world.bodies.frames) else 0


@inner_inline
def pair_transform(world: World, pair: int, poses: Floats) -> Transform:
    """T_b_a, from the frame of a pair's first to that of its second."""
    T_root_a, frame_b = transform_at(poses, world.bodies.frames[world.pairs[pair, 0]]), other_frame(world, pair)
    return relative(transform_at(poses, frame_b), T_root_a) if frame_b else T_root_a


@inner_inline
def coarse_distance(world: World, pair: int, T0_b_a: Transform, T1_b_a: Transform) -> float:
    """A lower bound on `pair_distance`, from bounding spheres."""
    bodies, other = world.bodies, world.pairs[pair, 1]
    balls, root = bodies.hulls.balls, bodies.roots[world.pairs[pair, 0]]
    middle, half = halve(apply(T0_b_a, row(balls, root)), apply(T1_b_a, row(balls, root)))
    if other < len(bodies.frames):
        apart = norm(sub(middle, row(balls, bodies.roots[other]))) - norm(half)
        return apart - balls[bodies.roots[other], 3] - balls[root, 3]
    return chord_gap(world.obstacles, other - len(bodies.frames), middle, half) - balls[root, 3]


@inner_inline
def _second(world: World, pair: int) -> tuple[Hulls, int]:
    bodies, other = world.bodies, world.pairs[pair, 1]
    if other < len(bodies.frames):
        return bodies.hulls, bodies.roots[other]
    return world.obstacles.hulls, other - len(bodies.frames)


@inner_inline
def outer_distance(world: World, pair: int, T0_b_a: Transform, T1_b_a: Transform, enough: float) -> float:
    """A lower bound on `pair_distance`, from the outermost hulls."""
    (hulls, root), bodies = _second(world, pair), world.bodies
    first = bodies.roots[world.pairs[pair, 0]]
    return hull_distance(bodies.hulls, first, T0_b_a, T1_b_a, hulls, root, enough, enough)[0]


@inner_inline
def pair_distance(
    world: World,
    pair: int,
    T0_b_a: Transform,
    T1_b_a: Transform,
    enough: float,
    hopeless: float,
    precision: float,
    stack: Ints,
) -> float:
    """`solid_distance` for a pair."""
    (hulls, root), bodies = _second(world, pair), world.bodies
    first = bodies.roots[world.pairs[pair, 0]]
    return solid_distance(bodies.hulls, first, T0_b_a, T1_b_a, hulls, root, enough, hopeless, precision, stack)


@inner
def _swallows(bodies: Bodies, outer: int, inner: int, T_outer_inner: Transform, probe: Hulls, stack: Ints) -> bool:
    for mark in range(bodies.landmark_starts[inner], bodies.landmark_starts[inner + 1]):
        if encloses(bodies.hulls, bodies.roots[outer], apply(T_outer_inner, row(bodies.landmarks, mark)), probe, stack):
            return True
    return False


@inner_inline
def _nested(world: World, pair: int, T_b_a: Transform, probe: Hulls, stack: Ints) -> bool:
    """Whether one of a pair, whose surfaces are apart, lies inside the other."""
    bodies, a, b = world.bodies, world.pairs[pair, 0], world.pairs[pair, 1]
    if b >= len(bodies.frames):
        centre = unapply(T_b_a, row(world.obstacles.hulls.balls, b - len(bodies.frames)))
        return encloses(bodies.hulls, bodies.roots[a], centre, probe, stack)
    T_a_b = relative(T_b_a, IDENTITY)
    return _swallows(bodies, b, a, T_b_a, probe, stack) or _swallows(bodies, a, b, T_a_b, probe, stack)


def measure(world: World, q: Floats, enough: float, precision: float) -> Floats:
    """A lower bound on each pair's distance at q: 0 on contact, else at least `enough` or within `precision`."""
    distances, poses = np.empty(len(world.pairs)), np.empty_like(world.tree.placements)
    _measure(world, q, enough, precision, hull_trees.PROBE, poses, np.empty((STACK_SIZE, 2), np.int64), distances)
    return distances


@kernel
def _measure(
    world: World, q: Floats, enough: float, precision: float, probe: Hulls, poses: Floats, stack: Ints, out: Floats
) -> None:
    place_frames(world.tree, q, poses)
    for pair in range(len(world.pairs)):
        T_b_a = pair_transform(world, pair, poses)
        out[pair] = coarse_distance(world, pair, T_b_a, T_b_a)
        if not out[pair] >= enough:
            out[pair] = pair_distance(world, pair, T_b_a, T_b_a, enough, 0.0, precision, stack)
            if out[pair] > 0.0 and _nested(world, pair, T_b_a, probe, stack):
                out[pair] = 0.0
