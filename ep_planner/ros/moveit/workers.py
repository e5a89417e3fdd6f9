"""The threads that read MoveIt's messages and add waypoints to its plans."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ep_planner.errors import Error

_Result = TypeVar("_Result")


class LoggingThreadPool(ThreadPoolExecutor):
    """It logs the traceback of an unexpected error, even if the request has ended and no one waits for the result."""

    def submit(self, function: Callable[..., _Result], /, *arguments: Any, **options: Any) -> Future[_Result]:
        future = super().submit(function, *arguments, **options)
        future.add_done_callback(_log_unexpected)
        return future


def _log_unexpected(future: Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()) and not isinstance(error, Error):
        logging.getLogger(__name__).error("handling a message from MoveIt failed unexpectedly", exc_info=error)
