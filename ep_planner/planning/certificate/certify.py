"""The certificate: limits and clearance, proven on the curve that the controller runs. Nothing leaves without it."""

from dataclasses import dataclass

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.certificate.continuous_collision import (
    ClearanceProof,
    ClearanceVerdict,
    make_collision_scratch,
    prove_clear,
)
from ep_planner.planning.certificate.tool import (
    NO_TOOL_LIMITS,
    ToolLimits,
    first_violation,
    make_tool_check,
    tool_speeds,
)
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.margins import LEVEL_SHARE
from ep_planner.robot.validation import RATES
from ep_planner.trajectory.knots import RATE_ROUND_OFF, Knots, QuinticBounds, bound
from ep_planner.trajectory.trajectory import Trajectory

POSITION_ROUND_OFF = 1e-9  # rad or m
LARGEST_COEFFICIENT = 1e7  # rad or m. Below it, no bound overflows, and round-off stays negligible.


@dataclass(frozen=True)
class Fault:
    """Why a curve is refused."""

    message: str
    code: ErrorCode  # PATH_BLOCKED for a moving obstacle, and then the curve is sound but for those
    pair: int = (
        -1
    )  # the pair that comes too close, if that is why: among `CollisionModel.moving`, and then the traffic's
    time: float = 0.0
    constraint: int = -1  # the tool's rule that is broken, if that is why
    excess: float = 1.0  # how many times its limit a rate reaches, if that is why; or `Overload.slowing`
    solids: Ints | None = None  # the pair's two members

    def error(self, stage: CollisionModel, knots: Knots) -> PlanningError:
        if self.solids is None:
            return PlanningError(self.message, self.code)
        q = Trajectory(stage.group.names, *knots, _space=stage.group.space).sample(self.time)[0]
        return stage.refusal(self.message, self.code, self.solids, q, self.time)


def certify(
    stage: CollisionModel,
    knots: Knots,
    limits: Floats,
    span: Floats,
    distances: Floats,
    budget: Deadline,
    tool: ToolLimits = NO_TOOL_LIMITS,
    loading: TorqueModel | None = None,
) -> float | Fault:
    """The curve's proven clearance, or its first fault.

    Args:
        limits: (3, nv) on velocity, acceleration and jerk.
        span: (2, nq) least and greatest positions.
        distances: of each pair, the lesser of those at the curve's two ends, from `end_distances`. That found
            no solid inside another, and none can get there without crossing a surface.
    """
    bounds = bound(stage.group.space, knots)
    fault = _limit_fault(stage, knots, bounds, limits, span) or _forbidden_fault(stage, knots, bounds, budget)
    fault = fault or _tool_fault(stage, knots, bounds, tool, budget)
    outcome = fault or _clearance(stage, knots, bounds, distances, budget)
    if isinstance(outcome, Fault):
        return outcome
    if loading and not loading.is_proven(knots, bounds, budget):
        message, slowing = loading.overload(knots)
        return Fault(message, ErrorCode.OVERLOADED, excess=slowing)
    return among_traffic(stage, knots, bounds, outcome, budget)


def among_traffic(
    stage: CollisionModel, knots: Knots, bounds: QuinticBounds, clearance: float, budget: Deadline
) -> float | Fault:
    """What is left of a curve's proven `clearance` among the moving obstacles, or its first fault there."""
    if (traffic := stage.traffic) is None:
        return clearance
    least = stage.options.least_margin
    if (encounter := traffic.first_encounter(stage.group.space, knots, bounds, least, budget)) is None:
        return min(clearance, least + float(traffic.padding.min()))
    pair, needed, time = encounter
    solids = traffic.world.pairs[pair]
    message = f"{stage.pair_names(solids)} come within {1e3 * needed:.1f} mm at {time:.3f} s"
    return Fault(message, ErrorCode.PATH_BLOCKED, len(stage.moving.pairs) + pair, time, solids=solids)


