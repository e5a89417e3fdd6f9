"""Robots that are no sound tree, limits that are missing, and the pairs that are exempt without an SRDF."""

import pytest

import ep_planner as ep
from ep_planner.robot.description import Joint, JointType, Limits, Link, Mimic

LINKS = [Link(name) for name in "abc"]


def turn(name, parent, child, **more):
    return Joint(name, JointType.REVOLUTE, parent, child, **more)


@pytest.mark.parametrize(
    ("joints", "words"),
    [
        ([turn("j", "a", "b")], "exactly one link"),
        ([turn("j", "a", "b"), turn("j", "b", "c")], "2 joints are named 'j'"),
        ([turn("j", "a", "b"), turn("k", "b", "x")], "names the link 'x'"),
        ([turn("j", "a", "c"), turn("k", "b", "c")], "only trees"),
        ([turn("j", "b", "c"), turn("k", "c", "b")], "form a loop"),
        ([turn("j", "a", "b", mimic=Mimic("k")), turn("k", "b", "c", mimic=Mimic("j"))], "in a circle"),
        ([turn("j", "a", "b", mimic=Mimic("x")), turn("k", "b", "c")], "mimics 'x'"),
        ([turn("j", "a", "b", axis=(0, 0, 0)), turn("k", "b", "c")], "is no direction"),
        ([turn("j", "a", "b", limits=Limits(1, -1)), turn("k", "b", "c")], "above its upper"),
        ([turn("j", "a", "b", limits=Limits(jerk=-1)), turn("k", "b", "c")], "jerk limit"),
    ],
)
def test_an_unsound_robot_is_refused(joints, words):
    with pytest.raises(ep.InputError, match=words):
        ep.Robot("odd", LINKS, joints)


def test_a_follower_slows_its_leader_and_missing_rates_are_assumed_with_a_warning():
    follower = turn("k", "b", "c", limits=Limits(velocity=1.0), mimic=Mimic("j", -4.0))
    robot = ep.Robot("geared", LINKS, [turn("j", "a", "b", limits=Limits(-1, 1, velocity=2.0)), follower])
    assert robot.limits["j"].velocity == 0.25
    assert robot.assumed_limits == {"j": ("acceleration", "jerk")}
    with pytest.warns(UserWarning, match=r"assumed limits for j \(acceleration, jerk\)"):
        trajectory = ep.Planner(robot).plan(ep.Request({"j": 0.0}, ep.JointGoal({"j": 1.0})))
    assert abs(trajectory.velocities).max() <= 0.25


@pytest.mark.filterwarnings("ignore:planning on assumed limits")
@pytest.mark.parametrize(("radius", "clearance"), [(0.1, 0.0), (0.9, float("inf"))])
def test_without_an_srdf_links_are_exempt_only_if_neighbours_or_always_touching(radius, clearance):
    """The last link's ball circles the second joint, and meets the first link's at one angle or at all."""
    ball = ep.Solid(ep.Sphere(radius), ep.Pose((0.5, 0, 0)))
    links = [Link("a", (ball,)), Link("b", (ball,)), Link("c", (ball,))]
    robot = ep.Robot("three", links, [turn("j", "a", "b", axis=(0, 0, 1)), turn("k", "b", "c", axis=(0, 0, 1))])
    assert ep.Planner(robot).clearance({"j": 1.0, "k": -1.0}) == clearance
