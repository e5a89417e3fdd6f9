"""Turning joints into the frames of `kinematics.Tree`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.errors import InputError
from ep_planner.geometry.product import SIZES, Factor
from ep_planner.robot.description import Joint, JointType, Mimic
from ep_planner.robot.kinematics import LOCKED, FrameMotion, Tree

# Each joint's elementary motions, with their axes among the columns of the joint's basis.
_X, _Y, _Z = range(3)
_PARTS = {
    JointType.FIXED: (),
    JointType.REVOLUTE: ((FrameMotion.TURN, _Z),),
    JointType.CONTINUOUS: ((FrameMotion.TURN, _Z),),
    JointType.PRISMATIC: ((FrameMotion.SLIDE, _Z),),
    JointType.CYLINDRICAL: ((FrameMotion.SLIDE, _Z), (FrameMotion.TURN, _Z)),
    JointType.PLANAR: ((FrameMotion.SLIDE, _X), (FrameMotion.SLIDE, _Y), (FrameMotion.TURN, _Z)),
    JointType.BALL: ((FrameMotion.BALL, _Z),),
    JointType.POINTING: ((FrameMotion.POINT, _Z),),
    JointType.FLOATING: (
        (FrameMotion.SLIDE, _X),
        (FrameMotion.SLIDE, _Y),
        (FrameMotion.SLIDE, _Z),
        (FrameMotion.BALL, _Z),
    ),
}
_AXISLESS = (JointType.FIXED, JointType.BALL, JointType.POINTING, JointType.FLOATING)
_FACTORS = {
    FrameMotion.TURN: Factor.LINE,
    FrameMotion.SLIDE: Factor.LINE,
    FrameMotion.BALL: Factor.SO3,
    FrameMotion.POINT: Factor.S2,
}


class Mount(NamedTuple):
    """A link's fixed pose in the frame that carries it."""

    frame: int
    T_frame_link: Floats  # (4, 4)


def joint_motions(kind: JointType) -> list[FrameMotion]:
    return [motion for motion, _ in _PARTS[kind]]


def joint_factors(kind: JointType) -> list[Factor]:
    return [_FACTORS[motion] for motion in joint_motions(kind)]


def lay_out(joints: Sequence[Joint]) -> tuple[dict[str, slice], dict[str, slice]]:
    """Where each joint lies in a q and in a v that hold these joints in order."""
    q_slices, v_slices, nq, nv = {}, {}, 0, 0
    for joint in joints:
        q_size, v_size = map(sum, zip(*(SIZES[factor] for factor in joint_factors(joint.type)), strict=True))
        q_slices[joint.name], v_slices[joint.name] = slice(nq, nq + q_size), slice(nv, nv + v_size)
        nq, nv = nq + q_size, nv + v_size
    return q_slices, v_slices


def flatten(
    root: str, joints: Sequence[Joint], rules: Mapping[str, Mimic], free: Sequence[Joint]
) -> tuple[Tree, dict[str, Mount]]:
    """The frames of `joints`, parents first, over the coordinates of the `free` ones; `rules` says which moves each."""
    q_slices, v_slices = lay_out(free)
    mounts = {root: Mount(0, np.eye(4))}
    frames = [(0, FrameMotion.NONE, np.eye(4), LOCKED, LOCKED, 1.0)]
    for joint in joints:
        frame, T_frame_parent = mounts[joint.parent]
        T_frame_joint, basis = T_frame_parent @ joint.origin.matrix, _basis(joint)
        for part, (motion, axis) in enumerate(_PARTS[joint.type]):
            rule = rules[joint.name]
            T_joint_part = np.eye(4)
            T_joint_part[:3, :3] = np.roll(basis, _Z - axis, axis=1)
            placement = T_frame_joint @ T_joint_part @ _offset(motion, rule.offset)
            indices = q_slices[rule.leader].start + part, v_slices[rule.leader].start + part
            frames.append((frame, motion, placement, *indices, rule.multiplier))
            frame, T_frame_joint = len(frames) - 1, T_joint_part.T
        mounts[joint.child] = Mount(frame, T_frame_joint)
    parents, motions, placements, q_index, v_index, gearing = map(np.array, zip(*frames, strict=True))
    placements = np.ascontiguousarray(placements[:, :3].transpose(0, 2, 1))
    return Tree(parents, motions, placements, q_index, v_index, gearing.astype(float), _routes(parents)), mounts


def _basis(joint: Joint) -> Floats:
    """A rotation whose z column is the joint's axis: the identity for z, and columns y, z, x for x."""
    if joint.type in _AXISLESS:
        return np.eye(3)
    axis = np.array(joint.axis, float)
    if axis.shape != (3,) or not 1e-9 < np.linalg.norm(axis) < np.inf:
        raise InputError(f"joint {joint.name!r}: its axis {joint.axis} is no direction")
    z = axis / np.linalg.norm(axis)
    guide = np.eye(3)[(np.abs(z).argmax() + 1) % 3]
    x = guide - (guide @ z) * z
    x /= np.linalg.norm(x)
    return np.column_stack([x, np.cross(z, x), z])


def _offset(motion: FrameMotion, amount: float) -> Floats:
    T = np.eye(4)
    if motion is FrameMotion.SLIDE:
        T[2, 3] = amount
    else:
        T[:2, :2] = [[np.cos(amount), -np.sin(amount)], [np.sin(amount), np.cos(amount)]]
    return T


def _routes(parents: Ints) -> Ints:
    toward = np.repeat(parents[:, None], len(parents), axis=1)
    for target in range(len(parents)):
        frame = target
        while frame:
            toward[parents[frame], target], frame = frame, parents[frame]
    return toward
