"""The trajectories that were sent to the controller, and which of them it runs."""

from dataclasses import dataclass

from ep_planner.execution.control.controller import CommandHandle, CommandStatus
from ep_planner.execution.control.tracking import TrajectoryTracker

KEPT_COMMANDS = 4  # trajectories that the controller may still be running


@dataclass
class Command:
    """A trajectory that the controller may be running, and what is known of its fate.

    Attributes:
        time_left: seconds that the controller still has to start it.
        unwatched: whether the joint states have fallen silent since it was sent.
        hold_limit: the time on it that the arm does not pass if it obeys the latest hold; None if none was sent.
    """

    tracker: TrajectoryTracker
    handle: CommandHandle
    time_left: float
    unwatched: bool = False
    hold_limit: float | None = None

    @property
    def status(self) -> CommandStatus:
        return self.handle.status

    @property
    def is_open(self) -> bool:
        """Whether the controller has yet to say that it is over. A topic never does."""
        return self.status in (CommandStatus.NONE, CommandStatus.AWAITED, CommandStatus.ACCEPTED)

    @property
    def overdue(self) -> bool:
        """Whether the controller should have accepted or rejected it by now."""
        return self.status is CommandStatus.AWAITED and self.time_left < 0

    @property
    def played_out(self) -> bool:
        """Whether nothing of it is left to run, so that the end of a pause could not move the arm."""
        return self.status is CommandStatus.SUCCEEDED or self.tracker.seen_at_end()

    @property
    def hold_unconfirmed(self) -> bool:
        """Whether it was to be held partway, and the controller has not said that it is over: it may only be paused."""
        return self.is_open and self.hold_limit is not None and not self.tracker.finished()

    @property
    def passed_hold(self) -> bool:
        """Whether the arm was last seen further along it than a hold allows."""
        return self.hold_limit is not None and self.tracker.on_course and self.tracker.best.time > self.hold_limit


def with_latest(commands: list[Command], latest: Command) -> list[Command]:
    """The commands to remember once another is sent: the last few, and all that are still unanswered."""
    awaited = [command for command in commands[: 1 - KEPT_COMMANDS] if command.status is CommandStatus.AWAITED]
    return [*awaited, *commands[1 - KEPT_COMMANDS :], latest]
