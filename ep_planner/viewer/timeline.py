"""Trajectories that run one after another, as the state of the whole robot at any time."""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import InputError
from ep_planner.robot.description import JointValues
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.model import Robot
from ep_planner.trajectory.knots import bound
from ep_planner.trajectory.trajectory import Trajectory


class Instant(NamedTuple):
    positions: JointValues  # of every joint
    rates: Floats  # (2, nv) the robot's velocity and acceleration


class Stage(NamedTuple):
    trajectory: Trajectory
    group: JointGroup
    begin: float  # s
    before: JointValues  # where the earlier ones have left the joints


class Timeline:
    def __init__(self, robot: Robot, start: JointValues, trajectories: Sequence[Trajectory]) -> None:
        self._start = positions = {name: at for name, at in start.items() if name in robot.limits}
        self._nv = sum(at.stop - at.start for at in map(robot.v_slice, robot.joint_names))
        *begins, self.duration = itertools.accumulate((trajectory.duration for trajectory in trajectories), initial=0.0)
        self.stages: list[Stage] = []
        for trajectory, begin in zip(trajectories, begins, strict=True):
            group = JointGroup(robot, trajectory.joint_names)
            if trajectory.space[:2] != group.space[:2]:
                raise InputError(f"the joints {list(group.names)} have other coordinates than the trajectory")
            self.stages.append(Stage(trajectory, group, begin, positions))
            positions = {**positions, **group.named(trajectory.positions[-1])}

    def at(self, time: float) -> Instant:
        rates = np.zeros((2, self._nv))
        if not self.stages:
            return Instant(self._start, rates)
        stage = self.stages[max(bisect.bisect_right(self.stages, time, key=lambda stage: stage.begin) - 1, 0)]
        q, *derivatives = stage.trajectory.sample(time - stage.begin)
        rates[:, stage.group.v_index] = derivatives
        return Instant({**stage.before, **stage.group.named(q)}, rates)

    def peaks(self) -> Floats:
        """(3, nv) bounds on the robot's velocity, acceleration and jerk."""
        peaks = np.zeros((3, self._nv))
        for trajectory, group, _, _ in self.stages:
            peaks[:, group.v_index] = np.maximum(peaks[:, group.v_index], bound(group.space, trajectory.knots).rates)
        return peaks
