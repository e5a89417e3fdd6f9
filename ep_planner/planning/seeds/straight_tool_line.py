"""Straight lines of the tool: a seed that follows one on a single branch, and the rules that prove it straight."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError, PlanningError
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
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.problem import StartState
from ep_planner.robot.kinematics import frame_matrices

TUBE = 0.001  # m from the line
STEADY = 0.01  # rad of orientation, where the line's two ends have the same
STEP = (0.005, 0.02)  # m and rad between the seed's points
LONGEST_JUMP = 0.2  # rad of any joint in one such step
MOST_STEPS = 2000


def follow_line(stage: CollisionModel, start: StartState, target: GoalRegion) -> tuple[Floats, StartState]:
    """A path from the start along the line to the target, and the start with the line's rules added."""
    goal = target.poses[0]
    constraints = pose_constraints(stage, goal)
    if (
        len(target.poses) > 1
        or target.joints.positions
        or not constraints
        or not (constraints[0][0] < EULER and np.isfinite(constraints[0][4]).all())
    ):
        raise InputError(f"the straight {target.name} must be one pose, with a position", ErrorCode.UNSUPPORTED)
    if start.rates.any():
        raise InputError("a straight line must start at rest: put a via point before it", ErrorCode.UNSUPPORTED)
    _, frame, T_frame_tool, T_root_end, _ = constraints[0]
    T_root_begin = frame_matrices(stage.world.tree, start.q)[frame] @ T_frame_tool
    poses = _poses_along(T_root_begin, T_root_end, turning=len(constraints) > 1)

    postures, tracked = IkSolutions(stage, start, target), pack_constraints(constraints)
    tracked.aims[0] = 0.0
    path = np.tile(start.q, (len(poses), 1))
    solved = track(postures.field, tracked, postures.solver, columns(poses), path)
    _refuse_a_break(start, target, path, solved, poses)

    kept = [_tube(constraints[0], T_root_begin[:3, 3])]
    steady = [(*constraint[:4], np.maximum(constraint[4], STEADY)) for constraint in constraints[1:]]
    if steady and slacks(stage.world.tree, pack_constraints(steady), start.q)[0] > STEADY / 4:
        kept += steady
    names = tuple(f"the straight line of {goal.link!r} to the {target.name}" for _ in kept)
    tool = start.tool._replace(
        constraints=joined(pack_constraints(kept), start.tool.constraints), names=names + start.tool.names
    )
    return path, replace(start, tool=tool)


def _poses_along(begin: Floats, end: Floats, turning: bool) -> Floats:
    turns = Rotation.from_matrix([begin[:3, :3], (end if turning else begin)[:3, :3]])
    steps = max(math.dist(begin[:3, 3], end[:3, 3]) / STEP[0], (turns[0].inv() * turns[1]).magnitude() / STEP[1])
    shares = np.linspace(0, 1, 2 + min(int(steps), MOST_STEPS))
    poses = begin + shares[:, None, None] * (end - begin)
    poses[:, :3, :3] = Slerp([0, 1], turns)(shares).as_matrix()
    return poses


def _tube(constraint: PoseConstraint, begin: Floats) -> PoseConstraint:
    _, frame, T_frame_tool, T_root_end, _ = constraint
    line, T_root_tube = T_root_end[:3, 3] - begin, np.eye(4)
    T_root_tube[:3, :3] = np.linalg.svd(line[None])[2][[1, 2, 0]].T  # z along the line; a cylinder has no handedness
    T_root_tube[:3, 3] = begin + line / 2
    half_length = float(np.linalg.norm(line)) / 2
    return int(ConstraintKind.CYLINDER), frame, T_frame_tool, T_root_tube, np.array([TUBE, TUBE, half_length + TUBE])


def _refuse_a_break(start: StartState, target: GoalRegion, path: Floats, solved: int, poses: Floats) -> None:
    jumps = np.abs(np.diff(path[:solved], axis=0))
    if jumps.max(initial=0.0) > LONGEST_JUMP:
        step, i = np.argwhere(jumps > LONGEST_JUMP)[0]
        cause = f"passes a singularity, where {start.group.joint_of_q[i]!r} would jump by {jumps[step, i]:.2f}"
    elif solved < len(path):
        step, at_limit = (
            solved - 1,
            ((path[solved] <= start.group.soft[0] + 1e-3) | (path[solved] >= start.group.soft[1] - 1e-3)),
        )
        limit = f"meets the limit of {start.group.joint_of_q[int(at_limit.argmax())]!r}"
        cause = limit if at_limit.any() else "meets a singularity or the edge of the arm's reach"
    else:
        return
    distance = math.dist(poses[0, :3, 3], poses[step, :3, 3])
    message = f"after {1e3 * distance:.0f} mm, the straight line to the {target.name} {cause}"
    raise PlanningError(message, ErrorCode.GOAL_UNREACHABLE)
