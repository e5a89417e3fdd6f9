"""A leg among moving obstacles. Where they are depends on the duration, so that is held, and lengthened in steps."""

import itertools

import numpy as np

from ep_planner._jit import Floats
from ep_planner.planning.certificate.tool import make_tool_check, tool_speeds
from ep_planner.planning.optimiser.fixed_knots import (
    SHALLOW,
    conclude,
    descend,
    make_descent,
    minimise,
    settings_for,
    settle_end,
)
from ep_planner.planning.optimiser.guess import Guess
from ep_planner.planning.optimiser.settings import OptimiserSettings
from ep_planner.planning.point_to_point import PointToPoint
from ep_planner.planning.timing.duration import refuse_endless
from ep_planner.planning.timing.spline import spline_knots
from ep_planner.reduction.minimiser import Descent
from ep_planner.trajectory.knots import bound
from ep_planner.trajectory.trajectory import Trajectory

LEEWAY = 1.02  # times the least duration, for a motion that they leave alone
SLOWNESSES = (1.15, 1.45, 2.0, 3.0)  # likewise, tried in turn to get round them or to let them pass
START_ROOM = 1.05  # times a joint's speed at the start, below which the cap does not lower its limit


def dodge(leg: PointToPoint, guess: Guess, effort: OptimiserSettings) -> Trajectory | None:
    """The first curve that is certified, from the least duration up."""
    alone, settings = make_descent(leg, guess, effort), settings_for(leg, guess, effort)
    quickest = descend(leg, alone, settings, effort.iterations)
    if not quickest.potential < effort.stuck:
        return None
    limits, slowing = _within_the_cap(leg, alone, guess)
    if slowing > 1:
        alone = make_descent(leg, guess._replace(duration=slowing * guess.duration), effort, limits=limits)
        quickest = descend(leg, alone, settings, effort.iterations)
    unhindered = make_descent(
        leg, guess._replace(points=alone.points), effort, LEEWAY * quickest.duration, limits=limits
    )
    is_free = unhindered.run(settings._replace(iterations=0)).potential < SHALLOW
    slow = (make_descent(leg, guess, effort, slowness * quickest.duration, limits=limits) for slowness in SLOWNESSES)
    descents = itertools.chain([unhindered] if is_free else [], slow)
    brief = effort._replace(iterations=effort.iterations // 2, repairs=1)
    evidence = leg.budget.obstacle, leg.budget.witness
    found = next(filter(None, (minimise(leg, descent, guess, brief) for descent in descents)), None)
    if found or is_free or (unhindered.action.free_end and not settle_end(leg, unhindered)):
        return found
    leg.budget.obstacle, leg.budget.witness = evidence  # curves forced aside break limits, which is not the cause
    return conclude(leg, unhindered, guess, True)[0]


def _within_the_cap(leg: PointToPoint, descent: Descent, guess: Guess) -> tuple[Floats, float]:
    """Limits on rates that keep the tool within its cap along this curve, and how many times too quick it now is.

    The minimiser does not know the cap, and a duration that is held cannot be stretched for it afterwards.
    """
    start, duration = leg.start, descent.progress.duration
    if (cap := start.tool.cap) is None:
        return start.limits, 1.0
    knots = spline_knots(leg.space, descent.points, guess.grid.breaks * duration, start.rates)
    bounds = bound(leg.space, knots)
    excess = (
        tool_speeds(make_tool_check(leg.stage.world.tree, leg.space, knots.q, bounds), cap, knots.times).max()
        / cap.speed
    )
    if not excess > 1:
        return start.limits, 1.0
    refuse_endless(excess * duration)
    limits = start.limits.copy()
    limits[0] *= (bounds.rates[0] / limits[0]).max() / excess
    limits[0] = np.clip(limits[0], START_ROOM * np.abs(start.rates[0]), start.limits[0])
    return limits, float(excess)
