"""Planning for an arm that is under way: from the state that it will have been told to have a moment from now."""

from dataclasses import replace
from typing import NamedTuple

from ep_planner.errors import Error, ErrorCode, PlanningError
from ep_planner.execution.goal import Plan
from ep_planner.execution.motion import Motion, Schedule, Threat
from ep_planner.execution.station import Attempt, Station
from ep_planner.planning.replanning import resumed
from ep_planner.planning.request import JointGoal, Request, goals_of, is_hurried, is_route, moving_joints
from ep_planner.trajectory.splicing import remainder, switch_time
from ep_planner.trajectory.trajectory import Trajectory

RETRY_PERIOD = 0.03  # s between attempts to dodge, and between two choices of going on over braking
HURRY_PERIOD = 0.2  # s between attempts to save time
DAWDLING = 1.05  # times the least time from rest, above which those are made
LEAST_GAIN = 0.1  # s that they must save
NARROW = 0.5  # the share of a margin's growth that is kept when getting out of an obstacle's way
ROUNDS = 2  # of seeds: more would come too late
GRACE = 0.3  # s for which a far obstacle that seems to stand still may yet show that it moves
PATIENCE = 4  # times `replan_time`, for which a motion may go on after its goal was preempted
STOPPING_SHARE = 0.6  # of the time that braking takes, in which the arm would cover the same way without it


class _Pending(NamedTuple):
    attempt: Attempt
    trajectory: Trajectory  # that it is to be spliced onto
    switch: float  # at this time of that
    hurries: bool  # whether it is only to save time
    caution: float  # as in `Outlook`
    schedule: Schedule  # that it counts on


