"""Jerk-limited motions in closed form: along a straight line from rest to rest, and the quickest stop.

Every phase of constant jerk lasts a whole number of ticks, so that round-off cannot show between two points.
"""

import itertools
import math

import numpy as np

from ep_planner._jit import Bools, Floats
from ep_planner.trajectory.knots import Knots, whole_nanoseconds

TICK = 2e-4  # s
HEADROOM = np.array([[1 - 1e-6], [0.999]])  # of the limits on acceleration and jerk, in a stop
LINE_POINTS = 16  # at least, along a straight line


def s_curve_phases(distance: float, velocity: float, acceleration: float, jerk: float) -> tuple[float, float, float]:
    """The seconds of each jerk ramp, of each constant acceleration and of cruising, in the quickest move from rest."""
    ramp = min(acceleration / jerk, math.sqrt(velocity / jerk), (distance / (2 * jerk)) ** (1 / 3))
    if not ramp:
        return 0.0, 0.0, 0.0
    peak = jerk * ramp
    speeding = min(velocity / peak, math.sqrt(ramp**2 / 4 + distance / peak) - ramp / 2)  # one ramp, and the constant
    return ramp, max(speeding - ramp, 0.0), max(distance / (peak * speeding) - speeding - ramp, 0.0)


def quickest_duration(travel: Floats, limits: Floats) -> float:
    """The least time in which every coordinate can make its `travel` (nv,) from rest to rest, within (3, nv) limits."""
    phases = (s_curve_phases(*joint) for joint in zip(np.abs(travel).tolist(), *limits.tolist(), strict=True))
    return max(4 * ramp + 2 * constant + cruise for ramp, constant, cruise in phases)


def straight_line(travel: Floats, limits: Floats) -> Knots:
    """The quickest move by `travel` (nv,) in which all coordinates keep in step. Its positions are offsets."""
    velocity, acceleration, jerk = (1 / (np.abs(travel) / limits).max(axis=1)).tolist()
    ramp, constant, cruise = (math.ceil(t / TICK) for t in s_curve_phases(1.0, velocity, acceleration, jerk))
    corners = np.cumsum([0, ramp, constant, ramp, cruise, ramp, constant, ramp])
    phases = itertools.pairwise(corners.tolist())
    ticks = np.concatenate([np.linspace(t0, t1, 2 + LINE_POINTS * (t1 - t0) // corners[-1]) for t0, t1 in phases])
    ticks = np.unique(ticks.round())
    a = np.interp(ticks, corners, [0, 1, 1, 0, 0, -1, -1, 0])[:, None]
    times, share, v, a = _integrated(ticks * TICK, np.zeros(1), a)
    return Knots(times, *(x / share[-1] * travel for x in (share, v, a)))


def quickest_stop(rates: Floats, limits: Floats, shortest: Bools) -> Knots:
    """Each coordinate's own stop from a velocity and an acceleration (2, nv). Its positions are offsets.

    Args:
        shortest: (nv,) those that brake at their hardest until they turn back, which overshoots the least.
    """
    joints = zip(*rates.tolist(), *(HEADROOM * limits[1:]).tolist(), strict=True)
    profiles = [(_shortest_stop if hard else _stop)(*joint) for hard, joint in zip(shortest, joints, strict=True)]
    ticks = np.unique(np.concatenate([corners for corners, _ in profiles]))
    a = np.column_stack([np.interp(ticks, *profile) for profile in profiles])
    return _integrated(ticks * TICK, rates[0], a)


def _stop(v: float, a: float, most: float, jerk: float) -> tuple[Floats, list[float]]:
    """The ticks at which one coordinate's jerk changes in its quickest stop, and its accelerations there."""
    if not (v or a):
        return np.zeros(1), [0.0]
    sign = math.copysign(1.0, v + a * abs(a) / (2 * jerk))  # of the speed that is left once `a` is ramped away
    v, a = sign * v, sign * a
    peak = min(max(most, -a), math.sqrt(max(jerk * v + a * a / 2, 0.0))) or TICK * jerk
    ramp, release = (max(math.ceil(change / jerk / TICK), 1) for change in (a + peak, peak))
    hold = max(math.ceil((v / TICK + (a - peak) * ramp / 2) / peak - release / 2), 0)
    peak = (v / TICK + a * ramp / 2) / (ramp / 2 + hold + release / 2)  # what stops it exactly in those ticks
    return np.cumsum([0, ramp, hold, release]), [sign * a, -sign * peak, -sign * peak, 0.0]


def _shortest_stop(v: float, a: float, most: float, jerk: float) -> tuple[Floats, list[float]]:
    """The same, braking at its hardest until it turns back."""
    sign = math.copysign(1.0, v or a)
    v, a = sign * v, sign * a
    peak = min(max(most, -a), math.sqrt(2 * jerk * v + a * a))
    if not peak:
        return np.zeros(1), [0.0]
    ramp = math.floor((a + peak) / jerk / TICK)  # at full jerk, and then one tick for what is left
    nearly = a - jerk * ramp * TICK
    left = v + TICK * ((a + nearly) * ramp + nearly - peak) / 2
    hold = max(math.ceil(left / peak / TICK), 0)
    corners, accelerations = _stop(sign * (left - peak * hold * TICK), -sign * peak, most, jerk)
    return np.r_[0, ramp, ramp + 1, ramp + 1 + hold + corners], [sign * a, sign * nearly, -sign * peak, *accelerations]


def _integrated(times: Floats, first_velocity: Floats, a: Floats) -> Knots:
    """The motion whose acceleration is linear between these values, and which ends at rest."""
    h, origin = np.diff(times)[:, None], np.zeros_like(first_velocity)
    v = first_velocity + np.vstack([origin, np.cumsum(h * (a[:-1] + a[1:]) / 2, axis=0)])
    q = np.vstack([origin, np.cumsum(h * v[:-1] + h * h * (2 * a[:-1] + a[1:]) / 6, axis=0)])
    v[-1] = 0.0
    return Knots(whole_nanoseconds(times), q, v, a)
