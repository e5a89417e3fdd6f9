"""Takes goals from their arrival to their end."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace

from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.controller import Controller
from ep_planner.execution.drive import Drive
from ep_planner.execution.errand import Errand
from ep_planner.execution.goal import Goal, Outcome, Phase, Plan, Progress
from ep_planner.execution.joint_states import JointStates
from ep_planner.execution.motion import NOT_SEEN_TO_STOP
from ep_planner.execution.settings import Settings
from ep_planner.execution.station import Attempt, Station
from ep_planner.execution.surroundings import Surroundings
from ep_planner.planning.planner import Planner
from ep_planner.planning.replanning import with_padding

MAX_WAITING_GOALS = 16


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
        query_workers: Executor | None = None,
    ) -> None:
        """`on_planned` is called from a worker when there is a result for the next `step` to take up.

        With `query_workers`, goals that only plan go there, and so never hold up the arm's.
        """
        self.robot = planner.robot
        surroundings.set_robot(self.robot, settings)
        self.drive = Drive(controller, joint_states, settings, self.robot.periodic_joints)
        self._station = Station(planner, settings, joint_states, surroundings, self.drive, workers, on_planned)
        self._query_workers = query_workers or workers
        self._errand: Errand | None = None
        self._queries: dict[Goal, tuple[Attempt, list[str]]] = {}  # each with the caveats of its scene

    @property
    def joint_names(self) -> list[str]:
        """The joints that must be known: those that move collision geometry."""
        return self._station.joint_names

    @property
    def latest_plan(self) -> Plan | None:
        return self._station.latest_plan

    @property
    def phase(self) -> Phase:
        errand = self._errand
        if self.drive.may_be_moving and not (errand and errand.motion):
            return Phase.BRAKING
        if errand:
            return (errand.motion or errand).progress.phase
        return Phase.PLANNING if self._queries else Phase.READY

    def progress(self, goal: Goal) -> Progress:
        return self._errand.progress if self._errand and self._errand.goal is goal else Progress(Phase.PLANNING)

    def problems(self, now: float) -> list[Error]:
        """All that would make a goal fail now, whatever it asked for."""
        problems, station = [], self._station
        checks = (station.positions, station.surroundings.require_known, station.caveats, self.drive.require_ready)
        for check in checks if station.settings.execute else checks[:-1]:
            try:
                check(now)
            except Error as error:
                problems.append(error)
        if doubt := self.drive.doubt_about_stop(now):
            problems.append(Error(f"{NOT_SEEN_TO_STOP}: {doubt}", ErrorCode.ARM_MOVING))
        return problems

    def submit(self, goal: Goal, now: float) -> None:
        self._observe(now)
        request = goal.request
        if not goal.plan_only and (request.start or request.start_velocity or goal.scene):
            goal.on_end(Outcome(ErrorCode.INVALID_INPUT, "a start state can only be given with plan_only"))
        elif self._station.settings.execute and not goal.plan_only:
            self._preempt(goal, now)
        elif len(self._queries) >= MAX_WAITING_GOALS:
            goal.on_end(Outcome(ErrorCode.BUSY, f"{len(self._queries)} goals are already waiting to be planned"))
        else:
            try:
                caveats = self._station.caveats(now)
                self._queries[goal] = self._query(goal, now), caveats
            except Error as error:
                goal.on_end(Outcome.of(error))

    def cancel(self, goal: Goal, now: float) -> None:
        self._observe(now)
        self._interrupt(Error("the goal was cancelled", ErrorCode.CANCELLED), now, lambda other: other is goal)

    def stop(self, reason: Error, now: float) -> None:
        """Brake, and discard every goal."""
        self._observe(now)
        self._interrupt(reason, now, lambda _: True)

    def end_goals(self, reason: Error, now: float) -> None:
        """Like `stop`, but the goal that has the arm ends now, and says if the arm is not yet at rest."""
        self.stop(reason, now)
        if self._errand:
            self._errand.end_now(reason, now)
            self._report()

    def describe_stop(self, now: float) -> tuple[bool, str]:
        """After `stop`: whether the arm rests or can be expected to, and what is known of it."""
        if doubt := self.drive.doubt_about_stop(now):
            return False, f"{NOT_SEEN_TO_STOP}: {doubt}. The node keeps trying to stop it"
        if self.drive.may_be_moving:
            return True, self.drive.halted or "the controller has been told to brake"
        with suppress(Error):  # with no fresh joint states, nothing is known of what others command
            self._station.positions(now)
            if moving := self._station.joint_states.moving(self.joint_names):
                return False, f"the joints {moving} are moving, but not on this node's command, so it cannot stop them"
        return True, "no motion of this node is running"

    def step(self, now: float) -> None:
        self._observe(now)
        if self._errand:
            self._errand.step(now)
            self._report()
        for goal in [goal for goal, (attempt, _) in self._queries.items() if attempt.future.done()]:
            attempt, caveats = self._queries.pop(goal)
            goal.on_end(self._answer(goal, attempt).with_caveats(caveats))

    def _observe(self, now: float) -> None:
        self._station.surroundings.expire(now)
        if clock_jump := self.drive.observe(now):
            self._interrupt(clock_jump, now, lambda _: True)

    def _preempt(self, goal: Goal, now: float) -> None:
        motion = None
        if self._errand:
            motion = self._errand.hand_over(Error("a newer goal took its place", ErrorCode.PREEMPTED))
            self._report()
        self._errand = Errand(goal, self._station, motion, now)
        self.step(now)

    def _interrupt(self, reason: Error, now: float, chosen: Callable[[Goal], bool]) -> None:
        if self._errand and chosen(self._errand.goal):
            self._errand.stop(reason, now)
            self._report()
        for goal in list(filter(chosen, self._queries)):
            self._queries.pop(goal)[0].abandon()
            goal.on_end(Outcome.of(reason))

    def _report(self) -> None:
        if (errand := self._errand) and errand.outcome:
            self._errand = None
            errand.goal.on_end(errand.outcome)

    def _query(self, goal: Goal, now: float) -> Attempt:
        station = replace(self._station, workers=self._query_workers)
        request = goal.request if goal.plan_only else station.capped(goal.request)
        if goal.scene is None:
            return station.attempt(station.started(request, now), station.scene(now), goal.seed)
        request = replace(request, start={**goal.scene.joint_positions, **request.start})
        station.planner = with_padding(station.planner, 0.0)  # whoever gives a scene says how far to keep from it
        return station.attempt(station.started(request, now), goal.scene, goal.seed)

    def _answer(self, goal: Goal, attempt: Attempt) -> Outcome:
        try:
            self._station.latest_plan = plan = attempt.future.result()
        except Error as error:
            return Outcome.of(error)
        if goal.plan_only:
            return Outcome(ErrorCode.SUCCESS, "planned", plan)
        return Outcome(ErrorCode.EXECUTION_DISABLED, "planned, but not sent: the parameter execute is false", plan)
