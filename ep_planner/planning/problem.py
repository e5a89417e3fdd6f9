"""A request in numbers: checked against the robot, and laid out in its group's coordinates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.planning.certificate.tool import NO_TOOL_LIMITS, ToolLimits
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.joint_group import JointGroup
from ep_planner.planning.request import DEFAULT_JOINT_TOLERANCE, AllOf, Goal, JointGoal, PoseGoal, Request
from ep_planner.robot.description import JointType, JointValues
from ep_planner.robot.model import Robot, joint_numbers

MOST_GOALS = 200
START_TOLERANCE = 0.005  # rad or m by which a measured start may lie past a limit
STANDSTILL = 1e-3  # rad/s or m/s, below which a joint outside the group counts as still


@dataclass(frozen=True)
class StartState:
    """Where a motion begins, and the limits that it keeps."""

    group: JointGroup
    positions: JointValues  # of the whole robot
    q_robot: Floats
    q: Floats  # of the group, as are the rest
    rates: Floats  # (2, nv) velocity and acceleration
    limits: Floats  # (3, nv), scaled
    range: Floats  # (2, nq) the hard limits, widened to hold the start
    tool: ToolLimits = NO_TOOL_LIMITS
    corridor: Floats | None = None  # (2, nq) the path constraints on joints
    loading: TorqueModel | None = None  # None where torques play no part

    def within_corridor(self, span: Floats) -> Floats:
        return span if self.corridor is None else np.clip(span, *self.corridor)

    def resting_at(self, q: Floats) -> "StartState":
        """The start of the next leg."""
        return replace(self, q=q, rates=np.zeros_like(self.rates))


def goals_of(request: Request) -> Sequence[Goal]:
    goals = request.goals if isinstance(request.goals, Sequence) else [request.goals]
    if not goals:
        raise InputError("a request needs at least one goal")
    if max(len(goals), len(request.via)) > MOST_GOALS:
        raise InputError(f"a request may have at most {MOST_GOALS} goals, and as many via points")
    return goals


def parts_of(goal: Goal) -> Sequence[JointGoal | PoseGoal]:
    parts = goal.parts if isinstance(goal, AllOf) else (goal,)
    if not parts or not all(isinstance(p, PoseGoal) or (isinstance(p, JointGoal) and p.positions) for p in parts):
        raise InputError("a goal must be a JointGoal that names a joint, a PoseGoal, or an AllOf of some of those")
    return parts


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


def read_start(stage: CollisionModel, request: Request, loading: TorqueModel | None = None) -> StartState:
    for what, share in (("velocity", request.velocity_scale), ("acceleration", request.acceleration_scale)):
        if not 0 < share <= 1:
            raise InputError(f"the {what} scale is {share!r}: it must be above 0 and at most 1")
    group, q_robot = stage.group, stage.q_robot
    limits = group.rate_limits * [[request.velocity_scale], [request.acceleration_scale], [1.0]]
    q = q_robot[group.q_index]
    span = group.hard
    if ((q < span[0]) | (q > span[1])).any():
        _within(group, q, START_TOLERANCE, START_TOLERANCE, "start", ErrorCode.START_OUT_OF_LIMITS)
        span = np.array([np.minimum(span[0], q), np.maximum(span[1], q)])
    rates = np.zeros((2, group.space.nv))
    for order, values in enumerate((request.start_velocity, request.start_acceleration)):
        if values:
            rates[order] = _start_rate(group, ("velocity", "acceleration")[order], values, limits[order])
    if rates.any():
        _require_room_to_brake(group, q, rates[0], limits[1], span)
    return StartState(group, stage.positions, q_robot, q, rates, limits, span, loading=loading)


def _require_room_to_brake(
    group: JointGroup, q: Floats, velocity: Floats, most_acceleration: Floats, span: Floats
) -> None:
    i, v = group.space.line_q, group.space.line_v
    stop = q[i] + velocity[v] * np.abs(velocity[v]) / (2 * most_acceleration[v])
    excess = np.maximum(span[0, i] - stop, stop - span[1, i])
    if excess.max(initial=0.0) > 0:
        worst = int(excess.argmax())
        raise PlanningError(
            f"{group.joint_of_q[i[worst]]!r} starts at {q[i[worst]]:g} with a velocity of {velocity[v[worst]]:g}, "
            f"and would brake only {excess[worst]:.3g} past its position limit",
            ErrorCode.START_OUT_OF_LIMITS,
        )


def _start_rate(group: JointGroup, rate: str, values: JointValues, limits: Floats) -> Floats:
    found = np.zeros(group.space.nv)
    for name in values.keys() & group.robot.limits.keys():
        numbers = joint_numbers(f"the start {rate} of {name!r}", values[name], group.robot.v_slice(name))
        if name in group.v_slices:
            found[group.v_slices[name]] = numbers
        elif rate == "velocity" and np.abs(numbers).max() > STANDSTILL:
            raise InputError(
                f"{name!r} moves at {values[name]} at the start but is not in the group: stop it, or plan for it too",
                ErrorCode.UNSUPPORTED,
            )
    worst = int((np.abs(found) / limits).argmax())
    if abs(found[worst]) > limits[worst]:
        raise PlanningError(
            f"the start {rate} of {group.joint_of_v[worst]!r} is {found[worst]:g}, past its limit of {limits[worst]:g}",
            ErrorCode.START_OUT_OF_LIMITS,
        )
    return found


def goal_positions(start: StartState, goal: JointGoal) -> Floats:
    """The group's configuration that a goal names, with each continuous joint the short way from the start."""
    group, robot = start.group, start.group.robot
    wanted = robot.configuration({**start.positions, **goal.positions})
    for name in goal.positions.keys() - group.q_slices.keys():
        _check_bystander(start, goal, name, wanted)
    q = wanted[group.q_index]
    if group.wraps.any():
        q -= group.wraps * 2 * math.pi * np.rint((q - start.q) / (2 * math.pi))
    return q


