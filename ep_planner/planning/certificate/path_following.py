"""The proof that a curve follows a path: at every instant it is within the tolerance of a place that never goes back.

The curve is cut into steps that each lie within one quintic and one edge of the path. Over a step, the error strays at
most an eighth of its acceleration from the chord between its two ends. A step with too little slack for that is halved.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ep_planner._jit import Floats, Ints, inline, kernel
from ep_planner._jit.arrays import copy
from ep_planner.geometry import so3
from ep_planner.geometry.vectors import Transform, add_scaled, compose, norm, relative, row, scale, sub, transform_at
from ep_planner.planning.certificate.motion_bounds import ACCELERATION, bound_frames, point_acceleration
from ep_planner.planning.certificate.tool import ToolCheck, go_to, top_speeds
from ep_planner.planning.constraints.nominal_path import JointPolyline, NominalPath, Progress
from ep_planner.planning.constraints.pose import EULER, PoseConstraints, error_slack
from ep_planner.planning.deadline import Deadline
from ep_planner.robot.kinematics import SLIDE

DEEPEST = 24  # halvings of a step
BATCH = 2000  # steps between looks at the clock
ROUND_OFF = 1e-9  # m or rad
PROVEN, UNDECIDED, BROKEN = range(3)


def first_departure(check: ToolCheck, progress: Progress, deadline: Deadline) -> float | None:
    """An instant at which the curve is not proven to be on its path, as a knot's index plus a share; or None."""
    path = progress.path
    judge: Callable[[Floats], Ints]
    if isinstance(path, NominalPath):
        judge, vertices = partial(_tool_verdicts, check, path), len(path.poses)
    else:
        judge, vertices = partial(_joint_verdicts, check, path), len(path.points)
    steps = _steps(progress, len(check.knots), vertices)
    waiting = [(steps[first : first + BATCH], 0) for first in reversed(range(0, len(steps), BATCH))]
    while waiting:
        deadline.check()
        steps, depth = waiting.pop()
        verdicts = judge(steps)
        if len(failed := steps[verdicts >= (UNDECIDED if depth == DEEPEST else BROKEN)]):
            return float(failed[0, 0, 0])
        halves = _halved(steps[verdicts == UNDECIDED])
        waiting += [(halves[first : first + BATCH], depth + 1) for first in reversed(range(0, len(halves), BATCH))]
    return None


def _steps(progress: Progress, knots: int, vertices: int) -> Floats:
    """(n, 2, 2) the instant and the place at which each step begins and ends. They cover the whole curve."""
    instants = np.maximum.accumulate(np.r_[0, progress.instants, knots - 1].clip(0, knots - 1))
    places = np.maximum.accumulate(np.pad(progress.places, 1, "edge").clip(0, vertices - 1))
    rows = np.arange(len(instants), dtype=float)
    whole = (np.interp(np.arange(math.ceil(column[0]), column[-1]), column, rows) for column in (instants, places))
    cuts = np.unique(np.concatenate([rows, *whole]))
    ends = np.column_stack([np.interp(cuts, rows, instants), np.interp(cuts, rows, places)])
    return np.stack([ends[:-1], ends[1:]], axis=1)


def _halved(steps: Floats) -> Floats:
    halves = np.repeat(steps, 2, axis=0)
    halves[::2, 1] = halves[1::2, 0] = steps.mean(axis=1)
    return halves


def _joint_verdicts(check: ToolCheck, path: JointPolyline, steps: Floats) -> Ints:
    segments = np.minimum(steps[:, :, 0].mean(axis=1).astype(int), len(check.knots) - 2)
    edges = np.minimum(steps[:, :, 1].mean(axis=1).astype(int), len(path.points) - 2)
    u, shares = steps[:, :, 0] - segments[:, None], (steps[:, :, 1] - edges[:, None])[:, :, None]
    travel = np.einsum("nip,nep->nei", check.bounds.quintics[segments], u[:, :, None] ** np.arange(6))
    wanted = (1 - shares) * path.points[edges, None] + shares * path.points[edges + 1, None]
    slack = path.tolerance - np.linalg.norm(check.knots[segments, None] + travel - wanted, axis=2).max(axis=1)
    stray = np.linalg.norm(check.bounds.peaks[segments, :, 2], axis=1) * (u[:, 1] - u[:, 0]) ** 2 / 8
    return np.where(slack > stray + ROUND_OFF, PROVEN, np.where(slack > ROUND_OFF, UNDECIDED, BROKEN))


def _tool_verdicts(check: ToolCheck, path: NominalPath, steps: Floats) -> Ints:
    verdicts = np.zeros(len(steps), np.int64)
    _judge_steps(check, path.poses, path.tolerances, path.hands, steps, np.empty_like(check.poses), verdicts)
    return verdicts


