"""Minimising a leg's action from one guess, and repairing the curve until it is certified."""

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode
from ep_planner.planning.certificate.certify import Fault
from ep_planner.planning.costs.potential import UNCONSTRAINED, Costs, arm_potential
from ep_planner.planning.costs.sphere_model import AT_GOAL, AT_START, GAIN, WANTED
from ep_planner.planning.costs.torque import NO_TORQUE_COST
from ep_planner.planning.optimiser.grids import lead_of
from ep_planner.planning.optimiser.guess import Guess
from ep_planner.planning.optimiser.settings import OptimiserSettings
from ep_planner.planning.point_to_point import EnergyWeights, PointToPoint
from ep_planner.planning.timing.retiming import paced
from ep_planner.reduction.action import Action
from ep_planner.reduction.minimiser import Descent, Progress, Settings, Status
from ep_planner.reduction.rates import Timing
from ep_planner.reduction.states import NO_STATES, make_states
from ep_planner.trajectory.knots import Knots
from ep_planner.trajectory.trajectory import Trajectory

KINETIC_WEIGHT = 0.4  # of ∫|ξ|² over the path's squared length, against log T: it buys a short path with a little time
SMOOTHING_WEIGHT = 3e-3  # likewise, of ∫|ξ'|²
GOAL_WEIGHT = 5.0  # of a goal's rules against the obstacles, where the end is free
LAST_BARRIER = 3e-4
TOLERANCE = 4e-3  # of the action, so roughly a share of the duration
TRIAL_ITERATIONS = 3
CAUGHT = 30  # times an effort's `stuck`
BATCH_SAMPLES = 400  # evaluations of the potential, between looks at the clock
SHALLOW = 0.02  # a potential's share of the action above which it is dear, so that a batch is a quarter of that
RANGE_INSET = 0.01  # of a joint's range, up to 0.01 rad: control points keep this far inside
MOVING_HEADROOM = 0.98  # of the limits, where the timing cannot be stretched afterwards
TRAFFIC_REPAIR = 4.0  # times the weight of moving obstacles, after a refusal
SLIGHT_SLOWING = 1.02  # up to which a torque over its limit is left to the final timing
MOST_SLOWING = 100.0  # of a curve, for its torques
STRAIN_REPAIR = 4.0  # times the stiffness of the torque limits, after a refusal
THRIFTY_METRIC = 0.1  # of KINETIC_WEIGHT, that stays beside the robot's own metric: a wrist weighs next to nothing


class TorqueMattersError(Exception):
    """A curve that was minimised without regard to torque is sound but for that."""

    def __init__(self, knots: Knots, slowing: float) -> None:
        self.knots, self.slowing = knots, slowing if slowing <= MOST_SLOWING else 1.0


def make_descent(
    leg: PointToPoint,
    guess: Guess,
    effort: OptimiserSettings,
    duration: float | None = None,
    energy: EnergyWeights | None = None,
    limits: Floats | None = None,
) -> Descent:
    """With a `duration`, that is held, and moving obstacles are felt. `limits` (3, nv) replace the start's."""
    start, required, held = leg.start, UNCONSTRAINED, duration is not None
    inset = RANGE_INSET * np.minimum(leg.span[1] - leg.span[0], 1.0)
    lower, upper = start.group.by_tangent(leg.widened(leg.span[0] + inset, leg.span[1] - inset), np.inf)
    limits = (start.limits if limits is None else limits) * (MOVING_HEADROOM if leg.moving or held else 1.0)
    pace = Timing(limits, lower, upper, lead_of(guess.grid.breaks, start.rates), held)
    weights = np.array([KINETIC_WEIGHT, SMOOTHING_WEIGHT, 0.0]) / max(guess.length, 1e-3) ** 2
    if energy:
        weights[0] *= THRIFTY_METRIC
    if guess.vias:
        required = required._replace(via_samples=guess.vias.samples, via_q=guess.vias.q)
    elif leg.postures and effort.hopeful:
        goal = leg.postures.target.constraints
        required = required._replace(goal=goal._replace(weights=goal.weights * GOAL_WEIGHT))
    free_end = required.goal.kinds.size > 0
    action = Action(leg.space, guess.grid, np.eye(leg.space.nv), weights, effort.stiffness, pace, free_end)
    field = leg.field(guess.length, required, held)
    field.moving_obstacles.duration[0] = duration = duration or guess.duration
    if effort.hopeful:
        field.active[np.flatnonzero(leg.stage.neighbours())] = False
    costs = Costs(field, leg.torque_cost(energy))
    states = NO_STATES if costs.torque_cost is NO_TORQUE_COST else make_states(leg.space, guess.grid)
    return Descent(action, arm_potential(costs), costs, guess.points, duration, effort.barrier, states)


