"""What a follower is given, as a `Target`: goals, whose velocity is estimated; chunks of them; and velocities."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, brief
from ep_planner.collision.shapes import ORIGIN, Pose, bounded_numbers
from ep_planner.errors import ErrorCode, InputError
from ep_planner.geometry import so3
from ep_planner.geometry.angles import whole_turns
from ep_planner.geometry.vectors import (
    ZERO,
    add_scaled,
    compose,
    dot,
    norm,
    relative,
    rotate,
    row,
    scale,
    set_row,
    sub,
    transform_at,
)
from ep_planner.planning.constraints.goals import TURN_WEIGHT, columns, goal_region
from ep_planner.planning.constraints.plain_poses import motion_fields
from ep_planner.planning.constraints.pose import (
    EULER,
    NO_POSE_CONSTRAINTS,
    ROTATION_VECTOR,
    PoseConstraints,
    pose_error,
)
from ep_planner.planning.following.control_law import RESPONSE_TIME
from ep_planner.planning.following.task import Target
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.request import AllOf, Goal, JointGoal, PoseGoal, ToolPath, parts_of
from ep_planner.robot.kinematics import frame_matrices, set_transform

LONGEST_GAP = 0.25  # s between two targets, beyond which the second is no step of a motion
LATENESS = 1.5  # times the last gap between two targets, after which a target that has not changed stands still
SPEEDING = 1.5  # how much faster than before a target may seem to move; any more is a jump
SMOOTHING = 0.08  # s over which a target's acceleration is estimated
MOST_LEAD = 0.08  # s ahead, for which that predicts its velocity
LEASH = (0.02, 0.1)  # m and rad by which a tool that is hindered may leave the line of a twist


@dataclass(frozen=True)
class TwistGoal:
    """The velocity that a frame which is fixed to a link should have, for a `Follower`.

    Attributes:
        link, offset: as for a `PoseGoal`.
        linear, angular: of the frame's origin in m/s, and in rad/s.
        frame: along whose axes those are: empty for the robot's root, or as for a `PoseGoal`.
    """

    link: str
    linear: Sequence[float] = (0.0, 0.0, 0.0)
    angular: Sequence[float] = (0.0, 0.0, 0.0)
    _: KW_ONLY
    frame: str = ""
    offset: Pose = ORIGIN


@dataclass(frozen=True)
class JointVelocities:
    """By name. The other joints hold still."""

    velocities: Mapping[str, float]


Command = Goal | Sequence[Goal] | TwistGoal | JointVelocities | None


class _Place(NamedTuple):
    """A goal in numbers."""

    constraints: PoseConstraints
    q: Floats
    joint_weights: Floats

    def is_like(self, other: "_Place") -> bool:
        """Whether both are for the same frames and joints."""
        return all(a.tobytes() == b.tobytes() for a, b in zip(self._identity, other._identity, strict=True))

    @property
    def _identity(self) -> tuple[np.ndarray, ...]:
        return self.constraints.kinds, self.constraints.frames, self.constraints.tools, self.joint_weights


class _Sighting(NamedTuple):
    """A target when it last changed. A velocity has three numbers for each constraint, and then the joints'."""

    place: _Place
    time: float
    gap: float  # s since the change before
    difference: Floats  # the velocity between the two
    velocity: Floats  # that is believed
    earlier: Floats  # the same, smoothed so that it is SMOOTHING seconds old


@brief
def _write_velocity(first: _Place, second: _Place, seconds: float, out: Floats) -> None:
    for k in range(len(first.constraints.kinds)):
        before, after = transform_at(first.constraints.targets, k), transform_at(second.constraints.targets, k)
        if first.constraints.kinds[k] < EULER:
            step = sub(after[3], before[3])
        else:
            step = rotate(before, pose_error(ROTATION_VECTOR, relative(before, after)))
        so3.set_vector(out, 3 * k, scale(1.0 / seconds, step))
    for i in range(len(first.q)):
        out[len(out) - len(first.q) + i] = first.joint_weights[i] and (second.q[i] - first.q[i]) / seconds


@brief
def _move_on(target: Target, seconds: float) -> None:
    constraints = target.constraints
    for k in range(len(constraints.kinds)):
        T, step = transform_at(constraints.targets, k), scale(seconds, row(target.velocities, k))
        if constraints.kinds[k] < EULER:
            set_row(constraints.targets[k], 3, add_scaled(T[3], 1.0, step))
        else:
            set_transform(constraints.targets, k, compose(so3.to_transform(so3.exp(step)), T))
    for i in range(len(target.q)):
        target.q[i] += seconds * target.v[i]


