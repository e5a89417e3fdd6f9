"""The node's status: ~/status, /diagnostics and the log."""

import math
from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ep_planner.errors import ErrorCode
from ep_planner.execution.goal import Outcome, Phase
from ep_planner.execution.supervisor import Supervisor
from ep_planner.execution.world.scene_monitor import SceneMonitor
from ep_planner.msg import Status
from ep_planner.ros.inputs.obstacles import POINTS
from ep_planner.ros.runtime.clock import now
from ep_planner.ros.runtime.subscriptions import LATCHED


class StatusPublisher:
    """Publishes ~/status on every change, and /diagnostics when asked."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._status = Status(duration=math.nan, clearance=math.nan)
        self._statuses = node.create_publisher(Status, "~/status", LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._unpublished = True

    def goal_ended(self, outcome: Outcome) -> None:
        """Log an outcome, and put it in the next status."""
        status, plan = self._status, outcome.plan
        status.goals_ended, status.code, status.message = status.goals_ended + 1, int(outcome.code), outcome.message
        status.planning_time = plan.planning_time if plan else 0.0
        status.duration = float(plan.trajectory.duration) if plan else math.nan
        status.clearance = float(plan.trajectory.clearance) if plan else math.nan
        self._unpublished = True
        if outcome.code is ErrorCode.SUCCESS:
            self._node.get_logger().info(outcome.message)
        else:
            self._node.get_logger().warning(f"{outcome.code.name}: {outcome.message}")

    def update(self, phase: Phase, problems: Sequence[str], obstacle_count: int) -> None:
        """Publish the status if it has changed."""
        status = self._status
        if self._unpublished or (status.state, status.problems, status.obstacle_count) != (
            phase,
            problems,
            obstacle_count,
        ):
            status.state, status.problems, status.obstacle_count = int(phase), list(problems), obstacle_count
            status.header.stamp = self._node.get_clock().now().to_msg()
            self._statuses.publish(status)
            self._unpublished = False

    def diagnose(self, supervisor: Supervisor | None, scene_monitor: SceneMonitor) -> None:
        status, time = self._status, now(self._node)
        warnings = list(status.problems)
        warnings += (caveat for caveat in scene_monitor.caveats(time) if caveat not in "".join(status.problems))
        values: dict[str, float] = {"obstacle_count": status.obstacle_count}
        observed = scene_monitor.sources[POINTS].observed
        values["points_age"] = math.nan if observed is None else time - observed
        if supervisor:
            values |= _measures(supervisor, time)
        entry = DiagnosticStatus(
            level=DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            message="; ".join(warnings) or Phase(status.state).name.lower(),
            values=[KeyValue(key=key, value=f"{value:.6g}") for key, value in values.items()],
        )
        message = DiagnosticArray(status=[entry])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)


def _measures(supervisor: Supervisor, time: float) -> dict[str, float]:
    """The values of the diagnostics, in seconds and metres. NaN stands for unknown."""
    executor, plan = supervisor.executor, supervisor.latest_plan
    return {
        "planning_time": plan.planning_time if plan else math.nan,
        "clearance": plan.trajectory.clearance if plan else math.nan,
        "joint_state_age": executor.feedback.joint_state_age(supervisor.joint_names, time),
        "controller_state_age": time - executor.feedback.heard,
        "clock_offset": executor.feedback.clock_offset(supervisor.joint_names),
        "pace": executor.pace,
    }
