import math

import pytest

from ep_planner.errors import Error, ErrorCode, InputError
from ep_planner.execution.state.joint_states import JointStates


@pytest.fixture
def states():
    return JointStates(timeout=0.25, noise=1e-3)


def refusal(states, names, now):
    with pytest.raises(Error) as caught:
        states.positions(names, now)
    return caught.value


def test_partial_messages_merge_and_each_joint_ages_alone(states):
    states.update(["elbow", "pan"], [1.0, 2.0], 10.0, 10.0)
    states.update(["finger"], [0.02], 10.1, 10.1)
    assert states.positions(["pan", "finger"], 10.2) == {"pan": 2.0, "finger": 0.02}
    states.update(["finger"], [0.02], 10.4, 10.4)
    error = refusal(states, ["finger", "pan"], 10.4)
    assert error.code is ErrorCode.JOINT_STATE_MISSING and "'pan'" in str(error)


@pytest.mark.parametrize("positions", [[math.nan], [math.inf], []])
def test_a_message_with_no_finite_position_refreshes_nothing(states, positions):
    states.update(["pan"], [2.0], 10.0, 10.0)
    states.update(["pan"], positions, 10.3, 10.3)
    assert refusal(states, ["pan"], 10.3).code is ErrorCode.JOINT_STATE_MISSING


def test_mismatched_lengths_are_refused(states):
    with pytest.raises(InputError):
        states.update(["pan", "elbow"], [2.0], 10.0, 10.0)
    assert refusal(states, ["pan"], 10.0).code is ErrorCode.JOINT_STATE_MISSING


def test_age_counts_from_the_stamp_or_else_from_arrival(states):
    states.update(["late"], [1.0], 9.5, 10.0)
    states.update(["unstamped"], [1.0], 0.0, 10.0)
    assert refusal(states, ["late"], 10.0).code is ErrorCode.JOINT_STATE_MISSING
    assert states.positions(["unstamped"], 10.2) == {"unstamped": 1.0}


@pytest.mark.parametrize(("stamp", "now"), [(250.0, 1.7e9), (1.7e9, 250.0), (10.5, 10.0)])
def test_stamps_from_another_clock_are_named_as_such(states, stamp, now):
    states.update(["pan"], [2.0], stamp, now)
    assert refusal(states, ["pan"], now).code is ErrorCode.CLOCK_MISMATCH


def test_noise_is_rest_and_a_slow_drift_is_not(states):
    for tick in range(1, 31):
        states.update(["noisy", "drifting"], [4e-4 * (-1) ** tick, 3e-4 * tick], 0.01 * tick, 0.01 * tick)
    assert states.moving(["noisy", "drifting", "unheard"]) == ["drifting", "unheard"]


def test_a_continuous_joint_rests_and_is_interpolated_across_the_wrap(states):
    states.continuous = frozenset(["wheel"])
    for tick in range(1, 11):
        states.update(["wheel", "slide"], [3.1415 * (-1) ** tick] * 2, 0.01 * tick, 0.01 * tick)
    assert states.moving(["wheel", "slide"]) == ["slide"]
    assert abs(states.positions_at(["wheel"], 0.095, 0.1)["wheel"]) == pytest.approx(math.pi)


def test_the_latest_positions_are_of_one_moment(states):
    states.update(["pan", "elbow"], [1.0, 5.0], 10.0, 10.0)
    states.update(["lift"], [7.0], 10.01, 10.02)
    states.update(["pan", "elbow"], [2.0, math.nan], 10.04, 10.04)
    assert states.latest(["pan", "elbow"]) == ([1.0, 5.0], 10.0, 10.0)
    assert states.latest(["pan", "lift"]) == ([pytest.approx(1.25), 7.0], 10.01, 10.02)
    assert states.latest(["elbow", "lift"]) is None and states.latest(["pan", "unheard"]) is None


def test_one_prompt_message_shows_that_late_ones_came_from_the_same_clock(states):
    for tick in range(1, 21):
        now = 10.0 + 0.02 * tick
        states.update(["delayed"], [0.0], now - (0.002 if tick == 7 else 0.2), now)
        states.update(["ahead"], [0.0], now + 0.1, now)
    assert states.clock_offset(["delayed"]) == pytest.approx(0.002) and states.clock_offset(
        ["delayed", "ahead"]
    ) == pytest.approx(-0.1)


@pytest.mark.parametrize("needed_since", [1.0, math.inf])
def test_the_past_is_kept_for_a_message_that_is_still_being_prepared(needed_since):
    states = JointStates(0.25, 1e-3)
    states.needed_since = needed_since
    for tick in range(1, 61):
        states.update(["pan"], [float(tick)], tick / 10, tick / 10)
    if needed_since < math.inf:
        assert states.positions_at(["pan"], 0.95, 6.0) == {"pan": pytest.approx(9.5)}
    else:
        with pytest.raises(Error, match="known for the last 2 s"):
            states.positions_at(["pan"], 0.95, 6.0)
