"""Equality constraints at a spline's knots: the start state, the via points and the goal."""

import itertools
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, Ints, kernel
from ep_planner.planning.constraints.goals import pinned_at
from ep_planner.planning.constraints.pose import NO_POSE_CONSTRAINTS, PoseConstraints, slacks
from ep_planner.planning.costs.pose import add_constraint_terms
from ep_planner.planning.optimiser.spline_rows import (
    ACCELERATION,
    POINTS,
    POSITION,
    VELOCITY,
    Rows,
    add_dense_hessian,
    add_diagonal_hessian,
    add_gradient,
    make_rows,
)
from ep_planner.planning.problem.section import Section, TimedCurve
from ep_planner.planning.timing.spline import path_lengths
from ep_planner.robot.batched_kinematics import BATCH_SIZE, place_batch
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.kinematics import Tree
from ep_planner.trajectory.knots import Knots, resample

STIFFNESS = 1e3  # of a constraint, over that of the costs at the same control points
ON_LIMIT = 1e-6  # rad or m from a position limit, within which a joint must be at rest
CREEP = 1e-3  # rad or m from one waypoint to the next
ROUND_OFF = 1e-12  # rad or m
MISS = 1e-5  # rad or m by which a via point with no knot of its own may be passed
PROJECTIONS = 5
SINGULAR = 1e-10  # m² per rad², below which a joint motion counts as leaving a pose as it is


class Waypoints(NamedTuple):
    """The start, each via point and the goal.

    Attributes:
        knots: (n,) the index of the knot at which each is passed.
        q, rates: (n, nq) a configuration that meets each, and (n, 2, nv) its velocity and acceleration.
        fixed: (n, 3, nv) the coordinates of position, velocity and acceleration that must have those values.
        poses, pose_starts: constraints that stand in for positions that are not fixed, and (n + 1,) whose they are.
    """

    knots: Ints
    q: Floats
    rates: Floats
    fixed: Bools
    poses: PoseConstraints
    pose_starts: Ints

    def at_knots(self, chosen: Ints, knots: Ints) -> "Waypoints":
        """Some of them, each at one of these knots."""
        counts = np.diff(self.pose_starts)
        own = np.isin(np.repeat(np.arange(len(counts)), counts), chosen)
        poses, starts = PoseConstraints._make(column[own] for column in self.poses), np.r_[0, counts[chosen].cumsum()]
        return Waypoints(knots, self.q[chosen], self.rates[chosen], self.fixed[chosen], poses, starts)

    def are_met(self, group: JointGroup, tree: Tree, q: Floats) -> bool:
        """Whether each is met by its own row of q."""
        if not np.abs(self.fixed[:, 0] * group.steps_between(self.q, q)).max() <= MISS:
            return False
        starts = self.pose_starts.tolist()
        own = (PoseConstraints._make(column[a:b] for column in self.poses) for a, b in itertools.pairwise(starts))
        return all((slacks(tree, poses, at) > 0).all() for poses, at in zip(own, q, strict=True) if len(poses.kinds))


def route_waypoints(section: Section, seed: Floats | TimedCurve) -> Waypoints:
    """A section's, with no knots yet. Those that are free to move begin where the seed passes them."""
    space, q, count = section.group.space, section.path.copy(), len(section.path)
    regions = [None, *(waypoint.region for waypoint in section.waypoints)]
    free = np.array([region is not None for region in regions])
    q[free] = resample(space, seed.knots, seed.passes[free[1:]]).q if isinstance(seed, TimedCurve) else seed[free]
    rates, fixed = np.zeros((count, 2, space.nv)), np.zeros((count, 3, space.nv), bool)
    rates[0], fixed[~free, 0], fixed[[0, -1], 1:] = section.start.rates, True, True
    rates[-1] = 0.0 if section.ending is None else section.ending
    resting = _resting_on_limits(q, section.needs.position_limits)[:, None, space.line_q]
    fixed[:, :, space.line_v] |= resting & ~free[:, None, None]
    poses = [
        pinned_at(section.collision.tree, region.constraints, at) if region else NO_POSE_CONSTRAINTS
        for region, at in zip(regions, q, strict=True)
    ]
    starts = np.cumsum([0, *(len(own.kinds) for own in poses)])
    packed = PoseConstraints._make(map(np.concatenate, zip(*poses, strict=True))) if free.any() else NO_POSE_CONSTRAINTS
    return Waypoints(np.zeros(count, np.int64), q, rates, fixed, packed, starts)


def _resting_on_limits(q: Floats, limits: Floats) -> Bools:
    """(n, nq) the joints that must be at rest at each waypoint. One that creeps off its limit is not among them."""
    room, steps = np.minimum(q - limits[0], limits[1] - q), np.abs(np.diff(q, axis=0))
    creeps = np.pad((steps > ROUND_OFF) & (steps < CREEP), ((1, 1), (0, 0)))
    return np.asarray(room < np.where(creeps[:-1] | creeps[1:], ROUND_OFF, ON_LIMIT))


