"""Linear functionals of a cubic B-spline whose knots move, and the normal equations of costs on them.

A row is one vector quantity of one span: the position, velocity, acceleration or jerk at some fraction of it, or one
of its control points. It depends on the span's four control points, and on the durations of the five nearest spans.

The unknowns come in blocks of nv + 1: a control point's tangent, then the logarithm of one span's duration. Block
k + 2 holds the duration of span k, so a row of span k reaches blocks k to k + 4 and the matrix is banded.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner.geometry.vectors import Vector, add_scaled, dot, scale, sub
from ep_planner.reduction.banded import add_entry
from ep_planner.reduction.rates import elastic_barrier

# Kinds of row. Positions are offsets from the span's second control point, and CONTROL_POINT is its third.
POSITION, VELOCITY, ACCELERATION, JERK, CONTROL_POINT, VELOCITY_CONTROL_POINT, CONTROL_STEP = range(7)
POINTS, DURATIONS = 4, 5  # that a row depends on
DIFFERENCE_STEP = 1e-5  # of a duration's logarithm

Durations = tuple[float, float, float, float, float]


@by_reference
class Rows(NamedTuple):
    spans: Ints  # (n,)
    kinds: Ints
    fractions: Floats  # of the span, in [0, 1]
    values: Floats  # (n, nv)
    by_points: Floats  # (n, POINTS) the derivative of each coordinate by the same one of each control point
    by_durations: Floats  # (n, DURATIONS, nv) by their logarithms


def make_rows(nv: int, spans: Ints, kinds: Ints | int | tuple[int, ...], fractions: Floats | float = 0.0) -> Rows:
    """One row of each of `kinds` for each of the spans, the kind varying fastest."""
    grid = np.broadcast_arrays(spans[:, None], kinds, np.asarray(fractions, float).reshape(-1, 1))
    count = grid[0].size
    derived = np.empty((count, nv)), np.empty((count, POINTS)), np.empty((count, DURATIONS, nv))
    return Rows(grid[0].flatten(), grid[1].flatten(), grid[2].flatten(), *derived)


@kernel
def _step_weights(kind: int, fraction: float, h: Durations) -> Vector:
    """A row as a combination of the three steps between its span's control points. The span lasts h[2]."""
    if kind == CONTROL_POINT or kind == CONTROL_STEP:  # noqa: SIM109 (numba would search a tuple)
        return 0.0, 1.0, 0.0
    v0, v1 = (3.0 / (h[0] + h[1] + h[2]), 0.0, 0.0), (0.0, 3.0 / (h[1] + h[2] + h[3]), 0.0)
    if kind == VELOCITY_CONTROL_POINT:
        return v1
    v2 = 0.0, 0.0, 3.0 / (h[2] + h[3] + h[4])
    a, a_end = scale(2.0 / (h[1] + h[2]), sub(v1, v0)), scale(2.0 / (h[2] + h[3]), sub(v2, v1))
    jerk, v, t = scale(1.0 / h[2], sub(a_end, a)), add_scaled(v0, 0.5 * h[1], a), fraction * h[2]
    if kind == JERK:
        return jerk
    if kind == ACCELERATION:
        return add_scaled(a, t, jerk)
    if kind == VELOCITY:
        return add_scaled(add_scaled(v, t, a), 0.5 * t * t, jerk)
    q = scale((h[1] - h[2]) / 3.0 + t, v)
    return add_scaled(add_scaled(q, h[1] * h[2] / 6.0 + 0.5 * t * t, a), t * t * t / 6.0, jerk)


@inline
def _duration(durations: Floats, span: int, changed: int, factor: float) -> float:
    return durations[span] * (factor if span == changed else 1.0) if 0 <= span < len(durations) else 0.0


@kernel
def _weights(rows: Rows, row: int, durations: Floats, changed: int, factor: float) -> Vector:
    """A row's `_step_weights`, were span `changed` longer by a factor."""
    k = rows.spans[row]
    before = _duration(durations, k - 2, changed, factor), _duration(durations, k - 1, changed, factor)
    after = _duration(durations, k + 1, changed, factor), _duration(durations, k + 2, changed, factor)
    nearest = before[0], before[1], _duration(durations, k, changed, factor), after[0], after[1]
    return _step_weights(rows.kinds[row], rows.fractions[row], nearest)


@inline
def _blend(weights: Vector, steps: Floats, span: int, out: Floats) -> None:
    for v in range(len(out)):
        out[v] = dot(weights, (steps[span, v], steps[span + 1, v], steps[span + 2, v]))


@kernel
def evaluate_rows(rows: Rows, durations: Floats, steps: Floats) -> None:
    """Fill `rows.values`, for spans of these durations in seconds and these steps between control points."""
    for row in range(len(rows.spans)):
        _blend(_weights(rows, row, durations, -1, 1.0), steps, rows.spans[row], rows.values[row])


