"""Trees of axis-aligned boxes over the pieces of a large obstacle: its triangles, its points or its voxels.

Pieces are sorted along a Z-order curve and split where their codes first differ, in time linear in their number.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ep_planner._jit import Bools, Floats, Ints, allocating, inline, kernel, simd
from ep_planner._jit.simd import LANES, maximum, minimum
from ep_planner.collision.convex import LEAF, Hulls
from ep_planner.collision.hull_trees import empty_hulls, joined
from ep_planner.collision.mesh_holes import fill_small_holes, no_openings
from ep_planner.collision.shapes import Cone, Mesh, PointCloud, Voxels
from ep_planner.geometry.vectors import Vector, add, norm, row, scale, set_row, sub

CELL = 0.02  # m. A cloud's points in one cell make one leaf. 2^21 cells span the lengths that shapes allow.
_DIGIT_BITS = 11

Compound = Mesh | Cone | PointCloud | Voxels


class BoxTree(NamedTuple):
    """Its root is node 0, a box centred on the origin of the tree's frame, whose axes are the shape's."""

    hulls: Hulls
    centre: Floats  # (3,) the tree's origin in the shape's frame
    size: tuple[float, ...]  # of the root, as `primitive_size` gives it
    openings: Floats | None = None  # of a mesh, as `fill_small_holes` gives them, in the tree's frame


_trees: "WeakKeyDictionary[Compound, BoxTree]" = WeakKeyDictionary()


def box_tree(shape: Compound) -> BoxTree:
    """Built once for each shape, and kept for as long as that lives."""
    if (tree := _trees.get(shape)) is None:
        tree = _trees[shape] = _build(shape)
    return tree


class Forest(NamedTuple):
    """The trees of several shapes, in one set of arrays."""

    hulls: Hulls
    roots: Ints
    meshes: Bools  # whether each has openings
    openings: Floats  # (shapes, n, 3)


def box_forest(shapes: tuple[Compound, ...], check: Callable[[], None]) -> Forest:
    """`check` is called often, and may raise."""
    kept = _kept_forest(shapes) if len(shapes) > 1 else []
    if not kept:
        trees, unused = [box_tree(shape) for shape in shapes], no_openings()
        openings = np.array([unused if tree.openings is None else tree.openings for tree in trees])
        check()
        hulls = [tree.hulls for tree in trees]
        nodes = joined(hulls, check=check) if len(trees) > 1 else (hulls[0], np.zeros(1, np.int64))
        kept[:] = [Forest(*nodes, np.array([tree.openings is not None for tree in trees]), openings)]
    return kept[0]


@lru_cache(maxsize=2)
def _kept_forest(shapes: tuple[Compound, ...]) -> list[Forest]:
    """Empty until one is built."""
    return []


def _build(shape: Compound) -> BoxTree:
    if isinstance(shape, PointCloud):
        return _grow(*_by_cell(shape.points), shape.radius, False)
    if isinstance(shape, Voxels):
        return _over_pieces(shape.centres[:, None] + shape.sizes[:, None, None] * [[-0.5], [0.5]], True)
    mesh, openings = fill_small_holes(shape.mesh if isinstance(shape, Cone) else shape)
    tree = _over_pieces(mesh.vertices[mesh.triangles], False)
    return tree._replace(openings=openings - tree.centre)


def tree_of_pieces(pieces: Floats, boxed: bool, rounding: float) -> Hulls:
    """In the pieces' own frame, in which its root is not centred."""
    hulls, centre, *_ = _over_pieces(pieces, boxed, rounding)
    hulls.vertices[:] += centre
    hulls.balls[:, :3] += centre
    return hulls


def _over_pieces(pieces: Floats, boxed: bool, rounding: float = 0.0) -> BoxTree:
    """For (n, 3, 3) triangles or, if `boxed`, for (n, 2, 3) opposite corners of boxes."""
    centres = np.ascontiguousarray(pieces.mean(axis=1))
    centres *= 1000 * CELL / max(np.ptp(centres, axis=0).max(), 1e-6)
    centres.flags.writeable = False  # as a cloud's points are, so that one compiled kernel serves both
    order, codes = _z_order(centres)
    starts = pieces.shape[1] * np.arange(len(pieces) + 1)
    return _grow(pieces.take(order, axis=0).reshape(-1, 3), starts, codes, rounding, boxed)


def _grow(vertices: Floats, starts: Ints, codes: Ints, rounding: float, boxed: bool) -> BoxTree:
    """Leaf i is the hull of the vertices from starts[i] up to starts[i + 1] or, if `boxed`, the box around them."""
    hulls = empty_hulls(0, 2 * len(codes) - 1)._replace(vertices=vertices)
    centre = np.array(_fill(hulls, starts, codes, rounding, boxed))
    return BoxTree(hulls, centre, (*_half_widths(hulls), 0.0, rounding))


def _half_widths(hulls: Hulls) -> list[float]:
    """Of the box around a centred tree."""
    return (hulls.discs[0] if hulls.children[0] != LEAF else np.abs(hulls.vertices).max(axis=0)).tolist()


@inline
def _spread(cell: int) -> int:
    """21 bits, each moved to three times its place."""
    cell = (cell | cell << 32) & 0x1F00000000FFFF
    cell = (cell | cell << 16) & 0x1F0000FF0000FF
    cell = (cell | cell << 8) & 0x100F00F00F00F00F
    cell = (cell | cell << 4) & 0x10C30C30C30C30C3
    return (cell | cell << 2) & 0x1249249249249249


@inline
def _code(offset: Vector) -> int:
    """The place along the curve of the cell that holds a point, given from the lowest corner."""
    x, y, z = scale(1.0 / CELL, offset)
    return _spread(int(x)) | _spread(int(y)) << 1 | _spread(int(z)) << 2


