"""Joint goals, and joint ranges beside a pose or along a path, in a group's coordinates."""

import math

import numpy as np

from ep_planner._jit import Floats
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry.angles import whole_turns
from ep_planner.planning.model.collision_checker import CollisionChecker, Refusal
from ep_planner.planning.request import DEFAULT_JOINT_TOLERANCE, START_TOLERANCE, JointGoal
from ep_planner.robot.description import JointType
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.model import joint_numbers
from ep_planner.robot.validation import SINGLE_AXIS


def goal_positions(collision: CollisionChecker, goal: JointGoal, q_from: Floats) -> Floats:
    """The group's configuration that a goal names, with each continuous joint the short way from `q_from`."""
    group = collision.group
    wanted = group.robot.configuration({**collision.positions, **goal.positions})
    for name in goal.positions.keys() - group.q_slices.keys():
        _check_joint_outside_group(collision, goal, name, wanted)
    return short_way(group, wanted[group.q_index], q_from)


def short_way(group: JointGroup, q: Floats, q_from: Floats) -> Floats:
    """q, with whole turns taken off each continuous joint until it is nearest to `q_from`."""
    return q - group.wraps * whole_turns(q - q_from) if group.has_wraps else q


def goal_configuration(collision: CollisionChecker, goal: JointGoal, q_from: Floats, place: str) -> Floats | Refusal:
    """`goal_positions`, brought within the limits where its tolerances allow that."""
    group, q = collision.group, goal_positions(collision, goal, q_from)
    if group.holds(q):
        return q
    below, above = np.array([tolerances_of(goal, name) for name in group.joint_of_q]).T
    left_out = np.array([name not in goal.positions for name in group.joint_of_q]) * START_TOLERANCE
    if error := range_error(group, q, above + left_out, below + left_out, place, ErrorCode.GOAL_OUT_OF_LIMITS):
        return Refusal.of(error)
    return np.where(left_out, q, np.clip(q, *group.hard))


def joint_ranges(collision: CollisionChecker, goal: JointGoal, q_from: Floats) -> Floats:
    """(2, nq) within which a goal's tolerances leave the group's joints."""
    group = collision.group
    ranges, wanted = np.tile([[-math.inf], [math.inf]], group.space.nq), goal_positions(collision, goal, q_from)
    for name in goal.positions.keys() & group.q_slices.keys():
        if group.robot.joints[name].type not in SINGLE_AXIS:
            raise InputError(f"{name!r} has several coordinates, so it cannot be given a range", ErrorCode.UNSUPPORTED)
        i, (below, above) = group.q_slices[name].start, tolerances_of(goal, name)
        if not (group.wraps[i] and below + above >= math.tau):
            ranges[:, i] = wanted[i] - below, wanted[i] + above
    return ranges


def tolerances_of(goal: JointGoal, name: str) -> Floats:
    pair = goal.tolerances.get(name, (DEFAULT_JOINT_TOLERANCE, DEFAULT_JOINT_TOLERANCE))
    try:
        tolerances = np.abs(np.array(pair, float).reshape(2))
    except (TypeError, ValueError):
        tolerances = np.full(2, np.nan)
    if np.isnan(tolerances).any():
        raise InputError(f"the tolerances of {name!r} are {pair!r}: they need two numbers, below and above")
    return tolerances


def _check_joint_outside_group(collision: CollisionChecker, goal: JointGoal, name: str, wanted: Floats) -> None:
    """A goal may name a joint that the group does not move, if that joint ends there anyway."""
    robot = collision.group.robot
    if name not in robot.joints:
        raise InputError(f"the goal names the joint {name!r}, but the robot's joints are {list(robot.joint_names)}")
    if robot.joints[name].type is JointType.FIXED:
        return
    rule = robot.flat.mimics[name]
    where = robot.q_slice(rule.leader)
    ends = (
        rule.multiplier * (wanted if rule.leader in collision.group.q_slices else collision.q_robot)[where]
        + rule.offset
    )
    error = ends - joint_numbers(f"the goal of {name!r}", goal.positions[name], where)
    if name in robot.periodic_joints or (robot.joints[name].type is JointType.CONTINUOUS and rule.leader != name):
        error = error - whole_turns(error)
    below, above = tolerances_of(goal, name)
    if (error < -below).any() or (error > above).any():
        reason = f"mimics {rule.leader!r}" if rule.leader != name else "is not in the group"
        raise InputError(
            f"the goal puts {name!r} at {goal.positions[name]}, but it {reason} and ends at {ends.tolist()}"
        )


def range_error(
    group: JointGroup, q: Floats, under: Floats | float, over: Floats | float, place: str, code: ErrorCode
) -> PlanningError | None:
    """The refusal of a configuration that lies more than `under` below, or `over` above, the joints' ranges."""
    excess = np.maximum(group.hard[0] - under - q, q - group.hard[1] - over)
    if excess[worst := int(excess.argmax())] <= 0:
        return None
    low, high = group.hard[:, worst]
    return PlanningError(
        f"the {place} puts {group.joint_of_q[worst]!r} at {q[worst]:g}, which is "
        f"{max(low - q[worst], q[worst] - high):.4g} outside its range of {low:g} to {high:g}",
        code,
    )
