"""A simulated arm behind its controller, on a clock that the test advances."""

import numpy as np

from ep_planner.execution.joint_states import JointStates
from ep_planner.execution.simulation import SimulatedArm, Waypoint

TICK = 0.004


class Rig:
    """Is a drive's `Controller`. `pace` is its speed scaling, and `offset` the error of the joint states."""

    def __init__(self, positions, settings):
        self.now = self.arm_time = 100.0
        self.pace, self.offset = 1.0, np.zeros(len(positions))
        self.reporting = self.listening = True
        self.sent, self.executed = [], []
        self.arm = SimulatedArm(positions)
        self.states = JointStates(settings.joint_state_timeout, settings.joint_noise)

    def connected(self):
        return True

    def send(self, trajectory, start):
        self.sent.append(trajectory)
        columns = (trajectory.times, trajectory.positions, trajectory.velocities, trajectory.accelerations)
        if self.listening:
            self.arm_time = self.now  # as in the real controller, a replacement resets the scaled clock
            points = [Waypoint(*point) for point in zip(*columns, strict=True)]
            self.arm.command(trajectory.joint_names, points, start or 0.0, self.now)

    def tick(self):
        self.now += TICK
        self.arm_time += TICK * self.pace
        self.executed.append(self.arm.state(self.arm_time)[0])
        if self.reporting:
            self.states.update(self.arm.joint_names, (self.executed[-1] + self.offset).tolist(), self.now, self.now)
