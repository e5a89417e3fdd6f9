"""A robot's collision solids in their moving frames, and exact distances at one configuration."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner.collision import hull_trees, oriented_boxes, sphere_trees
from ep_planner.collision.containment import contains_piece, contains_point
from ep_planner.collision.convex import LEAF, Hulls, separation, support
from ep_planner.collision.distance import STACK_SIZE, solid_distance
from ep_planner.collision.mesh_holes import no_openings
from ep_planner.collision.obstacles import PRIMITIVE, Obstacles, chord_gap, core_of
from ep_planner.collision.oriented_boxes import NO_BOXES, OrientedBoxes, box_around, nearest_in
from ep_planner.collision.prepared import Prepared, prepare
from ep_planner.collision.primitive_distance import halve
from ep_planner.collision.sphere_trees import SphereTree
from ep_planner.geometry.vectors import (
    IDENTITY,
    ZERO,
    Transform,
    Vector,
    add,
    apply,
    norm,
    relative,
    rotate,
    row,
    sub,
    transform_at,
    unapply,
    unrotate,
)
from ep_planner.robot.kinematics import Tree, place_frames
from ep_planner.robot.model import Robot

TOUCHING = 1e-6  # m, beyond which a test of contact need not look


@by_reference
class Bodies(NamedTuple):
    """One body for each solid, in the coordinates of the frame that carries it."""

    frames: Ints
    hulls: Hulls
    roots: Ints  # of each body among the hulls
    radii: Floats  # no point of the body is further from its frame's origin
    landmarks: Floats  # (L, 3) a point of each connected part
    landmark_starts: Ints  # (B + 1,)
    openings: Floats  # (B, n, 3) as `fill_small_holes` gives them
    boxes: OrientedBoxes  # around each


@by_reference
class World(NamedTuple):
    """What a collision query reads. A pair is a body, then another body or, from index B on, an obstacle."""

    tree: Tree
    bodies: Bodies
    obstacles: Obstacles
    pairs: Ints  # (P, 2)


class Part(NamedTuple):
    """One solid of a link or of a load."""

    owner: str
    frame: int
    T_frame_solid: Floats  # (4, 4)
    prepared: Prepared


class Geometry:
    """The bodies of a robot, with the link or load that owns each and the spheres that stand in for it."""

    def __init__(self, robot: Robot) -> None:
        none = np.zeros(0, np.int64)
        self.owners: list[str] = []
        hulls, starts = hull_trees.empty_hulls(0, 0), np.zeros(1, np.int64)
        self.bodies = Bodies(none, hulls, none, np.zeros(0), np.zeros((0, 3)), starts, no_openings(0), NO_BOXES)
        self.sphere_boxes = NO_BOXES
        self.spheres: SphereTree
        self.spheres, self.sphere_roots = sphere_trees.joined([], [])
        self._extend(
            [
                Part(name, frame, T_frame_link @ solid.pose.matrix, prepare(solid.shape))
                for name, (frame, T_frame_link) in robot.flat.mounts.items()
                for solid in robot.links[name].solids
            ]
        )

    def extended(self, parts: Sequence[Part]) -> "Geometry":
        """A copy with more bodies, after its own."""
        twin = copy.copy(self)
        twin._extend(parts)
        return twin

    def _extend(self, parts: Sequence[Part]) -> None:
        old, poses = self.bodies, [part.T_frame_solid for part in parts]
        hulls, roots = hull_trees.joined([old.hulls, *(part.prepared.hulls for part in parts)], [np.eye(4), *poses])
        marks = [_in_frame(part, part.prepared.landmarks) for part in parts]
        self.owners = self.owners + [part.owner for part in parts]
        self.bodies = Bodies(
            np.r_[old.frames, np.array([part.frame for part in parts], np.int64)],
            hulls,
            np.r_[old.roots, roots[1:]],
            np.r_[old.radii, [_radius(hulls, root) for root in roots[1:]]],
            np.concatenate([old.landmarks, *marks]),
            np.r_[old.landmark_starts[:-1], np.cumsum([len(old.landmarks), *map(len, marks)])],
            np.concatenate([old.openings, *(_in_frame(part, part.prepared.openings)[None] for part in parts)]),
            oriented_boxes.joined([old.boxes, *map(_box_around_solid, parts)]),
        )
        self.sphere_boxes = oriented_boxes.joined([self.sphere_boxes, *map(_box_around_spheres, parts)])
        trees = [self.spheres, *(part.prepared.spheres for part in parts)]
        self.spheres, roots = sphere_trees.joined(trees, [np.eye(4), *poses])
        self.sphere_columns = sphere_trees.as_columns(self.spheres)
        self.sphere_roots = np.r_[self.sphere_roots, roots[1:]]


def _in_frame(part: Part, points_solid: Floats) -> Floats:
    return points_solid @ part.T_frame_solid[:3, :3].T + part.T_frame_solid[:3, 3]


def _box_around_solid(part: Part) -> OrientedBoxes:
    """A cylinder's disc, which is normal to its own z, counts as the square around it."""
    hulls = part.prepared.hulls
    corners, disc = hulls.vertices[slice(*hulls.spans[0])], float(np.linalg.norm(hulls.discs[0]))
    if disc:
        corners = np.concatenate([corners + np.array([x, y, 0.0]) for x in (-disc, disc) for y in (-disc, disc)])
    return box_around(np.column_stack([corners, np.full(len(corners), hulls.rounding[0])]), part.T_frame_solid)


