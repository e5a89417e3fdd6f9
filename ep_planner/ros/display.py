"""The obstacles and the latest plan, for rviz: ~/markers and ~/path."""

from collections.abc import Iterator, Sequence

import numpy as np
from geometry_msgs.msg import Point, PoseStamped, Vector3
from nav_msgs.msg import Path
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ep_planner.collision.shapes import (
    MAX_LENGTH,
    Box,
    Capsule,
    Cone,
    Cylinder,
    Mesh,
    Plane,
    PointCloud,
    Pose,
    Solid,
    Sphere,
)
from ep_planner.execution.goal import Plan
from ep_planner.execution.obstacle import Obstacle
from ep_planner.execution.surroundings import Surroundings
from ep_planner.robot.description import JointType
from ep_planner.robot.model import Robot
from ep_planner.ros.conversions import pose_message
from ep_planner.ros.running import LATCHED

PATH_POINTS = 40
MOST_DRAWN_TRIANGLES = 2000  # a larger mesh is drawn as its bounding box: making the message would hold up the node
PLANE_SIZE = (10.0, 10.0, 0.001)
_OBSTACLE_COLOUR = ColorRGBA(r=0.9, g=0.45, b=0.15, a=0.7)


class Display:
    def __init__(self, node: Node, tool_link: str) -> None:
        self._tool_link = tool_link
        self._markers = node.create_publisher(MarkerArray, "~/markers", LATCHED)
        self._paths = node.create_publisher(Path, "~/path", LATCHED)
        self._shown_obstacles: dict[str, Obstacle] | None = None
        self._shown_plan: Plan | None = None

    def update(self, robot: Robot, surroundings: Surroundings, plan: Plan | None) -> None:
        """Publish whatever has changed."""
        drawn = {n: o for n, o in surroundings.obstacles.items() if not isinstance(o.solids[0].shape, PointCloud)}
        if drawn != self._shown_obstacles:
            self._shown_obstacles = drawn
            self._markers.publish(_obstacle_markers(robot, drawn))
        if plan and plan is not self._shown_plan:
            self._shown_plan = plan
            self._paths.publish(_tool_path(robot, plan, self._tool_link))


def _obstacle_markers(robot: Robot, obstacles: dict[str, Obstacle]) -> MarkerArray:
    markers = [Marker(action=Marker.DELETEALL)]
    for name, obstacle in obstacles.items():
        header = Header(frame_id=robot.root_link if obstacle.frame in robot.root_frames else obstacle.frame)
        for index, marker in enumerate(part for solid in obstacle.placed for part in _drawn_as(solid)):
            marker.header, marker.ns, marker.id, marker.color = header, f"obstacle/{name}", index, _OBSTACLE_COLOUR
            marker.frame_locked = obstacle.carried
            markers.append(marker)
    return MarkerArray(markers=markers)


def _drawn_as(solid: Solid) -> Iterator[Marker]:
    shape, pose = solid.shape.mesh if isinstance(solid.shape, Cone) else solid.shape, solid.pose
    if isinstance(shape, Box):
        yield _marker(Marker.CUBE, (shape.x, shape.y, shape.z), pose)
    if isinstance(shape, Plane):
        yield _marker(Marker.CUBE, PLANE_SIZE, pose)
    if isinstance(shape, Sphere):
        yield _marker(Marker.SPHERE, (2 * shape.radius,) * 3, pose)
    if isinstance(shape, Cylinder | Capsule):
        yield _marker(Marker.CYLINDER, (2 * shape.radius, 2 * shape.radius, shape.height), pose)
    if isinstance(shape, Capsule):
        for end in (-0.5, 0.5):
            yield _marker(Marker.SPHERE, (2 * shape.radius,) * 3, _shifted(pose, (0.0, 0.0, end * shape.height)))
    if isinstance(shape, Mesh) and len(shape.triangles) > MOST_DRAWN_TRIANGLES:
        low, high = shape.vertices.min(axis=0), shape.vertices.max(axis=0)
        yield _marker(Marker.CUBE, (high - low).tolist(), _shifted(pose, ((low + high) / 2).tolist()))
    elif isinstance(shape, Mesh):
        marker = _marker(Marker.TRIANGLE_LIST, (1.0, 1.0, 1.0), pose)
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in shape.vertices[shape.triangles.ravel()].tolist()]
        yield marker


def _marker(kind: int, size: Sequence[float], pose: Pose) -> Marker:
    return Marker(type=kind, scale=Vector3(x=size[0], y=size[1], z=size[2]), pose=pose_message(pose))


def _shifted(pose: Pose, offset: Sequence[float]) -> Pose:
    return Pose(tuple((pose.matrix @ [*offset, 1.0])[:3].clip(-MAX_LENGTH, MAX_LENGTH)), pose.quat_xyzw)


def _tool_path(robot: Robot, plan: Plan, tool_link: str) -> Path:
    names = plan.trajectory.joint_names
    link = plan.request.tool_link if plan.request.tool_link in robot.links else tool_link or _end_link(robot, names[-1])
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