def read_goal(start: StartState, goal: JointGoal) -> Floats:
    """`goal_positions`, brought within the limits where its tolerances allow that."""
    group, q = start.group, goal_positions(start, goal)
    if ((q < group.hard[0]) | (q > group.hard[1])).any():
        below, above = np.array([tolerances_of(goal, name) for name in group.joint_of_q]).T
        left_out = np.array([name not in goal.positions for name in group.joint_of_q]) * START_TOLERANCE
        _within(group, q, above + left_out, below + left_out, "goal", ErrorCode.GOAL_OUT_OF_LIMITS)
        q = np.where(left_out, q, np.clip(q, *group.hard))
    return q


def tolerances_of(goal: JointGoal, name: str) -> Floats:
    pair = goal.tolerances.get(name, (DEFAULT_JOINT_TOLERANCE, DEFAULT_JOINT_TOLERANCE))
    try:
        tolerances = np.abs(np.array(pair, float).reshape(2))
    except (TypeError, ValueError):
        tolerances = np.full(2, np.nan)
    if np.isnan(tolerances).any():
        raise InputError(f"the tolerances of {name!r} are {pair!r}: they need two numbers, below and above")
    return tolerances


def _check_bystander(start: StartState, goal: JointGoal, name: str, wanted: Floats) -> None:
    """A goal may name a joint that the group does not move, if that joint ends there anyway."""
    robot = start.group.robot
    if name not in robot.joints:
        raise InputError(f"the goal names the joint {name!r}, but the robot's joints are {list(robot.joint_names)}")
    if robot.joints[name].type is JointType.FIXED:
        return
    rule = robot.flat.mimics[name]
    where = robot.q_slice(rule.leader)
    ends = rule.multiplier * (wanted if rule.leader in start.group.q_slices else start.q_robot)[where] + rule.offset
    error = ends - joint_numbers(f"the goal of {name!r}", goal.positions[name], where)
    if name in robot.periodic_joints or (robot.joints[name].type is JointType.CONTINUOUS and rule.leader != name):
        error = (error + math.pi) % (2 * math.pi) - math.pi
    below, above = tolerances_of(goal, name)
    if (error < -below).any() or (error > above).any():
        reason = f"mimics {rule.leader!r}" if rule.leader != name else "is not in the group"
        raise InputError(
            f"the goal puts {name!r} at {goal.positions[name]}, but it {reason} and ends at {ends.tolist()}"
        )


def _within(
    group: JointGroup, q: Floats, under: Floats | float, over: Floats | float, end: str, code: ErrorCode
) -> None:
    excess = np.maximum(group.hard[0] - under - q, q - group.hard[1] - over)
    if excess[worst := int(excess.argmax())] > 0:
        low, high = group.hard[:, worst]
        raise PlanningError(
            f"the {end} puts {group.joint_of_q[worst]!r} at {q[worst]:g}, which is "
            f"{max(low - q[worst], q[worst] - high):.4g} outside its range of {low:g} to {high:g}",
            code,
        )


def require_positions(needed: Sequence[str], positions: Mapping[str, object]) -> None:
    if missing := [name for name in dict.fromkeys(needed) if name not in positions]:
        raise InputError(f"the start gives no position for {missing}: they move the arm or its collision geometry")
