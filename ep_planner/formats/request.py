"""moveit_msgs/MotionPlanRequest, as a dictionary or a YAML file."""

from collections.abc import Mapping
from typing import Any

from ep_planner.formats.fields import Field
from ep_planner.formats.files import FilePath, blame
from ep_planner.formats.state import read_attached, read_state
from ep_planner.formats.yaml_text import read_message
from ep_planner.planning.request import DEFAULT_JOINT_TOLERANCE, JointGoal, Request

__all__ = ["load_request", "request_from_message"]

_CONSTRAINTS = "joint_constraints position_constraints orientation_constraints visibility_constraints"
_FREE_PATH = "only the start and the goal can be constrained"


def load_request(path: FilePath) -> Request:
    """Read a moveit_msgs/MotionPlanRequest saved as YAML. Raises `InputError` on anything that it cannot honour."""
    with blame(path):
        return request_from_message(read_message(path))


def request_from_message(message: Mapping[str, Any]) -> Request:
    """Read a moveit_msgs/MotionPlanRequest given as nested dictionaries and lists."""
    start, goals, group, seconds, velocity_scale, acceleration_scale, path, waypoints, tool_speed = Field(
        message
    ).record(
        "start_state goal_constraints group_name allowed_planning_time max_velocity_scaling_factor"
        " max_acceleration_scaling_factor path_constraints trajectory_constraints max_cartesian_speed",
        unused="workspace_parameters reference_trajectories pipeline_id planner_id num_planning_attempts"
        " cartesian_speed_limited_link cartesian_speed_end_effector_link smoothness_level",
    )
    for constraints in path.record(_CONSTRAINTS, unused="name"):
        constraints.refuse_entries("path constraints", _FREE_PATH)
    waypoints.record("constraints")[0].refuse_entries("trajectory constraints", _FREE_PATH)
    if tool_speed.number(0.0) > 0:
        raise tool_speed.unsupported("caps on tool speed", "set it to 0 and use max_velocity_scaling_factor")
    if not goals.items():
        raise goals.invalid("give at least one goal, with joint_constraints")

    positions, velocities = read_state(start)
    speeds = velocities.one_for_each(list(positions)) if velocities.items() else {}
    return Request(
        start=positions,
        attached=read_attached(start, positions),
        goals=tuple(_goal(goal) for goal in goals.items()),
        group=group.text(),
        start_velocity={name: speed.number() for name, speed in speeds.items() if speed.number()},
        velocity_scale=_scale(velocity_scale),
        acceleration_scale=_scale(acceleration_scale),
        time_limit=seconds.number() if seconds.number(0.0) > 0 else None,
    )


def _scale(factor: Field) -> float:
    """MoveIt takes any factor outside (0, 1] for full speed. Only 0 is ever meant that way."""
    if not 0 <= factor.number(0.0) <= 1:
        raise factor.invalid("give a share of the limit between 0 and 1, such as 0.5 for half")
    return factor.number(0.0) or 1.0


def _goal(goal: Field) -> JointGoal:
    joints, *others = goal.record(_CONSTRAINTS, unused="name")
    for constraints in others:
        constraints.refuse_entries("pose and visibility goals", "give the goal as joint_constraints")
    if not joints.items():
        raise joints.invalid("give the position of at least one joint")
    positions, tolerances = {}, {}
    for constraint in joints.items():
        joint, position, below, above = constraint.record(
            "joint_name position tolerance_below tolerance_above", unused="weight"
        )
        name = joint.name()
        if name in positions:
            raise joint.invalid("this goal already constrains that joint; keep one")
        positions[name], tolerances[name] = position.number(), (_tolerance(below), _tolerance(above))
    return JointGoal(positions, tolerances)


def _tolerance(tolerance: Field) -> float:
    if tolerance.number(0.0) < 0:
        raise tolerance.invalid("a tolerance is a distance, and cannot be negative")
    return tolerance.number(0.0) or DEFAULT_JOINT_TOLERANCE
