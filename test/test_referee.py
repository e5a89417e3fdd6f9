"""The oracle itself: it measures what geometry says it should, and finds planted faults."""

import numpy as np
import pinocchio as pin
import pytest
import referee
from arms import DEMO_JOINTS, obstacle, request_message, scene_message
from made_robots import random_tree

START, GOAL = [-1, 0.5, 1.4, -0.33, -1.57, 0], [1, 0.5, 1.4, -0.33, -1.57, 0]
REQUEST = request_message(DEMO_JOINTS, START, GOAL)


def rest_to_rest(names, start, goal, seconds):
    still = np.zeros((2, len(names)))
    return names, np.array([0, seconds]), np.array([start, goal], float), still, still


def test_a_slow_free_motion_passes(demo_referee):
    assert demo_referee.judge(REQUEST, *rest_to_rest(DEMO_JOINTS, START, GOAL, 3)).faults == []


def test_a_hasty_motion_is_faulted(demo_referee):
    faults = demo_referee.judge(REQUEST, *rest_to_rest(DEMO_JOINTS, START, GOAL, 1)).faults
    assert [fault.split(":")[0] for fault in faults] == ["velocity", "acceleration", "jerk"]


def test_a_plate_between_two_points_is_found(demo_referee):
    demo_referee.set_scene(scene_message(obstacle("plate", "box", (0.5, 0.001, 1), (0.6, 0, 0.5))))
    (fault,) = demo_referee.judge(REQUEST, *rest_to_rest(DEMO_JOINTS, START, GOAL, 3)).faults
    assert "plate" in fault


def test_clearance_to_a_capsule_is_the_geometric_one(demo_referee):
    """Upright, the shoulder is a cylinder of radius 0.06 about z, and a level capsule points at it from behind."""
    lying = obstacle("rod", "capsule", (0.2, 0.02), (0, -0.183, 0.15), (0.5**0.5, 0, 0, 0.5**0.5))
    demo_referee.set_scene(scene_message(lying))
    start, goal = np.zeros(6), np.array([0.2, 0, 0, 0, 0, 0])
    motion = rest_to_rest(DEMO_JOINTS, start, goal, 1)
    clearance = demo_referee.clearance(request_message(DEMO_JOINTS, start, goal), *motion)
    assert clearance == pytest.approx(0.183 - 0.1 - 0.02 - 0.06, abs=1e-6)


def test_clearance_passes_over_no_nearer_sample(demo_referee):
    ball, post = obstacle("ball", "sphere", [0.05], (0.7, 0.2, 0.6)), obstacle("post", 3, (1, 0.03), (0.75, 0, 0))
    demo_referee.set_scene(scene_message(ball, post))
    motion = rest_to_rest(DEMO_JOINTS, START, GOAL, 3)
    spline, ticks = referee.controller_ticks(*motion[1:])
    path, every = spline(ticks), []
    world, results = demo_referee.world, demo_referee.world_data
    for q in path[referee.contact_samples(path)]:
        pin.computeDistances(demo_referee.model, demo_referee.data, world, results, q)
        every.append(min(result.min_distance for result in results.distanceResults))
    assert 0 < np.argmin(every) < len(every) - 1
    assert demo_referee.clearance(REQUEST, *motion) == pytest.approx(min(every), abs=1e-6)


def test_an_overlap_that_gjk_stops_short_of_is_contact(tmp_path):
    """A plate 7.6 mm inside a cylinder, for which coal's search ends at a distance of 0.4 µm."""
    files, names = random_tree(tmp_path / "tree", np.random.default_rng(112))
    posture = [-1.569742295291525, -0.07268980344794465, 0.9717944510527512, 0.033338047576531665]
    posture += [-0.23011651152148582, -2.292518999448307, -1.4433996124188753]
    assert files.referee().contact(dict(zip(names, posture, strict=True))) == "joint0_link_1 and joint3_link_0"
