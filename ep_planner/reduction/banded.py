"""Symmetric matrices with a band of square blocks, and their Cholesky factors.

A matrix is an array (blocks, width, reach, width), where width is the size of a block rounded up to whole lanes. Entry
[j, v, d, u] lies in column v of block j, and in row u of block j + d. Above the diagonal, entries mean nothing. A
vector is an array (blocks, width). The padding of both is zero.
"""

import numpy as np

from ep_planner._jit import Floats, inline, kernel, simd
from ep_planner._jit.simd import LANES, Lanes, load, padded, splat

COLUMNS = 4  # that are updated together. It divides LANES.


def make_band(blocks: int, size: int, reach: int) -> Floats:
    """A zero matrix of size × size blocks, with `reach` of them in each column from the diagonal down."""
    return np.zeros((blocks, padded(size), reach, padded(size)))


def make_vector(blocks: int, size: int) -> Floats:
    return np.zeros((blocks, padded(size)))


@inline
def add_entry(band: Floats, i: int, u: int, j: int, v: int, value: float) -> None:
    """At row u of block i, and column v of block j ≤ i. Unsigned, which spares the tests for negative indices."""
    band[np.uint64(j), np.uint64(v), np.uint64(i - j), np.uint64(u)] += value


@inline
def add_block(band: Floats, i: int, j: int, weight: float, block: Floats) -> None:
    """Add weight × a symmetric block where blocks i and j ≤ i meet."""
    for v in range(len(block)):
        for u in range(0, len(block), LANES):
            simd.add_to(weight * simd.load_clipped(block, v, u), band, j, v, i - j, u)


@inline
def _reduced_column(panel: Floats, v: int, d: int, u: int) -> Lanes:
    """Lanes of column v of one block column, less the terms of its earlier columns."""
    entries = load(panel, v, d, u)
    for k in range(v):
        entries -= splat(panel, k, 0, v) * load(panel, k, d, u)
    return entries


@inline
def _factorise_panel(panel: Floats, size: int, reach: int) -> bool:
    for v in range(size):
        first = v - v % LANES
        entries = _reduced_column(panel, v, 0, first)
        pivot = simd.lane(entries, v - first)
        if not pivot > 0.0:
            return False
        inverse = 1.0 / simd.sqrt(pivot)
        simd.store(simd.where(simd.lane_numbers() == v - first, inverse, entries * inverse), panel, v, 0, first)
        for u in range(first + LANES, size, LANES):
            simd.store(_reduced_column(panel, v, 0, u) * inverse, panel, v, 0, u)
        for d in range(1, reach):
            for u in range(0, size, LANES):
                simd.store(_reduced_column(panel, v, d, u) * inverse, panel, v, d, u)
    return True


@inline
def _update_columns(panel: Floats, size: int, ahead: int, v: int, d: int, u: int, later: Floats) -> None:
    """Take a factorised block column's terms from lanes of COLUMNS columns of the one that lies `ahead` of it."""
    a, b = load(later, v, d, u), load(later, v + 1, d, u)
    c, e = load(later, v + 2, d, u), load(later, v + 3, d, u)
    for k in range(size):
        entries = load(panel, k, ahead + d, u)
        a, b = a - splat(panel, k, ahead, v) * entries, b - splat(panel, k, ahead, v + 1) * entries
        c, e = c - splat(panel, k, ahead, v + 2) * entries, e - splat(panel, k, ahead, v + 3) * entries
    simd.store(a, later, v, d, u)
    simd.store(b, later, v + 1, d, u)
    simd.store(c, later, v + 2, d, u)
    simd.store(e, later, v + 3, d, u)


@kernel
def factorise(band: Floats, first: int, last: int, size: int) -> bool:
    """Overwrite blocks [first, last) with L of L Lᵀ, its diagonal inverted. False if not positive definite."""
    for j in range(first, last):
        reach = min(band.shape[2], last - j)
        if not _factorise_panel(band[j], size, reach):
            return False
        for ahead in range(1, reach):
            for d in range(reach - ahead):
                for u in range(0, size, LANES):
                    for v in range(0, size, COLUMNS):
                        _update_columns(band[j], size, ahead, v, d, u, band[j + ahead])
    return True


@kernel
def solve_lower(band: Floats, first: int, last: int, size: int, x: Floats) -> None:
    """Overwrite blocks [first, last) of x with L⁻¹x."""
    for j in range(first, last):
        panel, known = band[j], x[j]
        for u in range(size):
            rest = known[u]
            for v in range(u):
                rest -= panel[v, 0, u] * known[v]
            known[u] = rest * panel[u, 0, u]
        for d in range(1, min(band.shape[2], last - j)):
            for u in range(0, size, LANES):
                rests = load(x, j + d, u)
                for v in range(size):
                    rests -= known[v] * load(panel, v, d, u)
                simd.store(rests, x, j + d, u)


@kernel
def solve_upper(band: Floats, first: int, last: int, size: int, x: Floats) -> None:
    """Overwrite blocks [first, last) of x with L⁻ᵀx."""
    for j in range(last - 1, first - 1, -1):
        panel, unknown = band[j], x[j]
        for v in range(size):
            terms = simd.double(0.0)
            for d in range(1, min(band.shape[2], last - j)):
                for u in range(0, size, LANES):
                    terms += load(panel, v, d, u) * load(x, j + d, u)
            unknown[v] -= simd.total(terms)
        for v in range(size - 1, -1, -1):
            rest = unknown[v]
            for u in range(size - 1, v, -1):
                rest -= panel[v, 0, u] * unknown[u]
            unknown[v] = rest * panel[v, 0, v]


@kernel
def solve(band: Floats, size: int, x: Floats) -> None:
    """Overwrite x with H⁻¹x, once the whole of H is factorised."""
    solve_lower(band, 0, len(band), size, x)
    solve_upper(band, 0, len(band), size, x)


@inline
def _entry(band: Floats, i: int, u: int, j: int, v: int) -> float:
    entry: float = band[j, v, i - j, u] if i > j or (i == j and u >= v) else band[i, u, j - i, v]
    return entry


@kernel
def add_column(band: Floats, size: int, j: int, v: int, factor: float, out: Floats) -> None:
    """out += factor × column v of block j of the symmetric matrix."""
    for i in range(max(0, j - band.shape[2] + 1), min(len(out), j + band.shape[2])):
        for u in range(size):
            out[i, u] += factor * _entry(band, i, u, j, v)


@kernel
def merge_blocks(band: Floats, size: int, last: int) -> None:
    """Add the last block's rows and columns to those of the block before it, as if the two were one unknown."""
    before = last - 1
    for u in range(size):
        for j in range(max(0, last - band.shape[2] + 1), before):
            for v in range(size):
                add_entry(band, before, u, j, v, band[j, v, last - j, u])
        for v in range(u + 1):
            add_entry(band, before, u, before, v, band[before, v, 1, u] + band[before, u, 1, v] + band[last, v, 0, u])
