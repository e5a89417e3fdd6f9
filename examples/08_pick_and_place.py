"""A whole pick and place: approach, attach, carry upright over a wall, place, retreat."""

import math
from pathlib import Path

import ep_planner as ep
from ep_planner.plotting import plot_motion

arm = Path(__file__).parents[1] / "resource" / "demo_arm"
robot = ep.load_robot(arm / "demo_arm.urdf", arm / "demo_arm.srdf", arm / "joint_limits.yaml")
planner, state = ep.Planner(robot, ep.Options(time_limit=10.0)), robot.state("home")
pick, place = (0.45, -0.35), (0.45, 0.35)

scene = ep.Scene()
scene.add("table", ep.Box(0.7, 1.2, 0.04), ep.Pose((0.55, 0, -0.02)))
scene.add("wall", ep.Box(0.5, 0.04, 0.35), ep.Pose((0.6, 0, 0.175)))
scene.add("cup", ep.Cylinder(0.02, 0.08), ep.Pose((*pick, 0.041)))


def over(spot, height, **more):
    """The gripper pointing down at a spot of the table, turned any way about the vertical."""
    pose = ep.Pose((*spot, height), (1, 0, 0, 0))
    return ep.PoseGoal("tool0", pose, **{"orientation_tolerance": (1e-3, 1e-3, math.inf), **more})


def move(what, goal, **more):
    """Plan from where the last motion ended. A real cell would execute the trajectory here."""
    trajectory = planner.plan(ep.Request(dict(state), goal, "arm", **more), scene)
    state.update(zip(trajectory.joint_names, trajectory.positions[-1].tolist(), strict=True))
    print(f"{what}: {trajectory.duration:.2f} s, clear by {1e3 * trajectory.clearance:.1f} mm")
    return trajectory


move("approach", over(pick, 0.07, straight=True), via=[over(pick, 0.17)])
scene.attach("cup", "gripper", positions=state)

upright = over(pick, 0, position_tolerance=math.inf, orientation_tolerance=(0.1, 0.1, math.inf))
lift_and_cross = [over(pick, 0.17, straight=True), over(place, 0.17)]
carry = move("carry", over(place, 0.07, straight=True), via=lift_and_cross, path_constraints=upright)
plot_motion(robot, carry, scene, "pick_and_place.png", start=state)

scene.detach("cup", robot, state)
move("retreat", over(place, 0.17, straight=True))
