"""A route seeded by the motion that leaves its via points out, where that passes near all of them anyway.

Via points often lie on the way. The direct motion then shows the side of each obstacle and the branch of each pose,
which the route's own search only guesses.
"""

from dataclasses import replace

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import PlanningError
from ep_planner.geometry.product import Space
from ep_planner.planning.constraints.goals import TURN_WEIGHT, GoalRegion
from ep_planner.planning.constraints.joints import goal_configuration, goal_positions, short_way
from ep_planner.planning.constraints.pose import EULER
from ep_planner.planning.deadline import is_interruption
from ep_planner.planning.ik.goal_waypoints import GoalWaypoints
from ep_planner.planning.optimiser.waypoints import route_waypoints
from ep_planner.planning.pipeline import Pipeline
from ep_planner.planning.problem.problem import Problem, Waypoint
from ep_planner.planning.problem.section import Section, TimedCurve
from ep_planner.planning.record import SearchRecord
from ep_planner.planning.request import NO_SEGMENT_LIMITS
from ep_planner.planning.search.plain_move import Solution, plan_plain_move
from ep_planner.planning.seeds.seed import ROUTE, Seed
from ep_planner.robot.kinematics import frame_matrices
from ep_planner.trajectory.knots import Knots, resample
from ep_planner.trajectory.profiles import quickest_duration

MOST_DIRECT_ROUNDS = 8
NOTHING_TO_GAIN = 1.02  # times the direct motion's duration
FAR_DETOUR = 4.0  # times the least duration with no via points: a route that is longer even at top speed leaves the way
NEAR = 0.1  # rad or m in every joint
SAMPLES = 100  # of the direct motion, in which each via point is looked for
REFINEMENTS = 12
LEAST_GAIN = 0.01  # the least share of an error in time that inverse kinematics is taken to show
SAME_TIME = 1e-5  # s
CLOSEST_KNOTS = 5e-4  # s


def along_direct_motion(pipeline: Pipeline, problem: Problem, best: Solution, rounds: int) -> Solution:
    """A quicker solution than `best`, if the direct motion leads to one; else that."""
    regions = [goal for (goals,) in problem.segments for goal in goals]
    is_prescribed = not all(r.is_free and r.blend != 0 and r.limits is NO_SEGMENT_LIMITS for r in regions)
    path = best.found.curve.knots.q
    least = quickest_duration(problem.group.steps_between(problem.start.q, path[-1]), problem.needs.rate_limits)
    is_detour = duration_at_top_speed(problem, path) >= FAR_DETOUR * least
    if is_prescribed or is_detour or best.found.duration <= NOTHING_TO_GAIN * least:
        return best
    aside = Pipeline(pipeline.deadline, SearchRecord())
    try:
        direct = plan_plain_move(
            aside, replace(problem, segments=problem.segments[-1:]), None, min(rounds, MOST_DIRECT_ROUNDS)
        )
    except PlanningError as error:
        if is_interruption(error):
            raise
        pipeline.record.report.end_step("seed", "direct motion", str(error))
        return best
    pipeline.record.report.end_step("seed", "direct motion", f"{direct.found.duration:.3f} s")
    if best.found.duration <= NOTHING_TO_GAIN * direct.found.duration or not (
        passed := _passed(pipeline, problem, direct.found.curve)
    ):
        return best
    (knots, _, _), (times, waypoints) = direct.found.curve, zip(*passed, strict=True)
    section = Section(problem, problem.start, [*waypoints, Waypoint(knots.q[-1], direct.found.distances)], "goal")
    as_it_is = TimedCurve(knots, np.array([*times, knots.times[-1]]))
    found = _passes_all(section, as_it_is) and pipeline.accept(section, as_it_is, "direct motion")
    found = found or pipeline.solve(
        section, Seed("direct motion", ROUTE, _with_knots_at(problem.group.space, knots, np.array(times)))
    )
    return Solution(found, direct.goal_index) if found and found.duration < best.found.duration else best


def duration_at_top_speed(problem: Problem, path: Floats) -> float:
    """Of a motion through the rows of `path`, were only the joints' velocities limited."""
    steps = problem.group.steps_between(path[:-1], path[1:])
    return float((np.abs(steps) / problem.needs.rate_limits[0]).max(axis=1).sum())


