"""Where a spline's breaks and the potential's samples lie, as shares of the duration."""

import math
from functools import lru_cache

import numpy as np

from ep_planner._jit import Floats
from ep_planner.reduction.spline import Grid, make_grid

SHORTEST_RAMP = 0.004  # of the duration


def choose_grid(limits: Floats, duration: float, spans: int, samples: int) -> Grid:
    """Even spans, but for short ones at each end in which the acceleration, and a quick velocity, ramp."""
    velocity, acceleration, _ = limits.tolist()
    speeding = max(v / a for v, a in zip(velocity, acceleration, strict=True)) / duration
    ramp = _ramp(limits, duration, 1 / spans)
    return _grid(spans, samples, round(2 * math.log2(ramp)), speeding < 1.5 / spans and ramp < 0.2 / spans)


def _ramp(limits: Floats, duration: float, longest: float) -> float:
    """The share of the duration in which jerk can build up any joint's acceleration."""
    ramp = max(min(a / j, math.sqrt(v / j)) for v, a, j in zip(*limits.tolist(), strict=True)) / duration
    return min(max(ramp, SHORTEST_RAMP), longest)


@lru_cache(maxsize=256)
def _grid(spans: int, samples: int, log_ramp: int, graded: bool) -> Grid:
    ramp = 2 ** (log_ramp / 2)
    lead = np.array([0, ramp, ramp + 0.3 / spans] if graded else [0, ramp])
    breaks = np.r_[lead[:-1], np.linspace(lead[-1], 1 - lead[-1], spans - 1), 1 - lead[-2::-1]]
    even = np.linspace(0, 1, samples)
    return _evenly_weighted(breaks, even + 0.06 * np.sin(2 * np.pi * even))  # denser mid-way, where the arm is fast


def _evenly_weighted(breaks: Floats, phases: Floats) -> Grid:
    """Neighbouring samples share the contacts of the chord between them, so they must weigh the same."""
    grid = make_grid(breaks, 3, phases)
    return grid._replace(samples=grid.samples._replace(weights=np.full(len(phases), 1 / len(phases))))


def lead_of(breaks: Floats, rates: Floats) -> Floats:
    """`rates.Timing.lead` for a start velocity and acceleration (2, nv)."""
    first, second = breaks[1], breaks[2]
    weights = np.array([[0, 0], [first / 3, 0], [(first + second) / 3, first * second / 6]])
    return weights[:, :, None] * rates
