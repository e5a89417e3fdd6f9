"""Bounds on how a robot's frames and their points move over one quintic segment."""

from ep_planner._jit import Floats, kernel
from ep_planner.geometry.vectors import norm, row
from ep_planner.robot.kinematics import BALL, NONE, SLIDE, Tree
from ep_planner.trajectory.quintic import chart_distortion, chart_peak

# Columns of a `motion` array, all per unit of the segment's u.
SPEED, ACCELERATION, OFFSET = range(3)


@kernel
def bound_frames(tree: Tree, start: Floats, peaks: Floats, motion: Floats) -> None:
    for frame in range(1, len(tree.parents)):
        kind, i, gearing = tree.motions[frame], tree.q_index[frame], abs(tree.gearing[frame])
        speed, acceleration, offset = 0.0, 0.0, norm(row(tree.placements[frame], 3))
        if kind >= BALL:
            speed, acceleration = chart_peak(peaks, i, 1), chart_peak(peaks, i, 2) + chart_distortion(peaks, i)[1]
        elif kind != NONE:
            speed, acceleration = gearing * peaks[i, 1], gearing * peaks[i, 2]
        if kind == SLIDE:
            offset += gearing * (abs(start[i]) + peaks[i, 0])
        motion[frame, SPEED], motion[frame, ACCELERATION], motion[frame, OFFSET] = speed, acceleration, offset


@kernel
def point_acceleration(tree: Tree, motion: Floats, frame: int, radius: float, observer: int) -> float:
    """A bound on the acceleration, seen from `observer`, of a point within `radius` of the origin of `frame`.

    Each turn on the way adds α r + ω² r + 2 ω v, where r and v bound the point's distance and speed so far.
    """
    speed = acceleration = 0.0
    while frame != observer:
        following = tree.toward[frame, observer]
        joint = max(frame, following)  # the child of the two
        if joint == following:
            radius += motion[joint, OFFSET]
        rate, change = motion[joint, SPEED], motion[joint, ACCELERATION]
        if tree.motions[joint] == SLIDE:
            speed, acceleration = speed + rate, acceleration + change
        else:
            acceleration += (change + rate * rate) * radius + 2.0 * rate * speed
            speed += rate * radius
        if joint == frame:
            radius += motion[joint, OFFSET]
        frame = following
    return acceleration
