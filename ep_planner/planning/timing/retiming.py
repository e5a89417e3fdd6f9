"""A minimised spline's final timing: through its via points exactly, and just within every limit."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.planning.certificate.tool import make_tool_check, tool_speeds
from ep_planner.planning.model.joint_group import JointGroup
from ep_planner.planning.problem import StartState
from ep_planner.planning.timing.duration import SHORTEST_DURATION, refuse_endless
from ep_planner.planning.timing.spline import spline_knots
from ep_planner.robot.kinematics import Tree
from ep_planner.trajectory.knots import Knots, bound
from ep_planner.trajectory.trajectory import Trajectory

SLACK = 1e-4  # relative: room for rounding the times to nanoseconds
REALLOCATIONS = 8
VIA_CORRECTIONS = 4


class Vias(NamedTuple):
    q: Floats  # (n, nq)
    breaks: Ints  # the index of the break at which each is passed
    samples: Ints  # and of the potential's sample there


def paced(tree: Tree, start: StartState, points: Floats, times: Floats, vias: Vias | None, rigid: bool) -> Knots:
    """The spline at its breaks: at `times` if those are `rigid`, else stretched to just meet its limits."""
    space = start.group.space
    if start.tool.cap and not rigid:
        times = _reallocated(tree, start, points, times)
    for _ in range(VIA_CORRECTIONS if vias else 0):
        assert vias is not None
        _pull_through(start, points, times, vias)
    knots = spline_knots(space, points, times, start.rates)
    if rigid:
        return knots
    bounds = bound(space, knots)
    velocity, acceleration, jerk = (bounds.rates / start.limits).max(axis=1).tolist()
    stretch = max(velocity, acceleration ** (1 / 2), jerk ** (1 / 3))
    if cap := start.tool.cap:
        stretch = max(
            stretch, tool_speeds(make_tool_check(tree, space, knots.q, bounds), cap, knots.times).max() / cap.speed
        )
    refuse_endless(stretch * times[-1])
    return spline_knots(space, points, times * max((1 + SLACK) * stretch, SHORTEST_DURATION / times[-1]), start.rates)


def slowed(group: JointGroup, knots: Knots, duration: float) -> Knots:
    """The same path from rest, evenly slowed to take `duration`."""
    factor = duration / knots.times[-1]
    times = np.rint(knots.times * factor * 1e9) / 1e9
    q, v, a = Trajectory(group.names, *knots, _space=group.space).sample(np.append(times[:-1] / factor, np.inf))
    return Knots(times, q, v / factor, a / factor**2)


def _pull_through(start: StartState, points: Floats, times: Floats, vias: Vias) -> None:
    """Move the control point nearest each via point by its miss, over that point's weight there."""
    space, k = start.group.space, vias.breaks
    miss = start.group.steps_between(spline_knots(space, points, times, start.rates).q[k], vias.q)
    before, after, both = times[k] - times[k - 1], times[k + 1] - times[k], times[k + 1] - times[k - 1]
    weight = 1 - after**2 / (both * (times[k + 1] - times[k - 2])) - before**2 / (both * (times[k + 2] - times[k - 1]))
    points[k + 1] = start.group.moved(points[k + 1], miss / weight[:, None])


def _reallocated(tree: Tree, start: StartState, points: Floats, times: Floats) -> Floats:
    """Times that slow each segment by what the tool's cap asks of it. The path hardly changes with them."""
    space, cap = start.group.space, start.tool.cap
    assert cap is not None
    shortest = lengths = best = np.diff(times)
    orders, least = np.arange(1, 4), np.inf
    for _ in range(REALLOCATIONS):
        knots = spline_knots(space, points, np.r_[0, lengths.cumsum()], start.rates)
        bounds = bound(space, knots)
        peaks = bounds.peaks[:, space.line_q, 1:] / start.limits[:, space.line_v].T
        joints = (peaks.max(axis=1, initial=0.0) ** (1 / orders)).max(axis=1) / lengths
        ratios = np.maximum(
            joints, tool_speeds(make_tool_check(tree, space, knots.q, bounds), cap, knots.times) / cap.speed
        )
        if (duration := lengths.sum() * ratios.max()) < least:
            best, least = lengths, duration
        change = np.convolve(np.log(np.pad(ratios + 1e-9, 1, mode="edge")), [0.2, 0.5, 0.2], "valid")
        lengths = np.maximum(shortest, lengths * np.exp(change))
    return np.r_[0, best.cumsum()]
