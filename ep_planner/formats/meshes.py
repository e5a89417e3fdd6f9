"""Collision meshes: STL, OBJ and COLLADA."""

import logging
from pathlib import Path

import numpy as np

from ep_planner.collision.shapes import MOST_TRIANGLES, Mesh
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.files import refuse_oversize

_SUFFIXES = (".stl", ".obj", ".dae")
_USUAL_WIDTH = 1e-3, 20.0  # m; a mesh outside this is likely in the wrong unit


def load_mesh(path: Path, scale: tuple[float, ...]) -> Mesh:
    """All the triangles of a file, in metres and scaled along each axis. Equal vertices are merged.

    COLLADA's unit and node transforms apply, and its up axis does not, as in rviz.
    """
    import trimesh

    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path.suffix} meshes are not supported: convert to STL, OBJ or DAE", ErrorCode.UNSUPPORTED)
    if not all(scale):
        raise InputError(f"the scale {scale} flattens the mesh: no factor can be 0")
    refuse_oversize(path.stat().st_size)
    corners, count = [], 0
    try:
        scene = trimesh.load_scene(path, process=False, skip_materials=True, ignore_broken=False)
        for node in scene.graph.nodes_geometry:
            T_file_part, name = scene.graph[node]
            part = scene.geometry[name]
            if isinstance(part, trimesh.Trimesh) and (count := count + len(part.faces)) <= MOST_TRIANGLES:
                metres = trimesh.units.unit_conversion(part.units, "meters") if part.units else 1.0
                placed = trimesh.transform_points(part.vertices, T_file_part)[part.faces] * metres * scale
                mirrored = np.linalg.det(T_file_part) * np.prod(scale) < 0
                corners.append((placed[:, ::-1] if mirrored else placed).reshape(-1, 3))
    except Exception as error:  # the parsers raise whatever a damaged file leads them into
        raise InputError(f"cannot read {path} ({type(error).__name__}: {error}): export it again") from error
    if count > MOST_TRIANGLES:
        raise InputError(f"{path} has {count:,} triangles, and the limit is {MOST_TRIANGLES:,}: simplify it")
    if not count:
        raise InputError(f"{path} holds no triangles: it is empty, cut short, or not a mesh")
    points = np.concatenate(corners) + 0.0  # adding zero makes -0.0 equal to 0.0 as bytes
    _, first, index = np.unique(points.view(f"V{points.strides[0]}").ravel(), return_index=True, return_inverse=True)
    mesh = Mesh(points[first], index.reshape(-1, 3))
    if not _USUAL_WIDTH[0] <= (width := np.ptp(mesh.vertices, axis=0).max()) <= _USUAL_WIDTH[1]:
        logging.getLogger(__name__).warning(
            "%s is %.3g m across: its scale should be 1 if it is drawn in metres, and 0.001 if in millimetres",
            path,
            width,
        )
    return mesh
