"""From a path to control points, and from control points to a trajectory's timed points."""

import math
from functools import lru_cache

import numpy as np

from ep_planner._jit import Floats, Ints, brief, inner_inline
from ep_planner.geometry.product import Space, integrate
from ep_planner.planning.trajectory import Knots
from ep_planner.reduction.spline import Grid, make_grid, take_steps

SHORTEST_DURATION = 0.02  # s
SHORTEST_RAMP = 0.004  # of the duration


def least_duration(travel: Floats, limits: Floats) -> float:
    """A lower bound on the time for a rest-to-rest move by `travel` (nv,)."""
    return max(_least_duration(travel, limits), SHORTEST_DURATION)


@brief
def _least_duration(travel: Floats, limits: Floats) -> float:
    longest = 0.0
    for v in range(len(travel)):
        distance, speed, acceleration = abs(travel[v]), limits[0, v], limits[1, v]
        cruises = distance * acceleration > speed * speed
        time = distance / speed + speed / acceleration if cruises else 2.0 * math.sqrt(distance / acceleration)
        longest = max(longest, time, (32.0 * distance / limits[2, v]) ** (1.0 / 3.0))
    return longest


def choose_grid(limits: Floats, duration: float, segments: int, samples: int) -> Grid:
    """Even segments, but for short ones at each end in which the acceleration, and a quick velocity, ramp."""
    velocity, acceleration, _ = limits.tolist()
    speeding = max(v / a for v, a in zip(velocity, acceleration, strict=True)) / duration
    ramp = _ramp(limits, duration, 1 / segments)
    return _grid(segments, samples, round(2 * math.log2(ramp)), speeding < 1.5 / segments and ramp < 0.2 / segments)


def _ramp(limits: Floats, duration: float, longest: float) -> float:
    """The share of the duration in which jerk can build up any joint's acceleration."""
    ramp = max(min(a / j, math.sqrt(v / j)) for v, a, j in zip(*limits.tolist(), strict=True)) / duration
    return min(max(ramp, SHORTEST_RAMP), longest)


@lru_cache(maxsize=256)
def _grid(segments: int, samples: int, log_ramp: int, graded: bool) -> Grid:
    ramp = 2 ** (log_ramp / 2)
    lead = np.array([0, ramp, ramp + 0.3 / segments] if graded else [0, ramp])
    breaks = np.r_[lead[:-1], np.linspace(lead[-1], 1 - lead[-1], segments - 1), 1 - lead[-2::-1]]
    even = np.linspace(0, 1, samples)
    return _evenly_weighted(breaks, even + 0.06 * np.sin(2 * np.pi * even))  # denser mid-way, where the arm is fast


def _evenly_weighted(breaks: Floats, phases: Floats) -> Grid:
    """Neighbouring samples share the contacts of the chord between them, so they must weigh the same."""
    grid = make_grid(breaks, 3, phases)
    return grid._replace(samples=grid.samples._replace(weights=np.full(len(phases), 1 / len(phases))))


def grid_through(
    limits: Floats, duration: float, passes: Floats, segments: int, samples: int
) -> tuple[Grid, Ints, Ints]:
    """A grid with a break and a sample at each phase in `passes`, and their indices. The counts are per leg."""
    edges, legs = np.r_[0, passes, 1], np.arange(len(passes) + 2)
    breaks, phases = (np.interp(np.arange(legs[-1] * n + 1) / n, legs, edges) for n in (segments, samples - 1))
    first, last = _ramp(limits, duration, breaks[1] / 2), _ramp(limits, duration, (1 - breaks[-2]) / 2)
    grid = _evenly_weighted(np.r_[0, first, breaks[1:-1], 1 - last, 1], phases)
    return grid, 1 + segments * legs[1:-1], (samples - 1) * legs[1:-1]


