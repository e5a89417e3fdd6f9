"""A model's motion in time: by its force law on (q, v), or by Hamilton's equations on (q, p)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.dynamics.arguments import of_type
from ep_planner.dynamics.force_law import make_stages, runge_kutta_flow
from ep_planner.dynamics.forcing import Control, DriveFunction, Forcing, Noise, controls, outputs, refuse_long_run
from ep_planner.dynamics.inputs import DISSIPATED, DRIVEN, NOISY
from ep_planner.dynamics.model import Model
from ep_planner.dynamics.symplectic import make_stepper, midpoint_flow
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry import checks

MOST_IMBALANCE = 0.25  # of the energy that changes hands in a run
_ROUND_OFF = 1e-9  # of the energy


@dataclass(frozen=True, eq=False)
class Flow:
    """A run of a model, at n evenly spaced times.

    Attributes:
        times: (n,) in seconds, from zero.
        q, v, p: (n, nq) configurations, and (n, nv) velocities and momenta, with p = g v.
        energy: (n,) H, in J.
        work: (n,) done since the start by each of "drive", "dissipation", "noise" and "control". Their sum is the
            change in energy, up to the integrator's error.
        outputs, controls: (n, m) Hʲ and u_j; m is zero without a `Control`.
    """

    times: Floats
    q: Floats
    v: Floats
    p: Floats
    energy: Floats
    work: Mapping[str, Floats]
    outputs: Floats
    controls: Floats


def lagrangian_flow(
    model: Model,
    q: ArrayLike,
    v: ArrayLike,
    duration: float,
    steps: int,
    *,
    drive: DriveFunction | None = None,
    noise: Noise | None = None,
    seed: int = 0,
) -> Flow:
    """Integrate g (v' + Γ(v, v)) = F - dV - ∂R/∂v from (q, v), by an explicit method of fourth order.

    It is the more accurate over a short time. Its energy drifts over a long one, and stiff springs need short steps.
    `drive(t, q, v)` gives F. One seed gives the same noise to both flows, for the same steps.
    """
    times, points, velocities, work = _begin(model, q, v, "v", duration, steps)
    forcing, mechanism = Forcing(model, times[1], steps, noise, seed, drive), model._mechanism
    run = times[1], points, velocities, work, make_stages(mechanism)
    forcing.check(runge_kutta_flow(mechanism, forcing.inputs, forcing.callback, *run), "take more steps")
    flow = _finish(model, times, points, velocities, model.momentum(points, velocities), work, None)
    _require_balance(flow)
    return flow


def hamiltonian_flow(
    model: Model,
    q: ArrayLike,
    p: ArrayLike,
    duration: float,
    steps: int,
    *,
    drive: DriveFunction | None = None,
    control: Control | None = None,
    noise: Noise | None = None,
    seed: int = 0,
) -> Flow:
    """Integrate q' = ∂H/∂p, p' = -∂H/∂q - ∂R/∂v + F from (q, p), by a symplectic method of second order.

    The method is implicit: it calls `drive(t, q, v)` and the control's functions several times in a step.
    """
    times, points, momenta, work = _begin(model, q, p, "p", duration, steps)
    forcing, mechanism = Forcing(model, times[1], steps, noise, seed, drive, control), model._mechanism
    forcing.inputs.v[:] = model.velocity(points[0], momenta[0])
    run = times[1], points, momenta, work, make_stepper(mechanism)
    forcing.check(midpoint_flow(mechanism, forcing.inputs, forcing.callback, *run), "take more steps")
    return _finish(model, times, points, model.velocity(points, momenta), momenta, work, control)


def _begin(
    model: Model, q: ArrayLike, tangent: ArrayLike, name: str, duration: float, steps: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """The times, and the arrays to fill, with their first rows."""
    of_type(model, Model, "the model")._refuse_singular()
    refuse_long_run(model, checks.count(steps, "steps"))
    times = np.linspace(0.0, checks.positive(duration, "the duration"), steps + 1)
    points, tangents = np.empty((steps + 1, model.space.nq)), np.empty((steps + 1, model.space.nv))
    points[0] = checks.single(model._rigid.points(q), "q")
    tangents[0] = checks.single(checks.vectors(tangent, model.space.nv, name), name)
    return times, points, tangents, np.zeros((steps + 1, 3))


def _require_balance(flow: Flow) -> None:
    """Refuse a run whose energy does not balance: too long an explicit step can give finite but wrong values."""
    kinetic, work = 0.5 * np.sum(flow.p * flow.v, axis=1), np.array([*flow.work.values()])
    exchanged = kinetic.max() + np.abs(work).max()
    imbalance = np.abs(flow.energy - flow.energy[0] - work.sum(axis=0)).max()
    if not imbalance <= MOST_IMBALANCE * exchanged + _ROUND_OFF * (1.0 + abs(flow.energy[0])):
        raise PlanningError(f"the energy errs by {imbalance:.3g} J: take more steps", ErrorCode.NOT_CONVERGED)


def _finish(
    model: Model, times: Floats, q: Floats, v: Floats, p: Floats, work: Floats, control: Control | None
) -> Flow:
    u = o = np.zeros((len(times), 0))
    if control:
        rows = [controls(control, *state) for state in zip(times.tolist(), q, p, strict=True)]
        if len(set(map(len, rows))) > 1:
            raise InputError("the feedback must give the same number of controls at all times")
        u = np.array(rows)
        o = outputs(control, list(zip(q, p, strict=True)), u.shape[1])
    controlled = np.r_[0.0, np.sum(0.5 * (u[1:] + u[:-1]) * np.diff(o, axis=0), axis=1)]
    parts = {
        "drive": work[:, DRIVEN],
        "dissipation": work[:, DISSIPATED],
        "noise": work[:, NOISY],
        "control": controlled,
    }
    energy = np.sum(p * v, axis=1) - model.lagrangian(q, v)
    return Flow(times, q, v, p, energy, {name: np.cumsum(part) for name, part in parts.items()}, o, u)
