"""Angles for which whole turns are all one."""

import math

import numpy as np

from ep_planner._jit import Floats


def whole_turns(angles: Floats) -> Floats:
    """The multiple of 2π that is nearest to each angle."""
    return math.tau * np.rint(angles / math.tau)
