"""The changes that a source can ask for, each resolved where the arm stood at its stamp."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.shapes import PointCloud, Pose, Solid
from ep_planner.errors import Error, InputError
from ep_planner.execution.joint_states import JointStates
from ep_planner.execution.obstacle import Obstacle, fixed_frames, require_frame
from ep_planner.execution.surroundings import Surroundings
from ep_planner.planning.planner import Planner


class Changes:
    """Each method returns what the obstacle `name` becomes, or raises an Error. A `stamp` of zero means now.

    Attributes:
        planner: None while the robot is loading. Until then, a change that needs the robot is refused.
    """

    def __init__(self, surroundings: Surroundings, joint_states: JointStates, clock: Callable[[], float]) -> None:
        self.planner: Planner | None = None
        self._surroundings = surroundings
        self._joint_states = joint_states
        self._clock = clock

    def add(self, name: str, given: Obstacle, stamp: float) -> Obstacle:
        self._require_loose(name)
        return self._in_root(given, stamp)

    def append(self, name: str, given: Obstacle, stamp: float) -> Obstacle:
        """The obstacle keeps its own frame. One that does not exist yet is added."""
        if name not in self._surroundings.names:
            return self.add(name, given, stamp)
        self._require_loose(name)
        old, new = self._in_root(self._surroundings.get(name), stamp), self._in_root(given, stamp)
        if old.frame != new.frame:
            raise InputError(f"the node is starting, and cannot yet relate {new.frame!r} to {old.frame!r}")
        relative = Pose.from_matrix(np.linalg.inv(old.pose.matrix) @ new.pose.matrix)
        return replace(old, solids=old.solids + replace(new, pose=relative).placed, expires=new.expires)

    def move(self, name: str, given: Obstacle, stamp: float) -> Obstacle:
        self._require_loose(name)
        moved = replace(self._surroundings.get(name), frame=given.frame, pose=given.pose, expires=given.expires)
        return self._in_root(moved, stamp)

    def attach(self, name: str, given: Obstacle, stamp: float) -> Obstacle:
        """Carry the given solids on the link `given.frame` or, with none, pick the obstacle up where it stands."""
        if given.solids:
            return replace(given, carried=True)
        old = self._surroundings.get(name)
        T_link_frame = np.linalg.inv(self._frame_pose(given.frame, stamp)) @ self._frame_pose(old.frame, stamp)
        return replace(
            given,
            solids=old.solids,
            pose=Pose.from_matrix(T_link_frame @ old.pose.matrix),
            carried=True,
            touch_links=tuple(dict.fromkeys(old.touch_links + given.touch_links)),
            touch_obstacles=tuple(dict.fromkeys(old.touch_obstacles + given.touch_obstacles)),
        )

    def detach(self, name: str, given: Obstacle, stamp: float) -> Obstacle:
        """Leave it where it is. From now on, only `given.touch_links` may touch it."""
        old = self._surroundings.get(name)
        if not old.carried:
            raise InputError("it is not attached, so it cannot be detached")
        pose = Pose.from_matrix(self._frame_pose(old.frame, stamp) @ old.pose.matrix)
        return Obstacle(old.solids, "", given.touch_links, given.expires, pose)

    def cloud(self, points: Floats, frame: str, stamp: float, radius: float, margin: float) -> Obstacle:
        """A sensor's (n, 3) points, less those within `margin` of the robot and its load."""
        if not np.isfinite(points).all(axis=1).any():
            raise InputError("no point is finite, so the sensor may be blind: a cloud of no points clears the space")
        pose = Pose.from_matrix(self._frame_pose(frame, stamp))
        loads = self._surroundings.loads.scene
        kept = self._ready().filter_points(points, self._positions(stamp), loads, pose=pose, margin=margin)
        return Obstacle((Solid(PointCloud(kept, radius)),))

    def _in_root(self, obstacle: Obstacle, stamp: float) -> Obstacle:
        if self.planner is None or not obstacle.frame:
            return obstacle
        pose = Pose.from_matrix(self._frame_pose(obstacle.frame, stamp) @ obstacle.pose.matrix)
        return replace(obstacle, frame="", pose=pose)

    def _frame_pose(self, frame: str, stamp: float) -> Floats:
        robot = self._ready().robot
        require_frame(robot, frame)
        if frame in robot.root_frames:
            return np.eye(4)
        return robot.link_pose(frame, {} if frame in fixed_frames(robot) else self._positions(stamp))

    def _positions(self, stamp: float) -> dict[str, float]:
        now, needed = self._clock(), self._surroundings.loads.joint_names
        positions = self._joint_states.positions_at(needed, stamp or math.inf, now)
        for name in set(self._ready().robot.joint_names) - set(needed):
            with suppress(Error):  # it moves no geometry, so it matters only if it moves the frame
                positions |= self._joint_states.positions_at([name], stamp or math.inf, now)
        return positions

    def _ready(self) -> Planner:
        if self.planner is None:
            raise InputError("it arrived while the node was starting: send it again")
        return self.planner

    def _require_loose(self, name: str) -> None:
        if name in self._surroundings.carried:
            raise InputError("it is attached: REMOVE it, or ATTACH it again with its shapes")
