"""Proving clearance from moving obstacles, by advancing in time no further than any pair could close its gap.

An obstacle's `displacement` carries it from where it stands at time zero. Undoing that on the robot instead leaves the
obstacle as it is packed: its twist only adds to the rate of the advected parameter.
"""

import math
from typing import NamedTuple

from ep_planner._jit import Floats, Ints, inner, inner_inline, kernel
from ep_planner.geometry import so3
from ep_planner.geometry.product import Space
from ep_planner.geometry.vectors import Transform, add_scaled, relative, rotate, scale, sub, transform_at
from ep_planner.planning.quintics import position_at
from ep_planner.planning.sweep import OFFSET, SPEED, bound_frames
from ep_planner.planning.trajectory import Bounds, Knots
from ep_planner.robot.bodies import World, coarse_distance, pair_distance
from ep_planner.robot.kinematics import SLIDE, Tree, place_frames

# Columns of a course, in the root frame: the obstacle's origin at time zero, its velocity and angular velocity, and
# the growth and horizon of its margin.
ORIGIN, LINEAR, ANGULAR, GROWTH, HORIZON = 0, 3, 6, 9, 10

LEAST_SLACK = 5e-4  # m that a pair must have to spare, which bounds the steps from below
AMPLE_SLACK = 0.05  # m: with this much, a better measurement is not worth its time
FRESH_FOR = 0.005  # s: a pair that could close its gap sooner is measured again
PRECISION = 0.02
BATCH_WORK = 1000  # exact distances or steps, after which the caller gets to look at the clock
NOBODY = -1


class Watch(NamedTuple):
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


@inner
def displacement(course: Floats, time: float) -> Transform:
    """Maps a point of the obstacle at time zero to where it is at `time`, both in the root frame."""
    origin, turn = so3.vector_at(course, ORIGIN), so3.to_transform(so3.exp(scale(time, so3.vector_at(course, ANGULAR))))
    shift = sub(add_scaled(origin, time, so3.vector_at(course, LINEAR)), rotate(turn, origin))
    return turn[0], turn[1], turn[2], shift


@inner_inline
def grown_margin(course: Floats, time: float) -> float:
    return course[GROWTH] * min(time, course[HORIZON])


@inner_inline
def _point_speed(tree: Tree, motion: Floats, frame: int, radius: float) -> float:
    """A bound on the speed of a point within `radius` of a frame's origin, per unit of the segment's u."""
    speed = 0.0
    while frame != 0:
        speed += motion[frame, SPEED] * (1.0 if tree.motions[frame] == SLIDE else radius)
        radius += motion[frame, OFFSET]
        frame = tree.parents[frame]
    return speed


@inner
def _measure_slacks(world: World, watch: Watch, time: float) -> tuple[int, int]:
    """Measure the pairs that have little slack left. Returns one that has too little, or NOBODY, and the work done."""
    work = 1
    for pair in range(len(world.pairs)):
        if watch.slack[pair] >= max(FRESH_FOR * watch.closing[pair], LEAST_SLACK):
            continue
        course, frame = watch.courses[pair], world.bodies.frames[world.pairs[pair, 0]]
        needed = watch.required[pair] + grown_margin(course, time)
        T = relative(displacement(course, time), transform_at(watch.poses, frame))
        distance = coarse_distance(world, pair, T, T)
        if not distance >= needed + AMPLE_SLACK:
            hopeless = needed + 2.0 * LEAST_SLACK
            distance = pair_distance(world, pair, T, T, needed + AMPLE_SLACK, hopeless, PRECISION, watch.stack)
            work += 1
        watch.slack[pair] = distance - needed
        if not watch.slack[pair] >= LEAST_SLACK:
            return pair, work
    return NOBODY, work


@kernel
def advance(world: World, space: Space, knots: Knots, bounds: Bounds, watch: Watch, time: float) -> tuple[float, int]:
    """Carry the proof on from `time` for about BATCH_WORK. Returns the time reached, and the pair that fails there."""
    bodies, work = world.bodies, 0
    for segment in range(len(bounds.quintics)):
        begin, end = knots.times[segment], knots.times[segment + 1]
        if end <= time:
            continue
        bound_frames(world.tree, knots.q[segment], bounds.peaks[segment], watch.motion)
        for pair in range(len(world.pairs)):
            body = world.pairs[pair, 0]
            speed = _point_speed(world.tree, watch.motion, bodies.frames[body], bodies.radii[body])
            watch.closing[pair] = watch.drift[pair] + speed / (end - begin)
        while time < end:
            if work > BATCH_WORK:
                return time, NOBODY
            position_at(space, knots.q[segment], bounds.quintics[segment], (time - begin) / (end - begin), watch.q)
            place_frames(world.tree, watch.q, watch.poses)
            failed, done = _measure_slacks(world, watch, time)
            if failed != NOBODY:
                return time, failed
            reached = end
            for pair in range(len(world.pairs)):
                reached = min(reached, time + watch.slack[pair] / watch.closing[pair])
            for pair in range(len(world.pairs)):
                watch.slack[pair] -= (reached - time) * watch.closing[pair]
            time, work = reached, work + done
    return math.inf, NOBODY
