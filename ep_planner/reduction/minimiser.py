"""The one minimiser of the reduced action (see `action`), for the arm and for the paper's examples alike.

Damped Gauss-Newton on the group, with a banded Cholesky factor and a backtracking search. At its fixed point the
discrete Euler-Poincaré equation holds at every step: it is a variational integrator, solved for all steps at once.

    grid = make_grid(np.linspace(0, 1, steps + 1), degree=1)
    action = Action(space, grid, metric, np.array([1 / T]), T, untimed())
    descent = Descent(action, potential, data, guess)
    progress = descent.run(Settings(iterations=300, tolerance=1e-14))  # then read descent.points
"""

import math
import threading
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, brief, by_reference, inline, kernel, simd
from ep_planner._jit.arrays import clear, copy
from ep_planner.geometry.product import integrate
from ep_planner.reduction.action import (
    Action,
    Curve,
    Field,
    QuadraticModel,
    build_model,
    is_timed,
    make_curve,
    make_field,
    make_model,
    motion_action,
)
from ep_planner.reduction.banded import factorise, make_vector, merge_blocks, solve_lower, solve_upper
from ep_planner.reduction.kinetic import take_stiffness
from ep_planner.reduction.rates import update_multipliers
from ep_planner.reduction.rigid_motion import RigidBodies, longest_vector
from ep_planner.reduction.spline import sample_positions
from ep_planner.reduction.states import NO_STATES, States, state_action

SUFFICIENT_DECREASE = 0.05  # share of the slope that a step must realise
BACKTRACK = 0.5
FULL_ENOUGH = 0.4  # a step cut to less than this fraction calls for more damping
SHORTEST_FRACTION = 1e-6
MOST_DAMPING = 1e12
LONGEST_LOG_DURATION_STEP = 0.3
BARRIER_DECAY = 0.3
BARRIER_PATIENCE = 60.0  # the barrier shrinks once a step gains less than this many times μ
LEAST_PACE = 0.75  # at which the root of a potential must near that of `Settings.lodged`, in those for each iteration
MOST_KEPT_POINTS = 100  # of a descent whose arrays are kept for the next
SOFTENING = 0.7  # the potential stiffens as μ to the minus this, so that early steps slide past obstacles


class Status(IntEnum):
    RUNNING = 0  # the iterations ran out
    CONVERGED = 1
    STALLED = 2  # no step lowers the action, or it is not finite
    LODGED = 3  # the potential falls too slowly: see `Settings`


_RUNNING = int(Status.RUNNING)


class Settings(NamedTuple):
    iterations: int
    tolerance: float  # converged when a Newton step promises, or a timed step gains, less action than this
    longest_step: float = 0.5  # of any coordinate in one iteration, which keeps a curve from jumping obstacles
    last_barrier: float = 0.0  # μ at convergence, for a timed action
    patience: int = 0  # iterations, within which the potential must fall to `lodged`
    lodged: float = math.inf


class Progress(NamedTuple):
    status: int
    iterations: int
    action: float
    potential: float  # its share of the action
    duration: float  # s
    barrier: float  # μ
    damping: float


@by_reference
class Work(NamedTuple):
    curve: Curve  # a run swaps it with the trial at each step, and leaves its last points here
    trial: Curve
    field: Field  # at the curve, or at the trial during a search
    model: QuadraticModel
    step: Floats  # (points, width)
    states: States


_Arrays = tuple[Curve, Curve, Field, QuadraticModel, Floats]  # the fields of `Work`, but for its states


class Place(NamedTuple):
    """The action's two parts at a curve, and the scalars that they were taken at."""

    motion: float
    energy: float
    duration: float
    barrier: float


class Descent:
    """A minimisation from `guess` (points, nq), which can be run in batches.

    `potential` and its `data` are described in `action`, and `state_cost` and its `state_data` in `states`.
    """

    def __init__(
        self,
        action: Action,
        potential: Any,
        data: Any,
        guess: Floats,
        duration: float = 1.0,
        barrier: float = 0.0,
        states: States = NO_STATES,
        state_cost: Any = None,
        state_data: Any = None,
    ) -> None:
        self._state_cost, self._state_data = state_cost, state_data
        self.action, self.potential, self.data = action, potential, data
        self.progress = Progress(_RUNNING, 0, math.inf, math.inf, float(duration), float(barrier), 0.0)
        sizes = len(guess), len(action.grid.samples.phases), action.space.nq, action.space.nv, action.grid.degree
        self._spares = _spare_arrays(threading.get_ident(), sizes) if len(guess) <= MOST_KEPT_POINTS else []
        self._work = Work(*(self._spares.pop() if self._spares else _make_arrays(*sizes)), states)
        _begin(self._work, np.array(guess, float, order="C"))

    def __del__(self) -> None:
        """Its arrays serve the next descent of the same sizes: making them takes as long as an iteration."""
        if "_work" in vars(self) and not self._spares:
            self._spares.append(self._work[:-1])

    @property
    def points(self) -> Floats:
        """A copy of the present control points."""
        return self._work.curve.points.copy()

    def pin_end(self, points: Floats) -> None:
        """Go on from these points, with a free end fixed where they have it."""
        self.action = self.action._replace(free_end=False)
        self._work.curve.points[:] = self._work.trial.points[:] = points
        self._work.step[:] = 0.0

    def run(self, settings: Settings) -> Progress:
        costs = self.potential, self.data, self._state_cost, self._state_data
        self.progress = descend(self.action, *costs, self._work, settings, self.progress)
        return self.progress


