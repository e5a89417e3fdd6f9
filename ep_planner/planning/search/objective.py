"""From the quickest motion found to the one that was asked for: of a given duration, and of least energy."""

from collections.abc import Iterator

import numpy as np

from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.costs.torque import EnergyWeights
from ep_planner.planning.optimiser.base import Aim
from ep_planner.planning.pipeline import Pipeline
from ep_planner.planning.problem.duration import SHORTEST_DURATION
from ep_planner.planning.problem.problem import Problem
from ep_planner.planning.problem.section import CertifiedCurve, Section, TimedCurve, section_along
from ep_planner.planning.request import Request, ResumedRequest, has_line, is_hurried
from ep_planner.planning.seeds.seed import ENERGY, SAMPLED, THOROUGH, WARM, Seed
from ep_planner.trajectory.knots import resample
from ep_planner.trajectory.splicing import waiting_until

ENERGY_LEISURE = 1.5  # times the quickest duration, where none is given
TORQUE_WEIGHT = 2.0  # of ∫|τ|² over that of the quickest motion slowed evenly
KINETIC_WEIGHT = 0.05  # likewise, of the kinetic energy
COAST = 3.0  # rad or m, of a start's speed times the duration: past that, a smooth curve would swing far out
PHASES = np.linspace(0.0, 1.0, 101)


def meet_objective(pipeline: Pipeline, problem: Problem, request: Request, quickest: CertifiedCurve) -> CertifiedCurve:
    """The first of the `_candidates` that is certified. It passes the configurations that `quickest` does."""
    if is_hurried(request):
        return quickest
    record, is_resumed = pipeline.record, isinstance(request, ResumedRequest)
    duration = round(float(request.duration or ENERGY_LEISURE * quickest.duration), 9)
    if duration == quickest.duration or (is_resumed and duration < quickest.duration):
        return quickest
    section = section_along(problem, quickest)
    record.causes.clear()
    for found in filter(
        None, _candidates(pipeline, section, request, quickest, _time_in_motion(section, quickest, duration))
    ):
        if is_resumed or found.duration == duration:
            return found
        waiting = TimedCurve(waiting_until(found.curve.knots, duration), np.append(found.curve.passes[:-1], duration))
        if on_time := pipeline.accept(section, waiting, "waiting at the goal"):
            record.report.fallbacks.append(f"the arm reaches the goal after {found.duration:.3f} s, and waits there")
            return on_time
    if is_resumed or request.duration is None:
        record.report.fallbacks.append(f"no motion of {duration:g} s was proven, so this is the quickest one")
        return quickest
    if duration < quickest.duration:
        message = f"the duration is {duration:g} s, but the quickest motion found takes {quickest.duration:.4g} s"
        raise PlanningError(message, ErrorCode.CONSTRAINT_VIOLATED)
    code = ErrorCode.PATH_BLOCKED if record.encounter(section) is not None else ErrorCode.CONSTRAINT_VIOLATED
    raise record.failure(f"no motion of {duration:g} s was found", code)


def _time_in_motion(section: Section, quickest: CertifiedCurve, duration: float) -> float:
    """All of the duration, unless the arm starts far too quickly for it."""
    speed, coast = float(np.abs(section.start.rates[0]).max()), max(COAST, 2 * float(np.abs(section.travel).max()))
    return min(duration, round(max(2 * quickest.duration, coast / speed), 9)) if speed * duration > coast else duration


def _candidates(
    pipeline: Pipeline, section: Section, request: Request, quickest: CertifiedCurve, duration: float
) -> Iterator[CertifiedCurve | None]:
    """Motions of this duration or else the quickest, the most wanted first; None for each that fails."""
    quick, aim = quickest.curve, Aim(duration, slowing=duration / quickest.duration)
    on_the_way = isinstance(request, ResumedRequest) and section.starts_moving  # where there is no time for more
    can_be_shaped = quick.duration > SHORTEST_DURATION and not has_line(request)
    if duration < quick.duration:
        if section.collision.moving_obstacles and can_be_shaped and duration > section.least_duration:
            yield pipeline.solve(
                section, Seed("quickest motion", SAMPLED, quick), aim
            )  # the search tries few durations
        return
    if request.objective == "energy" and can_be_shaped:
        if not on_the_way:
            yield _least_energy(pipeline, section, quick, aim)
        pipeline.record.report.fallbacks.append(
            "no curve of less energy was proven, so this is the quickest one slowed"
        )
    if not section.starts_moving:
        yield pipeline.accept(section, quick.scaled(section.group.space, aim.slowing), "quickest motion, slowed")
    for settings in (WARM, SAMPLED)[: 2 - on_the_way] if can_be_shaped else ():
        yield pipeline.solve(section, Seed("quickest motion", settings, quick), aim)
    yield quickest


def _least_energy(pipeline: Pipeline, section: Section, quick: TimedCurve, aim: Aim) -> CertifiedCurve | None:
    """Each term is weighed against its size for the slowed motion, so that a small motion stays small."""
    model = section.needs.torque
    assert model is not None and aim.duration is not None
    squares, kinetic = _means(model, quick, aim.duration)
    energy = EnergyWeights(2 * TORQUE_WEIGHT / squares, KINETIC_WEIGHT / kinetic)
    for settings in (ENERGY, THOROUGH):
        if found := pipeline.solve(section, Seed("least energy", settings, quick), aim._replace(energy=energy)):
            return found if section.starts_moving or _means(model, found.curve, aim.duration)[0] < squares else None
    return None


def _means(model: TorqueModel, curve: TimedCurve, duration: float) -> tuple[float, float]:
    """Of |τ|² and of the kinetic energy, were the curve slowed evenly to `duration`. Neither is zero."""
    pace = curve.duration / duration
    _, q, v, a = resample(model.group.space, curve.knots, PHASES * curve.duration)
    squares = np.square(model.torques(q, pace * v, pace**2 * a)).sum(axis=1)
    momenta = (model.torques(q, a=v) - model.torques(q))[:, model.own_rows]
    kinetic = 0.5 * pace**2 * (momenta * v).sum(axis=1)
    squares_mean, kinetic_mean = (max(float((x[1:] + x[:-1]).mean()) / 2, 1e-30) for x in (squares, kinetic))
    return squares_mean, kinetic_mean
