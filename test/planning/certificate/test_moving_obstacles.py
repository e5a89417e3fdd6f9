"""Planning and certifying in space and time, against Pinocchio and coal."""

import math
from dataclasses import replace

import numpy as np
import pytest
from arms import DEMO_JOINTS, obstacle, scene_message
from referee_moving import least_distances
from scipy.spatial.transform import Rotation

import ep_planner as ep
from ep_planner.planning.replanning import plan_replannable

HOME = dict(zip(DEMO_JOINTS, (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0), strict=True))
SWING = ep.Request(HOME, ep.JointGoal({"shoulder_pan": 1.0}), "arm", velocity_scale=0.4, time_limit=30.0)
BAR = (0.3, 0.04, 0.06)


@pytest.fixture(scope="module")
def planner(demo_robot):
    return ep.Planner(demo_robot)


@pytest.fixture(scope="module")
def direct(planner):
    return planner.plan(SWING)


def tool_at(planner, trajectory, time):
    return planner.robot.link_poses(dict(zip(DEMO_JOINTS, trajectory.sample(time)[0], strict=True)))["tool0"][:3, 3]


def bar_scene(position, linear, angular=(0.0, 0.0, 0.0), **growth):
    scene = ep.Scene()
    scene.add("bar", ep.Box(*BAR), ep.Pose(tuple(position)))
    scene.set_twist("bar", linear, angular, **growth)
    return scene


def distances(referee, trajectory, position, linear, angular=(0.0, 0.0, 0.0), step=0.004):
    """The times, and the true distance from the bar at each."""
    times = np.arange(0.0, trajectory.duration, step)
    referee.set_scene(scene_message(obstacle("bar", "box", BAR, (0.0, 0.0, 0.0))))
    turns = Rotation.from_rotvec(np.outer(times, angular)).as_matrix()
    centres = position + np.outer(times, linear)
    return times, least_distances(referee, "bar", DEMO_JOINTS, trajectory.sample(times)[0], centres, turns)


def crossing(planner, direct, seed):
    """A bar that meets the tool on its direct way."""
    random = np.random.default_rng(seed)
    time, linear = random.uniform(0.4, 0.6) * direct.duration, random.normal(size=3)
    linear *= random.uniform(0.2, 0.6) / np.linalg.norm(linear)
    return tool_at(planner, direct, time) - time * linear, linear, random.normal(size=3) * (seed % 2)


@pytest.mark.parametrize("seed", range(8))
def test_a_plan_keeps_its_growing_margin_from_an_obstacle_that_crosses(planner, direct, demo_referee, seed):
    course = crossing(planner, direct, seed)
    assert distances(demo_referee, direct, *course)[1].min() <= 0
    trajectory = planner.plan(SWING, bar_scene(*course, growth=0.05, horizon=0.8))
    times, found = distances(demo_referee, trajectory, *course)
    assert (found >= trajectory.clearance + 0.05 * np.minimum(times, 0.8)).all() and trajectory.clearance >= 0.002
    assert trajectory.duration < 1.5 * direct.duration


@pytest.mark.parametrize("start_speed", [0.0, 0.1])
def test_a_low_cap_on_the_tools_speed_is_kept_while_dodging(planner, demo_referee, start_speed):
    request = replace(SWING, max_tool_speed=0.1, tool_link="tool0", start_velocity={"shoulder_pan": start_speed})
    undisturbed, linear = planner.plan(request), np.array([0.0, 0.0, -0.08])
    position = tool_at(planner, undisturbed, undisturbed.duration / 2) - linear * undisturbed.duration / 2
    trajectory = planner.plan(request, bar_scene(position, linear))
    times = np.linspace(0.0, trajectory.duration, 300)
    tool = np.array([tool_at(planner, trajectory, time) for time in times])
    assert np.linalg.norm(np.diff(tool, axis=0), axis=1).max() / times[1] <= 0.1
    assert distances(demo_referee, trajectory, position, linear, step=0.03)[1].min() >= 0.002
    assert trajectory.duration < 1.5 * undisturbed.duration


def test_the_certificate_agrees_with_coal_on_near_misses(planner, direct, demo_referee):
    random, verdicts = np.random.default_rng(0), []
    for seed in range(30):
        position, *twist = crossing(planner, direct, seed)
        position = position + random.normal(size=3) * 0.15
        times, found = distances(demo_referee, direct, position, *twist)
        spare = found - 0.002 - 0.03 * times
        try:
            planner.certify(direct, SWING, bar_scene(position, *twist, growth=0.03))
        except ep.PlanningError as error:
            assert spare.min() < 0.003 and "bar" in error.pair
            assert (spare[times < (error.time or 0.0)] > 0).all()
            verdicts.append(False)
        else:
            assert spare.min() > 0
            verdicts.append(True)
    assert 5 < sum(verdicts) < 25


def test_a_bullet_between_two_points_of_the_trajectory_is_seen(planner, direct):
    time = direct.times[7:9].mean()
    scene = ep.Scene()
    scene.add("bullet", ep.Sphere(0.002), ep.Pose(tuple(tool_at(planner, direct, time) - (0, 0, 100 * time))))
    scene.set_twist("bullet", (0, 0, 100))
    with pytest.raises(ep.PlanningError, match="moving obstacle 'bullet'") as refusal:
        planner.certify(direct, SWING, scene)
    assert refusal.value.code is ep.ErrorCode.PATH_BLOCKED and refusal.value.time == pytest.approx(time, abs=0.005)