@kernel
def differentiate_rows(rows: Rows, durations: Floats, steps: Floats) -> None:
    """Fill the derivatives, taking the group as flat between neighbouring control points."""
    longer = math.exp(DIFFERENCE_STEP)
    for row in range(len(rows.spans)):
        span, kind, by_points = rows.spans[row], rows.kinds[row], rows.by_points[row]
        w = _weights(rows, row, durations, -1, 1.0)
        base = 1.0 if kind == POSITION or kind == CONTROL_POINT else 0.0  # noqa: SIM109
        by_points[0], by_points[1], by_points[2], by_points[3] = -w[0], base + w[0] - w[1], w[1] - w[2], w[2]
        for near in range(DURATIONS):
            changed = span - 2 + near
            change = sub(
                _weights(rows, row, durations, changed, longer), _weights(rows, row, durations, changed, 1 / longer)
            )
            _blend(scale(0.5 / DIFFERENCE_STEP, change), steps, span, rows.by_durations[row, near])


def row_changes(rows: Rows, step: Floats) -> Floats:
    """(n, nv) how the values change, to first order, by a step (points, nv + 1) of the unknowns."""
    blocks = np.vstack([step, np.zeros_like(step[0])])[rows.spans[:, None] + np.arange(DURATIONS)]
    by_points = np.einsum("rp,rpv->rv", rows.by_points, blocks[:, :POINTS, :-1])
    return np.asarray(by_points + np.einsum("rdv,rd->rv", rows.by_durations, blocks[:, :, -1]))


@inline
def _derivative(rows: Rows, row: int, v: int, term: int) -> tuple[int, int, float]:
    """The block and place of one of the unknowns that a row's coordinate depends on, and the derivative by it."""
    nv, span = rows.values.shape[1], rows.spans[row]
    if term < POINTS:
        return span + term, v, rows.by_points[row, term]
    return span + term - POINTS, nv, rows.by_durations[row, term - POINTS, v]


@kernel
def _add_product(rows: Rows, first: int, u: int, second: int, v: int, weight: float, band: Floats) -> None:
    """Add the lower half of weight × the outer product of the derivatives of two rows' coordinates."""
    for a in range(POINTS + DURATIONS):
        i, place_i, left = _derivative(rows, first, u, a)
        for b in range(POINTS + DURATIONS if left != 0.0 else 0):
            j, place_j, right = _derivative(rows, second, v, b)
            if j <= i and right != 0.0:
                add_entry(band, i, place_i, j, place_j, weight * left * right)


@kernel
def add_gradient(rows: Rows, slopes: Floats, gradient: Floats) -> None:
    """Add to the gradient by the unknowns that of a cost with these `slopes` (n, nv) by the rows' values."""
    for row in range(len(slopes)):
        for v in range(slopes.shape[1]):
            for term in range(POINTS + DURATIONS if slopes[row, v] != 0.0 else 0):
                i, place, derivative = _derivative(rows, row, v, term)
                if derivative != 0.0:
                    gradient[i, place] += slopes[row, v] * derivative


@kernel
def add_diagonal_hessian(rows: Rows, curvatures: Floats, band: Floats) -> None:
    """Add the Gauss-Newton matrix of a cost that is a sum over the rows' coordinates, with `curvatures` (n, nv)."""
    for row in range(len(curvatures)):
        for v in range(curvatures.shape[1]):
            if curvatures[row, v] != 0.0:
                _add_product(rows, row, v, row, v, curvatures[row, v], band)


@kernel
def add_dense_hessian(rows: Rows, hessians: Floats, band: Floats) -> None:
    """The same for `hessians` (samples, m nv, m nv), each over m consecutive rows."""
    nv, size = rows.values.shape[1], hessians.shape[1]
    for sample in range(len(hessians)):
        first = sample * (size // nv)
        for i in range(size):
            for j in range(size):
                if hessians[sample, i, j] != 0.0:
                    _add_product(rows, first + i // nv, i % nv, first + j // nv, j % nv, hessians[sample, i, j], band)


@kernel
def barrier_cost(ratios: Floats, barrier: float, slacks: Floats) -> float:
    """The elastic barriers of `reduction.rates` for rates at these ratios to their limits. Writes their slacks."""
    total = 0.0
    for row in range(len(ratios)):
        product = 1.0
        for v in range(ratios.shape[1]):
            slacks[row, v], penalty = elastic_barrier(ratios[row, v], barrier)
            total, product = total + penalty, product * 2.0 * slacks[row, v]
            if product < 1e-200:  # one logarithm serves many factors
                total, product = total - barrier * math.log(product), 1.0
        total -= barrier * math.log(product)
    return total
