"""Goals that name no place to go: a trajectory from another node, and a way out of the padding."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from ep_planner.errors import Error, ErrorCode, InputError
from ep_planner.execution.control.simulated_controller import TrajectoryPoint
from ep_planner.execution.goal import MotionGoal, Outcome
from ep_planner.planning.request import JointGoal, Request, RetreatRequest
from ep_planner.robot.description import JointValues
from ep_planner.trajectory.trajectory import Trajectory

RETREAT_SCALE = 0.05  # of the velocity and acceleration limits: no padding covers a tracking error on the way out


def retreat_goal(group: str, joints: Collection[str], on_end: Callable[[Outcome], None]) -> MotionGoal:
    """Moves the group or, if that is empty, these joints."""
    moving = JointGoal(dict.fromkeys(joints, 0.0))  # only its names are read
    request = RetreatRequest({}, moving, group, velocity_scale=RETREAT_SCALE, acceleration_scale=RETREAT_SCALE)
    return MotionGoal(request, on_end)


def given_goal(
    names: Sequence[str], points: Sequence[TrajectoryPoint], on_end: Callable[[Outcome], None]
) -> MotionGoal:
    """Raises an InputError unless the points make quintics from rest to rest."""
    if len(points) < 2 or any(len(column) != len(names) for point in points for column in point[1:4]):
        raise InputError("a trajectory needs two points or more, each with positions, velocities and accelerations")
    if any(len(point.effort) for point in points):
        raise InputError("a trajectory's efforts are not certified: leave them out", ErrorCode.UNSUPPORTED)
    trajectory = Trajectory(names, *zip(*(point[:4] for point in points), strict=True))
    if trajectory.times[0] != 0 or trajectory.velocities[[0, -1]].any():
        raise InputError("a trajectory must begin at time zero, and begin and end at rest")
    end = JointGoal(dict(zip(names, trajectory.positions[-1].tolist(), strict=True)))
    return MotionGoal(Request({}, end), on_end, trajectory=trajectory)


def require_start(trajectory: Trajectory, positions: JointValues, tolerance: float) -> None:
    """Raise an Error unless the trajectory begins where the arm stands."""
    for name, first in zip(trajectory.joint_names, trajectory.positions[0], strict=True):
        if name not in positions:
            raise Error(f"the trajectory moves {name!r}, whose position is unknown", ErrorCode.JOINT_STATE_MISSING)
        if not (gap := float(np.abs(first - positions[name]))) <= tolerance:
            raise InputError(
                f"the trajectory begins {gap:.2g} from where {name!r} stands, and {tolerance:g} is allowed"
            )
