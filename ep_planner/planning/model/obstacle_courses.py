"""The predicted course of a moving obstacle, as kernels read it."""

from ep_planner._jit import Floats, inline, kernel
from ep_planner.geometry import so3
from ep_planner.geometry.vectors import Transform, add_scaled, rotate, scale, sub

# Columns of a course, in the root frame: the obstacle's origin at time zero, its velocity and angular velocity, and
# the growth and horizon of its margin.
ORIGIN, LINEAR, ANGULAR, GROWTH, HORIZON = 0, 3, 6, 9, 10
LEAST_SLACK = 5e-4  # m that a pair must have to spare, which bounds the steps from below


@kernel
def displacement(course: Floats, time: float) -> Transform:
    """Maps a point of the obstacle at time zero to where it is at `time`, both in the root frame."""
    origin, turn = so3.vector_at(course, ORIGIN), so3.to_transform(so3.exp(scale(time, so3.vector_at(course, ANGULAR))))
    shift = sub(add_scaled(origin, time, so3.vector_at(course, LINEAR)), rotate(turn, origin))
    return turn[0], turn[1], turn[2], shift


@inline
def grown_margin(course: Floats, time: float) -> float:
    return course[GROWTH] * min(time, course[HORIZON])
