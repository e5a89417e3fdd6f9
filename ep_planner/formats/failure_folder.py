"""A folder of the latest requests that failed, each of which `ep-planner plan` replays."""

import os
import time
from collections import deque
from datetime import datetime, timezone
from pathlib import Path

from ep_planner.collision.scene import Scene
from ep_planner.errors import InputError
from ep_planner.formats.saving import save_request
from ep_planner.planning.planner import Planner
from ep_planner.planning.request import Request

MOST_FILES = 20
LEAST_INTERVAL = 1.0  # s between two files


class FailureFolder:
    """Any thread may `note` a failure, at no cost. Only the latest waits to be written."""

    def __init__(self, folder: str) -> None:
        self._folder, self._next_time = Path(folder).expanduser(), 0.0
        self._waiting: deque[tuple[Planner, Request, Scene]] = deque(maxlen=1)
        self._written: deque[Path] = deque()
        if not (self._folder.is_dir() and os.access(self._folder, os.W_OK)):
            raise InputError(f"failures cannot be saved in {folder!r}: name a folder that exists and can be written")

    def note(self, planner: Planner, request: Request, scene: Scene) -> None:
        self._waiting.append((planner, request, scene))

    def write(self) -> Path | None:
        """Save the failure that waits, if one is due, and delete the oldest file that it wrote beyond MOST_FILES."""
        if not self._waiting or time.monotonic() < self._next_time:
            return None
        planner, request, scene = self._waiting.pop()
        path = self._folder / f"failed_{datetime.now(timezone.utc):%Y%m%dT%H%M%S_%f}.yaml"
        try:
            save_request(request, path, planner=planner, scene=scene)
        finally:
            self._next_time = time.monotonic() + LEAST_INTERVAL
        self._written.append(path)
        if len(self._written) > MOST_FILES:
            self._written.popleft().unlink(missing_ok=True)
        return path
