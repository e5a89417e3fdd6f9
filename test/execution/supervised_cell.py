"""A supervisor with the real planner and the simulated arm, on a clock that the test advances."""

from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np
from arms import DEMO_JOINTS
from referee import RATES
from rig import TICK, Rig

import ep_planner as ep
from ep_planner.collision.shapes import Box, Pose, Solid
from ep_planner.errors import Error
from ep_planner.execution.goal import MotionGoal, Phase
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.execution.supervisor import Supervisor
from ep_planner.execution.world.obstacle import ReportedObstacle
from ep_planner.execution.world.scene_monitor import ObstacleSource, SceneMonitor

HOME = dict(zip(DEMO_JOINTS, (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0), strict=True))
AWAY = HOME | {"shoulder_pan": 1.0, "wrist_3": 1.0}
WALL = ((0.5, 0.04, 0.45), (0.65, 0.3, 0.225))  # stands across the direct way from HOME to AWAY


def box(size, position):
    return ReportedObstacle((Solid(Box(*size), Pose(position)),))


def padded_planner(robot, settings):
    return ep.Planner(robot, options=ep.Options(padding=settings.padding(robot), time_limit=30.0))


class HeldWork(Executor):
    """Work is done when the test says so."""

    def __init__(self):
        self.waiting = []

    def submit(self, function, *arguments):
        self.waiting.append((Future(), function, arguments))
        return self.waiting[-1][0]

    def finish(self):
        while self.waiting:
            future, function, arguments = self.waiting.pop(0)
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments))
                except Error as error:
                    future.set_exception(error)


class Cell(Rig):
    """An arm, its controller and a supervisor."""

    def __init__(self, robot, home=HOME, planner=None, work=None, **settings):
        self.settings = ExecutionSettings(**{"execute": True, "max_speed_scale": 0.3} | settings)
        super().__init__(home, self.settings)
        self.planning, self.work = True, work or HeldWork()
        self.scene_monitor = SceneMonitor({"camera": ObstacleSource(timeout=0.5)})
        planner = planner or padded_planner(robot, self.settings)
        self.supervisor = Supervisor(planner, self.settings, self.states, self.scene_monitor, self, self.work)
        self.run(0.1)

    def run(self, duration, until=()):
        for tick in range(round(duration / TICK)):
            self.tick()
            if self.planning:
                self.work.finish()
            if tick % 5 == 0:
                self.supervisor.step(self.now)
            if until:
                return

    def submit(self, positions=AWAY, plan_only=False, seed=None, resume=False, **fields):
        outcomes = []
        request = replace(ep.Request({}, ep.JointGoal(positions), "arm"), **fields)
        goal = MotionGoal(request, outcomes.append, plan_only, seed, resume)
        self.supervisor.submit(goal, self.now)
        return goal, outcomes

    def finish(self, outcomes):
        self.run(60.0, until=outcomes)
        (outcome,) = outcomes
        return outcome

    def move(self, *arguments, **fields):
        return self.finish(self.submit(*arguments, **fields)[1])

    def assert_smooth(self, referee):
        """The executed positions keep the limits, across every replacement too, and have come to rest."""
        self.run(0.1)
        for order, rate in enumerate(RATES, start=1):
            peaks = np.abs(np.diff(self.executed, order, axis=0)).max(axis=0) / TICK**order
            assert (peaks <= 1.001 * referee.rate_limits(DEMO_JOINTS, rate)).all(), rate
        np.testing.assert_array_equal(self.executed[-1], self.executed[-20])


def under_way(cell, seconds=1.0):
    goal, outcomes = cell.submit()
    cell.run(seconds)
    assert cell.supervisor.phase is Phase.EXECUTING
    return goal, outcomes
