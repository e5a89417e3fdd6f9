"""Whatever is not proven is said in the result, and can be refused."""

from dataclasses import replace

import numpy as np
import pytest
from arms import DEMO_JOINTS
from tiny_robots import CUBE, joint, link, robot

import ep_planner as ep

HOME = dict(zip(DEMO_JOINTS, (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0), strict=True))
SWING = ep.Request(HOME, ep.JointGoal({"shoulder_pan": 1.0}), "arm", time_limit=30)
BALL = '<sphere radius="0.02"/>'
EXEMPT = '<disable_collisions link1="base" link2="arm"/>'


def lever(*more, effort=1000, mass=10.0, srdf=EXEMPT, **limits):
    """A mass 0.5 m out on an arm that turns about y."""
    hinge = joint("j", "revolute", "base", "arm", "0 1 0", effort=effort)
    return robot(link("base", BALL), link("arm", CUBE, "0.5 0 0", mass), hinge, *more, srdf=srdf, **limits)


def caveats_of(robot, request=None, scene=None, **options):
    """They are also checked to be what `refuse_caveats` refuses, and what `certified` finds."""
    request = request or ep.Request({"j": 1.0}, ep.JointGoal({"j": 0.0}), time_limit=30)
    planner = ep.Planner(robot, ep.Options(**options))
    trajectory = planner.plan(request, scene)
    assert planner.certified(trajectory, request, scene).caveats == trajectory.caveats
    strict = ep.Planner(robot, ep.Options(refuse_caveats=True, **options))
    for call in (lambda: strict.plan(request, scene), lambda: strict.certify(trajectory, request, scene)):
        if not trajectory.caveats:
            call()
            continue
        with pytest.raises(ep.PlanningError) as refusal:
            call()
        assert refusal.value.code is ep.ErrorCode.NOT_PROVEN
        assert all(caveat in str(refusal.value) for caveat in trajectory.caveats)
    return trajectory.caveats


def has_only(caveats, *words):
    return len(caveats) == 1 and all(word in caveats[0] for word in words)


def test_a_robot_with_complete_files_has_none(demo_robot):
    assert caveats_of(demo_robot, SWING) == ()
    assert caveats_of(lever()) == ()


def test_torques_that_are_not_checked():
    assert has_only(caveats_of(lever(), torque_limits=False), "torques", "torque_limits")
    assert has_only(caveats_of(lever(mass=0)), "torques", "<inertial>")
    assert has_only(caveats_of(lever(effort=0)), "torques", "'j'")
    assert has_only(caveats_of(lever(effort=5)), "torques", "own weight")


def test_a_load_of_unknown_mass():
    scene = ep.Scene()
    scene.attach("part", "arm", ep.Sphere(0.01), ep.Pose((0.7, 0, 0)))
    assert has_only(caveats_of(lever(), scene=scene), "weigh nothing", "'part'")
    scene.attach("part", "arm", ep.Sphere(0.01), ep.Pose((0.7, 0, 0)), inertia=ep.Inertia(1.0))
    assert caveats_of(lever(), scene=scene) == ()
    scene.attach("part", "arm", ep.Sphere(0.01), ep.Pose((0.7, 0, 0)), inertia=ep.Inertia(1.0), touch_links="base")
    assert has_only(caveats_of(lever(), scene=scene), "allowed", "'part'", "'base'")


def test_a_contact_that_the_scene_allows_but_not_one_that_the_srdf_exempts():
    scene = ep.Scene()
    scene.add("curtain", ep.Box(2, 2, 0.01), ep.Pose((0, 0, -0.2)))
    scene.allow("base", "arm")
    scene.allow("curtain")
    assert has_only(caveats_of(lever(), scene=scene), "allowed", "'arm'", "'curtain'")


def test_a_relaxed_margin():
    scene = ep.Scene()
    scene.add("lid", ep.Box(2, 2, 0.1), ep.Pose((0, 0, 0.101)))
    assert has_only(caveats_of(lever(), scene=scene), "relaxed", "'lid'", "0.75 mm")


