"""A copy of move_group's planning scene, kept in the scene monitor. Nothing here needs ROS."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

from ep_planner.collision.scene import Scene
from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.world.obstacle import ReportedObstacle
from ep_planner.execution.world.scene_monitor import FOLLOWED, SceneMonitor
from ep_planner.formats.fields import fields_of
from ep_planner.formats.scene_record import CLEARED, SceneRecord
from ep_planner.robot.model import Robot

PERIODS = (2.0, 60.0)  # s between requests for the whole scene, at least and at most
PERIOD_PER_COST = 100  # within those, the period is this many times the processor time that the last one took
RETRY_PERIOD = 3.0  # s after which a request that has no answer is repeated
MAX_LAG = 1.0  # s for which the arm may go on while a published change is being prepared
_NOT_RECEIVED = "move_group has not sent it yet"
_NO_DIFFS = "move_group answers, but its changes do not arrive: restart it if that lasts"


class _SceneVersion(NamedTuple):
    record: SceneRecord
    obstacles: dict[str, ReportedObstacle]
    link_pairs: frozenset[frozenset[str]]
    link_padding: dict[str, float]
    link_scales: dict[str, float]
    cost: float  # s of processor time


class SceneCopy:
    """Applies move_group's diffs, and requests the whole scene periodically, since a late subscriber misses diffs.

    Each request also makes move_group publish a diff, which shows that its topic works. Responses are ignored until
    one such diff has arrived, because a change just after the response might be lost.

    While the copy may be out of date, the scene monitor keeps its objects and holds the reason as a refusal.
    Call every method from its thread, and `step` often. Messages, or their dictionaries, are read on `worker`.

    Args:
        request_scene: requests the whole scene. Pass the response to `on_response` with the same round number.
        timeout: seconds for which a request may go unanswered.

    Attributes:
        robot: None until it is loaded.
    """

    def __init__(
        self,
        scene_monitor: SceneMonitor,
        request_scene: Callable[[int], None],
        timeout: float,
        worker: Executor,
        wake: Callable[[], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.robot: Robot | None = None
        self._scene_monitor, self._request_scene, self._timeout = scene_monitor, request_scene, timeout
        self._worker, self._wake, self._clock = worker, wake, clock
        self._applied: _SceneVersion | None = None
        self._fault: str | None = _NOT_RECEIVED  # None while `_applied` can take diffs
        self._problem: str | None = self._fault
        self._unread: list[tuple[float, Any]] = []  # each with the time by which it must have taken effect
        self._reading: tuple[float, Future[_SceneVersion]] | None = None
        self._round, self._next_request = 0, -math.inf
        self._requested_at: float | None = None  # when this round's first request went out
        self._since_request: list[Any] = []
        self._diffs_arrive = False  # whether what is published is known to arrive
        self._silent_since = math.inf  # when an answer came with nothing published for it, nor since
        self._period = PERIODS[0]
        scene_monitor.put(FOLLOWED, self._fault)

    def current(self) -> SceneRecord:
        if self._problem or not self._applied:
            raise Error(f"the planning scene is unknown: {self._problem}", ErrorCode.OBSTACLES_UNKNOWN)
        return self._applied.record

    def on_published(self, message: Any) -> None:
        """Take a whole scene or a diff, as published."""
        if self.robot:
            if not self._diffs_arrive:
                self._reset(_NOT_RECEIVED)
            self._diffs_arrive, self._silent_since = True, math.inf
            self._unread.append((self._clock() + MAX_LAG, message))
            if self._requested_at is not None:
                self._since_request.append(message)

    def on_response(self, round_: int, message: Any) -> None:
        """Take a requested scene, and apply the diffs since the request again, since they may be newer than it."""
        if round_ == self._round and not self._diffs_arrive:
            self._fault = _NO_DIFFS
            self._end_round(self._clock() + PERIODS[0])
        elif round_ == self._round:
            if not self._since_request:
                self._silent_since = min(self._silent_since, self._clock())
            self._unread += [(math.inf, each) for each in (message, *self._since_request)]
            self._end_round(self._clock() + self._period)

    def step(self, absence: str | None) -> None:
        """`absence` is why move_group cannot be followed now, if it cannot."""
        now = self._clock()
        if absence or now - self._silent_since > self._timeout:
            self._reset(absence or _NO_DIFFS)
        elif self.robot:
            if now >= self._next_request:
                self._requested_at, self._next_request = (
                    now if self._requested_at is None else self._requested_at,
                    now + RETRY_PERIOD,
                )
                self._request_scene(self._round)
            self._read(self.robot)
        self._problem = self._fault or self._delay(now)
        if self._problem:
            self._scene_monitor.put(FOLLOWED, self._problem)
        else:
            self._scene_monitor.remove(FOLLOWED)

    def _reset(self, fault: str) -> None:
        self._fault, self._unread, self._reading = fault, [], None
        self._diffs_arrive, self._silent_since = False, math.inf
        self._end_round(self._clock())

    def _end_round(self, next_request: float) -> None:
        self._round, self._requested_at, self._since_request, self._next_request = (
            self._round + 1,
            None,
            [],
            next_request,
        )

    def _delay(self, now: float) -> str | None:
        if self._requested_at is not None and now - self._requested_at > self._timeout:
            return f"move_group has not answered for more than {self._timeout:g} s"
        if self._reading and any(now > due for due, _ in (self._reading, *self._unread)):
            return f"a change is still being prepared after {MAX_LAG:g} s"
        return None

    def _read(self, robot: Robot) -> None:
        if self._reading and (work := self._reading[1]).done():
            self._reading = None
            if error := work.exception():
                self._fault = str(error) if isinstance(error, Error) else f"reading it failed unexpectedly: {error!r}"
                self._next_request = min(self._next_request, self._clock() + PERIODS[0])
            else:
                self._apply(work.result())
        if self._reading or not self._unread:
            return
        (dues, messages), self._unread = zip(*self._unread, strict=True), []
        wholes = [index for index, message in enumerate(messages) if not _is_diff(message)]
        if wholes or (self._applied and not self._fault):
            base = self._applied.record if self._applied and not wholes else None
            work = self._worker.submit(_read_snapshot, robot, base, messages[max(wholes, default=0) :])
            work.add_done_callback(lambda _: self._wake())
            self._reading = min(dues), work

    def _apply(self, snapshot: _SceneVersion) -> None:
        before = self._applied.obstacles if self._applied else {}
        for name in before.keys() - snapshot.obstacles.keys():
            self._scene_monitor.remove(name)
        for name, obstacle in snapshot.obstacles.items():
            if before.get(name) != obstacle:
                self._scene_monitor.put(name, obstacle)
        self._scene_monitor.set_link_rules(snapshot.link_pairs, snapshot.link_padding, snapshot.link_scales)
        self._applied, self._fault = snapshot, None
        if snapshot.cost:
            self._period = min(max(PERIOD_PER_COST * snapshot.cost, PERIODS[0]), PERIODS[1])


def _is_diff(message: Any) -> bool:
    return bool(message.get("is_diff") if isinstance(message, Mapping) else message.is_diff)


def _read_snapshot(robot: Robot, base: SceneRecord | None, messages: Sequence[Any]) -> _SceneVersion:
    """With no `base`, the first message is a whole scene, and its cost is measured."""
    began, (first, *diffs) = time.thread_time(), map(fields_of, messages)
    _drop_outdated_maps([first, *diffs])
    record = base.changed(first) if base else SceneRecord.whole(first, robot)
    cost = 0.0 if base else time.thread_time() - began
    for diff in diffs:
        record = record.changed(diff)
    scene = record.scene()
    links = [name for name, link in robot.links.items() if link.solids]
    pairs = frozenset(frozenset(pair) for pair in combinations(links, 2) if scene.allows(*pair))
    return _SceneVersion(record, _obstacles(scene, robot), pairs, dict(scene.padding), scene.link_scales, cost)


def _drop_outdated_maps(messages: list[dict[str, Any]]) -> None:
    """Each octomap replaces the last, so a reader that has fallen behind catches up. Removals are kept.

    A removal also erases the map's allowed contacts, which the next map must not inherit.
    """
    kinds = [m.get("world", {}).get("octomap", {}).get("octomap", {}).get("id") for m in messages]
    maps = [(message, kind) for message, kind in zip(messages, kinds, strict=True) if kind]
    for message, kind in maps[:-1]:
        if kind != CLEARED:
            message["world"] = {**message["world"], "octomap": None}


def _obstacles(scene: Scene, robot: Robot) -> dict[str, ReportedObstacle]:
    """Each object for the scene monitor, with the contacts that the allowed collision matrix gives it."""
    found, objects = {}, [*scene.obstacles, *scene.attached]
    for name, (_, pose, solids) in scene.objects.items():
        touching = tuple(link for link in robot.links if scene.allows(name, link))
        found[FOLLOWED + name] = ReportedObstacle(solids, "", touching, pose=pose)
    for name, held in scene.attached.items():
        touching = tuple(link for link in robot.links if link in held.touch_links or scene.allows(name, link))
        resting = tuple(FOLLOWED + other for other in objects if other != name and scene.allows(name, other))
        load = ReportedObstacle(held.solids, held.link, touching, pose=held.pose, carried=True, touch_obstacles=resting)
        found[FOLLOWED + name] = replace(load, inertia=held.inertia)
    return found
