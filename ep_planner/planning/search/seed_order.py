"""The seeds of one segment, round by round: the geodesic, the straight joint line, and then sampled paths."""

from functools import partial

import numpy as np

from ep_planner._jit import Floats
from ep_planner.planning.certificate.certify import Check
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.optimiser.moving_obstacles import SLOWNESSES
from ep_planner.planning.pipeline import Pipeline
from ep_planner.planning.problem.problem import Problem
from ep_planner.planning.problem.section import CertifiedCurve, Section, TimedCurve, joined_curves
from ep_planner.planning.seeds.base_sampler import BaseSampler
from ep_planner.planning.seeds.closed_form import leg_by_leg, staying, stopping, straight_joint_line
from ep_planner.planning.seeds.rrt_connect import Sampler
from ep_planner.planning.seeds.seed import DIRECT, ROAMING, SAMPLED, THOROUGH, Seed
from ep_planner.trajectory.knots import Knots, reached_range

MOST_ROUNDS = 200
SAMPLING_BATCHES = 20  # in each of the first three rounds; each later three get as many more
SAMPLING_MARGINS = (0.0, -0.005, 0.003)  # m, by turns: a gap may be open though the spheres overlap in it
LINE_PROBES = np.array([4, 2, 6, 1, 7, 3, 5]) / 8  # shares of the way
NEAR_BASE = 0.6  # m
BRAKING_ROUNDS = 2  # after each so many, a moving start is tried with braking first, whatever stands in its way


def solve_segment(pipeline: Pipeline, section: Section, rounds: int) -> CertifiedCurve | None:
    return next(filter(None, (try_round(pipeline, section, round_) for round_ in range(rounds))), None)


def try_round(pipeline: Pipeline, section: Section, round_: int) -> CertifiedCurve | None:
    if section.stays:
        return None if round_ else pipeline.accept(section, staying(section), "staying")
    found = _sampled(pipeline, section, round_) if round_ else _direct(pipeline, section)
    if found or not section.starts_moving:
        return found
    breaks_limits = pipeline.record.first_fault(section, Check.RATES, Check.POSITIONS) is not None
    if (round_ == 0 and breaks_limits) or (round_ and round_ % BRAKING_ROUNDS == 0):
        return _braking_first(pipeline, section, round_ + 1)
    return None


def _direct(pipeline: Pipeline, section: Section) -> CertifiedCurve | None:
    """The optimiser steers by spheres, which can take it away from a straight line that is free."""
    if section.group.is_differential and not _may_drive_directly(section):
        return _sampled(pipeline, section, 1)
    if found := pipeline.solve(
        section, Seed("geodesic", SAMPLED if section.needs.tool.names else DIRECT, section.ends)
    ):
        return found
    if section.has_moving_end:
        return None
    if _is_line_blocked(section, pipeline.deadline):
        pipeline.note_collision(section, partial(straight_joint_line, section), "straight line")
        return None
    line, space = straight_joint_line(section), section.group.space
    for slowness in (1.0, *SLOWNESSES):
        curve = line.scaled(space, slowness) if slowness > 1 else line
        if found := pipeline.accept(section, curve, "straight line", may_slow=True):
            return found.as_fallback(f"the way to the {section.name} is the straight joint line, not optimised")
        if pipeline.record.last_fault(section).check is not Check.MOVING_OBSTACLES:
            break
    return None


def _is_line_blocked(section: Section, deadline: Deadline) -> bool:
    """Whether the straight joint line collides at one of a few points, which is quicker to find than by its proof."""
    for q in section.group.moved(section.start.q, LINE_PROBES[:, None] * section.travel):
        deadline.check()
        if section.collision.is_in_contact(q):
            return True
    return False


def _may_drive_directly(section: Section) -> bool:
    """Whether a differential drive has a use for the geodesic: it is under way, or it may well stay where it is."""
    near = all(np.linalg.norm(section.travel[base.linear]) < NEAR_BASE for base in section.group.bases)
    return section.starts_moving or (near and section.waypoints[0].region is not None)


