"""URDF: links with their collision geometry and inertias, and joints."""

import logging
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ep_planner.collision.shapes import ORIGIN, Box, Capsule, Cylinder, Mesh, Pose, Shape, Solid, Sphere
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats import xml_text as xml
from ep_planner.formats.files import blame
from ep_planner.formats.meshes import load_mesh
from ep_planner.formats.resources import find_resource
from ep_planner.formats.values import suggestion
from ep_planner.geometry.inertia import FARTHEST_CENTRE, MOST_MASS
from ep_planner.robot.description import Inertial, Joint, JointType, Limits, Link, Mimic

MOST_LINKS = 2000

_JOINT_TYPES = {kind.value: kind for kind in JointType} | {"spherical": JointType.BALL}
_SHAPE_ATTRIBUTES = {
    "box": "size",
    "sphere": "radius",
    "cylinder": "radius length",
    "capsule": "radius length",
    "mesh": "filename scale",
}

_MeshLoader = Callable[[str, tuple[float, ...]], Mesh]


def parse_urdf(text: str | bytes, folder: Path | None) -> tuple[str, list[Link], list[Joint]]:
    """The robot's name, links and joints, in the file's order. `folder` is where the search for meshes starts."""

    @cache
    def mesh(address: str, scale: tuple[float, ...]) -> Mesh:
        with blame(f"collision mesh {address!r}"):
            return load_mesh(find_resource(address, folder), scale)

    robot = xml.robot_element(text)
    xml.refuse_misspelt(robot, "link joint")
    if robot.find("link") is None:
        raise InputError("there is no <link> under <robot>: is this the URDF?")
    if robot.find("collision") is not None:
        raise InputError("a <collision> stands directly under <robot>: move it into its <link>")
    if (count := max(len(robot.findall("link")), len(robot.findall("joint")))) > MOST_LINKS:
        raise InputError(f"it has {count} links or joints, and the limit is {MOST_LINKS}: move the cell to the scene")
    links = [_link(element, mesh) for element in robot.findall("link")]
    joints = [_joint(element) for element in robot.findall("joint")]
    unchecked = [link.attrib["name"] for link in robot.findall("link[visual]") if link.find("collision") is None]
    if unchecked:
        logging.getLogger(__name__).warning(
            "these links have <visual> but no <collision> geometry, and may hit anything: %s", ", ".join(unchecked)
        )
    return robot.get("name", ""), links, joints


def _link(link: Element, mesh: _MeshLoader) -> Link:
    name = xml.attribute(link, "name")
    with blame(f"link {name!r}"):
        xml.refuse_misspelt(link, "collision")
        if link.find("visual//collision") is not None:
            raise InputError("a <collision> stands inside <visual>: move it directly under <link>")
        solids = [read_solid(collision, mesh) for collision in link.findall("collision")]
    has_visual = link.find("visual") is not None
    try:
        return Link(name, tuple(solids), _inertial(link), has_visual=has_visual)
    except InputError as error:  # a robot can be planned for without its inertias
        return Link(name, tuple(solids), inertial_flaw=str(error), has_visual=has_visual)


def read_solid(element: Element, mesh: _MeshLoader) -> Solid:
    """Of a <collision> or a <visual>."""
    xml.refuse_misspelt(element, "origin geometry")
    return Solid(_shape(xml.child(element, "geometry"), mesh), _origin(element))


def _inertial(link: Element) -> Inertial | None:
    xml.refuse_misspelt(link, "inertial")
    inertial = xml.optional_child(link, "inertial")
    if inertial is None:
        return None
    xml.refuse_misspelt(inertial, "origin mass inertia")
    mass, pose = xml.number(xml.child(inertial, "mass"), "value"), _origin(inertial)
    if not 0.0 <= mass <= MOST_MASS:
        raise InputError(f"its mass is {mass:g}, and must be from 0 to {MOST_MASS:g} kg")
    moments, rotation = xml.child(inertial, "inertia"), pose.matrix[:3, :3]
    tensor = np.array([[xml.number(moments, f"i{min(a, b)}{max(a, b)}") for b in "xyz"] for a in "xyz"])
    if np.abs(tensor).max() > MOST_MASS * FARTHEST_CENTRE**2:
        raise InputError(f"its <inertia> holds {np.abs(tensor).max():g} kg m², which no robot has")
    return Inertial(mass, pose.position, tuple(map(tuple, (rotation @ tensor @ rotation.T).tolist())))


