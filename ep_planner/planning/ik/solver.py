"""Inverse kinematics: Levenberg-Marquardt on the planner's own costs, for BATCH_SIZE seeds at once."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, by_reference, kernel
from ep_planner._jit.arrays import clear
from ep_planner.geometry.product import Space, integrate
from ep_planner.planning.constraints.pose import PoseConstraints
from ep_planner.planning.costs.obstacles import ObstacleCost, add_obstacle_terms
from ep_planner.planning.costs.pose import add_pose_terms
from ep_planner.planning.model.workspace import WORKSPACE
from ep_planner.reduction.banded import add_block, add_entry, factorise, make_band, make_vector, solve
from ep_planner.robot.batched_kinematics import BATCH_SIZE, place_batch
from ep_planner.robot.kinematics import Tree

SOLVED = 1e-15  # the constraints' potential: errors of about 1e-7
DAMPING = 0.3  # per unit of potential, so steps are short far off and Newton's close by
LEAST_DAMPING = 1e-9
LONGEST_STEP = 0.6  # rad
PUSH_ITERATIONS = 8
PUSH_WEIGHT = 0.02  # of the obstacles against the constraints, so that they only move what the constraints leave free
PUSH_DAMPING = 2e-5
PUSH_PROGRESS = 0.9  # the share of the obstacles' potential that one push may leave
POLISH_ITERATIONS = 12


@by_reference
class IkSolver(NamedTuple):
    """A robot, its joints' ranges, and scratch."""

    tree: Tree
    space: Space
    span: Floats  # (2, nq)
    solved: float  # the constraints' cost at which a seed stops
    weights: Floats  # (nv,) of the joints, in the length of a step
    value: Floats  # (1,), as are the first axes of the next three
    phase: Floats
    gradient: Floats
    hessian: Floats
    band: Floats
    step: Floats  # a vector for the band
    joint_force: Floats  # (nv,)
    errors: Floats  # (BATCH_SIZE,) the constraints' cost for each seed, where it ended
    poses: Floats  # (F, 12 × BATCH_SIZE)


def ik_solver(tree: Tree, space: Space, span: Floats) -> IkSolver:
    return IkSolver(tree, space, span, SOLVED, *WORKSPACE.take(_make_scratch, len(tree.parents), space.nv))


def _make_scratch(frames: int, nv: int) -> tuple[Floats, ...]:
    terms = np.zeros(1), np.full(1, 0.5), np.zeros((1, nv)), np.zeros((1, nv, nv))
    batch = np.zeros(BATCH_SIZE), np.zeros((frames, 12 * BATCH_SIZE))
    return np.ones(nv), *terms, make_band(1, nv, 1), make_vector(1, nv), np.zeros(nv), *batch


@kernel
def _step(solver: IkSolver, damping: float, q: Floats) -> None:
    """Move q by the damped Newton step of the solver's terms, holding a joint that they press against its limit."""
    space, gradient, step = solver.space, solver.gradient[0], solver.step[0]
    clear(solver.band)
    add_block(solver.band, 0, 0, 1.0, solver.hessian[0])
    for v in range(space.nv):
        add_entry(solver.band, 0, v, 0, v, damping * solver.weights[v])
        step[v] = -gradient[v]
    for line in range(len(space.line_q)):
        i, v = space.line_q[line], space.line_v[line]
        if (q[i] <= solver.span[0, i] and gradient[v] > 0.0) or (q[i] >= solver.span[1, i] and gradient[v] < 0.0):
            add_entry(solver.band, 0, v, 0, v, 1e6)
    if not factorise(solver.band, 0, 1, space.nv):
        return
    solve(solver.band, space.nv, solver.step)
    size = LONGEST_STEP
    for v in range(space.nv):
        size = max(size, abs(step[v]))
    for v in range(space.nv):
        step[v] *= LONGEST_STEP / size
    integrate(space, q, step, q)
    for i in space.line_q:
        q[i] = min(max(q[i], solver.span[0, i]), solver.span[1, i])


@kernel
def converge(constraints: PoseConstraints, solver: IkSolver, iterations: int, q: Floats) -> None:
    """Move each row of q towards the constraints' aims, and leave what remains in `solver.errors`."""
    tree, poses = solver.tree, solver.poses
    for slot in range(len(q)):
        solver.errors[slot] = math.inf
    for iteration in range(iterations + 1):
        place_batch(tree, q, poses)
        busy = False
        for slot in range(len(q)):
            if solver.errors[slot] > solver.solved:
                clear(solver.gradient)
                clear(solver.hessian)
                error = add_pose_terms(
                    tree, constraints, poses, slot, solver.joint_force, solver.gradient[0], solver.hessian[0]
                )
                solver.errors[slot] = error
                if error > solver.solved and iteration < iterations:
                    _step(solver, DAMPING * error + LEAST_DAMPING, q[slot])
                    busy = True
        if not busy:
            return


@kernel
def push_clear(obstacles: ObstacleCost, constraints: PoseConstraints, solver: IkSolver, q: Floats) -> float:
    """Move one solution (1, nq) away from obstacles as far as the constraints let it. Returns their cost."""
    before = math.inf
    for _ in range(PUSH_ITERATIONS):
        clear(solver.value)
        clear(solver.gradient)
        clear(solver.hessian)
        add_obstacle_terms(obstacles, solver.phase, q, solver.value, solver.gradient, solver.hessian)
        if solver.value[0] == 0.0 or solver.value[0] > PUSH_PROGRESS * before:
            break
        before = solver.value[0]
        gradient, hessian = solver.gradient[0], solver.hessian[0]
        for v in range(len(gradient)):
            gradient[v] *= PUSH_WEIGHT
            for u in range(len(gradient)):
                hessian[v, u] *= PUSH_WEIGHT
        add_pose_terms(solver.tree, constraints, obstacles.batch.poses, 0, solver.joint_force, gradient, hessian)
        _step(solver, PUSH_DAMPING, q[0])
        converge(constraints, solver, 2, q)
    converge(constraints, solver, POLISH_ITERATIONS, q)
    return solver.value[0]


@kernel
def track(constraints: PoseConstraints, solver: IkSolver, targets: Floats, path: Floats) -> int:
    """Follow `targets` (n, 4, 3) for all constraints from path[0], on one branch. Returns how many are solved."""
    for k in range(1, len(path)):
        for i in range(path.shape[1]):
            path[k, i] = path[k - 1, i]
        for i in range(constraints.targets.size):
            constraints.targets.flat[i] = targets[k].flat[i % 12]
        converge(constraints, solver, 3 * POLISH_ITERATIONS, path[k : k + 1])
        if not solver.errors[0] <= SOLVED:
            return k
    return len(path)


@kernel
def unwind(start: Floats, turns: Bools, span: Floats, q: Floats) -> None:
    """Turn each coordinate that `turns` by whole turns, to where it is nearest the start within its range."""
    for row in range(len(q)):
        for i in range(len(start)):
            if turns[i]:
                least, most = (
                    np.ceil((span[0, i] - q[row, i]) / math.tau),
                    np.floor((span[1, i] - q[row, i]) / math.tau),
                )
                q[row, i] += math.tau * min(max(np.rint((start[i] - q[row, i]) / math.tau), least), most)
