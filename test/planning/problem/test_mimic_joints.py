"""A joint that mimics another keeps its own range, and says what a whole turn of its leader means."""

import math

import pytest
from tiny_robots import CUBE, joint, link, path_of, robot

import ep_planner as ep


def geared(leader, follower, span, multiplier, offset=0.0):
    rule = f'<mimic joint="a" multiplier="{multiplier}" offset="{offset}"/>'
    joints = joint("a", leader, "base", "shaft"), joint("b", follower, "base", "nut", span=span, more=rule)
    return ep.Planner(robot(link("base"), link("shaft"), link("nut", CUBE), *joints))


def plan(planner, goal, start=0.0):
    return planner.plan(ep.Request({"a": start}, ep.JointGoal({"a": goal}), time_limit=30))


@pytest.mark.parametrize(
    ("follower", "span", "multiplier", "end"),
    [
        ("prismatic", (0, 0.2), 0.01, 10.0),
        ("revolute", (-12, 12), 1, 10.0),
        ("continuous", (0, 0), 0.5, 10.0),
        ("continuous", (0, 0), -2, 10.0 - 2 * math.tau),
    ],
)
def test_a_continuous_joint_is_wrapped_only_if_its_followers_come_round_too(follower, span, multiplier, end):
    assert plan(geared("continuous", follower, span, multiplier), 10.0).positions[-1, 0] == pytest.approx(end)


@pytest.mark.parametrize("leader", ["continuous", "revolute", "prismatic"])
@pytest.mark.parametrize(("multiplier", "offset", "last"), [(0.5, 0.0, 0.4), (-0.5, 0.1, 0.6), (0.1, 0.1, 1.0)])
def test_a_follower_keeps_its_range(leader, multiplier, offset, last):
    planner = geared(leader, "prismatic", (-0.2, 0.2), multiplier, offset)
    assert abs(multiplier * path_of(plan(planner, last)) + offset).max() <= 0.2 + 1e-9
    with pytest.raises(ep.PlanningError) as refusal:
        plan(planner, last + 0.01)
    assert refusal.value.code is ep.ErrorCode.GOAL_OUT_OF_LIMITS
    beyond = ep.Trajectory(["a"], [0, 9], [[0], [last + 0.01]], [[0], [0]], [[0], [0]])
    with pytest.raises(ep.PlanningError, match="position limit"):
        planner.certify(beyond, ep.Request({}, ep.JointGoal({"a": 0})))


@pytest.mark.parametrize(("span", "multiplier"), [((0, 0), 1), ((4, 5), 1), ((1, 2), 0)])
def test_a_range_that_leaves_the_leader_no_travel_is_a_caveat(span, multiplier):
    caveats = plan(geared("revolute", "revolute", span, multiplier), 1.0).caveats
    assert any("mimic" in caveat and "'b'" in caveat for caveat in caveats)
