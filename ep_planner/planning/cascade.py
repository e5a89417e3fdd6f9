"""Which seeds are tried, for which goals, in which order. Nothing here depends on the clock, so results repeat."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.budget import Budget, reraise_if_final
from ep_planner.planning.effort import DIRECT, SAMPLED
from ep_planner.planning.leg import Leg
from ep_planner.planning.postures import configurations
from ep_planner.planning.stage import Stage
from ep_planner.planning.targets import Target
from ep_planner.planning.task import Start
from ep_planner.planning.trajectory import Trajectory

MOST_ROUNDS = 200
SAMPLING_BATCHES = 10  # in each of the first three rounds; each later three get as many more
SAMPLING_MARGINS = (0.003, 0.0, -0.005)  # m, by turns: a gap may be open though the spheres overlap in it
FRESH_LEGS = 2  # in each round
MOST_TURNED_JOINTS = 3  # continuous joints tried the other way round


class Way:
    """The legs that lead to one goal: the long ways round for a joint goal, and other postures for a pose."""

    def __init__(self, stage: Stage, start: Start, distances: Floats, target: Target, budget: Budget) -> None:
        self._refusals: list[PlanningError] = []
        self._fresh = self._valid_legs(stage, start, distances, target, budget)
        if (first := next(self._fresh, None)) is None:
            raise self._refusals[0]
        self.first = first
        self._tries = {first: 0}

    def _valid_legs(
        self, stage: Stage, start: Start, distances: Floats, target: Target, budget: Budget
    ) -> Iterator[Leg]:
        for q, postures in configurations(stage, start, target, budget):
            try:
                leg = Leg(stage, start, distances, q, budget, postures=postures)
            except PlanningError as error:
                self._refusals.append(error)
                budget.obstacle = budget.obstacle or str(error)
                continue
            yield leg
            for goal in [] if target.poses or start.corridor is not None else _other_ways_round(leg):
                with contextlib.suppress(PlanningError):
                    yield Leg(stage, start, distances, goal, budget)

    def attempt(self, round_: int) -> Trajectory | None:
        """At first, the first leg directly. Then a sampled seed for the leg least tried, and new legs directly."""
        if round_ == 0:
            return _attempt(self.first, 0)
        leg = min(self._tries, key=self._tries.__getitem__)
        if round_ % 3 == 0:  # the first is the quickest, so it never waits long
            leg = self.first
        self._tries[leg] += 1
        if found := _attempt(leg, self._tries[leg]):
            return found
        for leg in itertools.islice(self._fresh, FRESH_LEGS):
            self._tries[leg] = 0
            if found := _attempt(leg, 0):
                return found
        return None


def search(stage: Stage, start: Start, goals: Sequence[Target], seed: Floats | None, budget: Budget) -> Trajectory:
    """The quickest trajectory that the first successful round of seeds finds to any goal."""
    distances = stage.end_distances(start.q, "start", ErrorCode.START_IN_COLLISION)
    ways, refusals = [], []
    for goal in goals:
        budget.check()
        try:
            ways.append(Way(stage, start, distances, goal, budget))
        except PlanningError as error:
            reraise_if_final(error)
            refusals.append(error)
    if not ways:
        raise refusals[0]
    budget.obstacle = ""
    ways.sort(key=lambda way: way.first.least_duration)
    if seed is not None and (found := _from_seed([way.first for way in ways], seed)):
        return found
    for round_ in range(MOST_ROUNDS):
        best = None
        for way in ways:
            if best is None or way.first.least_duration < best.duration:
                found = way.attempt(round_)
                best = found if found and (best is None or found.duration < best.duration) else best
        if best:
            return best
    raise PlanningError(f"no way to the goal was found: {budget.obstacle}", ErrorCode.NO_PATH)


def solve_leg(leg: Leg, rounds: int) -> Trajectory | None:
    return next(filter(None, (_attempt(leg, round_) for round_ in range(rounds))), None)


def _attempt(leg: Leg, round_: int) -> Trajectory | None:
    """Round 0 is the geodesic; each later one samples a path of its own."""
    if round_ == 0:
        return leg.stay() if leg.stays else leg.solve(leg.ends, SAMPLED[0] if leg.start.tool.names else DIRECT)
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
