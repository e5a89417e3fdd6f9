"""The shipped configurations use what the node has, and their addresses lead to files that it can read."""

import pytest
import yaml
from arms import CHECKOUT, DEMO_ARM

from ep_planner.errors import InputError
from ep_planner.ros.inputs.robot_description import read_robot
from ep_planner.ros.parameters import PARAMETERS


@pytest.mark.parametrize("arm", ["ur", "franka"])
def test_a_vendors_configuration_executes_nothing_and_leaves_no_limit_assumed(arm):
    given = yaml.safe_load((CHECKOUT / "config" / f"{arm}.yaml").read_text())["/**/ep_planner"]["ros__parameters"]
    assert given.keys() <= PARAMETERS.keys() - {"execute", "max_speed_scale"}
    joints = yaml.safe_load((CHECKOUT / "config" / f"{arm}_joint_limits.yaml").read_text())["joint_limits"]
    chain = "".join(
        f'<link name="l{i + 1}"/><joint name="{name}" type="revolute"><parent link="l{i}"/><child link="l{i + 1}"/>'
        '<limit lower="-1" upper="1" velocity="1" effort="1"/></joint>'
        for i, name in enumerate(joints)
    )
    robot = read_robot(f'<robot name="chain"><link name="l0"/>{chain}</robot>', "", "", given["limits"])
    assert len(robot.joint_names) >= 6 and not robot.assumed_limits


def test_an_srdf_may_be_xacro_beside_a_robot_description(tmp_path):
    (tmp_path / "arm.srdf.xacro").write_text(
        '<robot name="demo_arm" xmlns:xacro="http://wiki.ros.org/xacro"><xacro:property name="part" value="elbow"/>'
        '<group name="${part}_alone"><joint name="${part}"/></group></robot>'
    )
    description = (DEMO_ARM / "demo_arm.urdf").read_text()
    assert read_robot(description, "", str(tmp_path / "arm.srdf.xacro"), "").groups == {"elbow_alone": ("elbow",)}
    with pytest.raises(InputError, match=r"package://absent/arm\.srdf"):
        read_robot(description, "", "package://absent/arm.srdf", "")
