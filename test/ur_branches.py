"""Every solution of a UR's inverse kinematics in closed form, from Pinocchio's model alone.

The arm is a product of turns about six axes, of which the second to the fourth are parallel, and the last two meet.
"""

import numpy as np
import pinocchio as pin


def ur_branches(model, tool, T_root_tool):
    """Up to eight configurations, each angle within ±π."""
    data = model.createData()
    pin.framesForwardKinematics(model, data, np.zeros(6))
    pin.computeJointJacobians(model, data, np.zeros(6))
    axes, points = data.J[3:].T.copy(), np.array([data.oMi[joint].translation for joint in range(1, 7)])

    def turn(joint, angle):
        return pin.exp6(angle * np.r_[np.cross(points[joint], axes[joint]), axes[joint]])

    whole, normal, found = pin.SE3(T_root_tool) * data.oMf[model.getFrameId(tool)].inverse(), axes[1], []
    wrist = points[4] + axes[4] * (axes[4] @ (points[5] - points[4]))
    for pan in _angles(axes[0], normal, whole.act(wrist) - points[0], normal @ (wrist - points[0])):
        rest = turn(0, -pan) * whole
        for tilt in _angles(axes[4], axes[5], normal, normal @ rest.rotation @ axes[5]):
            spin = _angle(axes[5], rest.rotation.T @ normal, turn(4, -tilt).rotation @ normal)
            planar = rest * turn(5, -spin) * turn(4, -tilt)
            reach, upper, fore = planar.act(points[3]) - points[1], points[2] - points[1], points[3] - points[2]
            for elbow in _angles(axes[2], fore, upper, (reach @ reach - upper @ upper - fore @ fore) / 2):
                lift = _angle(normal, turn(2, elbow).act(points[3]) - points[1], reach)
                bend = _angle(axes[3], axes[4], (turn(2, -elbow) * turn(1, -lift) * planar).rotation @ axes[4])
                found.append(np.angle(np.exp(1j * np.array([pan, lift, elbow, bend, tilt, spin]))))
    return found


def _angles(axis, turned, fixed, product):
    """Those about the axis that give `turned` this dot product with `fixed`."""
    along = (axis @ turned) * (axis @ fixed)
    cos, sin = turned @ fixed - along, np.cross(axis, turned) @ fixed
    if abs(share := (product - along) / np.hypot(cos, sin)) > 1:
        return []
    return [np.arctan2(sin, cos) + sign * np.arccos(share) for sign in (1, -1)]


def _angle(axis, turned, onto):
    return np.arctan2(np.cross(axis, turned) @ onto, turned @ onto - (axis @ turned) * (axis @ onto))
