"""A running motion, from rest to rest: rechecked as the scene changes, spliced onto new plans, and braked."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ep_planner.collision.scene import Scene
from ep_planner.errors import Error, ErrorCode, PlanningError
from ep_planner.execution.context import ExecutionContext, unconstrained
from ep_planner.execution.control.controller import confirmation_timeout
from ep_planner.execution.control.executor import TrajectoryExecutor
from ep_planner.execution.goal import GoalProgress, Phase, Plan
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.problem.duration import least_duration
from ep_planner.planning.replanning import recheck, scaled_limits, torque_model_of
from ep_planner.planning.request import PoseGoal, Request, parts_of
from ep_planner.planning.tracking.escort import Schedule as MeetingSchedule
from ep_planner.planning.tracking.plan import ScheduledRequest
from ep_planner.trajectory.braking import Braking, brake, stopping_time
from ep_planner.trajectory.splicing import remainder, spliced, up_to_point
from ep_planner.trajectory.trajectory import Trajectory

NOT_SEEN_TO_STOP = "the arm has not been seen to stop, and may still be moving"
CANCEL_UNANSWERED = "the controller has not confirmed the cancel, so a paused arm may move on"
STOPPED_BY_CONTROLLER = "the controller stops the arm by its own means, whose path and limits are not certified"
TIMING_SLACK = 0.002  # s by which the controller may slip before a proof among moving obstacles is void
MARGIN_SHARES = (1.0, 0.5, 0.2, 0.0)  # shares of a margin's growth, by which braking and going on are compared


class Conflict(NamedTuple):
    """A failed recheck: its error, and the time on the executor's trajectory up to which the motion is still clear."""

    error: PlanningError
    time: float
    moves: bool  # whether it is with a moving obstacle alone
    since: float  # when the motion was last free of conflicts with static obstacles


class Schedule(NamedTuple):
    """The controller's trajectory time and pace at one moment. A proof among moving obstacles depends on both."""

    time: float
    elapsed: float
    pace: float

    @classmethod
    def of(cls, executor: TrajectoryExecutor, now: float) -> "Schedule":
        return cls(now, executor.elapsed(now), executor.pace)

    def is_kept(self, executor: TrajectoryExecutor, now: float) -> bool:
        expected, end = self.elapsed + self.pace * (now - self.time), executor.trajectory.duration
        return executor.pace == self.pace and abs(min(executor.elapsed(now), end) - min(expected, end)) <= TIMING_SLACK


