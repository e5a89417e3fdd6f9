"""Simulated time, and a clock that jumps during a move. The test publishes the time."""

import signal
import time

import pytest
from ep_planner.action import Move
from executed import wait_for_rest
from ros_cell import HOME, goal, open_cell
from rosgraph_msgs.msg import Clock

from ep_planner.ros.runtime.clock import seconds, time_message

Code = Move.Result
TICK = 0.01
SPEED = 0.05 * 3.0  # rad/s of the cell's slow move


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    with open_cell(tmp_path_factory.mktemp("clock")) as cell:
        clock, cell.time = cell.create_publisher(Clock, "clock", 10), 250.0

        def tick():
            cell.time += TICK
            clock.publish(Clock(clock=time_message(cell.time)))

        cell.ticker = cell.create_timer(TICK, tick)
        own_clock = ["--ros-args", "-r", "/clock:=clock", "--"]  # other tests may share the domain
        cell.start_arm(arguments=own_clock, use_sim_time=True)
        cell.start_planner(own_clock, execute=True, max_speed_scale=1.0, use_sim_time=True, joint_state_timeout=2.0)
        yield cell


def test_simulated_time_may_be_paused_and_reset_between_goals(cell):
    cell.wait_until_clear()
    assert cell.move(goal((-0.8, *HOME[1:]))).code == Code.SUCCESS
    cell.ticker.cancel()
    resumption = time.monotonic() + 0.5
    cell.wait(lambda: time.monotonic() > resumption, "the pause to end")
    cell.time = 0.0
    cell.ticker.reset()
    cell.wait(lambda: 0.5 < seconds(cell.joint_states[-1].header.stamp) < 200.0, "the arm to run on the new clock")
    cell.wait_until_clear()
    assert cell.move(goal(HOME)).code == Code.SUCCESS
    assert [seconds(message.header.stamp) for message in cell.sent] == [0.0, 0.0]


@pytest.mark.parametrize("jump", [2.5, -3.0])
def test_a_jump_of_the_clock_stops_the_arm_and_the_next_goal_runs(cell, jump):
    cell.wait_until_clear()
    handle = cell.set_off()
    before = cell.joint_states[-1].position[0]
    cell.time += jump
    result = cell.ending(handle).result
    assert result.code == Code.CLOCK_MISMATCH, result.message
    cell.wait(lambda: abs(seconds(cell.joint_states[-1].header.stamp) - cell.time) < 1.0, "the new clock")
    assert before <= wait_for_rest(cell, cell.joint_states)[0] < before + SPEED * (max(jump, 0.0) + 3.0)
    cell.wait_until_clear()
    assert cell.move(goal(HOME)).code == Code.SUCCESS


def test_sigterm_in_a_pause_gives_the_client_a_result_and_the_arm_brakes_afterwards(cell):
    """The last in this file."""
    cell.wait_until_clear()
    ended = cell.set_off().get_result_async()
    cell.ticker.cancel()
    cell.pause(0.3)
    paused_at = cell.joint_states[-1].position[0]
    cell.check = lambda: None
    cell.planner.send_signal(signal.SIGTERM)
    cell.wait(ended.done, "the result", 20.0)
    result = ended.result().result
    assert result.code == Code.STOPPED and "not been seen to stop" in result.message
    assert cell.planner.wait(60) == 0 and "Traceback" not in cell.log.read_text()
    cell.ticker.reset()
    assert wait_for_rest(cell, cell.joint_states)[0] < paused_at + SPEED * 1.0
