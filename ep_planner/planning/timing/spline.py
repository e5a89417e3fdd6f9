"""From a B-spline's control points to a trajectory's timed points."""

import math

import numpy as np

from ep_planner._jit import Floats, brief, brief_allocating, inline
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.product import Space, integrate
from ep_planner.reduction.spline import take_steps
from ep_planner.trajectory.knots import Knots


@brief_allocating
def path_lengths(space: Space, path: Floats) -> tuple[Floats, Floats]:
    """A polyline's steps, and the distance along it to each point."""
    steps, along = np.empty((len(path) - 1, space.nv)), np.zeros(len(path))
    take_steps(space, path, steps)
    for k in range(len(steps)):
        squares = 0.0
        for v in range(space.nv):
            squares += steps[k, v] ** 2
        along[k + 1] = along[k] + math.sqrt(squares)
    return steps, along


def spline_knots(space: Space, points: Floats, times: Floats, rates: Floats, ending: Floats | None = None) -> Knots:
    """The cubic at its breaks, which fall at `times`. It starts with `rates`, and ends with `ending` or at rest."""
    count, points = len(times), points.copy()
    knots = Knots(times, np.empty((count, space.nq)), np.zeros((count, space.nv)), np.zeros((count, space.nv)))
    if ending is not None:
        knots.v[-1], knots.a[-1] = ending
        first, second = times[-1] - times[-2], times[-1] - times[-3]
        for i, step in (
            (2, -first / 3 * ending[0]),
            (3, first * second / 6 * ending[1] - (first + second) / 3 * ending[0]),
        ):
            points[-i] = apply(space, Operation.INTEGRATE, points[-1], step)
    _fill_knots(space, points, rates, np.empty((len(points) - 1, space.nv)), np.empty(space.nv), knots)
    return knots


@inline
def _time(times: Floats, k: int) -> float:
    return times[min(max(k, 0), len(times) - 1)]


@inline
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
