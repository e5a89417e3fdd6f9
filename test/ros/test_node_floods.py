"""More goals and obstacles at once than ROS's default queues hold. `benchmark/floods.py` times the obstacles."""

import pytest
from arms import DEMO_JOINTS
from ep_planner.action import Move
from ep_planner.msg import Obstacle, ObstacleArray, Shape
from executed import wait_for_rest
from rclpy.action import ActionClient
from rclpy.qos import QoSProfile
from rclpy.serialization import serialize_message
from ros_cell import HOME, goal, open_cell, wall
from sensor_msgs.msg import JointState

from ep_planner.ros.demo.client import primitive

Code = Move.Result
DEEP = QoSProfile(depth=200)  # the client's own queues must hold a burst too
TARGETS = [(HOME[0] + 0.005 * (index + 1), *HOME[1:]) for index in range(50)]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with open_cell(tmp_path_factory.mktemp("floods")) as cell:
        cell.start_arm()
        cell.start_planner(execute=True, max_speed_scale=1.0)
        cell.wait_until_clear()
        cell.burst = ActionClient(
            cell, Move, "ep_planner/move", goal_service_qos_profile=DEEP, result_service_qos_profile=DEEP
        )
        cell.wait(cell.burst.server_is_ready, "the action")
        yield cell


@pytest.fixture
def cell(running):
    running.set_obstacles()
    running.wait_until_clear()
    assert running.move(goal(HOME)).code == Code.SUCCESS
    return running


def codes_of(cell, sent):
    cell.wait(lambda: all(future.done() for future in sent), "every goal to be accepted", 30.0)
    ended = [future.result().get_result_async() for future in sent]
    cell.wait(lambda: all(future.done() for future in ended), "every result", 30.0)
    return [future.result().result.code for future in ended]


@pytest.mark.parametrize("plan_only", [False, True])
def test_each_of_fifty_goals_sent_at_once_gets_a_result(cell, plan_only):
    codes = codes_of(cell, [cell.burst.send_goal_async(goal(target, plan_only=plan_only)) for target in TARGETS])
    assert set(codes) <= {Code.SUCCESS, Code.BUSY if plan_only else Code.PREEMPTED}
    assert wait_for_rest(cell, cell.joint_states) == pytest.approx(HOME if plan_only else TARGETS[-1])


def test_each_of_fifty_goals_on_the_topic_is_counted(cell):
    publisher = cell.create_publisher(JointState, "ep_planner/goal_joints", DEEP)
    cell.wait(publisher.get_subscription_count, "the planner to subscribe")
    cell.pause(0.5)
    before = cell.status.goals_ended
    for target in TARGETS:
        publisher.publish(JointState(name=DEMO_JOINTS, position=target))
    cell.wait(lambda: cell.status.goals_ended == before + len(TARGETS), "every goal to end", 30.0)
    assert wait_for_rest(cell, cell.joint_states) == pytest.approx(TARGETS[-1])


def test_a_stop_also_discards_the_goals_that_are_still_queued(cell):
    cell.call_stop()  # the service is discovered
    with cell.frozen(cell.planner):
        sent = [cell.burst.send_goal_async(goal(velocity_scale=0.1)) for _ in range(20)]
        stopped = cell.stop.call_async(cell.stop.srv_type.Request())
    assert cell.response(stopped, "the stop").success
    assert set(codes_of(cell, sent)) <= {Code.PREEMPTED, Code.STOPPED}


def test_a_goal_behind_a_flood_of_obstacles_is_planned_among_the_last_of_them(cell):
    """The wall comes once, in the middle, so it is lost if whole messages are skipped."""
    publisher = cell.create_publisher(ObstacleArray, "ep_planner/obstacles", 100)
    cell.wait(publisher.get_subscription_count, "the planner to subscribe")
    balls = [primitive(f"ball {i}", Shape.SPHERE, [0.01], (3 + i // 30 / 10, 3 + i % 30 / 10, 0)) for i in range(1000)]
    flood = serialize_message(ObstacleArray(obstacles=balls))
    for index in range(20):
        publisher.publish(flood)
        if index == 10:
            publisher.publish(ObstacleArray(obstacles=[wall()]))
        cell.pause(0.1)
    publisher.publish(ObstacleArray(obstacles=[Obstacle(id=f"ball {i}", operation=Obstacle.REMOVE) for i in range(10)]))
    cell.wait(lambda: cell.status.obstacle_count == 991, "the last change")
    result = cell.move(goal((0.24, *HOME[1:]), plan_only=True))
    assert result.code == Code.GOAL_IN_COLLISION and "wall" in result.message
