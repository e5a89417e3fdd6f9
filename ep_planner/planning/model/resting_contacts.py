"""Contact as part of a plan: a load, or a finger, may begin or end a motion a little way into an obstacle.

Only the pieces of the obstacle that it touches there give way: its triangles, voxels or points, or a primitive as a
whole. Each is set back along its own normal, until the least margin lies between it and the body. Keeping that margin
from the piece so moved is keeping the depth. The other pieces stay where they are, and keep their margin.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.collision.box_trees import tree_of_pieces
from ep_planner.collision.convex import LEAF, Hulls
from ep_planner.collision.obstacles import PRIMITIVE, Obstacles, pack_obstacles
from ep_planner.collision.shapes import PointCloud, Pose, Solid, Voxels
from ep_planner.errors import InputError
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.margins import CONTACT
from ep_planner.planning.model.resting_loads import RESTING_DEPTH, SINKING
from ep_planner.robot.bodies import World, measure
from ep_planner.robot.contact_normals import contact_normals
from ep_planner.robot.kinematics import frame_matrices
from ep_planner.robot.overlap import overlap

RESTING_SHARE = 0.25  # of the least margin, beyond any padding, within which a body rests on an obstacle
HOVERING = 0.001  # m from an obstacle, beyond which a load is not in contact
LEEWAY = 0.001  # m by which a body may come closer to a piece, as long as that is no deeper than it rests
LEAST_ZONE = 0.02  # m
ROUND_OFF = 1e-6  # m


class Contact(NamedTuple):
    """A body that rests on an obstacle at one configuration.

    Attributes:
        depth: m; negative for a gap.
        zone: m that the body's middle may be from there while the contact lasts.
        normal: the unit direction in the root frame that takes the body away, on average.
        stand_ins: worlds of one pair each, and the distance to keep in it. They take the place of the true pair.
    """

    depth: float
    zone: float
    normal: Floats
    stand_ins: tuple[tuple[World, float], ...]


class RestingContacts:
    """
    Attributes:
        pairs: those of the model's that may rest: of a load, or of a link that a request names, and an obstacle.
        met: those of them that have been found at rest.
    """

    def __init__(
        self,
        model: CollisionModel,
        world: World,
        least_margin: float,
        touching: Sequence[tuple[str, str]] = (),
        hovering: float = HOVERING,
    ) -> None:
        """Padding holds for a load that is more than `hovering` metres from an obstacle."""
        self._model, self._world, self._least_margin = model, world, least_margin
        first, second = model.pairs.T
        may_rest, names = (first >= model.link_bodies) & (second >= model.bodies), np.array(model.names)
        for link, obstacle in _checked(model, touching):
            may_rest |= (names[first] == link) & (names[second] == obstacle) & (second >= model.bodies)
        self.pairs, self.met = np.flatnonzero(may_rest), set[int]()
        furthest = np.where(first[self.pairs] < model.link_bodies, np.inf, hovering + ROUND_OFF)
        self._within = np.minimum(model.padding[self.pairs] + RESTING_SHARE * least_margin, furthest)
        self._contacts: dict[tuple[int, bytes], Contact | None] = {}

    def near(self, distances: Floats) -> Ints:
        """The pairs that are near enough to rest, given the distances of all."""
        return self.pairs[distances[self.pairs] < self._within]

    def excused(self, distances: Floats, gaps: Floats, q: Floats) -> list[int]:
        """The pairs that rest at q, given all distances and what is left of them beyond the padding."""
        near = self.near(distances)
        if np.delete(gaps, near).min(initial=1) < CONTACT:  # another pair collides, whatever these do
            return list(near)
        return [pair for pair in near.tolist() if self.contact(pair, q)]

    def distance(self, pair: int, q: Floats, enough: float) -> float:
        return float(measure(self._world._replace(pairs=self._model.pairs[pair : pair + 1]), q, enough, 1e-4)[0])

    def is_near(self, pair: int, distance: float) -> bool:
        return bool(distance < self._within[np.searchsorted(self.pairs, pair)])

    def depth(self, pair: int, q: Floats) -> float:
        """Of a pair's contact at q: minus infinity if it is not near, and infinity if it lies too deep."""
        if not self.is_near(pair, self.distance(pair, q, 2 * float(self._within.max()))):
            return -np.inf
        return contact.depth if (contact := self.contact(pair, q)) else np.inf

    def middle(self, pair: int, q: Floats) -> Floats:
        """Of a pair's body, in the root frame."""
        bodies, body = self._world.bodies, self._model.pairs[pair, 0]
        T_root_body = frame_matrices(self._world.tree, q)[bodies.frames[body]]
        return np.asarray(T_root_body[:3] @ [*bodies.hulls.balls[bodies.roots[body], :3], 1.0])

    def contact(self, pair: int, q: Floats) -> Contact | None:
        """Of a pair that is near at q; None if it lies too deep."""
        T_root_body = frame_matrices(self._world.tree, q)[self._world.bodies.frames[self._model.pairs[pair, 0]]]
        if (key := (pair, (T_root_body.round(6) + 0.0).tobytes())) not in self._contacts:
            self._contacts[key] = self._find(pair, q, T_root_body)
        if contact := self._contacts[key]:
            self.met.add(pair)
        return contact

    def _find(self, pair: int, q: Floats, T_root_body: Floats) -> Contact | None:
        model, world, least = self._model, self._world, self._least_margin
        body, solid = model.pairs[pair, 0], model.pairs[pair, 1] - model.bodies
        padding, ball = float(model.padding[pair]), world.bodies.hulls.balls[world.bodies.roots[body]]
        reach, obstacles = padding + least + LEEWAY, world.obstacles
        lift, zone = RESTING_DEPTH + reach, max(2 * ball[3], LEAST_ZONE) + 2 * padding
        if obstacles.roots[solid] == PRIMITIVE:
            (gap,), (normal,) = contact_normals(
                world.bodies, body, T_root_body, obstacles.hulls, np.array([solid]), lift
            )
            if -gap > RESTING_DEPTH + ROUND_OFF:
                return None
            shape, pose = model.solids[solid].shape, model.solids[solid].pose
            moved = pack_obstacles([Solid(shape, Pose(tuple((gap - least - SINKING) * normal)) * pose)])
            alone = world._replace(obstacles=moved, pairs=np.array([[body, model.bodies]]))
            return Contact(-gap, zone, normal, ((alone, least),))
        if obstacles.meshes[solid] and overlap(world, pair, q, 0.1)[0] > 2 * RESTING_DEPTH:
            return None  # it lies inside, however little of it crosses the surface

        T_tree_body = np.linalg.solve(np.vstack([obstacles.poses[solid].T, [0, 0, 0, 1]]), T_root_body)
        leaves = _leaves_near(obstacles, solid, T_tree_body[:3] @ [*ball[:3], 1.0], ball[3] + reach)
        leaves = leaves[contact_normals(world.bodies, body, T_tree_body, obstacles.trees, leaves, reach)[0] < reach]
        if not len(leaves):
            return None
        shape, rounding = model.solids[solid].shape, float(obstacles.trees.rounding[leaves[0]])
        pieces, boxed = _pieces(obstacles.trees, leaves, shape), isinstance(shape, Voxels)
        hulls = _unsorted_hulls(pieces, boxed, rounding)
        gaps, normals = contact_normals(world.bodies, body, T_tree_body, hulls, np.arange(len(pieces)), lift)
        if (depth := max(-float(gaps.min()), -RESTING_SHARE * least)) > RESTING_DEPTH + ROUND_OFF:
            return None
        setbacks = np.minimum(depth, LEEWAY - np.minimum(gaps, reach)) + least + SINKING  # nearer, by any padding
        near = tree_of_pieces(pieces - (setbacks[:, None] * normals)[:, None], boxed, rounding)
        alone = world._replace(pairs=model.pairs[pair : pair + 1])
        given_way = alone._replace(obstacles=_with_tree(obstacles, solid, near, lift + least))
        others = alone._replace(obstacles=obstacles._replace(trees=_without(obstacles.trees, leaves)))
        way = np.maximum(reach - gaps, 0.0) @ normals @ obstacles.poses[solid, :3]
        return Contact(
            depth, zone, way / (np.linalg.norm(way) + 1e-300), ((given_way, least), (others, padding + least))
        )