def _box_around_spheres(part: Part) -> OrientedBoxes:
    balls, children = part.prepared.spheres
    return box_around(balls[children[:, 0] == np.arange(len(balls))], part.T_frame_solid)


def _radius(hulls: Hulls, node: int) -> float:
    corners = np.linalg.norm(hulls.vertices[slice(*hulls.spans[node])], axis=1).max()
    return float(corners + np.linalg.norm(hulls.discs[node]) + hulls.rounding[node])


@inline
def other_frame(world: World, pair: int) -> int:
    """The frame in which the second of a pair stands still."""
    other = world.pairs[pair, 1]
    return world.bodies.frames[other] if other < len(world.bodies.frames) else 0


@inline
def pair_transform(world: World, pair: int, poses: Floats) -> Transform:
    """T_b_a, from the frame of a pair's first to that of its second."""
    T_root_a, frame_b = transform_at(poses, world.bodies.frames[world.pairs[pair, 0]]), other_frame(world, pair)
    return relative(transform_at(poses, frame_b), T_root_a) if frame_b else T_root_a


@inline
def coarse_distance(world: World, pair: int, T0_b_a: Transform, T1_b_a: Transform) -> float:
    """A lower bound on `pair_separation`, from bounding spheres."""
    bodies, other = world.bodies, world.pairs[pair, 1]
    balls, root = bodies.hulls.balls, bodies.roots[world.pairs[pair, 0]]
    middle, half = halve(apply(T0_b_a, row(balls, root)), apply(T1_b_a, row(balls, root)))
    if other < len(bodies.frames):
        apart = norm(sub(middle, row(balls, bodies.roots[other]))) - norm(half)
        return apart - balls[bodies.roots[other], 3] - balls[root, 3]
    return chord_gap(world.obstacles, other - len(bodies.frames), middle, half) - balls[root, 3]


@inline
def against_tree(world: World, pair: int) -> bool:
    """Whether the second of a pair is a tree of boxes."""
    obstacle = world.pairs[pair, 1] - len(world.bodies.frames)
    return obstacle >= 0 and world.obstacles.roots[obstacle] != PRIMITIVE


