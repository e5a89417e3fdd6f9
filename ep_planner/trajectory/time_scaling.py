"""Running the same path evenly faster or slower."""

import numpy as np

from ep_planner._jit import Floats, brief
from ep_planner.geometry.product import Space
from ep_planner.trajectory.knots import Knots, resample, whole_nanoseconds


def scaled(space: Space, knots: Knots, factor: float) -> Knots:
    """The curve with all its times multiplied by a factor, and its points then moved along it to whole nanoseconds."""
    times = whole_nanoseconds(knots.times * factor)
    _, q, v, a = resample(space, knots, np.append(times[:-1] / factor, knots.times[-1]))
    return Knots(times, q, v / factor, a / factor**2)


@brief
def factor_to_limits(rates: Floats, limits: Floats) -> float:
    """The factor on all times that brings peak velocities, accelerations and jerks (3, nv) just to their limits."""
    factor = 0.0
    for order in range(3):
        ratio = 0.0
        for v in range(rates.shape[1]):
            ratio = max(ratio, rates[order, v] / limits[order, v])
        factor = max(factor, ratio ** (1 / (order + 1)))
    return factor
