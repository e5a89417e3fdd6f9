"""Some of a robot's joints, as a space of their own."""

import math
from collections.abc import Sequence

import numpy as np

from ep_planner._jit import Floats, Ints, brief
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.product import make_space
from ep_planner.robot.bases import Base
from ep_planner.robot.description import ROAMING_JOINTS, Joint, JointType, JointValues
from ep_planner.robot.flatten import joint_factors, joint_motions, lay_out
from ep_planner.robot.kinematics import LOCKED, NONE, SLIDE, TURN, Tree, lock_frames
from ep_planner.robot.model import Robot
from ep_planner.robot.validation import SINGLE_AXIS


class JointGroup:
    """Some of a robot's joints. The others are locked, where `tree_at` says.

    Attributes:
        q_index, v_index: where each of the group's coordinates lies in the robot's q and v.
        rate_limits: (3, nv) on velocity, acceleration and jerk.
        bases: its planar and floating joints. It `is_differential` if any is a differential drive.
        vectors: (n, 4) as `Base.vectors` gives them.
        hard, soft: (2, nq) least and greatest positions; infinite where there are none.
        wraps: (nq,) whether a coordinate is an angle for which whole turns are all one.
        turns: (nq,) whether whole turns of it leave the robot's pose as it is.
        joint_of_q, joint_of_v: the name of the joint that owns each coordinate.
    """

    def __init__(self, robot: Robot, names: Sequence[str]) -> None:
        self.robot, self.names = robot, tuple(names)
        self.q_index, self.v_index = _indices(map(robot.q_slice, names)), _indices(map(robot.v_slice, names))
        joints = [robot.joints[name] for name in names]
        self.space = make_space([factor for joint in joints for factor in joint_factors(joint.type)])
        self.q_slices, self.v_slices = lay_out(joints)
        self.joint_of_q = [name for name, at in self.q_slices.items() for _ in range(at.stop - at.start)]
        self.joint_of_v = [name for name, at in self.v_slices.items() for _ in range(at.stop - at.start)]
        by_axis = {
            name: robot.axis_limits.get(name) or (robot.limits[name],) * (at.stop - at.start)
            for name, at in self.v_slices.items()
        }
        rates = [(x.velocity, x.acceleration, x.jerk) for axes in by_axis.values() for x in axes]
        self.rate_limits = np.array(rates, float).T.copy()

        self.bases = tuple(self._base(joint) for joint in joints if joint.type in ROAMING_JOINTS)
        self.is_differential = any(base.is_differential for base in self.bases)
        self.vectors = np.array([vector for base in self.bases for vector in base.vectors()], np.int64).reshape(-1, 4)
        for _, v, size, _ in self.vectors:
            self.rate_limits[:, v : v + size] = self.rate_limits[:, v : v + size].min(axis=1, keepdims=True)

        self.hard = np.tile([[-math.inf], [math.inf]], self.space.nq)
        self.soft, self.wraps = self.hard.copy(), np.zeros(self.space.nq, bool)
        for joint in joints:
            parts = zip(joint_motions(joint.type), by_axis[joint.name], strict=False)
            for i, (motion, limits) in enumerate(parts, self.q_slices[joint.name].start):
                if motion == SLIDE or (joint.type in SINGLE_AXIS and joint.name not in robot.periodic_joints):
                    self.hard[:, i] = limits.lower, limits.upper
                    self.soft[:, i] = np.clip([limits.soft_lower, limits.soft_upper], limits.lower, limits.upper)
                else:
                    self.wraps[i] = motion == TURN

        whole = robot.flat.tree
        q_at, v_at = _places(whole.q_index, self.q_index), _places(whole.v_index, self.v_index)
        self.has_wraps = bool(self.wraps.any())
        self.unplaced_tree = whole._replace(
            motions=np.where(q_at == LOCKED, NONE, whole.motions), q_index=q_at, v_index=v_at
        )
        self.turns, driven = np.zeros(self.space.nq, bool), q_at != LOCKED
        self.turns[q_at[driven]] = True
        self.turns[q_at[driven & ((whole.motions != TURN) | (whole.gearing % 1 != 0))]] = False
        self.carriers = np.arange(len(q_at))
        """For each frame, the nearest that moves, among itself and those above it; else the root."""
        for frame in np.flatnonzero(q_at == LOCKED):
            self.carriers[frame] = self.carriers[whole.parents[frame]]

    def _base(self, joint: Joint) -> Base:
        semantics, slides = self.robot.semantics, 2 if joint.type is JointType.PLANAR else 3
        is_differential = semantics is not None and joint.name in semantics.differential_drives
        return Base(
            joint.name, self.q_slices[joint.name].start, self.v_slices[joint.name].start, slides, is_differential
        )

    def magnitudes(self, tangents: Floats) -> Floats:
        """The sizes that `rate_limits` bound: each coordinate's own, or the norm of the vector that it belongs to."""
        sizes = np.abs(tangents)
        for _, v, size, _ in self.vectors if self.bases else ():
            sizes[..., v : v + size] = np.linalg.norm(sizes[..., v : v + size], axis=-1, keepdims=True)
        return sizes

    def moved(self, q: Floats, steps: Floats) -> Floats:
        """q Exp(step), for rows that broadcast."""
        return apply(self.space, Operation.INTEGRATE, q, steps) if len(self.space.curved) else q + steps

    def steps_between(self, q: Floats, other: Floats) -> Floats:
        """Log(q⁻¹ other), likewise."""
        return apply(self.space, Operation.DIFFERENCE, q, other) if len(self.space.curved) else other - q

    def holds(self, q: Floats) -> bool:
        """Whether q lies within the hard limits."""
        return _is_within(self.hard, q)

    def named(self, q: Floats) -> JointValues:
        """A configuration by joint name."""
        values = q.tolist()
        return {name: values[at] if at.stop - at.start > 1 else values[at.start] for name, at in self.q_slices.items()}

    def by_tangent(self, span: Floats, fill: float) -> Floats:
        """A (2, nq) range as (2, nv), with ±`fill` for rotations."""
        out = np.empty((2, self.space.nv))
        out[0], out[1] = -fill, fill
        out[:, self.space.line_v] = span[:, self.space.line_q]
        return out

    def tree_at(self, q_robot: Floats) -> Tree:
        """The robot's frames over the group's coordinates."""
        unplaced = self.unplaced_tree
        tree = Tree(unplaced.parents, unplaced.motions, np.empty(unplaced.placements.shape), *unplaced[3:])
        lock_frames(self.robot.flat.tree, q_robot, tree)
        return tree


@brief
def clip_rows(q: Floats, span: Floats) -> None:
    """Bring configurations within a (2, nq) range, in place."""
    for k in range(len(q)):
        for i in range(q.shape[1]):
            q[k, i] = min(max(q[k, i], span[0, i]), span[1, i])


@brief
def _is_within(span: Floats, q: Floats) -> bool:
    outside = 0
    for i in range(len(q)):
        outside += q[i] < span[0, i] or q[i] > span[1, i]
    return outside == 0


def _indices(slices: "map[slice]") -> Ints:
    return np.concatenate([np.arange(at.start, at.stop) for at in slices])


def _places(wanted: Ints, among: Ints) -> Ints:
    place = {index: i for i, index in enumerate(among.tolist())}
    return np.array([place.get(index, LOCKED) for index in wanted.tolist()])
