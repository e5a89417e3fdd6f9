"""One start and one goal: turning a seed between them into a certified trajectory."""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode
from ep_planner.planning import timing
from ep_planner.planning.budget import Budget
from ep_planner.planning.certificate import Fault, certify
from ep_planner.planning.contacts import AT_GOAL, AT_START, GAIN, WANTED, Spheres
from ep_planner.planning.effort import Effort
from ep_planner.planning.guess import Guess, along_path, like, slower, through_stops
from ep_planner.planning.pacing import paced, slowed
from ep_planner.planning.postures import Postures
from ep_planner.planning.potential import NO_DEMANDS, ArmField, Costs, Demands, arm_potential, make_field
from ep_planner.planning.sampling import sample_path
from ep_planner.planning.stage import Stage
from ep_planner.planning.strain import NO_STRAIN, Strain
from ep_planner.planning.targets import require_constraints
from ep_planner.planning.task import Start
from ep_planner.planning.traffic import Crossings
from ep_planner.planning.trajectory import Knots, Trajectory
from ep_planner.reduction.action import Action
from ep_planner.reduction.bumps import Bumps
from ep_planner.reduction.minimiser import Descent, Progress, Settings, Status
from ep_planner.reduction.rates import Timing
from ep_planner.reduction.states import NO_STATES, make_states

KINETIC_WEIGHT = 0.4  # of ∫|ξ|² over the path's squared length, against log T: it buys a short path with a little time
SMOOTHING_WEIGHT = 3e-3  # likewise, of ∫|ξ'|²
GOAL_WEIGHT = 5.0  # of a goal's rules against the obstacles, where the end is free
FIRMNESS = 0.1  # m or rad: a path rule with a tighter bound weighs more than the obstacles, in proportion
LAST_BARRIER = 3e-4
TOLERANCE = 4e-3  # of the action, so roughly a share of the duration
TRIAL_ITERATIONS = 3
CAUGHT = 30  # times an effort's `stuck`
BATCH_SAMPLES = 400  # evaluations of the potential, between looks at the clock
SHALLOW = 0.02  # a potential's share of the action above which it is dear, so that a batch is a quarter of that
FADE = 0.07  # m of margin regained per rad of path, at phase² = 1
RANGE_INSET = 0.01  # of a joint's range, up to 0.01 rad: control points keep this far inside
MOVING_HEADROOM = 0.98  # of the limits, where the timing cannot be stretched afterwards
TRAFFIC_REPAIR = 4.0  # times the weight of moving obstacles, after a refusal
LEEWAY = 1.02  # times the least duration, for a motion that they leave alone
SLOWNESSES = (1.15, 1.45, 2.0, 3.0)  # likewise, tried in turn to get round them or to let them pass
SLIGHT_SLOWING = 1.02  # up to which a torque over its limit is left to the final timing
MOST_SLOWING = 100.0  # of a curve, for its torques
STRAIN_REPAIR = 4.0  # times the stiffness of the torque limits, after a refusal
THRIFTY_METRIC = 0.1  # of KINETIC_WEIGHT, that stays beside the robot's own metric: a wrist weighs next to nothing


class Thrift(NamedTuple):
    """The weights of the energy objective: see `strain`."""

    torque: float
    kinetic: float


class _TorqueMattersError(Exception):
    """A curve that was minimised without regard to torque is sound but for that."""

    def __init__(self, knots: Knots, slowing: float) -> None:
        self.knots, self.slowing = knots, slowing if slowing <= MOST_SLOWING else 1.0


