"""What a drive needs of a controller."""

from typing import Protocol

from ep_planner.planning.trajectory import Trajectory


class Controller(Protocol):
    """The way to a joint_trajectory_controller."""

    def connected(self) -> bool: ...

    def send(self, trajectory: Trajectory, start: float | None) -> None:
        """Replace the motion with one whose clock is zero at `start`, or on arrival for None."""
