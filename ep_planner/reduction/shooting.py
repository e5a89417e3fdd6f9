"""Multiple shooting: from the minimiser's discrete path to a solution of the continuous reduced equations.

Every point of the path starts a short flight of the Runge-Kutta flow, and Levenberg-Marquardt closes the gaps
between flights. From a poor guess this converges through obstacles or not at all, so it only ever refines.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.geometry.batches import Operation, apply
from ep_planner.geometry.flow import Dynamics, flow
from ep_planner.geometry.product import Factor
from ep_planner.reduction.variational import Field, discrete_velocities

NUDGE = 1e-8  # for the Jacobian, by forward differences
LEAST_DAMPING = 1e-13  # keeps the step finite where solutions come in families, as round a symmetric obstacle
MOST_DAMPING = 1e3


class Accuracy(NamedTuple):
    order: int = 8
    substeps: int = 4  # of the flow, between two points of the path
    gap: float = 1e-11  # the most left between flights: in position, and in velocity × the time between points
    iterations: int = 100


def refine(
    dynamics: Dynamics,
    field: Field,
    path: Floats,
    accuracy: Accuracy,
    fibres: tuple[Floats, Floats] | None = None,
    check: Callable[[], None] = lambda: None,
) -> tuple[Floats, Floats]:
    """The solution near `path` (n + 1, nq), which is evenly timed: q and ξ at n × substeps + 1 even times.

    The ends stay where they are, but for their place in a fibre. `fibres` holds a quotient's horizontal and vertical
    bases. `check` is called every iteration, and may raise.
    """
    from scipy import sparse  # slow to import, and the planner seldom needs it
    from scipy.sparse.linalg import spsolve

    flights = _Flights(dynamics, field, dynamics.duration / (len(path) - 1), accuracy)
    horizontal, vertical = fibres or (np.eye(dynamics.space.nv), rolls(dynamics))
    q, velocity = path, discrete_velocities(dynamics, field, path)
    velocity[0] = velocity[0] @ np.linalg.pinv(horizontal) @ horizontal
    freedom = _freedom(len(path), horizontal, vertical)
    gaps, damping = flights.gaps(q, velocity), LEAST_DAMPING
    for _ in range(accuracy.iterations):
        check()
        if np.abs(gaps).max() <= accuracy.gap:
            return flights.joined(q, velocity)
        jacobian = flights.jacobian(q, velocity, gaps) @ freedom
        normal, slope = (jacobian.T @ jacobian).tocsc(), jacobian.T @ gaps.ravel()
        while damping < MOST_DAMPING and np.isfinite(normal.data).all():
            step = -freedom @ spsolve(normal + damping * sparse.identity(len(slope), format="csc"), slope)
            trial = flights.moved(q, velocity, step.reshape(len(q), -1))
            trial_gaps = flights.gaps(*trial)
            if np.linalg.norm(trial_gaps) < np.linalg.norm(gaps):
                (q, velocity), gaps, damping = trial, trial_gaps, max(0.1 * damping, LEAST_DAMPING)
                break
            damping *= 10.0
        else:
            break
    reason = f"multiple shooting did not converge: a gap of {np.abs(gaps).max():.2g} is left; take more steps"
    raise PlanningError(reason, ErrorCode.NOT_CONVERGED)


def rolls(dynamics: Dynamics) -> Floats:
    """The directions of the lifted space that turn a sphere's lift about its own point."""
    is_sphere = dynamics.space.curved[:, 0] == Factor.S2
    return np.eye(dynamics.lifted.nv)[dynamics.lifted.curved[is_sphere, 2] + 2]


def _freedom(count: int, horizontal: Floats, vertical: Floats) -> Any:
    """From the unknowns to a change of every point: the first only turns its velocity, the last stays in its fibre."""
    from scipy import sparse

    nv, lifted_nv = horizontal.shape[1], vertical.shape[1]
    first = np.vstack([np.zeros((lifted_nv, len(horizontal))), horizontal.T])
    between = sparse.identity((count - 2) * (lifted_nv + nv))
    return sparse.block_diag([first, between, vertical.T, np.eye(nv)], format="csr")


class _Flights(NamedTuple):
    """A change of a point, and a gap, are a tangent of the lifted space and then a velocity × `span`."""

    dynamics: Dynamics
    field: Field
    span: float  # s, of one flight
    accuracy: Accuracy

    def fly(self, q: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        """From starts (flights, tries, ·), all the states on the way: (flights, tries, substeps + 1, ·)."""
        shape, substeps = q.shape[:2], self.accuracy.substeps
        times = np.repeat(self.span * np.arange(shape[0]), shape[1])
        start = times, q.reshape(len(times), -1), velocity.reshape(len(times), -1)
        q, velocity = flow(self.dynamics, self.accuracy.order, start, self.span / substeps, substeps, self.field)
        return q.reshape(*shape, substeps + 1, -1), velocity.reshape(*shape, substeps + 1, -1)

    def moved(self, q: Floats, velocity: Floats, change: Floats) -> tuple[Floats, Floats]:
        lifted = self.dynamics.lifted
        turn, push = change[..., : lifted.nv], change[..., lifted.nv :]
        return apply(lifted, Operation.INTEGRATE, q, turn), velocity + push / self.span

    def gaps(self, q: Floats, velocity: Floats) -> Floats:
        """(flights, width): from each point to the end of the flight that should arrive there."""
        return self._gaps_after(q, velocity, np.zeros((1, self.dynamics.lifted.nv + self.dynamics.space.nv)))[:, 0]

    def jacobian(self, q: Floats, velocity: Floats, gaps: Floats) -> Any:
        """Of the gaps by the changes of all the points. A gap is small, so it falls as its own end moves."""
        from scipy import sparse

        count, width = gaps.shape
        blocks = (self._gaps_after(q, velocity, NUDGE * np.eye(width)) - gaps[:, None]).swapaxes(1, 2) / NUDGE
        shape = count * width, (count + 1) * width
        return sparse.bsr_matrix((blocks, np.arange(count), np.arange(count + 1)), shape) - sparse.eye(*shape, width)

    def joined(self, q: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        flown_q, flown_velocity = self.fly(q[:-1, None], velocity[:-1, None])
        return np.vstack([*flown_q[:, 0, :-1], q[-1]]), np.vstack([*flown_velocity[:, 0, :-1], velocity[-1]])

    def _gaps_after(self, q: Floats, velocity: Floats, changes: Floats) -> Floats:
        """(flights, tries, width), for each of `changes` to every flight's start."""
        flown_q, flown_velocity = self.fly(*self.moved(q[:-1, None], velocity[:-1, None], changes))
        apart = apply(self.dynamics.lifted, Operation.DIFFERENCE, q[1:, None], flown_q[:, :, -1])
        return np.concatenate([apart, self.span * (flown_velocity[:, :, -1] - velocity[1:, None])], axis=-1)
