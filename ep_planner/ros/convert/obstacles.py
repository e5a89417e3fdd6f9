"""Obstacle messages as reported obstacles, and the thinning of a backlog of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rclpy.serialization import serialize_message

from ep_planner.collision.attachment import Attachment
from ep_planner.collision.box_trees import box_tree
from ep_planner.collision.shapes import (
    ORIGIN,
    Cone,
    Mesh,
    Solid,
)
from ep_planner.errors import InputError
from ep_planner.execution.world.obstacle import ReportedObstacle, require_few_solids
from ep_planner.msg import Obstacle as Message
from ep_planner.msg import ObstacleArray, Shape
from ep_planner.ros.convert.common import inertia_of, unsupported_field
from ep_planner.ros.convert.obstacle_decoding import ObstacleRecord, decode_obstacles, decode_with_layout
from ep_planner.ros.convert.shapes import pose_of, read_solid

# For each operation: its name, and the fields that it reads beside the header and the id.
_OPERATIONS = {
    Message.ADD: (
        "ADD",
        ("shapes", "pose", "twist", "padding", "inertia", "lifetime", "touch_links", "touch_obstacles"),
    ),
    Message.APPEND: ("APPEND", ("shapes", "pose", "lifetime")),
    Message.MOVE: ("MOVE", ("pose", "twist", "lifetime")),
    Message.ATTACH: ("ATTACH", ("shapes", "pose", "inertia", "touch_links", "touch_obstacles")),
    Message.DETACH: ("DETACH", ("lifetime", "touch_links")),
}
_REPEATABLE = (Message.ADD, Message.MOVE, Message.REMOVE, Message.REMOVE_ALL)  # only the last repetition matters
LONG_BACKLOG = 200_000  # bytes, or about 500 primitives

_UNSET: dict[str, object] = {
    "shapes": (),
    "pose": (*ORIGIN.position, *ORIGIN.quat_xyzw),
    "lifetime": 0.0,
    "touch_links": (),
    "twist": (0.0,) * 6,
    "padding": 0.0,
    "inertia": (0.0,) * 10,
    "touch_obstacles": (),
}


class Change(NamedTuple):
    """One obstacle of a message, and the time at which that message was received."""

    record: ObstacleRecord
    received: float


def is_slow(record: ObstacleRecord) -> bool:
    """Whether `prepare_changes` may take more than a moment for it."""
    return record.operation == Message.ATTACH or any(s.type in (Shape.MESH, Shape.CONE) for s in record.shapes)


def read_changes(messages: Sequence[tuple[bytes, float]]) -> list[Change]:
    """The changes in serialized ObstacleArrays, each given with its time of receipt.

    A long backlog is thinned. A short one is not, since that leaves fewer poses to estimate velocities from.
    """
    if len(messages) == 1 or sum(len(message) for message, _ in messages) <= LONG_BACKLOG:
        return [Change(record, received) for message, received in messages for record in decode_obstacles(message)]
    newest_first: list[Change] = []
    repeated_later: Callable[[bytes], bool] | None = None
    for message, received in reversed(messages):
        if not (repeated_later and repeated_later(message)):
            records, same_layout = decode_with_layout(message)
            repeated_later = same_layout if all(record.operation in _REPEATABLE for record in records) else None
            newest_first += (Change(record, received) for record in reversed(records))
    return without_superseded(newest_first[::-1])


def without_superseded(changes: Sequence[Change]) -> list[Change]:
    """The changes without each ADD or MOVE that the next change to its id undoes."""
    kept = []
    following: dict[str, int] = {}  # the next operation on each id
    default = None  # and on any other
    for change in reversed(changes):
        name, operation = change.record.id, change.record.operation
        then = following.get(name, default)
        replaced = then in (Message.ADD, Message.REMOVE) or then == operation == Message.MOVE
        if operation == Message.REMOVE_ALL:
            following, default = {}, Message.REMOVE
        elif replaced and operation in (Message.ADD, Message.MOVE):
            continue
        else:
            following[name] = operation
        kept.append(change)
    return kept[::-1]


def prepare_changes(
    changes: Sequence[Change], present: Mapping[str, ReportedObstacle]
) -> list[ReportedObstacle | Exception | None]:
    """For each change: its obstacle, the error that refuses it, or None for a removal. Any thread may call it.

    The shapes' collision geometry is built here, and cached for the scene.
    """
    results: list[ReportedObstacle | Exception | None] = []
    solids: dict[str, tuple[Solid, ...]] = {}
    for record, received in changes:
        if record.operation in (Message.REMOVE, Message.REMOVE_ALL):
            results.append(None)
            continue
        try:
            given = read_obstacle(record, received)
            old = solids.get(record.id, present[record.id].solids if record.id in present else ())
            solids[record.id] = old + given.solids if record.operation == Message.APPEND else given.solids or old
            for solid in given.solids:
                if isinstance(solid.shape, Mesh | Cone):
                    box_tree(solid.shape)  # also for a load, which will be put down again
            if record.operation == Message.ATTACH:
                Attachment(given.frame, solids[record.id])
            results.append(given)
        except Exception as error:
            results.append(error)
    return results


def read_obstacle_message(message: Message, now: float) -> ReportedObstacle:
    """`read_obstacle` for a message that was made in this process."""
    return read_obstacle(decode_obstacles(serialize_message(ObstacleArray(obstacles=[message])))[0], now)


def read_obstacle(record: ObstacleRecord, now: float) -> ReportedObstacle:
    """The obstacle in a record that is not a removal. A field that its operation would ignore is refused."""
    if record.operation not in _OPERATIONS:
        raise InputError(f"operation {record.operation} is unknown: use one of the constants of Obstacle")
    operation, fields = _OPERATIONS[record.operation]
    if record.operation == Message.ATTACH and not record.shapes:
        operation, fields = "ATTACH without shapes", ("inertia", "touch_links", "touch_obstacles")
    for field, unset in _UNSET.items():
        if field not in fields and getattr(record, field) != unset:
            raise unsupported_field(field, f"has no meaning for {operation}")
    if record.operation in (Message.ADD, Message.APPEND) and not record.shapes:
        raise InputError(f"it has no shapes, and {operation} needs one")
    if record.lifetime < 0:
        raise InputError(f"its lifetime is {record.lifetime:g} s: it cannot be negative")
    require_few_solids(len(record.shapes))
    return ReportedObstacle(
        tuple(map(read_solid, record.shapes)),
        record.frame_id,
        record.touch_links,
        now + (record.lifetime or math.inf),
        pose_of(record.pose),
        touch_obstacles=record.touch_obstacles,
        twist=record.twist if any(record.twist) else None,
        stamp=record.stamp or now,
        padding=record.padding,
        inertia=inertia_of(record.inertia, "its inertia"),
    )
