"""Via points and paths: choosing the configurations, and planning each section from stop to stop."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.ik.branches import NARROW, WIDE, Branch, BranchSearch
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.optimiser.route_guess import SAME_POINT
from ep_planner.planning.pipeline import Pipeline
from ep_planner.planning.problem.problem import Problem
from ep_planner.planning.problem.section import CertifiedCurve, Section, joined_curves
from ep_planner.planning.search.chains import ChainSolver
from ep_planner.planning.search.direct_route import along_direct_motion, duration_at_top_speed
from ep_planner.planning.search.goal_order import FEW_GOALS, GoalQueue
from ep_planner.planning.search.plain_move import Solution
from ep_planner.planning.search.seed_order import solve_segment
from ep_planner.planning.seeds.seed import ROUTE, SAMPLED, OptimiserSettings, Seed
from ep_planner.planning.seeds.via_path import via_path
from ep_planner.trajectory.profiles import quickest_duration

BEAM_WIDTHS = (NARROW, WIDE, 64)  # branches kept at each waypoint, until one leads to a curve; the last only for paths
CHAINS = 4  # choices of configurations that are planned to one goal in one pass
PASSES = (3, 9, 60)  # rounds of seeds that a segment gets in each pass
SURELY_QUICKER = 0.9  # of the least time with stops, where other configurations could make those quicker

_Found = TypeVar("_Found")


def plan_route(pipeline: Pipeline, problem: Problem, rounds: int) -> Solution:
    """The quickest curve through the via points that the first successful pass finds to any goal."""
    record, width, choices = pipeline.record, 0, dict[int, list[Branch]]()
    has_path = not all(goal.is_free for (goals,) in problem.segments for goal in goals)
    for pass_, its_rounds in enumerate(dict.fromkeys(min(limit, rounds) for limit in PASSES)):
        for wider in BEAM_WIDTHS[: 2 + (has_path and (pass_ > 1 or not choices))]:
            if wider > width and (pass_ or not choices):
                width, choices = wider, _wider_choice(pipeline, problem, wider) or choices
        if not choices:
            assert record.refused_goal
            raise record.refused_goal.error()
        if best := _quickest(pipeline, problem, choices, its_rounds):
            return _unless_time_runs_out(pipeline, best, partial(along_direct_motion, pipeline, problem, best, rounds))
        if record.met_moving_obstacle:
            raise record.failure("no way past the moving obstacles was found", ErrorCode.PATH_BLOCKED)
    raise record.failure("no way to the goal was found", ErrorCode.NO_PATH)


def _wider_choice(pipeline: Pipeline, problem: Problem, width: int) -> dict[int, list[Branch]]:
    """If the time runs out, the refusal that a narrower beam met says more than that."""
    refusal = pipeline.record.refused_goal
    try:
        return _choose_branches(pipeline, problem, width)
    except PlanningError as error:
        if error.code is not ErrorCode.TIMED_OUT or refusal is None:
            raise
        cause = refusal.error()
        message = f"{cause}; the time ran out in the search for another branch"
        raise PlanningError(message, cause.code, pair=cause.pair, positions=cause.positions) from None


def _choose_branches(pipeline: Pipeline, problem: Problem, width: int) -> dict[int, list[Branch]]:
    """A few ways through the via points to each of some goals, by the goal's index and the quickest first."""
    record, search, goals = pipeline.record, BranchSearch(problem, width, pipeline.deadline), problem.segments[-1].goals
    beam, choices, refusals = search.through_via_points(), {}, []
    for wave in _goal_waves(pipeline, problem, beam[0].waypoint.q) if beam else ():
        for index in wave:
            if branches := search.to_goal(beam, goals[index])[:CHAINS]:
                choices[index] = branches
            refusals.append(search.refusal)
        if choices:
            break
    record.refused_goal = None if choices else next(filter(None, (*refusals, search.refusal, record.refused_goal)))
    record.report.end_step("choose goals", f"{width} branches", f"{len(choices)} of {len(goals)} can be reached")
    return dict(sorted(choices.items(), key=lambda item: item[1][0].seconds)[:FEW_GOALS])


