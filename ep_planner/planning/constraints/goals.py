"""Goals and path constraints in numbers: rules on frames, and ranges of joints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.shapes import Box, Cylinder, Pose, Sphere
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.certificate.tool import SpeedCap, ToolLimits
from ep_planner.planning.constraints.pose import EULER, NO_POSE_CONSTRAINTS, ConstraintKind, PoseConstraints, slacks
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.problem import StartState, goal_positions, goals_of, parts_of, tolerances_of
from ep_planner.planning.request import Goal, JointGoal, PoseGoal, Request
from ep_planner.robot.validation import SINGLE_AXIS

LEAST_TOLERANCE = 1e-6  # m or rad: what a tolerance of zero means
AIM_SHARE = 0.6  # of a tolerance, that the minimiser may use
TIGHT = (0.002, 0.02)  # m and rad: within a tolerance up to this, the aim is its middle
TURN_WEIGHT = 0.1  # m² per rad², between errors of orientation and of position
_FREE = {ConstraintKind.EULER: (math.pi, math.pi / 2, math.pi), ConstraintKind.ROTATION_VECTOR: (math.pi,) * 3}

PoseConstraint = tuple[int, int, Floats, Floats, Floats]  # kind, frame, T_frame_tool, T_root_target (4, 4), bounds


@dataclass(frozen=True)
class GoalRegion:
    """A goal or via point.

    Attributes:
        joints: all of its joint parts, merged.
        poses: all of its other parts. With none, `joints` is met exactly.
        name: for messages.
    """

    joints: JointGoal
    poses: tuple[PoseGoal, ...]
    constraints: PoseConstraints
    name: str

    @property
    def straight(self) -> bool:
        return any(pose.straight for pose in self.poses)


def read_target(stage: CollisionModel, goal: Goal, name: str) -> GoalRegion:
    parts = parts_of(goal)
    poses = tuple(part for part in parts if isinstance(part, PoseGoal))
    joints = parts[0] if len(parts) == 1 and isinstance(parts[0], JointGoal) else _merged(parts)
    return GoalRegion(
        joints,
        poses,
        pack_constraints([constraint for pose in poses for constraint in pose_constraints(stage, pose)]),
        name,
    )


def _merged(parts: Sequence[JointGoal | PoseGoal]) -> JointGoal:
    goals = [part for part in parts if isinstance(part, JointGoal)]
    names = [name for goal in goals for name in goal.positions]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"the joints {twice} are each given two positions at once: keep one")
    positions = {name: value for goal in goals for name, value in goal.positions.items()}
    return JointGoal(positions, {name: pair for goal in goals for name, pair in goal.tolerances.items()})


def pose_constraints(stage: CollisionModel, goal: PoseGoal) -> list[PoseConstraint]:
    """The rule on a goal's position, then that on its orientation; one that leaves all free is left out."""
    if not isinstance(goal.pose, Pose) or not isinstance(goal.offset, Pose):
        raise InputError(f"the pose and the offset for {goal.link!r} must each be a Pose")
    frame, T_frame_link = stage.mount(goal.link)
    tool, target = T_frame_link @ goal.offset.matrix, stage.frame_pose(goal.frame) @ goal.pose.matrix
    turn = ConstraintKind.ROTATION_VECTOR if goal.rotation_vector else ConstraintKind.EULER
    angles = _tolerances(goal.orientation_tolerance, f"the orientation tolerance for {goal.link!r}")
    both = _region(goal), (turn, np.where(angles >= np.array(_FREE[turn]) - 1e-9, np.inf, angles))
    return [(int(kind), frame, tool, target, bounds) for kind, bounds in both if bounds.min() < math.inf]


def _region(goal: PoseGoal) -> tuple[ConstraintKind, Floats]:
    what = f"the position tolerance for {goal.link!r}"
    match goal.position_tolerance:
        case Box(x, y, z):
            return ConstraintKind.BOX, _tolerances((x / 2, y / 2, z / 2), what)
        case Sphere(radius):
            return ConstraintKind.BALL, _tolerances(radius, what)
        case Cylinder(radius, height):
            return ConstraintKind.CYLINDER, _tolerances((radius, radius, height / 2), what)
    return ConstraintKind.BOX, _tolerances(goal.position_tolerance, what)


def _tolerances(given: object, what: str) -> Floats:
    try:
        values = np.zeros(3) + np.array(given, float).reshape(-1)
    except (TypeError, ValueError):
        values = np.full(3, np.nan)
    if not (values >= 0).all():
        raise InputError(f"{what} is {given!r}: it needs one number or three, none negative")
    return np.maximum(values, LEAST_TOLERANCE)


