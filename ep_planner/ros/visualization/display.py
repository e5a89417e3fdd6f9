"""What the node shows in rviz: ~/markers, ~/path and ~/display_planned_path. A thread of its own does the drawing."""

import math
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from typing import Any

from nav_msgs.msg import Path
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from ep_planner.collision.scene import Scene, with_attached
from ep_planner.collision.shapes import Solid
from ep_planner.errors import Error, ErrorCode, PlanningError
from ep_planner.execution.goal import MotionGoal, Outcome, Phase, Plan
from ep_planner.execution.state.joint_states import JointStates
from ep_planner.execution.supervisor import Supervisor
from ep_planner.execution.world.obstacle import ReportedObstacle
from ep_planner.execution.world.prediction import Forecast
from ep_planner.execution.world.scene_monitor import SceneMonitor
from ep_planner.planning.planner import Planner
from ep_planner.planning.request import Request
from ep_planner.robot.description import JointValues
from ep_planner.ros.convert.common import joint_trajectory
from ep_planner.ros.runtime.clock import now
from ep_planner.ros.runtime.subscriptions import LATCHED
from ep_planner.ros.visualization.markers import MarkerBuilder

try:
    from moveit_msgs.msg import DisplayTrajectory, RobotState, RobotTrajectory
except ImportError:
    DisplayTrajectory = None

MOST_SHARE = 0.2  # of the time that is spent drawing, during which the other threads share the interpreter
LONGEST_PAUSE = 1.0  # s that is waited for the sake of that
UNWATCHED_REST = 1.0  # s with no goal and no change of the scene, before drawing although nothing subscribes
_ANSWERED = (ErrorCode.SUCCESS, ErrorCode.EXECUTION_DISABLED, ErrorCode.LIMITS_ASSUMED)
_WITHDRAWN = (ErrorCode.CANCELLED, ErrorCode.STOPPED)


@dataclass(frozen=True, eq=False)
class _ShownPlan:
    """A plan, the scene at its start if that is known, and whether the arm has yet to run it.

    `padded` is false for a scene that came with the goal, to which the node's padding does not apply.
    """

    plan: Plan
    scene: Scene | None
    padded: bool = True
    ahead: bool = True


@dataclass(frozen=True, eq=False)
class _Failure:
    """A goal that failed. `scene` is the one that came with the goal, if any did."""

    request: Request
    scene: Scene | None
    error: Error | None
    positions: JointValues


@dataclass(frozen=True)
class _DisplayState:
    """All that is drawn, as it was at the time `now`."""

    revision: int
    shown: _ShownPlan | None
    failure: _Failure | None
    now: float = field(compare=False)
    obstacles: dict[str, ReportedObstacle] = field(compare=False)
    static_solids: dict[str, tuple[Solid, ...]] = field(compare=False)
    forecasts: dict[str, Forecast] = field(compare=False)


class Display:
    """Chooses what is drawn, and when. Call it from the node's thread."""

    def __init__(self, node: Node, tool_link: str, scene_monitor: SceneMonitor, joint_states: JointStates) -> None:
        self._node = node
        self._tool_link = tool_link
        self._scene_monitor = scene_monitor
        self._joint_states = joint_states
        self._topics = _Topics(node)
        self._worker = ThreadPoolExecutor(1, "display")
        self._started: tuple[Supervisor, MarkerBuilder] | None = None
        self._latest_plan: Plan | None = None
        self._shown: _ShownPlan | None = None
        self._failure: _Failure | None = None
        self._drawing: tuple[_DisplayState, Future[float]] | None = None
        self._last_busy = -math.inf
        self._revision = 0  # of the scene, at the last update

    def start(self, planner: Planner, supervisor: Supervisor) -> None:
        self._started = supervisor, MarkerBuilder(planner, self._tool_link)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def goal_ended(self, goal: MotionGoal, outcome: Outcome) -> None:
        if not self._started or outcome.code is ErrorCode.PREEMPTED:
            return
        supervisor = self._started[0]
        if goal.scene and outcome.plan:
            self._show(_ShownPlan(outcome.plan, goal.scene, padded=False))
        self._notice(supervisor.latest_plan)
        if outcome.code is ErrorCode.SUCCESS and not goal.plan_only and self._shown:
            self._shown = replace(self._shown, ahead=self._shown.plan is not outcome.plan)
        if outcome.code not in _ANSWERED and supervisor.phase is not Phase.EXECUTING:
            self._shown = None
        if outcome.code not in (*_ANSWERED, *_WITHDRAWN):
            positions = {**self._positions(supervisor), **goal.request.start}
            self._failure = _Failure(goal.request, goal.scene, outcome.error, positions)

    def update(self) -> None:
        """Have whatever has changed drawn, unless the last drawing is still under way."""
        if not self._started:
            return
        (supervisor, builder), scene_monitor = self._started, self._scene_monitor
        self._notice(supervisor.latest_plan)
        if supervisor.phase is not Phase.READY or scene_monitor.revision != self._revision:
            self._last_busy, self._revision = monotonic(), scene_monitor.revision
        last, work = self._drawing or (None, None)
        if work and not (work.done() and monotonic() > work.result()):
            return
        if not self._topics.watched() and monotonic() - self._last_busy < UNWATCHED_REST:
            return
        obstacles = scene_monitor.obstacles
        static_solids = {name: scene_monitor.static_solids(name) for name in obstacles}
        snapshot = _DisplayState(
            scene_monitor.revision,
            self._shown,
            self._failure,
            now(self._node),
            obstacles,
            static_solids,
            scene_monitor.forecasts,
        )
        if snapshot != last or snapshot.forecasts:
            self._drawing = snapshot, self._worker.submit(self._draw, builder, snapshot)
            self._last_busy = monotonic()

    def _draw(self, builder: MarkerBuilder, snapshot: _DisplayState) -> float:
        """Draw and publish. Returns the time at which the next drawing may begin, which is later on a busy machine."""
        began = monotonic()
        self._topics.publish(builder, snapshot)
        return min(began + (monotonic() - began) / MOST_SHARE, monotonic() + LONGEST_PAUSE)

    def _notice(self, plan: Plan | None) -> None:
        if plan and plan is not self._latest_plan:
            scene = None
            with suppress(Error):
                scene = self._scene_monitor.scene(now(self._node))
            self._show(_ShownPlan(plan, scene))

    def _show(self, shown: _ShownPlan) -> None:
        self._latest_plan, self._shown, self._failure = shown.plan, shown, None

    def _positions(self, supervisor: Supervisor) -> dict[str, float]:
        with suppress(Error):
            return self._joint_states.positions(supervisor.joint_names, now(self._node))
        return {}


