"""How much margin does a motion need, if the masses are known only roughly and the joints are jostled?"""

from dataclasses import replace
from pathlib import Path

import ep_planner as ep
from ep_planner.dynamics import Fuzzy, Model, Noise, Servo, track
from ep_planner.plotting import plot_tracking

arm = Path(__file__).parents[1] / "resource" / "demo_arm"
robot = ep.load_robot(arm / "demo_arm.urdf", arm / "demo_arm.srdf", arm / "joint_limits.yaml")
scene, request = ep.load_scene(arm / "scene.yaml"), ep.load_request(arm / "request.yaml", robot)
part = ep.Inertia(2.0, rotational=0.005)
trajectory = ep.Planner(robot).plan(replace(request, payload=part, tool_link="tool0"), scene)

model = Model(robot, payloads={"tool0": part})
tracking = track(
    model,
    trajectory,
    Servo(bandwidth=40.0),
    scene,
    link_masses=Fuzzy(0.95, 1.0, 1.05),
    payload_masses=Fuzzy(0.75, 1.0, 1.25),  # from 1.5 to 2.5 kg
    noise=Noise(0.002),
    runs=8,
)
print(f"It needs {1e3 * tracking.margin:.1f} mm, and was planned with {1e3 * tracking.planned_clearance.min():.1f} mm.")
plot_tracking(tracking, "margin.png")
