"""The controller's curve as polynomials in time, for Python code that looks at one time after another.

Coefficients lie along the first axis, lowest power first, in the seconds since their segment's start.
"""

from collections.abc import Sequence

import numpy as np

from ep_planner._jit import Floats
from ep_planner.trajectory.quintic import hermite_quintic

_EXPONENTS = np.arange(6)


def segment_polynomial(start: Sequence[Floats], end: Sequence[Floats], h: float | Floats) -> Floats:
    """The line, cubic or quintic that meets one, two or three derivatives at both ends of a segment that lasts `h`."""
    travel, shared = end[0] - start[0], min(len(start), len(end))
    v0, v1 = (start[1], end[1]) if shared > 1 else (travel / h, travel / h)
    if shared > 2:
        a0, a1 = start[2], end[2]
    else:  # those of the cubic, which the quintic then is
        a0, a1 = (6 * travel / h - 4 * v0 - 2 * v1) / h, (2 * v0 + 4 * v1 - 6 * travel / h) / h
    by_share = hermite_quintic(travel, v0, a0, v1, a1, h)
    return np.array([start[0], *(coefficient / h**power for power, coefficient in enumerate(by_share, 1))])


def polynomials(times: Floats, q: Floats, v: Floats, a: Floats) -> Floats:
    """(6, segments, joints) through the points of single-axis joints."""
    return segment_polynomial((q[:-1], v[:-1], a[:-1]), (q[1:], v[1:], a[1:]), np.diff(times)[:, None])


def derivative(coefficients: Floats) -> Floats:
    result = np.zeros_like(coefficients)
    result[:-1] = (coefficients[1:].T * _EXPONENTS[1:]).T
    return result


def powers(t: float) -> Floats:
    """What the coefficients are multiplied by."""
    square = t * t
    return np.array((1.0, t, square, square * t, square * square, square * square * t))
