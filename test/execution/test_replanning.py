"""Dodging, splicing, pausing and resuming, on a clock that the test advances."""

from dataclasses import replace

import numpy as np
import pytest
from arms import DEMO_JOINTS, obstacle, scene_message
from episodes import SETTINGS, draw, executed, judge, play
from referee_moving import least_distances
from rig import TICK
from supervised_cell import AWAY, HOME, WALL, Cell, box, padded_planner, under_way

import ep_planner as ep
from ep_planner.errors import Error, ErrorCode
from ep_planner.execution import async_planner
from ep_planner.execution.goal import Phase
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.execution.world.obstacle import ReportedObstacle

BALL = 0.06


@pytest.fixture
def cell(demo_robot):
    return Cell(demo_robot)


def tool(robot, **changes):
    return robot.link_pose("tool0", HOME | changes)[:3, 3]


def on_the_goal(robot):
    return box((0.1, 0.1, 0.1), tuple(tool(robot, shoulder_pan=1.0)))


def ball(position, velocity, stamp):
    return ReportedObstacle(
        (ep.Solid(ep.Sphere(BALL)),), pose=ep.Pose(tuple(position)), twist=(*velocity, 0, 0, 0), stamp=stamp
    )


def never_rested(cell):
    moving = np.flatnonzero(np.abs(np.diff(cell.executed, axis=0)).max(axis=1) > 0)
    return (np.diff(moving) == 1).all()


def paused(cell, robot, **fields):
    goal, outcomes = cell.submit(resume=True, **fields)
    cell.run(0.5)
    cell.scene_monitor.put("crate", on_the_goal(robot))
    cell.run(1.5)
    assert cell.supervisor.phase is Phase.PAUSED and not outcomes
    return goal, outcomes


@pytest.mark.parametrize("scale", [0.1, 0.3])
def test_a_new_wall_is_passed_without_stopping(demo_robot, demo_referee, scale):
    cell = Cell(demo_robot, max_speed_scale=scale)
    _, outcomes = under_way(cell, 0.4)
    cell.scene_monitor.put("wall", box(*WALL))
    outcome = cell.finish(outcomes)
    assert outcome.code is ErrorCode.SUCCESS and outcome.replans == 1 and never_rested(cell)
    cell.assert_smooth(demo_referee)
    assert np.abs(np.diff(cell.executed, axis=0)).max() / TICK <= scale * 3.2
    demo_referee.set_scene(scene_message(obstacle("wall", "box", *WALL)))
    assert demo_referee.first_contact({}, DEMO_JOINTS, np.array(cell.executed)) is None


@pytest.mark.parametrize("moment", [0.1, 0.6, 1.2, 1.9])
def test_a_new_goal_is_spliced_in(cell, demo_referee, moment):
    _, first = under_way(cell, moment)
    other = AWAY | {"shoulder_lift": -0.3, "shoulder_pan": 1.5}
    assert cell.move(other).code is ErrorCode.SUCCESS and first[0].code is ErrorCode.PREEMPTED
    assert len(cell.sent) == 2 and never_rested(cell)
    cell.assert_smooth(demo_referee)
    np.testing.assert_allclose(cell.executed[-1], list(other.values()), atol=1e-9)


@pytest.mark.parametrize("referring", [False, True])
def test_a_new_goal_is_spliced_in_while_the_first_trajectory_is_still_in_transit(cell, demo_referee, referring):
    cell.latency, cell.referring = 0.04, referring
    cell.submit()
    cell.run(1.0, until=cell.sent)
    assert cell.move(HOME | {"elbow": 1.0}).code is ErrorCode.SUCCESS and len(cell.sent) == 2
    cell.assert_smooth(demo_referee)


def test_a_new_goal_that_cannot_be_planned_leaves_the_arm_braked(cell, demo_referee):
    under_way(cell)
    assert cell.move(AWAY | {"elbow": 3.0}).code is ErrorCode.GOAL_OUT_OF_LIMITS and cell.executed[-1][0] < 0.5
    cell.assert_smooth(demo_referee)


def test_goals_that_keep_preempting_each_other_do_not_leave_the_first_motion_running(cell):
    under_way(cell, 0.5)
    cell.planning = False
    for _ in range(100):
        cell.submit(HOME)
        cell.run(0.02)
    assert cell.executed[-1][0] < 0.0 and len(cell.sent) == 2


def test_a_plan_that_comes_too_late_is_dropped(cell, demo_referee):
    _, outcomes = under_way(cell, 0.5)
    cell.planning = False
    cell.scene_monitor.put("wall", box(*WALL))
    cell.run(0.5)
    cell.planning = True
    outcome = cell.finish(outcomes)
    assert outcome.code is ErrorCode.PATH_BLOCKED and outcome.replans == 0 and len(cell.sent) == 2
    assert outcome.error.pair[1] == "wall"
    cell.assert_smooth(demo_referee)


