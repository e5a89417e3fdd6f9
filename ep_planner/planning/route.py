"""Requests with via points or straight lines: choosing a configuration for each, and joining the motions between."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.caveat_text import caveat
from ep_planner.planning.certificate.certify import Fault, among_traffic
from ep_planner.planning.constraints.goals import GoalRegion
from ep_planner.planning.deadline import Deadline, reraise_if_final
from ep_planner.planning.ik.solutions import configurations
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.optimiser.settings import DIRECT, SAMPLED
from ep_planner.planning.point_to_point import PointToPoint
from ep_planner.planning.problem import StartState, goals_of, parts_of
from ep_planner.planning.request import PoseGoal, Request
from ep_planner.planning.seed_order import Solution, solve_leg
from ep_planner.planning.seeds.straight_tool_line import follow_line
from ep_planner.planning.solving import solve_along, solve_through
from ep_planner.trajectory.knots import bound
from ep_planner.trajectory.trajectory import Trajectory

BRANCHES = 24  # configurations looked at for each via point
CHAINS = 4  # choices of configurations planned in one pass
PASSES = (3, 9, 60)  # rounds of seeds that a leg gets in each pass
SAME_POINT = 1e-5  # rad or m


class Hop(NamedTuple):
    leg: PointToPoint
    line: Floats | None  # the seed of a straight line


def is_route(request: Request) -> bool:
    parts = (part for goal in goals_of(request) for part in parts_of(goal))
    return bool(request.via) or any(isinstance(part, PoseGoal) and part.straight for part in parts)


def plan_route(
    stage: CollisionModel, start: StartState, via: Sequence[GoalRegion], goals: Sequence[GoalRegion], budget: Deadline
) -> Solution:
    """The quickest trajectory through the via points that the first successful pass finds to any goal.

    It is not steered round moving obstacles, only proven clear of them.
    """
    solution = _route(stage.without_traffic(), start, stage.start_distances(start.q), via, goals, budget)
    trajectory = solution.trajectory
    knots = trajectory._knots
    outcome = among_traffic(stage, knots, bound(start.group.space, knots), trajectory.clearance, budget)
    if isinstance(outcome, Fault):
        raise outcome.error(stage, knots)
    trajectory.clearance = outcome
    trajectory.caveats += caveat("moving obstacles are assumed to keep their course", map(repr, stage.moving_obstacles))
    return solution


def _route(
    stage: CollisionModel,
    start: StartState,
    distances: Floats,
    via: Sequence[GoalRegion],
    goals: Sequence[GoalRegion],
    budget: Deadline,
) -> Solution:
    choices = _Choices(stage, budget)
    for rounds in dict.fromkeys(min(rounds, budget.rounds) for rounds in PASSES):
        found, possible = [], False
        for index, goal in enumerate(goals):
            for chain in itertools.islice(choices.chains(start, distances, [*via, goal]), CHAINS):
                possible = True
                if trajectory := _plan_chain(chain, rounds):
                    vias = [hop.leg.ends[1] for hop in chain[:-1]]
                    found.append(Solution(trajectory, index, passing_times(trajectory, vias)))
                    break
        if found:
            return min(found, key=lambda solution: solution.trajectory.duration)
        if not possible:
            raise choices.refusals[min(choices.refusals)]  # the one that got furthest
    raise budget.failure("no way to the goal was found", ErrorCode.NO_PATH)


def passing_times(trajectory: Trajectory, vias: Iterable[Floats]) -> tuple[float, ...]:
    """When each via point is passed. That is at one of the trajectory's points."""
    point, times = 0, []
    for via in vias:
        misses = np.abs(trajectory.positions[point:] - via).max(axis=1)
        point += int(np.argmax(misses <= misses.min() + SAME_POINT))
        times.append(float(trajectory.times[point]))
    return tuple(times)


