"""Braking, dodging and feeding forward with a load, judged by Pinocchio."""

from dataclasses import replace

import numpy as np
import pytest
from arms import DEMO_JOINTS, points
from referee import RATES
from referee_torque import TorqueReferee
from supervised_cell import AWAY, HOME, WALL, Cell, box

import ep_planner as ep
from ep_planner.planning.replanning import torque_model_of
from ep_planner.trajectory.braking import brake

LOAD = ep.Inertia(13.0, (0.0, 0.0, 0.1))
CARRYING = {"payload": LOAD, "tool_link": "tool0"}
HIGH, LOW = (HOME | {"shoulder_lift": lift, "elbow": 1.0, "wrist_1": 0.57 - lift} for lift in (-0.6, 0.8))
LOWERING = ep.Request(HIGH, ep.JointGoal(LOW), **CARRYING)


@pytest.fixture(scope="module")
def judge(demo_files):
    return TorqueReferee(demo_files.urdf, ("tool0", LOAD.mass, LOAD.centre, LOAD.rotational))


@pytest.fixture
def limits(demo_referee):
    return np.array([demo_referee.rate_limits(DEMO_JOINTS, rate) for rate in RATES])


def test_a_stop_keeps_the_torque_limits_that_the_hardest_would_break(demo_robot, judge, limits):
    planner = ep.Planner(demo_robot, ep.Options(time_limit=30.0))
    request = replace(LOWERING, velocity_scale=0.3)
    trajectory, loading = planner.plan(request), torque_model_of(planner, DEMO_JOINTS, request, ep.Scene())
    softened = 0
    for switch in np.linspace(0.1, 0.95, 12) * trajectory.duration:
        hardest, stop = (brake(trajectory, switch, switch, limits, given) for given in (None, loading))
        if stop:
            assert judge.measure(*points(stop.trajectory))[0] <= 1 and not stop.trajectory.velocities[-1].any()
            softened += judge.measure(*points(hardest.trajectory))[0] > 1
        else:
            assert trajectory.duration - switch < 0.5
    assert softened >= 2


def test_an_arm_that_is_overloaded_anyway_still_brakes(demo_robot, limits):
    planner = ep.Planner(demo_robot, ep.Options(time_limit=30.0))
    trajectory = planner.plan(replace(LOWERING, velocity_scale=0.3))
    crushing = torque_model_of(planner, DEMO_JOINTS, replace(LOWERING, payload=ep.Inertia(100.0)), ep.Scene())
    switch = trajectory.duration / 2
    assert (
        brake(trajectory, switch, switch, limits, crushing).reached == brake(trajectory, switch, switch, limits).reached
    )


@pytest.mark.parametrize("objective", ["time", "energy"])
def test_a_dodge_takes_what_is_left_of_the_duration(demo_robot, objective):
    cell = Cell(demo_robot)
    began, (_, outcomes) = cell.now, cell.submit(duration=9.0, objective=objective)
    cell.run(1.0)
    ahead = cell.sent[0].sample(5.0)[0]
    place = demo_robot.link_pose("tool0", dict(zip(DEMO_JOINTS, ahead.tolist(), strict=True)))[:3, 3]
    cell.scene_monitor.put("block", box((0.03, 0.03, 0.03), tuple(place)))
    outcome = cell.finish(outcomes)
    assert (outcome.code, outcome.replans) == (ep.ErrorCode.SUCCESS, 1)
    assert cell.now - began == pytest.approx(9.0, abs=0.3)


def test_a_duration_that_a_dodge_cannot_keep_is_no_failure(demo_robot):
    cell = Cell(demo_robot)
    quickest = cell.move(plan_only=True, velocity_scale=0.3, acceleration_scale=0.3).plan.trajectory.duration
    _, outcomes = cell.submit(duration=1.001 * quickest)
    cell.run(0.3)
    cell.scene_monitor.put("wall", box(*WALL))
    outcome = cell.finish(outcomes)
    assert (outcome.code, outcome.replans) == (ep.ErrorCode.SUCCESS, 1)


def test_a_load_that_is_too_heavy_stops_the_arm_when_it_is_attached(demo_robot):
    cell = Cell(demo_robot)
    _, outcomes = cell.submit()
    cell.run(1.0)
    anvil = replace(box((0.02, 0.02, 0.02), (0, 0, 0.05)), frame="tool0", carried=True, inertia=ep.Inertia(60.0))
    cell.scene_monitor.put("anvil", anvil)
    outcome = cell.finish(outcomes)
    assert outcome.code is ep.ErrorCode.OVERLOADED and "to hold its load" in outcome.message
    assert cell.executed[-1][0] < AWAY["shoulder_pan"] - 0.5


@pytest.mark.parametrize("ending", ["stop", "hold"])
def test_everything_that_is_sent_carries_pinocchios_efforts(demo_robot, judge, ending):
    cell = Cell(demo_robot, planner=ep.Planner(demo_robot, ep.Options(time_limit=30.0, feed_forward=True)))
    goal, outcomes = cell.submit(**CARRYING)
    cell.run(0.3)
    cell.scene_monitor.put("wall", box(*WALL))
    cell.run(0.7)
    cell.rejecting = ending == "hold"
    cell.supervisor.cancel(goal, cell.now)
    cell.rejecting = False  # or the hold would be sent again and again
    assert cell.finish(outcomes).replans == 1 and len(cell.sent) == (5 if ending == "hold" else 3)
    for trajectory in cell.sent:
        names, _, *states = points(trajectory)
        np.testing.assert_allclose(trajectory.efforts, judge.at(names, *states), atol=1e-9)
