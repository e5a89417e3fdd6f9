"""The topics that report obstacles."""

from collections.abc import Callable

from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2

from ep_planner.collision.shapes import Pose, Solid, Sphere
from ep_planner.errors import Error, InputError
from ep_planner.execution.surroundings import Obstacle, Surroundings
from ep_planner.msg import Obstacle as ObstacleMessage
from ep_planner.msg import ObstacleArray
from ep_planner.ros.conversions import read_obstacle
from ep_planner.ros.parameters import Configuration
from ep_planner.ros.running import now

OBSTACLES, POSES, POINTS = "~/obstacles", "~/obstacle_poses", "~/points"
_TOPICS = (OBSTACLES, POSES, POINTS)  # the names of what a whole topic adds to the surroundings; no id may be one
_LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class ObstacleTopics:
    """Keeps `surroundings` up to date, and calls `on_change` after each message."""

    def __init__(self, node: Node, configuration: Configuration, on_change: Callable[[], None]) -> None:
        self.surroundings = Surroundings({topic: configuration.source(topic[2:]) for topic in (OBSTACLES, POSES)})
        self._node = node
        self._on_change = on_change
        self._sphere = Sphere(configuration.values["obstacle_poses.radius"])
        # Changes by id must all arrive, whereas each message on the other two replaces the last.
        self._changes = node.create_subscription(ObstacleArray, OBSTACLES, self._on_obstacles, 1000)
        node.create_subscription(PoseArray, POSES, self._on_poses, _LATEST)
        node.create_subscription(PointCloud2, POINTS, self._on_points, _LATEST)

    def check_publishers(self) -> None:
        """DDS would silently withhold all that a best-effort publisher says from our reliable subscription."""
        publishers = self._node.get_publishers_info_by_topic(self._changes.topic_name)
        if any(info.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for info in publishers):
            self.surroundings.put(OBSTACLES, "a publisher is best-effort, so it cannot be heard: make it reliable")
        else:
            self.surroundings.remove(OBSTACLES)

    def _on_obstacles(self, message: ObstacleArray) -> None:
        self.surroundings.sources[OBSTACLES].heard = now(self._node)
        for obstacle in message.obstacles:
            try:
                self._apply(obstacle)
            except Error as error:
                self.surroundings.put("" if obstacle.id in _TOPICS else obstacle.id, str(error))
        self._on_change()

    def _apply(self, message: ObstacleMessage) -> None:
        if message.operation == ObstacleMessage.REMOVE_ALL:
            for name in set(self.surroundings.names) - set(_TOPICS):
                self.surroundings.remove(name)
        elif message.id in ("", *_TOPICS):
            raise InputError(f"{message.id!r} cannot be an id, and only REMOVE_ALL takes this back")
        elif message.operation == ObstacleMessage.REMOVE:
            self.surroundings.remove(message.id)
        elif message.operation == ObstacleMessage.ADD:
            self.surroundings.put(message.id, read_obstacle(message, now(self._node)))
        else:
            raise InputError(f"operation {message.operation} is not supported: use ADD, REMOVE or REMOVE_ALL")

    def _on_poses(self, message: PoseArray) -> None:
        self.surroundings.sources[POSES].heard = now(self._node)
        centres = (pose.position for pose in message.poses)
        try:
            spheres = tuple(Solid(self._sphere, Pose((p.x, p.y, p.z))) for p in centres)
        except Error as error:
            self.surroundings.put(POSES, str(error))
        else:
            if spheres:
                self.surroundings.put(POSES, Obstacle(spheres, message.header.frame_id))
            else:
                self.surroundings.remove(POSES)
        self._on_change()

    def _on_points(self, message: PointCloud2) -> None:
        if message.data:
            self.surroundings.put(POINTS, "point clouds are not supported yet; an empty cloud takes this back")
        else:
            self.surroundings.remove(POINTS)
        self._on_change()
