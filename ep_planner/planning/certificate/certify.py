"""The certificate: limits and clearance, proven on the curve that the controller runs. Nothing leaves without it."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.geometry.product import Space
from ep_planner.planning.certificate.base_motion import greatest_slip, group_bounds
from ep_planner.planning.certificate.continuous_collision import (
    ClearanceProof,
    ClearanceVerdict,
    collision_scratch,
    prove_clear,
)
from ep_planner.planning.certificate.limits import worst_limits
from ep_planner.planning.certificate.moving_obstacles import first_encounter
from ep_planner.planning.certificate.path_following import first_departure
from ep_planner.planning.certificate.path_speed import SPEED_TOLERANCE, speed_shares
from ep_planner.planning.certificate.resting import stretches
from ep_planner.planning.certificate.tool import (
    NO_TOOL_LIMITS,
    ToolLimits,
    first_violation,
    make_tool_check,
    tool_speeds,
)
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.constraints.nominal_path import Progress
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.model.margins import WAIVED, first_level
from ep_planner.planning.model.resting_loads import SINKING
from ep_planner.robot.bases import MOST_SLIP
from ep_planner.robot.bodies import World
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.validation import RATES
from ep_planner.trajectory.knots import RATE_ROUND_OFF, Knots, QuinticBounds, bound, resample

POSITION_ROUND_OFF = 1e-9  # rad or m
LARGEST_COEFFICIENT = 1e7  # rad or m. Below it, no bound overflows, and round-off stays negligible.


class Requirements(NamedTuple):
    """What a curve must keep."""

    collision: CollisionChecker
    rate_limits: Floats  # (3, nv) on velocity, acceleration and jerk
    position_limits: Floats  # (2, nq) least and greatest
    tool: ToolLimits = NO_TOOL_LIMITS
    torque: TorqueModel | None = None  # None where torques play no part
    may_end_deeper: bool = True  # in a resting contact, than the request starts. Only an end that it asks for may.


class Check(Enum):
    """The parts of the certificate, each with the code of its refusal."""

    FINITE = "finite", ErrorCode.NOT_CONVERGED
    RATES = "rates", ErrorCode.CONSTRAINT_VIOLATED
    POSITIONS = "positions", ErrorCode.CONSTRAINT_VIOLATED
    SLIP = "slip", ErrorCode.CONSTRAINT_VIOLATED
    FORBIDDEN = "forbidden configurations", ErrorCode.NO_PATH
    TOOL_SPEED = "tool speed", ErrorCode.CONSTRAINT_VIOLATED
    TOOL_POSE = "tool pose", ErrorCode.CONSTRAINT_VIOLATED
    PATH = "path", ErrorCode.CONSTRAINT_VIOLATED
    PATH_SPEED = "speed along the path", ErrorCode.CONSTRAINT_VIOLATED
    CLEARANCE = "clearance", ErrorCode.NO_PATH
    TORQUES = "torques", ErrorCode.OVERLOADED
    MOVING_OBSTACLES = "moving obstacles", ErrorCode.PATH_BLOCKED


class Fault(NamedTuple):
    """The first check that a curve fails. It passes those that come before in `Check`."""

    check: Check
    message: str
    culprit: int = -1  # the index of the pair or of the pose constraint
    time: float = 0.0  # s from the start of the whole trajectory
    excess: float = 1.0  # how many times its limit a rate or the tool's speed reaches; or `Overload.slowing`
    pair: Ints | None = None  # the two members
    q: Floats | None = None  # where they come too close

    @property
    def code(self) -> ErrorCode:
        return ErrorCode(self.check.value[1])

    def error(self, collision: CollisionChecker) -> PlanningError:
        if self.pair is None or self.q is None:
            return PlanningError(self.message, self.code)
        return collision.error_at(self.message, self.code, self.pair, self.q, self.time)


def certify(
    needs: Requirements,
    knots: Knots,
    distances: Floats,
    deadline: Deadline,
    start_time: float = 0.0,
    progress: Progress | None = None,
) -> float | Fault:
    """The curve's proven clearance in metres, or its first fault.

    Args:
        distances: (P,) of each pair, the least at the curve's start, via points and end, from `CollisionChecker`.
            That found no solid inside another, and none can get there without crossing a surface.
        start_time: seconds after the moving obstacles' time zero at which the curve's own clock starts.
        progress: along a path that the curve must follow.
    """
    space, bounds = needs.collision.group.space, group_bounds(needs.collision.group, knots)
    curve = BoundedCurve(space, knots._replace(times=knots.times + start_time) if start_time else knots, bounds)
    if fault := _limits(needs, knots, curve) or _forbidden(needs, curve, deadline) or _tool(needs, curve, deadline):
        return fault
    if progress and (fault := _following(needs, knots, curve, progress, deadline)):
        return fault
    if not needs.may_end_deeper and (fault := _deeper_end(needs.collision, curve, distances)):
        return fault
    if isinstance(clearance := _clearance(needs.collision, curve, distances, deadline), Fault):
        return _on_path(clearance, curve, progress) if progress else clearance
    if needs.torque and not needs.torque.is_proven(knots, bounds, deadline):
        message, slowing = needs.torque.overload(curve.knots)
        return Fault(Check.TORQUES, message, excess=slowing)
    return _among_moving_obstacles(needs.collision, curve, knots.times[0], clearance, deadline)


class BoundedCurve(NamedTuple):
    space: Space
    knots: Knots  # on the whole trajectory's clock
    bounds: QuinticBounds

    def time_at(self, segment: int, u: float) -> float:
        begin, end = self.knots.times[segment : segment + 2]
        return float(begin + u * (end - begin))

    def position_at(self, time: float) -> Floats:
        return np.asarray(resample(self.space, self.knots, np.array([max(time, self.knots.times[0])])).q[0])


def _limits(needs: Requirements, knots: Knots, curve: BoundedCurve) -> Fault | None:
    group, bounds = needs.collision.group, curve.bounds
    size, (ratio, order, v), (excess, segment, i) = worst_limits(
        knots.q, bounds, needs.rate_limits, needs.position_limits
    )
    if not size <= LARGEST_COEFFICIENT:
        return Fault(Check.FINITE, "the curve is not finite, or too large to bound")
    if knots.times[0] > 0 and (jumps := np.flatnonzero((knots.v[0] != 0) | (knots.a[0] != 0))).size:
        message = f"{group.joint_of_v[jumps[0]]!r} waits for the first point, at {knots.times[0]:g} s"
        return Fault(Check.RATES, f"{message}, and then its velocity or acceleration steps")
    if not ratio <= 1 + RATE_ROUND_OFF:
        message = f"the {RATES[order]} of {group.joint_of_v[v]!r} reaches {ratio:.3f} times its limit"
        return Fault(Check.RATES, message, excess=ratio)
    if not excess <= POSITION_ROUND_OFF:
        message = f"{group.joint_of_q[i]!r} passes its position limit by {excess:.3g}"
        return Fault(Check.POSITIONS, f"{message} after {curve.knots.times[segment]:.3f} s")
    return _slip(group, curve) if group.is_differential else None


def _slip(group: JointGroup, curve: BoundedCurve) -> Fault | None:
    for base in (base for base in group.bases if base.is_differential):
        slip, segment = greatest_slip(base.q, curve.knots.times, curve.knots.q, curve.bounds)
        if not slip <= MOST_SLIP:
            message = f"the differential drive {base.name!r} slips sideways at up to {1e3 * slip:.1f} mm/s"
            return Fault(
                Check.SLIP, f"{message} after {curve.knots.times[segment]:.3f} s, past {1e3 * MOST_SLIP:g} mm/s"
            )
    return None


def _forbidden(needs: Requirements, curve: BoundedCurve, deadline: Deadline) -> Fault | None:
    if entry := needs.collision.forbidden.first_entry(curve.knots, curve.bounds, deadline):
        name, time = entry
        return Fault(Check.FORBIDDEN, f"the forbidden configuration {name!r} comes too near at {time:.3f} s")
    return None


def _tool(needs: Requirements, curve: BoundedCurve, deadline: Deadline) -> Fault | None:
    tool, knots = needs.tool, curve.knots
    if not (tool.names or tool.cap):
        return None
    check = make_tool_check(needs.collision.tree, curve.space, knots.q, curve.bounds)
    if tool.cap and not (excess := tool_speeds(check, tool.cap, knots.times).max() / tool.cap.speed) <= 1:
        return Fault(Check.TOOL_SPEED, f"the tool's speed reaches {excess:.3f} times its cap", excess=excess)
    for segment in range(len(knots.times) - 1 if tool.names else 0):
        deadline.check()
        constraint, u = first_violation(check, tool.constraints, segment)
        if constraint >= 0:
            message = f"{tool.names[constraint]} is not kept at {curve.time_at(segment, u):.3f} s"
            return Fault(Check.TOOL_POSE, message, constraint)
    return None


def _following(
    needs: Requirements, knots: Knots, curve: BoundedCurve, progress: Progress, deadline: Deadline
) -> Fault | None:
    check = make_tool_check(needs.collision.tree, curve.space, knots.q, curve.bounds)
    if (instant := first_departure(check, progress, deadline)) is not None:
        where, what = progress.path.locate(float(progress.place_at(instant)))
        return Fault(Check.PATH, f"{where}, {what} is not kept within its tolerance")
    shares = speed_shares(check, knots.times, progress, deadline)[:, 1]
    if np.count_nonzero(knots.v[0]) and progress.places[0] == 0:  # a start that is too quick has a ramp down
        is_over = np.logical_and.accumulate(shares > 1 + SPEED_TOLERANCE)
        shares[is_over] /= shares[0]
    if not (excess := float(shares.max())) <= 1 + SPEED_TOLERANCE:
        where, what = progress.path.locate(float(progress.place_at(int(shares.argmax()) + 0.5)))
        return Fault(
            Check.PATH_SPEED, f"{where} of {what}, the tool reaches {excess:.3f} times its speed", excess=excess
        )
    return None


def _on_path(fault: Fault, curve: BoundedCurve, progress: Progress) -> Fault:
    instant = float(np.interp(fault.time, curve.knots.times, np.arange(len(curve.knots.times))))
    where, what = progress.path.locate(float(progress.place_at(instant)))
    return fault._replace(message=f"{where}, {what} is blocked: {fault.message}")


def _deeper_end(collision: CollisionChecker, curve: BoundedCurve, distances: Floats) -> Fault | None:
    resting, start, end = collision.resting, collision.q_robot[collision.group.q_index], curve.knots.q[-1]
    if resting is None:
        return None
    for index in resting.near(distances).tolist():
        if resting.depth(index, end) > resting.depth(index, start) + SINKING:
            pair, time = collision.pair(index), float(curve.knots.times[-1])
            message = f"{collision.model.describe(pair)} come to rest closer than they began, at {time:.3f} s"
            return Fault(Check.CLEARANCE, message, index, time, pair=pair, q=end)
    return None


def _clearance(
    collision: CollisionChecker, curve: BoundedCurve, distances: Floats, deadline: Deadline
) -> float | Fault:
    required = collision.required(distances)
    level = first_level(distances, required, float(min(collision.options.margin, collision.still_clearance)))
    resting = collision.resting.near(distances).tolist() if collision.resting else []
    if resting:
        required[resting] = WAIVED
    outcome = _prove(collision, collision.world, curve, required, float(level), deadline)
    for pair in resting:
        for knots, world, distance, is_contact, hovering in stretches(collision, pair, curve.knots):
            if isinstance(outcome, Fault):
                return outcome
            part = BoundedCurve(curve.space, knots, bound(curve.space, knots))
            level = min(outcome, hovering or distance)
            proven = _prove(collision, world, part, np.array([distance]), level, deadline, pair, is_contact)
            if isinstance(proven, Fault):
                outcome = outcome if hovering else proven
            elif not is_contact:
                outcome = proven
    return outcome


def _prove(
    collision: CollisionChecker,
    world: World,
    curve: BoundedCurve,
    required: Floats,
    level: float,
    deadline: Deadline,
    only: int | None = None,
    is_contact: bool = False,
) -> float | Fault:
    """For the checker's own world, or for one that stands for `only` one of its pairs."""
    proof, scratch = (
        ClearanceProof(int(ClearanceVerdict.CLEAR), 0, 0.0, -1, level),
        collision_scratch(world, curve.space),
    )
    world = World(world.tree, world.bodies, world.obstacles, world.pairs.copy())
    while proof.verdict == ClearanceVerdict.CLEAR:
        if proof.segment == len(curve.bounds.quintics):
            return proof.level
        deadline.check()
        proof = prove_clear(world, curve.space, curve.knots.q, curve.bounds, required, proof, scratch)
    culprit, model = proof.pair if only is None else only, collision.model
    time, pair = curve.time_at(proof.segment, proof.u), collision.pair(culprit)
    how = "come closer than" if proof.verdict == ClearanceVerdict.TOO_CLOSE else "cannot be proven to keep"
    how = "come closer than they lie at rest," if is_contact else f"{how} {1e3 * required[proof.pair]:.1f} mm"
    message = f"{model.describe(pair)} {how} at {time:.3f} s{model.remedy(pair)}"
    return Fault(Check.CLEARANCE, message, culprit, time, pair=pair, q=curve.position_at(time))


def _among_moving_obstacles(
    collision: CollisionChecker, curve: BoundedCurve, wait: float, clearance: float, deadline: Deadline
) -> float | Fault:
    """What is left of a proven `clearance`. For `wait` seconds before its first point, the arm stands there."""
    if (moving := collision.moving_obstacles) is None:
        return clearance
    (space, knots, _), least, parts = curve, collision.options.least_margin, [curve]
    if wait > 0:
        waiting = Knots(knots.times[0] - np.array([wait, 0.0]), knots.q[[0, 0]], *np.zeros((2, 2, space.nv)))
        parts.insert(0, BoundedCurve(space, waiting, bound(space, waiting)))
    for part in parts:
        if found := first_encounter(moving, *part, least, deadline):
            pair, index = moving.world.pairs[found.pair], len(collision.world.pairs) + found.pair
            message = (
                f"{collision.model.describe(pair)} come within {1e3 * found.distance:.1f} mm at {found.time:.3f} s"
            )
            return Fault(Check.MOVING_OBSTACLES, message, index, found.time, pair=pair, q=curve.position_at(found.time))
    return min(clearance, least + float(moving.padding.min()))
