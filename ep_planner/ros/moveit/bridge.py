"""All that the node offers to MoveIt, where moveit_msgs is installed."""

import importlib.util
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from rclpy.node import Node

from ep_planner.errors import Error, InputError
from ep_planner.execution.goal import MotionGoal, Outcome
from ep_planner.execution.state.joint_states import JointStates
from ep_planner.execution.supervisor import Supervisor
from ep_planner.ros.inputs.obstacles import ObstacleTopics
from ep_planner.ros.moveit.request_queue import Cell, Desk
from ep_planner.ros.moveit.second_node import Sideline
from ep_planner.ros.parameters import Configuration
from ep_planner.ros.runtime.clock import now

if TYPE_CHECKING:
    from ep_planner.ros.moveit.scene_follower import SceneFollower


class MoveItBridge:
    """Call every method from the node's thread, and `step` often. Without moveit_msgs it offers nothing.

    Args:
        on_planned: hears what became of each request that reached the planner.
        on_end: hears how each request ended.
        on_change: called when there is something for the node's next step to take up.
    """

    def __init__(
        self,
        node: Node,
        configuration: Configuration,
        joint_states: JointStates,
        obstacles: ObstacleTopics,
        on_planned: Callable[[MotionGoal, Outcome], None],
        on_end: Callable[[Outcome], None],
        on_change: Callable[[], None],
    ) -> None:
        values = configuration.values
        self._readers = ThreadPoolExecutor(2, "moveit")
        self._sideline: Sideline | None = None
        self._follower: SceneFollower | None = None
        self._desk: Desk | None = None
        if not importlib.util.find_spec("moveit_msgs"):
            if values["planning_scene.follow"]:
                raise InputError("the parameter planning_scene.follow needs the package moveit_msgs: install it")
            return
        from ep_planner.ros.moveit import scene_follower, servers

        cell = Cell(joint_states, obstacles.scene_monitor, obstacles.receipt, lambda: now(node))
        sideline = self._sideline = Sideline(node, on_change)
        if values["planning_scene.follow"]:
            timeout = values["planning_scene.timeout"] or math.inf
            self._follower = scene_follower.SceneFollower(node, sideline, cell.scene_monitor, timeout, self._readers)
        mirror = self._follower.mirror if self._follower else None
        settings, refuse_caveats = configuration.settings, configuration.options.refuse_caveats
        self._desk = Desk(
            cell, mirror, settings, values["group"], self._readers, sideline.on_main, on_planned, refuse_caveats
        )
        servers.MoveItServers(node, sideline, self._desk, values["time_limit"], on_end)
        sideline.start()

    def serve(self, supervisor: Supervisor) -> None:
        if self._desk:
            self._desk.supervisor = supervisor
        if self._follower:
            self._follower.mirror.robot = supervisor.robot

    def step(self) -> None:
        if self._follower:
            self._follower.step()
        if self._desk:
            self._desk.step()

    def refuse(self, reason: Error) -> None:
        """End every request, and take no more."""
        if self._desk:
            self._desk.stop(reason)
            self._desk.supervisor = None

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        if self._sideline:
            self._sideline.close()
