"""A joint_trajectory_controller, reached through its topic."""

from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from ep_planner.planning.trajectory import Trajectory
from ep_planner.ros.conversions import joint_trajectory
from ep_planner.ros.running import time_message


class TopicController:
    """The supervisor's `Controller`. The topic confirms nothing, so only the joint states show that it listened."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(JointTrajectory, "joint_trajectory", 10)

    def connected(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def send(self, trajectory: Trajectory, start: float | None) -> None:
        message = joint_trajectory(trajectory)
        message.header.stamp = time_message(start or 0.0)
        self._publisher.publish(message)