@brief
def _keep_abreast(constraints: PoseConstraints, tool: Floats, directions: Floats) -> None:
    """Bring a twist's two targets level with the tool (1, 4, 3) along its directions (2, 3), and within the leash."""
    T = transform_at(tool, 0)
    turn = rotate(T, pose_error(ROTATION_VECTOR, relative(T, transform_at(constraints.targets, 1))))
    errors = sub(row(constraints.targets[0], 3), T[3]), turn
    for k in range(2):
        error = add_scaled(errors[k], -dot(errors[k], row(directions, k)), row(directions, k))
        error = scale(min(1.0, LEASH[k] / (norm(error) + 1e-300)), error)
        x, y, z, _ = compose(so3.to_transform(so3.exp(error if k else ZERO)), T)
        set_transform(constraints.targets, k, (x, y, z, add_scaled(T[3], 1.0 - k, error)))


class TargetReader:
    """Turns one follower's commands into targets. It remembers what it needs of the earlier ones."""

    def __init__(self) -> None:
        self._sighting: _Sighting | None = None
        self._twist: tuple[object, PoseConstraints, Floats] | None = None  # its tool, its targets and its directions
        self._held: Floats | None = None  # where each joint is to stay; NaN for those that the last command drove

    def read(
        self,
        command: Command,
        collision: CollisionChecker,
        q: Floats,
        rest: Floats,
        time: float,
        period: float,
        age: float = 0.0,
    ) -> Target:
        """For a step that begins at q and at `time`, with a command that was given `age` seconds earlier.

        `rest` is where the last trajectory ends. A chunk's goals are a period apart, from a period after it was given.
        """
        held = rest if self._held is None else np.where(np.isnan(self._held), rest, self._held)
        sighting, twist, driven = None, None, np.full(len(q), command is not None)
        if command is None:
            target = _joint_target(held, np.zeros(len(q)))
        elif isinstance(command, JointVelocities):
            v = _by_name(collision, command.velocities, np.zeros(len(q)), "velocity")[0]
            driven = v != 0
            target = _joint_target(np.where(driven, q, held), v)
        elif isinstance(command, TwistGoal):
            twist, target = self._read_twist(command, collision, q)
        else:
            sighting, target = self._read_goals(command, collision, q, held, time - age, period, age)
            driven = driven if len(target.constraints.kinds) else target.q != held
        self._sighting, self._twist, self._held = sighting, twist, np.where(driven, np.nan, held)
        return target

    def _read_goals(
        self,
        command: Goal | Sequence[Goal],
        collision: CollisionChecker,
        q: Floats,
        held: Floats,
        time: float,
        period: float,
        age: float,
    ) -> tuple[_Sighting | None, Target]:
        chunk = command if isinstance(command, Sequence) else [command]
        if not chunk:
            raise InputError("a chunk needs at least one goal")
        if len(chunk) == 1:
            sighting = self._sighted(_place(chunk[0], collision, q, held), time)
            since = time + age - sighting.time
            is_moving = since <= LATENESS * sighting.gap
            lead = min(sighting.gap / 2 + since + RESPONSE_TIME, MOST_LEAD)  # or the tool would swing wide in curves
            velocity = sighting.velocity + lead / SMOOTHING * (sighting.velocity - sighting.earlier)
            return sighting, _target(sighting.place, velocity * is_moving, since)
        ahead = min(max(round(RESPONSE_TIME / period + 1), 1), len(chunk) - 1)
        places = {k: _place(chunk[k], collision, q, held) for k in {0, ahead - 1, ahead}}
        if not all(place.is_like(places[0]) for place in places.values()):
            raise InputError("the goals of a chunk must all be for the same links and joints")
        return None, _target(places[0], _velocity(places[ahead - 1], places[ahead], period), age - period)

    def _sighted(self, place: _Place, time: float) -> _Sighting:
        """A velocity is believed as far as two differences agree, so that a jump has none."""
        last = self._sighting
        if last is None or not place.is_like(last.place):
            still = np.zeros(3 * len(place.constraints.kinds) + len(place.q))
            return _Sighting(place, time, 0.0, still, still, still)
        gap = time - last.time
        difference = _velocity(last.place, place, max(gap, 1e-9))
        if not (squared := float(difference @ difference)):
            return last._replace(place=place)
        if not 0 < gap <= LONGEST_GAP:
            return _Sighting(place, time, 0.0, 0 * difference, 0 * difference, 0 * difference)
        share = min(max(SPEEDING * float(difference @ last.difference) / squared, 0.0), 1.0)
        velocity = share * difference
        earlier = velocity + share * SMOOTHING / (SMOOTHING + gap) * (last.earlier - velocity)
        return _Sighting(place, time, gap, difference, velocity, earlier)

    def _read_twist(
        self, goal: TwistGoal, collision: CollisionChecker, q: Floats
    ) -> tuple[tuple[object, PoseConstraints, Floats], Target]:
        """The tool is kept on the twist's line, but not to its schedule: what it loses on the way is not made up."""
        given = (
            bounded_numbers("the linear velocity", goal.linear, 3),
            bounded_numbers("the angular velocity", goal.angular, 3),
        )
        velocities = np.array(given)
        if goal.frame:
            positions = {**collision.positions, **collision.group.named(q)}
            velocities = velocities @ collision.model.frame_pose(goal.frame, positions)[:3, :3].T
        constraints = goal_region(collision, PoseGoal(goal.link, ORIGIN, offset=goal.offset), "twist").constraints
        T_frame_tool = np.vstack([constraints.tools[0].T, [0.0, 0.0, 0.0, 1.0]])
        tool = columns((frame_matrices(collision.tree, q)[constraints.frames[0]] @ T_frame_tool)[None])
        key, directions = (goal.link, goal.offset), np.zeros((2, 3))
        constraints.targets[:] = tool
        if self._twist and self._twist[0] == key:
            constraints.targets[:], directions = self._twist[1].targets, self._twist[2]
        speeds = np.sqrt((velocities * velocities).sum(axis=1, keepdims=True))
        directions = np.where(speeds > 0, velocities / np.maximum(speeds, 1e-300), directions)
        _keep_abreast(constraints, tool, directions)
        return (key, constraints, directions), Target(constraints, velocities, q, *np.zeros((2, len(q))))


