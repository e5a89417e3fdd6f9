"""Which seeds are tried, for which goals, in which order. Nothing here depends on the clock, so results repeat."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.constraints.goals import GoalRegion
from ep_planner.planning.deadline import Deadline, reraise_if_final
from ep_planner.planning.ik.solutions import configurations
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.optimiser.settings import DIRECT, SAMPLED, WARM
from ep_planner.planning.point_to_point import PointToPoint
from ep_planner.planning.problem import StartState
from ep_planner.planning.solving import solve_along, solve_like
from ep_planner.planning.timing.duration import SHORTEST_DURATION
from ep_planner.trajectory.trajectory import Trajectory

SAMPLING_BATCHES = 10  # in each of the first three rounds; each later three get as many more
SAMPLING_MARGINS = (0.003, 0.0, -0.005)  # m, by turns: a gap may be open though the spheres overlap in it
FRESH_LEGS = 2  # in each round
MOST_TURNED_JOINTS = 3  # continuous joints tried the other way round
TRAFFIC_ROUNDS = 4  # after which a way that only moving obstacles bar is given up: they will soon be elsewhere


class Solution(NamedTuple):
    trajectory: Trajectory
    goal_index: int
    passes: tuple[float, ...] = ()  # the time at each via point


class Way:
    """The legs that lead to one goal: the long ways round for a joint goal, and other postures for a pose."""

    def __init__(
        self,
        stage: CollisionModel,
        start: StartState,
        distances: Floats,
        target: GoalRegion,
        near: Floats | None,
        budget: Deadline,
    ) -> None:
        """The first leg ends in the posture that `near` leads to, if there is one."""
        self._refusals: list[PlanningError] = []
        self._fresh = self._valid_legs(stage, start, distances, target, near, budget)
        if (first := next(self._fresh, None)) is None:
            raise self._refusals[0]
        self.first = first
        self._tries = {first: 0}

    def _valid_legs(
        self,
        stage: CollisionModel,
        start: StartState,
        distances: Floats,
        target: GoalRegion,
        near: Floats | None,
        budget: Deadline,
    ) -> Iterator[PointToPoint]:
        for q, postures in configurations(stage, start, target, budget, near):
            try:
                leg = PointToPoint(stage, start, distances, q, budget, postures=postures)
            except PlanningError as error:
                self._refusals.append(error)
                budget.obstacle = budget.obstacle or str(error)
                continue
            yield leg
            for goal in [] if target.poses or start.corridor is not None else _other_ways_round(leg):
                with contextlib.suppress(PlanningError):
                    yield PointToPoint(stage, start, distances, goal, budget)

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


def search(
    stage: CollisionModel,
    start: StartState,
    goals: Sequence[GoalRegion],
    seed: Trajectory | Floats | None,
    budget: Deadline,
) -> Solution:
    """The quickest trajectory that the first successful round of seeds finds to any goal."""
    path = seed.positions if isinstance(seed, Trajectory) else seed
    ways = _ways(stage, start, goals, None if path is None else path[-1].copy(), budget)
    if seed is not None and (seeded := _from_seed(ways, seed)):
        return seeded
    for round_ in range(budget.rounds):
        best: Solution | None = None
        for index, way in ways.items():
            if best is None or way.first.least_duration < best.trajectory.duration:
                found = way.attempt(round_)
                if found and (best is None or found.duration < best.trajectory.duration):
                    best = Solution(found, index)
        if best:
            return best
        if round_ + 1 >= min(TRAFFIC_ROUNDS, budget.rounds) and any(
            way.first.encounter is not None for way in ways.values()
        ):
            raise budget.failure("no way past the moving obstacles was found", ErrorCode.PATH_BLOCKED)
    raise budget.failure("no way to the goal was found", ErrorCode.NO_PATH)


def _ways(
    stage: CollisionModel, start: StartState, goals: Sequence[GoalRegion], near: Floats | None, budget: Deadline
) -> dict[int, Way]:
    """By the index of each goal that is not refused, the nearest first."""
    distances, ways, refusals = stage.start_distances(start.q), {}, []
    for index, goal in enumerate(goals):
        budget.check()
        try:
            ways[index] = Way(stage, start, distances, goal, near, budget)
        except PlanningError as error:
            reraise_if_final(error)
            refusals.append(error)
    if not ways:
        raise refusals[0]
    budget.obstacle = ""
    return dict(sorted(ways.items(), key=lambda item: item[1].first.least_duration))


def solve_leg(leg: PointToPoint, rounds: int) -> Trajectory | None:
    return next(filter(None, (_attempt(leg, round_) for round_ in range(rounds))), None)


def _attempt(leg: PointToPoint, round_: int) -> Trajectory | None:
    """Round 0 is the geodesic; each later one samples a path of its own."""
    if round_ == 0:
        return leg.stay() if leg.stays else solve_along(leg, leg.ends, SAMPLED[0] if leg.start.tool.names else DIRECT)
    path = leg.sample(round_, SAMPLING_BATCHES * (1 + (round_ - 1) // 3), SAMPLING_MARGINS[(round_ - 1) % 3])
    if path is not None:
        for effort in SAMPLED[: 1 + (round_ > 1)]:
            if found := solve_along(leg, path, effort):
                return found
    return None


def _from_seed(ways: Mapping[int, Way], seed: Trajectory | Floats) -> Solution | None:
    """Follow a user's path to the goal nearest its end. A trajectory with the start's velocity lends its timing."""
    path = seed.positions if isinstance(seed, Trajectory) else seed
    index = min(ways, key=lambda index: float(np.linalg.norm(ways[index].first.ends[1] - path[-1])))
    leg = ways[index].first
    timed = isinstance(seed, Trajectory) and seed.duration > SHORTEST_DURATION and leg.moving
    if isinstance(seed, Trajectory) and timed and _is_near(seed.velocities[0], leg.start.rates[0]):
        found = solve_like(leg, seed, WARM)
    else:
        found = solve_along(leg, np.concatenate([leg.ends[:1], path, leg.ends[1:]]), SAMPLED[0])
    return Solution(found, index) if found else None


def _is_near(velocity: Floats, other: Floats) -> bool:
    """`np.allclose` for finite numbers, in a tenth of its time."""
    return all(abs(a - b) <= 1e-8 + 1e-5 * abs(b) for a, b in zip(velocity.tolist(), other.tolist(), strict=True))


def _other_ways_round(leg: PointToPoint) -> list[Floats]:
    """The leg's goal, with each of the continuous joints that travel furthest going the long way."""
    travel = leg.ends[1] - leg.ends[0]
    joints = sorted(np.flatnonzero(leg.start.group.wraps & (travel != 0)), key=lambda i: -abs(travel[i]))
    turns = np.eye(len(travel)) * np.copysign(2 * math.pi, travel)
    return [leg.ends[1] - turns[i] for i in itertools.islice(joints, MOST_TURNED_JOINTS)]
