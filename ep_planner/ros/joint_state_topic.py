"""The joint_states topic, read in batches.

Waking rclpy's executor costs over ten times as much as taking a message. At a driver's rates that would keep the
interpreter from the planner's threads, so the executor never sees this subscription.
"""

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from ep_planner.errors import InputError
from ep_planner.execution.joint_states import JointStates
from ep_planner.ros.running import now, seconds

DEPTH = 100  # enough that a fast publisher does not push a slow one's messages out between two reads


class _NeverExecuted(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class JointStateTopic:
    def __init__(self, node: Node, states: JointStates) -> None:
        self._node = node
        self.states = states
        any_reliability = QoSProfile(depth=DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = node.create_subscription(
            JointState, "joint_states", lambda _: None, any_reliability, callback_group=_NeverExecuted()
        )

    def read(self) -> None:
        """Merge all that has arrived into the states."""
        for _ in range(DEPTH):
            with self._subscription.handle:
                taken = self._subscription.handle.take_message(JointState, False)
            if taken is None:
                return
            message = taken[0]
            try:
                self.states.update(message.name, message.position, seconds(message.header.stamp), now(self._node))
            except InputError as error:
                self._node.get_logger().warning(str(error), throttle_duration_sec=5.0)
