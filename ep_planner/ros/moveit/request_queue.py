"""MoveIt's requests from their arrival to their answer. Nothing here needs ROS: messages may be dictionaries."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ep_planner.collision.scene import Scene, with_attached
from ep_planner.errors import Error, ErrorCode, InputError
from ep_planner.execution.goal import MotionGoal, Outcome, Plan
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.execution.state.joint_states import JointStates
from ep_planner.execution.supervisor import MAX_WAITING_GOALS, Supervisor
from ep_planner.execution.world.scene_monitor import SceneMonitor
from ep_planner.formats.fields import fields_of
from ep_planner.formats.request import read_request, read_seed, with_poses
from ep_planner.formats.scene_record import SceneRecord
from ep_planner.planning.certificate.caveats import refuse_caveats
from ep_planner.planning.request import Request
from ep_planner.robot.description import JointType
from ep_planner.robot.model import Robot
from ep_planner.ros.moveit.scene_copy import Mirror
from ep_planner.ros.moveit.waypoints import densify
from ep_planner.ros.runtime.job_queue import Job, JobQueue
from ep_planner.trajectory.trajectory import Trajectory

GRACE = 0.25  # s past the time limit, in which the planner may still say what stood in its way
LEAST_TIME = 1e-3  # s that the planner is given, however little is left
SAME_ANGLE = 0.1  # rad, within which a start means where the joint stands; MoveIt executes within 0.01 by default


class Cell(NamedTuple):
    """The node's view of the robot's surroundings.

    Attributes:
        receipt: returns what tells whether all obstacles received until then have been taken in.
        clock: the node's time, in seconds.
    """

    joint_states: JointStates
    scene_monitor: SceneMonitor
    receipt: Callable[[], Callable[[], bool]]
    clock: Callable[[], float]


@dataclass(eq=False)
class Order:
    """A MotionPlanRequest, and the PlanningScene that came with it. `on_end` is called exactly once.

    Attributes:
        time_limit: seconds from its arrival.
        whole: whether the scene stands for all of MoveIt's, rather than for changes to it.
        goal: set while the planner has the request.
        outcome: the planner's, once it has answered.
    """

    request: Any
    scene: Any
    whole: bool
    time_limit: float
    on_end: Callable[[Outcome], None]
    arrived: float = field(default_factory=time.monotonic)
    goal: MotionGoal | None = None
    outcome: Outcome | None = None

    @property
    def time_left(self) -> float:
        return self.arrived + self.time_limit - time.monotonic()


class _Problem(NamedTuple):
    request: Request
    record: SceneRecord
    seed: Trajectory | None


class Desk:
    """Call every method from the supervisor's thread, and `step` often. Messages are read on `workers`.

    Args:
        mirror: None unless move_group's scene is followed.
        wake: called from a worker when there is something for the next `step` to take up.
        on_planned: hears what became of each request that reached the planner.

    Attributes:
        supervisor: None until the node is ready.
    """

    def __init__(
        self,
        cell: Cell,
        mirror: Mirror | None,
        settings: ExecutionSettings,
        group: str,
        workers: Executor,
        wake: Callable[[], None],
        on_planned: Callable[[MotionGoal, Outcome], None],
        refuse_caveats: bool = False,
    ) -> None:
        self._refuse_caveats = refuse_caveats
        self.supervisor: Supervisor | None = None
        self._cell = cell
        self._mirror = mirror
        self._settings = settings
        self._group = group
        self._workers = workers
        self._wake = wake
        self._on_planned = on_planned
        self._orders: dict[Order, JobQueue] = {}
        self._latest: SceneRecord | None = None  # while it lives, its meshes stay prepared for the next request

    def take(self, order: Order) -> None:
        if self.supervisor is None:
            order.on_end(Outcome(ErrorCode.NOT_READY, "the node is starting or ending: wait for READY on ~/status"))
        elif len(self._orders) >= MAX_WAITING_GOALS:
            order.on_end(Outcome(ErrorCode.BUSY, f"{len(self._orders)} requests are already waiting to be planned"))
        else:
            queue = self._orders[order] = JobQueue(self._workers, self._wake)
            queue.submit(self._guarded(order, self.supervisor))

    def cancel(self, order: Order) -> None:
        self._end(order, Outcome(ErrorCode.CANCELLED, "the goal was cancelled"))

    def stop(self, reason: Error) -> None:
        for order in list(self._orders):
            self._end(order, Outcome(reason.code, str(reason)))

    def step(self) -> None:
        for order, queue in list(self._orders.items()):
            if order.time_left < -GRACE and not order.outcome:
                cause = "the planner was busy" if order.goal else "the scene was still being prepared, so ask again"
                self._end(order, Outcome(ErrorCode.TIMED_OUT, f"no plan within {order.time_limit:g} s: {cause}"))
            elif order in self._orders:
                queue.advance()

    def _guarded(self, order: Order, supervisor: Supervisor) -> Job:
        try:
            yield from self._serve(order, supervisor)
        except Error as error:
            self._end(order, Outcome(error.code, str(error)))
        except Exception as error:  # the node must outlive the message, if only to brake
            self._end(order, Outcome(ErrorCode.INTERNAL_ERROR, f"serving the request failed unexpectedly: {error!r}"))

    def _serve(self, order: Order, supervisor: Supervisor) -> Job:
        cell, robot = self._cell, supervisor.robot
        received = cell.receipt()
        while not received():
            yield None
        base = None if order.whole else self._current(robot)
        request, record, seed = yield lambda: self._read(order, robot, base)
        own = cell.scene_monitor.own_scene(cell.clock())
        scene = yield lambda: _joined(request, record, own, self._settings.padding(robot))
        request = replace(request, group=request.group or self._group, time_limit=max(order.time_left, LEAST_TIME))
        order.goal = MotionGoal(request, lambda outcome: self._on_outcome(order, outcome), True, seed, scene=scene)
        supervisor.submit(order.goal, cell.clock())
        while (outcome := order.outcome) is None:
            yield None
        if plan := outcome.plan:
            self._require_limits(robot, plan.trajectory)
            loaded = with_attached(scene, request.attached)
            dense = yield lambda: densify(plan.trajectory, robot, loaded, plan.request.start)
            outcome = self._with_caveats(outcome, replace(plan, trajectory=dense))
        self._end(order, outcome)

    def _current(self, robot: Robot) -> SceneRecord:
        """What a diff is laid over: the followed scene if there is one, with the joints where they are now."""
        positions: dict[str, float] = {}
        for name in robot.joint_names:
            with suppress(Error):  # the supervisor refuses a start that lacks a joint that matters
                positions |= self._cell.joint_states.positions([name], self._cell.clock())
        return (self._mirror.trusted() if self._mirror else SceneRecord(robot)).at(positions)

    def _read(self, order: Order, robot: Robot, base: SceneRecord | None) -> _Problem:
        message = fields_of(order.request)
        request, state = read_request(message, robot)
        with _about_the_scene():
            scene = fields_of(order.scene)
            record = self._latest = base.changed(scene) if base else SceneRecord.whole(scene, robot)
        record = record.based(state.base(robot))
        if names := record.frame_names():
            request = with_poses(request, lambda pose: replace(pose, frame=names.get(pose.frame, pose.frame)))
        start = {**record.joint_positions, **_unwrapped(state.positions, record.joint_positions, robot)}
        return _Problem(replace(request, start=start), record, read_seed(message, robot, start))

    def _on_outcome(self, order: Order, outcome: Outcome) -> None:
        if goal := order.goal:
            self._on_planned(goal, outcome)
        order.goal, order.outcome = None, outcome
        self._wake()

    def _with_caveats(self, outcome: Outcome, plan: Plan) -> Outcome:
        """The outcome with this plan, and with all of the plan's caveats in its message."""
        if self._refuse_caveats:
            refuse_caveats(plan.trajectory.caveats)
        return replace(outcome, plan=plan).with_caveats(())

    def _require_limits(self, robot: Robot, trajectory: Trajectory) -> None:
        """MoveIt runs what it is given. It knows no jerk limits of its own, so an assumed one can only be gentler."""
        names = trajectory.joint_names
        assumed = {name: rates for name in names if set(rates := robot.assumed_limits.get(name, ())) - {"jerk"}}
        if assumed and not self._settings.allow_assumed_limits:
            message = f"give the limits {assumed} in the node's limits file, or set allow_assumed_limits"
            raise Error(message, ErrorCode.LIMITS_ASSUMED)

    def _end(self, order: Order, outcome: Outcome) -> None:
        if self._orders.pop(order, None):
            if order.goal and self.supervisor:
                self.supervisor.cancel(order.goal, self._cell.clock())
            order.on_end(outcome)


