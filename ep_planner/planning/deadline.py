"""The time limit and cancellation of one request."""

import time
from collections.abc import Callable
from typing import Protocol

from ep_planner.errors import ErrorCode, PlanningError

MOST_ROUNDS = 200


class Flag(Protocol):
    """Such as a `threading.Event`."""

    def is_set(self) -> bool: ...


class Deadline:
    """Kernels work in batches of a few milliseconds at most, and `check` is called between them.

    Attributes:
        rounds: of seeds, that a search may try.
    """

    def __init__(self, seconds: float, cancel: Flag | None = None, rounds: int = MOST_ROUNDS) -> None:
        self.rounds = rounds
        self._seconds, self._deadline, self._cancel = seconds, time.monotonic() + seconds, cancel
        self.obstacle = ""  # what stood in the way, for the message
        self.witness: Callable[[], PlanningError] | None = None  # gives the evidence for that
        self.causes: set[ErrorCode] = set()  # for which the certificate has refused curves

    def check(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise PlanningError("planning was cancelled", ErrorCode.CANCELLED)
        if time.monotonic() > self._deadline:
            raise self.failure(f"no trajectory was proven within {self._seconds:g} s", ErrorCode.TIMED_OUT)

    def failure(self, summary: str, code: ErrorCode) -> PlanningError:
        message = f"{summary}: {self.obstacle}" if self.obstacle else summary
        if self.witness is None:
            return PlanningError(message, code)
        seen = self.witness()
        return PlanningError(message, code, pair=seen.pair, positions=seen.positions, time=seen.time)


def reraise_if_final(error: PlanningError) -> None:
    """For a handler that would go on to try something else."""
    if error.code in (ErrorCode.CANCELLED, ErrorCode.TIMED_OUT):
        raise error
