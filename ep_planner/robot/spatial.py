"""Twists and wrenches as (linear, angular) tuples, each at the origin and along the axes of some frame."""

from ep_planner._jit import Floats, inline
from ep_planner.geometry.vectors import ZERO, Transform, Vector, add, add_scaled, cross, rotate, sub, unrotate
from ep_planner.robot.kinematics import BALL, SLIDE, TURN

Spatial = tuple[Vector, Vector]


@inline
def vector_in(blocks: Floats, frame: int, i: int) -> Vector:
    """Row i of a frame's block of an (F, rows, 3) array."""
    return blocks[frame, i, 0], blocks[frame, i, 1], blocks[frame, i, 2]


@inline
def put_vector(blocks: Floats, frame: int, i: int, a: Vector) -> None:
    blocks[frame, i, 0], blocks[frame, i, 1], blocks[frame, i, 2] = a


@inline
def spatial_in(blocks: Floats, frame: int, i: int) -> Spatial:
    """Rows i and i + 1."""
    return vector_in(blocks, frame, i), vector_in(blocks, frame, i + 1)


@inline
def put_spatial(blocks: Floats, frame: int, i: int, a: Spatial) -> None:
    put_vector(blocks, frame, i, a[0])
    put_vector(blocks, frame, i + 1, a[1])


@inline
def columns_in(blocks: Floats, frame: int, i: int) -> Transform:
    """Rows i to i + 3: a transform, or a rotational inertia and a first moment."""
    return spatial_in(blocks, frame, i) + spatial_in(blocks, frame, i + 2)


@inline
def plus(a: Spatial, b: Spatial) -> Spatial:
    return add(a[0], b[0]), add(a[1], b[1])


@inline
def twist_in_child(T_parent_child: Transform, twist: Spatial) -> Spatial:
    """Ad⁻¹ twist."""
    linear, angular = twist
    return unrotate(T_parent_child, add(linear, cross(angular, T_parent_child[3]))), unrotate(T_parent_child, angular)


@inline
def wrench_in_parent(T_parent_child: Transform, wrench: Spatial) -> Spatial:
    """The transpose of `twist_in_child`."""
    force = rotate(T_parent_child, wrench[0])
    return force, add(rotate(T_parent_child, wrench[1]), cross(T_parent_child[3], force))


@inline
def bracket(a: Spatial, b: Spatial) -> Spatial:
    """ad_a b."""
    return add(cross(a[1], b[0]), cross(a[0], b[1])), cross(a[1], b[1])


@inline
def carried(twist: Spatial, momentum: Spatial) -> Spatial:
    """-ad*_twist momentum: the rate at which a momentum changes if it is fixed in a frame of that twist."""
    return cross(twist[1], momentum[0]), add(cross(twist[1], momentum[1]), cross(twist[0], momentum[0]))


@inline
def momentum_of(blocks: Floats, frame: int, i: int, twist: Spatial) -> Spatial:
    """The inertia in the five rows from i, times the twist."""
    inertia, mass = columns_in(blocks, frame, i), blocks[frame, i + 4, 0]
    linear, angular = twist
    moment = sub(rotate(inertia, angular), cross(linear, inertia[3]))
    return add_scaled(cross(angular, inertia[3]), mass, linear), moment


@inline
def freedoms(motion: int) -> int:
    """How many velocities a frame of this motion has."""
    return 3 if motion == BALL else 2 if motion > BALL else 1 if motion >= TURN else 0


@inline
def joint_axis(motion: int, gearing: float, k: int) -> Spatial:
    """A frame's twist on its parent per unit of its k-th velocity."""
    if motion >= BALL:
        return ZERO, (1.0 if k == 0 else 0.0, 1.0 if k == 1 else 0.0, 1.0 if k == 2 else 0.0)
    return ((0.0, 0.0, gearing), ZERO) if motion == SLIDE else (ZERO, (0.0, 0.0, gearing))


@inline
def joint_twist(motion: int, gearing: float, rates: Floats, i: int) -> Spatial:
    """A frame's twist on its parent, from the velocities that start at rates[i]."""
    if motion == TURN:
        return ZERO, (0.0, 0.0, gearing * rates[i])
    if motion == SLIDE:
        return (0.0, 0.0, gearing * rates[i]), ZERO
    if motion >= BALL:
        return ZERO, (rates[i], rates[i + 1], rates[i + 2] if motion == BALL else 0.0)
    return ZERO, ZERO


@inline
def add_joint_force(motion: int, gearing: float, wrench: Spatial, forces: Floats, i: int) -> None:
    """The transpose of `joint_twist`, added to the forces that start at forces[i]."""
    if motion == TURN:
        forces[i] += gearing * wrench[1][2]
    elif motion == SLIDE:
        forces[i] += gearing * wrench[0][2]
    elif motion >= BALL:
        forces[i] += wrench[1][0]
        forces[i + 1] += wrench[1][1]
        if motion == BALL:
            forces[i + 2] += wrench[1][2]