def settings_for(leg: PointToPoint, guess: Guess, effort: OptimiserSettings) -> Settings:
    batch = 1 if leg.stage.costly else max(1, BATCH_SAMPLES // len(guess.grid.samples.phases))
    return Settings(batch, TOLERANCE, effort.longest_step, LAST_BARRIER)


def minimise(leg: PointToPoint, descent: Descent, guess: Guess, effort: OptimiserSettings) -> Trajectory | None:
    stage, settings = leg.stage, settings_for(leg, guess, effort)
    for repairs_left in range(effort.repairs, -1, -1):
        if stage.costly and effort.hopeful and guess.vias is None and _is_caught(leg, descent, settings, effort):
            return None
        progress = descend(leg, descent, settings, effort.iterations)
        if descent.action.free_end:
            if not settle_end(leg, descent):
                return None
            progress = descend(leg, descent, settings, effort.iterations)
        if not np.isfinite(progress.action):
            return None
        last = not (repairs_left and progress.potential < effort.stuck)
        trajectory, fault = conclude(leg, descent, guess, last)
        if fault is None or last:
            return trajectory
        _repair(descent, fault)
    return None


def conclude(leg: PointToPoint, descent: Descent, guess: Guess, last: bool) -> tuple[Trajectory | None, Fault | None]:
    """Time and certify a descent's curve as it stands. Only the `last` may be slowed much for torque."""
    rigid, strained = leg.moving or descent.action.timing.held, descent.data.torque_cost is not NO_TORQUE_COST
    points, times = np.clip(descent.points, *leg.span), guess.grid.breaks * descent.progress.duration
    knots = paced(leg.stage.world.tree, leg.start, points, times, guess.vias, rigid)
    trajectory, fault = leg.accept(knots, 1.0 if rigid else MOST_SLOWING if strained and last else SLIGHT_SLOWING)
    if fault and fault.code is ErrorCode.OVERLOADED and not strained:
        raise TorqueMattersError(knots, fault.excess)
    return trajectory, fault


def _is_caught(leg: PointToPoint, descent: Descent, settings: Settings, effort: OptimiserSettings) -> bool:
    """Whether a few iterations leave the curve deep in a surface, which has no inside to push it out."""
    return descend(leg, descent, settings, TRIAL_ITERATIONS).potential > CAUGHT * effort.stuck


def descend(leg: PointToPoint, descent: Descent, settings: Settings, iterations: int) -> Progress:
    enough = descent.progress.iterations + iterations
    while True:
        leg.budget.check()
        deep = not descent.progress.potential < SHALLOW
        progress = descent.run(settings._replace(iterations=1 + settings.iterations // 4) if deep else settings)
        if progress.status != Status.RUNNING or progress.iterations >= enough:
            return progress


def settle_end(leg: PointToPoint, descent: Descent) -> bool:
    """Bring a free end exactly onto its target, easing the control points before it along, and pin it."""
    assert leg.postures is not None
    points = descent.points
    if (end := leg.postures.settle(points[-1])) is None:
        return False
    shares = np.linspace(0.0, 1.0, len(points) - 4)[1:-1, None]
    shifts = shares**2 * (3 - 2 * shares) * leg.start.group.steps_between(points[-1], end)
    points[3:-3], points[-3:] = leg.start.group.moved(points[3:-3], shifts), end
    descent.pin_end()
    return True


def _repair(descent: Descent, fault: Fault) -> None:
    """Ask more of what the certificate refused."""
    field, torque_cost = descent.data
    if fault.pair >= 0 and not field.active[fault.pair]:
        field.active[:] = True
    elif fault.code is ErrorCode.PATH_BLOCKED:
        field.moving_obstacles.weight[0] *= TRAFFIC_REPAIR
    elif fault.pair >= 0:
        margins = field.model.margins[fault.pair]
        margins[WANTED] += 0.005
        margins[AT_START : AT_GOAL + 1] += 0.001
        margins[GAIN] *= 3
    elif fault.constraint >= 0:
        field.required.path.weights[fault.constraint] *= 5
    elif fault.code is ErrorCode.OVERLOADED:
        torque_cost.stiffness[:] *= STRAIN_REPAIR
    elif fault.code == ErrorCode.NO_PATH:  # a forbidden configuration
        field.avoidance.shapes[:] *= 3.0, 1.0, 1.05
    else:
        descent.action.timing.limits[:] *= MOVING_HEADROOM / fault.excess
