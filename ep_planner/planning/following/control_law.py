"""The control law: differential inverse kinematics with velocity dampers, under limits on acceleration and jerk.

It only proposes. Every gap, be it to the target, a limit or an obstacle, may close within a horizon that grows with
the time that the arm needs to stop. So the arm slows in time, and its stop nearly always passes the certificate.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, by_reference, kernel
from ep_planner._jit.arrays import clear
from ep_planner.planning.following.contacts import AHEAD, NOW, Dampers, add_dampers, damped_rate
from ep_planner.planning.following.hindrances import MOST_ROWS, Hindrance, require
from ep_planner.planning.following.stop import advance, append_stop, set_time, stop_duration
from ep_planner.planning.following.task import (
    Target,
    TaskTerms,
    add_joint_terms,
    make_task_terms,
    singularity_distance,
    write_pose_terms,
)
from ep_planner.reduction.quadratic_programme import QuadraticProgramme, make_programme, minimise, solve_freely
from ep_planner.robot.batched_kinematics import BATCH_SIZE, place_batch
from ep_planner.robot.bodies import World
from ep_planner.trajectory.knots import Knots
from ep_planner.trajectory.profiles import TICK

LONGEST_INTERVAL = 0.01  # s between two evaluations of the law
RESPONSE_TIME = 0.025  # s, the time constant of the joint velocities
LEAST_HORIZON = 0.08  # s
STOP_SHARE = 0.6  # of the time that a stop takes, which adds to that. A stop covers the way of half its time.
RATE_SHARES = (0.98, 0.97, 0.98)  # of the limits on velocity, acceleration and jerk
RAMP_SHARE = 0.5  # of the jerk limit, that is counted on for taking an acceleration back
LIMIT_STANDOFF = 1e-3  # rad or m from a position limit
SINGULARITY_STANDOFF = 0.08  # rad
LEAST_DAMPING = 1e-4  # m², of the least-squares problem
ERROR_DAMPING = 0.1  # m, times the error: the further off the target, the less a straight line to it can be trusted


class Cycle(NamedTuple):
    """One period: so many intervals of whole ticks.

    The stop is on the same ticks. So no later period begins just before a point, where rounding would show in the jerk.
    """

    intervals: int
    interval: float
    tick: float

    @classmethod
    def of(cls, period: float) -> "Cycle":
        count = math.ceil(period / LONGEST_INTERVAL - 1e-9)
        return cls(count, period / count, period / count / round(period / count / TICK))


@by_reference
class ControlLaw(NamedTuple):
    limits: Floats  # (3, nv) on velocity, acceleration and jerk
    span: Floats  # (2, nq) least and greatest positions
    problem: QuadraticProgramme
    terms: TaskTerms
    wanted: Floats  # (nv,) the velocities, as last evaluated
    feed_forward: Floats  # scratch, as are the rest
    correction: Floats
    row: Floats
    states: Floats  # (2, nq)
    poses: Floats


def make_control_law(limits: Floats, span: Floats, frames: int, constraints: int) -> ControlLaw:
    nv = limits.shape[1]
    parts = make_programme(nv, MOST_ROWS), make_task_terms(frames, nv, constraints)
    batch = np.zeros((2, nv)), np.zeros((frames, 12 * BATCH_SIZE))
    vectors = np.zeros(nv), np.zeros(nv), np.zeros(nv), np.zeros(nv)
    return ControlLaw(limits.copy(), span.copy(), *parts, *vectors, *batch)


@kernel
def _add_joint_limits(law: ControlLaw, q: Floats, horizon: float) -> None:
    for i in range(len(q)):
        for side in range(2):
            inwards, fastest = 1.0 - 2.0 * side, RATE_SHARES[0] * law.limits[0, i]
            floor = damped_rate(inwards * (q[i] - law.span[side, i]), LIMIT_STANDOFF, horizon)
            clear(law.row)
            law.row[i] = inwards
            kind = Hindrance.POSITION_LIMIT.value if floor > -fastest else Hindrance.VELOCITY_LIMIT.value
            require(law.problem, law.row, min(max(floor, -fastest), 0.5 * fastest), kind, i)


@kernel
def _write_pull(law: ControlLaw, v: Floats, a: Floats) -> None:
    """Towards the target's own velocity and a correction of the error, slowed evenly to the velocity limits."""
    problem, terms = law.problem, law.terms
    solve_freely(problem, terms.feed_forward, law.feed_forward)
    solve_freely(problem, terms.gradient, law.correction)
    for i in range(len(v)):
        law.row[i] = v[i] - law.feed_forward[i]
    gain, excess = 1.0 / (LEAST_HORIZON + STOP_SHARE * stop_duration(law.row, a, law.limits)), 1.0
    for i in range(len(v)):
        excess = max(excess, abs(law.feed_forward[i] - gain * law.correction[i]) / law.limits[0, i])
    for i in range(len(v)):
        problem.pull[i] = (terms.feed_forward[i] - gain * terms.gradient[i]) / excess


