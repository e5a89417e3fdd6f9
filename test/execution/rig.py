"""A simulated arm behind its controller, on a clock that the test advances."""

import math

import numpy as np

from ep_planner.errors import InputError
from ep_planner.execution.control.controller import CommandHandle, CommandStatus, ControllerReference
from ep_planner.execution.control.simulated_controller import SimulatedController, TrajectoryPoint
from ep_planner.execution.state.joint_states import JointStates

TICK = 0.004


def waypoints(trajectory):
    columns = (trajectory.times, trajectory.positions, trajectory.velocities, trajectory.accelerations)
    return [TrajectoryPoint(*point) for point in zip(*columns, strict=True)]


class Rig:
    """Is a `TrajectoryController`: by default a topic, with nothing coming back but joint states.

    Attributes:
        action: it answers for each trajectory, and can cancel.
        referring: it gives its reference; with `telling_pace`, also its speed scaling, which is `pace`.
        listening, rejecting: whether trajectories arrive, after `latency`, and whether they are all rejected.
        reporting: joint states come, wrong by `offset`, `servo_ticks` behind, and wrapped for `continuous` joints.
        periods: for some joints, the ticks from one position to the next. In between, and if infinite, they are NaN.
        clock_offset: by which the robot's clock is ahead of `now`.
    """

    def __init__(self, positions, settings, continuous=()):
        self.now, self.clock_offset, self.latency, self.servo_ticks = 100.0, 0.0, 0.0, 0
        self.offset, self.continuous, self.periods = np.zeros(len(positions)), continuous, {}
        self.reporting = self.listening = self.present = True
        self.action = self.referring = self.telling_pace = self.rejecting = False
        self.sent, self.executed, self.cancels = [], [], 0
        self.arm = SimulatedController(positions, continuous)
        self.states = JointStates(settings.joint_state_timeout, settings.joint_noise)
        self._in_flight, self._goal, self._reference, self._cancelling = [], None, None, False

    @property
    def robot_time(self):
        return self.now + self.clock_offset

    @property
    def pace(self):
        return self.arm.scaling

    @pace.setter
    def pace(self, pace):
        self.arm.scale(pace, self.robot_time)

    @property
    def profile(self):
        return self.arm.profile

    def absence(self):
        return "" if self.present else "the controller has gone"

    def clock(self):
        return self.now

    def send(self, trajectory, start):
        self.sent.append(trajectory)
        command = CommandHandle(CommandStatus.AWAITED if self.action else CommandStatus.NONE)
        if self.listening:
            self._post(trajectory, start or 0.0, command)
        return command

    def cancel(self):
        self.cancels += self.action
        if self.action:
            self._post(None, 0.0, None)
        return self.action

    def poll(self):
        reference, self._reference = self._reference, None
        return reference

    def end_goal(self, answer, detail=""):
        if self._goal:
            self._goal.status, self._goal.detail, self._goal = answer, detail, None

    def tick(self):
        self.now += TICK
        self._deliver()
        names, time = self.arm.joint_names, self.robot_time
        positions, velocities = self.arm.reference(time)
        self.executed.append(self.arm.state(time)[0] if self.arm.lookahead else positions)
        if self._goal and self.arm.finished(time):
            self.end_goal(CommandStatus.DISPLACED if self._cancelling else CommandStatus.SUCCEEDED)
        if self.referring:
            columns = (dict(zip(names, column.tolist(), strict=True)) for column in (positions, velocities))
            self._reference = ControllerReference(time, *columns, self.telling_pace * self.arm.reported_scaling)
        if self.reporting:
            measured = (self.executed[max(len(self.executed) - 1 - self.servo_ticks, 0)] + self.offset).tolist()
            for index in map(names.index, self.continuous):
                measured[index] = math.remainder(measured[index], math.tau)
            for name, period in self.periods.items():
                if len(self.executed) % period:
                    measured[names.index(name)] = math.nan
            self.states.update(names, measured, time, self.now)

    def _post(self, trajectory, start, command):
        """With no trajectory, it is a cancel."""
        self._in_flight.append((self.now + self.latency, trajectory, start, command))
        self._deliver()

    def _cancel_goal(self):
        if self._goal:
            self.arm.hold(self.robot_time)
            self._cancelling = True
            if self.arm.finished(self.robot_time):
                self.end_goal(CommandStatus.DISPLACED)

    def _deliver(self):
        while self._in_flight and self._in_flight[0][0] <= self.now + 1e-9:
            _, trajectory, start, command = self._in_flight.pop(0)
            if trajectory is None:
                self._cancel_goal()
                continue
            try:
                points = [] if self.rejecting else waypoints(trajectory)
                self.arm.command(trajectory.joint_names, points, start, self.robot_time)
            except InputError:
                command.status = CommandStatus.REJECTED if self.action else CommandStatus.NONE
                continue
            if self.action:
                self.end_goal(CommandStatus.DISPLACED)
                self._goal, command.status, self._cancelling = command, CommandStatus.ACCEPTED, False
