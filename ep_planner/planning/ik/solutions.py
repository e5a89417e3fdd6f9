"""The configurations that meet a goal, the most promising first."""

import math
from collections.abc import Iterator

import numpy as np

from ep_planner._jit import Bools, Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.constraints.goals import GoalRegion, joined, joint_ranges
from ep_planner.planning.constraints.pose import EULER, PoseConstraints, slacks
from ep_planner.planning.costs.potential import make_field
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.solver import SOLVED, converge, make_ik_solver, push_clear, unwind
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.problem import StartState, read_goal
from ep_planner.robot.batched_kinematics import BATCH_SIZE
from ep_planner.robot.kinematics import LOCKED

BATCHES = 60  # of LANES seeds, after which there are taken to be no more solutions
ITERATIONS = 30
SPREADS = (0.5, 1.0)  # of the joints' ranges around the start, that the first batch and the later ones sample
SAME = 0.3  # rad in every joint, within which two solutions count as one at first; less with each batch
INSET = 1e-4  # rad or m that solutions keep from the limits
DEEP = 0.002  # m² of the obstacles' potential: a solution still this deep in them waits for the end of its batch


class IkSolutions:
    """Solves a target's rules, with the path constraints, for a motion from `start`."""

    def __init__(self, stage: CollisionModel, start: StartState, target: GoalRegion) -> None:
        group = start.group
        self.stage, self.start, self.target = stage, start, target
        self.constraints = joined(target.constraints, start.tool.constraints)
        self.span = np.array([np.minimum(group.soft[0] + INSET, start.q), np.maximum(group.soft[1] - INSET, start.q)])
        for ranges in (start.corridor, joint_ranges(start, target.joints) if target.joints.positions else None):
            if ranges is not None:
                inset = np.minimum(INSET, (ranges[1] - ranges[0]) / 4)
                self.span = np.array(
                    [np.maximum(self.span[0], ranges[0] + inset), np.minimum(self.span[1], ranges[1] - inset)]
                )
        if (empty := self.span[0] > self.span[1]).any():
            message = (
                f"the {target.name} leaves {group.joint_of_q[int(empty.argmax())]!r} no position within its limits"
            )
            raise PlanningError(message, ErrorCode.GOAL_OUT_OF_LIMITS)
        ends = np.array([start.q, start.q])
        self.field = make_field(
            stage.spheres(ends)._replace(sweep=0), group.space, stage.forbidden.avoidance(ends), 1e3
        )
        self.solver = make_ik_solver(self.span, group.space.nv)
        self._steering = self._joints_that_matter(target.constraints)
        self.redundant = bool(self._steering.sum() > np.count_nonzero(target.constraints.aims == 0))

    def _joints_that_matter(self, constraints: PoseConstraints) -> Bools:
        """(nv,) the coordinates between the root and the rules' frames."""
        tree, matter = self.stage.world.tree, np.zeros(self.start.group.space.nv, bool)
        for frame in set(constraints.frames.tolist()):
            while frame:
                if (v := tree.v_index[frame]) != LOCKED:
                    matter[self.start.group.v_slices[self.start.group.joint_of_v[v]]] = True
                frame = tree.parents[frame]
        return matter

    def settle(self, q: Floats) -> Floats | None:
        """The solution that q leads to, if any."""
        solution = np.clip(q, *self.span)[None]
        converge(self.field, self.constraints, self.solver, ITERATIONS, solution)
        return solution[0] if self._meets(solution[0], self.solver.errors[0]) else None

    def _meets(self, q: Floats, error: float) -> bool:
        return error < 1e-2 and bool(slacks(self.stage.world.tree, self.constraints, q).min(initial=1.0) > 0)

    def solutions(self, budget: Deadline) -> Iterator[Floats]:
        """Distinct solutions, in each batch by their least duration. Raises if there is none at all."""
        start, space = self.start, self.start.group.space
        if self._meets(start.q, 0.0) and (np.clip(start.q, *self.span) == start.q).all():
            yield start.q
        random, found = np.random.default_rng(0), np.empty((0, space.nq))
        nearest, least_error = start.q, math.inf
        for batch in range(BATCHES):
            budget.check()
            q = self._seeds(random, batch)
            converge(self.field, self.constraints, self.solver, ITERATIONS if batch else ITERATIONS // 2, q)
            errors, deep = self.solver.errors.copy(), []
            if errors.min() < least_error:
                nearest, least_error = q[errors.argmin()].copy(), errors.min()
            unwind(start.q, start.group.turns, self.span, q)
            for solution in self._quickest_first(q, errors):
                if (np.abs(found - solution).max(axis=1) < SAME / (1 + batch)).any():
                    continue
                found = np.vstack([found, solution])
                budget.check()
                pushed, depth = self._pushed(solution)
                if depth > DEEP:
                    deep.append(pushed)
                else:
                    yield pushed
            yield from deep
        if not len(found):
            raise self._unreachable(nearest)

    def _seeds(self, random: np.random.Generator, batch: int) -> Floats:
        start, space = self.start, self.start.group.space
        below, above = start.group.by_tangent(self.span, np.inf) - start.group.by_tangent(np.array([start.q] * 2), 0.0)
        lower = np.maximum(below, np.minimum(-np.pi, above - 2 * np.pi))  # a whole turn, where the range has one
        upper = np.minimum(above, lower + 2 * np.pi)
        steps = random.uniform(lower, upper, (BATCH_SIZE, space.nv)) * (SPREADS[min(batch, 1)] * self._steering)
        steps[0] *= batch > 0
        return np.clip(start.group.moved(start.q, steps), *self.span)

    def _quickest_first(self, q: Floats, errors: Floats) -> Iterator[Floats]:
        start, near = self.start, errors < 1e-2
        travel = start.group.steps_between(start.q, q)
        effort = np.sqrt(np.abs(travel) / start.limits[1]) + np.abs(travel) / start.limits[0]
        for slot in np.argsort(effort.max(axis=1) + 0.1 * effort.sum(axis=1), kind="stable"):
            if near[slot] and (errors[slot] <= SOLVED or self._meets(q[slot], errors[slot])):
                yield q[slot]

    def _pushed(self, solution: Floats) -> tuple[Floats, float]:
        pushed = solution[None].copy()
        depth = push_clear(self.field, self.constraints, self.solver, pushed)
        return (pushed[0], depth) if self._meets(pushed[0], self.solver.errors[0]) else (solution, math.inf)

    def _unreachable(self, nearest: Floats) -> PlanningError:
        short = np.maximum(-slacks(self.stage.world.tree, self.constraints, nearest), 0.0)
        turns, links = (
            self.constraints.kinds >= EULER,
            " and ".join(sorted({repr(pose.link) for pose in self.target.poses})),
        )
        distance, angle = short[~turns].max(initial=0.0), short[turns].max(initial=0.0)
        constraints = " and the path constraints" if self.start.tool.names else ""
        return PlanningError(
            f"the {self.target.name} is out of reach for {links} within the joint limits{constraints}: "
            f"the nearest pose found misses it by {1e3 * distance:.1f} mm and {angle:.3f} rad",
            ErrorCode.GOAL_UNREACHABLE,
        )


def configurations(
    stage: CollisionModel, start: StartState, target: GoalRegion, budget: Deadline, near: Floats | None = None
) -> Iterator[tuple[Floats, IkSolutions | None]]:
    """Each with the solver that may move it further, if it is free to. The first is the one that `near` leads to."""
    if not target.poses:
        yield read_goal(start, target.joints), None
        return
    postures = IkSolutions(stage, start, target)
    if near is not None and (q := postures.settle(near)) is not None:
        yield q, None
    for q in postures.solutions(budget):
        yield q, postures if postures.redundant and not target.joints.positions else None
