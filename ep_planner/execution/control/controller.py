"""What a drive needs of a controller, and what it hears from one."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from ep_planner._jit import Floats
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.trajectory.trajectory import Trajectory

CONFIRMATION_TIMEOUT = 4  # reaction times


class CommandStatus(Enum):
    """What the controller has said about one trajectory."""

    NONE = auto()  # a topic never answers
    AWAITED = auto()
    REJECTED = auto()  # the earlier motion goes on
    ACCEPTED = auto()
    SUCCEEDED = auto()
    FAILED = auto()  # a tolerance was broken, and the controller holds the arm
    DISPLACED = auto()  # by a later trajectory, a cancel or the controller's deactivation


@dataclass
class CommandHandle:
    """Belongs to one trajectory. The controller fills it in as the answers come."""

    status: CommandStatus
    detail: str = ""


class ControllerReference(NamedTuple):
    """What the controller commanded at `stamp`, on its own clock. `velocities` is empty if they are not given.

    `scaling` is the speed scaling. It is zero both in a pause and from a controller that does not report it.
    """

    stamp: float
    positions: Mapping[str, float]
    velocities: Mapping[str, float]
    scaling: float = 0.0


class TrajectoryController(Protocol):
    """The way to a joint_trajectory_controller."""

    def absence(self) -> str:
        """Why nothing could be sent now; empty if the controller is there."""

    def clock(self) -> float:
        """The planner's time at this instant, which is later than a step's by all that the step has computed."""

    def send(self, trajectory: Trajectory, start: float | None) -> CommandHandle:
        """Replace the motion with one whose time is zero at `start` on the controller's clock, or else on arrival."""

    def cancel(self) -> bool:
        """Withdraw all that was sent, so that the arm is held at once. False if there is no way to."""

    def poll(self) -> ControllerReference | None:
        """Bring the receipts up to date, and return the latest reference if one has come since the last call."""


def confirmation_timeout(settings: ExecutionSettings) -> float:
    """The seconds after which a trajectory that the controller has not taken up counts as lost."""
    return CONFIRMATION_TIMEOUT * settings.reaction_time


def allowed_lag(trajectory: Trajectory, settings: ExecutionSettings) -> Floats:
    """How far each joint may be from the controller's reference: off the path, and `reaction_time` behind on it."""
    return np.asarray(settings.tracking_tolerance + settings.reaction_time * np.abs(trajectory.velocities).max(axis=0))
