"""The paper's two-point problem: guesses for the shared minimiser, and the least action that clears the obstacles."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from ep_planner._jit import Floats
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.flow import BoundPotential, Dynamics
from ep_planner.geometry.product import Factor, Space
from ep_planner.reduction.action import Action, untimed
from ep_planner.reduction.avoidance import AvoidancePotential, distances
from ep_planner.reduction.minimiser import Descent, Progress, Settings, Status
from ep_planner.reduction.spline import Grid, make_grid

BATCHES, BATCH = 150, 20  # of the minimiser's iterations
TOLERANCE = 1e-13  # of the action: a little above what rounding lets the line search see
SLIGHT_BEND = 0.01  # an exactly symmetric guess would stay on top of its obstacle
WIDE_BEND = 1.5  # reaches
MOST_WINDINGS = 16
CLEARANCE_RESOLUTION = 1e-3  # of an obstacle's reach


def minimise(
    dynamics: Dynamics,
    field: BoundPotential,
    guess: Floats,
    longest_step: float = 0.5,
    tolerance: float = TOLERANCE,
    check: Callable[[], None] = lambda: None,
) -> tuple[Floats, float] | None:
    """The evenly timed path of least discrete action near `guess`, and that action; None if it does not converge.

    `tolerance` is relative to the action. `check` is called between batches of iterations, and may raise.
    """
    duration = dynamics.duration
    grid = _even_grid(len(guess))
    weights = np.array([1.0 / duration]), dynamics.sign * duration
    action = Action(dynamics.space, grid, dynamics.inertia, *weights, untimed())

    def begin(points: Floats) -> Descent:
        descent = Descent(action, field.potential, field.data, points)
        descent.run(Settings(0, 0.0))
        return descent

    descent = begin(guess)
    for _ in range(BATCHES):
        check()
        scale, before = _size(descent.progress), descent.points
        progress = descent.run(Settings(BATCH, tolerance * scale, longest_step))
        if progress.status == Status.STALLED:  # at a kink of V, or in rounding: enough, if little is left to gain
            progress = descent.run(Settings(1, math.sqrt(tolerance) * scale, longest_step))
        if progress.status == Status.STALLED or not math.isfinite(progress.action):
            break
        if progress.status == Status.CONVERGED and scale <= 4.0 * _size(progress):
            return descent.points, progress.action
        # The minimiser's model takes the group as flat, so it creeps where curvature makes a valley shallow.
        stride = apply(dynamics.space, Operation.DIFFERENCE, before, descent.points)
        while 0.0 < np.abs(stride).max() < longest_step:
            further = begin(apply(dynamics.space, Operation.INTEGRATE, descent.points, stride))
            if not further.progress.action < descent.progress.action:
                break
            descent, stride = further, 2.0 * stride
    return None


@lru_cache(maxsize=256)
def _even_grid(points: int) -> Grid:
    return make_grid(np.linspace(0.0, 1.0, points), degree=1)


def _size(progress: Progress) -> float:
    return abs(progress.action - progress.potential) + abs(progress.potential) + 1e-12


def guesses(space: Space, avoidance: AvoidancePotential, start: Floats, goal: Floats, steps: int) -> Iterator[Floats]:
    """The direct path, slightly bent; and if it meets an obstacle, paths round it and the other way round circles."""
    phases = np.linspace(0.0, 1.0, steps + 1)
    for n, step in enumerate(_windings(space, apply(space, Operation.DIFFERENCE, start, goal))):
        direct = apply(space, Operation.INTEGRATE, start, phases[:, None] * step)
        askew = np.random.default_rng(0).normal(size=space.nv)
        yield _bent(space, direct, steps // 2, SLIGHT_BEND * askew / np.linalg.norm(askew))
        depth = avoidance.shapes[:, 2] - distances(space, avoidance, direct)
        met = np.flatnonzero((depth > 0.0).any(axis=0))
        if n == 0 and len(met) == 0:
            return
        for b in met:
            deepest = int(np.clip(np.argmax(depth[:, b]), 1, steps - 1))
            for side in _sides(step, avoidance.masks[b], avoidance.vertical):
                yield _bent(space, direct, deepest, WIDE_BEND * avoidance.shapes[b, 2] * side)


def _windings(space: Space, step: Floats) -> Iterator[Floats]:
    """`step`, then steps to the same end that take more and more of the circles the long way."""
    circles = space.curved[space.curved[:, 0] == Factor.SO2, 2]
    choices = (list(chosen) for n in range(len(circles) + 1) for chosen in itertools.combinations(circles, n))
    for chosen in itertools.islice(choices, MOST_WINDINGS):
        other = step.copy()
        other[chosen] -= np.copysign(math.tau, step[chosen])
        yield other


def _sides(step: Floats, mask: Floats, vertical: Floats) -> Floats:
    """Unit directions both ways along each axis that is across the path, and that the obstacle's distance counts."""
    along = np.vstack([step * mask, np.diag(1.0 - mask), vertical])
    across = np.linalg.svd(along)[2][np.linalg.matrix_rank(along) :]
    return np.vstack([across, -across])


def _bent(space: Space, path: Floats, peak: int, offset: Floats) -> Floats:
    share = np.interp(np.arange(len(path)), [0, peak, len(path) - 1], [0.0, 1.0, 0.0])
    return apply(space, Operation.INTEGRATE, path, np.sin(0.5 * math.pi * share)[:, None] * offset)


def least_distances(space: Space, avoidance: AvoidancePotential, path: Floats) -> Floats:
    """The least distance to each obstacle's centre, between the points too, where they are joined by `interpolate`.

    The truth is lower by at most CLEARANCE_RESOLUTION of the reach: a step is halved until it cannot hide more.
    """
    resolution = CLEARANCE_RESOLUTION * avoidance.shapes[:, 2]
    apart = distances(space, avoidance, path)
    least, starts, first, last = apart.min(axis=0), path[:-1], apart[:-1], apart[1:]
    steps = apply(space, Operation.DIFFERENCE, starts, path[1:])
    # Where a turn carries a translation, |Log α| can change faster than the path moves, and more so far away.
    is_screw = np.isin(space.curved[:, 0], (Factor.SE2, Factor.SE3)).any()
    while len(steps) > 0:
        rate = 2.0 + 0.5 * np.maximum(first, last) if is_screw else 1.0
        bound = 0.5 * (first + last - rate * np.sqrt(steps**2 @ avoidance.masks.T))
        doubt = (bound < least - resolution).any(axis=1)
        starts, steps, first, last = starts[doubt], 0.5 * steps[doubt], first[doubt], last[doubt]
        middles = apply(space, Operation.INTEGRATE, starts, steps)
        apart = distances(space, avoidance, middles)
        least = np.minimum(least, apart.min(axis=0, initial=math.inf))
        starts, steps = np.vstack([starts, middles]), np.vstack([steps, steps])
        first, last = np.vstack([first, apart]), np.vstack([apart, last])
    return least
