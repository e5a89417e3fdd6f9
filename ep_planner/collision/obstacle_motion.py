"""How an obstacle is expected to move."""

import math
import numbers
from dataclasses import dataclass, replace

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.shapes import Pose, bounded_numbers
from ep_planner.errors import InputError


@dataclass(frozen=True)
class ObstacleMotion:
    """The obstacle's origin keeps its velocity, and the obstacle turns steadily about it.

    Attributes:
        linear, angular: in m/s and rad/s, along the axes of the frame that the obstacle is posed in.
        growth: m/s at which the clearance kept from it grows, since a prediction errs more the further it looks.
        horizon: seconds after which that clearance grows no more.
    """

    linear: tuple[float, ...]
    angular: tuple[float, ...] = (0.0, 0.0, 0.0)
    growth: float = 0.0
    horizon: float = math.inf

    def __post_init__(self) -> None:
        object.__setattr__(self, "linear", bounded_numbers("the linear velocity", self.linear, 3))
        object.__setattr__(self, "angular", bounded_numbers("the angular velocity", self.angular, 3))
        if not (isinstance(self.growth, numbers.Real) and 0 <= self.growth < math.inf):
            raise InputError(f"the growth is {self.growth!r}: it must be a finite number that is not negative")
        if not (isinstance(self.horizon, numbers.Real) and self.horizon >= 0):
            raise InputError(f"the horizon is {self.horizon!r}: it must be a number that is not negative")

    def margin(self, seconds: float) -> float:
        return self.growth * min(max(seconds, 0.0), self.horizon)

    def moved(self, pose: Pose, seconds: float) -> Pose:
        position = tuple(p + v * seconds for p, v in zip(pose.position, self.linear, strict=True))
        if not any(self.angular):
            return Pose(position, pose.quat_xyzw)
        half_turn = 0.5 * seconds * np.array(self.angular)
        angle = float(np.linalg.norm(half_turn))
        turn = Pose(quat_xyzw=(*(half_turn * np.sinc(angle / math.pi)), math.cos(angle)))
        return Pose(position, (turn * pose).quat_xyzw)

    def rotated(self, T_new_old: Floats) -> "ObstacleMotion":
        """Along the axes of another frame."""
        linear, angular = np.array([self.linear, self.angular]) @ T_new_old[:3, :3].T
        return replace(self, linear=tuple(linear), angular=tuple(angular))

    def paced(self, pace: float) -> "ObstacleMotion":
        """On a clock that advances by `pace` in each real second."""
        linear, angular = np.array([self.linear, self.angular]) / pace
        return ObstacleMotion(tuple(linear), tuple(angular), self.growth / pace, self.horizon * pace)
