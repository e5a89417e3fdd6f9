"""Straight lines of the tool: a path along one on a single branch, and the constraints that prove it."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner._jit.progress import import_late
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.certificate.tool import ToolLimits
from ep_planner.planning.constraints.goals import (
    GoalRegion,
    PoseConstraint,
    columns,
    joined,
    pack_constraints,
    pose_constraints,
)
from ep_planner.planning.constraints.pose import EULER, ConstraintKind, slacks
from ep_planner.planning.ik.solutions import IkSolutions
from ep_planner.planning.ik.solver import track
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.problem.problem import Problem
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.kinematics import frame_matrices

TUBE = 0.001  # m from the line
STEADY = 0.01  # rad of orientation, where the line's two ends have the same
STEP = (0.005, 0.02)  # m and rad between the seed's points
LONGEST_JUMP = 0.2  # rad of any joint in one such step
MOST_STEPS = 2000


class ToolLine(NamedTuple):
    path: Floats  # (n, nq) from where the line begins
    tool: ToolLimits  # the problem's, and the constraints that keep the tool on the line


def follow_line(problem: Problem, q_from: Floats, region: GoalRegion) -> ToolLine | Refusal:
    """Track the straight line from the tool's pose at `q_from` to a goal."""
    goal, tree, limits = region.poses[0], problem.collision.tree, problem.needs.tool
    constraints = pose_constraints(problem.collision, goal)
    has_position = constraints and constraints[0][0] < EULER and np.isfinite(constraints[0][4]).all()
    if len(region.poses) > 1 or region.joints.positions or not has_position:
        raise InputError(f"the straight {region.name} must be one pose, with a position", ErrorCode.UNSUPPORTED)
    _, frame, T_frame_tool, T_root_end, _ = constraints[0]
    T_root_begin = frame_matrices(tree, q_from)[frame] @ T_frame_tool
    poses = _poses_along(T_root_begin, T_root_end, turning=len(constraints) > 1)

    tracked, path = pack_constraints(constraints), np.tile(q_from, (len(poses), 1))
    tracked.aims[0] = 0.0
    solved = track(tracked, IkSolutions(problem, region, q_from).solver_to_limits, columns(poses), path)
    if refusal := _break_in(problem.group, region.name, path, solved, poses):
        return refusal

    kept = [_tube(constraints[0], T_root_begin[:3, 3])]
    steady = [(*constraint[:4], np.maximum(constraint[4], STEADY)) for constraint in constraints[1:]]
    if steady and slacks(tree, pack_constraints(steady), q_from)[0] > STEADY / 4:
        kept += steady
    names = tuple(f"the straight line of {goal.link!r} to the {region.name}" for _ in kept)
    return ToolLine(
        path, ToolLimits(joined(pack_constraints(kept), limits.constraints), names + limits.names, limits.cap)
    )


def _poses_along(begin: Floats, end: Floats, turning: bool) -> Floats:
    transform = import_late("scipy.spatial.transform")
    turns = transform.Rotation.from_matrix([begin[:3, :3], (end if turning else begin)[:3, :3]])
    steps = max(math.dist(begin[:3, 3], end[:3, 3]) / STEP[0], (turns[0].inv() * turns[1]).magnitude() / STEP[1])
    shares = np.linspace(0, 1, 2 + min(int(steps), MOST_STEPS))
    poses = begin + shares[:, None, None] * (end - begin)
    poses[:, :3, :3] = transform.Slerp([0, 1], turns)(shares).as_matrix()
    return poses


def _tube(constraint: PoseConstraint, begin: Floats) -> PoseConstraint:
    _, frame, T_frame_tool, T_root_end, _ = constraint
    line, T_root_tube = T_root_end[:3, 3] - begin, np.eye(4)
    T_root_tube[:3, :3] = np.linalg.svd(line[None])[2][[1, 2, 0]].T  # z along the line; a cylinder has no handedness
    T_root_tube[:3, 3] = begin + line / 2
    half_length = float(np.linalg.norm(line)) / 2
    return int(ConstraintKind.CYLINDER), frame, T_frame_tool, T_root_tube, np.array([TUBE, TUBE, half_length + TUBE])


def _break_in(group: JointGroup, place: str, path: Floats, solved: int, poses: Floats) -> Refusal | None:
    jumps = np.abs(np.diff(path[:solved], axis=0))
    if jumps.max(initial=0.0) > LONGEST_JUMP:
        step, i = np.argwhere(jumps > LONGEST_JUMP)[0]
        cause = f"passes a singularity, where {group.joint_of_q[i]!r} would jump by {jumps[step, i]:.2f}"
    elif solved < len(path):
        step, at_limit = (
            solved - 1,
            ((path[solved] <= group.soft[0] + 1e-3) | (path[solved] >= group.soft[1] - 1e-3)),
        )
        limit = f"meets the limit of {group.joint_of_q[int(at_limit.argmax())]!r}"
        cause = limit if at_limit.any() else "meets a singularity or the edge of the arm's reach"
    else:
        return None
    distance = math.dist(poses[0, :3, 3], poses[step, :3, 3])
    message = f"after {1e3 * distance:.0f} mm, the straight line to the {place} {cause}"
    return Refusal.of(PlanningError(message, ErrorCode.GOAL_UNREACHABLE))
