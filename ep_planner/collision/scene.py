"""The planning scene: obstacles, attached objects and allowed contacts."""

import math
import numbers
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from ep_planner.collision.attachment import Attachment, Kinematics, Positions, frame_pose
from ep_planner.collision.obstacle_motion import ObstacleMotion
from ep_planner.collision.obstacles import distance_from_origin, solid_rows
from ep_planner.collision.scene_objects import SceneObject, placed
from ep_planner.collision.shapes import ORIGIN, PointCloud, Pose, Shape, Solid, Voxels
from ep_planner.errors import InputError
from ep_planner.geometry.inertia import Inertia


class Scene:
    """Named obstacles and attached objects, and the contacts that are allowed.

    A `frame` is empty for the robot's root, or names a link or one of `frames`. An unknown one is refused when
    planning. Shapes are prepared when they are added, and one that is added again or moved is not prepared anew.

    Attributes:
        joint_positions: positions for the joints that a request's start leaves out.
        frames: poses of named fixed frames, each in the robot's root frame.

    The other packages of ep_planner also read these, which are not part of its public surface:
        objects: each obstacle as it was given.
        obstacle_motions, obstacle_padding: of the obstacles that have any.
        anchored_frames: a message's fixed frames, each with its parent and its pose there.
        link_scales: a message's, by link, where they are not 1.
        possible_rooms: a message's obstacles round the root. A mesh of one that encloses the robot is only a surface.
        caveats: what was corrected in reading a message.
    """

    def __init__(self) -> None:
        self.joint_positions: dict[str, float] = {}
        self._distances: dict[str, float] = {}  # at most that of each obstacle from the origin of its frame
        self._rows: dict[str, bytes] = {}  # each obstacle's `solid_rows`
        self.frames: dict[str, Pose] = {}
        self.anchored_frames: dict[str, tuple[str, Pose]] = {}
        self.link_scales: dict[str, float] = {}
        self.possible_rooms: set[str] = set()
        self.caveats: list[str] = []
        self.objects: dict[str, SceneObject] = {}
        self._obstacles: dict[str, tuple[Solid, ...]] = {}
        self._attached: dict[str, Attachment] = {}
        self._padding: dict[str, float] = {}
        self.obstacle_padding: dict[str, float] = {}
        self.obstacle_motions: dict[str, ObstacleMotion] = {}
        self._forbidden: dict[str, tuple[Mapping[str, float | Sequence[float]], float]] = {}
        self._pair_rules: dict[frozenset[str], bool] = {}
        self._default_rules: dict[str, bool] = {}
        self._ruled: set[str] = set()

    @property
    def obstacles(self) -> Mapping[str, tuple[Solid, ...]]:
        """Each obstacle's solids, posed in `frame_of` it. Empty clouds are left out of them."""
        return MappingProxyType(self._obstacles)

    @property
    def attached(self) -> Mapping[str, Attachment]:
        return MappingProxyType(self._attached)

    @property
    def padding(self) -> Mapping[str, float]:
        """The metres given to `pad`, by link."""
        return MappingProxyType(self._padding)

    @property
    def forbidden(self) -> Mapping[str, tuple[Mapping[str, float | Sequence[float]], float]]:
        """Each forbidden configuration's joint positions and clearance."""
        return MappingProxyType(self._forbidden)

    def frame_of(self, name: str) -> str:
        return self._object(name).frame

    def pose_of(self, name: str) -> Pose:
        """An obstacle's own frame, in `frame_of` it."""
        return self._object(name).pose

    def add(
        self, name: str, shape: Shape | Iterable[Solid], pose: Pose = ORIGIN, *, frame: str = "", padding: float = 0.0
    ) -> None:
        """Add an obstacle of one shape or of several solids, replacing any of that name.

        A link's frame is taken at the start of each request. `padding` is metres of clearance, as in `Options`.
        """
        _require_padding(name, padding)
        self._place(name, shape, pose, frame)
        self.possible_rooms.discard(name)
        self.obstacle_motions.pop(name, None)
        self.obstacle_padding.pop(name, None)
        if padding:
            self.obstacle_padding[name] = float(padding)

    def append(self, name: str, shape: Shape | Iterable[Solid], pose: Pose = ORIGIN) -> None:
        """Add to an obstacle, which keeps its own pose. `pose` is in `frame_of` it."""
        longer = self._object(name).appended(_solids(name, shape), pose)
        self._place(name, longer.solids, longer.pose, longer.frame)

    def move(self, name: str, pose: Pose, *, frame: str | None = None) -> None:
        """Give an obstacle a new pose, in `frame` or else in the frame that it has."""
        old = self._object(name)
        self._place(name, old.solids, pose, old.frame if frame is None else frame)

    def set_twist(
        self,
        name: str,
        linear: Sequence[float],
        angular: Sequence[float] = (0.0, 0.0, 0.0),
        *,
        growth: float = 0.0,
        horizon: float = math.inf,
    ) -> None:
        """Have an obstacle move on from its pose, which is where it stands when a trajectory starts.

        Args:
            linear, angular: its origin's velocity and its angular velocity, along the axes of `frame_of` it.
            growth: m/s at which the clearance kept from it grows, for the first `horizon` seconds.
        """
        self._object(name)
        motion = ObstacleMotion(linear, angular, growth, horizon)  # type: ignore[arg-type]
        self.obstacle_motions.pop(name, None)
        if any(motion.linear + motion.angular) or motion.growth:
            self.obstacle_motions[name] = motion

    def forbid(self, name: str, positions: Mapping[str, float | Sequence[float]], clearance: float) -> None:
        """Keep the named joints `clearance` away from these positions, replacing any such rule of that name.

        The distance is Euclidean over those joints, in rad and m; for a ball or pointing joint it is the angle.
        """
        if not positions or not isinstance(clearance, numbers.Real) or not 1e-3 <= clearance < math.inf:
            raise InputError(f"the forbidden configuration {name!r} needs a joint, and a clearance of 0.001 or more")
        self._forbidden[name] = dict(positions), float(clearance)

    def remove(self, name: str) -> None:
        """Remove the obstacle or attached object, and the forbidden configuration, of that name.

        What `allow` said of the object goes with it, so a later one of that name is checked against everything.
        """
        tables = (
            self._obstacles,
            self._distances,
            self._rows,
            self.objects,
            self._attached,
            self._forbidden,
            self.obstacle_motions,
            self.obstacle_padding,
        )
        if not any(name in table for table in tables):
            raise InputError(f"the scene has no obstacle {name!r} to remove")
        if name in self.objects or name in self._attached:
            self._default_rules.pop(name, None)
            if name in self._ruled:
                self._ruled.remove(name)
                for other in (name, *self._ruled):
                    self._pair_rules.pop(frozenset((name, other)), None)
        for table in tables:
            table.pop(name, None)
        self.possible_rooms.discard(name)

    def attach(
        self,
        name: str,
        link: str,
        shape: Shape | Iterable[Solid] | None = None,
        pose: Pose = ORIGIN,
        *,
        touch_links: Iterable[str] = (),
        positions: Positions | None = None,
        inertia: Inertia | None = None,
    ) -> None:
        """Have `link` carry an object, in place of any obstacle or attached object of that name.

        Args:
            shape: the object, at `pose` in the link's frame. With none, the obstacle is picked up where it stands.
            touch_links: links that it may touch, such as the fingers. Those rigidly joined to `link` always may.
            positions: the joints at the moment of picking up, laid over `joint_positions`.
            inertia: in the object's own frame. The joints' torques then include it.
        """
        solids = () if shape is None else _solids(name, shape)
        touching = frozenset([touch_links] if isinstance(touch_links, str) else touch_links)
        add_attachment(self, name, Attachment(link, solids, pose, touching, None, dict(positions or {}), inertia))

    def detach(self, name: str, robot: Kinematics, positions: Positions) -> None:
        """Leave an attached object as an obstacle, where it is with the robot's joints at `positions`."""
        if name not in self._attached:
            raise InputError(f"nothing named {name!r} is attached: the attached objects are {list(self._attached)}")
        held = self._attached[name]
        T_link_object = held.pose_in_link(robot, self.frames)
        T_root_link = frame_pose(robot, self.frames, held.link, {**self.joint_positions, **positions})
        left = SceneObject(held.link, Pose.from_matrix(T_link_object), held.solids).reparented("", T_root_link)
        del self._attached[name]
        self.add(name, left.solids, left.pose)

    def pad(self, link: str, metres: float) -> None:
        """Keep a link, and what it carries, this much further from obstacles. 0 takes it back."""
        _require_padding(link, metres)
        self._padding.pop(link, None)
        if metres:
            self._padding[link] = float(metres)

    def allow(self, first: str, second: str | None = None, *, allowed: bool = True) -> None:
        """Let two links or obstacles touch or, with no `second`, set the default of `first` against everything.

        As in MoveIt, a pair's own rule beats the defaults, and two defaults must both allow. What the robot's SRDF
        exempts stays exempt.
        """
        if second is None:
            self._default_rules[first] = allowed
        else:
            self._pair_rules[frozenset((first, second))] = allowed
            self._ruled.update((first, second))

    def allows(self, first: str, second: str) -> bool:
        rule = self._pair_rules.get(frozenset((first, second)))
        if rule is not None or not self._default_rules:
            return bool(rule)
        defaults = [self._default_rules[name] for name in (first, second) if name in self._default_rules]
        return bool(defaults) and all(defaults)

    def copy(self) -> "Scene":
        """A snapshot that later changes to this scene do not reach."""
        twin = Scene.__new__(Scene)
        twin.__dict__ = {name: value.copy() for name, value in vars(self).items()}
        return twin

    def __setstate__(self, state: dict[str, object]) -> None:
        """Shapes are indexed on unpickling as they are by `add`, and not within some request's time limit."""
        vars(self).update(state)
        self._rows = {name: solid_rows(solids) for name, solids in self._obstacles.items()}

    def _place(self, name: str, shape: Shape | Iterable[Solid], pose: Pose, frame: str) -> None:
        if name in self._attached:
            raise InputError(f"{name!r} is attached to {self._attached[name].link!r}: detach or remove it first")
        solids = tuple(solid for solid in _solids(name, shape) if not _is_empty(solid.shape))
        in_frame = placed(pose, solids)
        self._distances[name] = min(map(distance_from_origin, in_frame), default=0.0)  # this indexes meshes and clouds
        self._obstacles[name], self._rows[name] = in_frame, solid_rows(in_frame)
        self.objects[name] = SceneObject(frame, pose, solids)

    def _object(self, name: str) -> SceneObject:
        if name not in self.objects:
            raise InputError(f"the scene has no obstacle {name!r}: add it first")
        return self.objects[name]


