"""Starting, being configured, losing inputs and ending. Each test has a planner process of its own."""

import signal

import pytest
from arms import DEMO_JOINTS, request_message
from builtin_interfaces.msg import Time
from ep_planner.action import Move
from ep_planner.msg import Status, Target
from ros_cell import FILES, HOME, columns, goal, open_cell, wall
from std_msgs.msg import String

import ep_planner as ep
from ep_planner.ros.runtime.subscriptions import LATCHED

Code = Move.Result


@pytest.fixture
def cell(tmp_path):
    with open_cell(tmp_path) as cell:
        yield cell


def test_by_default_nothing_reaches_the_controller(cell):
    """With robot_description published once beforehand, and best-effort joint states."""
    cell.create_publisher(String, "robot_description", LATCHED).publish(String(data=FILES["urdf"].read_text()))
    cell.report(DEMO_JOINTS, HOME)
    cell.start_planner(urdf="")
    cell.wait_until_clear()
    result = cell.move(goal())
    assert result.code == Code.EXECUTION_DISABLED and not cell.sent
    assert max(abs(point.velocities[0]) for point in result.trajectory.points) <= 0.1 * 3.0


def test_goals_are_refused_until_there_is_a_robot(cell):
    cell.start_planner(urdf="")
    cell.wait_for_problem("robot_description")
    assert cell.status.state == Status.STARTING and cell.move(goal()).code == Code.NOT_READY


def test_goals_need_every_input_to_be_fresh(cell):
    cell.start_planner(execute=True, joint_state_timeout=1.0, **{"obstacles.required": True})
    cell.wait_until_ready()
    assert cell.move(goal()).code == Code.JOINT_STATE_MISSING

    arm = cell.report(DEMO_JOINTS[:3], HOME[:3])
    wrist = cell.report(DEMO_JOINTS[3:], HOME[3:])
    cell.wait(lambda: len(cell.status.problems) == 1, "the two halves of the state to merge")
    assert cell.move(goal()).code == Code.OBSTACLES_UNKNOWN
    cell.publish_obstacles()
    cell.wait_until_clear()
    assert cell.move(goal(plan_only=True)).code == Code.SUCCESS

    arm.cancel()
    cell.wait_for_problem("old")
    result = cell.move(goal())
    assert result.code == Code.JOINT_STATE_MISSING and "shoulder_pan" in result.message

    wrist.cancel()
    simulated = cell.report(DEMO_JOINTS, HOME, stamp=Time(sec=250))
    cell.wait_for_problem("use_sim_time")
    assert cell.move(goal()).code == Code.CLOCK_MISMATCH and not cell.sent

    simulated.cancel()
    cell.report(DEMO_JOINTS, HOME)
    cell.destroy_subscription(cell.commands)
    cell.wait(lambda: [text[:18] for text in cell.status.problems] == ["nothing subscribes"], "the controller to go")
    assert cell.move(goal()).code == Code.CONTROLLER_FAILED


def test_cancelling_during_planning_sends_nothing_and_frees_the_planner(cell, tmp_path):
    cell.start_arm()
    cell.start_planner(execute=True, max_speed_scale=1.0, time_limit=3600.0, save_failures=tmp_path)
    cell.wait_until_clear()
    cell.set_obstacles(wall())
    hopeless = Move.Goal(goals=[Target(joint_names=["shoulder_pan"], positions=[1.0])])  # one joint cannot go round
    for _ in range(3):  # more than there are planning threads
        cell.feedback.clear()
        handle = cell.send(hopeless)
        cell.wait(lambda: len(cell.feedback) >= 3, "planning to be under way")
        handle.cancel_goal_async()
        assert cell.ending(handle).result.code == Code.CANCELLED and not cell.sent
    assert cell.move(goal()).code == Code.SUCCESS
    assert not list(tmp_path.glob("failed_*"))
    assert_a_failure_is_saved_and_replayed(cell, tmp_path)


def assert_a_failure_is_saved_and_replayed(cell, folder):
    result = cell.move(goal([0.3, *HOME[1:]]))  # in the wall
    cell.wait(lambda: list(folder.glob("failed_*")), "the failure to be saved")
    planner, request, scene = ep.load_problem(*folder.glob("failed_*"))
    with pytest.raises(ep.PlanningError) as replay:
        planner.plan(request, scene)
    assert replay.value.code == result.code == Code.GOAL_IN_COLLISION and str(replay.value) in result.message


def test_a_robot_of_meshes_is_driven(cell, panda_files):
    names, start, end = [f"panda_joint{n}" for n in range(1, 8)], [0.0, -0.7, 0.0, -2.3, 0.0, 1.6, 0.8], [0.5] * 7
    end[3] = -1.5
    cell.sandbox.start("simulated_arm", parameters={"joints": names, "initial_positions": start})
    cell.start_planner(execute=True, max_speed_scale=1.0, group="panda_arm", **panda_files._asdict())
    cell.wait_until_clear()
    result = cell.move(Move.Goal(goals=[Target(joint_names=names, positions=end)]))
    assert result.code == Code.SUCCESS, result.message
    assert panda_files.referee().judge(request_message(names, start, end), *columns(result.trajectory)).faults == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_shutting_down_brakes_and_tells_the_client(cell, number):
    cell.start_arm()
    cell.start_planner(execute=True)
    cell.wait_until_clear()
    result = cell.set_off().get_result_async()
    cell.check = lambda: None
    cell.planner.send_signal(number)
    assert cell.response(result, "the goal to end").result.code == Code.STOPPED
    assert cell.planner.wait(60) == 0 and "Traceback" not in cell.log.read_text()
    stop = cell.sent[1].points[-1].positions
    cell.wait(lambda: cell.joint_states[-1].position == stop, "the arm to rest")
    assert stop[0] < 0.0


@pytest.mark.parametrize(
    ("parameters", "words"),
    [({"urdf": "absent.urdf"}, "absent.urdf"), ({"group": "legs"}, "legs"), ({"max_speed_scale": 2.0}, "max_speed")],
)
def test_a_bad_configuration_ends_the_node_with_its_cause(cell, parameters, words):
    cell.start_planner(**parameters)
    assert cell.planner.wait(120) == 2
    assert words in cell.log.read_text() and "Traceback" not in cell.log.read_text()
