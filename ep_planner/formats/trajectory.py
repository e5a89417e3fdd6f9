"""trajectory_msgs/JointTrajectory, as a dictionary or a YAML file."""

from typing import Any

import yaml

from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.files import FilePath, write_atomically
from ep_planner.trajectory.trajectory import Trajectory

__all__ = ["save_trajectory", "trajectory_message"]

_TITLE = "# trajectory_msgs/msg/JointTrajectory\n"
_NANOSECONDS = 10**9
_ONE_LINE = 2**20  # characters: a point's list is never folded


def trajectory_message(trajectory: Trajectory) -> dict[str, Any]:
    """The message's fields as plain dictionaries and lists. Its stamp is zero, which a controller reads as "now"."""
    if trajectory.positions.shape[1] != len(trajectory.joint_names):
        raise InputError(
            "a JointTrajectory has one number for each joint, and some of these joints have several: use the arrays",
            ErrorCode.UNSUPPORTED,
        )
    columns = (trajectory.times, trajectory.positions, trajectory.velocities, trajectory.accelerations)
    points = []
    efforts = [[] for _ in trajectory.times] if trajectory.efforts is None else trajectory.efforts.tolist()
    for time, q, v, a, effort in zip(*(column.tolist() for column in columns), efforts, strict=True):
        sec, nanosec = divmod(round(time * _NANOSECONDS), _NANOSECONDS)
        stamp = {"sec": sec, "nanosec": nanosec}
        points.append({"positions": q, "velocities": v, "accelerations": a, "effort": effort, "time_from_start": stamp})
    return {
        "header": {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": ""},
        "joint_names": [str(name) for name in trajectory.joint_names],
        "points": points,
    }


def save_trajectory(trajectory: Trajectory, path: FilePath) -> None:
    """Write the message as YAML, with every bit of every number. On failure, a file already there is untouched."""
    text = yaml.safe_dump(
        trajectory_message(trajectory), sort_keys=False, default_flow_style=None, width=_ONE_LINE, allow_unicode=True
    )
    write_atomically(path, (_TITLE + text).encode())
