"""One segment, by the Euler-Poincaré minimiser: a B-spline whose spans keep their shares of the duration."""

import math
from functools import lru_cache

import numpy as np

from ep_planner._jit import Floats, brief_allocating
from ep_planner.geometry.product import Space
from ep_planner.planning.certificate.base_motion import group_bounds
from ep_planner.planning.constraints.pose import NO_POSE_CONSTRAINTS
from ep_planner.planning.costs.potential import add_potential_terms
from ep_planner.planning.costs.section_costs import SectionCosts, add_no_terms, compiled
from ep_planner.planning.costs.torque import add_torque_terms
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.solutions import IkSolutions
from ep_planner.planning.optimiser.base import RANGE_INSET, Aim, Optimiser
from ep_planner.planning.optimiser.grids import lead_of, tail_of
from ep_planner.planning.optimiser.guess import Guess, first_guess
from ep_planner.planning.problem.duration import SHORTEST_DURATION, refuse_endless
from ep_planner.planning.problem.section import Section, TimedCurve
from ep_planner.planning.seeds.seed import Seed
from ep_planner.planning.timing.retiming import retimed_spline, tool_speed_ratios
from ep_planner.planning.timing.spline import spline_knots
from ep_planner.reduction.action import Action
from ep_planner.reduction.minimiser import Descent, Progress, Settings, Status
from ep_planner.reduction.rates import NO_LEAD, Timing
from ep_planner.reduction.states import NO_STATES, make_states
from ep_planner.robot.joint_group import clip_rows
from ep_planner.trajectory.knots import scaled_times

KINETIC_WEIGHT = 0.3  # of ∫|ξ|² over the path's squared length, against log T: it buys a short path with a little time
SMOOTHING_WEIGHT = 2e-3  # likewise, of ∫|ξ'|²
ENERGY_METRIC = 0.1  # of KINETIC_WEIGHT, that stays beside the robot's own metric: a wrist weighs next to nothing
LAST_BARRIER = 3e-4
TOLERANCE = 4e-3  # of the action, so roughly a share of the duration
TRIAL_ITERATIONS = 3
CAUGHT = 30  # times the settings' `stuck`
LODGED = 20  # likewise, after half the iterations: a sampled seed then does better
SLIGHT_SHIFT = 0.015  # rad or m by which a free end may be moved onto its goal, with no further descent
START_ROOM = 1.05  # times a joint's speed at the start, below which the tool's cap does not lower its limit
BATCH_CHECKS = 250_000  # pairs at samples, between looks at the clock
NEAR_PAIRS, FAR_PAIRS = 100, 10  # about so many of all are near, and so many of the others take as long as one
MESH_CHECKS = 30  # what one counts for among meshes and clouds


