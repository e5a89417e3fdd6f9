"""A timed motion, as a controller receives it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import InputError
from ep_planner.geometry.product import Factor, Space, make_space
from ep_planner.report import PlanReport
from ep_planner.trajectory.knots import Knots, is_finite_and_increasing, resample, scaled_times


class Trajectory:
    """Points that a controller joins with quintics. The names and the points cannot be changed: make a new one.

    Attributes:
        joint_names: the joints that move, in the order of the columns.
        times: (points,) seconds from the start, in whole nanoseconds.
        positions, velocities, accelerations: (points, coordinates). A single-axis joint has one column in each.
        clearance: metres by which the whole curve is proven clear, up to the planner's margin; NaN if unproven.
        caveats: what its certificate does not prove, or takes on trust, as a sentence each.
        efforts: (points, coordinates) the torques and forces to feed forward, or None: see `Options.feed_forward`.
        goal_index: which of the request's goals a plan ends at.
        segments: (begin, end) in seconds of a plan's way to each via point, and then to the goal.
        report: how a plan was made. These three are None or empty for any other trajectory.
    """

    goal_index: int | None = None
    segments: tuple[tuple[float, float], ...] = ()
    report: PlanReport | None = None

    def __init__(
        self,
        joint_names: Sequence[str],
        times: ArrayLike,
        positions: ArrayLike,
        velocities: ArrayLike,
        accelerations: ArrayLike,
        clearance: float = math.nan,
        caveats: Sequence[str] = (),
        *,
        _space: Space | None = None,
    ) -> None:
        self._joint_names, self.clearance, self.caveats = tuple(joint_names), float(clearance), tuple(caveats)
        self.efforts: Floats | None = None
        self.space = space = _space or make_space([Factor.LINE] * len(self.joint_names))
        seconds, q, v, a = [np.array(x, float, order="C") for x in (times, positions, velocities, accelerations)]
        count = seconds.size
        shapes = (count,), (count, space.nq), (count, space.nv), (count, space.nv)
        if (seconds.shape, q.shape, v.shape, a.shape) != shapes or not count:
            raise InputError(
                "a trajectory needs points, each with a position, velocity and acceleration for each joint"
            )
        knots = Knots(scaled_times(seconds, 1.0), q, v, a)
        if not is_finite_and_increasing(knots):
            raise InputError("a trajectory needs finite numbers, and times that increase from zero on")
        self._count = count
        if count == 1:  # a controller holds a lone point
            knots = Knots(knots.times[0] + np.array([0, 1e-3]), *(np.repeat(x, 2, axis=0) for x in knots[1:]))
        self.knots = knots

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self._joint_names

    @property
    def times(self) -> Floats:
        return self._read_only(self.knots.times)

    @property
    def positions(self) -> Floats:
        return self._read_only(self.knots.q)

    @property
    def velocities(self) -> Floats:
        return self._read_only(self.knots.v)

    @property
    def accelerations(self) -> Floats:
        return self._read_only(self.knots.a)

    @property
    def duration(self) -> float:
        return float(self.knots.times[self._count - 1])

    def sample(self, t: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """Positions, velocities and accelerations at a time, or at each of an array of times, held beyond the ends."""
        instants = np.clip(np.asarray(t, float), self.times[0], self.times[-1])
        if np.isnan(instants).any():
            raise InputError("a trajectory cannot be sampled at a time that is NaN")
        out = resample(self.space, self.knots, instants.flatten())
        q, v, a = (x.reshape(*instants.shape, x.shape[1]) for x in out[1:])
        return q, v, a

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self.joint_names)} joints: {self.duration:.3f} s, clear by {self.clearance:.4f} m>"

    def _read_only(self, column: Floats) -> Floats:
        """A view of the very numbers that are sampled and proven."""
        view = column[: self._count]
        view.flags.writeable = False
        return view


def from_knots(joint_names: Sequence[str], space: Space, knots: Knots) -> Trajectory:
    """A trajectory of joints that may have several coordinates."""
    return Trajectory(joint_names, *knots, _space=space)