def _passes_all(section: Section, curve: TimedCurve) -> bool:
    q = resample(section.group.space, curve.knots, np.r_[0, curve.passes]).q
    return route_waypoints(section, curve).are_met(section.group, section.collision.tree, q)


def _passed(pipeline: Pipeline, problem: Problem, curve: TimedCurve) -> list[tuple[float, Waypoint]]:
    """When a curve is nearest to each via point, and the waypoint there. Empty unless it is near all, in order."""
    group, passed = problem.group, []
    earliest, latest = CLOSEST_KNOTS, curve.duration - CLOSEST_KNOTS  # at rest, a miss would not tell the time
    samples = resample(group.space, curve.knots, np.linspace(earliest, latest, SAMPLES))
    frames = np.array([frame_matrices(problem.collision.tree, q) for q in samples.q])
    for ((region,),) in problem.segments[:-1]:
        pipeline.deadline.check()
        first = max(int(np.searchsorted(samples.times, earliest)) - 1, 0)
        time = max(
            earliest, samples.times[first + _misses(problem, region, samples.q[first:], frames[first:]).argmin()]
        )
        if (found := _nearest_pass(pipeline, problem, region, curve, time, (earliest, latest))) is None:
            return []
        passed.append(found)
        earliest = found[0]
    return passed


def _nearest_pass(
    pipeline: Pipeline, problem: Problem, region: GoalRegion, curve: TimedCurve, time: float, span: tuple[float, float]
) -> tuple[float, Waypoint] | None:
    """The secant method on the time, from a guess, until the via point lies neither ahead nor behind.

    Inverse kinematics makes no self-motion. Where the curve is mostly that, its step shows only part of the error.
    """
    group, longest_shift = problem.group, curve.duration / SAMPLES
    nearer_end = curve.knots.q[0 if time < curve.duration / 2 else -1]  # it may lie beyond a soft limit
    candidates = GoalWaypoints(problem, region, nearer_end, pipeline.deadline)
    ik, shift, last_lead = candidates.ik, 0.0, 0.0
    for _ in range(REFINEMENTS):
        _, (q,), (v,), _ = resample(group.space, curve.knots, np.array([time]))
        there = ik.settle(q) if ik else goal_configuration(problem.collision, region.joints, q, region.name)
        if not isinstance(there, np.ndarray) or np.abs(miss := group.steps_between(q, there)).max() > NEAR:
            return None
        lead = float(miss @ v / max(v @ v, 1e-30))  # s
        gain = min(max((last_lead - lead) / shift, LEAST_GAIN), 1.0) if shift else 1.0
        later = float(np.clip(time + np.clip(lead / gain, -longest_shift, longest_shift), *span))
        time, shift, last_lead = later, later - time, lead
        if abs(shift) < SAME_TIME:
            break
    assert isinstance(there, np.ndarray)
    waypoint = candidates.check(there, free=True)
    return (time, waypoint) if waypoint else None


def _misses(problem: Problem, region: GoalRegion, q: Floats, frames: Floats) -> Floats:
    """How far each configuration is from a via point, roughly and squared, given its `frame_matrices`."""
    if not region.poses:
        wanted = goal_positions(problem.collision, region.joints, problem.start.q)
        return np.asarray(np.square(problem.group.steps_between(q, short_way(problem.group, wanted, q))).sum(axis=1))
    misses, constraints = np.zeros(len(q)), region.constraints
    for kind, frame, tool, target in zip(*constraints[:4], strict=True):
        actual = tool @ frames[:, frame, :3, :3].transpose(0, 2, 1)
        if kind >= EULER:
            misses += TURN_WEIGHT / 2 * np.square(actual[:, :3] - target[:3]).sum(axis=(1, 2))
        else:
            misses += np.square(actual[:, 3] + frames[:, frame, :3, 3] - target[3]).sum(axis=1)
    return misses


def _with_knots_at(space: Space, knots: Knots, passes: Floats) -> TimedCurve:
    """The same curve with a knot at each of the via points' times, but where that would crowd another."""
    spaced = list(knots.times)
    for time in passes:
        if min(abs(time - other) for other in spaced) >= CLOSEST_KNOTS:
            spaced.append(time)
    times = np.sort(spaced)
    nearest = times[np.abs(passes[:, None] - times).argmin(axis=1)]
    return TimedCurve(resample(space, knots, times), np.append(nearest, times[-1]))