def _goal_waves(pipeline: Pipeline, problem: Problem, q_from: Floats) -> Iterator[Sequence[int]]:
    if len(goals := problem.segments[-1].goals) <= FEW_GOALS:
        yield range(len(goals))
        return
    queue = GoalQueue(problem, q_from, None, pipeline.deadline, pipeline.record)
    while ready := queue.next_wave(must_find=True):
        yield [goal.goal_index for goal in ready]
    pipeline.record.refused_goal = pipeline.record.refused_goal or Refusal(ErrorCode.GOAL_UNREACHABLE, queue.refusal)


def _quickest(
    pipeline: Pipeline, problem: Problem, choices: Mapping[int, Sequence[Branch]], rounds: int
) -> Solution | None:
    best: Solution | None = None
    for index, branches in choices.items():
        if best is None or _least_duration(problem, branches[0].chain()) < best.found.duration:
            solve_free = partial(_solve_free, pipeline, rounds)
            solvers = (ChainSolver(pipeline, problem, branch.chain(), solve_free) for branch in branches)
            solution = next(filter(None, (solver.solve(index) for solver in solvers)), None)
            if solution and (best is None or solution.found.duration < best.found.duration):
                best = solution
    return best


def _least_duration(problem: Problem, chain: Sequence[Branch]) -> float:
    return duration_at_top_speed(problem, np.array([problem.start.q, *(branch.waypoint.q for branch in chain)]))


def _solve_free(pipeline: Pipeline, rounds: int, section: Section, names: Sequence[str]) -> CertifiedCurve | None:
    """Through the via points without stopping, and never slower than stopping at each."""
    if len(section.waypoints) == 1 or section.stays:
        return solve_segment(pipeline, section, rounds)
    settings = SAMPLED if section.needs.tool.names else ROUTE
    goes_anywhere = np.abs(section.path - section.start.q).max() > 1e3 * SAME_POINT
    flying = (
        pipeline.solve(section, Seed("through the via points", settings, via_path(section, pipeline.deadline)))
        if goes_anywhere
        else None
    )
    if flying and _beats_any_stops(section, flying):
        return flying
    with_stops = partial(_with_stops, pipeline, section, settings if goes_anywhere else None, rounds, names, flying)
    return _unless_time_runs_out(pipeline, flying, with_stops) if flying else with_stops()


def _with_stops(
    pipeline: Pipeline,
    section: Section,
    settings: OptimiserSettings | None,
    rounds: int,
    names: Sequence[str],
    flying: CertifiedCurve | None,
) -> CertifiedCurve | None:
    """`flying`, if it is quicker than stopping at each via point. Otherwise those stops, as a seed or as they are."""
    stopping = _stopping_at_each(pipeline, section, rounds, names)
    if stopping is None or (flying and flying.duration <= stopping.duration):
        return flying
    smooth = settings and pipeline.solve(section, Seed("stopping at each", settings, stopping.curve))
    if smooth and smooth.duration <= stopping.duration:
        return smooth
    fallback = f"on the way to the {section.name} the arm stops at each via point: nothing quicker was proven"
    return stopping.as_fallback(fallback)


def _unless_time_runs_out(pipeline: Pipeline, found: _Found, improved: Callable[[], _Found | None]) -> _Found:
    """A result that is certified is not lost to the search for a quicker one."""
    try:
        return improved() or found
    except PlanningError as error:
        if error.code is not ErrorCode.TIMED_OUT:
            raise
    pipeline.record.report.fallbacks.append("time ran out in the search for a quicker route, which there may be")
    return found


def _beats_any_stops(section: Section, flying: CertifiedCurve) -> bool:
    """Whether a curve is quicker than stopping at each waypoint could be, even with no obstacles."""
    regions = [waypoint.region for waypoint in section.waypoints if waypoint.region]
    if any(region.is_loose for region in regions):
        return False
    steps = section.group.steps_between(section.path[:-1], section.path[1:])[
        section.starts_moving : -1 if section.ending is not None else None
    ]
    least = sum(quickest_duration(step, section.needs.rate_limits) for step in steps)
    return flying.duration <= least * (SURELY_QUICKER if regions else 1.0)


def _stopping_at_each(pipeline: Pipeline, section: Section, rounds: int, names: Sequence[str]) -> CertifiedCurve | None:
    start, pieces = section.start, []
    for waypoint, name in zip(section.waypoints, names, strict=False):
        segment = Section(section.problem, start, [waypoint], name)
        if (found := solve_segment(pipeline, segment, rounds)) is None:
            return None
        pieces.append(found)
        start = segment.state_after(found)
    return joined_curves(pieces)
