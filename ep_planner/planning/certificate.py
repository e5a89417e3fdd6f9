"""The certificate: limits and clearance, proven on the curve that the controller runs. Nothing leaves without it."""

from dataclasses import dataclass

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode
from ep_planner.planning.budget import Budget
from ep_planner.planning.stage import Stage
from ep_planner.planning.sweep import LEVEL_SHARE, Proof, Verdict, make_scratch, prove_clear
from ep_planner.planning.trajectory import Bounds, Knots, bound
from ep_planner.robot.validation import RATES

RATE_ROUND_OFF = 1e-9  # relative
POSITION_ROUND_OFF = 1e-9  # rad or m


@dataclass(frozen=True)
class Fault:
    """Why a curve is refused."""

    message: str
    code: ErrorCode
    pair: int = -1  # the pair that comes too close, if that is why
    time: float = 0.0


def certify(
    stage: Stage, knots: Knots, limits: Floats, span: Floats, distances: Floats, budget: Budget
) -> float | Fault:
    """The curve's proven clearance, or its first fault.

    Args:
        limits: (3, nv) on velocity, acceleration and jerk.
        span: (2, nq) least and greatest positions.
        distances: of each pair, the lesser of those at the curve's two ends, from `Stage.end_distances`. That found
            no solid inside another, and none can get there without crossing a surface.
    """
    bounds = bound(stage.group.space, knots)
    fault = _limit_fault(stage, knots, bounds, limits, span) or _forbidden_fault(stage, knots, bounds, budget)
    return fault or _clearance(stage, knots, bounds, distances, budget)


def _forbidden_fault(stage: Stage, knots: Knots, bounds: Bounds, budget: Budget) -> Fault | None:
    if entry := stage.forbidden.first_entry(knots, bounds, budget):
        name, time = entry
        return Fault(f"the forbidden configuration {name!r} comes too near at {time:.3f} s", ErrorCode.NO_PATH)
    return None


def _limit_fault(stage: Stage, knots: Knots, bounds: Bounds, limits: Floats, span: Floats) -> Fault | None:
    group = stage.group
    if not np.isfinite(bounds.quintics).all():
        return Fault("the curve is not finite", ErrorCode.NOT_CONVERGED)
    ratios = bounds.rates / limits
    if not ratios.max() <= 1 + RATE_ROUND_OFF:
        order, v = divmod(int(ratios.argmax()), group.space.nv)
        message = f"the {RATES[order]} of {group.joint_of_v[v]!r} reaches {ratios.max():.3f} times its limit"
        return Fault(message, ErrorCode.CONSTRAINT_VIOLATED)
    reached = knots.q[:-1, :, None] + bounds.ranges
    excess = np.maximum(span[0] - reached[:, :, 0], reached[:, :, 1] - span[1])
    if not excess.max() <= POSITION_ROUND_OFF:
        segment, i = divmod(int(excess.argmax()), group.space.nq)
        message = f"{group.joint_of_q[i]!r} passes its position limit by {excess.max():.3g}"
        return Fault(f"{message} after {knots.times[segment]:.3f} s", ErrorCode.CONSTRAINT_VIOLATED)
    return None


def _clearance(stage: Stage, knots: Knots, bounds: Bounds, distances: Floats, budget: Budget) -> float | Fault:
    required, space = stage.required(distances), stage.group.space
    level = np.maximum(LEVEL_SHARE * distances, required).min(initial=stage.options.margin)
    proof, scratch = Proof(int(Verdict.CLEAR), 0, 0.0, -1, float(level)), make_scratch(stage.moving, space)
    while proof.verdict == Verdict.CLEAR:
        if proof.segment == len(bounds.quintics):
            return proof.level
        budget.check()
        proof = prove_clear(stage.moving, space, knots.q, bounds, required, proof, scratch)
    begin, end = knots.times[proof.segment : proof.segment + 2]
    time = float(begin + proof.u * (end - begin))
    how = "come closer than" if proof.verdict == Verdict.TOO_CLOSE else "cannot be proven to keep"
    message = f"{stage.pair_names(proof.pair)} {how} {1e3 * required[proof.pair]:.1f} mm at {time:.3f} s"
    return Fault(message, ErrorCode.NO_PATH, proof.pair, time)
