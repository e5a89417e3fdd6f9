"""Clouds of a camera's size, from publishers of either reliability, to a planner in a process of its own."""

import time

import pytest
from ep_planner.action import Move
from geometry_msgs.msg import PoseArray
from rclpy.qos import qos_profile_sensor_data
from ros_cell import HOME, camera_cloud, goal, open_cell
from sensor_msgs.msg import PointCloud2

from ep_planner.ros.demo.sandbox import Sandbox
from ep_planner.ros.runtime.clock import now, time_message

Code = Move.Result
IN_THE_WALL = (0.24, *HOME[1:])
TOPIC = "ep_planner/points"


@pytest.fixture
def cell(tmp_path):
    with open_cell(tmp_path) as cell:
        cell.start_arm()
        yield cell


def advertise(cell, kind=PointCloud2, topic=TOPIC, qos=10, subscribers=1):
    publisher = cell.create_publisher(kind, topic, qos)
    cell.wait(lambda: publisher.get_subscription_count() >= subscribers, f"subscribers to {topic}")
    return publisher


def sees_the_wall(cell):
    return cell.move(goal(IN_THE_WALL, plan_only=True)).code == Code.GOAL_IN_COLLISION


def test_each_lone_cloud_of_a_reliable_publisher_arrives_also_beside_another_subscriber(cell):
    cell.start_planner(**{"points.timeout": 0.0})
    cell.wait_until_clear()
    publisher, image = advertise(cell, qos=1), camera_cloud(1280, 720)
    with Sandbox("other") as others:
        for beside_another in (False, False, True, True):
            if beside_another and not others.processes:
                others.start(
                    "planner", parameters={}, arguments=["--ros-args", "-r", f"~/points:={publisher.topic_name}", "--"]
                )
                cell.wait(lambda: publisher.get_subscription_count() > 1, "the other subscriber")
            publisher.publish(image)
            cell.wait(lambda: cell.status.obstacle_count == 1, "the cloud", 30.0)
            assert sees_the_wall(cell)
            publisher.publish(PointCloud2())
            cell.wait(lambda: cell.status.obstacle_count == 0, "the cloud to go")


@pytest.mark.parametrize("qos", [5, qos_profile_sensor_data], ids=["reliable", "best-effort"])
def test_a_stream_is_followed_while_it_lasts(cell, qos):
    """A reliable reader can starve: each cloud is replaced at the publisher before its lost parts are sent again."""
    cell.start_planner(**{"points.timeout": 0.0})
    cell.wait_until_clear()
    publisher = advertise(cell, qos=qos)
    for wall_in_view in (True, False, True):
        image = camera_cloud(640, 480, wall_in_view)
        timer = cell.create_timer(1 / 15, lambda image=image: publisher.publish(image))
        deadline = time.monotonic() + 20.0
        while sees_the_wall(cell) != wall_in_view:
            assert time.monotonic() < deadline
            cell.pause(0.1)
        cell.destroy_timer(timer)


def test_a_cloud_is_as_old_as_its_stamp(cell):
    cell.start_planner(**{"points.timeout": 30.0})
    cell.wait_until_clear()
    cell.pause(1.0)  # so that the joint states at the stamp are known
    publisher, image = advertise(cell), camera_cloud(8, 8, wall_in_view=False)
    image.header.stamp = time_message(now(cell) - 0.6)
    publisher.publish(image)
    cell.wait(lambda: cell.status.obstacle_count == 1, "the cloud")
    result = cell.move(goal(plan_only=True))
    assert result.code == Code.SUCCESS and "~/points is more than 0.5 s old" in result.message
    warning = cell.diagnostic(lambda entry: "0.5 s old" in entry.message)
    assert warning.level == warning.WARN


@pytest.mark.parametrize("refuse", [False, True])
def test_a_publisher_that_was_never_heard_is_a_caveat_and_a_warning(cell, refuse):
    patient = {"points.timeout": 0.0, "obstacle_poses.timeout": 0.0}
    cell.start_planner(execute=True, max_speed_scale=1.0, refuse_caveats=refuse, **patient)
    cell.wait_until_clear()
    assert cell.move(goal(HOME)).message == "the arm is at the goal"
    for kind, name in ((PointCloud2, "points"), (PointCloud2, "points"), (PoseArray, "obstacle_poses")):
        publisher, words = advertise(cell, kind, f"ep_planner/{name}"), f"~/{name} has never been heard"
        warning = cell.diagnostic(lambda entry, words=words: words in entry.message)
        assert warning.level == warning.WARN
        cell.sent.clear()
        for plan_only in (True, False):
            result = cell.move(goal(HOME, plan_only=plan_only))
            assert result.code == (Code.NOT_PROVEN if refuse else Code.SUCCESS) and words in result.message
        assert not (refuse and cell.sent)
        publisher.publish(kind())
        cell.diagnostic(lambda entry: entry.level == entry.OK)
        assert cell.move(goal(HOME)).message == "the arm is at the goal"
