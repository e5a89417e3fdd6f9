"""The broad phase of the sphere model: axis-aligned boxes, each body's against LANES other members' at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ep_planner._jit import Floats, Ints, brief_allocating, by_reference, inline, kernel, simd
from ep_planner._jit.simd import LANES, Singles

LOW, HIGH = 0, 3  # rows of PairTable.boxes, each followed by those for y and z


@by_reference
class PairTable(NamedTuple):
    """M members, which are the B bodies and then the obstacles, in blocks of LANES."""

    boxes: Singles  # (6, M) around each member. A body's is rewritten for each block of chords.
    partners: NDArray[np.uint8]  # (B, M / LANES) a bit for each member that is the second of a pair with the body
    pairs: NDArray[np.uint32]  # (B, M) the index of that pair
    near: NDArray[np.uint32]  # (P,) as `list_near_pairs` leaves it


def pair_table(bodies: int, sizes: Floats, poses: Floats, pairs: Ints) -> PairTable:
    """For obstacles of (O, 5) `sizes` at (O, 4, 3) `poses`."""
    return PairTable(*_tabulate(bodies, sizes, poses, pairs))


@brief_allocating
def _tabulate(
    bodies: int, sizes: Floats, poses: Floats, pairs: Ints
) -> tuple[Singles, NDArray[np.uint8], NDArray[np.uint32], NDArray[np.uint32]]:
    blocks = (bodies + len(sizes) + LANES - 1) // LANES
    boxes, partners = np.zeros((6, LANES * blocks), np.float32), np.zeros((bodies, blocks), np.uint8)
    for i in range(len(sizes)):
        x, y, z, disc, rounding = sizes[i, 0], sizes[i, 1], sizes[i, 2], sizes[i, 3], sizes[i, 4]
        for axis in range(3):
            along_x, along_y, along_z = abs(poses[i, 0, axis]), abs(poses[i, 1, axis]), abs(poses[i, 2, axis])
            reach = x * along_x + y * along_y + z * along_z + disc * simd.sqrt(along_x**2 + along_y**2) + rounding
            boxes[LOW + axis, bodies + i] = poses[i, 3, axis] - reach
            boxes[HIGH + axis, bodies + i] = poses[i, 3, axis] + reach
    indices = np.empty((bodies, LANES * blocks), np.uint32)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        partners[a, b // LANES] |= 1 << b % LANES
        indices[a, b] = pair
    return boxes, partners, indices, np.empty(len(pairs), np.uint32)


@inline
def _gaps(boxes: Singles, axis: int, body: int, first: int) -> simd.Lanes:
    ahead = simd.load(boxes, LOW + axis, first) - simd.splat(boxes, HIGH + axis, body)
    return simd.maximum(ahead, simd.splat(boxes, LOW + axis, body) - simd.load(boxes, HIGH + axis, first))


@kernel
def list_near_pairs(table: PairTable, reach: float) -> int:
    """Write the pairs whose boxes come within `reach` to `table.near`, body by body. Returns how many they are."""
    count = 0
    for body in range(len(table.partners)):
        for block in range(table.partners.shape[1]):
            first = LANES * block
            gaps = simd.maximum(_gaps(table.boxes, 0, body, first), _gaps(table.boxes, 1, body, first))
            gaps = simd.maximum(gaps, _gaps(table.boxes, 2, body, first))
            near = table.partners[body, block] & simd.bits(gaps <= reach)
            while near:
                table.near[np.uint64(count)] = table.pairs[body, np.uint64(first + simd.lowest_bit(near))]
                count, near = count + 1, near & (near - 1)
    return count
