"""How close each pair may come."""

import math

import numpy as np

from ep_planner._jit import Floats

LEVEL_SHARE = 0.8  # of the least distance seen, that is worth proving as the clearance
PRECISION = 0.05  # relative, of a distance that is far from its margin
RELAXED_SHARE = 0.75  # of its distance at a waypoint, that a pair closer than the least margin there must keep
SPARE = 4e-7  # m that a proof needs to spare: a pair at exactly the least margin may come this much closer
RETREAT_SLACK = 5e-5  # m by which a pair that leaves its padding may first come closer, so that a proof exists
CONTACT = 1e-6  # m, below which two solids touch
WAIVED = math.inf  # as a pair's requirement: it is not checked


def required_gaps(gaps: Floats, least_margin: float) -> Floats:
    """What pairs must keep beyond their padding, given their least `gaps` beyond it at the motion's waypoints."""
    return np.where(gaps < least_margin - SPARE, RELAXED_SHARE * gaps, np.minimum(gaps - SPARE, least_margin))