def lead_of(breaks: Floats, rates: Floats) -> Floats:
    """`rates.Timing.lead` for a start velocity and acceleration (2, nv)."""
    first, second = breaks[1], breaks[2]
    weights = np.array([[0, 0], [first / 3, 0], [(first + second) / 3, first * second / 6]])
    return weights[:, :, None] * rates


def path_lengths(space: Space, path: Floats) -> tuple[Floats, Floats]:
    """A polyline's steps, and the distance along it to each point."""
    steps = np.empty((len(path) - 1, space.nv))
    take_steps(space, path, steps)
    return steps, np.concatenate([[0.0], np.sqrt((steps * steps).sum(axis=1)).cumsum()])


@brief
def spread_points(
    space: Space, grid: Grid, path: Floats, steps: Floats, along: Floats, tangent: Floats, out: Floats
) -> None:
    """Lay a cubic's control points along a polyline, easing in and out. `along` is the distance to each point."""
    pinned = grid.spans[0, 0] + grid.spans[0, 1]
    phase, k = 0.0, 0
    for i in range(len(out)):
        u = min(max((phase - pinned) / (1.0 - 2.0 * pinned), 0.0), 1.0)
        distance = along[-1] * u * u * (3.0 - 2.0 * u)
        while k < len(steps) - 1 and along[k + 1] <= distance:
            k += 1
        for v in range(space.nv):
            tangent[v] = steps[k, v] * (distance - along[k]) / max(along[k + 1] - along[k], 1e-300)
        integrate(space, path[k], tangent, out[i])
        for j in range(space.nq if i < 3 or i >= len(out) - 3 else 0):
            out[i, j] = path[0 if i < 3 else -1, j]
        phase += grid.spans[0, min(i, len(out) - 2)]


def spline_knots(space: Space, points: Floats, times: Floats, rates: Floats) -> Knots:
    """The cubic at its breaks, which fall at `times` rounded to nanoseconds. It starts with these `rates`."""
    count = len(times)
    knots = Knots(np.rint(times * 1e9) / 1e9, np.empty((count, space.nq)), *np.zeros((2, count, space.nv)))
    _fill_knots(space, points.copy(), rates, np.empty((len(points) - 1, space.nv)), np.empty(space.nv), knots)
    return knots


@inner_inline
def _time(times: Floats, k: int) -> float:
    return times[min(max(k, 0), len(times) - 1)]


@inner_inline
def _velocity_point(times: Floats, steps: Floats, i: int, v: int) -> float:
    return 3.0 * steps[i, v] / (_time(times, i + 1) - _time(times, i - 2))


@brief
def _fill_knots(space: Space, points: Floats, rates: Floats, steps: Floats, tangent: Floats, knots: Knots) -> None:
    """Evaluate the cubic whose knots are exactly `knots.times`. Moves `points` to keep the start's rates."""
    times, last = knots.times, len(knots.times) - 1
    for i in range(1, 3):
        for v in range(space.nv):
            tangent[v] = (times[i - 1] + times[i]) / 3.0 * rates[0, v] + times[i - 1] * times[i] / 6.0 * rates[1, v]
        integrate(space, points[0], tangent, points[i])
    take_steps(space, points, steps)
    for k in range(1, last):
        before, after = times[k] - times[k - 1], times[k + 1] - times[k]
        for v in range(space.nv):
            earlier = _velocity_point(times, steps, k, v)
            a = knots.a[k, v] = 2.0 * (_velocity_point(times, steps, k + 1, v) - earlier) / (before + after)
            knots.v[k, v] = earlier + 0.5 * a * before
            tangent[v] = knots.v[k, v] * (before - after) / 3.0 + a * before * after / 6.0
        integrate(space, points[k + 1], tangent, knots.q[k])
    for i in range(space.nq):
        knots.q[0, i], knots.q[last, i] = points[0, i], points[-1, i]
    for v in range(space.nv):
        knots.v[0, v], knots.a[0, v] = rates[0, v], rates[1, v]
