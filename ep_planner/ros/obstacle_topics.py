"""The topics that report obstacles."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2

from ep_planner.collision.shapes import Pose, Solid, Sphere
from ep_planner.errors import Error, InputError
from ep_planner.execution.changes import Changes
from ep_planner.execution.frames import Frames
from ep_planner.execution.intake import Job, Lane
from ep_planner.execution.obstacle import Obstacle, require_few_solids
from ep_planner.execution.surroundings import Surroundings
from ep_planner.msg import Obstacle as ObstacleMessage
from ep_planner.msg import ObstacleArray
from ep_planner.planning.planner import Planner
from ep_planner.ros.joint_state_topic import JointStateTopic
from ep_planner.ros.obstacle_messages import is_slow, prepare_changes, read_points
from ep_planner.ros.parameters import Configuration
from ep_planner.ros.running import now, seconds
from ep_planner.ros.subscriptions import LosslessSubscription, best_effort, waiting
from ep_planner.ros.tf_topics import TfTopics, listen_to_tf

OBSTACLES, POSES, POINTS = "~/obstacles", "~/obstacle_poses", "~/points"
MOST_LAG = 1.0  # s for which the arm may go on while a change by id is still being prepared
MOST_QUICK_BYTES = 16_000  # in a message that is unpacked on the spot
_TOPICS = (OBSTACLES, POSES, POINTS)  # also the names of what a whole topic adds to the surroundings
_RESERVED = (*_TOPICS, "planning_scene/")  # how the names begin that are no ids
_CHANGES = {
    ObstacleMessage.ADD: Changes.add,
    ObstacleMessage.APPEND: Changes.append,
    ObstacleMessage.MOVE: Changes.move,
    ObstacleMessage.ATTACH: Changes.attach,
    ObstacleMessage.DETACH: Changes.detach,
}


class ObstacleTopics:
    """Keeps `surroundings` up to date. Each topic's messages take effect in order, and none holds up the caller.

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
        self.surroundings = Surroundings({topic: configuration.source(topic[2:]) for topic in _TOPICS})
        self.changes = Changes(self.surroundings, joints.states, lambda: now(node))
        self._node = node
        self._joints = joints
        self._on_change = on_change
        self._values = configuration.values
        self._transforms = listen_to_tf(node)
        self._workers = ThreadPoolExecutor(len(_TOPICS), "obstacles")
        # Changes by id must all arrive, whereas each message on the other two topics replaces the last.
        self._lanes = {topic: Lane(self._workers, wake, latest_only=topic != OBSTACLES) for topic in _TOPICS}
        self._jobs = {OBSTACLES: self._change, POSES: self._replace_spheres, POINTS: self._replace_cloud}
        self._by_id = LosslessSubscription(
            node, ObstacleArray, OBSTACLES, partial(self._receive, OBSTACLES), 1000, on_change
        )
        self._latest = [
            node.create_subscription(kind, topic, partial(self._on_latest, topic), best_effort(1), raw=True)
            for kind, topic in ((PoseArray, POSES), (PointCloud2, POINTS))
        ]

    def start(self, planner: Planner) -> Frames:
        """Call it once the robot is loaded, before the surroundings are given to a supervisor."""
        return self.changes.start(planner, self._transforms, self._values["tf_timeout"])

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    def check_publishers(self) -> None:
        self._by_id.check_publishers()

    def advance(self) -> None:
        """Take in what has been prepared, and what was waiting for TF."""
        if isinstance(self._transforms, TfTopics):
            self._transforms.read()
        for lane in self._lanes.values():
            lane.advance()
        since = self._lanes[OBSTACLES].waiting_since
        if since is not None and now(self._node) - since > MOST_LAG:
            self.surroundings.put(OBSTACLES, f"a change is still being prepared after {MOST_LAG:g} s")
        elif OBSTACLES in self.surroundings.names:
            self.surroundings.remove(OBSTACLES)

    def receipt(self) -> Callable[[], bool]:
        """What tells whether all that has reached this process so far has taken effect."""
        self._by_id.read()
        for subscription in self._latest:
            for message, _ in waiting(subscription):
                self._receive(subscription.topic, message)
        receipts = [lane.receipt() for lane in self._lanes.values()]
        return lambda: all(receipt() for receipt in receipts)

    def _on_latest(self, topic: str, message: bytes) -> None:
        self._receive(topic, message)
        self._on_change()

    def _receive(self, topic: str, message: bytes) -> None:
        self._joints.read()
        received = now(self._node)
        self._lanes[topic].submit(self._take_in(topic, message, received), received)

    def _take_in(self, topic: str, message: bytes, received: float) -> Job:
        with self._refusing("" if topic == OBSTACLES else topic):
            yield from self._jobs[topic](message, received)
        self.surroundings.sources[topic].heard = received

    def _change(self, serialized: bytes, received: float) -> Job:
        messages = (yield from _unpacked(serialized, ObstacleArray)).obstacles
        prepare = partial(prepare_changes, messages, received, self.surroundings.obstacles)
        given = (yield prepare) if len(serialized) > MOST_QUICK_BYTES or any(map(is_slow, messages)) else prepare()
        yield from self._wait_for_tf([message.header for message in messages], received)
        for message, obstacle in zip(messages, given, strict=True):
            with self._refusing("" if message.id.startswith(_RESERVED) else message.id):
                self._apply(message, obstacle, self._stamp(message.header, received))

    def _apply(self, message: ObstacleMessage, given: Obstacle | Exception | None, stamp: float) -> None:
        surroundings = self.surroundings
        if message.operation == ObstacleMessage.REMOVE_ALL:
            for name in set(surroundings.names) - set(surroundings.carried):
                if not name.startswith(_RESERVED):
                    surroundings.remove(name)
        elif not message.id or message.id.startswith(_RESERVED):
            raise InputError(f"{message.id!r} cannot be an id, and only REMOVE_ALL takes this back")
        elif isinstance(given, Exception):
            raise given
        elif given is None:
            surroundings.remove(message.id)
        else:
            surroundings.put(message.id, _CHANGES[message.operation](self.changes, message.id, given, stamp))

    def _replace_spheres(self, serialized: bytes, received: float) -> Job:
        message = yield from _unpacked(serialized, PoseArray)
        if not message.poses:
            self.surroundings.remove(POSES)
            return
        require_few_solids(len(message.poses))
        yield from self._wait_for_tf([message.header], received)
        sphere, centres = Sphere(self._values["obstacle_poses.radius"]), (pose.position for pose in message.poses)
        solids, header = tuple(Solid(sphere, Pose((p.x, p.y, p.z))) for p in centres), message.header
        given = Obstacle(solids, header.frame_id, stamp=seconds(header.stamp) or received, swarm=True)
        self.surroundings.put(POSES, self.changes.add(POSES, given, self._stamp(header, received)))

    def _replace_cloud(self, serialized: bytes, received: float) -> Job:
        message = yield from _unpacked(serialized, PointCloud2)
        if not message.height * message.width and not message.data:
            self.surroundings.remove(POINTS)
            return
        yield from self._wait_for_tf([message.header], received)
        radius, margin = self._values["points.radius"], self._values["points.filter_margin"]
        prepare = self.changes.cloud(message.header.frame_id, self._stamp(message.header, received), radius, margin)
        self.surroundings.put(POINTS, (yield lambda: prepare(read_points(message))))

    def _wait_for_tf(self, headers: Sequence[Any], received: float) -> Iterator[None]:
        if frames := self.changes.frames:
            yield from frames.wait_for({(header.frame_id, seconds(header.stamp)) for header in headers}, received)

    def _stamp(self, header: Any, received: float) -> float:
        """A message with no stamp is about the moment of its arrival, however long it has waited since."""
        frames, stamp = self.changes.frames, seconds(header.stamp)
        return stamp or (frames.moment(header.frame_id, received) if frames else 0.0)

    @contextmanager
    def _refusing(self, name: str) -> Iterator[None]:
        """Record under a name why a message could not be taken in."""
        try:
            yield
        except Error as error:
            self.surroundings.put(name, str(error))
        except Exception as error:  # the node must outlive the message, if only to brake
            self.surroundings.put(name, f"reading it failed unexpectedly: {error!r}")


def _unpacked(serialized: bytes, kind: type) -> Generator[Callable[[], Any], Any, Any]:
    unpack = partial(deserialize_message, serialized, kind)
    return (yield unpack) if len(serialized) > MOST_QUICK_BYTES else unpack()
