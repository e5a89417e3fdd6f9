"""The shapes of a moveit_msgs/CollisionObject."""

import hashlib
import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from weakref import WeakValueDictionary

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
from ep_planner.errors import InputError
from ep_planner.formats.fields import MessageField
from ep_planner.formats.files import blame

OPERATIONS = {"add": 0, "remove": 1, "append": 2, "move": 3}
_PRIMITIVES = {"box": 1, "sphere": 2, "cylinder": 3, "cone": 4, "prism": 5}
_SHAPES = {  # each with its dimensions in the message's order
    "box": (Box, ("x", "y", "z")),
    "sphere": (Sphere, ("radius",)),
    "cylinder": (Cylinder, ("height", "radius")),
    "cone": (Cone, ("height", "radius")),
    "capsule": (Capsule, ("height", "radius")),
}
_meshes: "WeakValueDictionary[bytes, Mesh]" = WeakValueDictionary()  # by content, so that none is prepared twice


class CollisionObject:
    """The fields of one, with its shapes still unread."""

    def __init__(self, item: MessageField) -> None:
        self.id, self.header, self.pose, self.operation, self._names, self._poses, *self._shapes = item.record(
            "id header pose operation subframe_names subframe_poses"
            " primitives primitive_poses meshes mesh_poses planes plane_poses",
            unused="type",
        )
        self.primitives = self._shapes[0]

    def solids(self) -> list[Solid]:
        """Posed in the object's own frame."""
        kinds = zip(self._shapes[::2], self._shapes[1::2], (_primitive, _mesh, _plane), strict=True)
        return [solid for shapes, poses, read in kinds for solid in _placed(shapes, poses, read)]

    def subframes(self) -> dict[str, Pose]:
        """Named frames, posed in the object's own."""
        return {name: pose.pose() for name, pose in self._poses.one_for_each(self._names.distinct_names()).items()}

    def refuse_shapes(self, operation: str) -> None:
        for field in self._shapes:
            field.refuse_entries(f"shapes and their poses in a {operation}", "add the object again instead")


def _placed(shapes: MessageField, poses: MessageField, read: Callable[[MessageField], Solid]) -> list[Solid]:
    solids, placements = [read(item) for item in shapes.items()], [item.pose() for item in poses.items()]
    if len(placements) > len(solids):
        kind = shapes.path.rpartition(".")[2]
        raise InputError(f"{poses.path} has {len(placements)} poses for {len(solids)} {kind}: give one each")
    return [posed(solid, pose or ORIGIN) for solid, pose in zip_longest(solids, placements)]


def posed(solid: Solid, pose: Pose) -> Solid:
    return Solid(solid.shape, pose if solid.pose == ORIGIN else pose * solid.pose)


def _primitive(primitive: MessageField) -> Solid:
    kind, dimensions = primitive.record("type dimensions", unused="polygon")
    name = "capsule" if str(kind.value).lower() == "capsule" else kind.choice(_PRIMITIVES)
    if name not in _SHAPES:
        raise kind.unsupported(f"{name}s", "give the shape as a mesh")
    (make, order), sizes = _SHAPES[name], dimensions.numbers()
    if len(sizes) != len(order):
        raise dimensions.invalid(f"a {name} needs [{', '.join(order)}]")
    with blame(dimensions.path):
        return Solid(make(**dict(zip(order, sizes, strict=True))))


def _mesh(mesh: MessageField) -> Solid:
    vertices, triangles = mesh.record("vertices triangles")
    arrays = isinstance(vertices.value, np.ndarray) and isinstance(triangles.value, np.ndarray)
    if (count := len(triangles.value if arrays else triangles._sequence())) > MOST_TRIANGLES:
        raise InputError(
            f"{triangles.path} has {count} triangles, and the limit is {MOST_TRIANGLES}: simplify the mesh"
        )
    points = vertices.value if arrays else np.array([vertex.coordinates("xyz") for vertex in vertices.items()])
    corners = triangles.value if arrays else np.array([_corners(triangle) for triangle in triangles.items()])
    with blame(mesh.path):
        shape = Mesh(points, corners)
    content = hashlib.sha256(shape.vertices.data).digest() + hashlib.sha256(shape.triangles.data).digest()
    return Solid(_meshes.setdefault(content, shape))


def _corners(triangle: MessageField) -> list[float]:
    indices = triangle.record("vertex_indices")[0] if isinstance(triangle.value, dict) else triangle
    numbers = indices.numbers()
    if len(numbers) != 3 or not all(number.is_integer() and 0 <= number < 2**32 for number in numbers):
        raise indices.invalid("give the indices of three vertices, counted from 0")
    return numbers


def _plane(message: MessageField) -> Solid:
    (coefficients,) = message.record("coef")
    numbers = coefficients.numbers()
    with blame(coefficients.path):
        return plane(numbers)


def plane(coefficients: Sequence[float]) -> Solid:
    """The plane a x + b y + c z + d = 0."""
    length = math.hypot(*coefficients[:3])
    if len(coefficients) != 4 or not length > 0:
        raise InputError(f"a plane is {list(coefficients)}: give a, b, c, d of ax + by + cz + d = 0, with a normal")
    x, y, z, d = (number / math.copysign(length, coefficients[2]) for number in coefficients)
    quaternion = np.array([-y, x, 0.0, 1.0 + z])  # the shortest turn of the z axis onto the normal
    return Solid(Plane(), Pose((-d * x, -d * y, -d * z), tuple(quaternion / np.linalg.norm(quaternion))))
