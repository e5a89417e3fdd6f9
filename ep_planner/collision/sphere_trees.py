"""Fitting a tree of spheres to a solid, for the obstacle potential.

The spheres fit to within a few millimetres either way, and serve only the minimiser. The certificate never uses them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference
from ep_planner._jit.simd import LANES
from ep_planner.collision.shapes import Box, Capsule, Cylinder, Mesh, Shape, Sphere

FEW_SPHERES = 64  # for one solid, if they then stick out by at most FAIR_EXCESS
FAIR_EXCESS = 0.006  # m
MOST_SPHERES = 400  # a solid that needs more gets spheres that stick out further
SHORTFALL = 0.003  # m that the surface may stick out of the spheres
LEAST_EXCESS = 0.003  # m that the spheres may always stick out of the surface
VOXELS = 64  # along the longest side
POINTS = 2500  # on the surface, and as many candidate centres

X, Y, Z, RADIUS, IS_LEAF = range(5)  # the rows of SphereColumns.numbers


class SphereTree(NamedTuple):
    balls: Floats  # (N, 4) centre and radius; an inner node holds all the leaves below it
    children: Ints  # (N, 2) first and past-the-last of at most LANES children. A leaf is its own only child.


@by_reference
class SphereColumns(NamedTuple):
    """A tree laid out so that one load gives a number of each child of a node."""

    numbers: Floats  # (5, N + LANES) in single or double precision, which the kernels then work in
    children: Ints


def as_columns(tree: SphereTree, dtype: type = np.float32) -> SphereColumns:
    numbers: Floats = np.zeros((5, len(tree.balls) + LANES), dtype)
    numbers[:, :-LANES] = np.vstack([tree.balls.T, tree.children[:, 0] == np.arange(len(tree.balls))])
    return SphereColumns(numbers, tree.children)


def fit_spheres(shape: Shape) -> SphereTree:
    """A tree whose root comes first, in the shape's own frame."""
    if isinstance(shape, Sphere):
        return _tree(np.array([[0.0, 0.0, 0.0, shape.radius]]))
    from scipy.spatial import cKDTree
    from scipy.spatial.distance import cdist

    random = np.random.default_rng(0)
    surface, inside, rough_depths = _surface_and_inside(as_mesh(shape), random)
    likely = inside[np.argsort(-(rough_depths**3) * random.random(len(inside)) ** 8)[:POINTS]]  # deep, but not only
    depths = cKDTree(surface).query(likely)[0]
    surface = random.permutation(surface)[:POINTS]
    centres = np.concatenate([likely, surface[: POINTS // 5]])
    radii = np.r_[depths, np.zeros(len(centres) - len(likely))]
    gaps = cdist(surface, centres) - radii
    excess = LEAST_EXCESS
    while (chosen := _cover(gaps <= excess + SHORTFALL, _budget(excess))) is None:
        excess = 1.25 * excess + 0.0005
    return _tree(
        np.column_stack([centres[chosen], radii[chosen] + _least_excesses(gaps[:, chosen] - SHORTFALL, excess)])
    )


def as_mesh(shape: Shape) -> Mesh:
    """A shape's surface; a round one's is approximate."""
    if isinstance(shape, Mesh):
        return shape
    from trimesh import creation

    match shape:
        case Box(x, y, z):
            surface = creation.box((x, y, z))
        case Cylinder(radius, height):
            surface = creation.cylinder(max(radius, 1e-4), max(height, 1e-4))
        case Capsule(radius, height):
            surface = creation.capsule(max(height, 1e-4), max(radius, 1e-4))
        case Sphere(radius):
            surface = creation.icosphere(2, radius)
    return Mesh(surface.vertices - surface.bounds.mean(axis=0), surface.faces)


def _surface_and_inside(mesh: Mesh, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Evenly spread points on the outer surface, points within, and roughly their depths.

    Working on voxels lets it ignore small holes and inner walls.
    """
    from scipy import ndimage

    corners = mesh.vertices[mesh.triangles]
    pitch = max(np.ptp(corners, axis=(0, 1)).max() / VOXELS, 1e-3)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    owners = np.repeat(np.arange(len(areas)), np.ceil(12 * areas / pitch**2).astype(int) + 1)
    scattered = np.einsum("nk,nkx->nx", random.dirichlet(np.ones(3), len(owners)), corners[owners])
    points = np.concatenate([corners.reshape(-1, 3), scattered])
    origin = points.min(axis=0) - 3.5 * pitch
    cells = ((points - origin) / pitch).astype(int)
    shell = np.zeros(cells.max(axis=0) + 4, bool)
    shell[tuple(cells.T)] = True
    solid = ndimage.binary_erosion(ndimage.binary_fill_holes(ndimage.binary_dilation(shell))) | shell
    core = ndimage.binary_erosion(solid)
    first = np.unique(np.ravel_multi_index(tuple(cells.T), shell.shape), return_index=True)[1]
    surface = points[first[~core[tuple(cells[first].T)]]]
    return surface, origin + pitch * (np.argwhere(core) + 0.5), ndimage.distance_transform_edt(solid)[core]


def _budget(excess: float) -> int:
    return FEW_SPHERES if excess < FAIR_EXCESS else MOST_SPHERES


def _cover(covers: np.ndarray, most: int) -> list[int] | None:
    """Greedily, the columns that cover all rows that can be covered; None if that takes more than `most`."""
    left, gains = np.ones(len(covers), bool), covers.sum(axis=0)
    chosen: list[int] = []
    while gains.max() > 0:
        if len(chosen) == most:
            return None
        chosen.append(int(gains.argmax()))
        gains -= covers[left & covers[:, chosen[-1]]].sum(axis=0)
        left &= ~covers[:, chosen[-1]]
    return chosen


def _least_excesses(needs: Floats, excess: float) -> Floats:
    """Shrink each sphere until it just holds the points that no other does. `needs` is (points, spheres)."""
    excesses, holders = np.empty(needs.shape[1]), (needs <= excess).sum(axis=1)
    for sphere, need in enumerate(needs.T):
        excesses[sphere] = need[(need <= excess) & (holders == 1)].max(initial=0.0)
        holders -= (excesses[sphere] < need) & (need <= excess)
    return excesses


def _tree(leaves: Floats) -> SphereTree:
    groups, balls, children = [leaves], [], []
    for node, group in enumerate(groups):
        parts = _parts(group) if len(group) > 1 else []
        balls.append(_ball(group))
        children.append((len(groups), len(groups) + len(parts)) if parts else (node, node + 1))
        groups.extend(parts)
    return SphereTree(np.array(balls), np.array(children))


def _parts(balls: Floats) -> list[Floats]:
    """At most LANES compact groups, and no more than it takes to hold the balls in full nodes."""
    if len(balls) <= LANES:
        return list(balls[:, None])
    return _split(balls, min(LANES, -(-len(balls) // LANES)))


def _split(balls: Floats, count: int) -> list[Floats]:
    """Into groups of about equal numbers, by cuts across the widest axis."""
    if count == 1:
        return [balls]
    ordered = balls[np.argsort(balls[:, np.ptp(balls[:, :3], axis=0).argmax()], kind="stable")]
    cut = round(len(balls) * (count // 2) / count)
    return _split(ordered[:cut], count // 2) + _split(ordered[cut:], count - count // 2)


def _ball(balls: Floats) -> Floats:
    centres, radii = balls[:, :3], balls[:, 3:]
    middle = ((centres - radii).min(axis=0) + (centres + radii).max(axis=0)) / 2
    return np.r_[middle, (np.linalg.norm(centres - middle, axis=1) + radii[:, 0]).max()]


def joined(trees: Sequence[SphereTree], poses: Sequence[Floats]) -> tuple[SphereTree, Ints]:
    """Several trees in one set of arrays, each moved by its (4, 4) pose, and where each one's root went."""
    roots = np.cumsum([0, *(len(tree.balls) for tree in trees)])
    balls, children = [np.zeros((0, 4))], [np.zeros((0, 2), np.int64)]
    for tree, pose, root in zip(trees, poses, roots, strict=False):
        balls.append(np.column_stack([tree.balls[:, :3] @ pose[:3, :3].T + pose[:3, 3], tree.balls[:, 3]]))
        children.append(tree.children + root)
    return SphereTree(np.concatenate(balls), np.concatenate(children)), roots[:-1].copy()
