"""Where everything that has a name is."""

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.robot.description import JointValues
from ep_planner.robot.model import Robot
from ep_planner.robot.obstacle_pairs import obstacle_frames


def frame_poses(robot: Robot, scene: Scene, positions: JointValues) -> dict[str, Floats]:
    """T_root_frame (4, 4) of the links, loads, obstacles and fixed frames, which rank in the planner's order."""
    links = dict.fromkeys(robot.root_frames, np.eye(4)) | robot.link_poses(positions)
    fixed = {name: pose.matrix for name, pose in scene.frames.items()} | links
    parents = obstacle_frames(robot, scene, scene.obstacles, positions)
    poses = {name: held.pose_in_link(robot, scene.frames) for name, held in scene.attached.items()}
    poses = {name: links[scene.attached[name].link] @ pose for name, pose in poses.items()}
    poses |= {name: parents.get(item.frame, np.eye(4)) @ item.pose.matrix for name, item in scene.objects.items()}
    known = poses | fixed
    anchors = scene.anchored_frames.items()
    return poses | {name: known[parent] @ pose.matrix for name, (parent, pose) in anchors if parent in known} | fixed
