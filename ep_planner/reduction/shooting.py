"""Multiple shooting: from the minimiser's discrete path to a solution of the continuous reduced equations.

Every point of the path starts a short interval of the Runge-Kutta flow, and Newton's method closes the gaps between
intervals. From a poor guess this converges through obstacles or not at all, so it only ever refines.

A gap, and a change of a point, are a tangent of the lifted space followed by a velocity × the time of one interval.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.flow import BoundPotential, Dynamics, flow
from ep_planner.geometry.product import Factor
from ep_planner.reduction.variational import discrete_velocities

PERTURBATION = 1e-8  # for the Jacobian, by forward differences
DAMPING = 1e-13  # keeps the step finite where solutions come in families, as round a symmetric obstacle
FRACTIONS = (1.0, 0.5, 0.25, 0.1)  # of Newton's step


class Accuracy(NamedTuple):
    order: int = 8
    substeps: int = 4  # of the flow, between two points of the path
    gap: float = 1e-11  # the most that is left between intervals
    iterations: int = 60


def refine(
    dynamics: Dynamics,
    field: BoundPotential,
    path: Floats,
    accuracy: Accuracy,
    fibres: tuple[Floats, Floats] | None = None,
    check: Callable[[], None] = lambda: None,
) -> tuple[Floats, Floats]:
    """The solution near `path` (n + 1, nq), which is evenly timed: q and ξ at n × substeps + 1 even times.

    The ends stay where they are, but for their place in a fibre. `fibres` holds a quotient's horizontal and vertical
    bases. `check` is called every iteration, and may raise.
    """
    intervals = _Intervals(dynamics, field, dynamics.duration / (len(path) - 1), accuracy)
    horizontal, vertical = fibres or (np.eye(dynamics.space.nv), rolls(dynamics))
    q, velocity = path, discrete_velocities(dynamics, field, path)
    velocity[0] = velocity[0] @ horizontal.T @ horizontal
    freedom, gaps = _freedom(len(path), horizontal, vertical), intervals.gaps(q, velocity)
    slopes, stale = np.zeros((*gaps.shape, gaps.shape[1])), np.arange(len(gaps))
    for iteration in range(accuracy.iterations):
        check()
        if iteration > 0 and np.abs(gaps).max() <= accuracy.gap:  # the discrete path's gaps are small, but add up
            return intervals.joined(q, velocity)
        slopes[stale] = intervals.slopes(q, velocity, gaps, stale)
        if (step := _newton_step(slopes, gaps, freedom)) is None:
            break
        for fraction in FRACTIONS:  # if none helps, the last is taken, to get past a kink of the potential
            trial = intervals.moved(q, velocity, fraction * step)
            trial_gaps = intervals.gaps(*trial)
            if np.linalg.norm(trial_gaps) < np.linalg.norm(gaps):
                break
        stale = np.flatnonzero(np.abs(trial_gaps - (1.0 - fraction) * gaps).max(axis=1) > 0.01 * accuracy.gap)
        (q, velocity), gaps = trial, trial_gaps
    raise PlanningError("multiple shooting did not converge: take more steps", ErrorCode.NOT_CONVERGED)


def rolls(dynamics: Dynamics) -> Floats:
    """The directions of the lifted space that turn a sphere's lift about its own point."""
    is_sphere = dynamics.space.curved[:, 0] == Factor.S2
    return np.eye(dynamics.lifted.nv)[dynamics.lifted.curved[is_sphere, 2] + 2]


def _freedom(count: int, horizontal: Floats, vertical: Floats) -> Floats:
    """For each point, the projection onto its allowed changes: the first is fixed, and the last stays in its fibre."""
    lifted_nv = vertical.shape[1]
    freedom = np.tile(np.eye(lifted_nv + horizontal.shape[1]), (count, 1, 1))
    freedom[0, :lifted_nv, :lifted_nv] = 0.0
    freedom[0, lifted_nv:, lifted_nv:] = horizontal.T @ horizontal
    freedom[-1, :lifted_nv, :lifted_nv] = vertical.T @ vertical
    return freedom