def _among(failure: _Failure, snapshot: _DisplayState) -> dict[str, ReportedObstacle]:
    """The obstacles and loads among which a goal failed."""
    if not failure.scene:
        return snapshot.obstacles
    scene = with_attached(failure.scene, failure.request.attached)
    found = {name: ReportedObstacle(solids, frame, pose=pose) for name, (frame, pose, solids) in scene.objects.items()}
    for name, held in scene.attached.items():
        if held.frame in (None, held.link):
            found[name] = ReportedObstacle(held.solids, held.link, pose=held.pose, carried=True)
    return found


class _Topics:
    """Publishes snapshots, and rebuilds only the markers whose subject has changed."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._markers = node.create_publisher(MarkerArray, "~/markers", LATCHED)
        self._paths = node.create_publisher(Path, "~/path", LATCHED)
        self._trajectories = None
        if DisplayTrajectory:
            self._trajectories = node.create_publisher(DisplayTrajectory, "~/display_planned_path", LATCHED)
        self._plan: Plan | None = None
        self._parts: dict[Hashable, tuple[Any, list[Marker]]] = {}

    def watched(self) -> bool:
        return any(one and one.get_subscription_count() for one in (self._markers, self._paths, self._trajectories))

    def publish(self, builder: MarkerBuilder, snapshot: _DisplayState) -> None:
        old, self._parts = self._parts, {}

        def part(key: Hashable, subject: Any, draw: Callable[[], list[Marker]]) -> None:
            if key in old and (old[key][0] is subject or old[key][0] == subject):
                self._parts[key] = old[key]
                return
            try:
                self._parts[key] = subject, draw()
            except Error as error:  # what a refused goal asked for need not make sense
                self._logger.debug(f"{key} cannot be drawn: {error}")
                self._parts[key] = subject, []
            except Exception as error:
                self._logger.warning(f"drawing {key} failed: {error!r}", throttle_duration_sec=5.0)

        for name, obstacle in snapshot.obstacles.items():
            static_solids = snapshot.static_solids[name]
            part(
                ("obstacle", name), (obstacle, static_solids), partial(builder.obstacle, name, obstacle, static_solids)
            )
        part("moving", object(), partial(builder.moving, snapshot.forecasts, snapshot.now))
        shown, failure = snapshot.shown, snapshot.failure
        if shown:
            part("path", shown.plan.trajectory, lambda: self._publish_plan(builder, shown))
        elif self._plan:
            self._withdraw_plan(builder)
        if shown and shown.ahead:
            part("ghosts", shown, lambda: builder.ghosts(shown.plan) + builder.end(shown.plan))
        elif failure:
            part("goals", failure, lambda: builder.goals(failure.request, failure.positions, _among(failure, snapshot)))
        if failure and isinstance(error := failure.error, PlanningError):
            part("failure", (failure, snapshot.revision), lambda: builder.failure(error, _among(failure, snapshot)))
        array = MarkerArray(markers=[Marker(action=Marker.DELETEALL)])
        array.markers.extend(marker for _, markers in self._parts.values() for marker in markers)
        self._markers.publish(array)

    def _publish_plan(self, builder: MarkerBuilder, shown: _ShownPlan) -> list[Marker]:
        self._plan, path = shown.plan, builder.path(shown.plan)
        self._paths.publish(path)
        if self._trajectories:
            start = {name: float(at) for name, at in shown.plan.request.start.items() if isinstance(at, float | int)}
            message = DisplayTrajectory(
                model_id=builder.robot.name,
                trajectory=[RobotTrajectory(joint_trajectory=joint_trajectory(shown.plan.trajectory))],
                trajectory_start=RobotState(joint_state=JointState(name=list(start), position=list(start.values()))),
            )
            self._trajectories.publish(message)
        return builder.coloured(path, shown.plan, shown.scene, shown.padded)

    def _withdraw_plan(self, builder: MarkerBuilder) -> None:
        self._plan = None
        self._paths.publish(Path(header=Header(frame_id=builder.robot.root_link)))
        if self._trajectories:
            self._trajectories.publish(DisplayTrajectory(model_id=builder.robot.name))
