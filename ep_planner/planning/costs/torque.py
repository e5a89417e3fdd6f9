"""The joints' torques as a cost for the minimiser, at states (q, v, a) of a group: see `reduction.states`.

    L = ½ Σ k (|τ| - aim)₊² + the same of the torques at rest + ½ w_τ |τ|² + ½ w_K vᵀ M(q) v

The sums run over all R coordinates of the robot, since a joint that is locked bears its load too. Derivatives are
differences of Newton-Euler's recursion, and the Hessian is Gauss-Newton's.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, inner
from ep_planner.geometry.product import Space, integrate
from ep_planner.geometry.vectors import dot
from ep_planner.planning.model.masses import Masses, placed_torques
from ep_planner.robot.kinematics import Tree
from ep_planner.robot.newton_euler import TWIST, place_joints
from ep_planner.robot.spatial import momentum_of, spatial_in

STEP = 1e-6  # of each coordinate of a state, in a difference


class TorqueCost(NamedTuple):
    masses: Masses
    aims: Floats  # (R,) in N m or N; no rows if there is no such cost
    stiffness: Floats  # (R,) k
    torque_weight: float
    kinetic_weight: float
    own_rows: Ints  # (nv,) where the group's coordinates lie among the R
    table: Floats  # (3 nv + 1, R + 1) scratch: the derivatives of the torques and the kinetic energy, then those
    state: Floats  # (nq + 2 nv,) scratch


_NO_INTS = np.zeros(0, np.int64)
_NO_MASSES = Masses(np.zeros((0, 0, 0)), _NO_INTS, _NO_INTS, np.zeros((0, 0, 0)), np.zeros((0, 0)))
NO_TORQUE_COST = TorqueCost(_NO_MASSES, np.zeros(0), np.zeros(0), 0.0, 0.0, _NO_INTS, np.zeros((0, 0)), np.zeros(0))


@inner
def can_hold(tree: Tree, torque_cost: TorqueCost, q: Floats) -> bool:
    """Whether the torques at rest are within their aims."""
    masses, torques = torque_cost.masses, torque_cost.table[-1]
    place_joints(tree, q, masses.work)
    placed_torques(tree, masses, masses.tangents[0], masses.tangents[0], torques)
    held = True
    for r in range(len(torque_cost.aims)):
        held &= abs(torques[r]) <= torque_cost.aims[r]
    return held


@inner
def _measure(tree: Tree, torque_cost: TorqueCost, moving: bool, out: Floats) -> None:
    """Write the torques and then the kinetic energy, at the rates of `torque_cost.state` or at rest."""
    masses, rest = torque_cost.masses, torque_cost.masses.tangents[0]
    v, a = torque_cost.state[-2 * len(rest) : -len(rest)], torque_cost.state[-len(rest) :]
    placed_torques(tree, masses, v if moving else rest, a if moving else rest, out)
    for frame in range(len(tree.parents) if torque_cost.kinetic_weight else 0):
        twist = spatial_in(masses.work, frame, TWIST)
        momentum = momentum_of(masses.inertias, frame, 0, twist)
        out[-1] += 0.5 * (dot(twist[0], momentum[0]) + dot(twist[1], momentum[1]))


@inner
def _differentiate(tree: Tree, space: Space, torque_cost: TorqueCost, q: Floats, moving: bool) -> None:
    """Fill the rows of `torque_cost.table` from its last: those by q, and by the rates if `moving`."""
    nq, nv, table, state, masses = space.nq, space.nv, torque_cost.table, torque_cost.state, torque_cost.masses
    for i in range(3 * nv - 1 if moving else nv - 1, -1, -1):  # q last, as that moves the tree
        if i >= nv:
            kept = state[nq - nv + i]
            state[nq - nv + i] += STEP
            _measure(tree, torque_cost, moving, table[i])
            state[nq - nv + i] = kept
        else:
            for v in range(nv):
                masses.tangents[1, v] = STEP if v == i else 0.0
            integrate(space, q, masses.tangents[1], state[:nq])
            place_joints(tree, state[:nq], masses.work)
            _measure(tree, torque_cost, moving, table[i])
        for r in range(table.shape[1]):
            table[i, r] = (table[i, r] - table[-1, r]) / STEP
    place_joints(tree, q, masses.work)


@inner
def _add_slopes(torque_cost: TorqueCost, moving: bool, gradient: Floats, hessian: Floats) -> None:
    table, nv = torque_cost.table, len(torque_cost.own_rows)
    size, weight = (3 * nv, torque_cost.torque_weight) if moving else (nv, 0.0)
    for r in range(len(torque_cost.aims)):
        excess = max(abs(table[-1, r]) - torque_cost.aims[r], 0.0)
        slope = weight * table[-1, r] + math.copysign(torque_cost.stiffness[r] * excess, table[-1, r])
        curvature = weight + (torque_cost.stiffness[r] if excess else 0.0)
        for i in range(size if curvature else 0):
            gradient[i] += slope * table[i, r]
            share = curvature * table[i, r]
            for j in range(size):
                hessian[i, j] += share * table[j, r]
    if moving:
        for i in range(2 * nv):
            gradient[i] += torque_cost.kinetic_weight * table[i, -1]
        for i in range(nv):
            for j in range(nv):  # M is the torques' derivative by a
                hessian[nv + i, nv + j] += torque_cost.kinetic_weight * table[2 * nv + i, torque_cost.own_rows[j]]


@inner
def add_torque_terms(
    tree: Tree, space: Space, torque_cost: TorqueCost, states: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    here = torque_cost.table[-1]
    for s in range(len(states)):
        q = states[s, : space.nq]
        for i in range(len(torque_cost.state)):
            torque_cost.state[i] = states[s, i]
        place_joints(tree, q, torque_cost.masses.work)
        for moving in (True, False):
            _measure(tree, torque_cost, moving, here)
            cost, weight = torque_cost.kinetic_weight * here[-1], torque_cost.torque_weight if moving else 0.0
            for r in range(len(torque_cost.aims)):
                excess = max(abs(here[r]) - torque_cost.aims[r], 0.0)
                cost += 0.5 * (torque_cost.stiffness[r] * excess * excess + weight * here[r] * here[r])
            value[s] += cost
            if cost and len(gradient):
                _differentiate(tree, space, torque_cost, q, moving)
                _add_slopes(torque_cost, moving, gradient[s], hessian[s])