def _unwrapped(start: Mapping[str, float], current: Mapping[str, float], robot: Robot) -> dict[str, float]:
    """The start, with the whole turns put back that MoveIt's `enforceBounds` takes off a continuous joint.

    MoveIt compares a trajectory's first point with the arm after wrapping both, and the controller would jump.
    """
    unwrapped = dict(start)
    for name in start.keys() & current.keys() & robot.joints.keys():
        wrapped = robot.joints[name].type is JointType.CONTINUOUS and abs(start[name]) <= math.pi < abs(current[name])
        if wrapped and abs(offset := math.remainder(start[name] - current[name], math.tau)) < SAME_ANGLE:
            unwrapped[name] = current[name] + offset
    return unwrapped


def _joined(request: Request, record: SceneRecord, own: Scene, padding: float) -> Scene:
    """MoveIt's scene, with the node's own obstacles under the padding that they have for its own goals."""
    own.obstacle_padding |= {name: own.obstacle_padding.get(name, 0.0) + padding for name in own.obstacles}
    with _about_the_scene():
        for name in request.attached.keys() & {*own.obstacles, *own.attached}:
            raise InputError(f"the start state holds {name!r}, and one of the node's own obstacles has that id")
        return record.scene(own)


@contextmanager
def _about_the_scene() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Error(f"the planning scene was refused: {error}", ErrorCode.OBSTACLES_UNKNOWN) from error
