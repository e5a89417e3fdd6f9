"""moveit_msgs/RobotState, which both scenes and requests hold."""

import numpy as np

from ep_planner.formats.fields import Field

_AT_ORIGIN = 1e-9


def read_state(state: Field) -> tuple[dict[str, float], Field]:
    """Positions by joint, and the list of velocities that runs beside them, still unread."""
    joints, bases, attached = state.record(
        "joint_state multi_dof_joint_state attached_collision_objects", unused="is_diff"
    )
    attached.refuse_entries("attached objects", "add the load to the URDF as a fixed link")
    _refuse_displaced_base(bases)
    name, position, velocity = joints.record("name position velocity", unused="header effort")
    names = name.distinct_names()
    return {joint: value.number() for joint, value in position.one_for_each(names).items()}, velocity


def _refuse_displaced_base(bases: Field) -> None:
    transforms, twists = bases.record("transforms twist", unused="header joint_names wrench")
    for transform in transforms.items():
        if np.abs(transform.pose("translation rotation").matrix - np.eye(4)).max() > _AT_ORIGIN:
            raise transform.unsupported("displaced bases", "give the obstacles in the frame of the robot's root")
    for twist in twists.items():
        if any(any(part.coordinates("xyz")) for part in twist.record("linear angular")):
            raise twist.unsupported("moving bases", "plan once the base stands still")
