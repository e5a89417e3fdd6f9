"""The node plans for a mobile base, never drives it, and refines a goal that asks for that."""

import math

import mobile_robots as mobile
import numpy as np
import pytest
from arms import obstacle, scene_message
from ep_planner.action import Move
from ep_planner.msg import PoseConstraint, Shape, Target
from ep_planner.srv import PlanWithBase
from mobile_robots import ARM, FOLDED, TOOL
from nav_msgs.msg import Path
from ros_cell import open_cell
from sensor_msgs.msg import JointState

from ep_planner.ros.demo.client import primitive
from ep_planner.ros.runtime.clock import seconds
from ep_planner.ros.runtime.subscriptions import LATCHED

CRATE = (0.5, 2.0, 1.0), (2.0, 0.2, 0.5)


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mobile")
    with open_cell(folder) as cell:
        cell.start_planner(
            **mobile.mobile_ur10(folder / "robot")._asdict(), mobile_base=True, tool_link=TOOL, execute=True
        )
        cell.report(ARM, list(FOLDED.values()))
        cell.wait_until_ready()
        cell.wait_until_clear()
        cell.set_obstacles(primitive("crate", Shape.BOX, *CRATE))
        cell.bases = cell.create_client(PlanWithBase, "ep_planner/plan_with_base")
        cell.wait(cell.bases.service_is_ready, "the service")
        yield cell


def plan(cell, **fields):
    return cell.response(cell.bases.call_async(PlanWithBase.Request(**fields)), "a plan")


def base_at(*pose):
    return {"joint_names": ["drive/x", "drive/y", "drive/theta"], "positions": list(map(float, pose))}


def test_a_plan_for_base_and_arm_has_both_parts_and_a_path(cell, tmp_path):
    pose, wanted = np.diag([1.0, -1, -1, 1]), PoseConstraint()
    pose[:3, 3] = wanted.pose.pose.position.x, wanted.pose.pose.position.y, wanted.pose.pose.position.z = 5.0, 0.5, 0.9
    wanted.pose.pose.orientation.x, wanted.pose.pose.orientation.w = 1.0, 0.0
    answer, paths = plan(cell, goals=[Target(poses=[wanted])], group="whole"), []
    assert answer.code == Move.Result.SUCCESS and "does not drive a base" in answer.message
    referee, trajectory = mobile.mobile_referee(tmp_path / "referee"), mobile.from_messages(answer)
    referee.set_scene(scene_message(obstacle("crate", "box", *CRATE)))
    assert mobile.faults(referee, trajectory, pose) == [] and cell.sent == []

    cell.create_subscription(Path, "ep_planner/base_path", paths.append, LATCHED)
    cell.wait(lambda: paths, "the base's path")
    assert paths == [answer.base_path] and answer.base_path.header.frame_id == "odom"
    times, q = mobile.controller_curve(trajectory)[:2]
    stamps = np.array([seconds(each.header.stamp) for each in paths[0].poses]) - seconds(paths[0].header.stamp)
    places = np.array([(each.pose.position.x, each.pose.position.y) for each in paths[0].poses])
    np.testing.assert_allclose(places, np.transpose([np.interp(stamps, times, x) for x in q.T[:2]]), atol=1e-4)
    assert np.linalg.norm(np.diff(places, axis=0), axis=1).max() <= 0.05


def test_a_start_elsewhere_leaves_the_obstacles_where_they_are(cell):
    start = JointState(name=base_at()["joint_names"], position=[4.0, 0.0, math.pi])
    answer = plan(cell, goals=[Target(**base_at(0, 0, 0))], group="base", start_state=start)
    assert answer.code == Move.Result.SUCCESS, answer.message
    assert not answer.joint_trajectory.points and answer.base_path.poses[0].pose.position.x == 4
    assert max(abs(each.pose.position.y) for each in answer.base_path.poses) > 0.8 + mobile.WIDTH / 2
    assert plan(cell, goals=[Target(**base_at(2, 0, 0))], group="base").code == Move.Result.GOAL_IN_COLLISION
    partly = plan(cell, goals=[Target(joint_names=["drive/x"], positions=[1.0])], group="base")
    assert partly.code == Move.Result.INVALID_INPUT and "give all of its variables" in partly.message


def test_a_move_with_the_base_is_refused(cell):
    result = cell.move(Move.Goal(goals=[Target(joint_names=["elbow_joint"], positions=[2.0])], group="whole"))
    assert result.code == Move.Result.UNSUPPORTED and "does not drive a base" in result.message and cell.sent == []


def test_a_goal_may_ask_to_be_refined(cell):
    goal = Move.Goal(goals=[Target(joint_names=["elbow_joint"], positions=[2.0])], group="arm", plan_only=True)
    assert "integrator" not in cell.move(goal).message
    goal.objective = Move.Goal.OBJECTIVE_REFINED
    result = cell.move(goal)
    assert result.code == Move.Result.SUCCESS and "the variational integrator's, with a residual of" in result.message
