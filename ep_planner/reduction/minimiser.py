"""The one minimiser of the reduced action (see `action`), for the arm and for the paper's examples alike.

Damped Gauss-Newton on the group, with a banded Cholesky factor and a backtracking search. At its fixed point the
discrete Euler-Poincaré equation holds at every step: it is a variational integrator, solved for all steps at once.

    grid = make_grid(np.linspace(0, 1, steps + 1), degree=1)
    action = Action(space, grid, metric, np.array([1 / T]), T, untimed())
    descent = Descent(action, potential, data, guess)
    progress = descent.run(Settings(iterations=300, tolerance=1e-14))  # then read descent.points
"""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, inline, kernel
from ep_planner.geometry.product import integrate
from ep_planner.reduction.action import (
    Action,
    Curve,
    Field,
    Model,
    build_model,
    clear,
    is_timed,
    make_curve,
    make_field,
    make_model,
    motion_action,
)
from ep_planner.reduction.banded import factorise, solve
from ep_planner.reduction.kinetic import add_stiffness
from ep_planner.reduction.rates import update_multipliers
from ep_planner.reduction.spline import sample_positions

SUFFICIENT_DECREASE = 0.05  # share of the slope that a step must realise
BACKTRACK = 0.5
SHORTEST_FRACTION = 1e-6
MOST_DAMPING = 1e12
LONGEST_LOG_DURATION_STEP = 0.3
BARRIER_DECAY = 0.3
BARRIER_PATIENCE = 60.0  # the barrier shrinks once a step gains less than this many times μ


class Status(IntEnum):
    RUNNING = 0  # the iterations ran out
    CONVERGED = 1
    STALLED = 2  # no step lowers the action, or it is not finite


class Settings(NamedTuple):
    iterations: int
    tolerance: float  # converged when a Newton step promises, or a timed step gains, less action than this
    longest_step: float = 0.5  # of any coordinate in one iteration, which keeps a curve from jumping obstacles
    last_barrier: float = 0.0  # μ at convergence, for a timed action


class Progress(NamedTuple):
    status: int
    iterations: int
    action: float
    potential: float  # its share of the action
    duration: float  # s
    barrier: float  # μ
    damping: float


class Descent:
    """A minimisation from `guess` (points, nq), which can be run in batches. `potential` is described in `action`."""

    def __init__(
        self, action: Action, potential: Any, data: Any, guess: Floats, duration: float = 1.0, barrier: float = 0.0
    ) -> None:
        self.action, self.potential, self.data = action, potential, data
        self.points = np.array(guess, float, order="C")
        self.progress = Progress(int(Status.RUNNING), 0, math.inf, math.inf, float(duration), float(barrier), 0.0)
        self._curves = make_curve(action, self.points), make_curve(action, self.points.copy())
        self._field = make_field(action.space, len(action.grid.samples.phases))
        self._model = make_model(action, len(guess))
        self._step = np.zeros(len(guess) * action.space.nv)

    def run(self, settings: Settings) -> Progress:
        work = *self._curves, self._field, self._model, self._step
        self.progress = _descend(self.action, self.potential, self.data, *work, settings, self.progress)
        return self.progress


@kernel
def _newton_step(action: Action, model: Model, slope_t: float, curvature_t: float, step: Floats) -> tuple[float, float]:
    """Write the model's minimiser to `step`. Returns its part in log T and the slope along it; NaN if there is none."""
    nv = action.space.nv
    first, last = action.grid.degree * nv, len(step) - action.grid.degree * nv
    if not factorise(model.hessian, first, last, nv):
        return 0.0, math.nan
    response = model.coupling
    for i in range(first, last):
        step[i] = -model.gradient.flat[i]
    pull, stiffening = solve(model.hessian, first, last, step, response)
    step_t = -(slope_t + pull) / (curvature_t - stiffening)
    slope = slope_t * step_t
    for i in range(first, last):
        step[i] -= step_t * response[i]
        slope += model.gradient.flat[i] * step[i]
    return step_t, slope


