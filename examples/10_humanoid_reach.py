"""A humanoid on SO(3)¹⁴ reaches round a shelf, and its whole body is simulated doing so. The pelvis is fixed."""

import math
from pathlib import Path

import ep_planner as ep
from ep_planner.dynamics import Fuzzy, Model, Noise, Rayleigh, Servo, track
from ep_planner.geometry import SO3
from ep_planner.plotting import plot_motion, plot_tracking

robot = ep.load_robot(Path(__file__).with_name("humanoid.urdf.xacro"))
scene = ep.Scene()
scene.add("shelf", ep.Box(0.25, 0.5, 0.03), ep.Pose((0.45, -0.25, 0.25)))

standing = dict.fromkeys(robot.joint_names, SO3.identity)
above_the_shelf = ep.PoseGoal("right_hand", ep.Pose((0.42, -0.2, 0.36)), orientation_tolerance=math.inf)
trajectory = ep.Planner(robot).plan(ep.Request(standing, above_the_shelf, time_limit=30.0), scene)
plot_motion(robot, trajectory, scene, "humanoid_reach.png", start=standing)

body = Model(robot, positions=standing, dissipation=Rayleigh(0.02, cubic=0.002))
servo, masses = Servo(bandwidth=30.0), Fuzzy(0.9, 1.0, 1.1)
tracking = track(body, trajectory, servo, scene, link_masses=masses, noise=Noise(2e-4), levels=(0, 1), runs=4)
print(f"{trajectory}; simulated, it strays by up to {1e3 * tracking.margin:.1f} mm")
plot_tracking(tracking, "humanoid_tracking.png")
