"""The choice between a controller's action and its topic."""

from rclpy.node import Node

from ep_planner.errors import InputError
from ep_planner.execution.control.controller import TrajectoryController
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.ros.controllers.names import have_control_msgs
from ep_planner.ros.controllers.topic import TopicController

INTERFACES = ("auto", "action", "topic")


def connect(node: Node, interface: str, settings: ExecutionSettings) -> TrajectoryController:
    """The controller interface that the parameter `controller_interface` names."""
    if interface not in INTERFACES:
        raise InputError(f"the parameter controller_interface is {interface!r}: use one of {list(INTERFACES)}")
    if not have_control_msgs():
        if interface == "action":
            raise InputError("the parameter controller_interface is 'action', which needs the package control_msgs")
        node.get_logger().info("control_msgs is not installed: using the controller's topic, and not reading its state")
        return TopicController(node, settings, lambda: None)

    from ep_planner.ros.controllers.action import ActionController
    from ep_planner.ros.controllers.state import ControllerState

    return (
        TopicController(node, settings, ControllerState(node).take)
        if interface == "topic"
        else ActionController(node, settings)
    )
