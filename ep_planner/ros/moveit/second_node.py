"""A hidden second node that receives MoveIt's messages on its own thread."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.task import Future

from ep_planner.ros.runtime.lean_node import LeanNode

EXIT_TIME = 5.0  # s


class SecondNode:
    """rclpy unpacks a message on the thread that receives it, and a scene's meshes can take seconds.

    Received here, they do not hold up the main node, which may have to brake the arm meanwhile.

    Args:
        after_calls: called on the main node's thread after what was passed to `call_on_main`.
    """

    def __init__(self, main: Node, after_calls: Callable[[], None]) -> None:
        self.node = LeanNode(
            f"_{main.get_name()}_moveit",
            namespace=main.get_namespace(),
            context=main.context,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._after_calls = after_calls
        self._calls: deque[Callable[[], None]] = deque()
        self._guard = main.create_guard_condition(self._make_calls)
        self._executor = SingleThreadedExecutor(context=main.context)
        self._executor.add_node(self.node)
        self._closing = False
        self._thread = threading.Thread(target=self._spin, name="moveit", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._executor.create_task(lambda: None)  # merely woken, spin_once would go on waiting for work
        self._thread.join(EXIT_TIME)
        self._executor.shutdown(EXIT_TIME)
        self.node.destroy_node()

    def call_on_main(self, call: Callable[[], None] = lambda: None) -> None:
        """Have the main node's thread make a call, or only wake it. Any thread may ask."""
        self._calls.append(call)
        self._guard.trigger()

    def create_future(self) -> tuple[Future, Callable[[Any], None]]:
        """A future for a callback of this node to await, and a function that sets its result from any thread."""
        future = Future(executor=self._executor)

        def set_result(result: Any) -> None:
            future.set_result(result)
            self._executor.wake()

        return future, set_result

    def _make_calls(self) -> None:
        while self._calls:
            self._calls.popleft()()
        self._after_calls()

    def _spin(self) -> None:
        try:
            while not self._closing:
                self._executor.spin_once()
        except Exception as error:
            self.call_on_main(lambda error=error: _raise(error))  # type: ignore[misc]


def _raise(error: Exception) -> None:
    """On the main thread, so that the node brakes and ends rather than running on without its MoveIt interfaces."""
    raise error
