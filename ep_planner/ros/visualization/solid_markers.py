"""Solids as rviz's markers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from geometry_msgs.msg import Point, Vector3
from scipy.spatial import ConvexHull, QhullError
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from ep_planner._jit import Floats
from ep_planner.collision.shapes import (
    MAX_LENGTH,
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
from ep_planner.ros.convert.common import pose_message

Colour = tuple[float, float, float, float]

MOST_TRIANGLES = 2000  # a larger mesh is drawn as its outline: sending it would hold up the node
OUTLINE_TRIANGLES = 48  # at most, between the mesh's furthest points in 26 directions
PLANE_SIZE = (10.0, 10.0, 0.001)
THINNEST = 1e-4  # m: rviz complains of a scale of zero
_DIRECTIONS = np.array([way for way in product((-1.0, 0.0, 1.0), repeat=3) if any(way)])


def solid_markers(
    solids: Iterable[Solid], colour: Colour, grown: float = 0.0, most_triangles: int = MOST_TRIANGLES
) -> Iterator[Marker]:
    """Primitives are drawn `grown` metres larger all round. Clouds and voxels are left out."""
    for solid in solids:
        shape, pose = solid.shape.mesh if isinstance(solid.shape, Cone) else solid.shape, solid.pose
        if isinstance(shape, Mesh):
            yield marker(Marker.TRIANGLE_LIST, (1.0, 1.0, 1.0), colour, pose, _corners(shape, most_triangles))
        elif isinstance(shape, Box | Plane | Sphere | Cylinder | Capsule):
            for kind, size, where in _primitives(shape, pose):
                yield marker(kind, [max(length + 2 * grown, THINNEST) for length in size], colour, where)


def marker(
    kind: int, size: Sequence[float], colour: Colour, pose: Pose = ORIGIN, corners: Sequence[Point] = ()
) -> Marker:
    made = Marker(type=kind, scale=Vector3(x=size[0], y=size[1], z=size[2]), pose=pose_message(pose))
    made.color = rgba(colour)
    made.points.extend(corners)  # assigning them would check each one
    return made


def rgba(colour: Colour) -> ColorRGBA:
    return ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=colour[3])


def points(rows: Floats) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in rows.tolist()]


def _primitives(
    shape: Box | Plane | Sphere | Cylinder | Capsule, pose: Pose
) -> Iterator[tuple[int, Sequence[float], Pose]]:
    if isinstance(shape, Box | Plane):
        yield Marker.CUBE, (shape.x, shape.y, shape.z) if isinstance(shape, Box) else PLANE_SIZE, pose
    elif isinstance(shape, Sphere):
        yield Marker.SPHERE, (2 * shape.radius,) * 3, pose
    else:
        yield Marker.CYLINDER, (2 * shape.radius, 2 * shape.radius, shape.height), pose
        for end in (-0.5, 0.5) if isinstance(shape, Capsule) else ():
            centre = (pose.matrix @ [0.0, 0.0, end * shape.height, 1.0])[:3].clip(-MAX_LENGTH, MAX_LENGTH)
            yield Marker.SPHERE, (2 * shape.radius,) * 3, Pose(tuple(centre), pose.quat_xyzw)


@lru_cache(maxsize=64)
def _corners(mesh: Mesh, most_triangles: int) -> list[Point]:
    corners = mesh.vertices[mesh.triangles] if len(mesh.triangles) <= most_triangles else _outline(mesh.vertices)
    return points(corners.reshape(-1, 3))


def _outline(vertices: Floats) -> Floats:
    """(n, 3, 3) corners, anticlockwise from outside."""
    extremes = vertices[np.unique([(vertices @ way).argmax() for way in _DIRECTIONS])]
    try:
        hull = ConvexHull(extremes)
    except QhullError:  # it is flat
        hull = ConvexHull((extremes[:, None] + THINNEST * np.eye(4, 3)).reshape(-1, 3), qhull_options="QJ")
    corners = hull.points[hull.simplices]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return np.where(((normals * hull.equations[:, :3]).sum(axis=1) < 0)[:, None, None], corners[:, ::-1], corners)
