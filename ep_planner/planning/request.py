"""What a user asks the planner for. Lengths are in metres and angles in radians."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.collision.attachment import Attachment
from ep_planner.collision.shapes import (
    MAX_LENGTH,
    ORIGIN,
    QUATERNION_TOLERANCE,
    UNIT_ROUND_OFF,
    Box,
    Cylinder,
    Pose,
    Sphere,
    bounded_numbers,
)
from ep_planner.errors import InputError
from ep_planner.geometry.equality import plain_form
from ep_planner.geometry.inertia import Inertia
from ep_planner.robot.description import JointValues
from ep_planner.robot.model import Robot

DEFAULT_JOINT_TOLERANCE = 1e-4
MOST_GOALS = 200
MOST_PATH_POINTS = 200_000  # of a tool path, or of a path to retime
START_TOLERANCE = 0.005  # rad or m by which a measured start may lie past a limit
STANDSTILL = 1e-3  # rad/s or m/s, below which a joint counts as still


@dataclass(frozen=True)
class JointGoal:
    """Where joints should be, by name. Joints of the group that a goal leaves out end where they started.

    `tolerances` gives a joint's (below, above). Alone, a goal is met exactly, and a tolerance only serves to accept
    one just past a limit, or one for a joint outside the group that already stands there. Beside a `PoseGoal`, or
    as a path constraint, the joint may be anywhere within them.
    """

    positions: JointValues
    tolerances: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def _completed(self) -> dict[str, object]:
        default = DEFAULT_JOINT_TOLERANCE, DEFAULT_JOINT_TOLERANCE
        return {"tolerances": {**dict.fromkeys(self.positions, default), **self.tolerances}}


@dataclass(frozen=True)
class PoseGoal:
    """Where a frame that is fixed to a link should be.

    Attributes:
        link: a link of the robot, or an attached object.
        pose: where the frame should be, in `frame`.
        frame: empty for the robot's root; or a link, taken at the start; or a fixed frame or obstacle of the scene.
        offset: the frame's pose in the link's.
        position_tolerance: plus or minus along the axes of `pose`, as one number or three; or a solid centred there.
            Infinity leaves an axis free.
        orientation_tolerance: plus or minus on three angles of the error pose⁻¹ · actual, likewise.
        rotation_vector: whether those are its rotation vector, rather than intrinsic XYZ Euler angles.
        straight: whether the frame comes here in a straight line, from the via point before or the start.
        through: a point in `frame`, through which it comes here on a circular arc.
        centre: instead of that, the centre of an arc of less than half a turn.
        approach: metres of the way here that run along the frame's +z, after a free motion and with no stop.
        speed: m/s of the frame along its line, arc or approach; None for as quick as the limits allow.
        blend: metres from this pose within which the corner is cut, with no stop. With 0 the arm stops here, and with
            None it stops only if a line or an arc begins or ends here.
        track: seconds to stay with `frame`, a moving obstacle, once it is met at its own velocity; None for a pose
            that stands still.
        relative: whether `frame` is a link or a load that is taken wherever it then is, and not at the start.
    """

    link: str
    pose: Pose
    _: KW_ONLY
    frame: str = ""
    offset: Pose = ORIGIN
    position_tolerance: float | Sequence[float] | Box | Sphere | Cylinder = 1e-4
    orientation_tolerance: float | Sequence[float] = 1e-3
    rotation_vector: bool = False
    straight: bool = False
    through: Sequence[float] | None = None
    centre: Sequence[float] | None = None
    approach: float | None = None
    speed: float | None = None
    blend: float | None = None
    track: float | None = None
    relative: bool = False

    def __post_init__(self) -> None:
        for name in ("through", "centre"):
            if (point := getattr(self, name)) is not None:
                object.__setattr__(self, name, bounded_numbers(f"`{name}` for {self.link!r}", point, 3))
        _check_measures(self, "approach", "speed", "blend")
        if len(ways := [name for name in ("straight", "through", "centre", "approach") if getattr(self, name)]) > 1:
            raise InputError(f"the goal for {self.link!r} has both `{ways[0]}` and `{ways[1]}`: keep one")
        if self.relative and (ways or self.track is not None or not self.frame):
            raise InputError(f"`relative` for {self.link!r} needs a link as its `frame`, and a free motion to it")
        if self.speed and not ways:
            raise InputError(f"`speed` for {self.link!r} needs a line, an arc or an approach: else use max_tool_speed")

    def _completed(self) -> dict[str, object]:
        return {name: _per_axis(getattr(self, name)) for name in ("position_tolerance", "orientation_tolerance")}


@dataclass(frozen=True, eq=False)
class ToolPath:
    """A path for a frame that is fixed to a link: poses, joined by straight lines and shortest turns.

    A free motion leads to the first pose. `link`, `frame`, `offset`, `speed` and `blend` are as for a `PoseGoal`.

    Attributes:
        poses: `Pose`s, or rows of x, y, z, qx, qy, qz, qw. They are kept as a read-only (n, 7) array.
        position_tolerance: the distance that the frame may be from the path; or three numbers, plus or minus along
            the axes of the path's pose. Corners and noise are rounded within it.
        orientation_tolerance: plus or minus on the intrinsic XYZ Euler angles of the error, as one number or three.
            Infinity leaves an axis free.
    """

    link: str
    poses: Sequence[Pose] | ArrayLike
    _: KW_ONLY
    frame: str = ""
    offset: Pose = ORIGIN
    position_tolerance: float | Sequence[float] = 1e-3
    orientation_tolerance: float | Sequence[float] = 0.01
    speed: float | None = None
    blend: float | None = None

    def __post_init__(self) -> None:
        _check_measures(self, "speed", "blend")
        object.__setattr__(self, "poses", _pose_rows(self.poses))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        rows_of(self).flags.writeable = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ToolPath) and plain_form(self) == plain_form(other)

    def __hash__(self) -> int:
        return hash((self.link, len(rows_of(self))))


def is_line_or_arc(goal: PoseGoal) -> bool:
    return bool(goal.straight or goal.through or goal.centre)


def rows_of(path: ToolPath) -> Floats:
    return np.asarray(path.poses)


def _check_measures(goal: PoseGoal | ToolPath, *names: str) -> None:
    for name in names:
        if (value := getattr(goal, name)) is not None:
            may_be_zero = name != "speed"
            if not (isinstance(value, numbers.Real) and 0 <= float(value) <= MAX_LENGTH and (value or may_be_zero)):
                wanted = "metres, not negative" if may_be_zero else "m/s above zero"
                raise InputError(f"`{name}` for {goal.link!r} is {value!r}: give {wanted}, or None")


def _pose_rows(poses: object) -> Floats:
    given = poses if isinstance(poses, np.ndarray | Sequence) and np.iterable(poses) else ()
    if len(given) > MOST_PATH_POINTS:
        raise InputError(f"a tool path has {len(given):,} poses, and the limit is {MOST_PATH_POINTS:,}: thin it out")
    if not isinstance(given, np.ndarray):
        given = [pose.position + pose.quat_xyzw if isinstance(pose, Pose) else pose for pose in given]
    try:
        rows = np.array(given, float, order="C")
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.shape[1:] != (7,) or not len(rows):
        raise InputError(
            "a tool path needs at least one pose: give a list of Poses, or rows of x, y, z, qx, qy, qz, qw"
        )
    if len(wrong := np.flatnonzero(~(np.abs(rows) <= MAX_LENGTH).all(axis=1))):
        raise InputError(f"pose {wrong[0]} of a tool path is {rows[wrong[0]].tolist()}: it needs finite numbers")
    lengths = np.linalg.norm(rows[:, 3:], axis=1, keepdims=True)
    if len(wrong := np.flatnonzero(np.abs(lengths - 1) > QUATERNION_TOLERANCE)):
        message = f"the quaternion of pose {wrong[0]} of a tool path has length {lengths[wrong[0], 0]:.3g}"
        raise InputError(f"{message}: give a unit one, as qx, qy, qz, qw")
    rows[:, 3:] /= np.where(np.abs(lengths - 1) > UNIT_ROUND_OFF, lengths, 1.0)
    rows.flags.writeable = False
    return rows


def _per_axis(tolerance: object) -> object:
    if isinstance(tolerance, Box):
        return tolerance.x / 2, tolerance.y / 2, tolerance.z / 2
    return (tolerance,) * 3 if isinstance(tolerance, numbers.Real) else tolerance


@dataclass(frozen=True, init=False)
class AllOf:
    """Goals that must hold together, such as one for each hand."""

    parts: tuple[JointGoal | PoseGoal | ToolPath, ...]

    def __init__(self, *parts: "Goal") -> None:
        flat = (one for part in parts for one in (part.parts if isinstance(part, AllOf) else [part]))
        object.__setattr__(self, "parts", tuple(flat))


Goal = JointGoal | PoseGoal | ToolPath | AllOf


@dataclass(frozen=True, kw_only=True)
class SegmentLimits:
    """What one command of a MoveIt sequence asks of its own segment, beyond what a goal can say.

    Attributes:
        velocity_scale, acceleration_scale: shares of the joints' limits. The request's own apply too, if lower.
        blend: as for a `PoseGoal`, in place of the goal's own.
        tool_speed, tool_acceleration, turn_rate: m/s, m/s² and rad/s at most, along a line or an arc.
    """

    velocity_scale: float = 1.0
    acceleration_scale: float = 1.0
    blend: float | None = None
    tool_speed: float = math.inf
    tool_acceleration: float = math.inf
    turn_rate: float = math.inf

    def __post_init__(self) -> None:
        rates = self.velocity_scale, self.acceleration_scale, self.tool_speed, self.tool_acceleration, self.turn_rate
        if not (all(rate > 0 for rate in rates) and max(rates[:2]) <= 1 and 0 <= (self.blend or 0) <= MAX_LENGTH):
            raise InputError(f"{self} needs scales in (0, 1], limits above zero, and a blend that is not negative")


NO_SEGMENT_LIMITS = SegmentLimits()


@dataclass(frozen=True)
class Request:
    """A motion from `start` to the quickest of `goals` that can be reached.

    Attributes:
        start: joint positions, laid over the scene's. Every joint that moves collision geometry needs one.
        goals: one goal, or alternatives.
        group: the SRDF group that moves; empty for the joints that the goals name or that carry their links.
        start_velocity, start_acceleration: zero where not given.
        velocity_scale, acceleration_scale: the share of those limits to use, in (0, 1].
        time_limit: seconds allowed for planning; None for the planner's own setting.
        via: passed in order. The arm stops only at the ends of a line, an arc or a tool path that has no `blend`.
        path_constraints: holds from start to goal.
        max_tool_speed: m/s at most for the origin of `tool_link`, which defaults to the frame of a pose goal.
        attached: objects that the start state of a file or message holds, by name, besides the scene's.
        payload: what `tool_link` carries, in its frame, besides the inertias of attached objects.
        objective: what to minimise.
        duration: seconds that the motion takes. None for the least, or for 1.5 times that with "energy".
        refine: whether to return the integrators' curve; None for the planner's own setting.
        metric: for a planar or floating joint, the left-invariant metric on its twist: a matrix, its diagonal, or
            "inertia" for that of the links that it carries.
        touching: pairs of a link and an obstacle, such as a finger and a part, that may touch as a load does: only
            where the motion begins or ends, and no deeper on the way.
        segment_limits: from a MoveIt request or sequence: for the last so many of the via points and the goal.
        caveats: what was corrected in reading it from a file or message. They become the trajectory's.
    """

    start: JointValues
    goals: Goal | Sequence[Goal]
    group: str = ""
    _: KW_ONLY
    start_velocity: JointValues = field(default_factory=dict)
    start_acceleration: JointValues = field(default_factory=dict)
    velocity_scale: float = 1.0
    acceleration_scale: float = 1.0
    time_limit: float | None = None
    via: Sequence[Goal] = ()
    path_constraints: Goal | None = None
    max_tool_speed: float | None = None
    tool_link: str = ""
    attached: Mapping[str, Attachment] = field(default_factory=dict)
    payload: Inertia | None = None
    objective: Literal["time", "energy"] = "time"
    duration: float | None = None
    caveats: Sequence[str] = ()
    refine: bool | None = None
    metric: Mapping[str, str | Floats | Sequence[float] | Sequence[Sequence[float]]] = field(default_factory=dict)
    segment_limits: Sequence[SegmentLimits] = ()
    touching: Sequence[tuple[str, str]] = ()

    def __eq__(self, other: object) -> bool:
        """Whether two ask for the same, though one has a list for a tuple or leaves out a default."""
        return isinstance(other, Request) and (self is other or plain_form(self) == plain_form(other))

    def _completed(self) -> dict[str, object]:
        return {"goals": self.goals if isinstance(self.goals, Sequence) else [self.goals]}


def goals_of(request: Request) -> Sequence[Goal]:
    goals = request.goals if isinstance(request.goals, Sequence) else [request.goals]
    if not goals:
        raise InputError("a request needs at least one goal")
    if max(len(goals), len(request.via)) > MOST_GOALS:
        raise InputError(f"a request may have at most {MOST_GOALS} goals, and as many via points")
    return goals


def parts_of(goal: Goal) -> Sequence[JointGoal | PoseGoal | ToolPath]:
    parts = goal.parts if isinstance(goal, AllOf) else (goal,)
    if not parts or not all(p.positions if isinstance(p, JointGoal) else isinstance(p, _PLACED) for p in parts):
        raise InputError(
            "a goal must be a JointGoal that names a joint, a PoseGoal, a ToolPath, or an AllOf of some of those"
        )
    return parts


_PLACED = PoseGoal, ToolPath


def tool_goals(request: Request) -> list[PoseGoal | ToolPath]:
    """Among its via points and goals."""
    return [p for goal in (*request.via, *goals_of(request)) for p in parts_of(goal) if not isinstance(p, JointGoal)]


def has_line(request: Request) -> bool:
    """Whether the tool's path is given anywhere: as a line, an arc, an approach or a tool path."""
    return any(isinstance(p, ToolPath) or is_line_or_arc(p) or p.approach for p in tool_goals(request))


