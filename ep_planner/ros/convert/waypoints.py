"""A JointTrajectory's points, unchecked, as a controller gets them."""

from trajectory_msgs.msg import JointTrajectory

from ep_planner.execution.control.simulated_controller import TrajectoryPoint
from ep_planner.ros.runtime.clock import seconds


def read_waypoints(message: JointTrajectory) -> list[TrajectoryPoint]:
    return [
        TrajectoryPoint(seconds(p.time_from_start), p.positions, p.velocities, p.accelerations, p.effort)
        for p in message.points
    ]
