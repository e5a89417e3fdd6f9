"""The part of a motion between two stops, and the curves that answer it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, brief_allocating
from ep_planner._jit.arrays import copy
from ep_planner.geometry.product import Space
from ep_planner.planning.certificate.certify import Requirements
from ep_planner.planning.constraints.nominal_path import Progress
from ep_planner.planning.problem.duration import least_duration, refuse_endless
from ep_planner.planning.problem.problem import ArmState, Problem, Waypoint
from ep_planner.trajectory.knots import Knots, reached_range, resample, whole_nanoseconds
from ep_planner.trajectory.splicing import concatenated
from ep_planner.trajectory.time_scaling import scaled


class TimedCurve(NamedTuple):
    knots: Knots  # from time zero
    passes: Floats  # (waypoints,) s at which it is at each
    progress: Progress | None = None  # along a path that it must follow

    @property
    def duration(self) -> float:
        return float(self.knots.times[-1])

    def scaled(self, space: Space, factor: float) -> "TimedCurve":
        """The same path, with all its times multiplied by a factor."""
        return TimedCurve(scaled(space, self.knots, factor), whole_nanoseconds(self.passes * factor), self.progress)


class CertifiedCurve(NamedTuple):
    """A certified curve."""

    curve: TimedCurve
    clearance: float  # m
    distances: Floats  # (P,) the least at its start and waypoints, which the certificate was given
    fallbacks: tuple[str, ...] = ()  # for the report, if this curve is the one that is returned

    @property
    def duration(self) -> float:
        return self.curve.duration

    def as_fallback(self, sentence: str) -> "CertifiedCurve":
        return self._replace(fallbacks=(*self.fallbacks, sentence))


@brief_allocating
def widened(span: Floats, configurations: Floats) -> Floats:
    """A (2, nq) range of positions, widened to hold these rows."""
    wider = np.empty(span.shape)
    copy(span, wider)
    for q in configurations:
        for i in range(len(q)):
            wider[0, i], wider[1, i] = min(wider[0, i], q[i]), max(wider[1, i], q[i])
    return wider


class Section:
    """One or more segments, with a configuration chosen for the end of each. The arm stops at none but the last.

    Attributes:
        path: (waypoints + 1, nq) the start, and then those configurations.
        ends: (2, nq) its first and last.
        held: (n, nq) the path, and any other configurations that the position limits must hold.
        needs: its position limits are the soft ones, widened to hold those.
        ending: (2, nv) its velocity and acceleration at the last; None for rest.
        has_moving_end: whether it starts or ends in motion.
        least_duration: a bound below on the seconds from rest at the start to the last.
    """

    def __init__(
        self,
        problem: Problem,
        start: ArmState,
        waypoints: Sequence[Waypoint],
        name: str,
        visits: Floats | None = None,
    ) -> None:
        """The range also holds `visits` (2, nq), within the hard limits."""
        self.problem, self.start, self.waypoints, self.name = problem, start, tuple(waypoints), name
        self.collision, self.group = problem.collision, problem.group
        self.path = np.array([start.q] + [waypoint.q for waypoint in waypoints])
        self.ends = self.path if len(waypoints) == 1 else self.path[[0, -1]]
        self.travel = self.group.steps_between(start.q, self.path[-1])
        self.least_duration = least_duration(self.travel, problem.needs.rate_limits)
        refuse_endless(self.least_duration)
        self.starts_moving = any(start.rates.flat)
        self.ending = self.waypoints[-1].rates
        self.has_moving_end = self.starts_moving or self.ending is not None
        needs, ranges = problem.needs, problem.path_constraints.joint_ranges
        self.held = self.path if visits is None else np.vstack([self.path, np.clip(visits, *needs.position_limits)])
        span = widened(self.group.soft, self.held)
        span = span if ranges is None else np.clip(span, *ranges)
        self.needs = Requirements(
            needs.collision, needs.rate_limits, span, needs.tool, needs.torque, self.waypoints[-1].is_requested
        )

    @property
    def stays(self) -> bool:
        """Whether the arm already rests at every waypoint."""
        is_still = not (self.has_moving_end or any(self.travel.flat))
        return is_still and bool((self.path[1:-1] == self.start.q).all())

    def moving_rates(self) -> list[Floats]:
        """The velocity and acceleration (2, nv) at each end that moves."""
        return [self.start.rates] * self.starts_moving + ([] if self.ending is None else [self.ending])

    def distances(self, curve: TimedCurve) -> Floats:
        """Each pair's least distance at the start and the waypoints, some of which the curve may have moved."""
        least = self.start.distances
        for k, waypoint in enumerate(self.waypoints):
            is_inner = waypoint.region and k < len(self.waypoints) - 1
            nearest = np.abs(curve.knots.times - curve.passes[k]).argmin() if is_inner else -1
            least = np.minimum(least, self._distances_at(waypoint, curve.knots.q[nearest]))
        return least

    def state_after(self, motion: CertifiedCurve) -> ArmState:
        """Where the next section begins."""
        q, time = motion.curve.knots.q[-1], round(self.start.time + motion.duration, 9)
        return ArmState(
            q,
            np.array([motion.curve.knots.v[-1], motion.curve.knots.a[-1]]),
            self._distances_at(self.waypoints[-1], q),
            time,
        )

    def _distances_at(self, waypoint: Waypoint, q: Floats) -> Floats:
        return self.collision.distances_once_moved(waypoint.distances, q) if waypoint.region else waypoint.distances


def joined_curves(curves: Sequence[CertifiedCurve]) -> CertifiedCurve:
    """Curves that each begin in the state in which the one before ends. Each keeps its quintics, and so its proof."""
    offsets = np.cumsum([0.0, *(piece.duration for piece in curves)])
    passes = np.concatenate([piece.curve.passes + t for piece, t in zip(curves, offsets, strict=False)])
    curve = TimedCurve(concatenated([piece.curve.knots for piece in curves]), whole_nanoseconds(passes))
    distances, fallbacks = (
        np.min([piece.distances for piece in curves], axis=0),
        sum((piece.fallbacks for piece in curves), ()),
    )
    return CertifiedCurve(curve, min(piece.clearance for piece in curves), distances, fallbacks)


def section_along(problem: Problem, found: CertifiedCurve) -> Section:
    """A whole motion as one section, with each waypoint fixed where the motion passes it."""
    space, (knots, passes, _) = problem.group.space, found.curve
    waypoints = [Waypoint(q, found.distances) for q in resample(space, knots, passes).q]
    return Section(problem, problem.start, waypoints, "goal", visits=reached_range(space, knots))
