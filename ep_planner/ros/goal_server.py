"""The ways in which goals arrive and are withdrawn: the action, the two topics and the stop service."""

import math
from collections.abc import Callable

from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from ep_planner.action import Move
from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.goal import Goal, Outcome
from ep_planner.execution.supervisor import Supervisor
from ep_planner.msg import PoseConstraint, Target
from ep_planner.ros.conversions import joint_trajectory
from ep_planner.ros.goal_messages import read_request, read_seed
from ep_planner.ros.running import now

RESULT_LIFETIME = 60  # s for which a client can still fetch a result


class GoalServer:
    """Every action goal is accepted, since a rejection could not say why; a refusal is an aborted result.

    Attributes:
        supervisor: None until the node is ready.
    """

    def __init__(self, node: Node, group: str, tool_link: str, on_end: Callable[[Outcome], None]) -> None:
        self.supervisor: Supervisor | None = None
        self._node = node
        self._group = group
        self._tool_link = tool_link
        self._on_end = on_end
        self._active: dict[bytes, tuple[ServerGoalHandle, Goal | None, Future]] = {}
        ActionServer(
            node,
            Move,
            "~/move",
            self._await_result,
            callback_group=ReentrantCallbackGroup(),
            handle_accepted_callback=self._on_accepted,
            cancel_callback=self._on_cancel,
            result_timeout=RESULT_LIFETIME,
        )
        node.create_subscription(JointState, "~/goal_joints", self._on_goal_joints, 1)
        node.create_subscription(PoseStamped, "~/goal_pose", self._on_goal_pose, 1)
        node.create_service(Trigger, "~/stop", self._on_stop)

    def publish_feedback(self) -> None:
        for handle, goal, ended in self._active.values():
            if self.supervisor and goal and not ended.done():
                phase, share, remaining, clearance = self.supervisor.progress(goal)
                feedback = Move.Feedback(
                    state=int(phase), progress=share, time_remaining=remaining, clearance=clearance
                )
                handle.publish_feedback(feedback)

    def _submit(self, message: Move.Goal, on_end: Callable[[Outcome], None] = lambda _: None) -> Goal | None:
        def end(outcome: Outcome) -> None:
            self._on_end(outcome)
            on_end(outcome)

        try:
            if self.supervisor is None:
                raise Error("the node is starting or ending: wait for READY on ~/status", ErrorCode.NOT_READY)
            request = read_request(message, self.supervisor.robot, self._group, self._tool_link)
            goal = Goal(request, end, message.plan_only, read_seed(message.seed))
        except Error as error:
            end(Outcome(error.code, str(error)))
            return None
        self.supervisor.submit(goal, now(self._node))
        return goal

    def _on_accepted(self, handle: ServerGoalHandle) -> None:
        ended = Future(executor=self._node.executor)
        self._active[bytes(handle.goal_id.uuid)] = (handle, self._submit(handle.request, ended.set_result), ended)
        handle.execute()

    async def _await_result(self, handle: ServerGoalHandle) -> Move.Result:
        key = bytes(handle.goal_id.uuid)
        outcome: Outcome = await self._active[key][2]
        del self._active[key]
        if outcome.code is ErrorCode.SUCCESS:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        result = Move.Result(code=int(outcome.code), message=outcome.message, clearance=math.nan)
        if plan := outcome.plan:
            result.trajectory = joint_trajectory(plan.trajectory)
            result.clearance, result.planning_time = float(plan.trajectory.clearance), plan.planning_time
            result.goal_index = plan.goal_index
        return result

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        _, goal, _ = self._active.get(bytes(handle.goal_id.uuid), (None, None, None))
        if self.supervisor and goal:
            self.supervisor.cancel(goal, now(self._node))
        return CancelResponse.ACCEPT

    def _on_goal_joints(self, message: JointState) -> None:
        if any(message.velocity) or any(message.effort):
            self._on_end(Outcome(ErrorCode.UNSUPPORTED, "a goal cannot have velocities or efforts: it ends at rest"))
        else:
            self._submit(Move.Goal(goals=[Target(joint_names=message.name, positions=message.position)]))

    def _on_goal_pose(self, message: PoseStamped) -> None:
        self._submit(Move.Goal(goals=[Target(poses=[PoseConstraint(pose=message)])]))

    def _on_stop(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self.supervisor:
            self.supervisor.stop(Error("~/stop was called", ErrorCode.STOPPED), now(self._node))
        response.success, response.message = True, "any motion is braking, and every goal is discarded"
        return response
