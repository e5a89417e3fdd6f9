"""difference, integrate and interpolate on SE(2) and SE(3), with the poses of Pinocchio's Lie-group tutorial."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

from ep_planner.geometry import SE2, SE3

figure, t = plt.figure(figsize=(10, 4.5)), np.linspace(0.0, 1.0, 15)

start, goal = [1, 1, np.cos(np.pi / 4), np.sin(np.pi / 4)], [3, -1, 0, -1]  # x, y, cos, sin
twist = SE2.difference(start, goal)
print("SE(2) twist", twist.round(5), "leads to", SE2.integrate(start, twist).round(5))
plane = figure.add_subplot(121, aspect="equal", title="SE(2): a constant twist is an arc")
plane.quiver(*SE2.interpolate(start, goal, t).T)

start = [1, 1, 1, *Rotation.from_euler("ZY", [np.pi / 2, np.pi / 8]).as_quat()]  # x, y, z, then quaternion x, y, z, w
goal = [4, 3, 3, *Rotation.from_euler("ZYX", [-np.pi, np.pi / 3, np.pi / 4]).as_quat()]
print("SE(3) twist", SE3.difference(start, goal).round(5), "midway", SE3.interpolate(start, goal, 0.5).round(5))
poses = SE3.to_matrix(SE3.interpolate(start, goal, t))
room = figure.add_subplot(122, projection="3d", title="SE(3): a screw")
for axis, colour in enumerate("rgb"):
    room.quiver(*poses[:, :3, 3].T, *poses[:, :3, axis].T, length=0.3, color=colour)
figure.savefig("rigid_motions.png")
