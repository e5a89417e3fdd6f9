"""One plan on its way through a controller: watched until it ends, and braked if it must not go on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np

from ep_planner.collision.scene import Scene
from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.braking import brake, remainder
from ep_planner.execution.goal import Outcome, Phase, Plan, Progress
from ep_planner.execution.joint_states import JointStates
from ep_planner.execution.settings import Settings
from ep_planner.execution.tracking import Tracker
from ep_planner.planning.planner import Planner
from ep_planner.planning.request import PoseGoal, Request
from ep_planner.planning.task import parts_of
from ep_planner.planning.trajectory import Trajectory


class Controller(Protocol):
    """The way to a joint_trajectory_controller."""

    def connected(self) -> bool: ...

    def send(self, trajectory: Trajectory, start: float | None) -> None:
        """Replace the motion with one whose clock is zero at `start`, or on arrival for None."""


class Motion:
    """Sends the plan when it is made. `scene` is the one that the plan is proven against."""

    def __init__(
        self, plan: Plan, scene: Scene, planner: Planner, controller: Controller, settings: Settings, now: float
    ) -> None:
        self.plan = plan
        self.stopping: Outcome | None = None
        self._planner = planner
        self._controller = controller
        self._settings = settings
        self._scene = scene
        self._constrained = _constrained_links(plan.request, scene)
        # Re-checks are for clearance and the robot's own limits. The goal's constraints were proven of the whole path,
        # which braking keeps to, and their frames were taken at its start: an obstacle that was one may have gone.
        self._request = Request(plan.request.start, plan.request.goals, plan.request.group)
        self._clearance = plan.trajectory.clearance
        self._offset = 0.0  # the plan's time at which the tracked trajectory starts
        self.tracker = Tracker(plan.trajectory, now, settings.tracking_tolerance)
        controller.send(plan.trajectory, None)

    @property
    def progress(self) -> Progress:
        remaining = self.tracker.trajectory.duration - self.tracker.progress
        share = 1.0 - remaining / (self._offset + self.tracker.trajectory.duration) if remaining > 0 else 1.0
        return Progress(Phase.BRAKING if self.stopping else Phase.EXECUTING, share, remaining, self._clearance)

    def watch(self, positions: Mapping[str, float], scene: Scene, now: float) -> None:
        """Raise an Error if the motion must not go on, given where all the joints are and what stands around."""
        names, tolerance = self.plan.trajectory.joint_names, self._settings.tracking_tolerance
        worst = int(np.argmax(self.tracker.errors))
        if not self.tracker.errors[worst] <= tolerance:
            raise Error(
                f"joint {names[worst]!r} is {self.tracker.errors[worst]:.4f} off the path, "
                f"and tracking_tolerance is {tolerance:g}",
                ErrorCode.TRACKING_ERROR,
            )
        if now - self.tracker.advanced > self._settings.progress_timeout:
            raise Error(
                f"the arm has made no progress for {self._settings.progress_timeout:g} s: "
                f"check that the controller is active, and that its joints are {list(names)}",
                ErrorCode.CONTROLLER_FAILED,
            )
        start = self._request.start
        drifted = {
            name: position
            for name, position in positions.items()
            if name not in names and not np.abs(np.subtract(position, start.get(name, math.nan))) <= tolerance
        }
        if drifted:
            self._require_constraints(drifted)
        if drifted or scene is not self._scene:
            self._scene, self._request = scene, replace(self._request, start={**start, **positions})
            try:
                self._clearance = self._certify(self.tracker.trajectory, self.tracker.progress)
            except Error as error:
                raise Error(f"the way is blocked: {error}", ErrorCode.PATH_BLOCKED) from error

    def stop(self, reason: Error, now: float) -> None:
        """Brake along the path, whether or not that avoids contact. The first reason given is the one reported."""
        if self.stopping:
            return
        tracker = self.tracker
        limits = [self._planner.robot.limits[name] for name in tracker.trajectory.joint_names]
        rates = np.array([(limit.velocity, limit.acceleration, limit.jerk) for limit in limits], float).T
        elapsed, reaction = tracker.elapsed(now), self._settings.reaction_time
        if braking := brake(tracker.trajectory, elapsed - reaction, elapsed + reaction, rates):
            self._offset, trajectory = braking
            self._controller.send(trajectory, tracker.origin + self._offset)
            self.tracker = Tracker(trajectory, tracker.origin + self._offset, self._settings.tracking_tolerance)
        message = str(reason)
        try:
            self._clearance = self._certify(self.tracker.trajectory, elapsed - self._offset)
        except Error as error:
            self._clearance = math.nan
            message += f"; the arm brakes, but may not stop clear: {error}"
        self.stopping = Outcome(reason.code, message, self.plan)

    def outcome(self, joint_states: JointStates, now: float) -> Outcome | None:
        """How the motion ended, or None while the arm is still under way."""
        names, overdue = self.plan.trajectory.joint_names, self.tracker.overdue(now)
        if overdue < 0:
            return None
        try:
            positions = joint_states.positions(names, now)
        except Error:
            return self.stopping
        if joint_states.moving(names):
            return self.stopping if overdue > self._settings.progress_timeout else None
        if self.stopping or not self.tracker.at_end(positions):
            return self.stopping
        return Outcome(ErrorCode.SUCCESS, "the arm is at the goal", self.plan)

    def _require_constraints(self, drifted: Mapping[str, float]) -> None:
        """A path constraint's proof is void once a joint outside the plan has moved its link."""
        robot, start = self._planner.robot, self._request.start
        before, after = robot.link_poses(start), robot.link_poses({**start, **drifted})
        for link in self._constrained:
            if not np.allclose(before[link], after[link], rtol=0, atol=1e-9):
                message = f"the joints {list(drifted)} are not in the plan, and have moved the constrained {link!r}"
                raise Error(message, ErrorCode.CONSTRAINT_VIOLATED)

    def _certify(self, trajectory: Trajectory, time: float) -> float:
        return self._planner.certify(remainder(trajectory, time), self._request, self._scene)


def _constrained_links(request: Request, scene: Scene) -> set[str]:
    parts = parts_of(request.path_constraints) if request.path_constraints else ()
    names = (part.link for part in parts if isinstance(part, PoseGoal))
    return {scene.attached[name].link if name in scene.attached else name for name in names}
