"""Frame lookup: links by the robot's model and joint states, and other frames by TF."""

from collections.abc import Callable, Collection, Iterator
from typing import Protocol

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.shapes import ORIGIN, Pose
from ep_planner.errors import Error, InputError
from ep_planner.execution.world.obstacle import fixed_frames
from ep_planner.robot.model import Robot

TF_TIMEOUT = 0.5  # s
MOMENT = 0.005  # s within which the latest state will do for that of a message's arrival


class Transforms(Protocol):
    """A TF buffer. Neither method waits."""

    def parent(self, frame: str) -> str | None: ...

    def lookup(self, target: str, source: str, stamp: float) -> tuple[Pose, float]:
        """The pose of `source` in `target` at `stamp`, or the latest for zero, and its time: zero if it is static.

        Raises:
            LookupError: with the reason.
        """


class NoTransforms:
    """A `Transforms` for when TF is not available. Every lookup fails, with the reason."""

    def __init__(self, why: str = "TF is not consulted") -> None:
        self._why = why

    def parent(self, frame: str) -> None:
        return None

    def lookup(self, target: str, source: str, stamp: float) -> tuple[Pose, float]:
        raise LookupError(self._why)


class Frames:
    """Poses of named frames. A `stamp` of zero means now, and an unknown frame raises an Error that names it.

    TF is followed from a frame only as far as the nearest link. From there on the joint states are more exact.

    Args:
        positions_at: the joints' positions at a stamp.
        timeout: seconds for which a transform is waited for, and after which the latest is stale.
    """

    def __init__(
        self,
        robot: Robot,
        positions_at: Callable[[float], dict[str, float]],
        clock: Callable[[], float],
        transforms: Transforms,
        timeout: float,
    ) -> None:
        self._timeout = timeout
        self.fixed = fixed_frames(robot)
        self._robot = robot
        self._positions_at = positions_at
        self._clock = clock
        self._transforms = transforms

    def pose(self, frame: str, stamp: float) -> Floats:
        """T_root_frame, (4, 4)."""
        link, pose = self.locate(frame, stamp)
        if link in self._robot.root_frames:
            return pose.matrix
        T_root_link = self._robot.link_pose(link, {} if link in self.fixed else self._positions_at(stamp))
        return np.asarray(T_root_link @ pose.matrix)

    def locate(self, frame: str, stamp: float) -> tuple[str, Pose]:
        """The nearest link above a frame, empty for the root, and the frame's pose in it."""
        robot = self._robot
        if not frame or frame in robot.links:
            return frame, ORIGIN
        ancestors = self._ancestors(frame)
        link = next((name for name in ancestors if name in robot.links), "")
        target = link or robot.root_link
        if not link and ancestors[-1] != self._ancestors(robot.root_link)[-1]:
            # TF does not say where the robot stands, but the SRDF may have another name for its root.
            if frame in robot.root_frames:
                return "", ORIGIN
            target = next((name for name in ancestors if name in robot.root_frames), target)
        try:
            pose, time = self._transforms.lookup(target, frame, stamp)
        except LookupError as error:
            raise InputError(f"its frame {frame!r} is no link of the robot, and cannot be placed: {error}") from None
        if not stamp and time and (age := abs(self._clock() - time)) > self._timeout:
            raise InputError(
                f"its frame {frame!r} is stale: the latest transform to {target!r} is stamped {age:.2g} s from now, "
                f"and tf_timeout is {self._timeout:g} s"
            )
        return link, pose

    def anchor(self, frame: str, stamp: float) -> tuple[str, Pose]:
        """Like `locate`, but a stamped frame is fixed in the root, wherever its link goes afterwards. For goals."""
        return ("", Pose.from_matrix(self.pose(frame, stamp))) if frame and stamp else self.locate(frame, stamp)

    def awaited(self, frame: str, stamp: float) -> bool:
        """Whether TF cannot place the frame yet."""
        if isinstance(self._transforms, NoTransforms):
            return False
        try:
            self.locate(frame, stamp)
        except Error:
            return True
        return False

    def moment(self, frame: str, received: float) -> float:
        """The stamp to use for a message with none: its time of receipt if that is past and TF has it, else zero."""
        return received if self._clock() - received > MOMENT and not self.awaited(frame, received) else 0.0

    def wait_for(self, needed: Collection[tuple[str, float]], since: float) -> Iterator[None]:
        """Yield until TF can place each frame at its stamp, or until the timeout has passed `since`."""
        while 0 <= self._clock() - since < self._timeout and any(self.awaited(*one) for one in needed):
            yield None

    def _ancestors(self, frame: str) -> list[str]:
        """From the frame itself to the top of its tree."""
        chain = [frame]
        while (parent := self._transforms.parent(chain[-1])) and parent not in chain:
            chain.append(parent)
        return chain
