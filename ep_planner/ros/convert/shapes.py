"""Shape messages as solids."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from ep_planner.collision.shapes import (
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
from ep_planner.execution.world.obstacle import MOST_OBSTACLES
from ep_planner.formats.files import blame
from ep_planner.formats.meshes import load_mesh
from ep_planner.formats.resources import find_resource
from ep_planner.msg import Shape
from ep_planner.ros.convert.common import by_name, unsupported_field
from ep_planner.ros.convert.obstacle_decoding import ShapeRecord

# For each type: its class, and which of the class's fields each of the message's dimensions is.
_PRIMITIVES: dict[int, tuple[type, tuple[str, ...]]] = {
    Shape.BOX: (Box, ("x", "y", "z")),
    Shape.SPHERE: (Sphere, ("radius",)),
    Shape.CYLINDER: (Cylinder, ("height", "radius")),
    Shape.CONE: (Cone, ("height", "radius")),
    Shape.CAPSULE: (Capsule, ("height", "radius")),
    Shape.PLANE: (Plane, ()),
}
_IDENTITY = (*ORIGIN.position, *ORIGIN.quat_xyzw)
_REMEMBERED = 2 * MOST_OBSTACLES  # poses and primitives, so that a source that repeats itself costs little


@lru_cache(maxsize=_REMEMBERED)
def pose_of(numbers: tuple[float, ...]) -> Pose:
    """A pose from seven numbers: the position, then the quaternion."""
    return ORIGIN if numbers == _IDENTITY else Pose(numbers[:3], numbers[3:])


def read_solid(shape: ShapeRecord) -> Solid:
    if shape.type == Shape.MESH:
        return Solid(_read_mesh(shape), pose_of(shape.pose))
    if shape.type not in _PRIMITIVES:
        raise InputError(f"shape type {shape.type} is unknown: use one of Shape's constants", ErrorCode.UNSUPPORTED)
    if shape.mesh or shape.mesh_resource:
        raise unsupported_field("mesh" if shape.mesh else "mesh_resource", "is only for a MESH")
    return _read_primitive(shape.type, shape.dimensions, shape.pose)


@lru_cache(maxsize=_REMEMBERED)
def _read_primitive(shape_type: int, numbers: tuple[float, ...], pose: tuple[float, ...]) -> Solid:
    kind, sizes = _PRIMITIVES[shape_type]
    dimensions = by_name(sizes, numbers, f"the dimensions of a {kind.__name__.lower()}")
    solid = Solid(kind(**dimensions), pose_of(pose))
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
    """Cached, so that a repeated message gives the same mesh and the scene does not change."""
    return load_mesh(path, scale)
