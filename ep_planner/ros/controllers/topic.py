"""A joint_trajectory_controller, reached through its topic."""

from collections import deque
from collections.abc import Callable

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from trajectory_msgs.msg import JointTrajectory

from ep_planner.errors import InputError
from ep_planner.execution.control.controller import (
    CommandHandle,
    CommandStatus,
    ControllerReference,
    confirmation_timeout,
)
from ep_planner.execution.control.profiles import ControllerProfile
from ep_planner.execution.control.simulated_controller import validate
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.ros.controllers.names import TOPIC
from ep_planner.ros.controllers.profile import ProfileSource
from ep_planner.ros.convert.common import joint_trajectory
from ep_planner.ros.convert.waypoints import read_waypoints
from ep_planner.ros.runtime.clock import now, seconds, time_message
from ep_planner.ros.runtime.subscriptions import NeverExecuted, best_effort, waiting
from ep_planner.trajectory.trajectory import Trajectory

DEPTH = 10


def needs_action(profile: ControllerProfile) -> str:
    """Why a topic will not do for a controller of this profile; empty if it will."""
    if profile.steerable:
        return ""
    return f"only a cancel stops a controller of the profile {profile.name}: that needs its action, and control_msgs"


class TopicController:
    """A `TrajectoryController` that publishes. The topic confirms nothing, but it shows what other nodes send."""

    def __init__(
        self,
        node: Node,
        settings: ExecutionSettings,
        profiles: ProfileSource,
        take_reference: Callable[[], ControllerReference | None],
    ) -> None:
        self._node, self._profiles, self._take_reference = node, profiles, take_reference
        # What a broken link has held up must not be delivered when it comes back.
        expiring = QoSProfile(depth=DEPTH, lifespan=Duration(seconds=confirmation_timeout(settings)))
        self._publisher = node.create_publisher(JointTrajectory, TOPIC, expiring)
        self._subscription = node.create_subscription(
            JointTrajectory, TOPIC, lambda _: None, best_effort(DEPTH), callback_group=NeverExecuted()
        )
        self._sent: deque[JointTrajectory] = deque(maxlen=DEPTH)
        self._handle = CommandHandle(CommandStatus.NONE)

    @property
    def profile(self) -> ControllerProfile:
        return self._profiles.profile

    def absence(self) -> str:
        if self._publisher.get_subscription_count() <= 1:  # one is ours
            topic = self._publisher.topic_name
            return f"nothing subscribes to {topic}: remap joint_trajectory to the controller's topic"
        return self._profiles.doubt() or needs_action(self.profile)

    def clock(self) -> float:
        return now(self._node)

    def send(self, trajectory: Trajectory, start: float | None) -> CommandHandle:
        message = joint_trajectory(trajectory)
        message.header.stamp = time_message(start or 0.0)
        self._read_other_commands()
        self._publisher.publish(message)
        self._sent.appendleft(message)
        if self._handle.status is CommandStatus.DISPLACED:  # until then all share one, since any may be running
            self._handle = CommandHandle(CommandStatus.NONE)
        return self._handle

    def cancel(self) -> bool:
        return False

    def poll(self) -> ControllerReference | None:
        self._read_other_commands()
        return self._take_reference()

    def _read_other_commands(self) -> None:
        for message, _ in waiting(self._subscription):
            if self._sent and message not in self._sent and self._displaces(message):
                self._handle.status = CommandStatus.DISPLACED
                self._handle.detail = f"another node published a trajectory on {self._publisher.topic_name}"

    def _displaces(self, message: JointTrajectory) -> bool:
        """Whether the controller accepts another node's trajectory. If not, ours runs on and must still be watched."""
        own_names, stamp = self._sent[0].joint_names, seconds(message.header.stamp)
        try:
            validate(own_names, message.joint_names, read_waypoints(message), stamp, self.clock())
        except InputError:
            return False
        return True
