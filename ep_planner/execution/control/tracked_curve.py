"""A trajectory as a curve of positions and velocities, on which the arm's measured state is located."""

from bisect import bisect_right

import numpy as np

from ep_planner._jit import Floats
from ep_planner.trajectory.polynomials import derivative, polynomials, powers

LOOKAHEAD = 0.1  # s: turns a velocity into a distance, where the two are compared together
_POWERS = np.arange(6)
_GRID = np.linspace(0.0, 1.0, 48)


class TrackedCurve:
    """A trajectory as points x(t): its positions, then its velocities times `LOOKAHEAD`. It is held beyond its ends.

    The positions alone may stand for a point wherever one is compared with the curve.
    """

    def __init__(self, times: Floats, q: Floats, v: Floats, a: Floats) -> None:
        if len(times) == 1:
            times, (q, v, a) = times + np.array([0.0, 1e-9]), (np.repeat(x, 2, axis=0) for x in (q, v, a))
        positions = polynomials(times, q, v, a)
        points = np.concatenate([positions, LOOKAHEAD * derivative(positions)], axis=2)
        self._coefficients = np.ascontiguousarray(np.stack([points, derivative(points)]).transpose(2, 0, 1, 3))
        self._times, self._starts = times, times[:-1].tolist()
        self.duration = float(times[-1])

    def at(self, time: float) -> Floats:
        """x and its rate, as two rows."""
        time = min(max(time, self._starts[0]), self.duration)
        segment = bisect_right(self._starts, time) - 1
        return np.asarray(powers(time - self._starts[segment]) @ self._coefficients[segment])

    def nearest(self, point: Floats, earliest: float, latest: float) -> float:
        """The time of the nearest point in an interval, to a part in 50,000 of its length."""
        earliest, latest = (min(max(time, self._starts[0]), self.duration) for time in (earliest, latest))
        for _ in range(3):
            times = earliest + (latest - earliest) * _GRID
            segments = self._times[1:-1].searchsorted(times, side="right")
            bases = (times - self._times[segments])[:, None, None] ** _POWERS
            misses = (bases @ self._coefficients[segments, 0])[:, 0, : len(point)] - point
            best = int((misses * misses).sum(axis=1).argmin())
            earliest, latest = times[max(best - 1, 0)], times[min(best + 1, len(times) - 1)]
        return float(times[best])
