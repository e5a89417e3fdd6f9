"""octomap_msgs/Octomap: the occupied cells of an OcTree, from its full or its binary stream.

Both list the nodes depth first. Bits 0, 1 and 2 of a child's number put it on the positive side in x, y and z.
"""

import array
import hashlib
import struct
from collections.abc import Iterator
from weakref import WeakValueDictionary

import numpy as np

from ep_planner.collision.shapes import MOST_VOXELS, Voxels
from ep_planner.errors import InputError
from ep_planner.formats.fields import MessageField
from ep_planner.formats.files import blame

MOST_BYTES = 5 * MOST_VOXELS
_ROOT_WIDTH = 1 << 16  # cells; the root is centred on the origin
_OCCUPIED, _DIVIDED = 2, 3  # a child's two bits in the binary stream

_Cube = tuple[int, int, int, int]  # its lowest corner and its width, in cells
_ROOT: _Cube = (-_ROOT_WIDTH // 2, -_ROOT_WIDTH // 2, -_ROOT_WIDTH // 2, _ROOT_WIDTH)
_maps: "WeakValueDictionary[tuple[bytes, bool, float], Voxels]" = WeakValueDictionary()  # so that none is read twice


def read_octomap(message: MessageField) -> Voxels | None:
    """None if it holds no data. As in MoveIt, unknown space is free."""
    binary, kind, resolution, data = message.record("binary id resolution data", unused="header")
    if not (stream := _stream(data)):
        return None
    if kind.text() != "OcTree":
        raise kind.unsupported(f"trees of the kind {kind.text()!r}", "publish an OcTree")
    if not resolution.number() > 0:
        raise resolution.invalid("give the width of a cell, in metres")
    content = hashlib.sha256(stream).digest(), binary.flag(), resolution.number()
    if known := _maps.get(content):
        return known
    with blame(data.path):
        cubes = np.array(list((_binary_cubes if binary.flag() else _full_cubes)(stream)), float).reshape(-1, 4)
        cubes *= resolution.number()
        return _maps.setdefault(content, Voxels(cubes[:, :3] + cubes[:, 3:] / 2, cubes[:, 3]))


def _stream(data: MessageField) -> bytes:
    values = data.value if isinstance(data.value, array.array) else data._sequence()
    if len(values) > MOST_BYTES:
        raise InputError(f"{data.path} has {len(values)} bytes, and the limit is {MOST_BYTES}: crop or coarsen the map")
    try:
        numbers = np.array(values, np.int64)
        if numbers.ndim == 1 and ((numbers >= -128) & (numbers < 256)).all():
            return numbers.astype(np.uint8).tobytes()
    except (TypeError, ValueError, OverflowError):
        pass
    raise data.invalid("it should be a list of bytes, as `ros2 topic echo --full-length` prints it")


def _child(cube: _Cube, number: int) -> _Cube:
    x, y, z, width = cube
    if width == 1:
        raise InputError("the tree is deeper than 16 levels: check the map's `binary` flag")
    half = width // 2
    return x + half * (number & 1), y + half * (number >> 1 & 1), z + half * (number >> 2), half


def _records(stream: bytes, layout: str, waiting: list[_Cube]) -> Iterator[tuple[_Cube, tuple]]:
    """Each node's cube and record. The caller puts the children that have records on `waiting`, the last first."""
    whole = len(stream) % struct.calcsize(layout) == 0
    for record in struct.iter_unpack(layout, stream) if whole else ():
        if not waiting:
            raise InputError("the tree ends before the data does: check the map's `binary` flag")
        yield waiting.pop(), record
    if waiting:
        raise InputError("the data ends before the tree does: save all of it, and check the map's `binary` flag")


def _full_cubes(stream: bytes) -> Iterator[_Cube]:
    """A node is its log-odds of being occupied, then a bit for each child that it has."""
    waiting = [_ROOT]
    for cube, (log_odds, children) in _records(stream, "<fB", waiting):
        if children:
            waiting += [_child(cube, number) for number in range(7, -1, -1) if children >> number & 1]
        elif not log_odds < 0:
            yield cube


def _binary_cubes(stream: bytes) -> Iterator[_Cube]:
    """A divided node is two bits for each child: unknown, free, occupied or divided."""
    waiting = [_ROOT]
    for cube, (states,) in _records(stream, "<H", waiting):
        for number in range(7, -1, -1):
            state = states >> 2 * number & 3
            if state == _OCCUPIED:
                yield _child(cube, number)
            elif state == _DIVIDED:
                waiting.append(_child(cube, number))
