"""The waypoints that MoveIt gets: on the proven curve, and close enough for a check of waypoints alone."""

import coal
import numpy as np
import pinocchio as pin
import pytest
from arms import points
from referee import controller_spline

import ep_planner as ep
from ep_planner.formats.robot import parse_robot
from ep_planner.ros.moveit.waypoints import MAX_WAYPOINTS, densify

CORNERS = np.array(np.meshgrid(*[(-0.5, 0.5)] * 3)).reshape(3, -1).T
KINDS = ("revolute", "continuous", "prismatic")


def urdf(*links):
    """A chain. Each link is its joint's type, axis and offset, and then the size of its box, if it has one."""
    text = '<robot name="chain"><link name="link0"/>'
    for i, (kind, axis, offset, size) in enumerate(links, start=1):
        axis, offset = (" ".join(map(str, numbers)) for numbers in (axis, offset))
        box = "" if size is None else f'<geometry><box size="{" ".join(map(str, size))}"/></geometry>'
        text += f'<link name="link{i}">{box and f"<collision>{box}</collision>"}</link>'
        text += f'<joint name="joint{i}" type="{kind}"><parent link="link{i - 1}"/><child link="link{i}"/>'
        text += f'<origin xyz="{offset}"/><axis xyz="{axis}"/>'
        text += '<limit lower="-500" upper="500" velocity="1" effort="1"/></joint>'
    return text + "</robot>"


def rest_to_rest(*positions):
    q = np.array(positions, float).reshape(len(positions), -1)
    return ep.Trajectory([f"joint{i + 1}" for i in range(q.shape[1])], np.arange(len(q)), q, 0 * q, 0 * q, 0.01)


def link_poses(text, link, rows):
    """By Pinocchio."""
    model = pin.buildModelFromXML(text)
    data = model.createData()
    for q in rows:
        pin.framesForwardKinematics(model, data, pin.integrate(model, pin.neutral(model), np.array(q)))
        yield data.oMf[model.getFrameId(link)].copy()


def longest_step(text, link, corners, trajectory, between=4):
    """The furthest that these points move between two waypoints, or twice the furthest that they stray from both."""
    count = len(trajectory.times) - 1
    times = np.interp(np.arange(count * between + 1) / between, np.arange(count + 1), trajectory.times)
    rows = controller_spline(*points(trajectory)[1:])(times)
    path = np.array([corners @ T.rotation.T + T.translation for T in link_poses(text, link, rows)])
    waypoints, on_the_way = path[::between], path[:-1].reshape(count, between, -1, 3)
    before, after = (np.linalg.norm(on_the_way - ends[:, None], axis=3) for ends in (waypoints[:-1], waypoints[1:]))
    return max(after[:, 0].max(), 2 * np.minimum(before, after).max())


@pytest.mark.parametrize("seed", range(5))
def test_a_random_arm_and_its_load_stay_on_the_curve_and_move_a_centimetre_at_most(seed):
    rng = np.random.default_rng(seed)
    axes = np.eye(3)[rng.integers(3, size=3)]
    links = [(rng.choice(KINDS), axis, rng.uniform(-1, 1, 3), rng.uniform(0.02, 0.5, 3)) for axis in axes]
    text, scene, size, where = urdf(*links), ep.Scene(), rng.uniform(0.02, 1.5, 3), rng.uniform(-1, 1, 3)
    scene.attach("load", "link3", ep.Box(*size), ep.Pose(tuple(where)))
    times = np.cumsum([0, *rng.uniform(0.1, 0.8, 3)])
    sparse = ep.Trajectory(["joint1", "joint2", "joint3"], times, *rng.uniform(-0.7, 0.7, (3, 4, 3)), 0.01)
    dense = densify(sparse, parse_robot(text), scene, {})

    for i, link in enumerate(links, start=1):
        assert longest_step(text, f"link{i}", CORNERS * link[3], dense) < 0.0101
    assert longest_step(text, "link3", CORNERS * size + where, dense) < 0.0101
    before, after = (controller_spline(*points(each)[1:]) for each in (sparse, dense))
    instants = np.linspace(0, sparse.duration, 5000)
    for order, tolerance in enumerate((1e-14, 1e-10, 1e-6)):
        assert np.abs(after(instants, order) - before(instants, order)).max() < tolerance
    own = np.isin(dense.times, sparse.times)
    assert all(np.array_equal(a[own], b) for a, b in zip(points(dense)[1:], points(sparse)[1:], strict=True))
    assert (dense.clearance, dense.caveats) == (0.01, ())