class Leg:
    """Raises PlanningError if the goal, which messages call `name`, is in collision, overloaded or past a constraint.

    With `postures`, the minimiser may move the end to any other configuration that meets their target.

    Attributes:
        encounter: when a moving obstacle was in the way of the last curve that had no other fault.
    """

    def __init__(
        self,
        stage: Stage,
        start: Start,
        start_distances: Floats,
        goal: Floats,
        budget: Budget,
        name: str = "goal",
        postures: Postures | None = None,
    ) -> None:
        self.stage, self.start, self.budget, self.space = stage, start, budget, start.group.space
        self._postures = postures
        require_constraints(stage, start, goal, name)
        self.ends = np.array([start.q, goal])
        self.goal_distances = stage.end_distances(goal, name, ErrorCode.GOAL_IN_COLLISION)
        if start.loading:
            start.loading.require_held(goal, name)
        self._slowing: float | None = None  # of a guess, once torque has been found to matter
        self.distances = np.minimum(start_distances, self.goal_distances)
        self.travel = start.group.steps_between(start.q, goal)
        self.least_duration = timing.least_duration(self.travel, start.limits)
        self.model = stage.spheres(self.ends)
        self.moving = bool(start.rates.any())
        self.encounter: float | None = None
        self.stays = not self.moving and not self.travel.any()
        self._hull = np.minimum(start.q, goal), np.maximum(start.q, goal)
        self.span = start.within_corridor(self._widened(*start.group.soft))

    def _widened(self, lower: Floats, upper: Floats) -> Floats:
        return np.array([np.minimum(lower, self._hull[0]), np.maximum(upper, self._hull[1])])

    def stay(self) -> Trajectory | None:
        """The trajectory for a goal at which the arm already rests."""
        rest = np.zeros((2, self.space.nv))
        return self.accept(Knots(np.array([0, timing.SHORTEST_DURATION]), self.ends, rest, rest))[0]

    def field(self, length: float, demands: Demands = NO_DEMANDS, moving: bool = False) -> ArmField:
        """The potential's data, for a path of this length. It feels the obstacles that move only if told to."""
        model, crossings = self.model._replace(margins=self.model.margins.copy()), None
        if moving and self.stage.traffic:
            model, crossings = self.stage.traffic.steering(model, self.stage.options.margin)
        return self._field(model, self.stage.forbidden.bumps(self.ends), length, demands, crossings)

    def _field(
        self, model: Spheres, bumps: Bumps, length: float, demands: Demands, crossings: Crossings | None
    ) -> ArmField:
        if (rules := self.start.tool.rules).kinds.size:
            firmness = np.maximum(FIRMNESS / rules.bounds.min(axis=1), 1.0)
            demands = demands._replace(path=rules._replace(weights=rules.weights * firmness))
        return make_field(model, self.space, bumps, FADE * length, demands, crossings)

    def sample(self, seed: int, batches: int, margin: float) -> Floats | None:
        """A seed path from the sampling planner, whose spheres keep `margin` metres, besides the padding.

        It takes moving obstacles to stand where they were last in the way.
        """
        model = self.model._replace(margins=self.model.margins.copy())
        if self.stage.traffic and self.encounter is not None:
            model = self.stage.traffic.frozen(model, self.stage.options.margin, self.encounter, self.ends)
        model.margins[:, WANTED] += margin - self.stage.options.margin
        model.margins[:, AT_START : AT_GOAL + 1] += min(margin, 0.0) - 1e-3
        field = self._field(model, self.stage.forbidden.balls(self.ends), 0.0, NO_DEMANDS, None)
        around = np.clip(self.span, self._hull[0] - np.pi, self._hull[1] + np.pi)
        box = self.start.group.by_tangent(around - self.start.q, np.pi)
        costs = Costs(field, self._strain())
        return sample_path(costs, self.ends, self.span, box, seed, batches, self.stage.costly, self.budget)

    def solve(self, path: Floats, effort: Effort) -> Trajectory | None:
        """Minimise the action from a polyline between the ends, and certify the result."""
        return self._solve(along_path(self.start, path, effort, self._slowing or 1.0), effort)

    def solve_like(self, earlier: Trajectory, effort: Effort) -> Trajectory | None:
        """The same from an earlier trajectory between nearly the same ends, timing and all."""
        return self._solve(like(self.start, earlier, self.ends[1], effort), effort)

    def solve_through(self, stopping: Trajectory, stops: Floats, effort: Effort) -> Trajectory | None:
        """The same from a trajectory that rests at via points at the times `stops`. The result passes through them."""
        self.make_room_for(stopping)
        return self._solve(through_stops(self.start, stopping, stops, effort), effort)

    def solve_in(
        self, duration: float, quick: Trajectory, passes: Floats, effort: Effort, thrift: Thrift | None = None
    ) -> Trajectory | None:
        """The same in exactly `duration`, from a trajectory that is at its via points at the times `passes`."""
        guess = slower(self.start, quick, passes, effort, duration / quick.duration)
        try:
            return self._minimise(self._descent(guess, effort, duration, thrift), guess, effort)
        except _TorqueMattersError:
            self._slowing = 1.0
        return self._minimise(self._descent(guess, effort, duration), guess, effort)

    def make_room_for(self, trajectory: Trajectory) -> None:
        """Let curves pass the soft limits as far as this one, which has via points, does."""
        self._hull = trajectory.positions.min(axis=0), trajectory.positions.max(axis=0)
        self.span = self.start.within_corridor(self._widened(*self.start.group.soft))

    def _solve(self, guess: Guess, effort: Effort) -> Trajectory | None:
        """Torque costs the minimiser much time, and seldom matters: it enters only once it has been found to."""
        try:
            return self._quickest(guess, effort)
        except _TorqueMattersError as found:
            knots, self._slowing = found.knots, found.slowing
        curve = Trajectory(self.start.group.names, *knots, _space=self.space)
        passes = knots.times[guess.vias.breaks if guess.vias else []]
        return self._quickest(slower(self.start, curve, passes, effort, self._slowing), effort)

    def _quickest(self, guess: Guess, effort: Effort) -> Trajectory | None:
        """Where the obstacles are depends on the duration, so among moving ones it is held, and lengthened in steps."""
        if self.stage.traffic is None:
            return self._minimise(self._descent(guess, effort), guess, effort)
        alone, settings = self._descent(guess, effort), self._settings(guess, effort)
        quickest = self._run(alone, settings, effort.iterations)
        if not quickest.potential < effort.stuck:
            return None
        unhindered = self._descent(guess._replace(points=alone.points), effort, LEEWAY * quickest.duration)
        is_free = unhindered.run(settings._replace(iterations=0)).potential < SHALLOW
        slow = (self._descent(guess, effort, slowness * quickest.duration) for slowness in SLOWNESSES)
        descents = itertools.chain([unhindered] if is_free else [], slow)
        brief = effort._replace(iterations=effort.iterations // 2, repairs=1)
        evidence = self.budget.obstacle, self.budget.witness
        found = next(filter(None, (self._minimise(descent, guess, brief) for descent in descents)), None)
        if found or is_free or (unhindered.action.free_end and not self._settle_end(unhindered)):
            return found
        self.budget.obstacle, self.budget.witness = evidence  # curves forced aside break limits, which is not the cause
        return self._conclude(unhindered, guess, True)[0]

    def _settings(self, guess: Guess, effort: Effort) -> Settings:
        batch = 1 if self.stage.costly else max(1, BATCH_SAMPLES // len(guess.grid.samples.phases))
        return Settings(batch, TOLERANCE, effort.longest_step, LAST_BARRIER)

    def _minimise(self, descent: Descent, guess: Guess, effort: Effort) -> Trajectory | None:
        stage, settings = self.stage, self._settings(guess, effort)
        for repairs_left in range(effort.repairs, -1, -1):
            if stage.costly and effort.hopeful and guess.vias is None and self._is_caught(descent, settings, effort):
                return None
            progress = self._run(descent, settings, effort.iterations)
            if descent.action.free_end:
                if not self._settle_end(descent):
                    return None
                progress = self._run(descent, settings, effort.iterations)
            if not np.isfinite(progress.action):
                return None
            last = not (repairs_left and progress.potential < effort.stuck)
            trajectory, fault = self._conclude(descent, guess, last)
            if fault is None or last:
                return trajectory
            _repair(descent, fault)
        return None

    def _conclude(self, descent: Descent, guess: Guess, last: bool) -> tuple[Trajectory | None, Fault | None]:
        """Time and certify a descent's curve as it stands. Only the `last` may be slowed much for torque."""
        rigid, strained = self.moving or descent.action.timing.held, descent.data.strain is not NO_STRAIN
        points, times = np.clip(descent.points, *self.span), guess.grid.breaks * descent.progress.duration
        knots = paced(self.stage.world.tree, self.start, points, times, guess.vias, rigid)
        trajectory, fault = self.accept(knots, 1.0 if rigid else MOST_SLOWING if strained and last else SLIGHT_SLOWING)
        if fault and fault.code is ErrorCode.OVERLOADED and not strained:
            raise _TorqueMattersError(knots, fault.excess)
        return trajectory, fault

    def _is_caught(self, descent: Descent, settings: Settings, effort: Effort) -> bool:
        """Whether a few iterations leave the curve deep in a surface, which has no inside to push it out."""
        return self._run(descent, settings, TRIAL_ITERATIONS).potential > CAUGHT * effort.stuck

    def _run(self, descent: Descent, settings: Settings, iterations: int) -> Progress:
        enough = descent.progress.iterations + iterations
        while True:
            self.budget.check()
            deep = not descent.progress.potential < SHALLOW
            progress = descent.run(settings._replace(iterations=1 + settings.iterations // 4) if deep else settings)
            if progress.status != Status.RUNNING or progress.iterations >= enough:
                return progress

    def _settle_end(self, descent: Descent) -> bool:
        """Bring a free end exactly onto its target, easing the control points before it along, and pin it."""
        assert self._postures is not None
        points = descent.points
        if (end := self._postures.settle(points[-1])) is None:
            return False
        shares = np.linspace(0.0, 1.0, len(points) - 4)[1:-1, None]
        shifts = shares**2 * (3 - 2 * shares) * self.start.group.steps_between(points[-1], end)
        points[3:-3], points[-3:] = self.start.group.moved(points[3:-3], shifts), end
        descent.pin_end()
        return True

    def accept(self, knots: Knots, most_slowing: float = 1.0) -> tuple[Trajectory, None] | tuple[None, Fault]:
        """Certify a curve, which may be slowed by up to this factor for its torques."""
        start = self.start
        outcome = certify(
            self.stage, knots, start.limits, self.span, self.distances, self.budget, start.tool, start.loading
        )
        if isinstance(outcome, Fault):
            if outcome.code is ErrorCode.OVERLOADED and outcome.excess <= most_slowing:
                return self.accept(slowed(start.group, knots, outcome.excess * knots.times[-1]))
            self.budget.causes.add(outcome.code)
            if outcome.code is ErrorCode.PATH_BLOCKED:
                self.encounter = outcome.time
            if not self.budget.obstacle:
                self.budget.obstacle = f"on the first way tried, {outcome.message}"
                self.budget.witness = partial(outcome.error, self.stage, knots)
            return None, outcome
        return Trajectory(start.group.names, *knots, outcome, _space=self.space), None

    def _strain(self, thrift: Thrift | None = None) -> Strain:
        loading = self.start.loading
        return loading.strain(self.ends, *thrift or ()) if loading and (thrift or self._slowing) else NO_STRAIN

    def _descent(
        self, guess: Guess, effort: Effort, duration: float | None = None, thrift: Thrift | None = None
    ) -> Descent:
        """With a `duration`, that is held, and moving obstacles are felt."""
        start, demands, held = self.start, NO_DEMANDS, duration is not None
        inset = RANGE_INSET * np.minimum(self.span[1] - self.span[0], 1.0)
        lower, upper = start.group.by_tangent(self._widened(self.span[0] + inset, self.span[1] - inset), np.inf)
        limits = start.limits * (MOVING_HEADROOM if self.moving or held else 1.0)
        pace = Timing(limits, lower, upper, timing.lead_of(guess.grid.breaks, start.rates), held)
        weights = np.array([KINETIC_WEIGHT, SMOOTHING_WEIGHT, 0.0]) / max(guess.length, 1e-3) ** 2
        if thrift:
            weights[0] *= THRIFTY_METRIC
        if guess.vias:
            demands = demands._replace(via_samples=guess.vias.samples, via_q=guess.vias.q)
        elif self._postures and effort.hopeful:
            goal = self._postures.target.rules
            demands = demands._replace(goal=goal._replace(weights=goal.weights * GOAL_WEIGHT))
        free_end = demands.goal.kinds.size > 0
        action = Action(self.space, guess.grid, np.eye(self.space.nv), weights, effort.stiffness, pace, free_end)
        field = self.field(guess.length, demands, held)
        field.crossings.duration[0] = duration = duration or guess.duration
        if effort.hopeful:
            field.felt[np.flatnonzero(self.stage.neighbours())] = False
        costs = Costs(field, self._strain(thrift))
        states = NO_STATES if costs.strain is NO_STRAIN else make_states(self.space, guess.grid)
        return Descent(action, arm_potential(costs), costs, guess.points, duration, effort.barrier, states)


def _repair(descent: Descent, fault: Fault) -> None:
    """Ask more of what the certificate refused."""
    field, strain = descent.data
    if fault.pair >= 0 and not field.felt[fault.pair]:
        field.felt[:] = True
    elif fault.code is ErrorCode.PATH_BLOCKED:
        field.crossings.weight[0] *= TRAFFIC_REPAIR
    elif fault.pair >= 0:
        margins = field.model.margins[fault.pair]
        margins[WANTED] += 0.005
        margins[AT_START : AT_GOAL + 1] += 0.001
        margins[GAIN] *= 3
    elif fault.rule >= 0:
        field.demands.path.weights[fault.rule] *= 5
    elif fault.code is ErrorCode.OVERLOADED:
        strain.stiffness[:] *= STRAIN_REPAIR
    elif fault.code == ErrorCode.NO_PATH:  # a forbidden configuration
        field.bumps.shapes[:] *= 3.0, 1.0, 1.05
    else:
        descent.action.timing.limits[:] *= MOVING_HEADROOM / fault.excess
