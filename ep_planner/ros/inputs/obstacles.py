"""The obstacle topics: ~/obstacles, ~/obstacle_poses and ~/points."""

import logging
import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2

from ep_planner.errors import Error, InputError
from ep_planner.execution.world.frames import Frames
from ep_planner.execution.world.obstacle import ReportedObstacle, sphere_array
from ep_planner.execution.world.scene_edits import SceneEditor
from ep_planner.execution.world.scene_monitor import SceneMonitor
from ep_planner.msg import Obstacle as ObstacleMessage
from ep_planner.msg import ObstacleArray
from ep_planner.planning.planner import Planner
from ep_planner.ros.convert.obstacle_decoding import ObstacleRecord
from ep_planner.ros.convert.obstacles import is_slow, prepare_changes, read_changes
from ep_planner.ros.convert.point_clouds import read_points
from ep_planner.ros.inputs.joint_states import JointStateTopic
from ep_planner.ros.inputs.tf import TfTopics, listen_to_tf
from ep_planner.ros.parameters import Configuration
from ep_planner.ros.runtime.clock import now, seconds
from ep_planner.ros.runtime.job_queue import Job, JobQueue
from ep_planner.ros.runtime.subscriptions import LosslessSubscription

OBSTACLES, POSES, POINTS = "~/obstacles", "~/obstacle_poses", "~/points"
MOST_LAG = 1.0  # s for which the arm may go on while a change by id is still being prepared
MOST_QUICK_BYTES = 16_000  # in a message that is unpacked on the spot
STREAM_DEPTH = 5  # with 1, the first part of a cloud pushes out the cloud before it while that is being repaired
_TOPICS = (OBSTACLES, POSES, POINTS)  # also the names of what a whole topic adds to the scene
_RESERVED = (*_TOPICS, "planning_scene/")  # how the names begin that are no ids
_CHANGES = {
    ObstacleMessage.ADD: SceneEditor.add,
    ObstacleMessage.APPEND: SceneEditor.append,
    ObstacleMessage.MOVE: SceneEditor.move,
    ObstacleMessage.ATTACH: SceneEditor.attach,
    ObstacleMessage.DETACH: SceneEditor.detach,
}


