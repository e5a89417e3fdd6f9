"""A blocking client of the planner node, for the demo and the tests."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.subscription import Subscription
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from ep_planner.action import Move
from ep_planner.msg import Obstacle, ObstacleArray, Shape, Status
from ep_planner.ros.runtime.clock import seconds
from ep_planner.ros.runtime.lean_node import LeanNode
from ep_planner.ros.runtime.subscriptions import LATCHED, NeverExecuted, waiting
from ep_planner.trajectory.trajectory import Trajectory

COMPILE_TIME = 900.0  # s that a first start may take on a slow machine


def read_trajectory(message: JointTrajectory) -> Trajectory:
    """A JointTrajectory of single-axis joints as a Trajectory."""
    rows = ((seconds(p.time_from_start), p.positions, p.velocities, p.accelerations) for p in message.points)
    return Trajectory(message.joint_names, *zip(*rows, strict=True))


def primitive(name: str, kind: int, dimensions: Sequence[float], position: Sequence[float], **fields: Any) -> Obstacle:
    """An obstacle of one upright shape."""
    obstacle = Obstacle(id=name, shapes=[Shape(type=kind, dimensions=[float(size) for size in dimensions])], **fields)
    obstacle.pose.position.x, obstacle.pose.position.y, obstacle.pose.position.z = map(float, position)
    return obstacle


class Client(LeanNode):
    """A node that sends goals and obstacles. It spins only while one of its methods waits.

    Attributes:
        status: the latest; None before the first.
        feedback: all that has arrived; likewise `joint_states`, once they are being recorded.
        check: called while waiting, to raise if there is no point in it.
    """

    def __init__(self, name: str, namespace: str | None = None) -> None:
        super().__init__(name, namespace=namespace)
        self.status: Status = None
        self.joint_states: list[JointState] = []
        self.feedback: list[Move.Feedback] = []
        self.check: Callable[[], None] = lambda: None
        self._recording: Subscription | None = None
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._move = ActionClient(self, Move, "ep_planner/move")
        self._obstacles = self.create_publisher(ObstacleArray, "ep_planner/obstacles", 10)
        self.create_subscription(Status, "ep_planner/status", lambda status: setattr(self, "status", status), LATCHED)

    def record_joint_states(self) -> None:
        self._recording = self._recording or self.create_subscription(
            JointState, "joint_states", lambda _: None, 1000, callback_group=NeverExecuted()
        )

    def stop_recording(self) -> None:
        if self._recording:
            self.destroy_subscription(self._recording)
        self._recording = None

    def wait(self, condition: Callable[[], Any], what: str, timeout: float = 60.0) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            self.check()
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited {timeout:g} s for {what}; the planner's status is {self.status}")
            self._spinner.spin_once(0.02)
            if self._recording:
                self.joint_states += (state for state, _ in waiting(self._recording))

    def wait_until_ready(self) -> None:
        self.wait(lambda: self.status and self.status.state != Status.STARTING, "the planner to start", COMPILE_TIME)
        self.wait(self._move.server_is_ready, "the planner's action")

    def publish_obstacles(self, *obstacles: Obstacle) -> None:
        self.wait(self._obstacles.get_subscription_count, "the planner to subscribe to obstacles")
        self._obstacles.publish(ObstacleArray(obstacles=obstacles))

    def response(self, future: Any, what: str) -> Any:
        self.wait(future.done, what)
        return future.result()

    def send(self, goal: Move.Goal) -> ClientGoalHandle:
        sent = self._move.send_goal_async(goal, lambda message: self.feedback.append(message.feedback))
        return self.response(sent, "the goal to be accepted")

    def move(self, goal: Move.Goal) -> Move.Result:
        return self.response(self.send(goal).get_result_async(), "the goal to end").result

    def destroy_node(self) -> None:
        self._spinner.shutdown()
        self._move.destroy()
        super().destroy_node()
