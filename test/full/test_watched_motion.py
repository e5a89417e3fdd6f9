"""move_group executes through the node, which watches the motion and stops it."""

import numpy as np
import pytest
from arms import DEMO_JOINTS, obstacle, scene_message
from ep_planner.action import Move
from executed import series, shares_of_limits, wait_for_rest
from move_group_cell import MoveGroupCell
from moveit_msgs.msg import MoveItErrorCodes
from moveit_samples import to_joints
from ros_cell import AWAY, HOME, WALL, wall


@pytest.fixture(scope="module")
def move_group(mock_robot, tmp_path_factory):
    mock_robot.start_planner(max_speed_scale=0.5, reaction_time=0.5)
    mock_robot.cell.wait_until_clear()
    cell = MoveGroupCell(mock_robot.cell, tmp_path_factory.mktemp("moveit"), controller="ep_planner")
    cell.start()
    return cell


def request(positions, scale):
    scales = {"max_velocity_scaling_factor": scale, "max_acceleration_scaling_factor": scale}
    return to_joints(positions, pipeline_id="ep_planner", **scales)


def test_a_motion_within_the_cap_is_executed_and_a_faster_one_is_refused(move_group, mock_robot):
    for positions in (AWAY, HOME):
        code = move_group.move(request(positions, 0.5), plan_only=False).error_code.val
        assert code == MoveItErrorCodes.SUCCESS, move_group.log.read_text()[-3000:]
        assert wait_for_rest(move_group.cell, mock_robot.references) == pytest.approx(positions, abs=1e-3)
    assert move_group.move(request(AWAY, 1.0), plan_only=False).error_code.val == MoveItErrorCodes.CONTROL_FAILED
    move_group.wait_for_log("the trajectory is refused, with max_speed_scale at 0.5")
    assert wait_for_rest(move_group.cell, mock_robot.references) == pytest.approx(HOME, abs=1e-3)


@pytest.mark.parametrize("cause", ["STOPPED", "PATH_BLOCKED"])
def test_the_node_brakes_the_motion_within_the_limits(move_group, mock_robot, demo_referee, cause):
    cell, references = move_group.cell, mock_robot.references
    del references[:-1]
    handle = move_group.send(request(AWAY, 0.05), plan_only=False)
    cell.wait(lambda: references[-1].position[0] > references[0].position[0] + 0.03, "the arm to set off")
    cell.call_stop() if cause == "STOPPED" else cell.publish_obstacles(wall())
    assert cell.ending(handle).result.error_code.val == MoveItErrorCodes.CONTROL_FAILED
    cell.wait(lambda: cell.status.code == getattr(Move.Result, cause), "the cause")
    wait_for_rest(cell, references)
    times, path = series([state.header.stamp for state in references], [state.position for state in references])
    assert max(shares_of_limits(times, path, demo_referee)) <= 1.005 and path[-1, 0] < 0
    demo_referee.set_scene(scene_message(obstacle("wall", "box", *WALL)))
    assert demo_referee.first_contact({}, DEMO_JOINTS, np.array(path)) is None
