"""Between the coordinates of SO(2), SO(3), SE(2) or SE(3) and their matrices, in batches."""

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import InputError
from ep_planner.geometry.checks import UNIT_TOLERANCE, rotation_matrices
from ep_planner.geometry.product import Factor

# The dimension that each group acts in, and the size of its matrices.
_DIMENSIONS = {Factor.SO2: (2, 2), Factor.SO3: (3, 3), Factor.SE2: (2, 3), Factor.SE3: (3, 4)}


def to_matrix(factor: Factor, q: Floats) -> Floats:
    n, size = _DIMENSIONS[factor]
    matrix = np.tile(np.eye(size), (*q.shape[:-1], 1, 1))
    if size > n:
        matrix[..., :n, n] = q[..., :n]
    if n == 2:
        matrix[..., :2, 0], matrix[..., :2, 1] = q[..., -2:], q[..., [-1, -2]] * [-1.0, 1.0]
    else:
        hat = np.cross(np.eye(3), q[..., None, -4:-1])
        matrix[..., :3, :3] += 2.0 * (q[..., -1, None, None] * hat + hat @ hat)
    return matrix


def from_matrix(factor: Factor, matrix: Floats) -> Floats:
    from scipy.spatial.transform import Rotation  # slow to import, and the planner does not need it

    n, size = _DIMENSIONS[factor]
    if matrix.shape[-2:] != (size, size):
        raise InputError(f"a matrix of {factor.name} is {size}×{size}, not of shape {matrix.shape}")
    rotation = rotation_matrices(matrix[..., :n, :n])
    if n == 2:
        turn = rotation[..., 0] / np.linalg.norm(rotation[..., 0], axis=-1, keepdims=True)
    else:
        turn = Rotation.from_matrix(rotation.reshape(-1, 3, 3)).as_quat().reshape(*matrix.shape[:-2], 4)
    if size == n:
        return turn
    if np.abs(matrix[..., n, :] - np.eye(size)[n]).max(initial=0.0) > UNIT_TOLERANCE:
        raise InputError(f"the matrix is no rigid motion: its last row is not {np.eye(size)[n]}")
    return np.concatenate([matrix[..., :n, n], turn], axis=-1)