def _shape(geometry: Element, mesh: _MeshLoader) -> Shape:
    if len(geometry) != 1:
        raise InputError(f"<geometry> holds {len(geometry)} elements: give each <collision> exactly one shape")
    shape = geometry[0]
    if shape.tag not in _SHAPE_ATTRIBUTES:
        remedy = suggestion(shape.tag, _SHAPE_ATTRIBUTES)
        raise InputError(f"the geometry <{shape.tag}> is not supported: {remedy}", ErrorCode.UNSUPPORTED)
    xml.refuse_other_attributes(shape, _SHAPE_ATTRIBUTES[shape.tag])
    if shape.tag == "mesh":
        return mesh(xml.attribute(shape, "filename"), xml.numbers(shape, "scale", 3, "1 1 1"))
    if shape.tag == "box":
        return Box(*xml.numbers(shape, "size", 3))
    if shape.tag == "sphere":
        return Sphere(xml.number(shape, "radius"))
    return (Cylinder if shape.tag == "cylinder" else Capsule)(xml.number(shape, "radius"), xml.number(shape, "length"))


def _origin(owner: Element) -> Pose:
    origin = xml.optional_child(owner, "origin")
    if origin is None:
        return ORIGIN
    xml.refuse_other_attributes(origin, "xyz rpy quat_xyzw")
    position = xml.numbers(origin, "xyz", 3, "0 0 0")
    if "quat_xyzw" not in origin.attrib:
        return Pose(position, _from_roll_pitch_yaw(xml.numbers(origin, "rpy", 3, "0 0 0")))
    if "rpy" in origin.attrib:
        raise InputError("<origin> has both rpy and quat_xyzw: keep one")
    return Pose(position, xml.numbers(origin, "quat_xyzw", 4))


def _joint(joint: Element) -> Joint:
    name = xml.attribute(joint, "name")
    with blame(f"joint {name!r}"):
        xml.refuse_misspelt(joint, "parent child origin axis limit mimic safety_controller")
        word = xml.attribute(joint, "type")
        if word not in _JOINT_TYPES:
            remedy = suggestion(word, _JOINT_TYPES)
            raise InputError(f"the type {word!r} is not supported: {remedy}", ErrorCode.UNSUPPORTED)
        kind = _JOINT_TYPES[word]
        parent, child = (xml.attribute(xml.child(joint, tag), "link") for tag in ("parent", "child"))
        if kind is JointType.FIXED:
            return Joint(name, kind, parent, child, _origin(joint))
        return Joint(name, kind, parent, child, _origin(joint), _axis(joint, kind), _limits(joint, kind), _mimic(joint))


def _axis(joint: Element, kind: JointType) -> tuple[float, ...]:
    axis = xml.optional_child(joint, "axis")
    if axis is None or kind in (JointType.BALL, JointType.FLOATING):
        return 1.0, 0.0, 0.0
    return xml.numbers(axis, "xyz", 3)


def _limits(joint: Element, kind: JointType) -> Limits:
    bounded = kind in (JointType.REVOLUTE, JointType.PRISMATIC)
    limit = xml.child(joint, "limit") if bounded else xml.optional_child(joint, "limit")
    if limit is None:
        return Limits()
    xml.refuse_other_attributes(limit, "lower upper effort velocity acceleration deceleration jerk")
    velocity, jerk = (xml.number(limit, rate, 0.0) or None for rate in ("velocity", "jerk"))
    either_way = (xml.number(limit, "acceleration", 0.0), abs(xml.number(limit, "deceleration", 0.0)))
    acceleration = min(filter(None, either_way), default=None)
    effort = max(xml.number(limit, "effort", 0.0), 0.0) or None  # exporters write 0 or -1 for "not known"
    if kind is JointType.CONTINUOUS:
        return Limits(velocity=velocity, acceleration=acceleration, jerk=jerk, effort=effort)
    reach = 0.0 if bounded else math.inf  # URDF's default for a missing bound is zero
    lower, upper = xml.number(limit, "lower", -reach), xml.number(limit, "upper", reach)
    return Limits(lower, upper, velocity, acceleration, jerk, *_soft_limits(joint), effort)


def _soft_limits(joint: Element) -> tuple[float, float]:
    safety = xml.optional_child(joint, "safety_controller")
    if safety is None:
        return -math.inf, math.inf
    xml.refuse_other_attributes(safety, "soft_lower_limit soft_upper_limit k_position k_velocity")
    return xml.number(safety, "soft_lower_limit", -math.inf), xml.number(safety, "soft_upper_limit", math.inf)


def _mimic(joint: Element) -> Mimic | None:
    mimic = xml.optional_child(joint, "mimic")
    if mimic is None:
        return None
    xml.refuse_other_attributes(mimic, "joint multiplier offset")
    return Mimic(xml.attribute(mimic, "joint"), xml.number(mimic, "multiplier", 1.0), xml.number(mimic, "offset", 0.0))


def _from_roll_pitch_yaw(angles: tuple[float, ...]) -> tuple[float, ...]:
    """The quaternion (x, y, z, w). Importing scipy's would take a third of a warm start."""
    (cr, cp, cy), (sr, sp, sy) = np.cos(np.divide(angles, 2)).tolist(), np.sin(np.divide(angles, 2)).tolist()
    x, y = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
    return x, y, cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
