"""The geometric Jacobian of a point that a frame carries."""

import numpy as np

from ep_planner._jit import Floats
from ep_planner.robot.kinematics import BALL, NONE, POINT, SLIDE, TURN, Tree, frame_matrices

_AXES = {NONE: (), TURN: (2,), SLIDE: (2,), BALL: (0, 1, 2), POINT: (0, 1)}  # of a frame, for each of its coordinates


def point_jacobian(tree: Tree, q: Floats, frame: int, p_root: Floats, nv: int) -> Floats:
    """(6, nv) the point's linear velocity and then the frame's angular one, along the root's axes."""
    T_root_frames, jacobian = frame_matrices(tree, q), np.zeros((6, nv))
    while frame:
        T_root_frame, motion = T_root_frames[frame], tree.motions[frame]
        for v, axis in enumerate(_AXES[motion], tree.v_index[frame]):
            direction = tree.gearing[frame] * T_root_frame[:3, axis]
            if motion == SLIDE:
                jacobian[:3, v] += direction
            else:
                jacobian[:3, v] += np.cross(direction, p_root - T_root_frame[:3, 3])
                jacobian[3:, v] += direction
        frame = tree.parents[frame]
    return jacobian
