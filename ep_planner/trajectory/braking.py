"""Stopping early without leaving a trajectory's path.

One joint leads: it makes a jerk-limited stop, using some share of its limits. The others keep to the path, which fixes
their rates by the chain rule. Of the leaders and shares that keep every limit, the one that stops soonest is taken.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from scipy.interpolate import PPoly

from ep_planner._jit import Bools, Floats
from ep_planner.trajectory.knots import RATE_ROUND_OFF, Knots, QuinticBounds, bound
from ep_planner.trajectory.polynomials import polynomials
from ep_planner.trajectory.splicing import SHORTEST_SEGMENT, remainder, switch_time
from ep_planner.trajectory.trajectory import Trajectory

_DELAYS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.4)  # s: a joint that is at a limit may leave no room to brake just then
_LEADERS = 3
_ACCELERATION_SHARES = (0.999, 0.95, 0.9, 0.75, 0.6, 0.4, 0.25, 0.1)
_JERK_SHARES = (0.99, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.55, 0.4, 0.15)
_SHARES = np.array([(a, j) for a in _ACCELERATION_SHARES for j in _JERK_SHARES]).T
_SAMPLES = np.linspace(0.0, 1.0, 25)
_STANDSTILL = 1e-6  # rad/s or m/s
_OPTIMISM = 1.3  # times the deceleration that the torques allow at first, that is tried: they change on the way


class TorqueLimits(Protocol):
    """What braking needs of a torque model."""

    def can_bear(self, q: Floats, v: Floats, a: Floats) -> Bools: ...

    def stopping_time(self, q: Floats, v: Floats) -> float: ...

    def is_proven(self, knots: Knots, bounds: QuinticBounds) -> bool: ...


class _Stops(NamedTuple):
    """Stops of one joint from one state. Times count from that state; the arrays are (stops, 1)."""

    speed: float
    acceleration: float
    jerk: Floats
    hold: Floats  # when the deceleration peaks
    release: Floats  # when it starts to fade
    duration: Floats

    def pick(self, index: int) -> "_Stops":
        return _Stops(self.speed, self.acceleration, *(column[index : index + 1] for column in self[2:]))

    def motion(self, t: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The distance travelled, and its three derivatives."""
        held, released = np.maximum(t - self.hold, 0.0), np.maximum(t - self.release, 0.0)
        a, v, d = (self.jerk * (held**power + released**power - t**power) for power in (1, 2, 3))
        return (
            self.speed * t + self.acceleration * t**2 / 2 + d / 6,
            self.speed + self.acceleration * t + v / 2,
            self.acceleration + a,
            self.jerk * (np.sign(held) + np.sign(released) - 1),
        )


class _Leader:
    """The path from `begin` on, as a function of one joint's travel, for as long as that joint keeps its direction."""

    def __init__(self, path: PPoly, joint: int, begin: float) -> None:
        self._path, self._joint = path, joint
        coefficients = path.c[..., joint] * np.sign(path(begin, 1)[joint])
        coefficients[-1] -= PPoly(coefficients, path.x)(begin)
        self._travel = PPoly(coefficients, path.x)
        times = begin + (path.x[-1] - begin) * np.linspace(0.0, 1.0, 400) ** 2
        self._times = times[np.logical_and.accumulate(self._travel(times, 1) > _STANDSTILL / 2)]
        self._distances = self._travel(self._times)

    def stops(self, limits: Floats, torques: TorqueLimits | None) -> Iterator[tuple[float, _Stops]]:
        """Each stop that keeps the limits at samples, with the old time of the place where it ends."""
        speed, acceleration = (float(self._travel(self._times[0], order)) for order in (1, 2))
        most, jerk = (_SHARES * limits[1:, self._joint, None])[..., None]
        if torques:
            least_time = torques.stopping_time(self._path(self._times[0]), self._path(self._times[0], 1))
            most = np.minimum(most, _SHARES[0, :, None] * _OPTIMISM * np.divide(speed, least_time))
        peak = np.minimum(most, np.sqrt(jerk * speed + acceleration**2 / 2))
        hold = (acceleration + peak) / jerk
        release = hold + (speed + (acceleration**2 / 2 - peak**2) / jerk) / peak
        stops = _Stops(speed, acceleration, jerk, hold, release, release + peak / jerk)
        times, q, *rates = self.follow(stops, stops.duration * _SAMPLES)
        allowed = (np.abs(rates) <= limits[:, None, None] * (1 + RATE_ROUND_OFF)).all(axis=(0, 2, 3))
        allowed &= ((hold >= 0) & (stops.duration > 2 * SHORTEST_SEGMENT))[:, 0]
        if torques:
            allowed[allowed] = torques.can_bear(q[allowed], rates[0][allowed], rates[1][allowed]).all(axis=1)
        for index in np.flatnonzero(allowed):
            yield times[index, -1], stops.pick(int(index))

    def follow(self, stops: _Stops, t: Floats) -> list[Floats]:
        """The old times, then every joint's position, velocity, acceleration and jerk. NaN beyond the leader's turn."""
        distance, v, a, j = stops.motion(t)
        s = np.interp(distance, self._distances, self._times, right=np.nan)
        for _ in range(3):  # Newton's method
            s -= (self._travel(s) - distance) / self._travel(s, 1)
        p1, p2, p3 = (self._travel(s, order) for order in (1, 2, 3))
        s1 = v / p1
        s2 = (a - p2 * s1**2) / p1
        s3 = (j - p3 * s1**3 - 3 * p2 * s1 * s2) / p1
        s1, s2, s3 = s1[..., None], s2[..., None], s3[..., None]
        q, q1, q2, q3 = (self._path(s, order) for order in range(4))
        return [s, q, q1 * s1, q2 * s1**2 + q1 * s2, q3 * s1**3 + 3 * q2 * s1 * s2 + q1 * s3]

    def knots(self, stop: _Stops) -> Floats:
        """The moments of one stop at which a jerk jumps, its own or the old trajectory's, and even steps between."""
        duration = stop.duration.item()
        fine = np.linspace(0.0, duration, 2001)
        ahead = self._path.x[(self._path.x > self._times[0]) & (self._path.x < self._times[-1])]
        passing = np.interp(self._travel(ahead), stop.motion(fine)[0][0], fine)
        knots = [0.0, duration]
        for time in (stop.hold.item(), stop.release.item(), *passing, *(duration * _SAMPLES)):
            if min(abs(time - knot) for knot in knots) >= SHORTEST_SEGMENT:
                knots.append(time)
        return np.round(np.sort(knots), 9)


