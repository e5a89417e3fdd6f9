"""What a user asks the planner for. Positions are in radians or metres, and go by joint name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ep_planner.robot.description import JointValues

DEFAULT_JOINT_TOLERANCE = 1e-4


@dataclass(frozen=True)
class JointGoal:
    """Where joints should end. Joints of the group that it leaves out end where they started.

    `tolerances` gives a joint's (below, above). The planner aims at the position itself, and uses a tolerance only
    to accept a goal just past a limit, or one for a joint outside the group that already stands there.
    """

    positions: JointValues
    tolerances: Mapping[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """A motion from `start` to the quickest of `goals` that can be reached.

    Attributes:
        start: joint positions, laid over the scene's. Every joint that moves collision geometry needs one.
        goals: one goal, or alternatives.
        group: the SRDF group that moves; empty for the joints that the goals name.
        start_velocity, start_acceleration: zero where not given.
        velocity_scale, acceleration_scale: the share of those limits to use, in (0, 1].
        time_limit: seconds allowed for planning; None for the planner's own setting.
    """

    start: JointValues
    goals: JointGoal | Sequence[JointGoal]
    group: str = ""
    start_velocity: JointValues = field(default_factory=dict)
    start_acceleration: JointValues = field(default_factory=dict)
    velocity_scale: float = 1.0
    acceleration_scale: float = 1.0
    time_limit: float | None = None
