"""A request's start state and scaled limits, checked against the robot."""

from collections.abc import Mapping, Sequence

import numpy as np

from ep_planner._jit import Floats, brief
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry.product import Space
from ep_planner.planning.constraints.joints import range_error
from ep_planner.planning.request import STANDSTILL, START_TOLERANCE, Request
from ep_planner.robot.description import JointValues
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.model import joint_numbers


def scaled_limits(group: JointGroup, request: Request) -> Floats:
    """(3, nv) on velocity, acceleration and jerk."""
    for what, share in (("velocity", request.velocity_scale), ("acceleration", request.acceleration_scale)):
        if not 0 < share <= 1:
            raise InputError(f"the {what} scale is {share!r}: it must be above 0 and at most 1")
    limits = group.rate_limits.copy()
    if request.velocity_scale < 1 or request.acceleration_scale < 1:
        limits[:2] *= np.array([[request.velocity_scale], [request.acceleration_scale]], float)
    return limits


def range_with_start(group: JointGroup, q: Floats) -> Floats:
    """(2, nq) the hard limits, widened to hold a start that lies a little past them."""
    if group.holds(q):
        return group.hard
    if error := range_error(group, q, START_TOLERANCE, START_TOLERANCE, "start", ErrorCode.START_OUT_OF_LIMITS):
        raise error
    return np.array([np.minimum(group.hard[0], q), np.maximum(group.hard[1], q)])


def start_rates(group: JointGroup, request: Request, q: Floats, limits: Floats, span: Floats) -> Floats:
    """(2, nv) the velocity and acceleration at the start."""
    rates = np.zeros((2, group.space.nv))
    for order, values in enumerate((request.start_velocity, request.start_acceleration)):
        if values:
            rates[order] = _start_rate(group, ("velocity", "acceleration")[order], values, limits[order])
    if request.start_velocity:
        _require_room_to_brake(group, q, rates[0], limits[1], span)
    return rates


def _require_room_to_brake(
    group: JointGroup, q: Floats, velocity: Floats, most_acceleration: Floats, span: Floats
) -> None:
    excess, i, v = _worst_overrun(group.space, q, velocity, most_acceleration, span)
    if excess > 0:
        raise PlanningError(
            f"{group.joint_of_q[i]!r} starts at {q[i]:g} with a velocity of {velocity[v]:g}, "
            f"and would brake only {excess:.3g} past its position limit",
            ErrorCode.START_OUT_OF_LIMITS,
        )


@brief
def _worst_overrun(
    space: Space, q: Floats, velocity: Floats, most_acceleration: Floats, span: Floats
) -> tuple[float, int, int]:
    """The furthest that a joint would brake past its `span` (2, nq), and its place in q and in v."""
    worst = 0.0, 0, 0
    for line in range(len(space.line_q)):
        i, v = space.line_q[line], space.line_v[line]
        stop = q[i] + velocity[v] * abs(velocity[v]) / (2 * most_acceleration[v])
        excess = max(span[0, i] - stop, stop - span[1, i])
        if excess > worst[0]:
            worst = excess, i, v
    return worst


def _start_rate(group: JointGroup, rate: str, values: JointValues, limits: Floats) -> Floats:
    found = np.zeros(group.space.nv)
    for name in values.keys() & group.robot.limits.keys():
        numbers = joint_numbers(f"the start {rate} of {name!r}", values[name], group.robot.v_slice(name))
        if name in group.v_slices:
            found[group.v_slices[name]] = numbers
        elif rate == "velocity" and np.abs(numbers).max() > STANDSTILL:
            raise InputError(
                f"{name!r} moves at {values[name]} at the start but is not in the group: stop it, or plan for it too",
                ErrorCode.UNSUPPORTED,
            )
    sizes = np.copysign(group.magnitudes(found), found)
    worst = int((np.abs(sizes) / limits).argmax())
    if abs(sizes[worst]) > limits[worst]:
        raise PlanningError(
            f"the start {rate} of {group.joint_of_v[worst]!r} is {sizes[worst]:g}, past its limit of {limits[worst]:g}",
            ErrorCode.START_OUT_OF_LIMITS,
        )
    return found


def require_positions(needed: Sequence[str], positions: Mapping[str, object]) -> None:
    if missing := [name for name in needed if name not in positions]:
        missing = list(dict.fromkeys(missing))
        raise InputError(f"the start gives no position for {missing}: they move the arm or its collision geometry")
