"""Braking on planned trajectories, judged on the referee's own quintics."""

import numpy as np
import pytest
import ruckig
from arms import DEMO_JOINTS, points
from referee import RATES, controller_spline, controller_ticks
from scipy.spatial import KDTree

import ep_planner as ep
from ep_planner.trajectory.braking import brake
from ep_planner.trajectory.splicing import remainder

START = np.array([-1.0, 0.5, 1.4, -0.33, -1.57, 0.0])


def planned(robot, seed, scale):
    goal = START + np.random.default_rng(seed).uniform(-1, 1, 6) * (4.0, 0.5, 0.5, 0.5, 0.5, 3.0)
    start, goal = (dict(zip(DEMO_JOINTS, q.tolist(), strict=True)) for q in (START, goal))
    request = ep.Request(start, ep.JointGoal(goal), velocity_scale=scale, acceleration_scale=scale)
    return ep.Planner(robot, options=ep.Options(time_limit=30.0)).plan(request)


def shortest_stops(velocities, accelerations, limits):
    """How far each joint goes if it stops as soon as it can, heedless of the path."""
    given, stop = ruckig.InputParameter(6), ruckig.Trajectory(6)
    given.control_interface, given.synchronization = ruckig.ControlInterface.Velocity, ruckig.Synchronization.No
    given.current_velocity, given.current_acceleration = velocities.tolist(), accelerations.tolist()
    given.max_velocity, given.max_acceleration, given.max_jerk = limits.tolist()
    ruckig.Ruckig(6).calculate(given, stop)
    return np.array(stop.at_time(stop.duration)[0])


@pytest.fixture
def limits(demo_referee):
    return np.array([demo_referee.rate_limits(DEMO_JOINTS, rate) for rate in RATES])


@pytest.mark.parametrize("scale", [0.1, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_braking_joins_smoothly_keeps_the_limits_and_stays_on_the_path(demo_robot, limits, seed, scale):
    trajectory = planned(demo_robot, seed, scale)
    old = controller_spline(*points(trajectory)[1:])
    path = KDTree(old(np.linspace(0.0, trajectory.duration, 400_000)))
    braked = 0
    for switch in (*np.linspace(0.05, trajectory.duration, 12), *(trajectory.times[3] + np.array([-1e-4, 0, 1e-4]))):
        if braking := brake(trajectory, switch - 0.1, switch, limits):
            offset, stop, _ = braking
            new, ticks = controller_ticks(*points(stop)[1:])
            before = np.linspace(max(switch - 0.1, 0.0), switch, 20)
            assert offset <= before[0] and stop.times[0] == 0
            for order in range(3):
                np.testing.assert_allclose(new(before - offset, order), old(before, order), atol=1e-6)
                assert (np.abs(new(ticks, order + 1)) <= limits[order] * (1 + 1e-6)).all()
            assert not stop.velocities[-1].any() and not stop.accelerations[-1].any()
            assert path.query(new(ticks))[0].max() < 2e-5
            assert path.query(stop.positions[-1])[1] < path.n - 1
            braked += 1
        elif switch < trajectory.duration:  # the rest must be a stop already, for some joint
            left = trajectory.positions[-1] - old(switch)
            assert (shortest_stops(old(switch, 1), old(switch, 2), limits) / left).max() > 0.9
    assert scale == 1 or braked >= 13


def test_a_stop_from_full_speed_is_as_quick_as_the_limits_allow(demo_robot, limits):
    trajectory = planned(demo_robot, 4, 1.0)
    middle, (velocity, acceleration, jerk) = trajectory.duration / 2, limits[:, 0]
    assert abs(trajectory.sample(middle)[1][0]) == pytest.approx(velocity, rel=0.02)
    offset, stop, _ = brake(trajectory, middle, middle, limits)
    assert offset + stop.duration - middle == pytest.approx(velocity / acceleration + acceleration / jerk, rel=0.03)


def test_there_is_nothing_to_brake_at_the_end(demo_robot, limits):
    trajectory = planned(demo_robot, 0, 1.0)
    assert brake(trajectory, trajectory.duration, trajectory.duration + 1, limits) is None


def test_the_remainder_is_the_same_curve(demo_robot):
    trajectory = planned(demo_robot, 1, 1.0)
    for time in (0.0, 0.3, trajectory.times[3] - 1e-9, trajectory.times[3], trajectory.duration + 1):
        rest = remainder(trajectory, time)
        skipped = trajectory.duration - rest.duration
        assert min(time, trajectory.duration) - 0.011 <= skipped <= time + 1e-9
        ticks = np.linspace(0.0, rest.duration, 50)
        np.testing.assert_allclose(rest.sample(ticks), trajectory.sample(ticks + skipped), atol=1e-7)