def test_the_wait_for_a_late_first_point_is_proven_too(planner, direct):
    late = ep.Trajectory(DEMO_JOINTS, direct.times + 4.0, direct.positions, direct.velocities, direct.accelerations)
    above = tool_at(planner, direct, 0.0) + np.array([0, 0, 2.0])
    assert planner.certify(late, SWING, bar_scene(above, (0, 0, 1.0))) > 0
    with pytest.raises(ep.PlanningError, match="moving obstacle 'bar'") as refusal:
        planner.certify(late, SWING, bar_scene(above, (0, 0, -1.0)))
    assert 1.0 < refusal.value.time < 2.0


@pytest.mark.parametrize("tip", [ep.Sphere(0.01), ep.Cone(0.01, 0.02), ep.PointCloud(np.zeros((1, 3)))])
def test_the_tip_of_a_quick_rotor_is_seen(planner, direct, tip):
    """Its origin stands still, 3 m above the tool's way. Half a turn brings the tip down to the tool."""
    time, scene = direct.duration / 2, ep.Scene()
    hub = tool_at(planner, direct, time) + np.array([0, 0, 3.0])
    scene.add("rotor", [ep.Solid(tip, ep.Pose((0, 0, 3.0)))], ep.Pose(tuple(hub)))
    scene.set_twist("rotor", (0, 0, 0), (math.pi / time, 0, 0))
    with pytest.raises(ep.PlanningError, match="moving obstacle 'rotor'") as refusal:
        planner.certify(direct, SWING, scene)
    assert refusal.value.time == pytest.approx(time, abs=0.1)


def test_an_obstacle_that_leaves_the_goal_in_time_is_no_hindrance_and_a_late_one_is_waited_for(planner, direct):
    goal = tool_at(planner, direct, direct.duration)
    assert planner.plan(SWING, bar_scene(goal, (0, 0, -1.0))).duration < 1.1 * direct.duration
    late = planner.plan(SWING, bar_scene(goal + np.array([0, 0, 0.2 * direct.duration]), (0, 0, -0.2)))
    assert late.duration > 1.1 * direct.duration


def test_an_obstacle_that_dawdles_at_the_goal_is_named(planner, direct):
    with pytest.raises(ep.PlanningError, match="'bar'") as refusal:
        planner.plan(SWING, bar_scene(tool_at(planner, direct, direct.duration), (0, 0, 1e-4)))
    assert refusal.value.code is ep.ErrorCode.PATH_BLOCKED and refusal.value.positions.keys() == HOME.keys()


def test_a_twist_is_along_the_axes_of_the_obstacles_frame(planner, direct):
    position, linear, _ = crossing(planner, direct, 0)
    turned = ep.Pose((0.3, 0.2, 0.1), tuple(Rotation.from_rotvec([1.0, -2.0, 0.5]).as_quat()))
    scene = ep.Scene()
    scene.frames["camera"] = turned
    in_camera = ep.Pose.from_matrix(np.linalg.inv(turned.matrix) @ ep.Pose(tuple(position)).matrix)
    scene.add("bar", ep.Box(*BAR), in_camera, frame="camera")
    scene.set_twist("bar", linear @ turned.matrix[:3, :3])
    times = []
    for each in (scene, bar_scene(position, linear)):
        with pytest.raises(ep.PlanningError) as refusal:
            planner.certify(direct, SWING, each)
        times.append(refusal.value.time)
    assert times[0] == pytest.approx(times[1], abs=1e-3)


def test_a_route_is_proven_against_what_moves(planner, demo_referee):
    request = ep.Request(HOME, SWING.goals, "arm", via=[ep.JointGoal({"shoulder_pan": 0.0})], time_limit=30.0)
    route = planner.plan(request)
    position, linear, _ = crossing(planner, route, 0)
    with pytest.raises(ep.PlanningError, match="moving obstacle"):
        planner.certify(route, request, bar_scene(position, linear))
    assert (
        distances(demo_referee, planner.plan(request, bar_scene(position, linear)), position, linear)[1].min() >= 0.002
    )
    assert planner.plan(request, bar_scene(position + 5.0, linear)).duration == pytest.approx(route.duration, rel=1e-3)


def test_a_move_keeps_the_twist_and_adding_again_drops_it(planner, direct):
    position, linear, _ = crossing(planner, direct, 0)
    scene = bar_scene((9.0, 9.0, 9.0), 10 * linear)
    scene.move("bar", ep.Pose(tuple(position - 9 * linear * 0.5 * direct.duration)))
    assert "bar" in scene.obstacle_motions
    scene.add("bar", ep.Box(*BAR), scene.pose_of("bar"))
    assert planner.certify(direct, SWING, scene) == pytest.approx(direct.clearance)


def test_an_obstacles_own_padding_is_kept(planner, direct, demo_referee):
    position = tool_at(planner, direct, direct.duration / 2)
    scene = ep.Scene()
    scene.add("bar", ep.Box(*BAR), ep.Pose(tuple(position)), padding=0.08)
    assert distances(demo_referee, planner.plan(SWING, scene), position, np.zeros(3))[1].min() >= 0.082


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("linear", bad) for bad in ((0, math.nan, 0), (0, 1), [[0, 1], [1]], None)),
        ("angular", (0, 0, math.inf)),
        *(("growth", bad) for bad in (-1.0, math.nan, math.inf, "1")),
        *(("horizon", bad) for bad in (-1.0, math.nan, None)),
    ],
)
def test_a_bad_twist_is_refused(name, value):
    with pytest.raises(ep.InputError, match=name):
        bar_scene((1, 1, 1), **{"linear": (0, 0, 1), name: value})


def test_a_request_anchored_a_little_past_a_limit_can_be_planned_again(planner):
    upper = planner.robot.limits["wrist_2"].upper
    request = replace(SWING, start=HOME | {"wrist_2": upper + 0.003})
    anchored = plan_replannable(planner, request, ep.Scene(), None, None, rounds=1).request
    assert planner.plan(anchored).positions[-1, 4] == upper
