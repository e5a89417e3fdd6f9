"""From a mesh file of any supported format to a `Mesh`."""

import logging
from pathlib import Path

import numpy as np

from ep_planner.collision.shapes import Mesh
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.files import blame, read_bytes
from ep_planner.formats.meshes.collada import read_collada
from ep_planner.formats.meshes.obj import read_obj
from ep_planner.formats.meshes.stl import read_stl

_READERS = {".stl": read_stl, ".obj": read_obj, ".dae": read_collada}
_USUAL_WIDTH = 1e-3, 20.0  # m; a mesh outside this is likely in the wrong unit


def load_mesh(path: Path, scale: tuple[float, ...]) -> Mesh:
    """All the triangles of a file, in metres and scaled along each axis. Equal vertices are merged.

    Lines and points have no surface, and are left out.
    """
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path.suffix} meshes are not supported: convert to STL, OBJ or DAE", ErrorCode.UNSUPPORTED)
    if not all(scale):
        raise InputError(f"the scale {scale} flattens the mesh: no factor can be 0")
    with blame(f"cannot read {path}"):
        content = read_bytes(path)
        if content.startswith(b"version https://git-lfs"):
            raise InputError("it is a Git LFS pointer, and holds no triangles: run `git lfs pull`")
        corners = _READERS[path.suffix.lower()](content) if content else np.empty((0, 3, 3))
        if not len(corners):
            raise InputError("it holds no triangles: it is empty, cut short, or not a mesh")
    corners = corners[:, ::-1] if np.prod(scale) < 0 else corners  # mirroring turns a surface inside out
    points = corners.reshape(-1, 3) * scale + 0.0  # adding zero makes -0.0 equal to 0.0 as bytes
    _, first, index = np.unique(points.view(f"V{points.strides[0]}").ravel(), return_index=True, return_inverse=True)
    mesh = Mesh(points[first], index.reshape(-1, 3))
    if not _USUAL_WIDTH[0] <= (width := np.ptp(mesh.vertices, axis=0).max()) <= _USUAL_WIDTH[1]:
        logging.getLogger(__name__).warning(
            "%s is %.3g m across: its scale should be 1 if it is drawn in metres, and 0.001 if in millimetres",
            path,
            width,
        )
    return mesh