@kernel
def _judge_steps(
    check: ToolCheck,
    poses: Floats,
    tolerances: PoseConstraints,
    hands: Ints,
    steps: Floats,
    begin: Floats,
    verdicts: Ints,
) -> None:
    """`begin` (F, 4, 3) is scratch, for the frames where a step begins."""
    bounded = -1
    for k in range(len(steps)):
        segment = min(int(0.5 * (steps[k, 0, 0] + steps[k, 1, 0])), len(check.knots) - 2)
        edge = min(int(0.5 * (steps[k, 0, 1] + steps[k, 1, 1])), len(poses) - 2)
        if segment != bounded:
            bound_frames(check.tree, check.knots[segment], check.bounds.peaks[segment], check.motion)
            bounded = segment
        go_to(check, segment, steps[k, 0, 0] - segment)
        copy(check.poses, begin)
        go_to(check, segment, steps[k, 1, 0] - segment)
        for c in range(len(hands)):
            ends = poses[edge, hands[c]], poses[edge + 1, hands[c]]
            shares, length = (steps[k, 0, 1] - edge, steps[k, 1, 1] - edge), steps[k, 1, 0] - steps[k, 0, 0]
            verdicts[k] = max(verdicts[k], _judge(check, tolerances, c, begin, ends, shares, length))


@inline
def _turn_of(ends: tuple[Floats, Floats]) -> tuple[float, float, float]:
    return so3.log(so3.multiply(so3.conjugate(so3.quaternion_at(ends[0], 3)), so3.quaternion_at(ends[1], 3)))


@kernel
def _pose_on_edge(ends: tuple[Floats, Floats], share: float) -> Transform:
    x, y, z, _ = so3.to_transform(so3.multiply(so3.quaternion_at(ends[0], 3), so3.exp(scale(share, _turn_of(ends)))))
    first = so3.vector_at(ends[0], 0)
    return x, y, z, add_scaled(first, share, sub(so3.vector_at(ends[1], 0), first))


@kernel
def _judge(
    check: ToolCheck,
    tolerances: PoseConstraints,
    c: int,
    begin: Floats,
    ends: tuple[Floats, Floats],
    shares: tuple[float, float],
    length: float,
) -> int:
    """For one tolerance, over a step of `length` in u and between two `shares` of an edge. Rates are per step."""
    kind, frame, bounds = tolerances.kinds[c], tolerances.frames[c], row(tolerances.bounds, c)
    T_frame_tool = transform_at(tolerances.tools, c)
    T0_path, T1_path = _pose_on_edge(ends, shares[0]), _pose_on_edge(ends, shares[1])
    E0 = relative(T0_path, compose(transform_at(begin, frame), T_frame_tool))
    E1 = relative(T1_path, compose(transform_at(check.poses, frame), T_frame_tool))
    slack0, slack1 = error_slack(kind, bounds, E0), error_slack(kind, bounds, E1)
    if not (slack0 > ROUND_OFF and slack1 > ROUND_OFF):
        return BROKEN
    linear, angular = top_speeds(check, frame, norm(T_frame_tool[3]))
    path_turn = norm(_turn_of(ends)) * (shares[1] - shares[0])
    if kind >= EULER:  # in the operator norm, in which a turn by θ is 2 sin(θ/2) long
        stray = (_angular_acceleration(check, frame) * length**2 + (angular * length + path_turn) ** 2) / 8.0
        spare = _chord(slack0) + _chord(slack1) - _matrix_distance(E0, E1) - 2.0 * stray
    else:  # the region is convex, so it holds the chord
        drift = linear * length + norm(sub(T1_path[3], T0_path[3]))
        pull = point_acceleration(check.tree, check.motion, frame, norm(T_frame_tool[3]), 0) * length**2
        spare = min(slack0, slack1) - (pull + 2.0 * path_turn * drift + path_turn**2 * (norm(E0[3]) + drift)) / 8.0
    return PROVEN if spare > ROUND_OFF else UNDECIDED


@inline
def _chord(angle: float) -> float:
    return 2.0 * math.sin(0.5 * min(angle, math.pi))


@inline
def _matrix_distance(A: Transform, B: Transform) -> float:
    """Between two rotations, the operator norm is the Frobenius norm over √2."""
    return norm((norm(sub(A[0], B[0])), norm(sub(A[1], B[1])), norm(sub(A[2], B[2])))) / math.sqrt(2.0)


@inline
def _angular_acceleration(check: ToolCheck, frame: int) -> float:
    total = 0.0
    while frame != 0:
        if check.tree.motions[frame] != SLIDE:
            total += check.motion[frame, ACCELERATION]
        frame = check.tree.parents[frame]
    return total
