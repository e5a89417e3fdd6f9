"""A controller's action and state lie beside its topic, so one remapping of `joint_trajectory` finds all three."""

from importlib.util import find_spec

from rclpy.node import Node

TOPIC = "joint_trajectory"
ACTION = "follow_joint_trajectory"
STATE = "controller_state"


def have_control_msgs() -> bool:
    return find_spec("control_msgs") is not None


def resolve(node: Node, name: str) -> str:
    """The full name of the topic, action or state. A remapping of that very name comes first."""
    remapped = str(node.resolve_topic_name(name))
    if remapped != node.resolve_topic_name(name, only_expand=True):
        return remapped
    return f"{node.resolve_topic_name(TOPIC).rpartition('/')[0]}/{name}"