class FixedKnotOptimiser(Optimiser):
    _tolerance = TOLERANCE

    def __init__(self, section: Section, seed: Seed, aim: Aim, guess: Guess | None = None) -> None:
        super().__init__(section, seed, aim)
        self._guess = guess = guess or first_guess(section, seed, aim.slowing)
        self._free_region = section.waypoints[0].region if self.settings.hopeful else None
        goal = self._free_region.constraints if self._free_region else NO_POSE_CONSTRAINTS
        self.costs = costs = SectionCosts(section, guess.length, aim.duration, aim.energy, goal)
        if self.settings.hopeful:
            costs.leave_out_neighbours()
        states = make_states(section.group.space, guess.grid) if costs.has_torque else NO_STATES
        potential = compiled(add_potential_terms, costs.potential)
        torque = compiled(add_torque_terms if costs.has_torque else add_no_terms, costs.torque)
        duration, barrier = aim.duration or guess.duration, self.settings.barrier
        self._descent = Descent(
            self._action(), potential, costs.potential, guess.points, duration, barrier, states, torque, costs.torque
        )
        checks = self.settings.samples * (NEAR_PAIRS + len(section.collision.world.pairs) // FAR_PAIRS)
        is_costly = section.collision.model.has_meshes or costs.has_torque
        self._batch = 1 + BATCH_CHECKS // (checks * (MESH_CHECKS if is_costly else 1))  # iterations

    @property
    def duration(self) -> float:
        """A free end may come to lie on the start, and then the descent's own duration falls without limit."""
        duration = self._descent.progress.duration
        return duration if self.is_rigid else max(duration, SHORTEST_DURATION)

    @property
    def iterations(self) -> int:
        return self._descent.progress.iterations

    def potential(self) -> float:
        progress = self._descent.progress
        return (progress if progress.iterations else self._descent.run(self._for(0))).potential

    def optimise(self, deadline: Deadline) -> bool:
        if self.section.collision.model.has_meshes and self.settings.hopeful and self._is_caught(deadline):
            return False
        progress = self._descend(self.settings.iterations, deadline)
        if progress.status == Status.LODGED:
            return False
        if self._descent.action.free_end:
            if (shift := self._settle_end()) is None:
                return False
            if shift > SLIGHT_SHIFT or self.is_rigid or progress.status == Status.RUNNING:
                progress = self._descend(self.settings.iterations, deadline)
        return math.isfinite(progress.action)

    def timed(self) -> TimedCurve:
        section, points = self.section, self._descent.points
        times = scaled_times(self._guess.grid.breaks, self.duration)
        clip_rows(points, section.needs.position_limits)
        if self.is_rigid:
            knots = spline_knots(section.group.space, points, times, section.start.rates, section.ending)
        else:
            knots = retimed_spline(section.needs, points, times)
        return TimedCurve(knots, knots.times[-1:])

    def held_for(self, duration: float, from_seed: bool) -> "FixedKnotOptimiser":
        guess = self._guess if from_seed else self._guess._replace(points=self._descent.points)
        return type(self)(self.section, self.seed, self.aim._replace(duration=duration), guess)

    def within_tool_cap(self, deadline: Deadline) -> Optimiser:
        section, needs = self.section, self.section.needs
        if needs.tool.cap is None:
            return self
        knots = spline_knots(
            section.group.space,
            self._descent.points,
            self._guess.grid.breaks * self.duration,
            section.start.rates,
            section.ending,
        )
        bounds = group_bounds(section.group, knots)
        if not (excess := float(tool_speed_ratios(needs, knots, bounds).max())) > 1:
            return self
        refuse_endless(excess * self.duration)
        limits = needs.rate_limits.copy()
        limits[0] *= (bounds.rates[0] / limits[0]).max() / excess
        limits[0] = np.clip(limits[0], START_ROOM * np.abs(knots.v[[0, -1]]).max(axis=0), needs.rate_limits[0])
        guess = self._guess._replace(duration=excess * self._guess.duration)
        slower = type(self)(section, self.seed, self.aim._replace(limits=limits), guess)
        slower.optimise(deadline)
        return slower

    def _lower_limits(self, factor: float) -> None:
        self.limits *= factor

    def _action(self) -> Action:
        section, guess, space = self.section, self._guess, self.section.group.space
        ranges = _control_ranges(space, section.needs.position_limits, section.held)
        timing = Timing(
            self.limits,
            ranges[0],
            ranges[1],
            lead_of(guess.grid.breaks, section.start.rates) if section.starts_moving else NO_LEAD,
            self.aim.duration is not None,
            tail_of(guess.grid.breaks, section.ending),
        )
        per_square = 1 / max(guess.length, 1e-3) ** 2
        weights = np.array([KINETIC_WEIGHT * per_square, SMOOTHING_WEIGHT * per_square, 0.0])
        if self.aim.energy and self.aim.energy.torque:
            weights[0] *= ENERGY_METRIC
        return Action(
            space,
            guess.grid,
            _identity(space.nv),
            weights,
            self.settings.stiffness,
            timing,
            self._free_region is not None,
        )

    def _for(self, iterations: int) -> Settings:
        settings = self.settings
        patience = settings.iterations // 2 if settings.hopeful and not self.is_rigid else 0
        lodged = LODGED * settings.stuck
        return Settings(iterations, self._tolerance, settings.longest_step, LAST_BARRIER, patience, lodged)

    def _is_caught(self, deadline: Deadline) -> bool:
        """Whether a few iterations leave the curve deep in a surface, which has no inside to push it out."""
        return self._descend(TRIAL_ITERATIONS, deadline).potential > CAUGHT * self.settings.stuck

    def _descend(self, iterations: int, deadline: Deadline) -> Progress:
        descent, enough = self._descent, self.iterations + iterations
        while True:
            deadline.check()
            progress = descent.run(self._for(min(self._batch, enough - descent.progress.iterations)))
            if progress.status != Status.RUNNING or progress.iterations >= enough:
                return progress

    def _settle_end(self) -> float | None:
        """Bring a free end exactly onto its goal, easing the control points before it along, and pin it.

        Returns the furthest that any of its coordinates moved; None if it found no solution.
        """
        assert self._free_region
        section, points = self.section, self._descent.points
        if (end := IkSolutions(section.problem, self._free_region, section.start.q).settle(points[-1])) is None:
            return None
        shift = section.group.steps_between(points[-1], end)
        points[3:-3], points[-3:] = section.group.moved(points[3:-3], _easing(len(points)) * shift), end
        self._descent.pin_end(points)
        return float(max(map(abs, shift.tolist())))


_identity = lru_cache(maxsize=16)(np.eye)


@lru_cache(maxsize=16)
def _easing(points: int) -> Floats:
    """(points - 6, 1) the share of a shift of the end that each free control point takes."""
    shares = np.linspace(0.0, 1.0, points - 4)[1:-1, None]
    return np.asarray(shares**2 * (3 - 2 * shares))


@brief_allocating
def _control_ranges(space: Space, span: Floats, held: Floats) -> Floats:
    """(2, nv) for the control points: a little inside a (2, nq) `span`, but around the configurations in `held`."""
    ranges = np.empty((2, space.nv))
    for v in range(space.nv):
        ranges[0, v], ranges[1, v] = -math.inf, math.inf
    for line in range(len(space.line_q)):
        i, v = space.line_q[line], space.line_v[line]
        inset = RANGE_INSET * min(span[1, i] - span[0, i], 1.0)
        ranges[0, v], ranges[1, v] = span[0, i] + inset, span[1, i] - inset
        for q in held:
            ranges[0, v], ranges[1, v] = min(ranges[0, v], q[i]), max(ranges[1, v], q[i])
    return ranges
