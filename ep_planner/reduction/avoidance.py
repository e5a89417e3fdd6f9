"""The avoidance potential: smooth bump functions around obstacles that are points of a configuration space.

    V = τ exp(1 - 1 / (1 - (s / D²)^k)) for s < D², and 0 beyond,    s = |Log α|²,    α = g⁻¹ g₀

The obstacle g₀ is advected in the group: V sees only α. Distance is in the coordinates' own units, whatever the
inertia. On a quotient it is to the nearest point of the obstacle's fibre.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, by_reference, inline, kernel
from ep_planner.geometry.product import Space, difference, integrate, pull_back_difference

STEEPNESS = 2.0  # k, unless given: a gentle wall is the quickest to converge on
REACH_OVER_CLEARANCE = 1.1  # minimisers come as near as about 0.96 D
HEIGHT_OVER_SPEED_SQUARED = 10.0  # crossing then costs several times any way round
MOST_DESCENT_STEPS = 200


@by_reference
class AvoidancePotential(NamedTuple):
    """The potential of n obstacles. It holds scratch arrays, so one thread uses it at a time."""

    centres: Floats  # (n, m, nq) m samples of each centre's fibre; one on a group or a sphere
    masks: Floats  # (n, nv) 1 for the coordinates that the distance counts, else 0
    shapes: Floats  # (n, 3) τ, k, D
    wrapped: Bools  # (nv,) the lines that are angles, where an obstacle recurs every turn
    vertical: Floats  # (k, nv) an orthonormal basis of the fibre's algebra
    centre: Floats  # (nq,) scratch
    tangents: Floats  # (4, nv) scratch: Log α, its masked part, and ∂(s/2) by g and by g₀


def make_avoidance(
    space: Space,
    centres: Floats,
    masks: Floats,
    shapes: Floats,
    wrapped: Bools | None = None,
    vertical: Floats | None = None,
) -> AvoidancePotential:
    nq, nv = space.nq, space.nv
    return AvoidancePotential(
        np.array(centres, float, order="C"),
        np.array(masks, float, order="C").reshape(-1, nv),
        np.array(shapes, float, order="C").reshape(-1, 3),
        np.zeros(nv, bool) if wrapped is None else np.array(wrapped, bool),
        np.zeros((0, nv)) if vertical is None else np.array(vertical, float, order="C"),
        np.zeros(nq),
        np.zeros((4, nv)),
    )


def distances(space: Space, avoidance: AvoidancePotential, q: Floats) -> Floats:
    """(len(q), n): from each configuration to each obstacle's centre."""
    out = np.empty((len(q), len(avoidance.shapes)))
    _distances(space, avoidance, np.ascontiguousarray(q), out)
    return out


@inline
def profile(s: float, height: float, steepness: float, reach: float) -> tuple[float, float, float]:
    """f, df/ds and d²f/ds² at the squared distance s."""
    if s >= reach * reach:
        return 0.0, 0.0, 0.0
    s = max(s, 1e-30 * reach * reach)
    u = (s / (reach * reach)) ** steepness
    gap = max(1.0 - u, 1e-30)
    value = height * math.exp(1.0 - 1.0 / gap)
    decay = steepness * u / (s * gap * gap)
    return value, -value * decay, value * decay * (decay - (steepness - 1.0 + 2.0 * steepness * u / gap) / s)


@kernel
def _squared_distance(space: Space, avoidance: AvoidancePotential, b: int, q: Floats, centre: Floats) -> float:
    """s to one element of obstacle b's fibre. Leaves Log α and its masked part in the scratch."""
    log, counted = avoidance.tangents[0], avoidance.tangents[1]
    difference(space, q, centre, log)
    s = 0.0
    for v in range(space.nv):
        if avoidance.wrapped[v]:
            log[v] = (log[v] + math.pi) % math.tau - math.pi
        counted[v] = avoidance.masks[b, v] * log[v]
        s += counted[v] * counted[v]
    return s


