"""Faults that users have met in other planners, each as an input with its right result."""

import gc

import numpy as np
import pytest
import yaml
from arms import DEMO_JOINTS, obstacle, points, request_message, scene_message
from bench import PATIENT, Bench
from made_robots import Builder, collision
from random_problems import free_posture, random_problem
from referee import controller_spline, read_yaml

import ep_planner as ep
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message
from ep_planner.planning.problem.problem import Problem
from ep_planner.reduction import minimiser

START, GOAL = [-1, 0.5, 1.4, -0.33, -1.57, 0], [1, 0.5, 1.4, -0.33, -1.57, 0]
SWEEP = request_message(DEMO_JOINTS, START, GOAL, allowed_planning_time=PATIENT)
POST = scene_message(obstacle("post", "box", (0.1, 0.1, 0.5), (0.65, 0, 0.25)))


@pytest.fixture(scope="module")
def demo(demo_files):
    return Bench(demo_files)


def one_joint(folder, kind, rates=(2, 5, 100)):
    robot = Builder()
    bar = collision('<box size="0.3 0.02 0.02"/>', (0.2, 0, 0))
    robot.add("turn", kind, "base", bar, (0, 0, 0), span=(-3.1, 3.1), rates=rates)
    return Bench(robot.write(folder / "one_joint"))


def at_1_khz(trajectory, order=0):
    return controller_spline(*points(trajectory)[1:])(np.arange(0, trajectory.duration, 1e-3), order)


def same_bits(first, second):
    return all(np.array_equal(x, y) for x, y in zip(points(first), points(second), strict=True))


@pytest.mark.parametrize(("kind", "travel"), [("continuous", 2 * np.pi - 2 * 2.967), ("revolute", 2 * 2.967)])
def test_only_a_continuous_joint_wraps(kind, travel, tmp_path):
    trajectory = one_joint(tmp_path, kind).plan(request_message(["turn"], [2.967], [-2.967]))
    assert np.abs(np.diff(trajectory.positions[:, 0])).sum() == pytest.approx(travel, abs=1e-3)


def test_a_continuous_joint_goes_the_long_way_round_an_obstacle(tmp_path):
    post = scene_message(obstacle("post", "cylinder", (1, 0.02), (-0.2, 0, 0)))
    trajectory = one_joint(tmp_path, "continuous").plan(request_message(["turn"], [2.6], [-2.6]), post)
    assert trajectory.positions[-1, 0] == pytest.approx(-2.6)


def test_a_wound_up_joint_is_not_unwound(tmp_path):
    trajectory = one_joint(tmp_path, "continuous").plan(request_message(["turn"], [20 * np.pi], [0.5]))
    assert trajectory.positions[-1, 0] == pytest.approx(20 * np.pi + 0.5)


@pytest.mark.parametrize("ends", [(0, 1), (1, 0)])
def test_a_low_acceleration_limit_holds_between_the_points(ends, tmp_path):
    trajectory = one_joint(tmp_path, "revolute", (2, 0.2, 100)).plan(request_message(["turn"], ends[:1], ends[1:]))
    assert 0.19 < np.abs(at_1_khz(trajectory, 2)).max() <= 0.2 * (1 + 1e-9)


def test_a_low_jerk_limit_holds_on_the_panda(panda_files, tmp_path):
    limits = read_yaml(panda_files.limits)
    limits["joint_limits"]["panda_joint2"]["max_jerk"] = 100.0
    (tmp_path / "limits.yaml").write_text(yaml.safe_dump(limits))
    bench = Bench(panda_files._replace(limits=tmp_path / "limits.yaml"))
    start = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785])
    trajectory = bench.plan(request_message(bench.referee.indices, start, start + np.eye(7)[1]))
    assert not trajectory.accelerations[[0, -1]].any()
    assert np.abs(np.diff(at_1_khz(trajectory, 2)[:, 1])).max() <= 100 * 1e-3 * (1 + 1e-6)


def test_every_motion_ends_at_exact_rest(demo):
    rng = np.random.default_rng(0)
    demo.referee.set_scene({})
    for _ in range(100):
        start, goal = (free_posture(demo.referee, DEMO_JOINTS, rng) for _ in range(2))
        request = request_message(DEMO_JOINTS, start, goal, allowed_planning_time=PATIENT)
        trajectory = demo.planner.plan(request_from_message(request))
        assert np.array_equal(trajectory.positions[[0, -1]], [start, goal])
        assert not trajectory.velocities[-1].any()
        assert not trajectory.accelerations[-1].any()


