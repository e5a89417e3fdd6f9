"""A trajectory's points as kernels read them, and the proven bounds of the quintics between them."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, brief, brief_allocating, by_reference, kernel
from ep_planner.geometry.product import Space
from ep_planner.trajectory.quintic import bound_quintics, fit_quintics, peak_rates, position_at, rates_at

RATE_ROUND_OFF = 1e-9  # relative


@by_reference
class Knots(NamedTuple):
    """A trajectory's points as kernels read them."""

    times: Floats
    q: Floats
    v: Floats
    a: Floats


@by_reference
class QuinticBounds(NamedTuple):
    """The quintics between knots, and the bounds that `quintic.bound_quintics` proves of them."""

    quintics: Floats
    ranges: Floats
    peaks: Floats
    rates: Floats  # (3, nv) over the whole trajectory


def bound(space: Space, knots: Knots) -> QuinticBounds:
    count, nq = len(knots.times) - 1, space.nq
    by_segment = np.zeros((count, nq, 6)), np.empty((count, nq, 2)), np.empty((count, nq, 4))
    bounds = QuinticBounds(*by_segment, np.zeros((3, space.nv)))
    _bound(space, knots, bounds)
    return bounds


@brief
def _bound(space: Space, knots: Knots, bounds: QuinticBounds) -> None:
    fit_quintics(space, knots.times, knots.q, knots.v, knots.a, bounds.quintics)
    bound_quintics(bounds.quintics, bounds.ranges, bounds.peaks)
    peak_rates(space, knots.times, bounds.peaks, bounds.rates)


@brief
def is_finite_and_increasing(knots: Knots) -> bool:
    """Whether all its numbers are finite, and its times increase from zero on."""
    is_sound = knots.times[0] >= 0.0 and math.isfinite(knots.times[-1])
    for k in range(1, len(knots.times)):
        is_sound &= knots.times[k] > knots.times[k - 1]
    for column in (knots.q, knots.v, knots.a):
        for i in range(column.size):
            is_sound &= math.isfinite(column.flat[i])
    return is_sound


def resample(space: Space, knots: Knots, times: Floats) -> Knots:
    """The same curve at other times, none before its first. From its last on, it is its last point."""
    out = Knots(times, np.empty((len(times), space.nq)), *np.empty((2, len(times), space.nv)))
    segments = np.minimum(np.searchsorted(knots.times, times, side="right"), len(knots.times) - 1) - 1
    sample_knots(space, knots, np.zeros((len(knots.times) - 1, space.nq, 6)), segments, out)
    ended = times >= knots.times[-1]
    out.q[ended], out.v[ended], out.a[ended] = knots.q[-1], knots.v[-1], knots.a[-1]
    return out


def whole_nanoseconds(seconds: Floats) -> Floats:
    return np.rint(seconds * 1e9) / 1e9


@brief_allocating
def scaled_times(seconds: Floats, factor: float) -> Floats:
    """`whole_nanoseconds` of a multiple of some times."""
    times = np.empty(len(seconds))
    for k in range(len(times)):
        times[k] = np.rint(seconds[k] * factor * 1e9) / 1e9
    return times


@kernel
def sample_knots(space: Space, knots: Knots, quintics: Floats, segments: Ints, out: Knots) -> None:
    fit_quintics(space, knots.times, knots.q, knots.v, knots.a, quintics)
    for i in range(len(segments)):
        k = segments[i]
        h = knots.times[k + 1] - knots.times[k]
        u = (out.times[i] - knots.times[k]) / h
        position_at(space, knots.q[k], quintics[k], u, out.q[i])
        rates_at(space, quintics[k], h, u, out.v[i], out.a[i])


def reached_range(space: Space, knots: Knots) -> Floats:
    """(2, nq) bounds below and above on each coordinate that lies on a line, over the whole curve."""
    reached = knots.q[:-1, :, None] + bound(space, knots).ranges
    return np.array([reached[:, :, 0].min(axis=0), reached[:, :, 1].max(axis=0)])
