"""A queue that processes messages strictly in order, although some need a worker thread or must wait."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

Job = Generator[Callable[[], Any] | None, Any, None]
"""It yields None to wait, or a function to have a worker call it. The result, or the exception, comes back there."""


@dataclass(eq=False)
class _Entry:
    job: Job
    number: int
    work: Future[Any] | None = None


class JobQueue:
    """Runs one job after another, on the thread that calls it.

    Args:
        wake: called from the worker when `advance` has something to do.
        latest_only: whether a new job takes the place of one that has not begun.
    """

    def __init__(self, worker: Executor, wake: Callable[[], None], latest_only: bool = False) -> None:
        self._worker = worker
        self._wake = wake
        self._latest_only = latest_only
        self._entries: deque[_Entry] = deque()
        self._submitted = self._finished = 0

    @property
    def idle(self) -> bool:
        return not self._entries

    def submit(self, job: Job) -> None:
        """Queue a job, and run it at once as far as it can go."""
        if self._latest_only and len(self._entries) > 1:
            self._entries.pop()
        self._submitted += 1
        self._entries.append(_Entry(job, self._submitted))
        self.advance()

    def barrier(self) -> Callable[[], bool]:
        """A function that tells whether every job submitted so far has ended, or the job that replaced it."""
        number = self._submitted
        return lambda: self._finished >= number

    def advance(self) -> None:
        while self._entries and self._resume(self._entries[0]):
            self._finished = self._entries.popleft().number

    def _resume(self, entry: _Entry) -> bool:
        """Run a job until it next waits. Returns whether it has ended."""
        if (work := entry.work) and not work.done():
            return False
        entry.work = None
        try:
            if work and (error := work.exception()):
                wanted = entry.job.throw(error)
            else:
                wanted = entry.job.send(work.result() if work else None)
        except StopIteration:
            return True
        if wanted:
            entry.work = self._worker.submit(wanted)
            entry.work.add_done_callback(lambda _: self._wake())
        return False
