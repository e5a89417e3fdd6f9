"""The joints' torques as a cost, at states (q, v, a) of a group: see `reduction.states`.

    L = ½ Σ k (|τ| - aim)₊² + the same of the torques at rest + ½ w_τ |τ|² + ½ w_K vᵀ M(q) v

The sums run over all R coordinates of the robot, since a joint that is locked bears its load too. Derivatives are
differences of Newton-Euler's recursion, and the Hessian is Gauss-Newton's.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, kernel
from ep_planner.geometry.product import Factor, Space, integrate, make_space
from ep_planner.geometry.vectors import dot
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.model.masses import Masses, placed_torques
from ep_planner.robot.kinematics import Tree
from ep_planner.robot.newton_euler import TWIST, place_joints
from ep_planner.robot.spatial import momentum_of, spatial_in

LEAST_AIM = 0.96  # of a limit, above which the optimiser is charged for torque
FIRMNESS = 1.0  # twice the action that it costs to be at a limit throughout
STEP = 1e-6  # of each coordinate of a state, in a difference


class EnergyWeights(NamedTuple):
    """w_τ and w_K of the energy objective."""

    torque: float = 0.0
    kinetic: float = 0.0


@by_reference
class TorqueCost(NamedTuple):
    tree: Tree
    space: Space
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
_NO_TREE = Tree(_NO_INTS, _NO_INTS, np.zeros((0, 0, 0)), _NO_INTS, _NO_INTS, np.zeros(0), np.zeros((0, 0), np.int64))
NO_TORQUE_COST = TorqueCost(
    _NO_TREE,
    make_space([Factor.LINE]),
    _NO_MASSES,
    np.zeros(0),
    np.zeros(0),
    0.0,
    0.0,
    _NO_INTS,
    np.zeros((0, 0)),
    np.zeros(0),
)


def torque_cost(model: TorqueModel, ends: Floats, energy: EnergyWeights) -> TorqueCost:
    """For a motion through these configurations. It aims no lower than midway from their load to a limit."""
    shares = np.maximum((1 + np.abs(model.torques(ends)).max(axis=0) / model.limits) / 2, LEAST_AIM)
    stiffness, space = FIRMNESS / ((1 - shares) * model.limits) ** 2, model.group.space
    scratch = np.zeros((3 * space.nv + 1, len(model.limits) + 1)), np.zeros(space.nq + 2 * space.nv)
    weights = float(energy.torque), float(energy.kinetic)
    return TorqueCost(
        model.tree, space, model.masses, shares * model.limits, stiffness, *weights, model.own_rows, *scratch
    )


@kernel
def can_hold(tree: Tree, cost: TorqueCost, q: Floats) -> bool:
    """Whether the torques at rest are within their aims."""
    masses, torques = cost.masses, cost.table[-1]
    place_joints(tree, q, masses.work)
    placed_torques(tree, masses, masses.tangents[0], masses.tangents[0], torques)
    held = True
    for r in range(len(cost.aims)):
        held &= abs(torques[r]) <= cost.aims[r]
    return held


@kernel
def _measure(tree: Tree, cost: TorqueCost, moving: bool, out: Floats) -> None:
    """Write the torques and then the kinetic energy, at the rates of `cost.state` or at rest."""
    masses, rest = cost.masses, cost.masses.tangents[0]
    v, a = cost.state[-2 * len(rest) : -len(rest)], cost.state[-len(rest) :]
    placed_torques(tree, masses, v if moving else rest, a if moving else rest, out)
    for frame in range(len(tree.parents) if cost.kinetic_weight else 0):
        twist = spatial_in(masses.work, frame, TWIST)
        momentum = momentum_of(masses.inertias, frame, 0, twist)
        out[-1] += 0.5 * (dot(twist[0], momentum[0]) + dot(twist[1], momentum[1]))


@kernel
def _differentiate(tree: Tree, space: Space, cost: TorqueCost, q: Floats, moving: bool) -> None:
    """Fill the rows of `cost.table` from its last: those by q, and by the rates if `moving`."""
    nq, nv, table, state, masses = space.nq, space.nv, cost.table, cost.state, cost.masses
    for i in range(3 * nv - 1 if moving else nv - 1, -1, -1):  # q last, as that moves the tree
        if i >= nv:
            kept = state[nq - nv + i]
            state[nq - nv + i] += STEP
            _measure(tree, cost, moving, table[i])
            state[nq - nv + i] = kept
        else:
            for v in range(nv):
                masses.tangents[1, v] = STEP if v == i else 0.0
            integrate(space, q, masses.tangents[1], state[:nq])
            place_joints(tree, state[:nq], masses.work)
            _measure(tree, cost, moving, table[i])
        for r in range(table.shape[1]):
            table[i, r] = (table[i, r] - table[-1, r]) / STEP
    place_joints(tree, q, masses.work)


@kernel
def _add_slopes(cost: TorqueCost, moving: bool, gradient: Floats, hessian: Floats) -> None:
    table, nv = cost.table, len(cost.own_rows)
    size, weight = (3 * nv, cost.torque_weight) if moving else (nv, 0.0)
    for r in range(len(cost.aims)):
        excess = max(abs(table[-1, r]) - cost.aims[r], 0.0)
        slope = weight * table[-1, r] + math.copysign(cost.stiffness[r] * excess, table[-1, r])
        curvature = weight + (cost.stiffness[r] if excess else 0.0)
        for i in range(size if curvature else 0):
            gradient[i] += slope * table[i, r]
            share = curvature * table[i, r]
            for j in range(size):
                hessian[i, j] += share * table[j, r]
    if moving:
        for i in range(2 * nv):
            gradient[i] += cost.kinetic_weight * table[i, -1]
        for i in range(nv):
            for j in range(nv):  # M is the torques' derivative by a
                hessian[nv + i, nv + j] += cost.kinetic_weight * table[2 * nv + i, cost.own_rows[j]]


def add_torque_terms(
    cost: TorqueCost, phases: Floats, states: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    tree, space, here = cost.tree, cost.space, cost.table[-1]
    for s in range(len(states)):
        q = states[s, : space.nq]
        for i in range(len(cost.state)):
            cost.state[i] = states[s, i]
        place_joints(tree, q, cost.masses.work)
        for moving in (True, False):
            _measure(tree, cost, moving, here)
            total, weight = cost.kinetic_weight * here[-1], cost.torque_weight if moving else 0.0
            for r in range(len(cost.aims)):
                excess = max(abs(here[r]) - cost.aims[r], 0.0)
                total += 0.5 * (cost.stiffness[r] * excess * excess + weight * here[r] * here[r])
            value[s] += total
            if total and len(gradient):
                _differentiate(tree, space, cost, q, moving)
                _add_slopes(cost, moving, gradient[s], hessian[s])
