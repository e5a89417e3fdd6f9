"""The time limit and cancellation of one request."""

import math
import time
from typing import Protocol

from ep_planner._jit.progress import COMPILING
from ep_planner.errors import ErrorCode, PlanningError


class Flag(Protocol):
    """Such as a `threading.Event`."""

    def is_set(self) -> bool: ...


class Deadline:
    """Kernels work in batches of a few milliseconds at most, and `check` is called between them.

    The time that goes to compiling or loading a kernel at its first use does not count.
    """

    def __init__(self, seconds: float, cancel: Flag | None = None) -> None:
        self._seconds, self._end, self._cancel = seconds, time.monotonic() + seconds, cancel
        self._compiling = COMPILING.seconds

    def check(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise PlanningError("planning was cancelled", ErrorCode.CANCELLED)
        if (late := time.monotonic() - self._end) > 0 and late > COMPILING.seconds - self._compiling:
            raise PlanningError(f"no trajectory was proven within {self._seconds:g} s", ErrorCode.TIMED_OUT)


NO_DEADLINE = Deadline(math.inf)


def is_interruption(error: PlanningError) -> bool:
    """Whether it comes from a `Deadline`, so that nothing else may be tried."""
    return error.code in (ErrorCode.CANCELLED, ErrorCode.TIMED_OUT)
