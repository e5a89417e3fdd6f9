"""Planning and measuring for the viewer, off the threads that serve the page. The latest situation wins."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import without_motion
from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.clearance_profile import clearance_profile
from ep_planner.execution.goal import Plan
from ep_planner.planning.planner import Planner
from ep_planner.planning.replanning import collision_checker
from ep_planner.robot.kinematics import frame_matrices
from ep_planner.robot.model import Robot
from ep_planner.viewer.situation import Situation
from ep_planner.viewer.timeline import Stage

AMPLE_CLEARANCE = 0.1  # m, beyond which it is not measured
PATH_POINTS = 100  # of each trajectory
PATIENCE = 0.2  # s that a plan may take though a newer one waits, so that dragging shows results on the way


class ToolTrace(NamedTuple):
    points: Floats  # (n, 3) in the root frame
    clearances: Floats  # (n,) m between the moving links and the obstacles


class Outcome(NamedTuple):
    asked: Situation
    answered: Situation  # with its trajectories or its error
    traces: list[ToolTrace]


class PlanningThread:
    def __init__(self, robot: Robot | Planner, present: Callable[[Outcome], None]) -> None:
        self._robot, self._present, self._changed = robot, present, threading.Condition()
        self._waiting: Situation | None = None
        self._closed, self._began, self.is_warm = False, 0.0, False
        threading.Thread(target=self._run, name="ep_planner viewer planning", daemon=True).start()

    def submit(self, situation: Situation) -> None:
        with self._changed:
            self._waiting = situation
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def is_set(self) -> bool:
        """Whether the plan under way is cancelled."""
        return self._closed or (self._waiting is not None and time.monotonic() > self._began + PATIENCE)

    def _run(self) -> None:
        while situation := self._next():
            try:
                outcome = self._outcome(situation)
            except Error as error:
                outcome = Outcome(situation, _failed(situation, error), [])
            except Exception as error:  # the page must say so, and stay alive
                logging.getLogger(__name__).exception("the viewer's planning failed")
                outcome = Outcome(situation, _failed(situation, Error(repr(error), ErrorCode.INTERNAL_ERROR)), [])
            if not (outcome.answered.error and outcome.answered.error.code is ErrorCode.CANCELLED and self.is_set()):
                self._present(outcome)

    def _next(self) -> Situation | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting)
            situation, self._waiting = self._waiting, None
            return None if self._closed else situation

    def _outcome(self, asked: Situation) -> Outcome:
        planner = self._robot = self._robot if isinstance(self._robot, Planner) else Planner(self._robot)
        answered = asked
        if asked.is_due or not (asked.trajectories or asked.error):  # with nothing to show, a drag comes next
            planner.warm_up()
            self._began, self.is_warm = time.monotonic(), True
        if asked.is_due:
            trajectory = planner.plan(asked.request, asked.scene, cancel=self)
            answered = replace(asked, trajectories=(trajectory,), error=None, is_due=False)
        return Outcome(asked, answered, [_trace(planner, answered, stage) for stage in answered.timeline.stages])


def _failed(situation: Situation, error: Error) -> Situation:
    trajectories = () if situation.is_due else situation.trajectories
    return replace(situation, trajectories=trajectories, error=error, is_due=False)


def _trace(planner: Planner, situation: Situation, stage: Stage) -> ToolTrace:
    trajectory, handle, scene = stage.trajectory, situation.handle, situation.scene_at(stage.begin)
    times = np.linspace(0.0, trajectory.duration, max(PATH_POINTS, min(2 * len(trajectory.times), 20 * PATH_POINTS)))
    plan = Plan(replace(situation.request, start=stage.before), trajectory, planning_time=0.0, goal_index=0)
    clearances = np.fromiter(clearance_profile(planner, plan, scene, times, AMPLE_CLEARANCE), float)
    checker = collision_checker(planner, trajectory.joint_names, plan.request, without_motion(scene))
    frame, T_frame_link = checker.model.mount(handle.link)
    p_frame = (T_frame_link @ handle.offset.matrix)[:, 3]
    points = [frame_matrices(checker.tree, q)[frame, :3] @ p_frame for q in trajectory.sample(times)[0]]
    return ToolTrace(np.array(points), clearances)
