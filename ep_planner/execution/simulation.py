"""An arm that follows trajectories perfectly, by the rules of ros2_control's joint_trajectory_controller."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import BPoly

from ep_planner.errors import InputError

MAX_FINAL_VELOCITY = float(np.finfo(np.float32).eps)


class Waypoint(NamedTuple):
    """A JointTrajectoryPoint: `time` is in seconds from the trajectory's start, and a field may be empty."""

    time: float
    positions: Sequence[float]
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()
    effort: Sequence[float] = ()


class SimulatedArm:
    """Like the real controller, it checks neither limits, nor NaN, nor how far a trajectory starts from the arm."""

    def __init__(self, positions: Mapping[str, float]) -> None:
        self.joint_names = tuple(positions)
        self._origin = 0.0
        self._times = [0.0]
        self._knots = [np.array([list(positions.values())], float)]  # each (1 to 3 derivatives, joints)
        self._segments: dict[int, BPoly] = {}

    def command(self, joint_names: Sequence[str], points: Sequence[Waypoint], stamp: float, now: float) -> None:
        """Replace the motion at once with one that starts at `stamp`, or now if that is zero.

        One spline bridges from the present state to a first point that lies ahead; otherwise nothing is blended.

        Raises:
            InputError: the controller would reject this trajectory. The old motion goes on.
        """
        self._validate(joint_names, points)
        origin = stamp or now
        if origin + points[-1].time < now:
            raise InputError("the trajectory ends in the past")
        order = [list(joint_names).index(name) for name in self.joint_names]
        times = [point.time for point in points]
        knots = [np.array(_derivatives(point), float)[:, order] for point in points]
        if now - origin < times[0]:
            position, velocity = self.state(now)
            times.insert(0, now - origin)
            knots.insert(0, np.array([position, velocity, np.zeros_like(position)]))
        self._origin, self._times, self._knots, self._segments = origin, times, knots, {}

    def state(self, now: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Positions and velocities, in the order of `joint_names`."""
        elapsed = now - self._origin
        index = bisect_right(self._times, elapsed) - 1
        if not 0 <= index < len(self._times) - 1:
            return self._knots[max(index, 0)][0].copy(), np.zeros(len(self.joint_names))
        if index not in self._segments:
            ends = self._knots[index : index + 2]
            shared = min(map(len, ends))  # linear, cubic or quintic
            self._segments[index] = BPoly.from_derivatives(self._times[index : index + 2], [e[:shared] for e in ends])
        return self._segments[index](elapsed), self._segments[index](elapsed, 1)

    def _validate(self, joint_names: Sequence[str], points: Sequence[Waypoint]) -> None:
        if sorted(joint_names) != sorted(self.joint_names):
            raise InputError(f"the trajectory has the joints {list(joint_names)}, not {list(self.joint_names)}")
        if not points:
            raise InputError("the trajectory has no points")
        for index, point in enumerate(points):
            lengths = {len(point.positions), *(len(rate) for rate in point[2:4] if len(rate))}
            if lengths != {len(joint_names)}:
                raise InputError(f"point {index} does not have one value for each joint")
            if len(point.effort):
                raise InputError(f"point {index} has efforts, and the arm has no effort interface")
            if index and point.time <= points[index - 1].time:
                raise InputError(f"point {index} is not later than the one before it")
        if any(abs(velocity) > MAX_FINAL_VELOCITY for velocity in points[-1].velocities):
            raise InputError("the last point's velocity is not zero")


def _derivatives(point: Waypoint) -> list[Sequence[float]]:
    if not len(point.velocities):
        return [point.positions]
    return [point.positions, point.velocities, *([point.accelerations] if len(point.accelerations) else [])]
