"""One segment of a group that has planar or floating joints, whose action is left-invariant on SE(2) and SE(3)."""

import math
from functools import cached_property

import numpy as np

from ep_planner._jit import Floats
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.optimiser.base import Aim
from ep_planner.planning.optimiser.fixed_knots import FixedKnotOptimiser
from ep_planner.planning.optimiser.grids import choose_grid
from ep_planner.planning.optimiser.guess import Guess, first_guess
from ep_planner.planning.problem.duration import least_duration
from ep_planner.planning.problem.section import Section, TimedCurve
from ep_planner.planning.seeds.seed import Seed
from ep_planner.planning.timing.retiming import factor_to_keep
from ep_planner.planning.timing.rolling import Quadrature, quadrature, rolled
from ep_planner.reduction.action import Action
from ep_planner.reduction.rigid_motion import RigidBodies, rigid_scratch
from ep_planner.reduction.spline import control_phases
from ep_planner.reduction.states import state_samples
from ep_planner.robot.bases import Base
from ep_planner.robot.batched_kinematics import BATCH_SIZE
from ep_planner.trajectory.knots import Knots

SPANS_IN_RISE = 2.0  # of the spline, in the time in which the base reaches its speed
CHORD = 0.12  # m or rad between two samples of the potential
MOST_GROWTH = 8  # times the spans and the samples of an arm's settings
# A differential drive's sideways inertia rises in stages. Each is twice the action of slipping at full speed.
SLIP_WEIGHTS = (1e1, 3e2, 1e4)
STAGE_ITERATIONS = 10
TOLERANCE = 1.5e-3  # finer than an arm's, since each step of a long way gains less
EASING = 0.5  # 1 would bring the first guess to rest at each corner
GREATEST_MISS = 1e-4  # m that the wheels may leave between the path's end and its goal


class MobileOptimiser(FixedKnotOptimiser):
    _tolerance = TOLERANCE

    def __init__(self, section: Section, seed: Seed, aim: Aim, guess: Guess | None = None) -> None:
        if guess is None:
            seed = _sized(section, seed)
            guess = _guess(section, seed, aim.slowing)
        self._rolled: Knots | None = None
        super().__init__(section, seed, aim, guess)

    def optimise(self, deadline: Deadline) -> bool:
        if not self.section.group.is_differential:
            return super().optimise(deadline)
        for weight in SLIP_WEIGHTS if not self.iterations else ():
            self._weigh_slip(weight)
            self._descend(STAGE_ITERATIONS, deadline)
        if not super().optimise(deadline):
            return False
        section, times = self.section, self._guess.grid.breaks * self.duration
        points = np.clip(self._descent.points, *section.needs.position_limits)
        self._rolled, miss = rolled(section.group, self._nodes, points, times, section.start.rates, self.limits)
        return miss <= GREATEST_MISS

    def timed(self) -> TimedCurve:
        if self._rolled is None:
            return super().timed()
        factor = 1.0 if self.is_rigid else factor_to_keep(self.section.needs, self._rolled)
        return TimedCurve(self._rolled, self._rolled.times[-1:]).scaled(self.section.group.space, factor)

    @cached_property
    def _nodes(self) -> Quadrature:
        return quadrature(self._guess.grid)

    def _lower_limits(self, factor: float) -> None:
        super()._lower_limits(factor)
        self._descent.action.timing.limits[:] *= factor

    def _action(self) -> Action:
        action, group = super()._action(), self.section.group
        metric, limits, inertias = action.metric.copy(), self.limits.copy(), np.zeros((len(group.bases), 6, 6))
        for base, whole, rest in zip(group.bases, self.section.problem.metrics, inertias, strict=True):
            metric[base.twist, base.twist] = even = _direction_free_part(base, whole)
            rest[: len(whole), : len(whole)] = action.kinetic_weights[0] * (whole - even)
        for _, v, size, _ in group.vectors:
            limits[:, v : v + size] = math.inf
        bodies = np.array([(base.q, base.v, base.twist.stop - base.v) for base in group.bases])
        _, weights, first, cumulative = state_samples(action.grid)
        places = weights, first, cumulative[:, :2].copy()
        rigid = RigidBodies(bodies, inertias, group.vectors[:, 1:3].copy(), self.limits, *places, *rigid_scratch())
        return action._replace(metric=metric, timing=action.timing._replace(limits=limits), rigid=rigid)

    def _weigh_slip(self, weight: float) -> None:
        rigid = self._descent.action.rigid
        assert rigid
        for base, inertia in zip(self.section.group.bases, rigid.inertias, strict=True):
            if base.is_differential:
                length = self.limits[0, base.v] * self.duration
                inertia[1, 1] = weight / length**2 + np.abs(inertia[1, ::2]).sum()


def _direction_free_part(base: Base, metric: Floats) -> Floats:
    """The greatest diagonal part, in the metric's proportions, that is the same for every direction of travel."""
    diagonal = metric.diagonal().copy()
    diagonal[: base.slides] = diagonal[: base.slides].min()
    return np.diag(diagonal * np.linalg.eigvalsh(metric / np.sqrt(np.outer(diagonal, diagonal)))[0])


def _sized(section: Section, seed: Seed) -> Seed:
    """With spans and samples enough for a way that is many times as long as an arm's."""
    group, limits, settings, shape = section.group, section.needs.rate_limits, seed.settings, seed.shape
    path = shape.knots.q if isinstance(shape, TimedCurve) else shape
    steps = group.steps_between(path[:-1], path[1:])
    duration = least_duration(group.magnitudes(steps).sum(axis=0), limits)
    rise = max(limits[0, base.v] / limits[1, base.v] for base in group.bases)
    spans = int(np.clip(SPANS_IN_RISE * duration / rise, settings.spans, MOST_GROWTH * settings.spans))
    chords = np.clip(np.linalg.norm(steps, axis=1).sum() / CHORD, settings.samples - 1, MOST_GROWTH * settings.samples)
    samples = 1 + (BATCH_SIZE - 1) * math.ceil(chords / (BATCH_SIZE - 1))
    settings = settings._replace(
        spans=spans, samples=samples, stiffness=settings.stiffness * samples / settings.samples
    )
    return seed._replace(settings=settings)


def _guess(section: Section, seed: Seed, slowing: float) -> Guess:
    """A differential drive eases along each leg of a polyline, so that it does not slip round the corners."""
    group, limits, path = section.group, section.needs.rate_limits, seed.shape
    if not group.is_differential or isinstance(path, TimedCurve) or section.starts_moving:
        return first_guess(section, seed, slowing)
    steps = group.steps_between(path[:-1], path[1:])
    seconds = np.array([least_duration(travel, limits) for travel in group.magnitudes(steps)])
    ends, duration = np.cumsum(seconds), float(seconds.sum())
    grid = choose_grid(limits, slowing * duration, seed.settings.spans, seed.settings.samples)
    times = duration * control_phases(grid)
    legs = np.minimum(np.searchsorted(ends, times), len(steps) - 1)
    u = 1 - (ends[legs] - times) / seconds[legs]
    points = group.moved(path[legs], (u + EASING * u * (1 - u) * (2 * u - 1))[:, None] * steps[legs])
    points[:3], points[-3:] = path[0], path[-1]
    return Guess(grid, points, slowing * duration, float(np.linalg.norm(steps, axis=1).sum()))
