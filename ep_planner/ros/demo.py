"""The demo: the planner steers a simulated arm round obstacles, over DDS, and the executed motion is measured."""

import argparse
import os
import sys
import time
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import rclpy
from ament_index_python.packages import get_package_share_path
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import JointState

from ep_planner._jit import Floats
from ep_planner.action import Move
from ep_planner.collision.scene import Scene
from ep_planner.formats.robot import load_robot
from ep_planner.msg import Shape, Target
from ep_planner.planning.planner import Planner
from ep_planner.planning.trajectory import Trajectory
from ep_planner.plotting import plot_motion
from ep_planner.robot.model import Robot
from ep_planner.ros.client import Client, primitive
from ep_planner.ros.obstacle_messages import read_obstacle
from ep_planner.ros.running import seconds
from ep_planner.ros.sandbox import Sandbox, isolation

OBSTACLES = (
    primitive("table", Shape.BOX, (1.4, 1.9, 0.04), (0.3, 0.0, -0.02), touch_links=["base_link"]),
    primitive("wall", Shape.BOX, (0.5, 0.04, 0.45), (0.65, 0.0, 0.225)),
    primitive("post", Shape.CYLINDER, (0.7, 0.04), (0.05, 0.6, 0.35)),
    primitive("ball", Shape.SPHERE, (0.12,), (0.75, 0.6, 0.12)),
)
GOALS = {
    "over the wall": (0.55, 0.55, 1.4, -0.38, -1.57, 0.8),
    "past the post": (1.95, 0.45, 1.5, -0.38, -1.57, -0.5),
    "past them both": (-1.7, 0.7, 1.3, -0.43, -1.57, 0.0),
}


def robot_files() -> dict[str, Path]:
    folder = get_package_share_path("ep_planner") / "resource" / "demo_arm"
    return {"urdf": folder / "demo_arm.urdf", "srdf": folder / "demo_arm.srdf", "limits": folder / "joint_limits.yaml"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="where to save a picture of the motion")
    parser.add_argument("--client-only", action="store_true", help="the planner and the arm are already running")
    arguments = parser.parse_args(remove_ros_args()[1:])
    if not arguments.client_only:
        os.environ.update(isolation())
    rclpy.init()
    try:
        with Sandbox("ep_planner_demo") as sandbox:
            client = Client("demo", None if arguments.client_only else sandbox.namespace)
            if not arguments.client_only:
                _start_nodes(sandbox, client)
            _perform(client, arguments.picture)
    except (RuntimeError, TimeoutError) as error:
        print(f"The demo failed: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        rclpy.try_shutdown()
    return 0


def _start_nodes(sandbox: Sandbox, client: Client) -> None:
    def check() -> None:
        if any(process.poll() is not None for process in sandbox.processes):
            raise RuntimeError("a node has exited")

    configuration = get_package_share_path("ep_planner") / "config" / "demo.yaml"
    sandbox.start("planner", configuration, parameters=robot_files())
    client.check = check
    _wait_for_planner(client)  # the arm would only take time from a compile
    sandbox.start("simulated_arm", configuration, parameters={})


def _wait_for_planner(client: Client) -> None:
    began = time.monotonic()
    waiting = client.create_timer(20.0, lambda: print(f"... compiling ({time.monotonic() - began:.0f} s)", flush=True))
    client.wait_until_ready()
    waiting.cancel()


def _perform(client: Client, picture: Path | None) -> None:
    _wait_for_planner(client)
    robot = load_robot(*robot_files().values())
    client.record_joint_states()
    client.publish_obstacles(*OBSTACLES)
    client.wait(lambda: not client.status.problems and client.joint_states, "joint states and obstacles to arrive")

    del client.joint_states[:-1]
    results, ends = [], [0]
    for title, positions in GOALS.items():
        results.append(client.move(Move.Goal(goals=[Target(joint_names=robot.joint_names, positions=positions)])))
        ends.append(len(client.joint_states) - 1)
        if results[-1].code != Move.Result.SUCCESS:
            raise RuntimeError(f"{title}: {results[-1].message}")

    scene = Scene()
    for message in OBSTACLES:
        scene.add(message.id, read_obstacle(message, 0.0).placed)
        for link in message.touch_links:
            scene.allow(message.id, link)
    executed = np.array([state.position for state in client.joint_states])
    _print_figures(robot, scene, results, [executed[first : last + 1] for first, last in pairwise(ends)])
    if picture:
        picture.parent.mkdir(parents=True, exist_ok=True)
        plot_motion(robot, _recorded(client.joint_states), scene, picture)
        print(f"\nThe executed motion is drawn in {picture}", flush=True)


def _print_figures(robot: Robot, scene: Scene, results: list[Move.Result], paths: list[Floats]) -> None:
    """The clearance as executed is the least over every joint state that the arm published."""
    planner, obstacles_only = Planner(robot), scene.copy()
    for first, second in combinations(robot.link_names, 2):
        obstacles_only.allow(first, second)

    def clearance(path: Floats, scene: Scene) -> float:
        return min(planner.clearance(dict(zip(robot.joint_names, q, strict=True)), scene) for q in path.tolist())

    row = "{:<16}{:>12}{:>11}{:>10}{:>10}{:>14}{:>14}".format
    print("\n" + row("", "", "", "", "clearance", "as executed:", ""))
    print(row("goal", "direct way", "planning", "duration", "proven", "to obstacles", "to itself"))
    for title, result, path in zip(GOALS, results, paths, strict=True):
        direct = "clear" if clearance(np.linspace(path[0], path[-1], 200), scene) > 0 else "blocked"
        clearances = result.clearance, clearance(path, obstacles_only), clearance(path, Scene())
        times = f"{1e3 * result.planning_time:.1f} ms", f"{seconds(result.trajectory.points[-1].time_from_start):.2f} s"
        print(row(title, direct, *times, *(f"{1e3 * metres:.1f} mm" for metres in clearances)), flush=True)
        if not min(clearances) >= 0.99 * result.clearance:
            raise RuntimeError(f"{title}: the arm came closer to something than was proven")


def _recorded(states: list[JointState]) -> Trajectory:
    """The motion through some of these joint states."""
    stamps, kept = np.unique([seconds(state.header.stamp) for state in states], return_index=True)
    times, kept = np.round(stamps - stamps[0], 9)[::5], kept[::5]
    positions = np.array([states[index].position for index in kept])
    velocities = np.array([states[index].velocity for index in kept])
    return Trajectory(tuple(states[0].name), times, positions, velocities, np.gradient(velocities, times, axis=0))