@inline
def _second(world: World, pair: int) -> tuple[Hulls, int]:
    bodies, other = world.bodies, world.pairs[pair, 1]
    if other < len(bodies.frames):
        return bodies.hulls, bodies.roots[other]
    return world.obstacles.hulls, other - len(bodies.frames)


@inline
def outer_separation(
    world: World, pair: int, T0_b_a: Transform, T1_b_a: Transform, enough: float, guess: Vector
) -> tuple[float, Vector]:
    """A lower bound on `pair_separation`, from the outermost hulls."""
    (hulls, root), bodies = _second(world, pair), world.bodies
    first = bodies.roots[world.pairs[pair, 0]]
    lower, _, direction = separation(bodies.hulls, first, T0_b_a, T1_b_a, hulls, root, enough, enough, guess)
    return lower, direction


@kernel
def _vertex_distance(world: World, pair: int, T_root_a: Transform, guess: Vector) -> float:
    """An upper bound on the distance from a mesh to a primitive obstacle: that of the vertex which seems nearest."""
    hulls, root, obstacles = world.bodies.hulls, world.bodies.roots[world.pairs[pair, 0]], world.obstacles
    i = world.pairs[pair, 1] - len(world.bodies.frames)
    if guess == ZERO:
        T_root_b = transform_at(obstacles.poses, i)
        centre_b = unapply(T_root_b, apply(T_root_a, row(hulls.balls, root)))
        guess = rotate(T_root_b, sub(centre_b, nearest_in(core_of(obstacles.sizes, i), centre_b)))
    vertex = support(hulls, root, unrotate(T_root_a, sub(ZERO, guess)))
    distance: float = chord_gap(obstacles, i, apply(T_root_a, vertex), ZERO)
    return distance


@inline
def pair_separation(
    world: World,
    pair: int,
    T0_b_a: Transform,
    T1_b_a: Transform,
    enough: float,
    hopeless: float,
    precision: float,
    guess: Vector,
    stack: Ints,
) -> tuple[float, Vector]:
    """`solid_distance` for a pair."""
    (hulls, root), bodies = _second(world, pair), world.bodies
    first = bodies.roots[world.pairs[pair, 0]]
    if against_tree(world, pair):
        T_root_tree, hulls = transform_at(world.obstacles.poses, root), world.obstacles.trees
        T0_b_a, T1_b_a, root = relative(T_root_tree, T0_b_a), relative(T_root_tree, T1_b_a), world.obstacles.roots[root]
    elif precision > 0.0 and world.pairs[pair, 1] >= len(bodies.frames) and bodies.hulls.children[first] != LEAF:
        at_most = _vertex_distance(world, pair, T0_b_a, guess)
        if at_most <= 0.0 or at_most < hopeless:
            return 0.0, guess
        enough = min(enough, max((1.0 - precision) * at_most, hopeless, TOUCHING))
    return solid_distance(bodies.hulls, first, T0_b_a, T1_b_a, hulls, root, enough, hopeless, precision, guess, stack)


@inline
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
    """The same, with no guess."""
    return pair_separation(world, pair, T0_b_a, T1_b_a, enough, hopeless, precision, ZERO, stack)[0]


@inline
def body_contains(bodies: Bodies, body: int, point: Vector, probe: Hulls, stack: Ints) -> bool:
    """`contains_point`, in the frame that carries a body."""
    return contains_point(bodies.hulls, bodies.roots[body], bodies.openings[body], point, probe, stack)


@kernel
def _contains_body(bodies: Bodies, outer: int, inner: int, T_outer_inner: Transform, probe: Hulls, stack: Ints) -> bool:
    for mark in range(bodies.landmark_starts[inner], bodies.landmark_starts[inner + 1]):
        if body_contains(bodies, outer, apply(T_outer_inner, row(bodies.landmarks, mark)), probe, stack):
            return True
    return False


