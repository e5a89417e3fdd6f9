"""One plan on its way through a controller: watched until it ends, and braked if it must not go on."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ep_planner.collision.scene import Scene
from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.braking import brake, remainder
from ep_planner.execution.drive import Drive
from ep_planner.execution.goal import Outcome, Phase, Plan, Progress
from ep_planner.execution.settings import Settings
from ep_planner.planning.planner import Planner
from ep_planner.planning.request import PoseGoal, Request
from ep_planner.planning.task import parts_of
from ep_planner.planning.trajectory import Trajectory


class Motion:
    """Sends the plan when it is made. `scene` is the one that the plan is proven against."""

    def __init__(
        self, plan: Plan, scene: Scene, planner: Planner, drive: Drive, settings: Settings, now: float
    ) -> None:
        self.plan = plan
        self.stopping: Outcome | None = None
        self._planner = planner
        self._drive = drive
        self._settings = settings
        self._scene = scene
        self._constrained = _constrained_links(plan.request, scene)
        # Re-checks are for clearance and the robot's own limits. The goal's constraints were proven of the whole path,
        # which braking keeps to, and their frames were taken at its start: an obstacle that was one may have gone.
        self._request = Request(plan.request.start, plan.request.goals, plan.request.group)
        self._clearance = plan.trajectory.clearance
        self._offset = 0.0  # the plan's time at which the tracked trajectory starts
        drive.start(plan.trajectory, now)

    @property
    def progress(self) -> Progress:
        remaining = self._drive.trajectory.duration - self._drive.progress
        share = 1.0 - remaining / (self._offset + self._drive.trajectory.duration) if remaining > 0 else 1.0
        return Progress(Phase.BRAKING if self.stopping else Phase.EXECUTING, share, remaining, self._clearance)

    def watch(self, positions: Mapping[str, float], scene: Scene, now: float) -> None:
        """Raise an Error if the motion must not go on, given where all the joints are and what stands around."""
        names, tolerance = self.plan.trajectory.joint_names, self._settings.tracking_tolerance
        self._drive.check(now)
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
                self._clearance = self._certify(self._drive.trajectory, self._drive.progress)
            except Error as error:
                raise Error(f"the way is blocked: {error}", ErrorCode.PATH_BLOCKED) from error

    def stop(self, reason: Error, now: float) -> None:
        """Brake along the path, whether or not that avoids contact. The first reason given is the one reported."""
        if self.stopping:
            return
        drive = self._drive
        limits = [self._planner.robot.limits[name] for name in drive.trajectory.joint_names]
        rates = np.array([(limit.velocity, limit.acceleration, limit.jerk) for limit in limits], float).T
        elapsed, reaction = drive.elapsed(now), self._settings.reaction_time
        if braking := brake(drive.trajectory, elapsed - reaction, elapsed + reaction, rates):
            self._offset, trajectory = braking
            drive.replace(trajectory, self._offset, now, braking=True)
        message = str(reason)
        try:
            self._clearance = self._certify(self._drive.trajectory, elapsed - self._offset)
        except Error as error:
            self._clearance = math.nan
            message += f"; the arm brakes, but may not stop clear: {error}"
        self.stopping = Outcome(reason.code, message, self.plan)

    def outcome(self, now: float) -> Outcome | None:
        """How the motion ended, or None while the arm is still under way."""
        if self.stopping:
            return self.stopping if self._drive.at_rest(now) else None
        if not self._drive.arrived(now):
            return None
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