def is_route(request: Request) -> bool:
    """Whether it is more than one free motion."""
    return bool(request.via) or has_line(request)


def is_hurried(request: Request) -> bool:
    """Whether it asks for the quickest motion."""
    return request.duration is None and request.objective == "time"


def moving_joints(robot: Robot, request: Request) -> tuple[str, ...]:
    """The request's group or, if it names none, the joints that its goals name or that carry their links."""
    if request.group:
        if request.group not in robot.groups:
            known = f"its groups are {sorted(robot.groups)}" if robot.groups else "give an SRDF, or name no group"
            raise InputError(f"the robot has no group {request.group!r}: {known}")
        names = robot.groups[request.group]
    else:
        parts = [part for goal in (*goals_of(request), *request.via) for part in parts_of(goal)]
        named = {
            name for p in parts for name in (p.positions if isinstance(p, JointGoal) else _carriers(robot, p.link))
        }
        for part in (*parts, *(parts_of(request.path_constraints) if request.path_constraints else ())):
            if isinstance(part, PoseGoal) and part.relative:
                named.update(_carriers(robot, part.link), _carriers(robot, part.frame))
        names = tuple(name for name in robot.joint_names if name in named)
    if not names:
        raise InputError(f"the request moves none of the robot's joints, which are {list(robot.joint_names)}")
    return names


