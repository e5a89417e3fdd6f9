"""Via points: passed exactly, with no loss of time, under every other demand. Judged with Pinocchio and coal."""

import math
from dataclasses import replace

import numpy as np
import pytest
from arms import DEMO_JOINTS, obstacle, points, request_message, scene_message
from referee_moving import least_distances
from referee_tool import ToolPath, excess, link_poses
from referee_torque import TorqueReferee
from tiny_robots import CUBE, joint, link, path_of, robot

import ep_planner as ep
from ep_planner.formats.scene import scene_from_message

HOME = np.array([-1.0, 0.5, 1.4, -0.33, -1.57, 0.0])
AWAY = np.array([1.0, 0.3, 1.2, 0.2, -1.0, 0.8])
WALL = scene_message(obstacle("wall", "box", (0.5, 0.04, 0.5), (0.6, 0.1, 0.2)))
PATIENT = ep.Options(time_limit=60.0)


def named(q):
    return dict(zip(DEMO_JOINTS, map(float, q), strict=True))


def route(path, **fields):
    goals = [ep.JointGoal(named(q)) for q in path[1:]]
    return ep.Request(named(path[0]), goals[-1], "arm", via=goals[:-1], **fields)


def at_via_points(trajectory):
    return trajectory.sample([end for _, end in trajectory.segments[:-1]])[0]


def zigzag(seed, count=3, size=0.5):
    return (
        HOME + np.cumsum([np.zeros(6), *np.random.default_rng(seed).uniform(-size, size, (count + 1, 6))], axis=0) / 2
    )


def judge(referee, trajectory, scene=None, velocity=()):
    referee.set_scene(scene or {})
    request = request_message(DEMO_JOINTS, trajectory.positions[0], trajectory.positions[-1], velocity)
    assert not referee.judge(request, *points(trajectory)).faults


@pytest.fixture(scope="module")
def planner(demo_robot):
    return ep.Planner(demo_robot, PATIENT)


@pytest.mark.parametrize("as_poses", [False, True])
@pytest.mark.parametrize("count", [1, 5, 40, 200])
def test_via_points_on_a_planned_motion_hardly_lengthen_it(planner, demo_referee, count, as_poses):
    request, scene = route([HOME, AWAY]), scene_from_message(WALL)
    direct = planner.plan(request, scene)
    passed = direct.sample(np.sort(np.random.default_rng(count).uniform(0, direct.duration, count)))[0]
    poses = link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, passed)
    via = (
        [ep.PoseGoal("tool0", ep.Pose.from_matrix(T)) for T in poses] if as_poses else route([HOME, *passed, AWAY]).via
    )
    trajectory = planner.plan(replace(request, via=via), scene)
    assert trajectory.duration <= 1.05 * direct.duration
    assert np.abs(at_via_points(trajectory) - passed).max() < (1e-2 if as_poses else 1e-5)
    if as_poses:
        reached = link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, at_via_points(trajectory))
        assert all(excess(goal, T[None])[0] <= 0 for goal, T in zip(via, reached, strict=True))
    judge(demo_referee, trajectory, WALL)


@pytest.mark.parametrize("count", [3, 30])
def test_so_do_poses_of_a_redundant_arm(planner, demo_referee, count):
    request = route([HOME, AWAY])
    direct = planner.plan(request)
    passed = direct.sample(np.linspace(0, direct.duration, count + 2)[1:-1])[0]
    poses = link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, passed)
    via = [ep.PoseGoal("tool0", ep.Pose.from_matrix(T), orientation_tolerance=math.inf) for T in poses]
    trajectory = planner.plan(replace(request, via=via))
    reached = link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, at_via_points(trajectory))
    assert np.abs(reached[:, :3, 3] - poses[:, :3, 3]).max() <= 1e-4
    assert trajectory.duration <= 1.05 * direct.duration


@pytest.mark.parametrize("seed", range(25))
def test_no_route_is_slower_than_stopping_at_each_point(planner, seed):
    path = zigzag(seed, 1 + seed % 5, 10.0 ** -(seed % 3))
    trajectory = planner.plan(route(path))
    assert trajectory.duration <= sum(planner.plan(route(path[i : i + 2])).duration for i in range(len(path) - 1))
    assert np.abs(at_via_points(trajectory) - path[1:-1]).max() < 1e-7
    assert not trajectory.report.fallbacks


