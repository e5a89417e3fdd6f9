"""An arm with gravity, servo lag, encoder noise and a late link raises no false alarm, and touches nothing."""

import pytest
from mujoco_runs import SupervisedArm, node_arm, run_blocked, run_goal

import ep_planner as ep


def assert_goal_dodge_and_blocked_joint(arm):
    for dodge in (False, True):
        code, replans, message = run_goal(arm, dodge)
        assert code is ep.ErrorCode.SUCCESS and bool(replans) == dodge, message
    assert arm.physics.contacts == 0 and arm.physics.worst_error > 0.005
    code, _, message = run_blocked(arm)
    assert code is ep.ErrorCode.TRACKING_ERROR, message


@pytest.mark.parametrize("kind", ["jazzy", "motoros2"])
def test_the_supervisor_drives_it(demo_robot, kind):
    assert_goal_dodge_and_blocked_joint(SupervisedArm(demo_robot, kind))


def test_the_node_drives_it(tmp_path):
    with node_arm(tmp_path) as arm:
        assert_goal_dodge_and_blocked_joint(arm)


def test_mujoco_finds_a_box_that_the_supervisor_is_not_told_of(demo_robot):
    arm = SupervisedArm(demo_robot, "jazzy")
    arm.report_box = lambda _: None
    assert run_goal(arm, dodge=True)[0] is ep.ErrorCode.TRACKING_ERROR and arm.physics.contacts > 0