def _joint_target(q: Floats, v: Floats) -> Target:
    return Target(NO_POSE_CONSTRAINTS, np.zeros((0, 3)), q, v, np.ones(len(q)))


def _target(place: _Place, velocity: Floats, seconds: float) -> Target:
    """A place that has moved on for so many seconds."""
    count = len(place.constraints.kinds)
    constraints = place.constraints._replace(targets=place.constraints.targets.copy())
    target = Target(
        constraints, velocity[: 3 * count].reshape(count, 3), place.q.copy(), velocity[3 * count :], place.joint_weights
    )
    if seconds:
        _move_on(target, seconds)
    return target


def _velocity(first: _Place, second: _Place, seconds: float) -> Floats:
    out = np.empty(3 * len(first.constraints.kinds) + len(first.q))
    _write_velocity(first, second, float(seconds), out)
    return out


def _place(goal: Goal, collision: CollisionChecker, q: Floats, held: Floats) -> _Place:
    if not isinstance(goal, JointGoal | PoseGoal | AllOf):
        raise InputError(
            f"a follower cannot follow a {type(goal).__name__}: give a goal, a list of goals, a TwistGoal or None"
        )
    region = goal_region(collision, AllOf(*(_in_root(part, collision, q) for part in parts_of(goal))), "target")
    if not region.joints.positions:
        return _Place(region.constraints, held, np.zeros(len(q)))
    wanted, named = _by_name(collision, region.joints.positions, held, "position")
    wanted -= (named & collision.group.wraps) * whole_turns(wanted - q)
    return _Place(region.constraints, wanted, np.where(named, TURN_WEIGHT, 0.0) if region.poses else np.ones(len(q)))


def _in_root(part: JointGoal | PoseGoal | ToolPath, collision: CollisionChecker, q: Floats) -> JointGoal | PoseGoal:
    """A frame is taken at the start of the step."""
    if isinstance(part, JointGoal):
        return part
    if isinstance(part, ToolPath):
        raise InputError("a follower cannot follow a ToolPath: that is for `Planner.plan`", ErrorCode.UNSUPPORTED)
    if unfit := motion_fields(part):
        raise InputError(f"a follower's goal cannot have {unfit}: those are for `Planner.plan`", ErrorCode.UNSUPPORTED)
    if part.frame in collision.group.robot.root_frames or not isinstance(part.pose, Pose):
        return part
    T_root_frame = collision.model.frame_pose(part.frame, {**collision.positions, **collision.group.named(q)})
    return replace(part, frame="", pose=Pose.from_matrix(T_root_frame @ part.pose.matrix))


def _by_name(collision: CollisionChecker, values: Mapping[str, Any], others: Floats, what: str) -> tuple[Floats, Bools]:
    """The values in the group's order, and which were named."""
    group, found, named = collision.group, others.copy(), np.zeros(len(others), bool)
    for name, value in values.items():
        if name not in group.q_slices:
            raise InputError(f"the target names {name!r}, but the follower moves {list(group.names)}")
        at = group.q_slices[name]
        found[at], named[at] = bounded_numbers(f"the {what} of {name!r}", np.ravel(value), at.stop - at.start), True
    return found, named
