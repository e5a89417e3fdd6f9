"""Reading inertias and effort limits, and the verdict on them."""

import re
from importlib.metadata import distribution

import numpy as np
import pytest

import ep_planner as ep
from ep_planner.formats.report import Report
from ep_planner.formats.robot import parse_robot
from ep_planner.robot.plausibility import inertia_fault

ROBOTS = distribution("example-robot-data").locate_file("cmeel.prefix/share/example-robot-data/robots")
FOREARM = '<inertia ixx="0.06" iyy="0.06" izz="0.003" ixy="0" ixz="0" iyz="0"/>'


@pytest.fixture
def urdf(demo_files):
    return demo_files.urdf.read_text()


@pytest.mark.parametrize(
    "path",
    [
        "panda_description/urdf/panda.urdf",  # its first link has moments that no joint feels
        "baxter_description/urdf/baxter.urdf",  # placeholders in its fingers
        "icub_description/robots/icub.urdf",  # negative moments in its head and ankles
        "xarm_description/urdf/xarm7.urdf",
    ],
)
def test_real_robots_are_usable_despite_small_flaws(path):
    assert inertia_fault(ep.load_robot(ROBOTS / path)) is None


def test_the_benchmarks_placeholders_are_not(shared_files):
    assert "which no body of" in inertia_fault(shared_files.load())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("inertial>", "gazebo>", "no moving link has an <inertial>"),
        ('<mass value="8"/>', '<mass value="0"/>', "'upper_arm' is one of the largest, and has no mass"),
        ('<mass value="8"/>', '<mass value="8000"/>', "'shoulder_lift' needs about .* its effort limit is 150"),
        ('<mass value="8"/>', '<mass value="-8"/>', "'upper_arm': its mass is -8"),
        ('<mass value="8"/>', '<mass value="heavy"/>', "'upper_arm': .*heavy"),
        (FOREARM, "", "'forearm': <inertial> needs a <inertia>"),
        (FOREARM, FOREARM.replace("0.06", "60"), "'forearm' has the principal moments 0.003, 60, 60"),
        (FOREARM, FOREARM.replace("0.06", "-6"), "'forearm' has the principal moments -6, -6"),
    ],
)
def test_a_robot_with_bad_inertias_loads_and_says_why(urdf, old, new, reason):
    assert old in urdf
    report = str(Report(parse_robot(urdf.replace(old, new))))
    assert re.search(f"unusable, so torques are unchecked: .*{reason}", report)


def test_torques_are_never_computed_without_an_inertial_that_could_not_be_read(urdf):
    with pytest.raises(ep.InputError, match="no dynamics: link 'forearm'"):
        parse_robot(urdf.replace(FOREARM, "")).mass_matrix(np.zeros(8))


def test_the_limits_file_overrides_efforts_and_zero_means_unknown(urdf, tmp_path):
    limits = tmp_path / "limits.yaml"
    limits.write_text(
        "joint_limits: {elbow: {has_effort_limits: true, max_effort: 200}, shoulder_pan: {has_effort_limits: false},"
        " wrist_2: {has_effort_limits: true, max_effort: 9}}"
    )
    robot = parse_robot(urdf.replace('effort="28"', 'effort="0"'), limits=limits)
    assert [robot.limits[name].effort for name in robot.joint_names[:6]] == [150, 150, 200, None, 9, None]
    for entry in ("max_effort: 9", "has_effort_limits: true, max_effort: -9"):
        limits.write_text(f"joint_limits: {{elbow: {{{entry}}}}}")
        with pytest.raises(ep.InputError, match="effort"):
            parse_robot(urdf, limits=limits)


def test_an_inertia_is_a_value():
    assert ep.Inertia(2, [0, 0, 1], 0.5) == ep.Inertia(2.0, (0, 0, 1), np.eye(3) / 2)
    assert len({ep.Inertia(1, rotational=[1, 1, 0]), ep.Inertia(1, rotational=np.diag([1, 1, 0]))}) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((-1,), "mass is -1"),
        ((np.nan,), "not finite"),
        (([1, 2],), "one number"),
        ((1, (0, 0)), "3 numbers"),
        ((1, (0, 0, 0), -1), "no body has"),
        ((1, (0, 0, 0), (1, 1, 3)), "no body has"),
        ((1, (0, 0, 0), np.triu(np.ones((3, 3)))), "not symmetric"),
        ((0, (0, 0, 0), 1), "mass of 0 kg cannot"),
    ],
)
def test_an_impossible_inertia_is_refused(arguments, cause):
    with pytest.raises(ep.InputError, match=cause):
        ep.Inertia(*arguments)