def test_no_more_waypoints_are_added_than_the_distance_needs():
    robot = parse_robot(urdf(("prismatic", (1, 0, 0), (0, 0, 0), (0.1,) * 3)))
    assert 300 < len(densify(rest_to_rest(0, 3), robot, ep.Scene(), {}).times) < 400
    for standing in (rest_to_rest(1), rest_to_rest(1, 1)):
        assert np.array_equal(densify(standing, robot, ep.Scene(), {}).times, standing.times)


def test_a_joint_outside_the_trajectory_lengthens_the_arm():
    text = urdf(("revolute", (0, 0, 1), (0, 0, 0), None), ("prismatic", (1, 0, 0), (0, 0, 0), (0.1,) * 3))
    dense = densify(rest_to_rest(0, 1), parse_robot(text), ep.Scene(), {"joint2": 8.0})
    assert 0.009 < 8.05 * np.diff(dense.positions[:, 0]).max() < 0.01


def test_whole_turns_and_a_way_out_and_back_are_not_taken_for_standing_still():
    text = urdf(("continuous", (0, 0, 1), (0, 0, 0), (0.2, 0.02, 0.02)))
    out_and_back = ep.Trajectory(["joint1"], [0, 1], [[0], [0]], [[4], [-4]], [[0], [0]])
    speed = [[16 * np.pi]] * 2
    eight_turns = ep.Trajectory(["joint1"], [0, 1], [[0], [16 * np.pi]], speed, [[0], [0]])
    for sparse in (out_and_back, eight_turns):
        dense = densify(sparse, parse_robot(text), ep.Scene(), {})
        assert longest_step(text, "link1", CORNERS * (0.2, 0.02, 0.02), dense) < 0.0101


@pytest.mark.parametrize("turn_time", np.linspace(0.3, 0.45, 7))
def test_a_waypoint_is_near_the_place_where_the_arm_turns_back(turn_time):
    robot, ends = parse_robot(urdf(("prismatic", (1, 0, 0), (0, 0, 0), (0.1,) * 3))), np.array([[0.0], [1.0]])
    bounce = ep.Trajectory(["joint1"], [0, 1], 8 * (ends - turn_time) ** 2, 16 * (ends - turn_time), [[16], [16]])
    assert densify(bounce, robot, ep.Scene(), {}).positions.min() < 0.005


@pytest.mark.parametrize("askew_mesh", [False, True])
def test_a_sheet_in_the_hand_meets_a_foil_at_a_waypoint_wherever_the_foil_stands(askew_mesh):
    text, scene, size = urdf(("prismatic", (1, 0, 0), (0, 0, 0), None)), ep.Scene(), (0.003, 0.4, 0.6)
    if askew_mesh:
        turn = ep.Pose(quat_xyzw=(0.36, 0.48, 0, 0.8))
        faces = [[0, 1, 3], [0, 3, 2], [4, 7, 5], [4, 6, 7], [0, 5, 1], [0, 4, 5]]
        faces += [[2, 3, 7], [2, 7, 6], [0, 2, 6], [0, 6, 4], [1, 7, 3], [1, 5, 7]]
        scene.attach("sheet", "link1", ep.Mesh(CORNERS * size @ turn.matrix[:3, :3], np.array(faces)), turn)
    else:
        scene.attach("sheet", "link1", ep.Box(*size))
    dense = densify(rest_to_rest(0, 0.3), parse_robot(text), scene, {})
    sheets = [coal.Transform3s(T.rotation, T.translation) for T in link_poses(text, "link1", dense.positions)]
    for x in np.random.default_rng(0).uniform(0, 0.3, 50):
        foil = coal.Box(1e-4, 1, 1), coal.Transform3s(np.array([x, 0, 0]))
        request = coal.CollisionRequest()
        assert any(coal.collide(coal.Box(*size), at, *foil, request, coal.CollisionResult()) for at in sheets)


def test_a_motion_that_needs_too_many_waypoints_says_how_far_apart_they_are():
    robot = parse_robot(urdf(("prismatic", (1, 0, 0), (0, 0, 0), (0.1,) * 3)))
    dense = densify(rest_to_rest(0, 300), robot, ep.Scene(), {})
    (caveat,) = dense.caveats
    assert len(dense.times) <= MAX_WAYPOINTS + 2 and "up to 32 mm apart" in caveat
    assert 0.028 < np.diff(dense.positions[:, 0]).max() < 0.032
