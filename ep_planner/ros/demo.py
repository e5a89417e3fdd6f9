"""The demo: the planner steers a simulated arm round obstacles, over DDS, and the executed motion is measured."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import rclpy
from ament_index_python.packages import get_package_share_path
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import JointState

from ep_planner.action import Move
from ep_planner.collision.scene import Scene
from ep_planner.formats.robot import load_robot
from ep_planner.msg import Shape, Target
from ep_planner.planning.planner import Planner
from ep_planner.planning.trajectory import Trajectory
from ep_planner.plotting import plot_motion
from ep_planner.ros.client import Client, primitive
from ep_planner.ros.conversions import read_obstacle
from ep_planner.ros.running import seconds
from ep_planner.ros.sandbox import Sandbox, isolation

OBSTACLES = (
    primitive("table", Shape.BOX, (1.4, 1.8, 0.04), (0.35, 0.0, -0.02), touch_links=["base_link"]),
    primitive("wall", Shape.BOX, (0.5, 0.04, 0.45), (0.65, 0.0, 0.225)),
    primitive("post", Shape.CYLINDER, (0.7, 0.04), (0.05, 0.6, 0.35)),
    primitive("lamp", Shape.SPHERE, (0.1,), (0.35, -0.4, 0.95)),
)
GOALS = {
    "over the wall": (0.55, 0.55, 1.4, -0.38, -1.57, 0.8),
    "round the post": (1.95, 0.45, 1.5, -0.38, -1.57, -0.5),
    "back home": (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0),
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
    sandbox.start("simulated_arm", configuration, parameters={})
    sandbox.start("planner", configuration, parameters=robot_files())
    client.check = check


def _perform(client: Client, picture: Path | None) -> None:
    client.wait_until_ready()
    client.publish_obstacles(*OBSTACLES)
    client.wait(lambda: not client.status.problems and client.joint_states, "joint states and obstacles to arrive")

    robot, scene = load_robot(**robot_files()), Scene()
    for message in OBSTACLES:
        scene.add(message.id, read_obstacle(message, 0.0).solids)
    scene.allow("table", "base_link")
    planner, names = Planner(robot), robot.joint_names

    def least_clearance(path: np.ndarray) -> float:
        return min(planner.clearance(dict(zip(names, q, strict=True)), scene) for q in path.tolist())

    rows, executed = [], []
    for title, positions in GOALS.items():
        del client.joint_states[:-1]
        result = client.move(Move.Goal(goals=[Target(joint_names=names, positions=positions)]))
        if result.code != Move.Result.SUCCESS:
            raise RuntimeError(f"{title}: {result.message}")
        path = np.array([state.position for state in client.joint_states])
        direct, measured = least_clearance(np.linspace(path[0], positions, 200)), least_clearance(path)
        if not measured > 0:
            raise RuntimeError(f"{title}: the arm touched something")
        executed += client.joint_states
        rows.append(
            f"{title:<16}{'clear' if direct > 0 else 'blocked':>12}{1e3 * result.planning_time:>9.1f} ms"
            f"{seconds(result.trajectory.points[-1].time_from_start):>10.2f} s"
            f"{1e3 * result.clearance:>15.1f} mm{1e3 * measured:>10.1f} mm"
        )
    print(
        f"\n{'goal':<16}{'direct way':>12}{'planning':>12}{'duration':>12}{'proven clearance':>18}{'as executed':>13}"
    )
    print(*rows, sep="\n", flush=True)
    if picture:
        picture.parent.mkdir(parents=True, exist_ok=True)
        motion = _recorded(executed)
        plot_motion(robot, motion, scene, picture, start=dict(zip(names, motion.positions[0].tolist(), strict=True)))
        print(f"\nThe executed motion is drawn in {picture}", flush=True)


def _recorded(states: list[JointState]) -> Trajectory:
    """The motion through some of these joint states."""
    stamps, kept = np.unique([seconds(state.header.stamp) for state in states], return_index=True)
    times, kept = np.round(stamps - stamps[0], 9)[::5], kept[::5]
    positions = np.array([states[index].position for index in kept])
    velocities = np.array([states[index].velocity for index in kept])
    return Trajectory(tuple(states[0].name), times, positions, velocities, np.gradient(velocities, times, axis=0))
