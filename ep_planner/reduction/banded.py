"""Symmetric band matrices and their Cholesky factors.

A matrix is an array (rows + TILE, width) whose row i ends with the diagonal: entry (i, j ≤ i) is at column
width - 1 - (i - j). The padding, TILE columns of zeros on the left and TILE rows below, lets the factorisation
always take TILE rows at once.
"""

import math

import numpy as np

from ep_planner._jit import Floats, inline, kernel

TILE = 4


def make_band(rows: int, bandwidth: int) -> Floats:
    """A zero matrix whose rows hold `bandwidth` entries, the diagonal included."""
    return np.zeros((rows + TILE, bandwidth + TILE))


@inline
def column(band: Floats, i: int, j: int) -> np.uint64:
    """Where entry (i, j ≤ i) lies in row i. Unsigned, which spares the test for a negative index."""
    return np.uint64(band.shape[1] - 1 - i + j)


@inline
def add_entry(band: Floats, i: int, j: int, value: float) -> None:
    band[np.uint64(i), column(band, i, j)] += value


@inline
def _overlaps(band: Floats, i: int, j: int, start: int) -> tuple[float, float, float, float]:
    """The dot products of row j with rows i to i + 3, over the columns from `start` to before j."""
    pivot, a, b, c, d = band[j], band[i], band[i + 1], band[i + 2], band[i + 3]
    sum_a = sum_b = sum_c = sum_d = 0.0
    for k in range(start, j):
        entry = pivot[column(band, j, k)]
        sum_a += entry * a[column(band, i, k)]
        sum_b += entry * b[column(band, i + 1, k)]
        sum_c += entry * c[column(band, i + 2, k)]
        sum_d += entry * d[column(band, i + 3, k)]
    return sum_a, sum_b, sum_c, sum_d


@kernel
def factorise(band: Floats, first: int, last: int, block: int) -> bool:
    """Overwrite rows and columns [first, last) with L of L Lᵀ, its diagonal inverted. False if not positive definite.

    The band is made of whole `block` × `block` blocks, and `first` begins one.
    """
    bandwidth = band.shape[1] - TILE
    for j in range(first, last):
        end = min(last, j - j % block + bandwidth)
        inverse = 0.0
        for i in range(j, end, TILE):
            sums = _overlaps(band, i, j, max(first, i - i % block + block - bandwidth))
            if i == j:
                pivot = band[j, column(band, j, j)] - sums[0]
                if not pivot > 0.0:
                    return False
                inverse = 1.0 / math.sqrt(pivot)
            for lane in range(TILE):
                at = column(band, i + lane, j)
                if i + lane < end:
                    band[np.uint64(i + lane), at] = (band[np.uint64(i + lane), at] - sums[lane]) * inverse
        band[j, column(band, j, j)] = inverse
    return True


@kernel
def solve(band: Floats, first: int, last: int, x: Floats, y: Floats) -> tuple[float, float]:
    """With H = L Lᵀ over rows [first, last), overwrite x and y with H⁻¹x and H⁻¹y. Returns yᵀH⁻¹x and yᵀH⁻¹y."""
    reach = band.shape[1] - TILE - 1
    mixed = square = 0.0
    for i in range(first, last):
        entries, x_i, y_i = band[i], x[i], y[i]
        for k in range(max(first, i - reach), i):
            x_i -= entries[column(band, i, k)] * x[np.uint64(k)]
            y_i -= entries[column(band, i, k)] * y[np.uint64(k)]
        x[i], y[i] = x_i * entries[-1], y_i * entries[-1]
        mixed, square = mixed + x[i] * y[i], square + y[i] * y[i]
    for i in range(last - 1, first - 1, -1):
        entries = band[i]
        x_i, y_i = x[i] * entries[-1], y[i] * entries[-1]
        x[i], y[i] = x_i, y_i
        for k in range(max(first, i - reach), i):
            x[np.uint64(k)] -= entries[column(band, i, k)] * x_i
            y[np.uint64(k)] -= entries[column(band, i, k)] * y_i
    return mixed, square


@kernel
def add_column(band: Floats, j: int, factor: float, out: Floats) -> None:
    """out += factor × column j of the symmetric matrix."""
    reach = band.shape[1] - TILE - 1
    for i in range(max(0, j - reach), min(len(out), j + reach + 1)):
        out[i] += factor * band[max(i, j), column(band, max(i, j), min(i, j))]


@kernel
def merge_blocks(band: Floats, last: int, block: int) -> None:
    """Add the last block's rows and columns to those of the block before it, as if the two were one unknown."""
    here, before = last * block, (last - 1) * block
    for v in range(block):
        for j in range(max(0, here + block - (band.shape[1] - TILE)), before):
            add_entry(band, before + v, j, band[here + v, column(band, here + v, j)])
        for u in range(v + 1):
            between = (
                band[here + v, column(band, here + v, before + u)] + band[here + u, column(band, here + u, before + v)]
            )
            add_entry(band, before + v, before + u, between + band[here + v, column(band, here + v, here + u)])
