"""A model as kernels read it, and the derivatives of its Lagrangian and of its dissipation function.

    L = vᵀ M(q) v / 2 - V,    V = the weights' potential + Σ k x² / 2,    R = Σ (a + b x²) v² / 2 + c v⁴ / 4

Here x = Log(q⁻¹ rest). A derivative by q is along q Exp(δ), as velocities are.
"""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, kernel
from ep_planner.geometry.product import Space, difference, pull_back_difference
from ep_planner.geometry.vectors import ZERO, Vector, dot, sub, unrotate
from ep_planner.robot.kinematics import Tree
from ep_planner.robot.newton_euler import PLACEMENT, TWIST, WRENCH, place_joints
from ep_planner.robot.spatial import (
    add_joint_force,
    carried,
    columns_in,
    joint_twist,
    momentum_of,
    plus,
    put_spatial,
    put_vector,
    spatial_in,
    twist_in_child,
    vector_in,
    wrench_in_parent,
)

# Rows of a frame's block of `LagrangianTerms.work`, besides those of `newton_euler`.
_GRAVITY, _LEVEL, MOMENTUM, _ROWS = 6, 7, 10, 12


class Mechanism(NamedTuple):
    tree: Tree
    inertias: Floats
    gravity: Vector
    space: Space
    rest: Floats  # (nq,)
    joints: Floats  # (4, nv) k, a, b and c


class LagrangianTerms(NamedTuple):
    """What `rigid_terms` and `joint_terms` find. All but `work` are (nv,)."""

    work: Floats
    momentum: Floats  # ∂L/∂v
    rigid: Floats  # ∂L/∂q without the springs
    elastic: Floats  # the springs' part of ∂L/∂q
    friction: Floats  # ∂R/∂v
    damping: Floats  # ∂²R/∂v²
    stretch: Floats  # x
    spare: Floats


def make_terms(mechanism: Mechanism) -> LagrangianTerms:
    return LagrangianTerms(np.zeros((len(mechanism.inertias), _ROWS, 3)), *np.zeros((7, mechanism.space.nv)))


@kernel
def rigid_terms(mechanism: Mechanism, q: Floats, v: Floats, terms: LagrangianTerms) -> float:
    """Fill `momentum` and `rigid`, and return the weights' potential.

    Each frame's MOMENTUM and WRENCH rows are left holding the same two as whole covectors of SE(3).
    """
    tree, inertias, work, potential = mechanism.tree, mechanism.inertias, terms.work, 0.0
    place_joints(tree, q, work)
    put_spatial(work, 0, TWIST, (ZERO, ZERO))
    put_spatial(work, 0, _GRAVITY, (mechanism.gravity, ZERO))
    for frame in range(1, len(work)):
        parent, T = tree.parents[frame], columns_in(work, frame, PLACEMENT)
        own = joint_twist(tree.motions[frame], tree.gearing[frame], v, tree.v_index[frame])
        twist, above = plus(twist_in_child(T, spatial_in(work, parent, TWIST)), own), vector_in(work, parent, _GRAVITY)
        gravity, level = unrotate(T, above), work[parent, _LEVEL, 0] - dot(above, T[3])
        potential += inertias[frame, 4, 0] * level - dot(gravity, vector_in(inertias, frame, 3))
        work[frame, _LEVEL, 0] = level
        put_vector(work, frame, _GRAVITY, gravity)
        put_spatial(work, frame, TWIST, twist)
        put_spatial(work, frame, MOMENTUM, momentum_of(inertias, frame, 0, twist))
        put_spatial(work, frame, WRENCH, momentum_of(inertias, frame, 0, (gravity, ZERO)))
    for i in range(len(v)):
        terms.momentum[i] = terms.rigid[i] = 0.0
    for frame in range(len(work) - 1, 0, -1):
        parent, motion, gearing, i = tree.parents[frame], tree.motions[frame], tree.gearing[frame], tree.v_index[frame]
        T = columns_in(work, frame, PLACEMENT)
        momentum, weight = spatial_in(work, frame, MOMENTUM), spatial_in(work, frame, WRENCH)
        if parent:
            put_spatial(work, parent, MOMENTUM, plus(spatial_in(work, parent, MOMENTUM), wrench_in_parent(T, momentum)))
            put_spatial(work, parent, WRENCH, plus(spatial_in(work, parent, WRENCH), wrench_in_parent(T, weight)))
        swept = carried(twist_in_child(T, spatial_in(work, parent, TWIST)), momentum)
        wrench = sub(weight[0], swept[0]), sub(weight[1], swept[1])
        put_spatial(work, frame, WRENCH, wrench)
        add_joint_force(motion, gearing, momentum, terms.momentum, i)
        add_joint_force(motion, gearing, wrench, terms.rigid, i)
    return potential


@kernel
def joint_terms(mechanism: Mechanism, q: Floats, v: Floats, terms: LagrangianTerms) -> float:
    """Fill `stretch`, `elastic`, `friction` and `damping`, and return the springs' potential."""
    joints, x, potential = mechanism.joints, terms.stretch, 0.0
    difference(mechanism.space, q, mechanism.rest, x)
    tension = terms.friction  # until it is needed
    for i in range(len(v)):
        tension[i], terms.elastic[i], terms.spare[i] = -joints[0, i] * x[i], 0.0, 0.0
        potential -= 0.5 * tension[i] * x[i]
    if potential > 0.0:
        pull_back_difference(mechanism.space, x, tension, terms.elastic, terms.spare)
    for i in range(len(v)):
        linear, cubic = joints[1, i] + joints[2, i] * x[i] * x[i], joints[3, i] * v[i] * v[i]
        terms.friction[i], terms.damping[i] = (linear + cubic) * v[i], linear + 3.0 * cubic
    return potential


@kernel
def batch_terms(
    mechanism: Mechanism,
    q: Floats,
    v: Floats,
    terms: LagrangianTerms,
    momenta: Floats,
    passive: Floats,
    potentials: Floats,
) -> None:
    """For each row of q and v: M v, the force of springs and dissipation, and V."""
    for n in range(len(q)):
        potentials[n] = rigid_terms(mechanism, q[n], v[n], terms) + joint_terms(mechanism, q[n], v[n], terms)
        for i in range(v.shape[1]):
            momenta[n, i], passive[n, i] = terms.momentum[i], terms.elastic[i] - terms.friction[i]
