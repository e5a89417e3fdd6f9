"""What the viewer shows and plans, with no browser and no viser: `test/extras` has those."""

import queue
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
import tiny_robots as tiny
from arms import DEMO_JOINTS

import ep_planner as ep
from ep_planner.formats.visuals import read_visuals
from ep_planner.viewer import panels, showing
from ep_planner.viewer.demo import demo_cell
from ep_planner.viewer.planning_thread import PlanningThread
from ep_planner.viewer.situation import first_situation


def outcome_of(situation):
    outcomes = queue.Queue()
    thread = PlanningThread(ep.Planner(situation.robot, ep.Options(time_limit=60)), outcomes.put)
    thread.submit(situation)
    try:
        return outcomes.get(timeout=600)
    finally:
        thread.close()


def slide(joint, begin, end):
    return ep.Trajectory([joint], [0, 2], [[begin], [end]], np.zeros((2, 1)), np.zeros((2, 1)))


def test_the_demo_plans_to_a_dragged_goal_and_fails_in_the_crate(demo_referee):
    robot, request, scene = demo_cell()
    first = first_situation(robot, scene, None, request, None)
    _, answered, (trace,) = outcome_of(first.with_goal_at(ep.Pose((0.5, 0.45, 0.3), (1, 0, 0, 0))))
    model, data, (trajectory,) = demo_referee.model, demo_referee.data, answered.trajectories
    assert trajectory.joint_names == DEMO_JOINTS
    pin.framesForwardKinematics(model, data, trajectory.positions[-1])
    np.testing.assert_allclose(
        [data.oMf[model.getFrameId("tool0")].translation, trace.points[-1]], [(0.5, 0.45, 0.3)] * 2, atol=1e-4
    )
    failed = outcome_of(answered.with_obstacle_at("crate", ep.Pose((0.5, 0.45, 0.2)))).answered
    assert (failed.error.pair[1], failed.trajectories) == ("crate", ())
    assert scene.pose_of("crate").position == (0.5, 0.45, 0.06)


def test_a_sequence_is_played_in_turn_and_measured_against_moving_obstacles():
    scene = ep.Scene()
    scene.add("lid", ep.Box(5, 1, 0.1), ep.Pose((0, 0, 0.2)))
    scene.set_twist("lid", (0, 0, -0.01))
    situation = first_situation(tiny.gantry(), scene, [slide("x", 0.5, 1), slide("z", 0, 0.02)], None, None)
    assert [situation.timeline.at(time).positions for time in (0, 3, 9)] == [
        pytest.approx({"x": x, "z": z}) for x, z in ((0.5, 0), (1, 0.01), (1, 0.02))
    ]
    assert situation.handle.link == "tool" and situation.handle.pose.position == (1, 0, 0.02)
    first, second = outcome_of(situation).traces
    assert (first.clearances[-1], *second.clearances[[0, -1]]) == pytest.approx((0.08, 0.08, 0.04), rel=0.05)


def test_a_joint_that_nothing_places_stands_in_the_middle_of_its_range():
    robot = tiny.robot(tiny.link("base"), tiny.link("arm"), tiny.joint("j", "revolute", "base", "arm", span=(-3, 0)))
    assert first_situation(robot, ep.Scene(), None, None, None).request.start == {"j": -1.5}


def test_names_are_escaped():
    situation = first_situation(tiny.gantry(), ep.Scene(), None, None, None)
    page = panels.status(replace(situation, error=ep.PlanningError("<script> & co")))
    assert "&lt;script&gt; &amp; co" in page and "<script" not in page


def test_visuals_have_their_colours_and_a_missing_mesh_gives_way(caplog):
    ball = '<visual><origin xyz="0 0 1"/><geometry><sphere radius="2"/></geometry><material name="sky"/></visual>'
    lost = '<visual><geometry><mesh filename="package://nowhere/lost.dae"/></geometry></visual>'
    links = tiny.link("base", tiny.CUBE, more=ball), tiny.link("arm", tiny.CUBE, more=lost)
    robot = tiny.robot(
        '<material name="sky"><color rgba="0 0.5 1 1"/></material>', *links, tiny.joint("j", "revolute", "base", "arm")
    )
    visuals = read_visuals(robot)
    assert visuals["base"] == [(ep.Solid(ep.Sphere(2), ep.Pose((0, 0, 1))), (0, 0.5, 1))]
    assert visuals["arm"] == [(robot.links["arm"].solids[0], None)] and "lost.dae" in caplog.text


def test_without_viser_the_remedy_is_named(demo_robot, monkeypatch):
    monkeypatch.setattr(showing.metadata, "distributions", lambda name: [])
    with pytest.raises(ep.InputError, match="pip install 'viser"):
        ep.show(demo_robot)
