"""Kinematics of up to LANES configurations at once, laid out so that loops over them vectorise.

A transform for every lane is one row of 12 × LANES numbers, with the lane varying fastest. The stride is a constant,
which lets the compiler see that the twelve streams never overlap.
"""

import math

import numpy as np

from ep_planner._jit import Floats, inner, inner_inline, kernel
from ep_planner.geometry.vectors import IDENTITY, Transform, Vector, compose, cross, dot, sub, transform_at
from ep_planner.robot.kinematics import BALL, NONE, SLIDE, TURN, Tree, joint_transform, turned

LANES = 16

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))


@inner_inline
def cos_sin(angle: float) -> tuple[float, float]:
    """Polynomials in the half angle, good to 1e-10. The library's functions would not vectorise."""
    half = 0.5 * angle - math.pi * np.rint(angle * (0.5 / math.pi))
    x = half * half
    s, c = _SINE, _COSINE
    sin = half * (((((((s[0] * x + s[1]) * x + s[2]) * x + s[3]) * x + s[4]) * x + s[5]) * x + s[6]) * x + s[7])
    cos = (((((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]) * x + c[6]) * x + c[7]) * x + c[8]
    return 1.0 - 2.0 * sin * sin, 2.0 * sin * cos


@inner_inline
def lane_vector(lanes: Floats, part: int, lane: int) -> Vector:
    at = 3 * LANES * part + lane
    return lanes[np.uint64(at)], lanes[np.uint64(at + LANES)], lanes[np.uint64(at + 2 * LANES)]


@inner_inline
def set_lane_vector(lanes: Floats, part: int, lane: int, vector: Vector) -> None:
    at = 3 * LANES * part + lane
    lanes[np.uint64(at)], lanes[np.uint64(at + LANES)], lanes[np.uint64(at + 2 * LANES)] = vector


@inner_inline
def lane_transform(lanes: Floats, lane: int) -> Transform:
    rotation = lane_vector(lanes, 0, lane), lane_vector(lanes, 1, lane), lane_vector(lanes, 2, lane)
    return rotation[0], rotation[1], rotation[2], lane_vector(lanes, 3, lane)


@inner_inline
def set_lane_transform(lanes: Floats, lane: int, T: Transform) -> None:
    set_lane_vector(lanes, 0, lane, T[0])
    set_lane_vector(lanes, 1, lane, T[1])
    set_lane_vector(lanes, 2, lane, T[2])
    set_lane_vector(lanes, 3, lane, T[3])


@inner
def _follow(parent: Floats, placement: Transform, count: int, pose: Floats) -> None:
    for lane in range(min(count, LANES)):
        set_lane_transform(pose, lane, compose(lane_transform(parent, lane), placement))


@inner
def _turn(angles: Floats, count: int, pose: Floats) -> None:
    for lane in range(min(count, LANES)):
        cos, sin = cos_sin(angles[lane])
        T = turned(lane_transform(pose, lane), cos, sin)
        set_lane_vector(pose, 0, lane, T[0])
        set_lane_vector(pose, 1, lane, T[1])


@kernel
def place_lanes(tree: Tree, q: Floats, values: Floats, poses: Floats) -> None:
    """Write T_root_frame to `poses` (F, 12 × LANES) for each row of q. `values` (LANES,) is scratch."""
    count = min(len(q), LANES)
    for lane in range(count):
        set_lane_transform(poses[0], lane, IDENTITY)
    for frame in range(1, len(tree.parents)):
        parent, pose, motion = poses[tree.parents[frame]], poses[frame], tree.motions[frame]
        if motion == TURN or motion == NONE:  # noqa: SIM109 (numba would search a tuple)
            _follow(parent, transform_at(tree.placements, frame), count, pose)
        else:
            for lane in range(count):
                joint = joint_transform(tree, frame, q[lane])
                set_lane_transform(pose, lane, compose(lane_transform(parent, lane), joint))
        if motion == TURN:
            for lane in range(count):
                values[lane] = tree.gearing[frame] * q[lane, tree.q_index[frame]]
            _turn(values, count, pose)


@inner
def carry_wrench(
    tree: Tree, poses: Floats, lane: int, frame: int, other: int, force: Vector, torque: Vector, out: Floats
) -> None:
    """Write the efforts at the joints, for a wrench in root coordinates on `frame` and its reaction on `other`."""
    for v in range(len(out)):
        out[v] = 0.0
    while frame != other:
        following = tree.toward[frame, other]
        joint, frame, sign = max(frame, following), following, 1.0 if following < frame else -1.0
        motion, v = tree.motions[joint], tree.v_index[joint]
        if motion == NONE:
            continue
        T_root_joint = lane_transform(poses[joint], lane)
        moment = sub(torque, cross(T_root_joint[3], force))
        if motion == TURN or motion == SLIDE:  # noqa: SIM109 (numba would search a tuple)
            out[v] += sign * tree.gearing[joint] * dot(T_root_joint[2], moment if motion == TURN else force)
        else:
            for axis in range(3 if motion == BALL else 2):
                out[v + axis] += sign * dot(T_root_joint[axis], moment)
