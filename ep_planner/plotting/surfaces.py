"""Solids as triangles, cropped and lit for drawing."""

import math
from collections.abc import Iterable

import numpy as np
import trimesh
from matplotlib.colors import to_rgb

from ep_planner._jit import Floats
from ep_planner.collision.shapes import (
    PLANE_EXTENT,
    Box,
    Capsule,
    Cone,
    Cylinder,
    Plane,
    PointCloud,
    Shape,
    Solid,
    Sphere,
    Voxels,
)

ELEVATION = 24.0  # degrees, of the view
_MOST_CUBES = 3000
_MESH_CELLS = 20  # along a mesh, to which its vertices are merged for drawing


def moved(T_a_b: Floats, triangles_b: Floats) -> Floats:
    return triangles_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def triangles_of(solids: Iterable[Solid]) -> Floats:
    """(n, 3, 3) corners, anticlockwise from outside."""
    return np.concatenate([np.empty((0, 3, 3)), *(moved(s.pose.matrix, _surface(s.shape)) for s in solids)])


def _surface(shape: Shape) -> Floats:
    if isinstance(shape, Box):
        return trimesh.creation.box().triangles * (shape.x, shape.y, shape.z)
    if isinstance(shape, Cylinder):
        return trimesh.creation.cylinder(1.0, 1.0, sections=20).triangles * (shape.radius, shape.radius, shape.height)
    if isinstance(shape, Sphere | Capsule):
        ball = trimesh.creation.icosphere(2).triangles * shape.radius
        if isinstance(shape, Capsule):
            ball[..., 2] += np.where(ball[..., 2] > 0, 0.5, -0.5) * shape.height
        return ball
    if isinstance(shape, Cone):
        centred = trimesh.creation.cone(1.0, 1.0, sections=20).triangles - (0, 0, 0.5)
        return centred * (shape.radius, shape.radius, shape.height)
    if isinstance(shape, Plane):
        return _surface(Box(2 * PLANE_EXTENT, 2 * PLANE_EXTENT, 1e-3))
    if isinstance(shape, PointCloud):
        return _cubes(shape.points, np.full(len(shape.points), 2 * shape.radius))
    if isinstance(shape, Voxels):
        return _cubes(shape.centres, shape.sizes)
    cell = max(np.ptp(shape.vertices, axis=0).max() / _MESH_CELLS, 1e-9)
    _, first, merged = np.unique(np.round(shape.vertices / cell), axis=0, return_index=True, return_inverse=True)
    faces = merged.ravel()[shape.triangles]
    return shape.vertices[first][np.unique(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], axis=0)]


def _cubes(centres: Floats, sizes: Floats) -> Floats:
    """An even sample of many cubes, enlarged to make up for those left out."""
    step = -(-len(centres) // _MOST_CUBES)
    widths = np.maximum(sizes[::step], np.median(sizes) * step**0.5)[:, None, None, None]
    return (trimesh.creation.box().triangles * widths + centres[::step, None, None]).reshape(-1, 3, 3)


def cropped(triangles: Floats, low: Floats, high: Floats) -> Floats:
    vertices, faces = triangles.reshape(-1, 3), np.arange(triangles.size // 3).reshape(-1, 3)
    for inward, corner in [*((axis, low) for axis in np.eye(3)), *((-axis, high) for axis in np.eye(3))]:
        if len(faces):
            vertices, faces = trimesh.intersections.slice_faces_plane(vertices, faces, inward, corner)[:2]
    return vertices[faces]


def shaded(triangles: Floats, colour: str, alpha: float, azimuth: float, grain: float) -> tuple[Floats, Floats]:
    """Faces with no edge longer than `grain`, and their lit colours. A see-through body shows only its near side."""
    if alpha < 1:
        triangles = triangles[_normals(triangles) @ _direction(azimuth, ELEVATION) > 0]
    while (long := (edges := np.linalg.norm(triangles - np.roll(triangles, -1, 1), axis=2)).max(1) > grain).any():
        order = (edges[long].argmax(axis=1)[:, None] + np.arange(3)) % 3  # the longest edge first
        a, b, c = np.take_along_axis(triangles[long], order[..., None], axis=1).swapaxes(0, 1)
        halves = np.stack([a, (a + b) / 2, c], axis=1), np.stack([(a + b) / 2, b, c], axis=1)
        triangles = np.concatenate([triangles[~long], *halves])
    light = 0.55 + 0.45 * np.abs(_normals(triangles) @ _direction(azimuth - 30, 50))
    return triangles, np.c_[np.outer(light.clip(0, 1), to_rgb(colour)), np.full(len(light), alpha)]


def _normals(triangles: Floats) -> Floats:
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)


def _direction(azimuth: float, elevation: float) -> Floats:
    around, up = math.radians(azimuth), math.radians(elevation)
    return np.array([math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up)])
