"""Inverse dynamics and the mass matrix of a tree, whole or a group's, over the arrays of `robot.inertias`.

`work` comes from `workspace`. Call `place_joints` once for a configuration, then the others as often as needed.
A mimic joint's force, times its gearing, falls on its leader.
"""

import numpy as np

from ep_planner._jit import Floats, inline, kernel
from ep_planner.geometry.vectors import ZERO, Transform, Vector, add, add_scaled, dot, rotate, scale
from ep_planner.robot.kinematics import Tree, joint_transform
from ep_planner.robot.spatial import (
    add_joint_force,
    bracket,
    carried,
    columns_in,
    freedoms,
    joint_axis,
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

# Rows of a frame's block of `work`, all in that frame. `mass_matrix` keeps the subtree's inertia in place of the rest.
PLACEMENT, TWIST, ACCELERATION, WRENCH, _ROWS = 0, 4, 6, 8, 10
_COMPOSITE = 4


def workspace(tree: Tree) -> Floats:
    return np.zeros((len(tree.parents), _ROWS, 3))


@kernel
def place_joints(tree: Tree, q: Floats, work: Floats) -> None:
    """Write each T_parent_frame to `work`."""
    for frame in range(1, len(tree.parents)):
        T = joint_transform(tree, frame, q)
        put_spatial(work, frame, PLACEMENT, (T[0], T[1]))
        put_spatial(work, frame, PLACEMENT + 2, (T[2], T[3]))


@kernel
def joint_forces(
    tree: Tree, inertias: Floats, v: Floats, a: Floats, gravity: Vector, work: Floats, out: Floats
) -> None:
    """out (nv,) = M a + C(v) v + the force that holds against `gravity`, by recursive Newton-Euler.

    It leaves in `work` each frame's twist, its acceleration less gravity, and the wrench that its parent exerts on it.
    """
    put_spatial(work, 0, TWIST, (ZERO, ZERO))
    put_spatial(work, 0, ACCELERATION, (scale(-1.0, gravity), ZERO))
    put_spatial(work, 0, WRENCH, (ZERO, ZERO))
    for frame in range(1, len(tree.parents)):
        parent, motion, gearing, i = tree.parents[frame], tree.motions[frame], tree.gearing[frame], tree.v_index[frame]
        T, own = columns_in(work, frame, PLACEMENT), joint_twist(motion, gearing, v, i)
        twist = plus(twist_in_child(T, spatial_in(work, parent, TWIST)), own)
        acceleration = plus(twist_in_child(T, spatial_in(work, parent, ACCELERATION)), bracket(twist, own))
        acceleration = plus(acceleration, joint_twist(motion, gearing, a, i))
        gyroscopic = carried(twist, momentum_of(inertias, frame, 0, twist))
        put_spatial(work, frame, TWIST, twist)
        put_spatial(work, frame, ACCELERATION, acceleration)
        put_spatial(work, frame, WRENCH, plus(momentum_of(inertias, frame, 0, acceleration), gyroscopic))
    for i in range(len(out)):
        out[i] = 0.0
    for frame in range(len(tree.parents) - 1, 0, -1):
        parent, wrench = tree.parents[frame], spatial_in(work, frame, WRENCH)
        add_joint_force(tree.motions[frame], tree.gearing[frame], wrench, out, tree.v_index[frame])
        passed = wrench_in_parent(columns_in(work, frame, PLACEMENT), wrench)
        put_spatial(work, parent, WRENCH, plus(spatial_in(work, parent, WRENCH), passed))


@inline
def _add_to_parent(work: Floats, frame: int, parent: int, T: Transform) -> None:
    """Add a frame's composite inertia to its parent's: R I Rᵀ + 2 (p·u) 1 - p uᵀ - u pᵀ, where u = R h + m p / 2."""
    inertia, mass, p = columns_in(work, frame, _COMPOSITE), work[frame, _COMPOSITE + 4, 0], T[3]
    u = add_scaled(rotate(T, inertia[3]), 0.5 * mass, p)
    for k in range(3):
        column = rotate(T, rotate(inertia, (T[0][k], T[1][k], T[2][k])))
        column = add_scaled(add_scaled(column, -u[k], p), -p[k], u)
        put_vector(work, parent, _COMPOSITE + k, add(vector_in(work, parent, _COMPOSITE + k), column))
        work[parent, _COMPOSITE + k, k] += 2.0 * dot(p, u)
        work[parent, _COMPOSITE + 3, k] += u[k] + 0.5 * mass * p[k]
    work[parent, _COMPOSITE + 4, 0] += mass


@kernel
def mass_matrix(tree: Tree, inertias: Floats, work: Floats, out: Floats) -> None:
    """out (nv, nv) = M, by composite rigid bodies."""
    for frame in range(len(tree.parents)):
        for k in range(5):
            put_vector(work, frame, _COMPOSITE + k, vector_in(inertias, frame, k))
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = 0.0
    for frame in range(len(tree.parents) - 1, 0, -1):
        for k in range(freedoms(tree.motions[frame])):
            wrench = momentum_of(work, frame, _COMPOSITE, joint_axis(tree.motions[frame], tree.gearing[frame], k))
            above, share, row = frame, 0.5, out[tree.v_index[frame] + k]  # the transpose adds the other half
            while above:
                halved = scale(share, wrench[0]), scale(share, wrench[1])
                add_joint_force(tree.motions[above], tree.gearing[above], halved, row, tree.v_index[above])
                wrench = wrench_in_parent(columns_in(work, above, PLACEMENT), wrench)
                above, share = tree.parents[above], 1.0
        _add_to_parent(work, frame, tree.parents[frame], columns_in(work, frame, PLACEMENT))
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = out[j, i] = out[i, j] + out[j, i]


@kernel
def batch_forces(
    tree: Tree, inertias: Floats, q: Floats, v: Floats, a: Floats, gravity: Vector, work: Floats, out: Floats
) -> None:
    """`joint_forces` for each row of q (n, nq), v and a (n, nv)."""
    for n in range(len(q)):
        place_joints(tree, q[n], work)
        joint_forces(tree, inertias, v[n], a[n], gravity, work, out[n])


@kernel
def batch_matrices(tree: Tree, inertias: Floats, q: Floats, work: Floats, out: Floats) -> None:
    """`mass_matrix` for each row of q (n, nq), into out (n, nv, nv)."""
    for n in range(len(q)):
        place_joints(tree, q[n], work)
        mass_matrix(tree, inertias, work, out[n])
