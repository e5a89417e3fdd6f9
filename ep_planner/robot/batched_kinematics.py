"""Kinematics of up to BATCH_SIZE configurations at once, laid out so that loops over them vectorise.

A transform for every slot is one row of 12 × BATCH_SIZE numbers, with the slot varying fastest. The stride is a
constant, which lets the compiler see that the twelve streams never overlap.
"""

import math

import numpy as np

from ep_planner._jit import Floats, inline, kernel, simd
from ep_planner._jit.simd import LANES, Lanes
from ep_planner.geometry.vectors import IDENTITY, Transform, Vector, compose, cross, dot, sub, transform_at
from ep_planner.robot.kinematics import BALL, NONE, SLIDE, TURN, Tree, joint_transform, slid, turned

BATCH_SIZE = 16

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))


@inline
def cos_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Polynomials in the half angle, good to 1e-10. The library's functions would not vectorise."""
    half = 0.5 * angle - math.pi * simd.rint(angle * (0.5 / math.pi))
    x = half * half
    s, c = _SINE, _COSINE
    sin = half * (((((((s[0] * x + s[1]) * x + s[2]) * x + s[3]) * x + s[4]) * x + s[5]) * x + s[6]) * x + s[7])
    cos = (((((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]) * x + c[6]) * x + c[7]) * x + c[8]
    return 1.0 - 2.0 * sin * sin, 2.0 * sin * cos


@inline
def batch_vector(batch: Floats, part: int, slot: int) -> Vector:
    at = 3 * BATCH_SIZE * part + slot
    return batch[np.uint64(at)], batch[np.uint64(at + BATCH_SIZE)], batch[np.uint64(at + 2 * BATCH_SIZE)]


@inline
def set_batch_vector(batch: Floats, part: int, slot: int, vector: Vector) -> None:
    at = 3 * BATCH_SIZE * part + slot
    batch[np.uint64(at)], batch[np.uint64(at + BATCH_SIZE)], batch[np.uint64(at + 2 * BATCH_SIZE)] = vector


@inline
def batch_transform(batch: Floats, slot: int) -> Transform:
    rotation = batch_vector(batch, 0, slot), batch_vector(batch, 1, slot), batch_vector(batch, 2, slot)
    return rotation[0], rotation[1], rotation[2], batch_vector(batch, 3, slot)


@inline
def _vector_lanes(poses: Floats, frame: int, at: int) -> Vector:
    x, y = simd.load(poses, frame, at), simd.load(poses, frame, at + BATCH_SIZE)
    return x, y, simd.load(poses, frame, at + 2 * BATCH_SIZE)


@inline
def batch_lanes(poses: Floats, frame: int, first: int) -> Transform:
    """A frame's poses as lanes, from slot `first` on."""
    x, y = _vector_lanes(poses, frame, first), _vector_lanes(poses, frame, first + 3 * BATCH_SIZE)
    return (
        x,
        y,
        _vector_lanes(poses, frame, first + 6 * BATCH_SIZE),
        _vector_lanes(poses, frame, first + 9 * BATCH_SIZE),
    )


@inline
def set_batch_transform(batch: Floats, slot: int, T: Transform) -> None:
    set_batch_vector(batch, 0, slot, T[0])
    set_batch_vector(batch, 1, slot, T[1])
    set_batch_vector(batch, 2, slot, T[2])
    set_batch_vector(batch, 3, slot, T[3])


@inline
def _store_vector(vector: Vector, poses: Floats, frame: int, at: int) -> None:
    simd.store(vector[0], poses, frame, at)
    simd.store(vector[1], poses, frame, at + BATCH_SIZE)
    simd.store(vector[2], poses, frame, at + 2 * BATCH_SIZE)


@inline
def _store_lanes(T: Transform, poses: Floats, frame: int, first: int) -> None:
    _store_vector(T[0], poses, frame, first)
    _store_vector(T[1], poses, frame, first + 3 * BATCH_SIZE)
    _store_vector(T[2], poses, frame, first + 6 * BATCH_SIZE)
    _store_vector(T[3], poses, frame, first + 9 * BATCH_SIZE)


@kernel
def _place_ball(tree: Tree, frame: int, q: Floats, poses: Floats) -> None:
    for slot in range(len(q)):
        T_root_parent = batch_transform(poses[tree.parents[frame]], slot)
        set_batch_transform(poses[frame], slot, compose(T_root_parent, joint_transform(tree, frame, q[slot])))


@kernel
def place_batch(tree: Tree, q: Floats, poses: Floats) -> None:
    """Write T_root_frame to `poses` (F, 12 × BATCH_SIZE) for each row of q. The slots after those mean nothing."""
    count = min(len(q), BATCH_SIZE)
    for frame in range(1, len(tree.parents)):  # until its turn comes, a frame's first numbers are its coordinate
        for slot in range(0 if tree.motions[frame] == NONE else count):
            poses[frame, slot] = q[slot, tree.q_index[frame]]
    for first in range(0, count, LANES):
        _store_lanes(IDENTITY, poses, 0, first)
    for frame in range(1, len(tree.parents)):
        motion, placement = tree.motions[frame], transform_at(tree.placements, frame)
        if motion >= BALL:
            _place_ball(tree, frame, q[:count], poses)
            continue
        for first in range(0, count, LANES):
            T = compose(batch_lanes(poses, tree.parents[frame], first), placement)
            value = simd.where(simd.lane_numbers() < count - first, simd.load(poses, frame, first), 0.0)
            if motion == TURN:
                cos, sin = cos_sin(tree.gearing[frame] * value)
                T = turned(T, cos, sin)
            elif motion == SLIDE:
                T = slid(T, tree.gearing[frame] * value)
            _store_lanes(T, poses, frame, first)


@kernel
def wrench_to_joints(
    tree: Tree, poses: Floats, slot: int, frame: int, other: int, force: Vector, torque: Vector, out: Floats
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
        T_root_joint = batch_transform(poses[joint], slot)
        moment = sub(torque, cross(T_root_joint[3], force))
        if motion == TURN or motion == SLIDE:  # noqa: SIM109 (numba would search a tuple)
            out[v] += sign * tree.gearing[joint] * dot(T_root_joint[2], moment if motion == TURN else force)
        else:
            for axis in range(3 if motion == BALL else 2):
                out[v + axis] += sign * dot(T_root_joint[axis], moment)
