"""The action's kinetic part: Σ_k ½ w_k ∫ |ξ^(k)|² over the phase, for the body velocity ξ = g⁻¹ġ.

The first term is the paper's. The others are plain derivatives in the algebra, which are the covariant ones wherever
the metric is bi-invariant, as it is for a robot's joints. Tangents and covectors are padded to whole lanes.
"""

from ep_planner._jit import Floats, kernel, simd
from ep_planner._jit.simd import LANES, load
from ep_planner.geometry.product import Space, pull_back_difference
from ep_planner.reduction.spline import Grid


@kernel
def take_rates(grid: Grid, steps: Floats, rates: Floats) -> None:
    """Write the control points of each derivative to `rates` (degree, points - 1, width), per unit of phase."""
    for v in range(0, steps.shape[1], LANES):
        for k in range(grid.degree):
            for i in range(len(steps) - k):
                rate = simd.double(0.0)
                for j in range(k + 1):
                    rate += simd.splat(grid.stencils, k, i, j) * load(steps, i + j, v)
                simd.store(rate, rates, k, i, v)


@kernel
def kinetic_action(grid: Grid, metric: Floats, weights: Floats, rates: Floats, momenta: Floats) -> float:
    """The kinetic action; its derivative by each of `rates` goes to `momenta`, unless its weight is zero."""
    total = simd.double(0.0)
    for v in range(0, len(metric), LANES):
        for k in range(grid.degree):
            for i in range(rates.shape[1] - k if weights[k] != 0.0 else 0):
                momentum = simd.double(0.0)
                for u in range(len(metric)):
                    momentum += simd.splat(rates, k, i, u) * simd.load_clipped(metric, u, v)
                momentum *= weights[k] * grid.spans[k, i]
                simd.store(momentum, momenta, k, i, v)
                total += momentum * load(rates, k, i, v)
    return 0.5 * simd.total(total)


@kernel
def pull_back(space: Space, grid: Grid, steps: Floats, momenta: Floats, covectors: Floats, gradient: Floats) -> None:
    """Add to `gradient` (points, width) the derivative by each control point of a cost with these `momenta`.

    Setting it against the potential's force gives the discrete Euler-Poincaré equation. `covectors` is scratch.
    """
    for v in range(0, space.nv, LANES):
        for i in range(len(steps)):
            covector = simd.double(0.0)
            for k in range(grid.degree):
                for j in range(min(k, i) + 1):
                    covector += simd.splat(grid.stencils, k, i - j, j) * load(momenta, k, i - j, v)
            simd.store(covector, covectors, i, v)
    for i in range(len(steps)):
        pull_back_difference(space, steps[i], covectors[i], gradient[i], gradient[i + 1])


@kernel
def take_stiffness(grid: Grid, weights: Floats, stiffness: Floats) -> None:
    """The kinetic action's Gauss-Newton matrix is the metric times stiffness[j, d], where points j + d and j meet."""
    for j in range(len(stiffness)):
        for d in range(grid.degree + 1):
            stiffness[j, d] = 0.0
    for k in range(grid.degree):
        for i in range(grid.spans.shape[1] - k):
            weight, by_points = weights[k] * grid.spans[k, i], grid.point_weights[k, i]
            for a in range(k + 2):
                for b in range(a + 1):
                    stiffness[i + b, a - b] += weight * by_points[a] * by_points[b]


@kernel
def set_stiffness(metric: Floats, stiffness: Floats, factor: float, band: Floats) -> None:
    """Overwrite a band matrix with factor × that Gauss-Newton matrix."""
    for j in range(len(band)):
        for v in range(len(metric)):
            for u in range(0, len(metric), LANES):
                column = factor * simd.load_clipped(metric, v, u)
                for d in range(band.shape[2]):
                    simd.store(simd.splat(stiffness, j, d) * column, band, j, v, d, u)
