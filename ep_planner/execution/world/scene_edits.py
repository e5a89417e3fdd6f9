"""The operations of an obstacle message, with each frame taken where it was at the message's stamp."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.box_trees import box_tree
from ep_planner.collision.obstacle_motion import ObstacleMotion
from ep_planner.collision.scene_objects import composed
from ep_planner.collision.shapes import ORIGIN, PointCloud, Pose, Solid
from ep_planner.errors import Error, InputError
from ep_planner.execution.state.joint_states import JointStates
from ep_planner.execution.world.frames import TF_TIMEOUT, Frames, NoTransforms, Transforms
from ep_planner.execution.world.obstacle import MOST_OBSTACLES, ReportedObstacle
from ep_planner.execution.world.scene_monitor import SceneMonitor
from ep_planner.planning.planner import Planner

_composed = lru_cache(maxsize=MOST_OBSTACLES)(composed)  # most sources repeat most of their poses


class SceneEditor:
    """Applies ADD, APPEND, MOVE, ATTACH and DETACH to reported obstacles, and makes obstacles of point clouds.

    Each operation returns what the obstacle `name` becomes, or raises an Error. A `stamp` of zero means now.
    Until `start`, while the robot is loading, an operation that needs the robot is refused.

    Attributes:
        frames: None until `start`.
    """

    def __init__(self, scene_monitor: SceneMonitor, joint_states: JointStates, clock: Callable[[], float]) -> None:
        self.frames: Frames | None = None
        self._planner: Planner | None = None
        self._scene_monitor = scene_monitor
        self._joint_states = joint_states
        self._clock = clock
        self._frame_poses: dict[tuple[str, float], Pose] | None = None

    @contextmanager
    def remembering_frames(self) -> Iterator[None]:
        """Look each frame up once for each stamp, for the many changes of one message."""
        self._frame_poses = {}
        try:
            yield
        finally:
            self._frame_poses = None

    def start(self, planner: Planner, transforms: Transforms | None = None, tf_timeout: float = TF_TIMEOUT) -> Frames:
        """Place the obstacles that came before the robot was loaded. Call it before `SceneMonitor.set_robot`."""
        self._planner = planner
        frames = Frames(planner.robot, self._positions, self._clock, transforms or NoTransforms(), tf_timeout)
        self.frames = frames
        for name, early in self._scene_monitor.obstacles.items():
            try:
                if early.carried:
                    self._scene_monitor.put(name, self.attach(name, early, 0.0))
                elif frames.locate(early.frame, 0.0)[0] not in frames.fixed:
                    raise InputError(
                        f"it came in the moving frame {early.frame!r} before the node was ready: resend it"
                    )
                elif early.frame:
                    self._scene_monitor.put(name, self._in_root(early, 0.0))
            except Error as error:
                self._scene_monitor.put(name, str(error))
        return frames

    def add(self, name: str, given: ReportedObstacle, stamp: float) -> ReportedObstacle:
        self._require_unattached(name)
        return self._in_root(given, stamp)

    def append(self, name: str, given: ReportedObstacle, stamp: float) -> ReportedObstacle:
        """Add solids to an obstacle, which keeps its pose. An unknown one is added."""
        if name not in self._scene_monitor:
            return self.add(name, given, stamp)
        self._require_unattached(name)
        old, new = self._in_root(self._present(name, given), stamp), self._in_root(given, stamp)
        if old.frame != new.frame:
            raise InputError(f"the node is starting, and cannot yet relate {new.frame!r} to {old.frame!r}")
        return replace(old, solids=old.scene_object.appended(new.solids, new.pose).solids, expires=new.expires)

    def move(self, name: str, given: ReportedObstacle, stamp: float) -> ReportedObstacle:
        self._require_unattached(name)
        fields = {field: getattr(given, field) for field in ("frame", "pose", "twist", "stamp", "expires")}
        return self._in_root(replace(self._scene_monitor.get(name), **fields), stamp)

    def attach(self, name: str, given: ReportedObstacle, stamp: float) -> ReportedObstacle:
        """Carry the given solids on the link of `given.frame` or, with none, pick the obstacle up where it stands."""
        if self.frames and given.frame:
            link, pose = self.frames.locate(given.frame, stamp)
            if link:
                given = replace(given, frame=link, pose=composed(pose, given.pose))
        if given.solids:
            return replace(given, carried=True)
        old = self._present(name, given)
        T_link_frame = np.linalg.inv(self._frame_pose(given.frame, stamp)) @ self._frame_pose(old.frame, stamp)
        return replace(
            given,
            solids=old.solids,
            inertia=given.inertia or old.inertia,
            pose=old.scene_object.reparented(given.frame, T_link_frame).pose,
            carried=True,
            touch_links=tuple(dict.fromkeys(old.touch_links + given.touch_links)),
            touch_obstacles=tuple(dict.fromkeys(old.touch_obstacles + given.touch_obstacles)),
        )

    def detach(self, name: str, given: ReportedObstacle, stamp: float) -> ReportedObstacle:
        """Leave a load where it is, as an obstacle. From now on, only `given.touch_links` may touch it."""
        old = self._scene_monitor.get(name)
        if not old.carried:
            raise InputError("it is not attached, so it cannot be detached")
        pose = old.scene_object.reparented("", self._frame_pose(old.frame, stamp)).pose
        return ReportedObstacle(old.solids, "", given.touch_links, given.expires, pose, inertia=old.inertia)

    def cloud(self, frame: str, stamp: float, radius: float, margin: float) -> Callable[[Floats], ReportedObstacle]:
        """A function that makes an obstacle of a sensor's (n, 3) points, less those within `margin` of the robot.

        That function is the slow part, and any thread may call it. The robot includes its loads.
        """
        pose, positions = Pose.from_matrix(self._frame_pose(frame, stamp)), self._positions(stamp)
        planner, loads = self._ready()[0], self._scene_monitor.loads.scene

        def prepare(points: Floats) -> ReportedObstacle:
            if not any(np.isfinite(some).all(axis=1).any() for some in (points[::101], points)):  # a few are quicker
                raise InputError(
                    "no point is finite, so the sensor may be blind: a cloud of no points clears the space"
                )
            cloud = PointCloud(planner.filter_points(points, positions, loads, pose=pose, margin=margin), radius)
            if len(cloud.points):
                box_tree(cloud)
            return ReportedObstacle((Solid(cloud),))

        return prepare

    def _in_root(self, obstacle: ReportedObstacle, stamp: float) -> ReportedObstacle:
        if self.frames is None or not obstacle.frame:
            return obstacle
        known, key = {} if self._frame_poses is None else self._frame_poses, (obstacle.frame, stamp)
        if key not in known:
            known[key] = Pose.from_matrix(self._frame_pose(*key))
        frame, twist = known[key], obstacle.twist
        if frame == ORIGIN:
            return replace(obstacle, frame="")
        if twist:
            twist = tuple((np.reshape(twist, (2, 3)) @ frame.matrix[:3, :3].T).ravel())
        return replace(obstacle, frame="", pose=_composed(frame, obstacle.pose), twist=twist)

    def _present(self, name: str, given: ReportedObstacle) -> ReportedObstacle:
        """An obstacle, moved by its twist to where it is at the stamp of `given`."""
        old = self._scene_monitor.get(name)
        if not old.twist or old.stamp is None or given.stamp is None:
            return old
        pose = ObstacleMotion(old.twist[:3], old.twist[3:]).moved(old.pose, given.stamp - old.stamp)
        return replace(old, pose=pose, stamp=given.stamp)

    def _frame_pose(self, frame: str, stamp: float) -> Floats:
        return self._ready()[1].pose(frame, stamp)

    def _positions(self, stamp: float) -> dict[str, float]:
        now, needed = self._clock(), self._scene_monitor.loads.joint_names
        positions = self._joint_states.positions_at(needed, stamp or math.inf, now)
        for name in set(self._ready()[0].robot.joint_names) - set(needed):
            with suppress(Error):  # it moves no geometry, so it matters only if it moves the frame
                positions |= self._joint_states.positions_at([name], stamp or math.inf, now)
        return positions

    def _ready(self) -> tuple[Planner, Frames]:
        if self._planner is None or self.frames is None:
            raise InputError("it arrived while the node was starting: send it again")
        return self._planner, self.frames

    def _require_unattached(self, name: str) -> None:
        if self._scene_monitor.is_carried(name):
            raise InputError("it is attached: REMOVE it, or ATTACH it again with its shapes")
