"""Where the joints are, merged by name from any number of publishers."""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ep_planner.errors import Error, ErrorCode, InputError

MAX_TRANSIT = 1.0  # s: a stamp that is older than this on arrival comes from another clock
REST_TIME = 0.05  # s for which a joint must stay put to count as being at rest
MEMORY = 2.0  # s for which past positions are kept, for what a sensor saw a moment ago
MOST_REMEMBERED = 10_000  # for one joint


class _Reading(NamedTuple):
    position: float
    stamp: float
    received: float
    rest_position: float
    rest_since: float


class JointStates:
    """The last finite position of each joint, each with an age of its own.

    Reported velocities are not used, since many drivers leave them empty, NaN or noisy.

    Args:
        timeout: seconds after which a position is stale.
        noise: how far a joint at rest may seem to move.
    """

    def __init__(self, timeout: float, noise: float) -> None:
        self._timeout = timeout
        self._noise = noise
        self._readings: dict[str, _Reading] = {}
        self._past: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=MOST_REMEMBERED))

    def update(self, names: Sequence[str], positions: Sequence[float], stamp: float, now: float) -> None:
        """Take in one message. A `stamp` of zero means now."""
        if len(positions) not in (0, len(names)):
            raise InputError(f"a joint state has {len(names)} names and {len(positions)} positions")
        stamp = stamp or now
        for name, position in zip(names, positions, strict=False):
            if math.isfinite(position):
                self._remember(name, position, stamp)
                last = self._readings.get(name)
                if last and last.stamp <= stamp and abs(position - last.rest_position) <= self._noise:
                    self._readings[name] = _Reading(position, stamp, now, last.rest_position, last.rest_since)
                else:
                    self._readings[name] = _Reading(position, stamp, now, position, stamp)

    def clear(self) -> None:
        self._readings.clear()
        self._past.clear()

    def positions(self, names: Iterable[str], now: float) -> dict[str, float]:
        """The positions of these joints, or an Error that names one whose position cannot be trusted."""
        return {name: self._fresh(name, now).position for name in names}

    def positions_at(self, names: Iterable[str], stamp: float, now: float) -> dict[str, float]:
        """Like `positions`, interpolated at a recent time. Infinity stands for the latest."""
        if now + self._timeout < stamp < math.inf:
            message = f"it is stamped {stamp - now:.2g} s ahead of this node's clock: check the clocks and use_sim_time"
            raise Error(message, ErrorCode.CLOCK_MISMATCH)
        positions = self.positions(names, now)
        for name in positions:
            past = self._past[name]
            if (later := bisect_right(past, (stamp, math.inf))) == 0:
                raise Error(
                    f"it is stamped {now - stamp:.2g} s ago, and {name!r} is known for the last {now - past[0][0]:.2g} "
                    "s only: check the clocks and use_sim_time, or give a zero stamp for now",
                    ErrorCode.CLOCK_MISMATCH,
                )
            if later < len(past):
                (t0, q0), (t1, q1) = past[later - 1], past[later]
                positions[name] = q0 + (q1 - q0) * (stamp - t0) / (t1 - t0)
        return positions

    def stamp(self, names: Iterable[str]) -> float:
        """When the oldest of these positions was measured; -inf if one never was."""
        return min((self._readings[name].stamp if name in self._readings else -math.inf for name in names), default=0)

    def moving(self, names: Iterable[str]) -> list[str]:
        """Those of these joints that have not been seen at rest."""
        readings = ((name, self._readings.get(name)) for name in names)
        return [name for name, reading in readings if not reading or reading.stamp - reading.rest_since < REST_TIME]

    def _remember(self, name: str, position: float, stamp: float) -> None:
        past = self._past[name]
        while past and past[-1][0] >= stamp:
            past.pop()
        past.append((stamp, position))
        while past[0][0] < stamp - MEMORY:
            past.popleft()

    def _fresh(self, name: str, now: float) -> _Reading:
        reading = self._readings.get(name)
        if reading is None:
            raise Error(f"joint_states has given no finite position for {name!r}", ErrorCode.JOINT_STATE_MISSING)
        transit = reading.received - reading.stamp
        if not -self._timeout <= transit <= max(MAX_TRANSIT, self._timeout):
            raise Error(
                f"the state of {name!r} is stamped {abs(transit):.2g} s {'behind' if transit > 0 else 'ahead of'} "
                "this node's clock: synchronise the clocks, and check use_sim_time",
                ErrorCode.CLOCK_MISMATCH,
            )
        if now - min(reading.stamp, reading.received) > self._timeout:
            raise Error(
                f"the last finite position of {name!r} on joint_states is more than {self._timeout:g} s old",
                ErrorCode.JOINT_STATE_MISSING,
            )
        return reading
