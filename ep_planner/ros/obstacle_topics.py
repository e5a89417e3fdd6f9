"""The topics that report obstacles."""

from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2

from ep_planner.collision.shapes import Pose, Solid, Sphere
from ep_planner.errors import Error, InputError
from ep_planner.execution.changes import Changes
from ep_planner.execution.obstacle import Obstacle, require_few_solids
from ep_planner.execution.surroundings import Surroundings
from ep_planner.msg import Obstacle as ObstacleMessage
from ep_planner.msg import ObstacleArray
from ep_planner.ros.joint_state_topic import JointStateTopic
from ep_planner.ros.obstacle_messages import read_obstacle, read_points
from ep_planner.ros.parameters import Configuration
from ep_planner.ros.running import now, seconds

OBSTACLES, POSES, POINTS = "~/obstacles", "~/obstacle_poses", "~/points"
_TOPICS = (OBSTACLES, POSES, POINTS)  # the names of what a whole topic adds to the surroundings; no id may be one
_LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_CHANGES = {
    ObstacleMessage.ADD: Changes.add,
    ObstacleMessage.APPEND: Changes.append,
    ObstacleMessage.MOVE: Changes.move,
    ObstacleMessage.ATTACH: Changes.attach,
    ObstacleMessage.DETACH: Changes.detach,
}


class ObstacleTopics:
    """Keeps `surroundings` up to date, and calls `on_change` after each message."""

    def __init__(
        self, node: Node, configuration: Configuration, joints: JointStateTopic, on_change: Callable[[], None]
    ) -> None:
        self.surroundings = Surroundings({topic: configuration.source(topic[2:]) for topic in _TOPICS})
        self.changes = Changes(self.surroundings, joints.states, lambda: now(node))
        self._node = node
        self._joints = joints
        self._on_change = on_change
        self._values = configuration.values
        # Changes by id must all arrive, whereas each message on the other two replaces the last.
        self._by_id = node.create_subscription(ObstacleArray, OBSTACLES, self._on_obstacles, 1000)
        node.create_subscription(PoseArray, POSES, self._on_poses, _LATEST)
        node.create_subscription(PointCloud2, POINTS, self._on_points, _LATEST)

    def check_publishers(self) -> None:
        """DDS would silently withhold all that a best-effort publisher says from our reliable subscription."""
        publishers = self._node.get_publishers_info_by_topic(self._by_id.topic_name)
        if any(info.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for info in publishers):
            self.surroundings.put(OBSTACLES, "a publisher is best-effort, so it cannot be heard: make it reliable")
        else:
            self.surroundings.remove(OBSTACLES)

    def _on_obstacles(self, message: ObstacleArray) -> None:
        self._hear(OBSTACLES)
        for obstacle in message.obstacles:
            if obstacle.operation == ObstacleMessage.REMOVE_ALL:
                for name in set(self.surroundings.names) - {*_TOPICS, *self.surroundings.carried}:
                    self.surroundings.remove(name)
            else:
                self._replace("" if obstacle.id in _TOPICS else obstacle.id, self._changed, obstacle)
        self._on_change()

    def _on_poses(self, message: PoseArray) -> None:
        self._hear(POSES)
        self._replace(POSES, self._spheres, message)
        self._on_change()

    def _on_points(self, message: PointCloud2) -> None:
        self._hear(POINTS)
        self._replace(POINTS, self._cloud, message)
        self._on_change()

    def _hear(self, topic: str) -> None:
        self._joints.read()
        self.surroundings.sources[topic].heard = now(self._node)

    def _replace(self, name: str, read: Callable[[Any], Obstacle | None], message: Any) -> None:
        """Put what a message gives under a name, or else the reason why it could not be read."""
        try:
            if obstacle := read(message):
                self.surroundings.put(name, obstacle)
            else:
                self.surroundings.remove(name)
        except Error as error:
            self.surroundings.put(name, str(error))
        except Exception as error:  # the node must outlive the message, if only to brake
            self.surroundings.put(name, f"reading it failed unexpectedly: {error!r}")

    def _changed(self, message: ObstacleMessage) -> Obstacle | None:
        if message.id in ("", *_TOPICS):
            raise InputError(f"{message.id!r} cannot be an id, and only REMOVE_ALL takes this back")
        if message.operation == ObstacleMessage.REMOVE:
            return None
        given = read_obstacle(message, now(self._node))
        return _CHANGES[message.operation](self.changes, message.id, given, seconds(message.header.stamp))

    def _spheres(self, message: PoseArray) -> Obstacle | None:
        if not message.poses:
            return None
        require_few_solids(len(message.poses))
        sphere, centres = Sphere(self._values["obstacle_poses.radius"]), (pose.position for pose in message.poses)
        given = Obstacle(tuple(Solid(sphere, Pose((p.x, p.y, p.z))) for p in centres), message.header.frame_id)
        return self.changes.add(POSES, given, seconds(message.header.stamp))

    def _cloud(self, message: PointCloud2) -> Obstacle | None:
        if not len(points := read_points(message)):
            return None
        radius, margin = self._values["points.radius"], self._values["points.filter_margin"]
        return self.changes.cloud(points, message.header.frame_id, seconds(message.header.stamp), radius, margin)
