"""Serialized ObstacleArray messages as plain tuples.

rclpy builds some twenty Python objects for each obstacle, which is too slow for thousands of obstacles a second.
The format is CDR: fields in the order of Obstacle.msg and Shape.msg, each number aligned to its own size.
"""

from collections.abc import Callable
from struct import Struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_HEADER_SIZE = 4  # the second byte is 1 for little-endian; alignment counts from the header's end


class ShapeRecord(NamedTuple):
    """A Shape message. `pose` is the position and the quaternion; `mesh` is the triangles and vertices, if any."""

    type: int
    dimensions: tuple[float, ...]
    pose: tuple[float, ...]
    mesh: tuple[NDArray[np.uint32], NDArray[np.float64]] | None
    mesh_resource: str


class ObstacleRecord(NamedTuple):
    """An Obstacle message, with times in seconds and each nested message as its numbers in order."""

    stamp: float
    frame_id: str
    id: str
    operation: int
    shapes: tuple[ShapeRecord, ...]
    pose: tuple[float, ...]
    lifetime: float
    touch_links: tuple[str, ...]
    twist: tuple[float, ...]
    padding: float
    inertia: tuple[float, ...]
    touch_obstacles: tuple[str, ...]


def decode_obstacles(serialized: bytes) -> list[ObstacleRecord]:
    reader = _Reader(serialized)
    return [reader.obstacle() for _ in range(reader.count())]


def decode_with_layout(serialized: bytes) -> tuple[list[ObstacleRecord], Callable[[bytes], bool]]:
    """The records, and a quick test of whether another message differs from this one only in times and doubles."""
    reader = _Reader(serialized)
    records = [reader.obstacle() for _ in range(reader.count())]
    edges = np.array([-_HEADER_SIZE, *reader.number_edges, len(serialized) - _HEADER_SIZE])
    fixed = np.repeat(np.arange(len(edges) - 1) % 2 == 0, np.diff(edges))
    own = np.frombuffer(serialized, np.uint8)

    def has_same_layout(other: bytes) -> bool:
        return len(other) == len(own) and not ((np.frombuffer(other, np.uint8) != own) & fixed).any()

    return records, has_same_layout


class _Reader:
    """`number_edges` are the offsets at which each time or run of doubles begins and ends."""

    def __init__(self, serialized: bytes) -> None:
        self._data, self._at = serialized[_HEADER_SIZE:], 0
        self._order = order = "<" if serialized[1] & 1 else ">"
        self._count, self._time = Struct(f"{order}I").unpack_from, Struct(f"{order}iI").unpack_from
        self._doubles: dict[int, Any] = {}
        self.number_edges: list[int] = []

    def obstacle(self) -> ObstacleRecord:
        head = self.seconds(), self.string(), self.string(), self.byte()
        shapes = tuple([self.shape() for _ in range(self.count())])
        pose, lifetime, touch_links, numbers = self.doubles(7), self.seconds(), self.strings(), self.doubles(17)
        twist, padding, inertia = numbers[:6], numbers[6], numbers[7:]
        return ObstacleRecord(*head, shapes, pose, lifetime, touch_links, twist, padding, inertia, self.strings())

    def shape(self) -> ShapeRecord:
        kind, dimensions, pose = self.byte(), self.doubles(self.count()), self.doubles(7)
        triangles, vertices = self.rows_of_three("u4"), self.rows_of_three("f8")
        mesh = None if triangles is None and vertices is None else (_or_empty(triangles), _or_empty(vertices))
        return ShapeRecord(kind, dimensions, pose, mesh, self.string())

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def count(self) -> int:
        start = (self._at + 3) & -4
        self._at = start + 4
        return self._count(self._data, start)[0]

    def seconds(self) -> float:
        start = (self._at + 3) & -4
        self._at = start + 8
        self.number_edges += start, self._at
        sec, nanosec = self._time(self._data, start)
        return sec + 1e-9 * nanosec

    def string(self) -> str:
        """Its length includes a closing zero byte."""
        length = self.count()
        self._at += length
        return self._data[self._at - length : self._at - 1].decode()

    def strings(self) -> tuple[str, ...]:
        count = self.count()
        return tuple([self.string() for _ in range(count)]) if count else ()

    def doubles(self, count: int) -> tuple[float, ...]:
        if not count:
            return ()
        if count not in self._doubles:
            self._doubles[count] = Struct(f"{self._order}{count}d").unpack_from
        start = (self._at + 7) & -8
        self._at = start + 8 * count
        self.number_edges += start, self._at
        return self._doubles[count](self._data, start)

    def rows_of_three(self, code: str) -> NDArray[Any] | None:
        if not (count := self.count()):
            return None
        kind = np.dtype(self._order + code)
        start = self._at + -self._at % kind.itemsize
        self._at = start + 3 * count * kind.itemsize
        return np.frombuffer(self._data, kind, 3 * count, start).reshape(count, 3)


def _or_empty(rows: NDArray[Any] | None) -> NDArray[Any]:
    return np.empty((0, 3), np.uint32) if rows is None else rows
