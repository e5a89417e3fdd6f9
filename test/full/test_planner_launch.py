"""planner.launch.py for two arms at once: one under the real controller, one simulated. Frames come from real TF."""

import math
from contextlib import ExitStack

import numpy as np
import pytest
import yaml
from arms import DEMO_JOINTS
from ep_planner.action import Move
from ep_planner.msg import PoseConstraint, Shape, Target
from launching import alive, launched, run_example, transform
from moveit_msgs.msg import DisplayTrajectory
from referee_tool import link_poses
from ros_cell import AWAY, FILES, HOME, PATIENT, cloud, goal, open_cell
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from tf2_ros import StaticTransformBroadcaster, TransformBroadcaster

from ep_planner.ros.demo.client import primitive
from ep_planner.ros.runtime.clock import now, seconds, time_message
from ep_planner.ros.runtime.subscriptions import LATCHED

Code = Move.Result
QUARTER_TURN = (0.0, 0.0, math.sqrt(0.5), math.sqrt(0.5))
TF_TIMEOUT = 2.0


@pytest.fixture(scope="module")
def arms(mock_robot, tmp_path_factory):
    folder = tmp_path_factory.mktemp("launch")
    parameters = PATIENT | {"tf_timeout": TF_TIMEOUT, "points.timeout": 0.0, "tracking_tolerance": 0.01}
    (folder / "parameters.yaml").write_text(yaml.safe_dump({"/**/ep_planner": {"ros__parameters": parameters}}))
    common = {"params_file": folder / "parameters.yaml", "execute": "true", "group": "arm", "tool_link": "tool0"}
    common |= {"srdf": "package://ep_planner/resource/demo_arm/demo_arm.srdf", "limits": FILES["limits"]}
    with ExitStack() as stack:
        left, right = mock_robot.cell, stack.enter_context(open_cell(folder))
        right.create_publisher(String, "robot_description", LATCHED).publish(String(data=FILES["urdf"].read_text()))
        remapping = ["--ros-args", "-r", "joint_trajectory:=other/joint_trajectory", "--"]
        arm = {"joints": DEMO_JOINTS, "initial_positions": HOME, "rate": 50.0}
        right.sandbox.start("simulated_arm", parameters=arm, arguments=remapping)
        for cell, own in ((left, {"max_speed_scale": 0.2}), (right, {"controller": "other", "max_speed_scale": 0.5})):
            log = folder / f"{cell.get_namespace()[1:]}.log"
            stack.enter_context(launched("planner.launch.py", log, namespace=cell.get_namespace(), **common, **own))
            cell.check = alive(log)
        for cell in (left, right):
            cell.wait_until_clear()
            cell.record_joint_states()
        yield left, right


def positions(cell):
    """Of a joint state that is newer than this call."""
    asked, states = now(cell), cell.joint_states
    cell.wait(lambda: states and seconds(states[-1].header.stamp) > asked, "a joint state")
    named = dict(zip(cell.joint_states[-1].name, cell.joint_states[-1].position, strict=True))
    return [named[name] for name in DEMO_JOINTS]


def test_the_example_reaches_a_pose_in_a_tf_frame_and_the_other_arm_stays(arms, demo_referee):
    left, right = arms
    frames = transform("room", "base_link", (1.0, 2.0, 0.0)), transform("room", "tray", (1.5, 1.5, 0.1), QUARTER_TURN)
    StaticTransformBroadcaster(left).sendTransform(list(frames))
    status, output = run_example(left, "tray", 0.1, 0.0, 0.2)
    assert status == 0, output
    reached = link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, positions(left))[0]
    np.testing.assert_allclose(reached[:3], [[0, 1, 0, 0.5], [1, 0, 0, -0.4], [0, 0, -1, 0.3]], atol=2e-3)
    assert positions(right) == pytest.approx(HOME) and right.status.goals_ended == 0

    status, output = run_example(left, "shelf", 0.1, 0.0, 0.2)
    assert status == 1 and "'shelf'" in output


def test_both_arms_move_at_once_and_the_plan_is_shown_to_moveits_display(arms):
    targets = (-0.7, *HOME[1:]), (-1.3, *HOME[1:])
    handles = [cell.send(goal(target)) for cell, target in zip(arms, targets, strict=True)]
    for cell, handle, target in zip(arms, handles, targets, strict=True):
        result = cell.ending(handle).result
        assert result.code == Code.SUCCESS, result.message
        assert positions(cell) == pytest.approx(target, abs=1e-4)
    shown = []
    cell.create_subscription(DisplayTrajectory, "ep_planner/display_planned_path", shown.append, LATCHED)
    cell.wait(lambda: shown and [t.joint_trajectory for t in shown[-1].trajectory] == [result.trajectory], "the plan")
    assert shown[-1].model_id == "demo_arm" and list(shown[-1].trajectory_start.joint_state.position) == list(HOME)


def test_a_moving_frame_is_taken_at_the_stamp_and_refused_once_stale(arms, demo_referee):
    """The cart's frame passes through the goal's tool position at the time `then`, at 10 m/s."""
    cell, tool = arms[1], link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, AWAY)[0][:3, 3]
    broadcaster, then = TransformBroadcaster(cell), now(cell) + 2.0

    def broadcast():
        message = transform("base_link", "cart", tool + np.array([10 * ((time := now(cell)) - then), 0.0, 0.0]))
        message.header.stamp = time_message(time)
        broadcaster.sendTransform(message)

    timer = cell.create_timer(0.1, broadcast)
    cell.wait(lambda: now(cell) > then, "the cart to pass")
    crate, points = primitive("crate", Shape.SPHERE, [0.05], (0, 0, 0)), cloud(np.zeros((1, 3)))
    crate.header.frame_id, crate.header.stamp = "cart", time_message(then)
    cell.set_obstacles(crate)
    result = cell.move(goal(plan_only=True))
    assert result.code == Code.GOAL_IN_COLLISION and "crate" in result.message
    cell.set_obstacles()

    points.header, clouds = crate.header, cell.create_publisher(PointCloud2, "ep_planner/points", 1)
    repeating = cell.create_timer(0.2, lambda: clouds.publish(points))
    cell.wait(lambda: cell.status.obstacle_count, "the cloud")
    assert "~/points" in cell.move(goal(plan_only=True)).message
    points = PointCloud2()
    cell.wait(lambda: not cell.status.obstacle_count, "the cloud to go")
    repeating.cancel()

    timer.cancel()
    stopped = now(cell)
    cell.wait(lambda: now(cell) > stopped + TF_TIMEOUT, "the frame to go stale")
    pose = PoseConstraint()
    pose.pose.header.frame_id, crate.header.stamp = "cart", time_message(0.0)
    result = cell.move(Move.Goal(goals=[Target(poses=[pose])]))
    assert result.code == Code.INVALID_INPUT and "'cart' is stale" in result.message
    cell.publish_obstacles(crate)
    cell.wait_for_problem("'cart' is stale")
    assert cell.move(goal()).code == Code.OBSTACLES_UNKNOWN
    cell.set_obstacles()