def add_attachment(scene: Scene, name: str, held: Attachment) -> None:
    """`Scene.attach`, for an `Attachment` that is already made. One with no solids takes the obstacle of its name."""
    if not held.solids:
        frame, pose, solids = scene._object(name)
        held = replace(held, solids=solids, pose=pose, frame=frame)
    if held.frame in scene.anchored_frames:
        parent, anchor = scene.anchored_frames[held.frame]
        held = replace(held, pose=anchor * held.pose, frame=parent)
    if held.frame not in (None, held.link):
        held = replace(held, positions={**scene.joint_positions, **held.positions})
    prepared = scene._obstacles, scene._distances, scene._rows
    for table in (scene.objects, *prepared, scene.obstacle_motions, scene.obstacle_padding):
        table.pop(name, None)
    scene._attached[name] = held


def with_attached(scene: Scene, attached: Mapping[str, Attachment]) -> Scene:
    """The scene with a request's attached objects too: a copy, unless there are none."""
    twin = scene.copy() if attached else scene
    for name, held in attached.items():
        if held.solids or name not in scene.attached:
            add_attachment(twin, name, held)
        else:
            raise InputError(f"the request picks up {name!r}, which the scene has attached already: keep one")
    return twin


def without_motion(scene: Scene, time: float = 0.0) -> Scene:
    """A copy in which every obstacle stands where it is at this time."""
    twin = scene.copy()
    for name, motion in scene.obstacle_motions.items() if time else ():
        twin.move(name, motion.moved(scene.pose_of(name), time))
    twin.obstacle_motions.clear()
    return twin