class Braking(NamedTuple):
    offset: float  # the time on the old clock at which the new trajectory starts
    trajectory: Trajectory
    reached: float  # the time at which the old one passes the place where the new one ends


def stopping_time(velocity: Floats, acceleration: Floats, limits: Floats) -> float:
    """About how long the slowest joint needs to stop, within (3, joints) limits."""
    gaining = np.maximum(acceleration * np.sign(velocity), 0.0)
    speed = np.abs(velocity) + gaining**2 / (2 * limits[2])
    peak = np.minimum(limits[1], np.sqrt(speed * limits[2])) + _STANDSTILL
    return float((speed / peak + (gaining + peak) / limits[2]).max())


def brake(
    trajectory: Trajectory, kept_from: float, switch: float, limits: Floats, torques: TorqueLimits | None = None
) -> Braking | None:
    """A trajectory that equals the given one from `kept_from` to `switch`, and then comes to rest on its path.

    Args:
        limits: (3, joints) bounds on velocity, acceleration and jerk. They are proven for the new part.
        torques: its limits are proven too, unless no stop is found that keeps them.

    Returns:
        None if no stop was found that ends before the old trajectory does.
    """
    if switch >= trajectory.duration:
        return None
    hardest = _first_stop(trajectory, kept_from, switch, limits, None)
    if hardest is None or torques is None or _is_borne(hardest.trajectory, switch - hardest.offset, torques):
        return hardest
    q, v, a = trajectory.sample(switch)
    if not torques.can_bear(q, v, a):
        return hardest
    if gentler := _first_stop(trajectory, kept_from, switch, limits, torques):
        return gentler
    ends_soon = trajectory.duration - switch < _DELAYS[-1] + 2 * torques.stopping_time(q, v)
    return None if ends_soon and _is_borne(trajectory, switch, torques) else hardest


def _is_borne(trajectory: Trajectory, time: float, torques: TorqueLimits) -> bool:
    """Whether the torque limits are proven from this time on."""
    rest = remainder(trajectory, time)
    return torques.is_proven(rest.knots, _bounds(rest))


def _first_stop(
    trajectory: Trajectory, kept_from: float, switch: float, limits: Floats, torques: TorqueLimits | None
) -> Braking | None:
    path, times = _spline(trajectory), trajectory.times
    first = float(times[max(int(np.searchsorted(times, kept_from, side="right")) - 1, 0)])
    for begin, leader, stop in _candidates(path, switch, limits, torques):
        kept, offsets = times[(times >= first) & (times < begin)], leader.knots(stop)
        old_times, q, v, a = (column[0] for column in leader.follow(stop, offsets)[:4])
        v[-1] = a[-1] = 0.0
        q, v, a = (np.vstack(parts) for parts in zip(trajectory.sample(kept), (q, v, a), strict=True))
        braking = Trajectory(trajectory.joint_names, np.append(kept, begin + offsets) - first, q, v, a)
        within_rates = (_bounds(braking, len(kept)).rates <= limits * (1 + RATE_ROUND_OFF)).all()
        if within_rates and (torques is None or _is_borne(braking, begin - first, torques)):
            return Braking(first, braking, float(old_times[-1]))
    return None


def _candidates(
    path: PPoly, switch: float, limits: Floats, torques: TorqueLimits | None
) -> Iterator[tuple[float, _Leader, _Stops]]:
    for delay in _DELAYS:
        begin = switch_time(path.x, switch + delay)
        if begin >= path.x[-1]:
            return
        speeds = np.abs(path(begin, 1))
        slowest_to_stop = [int(joint) for joint in np.argsort(-speeds / limits[1]) if speeds[joint] > _STANDSTILL]
        leaders = [_Leader(path, joint, begin) for joint in slowest_to_stop[:_LEADERS]]
        with np.errstate(all="ignore"):
            found = [(end, leader, stop) for leader in leaders for end, stop in leader.stops(limits, torques)]
        for _, leader, stop in sorted(found, key=lambda candidate: candidate[0]):
            yield begin, leader, stop


def _spline(trajectory: Trajectory) -> PPoly:
    """The controller's curve, with the jerk that `Trajectory.sample` lacks."""
    return PPoly(polynomials(*trajectory.knots)[::-1], trajectory.knots.times)


def _bounds(trajectory: Trajectory, first_segment: int = 0) -> QuinticBounds:
    return bound(trajectory.space, Knots(*(column[first_segment:] for column in trajectory.knots)))
