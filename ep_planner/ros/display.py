"""The obstacles and the latest plan, for rviz: ~/markers and ~/path."""

from collections.abc import Iterator

import numpy as np
from geometry_msgs.msg import PoseStamped, Vector3
from nav_msgs.msg import Path
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ep_planner.collision.shapes import MAX_LENGTH, Box, Capsule, Cylinder, Pose, Solid, Sphere
from ep_planner.execution.goal import Plan
from ep_planner.execution.surroundings import Surroundings
from ep_planner.robot.description import JointType
from ep_planner.robot.model import Robot
from ep_planner.ros.conversions import pose_message
from ep_planner.ros.running import LATCHED

PATH_POINTS = 40
_OBSTACLE_COLOUR = ColorRGBA(r=0.9, g=0.45, b=0.15, a=0.7)


class Display:
    def __init__(self, node: Node, tool_link: str) -> None:
        self._tool_link = tool_link
        self._markers = node.create_publisher(MarkerArray, "~/markers", LATCHED)
        self._paths = node.create_publisher(Path, "~/path", LATCHED)
        self._shown_revision = -1
        self._shown_plan: Plan | None = None

    def update(self, robot: Robot, surroundings: Surroundings, plan: Plan | None) -> None:
        """Publish whatever has changed."""
        if surroundings.revision != self._shown_revision:
            self._shown_revision = surroundings.revision
            self._markers.publish(_obstacle_markers(robot, surroundings))
        if plan and plan is not self._shown_plan:
            self._shown_plan = plan
            self._paths.publish(_tool_path(robot, plan, self._tool_link))


def _obstacle_markers(robot: Robot, surroundings: Surroundings) -> MarkerArray:
    markers = [Marker(action=Marker.DELETEALL)]
    for name, obstacle in surroundings.obstacles.items():
        header = Header(frame_id=robot.root_link if obstacle.frame in robot.root_frames else obstacle.frame)
        parts = (part for solid in obstacle.solids for part in _drawn_as(solid))
        for index, (kind, (x, y, z), pose) in enumerate(parts):
            marker = Marker(header=header, ns=f"obstacle/{name}", id=index, type=kind, color=_OBSTACLE_COLOUR)
            marker.pose, marker.scale = pose_message(pose), Vector3(x=x, y=y, z=z)
            markers.append(marker)
    return MarkerArray(markers=markers)


def _drawn_as(solid: Solid) -> Iterator[tuple[int, tuple[float, float, float], Pose]]:
    shape = solid.shape
    if isinstance(shape, Box):
        yield Marker.CUBE, (shape.x, shape.y, shape.z), solid.pose
    if isinstance(shape, Sphere):
        yield Marker.SPHERE, (2 * shape.radius,) * 3, solid.pose
    if isinstance(shape, Cylinder | Capsule):
        yield Marker.CYLINDER, (2 * shape.radius, 2 * shape.radius, shape.height), solid.pose
    if isinstance(shape, Capsule):
        for end in (-0.5, 0.5):
            centre = np.add(solid.pose.position, end * shape.height * solid.pose.matrix[:3, 2])
            yield Marker.SPHERE, (2 * shape.radius,) * 3, Pose(tuple(centre.clip(-MAX_LENGTH, MAX_LENGTH)))


def _tool_path(robot: Robot, plan: Plan, tool_link: str) -> Path:
    names = plan.trajectory.joint_names
    link = tool_link or _end_link(robot, names[-1])
    header = Header(frame_id=robot.root_link)
    path = Path(header=header)
    for positions in plan.trajectory.sample(np.linspace(0.0, plan.trajectory.duration, PATH_POINTS))[0].tolist():
        matrix = robot.link_poses({**plan.request.start, **dict(zip(names, positions, strict=True))})[link]
        path.poses.append(PoseStamped(header=header, pose=pose_message(Pose.from_matrix(matrix))))
    return path


def _end_link(robot: Robot, last_joint: str) -> str:
    """The link that a joint moves or, if more are fixed to it, the last of those."""
    links = [robot.joints[last_joint].child]
    for joint in robot.joints.values():
        if joint.type is JointType.FIXED and joint.parent in links:
            links.append(joint.child)
    return links[-1]