@kernel
def _differentiate(space: Space, tangents: Floats) -> None:
    """Write ∂(s/2) by g and by g₀ to the scratch, after `_squared_distance`."""
    for v in range(space.nv):
        tangents[2, v], tangents[3, v] = 0.0, 0.0
    pull_back_difference(space, tangents[0], tangents[1], tangents[2], tangents[3])


@kernel
def _squared_distance_to_fibre(space: Space, avoidance: AvoidancePotential, b: int, q: Floats) -> float:
    """As `_squared_distance`, to the nearest element: by gradient descent from the nearest sample."""
    if len(avoidance.vertical) == 0:
        return _squared_distance(space, avoidance, b, q, avoidance.centres[b, 0])
    least = math.inf
    for sample in range(avoidance.centres.shape[1]):
        s = _squared_distance(space, avoidance, b, q, avoidance.centres[b, sample])
        if s < least:
            least = s
            for i in range(space.nq):
                avoidance.centre[i] = avoidance.centres[b, sample, i]
    for _ in range(MOST_DESCENT_STEPS):
        s = _squared_distance(space, avoidance, b, q, avoidance.centre)
        _differentiate(space, avoidance.tangents)
        if (
            _descent_step(avoidance.vertical, avoidance.tangents[3], 1.0 / (1.0 + s / 6.0), avoidance.tangents[2])
            < 1e-26
        ):
            break
        integrate(space, avoidance.centre, avoidance.tangents[2], avoidance.centre)
    return s


@inline
def _descent_step(vertical: Floats, slope: Floats, rate: float, out: Floats) -> float:
    """out = -rate × the vertical part of `slope`. Returns that part's squared length."""
    for v in range(len(out)):
        out[v] = 0.0
    total = 0.0
    for k in range(len(vertical)):
        along = 0.0
        for v in range(len(out)):
            along += vertical[k, v] * slope[v]
        for v in range(len(out)):
            out[v] -= rate * along * vertical[k, v]
        total += along * along
    return total


@kernel
def _distances(space: Space, avoidance: AvoidancePotential, q: Floats, out: Floats) -> None:
    for i in range(len(q)):
        for b in range(len(avoidance.shapes)):
            out[i, b] = math.sqrt(_squared_distance_to_fibre(space, avoidance, b, q[i]))


@inline
def is_within_reach(space: Space, avoidance: AvoidancePotential, q: Floats) -> bool:
    """Whether q is within the reach D of any obstacle."""
    felt = False
    for b in range(len(avoidance.shapes)):
        felt |= _squared_distance_to_fibre(space, avoidance, b, q) < avoidance.shapes[b, 2] ** 2
    return felt


@kernel
def add_avoidance(
    space: Space, avoidance: AvoidancePotential, q: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    """Add V and its derivatives to these outputs (see `action`). `hessian` may be empty; it takes the space as flat."""
    slope = avoidance.tangents[2]
    for i in range(len(q)):
        for b in range(len(avoidance.shapes)):
            s = _squared_distance_to_fibre(space, avoidance, b, q[i])
            f, first, second = profile(s, avoidance.shapes[b, 0], avoidance.shapes[b, 1], avoidance.shapes[b, 2])
            if f == 0.0:
                continue
            _differentiate(space, avoidance.tangents)
            value[i] += f
            for v in range(space.nv):
                gradient[i, v] += 2.0 * first * slope[v]
            if len(hessian) > 0:
                _add_curvature(avoidance.masks[b], avoidance.vertical, slope, first, second, hessian[i])


@inline
def _add_curvature(mask: Floats, vertical: Floats, slope: Floats, first: float, second: float, out: Floats) -> None:
    for v in range(len(mask)):
        for u in range(len(mask)):
            across = mask[v] if u == v else 0.0
            for k in range(len(vertical)):
                across -= vertical[k, v] * vertical[k, u]
            out[v, u] += 2.0 * first * across + 4.0 * second * slope[v] * slope[u]
