"""The node's own MoveIt service and action, called directly with real messages."""

import pytest
from action_msgs.msg import GoalStatus
from arms import DEMO_JOINTS
from ep_planner.msg import Status
from move_group_cell import Planners
from moveit_msgs.msg import MoveItErrorCodes
from moveit_samples import AWAY, HOME, ROD, WALL, ball_mesh, box, diff, joints, load, to_joints, whole
from referee_scene import SceneReferee
from ros_cell import columns, goal, open_cell, wall
from visualization_msgs.msg import MarkerArray

from ep_planner.formats.response import MoveItCode
from ep_planner.ros.runtime.subscriptions import LATCHED

# The pan joint alone cannot pass the wall, which the planner can only find out by trying until the time is up.
PAST_THE_WALL = {"joint_constraints": [{"joint_name": "shoulder_pan", "position": 1.0}]}
HOPELESS = to_joints(group_name="", goal_constraints=[PAST_THE_WALL])


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with open_cell(tmp_path_factory.mktemp("servers")) as cell:
        cell.report(DEMO_JOINTS, HOME)
        cell.start_planner(execute=True, feed_forward=True)
        cell.wait_until_ready()
        (servers := Planners(cell, "ep_planner/")).wait()
        yield servers
        assert not cell.sent
        cell.planner.terminate()
        assert cell.planner.wait(60) == 0 and "Traceback" not in cell.log.read_text()


@pytest.fixture(scope="module")
def judge(demo_files):
    return SceneReferee(*demo_files)


def faults(judge, trajectory, scene):
    judge.set_scene(scene)
    return judge.judge(to_joints(start=HOME), *columns(trajectory.joint_trajectory)).faults


def test_our_numbers_are_moveits():
    assert {code.name: getattr(MoveItErrorCodes, code.name) for code in MoveItCode} == MoveItCode.__members__


def test_the_service_plans_from_the_measured_state_around_the_nodes_obstacles(servers, judge):
    servers.cell.wait_until_clear()
    servers.cell.set_obstacles(wall())
    response = servers.plan(to_joints())
    servers.cell.set_obstacles()
    assert (response.error_code.val, response.group_name) == (MoveItErrorCodes.SUCCESS, "arm")
    start = response.trajectory_start.joint_state
    assert dict(zip(start.name, start.position, strict=True)) == joints(HOME) and response.planning_time > 0
    assert faults(judge, response.trajectory, whole(WALL)) == []
    assert not any(point.effort for point in response.trajectory.joint_trajectory.points)


def test_the_action_plans_in_a_diff_and_forgets_it(servers, judge):
    ending = servers.cell.ending(servers.send(to_joints(), diff(WALL, loads=[load(ROD)])))
    assert (ending.status, ending.result.error_code.val) == (GoalStatus.STATUS_SUCCEEDED, MoveItErrorCodes.SUCCESS)
    assert faults(judge, ending.result.planned_trajectory, whole(WALL, loads=[load(ROD)])) == []
    assert faults(judge, servers.move(to_joints()).planned_trajectory, whole(WALL))


def test_a_failure_has_its_code_and_its_cause(servers, judge):
    crate = box("crate", (0.1,) * 3, judge.link_pose("tool0", joints(AWAY)).translation)
    ending = servers.cell.ending(servers.send(to_joints(), diff(crate)))
    code = ending.result.error_code
    assert (ending.status, code.val) == (GoalStatus.STATUS_ABORTED, MoveItErrorCodes.GOAL_IN_COLLISION)
    assert "obstacle 'crate' collide" in code.message and code.source.endswith("/ep_planner")
    assert not ending.result.planned_trajectory.joint_trajectory.points
    assert servers.plan(to_joints(group_name="leg")).error_code.val == MoveItErrorCodes.INVALID_GROUP_NAME
    for endless in ({"max_velocity_scaling_factor": 1e-10}, {"max_acceleration_scaling_factor": 1e-300}):
        assert servers.plan(to_joints(**endless)).error_code.val == MoveItErrorCodes.GOAL_VIOLATES_PATH_CONSTRAINTS
    assert "only plans" in servers.move(to_joints(), plan_only=False).error_code.message


def drawn(cell, namespace, condition=bool):
    """The markers of a namespace, once they meet the condition."""
    arrays = []
    subscription = cell.create_subscription(MarkerArray, "ep_planner/markers", arrays.append, LATCHED)

    def markers():
        return [marker for array in arrays[-1:] for marker in array.markers if marker.ns == namespace]

    cell.wait(lambda: condition(markers()), f"the markers of the {namespace}")
    cell.destroy_subscription(subscription)
    return markers()


def test_a_plan_and_a_failure_are_drawn_in_moveits_scene(servers, judge):
    there = judge.link_pose("tool0", joints(AWAY)).translation
    servers.move(to_joints(), diff(box("crate", (0.11,) * 3, there)))
    failure = drawn(servers.cell, "failure", lambda markers: any(marker.scale.x == 0.11 + 0.004 for marker in markers))
    assert any("crate" in marker.text for marker in failure) and not drawn(servers.cell, "path", lambda _: True)

    table = box("table", (0.1,) * 3, there - (0, 0, 0.01 + 0.025 + 0.05))  # 25 mm under the fingers
    servers.move(to_joints(), diff(table))
    (path,) = drawn(servers.cell, "path")
    green, yellow = ((colour.r, colour.g) for colour in (path.colors[0], path.colors[-1]))
    assert green == pytest.approx((0.1, 0.7)) and yellow == pytest.approx((1.0, 0.8), abs=0.1)


def test_a_hopeless_search_ends_at_the_time_limit_or_when_cancelled(servers):
    assert servers.move(HOPELESS | {"allowed_planning_time": 0.3}, diff(WALL)).error_code.val == MoveItCode.TIMED_OUT
    handle = servers.send(HOPELESS, diff(WALL))
    servers.cell.wait(lambda: servers.cell.status.state == Status.PLANNING, "planning to begin")
    servers.cell.response(handle.cancel_goal_async(), "the cancel to be accepted")
    ending = servers.cell.ending(handle)
    assert (ending.status, ending.result.error_code.val) == (GoalStatus.STATUS_CANCELED, MoveItErrorCodes.PREEMPTED)


def test_the_node_goes_on_answering_while_it_unpacks_a_large_scene(servers):
    cell = servers.cell
    large = servers.send_async(to_joints(), whole(ball_mesh("moon", 0.5, (3, 0, 0), subdivisions=6)))
    answered = 0
    while not large.done():
        cell.move(goal(plan_only=True))
        answered += not large.done()
    assert answered > 1
    assert cell.ending(large.result()).result.error_code.val == MoveItErrorCodes.SUCCESS
