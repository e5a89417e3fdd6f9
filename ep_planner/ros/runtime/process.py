"""The main loop of a node's process."""

import signal
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

import rclpy
from rclpy.exceptions import ParameterException
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ep_planner.errors import Error
from ep_planner.ros.runtime.clock import STEADY

_Node = TypeVar("_Node", bound=Node)


def run(make_node: Callable[[], _Node], shut_down: Callable[[_Node, Executor], None] = lambda *_: None) -> int:
    """Spin a node until SIGINT, SIGTERM or SIGHUP, and return the exit status: 2 if its configuration is bad.

    rclpy's own signal handlers would shut the context down at once, and `shut_down` must still be able to publish.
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
            shut_down(node, executor)
            node.destroy_node()
    except (Error, ParameterException) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    finally:
        rclpy.shutdown()
    return 0
