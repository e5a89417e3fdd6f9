"""A scene prepared for one joint group: its solids as arrays, and the pairs that may collide."""

import math

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.collision.attachment import frame_pose
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.collision.scene import Scene, has_same_solids, names_with_rules, obstacle_rows, obstacles_within
from ep_planner.errors import InputError
from ep_planner.planning.deadline import NO_DEADLINE, Deadline
from ep_planner.planning.model.body_pairs import BodyPairs
from ep_planner.planning.model.link_scales import scale_padding
from ep_planner.planning.model.moving_obstacles import MOST_MOVING_OBSTACLES, MovingSolids
from ep_planner.robot.bodies import Geometry
from ep_planner.robot.description import JointValues
from ep_planner.robot.flatten import Mount
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.loads import load
from ep_planner.robot.obstacle_pairs import obstacle_frames, placed_solids, split_allowed, with_obstacle_pairs


class CollisionModel:
    """It serves every request for as long as the scene stays the same, and never changes.

    A pair is a body of the robot or of a load, and then an earlier body or a solid of an obstacle. Solids are numbered
    on from the bodies.

    Attributes:
        scene: a snapshot.
        geometry: the robot's bodies, then those of its loads.
        names: the link, attached object or obstacle that owns each body and solid.
        solids, obstacles: in the root frame, as given and as packed.
        body_pairs: those of the pairs below that have no obstacle. They come first.
        pairs: those that the group moves, and that are checked.
        padding: (P,) m that each of those keeps besides the margin.
        scale_padding: m by link, of that padding, which stand for the scene's link scales.
        still_pairs: those that are checked, and that no joint of the group can move.
        allowed: those that the group moves, and that may touch.
        moving_pairs, moving_solids: the pairs with a moving obstacle, in the order of the obstacles, and those.
    """

    def __init__(
        self,
        group: JointGroup,
        geometry: Geometry,
        self_pairs: Ints,
        scene: Scene,
        positions: JointValues,
        padding: float,
        radius: float = math.inf,
        earlier: "CollisionModel | None" = None,
        deadline: Deadline = NO_DEADLINE,
    ) -> None:
        """Obstacles that no padding brings within `radius` of the root are left out. An `earlier` model saves work."""
        self.group, self.scene, self._padding, self._radius = group, scene.copy(), padding, radius
        self.scale_padding = scale_padding(group.robot, scene.link_scales) if scene.link_scales else {}
        loaded = load(group.robot, geometry, scene)
        self.geometry, self.load_mounts = loaded.geometry, loaded.mounts
        self.link_bodies, self.bodies = len(geometry.owners), len(self.geometry.owners)
        widest = padding + max((0.0, *scene.padding.values())) + max((0.0, *self.scale_padding.values()))
        self._near = obstacles_within(scene, radius + widest, group.robot.root_frames)
        self._frames = obstacle_frames(group.robot, scene, self._near, positions)
        deadline.check()
        owners, self.solids = placed_solids(scene, self._near, self._frames)
        rows = None if self._frames else obstacle_rows(scene, self._near)
        self.names, self.obstacles = self.geometry.owners + owners, pack_obstacles(self.solids, deadline.check, rows)

        deadline.check()
        is_same = earlier is not None and earlier.body_pairs.is_for(group, loaded, scene)
        own = earlier.body_pairs if earlier and is_same else BodyPairs(group, loaded, self_pairs, scene)
        self.body_pairs: BodyPairs = own
        self.pairs = with_obstacle_pairs(own.pairs, own.moved_bodies, self.bodies, len(owners))
        self.still_pairs, self.allowed = own.still_pairs, own.allowed
        if len(own.still_bodies):
            self.still_pairs = with_obstacle_pairs(own.still_pairs, own.still_bodies, self.bodies, len(owners))
        if names_with_rules(scene, owners):
            self.pairs, allowed = split_allowed(scene, self.names, self.pairs)
            self.still_pairs = split_allowed(scene, self.names, self.still_pairs)[0]
            self.allowed = np.concatenate([own.allowed, allowed])
        self.moving_solids, self.moving_pairs = self._moving_solids(), self.pairs[:0]
        if self.moving_solids:
            self._split_moving()
        self.is_padded = bool(padding or scene.padding or scene.obstacle_padding or self.scale_padding)
        self.padding = self.padding_of(self.pairs)

    def is_for(self, scene: Scene, positions: JointValues, padding: float, radius: float = math.inf) -> bool:
        """Whether preparing the scene again, with the robot at these positions, would give the same."""
        if padding != self._padding or radius != self._radius or not has_same_solids(scene, self.scene):
            return False
        frames = obstacle_frames(self.group.robot, scene, self._near, positions) if self._frames else {}
        return all(np.array_equal(frames[name], T_root_frame) for name, T_root_frame in self._frames.items())

    @property
    def has_meshes(self) -> bool:
        """Whether there are meshes or clouds, among which a check takes many times longer."""
        return len(self.obstacles.trees.children) > 0

    def padding_of(self, pairs: Ints) -> Floats:
        """The options', the link's and the obstacle's padding, for each pair that has an obstacle."""
        if not self.is_padded:
            return np.zeros(len(pairs))
        padding = np.full(len(pairs), self._padding) + self._link_padding(pairs[:, 0])
        if padded := self.scene.obstacle_padding:
            padding += np.array([padded.get(name, 0.0) for name in self.names])[pairs[:, 1]]
        return padding * (pairs[:, 1] >= self.bodies)

    def mount(self, name: str) -> Mount:
        """Where a link, an attached object or a frame that is fixed to one sits on the robot."""
        if (mount := self.find_mount(name)) is None:
            known = [*self.group.robot.links, *self.load_mounts]
            raise InputError(f"{name!r} is neither a link nor an attached object: use one of {known}")
        return mount

    def find_mount(self, name: str) -> Mount | None:
        links, loads = self.group.robot.flat.mounts, self.load_mounts
        mount = links.get(name) or loads.get(name)
        if mount is None and name in self.scene.anchored_frames:
            parent, anchor = self.scene.anchored_frames[name]
            if carrier := links.get(parent) or loads.get(parent):
                return Mount(carrier.frame, carrier.T_frame_link @ anchor.matrix)
        return mount

    def frame_pose(self, name: str, positions: JointValues) -> Floats:
        """T_root_frame (4, 4) of the root, a fixed frame, an obstacle, a link or an attached object."""
        robot, scene = self.group.robot, self.scene
        if name not in robot.root_frames and name not in robot.links and name not in scene.frames:
            if name in scene.anchored_frames:
                parent, anchor = scene.anchored_frames[name]
                return self.frame_pose(parent, positions) @ anchor.matrix
            if name in scene.obstacles:
                return self._frames.get(scene.frame_of(name), np.eye(4)) @ scene.pose_of(name).matrix
            if held := scene.attached.get(name):
                return self.frame_pose(held.link, positions) @ held.pose_in_link(robot, scene.frames)
        return frame_pose(robot, scene.frames, name, positions)

    def describe(self, pair: Ints, between: str = "and") -> str:
        return f" {between} ".join(f"{self._kind(member)} {self.names[member]!r}" for member in pair)

    def remedy(self, pair: Ints) -> str:
        """What to do about a harmless contact within the robot and its load, as a last clause; none for an obstacle."""
        if pair[1] >= self.bodies:
            return ""
        if pair[0] < self.link_bodies:
            return ": if they may touch, exempt them with <disable_collisions> in the SRDF, or with Scene.allow"
        return ": if they may touch, name the link in touch_links, or use Scene.allow"

    def _kind(self, member: int) -> str:
        if member < self.bodies:
            return "link" if member < self.link_bodies else "attached object"
        return "moving obstacle" if self.names[member] in self.scene.obstacle_motions else "obstacle"

    def _moving_solids(self) -> list[MovingSolids]:
        scene, moving, first = self.scene, [], self.bodies
        if len(scene.obstacle_motions) > MOST_MOVING_OBSTACLES:
            raise InputError(
                f"the scene has {len(scene.obstacle_motions)} moving obstacles; the limit is {MOST_MOVING_OBSTACLES}"
            )
        for name in self._near if scene.obstacle_motions else ():
            solids = scene.obstacles[name]
            if solids and (motion := scene.obstacle_motions.get(name)):
                origin = scene.pose_of(name).position
                if (T_root_frame := self._frames.get(scene.frame_of(name))) is not None:
                    origin, motion = tuple(T_root_frame[:3] @ (*origin, 1.0)), motion.rotated(T_root_frame)
                moving.append(MovingSolids(origin, motion, range(first, first + len(solids))))
            first += len(solids)
        return moving

    def _split_moving(self) -> None:
        """Take the pairs with a moving obstacle out of the others, and keep those whose body the group moves."""
        is_moving = np.zeros(len(self.names), bool)
        for _, _, solids in self.moving_solids:
            is_moving[solids.start : solids.stop] = True
        moving = self.pairs[is_moving[self.pairs[:, 1]]]
        self.moving_pairs = moving[np.argsort(moving[:, 1], kind="stable")]
        self.pairs, self.still_pairs = (pairs[~is_moving[pairs[:, 1]]] for pairs in (self.pairs, self.still_pairs))

    def _link_padding(self, bodies: Ints) -> Floats | float:
        scene, links = self.scene, self.group.robot.links
        if not (scene.padding or self.scale_padding):
            return 0.0
        if unknown := sorted(scene.padding.keys() - links.keys()):
            raise InputError(f"the scene pads {unknown}, but the robot's links are {list(links)}")
        carriers = [scene.attached[name].link if name in scene.attached else name for name in self.geometry.owners]
        scaled = [self.scale_padding.get(name, 0.0) for name in self.geometry.owners]
        return np.add([scene.padding.get(link, 0.0) for link in carriers], scaled)[bodies]
