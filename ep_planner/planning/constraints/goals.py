"""Goals in numbers: the region of configurations that each one accepts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.shapes import Box, Cylinder, Pose, Sphere
from ep_planner.errors import ErrorCode, InputError
from ep_planner.planning.constraints.pose import EULER, NO_POSE_CONSTRAINTS, ConstraintKind, PoseConstraints
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.request import (
    NO_SEGMENT_LIMITS,
    Goal,
    JointGoal,
    PoseGoal,
    PoseOnBranch,
    SegmentLimits,
    ToolPath,
    is_line_or_arc,
    parts_of,
    rows_of,
)
from ep_planner.robot.kinematics import Tree, frame_matrices

LEAST_TOLERANCE = 1e-6  # m or rad: what a tolerance of zero means
AIM_SHARE = 0.6  # of a tolerance, that the optimiser may use
TIGHT = (0.002, 0.02)  # m and rad: within a tolerance up to this, the aim is its middle
TURN_WEIGHT = 0.1  # m² per rad², between errors of orientation and of position
_FREE = {ConstraintKind.EULER: (math.pi, math.pi / 2, math.pi), ConstraintKind.ROTATION_VECTOR: (math.pi,) * 3}

PoseConstraint = tuple[int, int, Floats, Floats, Floats]  # kind, frame, T_frame_tool, T_root_target (4, 4), bounds


@dataclass(frozen=True)
class GoalRegion:
    """A goal or via point.

    Attributes:
        joints: all of its joint parts, merged.
        poses: all of its other parts, with the last pose of each tool path. With none, `joints` is met exactly.
        name: for messages.
    """

    joints: JointGoal
    poses: tuple[PoseGoal, ...]
    constraints: PoseConstraints
    name: str
    paths: tuple[ToolPath, ...] = ()
    limits: SegmentLimits = NO_SEGMENT_LIMITS

    @property
    def is_cartesian(self) -> bool:
        """Whether it ends a line, an arc or a tool path."""
        return bool(self.paths or (self.poses and is_line_or_arc(self.poses[0])))

    @property
    def approach(self) -> float:
        """The longest of its hands', in metres."""
        return max([pose.approach or 0.0 for pose in self.poses], default=0.0)

    @property
    def is_free(self) -> bool:
        """Whether the whole way to it is."""
        return not (self.poses and (self.is_cartesian or self.approach))

    @property
    def blend(self) -> float | None:
        if self.limits.blend is not None:
            return self.limits.blend
        return min((pose.blend for pose in self.poses if pose.blend is not None), default=None)

    @property
    def is_loose(self) -> bool:
        """Whether a tolerance is finite, but wide enough for the optimiser to use."""
        aims = self.constraints.aims
        return bool(((aims > 0) & (aims < math.inf)).any())


def goal_region(
    collision: CollisionChecker, goal: Goal, name: str, limits: SegmentLimits = NO_SEGMENT_LIMITS
) -> GoalRegion:
    parts = parts_of(goal)
    poses = tuple(pose_of(p, -1) if isinstance(p, ToolPath) else p for p in parts if not isinstance(p, JointGoal))
    paths = tuple(part for part in parts if isinstance(part, ToolPath)) if poses else ()
    if len(parts) > 1:
        _refuse_mixed_ways(parts, name)
    joints = parts[0] if len(parts) == 1 and isinstance(parts[0], JointGoal) else _merged(parts)
    return GoalRegion(joints, poses, _packed(collision, poses) if poses else NO_POSE_CONSTRAINTS, name, paths, limits)


def _packed(collision: CollisionChecker, poses: Sequence[PoseGoal]) -> PoseConstraints:
    each = [(constraint, pose) for pose in poses for constraint in pose_constraints(collision, pose)]
    return pack_constraints([constraint for constraint, _ in each], [observer_of(collision, pose) for _, pose in each])


def observer_of(collision: CollisionChecker, goal: PoseGoal) -> int:
    """The frame in which a goal's target stands still."""
    return collision.model.mount(goal.frame).frame if goal.relative else 0


def pose_of(path: ToolPath, index: int) -> PoseGoal:
    """One of a tool path's poses, as a goal that leaves the joints less freedom than the path does."""
    what = f"tolerance for {path.link!r}"
    position = checked_tolerances(path.position_tolerance, f"the position {what}")
    angles = checked_tolerances(path.orientation_tolerance, f"the orientation {what}")
    is_free = angles >= np.array(_FREE[ConstraintKind.EULER]) - 1e-9
    return PoseGoal(
        path.link,
        Pose(tuple(rows_of(path)[index, :3].tolist()), tuple(rows_of(path)[index, 3:].tolist())),
        frame=path.frame,
        offset=path.offset,
        position_tolerance=np.where(np.isinf(position), math.inf, np.minimum(position, TIGHT[0])).tolist(),
        orientation_tolerance=np.where(is_free, math.inf, angles.min() / 4).tolist(),
        blend=path.blend,
    )


def _refuse_mixed_ways(parts: Sequence[JointGoal | PoseGoal | ToolPath], name: str) -> None:
    """Two hands move in step. One with no approach of its own is held during the other's."""
    ways = {ToolPath if isinstance(p, ToolPath) else isinstance(p, PoseGoal) and is_line_or_arc(p) for p in parts}
    approaches = any(isinstance(part, PoseGoal) and part.approach for part in parts)
    if len(ways) > 1 or (approaches and any(isinstance(part, JointGoal) for part in parts)):
        message = f"the parts of the {name} are reached in different ways"
        remedy = "give each hand a line or an arc, or each a tool path, and no joint goal beside those or an approach"
        raise InputError(f"{message}: {remedy}", ErrorCode.UNSUPPORTED)


