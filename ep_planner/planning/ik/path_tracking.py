"""Inverse kinematics along a path: from given first configurations, each step on the same branch as the one before.

A redundant arm that only takes the least step can run into a limit or an obstacle that another self-motion would have
avoided. So several particles may follow the path at once, each with a random self-motion of its own. One that is
stopped goes on as a copy of another, and those that arrive give the ways.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.geometry import so3
from ep_planner.geometry.product import integrate
from ep_planner.planning.certificate.tool import NO_TOOL_LIMITS
from ep_planner.planning.constraints.goals import GoalRegion
from ep_planner.planning.constraints.pose import PoseConstraints
from ep_planner.planning.costs.pose import add_pose_terms
from ep_planner.planning.deadline import NO_DEADLINE, Deadline
from ep_planner.planning.ik.solutions import IkSolutions, coordinates_above
from ep_planner.planning.ik.solver import POLISH_ITERATIONS, SOLVED, IkSolver, converge, ik_solver
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.paths.reference import Reference
from ep_planner.planning.problem.problem import Problem
from ep_planner.planning.problem.section import widened
from ep_planner.planning.request import JointGoal
from ep_planner.robot.batched_kinematics import place_batch
from ep_planner.robot.bodies import World, surfaces_touch
from ep_planner.robot.kinematics import set_transform

STEP = 0.008  # m of the path's parameter
FEWEST_STEPS = 8
LONGEST_JUMP = 0.35  # rad of any joint in one step
DRIFT = 0.05  # rad in each joint and step, of a particle's own motion at most
DRIFT_STEPS = 12  # for which a particle keeps its own motion, on average
BATCH_STEPS = 200  # of one particle, between looks at the clock
MOST_STATES = 2_000_000  # of all the particles at all the steps
EXACT = 1e-24  # of the constraints' potential: errors of about 1e-12, so that neighbouring solutions lie smoothly
HEAVIEST = 1e3  # times the weight of the quickest joint, that a slow one may have
NEAR_LIMIT = 1e-3  # rad or m
ARRIVED, UNSOLVED, JUMPED, TOUCHED = range(4)


class TrackedPath(NamedTuple):
    reference: Reference
    q: Floats  # (steps + 1, nq) evenly spaced along it


class PathTracker:
    """
    Attributes:
        constraints: the reference's, with targets of its own.
        steering: (nv,) the coordinates that move a hand.
    """

    def __init__(self, problem: Problem, reference: Reference, held: Floats) -> None:
        """The joints' range is widened to hold the rows of `held`. A differential drive stays as in the first."""
        self._problem, self.reference, group = problem, reference, problem.group
        self.constraints = reference.constraints._replace(targets=reference.constraints.targets.copy())
        span, ranges = widened(group.soft, held), problem.path_constraints.joint_ranges
        span = span if ranges is None else np.clip(span, *ranges)
        self.steering = coordinates_above(group, frozenset(self.constraints.frames.tolist())).copy()
        for base in (base for base in group.bases if base.is_differential):
            span[:, base.q : base.q + 3], self.steering[base.twist] = held[0, base.q : base.q + 3], False
        weights = np.minimum((group.rate_limits[0].max() / group.rate_limits[0]) ** 2, HEAVIEST)
        self.solver = ik_solver(problem.collision.tree, group.space, span)._replace(weights=weights)
        self.is_redundant = bool(np.count_nonzero(self.steering) > np.count_nonzero(self.constraints.aims == 0))

    def even_steps(self) -> Floats:
        return np.linspace(0.0, self.reference.length, 1 + max(math.ceil(self.reference.length / STEP), FEWEST_STEPS))

    def follow(
        self, firsts: Floats, particles: int, deadline: Deadline, backwards: bool = False
    ) -> list[tuple[int, TrackedPath]] | Refusal:
        """Ways along the path, each with its row of `firsts`; or why the one that got furthest stops.

        With no `particles`, each row takes the least steps. `backwards`, they are the last configurations instead.
        """
        s, order = self.even_steps(), -1 if backwards else 1
        particles = min(particles, MOST_STATES // len(s))
        poses, count, random = self.reference.poses(s[::order]), particles or len(firsts), np.random.default_rng(0)
        origins = np.arange(count) % len(firsts)
        swarm = _make_swarm(self._problem, firsts[origins], len(s))
        steps_per_batch, step = max(BATCH_STEPS // count, 1), 1
        while step < len(s):
            deadline.check()
            stop = min(step + steps_per_batch, len(s))
            draws = random.random((stop - step, particles, 2 + len(self.steering)))
            draws[:, :, 2:] = DRIFT * (2 * draws[:, :, 2:] - 1) * self.steering / self.solver.weights**0.25
            step = _advance(
                swarm, self.constraints, self.reference.nominal.hands, self.solver, poses, step, stop, draws
            )
            if step < stop:
                return self._refusal(swarm, step, s[::order], poses[step])
        return [(int(origins[first]), TrackedPath(self.reference, q[::order].copy())) for first, q in _ways(swarm)]

    def project(self, s: Floats, q: Floats, deadline: Deadline) -> bool:
        """Move each row of q onto the path at its s. False if some row does not get there."""
        errors, solver, poses = np.empty(len(s)), self.solver._replace(solved=EXACT), self.reference.poses(s)
        for first in range(0, len(s), 5 * BATCH_STEPS):
            deadline.check()
            rows = slice(first, first + 5 * BATCH_STEPS)
            _project(self.constraints, self.reference.nominal.hands, solver, poses[rows], q[rows], errors[rows])
        return bool(errors.max() <= SOLVED)

    def pose_metrics(self, s: Floats, q: Floats) -> Floats:
        """(n, nv, nv) JᵀJ at each row of q, where J gives the tool's motion along the axes that are not free."""
        metrics, hands = np.zeros((len(q), len(self.steering), len(self.steering))), self.reference.nominal.hands
        _add_pose_metrics(self.constraints, hands, self.solver, self.reference.poses(s), q, metrics)
        return metrics

    def on_tight_axes_of(self, reference: Reference) -> "PathTracker":
        """For another rounding of the same path. It leaves the loose axes as they are, and so makes no kinks there."""
        twin = copy.copy(self)
        twin.reference = reference
        twin.constraints = self.constraints._replace(aims=np.where(self.constraints.aims > 0, math.inf, 0.0))
        return twin

    def _refusal(self, swarm: "Swarm", step: int, s: Floats, pose: Floats) -> Refusal:
        particle = int(np.flatnonzero(swarm.parents[step] >= 0)[0])
        before, q, state = (
            swarm.q[step - 1, swarm.parents[step, particle]],
            swarm.q[step, particle],
            swarm.states[particle],
        )
        code = ErrorCode.NO_PATH if state == TOUCHED else ErrorCode.GOAL_UNREACHABLE
        return Refusal(code, partial(self._error, int(state), before, q, float(s[step]), pose))

    def _error(self, state: int, before: Floats, q: Floats, s: float, pose: Floats) -> PlanningError:
        where, what = self.reference.nominal.locate(float(self.reference.place_at(s)))
        group, (lower, upper) = self._problem.group, self.solver.span
        if state == TOUCHED:
            refusal = self._problem.collision.distances(q, "place", ErrorCode.NO_PATH, may_rest=False)
            assert isinstance(refusal, Refusal)
            contact = refusal.error()
            message = f"{where}, {what} is blocked: {str(contact).removeprefix('at the place, ')}"
            return PlanningError(message, ErrorCode.NO_PATH, pair=contact.pair, positions=contact.positions)
        at_limit = ((q <= lower + NEAR_LIMIT) | (q >= upper - NEAR_LIMIT)) & (lower < upper)
        jumps = np.abs(q - before)
        if state == JUMPED:
            cause = (
                f"passes a singularity, where {group.joint_of_q[int(jumps.argmax())]!r} would jump by {jumps.max():.2f}"
            )
        elif at_limit.any():
            cause = f"meets the limit of {group.joint_of_q[int(at_limit.argmax())]!r}"
        elif self._is_within_reach(before, pose):
            cause = "meets a singularity, past which it would need another branch"
        else:
            cause = "leaves the arm's reach, at whose edge it is in a singularity"
        positions = {**self._problem.collision.positions, **group.named(before)}
        return PlanningError(f"{where}, {what} {cause}", ErrorCode.GOAL_UNREACHABLE, positions=positions)

    def _is_within_reach(self, q: Floats, pose: Floats) -> bool:
        aim_at(self.constraints, self.reference.nominal.hands, pose)
        region = GoalRegion(JointGoal({}), (), self.constraints, "path")
        anywhere = replace(self._problem, needs=self._problem.needs._replace(tool=NO_TOOL_LIMITS))
        batches = IkSolutions(anywhere, region, q).batches(NO_DEADLINE)
        return any(next(next(batches), None) is not None for _ in range(4))


@by_reference
class Swarm(NamedTuple):
    q: Floats  # (steps + 1, particles, nq)
    parents: Ints  # (steps + 1, particles) whose configuration each came from; -1 once it is stopped for good
    states: Ints  # (particles,) after the latest step
    drifts: Floats  # (particles, nv)
    world: World
    frames: Floats  # (F, 4, 3) scratch
    stack: Ints


def _make_swarm(problem: Problem, firsts: Floats, count: int) -> Swarm:
    q, collision = np.empty((count, *firsts.shape)), problem.collision
    q[0] = firsts
    own = np.zeros(len(firsts), np.int64), np.zeros((len(firsts), problem.group.space.nv))
    scratch = np.empty_like(collision.tree.placements), np.empty((STACK_SIZE, 2), np.int64)
    world = collision.world._replace(pairs=collision.parted_pairs)
    return Swarm(q, np.full(q.shape[:2], -1), *own, world, *scratch)


def _ways(swarm: Swarm) -> Iterator[tuple[int, Floats]]:
    """Of each particle that arrived: its first ancestor, and its configurations."""
    lineage = np.empty(swarm.parents.shape, np.int64)
    lineage[-1] = np.arange(len(swarm.states))
    for step in range(len(lineage) - 1, 0, -1):
        lineage[step - 1] = swarm.parents[step, lineage[step]]
    for particle in np.flatnonzero(swarm.states == ARRIVED):
        yield int(lineage[0, particle]), swarm.q[np.arange(len(lineage)), lineage[:, particle]]


@kernel
def aim_at(constraints: PoseConstraints, hands: Ints, poses: Floats) -> None:
    """Give each constraint its hand's row of `poses` (hands, 7) as the target."""
    for c in range(len(hands)):
        x, y, z, _ = so3.to_transform(so3.normalise(so3.quaternion_at(poses[hands[c]], 3)))
        set_transform(constraints.targets, c, (x, y, z, so3.vector_at(poses[hands[c]], 0)))


@kernel
def _project(
    constraints: PoseConstraints, hands: Ints, solver: IkSolver, poses: Floats, q: Floats, errors: Floats
) -> None:
    for k in range(len(q)):
        aim_at(constraints, hands, poses[k])
        converge(constraints, solver, POLISH_ITERATIONS, q[k : k + 1])
        errors[k] = solver.errors[0]


@kernel
def _add_pose_metrics(
    constraints: PoseConstraints, hands: Ints, solver: IkSolver, poses: Floats, q: Floats, metrics: Floats
) -> None:
    for k in range(len(q)):
        aim_at(constraints, hands, poses[k])
        place_batch(solver.tree, q[k : k + 1], solver.poses)
        add_pose_terms(solver.tree, constraints, solver.poses, 0, solver.joint_force, solver.gradient[0], metrics[k])


@kernel
def _advance(
    swarm: Swarm,
    constraints: PoseConstraints,
    hands: Ints,
    solver: IkSolver,
    poses: Floats,
    first: int,
    stop: int,
    draws: Floats,
) -> int:
    """Take the steps from `first` up to `stop`. Returns the one that stops every particle, or else `stop`.

    `draws` (steps, particles, 2 + nv) has two uniform numbers and a drift for each. With none, no particle is copied.
    """
    for step in range(first, stop):
        aim_at(constraints, hands, poses[step])
        _choose_parents(swarm, step, draws[step - first])
        arrivals = 0
        for particle in range(len(swarm.states)):
            if swarm.parents[step, particle] >= 0:
                swarm.states[particle] = _take_step(swarm, constraints, solver, step, particle)
                arrivals += swarm.states[particle] == ARRIVED
        if not arrivals:
            return step
    return stop


@inline
def _choose_parents(swarm: Swarm, step: int, draws: Floats) -> None:
    count = len(swarm.states)
    for particle in range(count):
        is_stopped = swarm.states[particle] != ARRIVED
        if not len(draws):
            swarm.parents[step, particle] = -1 if is_stopped else particle
            continue
        parent = int(draws[particle, 0] * count) if is_stopped else particle
        while swarm.states[parent] != ARRIVED:
            parent = (parent + 1) % count
        swarm.parents[step, particle] = parent
        if is_stopped or step == 1 or draws[particle, 1] * DRIFT_STEPS < 1.0:
            for v in range(swarm.drifts.shape[1]):
                swarm.drifts[particle, v] = draws[particle, 2 + v]


@kernel
def _take_step(swarm: Swarm, constraints: PoseConstraints, solver: IkSolver, step: int, particle: int) -> int:
    before, q = swarm.q[step - 1, swarm.parents[step, particle]], swarm.q[step, particle : particle + 1]
    integrate(solver.space, before, swarm.drifts[particle], q[0])
    for i in solver.space.line_q:
        q[0, i] = min(max(q[0, i], solver.span[0, i]), solver.span[1, i])
    converge(constraints, solver, 3 * POLISH_ITERATIONS, q)
    if not solver.errors[0] <= SOLVED:
        return UNSOLVED
    for i in range(len(before)):
        if abs(q[0, i] - before[i]) > LONGEST_JUMP:
            return JUMPED
    return TOUCHED if surfaces_touch(swarm.world, q[0], swarm.frames, swarm.stack) else ARRIVED
