"""Solids and their poses. Lengths are in metres; every shape is centred on its frame, with its axis along z."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats, Ints
from ep_planner.errors import InputError

MAX_LENGTH = 1e4  # m, for sizes and positions: float64 still resolves nanometres there
QUATERNION_TOLERANCE = 0.02  # on the norm: two decimals are enough
UNIT_ROUND_OFF = 1e-15  # a norm this near to 1 is left, so that a saved pose loads to the same bits
MOST_TRIANGLES = 2_000_000  # in one mesh
MOST_POINTS = 5_000_000  # in one cloud
MOST_VOXELS = 2_000_000
PLANE_EXTENT = 1e3  # m each way from the robot's root; distances to a wider square would lose precision
ROOM_SLACK = 0.1  # m by which the robot's root may lie outside a room
CONE_EXCESS = 5e-5  # m by which the pyramid that stands in for a cone may stick out of it


def bounded_numbers(what: str, values: ArrayLike, count: int) -> tuple[float, ...]:
    if type(values) is tuple and [type(x) is float and abs(x) <= MAX_LENGTH for x in values] == [True] * count:
        return values  # the usual case, for which numpy takes several times as long
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.shape != (count,) or not (np.abs(numbers) <= MAX_LENGTH).all():
        raise InputError(f"{what} is {values!r}: it needs {count} finite number(s) within ±{MAX_LENGTH:g}")
    return tuple(numbers.tolist())


class PickledByFields:
    """A dataclass that is unpickled by its constructor, so that its arrays are read-only again and no cache is sent."""

    def __reduce__(self: Any) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self) if field.init)


@dataclass(frozen=True)
class Pose(PickledByFields):
    """A frame's position and orientation (x, y, z, w) in its parent frame. `a * b` composes."""

    position: tuple[float, ...] = (0.0, 0.0, 0.0)
    quat_xyzw: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        quaternion = bounded_numbers("the quaternion", self.quat_xyzw, 4)
        length = sum(part * part for part in quaternion) ** 0.5
        if abs(length - 1) > QUATERNION_TOLERANCE:
            raise InputError(f"the quaternion {quaternion} has length {length:.3g}: give a unit one, as x, y, z, w")
        length = 1.0 if abs(length - 1) <= UNIT_ROUND_OFF else length
        object.__setattr__(self, "position", bounded_numbers("the position", self.position, 3))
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
            (length,) = bounded_numbers(what, [getattr(self, field.name)], 1)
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


@dataclass(frozen=True)
class Cone(_Primitive):
    """The base lies at z = -height / 2, and the tip at +height / 2."""

    radius: float
    height: float

    @cached_property
    def mesh(self) -> "Mesh":
        """A pyramid around the cone."""
        sides = min(max(math.ceil(math.pi * math.sqrt(self.radius / CONE_EXCESS / 2)), 8), 1024)
        this = np.arange(sides)
        angles, following = 2 * math.pi * this / sides, (this + 1) % sides
        rim = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) * self.radius / math.cos(math.pi / sides)
        vertices = np.vstack([rim, [0, 0, 0], [0, 0, self.height]]) - [0, 0, self.height / 2]
        base, mantle = [following, this, np.full(sides, sides)], [this, following, np.full(sides, sides + 1)]
        return Mesh(vertices, np.hstack([base, mantle]).T)


@dataclass(frozen=True)
class Plane:
    """The plane z = 0 of its frame. As in MoveIt it has no thickness: the robot stays on whichever side it is."""


def point_array(what: str, points: ArrayLike, most: int) -> Floats:
    """A user's points of any numeric type as a new (n, 3) array. Rows and columns of an image are flattened."""
    try:
        given = np.asarray(points)
        if given.size > 3 * most:
            raise InputError(f"{what} number {given.size // 3}, and the limit is {most}: thin them out")
        array = np.array(given, float, order="C")
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"{what} are not numbers: give an (n, 3) array of x, y, z") from None
    if array.size and array.shape[-1:] != (3,):
        raise InputError(f"{what} have the shape {array.shape}: give an (n, 3) array of x, y, z")
    return array.reshape(-1, 3)


def refuse_too_many_triangles(count: int) -> None:
    if count > MOST_TRIANGLES:
        raise InputError(f"a mesh has {count} triangles, and the limit is {MOST_TRIANGLES}: simplify it")


