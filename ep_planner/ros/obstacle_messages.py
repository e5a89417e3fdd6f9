"""Obstacle messages and point clouds as the library's types."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

from ep_planner._jit import Floats
from ep_planner.collision.attachment import Attachment
from ep_planner.collision.box_trees import box_tree
from ep_planner.collision.shapes import (
    MOST_POINTS,
    MOST_TRIANGLES,
    Box,
    Capsule,
    Cone,
    Cylinder,
    Mesh,
    Plane,
    Solid,
    Sphere,
)
from ep_planner.errors import ErrorCode, InputError
from ep_planner.execution.obstacle import Obstacle, require_few_solids
from ep_planner.formats.files import blame
from ep_planner.formats.meshes import load_mesh
from ep_planner.formats.resources import find_resource
from ep_planner.msg import Obstacle as Message
from ep_planner.msg import Shape
from ep_planner.ros.conversions import by_name, read_inertia, read_pose, refuse_all_but
from ep_planner.ros.running import seconds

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
_FLOATS = {PointField.FLOAT32: "f4", PointField.FLOAT64: "f8"}


def is_slow(message: Message) -> bool:
    """Whether `prepare_changes` may take more than a moment for it."""
    return message.operation == Message.ATTACH or any(s.type in (Shape.MESH, Shape.CONE) for s in message.shapes)


def prepare_changes(
    messages: Sequence[Message], received: float, present: Mapping[str, Obstacle]
) -> list[Obstacle | Exception | None]:
    """For each message: what it gives, why it cannot be read, or None for a removal. Any thread may call it.

    All that a scene will need of the shapes is computed here, and found again later.
    """
    results: list[Obstacle | Exception | None] = []
    solids: dict[str, tuple[Solid, ...]] = {}
    for message in messages:
        if message.operation in (Message.REMOVE, Message.REMOVE_ALL):
            results.append(None)
            continue
        try:
            given = read_obstacle(message, received)
            old = solids.get(message.id, present[message.id].solids if message.id in present else ())
            solids[message.id] = old + given.solids if message.operation == Message.APPEND else given.solids or old
            for shape in {solid.shape for solid in given.solids}:
                if isinstance(shape, Mesh | Cone):
                    box_tree(shape)  # also for a load, which will be put down again
            if message.operation == Message.ATTACH:
                Attachment(given.frame, solids[message.id])
            results.append(given)
        except Exception as error:
            results.append(error)
    return results


def read_obstacle(message: Message, now: float) -> Obstacle:
    """What a message that is no removal gives. A field that its operation would not read is refused."""
    if message.operation not in _OPERATIONS:
        raise InputError(f"operation {message.operation} is unknown: use one of the constants of Obstacle")
    operation, fields = _OPERATIONS[message.operation]
    if message.operation == Message.ATTACH and not message.shapes:
        operation, fields = "ATTACH without shapes", ("inertia", "touch_links", "touch_obstacles")
    refuse_all_but(message, ("header", "id", "operation", *fields), f"has no meaning for {operation}")
    if message.operation in (Message.ADD, Message.APPEND) and not message.shapes:
        raise InputError(f"it has no shapes, and {operation} needs one")
    if (lifetime := seconds(message.lifetime)) < 0:
        raise InputError(f"its lifetime is {lifetime:g} s: it cannot be negative")
    require_few_solids(len(message.shapes))
    twist = tuple(part for v in (message.twist.linear, message.twist.angular) for part in (v.x, v.y, v.z))
    return Obstacle(
        tuple(_read_solid(shape) for shape in message.shapes),
        message.header.frame_id,
        tuple(message.touch_links),
        now + (lifetime or math.inf),
        read_pose(message.pose),
        touch_obstacles=tuple(message.touch_obstacles),
        twist=twist if any(twist) else None,
        stamp=seconds(message.header.stamp) or now,
        padding=message.padding,
        inertia=read_inertia(message.inertia, "its inertia"),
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


def _read_solid(shape: Shape) -> Solid:
    if shape.type == Shape.MESH:
        return Solid(_read_mesh(shape), read_pose(shape.pose))
    if shape.type not in _PRIMITIVES:
        raise InputError(f"shape type {shape.type} is unknown: use one of Shape's constants", ErrorCode.UNSUPPORTED)
    refuse_all_but(shape, ("type", "dimensions", "pose"), "is only for a MESH")
    kind, sizes = _PRIMITIVES[shape.type]
    dimensions = by_name(sizes, shape.dimensions, f"the dimensions of a {kind.__name__.lower()}")
    solid = Solid(kind(**dimensions), read_pose(shape.pose))
    if isinstance(solid.shape, Cone):
        _ = solid.shape.mesh  # refuses one whose pyramid would be out of range
    return solid


def _read_mesh(shape: Shape) -> Mesh:
    scale = tuple(by_name("xyz", shape.dimensions or [1.0] * 3, "the scale of a mesh").values())
    vertices, triangles = shape.mesh.vertices, shape.mesh.triangles
    if min(scale) <= 0:
        raise InputError(f"the scale of a mesh is {scale}: each factor must be above zero")
    if bool(shape.mesh_resource) == bool(vertices or triangles):
        raise InputError("a MESH needs either mesh or mesh_resource, and not both")
    if shape.mesh_resource:
        with blame(f"mesh_resource {shape.mesh_resource!r}"):
            path = find_resource(shape.mesh_resource, None)
            return _mesh_file(path, scale, (path.stat().st_mtime_ns, path.stat().st_size))
    if len(triangles) > MOST_TRIANGLES:
        raise InputError(f"a mesh has {len(triangles)} triangles, and the limit is {MOST_TRIANGLES}: simplify it")
    points = np.array([(p.x, p.y, p.z) for p in vertices]).reshape(-1, 3)
    return Mesh(points * scale, np.array([triangle.vertex_indices for triangle in triangles]))


@lru_cache(maxsize=16)
def _mesh_file(path: Path, scale: tuple[float, ...], _version: tuple[int, int]) -> Mesh:
    """A source that repeats itself gets the same mesh back, and so changes nothing."""
    return load_mesh(path, scale)