def _newton_step(slopes: Floats, gaps: Floats, freedom: Floats) -> Floats | None:
    """The changes (points, width) that close the gaps to first order, by banded least squares; None if it fails.

    A gap is small, so it falls by just as much as the point at its end moves.
    """
    from scipy.linalg import solveh_banded  # slow to import, and the planner seldom needs it

    count, width = freedom.shape[:2]
    by_start, by_end = slopes @ freedom[:-1], -freedom[1:]
    columns = np.zeros((count, 3 * width, width))  # of the normal matrix, from the diagonal block down
    columns[:, :width] = (1.0 + DAMPING) * np.eye(width) - freedom
    columns[:-1, :width] += by_start.swapaxes(1, 2) @ by_start
    columns[1:, :width] += freedom[1:]
    columns[:-1, width : 2 * width] = by_end @ by_start
    pull = np.zeros((count, width))
    pull[:-1] -= np.einsum("nij,ni->nj", by_start, gaps)
    pull[1:] -= np.einsum("nij,ni->nj", by_end, gaps)
    below, across = np.ogrid[: 2 * width, :width]
    band = columns[:, below + across, across].swapaxes(0, 1).reshape(2 * width, -1)
    try:
        step = solveh_banded(band, pull.ravel(), lower=True)
    except (np.linalg.LinAlgError, ValueError):  # not positive definite, or not finite
        return None
    return np.einsum("nij,nj->ni", freedom, step.reshape(count, width))


class _Intervals(NamedTuple):
    dynamics: Dynamics
    field: BoundPotential
    span: float  # s, of one interval
    accuracy: Accuracy

    def moved(self, q: Floats, velocity: Floats, change: Floats) -> tuple[Floats, Floats]:
        lifted = self.dynamics.lifted
        turn, push = change[..., : lifted.nv], change[..., lifted.nv :]
        return apply(lifted, Operation.INTEGRATE, q, turn), velocity + push / self.span

    def gaps(self, q: Floats, velocity: Floats) -> Floats:
        """(intervals, width): from each point to the end of the interval that should arrive there."""
        unchanged = np.zeros((1, self.dynamics.lifted.nv + self.dynamics.space.nv))
        return self._gaps_after(q, velocity, np.arange(len(q) - 1), unchanged)[:, 0]

    def slopes(self, q: Floats, velocity: Floats, gaps: Floats, chosen: Ints) -> Floats:
        """(chosen, width, width): the derivative of some intervals' gaps by their starts."""
        perturbed = self._gaps_after(q, velocity, chosen, PERTURBATION * np.eye(gaps.shape[1]))
        return (perturbed - gaps[chosen, None]).swapaxes(1, 2) / PERTURBATION

    def joined(self, q: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        reached_q, reached_velocity = self._integrate(np.arange(len(q) - 1), q[:-1, None], velocity[:-1, None])
        return np.vstack([*reached_q[:, 0, :-1], q[-1]]), np.vstack([*reached_velocity[:, 0, :-1], velocity[-1]])

    def _integrate(self, chosen: Ints, q: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        """From starts (chosen, tries, ·), all the states on the way: (chosen, tries, substeps + 1, ·)."""
        (nq, nv), substeps = self.dynamics.space[:2], self.accuracy.substeps
        start = np.repeat(self.span * chosen, q.shape[1]), q.reshape(-1, nq), velocity.reshape(-1, nv)
        reached = flow(self.dynamics, self.accuracy.order, start, self.span / substeps, substeps, self.field)
        return reached[0].reshape(*q.shape[:2], substeps + 1, nq), reached[1].reshape(*q.shape[:2], substeps + 1, nv)

    def _gaps_after(self, q: Floats, velocity: Floats, chosen: Ints, changes: Floats) -> Floats:
        """(chosen, tries, width), for each of `changes` to the start of each chosen interval."""
        reached_q, reached_velocity = self._integrate(
            chosen, *self.moved(q[chosen, None], velocity[chosen, None], changes)
        )
        apart = apply(self.dynamics.lifted, Operation.DIFFERENCE, q[chosen + 1, None], reached_q[:, :, -1])
        return np.concatenate([apart, self.span * (reached_velocity[:, :, -1] - velocity[chosen + 1, None])], axis=-1)