class WaypointTerms:
    """Their penalty in the normal equations. It is stiff enough that a few more solves remove what it leaves."""

    def __init__(self, group: JointGroup, tree: Tree, waypoints: Waypoints) -> None:
        self._group, self._tree, self.waypoints = group, tree, waypoints
        last, nv = waypoints.knots[-1], group.space.nv
        self._spans = np.minimum(waypoints.knots, last - 1)
        self.rows = make_rows(nv, self._spans, (POSITION, VELOCITY, ACCELERATION), waypoints.knots == last)
        self._weights = np.zeros((len(self._spans), 3, 1))
        self._projectors = np.zeros((len(self._spans), nv, nv))  # onto the joint motions that change each one's pose
        self._scratch = np.empty((len(tree.parents), 12 * BATCH_SIZE)), np.empty(nv)

    def positions(self, points: Floats) -> Floats:
        """(n, nq) where the spline passes each, once `rows` are evaluated."""
        return self._group.moved(points[self._spans + 1], self.rows.values[::3])

    def add_hessian(self, points: Floats, band: Floats) -> None:
        """Stiffen a matrix that holds all the costs, once `rows` are evaluated and differentiated."""
        nv = self._group.space.nv
        by_point = band[:, :nv, 0, :nv].diagonal(axis1=1, axis2=2).max(axis=1)
        nearby = by_point[self._spans[:, None] + np.arange(POINTS)].max(axis=1)
        sizes = np.square(self.rows.by_points).sum(axis=1).reshape(-1, 3)
        self._weights = (STIFFNESS * nearby[:, None] / sizes)[:, :, None]
        add_diagonal_hessian(self.rows, (self._weights * self.waypoints.fixed).reshape(-1, nv), band)
        if len(self.waypoints.poses.kinds):
            hessians = self._pose_terms(self.waypoints, self.positions(points))[2]
            curvatures, directions = np.linalg.eigh(hessians)
            directions *= curvatures[:, None] > SINGULAR
            self._projectors = directions @ directions.transpose(0, 2, 1)
            add_dense_hessian(self._position_rows(), self._weights[:, :1] * self._projectors, band)

    def penalty(self, points: Floats, gradient: Floats) -> float:
        """Its value, once `rows` are evaluated. Its gradient, for the matrix that was last stiffened, is added."""
        waypoints, q = self.waypoints, self.positions(points)
        misses = self.rows.values.reshape(waypoints.fixed.shape).copy()
        misses[:, 0] = self._group.steps_between(waypoints.q, q)
        misses[:, 1:] -= waypoints.rates
        misses *= waypoints.fixed
        if len(waypoints.poses.kinds):
            _, slopes, hessians = self._pose_terms(waypoints, q)
            newton_steps = np.linalg.solve(hessians + SINGULAR * np.eye(slopes.shape[1]), slopes[:, :, None])
            misses[:, 0] += (self._projectors @ newton_steps)[:, :, 0]
        slopes = self._weights * misses
        add_gradient(self.rows, slopes.reshape(self.rows.values.shape), gradient)
        return 0.5 * float(np.vdot(slopes, misses))

    def _position_rows(self) -> Rows:
        return Rows._make(np.ascontiguousarray(column[::3]) for column in self.rows)

    def passing_times(self, knots: Knots, every: Waypoints, kept: Ints) -> Floats | None:
        """When a curve passes `every` waypoint but the start; None if it misses one. Those `kept` have knots."""
        group, with_knots, times = self._group, np.r_[0, kept + 1], knots.times[self.waypoints.knots]
        along = path_lengths(group.space, every.q)[1] + 1e-15 * np.arange(len(every.q))
        passes = np.interp(along, along[with_knots], times)
        passes[with_knots] = times
        segment = np.minimum(np.searchsorted(with_knots, np.arange(len(passes)), side="right"), len(times) - 1)
        earliest, latest = times[segment - 1], times[segment]
        earliest[with_knots] = latest[with_knots] = times
        for _ in range(PROJECTIONS if len(times) < len(passes) else 0):  # Newton's method, for the nearest point
            _, q, v, _ = resample(group.space, knots, passes)
            _, slopes, hessians = self._pose_terms(every, q)
            slope = (v * (slopes + every.fixed[:, 0] * group.steps_between(every.q, q))).sum(axis=1)
            curvature = np.einsum("ni,nij,nj->n", v, hessians, v) + (every.fixed[:, 0] * v * v).sum(axis=1)
            passes = np.clip(passes - slope / (curvature + 1e-300), earliest, latest)
        are_met = every.are_met(group, self._tree, resample(group.space, knots, passes).q)
        return np.maximum.accumulate(passes)[1:] if are_met else None

    def _pose_terms(self, waypoints: Waypoints, q: Floats) -> tuple[Floats, Floats, Floats]:
        count, nv = len(q), self._group.space.nv
        terms = np.zeros(count), np.zeros((count, nv)), np.zeros((count, nv, nv))
        _add_own_pose_terms(self._tree, waypoints.poses, waypoints.pose_starts, q, self._scratch, terms)
        return terms


@kernel
def _add_own_pose_terms(
    tree: Tree,
    poses: PoseConstraints,
    starts: Ints,
    q: Floats,
    scratch: tuple[Floats, Floats],
    terms: tuple[Floats, Floats, Floats],
) -> None:
    """The value, gradient and Hessian at each row of q, of the constraints that `starts` gives that row."""
    (frames, joint_force), (value, gradient, hessian) = scratch, terms
    for first in range(0, len(q), BATCH_SIZE):
        place_batch(tree, q[first : first + BATCH_SIZE], frames)
        for i in range(first, min(first + BATCH_SIZE, len(q))):
            for constraint in range(starts[i], starts[i + 1]):
                value[i] += add_constraint_terms(
                    tree, poses, constraint, frames, i - first, joint_force, gradient[i], hessian[i]
                )
