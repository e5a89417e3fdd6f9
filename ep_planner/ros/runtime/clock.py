"""ROS time as seconds."""

from builtin_interfaces.msg import Duration, Time
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # for timers that must run while simulated time stands still


def now(node: Node) -> float:
    """The node's time, in seconds."""
    return float(node.get_clock().now().nanoseconds * 1e-9)


def seconds(time: Time | Duration) -> float:
    return float(time.sec + 1e-9 * time.nanosec)


def time_message(time: float) -> Time:
    sec, nanosec = divmod(round(time * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)