@kernel
def _accelerate(law: ControlLaw, v: Floats, a: Floats, interval: float, out: Floats) -> None:
    """The accelerations after an interval, towards the wanted velocities. A limit slows all joints alike."""
    gain = 1.0 / RESPONSE_TIME
    for i in range(len(v)):
        law.row[i] = law.wanted[i] - v[i] - 0.5 * interval * a[i]
        change = abs(law.row[i]) + 1e-300
        ramped = math.sqrt(2.0 * RAMP_SHARE * law.limits[2, i] * change)
        gain = min(gain, min(RATE_SHARES[1] * law.limits[1, i], ramped) / change)
    share = 1.0
    for i in range(len(v)):
        share = min(share, RATE_SHARES[2] * law.limits[2, i] * interval / (abs(gain * law.row[i] - a[i]) + 1e-300))
    for i in range(len(v)):
        out[i] = a[i] + share * (gain * law.row[i] - a[i])


@kernel
def propose(
    law: ControlLaw,
    still: World,
    still_dampers: Dampers,
    moving: World,
    moving_dampers: Dampers,
    target: Target,
    cycle: Cycle,
    knots: Knots,
) -> float:
    """From the first of the knots, write one for each interval and then a stop. Returns the poses' error."""
    problem, tree, error = law.problem, still.tree, 0.0
    for k in range(cycle.intervals):
        time, q, v, a = knots.times[k], knots.q[k], knots.v[k], knots.a[k]
        horizon = LEAST_HORIZON + STOP_SHARE * stop_duration(v, a, law.limits)
        for i in range(len(q)):
            law.states[NOW, i], law.states[AHEAD, i], law.wanted[i] = q[i], q[i] + horizon * v[i], v[i]
        place_batch(tree, law.states, law.poses)

        error = write_pose_terms(tree, target, time, law.poses, law.terms, problem.hessian)
        add_joint_terms(target, time, q, law.terms, problem.hessian)
        for i in range(len(q)):
            problem.hessian[i, i] += LEAST_DAMPING + ERROR_DAMPING * error
        _write_pull(law, v, a)

        problem.row_count[0] = 0
        _add_joint_limits(law, q, horizon)
        if len(target.constraints.kinds):
            distance = singularity_distance(tree, target.constraints, q, law.terms, law.row)
            if distance < math.inf:
                floor = damped_rate(distance, SINGULARITY_STANDOFF, horizon)
                require(problem, law.row, floor, Hindrance.SINGULARITY.value, 0)
        add_dampers(moving, moving_dampers, law.poses, time, horizon, problem)
        add_dampers(still, still_dampers, law.poses, time, horizon, problem)

        minimise(problem, law.wanted)
        _accelerate(law, v, a, set_time(knots, k + 1, (k + 1) * cycle.interval), knots.a[k + 1])
        advance(knots, k)
    append_stop(knots, cycle.intervals, law.limits, cycle.tick)
    return error
