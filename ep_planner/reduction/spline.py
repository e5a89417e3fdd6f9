"""Clamped B-splines through control points on a group, over a phase that runs from 0 to 1.

A curve is c_0 Exp(B_1 d_0) Exp(B_2 d_1) ..., where d_i = Log(c_i⁻¹ c_{i+1}) are the steps between control points
and B are cumulative basis functions. On a line that is the ordinary B-spline. With degree 1 the control points lie
on the curve, joined by one-parameter subgroups: the paper's discrete path.
"""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, brief, by_reference, inline, kernel, simd
from ep_planner.geometry.product import Space, difference, integrate, relift


@by_reference
class Samples(NamedTuple):
    """S places on a spline of degree p."""

    phases: Floats  # (S,)
    weights: Floats  # (S,) for quadrature; they sum to 1
    first: Ints  # (S,) the first of the p + 1 control points that reach each place
    basis: Floats  # (S, p + 1) their weights
    cumulative: Floats  # (S, p) weights of the p steps between them


@by_reference
class Grid(NamedTuple):
    """A spline's basis. Control point i of derivative k + 1 is Σ_j stencils[k, i, j] d_{i+j}, per unit of phase."""

    degree: int
    breaks: Floats  # (segments + 1,) phases
    stencils: Floats  # (p, points - 1, p)
    point_weights: Floats  # (p, points - 1, p + 1) its derivative by control point i + j, taking the group as flat
    spans: Floats  # (p, points - 1) the share of the phase that each derivative control point governs
    samples: Samples  # where the potential is taken


def make_grid(breaks: Floats, degree: int, phases: Floats | None = None) -> Grid:
    """A grid of len(breaks) - 1 + degree control points, sampled at `phases` (the breaks by default)."""
    knots = _knots(breaks, degree)
    steps = len(breaks) + degree - 2
    stencils, spans = np.zeros((degree, steps, degree)), np.zeros((degree, steps))
    for k in range(degree):
        count = steps - k
        spans[k, :count] = (knots[degree + 1 :][:count] - knots[k + 1 :][:count]) / (degree - k)
        if k == 0:
            stencils[0, :, 0] = 1
        else:
            stencils[k, :count, 1:] = stencils[k - 1, 1 : count + 1, :-1]
            stencils[k, :count] -= stencils[k - 1, :count]
        stencils[k, :count] /= spans[k, :count, None]
    samples = make_samples(breaks, degree, breaks if phases is None else phases)
    point_weights = -np.diff(stencils, axis=2, prepend=0.0, append=0.0)
    return Grid(degree, np.array(breaks, float), stencils, point_weights, spans, samples)


def make_samples(breaks: Floats, degree: int, phases: Floats) -> Samples:
    """The basis at increasing phases. Each one weighs as much as the phase that is nearest to it."""
    first = np.clip(np.searchsorted(breaks, phases, side="right") - 1, 0, len(breaks) - 2)
    basis = _basis(_knots(breaks, degree), degree, first + degree, phases)
    cumulative = np.cumsum(basis[:, ::-1], axis=1)[:, -2::-1]
    weights = np.diff(np.r_[0, (phases[1:] + phases[:-1]) / 2, 1])
    return Samples(np.array(phases, float), weights, first, basis, cumulative.copy())


def rate_weights(grid: Grid, samples: Samples, k: int) -> Floats:
    """As `samples.cumulative`, for derivative k + 1 of the curve."""
    degree, first = grid.degree, samples.first
    basis = _basis(_knots(grid.breaks, degree), degree - k - 1, first + degree, samples.phases)
    weights = np.zeros_like(samples.cumulative)
    for j in range(degree - k):
        weights[:, j : j + k + 1] += basis[:, j, None] * grid.stencils[k, first + j, : k + 1]
    return weights


def control_phases(grid: Grid) -> Floats:
    """The phase at which each control point pulls hardest (Greville's abscissae)."""
    return np.r_[0, np.cumsum(grid.spans[0])]


def _knots(breaks: Floats, degree: int) -> Floats:
    return np.r_[[breaks[0]] * degree, breaks, [breaks[-1]] * degree]


def _basis(knots: Floats, degree: int, interval: Ints, phases: Floats) -> Floats:
    """The degree + 1 basis functions that live on each knot interval, by de Boor's recursion."""
    values = np.ones((len(phases), 1))
    for order in range(1, degree + 1):
        index = interval[:, None] + np.arange(1 - order, 1)
        rising = values * (phases[:, None] - knots[index]) / (knots[index + order] - knots[index])
        values = np.pad(rising, ((0, 0), (1, 0))) + np.pad(values - rising, ((0, 0), (0, 1)))
    return values


@brief
def take_steps(space: Space, points: Floats, steps: Floats) -> None:
    """Write d_i = Log(c_i⁻¹ c_{i+1}) to `steps`, and keep the points on spheres a horizontal lift."""
    for i in range(len(steps)):
        relift(space, points[i], points[i + 1])
        difference(space, points[i], points[i + 1], steps[i])


@inline
def blend_steps(weights: Floats, steps: Floats, first: int, out: Floats) -> None:
    """out = Σ_j weights[j] steps[first + j]."""
    for v in range(len(out)):
        total = 0.0
        for j in range(len(weights)):
            total += weights[j] * steps[first + j, v]
        out[v] = total


@kernel
def sample_positions(space: Space, samples: Samples, points: Floats, steps: Floats, tangent: Floats, q: Floats) -> None:
    """Write the curve at each sample to `q` (S, nq). `steps` and the scratch `tangent` are padded to whole lanes.

    The steps that reach a sample are summed before the exponential: exact on a line and for degree 1.
    """
    for s in range(len(samples.phases)):
        first = samples.first[s]
        for v in range(0, space.nv, simd.LANES):
            blend = simd.double(0.0)
            for j in range(samples.cumulative.shape[1]):
                blend += simd.splat(samples.cumulative, s, j) * simd.load(steps, first + j, v)
            simd.store(blend, tangent, v)
        integrate(space, points[first], tangent, q[s])
