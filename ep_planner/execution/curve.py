"""The polynomials that a controller draws between points, for code that looks at one time after another."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

LOOKAHEAD = 0.1  # s: turns a velocity into a distance, where the two are compared together
_POWERS = np.arange(6)
_GRID = np.linspace(0.0, 1.0, 48)


def polynomial(start: Sequence[Array], end: Sequence[Array], h: float | Array) -> Array:
    """The line, cubic or quintic that meets one, two or three derivatives at both ends of a segment that lasts `h`.

    Returns:
        Six coefficients along the first axis, lowest power first, in the time since the segment's start.
    """
    travel, zero = end[0] - start[0], np.zeros_like(start[0])
    shared = min(len(start), len(end))
    if shared == 1:
        return np.array([start[0], travel / h, zero, zero, zero, zero])
    q, v = start[:2]
    if shared == 2:
        rest, dv = travel - v * h, (end[1] - v) * h
        return np.array([q, v, (3 * rest - dv) / h**2, (dv - 2 * rest) / h**3, zero, zero])
    a = start[2]
    rest, dv, da = travel - v * h - a * h**2 / 2, (end[1] - v - a * h) * h, (end[2] - a) * h**2
    cubic, quartic, quintic = 10 * rest - 4 * dv + da / 2, 7 * dv - 15 * rest - da, 6 * rest - 3 * dv + da / 2
    return np.array([q, v, a / 2, cubic / h**3, quartic / h**4, quintic / h**5])


def derivative(coefficients: Array) -> Array:
    result = np.zeros_like(coefficients)
    result[:-1] = (coefficients[1:].T * _POWERS[1:]).T
    return result


def powers(t: float) -> Array:
    square = t * t
    return np.array((1.0, t, square, square * t, square * square, square * square * t))


class Curve:
    """A trajectory as points x(t): its positions, then its velocities times `LOOKAHEAD`. It is held beyond its ends.

    The positions alone may stand for a point wherever one is compared with the curve.
    """

    def __init__(self, times: Array, q: Array, v: Array, a: Array) -> None:
        if len(times) == 1:
            times, (q, v, a) = times + np.array([0.0, 1e-9]), (np.repeat(x, 2, axis=0) for x in (q, v, a))
        positions = polynomial((q[:-1], v[:-1], a[:-1]), (q[1:], v[1:], a[1:]), np.diff(times)[:, None])
        points = np.concatenate([positions, LOOKAHEAD * derivative(positions)], axis=2)
        self._coefficients = np.ascontiguousarray(np.stack([points, derivative(points)]).transpose(2, 0, 1, 3))
        self._times, self._starts = times, times[:-1].tolist()
        self.duration = float(times[-1])

    def at(self, time: float) -> Array:
        """x and its rate, as two rows."""
        time = min(max(time, self._starts[0]), self.duration)
        segment = bisect_right(self._starts, time) - 1
        return np.asarray(powers(time - self._starts[segment]) @ self._coefficients[segment])

    def nearest(self, point: Array, earliest: float, latest: float) -> float:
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
