"""The node and the simulated arm as each kind of controller, over the action."""

import numpy as np
import pytest
from ep_planner.action import Move
from executed import wait_for_rest
from ros_cell import AWAY, open_cell, wall


@pytest.mark.parametrize("profile", ["unstamped", "fanuc", "ur_passthrough", "motoros2"])
def test_a_cancel_leaves_the_arm_at_rest_and_a_dodge_reaches_the_goal(tmp_path, profile):
    with open_cell(tmp_path) as cell:
        cell.start_arm(profile=profile)
        cell.start_planner(controller_interface="action", controller_profile=profile, execute=True, max_speed_scale=1.0)
        cell.wait_until_clear()
        assert f"the controller's profile is {profile}" in cell.log.read_text()
        handle = cell.set_off()
        handle.cancel_goal_async()
        assert cell.ending(handle).result.code == Move.Result.CANCELLED
        since = len(cell.joint_states)
        cell.pause(0.5)
        assert not np.ptp([state.position for state in cell.joint_states[since:]], axis=0).any()

        handle = cell.set_off()
        cell.publish_obstacles(wall())
        result = cell.ending(handle).result
        assert result.code == Move.Result.SUCCESS and result.replans, result.message
        assert wait_for_rest(cell, cell.joint_states) == pytest.approx(AWAY)
