"""The robot that the node's parameters name."""

from ep_planner.formats.files import FilePath, blame
from ep_planner.formats.resources import find_resource
from ep_planner.formats.robot import load_robot, robot_from_description
from ep_planner.robot.model import Robot


def read_robot(description: str | None, urdf: str, srdf: str, limits: str) -> Robot:
    """From the text of robot_description, or else from the file `urdf`. An empty name stands for no file."""
    semantics, joint_limits = (_located(name) if name else None for name in (srdf, limits))
    if description is None:
        return load_robot(_located(urdf), semantics, joint_limits)
    return robot_from_description(description, semantics, joint_limits)


def _located(name: str) -> FilePath:
    """A path, or a package:// or file:// address."""
    with blame(name):
        return find_resource(name, None) if "://" in name else name