@lru_cache(maxsize=32)
def _spare_arrays(thread: int, sizes: tuple[int, ...]) -> list[_Arrays]:
    return []


def _make_arrays(points: int, samples: int, nq: int, nv: int, degree: int) -> _Arrays:
    curves = make_curve(points, nq, nv, degree), make_curve(points, nq, nv, degree)
    return *curves, make_field(samples, nq, nv), make_model(points, nv, degree), make_vector(points, nv)


@inline
def _begin_curve(curve: Curve, guess: Floats) -> None:
    copy(guess, curve.points)
    clear(curve.steps)
    for derived in (curve.rates, curve.momenta, curve.ratios, curve.slacks):
        clear(derived)


@brief
def _begin(work: Work, guess: Floats) -> None:
    """Leave nothing of an earlier descent in what the next does not overwrite."""
    _begin_curve(work.curve, guess)
    _begin_curve(work.trial, guess)
    for array in (work.step, work.model.covectors):
        clear(array)
    clear(work.model.hessian)
    clear(work.model.multipliers)
    clear(work.model.tangent)


@kernel
def _tie_end(action: Action, model: QuadraticModel) -> None:
    """Fold the terms of the last `degree` control points into the first of them."""
    nv, count = action.space.nv, len(model.gradient)
    for point in range(count - 1, count - action.grid.degree, -1):
        merge_blocks(model.hessian, nv, point)
        for v in range(nv):
            model.gradient[point - 1, v] += model.gradient[point, v]
            model.coupling[point - 1, v] += model.coupling[point, v]


@inline
def _dot(a: Floats, b: Floats) -> float:
    terms = simd.double(0.0)
    for i in range(len(a)):
        for v in range(0, a.shape[1], simd.LANES):
            terms += simd.load(a, i, v) * simd.load(b, i, v)
    return simd.total(terms)


@kernel
def _newton_step(
    action: Action, model: QuadraticModel, slope_t: float, curvature_t: float, step: Floats
) -> tuple[float, float]:
    """Write the model's minimiser to `step`. Returns its part in log T and the slope along it; NaN if there is none."""
    nv, first, last = action.space.nv, action.grid.degree, len(step) - action.grid.degree
    if action.free_end:
        _tie_end(action, model)
        last += 1
    if not factorise(model.hessian, first, last, nv):
        return 0.0, math.nan
    free, response = step[first:last], model.coupling[first:last]
    copy(model.gradient[first:last], free)
    solve_lower(model.hessian, first, last, nv, step)
    solve_lower(model.hessian, first, last, nv, model.coupling)
    slope_t, curvature_t = slope_t - _dot(free, response), curvature_t - _dot(response, response)  # Schur's complement
    step_t = 0.0 if action.timing.held else -slope_t / curvature_t
    slope = slope_t * step_t - _dot(free, free)
    for i in range(free.size):
        free.flat[i] = -free.flat[i] - step_t * response.flat[i]
    solve_upper(model.hessian, first, last, nv, step)
    for i in range(last, len(step) if action.free_end else last):
        copy(step[last - 1], step[i])
    return step_t, slope


@inline
def _first_fraction(rigid: RigidBodies | None, step: Floats, step_t: float, longest_step: float) -> float:
    sizes = simd.double(0.0)
    if rigid is not None:
        sizes = simd.double(longest_vector(rigid, step))
    for i in range(len(step)):
        for v in range(0, step.shape[1], simd.LANES):
            sizes = simd.maximum(sizes, abs(simd.load(step, i, v)))
    return 1.0 / max(1.0, abs(step_t) / LONGEST_LOG_DURATION_STEP, simd.greatest(sizes) / longest_step)


@kernel
def _retract(action: Action, points: Floats, step: Floats, fraction: float, tangent: Floats, out: Floats) -> None:
    for i in range(action.grid.degree, len(points) - (0 if action.free_end else action.grid.degree)):
        for v in range(0, len(tangent), simd.LANES):
            simd.store(fraction * simd.load(step, i, v), tangent, v)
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


@inline
def _state_action(
    action: Action, cost: Any, data: Any, states: States, curve: Curve, duration: float, slopes: bool
) -> float:
    if cost is None:
        return 0.0
    if not len(states.phases):
        return 0.0
    return state_action(action.space, cost, data, states, curve.points, curve.steps, duration, slopes)


@inline
def _softness(settings: Settings, barrier: float) -> float:
    """The share of the potential that is felt at this barrier."""
    return (settings.last_barrier / barrier) ** SOFTENING if barrier > settings.last_barrier else 1.0


