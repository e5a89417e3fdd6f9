"""What sequence numbers tell of a topic's messages: which are duplicates, and how many publishers sent them."""

from collections.abc import Hashable

MOST_REMEMBERED = 10_000


class DuplicateFilter:
    """Merges a reliable and a best-effort subscription to one topic, on both of which a reliable publisher is heard.

    A message is identified by its `key`, and whichever copy comes first is taken. The best-effort copy comes first
    only if the reliable ones are delayed by a lost packet. The message is then taken again after the lost one, so
    that the last message sent is the last to take effect.
    """

    def __init__(self) -> None:
        self._reliable: dict[Hashable, None] = {}
        self._early: dict[Hashable, int] = {}  # how many reliable messages had been taken before each
        self._taken = 0

    def take_reliable(self, key: Hashable) -> bool:
        """Whether to take a message from the reliable subscription."""
        if self._early.pop(key, None) == self._taken:
            return False
        self._taken += 1
        self._reliable[key] = None
        _trim(self._reliable)
        return True

    def take_best_effort(self, key: Hashable) -> bool:
        """The same for the other subscription. First take all that the reliable one holds."""
        if key in self._reliable:
            del self._reliable[key]
            return False
        self._early[key] = self._taken
        _trim(self._early)
        return True


class PublisherCount:
    """The fewest publishers that could have sent a topic's messages, each of which numbers its own in rising order."""

    def __init__(self) -> None:
        self._last_numbers: list[int] = []  # one for each publisher, the most recently heard last

    @property
    def heard(self) -> int:
        return len(self._last_numbers)

    def update(self, sequence_number: int) -> None:
        if earlier := [number for number in self._last_numbers if number < sequence_number]:
            self._last_numbers.remove(max(earlier))
        self._last_numbers.append(sequence_number)

    def at_most(self, count: int) -> None:
        """So many publishers exist. Those that have gone are taken to be the ones that were silent the longest."""
        del self._last_numbers[: max(self.heard - count, 0)]


def _trim(remembered: dict[Hashable, None] | dict[Hashable, int]) -> None:
    if len(remembered) > MOST_REMEMBERED:
        del remembered[next(iter(remembered))]