def _sampled(pipeline: Pipeline, section: Section, round_: int) -> CertifiedCurve | None:
    record, batches, margin = (
        pipeline.record,
        SAMPLING_BATCHES * (1 + (round_ - 1) // 3),
        SAMPLING_MARGINS[(round_ - 1) % 3],
    )
    with_torque = record.first_fault(section, Check.TORQUES) is not None
    if section not in pipeline.samplers or pipeline.samplers[section].is_spent:
        pipeline.samplers[section] = (BaseSampler if section.group.bases else Sampler)(section, round_)
    path = pipeline.samplers[section].search(batches, margin, record.encounter(section), with_torque, pipeline.deadline)
    name = f"sampled path {round_}"
    record.report.end_step("seed", f"{section.name}, {name}", "none found" if path is None else f"{len(path)} points")
    if path is None:
        return None
    if section.group.bases:
        return _along_base_path(pipeline, section, name, path)
    seeds = (Seed(name, settings, path) for settings in (SAMPLED, THOROUGH)[: 1 + (round_ > 1)])
    return next(filter(None, (pipeline.solve(section, seed) for seed in seeds)), None)


def _along_base_path(pipeline: Pipeline, section: Section, name: str, path: Floats) -> CertifiedCurve | None:
    """First with the base free to stand elsewhere at a pose goal. A path that cannot be optimised is run as it is."""
    for settings in (ROAMING, SAMPLED)[section.waypoints[0].region is None :]:
        if found := pipeline.solve(section, Seed(name, settings, path)):
            return found
    if section.has_moving_end or not (
        found := pipeline.accept(section, leg_by_leg(section, path), name, may_slow=True)
    ):
        return None
    return found.as_fallback(
        f"the way to the {section.name} is a sampled path with stops at its corners, not optimised"
    )


def _braking_first(pipeline: Pipeline, section: Section, rounds: int) -> CertifiedCurve | None:
    """Brake in closed form, and go on from there: as soon as no joint runs towards a limit, or else from rest."""
    problem, stop = section.problem, stopping(section.problem, section.start)
    visits = reached_range(section.group.space, stop)
    for last in dict.fromkeys((_clear_of_limits(problem, stop), len(stop.times) - 1)):
        knots = Knots._make(column[: last + 1] for column in stop)
        if isinstance(there := problem.waypoint(knots.q[-1], "end of the braking"), Refusal):
            continue
        there = there._replace(distances=section.start.distances, is_requested=False)
        braking = Section(problem, section.start, [there], section.name, visits=visits)
        if not (braked := pipeline.accept(braking, TimedCurve(knots, knots.times[-1:]), "braking")):
            return None
        start = braking.state_after(braked)
        onward = Section(problem, start, section.waypoints, section.name, visits=visits)
        if rest := _direct(pipeline, onward) if onward.starts_moving else solve_segment(pipeline, onward, rounds):
            both = joined_curves([braked, rest])
            both = both._replace(curve=both.curve._replace(passes=both.curve.passes[1:]))
            return both.as_fallback(
                f"the arm brakes for {braked.duration:.3f} s before it goes on to the {section.name}"
            )
    return None


def _clear_of_limits(problem: Problem, stop: Knots) -> int:
    """The first point of a stop from which no joint needs more than half of its way to a limit."""
    space, (lower, upper) = problem.group.space, problem.needs.position_limits
    q, v = stop.q[:, space.line_q], stop.v[:, space.line_v]
    way = np.where(v > 0, upper[space.line_q] - q, q - lower[space.line_q])
    is_tight = ((v != 0) & (np.abs(q[-1] - q) > way / 2)).any(axis=1)
    return min(int(np.flatnonzero(is_tight).max(initial=0)) + 1, len(stop.times) - 1)