def test_a_plan_that_the_world_has_outdated_is_not_spliced_in(cell, demo_robot):
    _, outcomes = under_way(cell, 0.5)
    cell.scene_monitor.put("wall", box(*WALL))
    cell.supervisor.step(cell.now)
    cell.work.finish()
    cell.scene_monitor.put("crate", on_the_goal(demo_robot))
    outcome = cell.finish(outcomes)
    assert outcome.code is ErrorCode.PATH_BLOCKED and outcome.replans == 0


def test_with_no_way_round_the_arm_stops_soon_however_far_the_obstacle_is(demo_robot):
    cell = Cell(demo_robot, max_speed_scale=0.1)
    _, outcomes = under_way(cell)
    cell.scene_monitor.put("crate", on_the_goal(demo_robot))
    cell.run(0.4)
    assert len(cell.sent) == 2 and cell.finish(outcomes).code is ErrorCode.PATH_BLOCKED


@pytest.mark.parametrize("near", ["wall", "ball"])
def test_a_far_conflict_does_not_hide_a_near_one(cell, demo_robot, near):
    under_way(cell, 0.9)
    ahead = tool(demo_robot, shoulder_pan=cell.executed[-1][0] + 0.3)
    cell.scene_monitor.put("crate", on_the_goal(demo_robot))
    cell.scene_monitor.put(near, box((0.05,) * 3, ahead) if near == "wall" else ball(ahead, (0, 0, 0.01), cell.now))
    cell.run(0.05)
    assert cell.supervisor.phase is Phase.BRAKING


def test_a_goal_resumes_when_the_way_clears(cell, demo_robot, demo_referee):
    _, outcomes = paused(cell, demo_robot)
    cell.scene_monitor.remove("crate")
    assert cell.finish(outcomes).code is ErrorCode.SUCCESS
    cell.assert_smooth(demo_referee)
    np.testing.assert_allclose(cell.executed[-1], list(AWAY.values()), atol=1e-9)


@pytest.mark.parametrize(("resume", "speed"), [(True, 0.1), (True, 0.0), (False, 0.1)])
def test_a_first_plan_that_times_out_among_moving_obstacles_is_waited_for(cell, resume, speed):
    cell.scene_monitor.put("ball", ball((3.0, 3.0, 3.0), (speed, 0.0, 0.0), cell.now))
    _, outcomes = cell.submit(resume=resume, time_limit=1e-9)
    cell.run(0.3)
    waits = resume and speed > 0
    assert [outcome.code for outcome in outcomes] == ([] if waits else [ErrorCode.TIMED_OUT])
    assert (cell.supervisor.phase is Phase.PAUSED) == waits and not cell.sent


def jog(cell):
    cell.offset[0] = 0.1


def blind(cell):
    cell.scene_monitor.sources["camera"].heard = cell.now


def mute(cell):
    cell.reporting = False


def stop(cell):
    cell.supervisor.stop(Error("stop", ErrorCode.STOPPED), cell.now)


@pytest.mark.parametrize(
    ("event", "code"),
    [
        (jog, ErrorCode.ARM_MOVING),
        (blind, ErrorCode.OBSTACLES_UNKNOWN),
        (mute, ErrorCode.JOINT_STATE_MISSING),
        (stop, ErrorCode.STOPPED),
        (lambda cell: cell.run(4.0), ErrorCode.PATH_BLOCKED),
    ],
)
def test_anything_else_that_happens_in_a_pause_discards_the_goal(demo_robot, event, code):
    cell = Cell(demo_robot, resume_timeout=4.0)
    _, outcomes = paused(cell, demo_robot)
    event(cell)
    cell.run(1.0)
    cell.reporting, cell.scene_monitor.sources["camera"].heard = True, None
    cell.scene_monitor.remove("crate")
    cell.run(1.0)
    assert [outcome.code for outcome in outcomes] == [code] and len(cell.sent) == 2


def test_a_cancel_while_braking_for_an_obstacle_prevents_the_resumption(demo_robot):
    cell = Cell(demo_robot, replan_time=0.0)
    goal, outcomes = cell.submit(resume=True)
    cell.run(0.5)
    cell.scene_monitor.put("wall", box(*WALL))
    cell.run(0.03)
    assert cell.supervisor.phase is Phase.BRAKING
    cell.supervisor.cancel(goal, cell.now)
    assert cell.finish(outcomes).code is ErrorCode.CANCELLED and len(cell.sent) == 2


def test_a_goal_that_is_relative_to_the_tool_keeps_its_meaning_after_a_pause(cell, demo_robot):
    start, end = (demo_robot.link_pose("tool0", positions) for positions in (HOME, AWAY))
    relative = ep.PoseGoal("tool0", ep.Pose.from_matrix(np.linalg.inv(start) @ end), frame="tool0")
    _, outcomes = paused(cell, demo_robot, goals=relative)
    cell.scene_monitor.remove("crate")
    assert cell.finish(outcomes).code is ErrorCode.SUCCESS
    reached = demo_robot.link_pose("tool0", dict(zip(DEMO_JOINTS, cell.executed[-1], strict=True)))
    np.testing.assert_allclose(reached, end, atol=2e-3)


