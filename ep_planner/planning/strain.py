"""The joints' torques as a cost for the minimiser, at states (q, v, a) of a group: see `reduction.states`.

    L = ½ Σ k (|τ| - aim)₊² + the same of the torques at rest + ½ w_τ |τ|² + ½ w_K vᵀ M(q) v

The sums run over all R coordinates of the robot, since a joint that is locked bears its load too. Derivatives are
differences of Newton-Euler's recursion, and the Hessian is Gauss-Newton's.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, brief, inner
from ep_planner.geometry.product import Space, integrate
from ep_planner.geometry.vectors import dot
from ep_planner.robot.inertias import GRAVITY
from ep_planner.robot.kinematics import Tree
from ep_planner.robot.newton_euler import TWIST, WRENCH, joint_forces, place_joints
from ep_planner.robot.spatial import add_joint_force, momentum_of, spatial_in

STEP = 1e-6  # of each coordinate of a state, in a difference


class Masses(NamedTuple):
    """What turns a group's tree into the whole robot's torques."""

    inertias: Floats
    motions: Ints  # of the frames, were none locked
    rows: Ints  # (F,) where each frame's torques start
    work: Floats
    tangents: Floats  # (2, nv): zeros, and scratch


class Strain(NamedTuple):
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
NO_STRAIN = Strain(_NO_MASSES, np.zeros(0), np.zeros(0), 0.0, 0.0, _NO_INTS, np.zeros((0, 0)), np.zeros(0))


@inner
def placed_torques(tree: Tree, masses: Masses, v: Floats, a: Floats, out: Floats) -> None:
    """Write every joint's torque to `out`, where `place_joints` last put the tree."""
    joint_forces(tree, masses.inertias, v, a, GRAVITY, masses.work, masses.tangents[1])
    for i in range(len(out)):
        out[i] = 0.0
    for frame in range(1, len(tree.parents)):
        wrench = spatial_in(masses.work, frame, WRENCH)
        add_joint_force(masses.motions[frame], tree.gearing[frame], wrench, out, masses.rows[frame])


@brief
def batch_torques(tree: Tree, masses: Masses, q: Floats, v: Floats, a: Floats, out: Floats) -> None:
    for n in range(len(q)):
        place_joints(tree, q[n], masses.work)
        placed_torques(tree, masses, v[n], a[n], out[n])


@inner
def can_hold(tree: Tree, strain: Strain, q: Floats) -> bool:
    """Whether the torques at rest are within their aims."""
    masses, torques = strain.masses, strain.table[-1]
    place_joints(tree, q, masses.work)
    placed_torques(tree, masses, masses.tangents[0], masses.tangents[0], torques)
    held = True
    for r in range(len(strain.aims)):
        held &= abs(torques[r]) <= strain.aims[r]
    return held


@inner
def _measure(tree: Tree, strain: Strain, moving: bool, out: Floats) -> None:
    """Write the torques and then the kinetic energy, at the rates of `strain.state` or at rest."""
    masses, rest = strain.masses, strain.masses.tangents[0]
    v, a = strain.state[-2 * len(rest) : -len(rest)], strain.state[-len(rest) :]
    placed_torques(tree, masses, v if moving else rest, a if moving else rest, out)
    for frame in range(len(tree.parents) if strain.kinetic_weight else 0):
        twist = spatial_in(masses.work, frame, TWIST)
        momentum = momentum_of(masses.inertias, frame, 0, twist)
        out[-1] += 0.5 * (dot(twist[0], momentum[0]) + dot(twist[1], momentum[1]))


@inner
def _differentiate(tree: Tree, space: Space, strain: Strain, q: Floats, moving: bool) -> None:
    """Fill the rows of `strain.table` from its last: those by q, and by the rates if `moving`."""
    nq, nv, table, state, masses = space.nq, space.nv, strain.table, strain.state, strain.masses
    for i in range(3 * nv - 1 if moving else nv - 1, -1, -1):  # q last, as that moves the tree
        if i >= nv:
            kept = state[nq - nv + i]
            state[nq - nv + i] += STEP
            _measure(tree, strain, moving, table[i])
            state[nq - nv + i] = kept
        else:
            for v in range(nv):
                masses.tangents[1, v] = STEP if v == i else 0.0
            integrate(space, q, masses.tangents[1], state[:nq])
            place_joints(tree, state[:nq], masses.work)
            _measure(tree, strain, moving, table[i])
        for r in range(table.shape[1]):
            table[i, r] = (table[i, r] - table[-1, r]) / STEP
    place_joints(tree, q, masses.work)


@inner
def _add_slopes(strain: Strain, moving: bool, gradient: Floats, hessian: Floats) -> None:
    table, nv = strain.table, len(strain.own_rows)
    size, weight = (3 * nv, strain.torque_weight) if moving else (nv, 0.0)
    for r in range(len(strain.aims)):
        excess = max(abs(table[-1, r]) - strain.aims[r], 0.0)
        slope = weight * table[-1, r] + math.copysign(strain.stiffness[r] * excess, table[-1, r])
        curvature = weight + (strain.stiffness[r] if excess else 0.0)
        for i in range(size if curvature else 0):
            gradient[i] += slope * table[i, r]
            share = curvature * table[i, r]
            for j in range(size):
                hessian[i, j] += share * table[j, r]
    if moving:
        for i in range(2 * nv):
            gradient[i] += strain.kinetic_weight * table[i, -1]
        for i in range(nv):
            for j in range(nv):  # M is the torques' derivative by a
                hessian[nv + i, nv + j] += strain.kinetic_weight * table[2 * nv + i, strain.own_rows[j]]


@inner
def add_strain(
    tree: Tree, space: Space, strain: Strain, states: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    here = strain.table[-1]
    for s in range(len(states)):
        q = states[s, : space.nq]
        for i in range(len(strain.state)):
            strain.state[i] = states[s, i]
        place_joints(tree, q, strain.masses.work)
        for moving in (True, False):
            _measure(tree, strain, moving, here)
            cost, weight = strain.kinetic_weight * here[-1], strain.torque_weight if moving else 0.0
            for r in range(len(strain.aims)):
                excess = max(abs(here[r]) - strain.aims[r], 0.0)
                cost += 0.5 * (strain.stiffness[r] * excess * excess + weight * here[r] * here[r])
            value[s] += cost
            if cost and len(gradient):
                _differentiate(tree, space, strain, q, moving)
                _add_slopes(strain, moving, gradient[s], hessian[s])
