"""Judging what an arm did, from positions recorded at uneven times."""

import math

import numpy as np
from arms import DEMO_JOINTS
from referee import RATES

from ep_planner.ros.runtime.clock import seconds

SPACING = 0.02  # s: a stamp's rounding would show in the jerk of closer samples


def series(stamps, positions):
    """Times and positions, at least SPACING apart."""
    kept = []
    for stamp, row in zip(map(seconds, stamps), positions, strict=True):
        if not kept or stamp - kept[-1][0] >= SPACING:
            kept.append((stamp, *row))
    table = np.array(kept)
    return table[:, 0] - table[0, 0], table[:, 1:]


def shares_of_limits(times, positions, referee):
    """The peak velocity, acceleration and jerk over their limits. A divided difference never exceeds the true peak."""
    shares, differences = [], positions
    for order, rate in enumerate(RATES, start=1):
        differences = np.diff(differences, axis=0) / (times[order:] - times[:-order])[:, None]
        peaks = math.factorial(order) * np.abs(differences).max(axis=0)
        shares.append(float((peaks / referee.rate_limits(DEMO_JOINTS, rate)).max()))
    return shares


def assert_within_limits(states, referee):
    times, positions = series([state.header.stamp for state in states], [state.position for state in states])
    assert max(shares := shares_of_limits(times, positions, referee)) <= 1.005, shares


def wait_for_rest(cell, states, duration=0.3):
    """The positions, once `states` has shown the same ones for so long."""

    def rests():
        last = states[-1]
        since = seconds(last.header.stamp) - duration
        for state in reversed(states[seen:]):
            if state.position != last.position:
                return False
            if seconds(state.header.stamp) <= since:
                return True
        return False

    seen = len(states)
    cell.wait(lambda: len(states) > seen and rests(), "the arm to rest")
    return tuple(states[-1].position)
