"""The planner as a real process, with a client that can also play the robot's driver."""

import math
import os
import signal
import time
from array import array
from contextlib import contextmanager

import numpy as np
import rclpy
from arms import DEMO_ARM, DEMO_JOINTS, RobotFiles
from diagnostic_msgs.msg import DiagnosticArray
from ep_planner.action import Move
from ep_planner.msg import Obstacle, Shape, Status, Target
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState, PointCloud2, PointField
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from ep_planner.ros.demo.client import Client, primitive
from ep_planner.ros.demo.sandbox import Sandbox, isolation
from ep_planner.ros.runtime.clock import seconds

HOME = (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0)
AWAY = (1.0, 0.5, 1.4, -0.33, -1.57, 1.0)
WALL = ((0.5, 0.04, 0.45), (0.65, 0.3, 0.225))  # stands across the direct way from HOME to AWAY
FILES = RobotFiles.in_folder(DEMO_ARM)._asdict()
PATIENT = {"joint_state_timeout": 5.0, "time_limit": 30.0, "progress_timeout": 30.0, "reaction_time": 0.2}


def goal(positions=AWAY, **fields):
    return Move.Goal(goals=[Target(joint_names=DEMO_JOINTS, positions=positions)], **fields)


def wall(name="wall"):
    return primitive(name, Shape.BOX, *WALL)


def cloud(points):
    """As a depth camera's driver lays it out: float32, with a fourth number in each point."""
    rows = np.column_stack([points, np.zeros(len(points))]).astype("<f4")
    fields = [PointField(name=n, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, n in enumerate("xyz")]
    return PointCloud2(
        height=1, width=len(rows), fields=fields, point_step=16, row_step=rows.nbytes, data=array("B", rows.tobytes())
    )


def camera_cloud(columns, rows, wall_in_view=True):
    """A depth image of WALL's face or, without it, of a face as large that is far from the arm."""
    (width, _, height), (x, y, z) = WALL
    across, up = np.meshgrid(np.linspace(-0.5, 0.5, columns), np.linspace(-0.5, 0.5, rows))
    points = np.stack([x + width * across, y + 0 * up + (0.0 if wall_in_view else 3.0), z + height * up], axis=-1)
    message = cloud(points.reshape(-1, 3))
    message.height, message.width, message.row_step = rows, columns, 16 * columns
    return message


def columns(message):
    """A JointTrajectory as the referee takes it."""
    rows = [(seconds(p.time_from_start), p.positions, p.velocities, p.accelerations) for p in message.points]
    return message.joint_names, *zip(*rows, strict=True)


class Cell(Client):
    """`sent` collects all that the planner publishes for the controller."""

    def __init__(self, sandbox, log):
        super().__init__("test", sandbox.namespace)
        self.sandbox, self.log, self.sent, self.planner = sandbox, log, [], None
        self.commands = self.create_subscription(JointTrajectory, "joint_trajectory", self.sent.append, 10)
        self.stop = self.create_client(Trigger, "ep_planner/stop")

    def start_planner(self, arguments=(), wrapper=(), **parameters):
        """It uses the controller's topic, which alone needs no control_msgs, and alone can be overheard."""
        parameters = FILES | PATIENT | {"controller_interface": "topic"} | parameters
        with self.log.open("ab") as log:
            self.planner = self.sandbox.start(
                "planner", parameters=parameters, log=log, arguments=arguments, wrapper=wrapper
            )
        self.check = self._check_alive

    def start_arm(self, arguments=(), wrapper=(), **parameters):
        parameters = {"joints": DEMO_JOINTS, "initial_positions": HOME, "rate": 100.0} | parameters
        self.record_joint_states()
        return self.sandbox.start("simulated_arm", parameters=parameters, arguments=arguments, wrapper=wrapper)

    def report(self, names, positions, stamp=None):
        """Publish these positions, best-effort and with NaN velocities, until the timer returned is cancelled."""
        publisher = self.create_publisher(JointState, "joint_states", qos_profile_sensor_data)

        def publish():
            state = JointState(name=names, position=positions, velocity=[math.nan] * len(names))
            state.header.stamp = stamp or self.get_clock().now().to_msg()
            publisher.publish(state)

        return self.create_timer(0.02, publish)

    def wait_until_clear(self):
        self.wait_until_ready()
        self.wait(lambda: self.status.state == Status.READY and not self.status.problems, "the problems to go")

    def wait_for_problem(self, words):
        self.wait(lambda: self.status and any(words in text for text in self.status.problems), f"the problem {words!r}")

    def set_obstacles(self, *obstacles):
        """Replace them all, and wait until the planner has."""
        self.publish_obstacles(Obstacle(operation=Obstacle.REMOVE_ALL))
        self.wait(lambda: self.status.obstacle_count == 0, "the obstacles to go")
        self.publish_obstacles(*obstacles)
        self.wait(lambda: self.status.obstacle_count == len(obstacles), "the obstacles to arrive")

    def set_off(self):
        """Start a slow move to AWAY, and return its handle once the arm is at speed."""
        self.feedback.clear()
        handle = self.send(goal(velocity_scale=0.05))
        self.wait(lambda: self.feedback and self.feedback[-1].progress > 0.05, "the arm to move")
        while len(self.sent) > 1 and self.sent[-1] == self.sent[-2]:  # it is repeated if the arm is late to set off
            self.sent.pop()
        return handle

    def ending(self, handle):
        return self.response(handle.get_result_async(), "the goal to end")

    def pause(self, duration):
        end = time.monotonic() + duration
        self.wait(lambda: time.monotonic() > end, "the pause to end")

    def call_stop(self):
        self.wait(self.stop.service_is_ready, "the stop service")
        return self.response(self.stop.call_async(Trigger.Request()), "the answer of the stop service")

    @contextmanager
    def frozen(self, process):
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def diagnostic(self, condition=lambda entry: True):
        """The planner's next entry on /diagnostics that meets the condition."""
        found, name = [], f"{self.sandbox.namespace}/ep_planner"

        def note(message):
            found.extend(entry for entry in message.status if entry.name == name and condition(entry))

        subscription = self.create_subscription(DiagnosticArray, "/diagnostics", note, 10)
        self.wait(lambda: found, "the diagnostics")
        self.destroy_subscription(subscription)
        return found[0]

    def _check_alive(self):
        assert self.planner.poll() is None, self.log.read_text()


@contextmanager
def open_cell(folder):
    if not rclpy.ok():
        os.environ.update(isolation())
        rclpy.init()
    with Sandbox("test") as sandbox:
        cell = Cell(sandbox, folder / "planner.log")
        try:
            yield cell
        finally:
            cell.destroy_node()
