"""A robot and a scene, set up for one request: which pairs may collide, and how close each may come."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from ep_planner._jit import Bools, Floats, Ints
from ep_planner.collision.attachment import frame_pose
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.collision.scene import Scene, names_with_rules
from ep_planner.collision.shapes import Pose, Solid
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.costs.sphere_collision import relax_ends
from ep_planner.planning.costs.sphere_model import GAIN, SphereModel, make_sphere_batch
from ep_planner.planning.model.forbidden import ForbiddenRegions
from ep_planner.planning.model.joint_group import JointGroup
from ep_planner.planning.model.margins import LEVEL_SHARE, PRECISION, WAIVED
from ep_planner.planning.model.moving_obstacles import MOST_MOVING_OBSTACLES, MovingObstacles, MovingSolids
from ep_planner.planning.model.resting_loads import RESTING_DEPTH, SINKING, guard
from ep_planner.planning.options import Options
from ep_planner.robot.bodies import Geometry, World, measure
from ep_planner.robot.description import JointValues
from ep_planner.robot.flatten import Mount
from ep_planner.robot.loads import load
from ep_planner.robot.overlap import DEEPEST, overlap

MOST_OBSTACLES = 10_000  # solids
RELAXED_SHARE = 0.75  # of its distance at the start or goal, that a pair closer than the least margin there must keep
SPARE = 4e-7  # m that a proof needs to spare: a pair at exactly the least margin may come this much closer
CONTACT = 1e-6  # m, below which two solids touch


class CollisionModel:
    """
    Attributes:
        positions, q_robot: of all the joints, at the start.
        geometry: the robot's bodies, then those of its loads.
        world: every pair that is checked but those with a moving obstacle, with those that the group moves first.
        moving: only those.
        padding: (P,) the options' and the link's padding for a pair with an obstacle, else 0.
        guards: the pairs that keep a resting load from sinking: see `resting`.
        allowed: (n, 2) the pairs that the group moves, and that may touch with no guard.
        touching: the pairs that the group cannot move, and that were found in contact. They are no cause of refusal.
        traffic: the moving obstacles, or None.

    Args:
        rests: the configurations besides the start at which a load may rest on an obstacle.
    """

    def __init__(
        self,
        geometry: Geometry,
        self_pairs: Ints,
        group: JointGroup,
        positions: JointValues,
        scene: Scene,
        options: Options,
        rests: Sequence[Floats] = (),
    ) -> None:
        self.group, self.options, self._scene, self.positions = group, options, scene, positions
        self.forbidden = ForbiddenRegions(group, positions, scene)
        self._refused: set[str] = set()
        self._link_bodies = len(geometry.owners)
        self.geometry, self._load_mounts, load_pairs, allowed = load(group.robot, geometry, scene)
        for held in scene.attached.values():
            self.frame_pose(held.link)  # refuses a start that leaves out a joint that carries it
        owners, solids = self._placed_solids()
        self._names, frames = self.geometry.owners + owners, self.geometry.bodies.frames
        mobile = np.flatnonzero(frames)  # what is fixed to the root may rest on anything
        against = np.empty((len(mobile), len(solids), 2), np.int64)
        against[:, :, 0], against[:, :, 1] = mobile[:, None], np.arange(len(frames), len(self._names))
        pairs = np.concatenate([self_pairs, load_pairs, against.reshape(-1, 2)])
        self.q_robot = q_robot = group.robot.configuration(positions)
        world = World(group.tree_at(q_robot), self.geometry.bodies, pack_obstacles(solids), pairs)
        if ruled := names_with_rules(scene, self._names):
            world, unguarded = self._without_allowed(world, ruled, solids, [q_robot[group.q_index], *rests])
            allowed = np.concatenate([allowed, unguarded])
        carriers, pairs = np.zeros(len(self._names), np.int64), world.pairs
        carriers[: len(frames)] = group.carriers[frames]
        moves = carriers[pairs[:, 0]] != carriers[pairs[:, 1]]
        self.allowed = allowed[carriers[allowed[:, 0]] != carriers[allowed[:, 1]]]
        self.touching: list[int] = []
        self.traffic = None
        if movers := self._movers():
            drifting = np.zeros(len(self._names), bool)
            for mover in movers:
                drifting[mover.solids.start : mover.solids.stop] = True
            crossing = drifting[pairs[:, 1]]
            self.traffic = self._traffic(world, pairs[crossing & moves], movers)
            pairs, moves = pairs[~crossing], moves[~crossing]
        if not moves.all():
            pairs = np.concatenate([pairs[moves], pairs[~moves]])
        self.world = world._replace(pairs=pairs)
        self.moving = world._replace(pairs=pairs[: np.count_nonzero(moves)])
        self.guards = np.flatnonzero(pairs[:, 1] >= len(frames) + len(solids))
        self.padding = self._padding(pairs)
        self.padding[self.guards] = 0.0
        self._enough = self.standoff + float(self.padding.max(initial=0.0))

    @property
    def costly(self) -> bool:
        """Whether there are meshes or clouds, among which a check takes many times longer."""
        return len(self.world.obstacles.trees.children) > 0

    @property
    def moving_obstacles(self) -> list[str]:
        return list(self._scene.obstacle_motions) if self.traffic else []

    def comes_to_rest(self, q: Floats) -> bool:
        """Whether at q a load is near enough to rest on an obstacle that it may touch, and has no guard against."""
        if not self._load_mounts or not len(self.allowed):
            return False
        loads = (self.allowed[:, 0] >= self._link_bodies) & (self.allowed[:, 1] >= len(self.geometry.owners))
        gaps = measure(self.world._replace(pairs=self.allowed[loads]), q, 2 * RESTING_DEPTH, PRECISION)
        return bool((gaps <= RESTING_DEPTH).any())

    def without_traffic(self) -> "CollisionModel":
        twin = copy.copy(self)
        twin.traffic = None
        return twin

    def mount(self, name: str) -> Mount:
        """Where a link, an attached object or a frame that is fixed to one sits on the robot."""
        links, loads = self.group.robot.flat.mounts, self._load_mounts
        mount = links.get(name) or loads.get(name)
        if mount is None and name in self._scene.anchored_frames:
            parent, anchor = self._scene.anchored_frames[name]
            if carrier := links.get(parent) or loads.get(parent):
                mount = Mount(carrier.frame, carrier.T_frame_link @ anchor.matrix)
        if mount is None:
            known = [*self.group.robot.links, *self._load_mounts]
            raise InputError(f"{name!r} is neither a link nor an attached object: use one of {known}")
        return mount

    def frame_pose(self, name: str) -> Floats:
        """T_root_frame (4, 4) of the root, a fixed frame, an obstacle, or a link or attached object at the start."""
        robot, scene = self.group.robot, self._scene
        if name not in robot.root_frames and name not in robot.links and name not in scene.frames:
            if name in scene.anchored_frames:
                parent, anchor = scene.anchored_frames[name]
                return self.frame_pose(parent) @ anchor.matrix
            if name in scene.obstacles:
                return self._frame_of(name) @ scene.pose_of(name).matrix
            if held := scene.attached.get(name):
                return self.frame_pose(held.link) @ held.pose_in_link(robot, scene.frames)
        return frame_pose(robot, scene.frames, name, self.positions)

    def neighbours(self) -> Bools:
        """Which of the moving pairs are links at most two joints apart."""
        frames, toward, pairs = self.geometry.bodies.frames, self.world.tree.toward, self.moving.pairs
        near, links = np.zeros(len(pairs), bool), pairs[:, 1] < len(frames)
        first, second = frames[pairs[links]].T
        step = toward[first, second]
        near[links] = (step == second) | (toward[step, second] == second)
        return near

    def pair_names(self, pair: Ints, between: str = "and") -> str:
        return f" {between} ".join(f"{self._kind(body)} {self._names[body]!r}" for body in pair)

    def refusal(self, message: str, code: ErrorCode, pair: Ints, q: Floats, time: float | None = None) -> PlanningError:
        """An error that shows where a pair came too close."""
        names = self._names[pair[0]], self._names[pair[1]]
        return PlanningError(message, code, pair=names, positions={**self.positions, **self.group.named(q)}, time=time)

    def start_distances(self, q: Floats) -> Floats:
        """`end_distances` for the start, which also refuses one that a moving obstacle is too near to, or holds."""
        if traffic := self.traffic:
            required = traffic.required(self.options.least_margin)
            distances = measure(traffic.world, q, required.max(), 1e-3)
            if (distances - required).min() < 0:
                worst = int((distances - required).argmin())
                pair, how = traffic.world.pairs[worst], f"are within {1e3 * required[worst]:.1f} mm"
                message = f"at the start, {self.pair_names(pair)} {how if distances[worst] else 'collide'}"
                raise self.refusal(message, ErrorCode.PATH_BLOCKED, pair, q, 0.0)
        return self.end_distances(q, "start", ErrorCode.START_IN_COLLISION)

    def end_distances(self, q: Floats, end: str, code: ErrorCode) -> Floats:
        """Each pair's distance at the start or goal, as far as it matters. Refuses one that is in contact."""
        self.forbidden.refuse(q, end, code)
        distances = measure(self.world, q, self._enough, PRECISION)
        room = distances - self.padding
        if len(self.guards):
            distances[self.guards], room[self.guards] = self._measure(self.guards, q), math.inf
        if len(room) and room.min() < self.options.least_margin / (1 - PRECISION) + CONTACT:
            close = np.flatnonzero(room < self._enough * PRECISION + self.options.least_margin)
            distances[close] = self._measure(close, q)
            room[close] = distances[close] - self.padding[close]
            self.touching = [k for k in np.flatnonzero(room < CONTACT).tolist() if k >= len(self.moving.pairs)]
            distances[self.touching], room[self.touching] = self._enough, math.inf
            if room[pair := int(room.argmin())] < CONTACT:
                how, solids = self._contact(q, pair, distances, end), self.world.pairs[pair]
                message = f"at the {end}, {self.pair_names(solids)} {how}{self.remedy(solids)}"
                raise self.refusal(message, code, solids, q)
        return distances

    def remedy(self, pair: Ints) -> str:
        """What to do about a contact within the robot and its load, if it is harmless; nothing for an obstacle."""
        if pair[1] >= len(self.geometry.owners):
            return ""
        if pair[0] < self._link_bodies:
            return ": if they may touch, exempt them with <disable_collisions> in the SRDF, or with Scene.allow"
        return ": if they may touch, name the link in touch_links, or use Scene.allow"

    def at_other_end(self, distances: Floats, q: Floats) -> Floats:
        """A goal's `distances` once q has replaced it: a margin stays relaxed only if the pair is as near at q."""
        near = np.flatnonzero(distances - self.padding < self.options.least_margin + CONTACT)
        distances = distances.copy()
        distances[near] = np.maximum(distances[near], self._measure(near, q))
        return distances

    def required(self, distances: Floats) -> Floats:
        """What must be proven of each pair, given the lesser of its distances at the start and at the goal."""
        room, least = distances - self.padding, self.options.least_margin
        required = self.padding + np.where(room < least - SPARE, RELAXED_SHARE * room, np.minimum(room - SPARE, least))
        if len(self.guards):
            kept = np.minimum(distances[self.guards], self.standoff)
            inserted = kept < max(self.standoff - RESTING_DEPTH, 2 * SINKING)
            required[self.guards] = np.where(inserted, WAIVED, kept - SINKING / 2)
        return required

    def spheres(self, ends: Floats) -> SphereModel:
        """The model that steers a motion between two configurations."""
        geometry, obstacles, pairs = self.geometry, self.world.obstacles, self.moving.pairs
        wanted = self.options.margin + self.padding
        wanted[self.guards] += self.standoff
        margins = np.repeat(wanted[: len(pairs), None], 4, axis=1)
        margins[:, GAIN] = 1.0
        robot = self.world.tree, geometry.bodies.frames, geometry.spheres, geometry.sphere_roots
        model = SphereModel(
            *robot, obstacles.sizes, obstacles.poses, obstacles.trees, obstacles.roots, pairs, margins, 0
        )
        relax_ends(model, ends, make_sphere_batch(model))
        return model._replace(sweep=1)

    @property
    def standoff(self) -> float:
        """The distance from which a pair no longer lowers the clearance that is reported."""
        return self.options.margin / LEVEL_SHARE

    def _placed_solids(self) -> tuple[list[str], list[Solid]]:
        """The obstacle that owns each of the scene's solids, and the solids in the root frame."""
        scene, owners = self._scene, []
        if (count := sum(map(len, scene.obstacles.values()))) > MOST_OBSTACLES:
            raise InputError(
                f"the scene has {count} solids; the limit is {MOST_OBSTACLES}: use a mesh, cloud or voxels"
            )
        placed: list[Solid] = []
        for name, solids in scene.obstacles.items():
            if scene.frame_of(name) not in self.group.robot.root_frames:
                pose = Pose.from_matrix(self._frame_of(name))
                solids = tuple(Solid(solid.shape, pose * solid.pose) for solid in solids)
            placed += solids
            owners += [name] * len(solids)
        return owners, placed

    def _frame_of(self, obstacle: str) -> Floats:
        try:
            return frame_pose(self.group.robot, self._scene.frames, self._scene.frame_of(obstacle), self.positions)
        except InputError as error:
            raise InputError(f"obstacle {obstacle!r}: {error}") from None

    def _without_allowed(
        self, world: World, ruled: set[str], solids: list[Solid], rests: list[Floats]
    ) -> tuple[World, Ints]:
        """Drop the pairs that may touch, and add a guard for each that is a load resting on an obstacle at a rest.

        Also returns the pairs that were dropped and have no guard.
        """
        names, pairs, bodies = self._names, world.pairs, len(self.geometry.owners)
        doubtful = np.flatnonzero(np.array([name in ruled for name in names])[pairs].all(axis=1))
        allowed, guards, guarded = np.zeros(len(pairs), bool), [], []
        allowed[doubtful] = [self._scene.allows(names[a], names[b]) for a, b in pairs[doubtful].tolist()]
        unguarded = allowed.copy()
        for pair in np.flatnonzero(allowed & (pairs[:, 0] >= self._link_bodies)).tolist() if self._load_mounts else ():
            a, b = pairs[pair].tolist()
            if b < bodies or names[b] in self._scene.obstacle_motions:
                continue
            found = (guard(world, pair, solids[b - bodies], q, self.standoff) for q in rests)
            if solid := next(filter(None, found), None):
                guards.append(solid)
                guarded.append((a, len(names)))
                names.append(names[b])
                unguarded[pair] = False
        if not guards:
            return world._replace(pairs=pairs[~allowed]), pairs[unguarded]
        obstacles = pack_obstacles(solids + guards)
        return world._replace(obstacles=obstacles, pairs=np.vstack([pairs[~allowed], guarded])), pairs[unguarded]

    def _movers(self) -> list[MovingSolids]:
        scene, movers, first = self._scene, [], len(self.geometry.owners)
        if len(scene.obstacle_motions) > MOST_MOVING_OBSTACLES:
            raise InputError(
                f"the scene has {len(scene.obstacle_motions)} moving obstacles; the limit is {MOST_MOVING_OBSTACLES}"
            )
        for name, solids in scene.obstacles.items() if scene.obstacle_motions else ():
            if solids and (drift := scene.obstacle_motions.get(name)):
                origin = scene.pose_of(name).position
                if scene.frame_of(name) not in self.group.robot.root_frames:
                    T_root_frame = self._frame_of(name)
                    origin, drift = tuple(T_root_frame[:3] @ (*origin, 1.0)), drift.rotated(T_root_frame)
                movers.append(MovingSolids(origin, drift, range(first, first + len(solids))))
            first += len(solids)
        return movers

    def _traffic(self, world: World, pairs: Ints, movers: list[MovingSolids]) -> MovingObstacles | None:
        pairs = pairs[np.argsort(pairs[:, 1], kind="stable")]
        return MovingObstacles(world._replace(pairs=pairs), movers, self._padding(pairs)) if len(pairs) else None

    def _padding(self, pairs: Ints) -> Floats:
        padding = np.full(len(pairs), self.options.padding) + self._link_padding(pairs[:, 0])
        if padded := self._scene.obstacle_padding:
            padding += np.array([padded.get(name, 0.0) for name in self._names])[pairs[:, 1]]
        return padding * (pairs[:, 1] >= len(self.geometry.owners))

    def _link_padding(self, bodies: Ints) -> Floats | float:
        scene, links = self._scene, self.group.robot.links
        if not scene.padding:
            return 0.0
        if unknown := sorted(scene.padding.keys() - links.keys()):
            raise InputError(f"the scene pads {unknown}, but the robot's links are {list(links)}")
        carriers = [scene.attached[name].link if name in scene.attached else name for name in self.geometry.owners]
        return np.array([scene.padding.get(link, 0.0) for link in carriers])[bodies]

    def _kind(self, body: int) -> str:
        if body < self._link_bodies:
            return "link"
        if body < len(self.geometry.owners):
            return "attached object"
        return "moving obstacle" if self._names[body] in self._scene.obstacle_motions else "obstacle"

    def _measure(self, pairs: Ints, q: Floats) -> Floats:
        return measure(self.world._replace(pairs=self.world.pairs[pairs]), q, self._enough, 1e-5)

    def _contact(self, q: Floats, pair: int, distances: Floats, end: str) -> str:
        if distances[pair] >= CONTACT:
            return f"are {1e3 * distances[pair]:.1f} mm apart, within the padding of {1e3 * self.padding[pair]:.1f} mm"
        if end in self._refused:  # a pose may have many postures in collision, and only the first is reported
            return "collide"
        self._refused.add(end)
        depth = overlap(self.world, pair, q, 0.03)[0]
        if depth > DEEPEST:
            return f"collide, more than {1e3 * DEEPEST:.0f} mm deep"
        return f"collide, about {1e3 * depth:.{0 if depth > 0.01 else 1}f} mm deep"
