"""Leaving the padding, and executing a trajectory that another node gives."""

import re
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from arms import DEMO_JOINTS, obstacle, scene_message
from rig import waypoints
from supervised_cell import AWAY, HOME, WALL, Cell, box, padded_planner

import ep_planner as ep
from ep_planner.execution.given import given_goal, retreat_goal
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.ros.moveit.waypoints import densify


@pytest.fixture(scope="module")
def planner(demo_robot):
    return padded_planner(demo_robot, ExecutionSettings())


@pytest.fixture
def cell(planner):
    return Cell(planner.robot, planner=planner)


def submitted(cell, make, *arguments):
    outcomes = []
    cell.supervisor.submit(make(*arguments, outcomes.append), cell.now)
    return outcomes


def leave(cell):
    return cell.finish(submitted(cell, retreat_goal, "arm", DEMO_JOINTS))


def distance(referee, q):
    """To the obstacles, by coal."""
    world, found = referee.world, referee.world_data
    pin.computeDistances(referee.model, referee.data, world, found, np.array(q))
    pairs = zip(world.collisionPairs, found.distanceResults, strict=True)
    return min(result.min_distance for pair, result in pairs if pair.second >= referee.links.ngeoms)


def box_near_the_arm(referee, direction, gap):
    """A cube that has come along this direction towards the wrist, until it is `gap` from the arm."""
    wrist, (near, far) = np.array([0.42, -0.5, 0.4]), (0.0, 1.0)
    for _ in range(20):
        position = wrist + (near + far) / 2 * np.divide(direction, np.linalg.norm(direction))
        referee.set_scene(scene_message(obstacle("cube", "box", (0.2,) * 3, position)))
        near, far = ((near + far) / 2, far) if distance(referee, [*HOME.values()]) < gap else (near, (near + far) / 2)
    return box((0.2,) * 3, tuple(position))


@pytest.mark.parametrize(
    ("direction", "gap"), [((1, 0, 0), 0.001), ((0, 0, 1), 0.01), ((-1, -1, -1), 0.02), ((0, 1, 0), 0.005)]
)
def test_an_arm_leaves_the_padding_on_request_and_comes_no_closer(cell, demo_referee, direction, gap):
    cell.scene_monitor.put("cube", box_near_the_arm(demo_referee, direction, gap))
    assert cell.move().code is ep.ErrorCode.START_IN_COLLISION and not cell.sent
    outcome = leave(cell)
    assert outcome.code is ep.ErrorCode.SUCCESS and "margin is relaxed" in outcome.message, outcome.message
    gaps = [distance(demo_referee, q) for q in cell.executed[::10]]
    assert gaps[0] == pytest.approx(gap, abs=1e-5) and min(gaps) >= gaps[0] - 5e-5
    assert gaps[-1] > cell.settings.padding(cell.supervisor.robot)
    assert np.abs(cell.executed[-1] - cell.executed[0]).max() < 0.2
    assert cell.move().code is ep.ErrorCode.SUCCESS


def test_a_retreat_goes_on_while_the_scene_changes_elsewhere(cell, demo_referee):
    cell.scene_monitor.put("cube", box_near_the_arm(demo_referee, (0, 0, 1), 0.005))
    outcomes = submitted(cell, retreat_goal, "", DEMO_JOINTS)
    for step in range(10):
        cell.run(0.04)
        cell.scene_monitor.put(f"far{step}", box((0.1,) * 3, (2.0, step, 0.0)))
    assert cell.finish(outcomes).code is ep.ErrorCode.SUCCESS and len(cell.sent) == 1


@pytest.mark.parametrize("crate", [((0.2,) * 3, (0.42, -0.5, 0.4)), None], ids=["touching", "round the shoulder"])
def test_an_arm_with_no_way_out_stays(cell, demo_referee, crate):
    cell.scene_monitor.put("crate", box(*crate) if crate else replace(box((3, 3, 0.1), (0, 0, -0.1)), padding=0.3))
    outcome = leave(cell)
    assert outcome.code is ep.ErrorCode.START_IN_COLLISION and "jog the arm out" in outcome.message and not cell.sent


def test_an_arm_that_is_clear_stays_where_it_is(cell):
    assert leave(cell).code is ep.ErrorCode.SUCCESS and not np.ptp(cell.executed, axis=0).any()


def as_for_moveit(planner, scale=0.3, start=HOME):
    request = ep.Request(start, ep.JointGoal(AWAY), "arm", velocity_scale=scale, acceleration_scale=scale)
    return densify(planner.plan(request), planner.robot, ep.Scene(), start)


def follow(cell, trajectory):
    return submitted(cell, given_goal, trajectory.joint_names, waypoints(trajectory))


@pytest.mark.parametrize("scale", [0.1, 0.5, 1.0])
def test_a_given_trajectory_is_executed_as_it_is(planner, scale):
    cell, trajectory = Cell(planner.robot, planner=planner, max_speed_scale=scale), as_for_moveit(planner, scale)
    outcome = cell.finish(follow(cell, trajectory))
    assert outcome.code is ep.ErrorCode.SUCCESS, outcome.message
    np.testing.assert_array_equal(cell.sent[0].positions, trajectory.positions)


def test_a_given_trajectory_is_braked_on_its_path_for_an_obstacle(cell, planner, demo_referee):
    outcomes = follow(cell, as_for_moveit(planner))
    cell.run(0.5)
    cell.scene_monitor.put("wall", box(*WALL))
    outcome = cell.finish(outcomes)
    assert outcome.code is ep.ErrorCode.PATH_BLOCKED and outcome.replans == 0 and len(cell.sent) == 2
    cell.assert_smooth(demo_referee)
    demo_referee.set_scene(scene_message(obstacle("wall", "box", *WALL)))
    assert demo_referee.first_contact({}, DEMO_JOINTS, np.array(cell.executed)) is None


def test_a_given_trajectory_ends_when_the_speed_cap_falls(cell, planner):
    outcomes = follow(cell, as_for_moveit(planner))
    cell.run(0.5)
    cell.supervisor.cap_speed(0.1)
    assert cell.finish(outcomes).code is ep.ErrorCode.STOPPED and cell.executed[-1][0] < 0


@pytest.mark.parametrize(
    ("scale", "start", "wall", "cause"),
    [
        (0.5, HOME, False, "max_speed_scale at 0.3: the .* times its limit"),
        (0.3, HOME | {"elbow": 1.41}, False, "begins 0.01 from where 'elbow' stands"),
        (0.3, HOME, True, "obstacle 'wall' come closer"),
    ],
)
def test_a_given_trajectory_that_is_not_proven_is_not_sent(cell, planner, scale, start, wall, cause):
    if wall:
        cell.scene_monitor.put("wall", box(*WALL))
    outcome = cell.finish(follow(cell, as_for_moveit(planner, scale, start)))
    assert re.search(cause, outcome.message) and not cell.sent, outcome.message


def test_a_given_trajectory_needs_consent_and_whole_points(planner):
    cell, trajectory = Cell(planner.robot, planner=planner, execute=False), as_for_moveit(planner)
    assert cell.finish(follow(cell, trajectory)).code is ep.ErrorCode.EXECUTION_DISABLED and not cell.sent
    whole = waypoints(trajectory)
    for broken in ([point._replace(accelerations=()) for point in whole], whole[:20], whole[1:], whole[::-1], []):
        with pytest.raises(ep.InputError):
            given_goal(DEMO_JOINTS, broken, print)
