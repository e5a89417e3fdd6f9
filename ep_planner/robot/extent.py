"""How far from its root a robot can reach."""

import numpy as np

from ep_planner._jit import Floats, Ints, brief
from ep_planner.geometry.vectors import norm, row
from ep_planner.robot.bodies import Bodies
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.kinematics import SLIDE
from ep_planner.robot.model import Robot


class Extent:
    def __init__(self, robot: Robot, overtravel: float) -> None:
        """`overtravel` is the metres by which a sliding joint may pass its limits."""
        tree, self._overtravel = robot.flat.tree, overtravel
        self._frames = tree.parents, tree.placements, tree.q_index, np.abs(tree.gearing) * (tree.motions == SLIDE)
        self._strokes = np.zeros(len(robot.flat.neutral))
        if robot.joint_names:
            group = JointGroup(robot, robot.joint_names)
            self._strokes[group.q_index] = np.abs(group.hard).max(axis=0)

    def radius(self, bodies: Bodies, q: Floats) -> float:
        """Of a ball about the root that holds the bodies, while each joint stays at q or within its limits."""
        return _radius(*self._frames, self._strokes, self._overtravel, bodies.frames, bodies.radii, q)


@brief
def _radius(
    parents: Ints,
    placements: Floats,
    q_index: Ints,
    slides: Floats,
    strokes: Floats,
    overtravel: float,
    frames: Ints,
    radii: Floats,
    q: Floats,
) -> float:
    """`slides` is the metres that each frame slides for a unit of its coordinate."""
    farthest = 0.0
    for body in range(len(frames)):
        frame, radius = frames[body], radii[body]
        while frame:
            radius += norm(row(placements[frame], 3))
            if slides[frame] > 0.0:
                radius += slides[frame] * (max(strokes[q_index[frame]], abs(q[q_index[frame]])) + overtravel)
            frame = parents[frame]
        farthest = max(farthest, radius)
    return farthest
