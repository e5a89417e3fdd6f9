"""A robot and a scene, set up for one request: which pairs may collide, and how close each may come."""

import numpy as np

from ep_planner._jit import Bools, Floats, Ints
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import Pose, Solid
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.contacts import AT_START, GAIN, Spheres, make_lanes, relax_ends
from ep_planner.planning.forbidden import Forbidden
from ep_planner.planning.group import Group
from ep_planner.planning.options import Options
from ep_planner.planning.sweep import LEVEL_SHARE, PRECISION
from ep_planner.robot.bodies import Geometry, World, measure
from ep_planner.robot.description import JointValues
from ep_planner.robot.flatten import Mount

MOST_OBSTACLES = 10_000  # solids
RELAXED_SHARE = 0.75  # of its distance at the start or goal, that a pair closer than the least margin there must keep
CONTACT = 1e-6  # m, below which two solids touch


class Stage:
    """
    Attributes:
        world: every pair that is checked, with those that the group moves first.
        moving: only those.
        padding: (P,) the options' padding for a pair with an obstacle, else 0.
    """

    def __init__(
        self, geometry: Geometry, self_pairs: Ints, group: Group, positions: JointValues, scene: Scene, options: Options
    ) -> None:
        self.geometry, self.group, self.options = geometry, group, options
        self._scene, self._positions = scene, positions
        self.forbidden = Forbidden(group, positions, scene)
        owners, solids = _placed_solids(group, positions, scene)
        self._names = geometry.owners + owners
        frames = geometry.bodies.frames
        mobile = np.flatnonzero(frames)  # what is fixed to the root may rest on anything
        against = np.empty((len(mobile), len(solids), 2), np.int64)
        against[:, :, 0], against[:, :, 1] = mobile[:, None], np.arange(len(frames), len(self._names))
        pairs = np.concatenate([self_pairs, against.reshape(-1, 2)])
        if ruled := scene._may_touch(self._names):
            pairs = self._without_allowed(pairs, scene, ruled)
        carriers = np.zeros(len(self._names), np.int64)
        carriers[: len(frames)] = group.carriers[frames]
        moves = carriers[pairs[:, 0]] != carriers[pairs[:, 1]]
        if not moves.all():
            pairs = np.concatenate([pairs[moves], pairs[~moves]])
        tree = group.tree_at(group.robot.configuration(positions))
        self.world = World(tree, geometry.bodies, pack_obstacles(solids), pairs)
        self.moving = self.world._replace(pairs=pairs[: np.count_nonzero(moves)])
        self.padding = options.padding * (pairs[:, 1] >= len(frames))

    def mount(self, name: str) -> Mount:
        """Where a link or an attached object sits on the robot."""
        if name not in self.group.robot.links:
            raise InputError(f"{name!r} is neither a link nor an attached object: use one of the robot's links")
        return self.group.robot._mounts[name]

    def frame_pose(self, name: str) -> Floats:
        """T_root_frame (4, 4) of the root, a link at the start, a fixed frame of the scene, or an obstacle."""
        robot = self.group.robot
        if name in robot.root_frames:
            return np.eye(4)
        if name in robot.links:
            return robot.link_poses(self._positions)[name]
        if name in self._scene.frames:
            return self._scene.frames[name].matrix
        raise InputError(f"the frame {name!r} is unknown: use {robot.root_link!r}, a link, or a frame of the scene")

    def neighbours(self) -> Bools:
        """Which of the moving pairs are links at most two joints apart."""
        frames, toward, pairs = self.geometry.bodies.frames, self.world.tree.toward, self.moving.pairs
        near, links = np.zeros(len(pairs), bool), pairs[:, 1] < len(frames)
        first, second = frames[pairs[links]].T
        step = toward[first, second]
        near[links] = (step == second) | (toward[step, second] == second)
        return near

    def _without_allowed(self, pairs: Ints, scene: Scene, ruled: set[str]) -> Ints:
        names = self._names
        doubtful = np.flatnonzero(np.array([name in ruled for name in names])[pairs].all(axis=1))
        keep = np.ones(len(pairs), bool)
        keep[doubtful] = [not scene.allows(names[a], names[b]) for a, b in pairs[doubtful].tolist()]
        return pairs[keep]

    def pair_names(self, pair: int) -> str:
        a, b = self.world.pairs[pair]
        kind = "link" if b < len(self.geometry.owners) else "obstacle"
        return f"link {self._names[a]!r} and {kind} {self._names[b]!r}"

    def end_distances(self, q: Floats, end: str, code: ErrorCode) -> Floats:
        """Each pair's distance at the start or goal, as far as it matters. Refuses one that is in contact."""
        self.forbidden.refuse(q, end, code)
        enough = self.options.margin / LEVEL_SHARE + self.options.padding
        distances = measure(self.world, q, enough, PRECISION)
        room = distances - self.padding
        if len(room) and room.min() < self.options.least_margin / (1 - PRECISION) + CONTACT:
            close = np.flatnonzero(room < enough * PRECISION + self.options.least_margin)
            distances[close] = measure(self.world._replace(pairs=self.world.pairs[close]), q, enough, 1e-3)
            room = distances - self.padding
            if room[pair := int(room.argmin())] < CONTACT:
                raise PlanningError(f"at the {end}, {self.pair_names(pair)} {self._contact(q, pair, distances)}", code)
        return distances

    def _contact(self, q: Floats, pair: int, distances: Floats) -> str:
        if distances[pair] >= CONTACT:
            return f"are {1e3 * distances[pair]:.1f} mm apart, within the padding of {1e3 * self.padding[pair]:.1f} mm"
        model = self._spheres(self.world.pairs[pair : pair + 1], np.zeros(1), np.array([q, q]))
        depth = -model.margins[0, AT_START]
        return f"collide, about {1e3 * depth:.0f} mm deep" if depth > 0.01 else "collide"

    def required(self, distances: Floats) -> Floats:
        """What must be proven of each pair, given the lesser of its distances at the start and at the goal."""
        room, least = distances - self.padding, self.options.least_margin
        return self.padding + np.where(room < least, RELAXED_SHARE * room, least)

    def spheres(self, ends: Floats) -> Spheres:
        """The model that steers a motion between two configurations."""
        pairs = self.moving.pairs
        return self._spheres(pairs, self.options.margin + self.padding[: len(pairs)], ends)

    def _spheres(self, pairs: Ints, wanted: Floats, ends: Floats) -> Spheres:
        margins = np.repeat(wanted[:, None], 4, axis=1)
        margins[:, GAIN] = 1.0
        geometry, world = self.geometry, self.world
        shapes = geometry.bodies.frames, geometry.spheres, geometry.sphere_roots
        model = Spheres(world.tree, *shapes, world.obstacles.sizes, world.obstacles.poses, pairs, margins, 0)
        relax_ends(model, ends, make_lanes(model))
        return model._replace(sweep=1)


def _placed_solids(group: Group, positions: JointValues, scene: Scene) -> tuple[list[str], list[Solid]]:
    """The scene's solids in the root frame, and the obstacle that owns each."""
    robot, owners = group.robot, []
    placed: list[Solid] = []
    for name, solids in scene.obstacles.items():
        frame = scene.frame_of(name)
        if frame not in robot.root_frames:
            if frame in robot.links:
                pose = Pose.from_matrix(robot.link_poses(positions)[frame])
            elif frame in scene.frames:
                pose = scene.frames[frame]
            else:
                raise InputError(
                    f"obstacle {name!r} is in the unknown frame {frame!r}: give it in {robot.root_link!r}, "
                    "in another link, or in one of the scene's fixed frames"
                )
            solids = tuple(Solid(solid.shape, pose * solid.pose) for solid in solids)
        placed += solids
        owners += [name] * len(solids)
    if len(placed) > MOST_OBSTACLES:
        raise InputError(f"the scene has {len(placed)} solids; the limit is {MOST_OBSTACLES}")
    return owners, placed
