"""An arm on SO(2)² × S² passes a lamp, and never points its wand straight up: the paper's curve, and the timed one."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import ep_planner as ep
from ep_planner.geometry import S2

robot = ep.load_robot(Path(__file__).with_name("pointing_arm.urdf"))
scene = ep.Scene()
scene.add("lamp", ep.Sphere(0.1), ep.Pose((0.7, 0.0, 0.35)))
scene.forbid("zenith", {"wrist": S2.identity}, clearance=0.45)

start = {"shoulder": -1.0, "elbow": 0.3, "wrist": S2.from_direction([0.0, 0.7, 1.0])}
goal = {"shoulder": 1.0, "elbow": -0.3, "wrist": S2.from_direction([0.0, -0.7, 1.0])}
request = ep.Request(start, ep.JointGoal(goal), time_limit=10.0)

planner = ep.Planner(robot)
curve, trajectory = planner.least_action(request, scene), planner.plan(request, scene)
print(f"action {curve.action:.3f}; {trajectory}")

figure, (above, wrist) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
timed = trajectory.sample(np.linspace(0.0, trajectory.duration, 100))[0]
for label, path in (("least action", curve.q), ("timed", timed)):
    wands = [robot.link_poses({"shoulder": q[0], "elbow": q[1], "wrist": q[2:]})["wand"] for q in path]
    above.plot(*(wands @ np.array([0.0, 0.0, 0.3, 1.0])).T[:2], label=label)
    wrist.plot(*S2.to_direction(path[:, 2:]).T[:2])
above.add_patch(plt.Circle((0.7, 0.0), 0.1, color="0.85"))
above.set(aspect="equal", title="The wand's tip and the lamp, from above")
figure.legend(loc="lower left")
wrist.add_patch(plt.Circle((0.0, 0.0), np.sin(0.45), color="0.85"))
wrist.set(aspect="equal", title="The wrist on S², and the forbidden cone")
figure.savefig("pointing_arm.png")
