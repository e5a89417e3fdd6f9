"""Obstacle messages and point clouds as the library's types."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2, PointField

from ep_planner._jit import Floats
from ep_planner.collision.attachment import Attachment
from ep_planner.collision.box_trees import box_tree
from ep_planner.collision.shapes import (
    MOST_POINTS,
    MOST_TRIANGLES,
    ORIGIN,
    Box,
    Capsule,
    Cone,
    Cylinder,
    Mesh,
    Plane,
    Pose,
    Solid,
    Sphere,
)
from ep_planner.errors import ErrorCode, InputError
from ep_planner.execution.obstacle import MOST_OBSTACLES, Obstacle, require_few_solids
from ep_planner.formats.files import blame
from ep_planner.formats.meshes import load_mesh
from ep_planner.formats.resources import find_resource
from ep_planner.msg import Obstacle as Message
from ep_planner.msg import ObstacleArray, Shape
from ep_planner.ros.conversions import by_name, inertia_of, unsupported_field
from ep_planner.ros.obstacle_decoding import ObstacleRecord, ShapeRecord, decode_obstacles, decode_with_layout

# For each type: its class, and which of the class's fields each of the message's dimensions is.
_PRIMITIVES: dict[int, tuple[type, tuple[str, ...]]] = {
    Shape.BOX: (Box, ("x", "y", "z")),
    Shape.SPHERE: (Sphere, ("radius",)),
    Shape.CYLINDER: (Cylinder, ("height", "radius")),
    Shape.CONE: (Cone, ("height", "radius")),
    Shape.CAPSULE: (Capsule, ("height", "radius")),
    Shape.PLANE: (Plane, ()),
}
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
_FLOATS = {PointField.FLOAT32: "f4", PointField.FLOAT64: "f8"}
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
_REMEMBERED = 2 * MOST_OBSTACLES  # poses and primitives, so that a source that repeats itself costs little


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
    """Those changes that still matter at the end: not an ADD or MOVE that the next change to its id undoes."""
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


def prepare_changes(changes: Sequence[Change], present: Mapping[str, Obstacle]) -> list[Obstacle | Exception | None]:
    """For each change: what it gives, why it cannot be read, or None for a removal. Any thread may call it.

    All that a scene will need of the shapes is computed here, and found again later.
    """
    results: list[Obstacle | Exception | None] = []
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


def read_obstacle_message(message: Message, now: float) -> Obstacle:
    """`read_obstacle` for a message that was made in this process."""
    return read_obstacle(decode_obstacles(serialize_message(ObstacleArray(obstacles=[message])))[0], now)


def read_obstacle(record: ObstacleRecord, now: float) -> Obstacle:
    """What a message that is no removal gives. A field that its operation would not read is refused."""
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
    return Obstacle(
        tuple(map(_read_solid, record.shapes)),
        record.frame_id,
        record.touch_links,
        now + (record.lifetime or math.inf),
        _read_pose(record.pose),
        touch_obstacles=record.touch_obstacles,
        twist=record.twist if any(record.twist) else None,
        stamp=record.stamp or now,
        padding=record.padding,
        inertia=inertia_of(record.inertia, "its inertia"),
    )


def read_points(cloud: PointCloud2) -> Floats:
    """The x, y and z of every point, as (n, 3). Other fields are passed over."""
    rows, columns = cloud.height, cloud.width
    if rows * columns > MOST_POINTS:
        raise InputError(f"it has {rows * columns} points, and the limit is {MOST_POINTS}: thin them out")
    if not rows * columns and not cloud.data:
        return np.empty((0, 3))
    row_step = cloud.row_step or columns * cloud.point_step  # some drivers leave it out
    if not 0 < columns * cloud.point_step <= row_step or len(cloud.data) != rows * row_step:
        raise InputError(
            f"its {len(cloud.data)} bytes are not {rows} rows of {columns} points, "
            f"with a point_step of {cloud.point_step} and a row_step of {cloud.row_step}: correct its publisher"
        )
    fields, points = {field.name: field for field in cloud.fields}, np.empty((rows, columns, 3))
    for axis, name in enumerate("xyz"):
        if name not in fields or fields[name].datatype not in _FLOATS:
            raise InputError(f"it has no field {name} of FLOAT32 or FLOAT64: its fields are {list(fields)}")
        kind = np.dtype(("<", ">")[cloud.is_bigendian] + _FLOATS[fields[name].datatype])
        if (offset := fields[name].offset) + kind.itemsize > cloud.point_step:
            raise InputError(f"its field {name}, at the offset {offset}, overruns the point_step of {cloud.point_step}")
        points[..., axis] = np.ndarray((rows, columns), kind, cloud.data, offset, (row_step, cloud.point_step))
    return points.reshape(-1, 3)


@lru_cache(maxsize=_REMEMBERED)
def _read_pose(numbers: tuple[float, ...]) -> Pose:
    return ORIGIN if numbers == _UNSET["pose"] else Pose(numbers[:3], numbers[3:])


def _read_solid(shape: ShapeRecord) -> Solid:
    if shape.type == Shape.MESH:
        return Solid(_read_mesh(shape), _read_pose(shape.pose))
    if shape.type not in _PRIMITIVES:
        raise InputError(f"shape type {shape.type} is unknown: use one of Shape's constants", ErrorCode.UNSUPPORTED)
    if shape.mesh or shape.mesh_resource:
        raise unsupported_field("mesh" if shape.mesh else "mesh_resource", "is only for a MESH")
    return _read_primitive(shape.type, shape.dimensions, shape.pose)


@lru_cache(maxsize=_REMEMBERED)
def _read_primitive(shape_type: int, numbers: tuple[float, ...], pose: tuple[float, ...]) -> Solid:
    kind, sizes = _PRIMITIVES[shape_type]
    dimensions = by_name(sizes, numbers, f"the dimensions of a {kind.__name__.lower()}")
    solid = Solid(kind(**dimensions), _read_pose(pose))
    if isinstance(solid.shape, Cone):
        _ = solid.shape.mesh  # refuses one whose pyramid would be out of range
    return solid


def _read_mesh(shape: ShapeRecord) -> Mesh:
    scale = tuple(by_name("xyz", shape.dimensions or [1.0] * 3, "the scale of a mesh").values())
    if min(scale) <= 0:
        raise InputError(f"the scale of a mesh is {scale}: each factor must be above zero")
    if bool(shape.mesh_resource) == bool(shape.mesh):
        raise InputError("a MESH needs either mesh or mesh_resource, and not both")
    if shape.mesh is None:
        with blame(f"mesh_resource {shape.mesh_resource!r}"):
            path = find_resource(shape.mesh_resource, None)
            return _mesh_file(path, scale, (path.stat().st_mtime_ns, path.stat().st_size))
    triangles, vertices = shape.mesh
    if len(triangles) > MOST_TRIANGLES:
        raise InputError(f"a mesh has {len(triangles)} triangles, and the limit is {MOST_TRIANGLES}: simplify it")
    return Mesh(vertices * scale, triangles.astype(np.int64))


@lru_cache(maxsize=16)
def _mesh_file(path: Path, scale: tuple[float, ...], _version: tuple[int, int]) -> Mesh:
    """A source that repeats itself gets the same mesh back, and so changes nothing."""
    return load_mesh(path, scale)
