"""Vectors and rigid transforms as tuples, which kernels keep in registers.

A `Transform` named `T_a_b` maps coordinates in frame b into frame a. It holds the three columns of its rotation,
then its translation. Stored in an array, it is a (4, 3) block with those rows.
"""

from ep_planner._jit import Floats, inline, simd

Vector = tuple[float, float, float]
Transform = tuple[Vector, Vector, Vector, Vector]

ZERO: Vector = (0.0, 0.0, 0.0)
IDENTITY: Transform = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0), ZERO)


@inline
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def sub(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scale(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inline
def add_scaled(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def norm(a: Vector) -> float:
    length: float = simd.sqrt(dot(a, a))
    return length


@inline
def choose(mask: simd.Mask, yes: Vector, no: Vector) -> Vector:
    return simd.where(mask, yes[0], no[0]), simd.where(mask, yes[1], no[1]), simd.where(mask, yes[2], no[2])


@inline
def rotate(T_a_b: Transform, v_b: Vector) -> Vector:
    return add_scaled(add_scaled(scale(v_b[0], T_a_b[0]), v_b[1], T_a_b[1]), v_b[2], T_a_b[2])


@inline
def unrotate(T_a_b: Transform, v_a: Vector) -> Vector:
    return dot(T_a_b[0], v_a), dot(T_a_b[1], v_a), dot(T_a_b[2], v_a)


@inline
def apply(T_a_b: Transform, p_b: Vector) -> Vector:
    return add_scaled(add_scaled(add_scaled(T_a_b[3], p_b[0], T_a_b[0]), p_b[1], T_a_b[1]), p_b[2], T_a_b[2])


@inline
def unapply(T_a_b: Transform, p_a: Vector) -> Vector:
    return unrotate(T_a_b, sub(p_a, T_a_b[3]))


@inline
def compose(T_a_b: Transform, T_b_c: Transform) -> Transform:
    """T_a_c."""
    return rotate(T_a_b, T_b_c[0]), rotate(T_a_b, T_b_c[1]), rotate(T_a_b, T_b_c[2]), apply(T_a_b, T_b_c[3])


@inline
def relative(T_a_b: Transform, T_a_c: Transform) -> Transform:
    """T_b_c."""
    return unrotate(T_a_b, T_a_c[0]), unrotate(T_a_b, T_a_c[1]), unrotate(T_a_b, T_a_c[2]), unapply(T_a_b, T_a_c[3])


@inline
def row(vectors: Floats, i: int) -> Vector:
    """The first three numbers of row i."""
    return vectors[i, 0], vectors[i, 1], vectors[i, 2]


@inline
def set_row(vectors: Floats, i: int, a: Vector) -> None:
    vectors[i, 0], vectors[i, 1], vectors[i, 2] = a


@inline
def transform_at(transforms: Floats, i: int) -> Transform:
    """Entry i of an (n, 4, 3) array."""
    block = transforms[i]
    return row(block, 0), row(block, 1), row(block, 2), row(block, 3)
