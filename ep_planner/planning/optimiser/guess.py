"""First guesses for the minimiser: a grid, control points on it, and a duration."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, brief
from ep_planner.geometry.product import Space, integrate
from ep_planner.planning.optimiser.grids import choose_grid, grid_through
from ep_planner.planning.optimiser.settings import OptimiserSettings
from ep_planner.planning.problem import StartState
from ep_planner.planning.timing.duration import least_duration
from ep_planner.planning.timing.retiming import Vias
from ep_planner.planning.timing.spline import path_lengths
from ep_planner.reduction.spline import Grid, control_phases
from ep_planner.trajectory.trajectory import Trajectory

LEISURE = 1.5  # a guess takes this many times its least duration, which leaves room inside the limits
RELAXED = 1.1  # likewise, of an earlier trajectory's duration


class Guess(NamedTuple):
    grid: Grid
    points: Floats
    duration: float  # s
    length: float  # rad
    vias: Vias | None = None


def along_path(start: StartState, path: Floats, effort: OptimiserSettings, slowing: float = 1.0) -> Guess:
    """Easing along a polyline, `slowing` times as slowly as the limits on rates ask."""
    space = start.group.space
    steps, along = path_lengths(space, path)
    duration, length = least_duration(np.abs(steps).sum(axis=0), start.limits), float(along[-1])
    if start.rates.any():
        braking = float((np.abs(start.rates) / start.limits[1:]).sum(axis=0).max())
        duration, length = duration + 1.5 * braking, length + braking * float(np.linalg.norm(start.rates[0]))
    duration *= slowing
    grid = choose_grid(start.limits, duration, effort.segments, effort.samples)
    points = np.empty((len(grid.breaks) + 2, space.nq))
    spread_points(space, grid, path, steps, along, np.empty(space.nv), points)
    return Guess(grid, points, LEISURE * duration, length)


def like(
    start: StartState, earlier: Trajectory, goal: Floats, effort: OptimiserSettings, slowing: float = 1.0
) -> Guess:
    """Following an earlier trajectory, `slowing` times as slowly."""
    grid = choose_grid(start.limits, slowing * earlier.duration, effort.segments, effort.samples)
    points = earlier.sample(earlier.duration * control_phases(grid))[0]
    points[:3], points[-3:] = start.q, goal
    length = float(path_lengths(start.group.space, points)[1][-1])
    return Guess(grid, points, RELAXED * slowing * earlier.duration, length)


def through_stops(
    start: StartState, stopping: Trajectory, stops: Floats, effort: OptimiserSettings, slowing: float = 1.0
) -> Guess:
    """Following a trajectory that is at each via point, often at rest, at the times `stops`."""
    duration = stopping.duration
    grid, breaks, samples = grid_through(
        start.limits, slowing * duration, stops / duration, effort.segments, effort.samples
    )
    points = stopping.sample(duration * control_phases(grid))[0]
    points[:3], points[-3:] = stopping.positions[0], stopping.positions[-1]
    length = float(path_lengths(start.group.space, points)[1][-1])
    return Guess(grid, points, LEISURE * slowing * duration, length, Vias(stopping.sample(stops)[0], breaks, samples))


def slower(start: StartState, earlier: Trajectory, passes: Floats, effort: OptimiserSettings, slowing: float) -> Guess:
    """Following a trajectory to its own end, and through its via points at the times `passes`, if it has any."""
    if len(passes):
        return through_stops(start, earlier, passes, effort, slowing)
    return like(start, earlier, earlier.positions[-1], effort, slowing)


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
