"""Solids as nodes of viser's scene. Nodes are named by numbers, since a user's name may hold a slash."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import trimesh

from ep_planner._jit import Floats, Ints
from ep_planner.collision.shapes import (
    Box,
    Capsule,
    Cone,
    Cylinder,
    Mesh,
    Plane,
    PointCloud,
    Pose,
    Solid,
    Sphere,
    Voxels,
)

Colour = tuple[int, ...]

RED = 230, 30, 30
MOST_POINTS = 500_000  # of a cloud; a larger one is thinned evenly
MOST_CUBES = 100_000  # voxels, beyond which they are drawn as points
PLANE_WIDTH = 6.0  # m
LEAST_POINT = 0.004  # m across
MARKED_OPACITY = 0.6  # of a solid that is see-through anyway, so that what is stuck in it shows
SECTIONS = 48


class Drawing:
    """Some solids in one frame, which can be moved and marked in red."""

    def __init__(
        self, scene: Any, name: str, parts: Sequence[tuple[Solid, Colour]], opacity: float | None = None
    ) -> None:
        self._frame, self._is_marked = scene.add_frame(name, show_axes=False), False
        self._parts = [
            (*_add(scene, f"{name}/{i}", solid, colour, opacity), colour) for i, (solid, colour) in enumerate(parts)
        ]
        self._placed, self._opacity = np.eye(4), opacity

    def place(self, T_root_frame: Floats) -> None:
        if not np.array_equal(T_root_frame, self._placed):
            self._placed = T_root_frame
            set_pose(self._frame, Pose.from_matrix(T_root_frame))

    def mark(self, is_marked: bool) -> None:
        for node, attribute, colour in self._parts if is_marked != self._is_marked else ():
            shade = RED if is_marked else colour
            setattr(node, attribute, _SHADES[attribute](shade))
            if attribute == "color" and self._opacity:
                node.opacity = MARKED_OPACITY if is_marked else self._opacity
        self._is_marked = is_marked


def set_pose(node: Any, pose: Pose) -> None:
    node.position, node.wxyz = pose.position, _wxyz(pose)


def pose_of(node: Any) -> Pose:
    w, x, y, z = map(float, node.wxyz)
    return Pose(tuple(map(float, node.position)), (x, y, z, w))


def _wxyz(pose: Pose) -> tuple[float, ...]:
    return pose.quat_xyzw[3], *pose.quat_xyzw[:3]


def linear(colours: Any) -> np.ndarray:
    """From sRGB. viser takes the colours of lines and of batched meshes as linear light."""
    return np.rint(255 * (np.asarray(colours) / 255) ** 2.2).astype(np.uint8)


_SHADES: dict[str, Any] = {"color": tuple, "colors": np.uint8, "batched_colors": linear}


def _add(scene: Any, name: str, solid: Solid, colour: Colour, opacity: float | None) -> tuple[Any, str]:
    """The node, and its attribute that holds the colour."""
    shape, pose = solid.shape, {"position": solid.pose.position, "wxyz": _wxyz(solid.pose)}
    if isinstance(shape, PointCloud):
        return _add_points(scene, name, shape.points, 2 * shape.radius, colour, pose), "colors"
    if isinstance(shape, Voxels) and len(shape.centres) > MOST_CUBES:
        return _add_points(scene, name, shape.centres, float(np.median(shape.sizes)), colour, pose), "colors"
    if isinstance(shape, Voxels):
        cubes = *_surface(Box(1, 1, 1)), np.tile([1.0, 0, 0, 0], (len(shape.centres), 1)), shape.centres
        look = {"batched_scales": shape.sizes, "batched_colors": linear(colour), "lod": "off", "flat_shading": True}
        return scene.add_batched_meshes_simple(name, *cubes, **look, **pose), "batched_colors"
    side = "double" if isinstance(shape, Mesh) else "front"
    look = {"color": colour, "opacity": opacity, "flat_shading": True, "side": side}
    return scene.add_mesh_simple(name, *_surface(shape), **look, **pose), "color"


def _add_points(scene: Any, name: str, points: Floats, width: float, colour: Colour, pose: dict[str, Any]) -> Any:
    look = {"point_size": max(width, LEAST_POINT), "point_shape": "circle", "precision": "float32"}
    return scene.add_point_cloud(name, points[:: -(-len(points) // MOST_POINTS)], colour, **look, **pose)


def _surface(shape: Any) -> tuple[Floats, Ints]:
    if isinstance(shape, Cone):
        shape = shape.mesh
    if isinstance(shape, Mesh):
        return shape.vertices, shape.triangles
    if isinstance(shape, Box | Plane):
        unit = trimesh.creation.box()
        size = (shape.x, shape.y, shape.z) if isinstance(shape, Box) else (PLANE_WIDTH, PLANE_WIDTH, 1e-3)
        return unit.vertices * size, unit.faces
    if isinstance(shape, Cylinder):
        unit = trimesh.creation.cylinder(1.0, 1.0, sections=SECTIONS)
        return unit.vertices * (shape.radius, shape.radius, shape.height), unit.faces
    assert isinstance(shape, Sphere | Capsule)
    unit = trimesh.creation.icosphere(3)
    vertices = unit.vertices * shape.radius
    if isinstance(shape, Capsule):
        vertices[:, 2] += np.where(vertices[:, 2] > 0, 0.5, -0.5) * shape.height
    return vertices, unit.faces