def _checked(model: CollisionModel, touching: Sequence[tuple[str, str]]) -> Sequence[tuple[str, str]]:
    for pair in touching:
        if len(pair) != 2 or pair[0] not in model.group.robot.links or pair[1] not in model.scene.obstacles:
            raise InputError(f"`touching` has {pair!r}: each entry is a link of the robot, and then an obstacle")
    return touching


def _leaves_near(obstacles: Obstacles, solid: int, centre: Floats, radius: float) -> Ints:
    """Those of an obstacle's tree whose bounding spheres meet a ball."""
    trees, first = obstacles.trees, obstacles.roots[solid]
    stop = obstacles.roots[obstacles.roots > first].min(initial=len(trees.children))
    balls = trees.balls[first:stop]
    is_near = np.linalg.norm(balls[:, :3] - centre, axis=1) < balls[:, 3] + radius
    return np.asarray(first + np.flatnonzero(is_near & (trees.children[first:stop] == LEAF)))


def _pieces(trees: Hulls, leaves: Ints, shape: object) -> Floats:
    """(n, corners, 3). A cloud's cells are taken apart, since the space between their points may hold the body."""
    if isinstance(shape, Voxels):
        return np.asarray(trees.balls[leaves, None, :3] + trees.discs[leaves, None] * [[-1.0], [1.0]])
    vertices = np.concatenate([trees.vertices[first:stop] for first, stop in trees.spans[leaves].tolist()])
    return vertices.reshape(-1, 1 if isinstance(shape, PointCloud) else 3, 3)


def _unsorted_hulls(pieces: Floats, boxed: bool, rounding: float) -> Hulls:
    """Node i is piece i."""
    count, corners = pieces.shape[:2]
    centres, starts = pieces.mean(axis=1), (0 if boxed else corners) * np.arange(count + 1)
    radii = np.linalg.norm(pieces - centres[:, None], axis=2).max(axis=1) + rounding
    discs = pieces[:, -1] - centres if boxed else np.zeros((count, 3))
    spans, balls = np.column_stack([starts[:-1], starts[1:]]), np.column_stack([centres, radii])
    return Hulls(pieces.reshape(-1, 3).copy(), spans, np.full(count, LEAF), discs, np.full(count, rounding), balls)


def _without(trees: Hulls, leaves: Ints) -> Hulls:
    """The same trees, with the bounding spheres of some leaves beyond any robot's reach, so that none is looked at."""
    balls = trees.balls.copy()
    balls[leaves, :3] = 1e8
    return trees._replace(balls=balls)


def _with_tree(obstacles: Obstacles, solid: int, tree: Hulls, growth: float) -> Obstacles:
    """With this tree alone, for one obstacle. It reaches at most `growth` past the box around that."""
    sizes, roots = obstacles.sizes.copy(), obstacles.roots.copy()
    sizes[solid, 4], roots[solid] = sizes[solid, 4] + growth, 0
    return obstacles._replace(sizes=sizes, trees=tree, roots=roots)
