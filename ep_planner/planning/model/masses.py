"""Inverse dynamics of a joint group: the torque of every joint of the robot, locked ones included."""

from typing import NamedTuple

from ep_planner._jit import Floats, Ints, brief, by_reference, kernel
from ep_planner.robot.inertias import GRAVITY
from ep_planner.robot.kinematics import Tree
from ep_planner.robot.newton_euler import WRENCH, joint_forces, place_joints
from ep_planner.robot.spatial import add_joint_force, spatial_in


@by_reference
class Masses(NamedTuple):
    """What turns a group's tree into the whole robot's torques."""

    inertias: Floats
    motions: Ints  # of the frames, were none locked
    rows: Ints  # (F,) where each frame's torques start
    work: Floats
    tangents: Floats  # (2, nv): zeros, and scratch


@kernel
def placed_torques(tree: Tree, masses: Masses, v: Floats, a: Floats, out: Floats) -> None:
    """Write every joint's torque to `out`, where `place_joints` last put the tree."""
    joint_forces(tree, masses.inertias, v, a, GRAVITY, masses.work, masses.tangents[1])
    for i in range(len(out)):
        out[i] = 0.0
    for frame in range(1, len(tree.parents)):
        wrench = spatial_in(masses.work, frame, WRENCH)
        add_joint_force(masses.motions[frame], tree.gearing[frame], wrench, out, masses.rows[frame])


@brief
def batch_torques(tree: Tree, masses: Masses, q: Floats, v: Floats, a: Floats, out: Floats) -> None:
    for n in range(len(q)):
        place_joints(tree, q[n], masses.work)
        placed_torques(tree, masses, v[n], a[n], out[n])
