"""Scratch arrays that one thread keeps from one plan to the next."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_Scratch = TypeVar("_Scratch")


class Workspace(threading.local):
    """It holds the latest scratch of each kind. Whoever takes one must expect the numbers of its last use."""

    def __init__(self) -> None:
        self._kept: dict[Callable[..., Any], tuple[tuple[Hashable, ...], Any]] = {}

    def take(self, make: Callable[..., _Scratch], *sizes: Hashable) -> _Scratch:
        """What `make(*sizes)` gives, made anew only when the sizes change."""
        kept = self._kept.get(make)
        if kept is None or kept[0] != sizes:
            kept = self._kept[make] = sizes, make(*sizes)
        return kept[1]


WORKSPACE = Workspace()
