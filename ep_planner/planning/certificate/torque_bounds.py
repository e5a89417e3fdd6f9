"""Proving the torque limits over whole spans of time, both in motion and at rest in each posture passed.

Over a span Δ, a torque strays at most |τ''| Δ²/8 from the chord between its two ends. |τ''| is bounded over a segment
by running Newton-Euler's recursion, in the root frame, on norms: each vector or matrix is replaced by a `Jet` of bounds
on it and its first two derivatives, sums by sums and products by Leibniz's rule. That bound is loose, but the steps
shorten only with its square root.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, by_reference, inline, kernel
from ep_planner.geometry.product import Space
from ep_planner.geometry.vectors import ZERO, Vector, add, add_scaled, dot, norm, scale
from ep_planner.planning.model.masses import Masses, placed_torques
from ep_planner.robot.inertias import GRAVITY
from ep_planner.robot.kinematics import BALL, NONE, SLIDE, Tree
from ep_planner.robot.newton_euler import place_joints
from ep_planner.robot.spatial import columns_in, freedoms, put_vector, vector_in
from ep_planner.trajectory.knots import Knots, QuinticBounds
from ep_planner.trajectory.quintic import position_at, rates_at

BATCH_STEPS = 2000  # after which the caller gets to look at the clock
SEGMENT_STEPS = 20_000  # after which a segment is given up
STRIDE = 0.8  # of the longest step that the room at its beginning allows
REFUSED = -1

Jet = Vector

# Rows of a frame's jets. LEVER is its origin from its parent's, and FORCE and MOMENT are what its parent exerts.
ROTATION, SPIN, SPIN_RATE, ACCELERATION, LEVER, FORCE, MOMENT, _ROWS = range(8)


@by_reference
class TorqueCheck(NamedTuple):
    """A loaded robot's limits, and scratch for going along a curve."""

    tree: Tree
    space: Space
    masses: Masses
    limits: Floats  # (R,) infinite where there is none
    jets: Floats  # (F, _ROWS, 3)
    bends: Floats  # (R,) bounds on |τ''| over the segment
    torques: Floats  # (2, R)
    q: Floats
    rates: Floats  # (2, nv)


def make_torque_check(tree: Tree, space: Space, masses: Masses, limits: Floats) -> TorqueCheck:
    shapes = (len(tree.parents), _ROWS, 3), (len(limits),), (2, len(limits)), (space.nq,), (2, space.nv)
    return TorqueCheck(tree, space, masses, limits, *(np.zeros(shape) for shape in shapes))


@inline
def _times(a: Jet, b: Jet) -> Jet:
    return a[0] * b[0], a[1] * b[0] + a[0] * b[1], a[2] * b[0] + 2.0 * a[1] * b[1] + a[0] * b[2]


@kernel
def _peak_rates(
    bounds: QuinticBounds, segment: int, first: int, count: int, h: float
) -> tuple[float, float, float, float]:
    """Bounds on the norms of four derivatives by time, of `count` quintics taken as a vector."""
    p1 = p2 = p3 = p4 = 0.0
    for i in range(first, first + count):
        peaks, c = bounds.peaks[segment, i], bounds.quintics[segment, i]
        p1, p2, p3 = p1 + peaks[1] ** 2, p2 + peaks[2] ** 2, p3 + peaks[3] ** 2
        p4 += max(abs(24.0 * c[4]), abs(24.0 * c[4] + 120.0 * c[5])) ** 2
    return math.sqrt(p1) / h, math.sqrt(p2) / h**2, math.sqrt(p3) / h**3, math.sqrt(p4) / h**4


@kernel
def _joint_rates(tree: Tree, frame: int, bounds: QuinticBounds, segment: int, h: float) -> tuple[Jet, Jet]:
    """A frame's velocity on its parent, and its acceleration.

    A ball's velocity is J_r(p) p', and J_r(p) is the mean of Exp(-s p) over s in [0, 1]. No derivative of Exp, at a
    skew matrix, has a norm above 1.
    """
    motion, gearing = tree.motions[frame], abs(tree.gearing[frame])
    count = 3 if motion >= BALL else 0 if motion == NONE else 1
    p1, p2, p3, p4 = _peak_rates(bounds, segment, tree.q_index[frame], count, h)
    if motion >= BALL:
        j1, j2, j3 = p1 / 2.0, p2 / 2.0 + p1 * p1 / 3.0, p3 / 2.0 + p1 * p2 + p1**3 / 4.0
        p2, p3, p4 = p2 + j1 * p1, p3 + 2.0 * j1 * p2 + j2 * p1, p4 + 3.0 * (j1 * p3 + j2 * p2) + j3 * p1
    return scale(gearing, (p1, p2, p3)), scale(gearing, (p2, p3, p4))


