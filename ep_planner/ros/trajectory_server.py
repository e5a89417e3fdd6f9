"""The action ~/follow_joint_trajectory, by which the node is MoveIt's controller. Needs control_msgs."""

from collections.abc import Callable
from functools import partial

from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from rclpy.action import CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from ep_planner.errors import ErrorCode, InputError
from ep_planner.execution.given import given_goal
from ep_planner.execution.goal import MotionGoal, Outcome
from ep_planner.execution.supervisor import Supervisor
from ep_planner.ros.convert.waypoints import read_waypoints
from ep_planner.ros.goal_server import RESULT_LIFETIME, GoalServer, ReceivedGoal
from ep_planner.ros.runtime.action_server import QueuedActionServer
from ep_planner.ros.runtime.clock import seconds

Result = FollowJointTrajectory.Result


class TrajectoryServer:
    """Each trajectory is certified, sent on to the real controller, and watched like a motion of the node's own."""

    def __init__(self, node: Node, goals: GoalServer) -> None:
        self._node, self._goals = node, goals
        self._active: dict[bytes, tuple[ReceivedGoal, Future]] = {}
        server = QueuedActionServer(
            node,
            FollowJointTrajectory,
            "~/follow_joint_trajectory",
            self._await_result,
            callback_group=ReentrantCallbackGroup(),
            handle_accepted_callback=self._on_accepted,
            cancel_callback=self._on_cancel,
            result_timeout=RESULT_LIFETIME,
        )
        goals.action_servers.append(server)

    def _on_accepted(self, handle: ServerGoalHandle) -> None:
        ended = Future(executor=self._node.executor)
        entry = self._goals.receive(partial(_read, handle.request), ended.set_result)
        self._active[bytes(handle.goal_id.uuid)] = entry, ended
        handle.execute()
        self._goals.advance()

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        if active := self._active.get(bytes(handle.goal_id.uuid)):
            self._goals.cancel(active[0])
        return CancelResponse.ACCEPT

    async def _await_result(self, handle: ServerGoalHandle) -> FollowJointTrajectory.Result:
        key = bytes(handle.goal_id.uuid)
        outcome: Outcome = await self._active[key][1]
        del self._active[key]
        if outcome.code is ErrorCode.SUCCESS:
            handle.succeed()
            return Result(error_string=outcome.message)
        if handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        code = Result.PATH_TOLERANCE_VIOLATED if outcome.plan else Result.INVALID_GOAL
        return Result(error_code=code, error_string=f"{outcome.code.name}: {outcome.message}")


def _read(message: FollowJointTrajectory.Goal, _: Supervisor, on_end: Callable[[Outcome], None]) -> MotionGoal:
    if seconds(message.trajectory.header.stamp) or message.multi_dof_trajectory.points:
        raise InputError("give a trajectory with a zero stamp, and no multi-DOF points", ErrorCode.UNSUPPORTED)
    tolerances = [
        getattr(message, name) for name in message.get_fields_and_field_types() if name.endswith("_tolerance")
    ]
    if any(seconds(given) if isinstance(given, Duration) else given for given in tolerances):
        raise InputError("give no tolerances: the node's tracking_tolerance applies", ErrorCode.UNSUPPORTED)
    return given_goal(message.trajectory.joint_names, read_waypoints(message.trajectory), on_end)
