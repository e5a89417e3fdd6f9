"""The closed-form motions, against Ruckig."""

import numpy as np
import pytest
from referee import controller_spline
from ruckig import ControlInterface, InputParameter, Ruckig, Synchronization, Trajectory

from ep_planner.trajectory.profiles import TICK, quickest_duration, quickest_stop, straight_line


def random_limits(random):
    return 10 ** random.uniform([[-0.5], [0.0], [1.0]], [[0.5], [1.3], [3.5]], (3, 4))


def ruckig_duration(limits, **fields):
    given, motion = InputParameter(4), Trajectory(4)
    given.max_velocity, given.max_acceleration, given.max_jerk = limits
    for name, value in fields.items():
        setattr(given, name, value)
    Ruckig(4).calculate(given, motion)
    return motion.duration


def peak_shares(knots, limits):
    spline, times = controller_spline(*knots), np.linspace(0, knots.times[-1], 3000)
    return [(np.abs(spline(times, order + 1)) / limits[order]).max() for order in range(3)]


@pytest.mark.parametrize("seed", range(30))
def test_the_quickest_move_from_rest(seed):
    random = np.random.default_rng(seed)
    limits, travel = random_limits(random), random.normal(size=4) * 10 ** random.uniform(-3, 0.5)
    least = ruckig_duration(limits, target_position=travel)
    assert quickest_duration(travel, limits) == pytest.approx(least, rel=1e-6)
    line = straight_line(travel, limits)
    assert line.q[-1] == pytest.approx(travel) and line.times[-1] >= least - 1e-9
    assert 0.9 < max(peak_shares(line, limits)) <= 1 + 1e-4


@pytest.mark.parametrize("seed", range(60))
def test_the_quickest_stop_and_the_shortest(seed):
    random = np.random.default_rng(seed)
    limits = random_limits(random)
    rates = 0.99 * limits[:2] * random.uniform(-1, 1, (2, 4)) * (random.random((2, 4)) > 0.2)
    modes = {"control_interface": ControlInterface.Velocity, "synchronization": Synchronization.No}
    least = ruckig_duration(limits, current_velocity=rates[0], current_acceleration=rates[1], **modes)
    quickest, shortest = (quickest_stop(rates, limits, np.full(4, hard)) for hard in (False, True))
    assert least - 1e-9 <= quickest.times[-1] <= 1.003 * least + 3 * TICK
    reach = []
    for stop in (quickest, shortest):
        assert (stop.v[0] == rates[0]).all() and (stop.a[0] == rates[1]).all() and not stop.a[-1].any()
        assert max(peak_shares(stop, limits)[1:]) <= 1
        reach.append((np.sign(rates[0]) * controller_spline(*stop)(np.linspace(0, stop.times[-1], 3000))).max(axis=0))
    assert (reach[1] <= reach[0] + 1e-4).all()
