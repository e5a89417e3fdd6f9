"""One start and one goal: turning a seed path between them into a certified trajectory."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode
from ep_planner.planning import timing
from ep_planner.planning.budget import Budget
from ep_planner.planning.certificate import Fault, certify
from ep_planner.planning.contacts import AT_GOAL, AT_START, GAIN, WANTED
from ep_planner.planning.potential import ArmField, arm_potential, make_field
from ep_planner.planning.sampling import sample_path
from ep_planner.planning.stage import Stage
from ep_planner.planning.task import Start
from ep_planner.planning.trajectory import Knots, Trajectory
from ep_planner.reduction.action import Action
from ep_planner.reduction.minimiser import Descent, Progress, Settings, Status
from ep_planner.reduction.rates import Timing


class Effort(NamedTuple):
    """How finely, and how far, one seed is minimised."""

    segments: int
    samples: int
    barrier: float  # μ at first
    stiffness: float  # of the potential at the end: action per m² over the whole phase
    longest_step: float  # rad
    iterations: int
    hopeful: bool  # whether to leave neighbouring links out of the potential until the certificate objects
    stuck: float  # the potential's share of the action above which a refused curve is past repair
    repairs: int  # further descents after the certificate refuses


KINETIC_WEIGHT = 0.4  # of ∫|ξ|² over the path's squared length, against log T: it buys a short path with a little time
SMOOTHING_WEIGHT = 3e-3  # likewise, of ∫|ξ'|²
LAST_BARRIER = 3e-4
TOLERANCE = 4e-3  # of the action, so roughly a share of the duration
BATCH = 16  # iterations between looks at the clock
FADE = 0.07  # m of margin regained per rad of path, at phase² = 1
RANGE_INSET = 0.01  # of a joint's range, up to 0.01 rad: control points keep this far inside
MOVING_HEADROOM = 0.98  # of the limits, for a moving start, whose timing cannot be stretched afterwards


class Leg:
    """Raises PlanningError if the goal is in collision."""

    def __init__(self, stage: Stage, start: Start, start_distances: Floats, goal: Floats, budget: Budget) -> None:
        self.stage, self.start, self.budget, self.space = stage, start, budget, start.group.space
        self.ends = np.array([start.q, goal])
        self.distances = np.minimum(start_distances, stage.end_distances(goal, "goal", ErrorCode.GOAL_IN_COLLISION))
        self.travel = timing.travel_between(self.space, start.q, goal)
        self.least_duration = timing.least_duration(self.travel, start.limits)
        self.model = stage.spheres(self.ends)
        self.moving = bool(start.rates.any())
        self._hull = np.minimum(start.q, goal), np.maximum(start.q, goal)
        self.span = self._widened(*start.group.soft)

    def _widened(self, lower: Floats, upper: Floats) -> Floats:
        return np.array([np.minimum(lower, self._hull[0]), np.maximum(upper, self._hull[1])])

    def _by_tangent(self, span: Floats, fill: float) -> Floats:
        """A (2, nq) range as (2, nv), with ±`fill` for rotations."""
        out = np.empty((2, self.space.nv))
        out[0], out[1] = -fill, fill
        out[:, self.space.line_v] = span[:, self.space.line_q]
        return out

    def stay(self) -> Trajectory | None:
        """The trajectory for a goal at which the arm already rests."""
        rest = np.zeros((2, self.space.nv))
        return self._accept(Knots(np.array([0, timing.SHORTEST_DURATION]), self.ends, rest, rest))[0]

    def sample(self, seed: int, batches: int, margin: float) -> Floats | None:
        """A seed path from the sampling planner, whose spheres keep `margin` metres, besides the padding."""
        margins = self.model.margins.copy()
        margins[:, WANTED] += margin - self.stage.options.margin
        margins[:, AT_START : AT_GOAL + 1] += min(margin, 0.0) - 1e-3
        around = np.clip(self.span, self._hull[0] - np.pi, self._hull[1] + np.pi)
        box = self._by_tangent(around - self.start.q, np.pi)
        model, balls = self.model._replace(margins=margins), self.stage.forbidden.balls(self.ends)
        return sample_path(self.space, model, balls, self.ends, box, seed, batches, self.budget)

    def field(self, length: float) -> ArmField:
        """The potential's data, for a path of this length."""
        model = self.model._replace(margins=self.model.margins.copy())
        return make_field(model, self.space, self.stage.forbidden.bumps(self.ends), FADE * length)

    def solve(self, path: Floats, effort: Effort) -> Trajectory | None:
        """Minimise the action from a polyline between the ends, and certify the result."""
        descent = self._descent(path, effort)
        settings = Settings(BATCH, TOLERANCE, effort.longest_step, LAST_BARRIER)
        for _ in range(1 + effort.repairs):
            progress = self._run(descent, settings, effort.iterations)
            breaks, start = descent.action.grid.breaks, self.start
            points = np.clip(descent.points, self.span[0], self.span[1])
            knots = timing.timed_knots(self.space, points, breaks, progress.duration, start.rates, start.limits)
            trajectory, fault = self._accept(knots)
            if fault is None or not progress.potential < effort.stuck:
                return trajectory
            self._repair(descent, fault)
        return None

    def _run(self, descent: Descent, settings: Settings, iterations: int) -> Progress:
        enough = descent.progress.iterations + iterations
        while True:
            self.budget.check()
            progress = descent.run(settings)
            if progress.status != Status.RUNNING or progress.iterations >= enough:
                return progress

    def _accept(self, knots: Knots) -> tuple[Trajectory, None] | tuple[None, Fault]:
        outcome = certify(self.stage, knots, self.start.limits, self.span, self.distances, self.budget)
        if isinstance(outcome, Fault):
            self.budget.obstacle = self.budget.obstacle or f"on the direct way, {outcome.message}"
            return None, outcome
        return Trajectory(self.start.group.names, *knots, outcome, _space=self.space), None

    def _repair(self, descent: Descent, fault: Fault) -> None:
        """Ask more of what the certificate refused."""
        if fault.pair < 0 and fault.code == ErrorCode.NO_PATH:  # a forbidden configuration
            descent.data.bumps.shapes[:] *= 3.0, 1.0, 1.05
            return
        if fault.pair < 0:
            descent.action.timing.limits[:] *= MOVING_HEADROOM**2
            return
        if not descent.data.felt[fault.pair]:
            descent.data.felt[:] = True
            return
        rule = descent.data.model.margins[fault.pair]
        rule[WANTED] += 0.005
        rule[AT_START : AT_GOAL + 1] += 0.001
        rule[GAIN] *= 3

    def _descent(self, path: Floats, effort: Effort) -> Descent:
        space, start = self.space, self.start
        steps, along = timing.path_lengths(space, path)
        duration = 1.5 * timing.least_duration(np.abs(steps).sum(axis=0), start.limits)
        length = float(along[-1])
        if self.moving:
            braking = float((np.abs(start.rates) / start.limits[1:]).sum(axis=0).max())
            duration, length = duration + 2 * braking, length + braking * float(np.linalg.norm(start.rates[0]))
        grid = timing.choose_grid(start.limits, duration / 1.4, effort.segments, effort.samples)
        points = np.empty((len(grid.breaks) + 2, space.nq))
        timing.spread_points(space, grid, path, steps, along, np.empty(space.nv), points)

        inset = RANGE_INSET * np.minimum(self.span[1] - self.span[0], 1.0)
        lower, upper = self._by_tangent(self._widened(self.span[0] + inset, self.span[1] - inset), np.inf)
        limits = start.limits * (MOVING_HEADROOM if self.moving else 1.0)
        weights = np.array([KINETIC_WEIGHT, SMOOTHING_WEIGHT, 0.0]) / max(length, 1e-3) ** 2
        rules = Timing(limits, lower, upper, timing.lead_of(grid.breaks, start.rates))
        action = Action(space, grid, np.eye(space.nv), weights, effort.stiffness, rules)
        field = self.field(length)
        if effort.hopeful:
            field.felt[self.stage.neighbours()] = False
        return Descent(action, arm_potential(field), field, points, duration, effort.barrier)
