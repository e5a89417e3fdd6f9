"""Limits on a spline's derivatives and coordinates, as terms of the action.

A derivative's control points bound it, so each gives one constraint r² ≤ 1, with r = rate / (limit × T^k). The
constraint enters through an elastic barrier, min over s > 0 of -μ log s + (s + (r² - 1)/2)² / (2 ε): a logarithmic
barrier inside the limit and a quadratic penalty outside, so any curve may be a first guess. Its curvature uses a
running estimate of the multiplier, as primal-dual interior-point methods do.
"""

import math
from typing import NamedTuple

from ep_planner._jit import Floats, by_reference, inline, kernel
from ep_planner.geometry.product import Space
from ep_planner.reduction.banded import add_entry
from ep_planner.reduction.kinetic import point_weight
from ep_planner.reduction.spline import Grid

ELASTICITY = 0.02  # ε
MULTIPLIER_SPREAD = 30.0  # how far a multiplier's estimate may stray from μ/s, as a factor
RANGE_STIFFNESS = 1e3  # action per rad² of a control point outside its range


@by_reference
class Timing(NamedTuple):
    """What makes the duration T an unknown. The action then gains log T and the limits' barriers."""

    limits: Floats  # (degree, nv) on velocity, acceleration and jerk, per second; no rows for an untimed action
    lower: Floats  # (nv,) range of each line coordinate
    upper: Floats
    lead: Floats  # (degree, 2, nv): control point i is the first one moved by T lead[i, 0] + T² lead[i, 1]
    held: bool = False  # whether T stays as it is given


@inline
def _slack(ratio: float, barrier: float) -> float:
    room = 0.5 * (1.0 - ratio * ratio)
    root = math.sqrt(room * room + 4.0 * barrier * ELASTICITY)
    larger = 0.5 * (abs(room) + root)
    return larger if room > 0.0 else barrier * ELASTICITY / larger


@inline
def elastic_barrier(ratio: float, barrier: float) -> tuple[float, float]:
    """The slack s for a ratio r, and the quadratic part of the barrier there."""
    slack = _slack(ratio, barrier)
    return slack, (slack + 0.5 * (ratio * ratio - 1.0)) ** 2 / (2.0 * ELASTICITY)


@kernel
def limit_action(
    timing: Timing, rates: Floats, duration: float, barrier: float, ratios: Floats, slacks: Floats
) -> float:
    """The barriers' sum for μ = `barrier`. Writes r to `ratios` and s to `slacks`, both shaped as `rates`."""
    stretch, logs, product = 0.0, 0.0, 1.0
    for k in range(len(timing.limits)):
        for v in range(rates.shape[2]):
            scale = 1.0 / (timing.limits[k, v] * duration ** (k + 1))
            for i in range(rates.shape[1] - k):
                ratio = ratios[k, i, v] = rates[k, i, v] * scale
                slack = slacks[k, i, v] = _slack(ratio, barrier)
                stretch += (slack + 0.5 * (ratio * ratio - 1.0)) ** 2
                product *= 2.0 * slack
                if product < 1e-200:  # one logarithm serves many factors
                    logs, product = logs + math.log(product), 1.0
    return stretch / (2.0 * ELASTICITY) - barrier * (logs + math.log(product))


@kernel
def update_multipliers(barrier: float, fraction: float, before: Floats, after: Floats, multipliers: Floats) -> None:
    """Follow λ s = μ to first order, over the `fraction` of a Newton step that took the slacks from `before`."""
    for k in range(len(multipliers)):
        for i in range(multipliers.shape[1] - k):
            for v in range(multipliers.shape[2]):
                old, slack = multipliers[k, i, v], before[k, i, v]
                new = old + (fraction * (barrier - old * slack) - old * (after[k, i, v] - slack)) / slack
                primal = barrier / after[k, i, v]
                multipliers[k, i, v] = min(max(new, primal / MULTIPLIER_SPREAD), primal * MULTIPLIER_SPREAD)


@kernel
def add_limit_terms(
    grid: Grid,
    timing: Timing,
    duration: float,
    barrier: float,
    ratios: Floats,
    slacks: Floats,
    multipliers: Floats,
    momenta: Floats,
    band: Floats,
    coupling: Floats,
) -> tuple[float, float]:
    """Add the barriers' derivatives by the rates to `momenta`, and their curvature to `band` and `coupling`.

    `coupling` is the mixed derivative by the control points and log T. Returns the slope and curvature in log T.
    """
    nv = ratios.shape[2]
    slope_t = curvature_t = 0.0
    for k in range(len(timing.limits)):
        for v in range(nv):
            scale = 1.0 / (timing.limits[k, v] * duration ** (k + 1))
            for i in range(ratios.shape[1] - k):
                ratio, slack, multiplier = ratios[k, i, v], slacks[k, i, v], multipliers[k, i, v]
                slope = barrier * ratio / slack
                curvature = multiplier * (1.0 + ratio * ratio / (slack + ELASTICITY * multiplier))
                ratio_t = -(k + 1) * ratio
                momenta[k, i, v] += slope * scale
                slope_t += slope * ratio_t
                curvature_t += curvature * ratio_t * ratio_t
                for a in range(k + 2):
                    weight = curvature * scale * point_weight(grid, k, i, a)
                    coupling[(i + a) * nv + v] += weight * ratio_t
                    for b in range(a + 1):
                        add_entry(
                            band, (i + a) * nv + v, (i + b) * nv + v, weight * scale * point_weight(grid, k, i, b)
                        )
    return slope_t, curvature_t


@inline
def _overshoot(timing: Timing, v: int, position: float) -> float:
    return max(position - timing.upper[v], 0.0) + min(position - timing.lower[v], 0.0)


@kernel
def range_action(space: Space, timing: Timing, points: Floats) -> float:
    """The penalty on control points outside their range. A spline stays in the hull of its control points."""
    total = 0.0
    for line in range(len(space.line_v)):
        for i in range(len(points)):
            total += _overshoot(timing, space.line_v[line], points[i, space.line_q[line]]) ** 2
    return 0.5 * RANGE_STIFFNESS * total


@kernel
def add_range_terms(space: Space, timing: Timing, points: Floats, gradient: Floats, band: Floats) -> None:
    for line in range(len(space.line_v)):
        v = space.line_v[line]
        for i in range(len(points)):
            overshoot = _overshoot(timing, v, points[i, space.line_q[line]])
            if overshoot != 0.0:
                gradient[i, v] += RANGE_STIFFNESS * overshoot
                add_entry(band, i * space.nv + v, i * space.nv + v, RANGE_STIFFNESS)
