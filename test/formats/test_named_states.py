"""The SRDF's named states."""

import pytest

import ep_planner as ep
from ep_planner.formats.robot import parse_robot

URDF = """<robot name="r"><link name="a"/><link name="b"/><link name="c"/><link name="d"/>
<joint name="turn" type="continuous"><parent link="a"/><child link="b"/></joint>
<joint name="grip" type="continuous"><parent link="b"/><child link="c"/></joint>
<joint name="twin" type="continuous"><parent link="b"/><child link="d"/><mimic joint="grip"/></joint></robot>"""


def robot_with(*states):
    elements = [
        f'<group_state group="{group}" name="{name}">'
        + "".join(f'<joint name="{joint}" value="{value}"/>' for joint, value in positions.items())
        + "</group_state>"
        for group, name, positions in states
    ]
    return parse_robot(URDF, f'<robot name="r">{"".join(elements)}</robot>')


def test_a_state_holds_the_joints_that_can_move():
    robot = robot_with(("hand", "open", {"grip": " 4e-2", "twin": 0.04, "base": "0 0 1 0 0 0 1"}))
    assert robot.states == {"open": {"grip": 0.04}}
    assert robot.state("open") == robot.state("hand/open") == robot.state("open", group="arm") == {"grip": 0.04}


def test_a_name_that_two_groups_use_needs_its_group():
    robot = robot_with(("arm", "home", {"turn": 1}), ("hand", "home", {"grip": 2}))
    assert robot.states == {"arm/home": {"turn": 1}, "hand/home": {"grip": 2}}
    assert robot.state("home", group="hand") == robot.state("hand/home") == {"grip": 2}
    with pytest.raises(ep.InputError, match="arm/home, hand/home"):
        robot.state("home")


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([], "give an SRDF with a <group_state>"),
        ([("arm", "rest", {"turn": 1})], "no state named 'home': use one of rest"),
        ([("arm", "home", {"trun": 1})], "'trun'.*the URDF lacks"),
        ([("arm", "home", {"turn": "1,5"})], "state 'home' of group 'arm'.*'1,5'"),
        ([("arm", "home", {"turn": 1}), ("arm", "home", {"turn": 2})], "defined twice"),
    ],
)
def test_a_doubtful_state_is_refused(states, message):
    with pytest.raises(ep.InputError, match=message):
        robot_with(*states).state("home")
