"""The goal interfaces: the action ~/move, the two goal topics and the service ~/stop."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from geometry_msgs.msg import PoseStamped
from rclpy.action import CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from ep_planner.action import Move
from ep_planner.collision.shapes import ORIGIN, Pose
from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.goal import MotionGoal, Outcome
from ep_planner.execution.supervisor import MAX_WAITING_GOALS, Supervisor
from ep_planner.execution.world.frames import Frames
from ep_planner.msg import PoseConstraint, Target
from ep_planner.ros.convert.common import joint_trajectory
from ep_planner.ros.convert.goals import pose_headers, read_request, read_seed
from ep_planner.ros.inputs.obstacles import ObstacleTopics
from ep_planner.ros.parameters import Configuration
from ep_planner.ros.runtime.action_server import QueuedActionServer
from ep_planner.ros.runtime.clock import now, seconds
from ep_planner.ros.runtime.subscriptions import QUEUED_REQUESTS, LosslessSubscription
from ep_planner.ros.visualization.display import Display

_STARTING = "no motion of this node is running, since it is starting"
RESULT_LIFETIME = 60  # s for which a client can still fetch a result


@dataclass(eq=False)
class _ReceivedGoal:
    """A goal message on its way to the supervisor. `waits` yields until it can be read; `goal` is None until then."""

    message: Move.Goal
    end: Callable[[Outcome], None]
    waits: Iterator[None]
    goal: MotionGoal | None = None


class GoalServer:
    """Passes goals to the supervisor. Every action goal is accepted, since a rejection could not say why.

    A goal goes to the supervisor once the obstacles received before it are in place, and TF has given its frames.

    Attributes:
        supervisor: None until the node is ready.
    """

    def __init__(
        self,
        node: Node,
        configuration: Configuration,
        obstacles: ObstacleTopics,
        display: Display,
        on_end: Callable[[Outcome], None],
    ) -> None:
        self.supervisor: Supervisor | None = None
        self._node = node
        self._group, self._tool_link, self._resume = (configuration.values[n] for n in ("group", "tool_link", "resume"))
        self._display = display
        self._on_end = on_end
        self._obstacles = obstacles
        self._waiting: deque[_ReceivedGoal] = deque()
        self._active: dict[bytes, tuple[ServerGoalHandle, _ReceivedGoal, Future]] = {}
        self._refusal: Outcome | None = None  # what every goal gets during a stop, and after `close`
        self._server = QueuedActionServer(
            node,
            Move,
            "~/move",
            self._await_result,
            callback_group=ReentrantCallbackGroup(),
            handle_accepted_callback=self._on_accepted,
            cancel_callback=self._on_cancel,
            result_timeout=RESULT_LIFETIME,
        )
        self._topics = (
            LosslessSubscription(
                node, JointState, "~/goal_joints", self._on_goal_joints, QUEUED_REQUESTS.depth, self.advance
            ),
            LosslessSubscription(
                node, PoseStamped, "~/goal_pose", self._on_goal_pose, QUEUED_REQUESTS.depth, self.advance
            ),
        )
        node.create_service(Trigger, "~/stop", self._on_stop, qos_profile=QUEUED_REQUESTS)

    @property
    def has_open_goals(self) -> bool:
        return bool(self._active or self._waiting)

    def stop(self, reason: Error) -> None:
        """Brake, and discard every goal, including those that are still queued in the middleware."""
        if self.supervisor:
            self.supervisor.stop(reason, now(self._node))
        earlier, self._refusal = self._refusal, Outcome(reason.code, str(reason))
        self._discard(self._refusal, lambda _: True)
        self._server.accept_queued_goals()
        for topic in self._topics:
            topic.read()
        self._refusal = earlier

    def close(self, reason: Error) -> None:
        """Stop, and refuse all later goals for the same reason."""
        self.stop(reason)
        self._refusal = Outcome(reason.code, str(reason))

    def publish_feedback(self) -> None:
        for handle, entry, ended in self._active.values():
            if self.supervisor and (goal := entry.goal) and not ended.done():
                phase, share, remaining, clearance, replans = self.supervisor.progress(goal)
                feedback = Move.Feedback(
                    state=int(phase), progress=share, time_remaining=remaining, clearance=clearance, replans=replans
                )
                handle.publish_feedback(feedback)

    def check_publishers(self) -> None:
        for topic in self._topics:
            topic.check_publishers()

    def advance(self) -> None:
        """Pass on, in order, the goals that have nothing more to wait for."""
        while self._waiting and (not self.supervisor or next(self._waiting[0].waits, True)):
            self._submit(self._waiting.popleft())

    def _receive(self, message: Move.Goal, on_end: Callable[[Outcome], None] = lambda _: None) -> _ReceivedGoal:
        def end(outcome: Outcome) -> None:
            self._on_end(outcome)
            if entry.goal:
                self._display.goal_ended(entry.goal, outcome)
            on_end(outcome)

        entry = _ReceivedGoal(message, end, self._waits(message, self._obstacles.barrier(), now(self._node)))
        if not message.plan_only:
            self._discard(
                Outcome(ErrorCode.PREEMPTED, "a newer goal took its place"), lambda a: not a.message.plan_only
            )
        if self._refusal:
            end(self._refusal)
        elif message.plan_only and len(self._waiting) >= MAX_WAITING_GOALS:
            end(Outcome(ErrorCode.BUSY, f"{len(self._waiting)} goals are already waiting for obstacles or TF"))
        else:
            self._waiting.append(entry)
        return entry

    def _waits(self, message: Move.Goal, obstacles_in_place: Callable[[], bool], received: float) -> Iterator[None]:
        while not obstacles_in_place():
            yield None
        ids = self._obstacles.scene_monitor
        needed = {(h.frame_id, seconds(h.stamp)) for h in pose_headers(message) if h.frame_id not in ids}
        yield from self._ready()[1].wait_for(needed, received)

    def _submit(self, entry: _ReceivedGoal) -> None:
        message = entry.message
        try:
            supervisor, _ = self._ready()
            request = read_request(message, supervisor.robot, self._group, self._tool_link, self._place)
            entry.goal = MotionGoal(request, entry.end, message.plan_only, read_seed(message.seed), message.resume)
        except Error as error:
            entry.end(Outcome(error.code, str(error)))
        else:
            supervisor.submit(entry.goal, now(self._node))

    def _place(self, frame: str, stamp: float, constraint: bool) -> tuple[str, Pose]:
        supervisor, frames = self._ready()
        if frame in self._obstacles.scene_monitor and frame not in supervisor.robot.links:
            return frame, ORIGIN
        return frames.locate(frame, stamp) if constraint else frames.anchor(frame, stamp)

    def _ready(self) -> tuple[Supervisor, Frames]:
        if self.supervisor is None or self._obstacles.editor.frames is None:
            raise Error("the node is starting: wait for READY on ~/status", ErrorCode.NOT_READY)
        return self.supervisor, self._obstacles.editor.frames

    def _discard(self, outcome: Outcome, chosen: Callable[[_ReceivedGoal], bool]) -> None:
        for entry in [entry for entry in self._waiting if chosen(entry)]:
            self._waiting.remove(entry)
            entry.end(outcome)

    def _on_accepted(self, handle: ServerGoalHandle) -> None:
        ended = Future(executor=self._node.executor)
        self._active[bytes(handle.goal_id.uuid)] = (handle, self._receive(handle.request, ended.set_result), ended)
        handle.execute()
        self.advance()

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
        result = Move.Result(
            code=int(outcome.code), message=outcome.message, clearance=math.nan, replans=outcome.replans
        )
        if plan := outcome.plan:
            result.trajectory = joint_trajectory(plan.trajectory)
            result.clearance, result.planning_time = float(plan.trajectory.clearance), plan.planning_time
            result.goal_index = plan.goal_index
        return result

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        _, entry, _ = self._active.get(bytes(handle.goal_id.uuid), (None, None, None))
        self._discard(Outcome(ErrorCode.CANCELLED, "the goal was cancelled"), lambda other: other is entry)
        if self.supervisor and entry and entry.goal:
            self.supervisor.cancel(entry.goal, now(self._node))
        return CancelResponse.ACCEPT

    def _on_goal_joints(self, serialized: bytes) -> None:
        message = deserialize_message(serialized, JointState)
        if any(message.velocity) or any(message.effort):
            self._on_end(Outcome(ErrorCode.UNSUPPORTED, "a goal cannot have velocities or efforts: it ends at rest"))
        else:
            self._receive(
                Move.Goal(goals=[Target(joint_names=message.name, positions=message.position)], resume=self._resume)
            )

    def _on_goal_pose(self, serialized: bytes) -> None:
        message = deserialize_message(serialized, PoseStamped)
        self._receive(Move.Goal(goals=[Target(poses=[PoseConstraint(pose=message)])], resume=self._resume))

    def _on_stop(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.stop(Error("~/stop was called", ErrorCode.STOPPED))
        stops, state = self.supervisor.describe_stop(now(self._node)) if self.supervisor else (True, _STARTING)
        response.success, response.message = stops, f"every goal is discarded; {state}"
        return response