def _in_range(array: Floats) -> bool:
    return bool(array.min(initial=0) >= -MAX_LENGTH and array.max(initial=0) <= MAX_LENGTH)


def _freeze(shape: object, **arrays: np.ndarray) -> None:
    """What is prepared from a shape is kept, so its arrays must never change."""
    for name, array in arrays.items():
        array.flags.writeable = False
        object.__setattr__(shape, name, array)


@dataclass(frozen=True, eq=False)
class Mesh(PickledByFields):
    """Triangles, convex or not, and all that they enclose: (n, 3) vertices and (m, 3) indices into them."""

    vertices: Floats
    triangles: Ints

    def __post_init__(self) -> None:
        try:
            vertices, triangles = (
                np.array(self.vertices, float, order="C"),
                np.array(self.triangles, np.int64, order="C"),
            )
        except (TypeError, ValueError, OverflowError):
            vertices, triangles = np.empty(0), np.empty(0, np.int64)
        if vertices.shape[1:] != (3,) or triangles.shape[1:] != (3,) or not len(triangles):
            raise InputError("a mesh needs (n, 3) vertices and at least one triangle of three indices")
        refuse_too_many_triangles(len(triangles))
        if not _in_range(vertices):
            raise InputError(f"a mesh's vertices must be finite and within ±{MAX_LENGTH:g} m")
        if triangles.min() < 0 or triangles.max() >= len(vertices):
            raise InputError(f"a mesh's triangles name vertices outside 0 to {len(vertices) - 1}")
        _freeze(self, vertices=vertices, triangles=triangles)


@dataclass(frozen=True, eq=False)
class PointCloud(PickledByFields):
    """(n, 3) points, each a ball of `radius`. Those that hold a NaN or an infinity are dropped.

    Points that share a 2 cm cell also fill the space between them. `Planner.filter_points` takes the robot out first.
    """

    points: Floats
    radius: float = 0.0025

    def __post_init__(self) -> None:
        points = point_array("a cloud's points", self.points, MOST_POINTS)
        if not _in_range(points):
            points = points[np.isfinite(points).all(axis=1)]
            if not _in_range(points):
                raise InputError(f"a cloud reaches {np.abs(points).max():g}: give metres, within ±{MAX_LENGTH:g}")
        (radius,) = bounded_numbers("a cloud's radius", [self.radius], 1)
        if radius < 0:
            raise InputError(f"a cloud's radius is {radius:g}: it cannot be negative")
        object.__setattr__(self, "radius", radius)
        _freeze(self, points=points)


@dataclass(frozen=True, eq=False)
class Voxels(PickledByFields):
    """Cubes along the frame's axes, as in an octomap: (n, 3) centres, and one full width for all or for each."""

    centres: Floats
    sizes: Floats

    def __post_init__(self) -> None:
        centres = point_array("the voxels", self.centres, MOST_VOXELS)
        try:
            sizes = np.broadcast_to(np.asarray(self.sizes, float), len(centres)).copy()
        except (TypeError, ValueError):
            raise InputError(f"there are {len(centres)} voxels: give one size for all, or one for each") from None
        if not (_in_range(centres) and _in_range(sizes) and (sizes > 0).all()):
            raise InputError(f"voxels need sizes above zero, and finite centres and sizes within ±{MAX_LENGTH:g} m")
        _freeze(self, centres=centres, sizes=sizes)


Shape = Box | Sphere | Cylinder | Capsule | Cone | Plane | Mesh | PointCloud | Voxels
ORIGIN = Pose()


@dataclass(frozen=True)
class Solid:
    """A shape at a pose in the frame of whatever owns it: a link, or the robot's root for an obstacle."""

    shape: Shape
    pose: Pose = ORIGIN


def may_be_room(solids: tuple[Solid, ...]) -> bool:
    """Whether the box round one of their meshes holds their frame's origin, or nearly, as for a base on its floor."""
    for solid in solids:
        if isinstance(mesh := solid.shape, Mesh):
            origin = np.linalg.solve(solid.pose.matrix, (0.0, 0.0, 0.0, 1.0))[:3]
            if np.maximum(mesh.vertices.min(axis=0) - origin, origin - mesh.vertices.max(axis=0)).max() < ROOM_SLACK:
                return True
    return False
