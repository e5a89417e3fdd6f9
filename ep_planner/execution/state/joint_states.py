"""Measured joint positions, merged by name from any number of publishers."""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from ep_planner.errors import Error, ErrorCode, InputError
from ep_planner.execution.state.clock_offset import ClockOffset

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
    offset: ClockOffset


class JointStates:
    """The last finite position of each joint, each with an age of its own.

    Reported velocities are not used, since many drivers leave them empty, NaN or noisy.

    Args:
        timeout: seconds after which a position is stale.
        noise: how far a joint at rest may seem to move.

    Attributes:
        continuous: the joints that a driver may report wrapped. Their positions are passed on as they come.
        needed_since: the past is kept back to `MEMORY` before this time too, for a message that is being prepared.
    """

    def __init__(self, timeout: float, noise: float) -> None:
        self.continuous: frozenset[str] = frozenset()
        self.needed_since = math.inf
        self._timeout = timeout
        self._noise = noise
        self._readings: dict[str, _Reading] = {}
        self._past: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=MOST_REMEMBERED))
        self._clock_offsets: dict[str, ClockOffset] = defaultdict(
            ClockOffset
        )  # a publisher is known by the first joint that it names

    def update(self, names: Sequence[str], positions: Sequence[float], stamp: float, now: float) -> None:
        """Add one message. A `stamp` of zero means now."""
        if len(positions) not in (0, len(names)):
            raise InputError(f"a joint state has {len(names)} names and {len(positions)} positions")
        if not len(positions):
            return
        stamp, offset = stamp or now, self._clock_offsets[names[0]]
        offset.add(stamp, now)
        for name, position in zip(names, positions, strict=True):
            if math.isfinite(position):
                self._remember(name, position, stamp)
                last = self._readings.get(name)
                if (
                    last
                    and last.stamp <= stamp
                    and abs(self._travel(name, last.rest_position, position)) <= self._noise
                ):
                    self._readings[name] = _Reading(position, stamp, now, last.rest_position, last.rest_since, offset)
                else:
                    self._readings[name] = _Reading(position, stamp, now, position, stamp, offset)

    def forget_after(self, now: float) -> None:
        """Drop what came before the clock jumped back to `now`."""
        self._readings = {name: reading for name, reading in self._readings.items() if reading.received <= now}
        self._past.clear()
        self._clock_offsets.clear()
        for name, reading in self._readings.items():
            self._remember(name, reading.position, reading.stamp)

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
            if stamp < (earliest := self._past[name][0][0]):
                raise Error(
                    f"it is stamped {now - stamp:.2g} s ago, and {name!r} is known for the last {now - earliest:.2g} "
                    "s only: check the clocks and use_sim_time, or give a zero stamp for now",
                    ErrorCode.CLOCK_MISMATCH,
                )
            positions[name] = self._position_at(name, stamp)
        return positions

    def stamp(self, names: Iterable[str]) -> float:
        """When the oldest of these positions was measured; -inf if one never was."""
        return min((self._readings[name].stamp if name in self._readings else -math.inf for name in names), default=0)

    def latest(self, names: Iterable[str]) -> tuple[list[float], float, float] | None:
        """The positions at the last moment at which all are known, however stale, with its stamp and time of arrival.

        None if there is no such moment. Each joint's own last position would make a posture that the arm never had.
        """
        try:
            readings = {name: self._readings[name] for name in names}
        except KeyError:
            return None
        oldest = min(readings.values(), key=attrgetter("stamp"))
        if any(oldest.stamp < self._past[name][0][0] for name in readings):
            return None
        return [self._position_at(name, oldest.stamp) for name in readings], oldest.stamp, oldest.received

    def clock_offset(self, names: Iterable[str]) -> float:
        """The largest offset of a clock that stamps these joints: positive if it is behind ours."""
        offsets = {self._readings[name].offset for name in names if name in self._readings}
        return max((offset.behind for offset in offsets), key=abs, default=0.0)

    def moving(self, names: Iterable[str]) -> list[str]:
        """The joints among these that have not been seen at rest."""
        readings = ((name, self._readings.get(name)) for name in names)
        return [name for name, reading in readings if not reading or reading.stamp - reading.rest_since < REST_TIME]

    def _position_at(self, name: str, stamp: float) -> float:
        """Interpolated, at a time no earlier than the joint's first that is remembered."""
        past = self._past[name]
        if stamp >= past[-1][0]:
            return past[-1][1]
        later = bisect_right(past, (stamp, math.inf))
        (t0, q0), (t1, q1) = past[later - 1], past[later]
        return q0 + self._travel(name, q0, q1) * (stamp - t0) / (t1 - t0)

    def _travel(self, name: str, start: float, end: float) -> float:
        return math.remainder(end - start, math.tau) if name in self.continuous else end - start

    def _remember(self, name: str, position: float, stamp: float) -> None:
        past = self._past[name]
        while past and past[-1][0] >= stamp:
            past.pop()
        past.append((stamp, position))
        while past[0][0] < min(stamp, self.needed_since) - MEMORY:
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
