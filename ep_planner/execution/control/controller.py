"""The interface between the trajectory executor and a controller. `ros.controllers` implements it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from ep_planner._jit import Floats
from ep_planner.execution.control.profiles import ControllerProfile
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.trajectory.trajectory import Trajectory

CONFIRMATION_TIMEOUT = 4  # reaction times
ANSWER_TIMEOUT = 1.0  # s more for the controller to accept a trajectory that starts from rest, or to confirm a cancel


class CommandStatus(Enum):
    """The controller's latest answer about one trajectory."""

    NONE = auto()  # a topic never answers
    AWAITED = auto()
    REJECTED = auto()  # the earlier motion goes on
    ACCEPTED = auto()
    SUCCEEDED = auto()
    FAILED = auto()  # a tolerance was broken, and the controller holds the arm
    DISPLACED = auto()  # by a later trajectory, a cancel or the controller's deactivation


@dataclass
class CommandHandle:
    """The status of a trajectory that was sent. The controller updates it as answers arrive."""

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
    """A connection to a trajectory controller."""

    @property
    def profile(self) -> ControllerProfile:
        """How the controller treats what it is sent."""

    def absence(self) -> str:
        """Why nothing could be sent now; empty if the controller is there."""

    def clock(self) -> float:
        """The node's time at this instant. A step's `now` is earlier by all that the step has computed."""

    def send(self, trajectory: Trajectory, start: float | None) -> CommandHandle:
        """Replace the motion with one whose time is zero at `start` on the controller's clock, or else on arrival."""

    def cancel(self) -> bool:
        """Cancel all that was sent, so that the controller stops the arm. False if this interface cannot cancel."""

    def poll(self) -> ControllerReference | None:
        """Update the command handles, and return the latest reference if one has come since the last call."""


def confirmation_timeout(settings: ExecutionSettings) -> float:
    """The seconds after which a trajectory that the controller has not started counts as lost."""
    return CONFIRMATION_TIMEOUT * settings.reaction_time


def allowed_lag(trajectory: Trajectory, settings: ExecutionSettings) -> Floats:
    """How far each joint may be from the controller's reference: off the path, and `reaction_time` behind on it."""
    return np.asarray(settings.tracking_tolerance + settings.reaction_time * np.abs(trajectory.velocities).max(axis=0))
