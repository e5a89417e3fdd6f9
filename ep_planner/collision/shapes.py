"""Solids and their poses. Lengths are in metres; every shape is centred on its frame, with its axis along z."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats, Ints
from ep_planner.errors import InputError

MAX_LENGTH = 1e4  # m, for sizes and positions: float64 still resolves nanometres there
QUATERNION_TOLERANCE = 0.02  # on the norm: two decimals are enough


def _numbers(what: str, values: ArrayLike, count: int) -> tuple[float, ...]:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.shape != (count,) or not (np.abs(numbers) <= MAX_LENGTH).all():
        raise InputError(f"{what} is {values!r}: it needs {count} finite number(s) within ±{MAX_LENGTH:g}")
    return tuple(numbers.tolist())


@dataclass(frozen=True)
class Pose:
    """A frame's position and orientation (x, y, z, w) in its parent frame. `a * b` composes."""

    position: tuple[float, ...] = (0.0, 0.0, 0.0)
    quat_xyzw: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        quaternion = _numbers("the quaternion", self.quat_xyzw, 4)
        length = sum(part * part for part in quaternion) ** 0.5
        if abs(length - 1) > QUATERNION_TOLERANCE:
            raise InputError(f"the quaternion {quaternion} has length {length:.3g}: give a unit one, as x, y, z, w")
        object.__setattr__(self, "position", _numbers("the position", self.position, 3))
        object.__setattr__(self, "quat_xyzw", tuple(part / length for part in quaternion))

    @cached_property
    def matrix(self) -> Floats:
        """The homogeneous (4, 4) matrix, read-only."""
        x, y, z, w = self.quat_xyzw
        matrix = np.array(
            [
                [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), self.position[0]],
                [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), self.position[1]],
                [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), self.position[2]],
                [0.0, 0.0, 0.0, 1.0],
            ]
        )
        matrix.flags.writeable = False
        return matrix

    @classmethod
    def from_matrix(cls, matrix: Floats) -> "Pose":
        from scipy.spatial.transform import Rotation

        return cls(tuple(matrix[:3, 3]), tuple(Rotation.from_matrix(np.array(matrix[:3, :3])).as_quat()))

    def __mul__(self, other: "Pose") -> "Pose":
        return Pose.from_matrix(self.matrix @ other.matrix)


@dataclass(frozen=True)
class _Primitive:
    def __post_init__(self) -> None:
        for field in fields(self):
            what = f"the {type(self).__name__.lower()}'s {field.name}"
            (length,) = _numbers(what, [getattr(self, field.name)], 1)
            if length < 0:
                raise InputError(f"{what} is {length:g}: it cannot be negative")
            object.__setattr__(self, field.name, length)


@dataclass(frozen=True)
class Box(_Primitive):
    """Full widths along x, y and z."""

    x: float
    y: float
    z: float


@dataclass(frozen=True)
class Sphere(_Primitive):
    radius: float


@dataclass(frozen=True)
class Cylinder(_Primitive):
    radius: float
    height: float


@dataclass(frozen=True)
class Capsule(_Primitive):
    """`height` is the distance between the centres of the two caps."""

    radius: float
    height: float


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles, convex or not, and all that they enclose: (n, 3) vertices and (m, 3) indices into them."""

    vertices: Floats
    triangles: Ints

    def __post_init__(self) -> None:
        vertices, triangles = np.array(self.vertices, float), np.array(self.triangles, np.int64)
        if vertices.shape[1:] != (3,) or triangles.shape[1:] != (3,) or not len(triangles):
            raise InputError("a mesh needs (n, 3) vertices and at least one triangle of three indices")
        if not (np.abs(vertices) <= MAX_LENGTH).all():
            raise InputError(f"a mesh's vertices must be finite and within ±{MAX_LENGTH:g} m")
        if triangles.min() < 0 or triangles.max() >= len(vertices):
            raise InputError(f"a mesh's triangles name vertices outside 0 to {len(vertices) - 1}")
        object.__setattr__(self, "vertices", vertices)
        object.__setattr__(self, "triangles", triangles)


Shape = Box | Sphere | Cylinder | Capsule | Mesh
ORIGIN = Pose()


@dataclass(frozen=True)
class Solid:
    """A shape at a pose in the frame of whatever owns it: a link, or the robot's root for an obstacle."""

    shape: Shape
    pose: Pose = ORIGIN
