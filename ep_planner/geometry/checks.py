"""Turn a user's numbers into arrays that kernels can trust, or say what is wrong with them."""

import math
import numbers

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import InputError

UNIT_TOLERANCE = 1e-4  # of a quaternion's length, or a rotation matrix's columns: five printed digits pass


def finite(value: ArrayLike, name: str) -> Floats:
    """A new float64 array."""
    try:
        array = np.array(value, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a number that is not finite")
    return array


def vectors(value: ArrayLike, size: int, name: str) -> Floats:
    """A new array of shape (..., size). A bare number is a vector of one."""
    array = np.atleast_1d(finite(value, name))
    if array.shape[-1] != size:
        raise InputError(f"{name} must have {size} numbers along its last axis, but has shape {array.shape}")
    return array


def single(array: Floats, name: str) -> Floats:
    """`array`, unless it is a batch."""
    if array.ndim != 1:
        raise InputError(f"{name} must be one value, not a batch of shape {array.shape[:-1]}")
    return array


def batch_shape(*arrays: Floats) -> tuple[int, ...]:
    """The leading axes that batches of vectors broadcast to."""
    shapes = [array.shape[:-1] for array in arrays]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"batches of shapes {' and '.join(map(str, shapes))} do not broadcast") from None


def positive(value: float, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0.0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive, finite number, not {value!r}")
    return float(value)


def count(value: int, name: str, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def inertia_matrix(inertia: ArrayLike | None, nv: int) -> Floats:
    """A symmetric positive-definite (nv, nv) matrix, from itself, its diagonal, one number, or None for 1."""
    matrix = finite(1.0 if inertia is None else inertia, "the inertia")
    if matrix.shape in ((), (nv,)):
        matrix = matrix * np.eye(nv)
    if matrix.shape != (nv, nv):
        raise InputError(f"the inertia must be a number, {nv} numbers or a {nv}×{nv} matrix, not {matrix.shape}")
    if np.abs(matrix - matrix.T).max() > 1e-9 * np.abs(matrix).max():
        raise InputError("the inertia is not symmetric")
    eigenvalues = np.linalg.eigvalsh(matrix)
    if eigenvalues[0] <= 1e-14 * eigenvalues[-1]:
        raise InputError(f"the inertia is not positive definite: its least eigenvalue is {eigenvalues[0]:.3g}")
    return 0.5 * (matrix + matrix.T)


def rotation_matrices(matrices: Floats) -> Floats:
    """`matrices` (..., n, n), if all are rotations."""
    skew = np.abs(matrices @ matrices.swapaxes(-1, -2) - np.eye(matrices.shape[-1])).max(initial=0.0)
    if skew > UNIT_TOLERANCE:
        raise InputError(f"the matrix is no rotation: R Rᵀ differs from the identity by {skew:.3g}")
    if (np.linalg.det(matrices) < 0.0).any():
        raise InputError("the matrix is no rotation: it is a reflection")
    return matrices
