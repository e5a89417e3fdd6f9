"""The binary operations of a product space, over batches that broadcast."""

from enum import IntEnum

import numpy as np

from ep_planner._jit import Floats, kernel
from ep_planner.geometry import se3
from ep_planner.geometry.checks import batch_shape
from ep_planner.geometry.product import Space, add_twist, difference, integrate, pose_at, set_pose, twist_at


class Operation(IntEnum):
    INTEGRATE = 0  # a Exp(b)
    BETWEEN = 1  # a⁻¹ b
    DIFFERENCE = 2  # Log(a⁻¹ b)
    ADJOINT = 3  # Ad_a b
    JAC_RIGHT_INV = 4  # J_r⁻¹(a) b


def apply(space: Space, operation: Operation, a: Floats, b: Floats) -> Floats:
    """The operation on every pair of vectors. Their lengths are not checked."""
    shape = batch_shape(a, b)
    rows = [np.array(np.broadcast_to(x, (*shape, x.shape[-1])), float, order="C") for x in (a, b)]
    out = np.zeros((*shape, space.nq if operation <= Operation.BETWEEN else space.nv))
    _apply(space, int(operation), *(x.reshape(-1, x.shape[-1]) for x in (*rows, out)))
    return out


@kernel
def _between(space: Space, a: Floats, b: Floats, out: Floats) -> None:
    for i in space.line_q:
        out[i] = b[i] - a[i]
    for k in range(len(space.curved)):
        factor, iq = space.curved[k, 0], space.curved[k, 1]
        set_pose(factor, out, iq, se3.between(pose_at(factor, a, iq), pose_at(factor, b, iq)))


@kernel
def _map_tangent(space: Space, operation: int, a: Floats, b: Floats, out: Floats) -> None:
    for i in space.line_v:
        out[i] = b[i]
    for k in range(len(space.curved)):
        factor, iq, iv = space.curved[k, 0], space.curved[k, 1], space.curved[k, 2]
        twist = twist_at(factor, b, iv)
        if operation == Operation.ADJOINT:
            twist = se3.adjoint(pose_at(factor, a, iq), twist)
        else:
            twist = se3.jac_right_inv(twist_at(factor, a, iv), twist)
        add_twist(factor, out, iv, 1.0, twist)


@kernel
def _apply(space: Space, operation: int, a: Floats, b: Floats, out: Floats) -> None:
    for n in range(len(out)):
        if operation == Operation.INTEGRATE:
            integrate(space, a[n], b[n], out[n])
        elif operation == Operation.BETWEEN:
            _between(space, a[n], b[n], out[n])
        elif operation == Operation.DIFFERENCE:
            difference(space, a[n], b[n], out[n])
        else:
            _map_tangent(space, operation, a[n], b[n], out[n])
