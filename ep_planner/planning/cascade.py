"""Which seeds are tried, for which goals, in which order. Nothing here depends on the clock, so results repeat."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.budget import Budget
from ep_planner.planning.leg import Effort, Leg
from ep_planner.planning.stage import Stage
from ep_planner.planning.task import Start
from ep_planner.planning.trajectory import Trajectory

# fmt: off
#               segments samples barrier stiffness longest_step iterations hopeful stuck repairs
DIRECT = Effort(14,      31,     6e-3,   6e3,      0.5,         32,        True,   0.1,  2)
SAMPLED = (
         Effort(20,      61,     2e-3,   1e4,      0.3,         48,        False,  1.0,  3),
         Effort(32,      121,    1e-3,   3e4,      0.15,        64,        False,  10.0, 4),
)
# fmt: on
MOST_ROUNDS = 200
SAMPLING_BATCHES = 10  # in each of the first three rounds; each later three get as many more
SAMPLING_MARGINS = (0.003, 0.0, -0.005)  # m, by turns: a gap may be open though the spheres overlap in it
MOST_TURNED_JOINTS = 3  # continuous joints tried the other way round


def search(stage: Stage, start: Start, goals: Sequence[Floats], seed: Floats | None, budget: Budget) -> Trajectory:
    """The quickest trajectory that the first successful round of seeds finds to any goal."""
    distances = stage.end_distances(start.q, "start", ErrorCode.START_IN_COLLISION)
    legs, refusals = [], []
    for goal in goals:
        budget.check()
        try:
            legs.append(Leg(stage, start, distances, goal, budget))
        except PlanningError as error:
            refusals.append(error)
    if not legs:
        raise refusals[0]
    legs.sort(key=lambda leg: leg.least_duration)
    if seed is not None and (found := _from_seed(legs, seed)):
        return found
    if found := _quickest(legs, 0):
        return found
    turned = [Leg(stage, start, distances, goal, budget) for leg in legs for goal in _other_ways_round(leg)]
    for round_ in range(1, MOST_ROUNDS):
        if found := _quickest(legs, round_) or _quickest(turned, round_ - 1):
            return found
    raise PlanningError(f"no way to the goal was found: {budget.obstacle}", ErrorCode.NO_PATH)


def _quickest(legs: Sequence[Leg], round_: int) -> Trajectory | None:
    best = None
    for leg in legs:
        if best is None or leg.least_duration < best.duration:
            found = _direct(leg) if round_ == 0 else _sampled(leg, round_)
            if found and (best is None or found.duration < best.duration):
                best = found
    return best


def _direct(leg: Leg) -> Trajectory | None:
    if not leg.moving and not leg.travel.any():
        return leg.stay()
    return leg.solve(leg.ends, DIRECT)


def _sampled(leg: Leg, round_: int) -> Trajectory | None:
    path = leg.sample(round_, SAMPLING_BATCHES * (1 + (round_ - 1) // 3), SAMPLING_MARGINS[(round_ - 1) % 3])
    if path is not None:
        for effort in SAMPLED[: 1 + (round_ > 1)]:
            if found := leg.solve(path, effort):
                return found
    return None


def _from_seed(legs: Sequence[Leg], seed: Floats) -> Trajectory | None:
    """Follow a user's path, to the goal nearest its end."""
    leg = min(legs, key=lambda leg: float(np.linalg.norm(leg.ends[1] - seed[-1])))
    return leg.solve(np.concatenate([leg.ends[:1], seed, leg.ends[1:]]), SAMPLED[0])


def _other_ways_round(leg: Leg) -> list[Floats]:
    """The leg's goal, with each of the continuous joints that travel furthest going the long way."""
    travel = leg.ends[1] - leg.ends[0]
    joints = sorted(np.flatnonzero(leg.start.group.wraps & (travel != 0)), key=lambda i: -abs(travel[i]))
    turns = np.eye(len(travel)) * np.copysign(2 * math.pi, travel)
    return [leg.ends[1] - turns[i] for i in itertools.islice(joints, MOST_TURNED_JOINTS)]
