"""A simulated trajectory controller of any profile, by the rules of its source, with an arm that follows perfectly."""

import math
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import InputError
from ep_planner.execution.control.profiles import STANDARD, ControllerProfile
from ep_planner.trajectory.polynomials import derivative, powers, segment_polynomial

MAX_FINAL_VELOCITY = float(np.finfo(np.float32).eps)
STOPPING_TIME = 0.2  # s in which a controller that is not steerable slows a cancelled motion to rest, on its path
START_TOLERANCE = 3e-4  # rad or m, for a controller of cubics: MotoROS2 allows 30 encoder pulses


class TrajectoryPoint(NamedTuple):
    """A JointTrajectoryPoint: `time` is in seconds from the trajectory's start, and a field may be empty."""

    time: float
    positions: Sequence[float]
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()
    effort: Sequence[float] = ()


class SimulatedController:
    """The controller and its arm. Like the real one, it checks neither limits, NaN, nor the distance to the start.

    Args:
        continuous: the joints that take the short way to a trajectory's first point. No other point is wrapped.
        lookahead: seconds of the trajectory by which the arm is ahead of the reference. ros2_control's is one cycle.

    Attributes:
        scaling: the speed scaling, which slows the trajectory's clock.
    """

    def __init__(
        self,
        positions: Mapping[str, float],
        continuous: Collection[str] = (),
        profile: ControllerProfile = STANDARD,
        lookahead: float = 0.0,
    ) -> None:
        self.joint_names, self.profile, self.lookahead = tuple(positions), profile, lookahead
        self.scaling = 1.0
        self._cancelled, self._stopping_pace = False, 0.0  # once cancelled, it slows down from this pace at `_since`
        self._turns = np.array([math.tau * (name in continuous) for name in positions])
        self._since = self._elapsed = 0.0  # a time on the clock, and the trajectory's time then
        self._times = [0.0]
        self._knots = [np.array([list(positions.values())], float)]  # each (1 to 3 derivatives, joints)
        self._segments: dict[int, Floats] = {}

    def command(self, joint_names: Sequence[str], points: Sequence[TrajectoryPoint], stamp: float, now: float) -> None:
        """Replace the motion at once with one that starts at `stamp`, or now if that is zero.

        One spline bridges from the present state to a first point that lies ahead; otherwise nothing is blended.
        The trajectory is entered at the time since its stamp, whatever the speed scaling has been. A controller that
        does not honour stamps takes a past one for now.

        Raises:
            InputError: the controller would reject this trajectory. The old motion goes on.
        """
        validate(self.joint_names, joint_names, points, stamp, now)
        if not self.profile.steerable and not self.finished(now):
            raise InputError("a trajectory is already running")
        elapsed = now - (stamp or now)
        if not self.profile.honours_stamps:
            elapsed = min(elapsed, 0.0) if self.profile.steerable else 0.0
        order = [list(joint_names).index(name) for name in self.joint_names]
        times = [point.time for point in points]
        knots = [np.array(_derivatives(point), float)[:, order] for point in points]
        if self.profile.cubic_points is not None:
            times, knots = [round(time * 1e9) // 10**6 / 1e3 for time in times], [knot[:2] for knot in knots]
            _validate_cubics(knots, self.state(now)[0], self.profile.cubic_points)
        if elapsed < times[0]:
            position, velocity = self.state(now)
            position += self._turns * np.nan_to_num(np.rint((knots[0][0] - position) / math.tau))
            times.insert(0, elapsed)
            knots.insert(0, np.array([position, velocity, np.zeros_like(position)]))
        self._since, self._elapsed, self._times, self._knots, self._segments = now, elapsed, times, knots, {}
        self._cancelled = False

    def hold(self, now: float) -> None:
        """Stop as the controller does when a goal is cancelled: dead, if it is steerable."""
        if self.profile.steerable:
            self.command(self.joint_names, [TrajectoryPoint(0.0, self.state(now)[0].tolist())], 0.0, now)
        elif not self._cancelled:
            self._since, self._elapsed, self._cancelled = now, self.elapsed(now), True
            self._stopping_pace = self.scaling

    def scale(self, scaling: float, now: float) -> None:
        if not 0 <= scaling < math.inf:
            raise InputError(f"the speed scaling must be zero or more, not {scaling}")
        if not self._cancelled:
            self._since, self._elapsed = now, self.elapsed(now)
        self.scaling = scaling

    def shift(self, jump: float) -> None:
        """Carry on from where it is after the clock has jumped by this many seconds."""
        self._since += jump

    def elapsed(self, now: float) -> float:
        """The time on the trajectory."""
        if self._cancelled:
            slowed = min(now - self._since, STOPPING_TIME)
            return self._elapsed + self._stopping_pace * slowed * (1 - slowed / (2 * STOPPING_TIME))
        return self._elapsed + self.scaling * (now - self._since)

    def finished(self, now: float) -> bool:
        return self.elapsed(now) >= self._times[-1] or (self._cancelled and now - self._since >= STOPPING_TIME)

    @property
    def reported_scaling(self) -> float:
        """The `speed_scaling_factor` of its state."""
        return self.scaling if self.profile.reports_scaling else 1.0

    def state(self, now: float) -> tuple[Floats, Floats]:
        """The arm's positions and velocities, in the order of `joint_names`."""
        positions, velocities = self._sample(self.elapsed(now) + self.lookahead)
        if self._cancelled:
            return positions, self._stopping_pace * max(1 - (now - self._since) / STOPPING_TIME, 0.0) * velocities
        return positions, self.scaling * velocities

    def reference(self, now: float) -> tuple[Floats, Floats]:
        """The same as the controller reports them: its velocities take no account of the speed scaling."""
        return self._sample(self.elapsed(now))

    def _sample(self, elapsed: float) -> tuple[Floats, Floats]:
        index = bisect_right(self._times, elapsed) - 1
        if not 0 <= index < len(self._times) - 1:
            return self._knots[max(index, 0)][0].copy(), np.zeros(len(self.joint_names))
        if index not in self._segments:
            start, end = (list(knot) for knot in self._knots[index : index + 2])
            positions = segment_polynomial(start, end, self._times[index + 1] - self._times[index])
            self._segments[index] = np.array([positions, derivative(positions)])
        state = powers(elapsed - self._times[index]) @ self._segments[index]
        return state[0], state[1]


def validate(
    own_names: Collection[str], joint_names: Sequence[str], points: Sequence[TrajectoryPoint], stamp: float, now: float
) -> None:
    """Raise an InputError if a controller of `own_names` would reject this trajectory."""
    if sorted(joint_names) != sorted(own_names):
        raise InputError(f"the trajectory has the joints {list(joint_names)}, not {list(own_names)}")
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
    if stamp and stamp + points[-1].time < now:
        raise InputError("the trajectory ends in the past")


def _validate_cubics(knots: Sequence[Floats], positions: Floats, most_points: int) -> None:
    if not 2 <= len(knots) <= most_points:
        raise InputError(f"the trajectory has {len(knots)} points, not 2 to {most_points}")
    if any(len(knot) < 2 for knot in knots):
        raise InputError("a point has no velocities")
    if not np.abs(knots[0][0] - positions).max() <= START_TOLERANCE:
        raise InputError("the trajectory does not start where the arm is")


def _derivatives(point: TrajectoryPoint) -> list[Sequence[float]]:
    if not len(point.velocities):
        return [point.positions]
    return [point.positions, point.velocities, *([point.accelerations] if len(point.accelerations) else [])]
