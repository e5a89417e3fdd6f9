"""Where obstacles are going: from a twist that their source gives, or else from their successive poses."""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ep_planner._jit import Floats
from ep_planner.collision.obstacle_motion import ObstacleMotion
from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import Pose, Solid

WINDOW = 0.6  # s of poses that an estimate may rest on
FEWEST_POSES, MOST_POSES = 3, 64
FASTEST = 5.0  # m/s: an obstacle that seems quicker has been put somewhere else
SIGNIFICANT = 4.0  # standard errors that a speed must reach to count as motion
SURPRISING = 3.0  # standard deviations by which a line must miss the poses to show a change of course
DOUBT = 2.0  # standard errors of the velocity by which the margin grows at least
LEAST_NOISE = 1e-4  # m
_MEDIAN_DEVIATION = 0.6745  # of a normal distribution, in standard deviations


class Outlook(NamedTuple):
    """How the arm's side of an encounter bears on a forecast."""

    pace: float = 1.0  # of the trajectory's clock
    stopping_time: float = 0.0  # s that the arm needs to stop, which add to the margin's horizon
    caution: float = 1.0  # the share of the margin's growth that counts


PLAIN = Outlook()


@dataclass(frozen=True)
class Forecast:
    """Solids that were at `pose` in `frame` at the time `stamp`, and `drift` on until the time `until`."""

    solids: tuple[Solid, ...]
    frame: str
    pose: Pose
    stamp: float
    drift: ObstacleMotion
    padding: float
    until: float = math.inf

    def solids_at(self, time: float) -> tuple[Solid, ...]:
        pose = self.drift.moved(self.pose, time - self.stamp)
        return tuple(Solid(solid.shape, pose * solid.pose) for solid in self.solids)

    def margin_at(self, time: float) -> float:
        return self.padding + self.drift.margin(time - self.stamp)

    def add_to(self, scene: Scene, name: str, time: float, outlook: Outlook) -> None:
        """For a trajectory that starts at `time`."""
        age, drift = time - self.stamp, self.drift
        drift = replace(drift, growth=outlook.caution * drift.growth, horizon=drift.horizon + outlook.stopping_time)
        padding = self.padding + drift.margin(age)
        scene.add(name, self.solids, drift.moved(self.pose, age), frame=self.frame, padding=padding)
        drift = replace(drift, horizon=max(drift.horizon - max(age, 0.0), 0.0)).paced(outlook.pace)
        scene.set_twist(name, drift.linear, drift.angular, growth=drift.growth, horizon=drift.horizon)


class Track:
    """The recent poses of one rigid obstacle.

    Args:
        radius: metres from its origin to its furthest point; zero if it does not matter how it turns.
        noise: the standard deviation of a reported coordinate, in metres, unless the poses show a greater one.
    """

    def __init__(self, radius: float, noise: float) -> None:
        self.radius, self._noise = radius, max(noise, LEAST_NOISE)
        self._moves = False
        self._scatters: deque[float] = deque(maxlen=MOST_POSES)
        self._seen: deque[tuple[float, Pose]] = deque(maxlen=MOST_POSES)

    def see(self, stamp: float, pose: Pose) -> tuple[Floats, float] | None:
        """Take in a pose. Returns the twist, and the doubt about it in m/s; or None if it seems to stand still."""
        seen = self._seen
        if seen and seen[-1][0] == stamp:
            seen.pop()
        if seen and not self.within_reach(stamp, pose.position):
            seen.clear()
        seen.append((stamp, pose))
        while seen[0][0] < stamp - WINDOW:
            seen.popleft()
        if len(seen) < FEWEST_POSES or all(earlier == pose for _, earlier in seen):
            return None
        ages, poses = np.array([stamp - then for then, _ in reversed(seen)]), [pose for _, pose in reversed(seen)]
        positions = np.array([earlier.position for earlier in poses])
        if len(poses) >= 2 * FEWEST_POSES:
            self._scatters.append(_scatter(ages, positions))
        noise = max(self._noise, sum(self._scatters) / max(len(self._scatters), 1))
        linear, doubt = _velocity(ages, positions, noise, self._moves)
        angular = np.zeros(3)
        if self.radius and any(earlier.quat_xyzw != pose.quat_xyzw for earlier in poses):
            rim, rim_doubt = _velocity(ages, self.radius * _turns(poses), noise, False)
            angular, doubt = rim / self.radius, doubt + rim_doubt
        twist, self._moves = np.r_[linear, angular], bool(linear.any())
        return (twist, doubt) if twist.any() else None

    def within_reach(self, stamp: float, position: tuple[float, ...]) -> bool:
        then, last = self._seen[-1]
        return then <= stamp and math.dist(last.position, position) <= FASTEST * (stamp - then) + 10 * self._noise


