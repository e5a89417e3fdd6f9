"""The shipped configurations use what the node has, and their addresses lead to files that it can read."""

import numpy as np
import pytest
import yaml
from arms import CHECKOUT, DEMO_ARM

from ep_planner.errors import InputError
from ep_planner.planning.request import START_TOLERANCE
from ep_planner.ros.inputs.robot_description import read_robot
from ep_planner.ros.parameters import PARAMETERS


@pytest.mark.parametrize("arm", ["fanuc", "franka", "kinova", "kuka", "ur", "yaskawa"])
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


@pytest.mark.parametrize(
    ("joint", "ends", "offset", "twice_deceleration"),
    [  # libfranka's computeUpperLimitsJointVelocity and computeLowerLimitsJointVelocity
        (1, (-2.7501, 2.7501), 0.30, 12.0),
        (2, (-1.7918, 1.7918), 0.20, 5.17),
        (3, (-2.9065, 2.9065), 0.20, 7.0),
        (4, (-3.0481, -0.1458), 0.30, 8.0),
        (5, (-2.8101, 2.8101), 0.35, 34.0),
        (6, (0.54092, 4.5205), 0.35, 11.0),
        (7, (-3.0196, 3.0196), 0.35, 34.0),
    ],
)
def test_no_motion_within_frankas_limits_is_too_fast_near_an_end(joint, ends, offset, twice_deceleration):
    entry = yaml.safe_load((CHECKOUT / "config/franka_joint_limits.yaml").read_text())["joint_limits"][
        f"fr3_joint{joint}"
    ]
    to_rest = np.linspace(0.0, 6.0, 60001)
    fastest = np.sqrt(2 * entry["max_acceleration"] * to_rest)
    for short in (entry["min_position"] - ends[0], ends[1] - entry["max_position"]):
        allowed = np.sqrt(twice_deceleration * (to_rest + short - START_TOLERANCE)) - offset - 1e-3
        assert 0 < (allowed - fastest).min() < 0.3


def test_xacro_arguments_reach_an_srdf_and_misspelt_ones_are_refused(tmp_path):
    (srdf := tmp_path / "arm.srdf.xacro").write_text(
        '<robot name="$(arg name)" xmlns:xacro="http://wiki.ros.org/xacro">'
        '<group name="$(arg part)"><joint name="elbow"/></group></robot>'
    )
    description = (DEMO_ARM / "demo_arm.urdf").read_text()
    for text, urdf in ((description, ""), (None, str(DEMO_ARM / "demo_arm.urdf"))):
        assert read_robot(text, urdf, str(srdf), "", "name:=arm part:='an elbow'").groups == {"an elbow": ("elbow",)}
    for arguments, cause in (("name:=a part:=b prat:=c", "no xacro argument 'prat'"), ("name=a", "write name:=value")):
        with pytest.raises(InputError, match=cause):
            read_robot(description, "", str(srdf), "", arguments)


def test_an_srdf_may_be_xacro_beside_a_robot_description(tmp_path):
    (tmp_path / "arm.srdf.xacro").write_text(
        '<robot name="demo_arm" xmlns:xacro="http://wiki.ros.org/xacro"><xacro:property name="part" value="elbow"/>'
        '<group name="${part}_alone"><joint name="${part}"/></group></robot>'
    )
    description = (DEMO_ARM / "demo_arm.urdf").read_text()
    assert read_robot(description, "", str(tmp_path / "arm.srdf.xacro"), "").groups == {"elbow_alone": ("elbow",)}
    with pytest.raises(InputError, match=r"package://absent/arm\.srdf"):
        read_robot(description, "", "package://absent/arm.srdf", "")
