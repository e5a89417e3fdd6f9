"""First guesses for the minimiser: a grid, control points on it, and a duration."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.planning import timing
from ep_planner.planning.effort import Effort
from ep_planner.planning.pacing import Vias
from ep_planner.planning.task import Start
from ep_planner.planning.trajectory import Trajectory
from ep_planner.reduction.spline import Grid, control_phases

LEISURE = 1.5  # a guess takes this many times its least duration, which leaves room inside the limits
RELAXED = 1.1  # likewise, of an earlier trajectory's duration


class Guess(NamedTuple):
    grid: Grid
    points: Floats
    duration: float  # s
    length: float  # rad
    vias: Vias | None = None


def along_path(start: Start, path: Floats, effort: Effort, slowing: float = 1.0) -> Guess:
    """Easing along a polyline, `slowing` times as slowly as the limits on rates ask."""
    space = start.group.space
    steps, along = timing.path_lengths(space, path)
    duration, length = timing.least_duration(np.abs(steps).sum(axis=0), start.limits), float(along[-1])
    if start.rates.any():
        braking = float((np.abs(start.rates) / start.limits[1:]).sum(axis=0).max())
        duration, length = duration + 1.5 * braking, length + braking * float(np.linalg.norm(start.rates[0]))
    duration *= slowing
    grid = timing.choose_grid(start.limits, duration, effort.segments, effort.samples)
    points = np.empty((len(grid.breaks) + 2, space.nq))
    timing.spread_points(space, grid, path, steps, along, np.empty(space.nv), points)
    return Guess(grid, points, LEISURE * duration, length)


def like(start: Start, earlier: Trajectory, goal: Floats, effort: Effort, slowing: float = 1.0) -> Guess:
    """Following an earlier trajectory, `slowing` times as slowly."""
    grid = timing.choose_grid(start.limits, slowing * earlier.duration, effort.segments, effort.samples)
    points = earlier.sample(earlier.duration * control_phases(grid))[0]
    points[:3], points[-3:] = start.q, goal
    length = float(timing.path_lengths(start.group.space, points)[1][-1])
    return Guess(grid, points, RELAXED * slowing * earlier.duration, length)


def through_stops(start: Start, stopping: Trajectory, stops: Floats, effort: Effort, slowing: float = 1.0) -> Guess:
    """Following a trajectory that is at each via point, often at rest, at the times `stops`."""
    duration = stopping.duration
    grid, breaks, samples = timing.grid_through(
        start.limits, slowing * duration, stops / duration, effort.segments, effort.samples
    )
    points = stopping.sample(duration * control_phases(grid))[0]
    points[:3], points[-3:] = stopping.positions[0], stopping.positions[-1]
    length = float(timing.path_lengths(start.group.space, points)[1][-1])
    return Guess(grid, points, LEISURE * slowing * duration, length, Vias(stopping.sample(stops)[0], breaks, samples))


def slower(start: Start, earlier: Trajectory, passes: Floats, effort: Effort, slowing: float) -> Guess:
    """Following a trajectory to its own end, and through its via points at the times `passes`, if it has any."""
    if len(passes):
        return through_stops(start, earlier, passes, effort, slowing)
    return like(start, earlier, earlier.positions[-1], effort, slowing)
