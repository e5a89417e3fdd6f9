"""The planner and the real joint_trajectory_controller, by action and by topic. Its own reference is what is judged."""

import numpy as np
import pytest
from arms import DEMO_JOINTS, obstacle, scene_message
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from ep_planner.action import Move
from ep_planner.msg import Shape, Status, Target
from executed import series, shares_of_limits, wait_for_rest
from mock_robot import CONTROLLER
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from ros_cell import AWAY, HOME, WALL, goal, wall
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ep_planner.ros.demo.client import primitive

Code = Move.Result
# Enough for a busy machine.
TIMES = {"joint_state_timeout": 2.0, "progress_timeout": 4.0, "reaction_time": 0.5, "replan_time": 1.0}


@pytest.fixture(scope="module", params=["topic", "auto"])
def interface(mock_robot, request):
    """The topic comes first, since the controller keeps a goal's tolerances for all that follows on it."""
    cell = mock_robot.cell
    mock_robot.start_planner(controller_interface=request.param, max_speed_scale=1.0, **TIMES)
    cell.wait_until_clear()
    yield request.param
    cell.check = lambda: None
    cell.planner.terminate()
    cell.planner.wait(60)
    cell.wait(lambda: not cell.count_publishers("ep_planner/status"), "the planner to go")
    cell.status = None


@pytest.fixture
def robot(mock_robot, interface):
    cell = mock_robot.cell
    cell.set_obstacles()
    mock_robot.scale(1.0)
    cell.wait_until_clear()
    result = cell.move(goal(HOME))
    assert result.code == Code.SUCCESS, result.message
    rest(mock_robot)
    del mock_robot.references[:-1]
    yield mock_robot
    assert "default tolerances" not in mock_robot.log.read_text()


def rest(robot):
    return wait_for_rest(robot.cell, robot.references)


def smooth_path(robot, referee):
    """The reference's positions, which must have kept the limits, through every replacement too."""
    rest(robot)
    times, path = series([s.header.stamp for s in robot.references], [s.position for s in robot.references])
    assert max(shares := shares_of_limits(times, path, referee)) <= 1.005, shares
    return path


def assert_never_stopped(path):
    moving = np.flatnonzero(np.abs(np.diff(path, axis=0)).max(axis=1) > 0)
    assert (np.diff(moving) == 1).all()


def assert_clear_of_the_wall(path, referee):
    referee.set_scene(scene_message(obstacle("wall", "box", *WALL)))
    assert referee.first_contact({}, DEMO_JOINTS, path) is None


def test_a_move_round_an_obstacle(robot, interface, demo_referee):
    robot.cell.set_obstacles(wall())
    goals = robot.log.read_text().count("Accepted new action goal")
    result = robot.cell.move(goal())
    assert result.code == Code.SUCCESS, result.message
    assert_clear_of_the_wall(smooth_path(robot, demo_referee), demo_referee)
    assert rest(robot) == AWAY
    assert robot.log.read_text().count("Accepted new action goal") == goals + (interface == "auto")


def test_new_goals_are_spliced_in(robot, demo_referee):
    cell = robot.cell
    handle = cell.set_off()
    for lift, scale in ((0.2, 0.05), (0.4, 0.1), (0.1, 0.5)):
        earlier, handle = handle, cell.send(goal((3.0, lift, *HOME[2:]), velocity_scale=scale))
        assert cell.ending(earlier).result.code == Code.PREEMPTED
        cell.feedback.clear()
        cell.wait(lambda: len(cell.feedback) > 5 and cell.feedback[-1].state == Status.EXECUTING, "the splice")
    result = cell.ending(handle).result
    assert result.code == Code.SUCCESS, result.message
    assert_never_stopped(smooth_path(robot, demo_referee))
    assert rest(robot) == (3.0, 0.1, *HOME[2:])


