"""Obstacles that the robot cannot reach are left out of a plan. None that it can come near ever is."""

import math

import pytest
from tiny_robots import joint, link, robot

import ep_planner as ep

BALL = '<sphere radius="0.02"/>'
EXEMPT = '<disable_collisions link1="base" link2="arm"/>'
SWING = ep.Request({"j": -1.0}, ep.JointGoal({"j": 1.0}), time_limit=30)


def lever(length):
    """Its ball passes (length, 0, 0) half way through SWING."""
    hinge = joint("j", "revolute", "base", "arm", "0 0 1")
    return robot(link("base", BALL), link("arm", BALL, f"{length} 0 0"), hinge, srdf=EXEMPT)


def ball_at(x, **options):
    scene = ep.Scene()
    scene.add("ball", ep.Sphere(0.01), ep.Pose((x, 0, 0)), **options)
    return scene


def is_refused(robot, scene, request=SWING, **options):
    planner = ep.Planner(robot, ep.Options(torque_limits=False, **options))
    unhindered = planner.plan(request)
    try:
        planner.certify(unhindered, request, scene)
    except ep.PlanningError as error:
        assert "'ball'" in str(error)
        return True
    return False


@pytest.mark.parametrize("length", [0.47, 0.479, 0.48, 0.5])
def test_an_obstacle_at_the_very_end_of_the_reach_counts(length):
    assert is_refused(lever(length), ball_at(length + 0.031))
    assert not is_refused(lever(length), ball_at(length + 0.033))
    planner = ep.Planner(lever(length), ep.Options(torque_limits=False))
    assert 0.005 < planner.plan(SWING, ball_at(length + 0.039)).clearance <= 0.009


def test_every_kind_of_padding_lengthens_the_reach():
    padded_link = ball_at(1.5)
    padded_link.pad("arm", 1.0)
    assert is_refused(lever(0.5), padded_link)
    assert is_refused(lever(0.5), ball_at(1.5, padding=1.0))
    assert is_refused(lever(0.5), ball_at(1.5), padding=1.0)
    assert is_refused(lever(0.5), ball_at(1.5), margin=1.0, least_margin=1.0)


def test_a_load_lengthens_the_reach():
    scene = ball_at(3.0)
    scene.attach("pole", "arm", ep.Box(3.0, 0.01, 0.01), ep.Pose((2.0, 0, 0)))
    assert is_refused(lever(0.5), scene)


def test_a_slide_lengthens_the_reach_even_where_it_is_locked_past_its_limit():
    hinge, slide = joint("j", "revolute", "base", "boom", "0 0 1"), joint("s", "prismatic", "boom", "arm", "1 0 0")
    crane = robot(link("base", BALL), link("boom"), link("arm", BALL), hinge, slide, srdf=EXEMPT)
    stroke = crane.limits["s"].upper
    assert is_refused(crane, ball_at(stroke), ep.Request({"j": 0.0, "s": 0.5}, ep.JointGoal({"s": stroke})))
    assert is_refused(crane, ball_at(stroke + 5), ep.Request({"j": -1.0, "s": stroke + 5}, ep.JointGoal({"j": 1.0})))


def test_a_far_obstacle_counts_if_it_is_long_or_moves_or_is_posed_in_another_frame():
    long, moving, framed = ep.Scene(), ball_at(10.0), ep.Scene()
    long.add("ball", ep.Mesh([[0, 0, 0], [-9.6, 0, 0], [0, 0, 0.01]], [[0, 1, 2]]), ep.Pose((10, 0, 0)))
    moving.set_twist("ball", (0, 0, 0), growth=100.0)
    framed.frames["shelf"] = ep.Pose((10, 0, 0), (0, 0, 1, 0))
    framed.add("ball", ep.Sphere(0.01), ep.Pose((9.5, 0, 0)), frame="shelf")
    assert all(is_refused(lever(0.5), scene) for scene in (long, moving, framed))


def test_the_clearance_of_a_state_counts_every_obstacle():
    planner = ep.Planner(lever(0.5), ep.Options(torque_limits=False))
    planner.plan(SWING, ball_at(10.0))
    assert math.isclose(planner.clearance({"j": 0.0}, ball_at(10.0)), 9.47, rel_tol=2e-3)
