"""Estimating how obstacles move from their poses alone."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ep_planner as ep
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.execution.world.obstacle import ReportedObstacle, sphere_array
from ep_planner.execution.world.scene_monitor import SceneMonitor

PERIOD, NOISE = 1 / 30, 0.005
BAR = (ep.Solid(ep.Box(0.6, 0.05, 0.05)),)


@pytest.fixture
def scene_monitor(demo_robot):
    scene_monitor = SceneMonitor({})
    scene_monitor.set_robot(demo_robot, ExecutionSettings(perception_error=3 * NOISE))
    return scene_monitor


def show(scene_monitor, frame, position, turn=(0.0, 0.0, 0.0), solids=BAR, **fields):
    pose = ep.Pose(tuple(position), tuple(Rotation.from_rotvec(turn).as_quat()))
    scene_monitor.put("bar", ReportedObstacle(solids, pose=pose, stamp=frame * PERIOD, **fields))
    scene_monitor.expire(frame * PERIOD)
    return scene_monitor.forecasts.get("bar")


@pytest.mark.parametrize("seed", range(5))
def test_a_steady_twist_is_found_through_noise_and_the_margin_covers_the_error(scene_monitor, seed):
    random = np.random.default_rng(seed)
    linear, angular = random.uniform(0.1, 0.3, 3) * random.choice([-1, 1], 3), random.uniform(-6, 6, 3)
    for frame in range(40):
        time = frame * PERIOD
        forecast = show(scene_monitor, frame, linear * time + random.normal(0, NOISE, 3), angular * time)
    np.testing.assert_allclose(forecast.motion.linear, linear, atol=0.05)
    np.testing.assert_allclose(forecast.motion.angular, angular, atol=1e-6)
    (predicted,) = forecast.solids_at(time + 0.4)
    assert np.linalg.norm(predicted.pose.position - linear * (time + 0.4)) < forecast.margin_at(time + 0.4)
    assert (
        Rotation.from_quat(predicted.pose.quat_xyzw) * Rotation.from_rotvec(-angular * (time + 0.4))
    ).magnitude() < 1e-5


@pytest.mark.parametrize("noise", [NOISE, 4 * NOISE])
def test_noise_alone_is_seldom_taken_for_motion_even_if_it_is_worse_than_stated(scene_monitor, noise):
    random = np.random.default_rng(0)
    moving = [bool(show(scene_monitor, frame, random.normal(0, noise, 3))) for frame in range(400)]
    assert np.mean(moving[10:]) < 0.03


def test_a_change_of_course_shows_within_a_fifth_of_a_second(scene_monitor):
    random = np.random.default_rng(1)
    for frame in range(37):
        position = (0.4 * min(frame, 30) * PERIOD, 0.4 * max(frame - 30, 0) * PERIOD, 0.0)
        forecast = show(scene_monitor, frame, position + random.normal(0, NOISE, 3))
    np.testing.assert_allclose(forecast.motion.linear, (0.0, 0.4, 0.0), atol=0.15)


def test_an_obstacle_that_is_no_longer_updated_stands_where_it_was_last_seen(scene_monitor):
    for frame in range(10):
        assert bool(show(scene_monitor, frame, (0.02 * frame, 0, 0))) == (frame >= 2)
    revision = scene_monitor.revision
    scene_monitor.expire(2.0)
    assert not scene_monitor.moving and scene_monitor.revision > revision
    assert scene_monitor.scene(2.0).pose_of("bar").position == pytest.approx((0.18, 0, 0))


def test_a_jump_or_a_new_shape_is_not_motion(scene_monitor):
    assert not any(show(scene_monitor, frame, (frame // 3, 0, 0)) for frame in range(9))
    shapes = [(ep.Solid(ep.Sphere(0.1 + 0.01 * frame)),) for frame in range(9)]
    assert not any(show(scene_monitor, 9 + i, (0.02 * i, 0, 0), solids=solids) for i, solids in enumerate(shapes))


def test_a_given_twist_is_used_at_once_and_for_good(scene_monitor):
    show(scene_monitor, 0, (1, 0, 0), twist=(0.0, 0.2, 0.0, 0.0, 0.0, 0.0))
    scene_monitor.expire(10.0)
    assert scene_monitor.scene(10.0).pose_of("bar").position == pytest.approx((1, 2, 0))


def test_spheres_are_followed_by_nearness_in_whatever_order_they_come(scene_monitor):
    random = np.random.default_rng(0)
    starts, velocities = np.array([(1, 0, 0), (1, 0.6, 0), (0, 1, 0)]), np.array([(0, 0.5, 0), (0, -0.4, 0), (0, 0, 0)])
    for frame in range(30):  # the first two pass through each other
        order = random.permutation(3)
        scene_monitor.put("spheres", sphere_array((starts + velocities * frame * PERIOD)[order], 0.1, frame * PERIOD))
    found = sorted(forecast.motion.linear[1] for forecast in scene_monitor.forecasts.values())
    assert found == pytest.approx([-0.4, 0.5])
    assert [solid.pose.position for solid in scene_monitor.scene(1.0).obstacles["spheres"]] == [(0, 1, 0)]
