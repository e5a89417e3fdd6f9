"""A model's external inputs during a step (drive, control and noise), as the integrators read them."""

from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, kernel

DONE, SINGULAR, DIVERGED, INTERRUPTED = range(4)
"""How a step ended."""

DRIVEN, DISSIPATED, NOISY = range(3)
"""The columns of the work done in a step."""


class Inputs(NamedTuple):
    """If `live`, an integrator writes the first five fields, calls the Python callback, and reads the others."""

    step: Ints  # (1,)
    time: Floats  # (1,)
    q: Floats
    v: Floats
    p: Floats
    drive: Floats  # F
    coupling: Floats  # u_j ∂Hʲ/∂q
    velocity_offset: Floats  # u_j ∂Hʲ/∂p
    noise: Floats  # (steps, nv) each step's random impulse, over the step's length
    answered: Ints  # (1,) set by a call that ran to its end
    live: bool


def make_inputs(nq: int, noise: Floats, live: bool) -> Inputs:
    step, answered = np.zeros((2, 1), np.int64)
    v, p, drive, coupling, velocity_offset = np.zeros((5, noise.shape[1]))
    return Inputs(step, np.zeros(1), np.zeros(nq), v, p, drive, coupling, velocity_offset, noise, answered, live)


@kernel
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def begin_step(inputs: Inputs, step: int, q: Floats, tangents: Floats) -> None:
    """Start the next row of a run's configurations, and of its velocities or momenta, from this one."""
    inputs.step[0] = step
    copy(q[step], q[step + 1])
    copy(tangents[step], tangents[step + 1])


@kernel
def update_inputs(inputs: Inputs, callback: Any, time: float) -> int:
    """Have the callback fill in the inputs for the state that they hold, unless that state has diverged."""
    if not inputs.live:
        return DONE
    for i in range(len(inputs.v)):
        if not abs(inputs.v[i]) + abs(inputs.p[i]) < 1e30:
            return DIVERGED
    inputs.time[0], inputs.answered[0] = time, 0
    callback()
    return DONE if inputs.answered[0] else INTERRUPTED
