"""From the quickest motion found to the one that was asked for: of a given duration, and of least energy."""

import numbers
from collections.abc import Iterator

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.optimiser.settings import SAMPLED, THRIFTY, WARM
from ep_planner.planning.point_to_point import EnergyWeights, PointToPoint
from ep_planner.planning.problem import StartState, goals_of, parts_of
from ep_planner.planning.request import PoseGoal, Request
from ep_planner.planning.route import passing_times
from ep_planner.planning.seed_order import Solution
from ep_planner.planning.solving import solve_in
from ep_planner.planning.timing.duration import LONGEST_DURATION, SHORTEST_DURATION
from ep_planner.planning.timing.retiming import slowed
from ep_planner.trajectory.knots import Knots
from ep_planner.trajectory.trajectory import Trajectory

OBJECTIVES = ("time", "energy")
ENERGY_LEISURE = 1.5  # times the quickest duration, where none is given
TORQUE_WEIGHT = 2.0  # of ∫|τ|² over that of the quickest motion slowed evenly
KINETIC_WEIGHT = 0.05  # likewise, of the kinetic energy
COAST = 3.0  # rad or m, of a start's speed times the duration: past that, a smooth curve would swing far out
PHASES = np.linspace(0.0, 1.0, 101)


class Remaining(float):
    """A duration that is left of a motion under way. It is kept where it can be, and is no cause of failure."""


def check_objective(request: Request) -> None:
    if request.objective not in OBJECTIVES:
        raise InputError(f"the objective is {request.objective!r}: use one of {list(OBJECTIVES)}")
    duration = request.duration
    if duration is not None and not (isinstance(duration, numbers.Real) and 0 < float(duration) <= LONGEST_DURATION):
        raise InputError(f"the duration is {duration!r}: it must be above 0 and at most {LONGEST_DURATION:g} s")
    if request.objective == "energy" and _has_line(request):
        raise InputError("the energy objective takes no straight lines: plan those apart", ErrorCode.UNSUPPORTED)


def is_hurried(request: Request) -> bool:
    """Whether it asks for the quickest motion."""
    return request.duration is None and request.objective == "time"


def _has_line(request: Request) -> bool:
    parts = (part for goal in (*request.via, *goals_of(request)) for part in parts_of(goal))
    return any(isinstance(part, PoseGoal) and part.straight for part in parts)


def meet_objective(
    stage: CollisionModel, start: StartState, request: Request, quickest: Solution, budget: Deadline
) -> Solution:
    """The first of the `_candidates` that is certified. It ends where `quickest` does."""
    if is_hurried(request):
        return quickest
    quick, lenient = quickest.trajectory, isinstance(request.duration, Remaining)
    duration = round(float(request.duration or ENERGY_LEISURE * quick.duration), 9)
    if duration == quick.duration or (lenient and duration < quick.duration):
        return quickest
    vias, distances = quick.sample(quickest.passes)[0], stage.start_distances(start.q)
    for q in vias:
        distances = np.minimum(distances, stage.end_distances(q, "via point", ErrorCode.GOAL_IN_COLLISION))
    leg = PointToPoint(stage, start, distances, quick.positions[-1].copy(), budget)
    budget.obstacle, budget.witness = "", None
    if len(vias):
        leg.make_room_for(quick)
    for candidate in filter(None, _candidates(leg, request, quickest, _time_in_motion(leg, quick, duration))):
        on_time = lenient or candidate.duration == duration
        if trajectory := candidate if on_time else leg.accept(_waiting_at_the_end(candidate._knots, duration))[0]:
            return quickest._replace(trajectory=trajectory, passes=passing_times(trajectory, vias))
    if lenient or request.duration is None:
        return quickest
    if duration < quick.duration:
        message = f"the duration is {duration:g} s, but the quickest motion found takes {quick.duration:.4g} s"
        raise PlanningError(message, ErrorCode.CONSTRAINT_VIOLATED)
    code = ErrorCode.PATH_BLOCKED if leg.encounter is not None else ErrorCode.CONSTRAINT_VIOLATED
    raise budget.failure(f"no motion of {duration:g} s was found", code)


def _time_in_motion(leg: PointToPoint, quick: Trajectory, duration: float) -> float:
    """All of the duration, unless the arm starts far too quickly for it."""
    speed, coast = float(np.abs(leg.start.rates[0]).max()), max(COAST, 2 * float(np.abs(leg.travel).max()))
    return min(duration, round(max(2 * quick.duration, coast / speed), 9)) if speed * duration > coast else duration


def _candidates(
    leg: PointToPoint, request: Request, quickest: Solution, duration: float
) -> Iterator[Trajectory | None]:
    """Motions of this duration or else the quickest, the most wanted first; None for each that fails."""
    quick, passes = quickest.trajectory, np.array(quickest.passes)
    on_the_way = isinstance(request.duration, Remaining) and leg.moving  # where there is no time for more
    passes = passes[(np.diff(passes, prepend=0.0) > 0) & (passes < quick.duration)]
    shapeable = quick.duration > SHORTEST_DURATION and not _has_line(request)
    if duration < quick.duration:
        if leg.stage.traffic and shapeable and duration > leg.least_duration:  # the search tries only a few durations
            yield solve_in(leg, duration, quick, passes, SAMPLED[0])
        return
    if request.objective == "energy" and shapeable and not on_the_way:
        yield from _thrifty(leg, quick, passes, duration)
    if not leg.moving:
        yield leg.accept(slowed(leg.start.group, quick._knots, duration))[0]
    for effort in (WARM, SAMPLED[0])[: 2 - on_the_way] if shapeable else ():
        yield solve_in(leg, duration, quick, passes, effort)
    yield quick


def _thrifty(leg: PointToPoint, quick: Trajectory, passes: Floats, duration: float) -> Iterator[Trajectory | None]:
    """Each term is weighed against its size for the slowed motion, so that a small motion stays small."""
    loading = leg.start.loading
    assert loading is not None
    squares, kinetic = _means(loading, quick, duration)
    energy = EnergyWeights(2 * TORQUE_WEIGHT / squares, KINETIC_WEIGHT / kinetic)
    for effort in (THRIFTY, SAMPLED[1]):
        if found := solve_in(leg, duration, quick, passes, effort, energy):
            yield found if leg.moving or _means(loading, found, duration)[0] < squares else None
            return


def _means(loading: TorqueModel, trajectory: Trajectory, duration: float) -> tuple[float, float]:
    """Of |τ|² and of the kinetic energy, were the trajectory slowed evenly to `duration`. Neither is zero."""
    pace = trajectory.duration / duration
    q, v, a = trajectory.sample(PHASES * trajectory.duration)
    squares = np.square(loading.torques(q, pace * v, pace**2 * a)).sum(axis=1)
    momenta = (loading.torques(q, a=v) - loading.torques(q))[:, loading.own_rows]
    kinetic = 0.5 * pace**2 * (momenta * v).sum(axis=1)
    squares_mean, kinetic_mean = (max(float((x[1:] + x[:-1]).mean()) / 2, 1e-30) for x in (squares, kinetic))
    return squares_mean, kinetic_mean


def _waiting_at_the_end(knots: Knots, duration: float) -> Knots:
    return Knots(np.append(knots.times, duration), *(np.vstack([x, x[-1]]) for x in knots[1:]))
