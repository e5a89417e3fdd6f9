"""moveit_msgs/MotionPlanRequest, as a dictionary or a YAML file."""

from collections.abc import Mapping
from typing import Any

from ep_planner.formats.constraints import LINE, Constraints
from ep_planner.formats.fields import Field
from ep_planner.formats.files import FilePath, blame
from ep_planner.formats.state import read_attached, read_state
from ep_planner.formats.yaml_text import read_message
from ep_planner.planning.request import Request
from ep_planner.robot.model import Robot

__all__ = ["load_request", "request_from_message"]


def load_request(path: FilePath, robot: Robot | None = None) -> Request:
    """Read a moveit_msgs/MotionPlanRequest saved as YAML. Raises `InputError` on anything that it cannot honour.

    `robot` is needed only by a request that names a state of the SRDF.
    """
    with blame(path):
        return request_from_message(read_message(path), robot)


def request_from_message(message: Mapping[str, Any], robot: Robot | None = None) -> Request:
    """Read a moveit_msgs/MotionPlanRequest given as nested dictionaries and lists."""
    start, goals, group, seconds, velocity_scale, acceleration_scale, path, route, planner, speed_cap, *tools = Field(
        message
    ).record(
        "start_state goal_constraints group_name allowed_planning_time max_velocity_scaling_factor"
        " max_acceleration_scaling_factor path_constraints trajectory_constraints planner_id"
        " max_cartesian_speed cartesian_speed_limited_link cartesian_speed_end_effector_link",
        unused="workspace_parameters reference_trajectories pipeline_id num_planning_attempts smoothness_level",
    )
    if not goals.items():
        raise goals.invalid("give at least one goal")
    if planner.text().upper() == "CIRC":
        raise planner.unsupported("circular arcs", "give points of the arc as trajectory_constraints")
    if speed_cap.number(0.0) < 0:
        raise speed_cap.invalid("give a speed in m/s, or 0 for no cap")
    if len({tool.text() for tool in tools} - {""}) > 1:
        raise tools[1].invalid(f"{tools[0].path} names another link; keep one")

    setting = robot, group.text(), planner.text().upper() == LINE
    positions, velocities = read_state(start)
    speeds = velocities.one_for_each(list(positions)) if velocities.items() else {}
    return Request(
        start=positions,
        attached=read_attached(start, positions),
        goals=tuple(goal for item in goals.items() for goal in Constraints(item).goals(*setting)),
        group=group.text(),
        start_velocity={name: speed.number() for name, speed in speeds.items() if speed.number()},
        velocity_scale=_scale(velocity_scale),
        acceleration_scale=_scale(acceleration_scale),
        time_limit=seconds.number() if seconds.number(0.0) > 0 else None,
        via=tuple(Constraints(item).via_point(*setting) for item in route.record("constraints")[0].items()),
        path_constraints=Constraints(path).along_path(),
        max_tool_speed=speed_cap.number(0.0) or None,
        tool_link=tools[0].text() or tools[1].text(),
    )


def _scale(factor: Field) -> float:
    """MoveIt takes any factor outside (0, 1] for full speed. Only 0 is ever meant that way."""
    if not 0 <= factor.number(0.0) <= 1:
        raise factor.invalid("give a share of the limit between 0 and 1, such as 0.5 for half")
    return factor.number(0.0) or 1.0
