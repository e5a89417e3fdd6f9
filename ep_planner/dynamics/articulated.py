"""Solving with the mass matrix, in time linear in the number of joints, by articulated-body inertias.

Mimic joints close loops in the algebra, so a tree that has them takes the Cholesky factor of its matrix instead.
"""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, inline, kernel
from ep_planner.reduction import banded
from ep_planner.robot.kinematics import BALL, NONE, SLIDE, Tree
from ep_planner.robot.newton_euler import PLACEMENT, mass_matrix, place_joints, workspace
from ep_planner.robot.spatial import Spatial, columns_in, freedoms, momentum_of, twist_in_child, wrench_in_parent


class MassFactorisation(NamedTuple):
    """M + diag(extra) at one configuration, ready to solve with. Rows of six are linear, then angular."""

    extra: Floats  # (nv,)
    work: Floats  # of `newton_euler`
    bodies: Floats  # (F, 6, 6) articulated inertias
    gains: Floats  # (nv, 7) the wrench that a unit force on each coordinate passes on, then its mobility
    carried: Floats  # (F, 6)
    matrix: Floats  # (nv, nv) with mimic joints, else empty
    band: Floats
    padded: Floats  # a vector for the band


def make_factors(tree: Tree, nv: int) -> MassFactorisation:
    frames, driven = len(tree.parents), tree.v_index[tree.motions != NONE]
    dense = nv if len(set(driven.tolist())) < len(driven) else 0
    recursive = np.zeros((frames, 6, 6)), np.zeros((nv, 7)), np.zeros((frames, 6))
    whole = np.zeros((dense, dense)), banded.make_band(1, dense, 1), banded.make_vector(1, dense)
    return MassFactorisation(np.zeros(nv), workspace(tree), *recursive, *whole)


@inline
def _six(rows: Floats, i: int) -> Spatial:
    return (rows[i, 0], rows[i, 1], rows[i, 2]), (rows[i, 3], rows[i, 4], rows[i, 5])


@inline
def _put_six(rows: Floats, i: int, a: Spatial) -> None:
    rows[i, 0], rows[i, 1], rows[i, 2] = a[0]
    rows[i, 3], rows[i, 4], rows[i, 5] = a[1]


@inline
def _axis(motion: int, k: int) -> int:
    """Where a frame's k-th velocity lies in its twist."""
    return 3 + k if motion >= BALL else 2 if motion == SLIDE else 5


@kernel
def _release(body: Floats, axis: int, extra: float, gain: Floats) -> bool:
    """Project a free joint's axis out of an articulated-body inertia."""
    pivot = body[axis, axis] + extra
    for i in range(6):
        gain[i] = body[axis, i] / pivot
    for i in range(6):
        for j in range(6):
            body[i, j] -= pivot * gain[i] * gain[j]
    gain[6] = 1.0 / pivot
    return pivot > 0.0


@kernel
def _articulate(tree: Tree, inertias: Floats, factors: MassFactorisation) -> bool:
    bodies = factors.bodies
    for frame in range(len(bodies)):
        for k in range(6):
            unit = (1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)), (1.0 * (k == 3), 1.0 * (k == 4), 1.0 * (k == 5))
            _put_six(bodies[frame], k, momentum_of(inertias, frame, 0, unit))
    for frame in range(len(bodies) - 1, 0, -1):
        body, motion, T = bodies[frame], tree.motions[frame], columns_in(factors.work, frame, PLACEMENT)
        for k in range(freedoms(motion) - 1, -1, -1):
            i = tree.v_index[frame] + k
            if not _release(body, _axis(motion, k), factors.extra[i], factors.gains[i]):
                return False
        for _ in range(2):  # X I Xᵀ: the rows, then the columns
            for k in range(6):
                _put_six(body, k, wrench_in_parent(T, _six(body, k)))
            for i in range(6):
                for j in range(i):
                    body[i, j], body[j, i] = body[j, i], body[i, j]
        for i in range(6):
            for j in range(6):
                bodies[tree.parents[frame], i, j] += body[i, j]
    return True


@kernel
def factorise(tree: Tree, inertias: Floats, q: Floats, factors: MassFactorisation) -> bool:
    """False if the matrix is not positive definite."""
    place_joints(tree, q, factors.work)
    matrix, band = factors.matrix, factors.band
    if not len(matrix):
        return _articulate(tree, inertias, factors)
    mass_matrix(tree, inertias, factors.work, matrix)
    for i in range(len(matrix)):
        matrix[i, i] += factors.extra[i]
        for j in range(i + 1):
            band[0, j, 0, i] = matrix[i, j]
    return banded.factorise(band, 0, 1, len(matrix))


@kernel
def solve(tree: Tree, factors: MassFactorisation, x: Floats) -> None:
    """Replace a covector (nv,) by the inverse of the matrix times it."""
    if len(factors.matrix):
        for v in range(len(x)):
            factors.padded[0, v] = x[v]
        banded.solve(factors.band, len(x), factors.padded)
        for v in range(len(x)):
            x[v] = factors.padded[0, v]
        return
    carried, gains = factors.carried, factors.gains
    for frame in range(len(carried)):
        for j in range(6):
            carried[frame, j] = 0.0
    for frame in range(len(carried) - 1, 0, -1):  # the wrenches that the forces pass inwards
        for k in range(freedoms(tree.motions[frame]) - 1, -1, -1):
            i = tree.v_index[frame] + k
            x[i] -= carried[frame, _axis(tree.motions[frame], k)]
            for j in range(6):
                carried[frame, j] += x[i] * gains[i, j]
        force, moment = wrench_in_parent(columns_in(factors.work, frame, PLACEMENT), _six(carried, frame))
        for j in range(3):
            carried[tree.parents[frame], j] += force[j]
            carried[tree.parents[frame], 3 + j] += moment[j]
    for j in range(6):
        carried[0, j] = 0.0
    for frame in range(1, len(carried)):  # then the twists, outwards
        T = columns_in(factors.work, frame, PLACEMENT)
        _put_six(carried, frame, twist_in_child(T, _six(carried, tree.parents[frame])))
        for k in range(freedoms(tree.motions[frame])):
            i = tree.v_index[frame] + k
            x[i] *= gains[i, 6]
            for j in range(6):
                x[i] -= gains[i, j] * carried[frame, j]
            carried[frame, _axis(tree.motions[frame], k)] += x[i]


@kernel
def batch_solve(tree: Tree, inertias: Floats, q: Floats, factors: MassFactorisation, x: Floats) -> bool:
    """`solve` for each row of q (n, nq) and x (n, nv)."""
    for n in range(len(q)):
        if not factorise(tree, inertias, q[n], factors):
            return False
        solve(tree, factors, x[n])
    return True
