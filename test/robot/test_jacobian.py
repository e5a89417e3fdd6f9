"""`Robot.jacobian`, against Pinocchio and against differences."""

import numpy as np
import pinocchio as pin
import pytest
from arms import DEMO_JOINTS
from made_robots import random_tree

import ep_planner as ep
from ep_planner.formats.robot import parse_robot
from ep_planner.robot.joint_group import JointGroup


def test_it_is_pinocchios(demo_robot, demo_referee):
    model, q = demo_referee.model, np.random.default_rng(0).uniform(-3, 3, 6)
    for link in demo_robot.link_names:
        frame = model.getFrameId(link, pin.BODY)
        expected = pin.computeFrameJacobian(model, demo_referee.data, q, frame, pin.LOCAL_WORLD_ALIGNED)
        found = demo_robot.jacobian(link, dict(zip(DEMO_JOINTS, q, strict=True)))
        np.testing.assert_allclose(found, expected, atol=1e-12)


def assert_is_the_derivative(robot, random):
    group, step = JointGroup(robot, robot.joint_names), 1e-6
    q = group.moved(robot.flat.neutral, random.uniform(-1, 1, group.space.nv))
    for link in robot.link_names:
        columns = []
        for way in step * np.eye(group.space.nv):
            after, before = (robot.link_pose(link, group.named(group.moved(q, sign * way))) for sign in (1, -1))
            columns.append([*(after - before)[:3, 3], *pin.log3(after[:3, :3] @ before[:3, :3].T)])
        np.testing.assert_allclose(robot.jacobian(link, group.named(q)), np.transpose(columns) / (2 * step), atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_branches_and_mimic_joints(seed, tmp_path):
    random = np.random.default_rng(seed)
    assert_is_the_derivative(random_tree(tmp_path / "tree", random)[0].load(), random)


@pytest.mark.parametrize("kind", ["ball", "pointing", "planar", "floating", "cylindrical"])
def test_joints_of_several_coordinates(kind):
    robot = parse_robot(
        f"""<robot name="r"><link name="a"/><link name="b"/><link name="c"/>
        <joint name="j" type="{kind}"><parent link="a"/><child link="b"/><axis xyz="0 0.6 0.8"/>
        <origin xyz="0.1 0.2 0.3" rpy="0.3 0.2 0.1"/></joint>
        <joint name="f" type="fixed"><parent link="b"/><child link="c"/><origin xyz="0.3 0.1 0.2"/></joint></robot>"""
    )
    assert_is_the_derivative(robot, np.random.default_rng(0))


def test_bad_input(demo_robot):
    with pytest.raises(ep.InputError, match="no link 'tool'"):
        demo_robot.jacobian("tool", demo_robot.state("home"))
    with pytest.raises(ep.InputError, match="no position is given"):
        demo_robot.jacobian("tool0", {"elbow": 1.0})
