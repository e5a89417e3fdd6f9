"""The holes in a mesh's surface. Small ones are defects, and are filled. Large ones are openings, as a cup's is."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.collision.shapes import Mesh

WELD = 1e-6  # m: vertices in one cell of this width count as one
CRACK = 1e-4  # m: so do those this close together on the edges of surfaces
SMALL_HOLE = 0.005  # of the area of the surface that it is in
MISSING_TRIANGLE = 0.125  # the same, for a hole of three sides
OPENING = 0.02  # the same, from which a hole is taken to be meant
MOST_OPENINGS = 4  # of one mesh; the largest are kept
POINTS_IN_OPENING = 3
OPENING_POINTS = MOST_OPENINGS * POINTS_IN_OPENING
_HASH = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


class FilledMesh(NamedTuple):
    mesh: Mesh  # with its small holes filled
    openings: Floats  # (OPENING_POINTS, 3) points in its largest openings, then rows of NaN


def no_openings(*leading: int) -> Floats:
    return np.full((*leading, OPENING_POINTS, 3), np.nan)


def fill_small_holes(mesh: Mesh) -> FilledMesh:
    """Fill the holes of each connected surface whose holes are all small, with a fan from each hole's centre.

    A surface with a large hole is a sheet, such as a drilled plate, and keeps its small holes too.
    """
    triangles, openings = _distinct(_welded(mesh.vertices, WELD)[mesh.triangles]), no_openings()
    edges = _boundary_edges(triangles, len(mesh.vertices))
    if len(edges):
        triangles = _distinct(_stitched(mesh.vertices, np.unique(edges))[triangles])
        edges = _boundary_edges(triangles, len(mesh.vertices))
    if not len(edges):
        return FilledMesh(mesh, openings)
    _, first_edge, hole_of_edge = np.unique(_components(edges)[edges[:, 0]], return_index=True, return_inverse=True)
    sides, ends = np.bincount(hole_of_edge), mesh.vertices[edges]
    centres = np.column_stack([np.bincount(hole_of_edge, axis) for axis in ends.mean(axis=1).T]) / sides[:, None]
    hole_areas = np.bincount(hole_of_edge, _areas(ends[:, 0], ends[:, 1], centres[hole_of_edge]))

    surface_of_vertex = _components(np.concatenate([triangles[:, :2], triangles[:, 1:]]))
    surface_areas = np.bincount(surface_of_vertex[triangles[:, 0]], _areas(*mesh.vertices[triangles.T]))
    surface = surface_of_vertex[edges[first_edge, 0]]
    large = hole_areas > np.where(sides == 3, MISSING_TRIANGLE, SMALL_HOLE) * surface_areas[surface]

    meant = np.flatnonzero(large & (hole_areas > OPENING * surface_areas[surface]))
    for i, hole in enumerate(meant[np.argsort(-hole_areas[meant])[:MOST_OPENINGS]]):
        rim = ends[hole_of_edge == hole].mean(axis=1)
        spread = rim[np.arange(POINTS_IN_OPENING) * len(rim) // POINTS_IN_OPENING]
        openings[i * POINTS_IN_OPENING : (i + 1) * POINTS_IN_OPENING] = 0.5 * (centres[hole] + spread)
    filled = (~np.isin(surface, surface[large]) & (hole_areas > CRACK**2))[hole_of_edge]
    if not filled.any():
        return FilledMesh(mesh, openings)
    fans = np.column_stack([edges[filled, ::-1], len(mesh.vertices) + hole_of_edge[filled]])
    return FilledMesh(Mesh(np.concatenate([mesh.vertices, centres]), np.concatenate([mesh.triangles, fans])), openings)


def _welded(vertices: Floats, width: float) -> Ints:
    """For each vertex, the first that is in the same cell of a grid."""
    cells = np.rint(vertices / width).astype(np.int64).view(np.uint64)
    _, first, place = np.unique(_hashed(cells), return_index=True, return_inverse=True)
    return first[place]


def _stitched(vertices: Floats, boundary: Ints) -> Ints:
    """For each vertex, the first that is joined to it across cracks. Only those near the `boundary` are joined."""
    from scipy.spatial import cKDTree

    to_boundary = cKDTree(vertices[boundary]).query(vertices, distance_upper_bound=CRACK)[0]
    seam = np.flatnonzero(np.isfinite(to_boundary))
    cells, cell_of = np.unique(_welded(vertices[seam], CRACK), return_inverse=True)  # so that few are near each
    points = vertices[seam[cells]]
    gaps, neighbours = cKDTree(points).query(points, k=8, distance_upper_bound=CRACK)
    near = np.isfinite(gaps)
    groups = _components(np.column_stack([np.nonzero(near)[0], neighbours[near]]))[cell_of]
    stitched = np.arange(len(vertices))
    stitched[seam] = seam[np.unique(groups, return_index=True)[1][groups]]
    return stitched


def _distinct(triangles: Ints) -> Ints:
    """Without those that are collapsed, or repeated either way round."""
    ordered = np.sort(triangles, axis=1)
    proper = np.flatnonzero((ordered[:, 0] != ordered[:, 1]) & (ordered[:, 1] != ordered[:, 2]))
    return triangles[proper[np.unique(_hashed(ordered[proper].astype(np.uint64)), return_index=True)[1]]]


def _hashed(rows: np.ndarray) -> np.ndarray:
    """Rows of three integers as one each, which sorts far quicker."""
    return (rows * _HASH).sum(axis=1)


def _boundary_edges(triangles: Ints, vertex_count: int) -> Ints:
    """(n, 2) the edges that belong to one triangle only, directed as in that triangle."""
    starts, ends = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    keys = np.minimum(starts, ends) * vertex_count + np.maximum(starts, ends)
    distinct, uses = np.unique(keys, return_counts=True)
    lone = np.isin(keys, distinct[uses == 1])
    return np.column_stack([starts[lone], ends[lone]])


def _components(edges: Ints) -> Ints:
    """For each vertex, the number of the connected part of a graph that it is in."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_matrix((np.ones(len(edges)), tuple(edges.T)), (edges.max() + 1,) * 2))[1]


def _areas(a: Floats, b: Floats, c: Floats) -> Floats:
    return 0.5 * np.linalg.norm(np.cross(b - a, c - a), axis=1)


def landmarks(mesh: Mesh) -> Floats:
    """One vertex of each connected part."""
    used = mesh.triangles[:, 0]
    parts = _components(np.concatenate([mesh.triangles[:, :2], mesh.triangles[:, 1:]]))
    return mesh.vertices[used[np.unique(parts[used], return_index=True)[1]]]
