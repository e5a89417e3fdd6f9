"""From each kind of seed to a leg's certified trajectory.

Torque costs the minimiser much time, and seldom matters: it enters only once it has been found to.
"""

from ep_planner._jit import Floats
from ep_planner.planning.dodging import dodge
from ep_planner.planning.optimiser.fixed_knots import TorqueMattersError, make_descent, minimise
from ep_planner.planning.optimiser.guess import Guess, along_path, like, slower, through_stops
from ep_planner.planning.optimiser.settings import OptimiserSettings
from ep_planner.planning.point_to_point import EnergyWeights, PointToPoint
from ep_planner.trajectory.trajectory import Trajectory


def solve_along(leg: PointToPoint, path: Floats, effort: OptimiserSettings) -> Trajectory | None:
    """Minimise the action from a polyline between the ends, and certify the result."""
    return _solve(leg, along_path(leg.start, path, effort, leg.slowing or 1.0), effort)


def solve_like(leg: PointToPoint, earlier: Trajectory, effort: OptimiserSettings) -> Trajectory | None:
    """The same from an earlier trajectory between nearly the same ends, timing and all."""
    return _solve(leg, like(leg.start, earlier, leg.ends[1], effort), effort)


def solve_through(
    leg: PointToPoint, stopping: Trajectory, stops: Floats, effort: OptimiserSettings
) -> Trajectory | None:
    """The same from a trajectory that rests at via points at the times `stops`. The result passes through them."""
    leg.make_room_for(stopping)
    return _solve(leg, through_stops(leg.start, stopping, stops, effort), effort)


def solve_in(
    leg: PointToPoint,
    duration: float,
    quick: Trajectory,
    passes: Floats,
    effort: OptimiserSettings,
    energy: EnergyWeights | None = None,
) -> Trajectory | None:
    """The same in exactly `duration`, from a trajectory that is at its via points at the times `passes`."""
    guess = slower(leg.start, quick, passes, effort, duration / quick.duration)
    try:
        return minimise(leg, make_descent(leg, guess, effort, duration, energy), guess, effort)
    except TorqueMattersError:
        leg.slowing = 1.0
    return minimise(leg, make_descent(leg, guess, effort, duration), guess, effort)


def _solve(leg: PointToPoint, guess: Guess, effort: OptimiserSettings) -> Trajectory | None:
    try:
        return _quickest(leg, guess, effort)
    except TorqueMattersError as found:
        knots, leg.slowing = found.knots, found.slowing
    curve = Trajectory(leg.start.group.names, *knots, _space=leg.space)
    passes = knots.times[guess.vias.breaks if guess.vias else []]
    return _quickest(leg, slower(leg.start, curve, passes, effort, leg.slowing), effort)


def _quickest(leg: PointToPoint, guess: Guess, effort: OptimiserSettings) -> Trajectory | None:
    if leg.stage.traffic:
        return dodge(leg, guess, effort)
    return minimise(leg, make_descent(leg, guess, effort), guess, effort)