def _turns(poses: list[Pose]) -> Floats:
    """Each orientation as a rotation vector from the first, summed step by step so that it never wraps."""
    rotations = Rotation.from_quat([pose.quat_xyzw for pose in poses])
    return np.vstack([np.zeros(3), (rotations[1:] * rotations[:-1].inv()).as_rotvec().cumsum(axis=0)])


class _Lines(NamedTuple):
    """Least-squares lines through (n, 3) points. Row k is for the first k + 2 of them."""

    slopes: Floats
    spreads: Floats  # the sum of the squared ages, from their mean
    misfits: Floats  # the sum of the squared misses
    first_misses: Floats


def _lines(ages: Floats, points: Floats) -> _Lines:
    ages, points, count = ages - ages[0], points - points[0], np.arange(2.0, len(ages) + 1)
    age, point = ages.cumsum()[1:] / count, points.cumsum(axis=0)[1:] / count[:, None]
    spreads = np.square(ages).cumsum()[1:] - count * age**2
    slopes = ((ages[:, None] * points).cumsum(axis=0)[1:] - (count * age)[:, None] * point) / spreads[:, None]
    squares = np.square(points).sum(axis=1).cumsum()[1:] - count * np.square(point).sum(axis=1)
    misfits = squares - spreads * np.square(slopes).sum(axis=1)
    return _Lines(slopes, spreads, misfits, np.linalg.norm(point - age[:, None] * slopes, axis=1))


def _velocity(ages: Floats, points: Floats, noise: float, moved: bool) -> tuple[Floats, float]:
    """The velocity since the last change of course, and the doubt about it; zeros if noise explains it.

    The points come newest first. The course has changed if one line does not fit them all, and then where two fit best.
    """
    new, freedom = _lines(ages, points), 3.0 * np.arange(len(ages) - 1)
    fits = new.misfits <= noise**2 * (freedom + SURPRISING * np.sqrt(2 * freedom))
    k = int(np.flatnonzero(fits & (new.first_misses <= noise * (SURPRISING + 0.5))).max(initial=0))
    if turned := k < len(freedom) - 1:
        k = min(k, int((new.misfits[:-1] + _lines(ages[::-1], points[::-1]).misfits[-2::-1]).argmin()))
    k = max(k, FEWEST_POSES - 2)
    error = noise / math.sqrt(new.spreads[k])
    least = DOUBT if moved and turned else SIGNIFICANT  # just after a change of course, a doubtful estimate beats none
    return (-new.slopes[k], DOUBT * error) if np.linalg.norm(new.slopes[k]) >= least * error else (np.zeros(3), 0.0)


def _scatter(ages: Floats, points: Floats) -> float:
    """The noise that the points show, by how far each lies from between its neighbours. One turn does not sway it."""
    share = ((ages[1:-1] - ages[:-2]) / (ages[2:] - ages[:-2]))[:, None]
    misses = (points[1:-1] - (1 - share) * points[:-2] - share * points[2:]) / np.sqrt(1 + share**2 + (1 - share) ** 2)
    return float(np.median(np.abs(misses))) / _MEDIAN_DEVIATION
