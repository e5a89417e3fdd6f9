"""The action's client: against the simulated arm's server, and one that does what mock hardware never makes happen."""

import pytest
from control_msgs.action import FollowJointTrajectory
from ep_planner.action import Move
from executed import assert_within_limits, wait_for_rest
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from ros_cell import HOME, goal, open_cell

import ep_planner as ep
from ep_planner.execution.control.controller import CommandStatus
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.ros.controllers.action import ActionController
from ep_planner.ros.controllers.profile import ProfileSource

Result = FollowJointTrajectory.Result
TRAJECTORY = ep.Trajectory(["a", "b"], [0, 1, 2], [[0, 0], [1, 0], [2, 0]], [[0, 0], [2, 0], [0, 0]], [[0, 0]] * 3)


class Server:
    """Keeps each goal open until the test ends it."""

    def __init__(self, cell):
        self.cell, self.handles, self.response = cell, [], GoalResponse.ACCEPT
        self.server = ActionServer(
            cell,
            FollowJointTrajectory,
            "follow_joint_trajectory",
            execute_callback=lambda _: Result(),
            goal_callback=lambda _: self.response,
            handle_accepted_callback=self.handles.append,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        self.controller = ActionController(cell, ExecutionSettings(), ProfileSource(cell, "standard"))
        cell.wait(lambda: not self.controller.absence(), "the server")

    def send(self):
        command = self.controller.send(TRAJECTORY, None)
        self.cell.wait(lambda: command.status is not CommandStatus.AWAITED, "the answer")
        return command


@pytest.fixture
def cell(tmp_path):
    with open_cell(tmp_path) as cell:
        yield cell


@pytest.fixture
def server(cell):
    server = Server(cell)
    yield server
    server.server.destroy()


def test_every_goal_carries_tolerances(server):
    server.send()
    request = server.handles[0].request
    assert {t.name: t.position for t in request.path_tolerance} == pytest.approx({"a": 0.21, "b": 0.01})
    assert {t.name: t.position for t in request.goal_tolerance} == {"a": 0.005, "b": 0.005}
    assert request.goal_time_tolerance.sec == 5


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        (Result.PATH_TOLERANCE_VIOLATED, CommandStatus.FAILED),
        (Result.GOAL_TOLERANCE_VIOLATED, CommandStatus.FAILED),
        (Result.INVALID_GOAL, CommandStatus.DISPLACED),
        (Result.SUCCESSFUL, CommandStatus.DISPLACED),
    ],
)
def test_an_abort_belongs_to_its_own_goal_and_is_never_a_success(server, code, answer):
    first, second = server.send(), server.send()
    server.handles[0].execute(lambda handle: handle.abort() or Result(error_code=code, error_string="why"))
    server.cell.wait(lambda: first.status is not CommandStatus.ACCEPTED, "the result")
    assert (first.status, first.detail, second.status) == (answer, "why", CommandStatus.ACCEPTED)


def test_a_cancel_reaches_the_running_goal_and_one_that_is_accepted_afterwards(server):
    server.send()
    server.response = GoalResponse.REJECT
    assert server.send().status is CommandStatus.REJECTED
    server.response = GoalResponse.ACCEPT
    server.controller.send(TRAJECTORY, None)
    server.controller.cancel()
    server.cell.wait(lambda: [handle.is_cancel_requested for handle in server.handles] == [True, True], "both cancels")


def test_the_simulated_arm_serves_the_action_through_a_splice_and_a_stop(cell, demo_referee):
    """It aborts a displaced goal, as newer controllers do."""
    cell.start_arm()
    cell.start_planner(execute=True, max_speed_scale=1.0, controller_interface="action")
    cell.wait_until_clear()
    cell.set_off()
    assert cell.move(goal(HOME)).code == Move.Result.SUCCESS
    handle = cell.set_off()
    handle.cancel_goal_async()
    assert cell.ending(handle).result.message == "the goal was cancelled"
    assert wait_for_rest(cell, cell.joint_states)[0] < 0.0 and not cell.sent
    assert_within_limits(cell.joint_states, demo_referee)
