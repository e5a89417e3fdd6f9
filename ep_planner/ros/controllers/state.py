"""A controller's controller_state topic. Needs control_msgs."""

from control_msgs.msg import JointTrajectoryControllerState
from rclpy.node import Node

from ep_planner.execution.control.controller import ControllerReference
from ep_planner.ros.controllers.names import STATE, resolve
from ep_planner.ros.runtime.clock import seconds
from ep_planner.ros.runtime.subscriptions import NeverExecuted, best_effort, waiting


class ControllerState:
    def __init__(self, node: Node) -> None:
        self._subscription = node.create_subscription(
            JointTrajectoryControllerState,
            resolve(node, STATE),
            lambda _: None,
            best_effort(1),
            callback_group=NeverExecuted(),
        )

    def take(self) -> ControllerReference | None:
        for message, _ in waiting(self._subscription):
            names, point = message.joint_names, message.reference
            if len(point.positions) == len(names):
                positions = dict(zip(names, point.positions, strict=True))
                velocities = (
                    dict(zip(names, point.velocities, strict=True)) if len(point.velocities) == len(names) else {}
                )
                scaling = getattr(message, "speed_scaling_factor", 0.0)  # older messages lack it
                return ControllerReference(seconds(message.header.stamp), positions, velocities, scaling)
        return None
