"""Potentials of advected parameters, summed into the one callback that the minimiser and the integrators take.

A term sees only its parameter in the body frame, α = g⁻¹ α₀. Its derivative by g is minus the momentum map of
∂V/∂α: for a vector, the diamond operator.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from ep_planner._jit import Floats, Ints, callback, inline, kernel, uncached_callback
from ep_planner.errors import InputError
from ep_planner.geometry import so3
from ep_planner.geometry.product import Space, add_twist, difference, integrate, pose_at, pull_back_difference
from ep_planner.geometry.vectors import add_scaled, cross, dot, row, scale
from ep_planner.reduction.action import potential_signature
from ep_planner.reduction.avoidance import AvoidancePotential, add_avoidance

LINEAR = -1  # in place of a function's index
NUDGE = 1e-6  # for the Hessian, by central differences of the gradient

_INTERPRETED = numba.config.DISABLE_JIT  # type: ignore[attr-defined]
_CUSTOM = types.float64(types.int64, types.float64[::1], types.float64[::1])


class PotentialTerms(NamedTuple):
    """The data of `compiled_potential`, with its scratch arrays: one thread uses it at a time."""

    space: Space
    avoidance: AvoidancePotential
    vectors: Floats  # (n, 7) α₀; 1 for a point or 0 for a direction; a linear term's coefficients
    carriers: Ints  # (n, 4) the factor that moves each vector, and its starts in q and v; its function, or LINEAR
    centres: Floats  # (m, nq) parameters in the group, whose functions are the first m
    custom: Any  # from `compile_functions`
    nudged: Floats  # (nq,) scratch
    scratch: Floats  # (5, max(nv, 3))


def compiled_potential(terms: PotentialTerms) -> Any:
    """The potential whose data is `PotentialTerms`. It leaves out the Hessian if that array is empty."""
    if _INTERPRETED:
        return _potential
    if not _compiled:
        _compiled.append(callback(potential_signature(numba.typeof(terms)), _potential))
    return _compiled[0]


_compiled: list[Any] = []  # every PotentialTerms has the same type, which is easiest read off the first


def compile_functions(functions: tuple[Callable[..., Any], ...]) -> Any:
    """Users' functions α -> (V, ∂V/∂α), as one callback (index, α, slope) -> V.

    Its type is fixed, so that nothing else compiles again. These functions alone are not cached on disk.
    """
    return _compile_chain(functions) if functions else _no_functions()


@cache
def _no_functions() -> Any:
    return callback(_CUSTOM, _end_of_chain)


def _end_of_chain(index: int, alpha: Floats, slope: Floats) -> float:
    return np.nan


@lru_cache(maxsize=64)
def _compile_chain(functions: tuple[Callable[..., Any], ...]) -> Any:
    jit: Any = numba.njit(error_model="numpy")
    chain: Any = _end_of_chain
    try:
        for index, function in enumerate(functions):
            chain = _link(index, jit(getattr(function, "py_func", function)), jit(chain))
        return chain if _INTERPRETED else uncached_callback(_CUSTOM, chain)
    except (numba.core.errors.NumbaError, TypeError) as error:
        raise InputError(f"numba cannot compile the potential's function: {error}") from error


def _link(position: int, function: Any, earlier: Any) -> Callable[[int, Floats, Floats], float]:
    def link(index: int, alpha: Floats, slope: Floats) -> float:
        if index != position:
            return earlier(index, alpha, slope)
        try:
            value, derivative = function(alpha)
        except Exception:  # it cannot cross the callback, and would otherwise read as V = 0
            slope[:] = np.nan
            return np.nan
        for i in range(len(slope)):
            slope[i] = derivative[i] if len(derivative) == len(slope) else np.nan
        return value

    return link


@inline
def _add_vector_terms(terms: PotentialTerms, q: Floats, gradient: Floats) -> float:
    total = 0.0
    for n in range(len(terms.vectors)):
        factor, function = terms.carriers[n, 0], terms.carriers[n, 3]
        position, quat = pose_at(factor, q, terms.carriers[n, 1])
        is_point = terms.vectors[n, 3]
        alpha = so3.turn(so3.conjugate(quat), add_scaled(row(terms.vectors, n), -is_point, position))
        if function == LINEAR:
            slope = so3.vector_at(terms.vectors[n], 4)
            total += dot(slope, alpha)
        else:
            so3.set_vector(terms.scratch[0], 0, alpha)
            total += terms.custom(function, terms.scratch[0][:3], terms.scratch[1][:3])
            slope = row(terms.scratch, 1)
        diamond = scale(is_point, slope), cross(alpha, slope)
        add_twist(factor, gradient, terms.carriers[n, 2], -1.0, diamond)
    return total


@kernel
def _add_group_terms(terms: PotentialTerms, q: Floats, gradient: Floats) -> float:
    space, total = terms.space, 0.0
    log, slope = terms.scratch[0][: space.nv], terms.scratch[1][: space.nv]
    for m in range(len(terms.centres)):
        difference(space, q, terms.centres[m], log)
        total += terms.custom(m, log, slope)
        pull_back_difference(space, log, slope, gradient, terms.scratch[2])
    return total


@kernel
def _add_hessian(terms: PotentialTerms, q: Floats, hessian: Floats) -> None:
    nv, nudge, gradient = terms.space.nv, terms.scratch[3], terms.scratch[4]
    for v in range(nv):
        for size in (-NUDGE, NUDGE):
            for u in range(nv):
                nudge[u], gradient[u] = size if u == v else 0.0, 0.0
            integrate(terms.space, q, nudge, terms.nudged)
            _add_vector_terms(terms, terms.nudged, gradient)
            _add_group_terms(terms, terms.nudged, gradient)
            for u in range(nv):
                hessian[u, v] += 0.25 * gradient[u] / size
                hessian[v, u] += 0.25 * gradient[u] / size


def _potential(
    terms: PotentialTerms, phases: Floats, q: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    if len(terms.avoidance.shapes) > 0:
        add_avoidance(terms.space, terms.avoidance, q, value, gradient, hessian)
    if len(terms.vectors) + len(terms.centres) > 0:
        for i in range(len(q)):
            value[i] += _add_vector_terms(terms, q[i], gradient[i])
            if len(terms.centres) > 0:
                value[i] += _add_group_terms(terms, q[i], gradient[i])
            if len(hessian) > 0:
                _add_hessian(terms, q[i], hessian[i])
