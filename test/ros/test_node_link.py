"""The planner and the arm in two network namespaces, with a cable between them that is cut during a move.

The test runs this file as a program, in a network namespace of its own that reaches nothing else.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

ALONE = ["unshare", "--net", "--map-root-user"]
CABLE = "ip link add name planner type veth peer name robot"


def test_a_cut_link_ends_the_goal_and_the_arm_is_stopped_when_it_is_mended():
    probe = subprocess.run(" ".join([*ALONE, CABLE]), shell=True, capture_output=True, text=True)
    if probe.returncode:
        pytest.skip(f"needs network namespaces and veth: {probe.stderr.strip()}")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parents[1])])
    }
    run = subprocess.run([*ALONE, sys.executable, __file__], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def ip(host, *commands):
    for command in commands:
        subprocess.run([*host, "ip", *command.split()], check=True)


def lay_cable(robot_process):
    """Returns the command prefix that runs a program on the robot's side."""
    robot = ["nsenter", f"--net=/proc/{robot_process.pid}/ns/net"]
    while os.readlink(f"/proc/{robot_process.pid}/ns/net") == os.readlink("/proc/self/ns/net"):
        time.sleep(0.01)
    subprocess.run([*CABLE.split(), "netns", str(robot_process.pid)], check=True)
    for host, end, address in (([], "planner", "192.0.2.1/24"), (robot, "robot", "192.0.2.2/24")):
        ip(host, "link set lo up", f"address add {address} dev {end}", f"link set {end} up")
    while "state UP" not in subprocess.check_output(["ip", "link", "show", "planner"], text=True):
        time.sleep(0.05)
    return robot


def cut_and_mend(cell, robot):
    from ep_planner.action import Move
    from executed import wait_for_rest
    from ros_cell import AWAY, HOME, goal

    cell.start_arm(wrapper=robot)
    cell.start_planner(execute=True, max_speed_scale=1.0, joint_state_timeout=1.5, controller_interface="topic")
    cell.wait_until_clear()
    handle = cell.send(goal(velocity_scale=0.03))
    cell.wait(lambda: cell.feedback and cell.feedback[-1].progress > 0.02, "the arm to move")
    ip(robot, "link set robot down")
    result = cell.ending(handle).result
    assert result.code == Move.Result.JOINT_STATE_MISSING, result.message
    assert cell.move(goal(HOME)).code == Move.Result.JOINT_STATE_MISSING

    ip(robot, "link set robot up")
    seen_again = len(cell.joint_states)
    rest = wait_for_rest(cell, cell.joint_states, 1.0)  # the first braking trajectory never arrived
    assert rest[0] < cell.joint_states[seen_again].position[0] + 0.5 < AWAY[0]
    pans = [state.position[0] for state in cell.joint_states]
    assert pans == sorted(pans)
    cell.wait_until_clear()
    assert cell.move(goal(HOME)).code == Move.Result.SUCCESS


def main():
    import rclpy
    from ros_cell import open_cell

    from ep_planner.ros.demo.sandbox import isolation

    # Shared memory would go round the cable.
    os.environ.update(isolation(), ROS_AUTOMATIC_DISCOVERY_RANGE="SUBNET", ROS_LOCALHOST_ONLY="")
    os.environ.update(FASTDDS_BUILTIN_TRANSPORTS="UDPv4")
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as robot_process:
        robot = lay_cable(robot_process)
        rclpy.init()
        with tempfile.TemporaryDirectory() as folder, open_cell(Path(folder)) as cell:
            cut_and_mend(cell, robot)


if __name__ == "__main__":
    main()
