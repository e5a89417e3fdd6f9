"""Caveats in a goal's outcome, with the real supervisor and planner."""

from dataclasses import replace

import pytest
from supervised_cell import AWAY, WALL, Cell, box, padded_planner, under_way

import ep_planner as ep
from ep_planner.errors import ErrorCode
from ep_planner.execution.settings import ExecutionSettings

TOUCHABLE = replace(box((0.1, 0.1, 0.1), (0.3, 0.0, 0.1)), touch_links=("forearm",))
LEAVING = replace(box((0.1, 0.1, 0.1), (3.0, 3.0, 3.0)), twist=(0.1, 0, 0, 0, 0, 0), stamp=0.0)


def strict_cell(robot):
    options = replace(padded_planner(robot, ExecutionSettings()).options, refuse_caveats=True)
    return Cell(robot, planner=ep.Planner(robot, options))


@pytest.mark.parametrize("plan_only", [False, True])
def test_the_caveats_of_a_plan_end_the_message_or_refuse_the_goal(demo_robot, plan_only):
    lenient, strict = Cell(demo_robot), strict_cell(demo_robot)
    for cell in (lenient, strict):
        cell.scene_monitor.put("cable", TOUCHABLE)
    outcome = lenient.move(plan_only=plan_only)
    (caveat,) = outcome.plan.trajectory.caveats
    assert outcome.code is ErrorCode.SUCCESS and outcome.message.endswith(f"Caveats: {caveat}") and "cable" in caveat
    outcome = strict.move(plan_only=plan_only)
    assert outcome.code is ErrorCode.NOT_PROVEN and caveat in outcome.message and not strict.sent


def test_the_caveats_of_a_plan_that_was_replaced_are_kept(demo_robot):
    cell = Cell(demo_robot)
    cell.scene_monitor.put("cable", TOUCHABLE)
    _, outcomes = under_way(cell, 0.3)
    cell.scene_monitor.remove("cable")
    cell.scene_monitor.put("wall", box(*WALL))
    outcome = cell.finish(outcomes)
    assert outcome.code is ErrorCode.SUCCESS and outcome.replans and not outcome.plan.trajectory.caveats
    assert outcome.message.count("'cable'") == 1


@pytest.mark.parametrize("refuse", [False, True])
@pytest.mark.parametrize("words", ["never been heard", "keep their course", "0.5 s old"])
def test_a_caveat_that_arises_on_the_way_is_reported_or_stops_the_arm(demo_robot, refuse, words):
    cell = strict_cell(demo_robot) if refuse else Cell(demo_robot)
    _, outcomes = under_way(cell, 0.3)
    camera = cell.scene_monitor.sources["camera"]
    camera.timeout, camera.unheard = 60.0, words == "never been heard"
    if words == "keep their course":
        cell.scene_monitor.put("cart", replace(LEAVING, stamp=cell.now))
    elif words == "0.5 s old":
        camera.observed = cell.now
    outcome = cell.finish(outcomes)
    assert outcome.code is (ErrorCode.NOT_PROVEN if refuse else ErrorCode.SUCCESS) and words in outcome.message
    assert (cell.executed[-1][0] < AWAY["shoulder_pan"] - 0.5) == refuse


def test_data_that_arrives_regularly_but_is_older_than_the_timeout_stops_the_arm(demo_robot):
    cell = Cell(demo_robot)
    _, outcomes = under_way(cell, 0.3)
    camera = cell.scene_monitor.sources["camera"]
    camera.heard, camera.observed = cell.now, cell.now - 0.6
    outcome = cell.finish(outcomes)
    assert outcome.code is ErrorCode.OBSTACLES_UNKNOWN and "stamped more than 0.5 s ago" in outcome.message
