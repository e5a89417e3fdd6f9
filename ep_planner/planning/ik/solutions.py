"""The configurations that meet a pose goal, the most promising first."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from ep_planner._jit import Bools, Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.constraints.goals import GoalRegion, frames_of, joined
from ep_planner.planning.constraints.joints import joint_ranges
from ep_planner.planning.constraints.pose import EULER, slacks
from ep_planner.planning.costs.obstacles import ObstacleCost, obstacle_cost, sphere_model
from ep_planner.planning.costs.sphere_model import sphere_batch
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.base_seeds import move_bases_to_targets
from ep_planner.planning.ik.seeds import is_beyond_reach, rough_durations, solution_spans, spread_seeds
from ep_planner.planning.ik.solver import POLISH_ITERATIONS, SOLVED, converge, ik_solver, push_clear, unwind
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.problem.problem import Problem
from ep_planner.robot.batched_kinematics import BATCH_SIZE
from ep_planner.robot.joint_group import JointGroup, clip_rows
from ep_planner.robot.kinematics import LOCKED

BATCHES = 60  # of BATCH_SIZE seeds, after which there are taken to be no more solutions
GLANCE_SEEDS = 4
ITERATIONS = 30
FIRST_SEEDS, FIRST_ITERATIONS = 8, 12  # of the first batch, which nearly always holds the solution that is taken
SPREADS = (0.5, 1.0)  # of the joints' ranges around the start, that the first batch and the later ones sample
SAME = 0.3  # rad in every joint, within which two solutions count as one at first; less with each batch
SAME_BRANCH = 1e-5  # rad in every joint, within which two exact solutions are one
NEARLY_SOLVED = 1e-6  # of the constraints' cost: what the inset alone can leave
HOPELESS = 1e-2  # likewise, above which no tolerance is worth checking
DEEP = 0.002  # m² of the obstacles' cost: a solution still this deep in them waits for the end of its batch
_NO_RANGES = np.zeros((0, 2, 0))


class IkSolutions:
    """Solves a goal's constraints, with the path constraints, for a motion from `q_from`.

    Attributes:
        empty_range: the refusal of a goal that leaves some joint no position.
        free_region: the goal, if the optimiser may move a solution within it.
    """

    def __init__(self, problem: Problem, region: GoalRegion, q_from: Floats) -> None:
        self._problem, self._region, self._from, group = problem, region, q_from, problem.group
        self._constraints = joined(region.constraints, problem.needs.tool.constraints)
        own = joint_ranges(problem.collision, region.joints, q_from) if region.joints.positions else None
        ranges = [ranges for ranges in (problem.path_constraints.joint_ranges, own) if ranges is not None]
        spans = solution_spans(group.soft, q_from, np.array(ranges) if ranges else _NO_RANGES)
        whole, self._span = spans[0], spans[1]
        self.empty_range = None
        if ranges and (empty := whole[0] > whole[1]).any():
            message = (
                f"the {region.name} leaves {group.joint_of_q[int(empty.argmax())]!r} no position within its limits"
            )
            self.empty_range = Refusal.of(PlanningError(message, ErrorCode.GOAL_OUT_OF_LIMITS))
        self._solver = ik_solver(problem.collision.tree, group.space, self._span)
        self.solver_to_limits = ik_solver(problem.collision.tree, group.space, whole)
        is_relative = any(self._constraints.observers.tolist())
        self._steering = coordinates_above(group, frames_of(self._constraints if is_relative else region.constraints))
        is_redundant = sum(self._steering.tolist()) > region.constraints.aims.ravel().tolist().count(0.0)
        self.free_region = region if is_redundant and not region.joints.positions else None
        self._nearest, self._least_error = q_from, math.inf

    def settle(self, q: Floats) -> Floats | None:
        """The solution that q leads to, if any. It is exact to round-off, since via points may lie very close."""
        solutions, errors = self._solved(q[None].copy(), ITERATIONS)
        if errors[0] <= SOLVED:
            converge(self._constraints, self.solver_to_limits._replace(solved=0.0), 1, solutions)
        return solutions[0] if self._meets(solutions[0], errors[0]) else None

    def others_near(self, solution: Floats, radius: float) -> list[Floats]:
        """The other solutions that seeds within `radius` of one lead to. There are some only near a singularity."""
        group, found = self._problem.group, [solution]
        offsets = radius * (2 * _draws(group.space.nv)[0] - 1) * self._steering
        q, errors = self._solved(group.moved(solution, offsets), ITERATIONS)
        for other in q[(errors <= SOLVED) & (np.abs(q - solution).max(axis=1) > SAME_BRANCH)]:
            if np.abs(np.array(found) - other).max(axis=1).min() > SAME_BRANCH:
                found.append(other if (exact := self.settle(other)) is None else exact)
        return found[1:]

    def glance(self) -> Floats | None:
        """The quickest solution that a few seeds lead to, whatever it collides with."""
        seeds = self._seeds(_draws(self._problem.group.space.nv)[0], 0)[:GLANCE_SEEDS]
        return next(self._quickest_first(*self._solved(seeds, ITERATIONS // 2)), None)

    def batches(self, deadline: Deadline) -> Iterator[Iterator[Floats]]:
        """For each batch of seeds, its new solutions, pushed clear of obstacles and in the order of their durations."""
        found: list[Floats] = []
        for batch, draws in enumerate(_draws(self._problem.group.space.nv)):
            yield self._batch(batch, draws, found, deadline)

    def pushed(self, solution: Floats) -> tuple[Floats, float]:
        """A solution moved away from obstacles as far as the goal allows, and their cost there."""
        pushed = solution[None].copy()
        depth = push_clear(
            self._obstacles._replace(batch=sphere_batch(self._obstacles.model)), self._constraints, self._solver, pushed
        )
        return (pushed[0], depth) if self._meets(pushed[0], self._solver.errors[0]) else (solution, math.inf)

    def is_beyond_reach(self) -> bool:
        """Whether some tool would have to be further from the first moving joint than the links between are long."""
        tree, span = self._problem.collision.tree, self.solver_to_limits.span
        poses = np.empty(tree.placements.shape)
        return is_beyond_reach(tree, self._problem.group.carriers, span, self._region.constraints, self._from, poses)

    def unreachable(self) -> PlanningError:
        if self._least_error == math.inf:
            self.glance()
        short = np.maximum(-slacks(self._problem.collision.tree, self._constraints, self._nearest), 0.0)
        turns, links = (
            self._constraints.kinds >= EULER,
            " and ".join(sorted({repr(pose.link) for pose in self._region.poses})),
        )
        distance, angle = short[~turns].max(initial=0.0), short[turns].max(initial=0.0)
        constraints = " and the path constraints" if self._problem.needs.tool.names else ""
        return PlanningError(
            f"the {self._region.name} is out of reach for {links} within the joint limits{constraints}: "
            f"the nearest pose found misses it by {1e3 * distance:.1f} mm and {angle:.3f} rad",
            ErrorCode.GOAL_UNREACHABLE,
        )

    @cached_property
    def _obstacles(self) -> ObstacleCost:
        collision, ends = self._problem.collision, np.array([self._from, self._from])
        model = sphere_model(collision, ends)._replace(sweep=0)
        return obstacle_cost(model, collision.group.space, collision.forbidden.avoidance(ends), 1e3)

    def _batch(self, batch: int, draws: Floats, found: list[Floats], deadline: Deadline) -> Iterator[Floats]:
        if batch == 0 and self._meets(self._from, 0.0) and (np.clip(self._from, *self._span) == self._from).all():
            yield self._from
        deadline.check()
        deep = []
        seeds = self._seeds(draws if batch else draws[:FIRST_SEEDS], batch)
        for solution in self._quickest_first(*self._solved(seeds, ITERATIONS if batch else FIRST_ITERATIONS)):
            if found and (np.abs(np.array(found) - solution).max(axis=1) < SAME / (1 + batch)).any():
                continue
            found.append(solution)
            deadline.check()
            pushed, depth = self.pushed(solution)
            if depth > DEEP:
                deep.append(pushed)
            else:
                yield pushed
        yield from deep

    def _solved(self, q: Floats, iterations: int) -> tuple[Floats, Floats]:
        """Where seeds lead, in place, and the constraints' costs there."""
        solver = self._solver
        clip_rows(q, self._span)
        converge(self._constraints, solver, iterations, q)
        errors = solver.errors[: len(q)].copy()
        if nearly := [row for row, error in enumerate(errors.tolist()) if SOLVED < error < NEARLY_SOLVED]:
            rows, polished = np.array(nearly), q[nearly]
            converge(self._constraints, self.solver_to_limits, POLISH_ITERATIONS, polished)
            better = solver.errors[: len(rows)] <= SOLVED
            q[rows[better]], errors[rows[better]] = polished[better], 0.0
        if errors[best := errors.argmin()] < self._least_error:
            self._nearest, self._least_error = q[best].copy(), errors[best]
        return q, errors

    def _meets(self, q: Floats, error: float) -> bool:
        tree = self._problem.collision.tree
        return error < HOPELESS and all(slack > 0 for slack in slacks(tree, self._constraints, q).tolist())

    def _seeds(self, draws: Floats, batch: int) -> Floats:
        """From uniform numbers (BATCH_SIZE, nv) in [0, 1). The very first is `q_from` itself."""
        group = self._problem.group
        spread = SPREADS[min(batch, 1)]
        seeds = spread_seeds(group.space, self._span, self._from, draws, spread, self._steering, batch == 0)
        if group.bases:
            move_bases_to_targets(self._problem.collision, self._constraints, seeds[batch == 0 :])
        return seeds

    def _quickest_first(self, q: Floats, errors: Floats) -> Iterator[Floats]:
        """The rows that meet the goal, each the fewest whole turns from `q_from`."""
        unwind(self._from, self._problem.group.turns, self.solver_to_limits.span, q)
        group, limits = self._problem.group, self._problem.needs.rate_limits
        rough_durations(group.magnitudes(group.steps_between(self._from, q)), limits, seconds := np.empty(len(q)))
        for row in sorted(range(len(q)), key=seconds.tolist().__getitem__):
            if errors[row] <= SOLVED or self._meets(q[row], errors[row]):
                yield q[row]


@lru_cache(maxsize=16)
def _draws(nv: int) -> Floats:
    """Uniform numbers for each batch of seeds."""
    return np.random.default_rng(0).random((BATCHES, BATCH_SIZE, nv))


@lru_cache(maxsize=64)
def coordinates_above(group: JointGroup, frames: frozenset[int]) -> Bools:
    """(nv,) those between the root and any of the frames."""
    above, tree = np.zeros(group.space.nv, bool), group.unplaced_tree
    for frame in frames:
        while frame:
            if (v := tree.v_index[frame]) != LOCKED:
                above[group.v_slices[group.joint_of_v[v]]] = True
            frame = tree.parents[frame]
    return above
