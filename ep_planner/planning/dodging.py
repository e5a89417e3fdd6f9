"""A leg among moving obstacles. Where they are depends on the duration, so that is held, and lengthened in steps."""

import itertools

from ep_planner.planning.descending import SHALLOW, conclude, descend, make_descent, minimise, settings_for, settle_end
from ep_planner.planning.effort import Effort
from ep_planner.planning.guess import Guess
from ep_planner.planning.leg import Leg
from ep_planner.planning.trajectory import Trajectory

LEEWAY = 1.02  # times the least duration, for a motion that they leave alone
SLOWNESSES = (1.15, 1.45, 2.0, 3.0)  # likewise, tried in turn to get round them or to let them pass


def dodge(leg: Leg, guess: Guess, effort: Effort) -> Trajectory | None:
    """The first curve that is certified, from the least duration up."""
    alone, settings = make_descent(leg, guess, effort), settings_for(leg, guess, effort)
    quickest = descend(leg, alone, settings, effort.iterations)
    if not quickest.potential < effort.stuck:
        return None
    unhindered = make_descent(leg, guess._replace(points=alone.points), effort, LEEWAY * quickest.duration)
    is_free = unhindered.run(settings._replace(iterations=0)).potential < SHALLOW
    slow = (make_descent(leg, guess, effort, slowness * quickest.duration) for slowness in SLOWNESSES)
    descents = itertools.chain([unhindered] if is_free else [], slow)
    brief = effort._replace(iterations=effort.iterations // 2, repairs=1)
    evidence = leg.budget.obstacle, leg.budget.witness
    found = next(filter(None, (minimise(leg, descent, guess, brief) for descent in descents)), None)
    if found or is_free or (unhindered.action.free_end and not settle_end(leg, unhindered)):
        return found
    leg.budget.obstacle, leg.budget.witness = evidence  # curves forced aside break limits, which is not the cause
    return conclude(leg, unhindered, guess, True)[0]
