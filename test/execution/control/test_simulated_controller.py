"""The simulated arm against what joint_trajectory_controller does."""

import math

import numpy as np
import pytest
from referee import controller_spline

from ep_planner.errors import InputError
from ep_planner.execution.control.simulated_controller import SimulatedController, TrajectoryPoint

NAMES = ("a", "b")
REST = (0.0, 0.0)
RAMP = [TrajectoryPoint(0.0, REST), TrajectoryPoint(2.0, (2.0, -4.0))]


@pytest.fixture
def arm():
    return SimulatedController({"a": 0.0, "b": 0.0})


def test_positions_alone_are_joined_by_lines_and_the_end_is_held(arm):
    arm.command(NAMES, RAMP, 0.0, now=10.0)
    np.testing.assert_allclose(arm.state(10.5), [(0.5, -1.0), (1.0, -2.0)])
    np.testing.assert_array_equal(arm.state(13.0), [(2.0, -4.0), REST])


def test_velocities_make_a_cubic(arm):
    arm.command(NAMES, [TrajectoryPoint(0.0, REST, REST), TrajectoryPoint(1.0, (1.0, 1.0), REST, REST)], 0.0, now=10.0)
    assert arm.state(10.25)[0][0] == pytest.approx(3 * 0.25**2 - 2 * 0.25**3)


def test_accelerations_make_the_controllers_quintic(arm):
    times, (q, v, a) = np.array([0.0, 0.4, 1.0, 1.3]), np.random.default_rng(0).normal(size=(3, 4, 2))
    v[-1] = 0
    arm.command(NAMES, [TrajectoryPoint(*point) for point in zip(times, q, v, a, strict=True)], 0.0, now=10.0)
    spline = controller_spline(times, q, v, a)
    for time in np.linspace(0.0, 1.29, 30):
        np.testing.assert_allclose(arm.state(10.0 + time), [spline(time), spline(time, 1)], atol=1e-9)


def test_joints_are_matched_by_name(arm):
    arm.command(("b", "a"), RAMP, 0.0, now=10.0)
    np.testing.assert_allclose(arm.state(12.0)[0], (-4.0, 2.0))


def test_a_first_point_at_zero_is_commanded_unblended(arm):
    arm.command(NAMES, [TrajectoryPoint(0.0, (5.0, 5.0)), TrajectoryPoint(1.0, (6.0, 6.0))], 0.0, now=10.0)
    np.testing.assert_allclose(arm.state(10.0)[0], (5.0, 5.0))


def test_a_past_stamp_joins_the_trajectory_midway(arm):
    arm.command(NAMES, RAMP, 9.0, now=10.0)
    np.testing.assert_allclose(arm.state(10.0)[0], (1.0, -2.0))


def test_a_future_stamp_drops_the_old_motion_at_once_and_bridges(arm):
    arm.command(NAMES, RAMP, 0.0, now=10.0)
    arm.command(NAMES, [TrajectoryPoint(0.0, (1.0, -2.0), REST)], 13.0, now=11.0)
    np.testing.assert_allclose(arm.state(11.0), [(1.0, -2.0), (1.0, -2.0)])
    np.testing.assert_allclose(arm.state(12.0)[0], (1.25, -2.5))


def test_nan_is_not_checked(arm):
    arm.command(NAMES, [TrajectoryPoint(0.0, (math.nan, 0.0))], 0.0, now=10.0)
    assert math.isnan(arm.state(10.0)[0][0])


@pytest.mark.parametrize(
    ("names", "points", "stamp", "reason"),
    [
        (NAMES, [], 0.0, "no points"),
        (("a", "c"), RAMP, 0.0, "joints"),
        (("a",), [TrajectoryPoint(0.0, (1.0,))], 0.0, "joints"),
        (NAMES, [TrajectoryPoint(1.0, (1.0,))], 0.0, "one value for each"),
        (NAMES, [TrajectoryPoint(1.0, (), REST)], 0.0, "one value for each"),
        (NAMES, [TrajectoryPoint(1.0, REST, REST, (0.0,))], 0.0, "one value for each"),
        (NAMES, [TrajectoryPoint(1.0, REST), TrajectoryPoint(1.0, REST)], 0.0, "not later"),
        (NAMES, [TrajectoryPoint(1.0, REST, effort=REST)], 0.0, "effort"),
        (NAMES, [TrajectoryPoint(1.0, REST, (0.0, 2e-7))], 0.0, "velocity is not zero"),
        (NAMES, RAMP, 5.0, "in the past"),
    ],
)
def test_a_rejected_trajectory_leaves_the_old_motion_running(arm, names, points, stamp, reason):
    arm.command(NAMES, RAMP, 0.0, now=10.0)
    with pytest.raises(InputError, match=reason):
        arm.command(names, points, stamp, now=10.5)
    np.testing.assert_allclose(arm.state(11.0)[0], (1.0, -2.0))


def test_speed_scaling_slows_the_clock_and_a_replacement_resets_it(arm):
    arm.command(NAMES, RAMP, 0.0, now=10.0)
    arm.scale(0.25, now=10.5)
    np.testing.assert_allclose(arm.state(11.5), [(0.75, -1.5), (0.25, -0.5)])
    np.testing.assert_allclose(arm.reference(11.5)[1], (1.0, -2.0))
    arm.command(NAMES, RAMP, 10.0, now=11.5)
    np.testing.assert_allclose(arm.state(11.5)[0], (1.5, -3.0))


def test_only_the_bridge_of_a_continuous_joint_takes_the_short_way():
    arm = SimulatedController({"a": 3.0, "b": 3.0}, continuous=["a"])
    arm.command(NAMES, [TrajectoryPoint(1.0, (-3.0, -3.0)), TrajectoryPoint(2.0, (3.0, 3.0))], 0.0, now=10.0)
    np.testing.assert_allclose(arm.state(10.5)[0], (-math.pi, 0.0))
    np.testing.assert_allclose(arm.state(11.5)[0], (0.0, 0.0))
