"""Inverse dynamics and mass matrices for a user's arrays: checked, and in batches that broadcast."""

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.collision.shapes import QUATERNION_TOLERANCE
from ep_planner.errors import InputError
from ep_planner.geometry import checks
from ep_planner.geometry.vectors import Vector
from ep_planner.robot.kinematics import BALL, NONE, POINT, Tree
from ep_planner.robot.newton_euler import batch_forces, batch_matrices, workspace


class TreeForces:
    """A tree with its inertias. The last axis of an argument holds nq or nv numbers."""

    def __init__(self, tree: Tree, inertias: Floats, gravity: Vector) -> None:
        self.tree, self.inertias, self.gravity = tree, inertias, gravity
        moving, motions = tree.motions != NONE, tree.motions
        self.nq = int((tree.q_index + np.where(motions >= BALL, 4, 1))[moving].max(initial=0))
        self.nv = int((tree.v_index + 1 + 2 * (motions == BALL) + (motions == POINT))[moving].max(initial=0))
        self._quaternions = tree.q_index[motions >= BALL].tolist()

    def points(self, q: ArrayLike, name: str = "q") -> Floats:
        """A checked copy, with its quaternions normalised."""
        points = checks.vectors(q, self.nq, name)
        for start in self._quaternions:
            length = np.linalg.norm(points[..., start : start + 4], axis=-1, keepdims=True)
            if (np.abs(length - 1.0) > QUATERNION_TOLERANCE).any():
                raise InputError(f"{name}[{start}:{start + 4}] is no unit quaternion: give one, as x, y, z, w")
            points[..., start : start + 4] /= length
        return points

    def rows(self, q: ArrayLike, **tangents: ArrayLike) -> tuple[tuple[int, ...], list[Floats]]:
        """The batch shape that the arguments broadcast to, and each as contiguous rows."""
        arrays = [self.points(q), *(checks.vectors(value, self.nv, name) for name, value in tangents.items())]
        shape = checks.batch_shape(*arrays)
        full = [x if x.shape[:-1] == shape else np.broadcast_to(x, (*shape, x.shape[-1])).copy() for x in arrays]
        return shape, [x.reshape(int(np.prod(shape)), x.shape[-1]) for x in full]

    def mass_matrix(self, q: ArrayLike) -> Floats:
        shape, (points,) = self.rows(q)
        out = np.empty((len(points), self.nv, self.nv))
        batch_matrices(self.tree, self.inertias, points, workspace(self.tree), out)
        return out.reshape(*shape, self.nv, self.nv)

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Floats:
        shape, (points, velocities, accelerations) = self.rows(q, v=v, a=a)
        out, work = np.empty_like(velocities), workspace(self.tree)
        batch_forces(self.tree, self.inertias, points, velocities, accelerations, self.gravity, work, out)
        return out.reshape(*shape, self.nv)
