"""First guesses for one segment: a grid, control points on it, and a duration."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, brief, brief_allocating
from ep_planner._jit.simd import LANES
from ep_planner.geometry.product import Space, integrate
from ep_planner.planning.optimiser.grids import choose_grid
from ep_planner.planning.problem.duration import least_duration
from ep_planner.planning.problem.section import Section, TimedCurve
from ep_planner.planning.seeds.seed import OptimiserSettings, Seed
from ep_planner.planning.timing.spline import path_lengths
from ep_planner.reduction.kinetic import take_rates
from ep_planner.reduction.spline import Grid, control_phases, take_steps
from ep_planner.trajectory.knots import Knots, resample

LEISURE = 1.2  # a guess takes this many times its least duration, which leaves room inside the limits
CORNERING = 0.7  # share of the duration in which a guess with corners keeps its limits; the corners soon open out
RELAXED = 1.1  # likewise, of an earlier curve's duration


class Guess(NamedTuple):
    grid: Grid
    points: Floats
    duration: float  # s
    length: float  # rad


def first_guess(section: Section, seed: Seed, slowing: float) -> Guess:
    if isinstance(seed.shape, TimedCurve):
        return _like(
            section, seed.shape.knots, seed.shape.knots.q[-1] if seed.end is None else seed.end, seed.settings, slowing
        )
    return _along_path(section, seed.shape, seed.settings, slowing)


def _along_path(section: Section, path: Floats, settings: OptimiserSettings, slowing: float) -> Guess:
    """Easing along a polyline, `slowing` times as slowly as the limits on rates ask."""
    space, limits = section.group.space, section.needs.rate_limits
    steps, along = path_lengths(space, path)
    travel = steps[0] if len(steps) == 1 and not section.group.bases else section.group.magnitudes(steps).sum(axis=0)
    duration, length = least_duration(travel, limits), float(along[-1])
    for rates in section.moving_rates():
        braking = float((np.abs(rates) / limits[1:]).sum(axis=0).max())
        duration, length = duration + 1.5 * braking, length + braking * float(np.linalg.norm(rates[0]))
    duration *= slowing
    grid = choose_grid(limits, duration, settings.spans, settings.samples)
    points = np.empty((len(grid.breaks) + 2, space.nq))
    spread_points(space, grid, path, steps, along, np.empty(space.nv), points)
    duration *= LEISURE
    if len(path) > 2:
        duration = max(duration, CORNERING * _least_duration_of(space, grid, points, limits))
    return Guess(grid, points, duration, length)


@brief_allocating
def _least_duration_of(space: Space, grid: Grid, points: Floats, limits: Floats) -> float:
    """In which a cubic's control points keep the limits on velocity and acceleration."""
    steps = np.zeros((len(points) - 1, (space.nv + LANES - 1) // LANES * LANES))
    rates, least = np.zeros((grid.degree, *steps.shape)), 0.0
    take_steps(space, points, steps)
    take_rates(grid, steps, rates)
    for i in range(len(steps)):
        for v in range(space.nv):
            least = max(least, abs(rates[0, i, v]) / limits[0, v], math.sqrt(abs(rates[1, i, v]) / limits[1, v]))
    return least


def _like(section: Section, earlier: Knots, end: Floats, settings: OptimiserSettings, slowing: float) -> Guess:
    """Following an earlier curve, `slowing` times as slowly."""
    space, duration = section.group.space, float(earlier.times[-1])
    grid = choose_grid(section.needs.rate_limits, slowing * duration, settings.spans, settings.samples)
    points = resample(space, earlier, np.maximum(duration * control_phases(grid), earlier.times[0])).q
    points[:3], points[-3:] = section.start.q, end
    return Guess(grid, points, RELAXED * slowing * duration, float(path_lengths(space, points)[1][-1]))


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
