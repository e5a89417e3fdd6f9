"""Start states as real drivers report them."""

import numpy as np
import pytest
from arms import DEMO_JOINTS, obstacle, points, request_message, scene_message
from bench import PATIENT, Bench
from referee import distance
from referee_tool import link_poses

from ep_planner.formats.request import request_from_message

START, GOAL = [-1, 0.5, 1.4, -0.33, -1.57, 0], [1, 0.5, 1.4, -0.33, -1.57, 0]


@pytest.fixture(scope="module")
def demo(demo_files):
    return Bench(demo_files)


@pytest.mark.parametrize("group", ["arm", ""])
def test_joints_in_any_order_and_among_others_give_the_same_motion(demo, group):
    plain = demo.plan(request_message(DEMO_JOINTS, START, GOAL, group_name=group))
    mixed = request_message(DEMO_JOINTS[::-1], START[::-1], GOAL[::-1], group_name=group, allowed_planning_time=PATIENT)
    state = mixed["start_state"]["joint_state"]
    state["name"].insert(2, "conveyor")
    state["position"].insert(2, 812.5)
    state["velocity"] = [0, 0, 0.3, 0, 0, 0, 0]
    other = demo.planner.plan(request_from_message(mixed))
    assert all(np.array_equal(x, y) for x, y in zip(points(plain), points(other), strict=True))


def test_a_start_closer_than_the_margin_moves_away(demo):
    request, start = request_message(DEMO_JOINTS, START, GOAL), dict(zip(DEMO_JOINTS, START, strict=True))
    below = link_poses(demo.referee, "tool0", start, DEMO_JOINTS, START)[0, :3, 3] - (0, 0, 0.2)
    demo.referee.set_scene(scene_message(obstacle("ball", "sphere", [0.01], below)))
    _, *links, ball = demo.referee._bodies(range(demo.referee.world.ngeoms), [demo.referee._configuration(start)])
    nearest = min(distance(link.solid, link.poses[0], ball.solid, ball.poses[0]) for link in links)
    trajectory = demo.plan(request, scene_message(obstacle("ball", "sphere", [0.01 + nearest - 0.001], below)))
    assert 0.0005 < trajectory.clearance <= 0.001 + 1e-6
