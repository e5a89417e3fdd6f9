"""The search for distinct valid solutions of the inverse kinematics, from the start and then from a table of seeds."""

import math
from typing import NamedTuple

from ep_planner._jit import Bools, Floats, Ints, by_reference, kernel
from ep_planner._jit.arrays import copy
from ep_planner.geometry import so3
from ep_planner.geometry.vectors import Transform, compose, transform_at
from ep_planner.planning.constraints.pose import PoseConstraints, placed_slack
from ep_planner.planning.ik.solver import SOLVED, IkSolver, converge, unwind
from ep_planner.robot.bodies import World
from ep_planner.robot.kinematics import place_frames, set_transform
from ep_planner.robot.nearest_pair import NO_PAIR, PairScratch, first_too_close

STRIDE = 5  # iterations between looks at a seed's progress
MOST_STRIDES = 100
PROGRESS = 0.5  # the share of its cost that a seed may keep over one stride
PATIENT_PROGRESS = 0.98  # likewise, once the first seeds have not been enough
HASTY_SEEDS = 32
NEARLY_SOLVED = 1e-6  # of the cost, below which a seed goes on while it gains at all, as it must near a singularity
LEAST_PROGRESS = 0.9999
HOPELESS = 1e-2  # of the cost, above which a seed that has stalled is not worth checking against the tolerances
PATIENCE = 200  # seeds in a row that find nothing new, after which a search that has found something ends
DISTINCT = 1e-3  # rad or m in some coordinate, by which two solutions differ
ROUGHLY_DISTINCT = 0.1  # likewise, where they only meet the goal by its tolerances


@by_reference
class IkSearch(NamedTuple):
    start: Floats  # (nq,)
    seeds: Floats  # (S, nq)
    relative: Bools  # (nq,) the coordinates in which a seed is a step from the start
    frame: Floats  # (1, 4, 3) T_root_frame, of the frame that poses are given in
    turns: Bools  # (nq,) the coordinates in which whole turns make no difference
    quaternions: Ints  # where each begins in q, in order
    span: Floats  # (2, nq) the joints' ranges. The solver's own is endless where one holds a whole turn.
    required: Floats  # (P,) the least distance of each pair
    q: Floats  # (1, nq) scratch
    seen: Floats  # (S + 1, nq) scratch: the solutions so far, valid or not


@kernel
def _descend(constraints: PoseConstraints, solver: IkSolver, progress: float, q: Floats) -> float:
    """Move q (1, nq) until it is solved or stalls. Returns the constraints' cost there; infinity if it does neither."""
    before = math.inf
    for _ in range(MOST_STRIDES):
        converge(constraints, solver, STRIDE, q)
        error = solver.errors[0]
        if not solver.solved < error < (LEAST_PROGRESS if error < NEARLY_SOLVED else progress) * before:
            return error
        before = error
    return math.inf


@kernel
def _is_among(others: Floats, q: Floats, radius: float, search: IkSearch) -> bool:
    turns, quaternions = search.turns, search.quaternions
    for other in others:
        apart, i, k = 0.0, 0, 0
        while i < len(q):
            if k < len(quaternions) and i == quaternions[k]:
                cos = abs(q[i] * other[i] + q[i + 1] * other[i + 1] + q[i + 2] * other[i + 2] + q[i + 3] * other[i + 3])
                apart, i, k = max(apart, 2.0 * math.acos(min(cos, 1.0))), i + 4, k + 1
            else:
                step = abs(q[i] - other[i])
                apart, i = max(apart, math.pi - abs(step % math.tau - math.pi) if turns[i] else step), i + 1
        if apart < radius:
            return True
    return False


@kernel
def _meets(constraints: PoseConstraints, world: World, span: Floats, q: Floats, poses: Floats) -> bool:
    for i in range(len(q)):
        if not span[0, i] <= q[i] <= span[1, i]:
            return False
    place_frames(world.tree, q, poses)
    is_met = True
    for k in range(len(constraints.kinds)):
        is_met = is_met and placed_slack(constraints, k, poses) > 0.0
    return is_met


@kernel
def _place_seed(search: IkSearch, seed: int, q: Floats) -> None:
    """Seed 0 is the start."""
    for i in range(len(q)):
        value = search.seeds[seed - 1, i] + search.relative[i] * search.start[i] if seed else search.start[i]
        q[i] = min(max(value, search.span[0, i]), search.span[1, i])


@kernel
def _solve(
    constraints: PoseConstraints,
    solver: IkSolver,
    search: IkSearch,
    world: World,
    scratch: PairScratch,
    out: Floats,
) -> int:
    """Fill the first rows of `out` (count, nq), and return how many.

    Rough solutions, which meet the goal only by its tolerances, stand there until the first exact one is found.
    """
    q, seen, found, rough, last_new = search.q, 0, 0, 0, 0
    for seed in range(len(search.seeds) + 1):
        if found == len(out) or (found + rough and seed > last_new + PATIENCE):
            break
        _place_seed(search, seed, q[0])
        error = _descend(constraints, solver, PROGRESS if seed < HASTY_SEEDS else PATIENT_PROGRESS, q)
        is_exact = error <= SOLVED
        if not (is_exact or (error < HOPELESS and not found and rough < len(out))):
            continue
        unwind(search.start, search.turns, search.span, q)
        others, radius = (search.seen[:seen], DISTINCT) if is_exact else (out[:rough], ROUGHLY_DISTINCT)
        if _is_among(others, q[0], radius, search) or not _meets(constraints, world, search.span, q[0], scratch.poses):
            continue
        if is_exact:
            copy(q[0], search.seen[seen])
            seen += 1
        if first_too_close(world, search.required, q[0], scratch) == NO_PAIR:
            copy(q[0], out[found if is_exact else rough])
            found, rough, last_new = found + is_exact, rough + (not is_exact), seed
    return found or rough


@kernel
def _transform_of(pose: Floats) -> Transform:
    x, y, z, _ = so3.to_transform(so3.quaternion_at(pose, 3))
    return x, y, z, (pose[0], pose[1], pose[2])


@kernel
def solve_each(
    constraints: PoseConstraints,
    solver: IkSolver,
    search: IkSearch,
    world: World,
    scratch: PairScratch,
    poses: Floats,
    out: Floats,
    counts: Ints,
) -> None:
    """Write up to `count` solutions to each of `out` (n, count, nq), and their number to `counts`.

    With `poses` (n, 7), each in turn is the target of all the constraints. With no rows, they keep their own.
    """
    for i in range(len(out)):
        for k in range(len(constraints.kinds) if len(poses) else 0):
            set_transform(constraints.targets, k, compose(transform_at(search.frame, 0), _transform_of(poses[i])))
        counts[i] = _solve(constraints, solver, search, world, scratch, out[i])
