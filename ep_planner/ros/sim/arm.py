"""A node that stands in for a robot's driver and its trajectory controller."""

import gc
import math
from collections.abc import Callable

from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from ep_planner.errors import InputError
from ep_planner.execution.control.profiles import PROFILES, STANDARD, profile_named
from ep_planner.execution.control.simulated_controller import SimulatedController
from ep_planner.ros.controllers.names import TOPIC, have_control_msgs
from ep_planner.ros.convert.waypoints import read_waypoints
from ep_planner.ros.runtime.clock import now, seconds, time_message
from ep_planner.ros.runtime.declaring import declare
from ep_planner.ros.runtime.lean_node import LeanNode
from ep_planner.ros.runtime.process import run


class SimulatedArmNode(LeanNode):
    def __init__(self) -> None:
        super().__init__("simulated_arm")
        self._arm = self._configured_arm()
        rate = declare(self, "rate", 250.0, "Joint states per second", (1.0, 2000.0))
        slider = "Share of a trajectory's pace at which it is run; may be changed at any time"
        declare(self, "speed_scaling", 1.0, slider, (0.0, 1.0), read_only=False)
        self._time = 0.0
        self._states = self.create_publisher(JointState, "joint_states", 100)
        if self._arm.profile.steerable:
            self.create_subscription(JointTrajectory, TOPIC, self._command, 10)
        self._update_action: Callable[[float], None] = lambda _: None
        if have_control_msgs():
            from ep_planner.ros.sim.action import SimulatedAction

            self._update_action = SimulatedAction(self, self._arm, self._command, self._advance).update
        elif not self._arm.profile.steerable:
            raise InputError(f"the profile {self._arm.profile.name} has only an action, which needs control_msgs")
        self.create_timer(1.0 / rate, self._publish_state)
        gc.freeze()  # a full collection would hold the states up for a tenth of a second

    def _configured_arm(self) -> SimulatedController:
        strings, numbers = Parameter.Type.STRING_ARRAY, Parameter.Type.DOUBLE_ARRAY
        names = declare(self, "joints", strings, "The joints that a trajectory must name")
        positions = declare(self, "initial_positions", numbers, "One for each joint; zeros if unset")
        continuous = declare(self, "continuous_joints", strings, "Those that take the short way to a first point") or []
        if not names or len(set(names)) != len(names):
            raise InputError("the parameter joints must name each of the arm's joints once")
        positions = positions or [0.0] * len(names)
        if len(positions) != len(names) or not all(map(math.isfinite, positions)):
            raise InputError("the parameter initial_positions needs one finite number for each joint")
        if unknown := [name for name in continuous if name not in names]:
            raise InputError(f"the parameter continuous_joints names {unknown}, which are not among the joints")
        profile = declare(self, "profile", STANDARD.name, f"The kind of controller: one of {list(PROFILES)}")
        lookahead = declare(self, "lookahead", 0.0, "Seconds by which the arm is ahead of the reference", (0.0, 0.1))
        start = dict(zip(names, positions, strict=True))
        return SimulatedController(start, continuous, profile_named(profile), lookahead)

    def _advance(self) -> float:
        """The time, with the arm told of a clock that went back and of the speed scaling."""
        time = now(self)
        self._arm.shift(min(time - self._time, 0.0))
        self._time = time
        if (scaling := self.get_parameter("speed_scaling").value) != self._arm.scaling:
            self._arm.scale(scaling, time)
        return time

    def _command(self, message: JointTrajectory) -> bool:
        received = self._advance()
        try:
            self._arm.command(message.joint_names, read_waypoints(message), seconds(message.header.stamp), received)
        except InputError as error:
            self.get_logger().error(f"rejected a trajectory: {error}")
            return False
        return True

    def _publish_state(self) -> None:
        time = self._advance()
        positions, velocities = self._arm.state(time)
        state = JointState(name=self._arm.joint_names, position=positions.tolist(), velocity=velocities.tolist())
        state.header.stamp = time_message(time)
        self._states.publish(state)
        self._update_action(time)


def main() -> int:
    return run(SimulatedArmNode)
