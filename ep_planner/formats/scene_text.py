"""The `.scene` files that MoveIt's rviz panel exports: obstacles in the robot's root frame, as plain text.

After the scene's name, each object is `* name`, its pose, a count of shapes, each shape with its pose and colour,
and a count of subframes, each with its name and pose. Older files lack the object's pose and the subframes.
"""

import itertools
import re

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import MOST_TRIANGLES, ORIGIN, Box, Cone, Cylinder, Mesh, Pose, Solid, Sphere
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.files import blame
from ep_planner.formats.solids import plane, posed
from ep_planner.formats.values import finite_number, shown

_PRIMITIVES = {"box": (Box, 3), "sphere": (Sphere, 1), "cylinder": (Cylinder, 2), "cone": (Cone, 2)}


def scene_from_text(text: str) -> Scene:
    body = "\n".join(text.splitlines()[1:]).rstrip()
    if body.rpartition("\n")[2].strip() != ".":
        causes = "it is cut short, not saved as UTF-8, or no .scene file"
        raise InputError(f"the file does not end with a line that holds a '.': {causes}")
    before, *objects = re.split(r"^[ \t]*\*(.*)", body[:-1], flags=re.MULTILINE)
    if before.strip():
        raise InputError(f"{shown(before.strip())} follows the scene's name: begin each object with `* name`")
    scene = Scene()
    for name, description in zip(map(str.strip, objects[::2]), objects[1::2], strict=True):
        with blame(f"obstacle {name!r}"):
            if name in scene.obstacles:
                raise InputError("an earlier obstacle has that name; give each its own")
            scene.add(name, *_object(description))
    return scene


class _Words:
    def __init__(self, text: str) -> None:
        self._words = iter(text.split())

    def word(self) -> str:
        return next(self._words, "")

    def numbers(self, count: int, what: str) -> Floats:
        words = list(itertools.islice(self._words, count))
        if len(words) < count:
            raise InputError(f"{what} needs {count} number(s), but only {len(words)} follow: export the scene again")
        return np.array([finite_number(word, what) for word in words])

    def count(self, what: str, most: int) -> int:
        (number,) = self.numbers(1, f"the number of {what}")
        if number != int(number) or not 0 <= number <= most:
            raise InputError(f"the number of {what} is {number:g}: it must be whole, and from 0 to {most}")
        return int(number)

    def pose(self, what: str) -> Pose:
        numbers = self.numbers(7, what).tolist()
        return Pose(tuple(numbers[:3]), tuple(numbers[3:]))


def _object(description: str) -> tuple[list[Solid], Pose]:
    has_pose = len(description.strip().partition("\n")[0].split()) > 1
    words, solids = _Words(description), []
    pose = words.pose("its pose") if has_pose else ORIGIN
    for _ in range(words.count("shapes", len(description))):
        solids.append(posed(_shape(words), words.pose("a shape's pose")))
        words.numbers(4, "a shape's colour")
    for _ in range(words.count("subframes", len(description)) if has_pose else 0):
        words.pose(f"the subframe {words.word()!r}")
    if extra := words.word():
        raise InputError(f"{shown(extra)} follows its last shape: correct the number of shapes")
    return solids, pose


def _shape(words: _Words) -> Solid:
    kind = words.word()
    if kind in _PRIMITIVES:
        make, count = _PRIMITIVES[kind]
        return Solid(make(*words.numbers(count, f"a {kind}'s size")))
    if kind == "plane":
        return plane(words.numbers(4, "a plane").tolist())
    if kind != "mesh":
        known = ", ".join([*_PRIMITIVES, "plane"])
        raise InputError(f"the shape {shown(kind)} is not supported: use {known} or mesh", ErrorCode.UNSUPPORTED)
    vertices, triangles = words.count("vertices", 3 * MOST_TRIANGLES), words.count("triangles", MOST_TRIANGLES)
    points, corners = words.numbers(3 * vertices, "a mesh's vertices"), words.numbers(3 * triangles, "its triangles")
    if (corners % 1).any():
        raise InputError("a mesh's triangles hold fractions: correct the numbers of vertices and triangles")
    return Solid(Mesh(points.reshape(-1, 3), corners.clip(-1, vertices).astype(np.int64).reshape(-1, 3)))
