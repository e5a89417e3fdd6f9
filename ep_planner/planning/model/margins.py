"""How close each pair may come."""

import math

import numpy as np

from ep_planner._jit import Floats, brief, brief_allocating

LEVEL_SHARE = 0.8  # of the least distance seen, that is worth proving as the clearance
PRECISION = 0.05  # relative, of a distance that is far from its margin
RELAXED_SHARE = 0.75  # of its distance at a waypoint, that a pair closer than the least margin there must keep
SPARE = 4e-7  # m that a proof needs to spare: a pair at exactly the least margin may come this much closer
RETREAT_SLACK = 5e-5  # m by which a pair that leaves its padding may first come closer, so that a proof exists
CONTACT = 1e-6  # m, below which two solids touch
WAIVED = math.inf  # as a pair's requirement: it is not checked


@brief
def least_gap(distances: Floats, padding: Floats) -> float:
    """The least that is left of a pair's distance beyond its padding, among the first len(padding) pairs."""
    least = math.inf
    for pair in range(len(padding)):
        gap = distances[pair] - padding[pair]
        if not gap >= least:
            least = -math.inf if math.isnan(gap) else gap
    return least


@brief_allocating
def required_distances(distances: Floats, padding: Floats, least_margin: float) -> Floats:
    """What pairs must keep, given their least `distances` at the motion's waypoints."""
    required = np.empty(len(padding))
    for pair in range(len(padding)):
        gap = distances[pair] - padding[pair]
        kept = RELAXED_SHARE * gap if gap < least_margin - SPARE else min(gap - SPARE, least_margin)
        required[pair] = padding[pair] + kept
    return required


@brief
def first_level(distances: Floats, required: Floats, most: float) -> float:
    """The clearance to set out to prove, given the same."""
    for pair in range(len(required)):
        most = min(most, max(LEVEL_SHARE * distances[pair], required[pair]))
    return most
