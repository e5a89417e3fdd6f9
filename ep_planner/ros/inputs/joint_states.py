"""The joint_states topic, read in batches: at a driver's rates, callbacks would starve the planner's threads."""

from collections.abc import Sequence

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from sensor_msgs.msg import JointState

from ep_planner.errors import InputError
from ep_planner.execution.state.joint_states import JointStates
from ep_planner.ros.runtime.clock import now, seconds
from ep_planner.ros.runtime.subscriptions import NeverExecuted, best_effort, waiting

DEPTH = 100  # enough that a fast publisher does not push a slow one's messages out between two reads


class JointStateTopic:
    def __init__(self, node: Node, states: JointStates, topics: Sequence[str] = ("joint_states",)) -> None:
        self._node = node
        self.states = states
        try:
            self._subscriptions = [
                node.create_subscription(
                    JointState, topic, lambda _: None, best_effort(DEPTH), callback_group=NeverExecuted()
                )
                for topic in topics
            ]
        except InvalidTopicNameException as error:
            raise InputError(f"the parameter joint_state_topics is {list(topics)}: {error}") from error

    def read(self) -> None:
        """Merge all that has arrived into the states."""
        if not (messages := [message for topic in self._subscriptions for message, _ in waiting(topic)]):
            return
        received = now(self._node)
        for message in messages:
            try:
                self.states.update(message.name, message.position, seconds(message.header.stamp), received)
            except InputError as error:
                self._node.get_logger().warning(str(error), throttle_duration_sec=5.0)