@pytest.mark.parametrize("resume", [False, True])
def test_via_points_that_are_passed_are_not_visited_again_and_the_others_are_kept(demo_robot, resume):
    cell = Cell(demo_robot, replan_time=0.0 if resume else 0.05)
    first, second = HOME | {"shoulder_pan": -0.8, "shoulder_lift": 0.3}, AWAY | {"shoulder_pan": 1.3}
    _, outcomes = cell.submit(via=[ep.JointGoal(first), ep.JointGoal(second)], resume=resume)
    cell.run(0.9)
    passed = len(cell.executed)
    cell.scene_monitor.put("wall", box((0.3, 0.04, 0.45), (0.55, 0.5, 0.225)))
    outcome = cell.finish(outcomes)
    assert outcome.code is ErrorCode.SUCCESS and outcome.replans == 1
    misses = [np.abs(np.array(cell.executed) - list(via.values())).max(axis=1) for via in (first, second)]
    assert misses[0][:passed].min() < 0.005 < misses[0][passed:].min() and misses[1].min() < 0.005


def falling_ball(cell, robot, delay):
    """It comes down through the middle of the tool's way `delay` from now. Returns its centre by the cell's time."""
    velocity, stamp = np.array([0.0, 0.0, -0.4]), cell.now
    position = tool(robot, shoulder_pan=0.0) - delay * velocity
    cell.scene_monitor.put("ball", ball(position, velocity, stamp))
    return lambda times: position + np.outer(times - stamp, velocity)


def least_distance_while_moving(cell, referee, centres):
    path = np.array(cell.executed)
    moving = np.flatnonzero(np.abs(np.diff(path, axis=0)).max(axis=1) > 0)
    referee.set_scene(scene_message(obstacle("ball", "sphere", [BALL], (0, 0, 0))))
    times = cell.now - TICK * (len(path) - 1 - moving)
    return least_distances(referee, "ball", DEMO_JOINTS, path[moving], centres(times)).min()


@pytest.mark.parametrize("telling", [False, True])
def test_a_controller_that_slows_down_voids_a_proof_that_rested_on_timing(demo_robot, demo_referee, telling):
    def run(pace):
        cell = Cell(demo_robot)
        cell.referring = cell.telling_pace = telling
        centres = falling_ball(cell, demo_robot, 3.6)
        _, outcomes = cell.submit(resume=True)
        cell.run(0.3)
        cell.pace = pace
        assert cell.finish(outcomes).code is ErrorCode.SUCCESS
        assert least_distance_while_moving(cell, demo_referee, centres) > 0.02
        return len(cell.sent)

    assert run(1.0) == 1 and run(0.4) > 1


def test_a_moving_obstacle_that_is_stamped_by_another_clock_is_refused(cell):
    cell.scene_monitor.put("ball", ball((2.0, 0, 0), (0.1, 0, 0), cell.now - 5.0))
    outcome = cell.move()
    assert outcome.code is ErrorCode.OBSTACLES_UNKNOWN and "clocks" in outcome.message


@pytest.fixture(scope="module")
def episode_planner(demo_robot):
    return padded_planner(demo_robot, ExecutionSettings(**SETTINGS))


@pytest.mark.parametrize("seed", [2, 3, 6, 7, 10, 12])
def test_an_episode_ends_at_the_goal_with_no_contact_and_no_limit_broken(episode_planner, demo_referee, seed):
    result = play(draw(seed, episode_planner, demo_referee), episode_planner, demo_referee, latency=0.02)
    assert (result.code, result.faults, result.contact) == (ErrorCode.SUCCESS, [], None) and result.replans


def test_the_judge_of_episodes_sees_a_contact_and_a_jump(episode_planner, demo_referee):
    episode = draw(2, episode_planner, demo_referee)
    request = replace(episode.request, start=episode.start)
    blind_plan, slower = (episode_planner.plan(replace(request, velocity_scale=s)) for s in (episode.scale, 0.1))
    faults, contact = judge(episode, demo_referee, *executed([(0.0, 0.0, blind_plan)]))
    assert not faults and contact is not None
    assert judge(episode, demo_referee, *executed([(0.0, 0.0, blind_plan), (0.5, 0.0, slower)]))[0]


@pytest.mark.parametrize("failure", [ZeroDivisionError("a bug"), ep.InputError("a bug")], ids=["crash", "refusal"])
def test_an_unexpected_failure_of_replanning_is_logged_and_the_arm_brakes(cell, monkeypatch, caplog, failure):
    def fail(*_):
        raise failure

    _, outcomes = under_way(cell, 0.5)
    monkeypatch.setattr(async_planner, "plan_replannable", fail)
    cell.scene_monitor.put("wall", box(*WALL))
    assert cell.finish(outcomes).code is ErrorCode.PATH_BLOCKED
    assert caplog.text.count("replanning failed") == 1 and "a bug" in caplog.text
    assert ("Traceback" in caplog.text) == isinstance(failure, ZeroDivisionError)