def test_an_obstacle_that_appears_is_flowed_round(robot, demo_referee):
    cell = robot.cell
    handle = cell.set_off()
    cell.publish_obstacles(wall())
    result = cell.ending(handle).result
    assert result.code == Code.SUCCESS and result.replans >= 1, result.message
    path = smooth_path(robot, demo_referee)
    assert_never_stopped(path)
    assert_clear_of_the_wall(path, demo_referee)


@pytest.mark.parametrize("code", [Code.CANCELLED, Code.STOPPED])
def test_a_stop_brakes_within_the_limits(robot, demo_referee, code):
    cell = robot.cell
    stop = cell.create_client(Trigger, "ep_planner/stop")
    cell.wait(stop.service_is_ready, "the service")
    handle = cell.send(goal((5.0, *HOME[1:]), velocity_scale=0.4))
    cell.wait(lambda: robot.references[-1].position[0] > -0.5, "the arm to be at speed")
    handle.cancel_goal_async() if code == Code.CANCELLED else stop.call_async(Trigger.Request())
    result = cell.ending(handle).result
    assert result.code == code and "hold" not in result.message
    assert smooth_path(robot, demo_referee)[-1, 0] < 4.0


def test_a_goal_outlasts_a_slowed_and_paused_controller(robot):
    handle = robot.cell.send(goal(velocity_scale=0.3))
    robot.cell.wait(lambda: robot.references[-1].position[0] > -0.8, "the arm to set off")
    for factor, duration in ((0.3, 0.5), (0.0, TIMES["progress_timeout"] + 1), (0.6, 0.0)):
        robot.scale(factor)
        robot.cell.pause(duration)
    result = robot.cell.ending(handle).result
    assert result.code == Code.SUCCESS and rest(robot) == AWAY, result.message


@pytest.mark.parametrize("factor", [0.0, 0.3])
def test_nothing_moves_after_a_cancel_when_the_slider_is_released(robot, factor):
    handle = robot.cell.send(goal((5.0, *HOME[1:]), velocity_scale=0.5))
    robot.cell.wait(lambda: robot.references[-1].position[0] > -0.5, "the arm to be at speed")
    robot.scale(factor)
    robot.cell.pause(0.5)
    handle.cancel_goal_async()
    assert robot.cell.ending(handle).result.code == Code.CANCELLED
    since = len(robot.references) - 1
    robot.scale(1.0)
    robot.cell.pause(1.5)
    commanded = np.array([state.commanded for state in robot.references[since:]])
    assert np.ptp(commanded, axis=0).max() < 1e-9 and commanded[-1, 0] < 4.0


def test_the_speed_cap_is_lowered_on_the_way(robot, demo_referee):
    cell = robot.cell
    client = cell.create_client(SetParameters, "ep_planner/set_parameters")
    cell.wait(client.service_is_ready, "the parameters")

    def cap(value):
        request = SetParameters.Request(parameters=[Parameter("max_speed_scale", value=value).to_parameter_msg()])
        assert cell.response(client.call_async(request), "the new cap").results[0].successful

    handle = cell.send(goal((3.0, *HOME[1:]), velocity_scale=0.5))
    cell.wait(lambda: robot.references[-1].position[0] > -0.8, "the arm to set off")
    cap(0.2)
    result = cell.ending(handle).result
    cap(1.0)
    (limit,) = demo_referee.rate_limits(DEMO_JOINTS[:1], "velocity")
    late = [state.velocity[0] for state in robot.references if state.position[0] > 2.0]
    assert result.code == Code.SUCCESS and max(late) == pytest.approx(0.2 * limit, rel=0.02)


def test_the_arm_leaves_the_padding_on_request(robot, demo_robot):
    cell = robot.cell
    below = demo_robot.link_pose("tool0", dict(zip(DEMO_JOINTS, HOME, strict=True)))[:3, 3] - (0, 0, 0.07)
    cell.set_obstacles(primitive("table", Shape.BOX, (0.3, 0.3, 0.1), below))
    refusal = cell.move(goal())
    assert refusal.code == Code.START_IN_COLLISION and "within the padding" in refusal.message
    leave = cell.create_client(Trigger, "ep_planner/leave_padding")
    cell.wait(leave.service_is_ready, "the service")
    answer = cell.response(leave.call_async(Trigger.Request()), "the arm to get out")
    assert answer.success and rest(robot) != HOME, answer.message
    assert cell.move(goal()).code == Code.SUCCESS