def obstacles_within(scene: Scene, radius: float, root_frames: Container[str]) -> list[str]:
    """All but those that stand further than `radius` from the origin of the root, with no motion, padding or rule."""
    objects, special = scene.objects, scene.obstacle_motions.keys() | scene.obstacle_padding.keys()
    special |= names_with_rules(scene, objects)
    return [
        name
        for name, distance in scene._distances.items()
        if distance <= radius or name in special or objects[name].frame not in root_frames
    ]


def obstacle_rows(scene: Scene, names: Iterable[str]) -> bytes:
    """The `solid_rows` of these obstacles, each in `frame_of` it."""
    return b"".join(map(scene._rows.__getitem__, names))


def names_with_rules(scene: Scene, names: Iterable[str]) -> set[str]:
    """Those of `names` for which some rule might allow a contact; for the others `allows` is always false."""
    if any(scene._default_rules.values()):
        return set(names)
    return scene._ruled.intersection(names)


def contact_rules(scene: Scene) -> tuple[Mapping[frozenset[str], bool], Mapping[str, bool]]:
    """What `Scene.allow` has been told: of pairs, and of single names."""
    return MappingProxyType(scene._pair_rules), MappingProxyType(scene._default_rules)


def has_same_solids(first: Scene, second: Scene) -> bool:
    """Whether two scenes are the same and in the same order, but for joint positions and forbidden configurations."""
    if first._distances != second._distances:  # the quickest way to tell most scenes apart
        return False
    if list(first._obstacles) != list(second._obstacles) or list(first._attached) != list(second._attached):
        return False
    tables = (table for table in vars(first) if table not in ("joint_positions", "_forbidden"))
    return all(getattr(first, table) == getattr(second, table) for table in tables)


def _require_padding(name: str, metres: float) -> None:
    if not 0 <= metres < math.inf:
        raise InputError(f"the padding of {name!r} is {metres}: it must be finite and not negative")


def _solids(name: str, shape: Shape | Iterable[Solid]) -> tuple[Solid, ...]:
    solids = tuple(shape) if isinstance(shape, Iterable) else (Solid(shape),)
    if not all(isinstance(solid, Solid) and isinstance(solid.shape, Shape) for solid in solids):
        raise InputError(f"{name!r} is a {type(shape).__name__}: give a shape, such as Box or PointCloud, or Solids")
    return solids


def _is_empty(shape: Shape) -> bool:
    return (isinstance(shape, PointCloud) and not len(shape.points)) or (
        isinstance(shape, Voxels) and not len(shape.centres)
    )


def scene_after(scene: Scene, seconds: float) -> Scene:
    """For a trajectory that begins then: obstacles move on from where they have got to."""
    later = without_motion(scene, seconds)
    later.obstacle_motions |= scene.obstacle_motions
    return later