def _merged(parts: Sequence[JointGoal | PoseGoal | ToolPath]) -> JointGoal:
    goals = [part for part in parts if isinstance(part, JointGoal)]
    goals += [part.branch for part in parts if isinstance(part, PoseOnBranch)]
    names = [name for goal in goals for name in goal.positions]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"the joints {twice} are each given two positions at once: keep one")
    positions = {name: value for goal in goals for name, value in goal.positions.items()}
    return JointGoal(positions, {name: pair for goal in goals for name, pair in goal.tolerances.items()})


def pose_constraints(collision: CollisionChecker, goal: PoseGoal) -> list[PoseConstraint]:
    """The constraint on a goal's position, then that on its orientation; one that leaves all free is left out."""
    if not isinstance(goal.pose, Pose) or not isinstance(goal.offset, Pose):
        raise InputError(f"the pose and the offset for {goal.link!r} must each be a Pose")
    frame, T_frame_link = collision.model.mount(goal.link)
    model = collision.model
    origin = (
        model.mount(goal.frame).T_frame_link if goal.relative else model.frame_pose(goal.frame, collision.positions)
    )
    tool, target = T_frame_link @ goal.offset.matrix, origin @ goal.pose.matrix
    turn = ConstraintKind.ROTATION_VECTOR if goal.rotation_vector else ConstraintKind.EULER
    angles = checked_tolerances(goal.orientation_tolerance, f"the orientation tolerance for {goal.link!r}")
    by_axis = zip(angles.tolist(), _FREE[turn], strict=True)
    limited = [math.inf if angle >= free - 1e-9 else angle for angle, free in by_axis]
    both = _region(goal), (turn, np.array(limited))
    return [(int(kind), frame, tool, target, bounds) for kind, bounds in both if min(bounds.tolist()) < math.inf]


def _region(goal: PoseGoal) -> tuple[ConstraintKind, Floats]:
    what = f"the position tolerance for {goal.link!r}"
    match goal.position_tolerance:
        case Box(x, y, z):
            return ConstraintKind.BOX, checked_tolerances((x / 2, y / 2, z / 2), what)
        case Sphere(radius):
            return ConstraintKind.BALL, checked_tolerances(radius, what)
        case Cylinder(radius, height):
            return ConstraintKind.CYLINDER, checked_tolerances((radius, radius, height / 2), what)
    return ConstraintKind.BOX, checked_tolerances(goal.position_tolerance, what)


def checked_tolerances(given: object, what: str) -> Floats:
    if isinstance(given, float) and given >= 0:  # the usual case, for which numpy takes several times as long
        return np.array([max(given, LEAST_TOLERANCE)] * 3)
    try:
        values = np.zeros(3) + np.array(given, float).reshape(-1)
    except (TypeError, ValueError):
        values = np.full(3, np.nan)
    if not (values >= 0).all():
        raise InputError(f"{what} is {given!r}: it needs one number or three, none negative")
    return np.maximum(values, LEAST_TOLERANCE)


def pack_constraints(constraints: Sequence[PoseConstraint], observers: Sequence[int] = ()) -> PoseConstraints:
    """With no `observers`, all the targets are in the root frame."""
    if not constraints:
        return NO_POSE_CONSTRAINTS
    kinds, frames, tools, targets, bounds = zip(*constraints, strict=True)
    aims = [_aims(kind >= EULER, own.tolist()) for kind, own in zip(kinds, bounds, strict=True)]
    weights = [TURN_WEIGHT if kind >= EULER else 1.0 for kind in kinds]
    placements = columns(np.array(tools)), columns(np.array(targets))
    numbers = map(np.array, (bounds, aims, weights, observers or [0] * len(kinds)))
    return PoseConstraints(np.array(kinds), np.array(frames), *placements, *numbers)


def _aims(is_turn: bool, bounds: list[float]) -> list[float]:
    return [0.0 if bound <= TIGHT[is_turn] else bound - min((1 - AIM_SHARE) * bound, *bounds) for bound in bounds]


def frames_of(constraints: PoseConstraints) -> frozenset[int]:
    """All whose motion bears on them."""
    return frozenset(constraints.frames.tolist() + constraints.observers.tolist())


def columns(matrices: Floats) -> Floats:
    """(n, 4, 4) transforms as kernels store them."""
    return matrices[:, :3].transpose(0, 2, 1).copy()


def joined(first: PoseConstraints, second: PoseConstraints) -> PoseConstraints:
    return PoseConstraints._make(map(np.concatenate, zip(first, second, strict=True))) if len(second.kinds) else first


def pinned_at(tree: Tree, constraints: PoseConstraints, q: Floats) -> PoseConstraints:
    """Equalities in place of the constraints that have room: each now aims at the pose that its tool has at q."""
    loose = np.flatnonzero(((constraints.aims > 0) & (constraints.aims < math.inf)).any(axis=1))
    if not len(loose):
        return constraints
    kinds, targets, aims = constraints.kinds.copy(), constraints.targets.copy(), constraints.aims.copy()
    frames = frame_matrices(tree, q)
    for k in loose:
        T_observer_frame = np.linalg.solve(frames[constraints.observers[k]], frames[constraints.frames[k]])
        tool = constraints.tools[k] @ T_observer_frame[:3, :3].T
        if kinds[k] >= EULER:
            targets[k, :3], aims[k] = tool[:3], 0.0
        else:
            kinds[k], targets[k, 3] = ConstraintKind.BOX, tool[3] + T_observer_frame[:3, 3]
            aims[k] = np.where(aims[k] < math.inf, 0.0, math.inf)
    return constraints._replace(kinds=kinds, targets=targets, aims=aims)