class Replanning:
    """One attempt at a time. Each method either splices and returns the plan, or waits, or brakes the motion."""

    def __init__(self, station: Station) -> None:
        self._station, self._settings = station, station.settings
        self._pending: _Pending | None = None
        self._retry_at = self._hurry_at = self._weigh_at = 0.0

    def abandon(self) -> None:
        if self._pending:
            self._pending.attempt.abandon()
            self._pending = None

    def redirect(self, motion: Motion, request: Request, seed: Trajectory | None, now: float) -> Plan | None:
        """Steer a motion, whose own goal is gone, to a new one."""
        motion.orphaned = min(motion.orphaned, now)
        try:
            if motion.threat or now - motion.orphaned > PATIENCE * self._settings.replan_time:
                raise Error("there is no time to plan on the way", ErrorCode.PREEMPTED)
            if self._pending:
                return self._conclude(motion, now)
            if moving_joints(self._station.planner.robot, request) != motion.plan.trajectory.joint_names:
                raise Error("the new goal moves other joints", ErrorCode.PREEMPTED)
            self._begin(self._station.started(request, now), seed, self._switch(now), now)
        except Error as error:
            self._brake(motion, error, now)
        return None

    def steer(self, motion: Motion, now: float) -> Plan | None:
        """Keep a motion clear and quick on its way to its own goal."""
        if self._pending and self._pending.hurries == bool(motion.threat):
            self.abandon()
        return self._dodge(motion, motion.threat, now) if motion.threat else self._hurry(motion, now)

    def _dodge(self, motion: Motion, threat: Threat, now: float) -> Plan | None:
        """It may keep trying while the obstacle is far off."""
        self._hurry_at = now + HURRY_PERIOD
        try:
            if self._pending:
                return self._conclude(motion, now)
            switch = self._switch(now)
            if threat.time >= switch + STOPPING_SHARE * motion.stopping_time(now):
                if now >= self._retry_at or not self._can_wait(motion, threat, now):
                    request = self._rest_of(motion, switch, now)
                    seed = None if is_route(request) else remainder(self._station.drive.trajectory, switch)
                    self._begin(request, seed, switch, now)
                return None
        except Error:
            self.abandon()
            self._retry_at = now + RETRY_PERIOD
            if self._can_wait(motion, threat, now):
                return None
        self._give_way(motion, threat, now)
        return None

    def _hurry(self, motion: Motion, now: float) -> Plan | None:
        """A plan that made way for a moving obstacle gives way to a quicker one, once there is one."""
        plan = motion.plan
        try:
            if self._pending:
                return self._conclude(motion, now)
            if now >= self._hurry_at and plan.among_movers and not plan.passes and is_hurried(plan.request):
                self._hurry_at, switch = now + HURRY_PERIOD, self._switch(now)
                if self._station.drive.trajectory.duration - switch > DAWDLING * motion.least_time_from(switch):
                    self._begin(self._rest_of(motion, switch, now), None, switch, now, hurries=True)
        except Error:
            self.abandon()
        return None

    def recover(self, motion: Motion, now: float) -> Plan | None:
        """Take a motion that brakes for an obstacle on to its goal, if it can be before it is at rest.

        If the obstacle is heading for the place where the arm will stop, a narrower margin is the lesser evil.
        """
        try:
            if self._pending:
                return self._conclude(motion, now)
            if now >= self._retry_at and self._station.surroundings.moving and not is_route(motion.plan.request):
                self._retry_at, switch = now + RETRY_PERIOD, self._switch(now)
                self._station.drive.check(now)
                caution = 1.0 if motion.is_clear(now, NARROW) else NARROW
                self._begin(self._rest_of(motion, switch, now), None, switch, now, caution=caution)
        except Error:
            self.abandon()
        return None

    def _rest_of(self, motion: Motion, switch: float, now: float) -> Request:
        request = _same_posture(unfinished(motion, switch), motion.plan)
        return self._station.started(request, now)

    def _can_wait(self, motion: Motion, threat: Threat, now: float) -> bool:
        """What stands still is not left on the path for long: if the planner died, the arm would run into it."""
        may_linger = self._settings.replan_time > 0 and (threat.moves or now - threat.since < GRACE)
        return may_linger and threat.time > self._last_chance(motion, now)

    def _last_chance(self, motion: Motion, now: float) -> float:
        """The time of the trajectory by which the arm could be at rest, after one more attempt."""
        return self._lead(now) + self._settings.replan_time + motion.stopping_time(now)

    def _lead(self, now: float) -> float:
        drive = self._station.drive
        return drive.elapsed(now) + max(drive.pace, 1.0) * (self._settings.replan_time + self._settings.reaction_time)

    def _switch(self, now: float) -> float:
        trajectory = self._station.drive.trajectory
        if (
            not self._settings.replan_time
            or (switch := switch_time(trajectory.times, self._lead(now))) >= trajectory.duration
        ):
            raise Error("there is no time to plan on the way", ErrorCode.TIMED_OUT)
        return switch

    def _begin(
        self,
        request: Request,
        seed: Trajectory | None,
        switch: float,
        now: float,
        hurries: bool = False,
        caution: float = 1.0,
    ) -> None:
        station, trajectory = self._station, self._station.drive.trajectory
        q, v, a = (dict(zip(trajectory.joint_names, x.tolist(), strict=True)) for x in trajectory.sample(switch))
        request = replace(request, start={**request.start, **q}, start_velocity=v, start_acceleration=a)
        scene = station.scene(now, switch - station.drive.elapsed(now), caution)
        attempt = station.attempt(request, scene, seed, 1 if hurries else ROUNDS)
        self._pending = _Pending(attempt, trajectory, switch, hurries, caution, Schedule.of(station.drive, now))

    def _conclude(self, motion: Motion, now: float) -> Plan | None:
        """Splice the attempt's plan, if there is one yet. Raises an Error if it has failed or comes too late."""
        assert self._pending
        station, (attempt, trajectory, switch, hurries, caution, schedule) = self._station, self._pending
        ahead = switch - station.drive.elapsed(now)
        if trajectory is not station.drive.trajectory or ahead < station.drive.pace * self._settings.reaction_time:
            raise Error(f"planning took longer than {self._settings.replan_time:g} s", ErrorCode.TIMED_OUT)
        if not attempt.future.done() or station.drive.in_transit:
            return None
        self._pending, plan = None, attempt.future.result()
        if hurries and plan.trajectory.duration + LEAST_GAIN > trajectory.duration - switch:
            return None
        if station.surroundings.revision != attempt.revision or not schedule.is_kept(station.drive, now):
            station.recheck(plan, attempt, station.scene(now, ahead, caution))
        motion.splice(plan, switch, now, proven=caution == 1)
        return plan

    def _give_way(self, motion: Motion, threat: Threat, now: float) -> None:
        if not threat.moves or not self._settings.replan_time:
            motion.stop(_blocked(threat), now)
        elif now >= self._weigh_at:
            self._weigh_at = now + RETRY_PERIOD
            motion.stop_unless_safer_on(_blocked(threat), self._last_chance(motion, now), now)

    def _brake(self, motion: Motion, reason: Error, now: float) -> None:
        self.abandon()
        motion.stop(reason, now)


def unfinished(motion: Motion, time: float) -> Request:
    """What is left of a motion's request at a time of the drive's trajectory, with no start."""
    plan, via = motion.plan, motion.plan.request.via[motion.via_points_passed(time) :]
    rest = replace(plan.request, start={}, start_velocity={}, start_acceleration={}, via=via)
    return resumed(rest, plan.trajectory.duration - motion.plan_time(time))


def _same_posture(request: Request, plan: Plan) -> Request:
    """On the way, a goal is met in the posture that was chosen for it, unless the request needs its pose."""
    goals = list(goals_of(request))
    if is_route(request) or (request.max_tool_speed is not None and not request.tool_link):
        return request
    trajectory = plan.trajectory
    goals[plan.goal_index] = JointGoal(
        dict(zip(trajectory.joint_names, trajectory.positions[-1].tolist(), strict=True))
    )
    return replace(request, goals=goals)


def _blocked(threat: Threat) -> Error:
    return PlanningError._because(threat.error, "the way is blocked", ErrorCode.PATH_BLOCKED)
