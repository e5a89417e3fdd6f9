"""How near a curve's proven bounds come to the limits on its rates and positions."""

import math

from ep_planner._jit import Floats, brief, inline
from ep_planner.trajectory.knots import QuinticBounds

Worst = tuple[float, int, int]  # a value, and its row and column


@inline
def _worse(worst: Worst, value: float, row: int, column: int) -> Worst:
    """NaN counts as infinite."""
    return worst if value <= worst[0] else (math.inf if math.isnan(value) else value, row, column)


@brief
def worst_limits(q: Floats, bounds: QuinticBounds, rate_limits: Floats, span: Floats) -> tuple[float, Worst, Worst]:
    """For a curve with its knots at q, within a `span` (2, nq) of positions.

    Returns:
        The size of its largest position or coefficient; the greatest ratio of a rate to its limit, with the order and
        the coordinate; and the furthest that a position passes its limit, with the segment and the coordinate.
    """
    size = rate = position = (-math.inf, 0, 0)
    for i in range(q.size):
        size = _worse(size, abs(q.flat[i]), 0, 0)
    for i in range(bounds.quintics.size):
        size = _worse(size, abs(bounds.quintics.flat[i]), 0, 0)
    for order in range(3):
        for v in range(rate_limits.shape[1]):
            rate = _worse(rate, bounds.rates[order, v] / rate_limits[order, v], order, v)
    for segment in range(len(bounds.ranges)):
        for i in range(q.shape[1]):
            position = _worse(position, span[0, i] - (q[segment, i] + bounds.ranges[segment, i, 0]), segment, i)
            position = _worse(position, q[segment, i] + bounds.ranges[segment, i, 1] - span[1, i], segment, i)
    return size[0], rate, position
