"""Where a spline's breaks and the potential's samples lie, as shares of the duration."""

import math
from functools import lru_cache

import numpy as np

from ep_planner._jit import Floats, brief, brief_allocating
from ep_planner.reduction.rates import NO_LEAD
from ep_planner.reduction.spline import Grid, make_grid

SHORTEST_RAMP = 0.004  # of the duration


def choose_grid(limits: Floats, duration: float, spans: int, samples: int) -> Grid:
    """Even spans, but for short ones at each end in which the acceleration, and a quick velocity, ramp."""
    speeding, ramping = _rise_times(limits)
    ramp = min(max(ramping / duration, SHORTEST_RAMP), 1 / spans)
    return _grid(spans, samples, round(2 * math.log2(ramp)), speeding / duration < 1.5 / spans and ramp < 0.2 / spans)


@brief
def _rise_times(limits: Floats) -> tuple[float, float]:
    """The seconds in which every joint can build up its velocity, and its acceleration."""
    speeding = ramping = 0.0
    for v in range(limits.shape[1]):
        velocity, acceleration, jerk = limits[0, v], limits[1, v], limits[2, v]
        speeding = max(speeding, velocity / acceleration)
        ramping = max(ramping, min(acceleration / jerk, math.sqrt(velocity / jerk)))
    return speeding, ramping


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


@brief_allocating
def lead_of(breaks: Floats, rates: Floats) -> Floats:
    """`rates.Timing.lead` for a start velocity and acceleration (2, nv)."""
    first, second, lead = breaks[1], breaks[2], np.zeros((3, 2, rates.shape[1]))
    for v in range(rates.shape[1]):
        lead[1, 0, v], lead[2, 0, v] = first / 3 * rates[0, v], (first + second) / 3 * rates[0, v]
        lead[2, 1, v] = first * second / 6 * rates[1, v]
    return lead


def tail_of(breaks: Floats, rates: Floats | None) -> Floats:
    """`rates.Timing.tail` for a last velocity and acceleration: the lead of the same motion run backwards."""
    return NO_LEAD if rates is None else lead_of(1 - breaks[::-1], rates * [[-1], [1]])