@inline
def _is_lodged(settings: Settings, iterations: int, potential: float) -> bool:
    """The first third of the patience is free: how deep a guess lies says little."""
    left = settings.patience - iterations
    is_judged = left >= 0 and 3 * iterations > settings.patience
    return is_judged and potential > settings.lodged * (1.0 + LEAST_PACE * left) ** 2


@kernel
def _search(
    action: Action,
    potential: Any,
    data: Any,
    state_cost: Any,
    state_data: Any,
    work: Work,
    curve: Curve,
    trial: Curve,
    settings: Settings,
    at: Place,
    step_t: float,
    slope: float,
) -> tuple[float, Place]:
    """Backtrack along the Newton step. Returns the fraction taken, 0 if none will do, and the place of `trial`."""
    step, tangent, softness = work.step, work.model.tangent, _softness(settings, at.barrier)
    energy_slope = _dot(work.model.force, step)
    fraction = _first_fraction(action.rigid, step, step_t, settings.longest_step)
    while fraction > SHORTEST_FRACTION:
        _retract(action, curve.points, step, fraction, tangent, trial.points)
        duration = at.duration * math.sqrt(1.0 + 2.0 * fraction * step_t)  # accelerations are linear in T²
        motion = motion_action(action, trial, duration, at.barrier, tangent)
        motion += _state_action(action, state_cost, state_data, work.states, trial, duration, False)
        wanted = at.motion + softness * at.energy + SUFFICIENT_DECREASE * fraction * slope
        hopeless = is_timed(action) and motion + max(softness * at.energy + fraction * energy_slope, 0.0) > wanted
        if not hopeless:  # a step that already fails on the limits is not worth the potential's time
            energy = _potential_action(action, potential, data, trial, work.field, tangent)
            if motion + softness * energy <= wanted:
                return fraction, Place(motion, energy, duration, at.barrier)
        fraction *= BACKTRACK
    return 0.0, at


@kernel
def descend(
    action: Action,
    potential: Any,
    data: Any,
    state_cost: Any,
    state_data: Any,
    work: Work,
    settings: Settings,
    progress: Progress,
) -> Progress:
    curve, trial, field, model, step, states = work.curve, work.trial, work.field, work.model, work.step, work.states
    motion = motion_action(action, curve, progress.duration, progress.barrier, model.tangent)
    motion += _state_action(action, state_cost, state_data, states, curve, progress.duration, False)
    energy = _potential_action(action, potential, data, curve, field, model.tangent)
    at, damping = Place(motion, energy, progress.duration, progress.barrier), progress.damping
    if progress.iterations == 0:
        take_stiffness(action.grid, action.kinetic_weights, model.stiffness)
        if is_timed(action):
            update_multipliers(at.barrier, 1.0, curve.slacks, curve.slacks, model.multipliers)
    status, done = Status.RUNNING, 0
    while status == Status.RUNNING and done < settings.iterations:
        done += 1
        softness, settled = _softness(settings, at.barrier), at.barrier <= settings.last_barrier
        _state_action(action, state_cost, state_data, states, curve, at.duration, True)
        slope_t, curvature_t = build_model(
            action, curve, field, states, at.duration, at.barrier, softness, damping, model
        )
        step_t, slope = _newton_step(action, model, slope_t, curvature_t, step)
        if not slope <= 0.0:
            damping = 4.0 * damping + 1.0
            status = Status.RUNNING if damping < MOST_DAMPING else Status.STALLED
            continue
        if settled and -0.5 * slope * (1.0 + damping) < settings.tolerance:
            status = Status.CONVERGED
            break
        fraction, new = _search(
            action, potential, data, state_cost, state_data, work, curve, trial, settings, at, step_t, slope
        )
        if fraction == 0.0:
            status = Status.STALLED
            break
        curve, trial = trial, curve
        gain, at = at.motion - new.motion + softness * (at.energy - new.energy), new
        if fraction > FULL_ENOUGH:
            damping *= 0.25
        elif is_timed(action):
            damping = 2.0 * damping + 1.0
        if is_timed(action):
            update_multipliers(at.barrier, fraction, trial.slacks, curve.slacks, model.multipliers)
            if settled and gain < settings.tolerance:
                status = Status.CONVERGED
            elif not settled and gain < BARRIER_PATIENCE * at.barrier:
                barrier = max(BARRIER_DECAY * at.barrier, settings.last_barrier)
                motion = motion_action(action, curve, at.duration, barrier, model.tangent)
                motion += _state_action(action, state_cost, state_data, states, curve, at.duration, False)
                at = Place(motion, at.energy, at.duration, barrier)
        if status == Status.RUNNING and _is_lodged(settings, progress.iterations + done, at.energy):
            status = Status.LODGED
    copy(curve.points, work.curve.points)
    total = at.motion + at.energy
    return Progress(status.value, progress.iterations + done, total, at.energy, at.duration, at.barrier, damping)
