"""`Planner.check`, against Pinocchio and coal."""

import math
import pickle

import numpy as np
import pinocchio as pin
import pytest
import tiny_robots as tiny
from arms import DEMO_JOINTS, scene_message
from random_problems import random_obstacle

import ep_planner as ep
from ep_planner.formats.scene import scene_from_message


def cluttered(referee, random):
    places = random.uniform((-0.7, -0.7, 0.0), (0.7, 0.7, 1.0), (8, 3))
    message = scene_message(*(random_obstacle(f"thing {i}", place, random) for i, place in enumerate(places)))
    referee.set_scene(message)
    return scene_from_message(message)


def test_no_touching_state_is_valid_and_few_others_are_not(shared_files):
    random, referee, planner = np.random.default_rng(0), shared_files.referee(), ep.Planner(shared_files.load())
    scene, names = cluttered(referee, random), planner.robot.joint_names
    q = random.uniform(referee.model.lowerPositionLimit, referee.model.upperPositionLimit, (1000, len(names)))
    touching = np.array([referee.contact(dict(zip(names, row, strict=True))) is not None for row in q])
    result = planner.check(q, scene)
    assert 100 < touching.sum() < 900
    assert not (result.valid & touching).any()
    assert (~result.valid & ~touching).sum() <= 10  # coal sees no thing that lies wholly inside a mesh
    assert ((result.clearance >= 1e-6) == result.valid).all()


def test_the_nearest_pair_and_its_distance_are_coals(demo_robot, demo_referee):
    random, planner, judge = np.random.default_rng(1), ep.Planner(demo_robot), demo_referee
    scene, q = cluttered(judge, random), random.uniform(-2.5, 2.5, (100, 6))
    result, owners = (
        planner.check(q, scene),
        [judge.model.frames[g.parentFrame].name for g in judge.links.geometryObjects],
    )
    owners += [item.name for item in judge.world.geometryObjects[len(owners) :]]
    pairs = [{owners[pair.first], owners[pair.second]} for pair in judge.world.collisionPairs]
    for row, clearance, pair in zip(q, result.clearance, result.pair, strict=True):
        pin.computeDistances(judge.model, judge.data, judge.world, judge.world_data, row)
        distances = np.maximum([found.min_distance for found in judge.world_data.distanceResults], 0.0)
        assert distances.min() * 0.998 - 1e-5 <= clearance <= distances.min() + 1e-6
        assert distances[[names == set(pair) for names in pairs]].min() <= distances.min() * 1.002 + 1e-5


def test_every_form_of_the_states_gives_the_same(demo_robot):
    planner, q, scene = ep.Planner(demo_robot), np.random.default_rng(2).uniform(-3.3, 3.3, (20, 6)), ep.Scene()
    named, whole = [dict(zip(DEMO_JOINTS, row, strict=True)) for row in q], planner.check(q)
    expected = list(zip(whole.valid, whole.clearance, whole.pair, whole.limit, strict=True))
    for single in ([planner.check(state) for state in named], [planner.check(row) for row in q]):
        assert [(bool(one), one.clearance, one.pair, one.limit) for one in single] == expected
    for many in (planner.check(named), planner.check(q[:, ::-1], joints=DEMO_JOINTS[::-1])):
        many = pickle.loads(pickle.dumps(many))
        assert list(zip(many.valid, many.clearance, many.pair, many.limit, strict=True)) == expected
    scene.joint_positions |= named[0]
    assert planner.check(q[:1, 2:3], scene, joints=["elbow"]).clearance.tolist() == [expected[0][1]]
    assert planner.check(q[:0]).valid.shape == planner.check([]).clearance.shape == (0,)


def test_limits_padding_and_forbidden_configurations():
    planner, scene = ep.Planner(tiny.gantry()), ep.Scene()
    assert (planner.check([0, 0]).clearance, planner.check([0, 0]).pair) == (math.inf, None)
    scene.add("near", ep.Box(0.1, 0.1, 0.1), ep.Pose((0.12, 0, 0)))
    scene.add("padded", ep.Box(0.1, 0.1, 0.1), ep.Pose((0, 0, 0.2)), padding=0.05)
    scene.forbid("corner", {"x": -2.0, "z": -2.0}, 0.1)
    result = planner.check([[0, 0], [0, 0.06], [-3.5, 3.1], [-2, -1.95]], scene)
    assert result.valid.tolist() == [True, False, False, False]
    assert result.clearance[:2] == pytest.approx(0.02, rel=1e-3)
    assert result.pair[:2] == [("tool", "near"), ("tool", "padded")]
    assert result.limit == [None, None, ("x", -3.5, -3.0), None]
    assert result.forbidden == [None, None, None, "corner"]


def test_loads_allowed_pairs_and_obstacles_in_a_moving_frame():
    planner, scene = ep.Planner(tiny.gantry()), ep.Scene()
    scene.add("shelf", ep.Box(0.1, 0.1, 0.1), ep.Pose((0, 0, 1)), frame="slide")
    assert planner.check([[0, 1], [2, 1], [2, 0.7]], scene).valid.tolist() == [False, False, True]
    scene.attach("part", "tool", ep.Sphere(0.05), ep.Pose((0, 0, 0.25)))
    before = planner.check([2, 0.7], scene)
    scene.allow("part", "shelf")
    assert (before.valid, before.pair, planner.check([2, 0.7], scene).valid) == (False, ("part", "shelf"), True)


def test_a_link_inside_a_mesh_is_not_valid():
    planner, scene = ep.Planner(tiny.gantry()), ep.Scene()
    scene.add("tent", ep.Mesh(2 * np.eye(4, 3), [[0, 1, 2], [3, 1, 0], [3, 2, 1], [3, 0, 2]]), ep.Pose((0, -0.4, 0)))
    result = planner.check([[0.4, 0.4], [-0.4, 0.4]], scene)
    assert (result.valid.tolist(), result.clearance[0]) == ([False, True], 0.0)


@pytest.mark.parametrize(
    ("positions", "joints", "cause"),
    [
        ({"x": 0.0}, None, r"no position is given for \['z'\]"),
        ([[0.0]], ["x"], r"no position is given for \['z'\]"),
        ([[0, 0], [0, math.nan]], None, "row 1 of the states"),
        (np.zeros((4, 3)), None, r"the shape \(4, 3\)"),
        ([[0, 0], [0]], None, "not rows of numbers"),
        ([0, 0], ["x", "x"], "named once"),
        ([0, 0], ["x", "y"], "'y' is not one of the moving joints"),
    ],
)
def test_malformed_states_are_refused(positions, joints, cause):
    with pytest.raises(ep.InputError, match=cause):
        ep.Planner(tiny.gantry()).check(positions, joints=joints)
