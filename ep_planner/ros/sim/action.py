"""The simulated arm's FollowJointTrajectory action and controller_state. Needs control_msgs."""

from collections.abc import Callable

from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTrajectoryControllerState
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ep_planner.execution.control.simulated_controller import SimulatedController
from ep_planner.ros.controllers.names import ACTION, STATE, resolve
from ep_planner.ros.runtime.clock import time_message

RESULT_LIFE = 10  # s: every status message lists all the goals that are remembered


class SimulatedAction:
    """The arm follows perfectly, so no tolerance is ever broken.

    Args:
        command: has the arm run a trajectory, and returns whether it was accepted.
        clock: the arm's time.
    """

    def __init__(
        self,
        node: Node,
        arm: SimulatedController,
        command: Callable[[JointTrajectory], bool],
        clock: Callable[[], float],
    ) -> None:
        self._arm, self._clock = arm, clock
        self._active: ServerGoalHandle | None = None
        self._states = node.create_publisher(JointTrajectoryControllerState, resolve(node, STATE), 10)
        self._server = ActionServer(
            node,
            FollowJointTrajectory,
            resolve(node, ACTION),
            goal_callback=lambda goal: GoalResponse.ACCEPT if command(goal.trajectory) else GoalResponse.REJECT,
            handle_accepted_callback=self._on_accepted,
            cancel_callback=self._on_cancel,
            execute_callback=_succeed,
            result_timeout=RESULT_LIFE,
        )

    def update(self, time: float) -> None:
        if self._arm.profile.steerable:  # the others publish no state
            self._publish_state(time)
        if self._active and self._arm.finished(time):
            self._active.execute()
            self._active = None

    def _publish_state(self, time: float) -> None:
        positions, velocities = self._arm.reference(time)
        reference = JointTrajectoryPoint(positions=positions.tolist(), velocities=velocities.tolist())
        feedback = JointTrajectoryPoint(positions=self._arm.state(time)[0].tolist())
        state = JointTrajectoryControllerState(
            joint_names=self._arm.joint_names, reference=reference, feedback=feedback
        )
        state.header.stamp = time_message(time)
        if hasattr(state, "speed_scaling_factor"):
            state.speed_scaling_factor = self._arm.reported_scaling
        self._states.publish(state)

    def _on_accepted(self, handle: ServerGoalHandle) -> None:
        if self._active:
            self._active.execute(_preempt)
        self._active = handle

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        if handle is self._active:
            self._arm.hold(self._clock())
        return CancelResponse.ACCEPT


def _succeed(handle: ServerGoalHandle) -> FollowJointTrajectory.Result:
    if handle.is_cancel_requested:
        handle.canceled()
    else:
        handle.succeed()
    return FollowJointTrajectory.Result()


def _preempt(handle: ServerGoalHandle) -> FollowJointTrajectory.Result:
    handle.abort()
    result = FollowJointTrajectory.Result(error_string="a newer goal took its place")
    result.error_code = result.INVALID_GOAL
    return result
