"""A request's path constraints, and its cap on the tool's speed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.certificate.caveats import caveat
from ep_planner.planning.certificate.tool import NO_TOOL_LIMITS, SpeedCap, ToolLimits
from ep_planner.planning.constraints.goals import (
    GoalRegion,
    PoseConstraint,
    goal_region,
    observer_of,
    pack_constraints,
    pose_constraints,
)
from ep_planner.planning.constraints.joints import goal_positions, joint_ranges
from ep_planner.planning.constraints.pose import EULER, slacks
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.request import JointGoal, Request, goals_of, parts_of
from ep_planner.robot.kinematics import frame_matrices

NEAR_GIMBAL_LOCK = 0.1  # the cosine of the middle Euler angle
_Y_LAST = np.eye(4)[:, [2, 0, 1, 3]]  # axes in the order z, x, y


class PathConstraints(NamedTuple):
    tool: ToolLimits = NO_TOOL_LIMITS
    joint_ranges: Floats | None = None  # (2, nq)
    caveats: tuple[str, ...] = ()

    def error_at(self, collision: CollisionChecker, q: Floats, place: str) -> PlanningError | None:
        """The refusal of a start, via point or goal that breaks one."""
        ranges, tool = self.joint_ranges, self.tool
        if ranges is not None and (excess := np.maximum(ranges[0] - q, q - ranges[1])).max() > 0:
            joint = collision.group.joint_of_q[int(excess.argmax())]
            message = f"the {place} breaks the path constraint on {joint!r} by {excess.max():.4g}"
        elif tool.names and (room := slacks(collision.tree, tool.constraints, q)).min() <= 0:
            worst = int(room.argmin())
            unit = "rad" if tool.constraints.kinds[worst] >= EULER else "m"
            message = f"the {place} breaks {tool.names[worst]} by {-room[worst]:.4g} {unit}"
        else:
            return None
        return PlanningError(message, ErrorCode.CONSTRAINT_VIOLATED)


_UNCONSTRAINED = PathConstraints()


def read_path_constraints(
    collision: CollisionChecker, request: Request, visited: Floats, goals: Sequence[GoalRegion]
) -> PathConstraints:
    """For a motion that passes the configurations `visited` (n, nq), the first at its start, and then these goals."""
    cap = None if request.max_tool_speed is None else _speed_cap(collision, request)
    if request.path_constraints is None:
        return PathConstraints(ToolLimits(cap=cap)) if cap else _UNCONSTRAINED
    region = goal_region(collision, request.path_constraints, "path")
    _refuse_unsupported(collision, region)
    constraints, observers, names, tilted = [], [], [], []
    for pose in region.poses:
        for constraint in pose_constraints(collision, pose):
            observers.append(observer_of(collision, pose))
            if not pose.relative and _meets_gimbal_lock(collision, constraint, visited, goals):
                kind, frame, tool, target, bounds = constraint
                constraint = kind, frame, tool @ _Y_LAST, target @ _Y_LAST, bounds[[2, 0, 1]]
                tilted.append(repr(pose.link))
            constraints.append(constraint)
            names.append(
                f"the path constraint on the {'orientation' if constraint[0] >= EULER else 'position'} of {pose.link!r}"
            )
    caveats = caveat(
        "Euler angles are undefined on the way, so the path constraint bounds the tilt of the y axis of", tilted
    )
    tool_limits = ToolLimits(pack_constraints(constraints, observers), tuple(names), cap)
    return PathConstraints(tool_limits, joint_ranges(collision, region.joints, visited[0]), caveats)


def _refuse_unsupported(collision: CollisionChecker, region: GoalRegion) -> None:
    if not region.is_free or region.blend is not None:
        raise InputError(
            "a path constraint cannot be straight, or have any other way to it: set that on a goal or via point"
        )
    for pose in region.poses:
        if (
            not pose.relative
            and (mount := collision.model.find_mount(pose.frame))
            and collision.group.carriers[mount.frame]
        ):
            message = f"a path constraint is given in {pose.frame!r}, which moves: give it in a frame that stands still"
            raise InputError(f"{message}, or set `relative`", ErrorCode.UNSUPPORTED)
    joints = collision.group.robot.joints
    if mimics := [name for name in region.joints.positions if name in joints and joints[name].mimic]:
        raise InputError(
            f"a path constraint names the mimic joints {mimics}: name their leaders", ErrorCode.UNSUPPORTED
        )


def _meets_gimbal_lock(
    collision: CollisionChecker, constraint: PoseConstraint, visited: Floats, goals: Sequence[GoalRegion]
) -> bool:
    """Whether it leaves only y free, and the motion turns about y by nearly a right angle or more.

    Past that, XYZ Euler angles put half a turn on both x and z, however small the tilt is.
    """
    kind, frame, tool, target, bounds = constraint
    if kind != EULER or np.isinf(bounds).tolist() != [False, True, False]:
        return False
    named = [goal_positions(collision, goal.joints, visited[0]) for goal in goals if not goal.poses]
    rotations = [frame_matrices(collision.tree, q)[frame, :3, :3] for q in (*visited, *named)]
    for own in (goal.constraints for goal in goals):
        on_frame = np.flatnonzero((own.kinds >= EULER) & (own.frames == frame) & (own.observers == 0))
        rotations += [own.targets[k, :3].T @ own.tools[k, :3] for k in on_frame]
    return any(target[:3, 2] @ R_root_frame @ tool[:3, 2] < NEAR_GIMBAL_LOCK for R_root_frame in rotations)


def _speed_cap(collision: CollisionChecker, request: Request) -> SpeedCap:
    speed = request.max_tool_speed
    if speed is None or not speed > 0:
        raise InputError(f"the cap on the tool's speed is {speed!r}: it must be above zero")
    poses = [part for goal in goals_of(request) for part in parts_of(goal) if not isinstance(part, JointGoal)]
    points = (
        {(request.tool_link, (0.0, 0.0, 0.0))} if request.tool_link else {(p.link, p.offset.position) for p in poses}
    )
    if len(points) != 1:
        raise InputError("a cap on the tool's speed needs `tool_link`, unless the goals are poses of one frame")
    link, offset = points.pop()
    frame, T_frame_link = collision.model.mount(link)
    x, y, z, _ = (T_frame_link @ [*offset, 1.0]).tolist()
    return SpeedCap(frame, (x, y, z), float(speed))