@kernel
def _nested_with_tree(
    bodies: Bodies, body: int, T_root_body: Transform, obstacles: Obstacles, i: int, probe: Hulls, stack: Ints
) -> bool:
    T_tree_body, root = relative(transform_at(obstacles.poses, i), T_root_body), obstacles.roots[i]
    if obstacles.meshes[i]:
        for mark in range(bodies.landmark_starts[body], bodies.landmark_starts[body + 1]):
            point = apply(T_tree_body, row(bodies.landmarks, mark))
            if contains_point(obstacles.trees, root, obstacles.openings[i], point, probe, stack):
                return True
    openings = bodies.openings[body]
    return contains_piece(bodies.hulls, bodies.roots[body], openings, T_tree_body, obstacles.trees, root, probe, stack)


@inline
def is_nested(world: World, pair: int, T_b_a: Transform, probe: Hulls, stack: Ints) -> bool:
    """Containment: whether one of a pair, whose surfaces are apart, lies inside the other."""
    bodies, a, b = world.bodies, world.pairs[pair, 0], world.pairs[pair, 1]
    if against_tree(world, pair):
        return _nested_with_tree(bodies, a, T_b_a, world.obstacles, b - len(bodies.frames), probe, stack)
    if b >= len(bodies.frames):
        centre = unapply(T_b_a, row(world.obstacles.hulls.balls, b - len(bodies.frames)))
        return body_contains(bodies, a, centre, probe, stack)
    T_a_b = relative(T_b_a, IDENTITY)
    return _contains_body(bodies, b, a, T_b_a, probe, stack) or _contains_body(bodies, a, b, T_a_b, probe, stack)


def measure(world: World, q: Floats, enough: float, precision: float, shift: Floats | None = None) -> Floats:
    """A lower bound on each pair's distance at q: 0 on contact, else at least `enough` or within `precision`.

    `shift` (3,) first displaces the first of each pair, in the frame in which the second stands still.
    """
    distances, poses = np.empty(len(world.pairs)), np.empty(world.tree.placements.shape)
    stack, by = np.empty((STACK_SIZE, 2), np.int64), ZERO if shift is None else (shift[0], shift[1], shift[2])
    _measure(world, q, by, float(enough), precision, hull_trees.PROBE, poses, stack, distances)
    return distances


@kernel
def _measure(
    world: World,
    q: Floats,
    shift: Vector,
    enough: float,
    precision: float,
    probe: Hulls,
    poses: Floats,
    stack: Ints,
    out: Floats,
) -> None:
    place_frames(world.tree, q, poses)
    for pair in range(len(world.pairs)):
        x, y, z, origin = pair_transform(world, pair, poses)
        T_b_a = x, y, z, add(origin, shift)
        out[pair] = coarse_distance(world, pair, T_b_a, T_b_a)
        if not out[pair] >= enough:
            out[pair] = pair_distance(world, pair, T_b_a, T_b_a, enough, 0.0, precision, stack)
            if out[pair] > 0.0 and is_nested(world, pair, T_b_a, probe, stack):
                out[pair] = 0.0


def is_in_contact(world: World, q: Floats) -> bool:
    """Whether the surfaces of some pair touch at q. It is much quicker than `measure`, and misses a nested solid."""
    return surfaces_touch(world, q, np.empty(world.tree.placements.shape), np.empty((STACK_SIZE, 2), np.int64))


@kernel
def surfaces_touch(world: World, q: Floats, poses: Floats, stack: Ints) -> bool:
    """`is_in_contact`, for kernels. The last two are scratch."""
    place_frames(world.tree, q, poses)
    for pair in range(len(world.pairs) - 1, -1, -1):  # the tool against obstacles first
        T_b_a = pair_transform(world, pair, poses)
        is_near = coarse_distance(world, pair, T_b_a, T_b_a) < TOUCHING
        if is_near and pair_distance(world, pair, T_b_a, T_b_a, TOUCHING, 0.0, 0.5, stack) <= 0.0:
            return True
    return False