def _carriers(robot: Robot, link: str) -> list[str]:
    if link not in robot.links:
        raise InputError(f"the robot has no link {link!r}: use one of {list(robot.link_names)}, or name a group")
    above, names = {joint.child: joint for joint in robot.joints.values()}, []
    while joint := above.get(link):
        names += [robot.flat.mimics[joint.name].leader] if joint.name in robot.flat.mimics else []
        link = joint.parent
    return names


@dataclass(frozen=True)
class PoseOnBranch(PoseGoal):
    """A pose whose branch of the inverse kinematics has been chosen: the joints end within the ranges of `branch`."""

    branch: JointGoal = field(kw_only=True)


@dataclass(frozen=True)
class ResumedRequest(Request):
    """The rest of a motion under way. Its `duration` is what is left, and is kept only where it can be."""


@dataclass(frozen=True, eq=False)
class PickPlaceRequest(Request):
    """One motion of a sequence. A part's pose is an estimate, so its load rests on what it merely hovers over."""


@dataclass(frozen=True, eq=False)
class RetreatRequest(Request):
    """A motion out of the padding. A pair that is within it with the joints at `stood_at` comes no closer than there.

    Until `retreat.way_out` has given it its goal, `stood_at` is empty.
    """

    stood_at: JointValues = field(default_factory=dict)