def test_a_trajectory_that_is_given_to_the_node_is_watched(robot, demo_referee):
    cell = robot.cell
    client = ActionClient(cell, FollowJointTrajectory, "ep_planner/follow_joint_trajectory")
    cell.wait(client.server_is_ready, "the action")

    def follow(positions, scale, **fields):
        trajectory = cell.move(goal(positions, plan_only=True, velocity_scale=scale)).trajectory
        sent = client.send_goal_async(FollowJointTrajectory.Goal(trajectory=trajectory, **fields))
        return cell.response(sent, "the goal to be accepted")

    refusal = cell.ending(follow(AWAY, 1.0, goal_time_tolerance=Duration(sec=1))).result
    assert refusal.error_code == refusal.INVALID_GOAL and "no tolerances" in refusal.error_string
    for interrupt, cause in (
        (lambda h: h.cancel_goal_async(), "CANCELLED"),
        (lambda _: cell.publish_obstacles(wall()), "PATH_BLOCKED"),
    ):
        start, handle = rest(robot)[0], follow(AWAY, 0.05)
        cell.wait(lambda start=start: robot.references[-1].position[0] > start + 0.03, "the arm to set off")
        interrupt(handle)
        assert cell.ending(handle).result.error_string.startswith(cause)
    assert cell.ending(follow(HOME, 0.5)).result.error_code == refusal.SUCCESSFUL and rest(robot) == HOME
    assert_clear_of_the_wall(smooth_path(robot, demo_referee), demo_referee)
    client.destroy()


@pytest.mark.parametrize("way", ["action", "topic"])
def test_a_second_commander_keeps_the_arm(robot, way):
    elsewhere = (-1.0, 0.3, *HOME[2:])
    point = JointTrajectoryPoint(positions=elsewhere, time_from_start=Duration(sec=1))
    handle = robot.cell.set_off()
    (robot.send_goal if way == "action" else robot.publish)(JointTrajectory(joint_names=DEMO_JOINTS, points=[point]))
    result = robot.cell.ending(handle).result
    assert result.code == Code.CONTROLLER_FAILED and "another commander" in result.message
    assert rest(robot) == elsewhere


def test_a_controller_that_was_frozen_during_its_stop_is_stopped_when_it_wakes(robot):
    cell = robot.cell
    handle = cell.set_off()
    with cell.frozen(robot.manager):
        result = cell.ending(handle).result
        answer, frozen = cell.call_stop(), len(robot.references)
    assert "not been seen to stop" in result.message and not answer.success
    end = wait_for_rest(cell, robot.references, 2.0)
    assert end[0] < max(state.position[0] for state in robot.references[frozen : frozen + 10]) + 0.3 < AWAY[0]
    cell.wait_until_clear()
    assert cell.call_stop().success


def test_a_rejected_trajectory_is_no_success(robot, interface):
    result = robot.cell.move(Move.Goal(goals=[Target(joint_names=["shoulder_pan"], positions=[-0.9])]))
    assert result.code == Code.CONTROLLER_FAILED and rest(robot) == HOME
    assert ("rejected" if interface == "auto" else "no progress") in result.message


def test_a_controller_that_is_deactivated_ends_the_goal_and_refuses_the_next(robot):
    handle = robot.cell.set_off()
    robot.switch(deactivate_controllers=[CONTROLLER])
    assert robot.cell.ending(handle).result.code in (Code.CONTROLLER_FAILED, Code.TRACKING_ERROR)
    robot.cell.wait_for_problem("check that the controller is active")
    assert robot.cell.move(goal()).code == Code.CONTROLLER_FAILED
    held = tuple(robot.references[-1].position)
    robot.switch(activate_controllers=[CONTROLLER])
    np.testing.assert_allclose(rest(robot), held, atol=0.05)
