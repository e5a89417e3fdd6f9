"""The errors that ep_planner raises, and their codes."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from ep_planner.report import PlanReport

__all__ = ["Error", "ErrorCode", "InputError", "PlanningError"]


class ErrorCode(IntEnum):
    """Why a request failed. The `Move` action reports the same numbers, so they never change."""

    SUCCESS = 1
    INVALID_INPUT = 2
    UNSUPPORTED = 3
    START_OUT_OF_LIMITS = 10
    START_IN_COLLISION = 11
    GOAL_OUT_OF_LIMITS = 12
    GOAL_IN_COLLISION = 13
    GOAL_UNREACHABLE = 14
    CONSTRAINT_VIOLATED = 15
    OVERLOADED = 16
    NOT_PROVEN = 17
    NO_PATH = 20
    NOT_CONVERGED = 21
    TIMED_OUT = 22
    CANCELLED = 23
    PREEMPTED = 24
    STOPPED = 25
    NOT_READY = 30
    BUSY = 31
    EXECUTION_DISABLED = 32
    LIMITS_ASSUMED = 33
    JOINT_STATE_MISSING = 34
    CLOCK_MISMATCH = 35
    OBSTACLES_UNKNOWN = 36
    ARM_MOVING = 37
    PATH_BLOCKED = 40
    CONTROLLER_FAILED = 41
    TRACKING_ERROR = 42
    INTERNAL_ERROR = 50


class Error(Exception):
    """The base of every error that ep_planner raises on purpose."""

    def __init__(self, message: str, code: ErrorCode) -> None:
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


class InputError(Error, ValueError):
    """A file, message or argument is malformed, or asks for something unsupported."""

    def __init__(self, message: str, code: ErrorCode = ErrorCode.INVALID_INPUT) -> None:
        super().__init__(message, code)


class PlanningError(Error):
    """The input is sound, but no motion that answers it was found and proven.

    Attributes:
        pair: the names of two solids that came too close, if that is why; else None, as are the others.
        positions: the joints' positions there, by name.
        time: seconds into the trajectory, unless it is the start or the goal that is refused.
        report: what the planner tried.
    """

    report: PlanReport | None = None

    def __init__(
        self,
        message: str,
        code: ErrorCode = ErrorCode.NO_PATH,
        *,
        pair: tuple[str, str] | None = None,
        positions: Mapping[str, Any] | None = None,
        time: float | None = None,
    ) -> None:
        super().__init__(message, code)
        self.pair, self.positions, self.time = pair, positions, time


def caused_by(cause: Error, summary: str, code: ErrorCode) -> PlanningError:
    """An error that keeps the message and the evidence of its cause."""
    error = PlanningError(f"{summary}: {cause}", code)
    if isinstance(cause, PlanningError):
        error.pair, error.positions, error.time = cause.pair, cause.positions, cause.time
    return error