class _Choices:
    """Configurations for a list of targets. `refusals` holds the first one met with so many targets to go."""

    def __init__(self, stage: CollisionModel, budget: Deadline) -> None:
        self._stage, self._budget = stage, budget
        self.refusals: dict[int, PlanningError] = {}

    def chains(self, start: StartState, distances: Floats, targets: Sequence[GoalRegion]) -> Iterator[list[Hop]]:
        """Choices of a valid configuration for every target, each nearest the one before first."""
        if not targets:
            yield []
            return
        with self._noting(len(targets)):
            for hop in self._hops(start, distances, targets[0], len(targets)):
                for rest in self.chains(start.resting_at(hop.leg.ends[1]), hop.leg.goal_distances, targets[1:]):
                    yield [hop, *rest]

    def _hops(self, start: StartState, distances: Floats, target: GoalRegion, to_go: int) -> Iterator[Hop]:
        stage, budget = self._stage, self._budget
        budget.check()
        if target.straight:
            line, held = follow_line(stage, start, target)
            yield Hop(PointToPoint(stage, held, distances, line[-1].copy(), budget, target.name), line)
            return
        for q, _ in itertools.islice(configurations(stage, start, target, budget), BRANCHES):
            with self._noting(to_go):
                yield Hop(PointToPoint(stage, start, distances, q, budget, target.name), None)

    @contextmanager
    def _noting(self, to_go: int) -> Iterator[None]:
        try:
            yield
        except PlanningError as error:
            reraise_if_final(error)
            self._budget.obstacle = self._budget.obstacle or str(error)
            self.refusals.setdefault(to_go, error)


def _plan_chain(chain: Sequence[Hop], rounds: int) -> Trajectory | None:
    hops = [hop for hop in chain if not hop.leg.stays] or [chain[0]._replace(line=None)]
    pieces = []
    for is_free, run in itertools.groupby(hops, key=lambda hop: hop.line is None):
        for piece in [_free_run([hop.leg for hop in run], rounds)] if is_free else map(_line, run):
            if piece is None:
                return None
            pieces.append(piece)
    return _concatenated(pieces)


def _line(hop: Hop) -> Trajectory | None:
    assert hop.line is not None
    return solve_along(hop.leg, hop.line, SAMPLED[0]) or solve_along(hop.leg, hop.line, SAMPLED[1])


def _free_run(legs: Sequence[PointToPoint], rounds: int) -> Trajectory | None:
    """Plan each leg from rest to rest, then minimise them as one curve that need not stop."""
    stopping = []
    for leg in legs:
        if (trajectory := solve_leg(leg, rounds)) is None:
            return None
        stopping.append(trajectory)
    if len(legs) == 1:
        return stopping[0]
    first = legs[0]
    whole = PointToPoint(
        first.stage, first.start, np.min([leg.distances for leg in legs], axis=0), legs[-1].ends[1], first.budget
    )
    seed, passes = _concatenated(stopping), np.cumsum([piece.duration for piece in stopping])[:-1]
    return next(filter(None, (solve_through(whole, seed, passes, effort) for effort in (DIRECT, *SAMPLED))), None)


def _concatenated(pieces: Sequence[Trajectory]) -> Trajectory:
    """Pieces that meet at rest. Each keeps its own segments, and so its proof."""
    offsets = np.cumsum([0.0, *(piece.duration for piece in pieces)])
    shifted = [
        piece._knots._replace(times=piece.times + offset) for piece, offset in zip(pieces, offsets, strict=False)
    ]
    columns = (np.concatenate([first, *(x[1:] for x in rest)]) for first, *rest in zip(*shifted, strict=True))
    times, q, v, a = columns
    clearance = min(piece.clearance for piece in pieces)
    caveats = list(dict.fromkeys(caveat for piece in pieces for caveat in piece.caveats))
    return Trajectory(pieces[0].joint_names, times, q, v, a, clearance, caveats, _space=pieces[0]._space)