def test_an_obstacle_that_is_replaced_or_removed_leaves_no_trace(demo):
    scene, request, where = ep.Scene(), request_from_message(SWEEP), (0.75, 0, 0.05)
    scene.add("part", ep.Box(0.02, 0.02, 0.02), ep.Pose(where))
    direct = demo.planner.plan(request, scene)
    scene.add("part", ep.Box(0.4, 0.4, 0.6), ep.Pose(where))
    detour = demo.planner.plan(request, scene)
    scene.remove("part")
    demo.check(detour, SWEEP, scene_message(obstacle("part", "box", (0.4, 0.4, 0.6), where)))
    assert "part" in demo.referee.judge(SWEEP, *points(direct)).faults[0]
    assert same_bits(demo.planner.plan(request, scene), direct)


def test_a_start_in_contact_is_refused_by_name_unless_the_contact_is_allowed(demo):
    collar = scene_message(obstacle("collar", "box", (0.1, 0.1, 0.1), (0, 0, 0.12)))
    with pytest.raises(ep.PlanningError, match=r"shoulder.*collar|collar.*shoulder") as refusal:
        demo.plan(SWEEP, collar)
    assert refusal.value.code is ep.ErrorCode.START_IN_COLLISION
    names = ["collar", "shoulder", "upper_arm"]
    rows = [[(i == 0) != (j == 0) for j in range(3)] for i in range(3)]
    demo.plan(SWEEP, collar | {"allowed_collision_matrix": {"entry_names": names, "entry_values": rows}})


def test_scaling_factors_are_kept(demo):
    scaled = SWEEP | {"max_velocity_scaling_factor": 0.2, "max_acceleration_scaling_factor": 0.1}
    assert demo.plan(scaled, POST).duration > 2 / (0.2 * 3.0)


def test_a_goal_equal_to_the_start_moves_nothing(demo):
    assert (demo.plan(request_message(DEMO_JOINTS, START, START)).positions == START).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_moving_start_is_continued(demo, seed):
    velocity = np.random.default_rng(seed).uniform(-1.5, 1.5, 6)
    trajectory = demo.plan(request_message(DEMO_JOINTS, START, GOAL, velocity), POST)
    assert np.array_equal(trajectory.velocities[0], velocity)


def test_a_moving_start_can_return_to_where_it_is(demo):
    assert demo.plan(request_message(DEMO_JOINTS, START, START, [1, 0, 0, 0, 0, 0])).duration > 1 / 6


def test_the_same_bits_whatever_an_earlier_descent_left_in_its_arrays(demo, monkeypatch):
    request, scene, spares = request_from_message(SWEEP), scene_from_message(POST), {}
    monkeypatch.setattr(minimiser, "_spare_arrays", lambda _, sizes: spares.setdefault(sizes, []))
    first = demo.planner.plan(request, scene)
    kept = [arrays for spare in spares.values() for arrays in spare]
    for *groups, step in kept:
        for array in (step, *(array for group in groups for array in group)):
            array.fill(np.nan)
    assert kept and same_bits(demo.planner.plan(request, scene), first)


def test_a_plan_leaves_nothing_for_the_garbage_collector(demo):
    request, scene = request_from_message(SWEEP), scene_from_message(POST)
    demo.planner.plan(request, scene)
    gc.collect()
    gc.disable()
    try:
        # isinstance would raise on a dead weak proxy that another test has left.
        before = sum(issubclass(type(item), Problem) for item in gc.get_objects())
        demo.planner.plan(request, scene)
        assert sum(issubclass(type(item), Problem) for item in gc.get_objects()) == before
    finally:
        gc.enable()


def test_the_same_bits_whatever_was_planned_before(demo, demo_files):
    request, scene = request_from_message(SWEEP), scene_from_message(POST)
    first = ep.Planner(demo_files.load()).plan(request, scene)
    others = [random_problem(demo.referee, DEMO_JOINTS, np.random.default_rng(seed)) for seed in range(4)]
    requests = [request_from_message(other) for _, other in others] + [request] * 4
    scenes = [scene_from_message(other) for other, _ in others] + [scene] * 4
    threaded = demo.planner.plan_many(requests, scenes, threads=2)[4:]
    assert all(same_bits(again, first) for again in [*threaded, demo.planner.plan(request, scene)])
