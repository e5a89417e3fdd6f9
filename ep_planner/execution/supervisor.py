"""Takes goals from their arrival to their end: when to plan, whether to send, and when to stop."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from ep_planner.collision.scene import Scene
from ep_planner.errors import Error, ErrorCode, InputError
from ep_planner.execution.arrival import reached_goal
from ep_planner.execution.controller import Controller
from ep_planner.execution.drive import Drive
from ep_planner.execution.goal import Goal, Outcome, Phase, Plan, Progress
from ep_planner.execution.joint_states import JointStates
from ep_planner.execution.motion import Motion
from ep_planner.execution.settings import Settings
from ep_planner.execution.surroundings import Surroundings
from ep_planner.planning.planner import Planner
from ep_planner.planning.request import Request
from ep_planner.robot.description import JointType

MAX_WAITING_GOALS = 16


@dataclass(eq=False)
class _Job:
    """A goal that has no plan yet. One that `moves` the arm is planned once the arm is at rest."""

    goal: Goal
    moves: bool
    waiting_since: float
    cancel: threading.Event = field(default_factory=threading.Event)
    planning: tuple[Future[Plan], Scene] | None = None


class Supervisor:
    """Call every method from one thread, and `step` often. Only planning runs elsewhere, on `workers`.

    A goal that moves the arm preempts the one before it. Goals that only plan run beside it and leave it alone.
    """

    def __init__(
        self,
        planner: Planner,
        settings: Settings,
        joint_states: JointStates,
        surroundings: Surroundings,
        controller: Controller,
        workers: Executor,
        on_planned: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_planned` is called from a worker when there is a result for the next `step` to take up."""
        self.robot = planner.robot
        surroundings.set_robot(self.robot, settings.tracking_tolerance)
        self.latest_plan: Plan | None = None
        self._planner = planner
        self._settings = settings
        self._joint_states = joint_states
        self._surroundings = surroundings
        continuous = [name for name, joint in self.robot.joints.items() if joint.type is JointType.CONTINUOUS]
        self.drive = Drive(controller, joint_states, settings, continuous)
        self._workers = workers
        self._on_planned = on_planned
        self._jobs: list[_Job] = []
        self._running: tuple[Goal, Motion] | None = None

    @property
    def joint_names(self) -> list[str]:
        """The joints that must be known: those that move collision geometry."""
        return self._surroundings.loads.joint_names

    @property
    def phase(self) -> Phase:
        if self._running:
            return self._running[1].progress.phase
        return Phase.PLANNING if self._jobs else Phase.READY

    def progress(self, goal: Goal) -> Progress:
        return self._running[1].progress if self._running and self._running[0] is goal else Progress(Phase.PLANNING)

    def problems(self, now: float) -> list[Error]:
        """All that would make a goal fail now, whatever it asked for."""
        problems = []
        checks = (self._positions, self._surroundings.scene, self.drive.require_ready)
        for check in checks if self._settings.execute else checks[:2]:
            try:
                check(now)
            except Error as error:
                problems.append(error)
        return problems

    def submit(self, goal: Goal, now: float) -> None:
        job = _Job(goal, self._settings.execute and not goal.plan_only, now)
        if not goal.plan_only and (goal.request.start or goal.request.start_velocity):
            goal.on_end(Outcome(ErrorCode.INVALID_INPUT, "a start state can only be given with plan_only"))
        elif not job.moves and len(self._jobs) >= MAX_WAITING_GOALS:
            goal.on_end(Outcome(ErrorCode.BUSY, f"{len(self._jobs)} goals are already waiting to be planned"))
        else:
            if job.moves:
                self._interrupt(Error("a newer goal took its place", ErrorCode.PREEMPTED), now, _moves)
            self._jobs.append(job)
            self.step(now)

    def cancel(self, goal: Goal, now: float) -> None:
        self._interrupt(Error("the goal was cancelled", ErrorCode.CANCELLED), now, lambda other: other is goal)

    def stop(self, reason: Error, now: float) -> None:
        """Brake, and discard every goal."""
        self._interrupt(reason, now, lambda _: True)

    def step(self, now: float) -> None:
        self._observe(now)
        self._surroundings.expire(now)
        if self._running:
            self._follow(*self._running, now)
        for job in list(self._jobs):
            try:
                self._advance(job, now)
            except Error as error:
                self._end(job, Outcome(error.code, str(error)))

    def _interrupt(self, reason: Error, now: float, chosen: Callable[[Goal], bool]) -> None:
        self._observe(now)
        if self._running and chosen(self._running[0]):
            self._running[1].stop(reason, now)
        for job in [job for job in self._jobs if chosen(job.goal)]:
            self._end(job, Outcome(reason.code, str(reason)))

    def _observe(self, now: float) -> None:
        if clock_jump := self.drive.observe(now):
            self.stop(clock_jump, now)

    def _follow(self, goal: Goal, motion: Motion, now: float) -> None:
        if not motion.stopping:
            try:
                motion.watch(self._positions(now), self._surroundings.scene(now), now)
            except Error as error:
                motion.stop(error, now)
        if outcome := motion.outcome(now):
            self._running = None
            goal.on_end(outcome)

    def _advance(self, job: _Job, now: float) -> None:
        if job.planning is None:
            self._start_planning(job, now)
        elif job.planning[0].done():
            future, scene = job.planning
            self.latest_plan = plan = future.result()
            if job.moves:
                self._execute(job, plan, scene, now)
            elif job.goal.plan_only:
                self._end(job, Outcome(ErrorCode.SUCCESS, "planned", plan))
            else:
                message = "planned, but not sent: the parameter execute is false"
                self._end(job, Outcome(ErrorCode.EXECUTION_DISABLED, message, plan))

    def _start_planning(self, job: _Job, now: float) -> None:
        request = job.goal.request
        if unknown := set(request.start) - set(self.robot.joints):
            raise InputError(f"the start state names {sorted(unknown)}, which the robot does not have")
        start = self.drive.start_positions((name for name in self.joint_names if name not in request.start), now)
        for name in set(self.robot.joint_names) - set(self.joint_names):
            with suppress(Error):  # it moves no geometry, so it matters only if it is to be planned for
                start |= self.drive.start_positions([name], now)
        request = replace(request, start={**start, **request.start})
        scene = self._surroundings.scene(now)
        if request.tool_link and request.tool_link not in (tools := [*self.robot.links, *scene.attached]):
            raise InputError(f"tool_link is {request.tool_link!r}: use a link or an attached object, one of {tools}")
        if job.moves and not self._at_rest(job, now):
            return
        if not job.goal.plan_only:
            cap = self._settings.max_speed_scale
            request = replace(
                request,
                velocity_scale=min(request.velocity_scale, cap),
                acceleration_scale=min(request.acceleration_scale, cap),
            )
        job.planning = (self._workers.submit(self._plan, request, scene, job), scene)
        job.planning[0].add_done_callback(lambda _: self._on_planned())

    def _at_rest(self, job: _Job, now: float) -> bool:
        if self._running:
            job.waiting_since = now
            return False
        moving = self._joint_states.moving(self.joint_names)
        if moving and now - job.waiting_since > self._settings.progress_timeout:
            raise Error(f"the joints {moving} keep moving, and this node is not moving them", ErrorCode.ARM_MOVING)
        return not moving

    def _plan(self, request: Request, scene: Scene, job: _Job) -> Plan:
        began = time.perf_counter()  # only reported
        try:
            trajectory = self._planner.plan(request, scene, seed=job.goal.seed, cancel=job.cancel)
            goal_index = reached_goal(self._planner, request, scene, trajectory)
        except Error:
            raise
        except Exception as error:
            raise Error(f"the planner failed unexpectedly: {error!r}", ErrorCode.INTERNAL_ERROR) from error
        return Plan(request, trajectory, time.perf_counter() - began, goal_index)

    def _execute(self, job: _Job, plan: Plan, planned_scene: Scene, now: float) -> None:
        """Send a plan if all that it rests on still holds. If the world has changed under it, plan again."""
        assumed = {
            name: rates for name in plan.trajectory.joint_names if (rates := self.robot.assumed_limits.get(name))
        }
        if assumed and not self._settings.allow_assumed_limits:
            message = f"planned, but not sent: give the limits {assumed} in a limits file, or set allow_assumed_limits"
            self._end(job, Outcome(ErrorCode.LIMITS_ASSUMED, message, plan))
            return
        self.drive.require_ready(now)
        positions, scene = self.drive.start_positions(self.joint_names, now), self._surroundings.scene(now)
        try:
            self._recheck(plan, positions, scene, scene is not planned_scene)
        except Error:
            if now - job.waiting_since > self._settings.progress_timeout:
                raise
            job.planning = None
        else:
            self._jobs.remove(job)
            self._running = (job.goal, Motion(plan, scene, self._planner, self.drive, self._settings, now))

    def _recheck(self, plan: Plan, positions: dict[str, float], scene: Scene, scene_changed: bool) -> None:
        for name, position in positions.items():
            if (
                not np.abs(np.subtract(position, plan.request.start.get(name, np.nan)))
                <= 2 * self._settings.joint_noise
            ):
                raise Error(f"joint {name!r} moved while the motion was being planned", ErrorCode.ARM_MOVING)
        if scene_changed:
            try:
                plan.trajectory.clearance = self._planner.certify(plan.trajectory, plan.request, scene)
            except Error as error:
                raise Error(f"obstacles keep blocking each new plan: {error}", ErrorCode.PATH_BLOCKED) from error

    def _positions(self, now: float) -> dict[str, float]:
        return self._joint_states.positions(self.joint_names, now)

    def _end(self, job: _Job, outcome: Outcome) -> None:
        self._jobs.remove(job)
        job.cancel.set()
        if job.planning:
            job.planning[0].cancel()
        job.goal.on_end(outcome)


def _moves(goal: Goal) -> bool:
    return not goal.plan_only
