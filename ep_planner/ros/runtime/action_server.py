"""An action server that drops no goal of a burst."""

from contextlib import suppress
from typing import Any

from rclpy.action import ActionServer

from ep_planner.ros.runtime.subscriptions import QUEUED_REQUESTS


class QueuedActionServer(ActionServer):
    """An action server with deep queues. Its goal and accepted-goal callbacks must not be coroutines."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        queues = {f"{service}_service_qos_profile": QUEUED_REQUESTS for service in ("goal", "result", "cancel")}
        super().__init__(*arguments, **(options | queues))

    def accept_queued_goals(self) -> None:
        """Run the callbacks of all the goals that have arrived, now. The executor would take one on each turn."""
        for _ in range(QUEUED_REQUESTS.depth):
            request = self._handle.take_goal_request(self.action_type.Impl.SendGoalService.Request)
            if not all(request):
                return
            with suppress(StopIteration):  # which is how a coroutine returns
                self._execute_goal_request(request).send(None)