def _tool_fault(
    stage: CollisionModel, knots: Knots, bounds: QuinticBounds, tool: ToolLimits, budget: Deadline
) -> Fault | None:
    if not (tool.names or tool.cap):
        return None
    check = make_tool_check(stage.world.tree, stage.group.space, knots.q, bounds)
    if tool.cap and not (excess := tool_speeds(check, tool.cap, knots.times).max() / tool.cap.speed) <= 1:
        return Fault(
            f"the tool's speed reaches {excess:.3f} times its cap", ErrorCode.CONSTRAINT_VIOLATED, excess=excess
        )
    for segment in range(len(knots.times) - 1 if tool.names else 0):
        budget.check()
        constraint, u = first_violation(check, tool.constraints, segment)
        if constraint >= 0:
            time = _time_at(knots, segment, u)
            return Fault(
                f"{tool.names[constraint]} is not kept at {time:.3f} s",
                ErrorCode.CONSTRAINT_VIOLATED,
                constraint=constraint,
            )
    return None


def _time_at(knots: Knots, segment: int, u: float) -> float:
    begin, end = knots.times[segment : segment + 2]
    return float(begin + u * (end - begin))


def _forbidden_fault(stage: CollisionModel, knots: Knots, bounds: QuinticBounds, budget: Deadline) -> Fault | None:
    if entry := stage.forbidden.first_entry(knots, bounds, budget):
        name, time = entry
        return Fault(f"the forbidden configuration {name!r} comes too near at {time:.3f} s", ErrorCode.NO_PATH)
    return None


def _limit_fault(
    stage: CollisionModel, knots: Knots, bounds: QuinticBounds, limits: Floats, span: Floats
) -> Fault | None:
    group = stage.group
    if not (np.abs(bounds.quintics).max() <= LARGEST_COEFFICIENT and np.abs(knots.q).max() <= LARGEST_COEFFICIENT):
        return Fault("the curve is not finite, or too large to bound", ErrorCode.NOT_CONVERGED)
    if knots.times[0] > 0 and (jumps := np.flatnonzero((knots.v[0] != 0) | (knots.a[0] != 0))).size:
        message = f"{group.joint_of_v[jumps[0]]!r} waits for the first point, at {knots.times[0]:g} s"
        return Fault(f"{message}, and then its velocity or acceleration steps", ErrorCode.CONSTRAINT_VIOLATED)
    ratios = bounds.rates / limits
    if not ratios.max() <= 1 + RATE_ROUND_OFF:
        order, v = divmod(int(ratios.argmax()), group.space.nv)
        message = f"the {RATES[order]} of {group.joint_of_v[v]!r} reaches {ratios.max():.3f} times its limit"
        return Fault(message, ErrorCode.CONSTRAINT_VIOLATED, excess=ratios.max())
    reached = knots.q[:-1, :, None] + bounds.ranges
    excess = np.maximum(span[0] - reached[:, :, 0], reached[:, :, 1] - span[1])
    if not excess.max() <= POSITION_ROUND_OFF:
        segment, i = divmod(int(excess.argmax()), group.space.nq)
        message = f"{group.joint_of_q[i]!r} passes its position limit by {excess.max():.3g}"
        return Fault(f"{message} after {knots.times[segment]:.3f} s", ErrorCode.CONSTRAINT_VIOLATED)
    return None


def _clearance(
    stage: CollisionModel, knots: Knots, bounds: QuinticBounds, distances: Floats, budget: Deadline
) -> float | Fault:
    required, space = stage.required(distances), stage.group.space
    level = np.maximum(LEVEL_SHARE * distances, required).min(initial=stage.options.margin)
    proof, scratch = (
        ClearanceProof(int(ClearanceVerdict.CLEAR), 0, 0.0, -1, float(level)),
        make_collision_scratch(stage.moving, space),
    )
    while proof.verdict == ClearanceVerdict.CLEAR:
        if proof.segment == len(bounds.quintics):
            return proof.level
        budget.check()
        proof = prove_clear(stage.moving, space, knots.q, bounds, required, proof, scratch)
    time = _time_at(knots, proof.segment, proof.u)
    how = "come closer than" if proof.verdict == ClearanceVerdict.TOO_CLOSE else "cannot be proven to keep"
    solids = stage.world.pairs[proof.pair]
    message = f"{stage.pair_names(solids)} {how} {1e3 * required[proof.pair]:.1f} mm at {time:.3f} s"
    return Fault(message + stage.remedy(solids), ErrorCode.NO_PATH, proof.pair, time, solids=solids)