def test_the_segments_tile_the_trajectory_and_the_goal_is_named(planner):
    path = zigzag(0)
    request = route(path)
    trajectory = planner.plan(replace(request, goals=[ep.JointGoal({"elbow": 99.0}), request.goals]))
    begins, ends = np.array(trajectory.segments).T
    assert trajectory.goal_index == 1 and len(ends) == len(path) - 1
    assert begins.tolist() == [0.0, *ends[:-1]] and ends[-1] == trajectory.duration and (ends > begins).all()
    plain = planner.plan(route([HOME, AWAY]))
    assert (plain.goal_index, plain.segments) == (0, ((0.0, plain.duration),))


@pytest.mark.parametrize(
    "path",
    [
        [HOME, HOME, AWAY, AWAY],
        [HOME, AWAY, AWAY, AWAY + 1e-9, HOME],
        [HOME, HOME, HOME],
        [HOME, HOME + 1e-7, HOME],
        [HOME, AWAY, HOME, AWAY],
    ],
)
def test_repeated_points_and_reversals_are_ordinary(planner, demo_referee, path):
    trajectory = planner.plan(route(path))
    assert np.abs(at_via_points(trajectory) - path[1:-1]).max() < 1e-6
    judge(demo_referee, trajectory)


@pytest.mark.parametrize("inset", [0.0, 1e-7, 1e-4, 5e-3])
def test_via_points_on_a_joints_limit(inset):
    along = joint("x", "prismatic", "base", "sled", span=(0, 1))
    down = joint("z", "prismatic", "sled", "tool", "0 0 -1", span=(0, 0.4))
    planner = ep.Planner(robot(link("base"), link("sled"), link("tool", CUBE), along, down), PATIENT)
    path = [(0.1, 0.3), (0.1, inset), (0.5, inset), (0.8, inset), (1 - inset, 0.3)]
    start, *goals = (dict(zip("xz", q, strict=True)) for q in path)
    goals = [ep.JointGoal(goal) for goal in goals]
    trajectory = planner.plan(ep.Request(start, goals[-1], via=goals[:-1]))
    assert np.abs(at_via_points(trajectory) - path[1:-1]).max() < 1e-6
    assert path_of(trajectory, 5000)[:, 1].min() >= -1e-9
    assert not trajectory.report.fallbacks


@pytest.mark.parametrize("power", [4, 6, 8])
def test_via_points_that_creep_off_a_limit_do_not_stop_the_arm(power):
    along = joint("x", "prismatic", "base", "sled", span=(0, 1))
    down = joint("z", "prismatic", "sled", "tool", "0 0 -1", span=(0, 0.4))
    planner = ep.Planner(robot(link("base"), link("sled"), link("tool", CUBE), along, down), PATIENT)
    start, *goals = ({"x": x, "z": 0.05 * x**power} for x in np.linspace(0, 0.9, 150))
    goals = [ep.JointGoal(goal) for goal in goals]
    trajectory = planner.plan(ep.Request(start, goals[-1], via=goals[:-1]))
    assert trajectory.duration <= 1.05 * planner.plan(ep.Request(start, goals[-1])).duration


def test_a_route_from_a_moving_start(planner, demo_referee):
    path, velocity = zigzag(1), np.array([0.8, -0.5, 0.3, 0.0, 1.0, -1.0])
    trajectory = planner.plan(route(path, start_velocity=named(velocity)))
    assert np.abs(at_via_points(trajectory) - path[1:-1]).max() < 1e-7 and not trajectory.report.fallbacks
    judge(demo_referee, trajectory, velocity=velocity)


@pytest.mark.parametrize("start_speed", [0.0, 0.1])
def test_a_route_keeps_near_its_cap_on_the_tools_speed(planner, demo_referee, start_speed):
    request = route(zigzag(2), max_tool_speed=0.1, tool_link="tool0", start_velocity={"shoulder_pan": start_speed})
    trajectory = planner.plan(request)
    tool = ToolPath(demo_referee, {}, *points(trajectory))
    length = np.linalg.norm(np.diff(tool.poses("tool0")[:, :3, 3], axis=0), axis=1).sum()
    assert tool.top_speed("tool0") <= 0.1
    assert trajectory.duration < 1.25 * length / 0.1 + 0.4 and not trajectory.report.fallbacks