def pack_constraints(constraints: Sequence[PoseConstraint]) -> PoseConstraints:
    if not constraints:
        return NO_POSE_CONSTRAINTS
    kinds, frames, tools, targets, bounds = map(np.array, zip(*constraints, strict=True))
    turns = kinds >= EULER
    insets = np.minimum((1 - AIM_SHARE) * bounds, bounds.min(axis=1, keepdims=True))
    aims = np.where(bounds <= np.where(turns, TIGHT[1], TIGHT[0])[:, None], 0.0, bounds - insets)
    return PoseConstraints(
        kinds, frames, columns(tools), columns(targets), bounds, aims, np.where(turns, TURN_WEIGHT, 1.0)
    )


def columns(matrices: Floats) -> Floats:
    """(n, 4, 4) transforms as kernels store them."""
    return matrices[:, :3].transpose(0, 2, 1).copy()


def joined(first: PoseConstraints, second: PoseConstraints) -> PoseConstraints:
    return PoseConstraints._make(map(np.concatenate, zip(first, second, strict=True))) if len(second.kinds) else first


def joint_ranges(start: StartState, goal: JointGoal) -> Floats:
    """(2, nq) within which a goal's tolerances leave the group's joints."""
    group = start.group
    ranges, wanted = np.tile([[-math.inf], [math.inf]], group.space.nq), goal_positions(start, goal)
    for name in goal.positions.keys() & group.q_slices.keys():
        if group.robot.joints[name].type not in SINGLE_AXIS:
            raise InputError(f"{name!r} has several coordinates, so it cannot be given a range", ErrorCode.UNSUPPORTED)
        i, (below, above) = group.q_slices[name].start, tolerances_of(goal, name)
        if not (group.wraps[i] and below + above >= math.tau):
            ranges[:, i] = wanted[i] - below, wanted[i] + above
    return ranges


def constrain(stage: CollisionModel, start: StartState, request: Request) -> StartState:
    """The start, with the request's path constraints and its cap on the tool's speed."""
    if request.max_tool_speed is not None:
        start = replace(start, tool=start.tool._replace(cap=_speed_cap(stage, request)))
    if request.path_constraints is None:
        return start
    target = read_target(stage, request.path_constraints, "path")
    if target.straight:
        raise InputError("a path constraint cannot be straight: set that on a goal or via point")
    for pose in target.poses:
        if _moves(stage, pose.frame):
            message = f"a path constraint is given in {pose.frame!r}, which moves: give it in a frame that stands still"
            raise InputError(message, ErrorCode.UNSUPPORTED)
    if mimics := [name for name in target.joints.positions if getattr(start.group.robot.joints.get(name), "mimic", 0)]:
        raise InputError(
            f"a path constraint names the mimic joints {mimics}: name their leaders", ErrorCode.UNSUPPORTED
        )
    names = tuple(
        f"the path constraint on the {'orientation' if constraint[0] >= EULER else 'position'} of {pose.link!r}"
        for pose in target.poses
        for constraint in pose_constraints(stage, pose)
    )
    tool = ToolLimits(target.constraints, names, start.tool.cap)
    start = replace(start, tool=tool, corridor=joint_ranges(start, target.joints))
    require_constraints(stage, start, start.q, "start")
    return start


def _moves(stage: CollisionModel, frame: str) -> bool:
    try:
        return bool(stage.group.carriers[stage.mount(frame).frame])
    except InputError:  # no part of the robot
        return False


def require_constraints(stage: CollisionModel, start: StartState, q: Floats, end: str) -> None:
    """Refuse a start, via point or goal that breaks a path constraint."""
    if start.corridor is not None and (excess := np.maximum(start.corridor[0] - q, q - start.corridor[1])).max() > 0:
        joint = start.group.joint_of_q[int(excess.argmax())]
        message = f"the {end} breaks the path constraint on {joint!r} by {excess.max():.4g}"
        raise PlanningError(message, ErrorCode.CONSTRAINT_VIOLATED)
    if start.tool.names and (room := slacks(stage.world.tree, start.tool.constraints, q)).min() <= 0:
        worst = int(room.argmin())
        unit = "rad" if start.tool.constraints.kinds[worst] >= EULER else "m"
        message = f"the {end} breaks {start.tool.names[worst]} by {-room[worst]:.4g} {unit}"
        raise PlanningError(message, ErrorCode.CONSTRAINT_VIOLATED)


def _speed_cap(stage: CollisionModel, request: Request) -> SpeedCap:
    speed = request.max_tool_speed
    if speed is None or not speed > 0:
        raise InputError(f"the cap on the tool's speed is {speed!r}: it must be above zero")
    poses = [part for goal in goals_of(request) for part in parts_of(goal) if isinstance(part, PoseGoal)]
    points = (
        {(request.tool_link, (0.0, 0.0, 0.0))} if request.tool_link else {(p.link, p.offset.position) for p in poses}
    )
    if len(points) != 1:
        raise InputError("a cap on the tool's speed needs `tool_link`, unless the goals are poses of one frame")
    link, offset = points.pop()
    frame, T_frame_link = stage.mount(link)
    x, y, z, _ = (T_frame_link @ [*offset, 1.0]).tolist()
    return SpeedCap(frame, (x, y, z), float(speed))