@inline
def _widened(low: Vector, high: Vector, p: Vector) -> tuple[Vector, Vector]:
    lower = minimum(low[0], p[0]), minimum(low[1], p[1]), minimum(low[2], p[2])
    return lower, (maximum(high[0], p[0]), maximum(high[1], p[1]), maximum(high[2], p[2]))


@kernel
def _box_around(points: Floats, first: int, stop: int) -> tuple[Vector, Vector]:
    if stop - first < LANES:
        low, high = row(points, first), row(points, first)
        for i in range(first + 1, stop):
            low, high = _widened(low, high, row(points, i))
        return low, high
    lows = highs = simd.load_rows(points, stop - LANES)  # the last block may overlap the one before it
    for block in range(first, stop - LANES, LANES):
        lows, highs = _widened(lows, highs, simd.load_rows(points, block))
    low = simd.least(lows[0]), simd.least(lows[1]), simd.least(lows[2])
    return low, (simd.greatest(highs[0]), simd.greatest(highs[1]), simd.greatest(highs[2]))


@allocating
def _z_order(points: Floats) -> tuple[NDArray[np.int32], Ints]:
    """The order of the points along the curve, and their cells' codes in that order. A radix sort."""
    count, (low, high) = len(points), _box_around(points, 0, len(points))
    order, codes = np.empty(count, np.int32), np.empty(count, np.int64)
    for i in range(count):
        order[i], codes[i] = i, _code(sub(row(points, i), low))
    next_order, next_codes, used = np.empty(count, np.int32), np.empty(count, np.int64), _code(sub(high, low))
    shift, mask = 0, (1 << _DIGIT_BITS) - 1
    while shift < 63 and used >> shift:
        places = np.zeros(mask + 2, np.uint32)
        for i in range(count):
            places[(codes[i] >> shift & mask) + 1] += 1
        for digit in range(mask):
            places[digit + 1] += places[digit]
        for i in range(count):
            digit = codes[i] >> shift & mask
            next_order[places[digit]], next_codes[places[digit]] = order[i], codes[i]
            places[digit] += 1
        order, next_order, codes, next_codes, shift = next_order, order, next_codes, codes, shift + _DIGIT_BITS
    return order, codes


@allocating
def _by_cell(points: Floats) -> tuple[Floats, Ints, Ints]:
    """The points in the order of the curve, where each cell's begin and the last's end, and each cell's code."""
    order, codes = _z_order(points)
    ordered, starts, cells = np.empty(points.shape), np.empty(len(points) + 1, np.int64), 0
    for i in range(len(points)):
        set_row(ordered, i, row(points, order[i]))
        is_new = cells == 0 or codes[i] != codes[cells - 1]
        starts[cells], codes[cells] = i, codes[i]
        cells += is_new
    starts[cells] = len(points)
    return ordered, starts[: cells + 1], codes[:cells]


@kernel
def _split(codes: Ints, first: int, last: int) -> int:
    """The first of some sorted codes that has the highest bit in which they differ; the middle if they are equal."""
    if codes[first] == codes[last]:
        return (first + last + 1) // 2
    low, high = first, last
    while high - low > 1:
        middle = (low + high) // 2
        if codes[middle] ^ codes[first] < codes[middle] ^ codes[last]:
            low = middle
        else:
            high = middle
    return high


@kernel
def _branch(hulls: Hulls, starts: Ints, codes: Ints) -> None:
    """Fill the children and spans. Until its turn comes, a node's span is its range of leaves."""
    spans, count = hulls.spans, 1
    spans[0, 0], spans[0, 1] = 0, len(codes)
    for node in range(len(spans)):
        first, stop = spans[node, 0], spans[node, 1]
        if stop - first == 1:
            spans[node, 0], spans[node, 1] = starts[first], starts[stop]
        else:
            middle = _split(codes, first, stop - 1)
            spans[count, 0], spans[count, 1], spans[count + 1, 0], spans[count + 1, 1] = first, middle, middle, stop
            hulls.children[node], spans[node, 1] = count, first
            count += 2


@kernel
def _fill(hulls: Hulls, starts: Ints, codes: Ints, rounding: float, boxed: bool) -> Vector:
    """Centre the vertices and build the nodes over them. Returns where their centre was."""
    low, high = _box_around(hulls.vertices, 0, len(hulls.vertices))
    centre = scale(0.5, add(low, high))
    for i in range(len(hulls.vertices)):
        set_row(hulls.vertices, i, sub(row(hulls.vertices, i), centre))
    _branch(hulls, starts, codes)
    for node in range(len(hulls.spans) - 1, -1, -1):
        first = hulls.children[node]
        if first == LEAF:
            low, high = _box_around(hulls.vertices, hulls.spans[node, 0], hulls.spans[node, 1])
            if boxed:
                hulls.spans[node, 1] = hulls.spans[node, 0]
        else:
            low, high = (math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf)
            for child in range(first, first + 2):
                low, high = _widened(low, high, sub(row(hulls.balls, child), row(hulls.discs, child)))
                low, high = _widened(low, high, add(row(hulls.balls, child), row(hulls.discs, child)))
                if hulls.spans[child, 0] != hulls.spans[child, 1]:
                    set_row(hulls.discs, child, (0.0, 0.0, 0.0))  # its half widths were kept only for its parent
        set_row(hulls.balls, node, scale(0.5, add(low, high)))
        set_row(hulls.discs, node, scale(0.5, sub(high, low)))
        hulls.balls[node, 3], hulls.rounding[node] = 0.5 * norm(sub(high, low)) + rounding, rounding
    if hulls.spans[0, 0] != hulls.spans[0, 1]:
        set_row(hulls.discs, 0, (0.0, 0.0, 0.0))
    return centre
