"""A JointTrajectory's points, unchecked, as a controller gets them."""

from trajectory_msgs.msg import JointTrajectory

from ep_planner.execution.simulation import Waypoint
from ep_planner.ros.running import seconds


def read_waypoints(message: JointTrajectory) -> list[Waypoint]:
    return [
        Waypoint(seconds(p.time_from_start), p.positions, p.velocities, p.accelerations, p.effort)
        for p in message.points
    ]
