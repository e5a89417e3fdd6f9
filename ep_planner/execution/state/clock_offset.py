"""The offset of a publisher's clock from ours, estimated from its stamps."""

import math
from collections import deque

_BATCH = 0.015  # s within which messages count as having been read together
_BATCHES = 25
_FEWEST = 5


class ClockOffset:
    """Only an offset that all recent stamps show counts, so that a few late messages do not."""

    def __init__(self) -> None:
        self._transits: deque[float] = deque(maxlen=_BATCHES)
        self._batch_began = -math.inf

    def add(self, stamp: float, received: float) -> None:
        if 0.0 <= received - self._batch_began < _BATCH:
            self._transits[-1] = min(self._transits[-1], received - stamp)
        else:
            self._transits.append(received - stamp)
            self._batch_began = received

    @property
    def behind(self) -> float:
        """The seconds by which every recent stamp was behind our clock on arrival; negative if all were ahead."""
        if len(self._transits) < _FEWEST:
            return 0.0
        return max(min(self._transits), 0.0) + min(max(self._transits), 0.0)
