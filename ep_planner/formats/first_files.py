"""A first SRDF and a first joint_limits.yaml, for a robot that has only a URDF."""

from typing import Any
from xml.etree import ElementTree

from ep_planner.formats.files import FilePath, write_atomically
from ep_planner.formats.yaml_text import write_message
from ep_planner.robot.bodies import Geometry
from ep_planner.robot.chains import joint_chains
from ep_planner.robot.description import Joint
from ep_planner.robot.model import Robot
from ep_planner.robot.pairs import TOUCH_TRIALS, assumed_exempt_pairs, neighbours
from ep_planner.robot.validation import RATES

_SRDF_NOTE = f""" A first SRDF, from `ep-planner check`. Each group is a chain of joints with no branch.
     The pairs below are never checked. They are adjacent, or touched in all of {TOUCH_TRIALS} random postures.
     Delete any that must not touch. """
_LIMITS_NOTE = """# A first joint_limits.yaml, from `ep-planner check`, in rad or m, and seconds.
# Where a switch is false, the URDF gives no such limit, and the planner assumes one with a warning.
# Take the value from the robot's data sheet, and then set its switch to true.
"""


def write_srdf(robot: Robot, path: FilePath) -> None:
    """It exempts the very pairs that the planner would leave unchecked with no SRDF."""
    top, adjacent = ElementTree.Element("robot", name=robot.name), neighbours(robot)
    top.append(ElementTree.Comment(_SRDF_NOTE))
    for name, chain in _groups(robot).items():
        group = ElementTree.SubElement(top, "group", name=name)
        group.extend(ElementTree.Element("joint", name=joint.name) for joint in chain if not joint.mimic)
    for first, second in assumed_exempt_pairs(robot, Geometry(robot)):
        rigid = robot.flat.mounts[first].frame == robot.flat.mounts[second].frame
        reason = "Adjacent" if rigid or frozenset((first, second)) in adjacent else "Always"
        ElementTree.SubElement(top, "disable_collisions", link1=first, link2=second, reason=reason)
    if top.find("disable_collisions") is None:  # an SRDF that says nothing of collisions exempts adjacent links
        ends = {"link1": robot.root_link, "link2": robot.link_names[-1]}
        ElementTree.SubElement(top, "enable_collisions", ends)
    ElementTree.indent(top)
    write_atomically(path, ElementTree.tostring(top, "utf-8", xml_declaration=True) + b"\n")


def write_limits(robot: Robot, path: FilePath) -> None:
    """No assumed rate is written, since it would then pass for a known one."""
    write_message(
        path, _LIMITS_NOTE, {"joint_limits": {name: _entry(robot, name) for name in robot.joint_names}}, compact=False
    )


def _entry(robot: Robot, joint: str) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for rate in RATES:
        known = getattr(robot.joints[joint].limits, rate)
        entry |= {f"has_{rate}_limits": bool(known), f"max_{rate}": known or 0.0}
    return entry


def _groups(robot: Robot) -> dict[str, list[Joint]]:
    """The longest chain is the `arm`, if no other is as long. The others go by their last links."""
    chains = [chain for chain in joint_chains(robot) if not all(joint.mimic for joint in chain)]
    lengths = sorted(map(len, chains))
    longest = lengths[-1] if lengths and lengths.count(lengths[-1]) == 1 else None
    groups = {"arm" if len(chain) == longest else f"to_{chain[-1].child}": chain for chain in chains}
    return groups | ({"whole_robot": [joint for chain in chains for joint in chain]} if len(chains) > 1 else {})
