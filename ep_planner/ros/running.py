"""What both nodes need from rclpy: time, parameters and a main loop."""

import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import rclpy
from builtin_interfaces.msg import Duration, Time
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from ep_planner.errors import Error

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # for timers that must run while simulated time stands still

_Node = TypeVar("_Node", bound=Node)


def now(node: Node) -> float:
    """The node's time, in seconds."""
    return float(node.get_clock().now().nanoseconds * 1e-9)


def seconds(time: Time | Duration) -> float:
    return float(time.sec + 1e-9 * time.nanosec)


def time_message(time: float) -> Time:
    sec, nanosec = divmod(round(time * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def given_parameters(node: Node) -> dict[str, Parameter]:
    """What the node's files and command line set, whether or not it is ever declared."""
    given: dict[str, Parameter] = node._parameter_overrides
    return given


def declare(
    node: Node,
    name: str,
    default: Any,
    description: str,
    bounds: tuple[float, float] | None = None,
    *,
    read_only: bool = True,
) -> Any:
    """Declare a parameter, and return its value. Whole numbers need no decimal point."""
    given = given_parameters(node)
    if (override := given.get(name)) is not None:
        if isinstance(default, float) and override.type_ is Parameter.Type.INTEGER:
            given[name] = Parameter(name, value=float(override.value))
        elif default is Parameter.Type.DOUBLE_ARRAY and override.type_ is Parameter.Type.INTEGER_ARRAY:
            given[name] = Parameter(name, value=[float(number) for number in override.value])
    descriptor = ParameterDescriptor(description=description, read_only=read_only)
    if bounds:
        descriptor.floating_point_range = [FloatingPointRange(from_value=bounds[0], to_value=bounds[1])]
    return node.declare_parameter(name, default, descriptor).value


def run(make_node: Callable[[], _Node], wind_down: Callable[[_Node, Executor], None] = lambda *_: None) -> int:
    """Spin a node until SIGINT, SIGTERM or SIGHUP, and return the exit status: 2 if its configuration is bad.

    rclpy's own signal handlers would shut the context down at once, and `wind_down` must still be able to publish.
    """
    ending = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: ending.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node, executor = make_node(), SingleThreadedExecutor()
        executor.add_node(node)
        node.create_timer(0.5, lambda: None, clock=STEADY)  # Python handles a signal only once the wait ends
        try:
            while not ending.is_set():
                executor.spin_once()
        finally:
            wind_down(node, executor)
            node.destroy_node()
    except (Error, ParameterException) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    finally:
        rclpy.shutdown()
    return 0