class RunningMotion:
    """Creating one sends its plan, which must be certified against the present scene.

    Attributes:
        plan: the latest that was sent.
        conflict: what the last check found.
        stopping: why it is braking.
        preempted_at: when its goal was preempted, if no new plan has taken over since.
    """

    _request: Request  # the plan's request, as a recheck needs it

    def __init__(self, plan: Plan, context: ExecutionContext, now: float, *, stamped: bool = False) -> None:
        self.conflict: Conflict | None = None
        self._revision = -1  # of the scene monitor, at the last proof
        self.stopping: Error | None = None
        self._context, self._executor = context, context.executor
        self._offset = 0.0  # the time since the motion's start at which the executor's trajectory starts
        self._limits = context.rate_limits(plan.trajectory.joint_names)
        self._torque_cache: tuple[Plan | None, Scene | None, TorqueModel | None] = None, None, None
        self._adopt(plan, 0.0)
        self._executor.add_efforts, self._executor.brake_again = self._with_efforts, self._brake_again
        self._executor.start(plan.trajectory, now, stamped=stamped)
        self._note_proof(now)

    @property
    def progress(self) -> GoalProgress:
        remaining = self._executor.trajectory.duration - self._executor.progress
        share = 1.0 - remaining / (self._offset + self._executor.trajectory.duration) if remaining > 0 else 1.0
        progress = GoalProgress(Phase.BRAKING if self.stopping else Phase.EXECUTING, share, remaining, self._clearance)
        if not self.stopping and (schedule := self.schedule(self._executor.progress)):
            return progress._replace(time_to_meeting=schedule.meeting)
        return progress

    def schedule(self, time: float) -> MeetingSchedule | None:
        """Of a plan that meets a moving frame, counted from a time on the executor's trajectory."""
        planned = self.plan.request.schedule if isinstance(self.plan.request, ScheduledRequest) else None
        return planned and planned.delayed(-self.plan_time(time))

    def via_points_passed(self, time: float) -> int:
        """How many of the plan's via points the arm has passed at a time on the executor's trajectory."""
        return sum(passing <= self.plan_time(time) for passing in self.plan.via_times)

    def plan_time(self, time: float) -> float:
        """The plan's time at a time on the executor's trajectory. Once braking, it ends where the arm will stop."""
        return min(self._offset + time, self._last_reached) - self._plan_start

    @property
    def stopped_at(self) -> float:
        """The time on the executor's trajectory at which a stopped arm rests; infinite at that trajectory's end."""
        return self._executor.progress if self._executor.stopped_short else math.inf

    def stopping_time(self, now: float) -> float:
        """About how long braking would take."""
        (q, v, a), torque_model = self._executor.trajectory.sample(self._executor.elapsed(now)), self._torque_model()
        return max(stopping_time(v, a, self._limits), torque_model.stopping_time(q, v) if torque_model else 0.0)

    def least_time_from(self, time: float) -> float:
        """A lower bound on a move from rest to the goal, from the executor's trajectory at `time`."""
        trajectory, request = self._executor.trajectory, self.plan.request
        limits = scaled_limits(self._context.planner, trajectory.joint_names, request)
        travel = trajectory.positions[-1] - trajectory.sample(time)[0]
        return least_duration(travel, np.ascontiguousarray(limits))

    def watch(self, now: float) -> None:
        """Update `conflict`, or raise an Error for a fault that no new plan could mend."""
        context, names = self._context, self.plan.trajectory.joint_names
        positions, start, tolerance = context.positions(now), self._request.start, context.settings.tracking_tolerance
        context.scene_monitor.require_known(now)
        self._executor.check(now)
        moved_joints = {
            name: position
            for name, position in positions.items()
            if name not in names and not np.abs(np.subtract(position, start.get(name, math.nan))) <= tolerance
        }
        if moved_joints:
            self._require_constraints(moved_joints)
            self._torque_cache = None, None, self._torque_cache[2]
        if moved_joints or context.scene_monitor.revision != self._revision or self._has_slipped(now):
            self._request = replace(self._request, start={**start, **positions})
            self._check(now, self._executor.progress)
        if self.conflict and self.conflict.error.code is ErrorCode.OVERLOADED:
            raise self.conflict.error
        self._torque_model()  # now, rather than when a conflict is waiting for it

    def splice(self, plan: Plan, switch: float, now: float, *, proven: bool) -> None:
        """Continue with a plan from the time `switch` on. Unless `proven` with the whole margin, it is rechecked."""
        kept_from = self._executor.elapsed(now) - self._context.settings.reaction_time
        offset, trajectory = spliced(self._executor.trajectory, kept_from, switch, plan.trajectory)
        self._adopt(plan, self._offset + switch)  # first, since the efforts are for its payload
        self._executor.replace(trajectory, offset, now)
        self._offset, self.stopping = self._offset + offset, None
        self._note_proof(now)
        if not proven:
            self._revision = -1

    def is_clear(self, now: float, margin_share: float) -> bool:
        return not self._conflict_of(self._executor.trajectory, 0.0, self._executor.progress, now, margin_share)

    def stop(self, reason: Error, now: float) -> None:
        """Brake along the path, whether or not that avoids contact. The first reason given is kept."""
        if not self.stopping:
            self._brake(self._braking(now) if self._executor.profile.steerable else None, reason, now)

    def stop_unless_safer_on(self, reason: Error, until: float, now: float) -> None:
        """Brake for a moving obstacle, unless going on to the time `until` is proven to keep more of its margin.

        An obstacle that has turned towards the arm may be on its way to where the arm would stop.
        """
        executor, braking = self._executor, self._braking(now)
        for margin_share in MARGIN_SHARES if braking else ():
            assert braking
            if not self._conflict_of(braking.trajectory, braking.offset, executor.progress, now, margin_share):
                break
            conflict = (
                self.conflict
                if margin_share == 1
                else self._conflict_of(executor.trajectory, 0.0, executor.progress, now, margin_share)
            )
            if conflict is None or (conflict.moves and conflict.time > until):
                return
        self._brake(braking, reason, now)

    def _brake_again(self, now: float) -> None:
        """A link that has just come back is slow, so this stop is allowed all the time until its message expires."""
        assert self.stopping
        self._brake(self._braking(now, confirmation_timeout(self._context.settings)), self.stopping, now)

    def _braking(self, now: float, transit: float | None = None) -> Braking | None:
        elapsed, reaction = self._executor.elapsed(now), self._context.settings.reaction_time
        switch = elapsed + (transit or reaction)
        return brake(self._executor.trajectory, elapsed - reaction, switch, self._limits, self._torque_model())

    def _torque_model(self) -> TorqueModel | None:
        """For the present load or, if that is refused, for the last one: the arm must be able to brake anyway."""
        (plan, loads, torque_model), present = self._torque_cache, self._context.scene_monitor.loads.scene
        if plan is not self.plan or loads is not present:
            try:
                torque_model = torque_model_of(
                    self._context.planner, self.plan.trajectory.joint_names, self._request, present
                )
            except Error as error:
                logging.getLogger(__name__).warning("braking keeps the torque limits of the earlier load: %s", error)
            self._torque_cache = self.plan, present, torque_model
        return torque_model

    def _with_efforts(self, trajectory: Trajectory) -> Trajectory:
        if self._context.planner.options.feed_forward and (torque_model := self._torque_model()):
            trajectory.efforts = torque_model.efforts(trajectory)
        return trajectory

    def _brake(self, braking: Braking | None, reason: Error, now: float) -> None:
        self.stopping = reason
        if braking:
            self._offset, self._last_reached = self._offset + braking.offset, self._offset + braking.reached
            self._executor.replace(braking.trajectory, braking.offset, now, braking=True)
        elif self._executor.profile.steerable:
            self._executor.stop_at_end(now)
        else:
            self._executor.cancel(now)
        try:
            self._check(now, self._executor.elapsed(now), margin_share=0.0)
        except Error as error:
            self.conflict = Conflict(PlanningError(str(error), error.code), 0.0, False, now)

    def stop_details(self) -> str:
        """The warnings to append to the message of a stopped goal."""
        how = "within its limits" if self.conflict and self.conflict.error.code is ErrorCode.OVERLOADED else "clear"
        doubt = f"; the arm brakes, but may not stop {how}: {self.conflict.error}" if self.conflict else ""
        unseen = f"; {NOT_SEEN_TO_STOP}" if self._executor.may_be_moving else ""
        if self._executor.cancel_unanswered and not unseen:
            unseen = f"; {CANCEL_UNANSWERED}"
        means = self._executor.halted or ("" if self._executor.profile.steerable else STOPPED_BY_CONTROLLER)
        return doubt + (f"; {means}" if means else "") + unseen

    def _adopt(self, plan: Plan, start: float) -> None:
        self.plan, self._plan_start, self._clearance, self.conflict = plan, start, plan.trajectory.clearance, None
        self.preempted_at, self._last_reached = math.inf, math.inf
        self._constrained = _constrained_links(plan.request, self._context.scene_monitor.loads.scene)
        self._request = unconstrained(plan.request)

    def _note_proof(self, now: float) -> None:
        self._revision, self._schedule = self._context.scene_monitor.revision, Schedule.of(self._executor, now)

    def _has_slipped(self, now: float) -> bool:
        """Whether the controller has left the schedule that the last check among moving obstacles assumed."""
        return self._context.scene_monitor.moving and not self._schedule.is_kept(self._executor, now)

    def _check(self, now: float, time: float, margin_share: float = 1.0) -> None:
        """Certify the executor's trajectory from `time` on, and record the clearance or the conflict."""
        self._note_proof(now)
        verdict = self._recheck(self._executor.trajectory, 0.0, time, now, margin_share)
        self._clearance, self.conflict = (math.nan, verdict) if isinstance(verdict, Conflict) else (verdict, None)

    def _conflict_of(
        self, trajectory: Trajectory, offset: float, time: float, now: float, margin_share: float
    ) -> Conflict | None:
        verdict = self._recheck(trajectory, offset, time, now, margin_share)
        return verdict if isinstance(verdict, Conflict) else None

    def _recheck(
        self, trajectory: Trajectory, offset: float, time: float, now: float, margin_share: float
    ) -> float | Conflict:
        """The clearance or conflict of a trajectory from `time` on. It starts at `offset` on the executor's."""
        rest = remainder(trajectory, time - offset)
        begin = offset + trajectory.duration - rest.duration
        scene = self._context.scene(
            now, begin - min(self._executor.elapsed(now), offset + trajectory.duration), margin_share
        )
        ends_at_goal = np.allclose(rest.positions[-1], self.plan.trajectory.positions[-1], rtol=0, atol=1e-9)
        try:
            return recheck(self._context.planner, rest, self._request, scene, ends_at_goal)
        except PlanningError as error:
            since = self.conflict.since if self.conflict and not self.conflict.moves else now
            if error.code is ErrorCode.PATH_BLOCKED:
                return Conflict(error, begin + (error.time or 0.0), True, since)
            return Conflict(error, begin + self._proven_time(rest, error, scene), False, since)

    def _proven_time(self, rest: Trajectory, error: PlanningError, scene: Scene) -> float:
        """For how long a trajectory is clear before it meets a static obstacle, which may hide an earlier conflict."""
        if error.code is ErrorCode.GOAL_IN_COLLISION:
            last = len(rest.times) // 2
        else:  # the contact may begin anywhere in its segment
            last = int(np.searchsorted(rest.times, error.time or 0.0)) - 1
        if last < 1:
            return 0.0
        if error.code is ErrorCode.GOAL_IN_COLLISION or self._context.scene_monitor.moving:
            try:
                recheck(self._context.planner, up_to_point(rest, last), self._request, scene, ends_at_goal=False)
            except PlanningError:
                return 0.0
        return float(rest.times[last])

    def _require_constraints(self, moved_joints: Mapping[str, float]) -> None:
        """A path constraint's proof is void once a joint outside the plan has moved its link."""
        robot, start = self._context.planner.robot, self._request.start
        before, after = robot.link_poses(start), robot.link_poses({**start, **moved_joints})
        for link in self._constrained:
            if not np.allclose(before[link], after[link], rtol=0, atol=1e-9):
                message = (
                    f"the joints {list(moved_joints)} are not in the plan, and have moved the constrained {link!r}"
                )
                raise Error(message, ErrorCode.CONSTRAINT_VIOLATED)


def _constrained_links(request: Request, scene: Scene) -> set[str]:
    parts = parts_of(request.path_constraints) if request.path_constraints else ()
    names = (part.link for part in parts if isinstance(part, PoseGoal))
    return {scene.attached[name].link if name in scene.attached else name for name in names}
