"""A node that stands in for a robot's driver and its joint_trajectory_controller."""

import math

from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from ep_planner.errors import InputError
from ep_planner.execution.simulation import SimulatedArm, Waypoint
from ep_planner.ros.running import declare, now, run, seconds, time_message


class SimulatedArmNode(Node):
    def __init__(self) -> None:
        super().__init__("simulated_arm")
        names = declare(self, "joints", Parameter.Type.STRING_ARRAY, "The joints that a trajectory must name")
        positions = declare(
            self, "initial_positions", Parameter.Type.DOUBLE_ARRAY, "One for each joint; zeros if unset"
        )
        rate = declare(self, "rate", 250.0, "Joint states per second", (1.0, 2000.0))
        if not names or len(set(names)) != len(names):
            raise InputError("the parameter joints must name each of the arm's joints once")
        positions = positions or [0.0] * len(names)
        if len(positions) != len(names) or not all(map(math.isfinite, positions)):
            raise InputError("the parameter initial_positions needs one finite number for each joint")
        self._arm = SimulatedArm(dict(zip(names, positions, strict=True)))
        self._states = self.create_publisher(JointState, "joint_states", 100)
        self.create_subscription(JointTrajectory, "joint_trajectory", self._on_trajectory, 10)
        self.create_timer(1.0 / rate, self._publish_state)

    def _on_trajectory(self, message: JointTrajectory) -> None:
        received = now(self)
        points = [
            Waypoint(seconds(p.time_from_start), p.positions, p.velocities, p.accelerations, p.effort)
            for p in message.points
        ]
        try:
            self._arm.command(message.joint_names, points, seconds(message.header.stamp), received)
        except InputError as error:
            self.get_logger().error(f"rejected a trajectory: {error}")

    def _publish_state(self) -> None:
        time = now(self)
        positions, velocities = self._arm.state(time)
        state = JointState(name=self._arm.joint_names, position=positions.tolist(), velocity=velocities.tolist())
        state.header.stamp = time_message(time)
        self._states.publish(state)


def main() -> int:
    return run(SimulatedArmNode)
