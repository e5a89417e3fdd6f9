"""The action's kinetic part: Σ_k ½ w_k ∫ |ξ^(k)|² over the phase, for the body velocity ξ = g⁻¹ġ.

The first term is the paper's. The others are plain derivatives in the algebra, which are the covariant ones wherever
the metric is bi-invariant, as it is for a robot's joints.
"""

from ep_planner._jit import Floats, inline, kernel
from ep_planner.geometry.product import Space, pull_back_difference
from ep_planner.reduction.banded import add_entry
from ep_planner.reduction.spline import Grid, blend_steps


@kernel
def take_rates(grid: Grid, steps: Floats, rates: Floats) -> None:
    """Write the control points of each derivative to `rates` (degree, points - 1, nv), per unit of phase."""
    for k in range(grid.degree):
        for i in range(len(steps) - k):
            blend_steps(grid.stencils[k, i, : k + 1], steps, i, rates[k, i])


@kernel
def kinetic_action(grid: Grid, metric: Floats, weights: Floats, rates: Floats, momenta: Floats) -> float:
    """The kinetic action; its derivative by each of `rates` goes to `momenta`."""
    total = 0.0
    for k in range(grid.degree):
        for i in range(rates.shape[1]):
            weight = weights[k] * grid.spans[k, i]
            for v in range(len(metric)):
                momentum = 0.0
                if weight != 0.0:
                    for u in range(len(metric)):
                        momentum += metric[v, u] * rates[k, i, u]
                momenta[k, i, v] = weight * momentum
                total += 0.5 * momenta[k, i, v] * rates[k, i, v]
    return total


@kernel
def pull_back(space: Space, grid: Grid, steps: Floats, momenta: Floats, covector: Floats, gradient: Floats) -> None:
    """Add to `gradient` (points, nv) the derivative by each control point of a cost with these `momenta`.

    Setting it against the potential's force gives the discrete Euler-Poincaré equation. `covector` is scratch.
    """
    for i in range(len(steps)):
        for v in range(space.nv):
            covector[v] = 0.0
        for k in range(grid.degree):
            for j in range(min(k, i) + 1):
                for v in range(space.nv):
                    covector[v] += grid.stencils[k, i - j, j] * momenta[k, i - j, v]
        pull_back_difference(space, steps[i], covector, gradient[i], gradient[i + 1])


@inline
def point_weight(grid: Grid, k: int, i: int, j: int) -> float:
    """The derivative of rates[k, i] by control point i + j, taking the group as flat between neighbours."""
    arriving = grid.stencils[k, i, j - 1] if j > 0 else 0.0
    leaving = grid.stencils[k, i, j] if j <= k else 0.0
    return arriving - leaving


@kernel
def add_stiffness(grid: Grid, metric: Floats, weights: Floats, band: Floats) -> None:
    """Add the kinetic action's Gauss-Newton matrix to `band`."""
    for k in range(grid.degree):
        if weights[k] == 0.0:
            continue
        for i in range(grid.spans.shape[1] - k):
            for a in range(k + 2):
                for b in range(a + 1):
                    weight = weights[k] * grid.spans[k, i] * point_weight(grid, k, i, a) * point_weight(grid, k, i, b)
                    add_block(band, i + a, i + b, weight, metric)


@inline
def add_block(band: Floats, point: int, earlier_point: int, weight: float, block: Floats) -> None:
    """Add weight × a symmetric (nv, nv) block where two control points meet."""
    nv = len(block)
    for v in range(nv):
        for u in range(v + 1 if point == earlier_point else nv):
            add_entry(band, point * nv + v, earlier_point * nv + u, weight * block[v, u])
