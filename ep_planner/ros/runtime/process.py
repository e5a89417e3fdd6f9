"""The main loop of a node's process."""

import logging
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


class _RosLogHandler(logging.Handler):
    """Passes the library's warnings and errors on to a node's log."""

    def __init__(self, node: Node) -> None:
        super().__init__(logging.WARNING)
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:  # rclpy allows one severity for each line of source
            self._logger.error(self.format(record))
        else:
            self._logger.warning(self.format(record))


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
        logging.getLogger("ep_planner").addHandler(_RosLogHandler(node))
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