@pytest.mark.parametrize(
    ("tip", "is_caveat"),
    [
        (link("tip"), False),
        (link("tip", mass=0.001), False),
        (link("tip", mass=1.0), True),
        (link("tip", more=f"<visual><geometry>{CUBE}</geometry></visual>"), True),
    ],
)
def test_a_link_with_no_geometry_but_not_a_mere_frame(tip, is_caveat):
    caveats = caveats_of(lever(tip, joint("mount", "fixed", "arm", "tip", xyz="0.5 0 0")))
    assert has_only(caveats, "no collision geometry", "'tip'") if is_caveat else not caveats


def test_assumed_limits_and_a_warning_that_names_the_key():
    hinge = joint("j", "revolute", "base", "arm").replace(' jerk="50"', "")
    with pytest.warns(UserWarning, match="set max_jerk in joint_limits.yaml"):
        caveats = caveats_of(robot(link("base"), link("arm", CUBE, mass=1.0), hinge))
    assert has_only(caveats, "assumed", "'j' (jerk)")


@pytest.mark.parametrize("srdf", [None, '<group name="arm"><joint name="j"/></group>'])
def test_links_that_are_exempt_though_no_srdf_says_so(srdf):
    assert has_only(caveats_of(lever(srdf=srdf)), "adjacent", "'base' with 'arm'")


def test_a_start_past_a_limit_and_a_moving_obstacle():
    assert has_only(caveats_of(lever(), ep.Request({"j": 3.002}, ep.JointGoal({"j": 2.0}))), "past", "'j'")
    scene = ep.Scene()
    scene.add("bird", ep.Sphere(0.1), ep.Pose((0, 5, 0)))
    scene.set_twist("bird", (0, 1, 0))
    assert has_only(caveats_of(lever(), scene=scene), "course", "'bird'")


def test_closed_fingers_do_not_stop_the_arm_that_carries_them():
    pad = '<box size="0.04 0.01 0.02"/>'
    fingers = (
        *(link(name, pad, f"0 {y} 0", 0.01) for name, y in (("left", 0.005), ("right", -0.005))),
        joint("grip", "prismatic", "arm", "left", "0 1 0", "0.7 0 0", (0, 0.03)),
        joint("grip2", "prismatic", "arm", "right", "0 -1 0", "0.7 0 0", (0, 0.03), more='<mimic joint="grip"/>'),
    )
    request = ep.Request({"j": 1.0, "grip": 0.0}, ep.JointGoal({"j": 0.0}), time_limit=30)
    assert has_only(caveats_of(lever(*fingers), request), "cannot move", "'left'", "'right'")
    assert caveats_of(lever(*fingers), replace(request, start={"j": 1.0, "grip": 0.02})) == ()
    with pytest.raises(ep.PlanningError, match=r"collide.*<disable_collisions>"):
        ep.Planner(lever(*fingers)).plan(replace(request, goals=ep.JointGoal({"grip": 0.02})))


def test_an_overload_names_its_remedy():
    with pytest.raises(ep.PlanningError, match=r"max_effort.*torque_limits"):
        ep.Planner(lever(effort=40)).plan(ep.Request({"j": 1.5}, ep.JointGoal({"j": 0.0})))


def test_a_trajectory_that_begins_elsewhere_or_ends_in_motion():
    planner, request = ep.Planner(lever()), ep.Request({"j": 0.0}, ep.JointGoal({"j": 0.0}))

    def caveats(first, speeds):
        curve = ep.Trajectory(["j"], [0, 2], [[first], [0.5]], np.array(speeds)[:, None], [[0], [0]])
        return planner.certified(curve, request).caveats

    assert caveats(0.0, (0.0, 0.0)) == ()
    assert has_only(caveats(0.2, (0.0, 0.0)), "first point", "'j'")
    assert has_only(caveats(0.0, (0.3, 0.0)), "first point", "'j'")
    assert has_only(caveats(0.0, (0.0, 0.3)), "last point", "'j'")


def test_a_long_list_is_cut_short():
    scene = ep.Scene()
    for k in range(50):
        scene.add(f"reed{k}", ep.Sphere(0.01), ep.Pose((0, 1 + k, 0)))
        scene.allow(f"reed{k}")
    assert has_only(caveats_of(lever(), scene=scene), "and 44 more")
