"""moveit_msgs/RobotState, which both scenes and requests hold."""

from collections.abc import Mapping

import numpy as np

from ep_planner.collision.attachment import Attachment
from ep_planner.formats.fields import Field
from ep_planner.formats.files import blame
from ep_planner.formats.solids import OPERATIONS, CollisionObject

_FIELDS = "joint_state multi_dof_joint_state attached_collision_objects"
_AT_ORIGIN = 1e-9


def read_state(state: Field) -> tuple[dict[str, float], Field]:
    """Positions by joint, and the list of velocities that runs beside them, still unread."""
    joints, bases, _ = state.record(_FIELDS, unused="is_diff")
    _refuse_displaced_base(bases)
    name, position, velocity = joints.record("name position velocity", unused="header effort")
    names = name.distinct_names()
    return {joint: value.number() for joint, value in position.one_for_each(names).items()}, velocity


def read_attached(state: Field, positions: Mapping[str, float]) -> dict[str, Attachment]:
    """The objects that a state holds, by name. One without shapes stands for the obstacle of its name."""
    attached = {}
    for entry in state.record(_FIELDS, unused="is_diff")[2].items():
        link, body, touch_links = entry.record("link_name object touch_links", unused="detach_posture weight")
        item = CollisionObject(body)
        name = item.id.name()
        with blame(f"attached object {name!r}"):
            if item.operation.choice(OPERATIONS, "add") != "add":
                raise item.operation.unsupported("operations other than add (0)", "list what the robot holds")
            if name in attached:
                raise item.id.invalid("an earlier attached object has that id; give each its own")
            touching = frozenset(field.name() for field in touch_links.items())
            frame = item.header.frame() or None
            attached[name] = Attachment(link.name(), tuple(item.solids()), item.pose.pose(), touching, frame, positions)
    return attached


def _refuse_displaced_base(bases: Field) -> None:
    transforms, twists = bases.record("transforms twist", unused="header joint_names wrench")
    for transform in transforms.items():
        if np.abs(transform.pose("translation rotation").matrix - np.eye(4)).max() > _AT_ORIGIN:
            raise transform.unsupported("displaced bases", "give the obstacles in the frame of the robot's root")
    for twist in twists.items():
        if any(any(part.coordinates("xyz")) for part in twist.record("linear angular")):
            raise twist.unsupported("moving bases", "plan once the base stands still")
