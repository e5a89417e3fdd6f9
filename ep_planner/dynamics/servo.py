"""A sampled joint controller that drives a mechanism along a reference."""

from typing import Any, NamedTuple

from ep_planner._jit import Floats, kernel
from ep_planner.dynamics.articulated import factorise, solve
from ep_planner.dynamics.inputs import DONE, SINGULAR, Inputs, copy
from ep_planner.dynamics.mechanism import Mechanism
from ep_planner.dynamics.symplectic import Stepper, midpoint_step
from ep_planner.geometry.product import difference
from ep_planner.robot.newton_euler import joint_forces


class ServoData(NamedTuple):
    """The controller's model, gains and reference. The reference has a row for each tick."""

    inertias: Floats  # as it believes them to be
    q: Floats
    v: Floats
    a: Floats
    passive: Floats  # the force of springs and dissipation along the reference
    bandwidth: float
    stiffness: Floats  # (nv,)
    damping: Floats
    efforts: Floats  # (nv,) infinite where there is no limit


class Record(NamedTuple):
    """A row for each tick. The first of q is the start."""

    q: Floats
    error: Floats  # Log(reference⁻¹ q), along the axes of q
    torque: Floats  # as demanded


@kernel
def _command(plant: Mechanism, law: ServoData, n: int, inputs: Inputs, record: Record, stepper: Stepper) -> None:
    """The drive at tick n, for the velocity in `inputs`. The stepper's factors hold the joints' placements."""
    v, error, torque, wanted = inputs.v, record.error[n], record.torque[n], stepper.change
    difference(plant.space, record.q[n], law.q[n], error)
    for i in range(len(v)):
        wanted[i] = law.a[n, i] + law.bandwidth * (law.bandwidth * error[i] + 2.0 * (law.v[n, i] - v[i]))
    joint_forces(plant.tree, law.inertias, v, wanted, plant.gravity, stepper.factors.work, torque)
    for i in range(len(v)):
        torque[i] += law.stiffness[i] * error[i] + law.damping[i] * (law.v[n, i] - v[i]) - law.passive[n, i]
        inputs.drive[i], error[i] = min(max(torque[i], -law.efforts[i]), law.efforts[i]), -error[i]


@kernel
def follow(
    plant: Mechanism,
    law: ServoData,
    inputs: Inputs,
    callback: Any,
    h: float,
    p: Floats,
    record: Record,
    stepper: Stepper,
) -> int:
    """Fill the record, from the momentum p. The drive is held between ticks, which are h apart."""
    for n in range(len(record.q)):
        for i in range(len(p)):
            inputs.v[i], stepper.factors.extra[i] = p[i], 0.0
        if not factorise(plant.tree, plant.inertias, record.q[n], stepper.factors):
            return SINGULAR
        solve(plant.tree, stepper.factors, inputs.v)
        _command(plant, law, n, inputs, record, stepper)
        if n + 1 < len(record.q):
            inputs.step[0] = n
            copy(record.q[n], record.q[n + 1])
            status = midpoint_step(plant, inputs, callback, h, record.q[n + 1], p, stepper)
            if status != DONE:
                return status
    return DONE
