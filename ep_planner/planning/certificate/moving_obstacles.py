"""Proving clearance from moving obstacles, by advancing in time no further than any pair could close its gap.

An obstacle's `displacement` carries it from where it stands at time zero. Undoing that on the robot instead leaves the
obstacle as it is packed: its twist only adds to the rate of the advected parameter.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.geometry.product import Space
from ep_planner.geometry.vectors import relative, transform_at
from ep_planner.planning.certificate.motion_bounds import OFFSET, SPEED, bound_frames
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.moving_obstacles import MovingObstacles
from ep_planner.planning.model.obstacle_courses import ANGULAR, GROWTH, LEAST_SLACK, LINEAR, displacement, grown_margin
from ep_planner.robot.bodies import World, coarse_distance, pair_distance
from ep_planner.robot.kinematics import SLIDE, Tree, place_frames
from ep_planner.trajectory.knots import Knots, QuinticBounds
from ep_planner.trajectory.quintic import position_at

AMPLE_SLACK = 0.05  # m: with this much, a better measurement is not worth its time
FRESH_FOR = 0.005  # s: a pair that could close its gap sooner is measured again
PRECISION = 0.02
BATCH_WORK = 1000  # exact distances or steps, after which the caller gets to look at the clock
NO_PAIR = -1


@by_reference
class ClearanceCheck(NamedTuple):
    """What is to be proven of each pair, and how far that has come."""

    courses: Floats  # (P, 11) of its obstacle
    required: Floats  # (P,) m at time zero
    drift: Floats  # (P,) m/s: a bound on the speed of the obstacle's points, plus the growth of its margin
    slack: Floats  # (P,) m: at most the distance less what is required, at the time reached
    closing: Floats  # (P,) m/s at which the slack may shrink in this segment
    motion: Floats  # (F, 3) scratch, as are the rest
    q: Floats
    poses: Floats
    stack: Ints


@inline
def _point_speed(tree: Tree, motion: Floats, frame: int, radius: float) -> float:
    """A bound on the speed of a point within `radius` of a frame's origin, per unit of the segment's u."""
    speed = 0.0
    while frame != 0:
        speed += motion[frame, SPEED] * (1.0 if tree.motions[frame] == SLIDE else radius)
        radius += motion[frame, OFFSET]
        frame = tree.parents[frame]
    return speed


@kernel
def _measure_slacks(world: World, check: ClearanceCheck, time: float) -> tuple[int, int]:
    """Measure the pairs that have little slack left. Returns one that has too little, or NOBODY, and the work done."""
    work = 1
    for pair in range(len(world.pairs)):
        if check.slack[pair] >= max(FRESH_FOR * check.closing[pair], LEAST_SLACK):
            continue
        course, frame = check.courses[pair], world.bodies.frames[world.pairs[pair, 0]]
        needed = check.required[pair] + grown_margin(course, time)
        T = relative(displacement(course, time), transform_at(check.poses, frame))
        distance = coarse_distance(world, pair, T, T)
        if not distance >= needed + AMPLE_SLACK:
            hopeless = needed + 2.0 * LEAST_SLACK
            distance = pair_distance(world, pair, T, T, needed + AMPLE_SLACK, hopeless, PRECISION, check.stack)
            work += 1
        check.slack[pair] = distance - needed
        if not check.slack[pair] >= LEAST_SLACK:
            return pair, work
    return NO_PAIR, work


@kernel
def prove_clear_of_moving(
    world: World, space: Space, knots: Knots, bounds: QuinticBounds, check: ClearanceCheck, time: float
) -> tuple[float, int]:
    """Carry the proof on from `time` for about BATCH_WORK. Returns the time reached, and the pair that fails there."""
    bodies, work = world.bodies, 0
    for segment in range(len(bounds.quintics)):
        begin, end = knots.times[segment], knots.times[segment + 1]
        if end <= time:
            continue
        bound_frames(world.tree, knots.q[segment], bounds.peaks[segment], check.motion)
        for pair in range(len(world.pairs)):
            body = world.pairs[pair, 0]
            speed = _point_speed(world.tree, check.motion, bodies.frames[body], bodies.radii[body])
            check.closing[pair] = check.drift[pair] + speed / (end - begin)
        while time < end:
            if work > BATCH_WORK:
                return time, NO_PAIR
            position_at(space, knots.q[segment], bounds.quintics[segment], (time - begin) / (end - begin), check.q)
            place_frames(world.tree, check.q, check.poses)
            failed, done = _measure_slacks(world, check, time)
            if failed != NO_PAIR:
                return time, failed
            reached = end
            for pair in range(len(world.pairs)):
                reached = min(reached, time + check.slack[pair] / check.closing[pair])
            for pair in range(len(world.pairs)):
                check.slack[pair] -= (reached - time) * check.closing[pair]
            time, work = reached, work + done
    return math.inf, NO_PAIR


class Encounter(NamedTuple):
    pair: int  # among those of the moving obstacles
    distance: float  # m that it cannot be proven to keep
    time: float


def first_encounter(
    moving: MovingObstacles, space: Space, knots: Knots, bounds: QuinticBounds, least_margin: float, deadline: Deadline
) -> Encounter | None:
    """The first pair that fails, over a curve whose times are on the obstacles' clock."""
    world, courses, count = moving.world, moving.pair_courses, len(moving.padding)
    balls = world.obstacles.hulls.balls[world.pairs[:, 1] - len(world.bodies.frames)]
    radii = np.linalg.norm(balls[:, :3] - courses[:, :LINEAR], axis=1) + balls[:, 3]
    speeds, turn_rates = np.linalg.norm(courses[:, LINEAR : ANGULAR + 3].reshape(-1, 2, 3), axis=2).T
    check = ClearanceCheck(
        courses,
        moving.padding + least_margin,
        speeds + turn_rates * radii + courses[:, GROWTH],
        np.zeros(count),
        np.empty(count),
        np.zeros((len(world.tree.parents), 3)),
        np.empty(space.nq),
        np.empty_like(world.tree.placements),
        np.empty((STACK_SIZE, 2), np.int64),
    )
    time = float(knots.times[0])
    while time < math.inf:
        deadline.check()
        time, pair = prove_clear_of_moving(world, space, knots, bounds, check, time)
        if pair != NO_PAIR:
            return Encounter(pair, check.required[pair] + moving.grown_margins(time)[pair], time)
    return None