@inline
def _first_fraction(step: Floats, step_t: float, longest_step: float) -> float:
    size = max(1.0, abs(step_t) / LONGEST_LOG_DURATION_STEP)
    for i in range(len(step)):
        size = max(size, abs(step[i]) / longest_step)
    return 1.0 / size


@kernel
def _retract(action: Action, points: Floats, step: Floats, fraction: float, tangent: Floats, out: Floats) -> None:
    nv = action.space.nv
    for i in range(action.grid.degree, len(points) - action.grid.degree):
        for v in range(nv):
            tangent[v] = fraction * step[i * nv + v]
        integrate(action.space, points[i], tangent, out[i])


@kernel
def _potential_action(action: Action, potential: Any, data: Any, curve: Curve, field: Field, tangent: Floats) -> float:
    samples = action.grid.samples
    sample_positions(action.space, samples, curve.points, curve.steps, tangent, field.q)
    clear(field.value)
    clear(field.gradient)
    clear(field.hessian)
    potential(data, samples.phases, field.q, field.value, field.gradient, field.hessian)
    total = 0.0
    for s in range(len(field.value)):
        total += samples.weights[s] * field.value[s]
    return action.potential_weight * total


@kernel
def _descend(
    action: Action,
    potential: Any,
    data: Any,
    curve: Curve,
    trial: Curve,
    field: Field,
    model: Model,
    step: Floats,
    settings: Settings,
    progress: Progress,
) -> Progress:
    duration, barrier, damping = progress.duration, progress.barrier, progress.damping
    motion = motion_action(action, curve, duration, barrier, model.tangent)
    energy = _potential_action(action, potential, data, curve, field, model.tangent)
    if progress.iterations == 0:
        add_stiffness(action.grid, action.metric, action.kinetic_weights, model.stiffness)
        if is_timed(action):
            update_multipliers(barrier, 1.0, curve.slacks, curve.slacks, model.multipliers)
    status, done = Status.RUNNING, 0
    while status == Status.RUNNING and done < settings.iterations:
        done += 1
        slope_t, curvature_t = build_model(action, curve, field, duration, barrier, damping, model)
        step_t, slope = _newton_step(action, model, slope_t, curvature_t, step)
        if not slope <= 0.0:
            damping = 4.0 * damping + 1.0
            status = Status.RUNNING if damping < MOST_DAMPING else Status.STALLED
            continue
        settled = barrier <= settings.last_barrier
        if settled and -0.5 * slope * (1.0 + damping) < settings.tolerance:
            status = Status.CONVERGED
            break

        energy_slope = 0.0
        for i in range(len(step)):
            energy_slope += model.force.flat[i] * step[i]
        before = motion + energy
        fraction, accepted = _first_fraction(step, step_t, settings.longest_step), False
        while not accepted and fraction > SHORTEST_FRACTION:
            _retract(action, curve.points, step, fraction, model.tangent, trial.points)
            new_duration = duration * math.sqrt(1.0 + 2.0 * fraction * step_t)  # accelerations are linear in T²
            new_motion = motion_action(action, trial, new_duration, barrier, model.tangent)
            wanted = before + SUFFICIENT_DECREASE * fraction * slope
            if not is_timed(action) or new_motion + max(energy + fraction * energy_slope, 0.0) <= wanted:
                new_energy = _potential_action(action, potential, data, trial, field, model.tangent)
                accepted = new_motion + new_energy <= wanted
            if not accepted:
                fraction *= BACKTRACK
        if not accepted:
            status = Status.STALLED
            break

        for i in range(curve.points.size):
            curve.points.flat[i] = trial.points.flat[i]
        motion, energy, duration = new_motion, new_energy, new_duration
        damping = 0.25 * damping if fraction > 0.4 else damping
        if is_timed(action):
            update_multipliers(barrier, fraction, curve.slacks, trial.slacks, model.multipliers)
            gain = before - motion - energy
            if settled and gain < settings.tolerance:
                status = Status.CONVERGED
            elif not settled and gain < BARRIER_PATIENCE * barrier:
                barrier = max(BARRIER_DECAY * barrier, settings.last_barrier)
                motion = motion_action(action, curve, duration, barrier, model.tangent)
    return Progress(status.value, progress.iterations + done, motion + energy, energy, duration, barrier, damping)