@kernel
def _bound_motions(check: TorqueCheck, knots: Knots, bounds: QuinticBounds, segment: int) -> None:
    """The outward pass."""
    tree, jets, h = check.tree, check.jets, knots.times[segment + 1] - knots.times[segment]
    put_vector(jets, 0, ROTATION, (1.0, 0.0, 0.0))
    put_vector(jets, 0, ACCELERATION, (norm(GRAVITY), 0.0, 0.0))
    for frame in range(1, len(tree.parents)):
        rotation, spin, spin_rate, acceleration = columns_in(jets, tree.parents[frame], ROTATION)
        speed, change = _joint_rates(tree, frame, bounds, segment, h)
        lever, slides = (norm(vector_in(tree.placements, frame, 3)), 0.0, 0.0), tree.motions[frame] == SLIDE
        if slides:
            i = tree.q_index[frame]
            stroke = abs(tree.gearing[frame]) * (abs(knots.q[segment, i]) + bounds.peaks[segment, i, 0])
            lever = lever[0] + stroke, speed[0], speed[1]
        lever = _times(rotation, lever)
        acceleration = add(acceleration, _times(add(spin_rate, _times(spin, spin)), lever))
        if not slides:
            rotation = _times(rotation, (1.0, speed[0], speed[1] + speed[0] ** 2))
        speed, change = _times(rotation, speed), _times(rotation, change)
        if slides:
            acceleration = add(acceleration, add_scaled(change, 2.0, _times(spin, speed)))
        else:
            spin, spin_rate = add(spin, speed), add(spin_rate, add(change, _times(spin, speed)))
        for row, jet in enumerate((rotation, spin, spin_rate, acceleration, lever, ZERO, ZERO)):
            put_vector(jets, frame, row, jet)


@kernel
def _bound_bends(check: TorqueCheck) -> None:
    """The inward pass. Its bounds grow with every rate, so they hold for the torques at rest too."""
    tree, jets, masses = check.tree, check.jets, check.masses
    for r in range(len(check.bends)):
        check.bends[r] = 0.0
    for frame in range(len(tree.parents) - 1, 0, -1):
        rotation, spin, spin_rate, acceleration = columns_in(jets, frame, ROTATION)
        x, y, z, first_moment = columns_in(masses.inertias, frame, 0)
        inertia = scale(math.sqrt(dot(x, x) + dot(y, y) + dot(z, z)), _times(rotation, rotation))
        offset, whirl = scale(norm(first_moment), rotation), add(spin_rate, _times(spin, spin))
        force = add_scaled(_times(whirl, offset), abs(masses.inertias[frame, 4, 0]), acceleration)
        force = add(force, vector_in(jets, frame, FORCE))
        moment = add(add(_times(inertia, whirl), _times(offset, acceleration)), vector_in(jets, frame, MOMENT))
        borne = _times(rotation, force if masses.motions[frame] == SLIDE else moment)
        for k in range(freedoms(masses.motions[frame])):
            check.bends[masses.rows[frame] + k] += abs(tree.gearing[frame]) * borne[2]
        parent = tree.parents[frame]
        if parent != 0:
            moment = add(moment, _times(vector_in(jets, frame, LEVER), force))
            put_vector(jets, parent, FORCE, add(vector_in(jets, parent, FORCE), force))
            put_vector(jets, parent, MOMENT, add(vector_in(jets, parent, MOMENT), moment))


@kernel
def _longest_span(check: TorqueCheck, knots: Knots, bounds: QuinticBounds, segment: int, u: float) -> float:
    """The seconds over which no torque can stray by the room that it has at u; -1 if one has none."""
    masses, quintics, h = check.masses, bounds.quintics[segment], knots.times[segment + 1] - knots.times[segment]
    position_at(check.space, knots.q[segment], quintics, u, check.q)
    rates_at(check.space, quintics, h, u, check.rates[0], check.rates[1])
    place_joints(check.tree, check.q, masses.work)
    placed_torques(check.tree, masses, check.rates[0], check.rates[1], check.torques[0])
    placed_torques(check.tree, masses, masses.tangents[0], masses.tangents[0], check.torques[1])
    square = math.inf
    for r in range(len(check.limits)):
        for kind in range(2):
            room = check.limits[r] - abs(check.torques[kind, r])
            if not (room > 0.0 and check.bends[r] < math.inf):
                return -1.0
            square = min(square, 8.0 * room / check.bends[r])
    return math.sqrt(square)


@kernel
def prove_torques(check: TorqueCheck, knots: Knots, bounds: QuinticBounds, first: int) -> int:
    """Prove some segments from `first` on. Returns the first that is left, or REFUSED."""
    steps = 0
    for segment in range(first, len(bounds.quintics)):
        if steps > BATCH_STEPS:
            return segment
        _bound_motions(check, knots, bounds, segment)
        _bound_bends(check)
        h, most_steps = knots.times[segment + 1] - knots.times[segment], steps + SEGMENT_STEPS
        u, span = 0.0, _longest_span(check, knots, bounds, segment, 0.0)
        while u < 1.0:
            if span < 0.0 or steps == most_steps:
                return REFUSED
            ahead, steps = min(u + STRIDE * span / h, 1.0), steps + 1
            span_ahead = _longest_span(check, knots, bounds, segment, ahead)
            if (ahead - u) * h <= span_ahead:
                u = ahead
            span = span_ahead  # after a step that fails, this is shorter than that step
    return len(bounds.quintics)
