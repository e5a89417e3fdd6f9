"""Attached objects: solids that a link carries."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.prepared import Prepared, prepare
from ep_planner.collision.shapes import ORIGIN, Mesh, PickledByFields, Plane, PointCloud, Pose, Solid, Voxels
from ep_planner.errors import ErrorCode, InputError
from ep_planner.geometry.inertia import Inertia

MOST_LOAD_TRIANGLES = 200_000
MOST_LOAD_SOLIDS = 100

Positions = Mapping[str, Any]


class Kinematics(Protocol):
    """What a scene needs to know of a `Robot`."""

    root_link: str
    root_frames: frozenset[str]

    @property
    def links(self) -> Collection[str]: ...

    def link_pose(self, link: str, positions: Positions) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Attachment(PickledByFields):
    """Solids that move with `link`. They may touch the `touch_links`, and whatever is rigidly joined to `link`.

    Attributes:
        solids: posed in the object's own frame. In a request, none stands for the scene's obstacle of the same name.
        pose: of that frame, in `frame`.
        frame: None for `link` itself. Any other is taken where it lay with the joints at `positions`.
        inertia: in the object's own frame; None if it weighs nothing.
    """

    link: str
    solids: tuple[Solid, ...]
    pose: Pose = ORIGIN
    touch_links: frozenset[str] = frozenset()
    frame: str | None = None
    positions: Positions = field(default_factory=dict)
    inertia: Inertia | None = None
    parts: list[Prepared] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.inertia, Inertia | None):
            raise InputError(f"its inertia is {self.inertia!r}: give an Inertia, such as Inertia(3.0)")
        shapes = [solid.shape for solid in self.solids]
        if len(shapes) > MOST_LOAD_SOLIDS:
            raise InputError(f"it has {len(shapes)} solids, and the limit is {MOST_LOAD_SOLIDS}: use a mesh")
        if any(isinstance(shape, Plane | PointCloud | Voxels) for shape in shapes):
            message = "planes, point clouds and voxels cannot be attached: use a mesh or primitives"
            raise InputError(message, ErrorCode.UNSUPPORTED)
        triangles = sum(len(shape.triangles) for shape in shapes if isinstance(shape, Mesh))
        if triangles > MOST_LOAD_TRIANGLES:
            raise InputError(f"it has {triangles} triangles, and the limit is {MOST_LOAD_TRIANGLES}: simplify the mesh")
        object.__setattr__(self, "parts", [prepare(shape) for shape in shapes])

    def pose_in_link(self, robot: Kinematics, frames: Mapping[str, Pose]) -> Floats:
        """T_link_object (4, 4)."""
        if self.link not in robot.links:
            raise InputError(f"it is attached to {self.link!r}, but the robot's links are {list(robot.links)}")
        if self.frame in (None, self.link):
            return self.pose.matrix
        T_root_frame = frame_pose(robot, frames, self.frame or "", self.positions)
        return np.linalg.inv(robot.link_pose(self.link, self.positions)) @ T_root_frame @ self.pose.matrix


_IDENTITY = np.eye(4)


def frame_pose(robot: Kinematics, frames: Mapping[str, Pose], name: str, positions: Positions) -> Floats:
    """T_root_frame (4, 4) of the root, of a link at these joint positions, or of one of the fixed `frames`."""
    if name in robot.root_frames:
        return _IDENTITY.copy()
    if name in robot.links:
        return robot.link_pose(name, positions)
    if name in frames:
        return frames[name].matrix
    raise InputError(
        f"unknown frame {name!r}: use {robot.root_link!r}, another link, or one of the scene's fixed frames"
    )
