"""A trajectory controller, reached through its FollowJointTrajectory action. Needs control_msgs."""

from dataclasses import dataclass
from functools import partial

from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance
from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future

from ep_planner.execution.control.controller import CommandHandle, CommandStatus, ControllerReference, allowed_lag
from ep_planner.execution.control.profiles import ControllerProfile
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.ros.controllers.names import ACTION, resolve
from ep_planner.ros.controllers.profile import ProfileSource
from ep_planner.ros.controllers.state import ControllerState
from ep_planner.ros.convert.common import joint_trajectory
from ep_planner.ros.runtime.clock import now, time_message
from ep_planner.trajectory.trajectory import Trajectory

BACKSTOP = 2.0  # the controller stops dead, so its path tolerance is this much wider than that at which we brake
ANY_LATENESS = 86400.0  # s, for a controller that counts the time lost to speed scaling. Zero would mean its default.
MOST_OPEN = 16  # goals that are remembered though a controller never ends them

Result = FollowJointTrajectory.Result


@dataclass(eq=False)
class _Goal:
    command: CommandHandle
    handle: ClientGoalHandle | None = None
    withdrawn: bool = False


class ActionController:
    """A `TrajectoryController` that sends action goals. Each has its own handle, so results are never mixed up."""

    def __init__(self, node: Node, settings: ExecutionSettings, profiles: ProfileSource) -> None:
        self._node, self._settings, self._profiles = node, settings, profiles
        self._name = resolve(node, ACTION)
        self._client = ActionClient(node, FollowJointTrajectory, self._name)
        self._state = ControllerState(node)
        self._open: list[_Goal] = []

    @property
    def profile(self) -> ControllerProfile:
        return self._profiles.profile

    def absence(self) -> str:
        if self._client.server_is_ready():
            return self._profiles.doubt()
        return (
            f"nothing serves the action {self._name}: remap joint_trajectory to the controller's topic, "
            "or set controller_interface to topic if it has no action"
        )

    def clock(self) -> float:
        return now(self._node)

    def send(self, trajectory: Trajectory, start: float | None) -> CommandHandle:
        names, settings = trajectory.joint_names, self._settings
        lags = BACKSTOP * allowed_lag(trajectory, settings)
        lateness = settings.progress_timeout if self.profile.scales_goal_time else ANY_LATENESS
        message = FollowJointTrajectory.Goal(
            trajectory=joint_trajectory(trajectory),
            path_tolerance=[JointTolerance(name=n, position=lag) for n, lag in zip(names, lags.tolist(), strict=True)],
            goal_tolerance=[JointTolerance(name=name, position=settings.tracking_tolerance) for name in names],
            goal_time_tolerance=Duration(seconds=lateness).to_msg(),
        )
        message.trajectory.header.stamp = time_message(start or 0.0)
        goal = _Goal(CommandHandle(CommandStatus.AWAITED))
        self._open = [*self._open[1 - MOST_OPEN :], goal]
        self._client.send_goal_async(message).add_done_callback(partial(self._on_response, goal))
        return goal.command

    def cancel(self) -> bool:
        for goal in self._open:
            goal.withdrawn = True
            if goal.handle:
                goal.handle.cancel_goal_async()
        return True

    def poll(self) -> ControllerReference | None:
        return self._state.take()

    def _on_response(self, goal: _Goal, response: Future) -> None:
        handle = response.result()
        goal.command.status = CommandStatus.ACCEPTED if handle.accepted else CommandStatus.REJECTED
        if handle.accepted:
            goal.handle = handle
            handle.get_result_async().add_done_callback(partial(self._on_result, goal))
            if goal.withdrawn:
                handle.cancel_goal_async()

    def _on_result(self, goal: _Goal, response: Future) -> None:
        """A displaced goal is cancelled by older controllers, and aborted as INVALID_GOAL by newer ones."""
        status, result = response.result().status, response.result().result
        if result.error_code in (Result.PATH_TOLERANCE_VIOLATED, Result.GOAL_TOLERANCE_VIOLATED):
            goal.command.status = CommandStatus.FAILED
        elif status == GoalStatus.STATUS_SUCCEEDED and result.error_code == Result.SUCCESSFUL:
            goal.command.status = CommandStatus.SUCCEEDED
        else:
            goal.command.status = CommandStatus.DISPLACED
        goal.command.detail = result.error_string or "it ended the goal and gave no reason"
        self._open = [other for other in self._open if other is not goal]