class ObstacleTopics:
    """Keeps `scene_monitor` up to date. Each topic's messages take effect in order, and none holds up the caller.

    Args:
        on_change: called after messages have arrived; it must call `advance`.
        wake: has `on_change` called soon, from any thread.
    """

    def __init__(
        self,
        node: Node,
        configuration: Configuration,
        joints: JointStateTopic,
        on_change: Callable[[], None],
        wake: Callable[[], None],
    ) -> None:
        self.scene_monitor = SceneMonitor({topic: configuration.source(topic[2:]) for topic in _TOPICS})
        self.editor = SceneEditor(self.scene_monitor, joints.states, lambda: now(node))
        self._node = node
        self._joints = joints
        self._values = configuration.values
        self._transforms = listen_to_tf(node)
        self._workers = ThreadPoolExecutor(len(_TOPICS), "obstacles")
        self._queues = {topic: JobQueue(self._workers, wake, latest_only=True) for topic in _TOPICS}
        self._unread: dict[str, list[tuple[bytes, float]]] = {topic: [] for topic in _TOPICS}  # with times of receipt
        self._due: set[str] = set()  # the topics whose unread messages have no job yet
        self._reading_since: float | None = None  # when the oldest change by id that is being read was received
        kinds = (OBSTACLES, ObstacleArray, 1000), (POSES, PoseArray, STREAM_DEPTH), (POINTS, PointCloud2, STREAM_DEPTH)
        self._subscriptions = {
            topic: LosslessSubscription(node, kind, topic, partial(self._receive, topic), depth, on_change)
            for topic, kind, depth in kinds
        }

    def start(self, planner: Planner) -> Frames:
        """Call it once the robot is loaded, before the scene monitor is given to a supervisor."""
        return self.editor.start(planner, self._transforms, self._values["tf_timeout"])

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    def check_publishers(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.check_publishers()

    def advance(self) -> None:
        """Start on new messages, and apply those that have been prepared or were waiting for TF."""
        if isinstance(self._transforms, TfTopics):
            self._transforms.read()
        self._submit_jobs()
        for queue in self._queues.values():
            queue.advance()
        self._note_publishers()
        if self._reading_since is not None and now(self._node) - self._reading_since > MOST_LAG:
            self.scene_monitor.put(OBSTACLES, f"a change is still being prepared after {MOST_LAG:g} s")
        elif OBSTACLES in self.scene_monitor:
            self.scene_monitor.remove(OBSTACLES)

    def barrier(self) -> Callable[[], bool]:
        """A function that tells whether every message that has reached this process so far has taken effect."""
        for subscription in self._subscriptions.values():
            subscription.read()
        self._submit_jobs()
        self._note_publishers()
        barriers = [queue.barrier() for queue in self._queues.values()]
        return lambda: all(barrier() for barrier in barriers)

    def _note_publishers(self) -> None:
        for topic in (POSES, POINTS):  # silence on the third topic only means that nothing has changed
            self.scene_monitor.sources[topic].unheard = self._subscriptions[topic].has_unheard_publisher()

    def _receive(self, topic: str, message: bytes) -> None:
        """Changes by id must all take effect, whereas each message on the other two topics replaces the last."""
        if topic != OBSTACLES:
            self._unread[topic].clear()
        self._unread[topic].append((message, now(self._node)))
        self._due.add(topic)

    def _submit_jobs(self) -> None:
        if self._due:
            self._joints.read()
        while self._due:
            topic = self._due.pop()
            self._queues[topic].submit(self._read_messages(topic))

    def _read_messages(self, topic: str) -> Job:
        """The job that applies all of a topic's messages that are unread when it begins."""
        messages, self._unread[topic] = self._unread[topic], []
        if not messages:  # the job before this one began late, and took them
            return
        if topic == OBSTACLES:
            self._reading_since = self._joints.states.needed_since = messages[0][1]
            with self._refusing(""):
                yield from self._change(messages)
            self._reading_since, self._joints.states.needed_since = None, math.inf
        else:
            with self._refusing(topic):
                yield from (self._replace_spheres if topic == POSES else self._replace_cloud)(*messages[-1])
        self.scene_monitor.sources[topic].heard = messages[-1][1]

    def _change(self, messages: list[tuple[bytes, float]]) -> Job:
        large, present = sum(len(message) for message, _ in messages) > MOST_QUICK_BYTES, self.scene_monitor.obstacles
        changes = (yield partial(read_changes, messages)) if large else read_changes(messages)
        prepare = partial(prepare_changes, changes, present)
        given = (yield prepare) if large or any(is_slow(change.record) for change in changes) else prepare()
        stamps = {}
        for place in dict.fromkeys((record.frame_id, record.stamp, received) for record, received in changes):
            yield from self._wait_for_tf(*place)
            stamps[place] = self._stamp(*place)
        with self.editor.remembering_frames():
            for (record, received), obstacle in zip(changes, given, strict=True):
                try:
                    self._apply(record, obstacle, stamps[record.frame_id, record.stamp, received])
                except Exception as error:
                    self._refuse("" if record.id.startswith(_RESERVED) else record.id, error)

    def _apply(self, message: ObstacleRecord, given: ReportedObstacle | Exception | None, stamp: float) -> None:
        scene_monitor = self.scene_monitor
        if message.operation == ObstacleMessage.REMOVE_ALL:
            for name in set(scene_monitor.names) - set(scene_monitor.carried):
                if not name.startswith(_RESERVED):
                    scene_monitor.remove(name)
        elif not message.id or message.id.startswith(_RESERVED):
            raise InputError(f"{message.id!r} cannot be an id, and only REMOVE_ALL takes this back")
        elif isinstance(given, Exception):
            raise given
        elif given is None:
            scene_monitor.remove(message.id)
            scene_monitor.revoke_contacts(message.id)
        else:
            scene_monitor.put(message.id, _CHANGES[message.operation](self.editor, message.id, given, stamp))

    def _replace_spheres(self, serialized: bytes, received: float) -> Job:
        message = yield from _unpacked(serialized, PoseArray)
        if not message.poses:
            self.scene_monitor.remove(POSES)
            return
        frame, stamp = message.header.frame_id, seconds(message.header.stamp)
        centres = [(pose.position.x, pose.position.y, pose.position.z) for pose in message.poses]
        given = sphere_array(centres, self._values["obstacle_poses.radius"], stamp or received, frame)
        yield from self._wait_for_tf(frame, stamp, received)
        self.scene_monitor.put(POSES, self.editor.add(POSES, given, self._stamp(frame, stamp, received)))

    def _replace_cloud(self, serialized: bytes, received: float) -> Job:
        message, source = (yield from _unpacked(serialized, PointCloud2)), self.scene_monitor.sources[POINTS]
        if not message.height * message.width and not message.data:
            self.scene_monitor.remove(POINTS)
            source.observed = None
            return
        frame, stamp = message.header.frame_id, seconds(message.header.stamp)
        yield from self._wait_for_tf(frame, stamp, received)
        radius, margin = self._values["points.radius"], self._values["points.filter_margin"]
        prepare = self.editor.cloud(frame, self._stamp(frame, stamp, received), radius, margin)
        self.scene_monitor.put(POINTS, (yield lambda: prepare(read_points(message))))
        source.observed = min(stamp or received, received)

    def _wait_for_tf(self, frame: str, stamp: float, received: float) -> Iterator[None]:
        if frames := self.editor.frames:
            yield from frames.wait_for([(frame, stamp)], received)

    def _stamp(self, frame: str, stamp: float, received: float) -> float:
        """A message with no stamp is about the moment of its arrival, however long it has waited since."""
        frames = self.editor.frames
        return stamp or (frames.moment(frame, received) if frames else 0.0)

    @contextmanager
    def _refusing(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the node must outlive the message, if only to brake
            self._refuse(name, error)

    def _refuse(self, name: str, error: Exception) -> None:
        """Record under a name why a message could not be taken in."""
        if not isinstance(error, Error):
            logging.getLogger(__name__).error("reading the obstacle %r failed unexpectedly", name, exc_info=error)
        why = str(error) if isinstance(error, Error) else f"reading it failed unexpectedly: {error!r}"
        self.scene_monitor.put(name, why)


def _unpacked(serialized: bytes, kind: type) -> Generator[Callable[[], Any], Any, Any]:
    unpack = partial(deserialize_message, serialized, kind)
    return (yield unpack) if len(serialized) > MOST_QUICK_BYTES else unpack()