def test_a_route_keeps_its_torque_limits(demo_robot, demo_files):
    path, payload = zigzag(3, size=1.0), ep.Inertia(15.0)
    request, referee = (
        route(path, payload=payload, tool_link="tool0"),
        TorqueReferee(demo_files.urdf, ("tool0", 15.0, (0, 0, 0), np.zeros((3, 3)))),
    )
    limits = np.array([demo_robot.limits[name].effort for name in DEMO_JOINTS])
    free, kept = (ep.Planner(demo_robot, replace(PATIENT, torque_limits=on)).plan(request) for on in (False, True))
    assert (np.abs(referee.along(*points(kept))[1]) <= limits).all()
    assert (np.abs(referee.along(*points(free))[1]) > limits).any()
    assert kept.duration < 1.5 * free.duration and np.abs(at_via_points(kept) - path[1:-1]).max() < 1e-7


@pytest.mark.parametrize("fields", [{}, {"objective": "energy"}, {"start_velocity": {"elbow": 0.4}}])
def test_a_route_of_a_given_duration(planner, fields):
    path = zigzag(4)
    trajectory = planner.plan(route(path, duration=4.0, **fields))
    assert trajectory.duration == 4.0 and np.abs(at_via_points(trajectory) - path[1:-1]).max() < 1e-7
    assert not trajectory.report.fallbacks


@pytest.mark.parametrize("ends_straight", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_a_route_is_steered_round_a_moving_obstacle(planner, demo_referee, seed, ends_straight):
    request = route([HOME, HOME - (-0.3, 0.1, 0, 0, 0, 0), AWAY - (0.3, 0, 0, 0, 0, 0), AWAY], velocity_scale=0.4)
    if ends_straight:
        lower = link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, AWAY)[0] - np.eye(4, k=1) * (0, 0, 0, 0.15)
        request = replace(
            request,
            via=[*request.via, request.goals],
            goals=ep.PoseGoal("tool0", ep.Pose.from_matrix(lower), straight=True),
        )
    undisturbed, random = planner.plan(request), np.random.default_rng(seed)
    time = random.uniform(0.4, 0.6) * sum(undisturbed.segments[-1 if ends_straight and seed % 2 else 1])
    linear = random.normal(size=3) * (1, 1, 0)
    linear *= 0.4 / np.linalg.norm(linear)
    position = link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, undisturbed.sample(time)[0])[0, :3, 3] - time * linear
    scene = ep.Scene()
    scene.add("ball", ep.Sphere(0.05), ep.Pose(tuple(position)))
    scene.set_twist("ball", linear)
    with pytest.raises(ep.PlanningError, match="moving obstacle"):
        planner.certify(undisturbed, request, scene)
    trajectory = planner.plan(request, scene)
    times = np.arange(0.0, trajectory.duration, 0.005)
    demo_referee.set_scene(scene_message(obstacle("ball", "sphere", [0.05], (0, 0, 0))))
    centres = position + np.outer(times, linear)
    assert least_distances(demo_referee, "ball", DEMO_JOINTS, trajectory.sample(times)[0], centres).min() >= 0.002
    assert trajectory.duration < 1.6 * undisturbed.duration


def test_via_points_of_a_ball_joint():
    planner = ep.Planner(
        robot(link("base"), link("wand", CUBE, "0 0 0.5"), joint("mount", "floating", "base", "wand")), PATIENT
    )
    random = np.random.default_rng(0)
    turns = np.array([0, 0, 0, 1.0]) + 0.3 * random.normal(size=(5, 4))
    path = np.hstack([0.3 * random.normal(size=(5, 3)), turns / np.linalg.norm(turns, axis=1, keepdims=True)])
    goals = [ep.JointGoal({"mount": q}) for q in path[1:]]
    trajectory = planner.plan(ep.Request({"mount": path[0]}, goals[-1], via=goals[:-1]))
    assert np.abs(at_via_points(trajectory) - path[1:-1]).max() < 1e-6 and not trajectory.report.fallbacks
