"""Scaling a curve from rest in time, so that it just keeps its limits and the cap on the tool's speed."""

import numpy as np

from ep_planner._jit import Floats
from ep_planner.planning.certificate.base_motion import group_bounds
from ep_planner.planning.certificate.certify import Requirements
from ep_planner.planning.certificate.tool import make_tool_check, tool_speeds
from ep_planner.planning.problem.duration import SHORTEST_DURATION, refuse_endless
from ep_planner.planning.timing.spline import spline_knots
from ep_planner.trajectory.knots import Knots, QuinticBounds, bound, scaled_times
from ep_planner.trajectory.time_scaling import factor_to_limits

SLACK = 1e-4  # relative: room for rounding the times to nanoseconds
REALLOCATIONS = 8


def factor_to_keep(needs: Requirements, knots: Knots) -> float:
    """The least factor on all times at which a curve keeps its limits on rates and on the tool's speed."""
    bounds = group_bounds(needs.collision.group, knots)
    factor = factor_to_limits(bounds.rates, needs.rate_limits)
    if needs.tool.cap:
        factor = max(factor, float(tool_speed_ratios(needs, knots, bounds).max()))
    refuse_endless(factor * knots.times[-1])
    return float(max((1 + SLACK) * factor, SHORTEST_DURATION / knots.times[-1]))


def tool_speed_ratios(needs: Requirements, knots: Knots, bounds: QuinticBounds) -> Floats:
    """A bound on the tool's speed in each span, over its cap."""
    collision, cap = needs.collision, needs.tool.cap
    assert cap is not None
    return (
        tool_speeds(make_tool_check(collision.tree, collision.group.space, knots.q, bounds), cap, knots.times)
        / cap.speed
    )


def retimed_spline(needs: Requirements, points: Floats, times: Floats) -> Knots:
    """A B-spline from rest at its breaks, which lie as `times` do but for what the limits and the tool's cap ask."""
    space = needs.collision.group.space
    rest = np.zeros((2, space.nv))
    if needs.tool.cap:
        times = _reallocated(needs, points, times, rest)
    factor = factor_to_keep(needs, spline_knots(space, points, times, rest))
    return spline_knots(space, points, scaled_times(times, factor), rest)


def _reallocated(needs: Requirements, points: Floats, times: Floats, rest: Floats) -> Floats:
    """Times that slow each span by what the tool's cap asks of it. The path hardly changes with them."""
    space = needs.collision.group.space
    shortest = lengths = best = np.diff(times)
    orders, least = np.arange(1, 4), np.inf
    for _ in range(REALLOCATIONS):
        knots = spline_knots(space, points, np.r_[0, lengths.cumsum()], rest)
        bounds = bound(space, knots)
        peaks = bounds.peaks[:, space.line_q, 1:] / needs.rate_limits[:, space.line_v].T
        joints = (peaks.max(axis=1, initial=0.0) ** (1 / orders)).max(axis=1) / lengths
        ratios = np.maximum(joints, tool_speed_ratios(needs, knots, bounds))
        if (duration := lengths.sum() * ratios.max()) < least:
            best, least = lengths, duration
        change = np.convolve(np.log(np.pad(ratios + 1e-9, 1, mode="edge")), [0.2, 0.5, 0.2], "valid")
        lengths = np.maximum(shortest, lengths * np.exp(change))
    return np.r_[0, best.cumsum()]
