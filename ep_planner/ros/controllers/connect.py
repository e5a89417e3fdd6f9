"""The choice between a controller's action and its topic."""

from rclpy.node import Node

from ep_planner.errors import InputError
from ep_planner.execution.control.controller import TrajectoryController
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.ros.controllers.names import have_control_msgs
from ep_planner.ros.controllers.profile import ProfileSource
from ep_planner.ros.controllers.topic import TopicController, needs_action

INTERFACES = ("auto", "action", "topic")


def connect(node: Node, interface: str, profile: str, settings: ExecutionSettings) -> TrajectoryController:
    """The controller interface that the parameters `controller_interface` and `controller_profile` name."""
    if interface not in INTERFACES:
        raise InputError(f"the parameter controller_interface is {interface!r}: use one of {list(INTERFACES)}")
    profiles = ProfileSource(node, profile)
    if (interface == "topic" or not have_control_msgs()) and (refusal := needs_action(profiles.profile)):
        raise InputError(refusal)
    if not have_control_msgs():
        if interface == "action":
            raise InputError("the parameter controller_interface is 'action', which needs the package control_msgs")
        node.get_logger().info("control_msgs is not installed: using the controller's topic, and not reading its state")
        return TopicController(node, settings, profiles, lambda: None)

    from ep_planner.ros.controllers.action import ActionController
    from ep_planner.ros.controllers.state import ControllerState

    return (
        TopicController(node, settings, profiles, ControllerState(node).take)
        if interface == "topic"
        else ActionController(node, settings, profiles)
    )
